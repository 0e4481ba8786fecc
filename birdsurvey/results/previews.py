"""Small pictures, kept with the candidates so that the report need not decode a mosaic again."""

import collections
import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import PIL.Image
import shapely
import simplejpeg

from birdsurvey.detection.scene import Scene
from birdsurvey.geometry import Records, Window
from birdsurvey.imagery import Image
from birdsurvey.imagery.masks import part, rasterize
from birdsurvey.results.pictures import NO_DATA, jpeg

SAMPLE = np.dtype([("x", "i4"), ("y", "i4"), ("rgb", "u1", (3,))])
MOST_VIEWS = 6
_SAMPLES_PER_VIEW = 1_500_000
_QUALITY = 60
_OF_THE_FILE, _COARSEST = 0.05, 4
"""A preview is made up to so many times coarser, to take no more than this share of its file."""
_HEAD = struct.Struct("<5I")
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


def preview_of(scene: Scene, step_px: int, image: Image) -> bytes:
    """A scene's window and a small JPEG of it. Previews can be joined. A step of 0 gives none."""
    if not step_px:
        return b""
    inside, extent = scene.inside, scene.extent
    # Four samples to a pixel, since a smoother picture makes a much smaller file.
    half = max(step_px // 2, 1)
    rows, columns = part(inside, extent)
    at = np.s_[rows.start : rows.stop : half, columns.start : columns.stop : half]
    rgb = scene.pixels[at]
    if image.encoding and (colours := image.encoding.colours).eight_bit:
        rgb = colours.stretch.undone(rgb) if colours.stretch.shown != colours.stretch else rgb
    if scene.valid is not None:
        rgb = np.where(scene.valid[at][..., None], rgb, np.array(NO_DATA, np.uint8))
    picture = PIL.Image.fromarray(rgb)
    share = inside.width * inside.height / (image.width * image.height)
    for step in step_px * np.geomspace(1, _COARSEST, 5):
        size = math.ceil(inside.width / step), math.ceil(inside.height / step)
        data = jpeg(np.asarray(picture.resize(size, PIL.Image.Resampling.BOX)), _QUALITY)
        if len(data) <= _OF_THE_FILE * share * image.file.size:
            break
    return _HEAD.pack(inside.x, inside.y, inside.width, inside.height, len(data)) + data


def scenes_of(previews: bytes) -> Iterator[tuple[Window, bytes]]:
    """The window of each scene, and its JPEG."""
    at = 0
    while at < len(previews):
        *window, length = _HEAD.unpack_from(previews, at)
        at += _HEAD.size + length
        yield Window(*window), previews[at - length : at]


def samples_of(previews: bytes, step_px: int, seen: Any) -> Records:
    """SAMPLE records of the ground that was counted, on a grid fixed to the image."""
    found = [np.empty(0, SAMPLE)]
    coarse = shapely.transform(seen, lambda xy: xy / (step_px or 1) + 0.5)
    for scene, data in scenes_of(previews if step_px else b""):
        left, top, width, height = scene.x, scene.y, scene.width, scene.height
        x = np.arange(left + -left % step_px, left + width, step_px)
        y = np.arange(top + -top % step_px, top + height, step_px)
        if len(x) and len(y):
            rgb = simplejpeg.decode_jpeg(data)
            samples = np.empty((len(y), len(x)), SAMPLE)
            samples["x"], samples["y"] = x, y[:, None]
            rows, columns = (y - top) * len(rgb) // height, (x - left) * len(rgb[0]) // width
            samples["rgb"] = rgb[np.ix_(rows, columns)]
            kept = rasterize(coarse, Window(x[0] // step_px, y[0] // step_px, len(x), len(y)))
            found.append(samples.ravel() if kept is None else samples[kept])
    return np.concatenate(found)


def _pixels(view: Sequence[Image]) -> float:
    return sum(at.width * at.height if at.owned is None else at.owned.area for at in view)
