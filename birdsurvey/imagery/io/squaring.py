"""Pixels that are longer than wide on the ground, as square degrees are far from the equator."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from birdsurvey.geometry import Floats, Window
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.colours import Mask, Rgb
from birdsurvey.imagery.place import Place

_NEARLY_SQUARE, _MOST_LENGTH = 1.15, 12


def squared(image: Image) -> Image:
    """The image with square pixels, as fine as the short side of its own."""
    if image.place is None or image.placed_by != "georeference" or image.stored_size:
        return image
    across_m, down_m = image.place.pixel_sides_m()
    # Rounded, so that the tiles of one mosaic agree.
    ratio = 2 ** (round(math.log2(across_m / down_m) * 32) / 32) if across_m * down_m > 0 else 1
    if not _NEARLY_SQUARE < max(ratio, 1 / ratio) < _MOST_LENGTH:
        return image
    width, height = round(image.width * max(ratio, 1)), round(image.height / min(ratio, 1))
    matrix = image.place.homography @ np.diag([image.width / width, image.height / height, 1])
    place = Place.of(image.place.crs, matrix, width, height)
    return replace(image, width=width, height=height, place=place, stored_size=image.file_size_px)


def read_squared(
    image: Image, window: Window, read: Callable[[Window], tuple[Rgb, Mask | None]]
) -> tuple[Rgb, Mask | None]:
    """A window of square pixels, by Lanczos interpolation between those that `read` gives."""
    assert image.stored_size
    axis = int(image.stored_size[0] != image.width)
    stored, full = image.stored_size[1 - axis], (image.height, image.width)[axis]
    start, length = ((window.y, window.height), (window.x, window.width))[axis]
    middles = (np.arange(start, start + length) + 0.5) * stored / full - 0.5
    taps = np.floor(middles) + np.arange(-2, 4)[:, None]
    away = taps - middles
    # A stored pixel is the mean of its length. This much sharpening undoes that to second order.
    weights = (26 * _lanczos(away) - _lanczos(away - 1) - _lanczos(away + 1)) / 24
    weights = (weights / weights.sum(axis=0)).astype(np.float32)
    taps = taps.clip(0, stored - 1).astype(int)
    first, count = int(taps.min()), int(np.ptp(taps)) + 1
    source = (
        replace(window, x=first, width=count) if axis else replace(window, y=first, height=count)
    )
    rgb, valid = read(source)
    shape = (1, -1, 1) if axis else (-1, 1, 1)
    mixed = sum(
        rgb.take(tap - first, axis) * weight.reshape(shape)
        for tap, weight in zip(taps, weights, strict=True)
    )
    if valid is not None:
        valid = valid.take(taps[2] - first, axis) & valid.take(taps[3] - first, axis)
    return np.rint(mixed).clip(0, 255).astype(np.uint8), valid


def _lanczos(away: Floats) -> Floats:
    return np.where(np.abs(away) < 3, np.sinc(away) * np.sinc(away / 3), 0)
