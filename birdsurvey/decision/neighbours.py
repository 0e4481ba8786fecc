"""The judge that models of format 1 were fitted with. It reads the peaks around each peak.

It undercounts a thin colony, so a model keeps it only until it has labels enough for a new one.
"""

from itertools import product

import numpy as np

from birdsurvey.geometry import Floats, Records
from birdsurvey.models.card import NeighbourJudge

REACH_PX = 1400
ALIKE_OCTAVES = 0.55


def probability(peaks: Records, judge: NeighbourJudge) -> Floats:
    """For each peak of one image, the probability that it is a bird."""
    logit = evidence(peaks) @ np.array(list(judge.model_dump().values()))
    return np.asarray(1 / (1 + np.exp(-logit)))


def evidence(peaks: Records) -> Floats:
    """A row for each peak, and a column for each of the judge's weights."""
    mass, octave = np.minimum(peaks["mass"], 1), np.log2(peaks["size_px"])
    sure = (mass * peaks["score"]) ** 2
    place = [peaks["x"] / REACH_PX, peaks["y"] / REACH_PX]
    all_mass, all_clear, all_sure, all_octaves = _around(
        place, [mass, mass**2, sure, sure * octave]
    )
    (alike_sure,) = _around([*place, octave / ALIKE_OCTAVES], [sure])
    usual_octave = (all_octaves + (sure + 0.3) * octave) / (all_sure + sure + 0.3)
    columns = {
        "bias": np.ones(len(peaks)),
        "mass": np.log(mass),
        "sure": sure,
        "large": mass * (octave - 4.6).clip(0, 1),
        "flock": np.log1p(np.minimum(alike_sure, 30)),
        "clarity": np.log((all_clear + mass**2 + 0.15) / (all_mass + mass + 0.5)),
        "smaller": (usual_octave - octave - 0.2).clip(0, 1.5),
    }
    return np.column_stack([columns[name] for name in NeighbourJudge.model_fields])


def _around(axes: list[Floats], values: list[Floats]) -> list[Floats]:
    """For each point, each value summed over the other points, weighted by nearness.

    The weight is about 1 at no distance and 0 beyond two units. Points are spread over the
    corners of a sparse grid and read back, so the time grows in step with their number.
    """
    fraction, whole = np.modf(np.stack(axes).clip(0))
    corners = np.array(list(product((0, 1), repeat=len(axes))))
    sides = np.stack([1 - fraction, fraction], 1)
    weights = [sides[range(len(axes)), corner].prod(0) for corner in corners]
    shape = whole.max(1, initial=0).astype(np.int64) + 2
    keys = np.ravel_multi_index(tuple(whole.astype(np.int64)), shape)
    boxes, box = np.unique(keys, return_inverse=True)
    steps = np.ravel_multi_index(tuple(corners.T), shape)
    _, nodes = np.unique(steps[:, None] + boxes, return_inverse=True)
    own_weight = sum(weight**2 for weight in weights)
    sums = []
    for value in values:
        spread = [np.bincount(box, weight * value) for weight in weights]
        grid = np.bincount(nodes.ravel(), np.ravel(spread))[nodes]
        every = sum(at[box] * weight for at, weight in zip(grid, weights, strict=True))
        sums.append(np.maximum(every - own_weight * value, 0) * 1.5 ** len(axes))
    return sums
