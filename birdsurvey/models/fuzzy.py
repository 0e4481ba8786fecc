"""A-CCNN's Mamdani system: a cell's bird size and height in the frame choose its patch size."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from birdsurvey.geometry import Floats

Terms = dict[str, tuple[float, float]]

# Each term is a Gaussian membership, as (centre, sigma).
SIZE: Terms = {"small": (2.0, 0.7), "average": (4.2, 0.7), "big": (5.7, 0.7)}
"""Over log2 of the bird size in pixels. The terms cross at 8.6 and 31 px."""
POSITION: Terms = {"up": (0.0, 0.15), "middle": (0.5, 0.15), "down": (1.0, 0.15)}
"""Over the height in the frame, from 0 at the top to 1 at the bottom."""
LEVEL: Terms = {"high-pred": (0.0, 0.3), "mid-pred": (1.0, 0.3), "low-pred": (2.0, 0.3)}
"""Over the index of the patch size, smallest first."""
LEVEL_UNIVERSE = np.linspace(-1, 3, 81)

RULES = (
    ("small", "up", "high-pred"),
    ("small", "middle", "high-pred"),
    ("small", "down", "mid-pred"),
    ("average", "up", "low-pred"),
    ("average", "middle", "mid-pred"),
    ("average", "down", "mid-pred"),
    ("big", "up", "mid-pred"),
    ("big", "middle", "low-pred"),
    ("big", "down", "low-pred"),
)
"""Table 1 of the paper, as printed, although average-up and big-up break its pattern."""

MIDDLE = 0.5
"""The position of every cell in a view from straight above."""
AVERAGE_PX = 2 ** SIZE["average"][0]

BIG_PX = 2 ** ((SIZE["average"][0] + SIZE["big"][0]) / 2)
BIG_STEEPNESS = (SIZE["big"][0] - SIZE["average"][0]) / SIZE["big"][1] ** 2 / np.log(2)
"""Big's share of the two memberships is a logistic curve over the log size, of this slope."""


def membership(value: Floats, term: tuple[float, float]) -> Floats:
    """How far each value belongs to a term, from 0 to 1."""
    centre, sigma = term
    return np.asarray(np.exp(-0.5 * ((value - centre) / sigma) ** 2))


def infer(bird_px: ArrayLike, position: ArrayLike = MIDDLE) -> Floats:
    """The crisp level: min for "and" and implication, max to aggregate, then the centroid."""
    size = np.clip(np.log2(bird_px), SIZE["small"][0], SIZE["big"][0])[..., None]
    height = np.asarray(position, dtype=float)[..., None]
    shape = np.zeros(1)
    for size_term, position_term, level_term in RULES:
        strength = np.minimum(
            membership(size, SIZE[size_term]), membership(height, POSITION[position_term])
        )
        clipped = np.minimum(strength, membership(LEVEL_UNIVERSE, LEVEL[level_term]))
        shape = np.maximum(shape, clipped)
    return np.asarray(shape @ LEVEL_UNIVERSE / shape.sum(-1))


def patch_level(bird_px: ArrayLike, position: ArrayLike = MIDDLE) -> NDArray[np.int64]:
    """0, 1 or 2: the smallest, middle or largest patch."""
    return np.clip(np.rint(infer(bird_px, position)), 0, 2).astype(np.int64)
