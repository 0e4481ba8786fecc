"""A colony in decline, made from a picture of a full one: most birds are covered with ground."""

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from birdsurvey.geometry import Floats, Indices, Pixels

COVER, BODY = 1.0, 0.6
"""The radius of a cover, and of the part of a survivor that none may touch, in bird sizes."""
_OFFERS = 60


def thin(rng: Generator, rgb: Pixels, birds: Floats, share: float) -> tuple[Pixels, Indices]:
    """The picture with about this share of its birds left untouched, and which those are.

    `birds` has rows of x, y and size. Each cover is the nearby bare ground that best fits its rim.
    """
    kept = np.sort(rng.permutation(len(birds))[: int(share * len(birds) + rng.random())])
    reach = int(COVER * birds[:, 2].max(initial=0)) + 2
    padded = np.pad(rgb, [(reach, reach), (reach, reach), (0, 0)], mode="reflect")
    at = np.clip(birds[:, 1::-1].astype(int), 0, np.subtract(rgb.shape[:2], 1)) + reach
    if not len(birds) or not len(bare := _bare(rgb, birds) + reach):
        return rgb, np.arange(len(birds))
    out, near = padded.copy(), KDTree(bare)
    for bird in np.setdiff1d(np.arange(len(birds)), kept):
        rows, columns, radius = _disc(COVER * birds[bird, 2])
        y, x = at[bird, 0] + rows, at[bird, 1] + columns
        offers = bare[np.atleast_1d(near.query(at[bird], min(_OFFERS, len(bare)))[1])]
        covers = padded[offers[:, :1] + rows, offers[:, 1:] + columns].astype(np.float32)
        misfit = np.abs(covers - out[y, x])[:, radius > 0.8].mean((1, 2))
        cover = covers[np.argmin(misfit * rng.uniform(1, 1.15, len(misfit)))]
        out[y, x] = out[y, x] + ((1 - radius) * 5).clip(0, 1)[:, None] * (cover - out[y, x])
    for bird in kept:
        rows, columns, _ = _disc(BODY * birds[bird, 2])
        y, x = at[bird, 0] + rows, at[bird, 1] + columns
        out[y, x] = padded[y, x]
    return out[reach:-reach, reach:-reach].copy(), kept


def _bare(rgb: Pixels, birds: Floats) -> Indices:
    """The row and column of places that a cover can be taken from, with no bird in it."""
    size_px = float(np.median(birds[:, 2]))
    step = max(2, int(size_px / 2))
    places = np.argwhere(np.ones((-(-rgb.shape[0] // step), -(-rgb.shape[1] // step)))) * step
    crowding = KDTree(birds[:, 1::-1]).query(places, distance_upper_bound=2 * size_px)[0]
    return np.asarray(places[crowding > (COVER + BODY) * size_px])


def _disc(radius_px: float) -> tuple[Indices, Indices, Floats]:
    """The offsets of the pixels of a disc, and how far out each is, from 0 to 1."""
    reach = int(radius_px) + 1
    rows, columns = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    out = np.hypot(rows, columns) / (radius_px + 0.5)
    return rows[out <= 1], columns[out <= 1], out[out <= 1]
