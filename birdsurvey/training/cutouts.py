"""Real birds lifted off plain ground, to be set down on other ground."""

import cv2
import numpy as np
from numpy.random import Generator

from birdsurvey.synthetic.sprites import Sprite
from birdsurvey.training.pictures import NO_DATA, Picture

LEAST_PX = 14
"""A smaller bird is mostly edge, and brings its own ground with it."""


def cutouts(rng: Generator, picture: Picture, wanted: int = 5) -> list[Sprite]:
    """Up to `wanted` of a picture's birds: those that stand alone and clear of the ground."""
    large = picture.birds[picture.birds[:, 2] >= LEAST_PX]
    lifted = (_lifted(picture, *bird) for bird in rng.permutation(large)[: 2 * wanted])
    return [sprite for sprite in lifted if sprite][:wanted]


def _lifted(picture: Picture, x: float, y: float, size_px: float) -> Sprite | None:
    reach = round(size_px)
    left, top = int(x) - reach, int(y) - reach
    if min(left, top) < 0 or (np.hypot(*(picture.birds[:, :2] - (x, y)).T) < 1.6 * reach).sum() > 1:
        return None
    patch = picture.pixels[top : top + 2 * reach + 1, left : left + 2 * reach + 1]
    if patch.shape[:2] != (2 * reach + 1,) * 2 or (patch[..., 3] == NO_DATA).any():
        return None
    rgb = patch[..., :3].astype(np.float32)
    radius = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1]) / size_px
    unlike = np.linalg.norm(rgb - np.median(rgb[radius > 0.9], 0), axis=2)
    unlike = cv2.GaussianBlur(unlike, (0, 0), 0.7)
    bird, ground = np.percentile(unlike[radius < 0.4], 75), np.percentile(unlike[radius > 0.9], 95)
    if bird < 2.5 * ground + 10:
        return None
    # The hull takes in feathers that happen to match the ground.
    apart = np.argwhere((unlike > max(1.4 * ground, 0.35 * bird)) & (radius < 0.8))[:, ::-1]
    if len(apart) < 0.2 * size_px**2:
        return None
    alpha = np.zeros(radius.shape, np.float32)
    cv2.fillConvexPoly(alpha, cv2.convexHull(apart.astype(np.int32)), 1.0)
    alpha = cv2.GaussianBlur(cv2.erode(alpha, np.ones((2, 2))), (0, 0), 0.7)
    return Sprite.cut(rgb, np.asarray(alpha, np.float32)) if alpha.mean() > 0.04 else None
