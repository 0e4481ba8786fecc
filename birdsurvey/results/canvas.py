"""A large picture, put together from images a strip at a time."""

import math
from typing import Any

import numpy as np
import PIL.Image
import shapely

from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats, Window
from birdsurvey.imagery import Reader
from birdsurvey.imagery.io.colours import Mask
from birdsurvey.imagery.masks import rasterize
from birdsurvey.imagery.place import warp
from birdsurvey.results.pictures import NO_DATA, laid, shifted
from birdsurvey.results.pixels import Pixels

NOTEBOOK_PX = 2000
MOST_PIXELS, MOST_SIDE_PX = 500_000_000, 65_000
"""The first takes 2 GB of memory, and the second is near a JPEG's limit."""
_STRIP_PX = 2048


class Canvas:
    def __init__(self, name: str, width: float, height: float, longest_px: int | None) -> None:
        self.scale = min((longest_px or math.inf) / max(width, height), 1)
        size = max(round(width * self.scale), 1), max(round(height * self.scale), 1)
        if math.prod(size) > MOST_PIXELS or max(size) > MOST_SIDE_PX:
            fits = min(max(size) * math.sqrt(MOST_PIXELS / math.prod(size)), MOST_SIDE_PX)
            raise UsageError(
                f"{name}: its picture would have {size[0]:,} × {size[1]:,} pixels, which few "
                f"programs can open. Add --longest-px {fits // 1000 * 1000:.0f}, or less."
            )
        self.picture = PIL.Image.new("RGB", size, NO_DATA)

    def paint(
        self, reader: Reader, move: Floats, seen: Any = None, only_seen: bool = False
    ) -> None:
        """`move` leads to the picture at full size. Ground that was not `seen` is dimmed."""
        image, move = reader.image, np.diag([self.scale, self.scale, 1]) @ move
        step = max(int(1 / self.scale), 1)
        if only_seen:  # with an overlap, so that no hairline shows between two images
            seen = seen.buffer(2 * step, join_style="mitre")
        pixels = Pixels(reader)
        side_px = _STRIP_PX * min(step, pixels.coarsest)
        across = side_px if image.stored == "tiles" else image.width
        for strip in Window(0, 0, image.width, image.height).cut(across, side_px):
            window = strip.grown(
                2 * step * (self.scale < 1 or only_seen), image.width, image.height
            )
            counted = None if seen is None else _mask(seen, window, step)
            if only_seen and counted is not None and not counted.any():
                continue
            rgb = pixels.reduced(window, step)
            if counted is not None and only_seen:
                rgb = np.dstack([rgb, counted * np.uint8(255)])
            elif counted is not None:
                rgb = np.where(counted[..., None], rgb, rgb // 2 + np.array(NO_DATA, np.uint8) // 2)
            source = PIL.Image.fromarray(rgb)
            left, top, right, bottom = map(round, warp(move, shapely.box(*strip.bounds)).bounds)
            if right > left and bottom > top:
                own = shifted(-left, -top) @ move @ shifted(window.x, window.y)
                layer = laid(source, own @ np.diag([step, step, 1]), (right - left, bottom - top))
                self.picture.paste(layer, (left, top), layer)


def _mask(shape: Any, window: Window, step: int) -> Mask | None:
    """Of a window that has one pixel for each `step` of the image's."""
    if shape.covers(shapely.box(*window.bounds)):
        return None
    small = shapely.transform(shape, lambda xy: (xy - (window.x, window.y)) / step)
    return rasterize(small, Window(0, 0, -(-window.width // step), -(-window.height // step)))
