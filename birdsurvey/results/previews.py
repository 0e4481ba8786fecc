"""A thin grid of pixels, kept while counting so that the report need not decode a mosaic again."""

import collections
import math
from collections.abc import Sequence

import numpy as np

from birdsurvey.detection.scene import Scene
from birdsurvey.geometry import Records
from birdsurvey.imagery import Image

SAMPLE = np.dtype([("x", "i4"), ("y", "i4"), ("rgb", "u1", (3,))])
MOST_VIEWS = 6
_SAMPLES_PER_VIEW = 1_500_000
_QUICK_PIXELS = 4_000_000
_QUICK_PHOTO_PIXELS = 64_000_000


def views(images: Sequence[Image]) -> list[list[Image]]:
    """The images that make one picture: those of a group that have a place, or else one alone."""
    found = collections.defaultdict(list)
    for image in images:
        found[image.group, None if image.grid else image.name].append(image)
    return list(found.values())


def is_quick(view: Sequence[Image]) -> bool:
    """Whether decoding a view again costs next to nothing."""
    most = _QUICK_PHOTO_PIXELS if view[0].stored == "whole" else _QUICK_PIXELS
    return len(view) == 1 and view[0].width * view[0].height <= most


def preview_steps(images: Sequence[Image]) -> dict[str, int]:
    """For the images that need samples, the pixels from one sample to the next."""
    slow = sorted((view for view in views(images) if not is_quick(view)), key=_pixels)
    return {
        image.name: step
        for view in slow[-MOST_VIEWS:]
        for step in [max(2, math.ceil(math.sqrt(_pixels(view) / _SAMPLES_PER_VIEW)))]
        for image in view
    }


def sample(scene: Scene, step_px: int) -> Records:
    """SAMPLE records of a scene's ground, on a grid fixed to the image. A step of 0 gives none."""
    if not step_px:
        return np.empty(0, SAMPLE)
    inside, extent = scene.inside, scene.extent
    x = np.arange(inside.x + -inside.x % step_px, inside.x + inside.width, step_px)
    y = np.arange(inside.y + -inside.y % step_px, inside.y + inside.height, step_px)
    at = np.ix_(y - extent.y, x - extent.x)
    samples = np.empty((len(y), len(x)), SAMPLE)
    samples["x"], samples["y"], samples["rgb"] = x, y[:, None], scene.pixels[at]
    kept = np.ones(samples.shape, bool)
    for mask in (scene.valid, scene.wanted):
        if mask is not None:
            kept &= mask[at]
    return samples[kept]


def _pixels(view: Sequence[Image]) -> float:
    return sum(at.width * at.height if at.owned is None else at.owned.area for at in view)
