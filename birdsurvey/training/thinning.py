"""Painting most of a crop's birds out, so that the survivors must be found by their own look."""

import cv2
import numpy as np
from numpy.random import Generator

from birdsurvey.geometry import Floats, Pixels
from birdsurvey.synthetic.sprites import log_uniform

BODY = 0.9
"""A bird and its shadow lie within this share of its size from its dot."""


def thinned(rng: Generator, rgb: Pixels, birds: Floats) -> tuple[Pixels, Floats]:
    """The crop with a few of its birds left, and those birds."""
    kept = rng.random(len(birds)) < log_uniform(rng, 0.02, 0.5)
    kept[rng.integers(len(birds))] = True
    # A bird that touches a survivor cannot be covered without marring it.
    gaps = np.hypot(*(birds[:, None, :2] - birds[kept, :2]).T)
    kept |= (gaps < 0.9 * birds[:, 2]).any(0)
    return _covered(rng, rgb, birds, kept), birds[kept]


def patched(rng: Generator, rgb: Pixels) -> Pixels:
    """Bare ground with the same patches, which must not come to mean that a colony is here."""
    size_px = log_uniform(rng, 5, 20)
    count = round(log_uniform(rng, 2, 0.15 * (len(rgb) / size_px) ** 2 + 2))
    places = np.column_stack([rng.uniform(0, len(rgb), (count, 2)), np.full(count, size_px)])
    return _covered(rng, rgb, places, np.zeros(count, bool))


def _covered(rng: Generator, rgb: Pixels, birds: Floats, kept: np.ndarray) -> Pixels:
    """The ground's own colour over each bird that is not kept, with grain from a little way off."""
    size_px, picture = float(np.median(birds[:, 2])), rgb.astype(np.float32)
    # Among close birds, only the last step leaves any ground to take a colour from.
    ground = 1 - 0.98 * _discs(rgb, birds, BODY) - 0.0199 * _discs(rgb, birds, 0.55)
    box = (int(2.2 * size_px) | 1,) * 2
    colour = cv2.blur(picture * ground[..., None], box) / cv2.blur(ground, box)[..., None]
    shift = (rng.choice([-1, 1], 2) * rng.uniform(1.5, 5, 2) * size_px).astype(int)
    grain = np.roll((picture - colour) * ground[..., None], shift.tolist(), (0, 1))
    cover = _discs(rgb, birds[~kept], BODY) * (1 - _discs(rgb, birds[kept], 0.7))
    soft = cv2.blur(cover, (3, 3))[..., None]
    return np.asarray(cv2.convertScaleAbs(picture + soft * (colour + grain - picture)), np.uint8)


def _discs(rgb: Pixels, birds: Floats, share: float) -> Floats:
    discs = np.zeros(rgb.shape[:2], np.float32)
    for x, y, size_px in birds.tolist():
        cv2.circle(discs, (int(x), int(y)), round(share * size_px), 1.0, -1)
    return discs
