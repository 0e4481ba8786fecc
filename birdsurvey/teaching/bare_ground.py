"""Ground near people's edits that surely holds no bird, although nobody has said so.

A network cannot learn birds from birds alone, but an unmarked bird must never be taught as ground.
So squares around the edits are compared with the marked birds, and only those that are less like
a bird than nearly every marked one count as bare. The rest is left out of training.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from birdsurvey.decision.edits import dots, xy_of
from birdsurvey.decision.ground import inside
from birdsurvey.detection import appearance
from birdsurvey.geometry import Floats, Records
from birdsurvey.imagery import Image
from birdsurvey.survey.close_ups import close_ups

STEP = 0.6
"""The side of a square, as a share of the birds' size."""
MOST_SQUARES, MOST_BIRDS = 16_000, 500
LEAST_LIKE = 0.03
"""A square is bare if it is less like a bird than all but this share of the marked birds."""
_REACH_SQUARES, _SHIFTS, _FOLDS, _RIDGE = 14, 4, 4, 1.0


@dataclass(frozen=True)
class Edited:
    """One image."""

    image: Image
    birds: Records
    places: Floats
    """Those of all the edits, whether of birds or not."""
    open_ground: Any
    """Counted ground that nobody checked whole."""
    suspects: Records
    """Candidates that may be birds, whatever they look like."""


def bare_ground(
    images: Sequence[Edited], size_px: float, tick: Callable[[float], None]
) -> list[Any]:
    """For each image, a shape in its pixels."""
    step_px, rng = max(round(STEP * size_px), 2), np.random.default_rng(0)
    squares = _nearest_squares(images, step_px)
    if not any(map(len, squares)):
        return [shapely.Polygon()] * len(images)
    share = MOST_BIRDS / sum(len(each.birds) for each in images)
    ground, birds = [], []
    for index, (each, middles) in enumerate(zip(images, squares, strict=True)):
        tick(index / len(images))
        marked = np.repeat(xy_of(each.birds[rng.random(len(each.birds)) < share]), _SHIFTS, 0)
        # No square has a bird at its very middle.
        marked += rng.uniform(-0.5, 0.5, marked.shape) * step_px
        features = _described(each.image, dots(np.vstack([middles, marked]), size_px))
        ground.append(features[: len(middles)])
        birds.append(features[len(middles) :])
    likeness, least = _likeness(np.vstack(birds), np.vstack(ground))
    parts = np.split(likeness, np.cumsum(list(map(len, squares)))[:-1])
    return [
        _outline(each, middles, own < least, step_px)
        for each, middles, own in zip(images, squares, parts, strict=True)
    ]


def _nearest_squares(images: Sequence[Edited], step_px: int) -> list[Floats]:
    """The middles of as many squares as there is time for, those nearest to an edit first."""
    span = np.arange(-_REACH_SQUARES, _REACH_SQUARES + 1)
    around, found, distances = (span[:, None] + 1j * span).ravel(), [], []
    share = MOST_BIRDS / max(sum(len(each.places) for each in images), 1)
    for each in images:
        places = each.places[:: int(1 / min(share, 1))]
        cells = np.unique((places // step_px @ (1, 1j))[:, None] + around)
        middles = (np.column_stack([cells.real, cells.imag]) + 0.5) * step_px
        found.append(middles[inside(each.open_ground, middles)])
        distances.append(KDTree(places).query(found[-1])[0])
    reach = np.sort(np.concatenate([[0], *distances]))[: MOST_SQUARES + 1][-1]
    return [own[distance <= reach] for own, distance in zip(found, distances, strict=True)]


def _described(image: Image, places: Records) -> Floats:
    features = np.empty((len(places), len(appearance.PARTS)), np.float32)
    for own, pictures in close_ups(image, places) if len(places) else ():
        features[own] = appearance.features(pictures)
    return features


def _likeness(birds: Floats, ground: Floats) -> tuple[Floats, float]:
    """How like the birds each square is, and how little a bird that was not shown can be.

    Birds among the squares lower both alike, so they leave the order as it is.
    """
    mean, spread = ground.mean(0), np.vstack([birds, ground]).std(0)
    birds, ground = (
        (each - mean) / (spread + 0.3 * spread.mean() + 1e-6) for each in (birds, ground)
    )
    scatter = np.cov(ground.T, bias=True) + _RIDGE * np.eye(ground.shape[1])

    def direction(shown: Floats) -> Floats:
        return np.asarray(np.linalg.solve(scatter + np.cov(shown.T, bias=True), shown.mean(0)))

    fold = np.arange(len(birds)) * _FOLDS // len(birds)
    directions = [direction(birds[fold != at]) for at in range(_FOLDS)]
    unseen = np.concatenate([birds[fold == at] @ directions[at] for at in range(_FOLDS)])
    likeness = ground @ np.mean(directions, 0)
    halfway = (np.median(likeness) + np.median(unseen)) / 2
    return likeness, float(min(np.quantile(unseen, LEAST_LIKE), halfway))


def _outline(edited: Edited, middles: Floats, bare: Any, step_px: int) -> Any:
    boxes = shapely.box(*(middles[bare] - step_px / 2).T, *(middles[bare] + step_px / 2).T)
    ground = shapely.coverage_union_all([shapely.Polygon(), *boxes]).simplify(0)
    # A bird may lie anywhere in a square that is like one, and so reach beyond it.
    suspects = np.concatenate([edited.suspects, dots(middles[~bare], 1.4 * step_px / STEP)])
    shapely.prepare(ground)
    near = shapely.dwithin(ground, shapely.points(xy_of(suspects)), suspects["size_px"] / 2)
    return (ground & edited.open_ground) - discs(suspects[near], 0.5)


def discs(birds: Records, share: float) -> Any:
    """The ground within a share of their size of some birds."""
    each = shapely.buffer(shapely.points(xy_of(birds)), share * birds["size_px"], quad_segs=3)
    return shapely.union_all([shapely.Polygon(), *each])
