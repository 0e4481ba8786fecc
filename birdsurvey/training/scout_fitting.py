"""Fitting the scout's thresholds: the least work for DAM that loses few of the birds it finds."""

from collections.abc import Iterable
from itertools import combinations_with_replacement

import numpy as np
import torch
from scipy.spatial import KDTree

from birdsurvey.detection.canvas import Canvas
from birdsurvey.detection.counter import HUGE_PX, Counter
from birdsurvey.detection.scene import CELL_PX, Scene
from birdsurvey.detection.spots import spots_over, work
from birdsurvey.evaluation.measures import xy_of
from birdsurvey.geometry import Floats, Records
from birdsurvey.models.scout import SCOUT_PX

LOSS, FAR_LOSS = 0.03, 0.1
"""The shares of the birds that DAM finds which the scout may cost: near, and from afar.

Most of these birds are lone, recoloured or made up. Of a real survey it costs far fewer.
"""
WHOLE_CELL = 1.4
"""The pixels that DAM sees for a cell, as a share of its own: less in a full quad, more alone."""
THRESHOLDS = np.arange(1, 16) / 20
"""A new site's birds are less clear than held-back ones, so none is stricter than 0.75."""


def fit_scouts(counter: Counter, found: Iterable[tuple[Scene, Records, float]]) -> dict[str, float]:
    """`found` has scenes, the real birds that DAM finds in each, and what one of those weighs."""
    squares, rows, cells = [], [], 0
    for scene, birds, weight in found:
        canvas = Canvas([scene], counter.device)
        with torch.inference_mode():
            near, far = (counter.scouted(canvas, from_afar) for from_afar in (False, True))
        _, cell = KDTree(xy_of(canvas.cells) + CELL_PX / 2).query(xy_of(birds))
        x, y = ((xy_of(birds) - xy_of(canvas.cells[cell])).clip(0, CELL_PX - 1) // SCOUT_PX).T
        own, huge = near[cell, y.astype(int), x.astype(int)], birds["size_px"] >= HUGE_PX
        chance = np.where(huge, far.max((1, 2))[cell], own)
        rows.append(np.column_stack([huge, cells + cell, chance, np.full(len(birds), weight)]))
        squares.append(near)
        cells += len(near)
    table = np.vstack(rows)
    near_birds, far_birds = (table[table[:, 0] == huge, 1:] for huge in (False, True))
    if not len(near_birds):
        return {}
    spot, scout = _cheapest(np.vstack(squares), *near_birds.T)
    far_scout = scout  # Where no bird is huge, the look from afar is as strict as the near one.
    if len(far_birds):
        _, chances, weights = far_birds.T
        least = np.quantile(chances, FAR_LOSS, weights=weights, method="inverted_cdf")
        far_scout = round(float(min(least, THRESHOLDS[-1])), 3)
    return {"scout": scout, "spot": spot, "far_scout": far_scout}


def _cheapest(squares: Floats, cells: Floats, own: Floats, weights: Floats) -> tuple[float, float]:
    """The thresholds of a spot and of a cell. Each bird has its cell, own chance and weight."""
    covers = {least: spots_over(squares, least) for least in THRESHOLDS.tolist()}
    best, home, choices = squares.max((1, 2)), cells.astype(int), [(np.inf, 0.0, 0.0)]
    for spot, scout in combinations_with_replacement(covers, 2):
        (spots, whole), passes = covers[spot], best >= scout
        seen = passes[home] & (whole[home] | (own >= spot))
        if np.average(~seen, weights=weights) <= LOSS:
            cost = WHOLE_CELL * (passes & whole).sum() + work(spots) @ passes[spots[:, 0]]
            choices.append((cost, spot, scout))
    return min(choices)[1:]
