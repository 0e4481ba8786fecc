"""A rectangle of a view, painted from its images."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import shapely

from birdsurvey.geometry import Floats, Window
from birdsurvey.imagery.io.colours import Mask, Rgb
from birdsurvey.imagery.masks import part, rasterize
from birdsurvey.imagery.place import polygonal, warp
from birdsurvey.results.ground import Ground
from birdsurvey.results.pictures import NO_DATA
from birdsurvey.workbench.looking.views import Member, View

Reduced = Callable[[Ground, Window, int], Rgb]
"""Gives a window of an image, with one pixel for so many of its own."""


def painted(view: View, read: Reduced, window: Window, step: int) -> Rgb:
    """Each spot comes from the image that counts its birds, so that every dot is on its bird."""
    if len(view.members) == 1:
        return read(view.members[0].ground, window, step)
    width, height = math.ceil(window.width / step), math.ceil(window.height / step)
    to_canvas = np.array([[1, 0, -window.x], [0, 1, -window.y], [0, 0, step]]) / step
    rgb, free = blank(width, height), np.ones((height, width), bool)
    outline = shapely.box(*window.bounds)
    members = sorted(view.under(outline), key=lambda at: at.frame.centroid.distance(outline))
    counted = [warp(member.to_view, member.ground.seen) for member in members]
    for member, shape in zip(members * 2, counted + [at.frame for at in members], strict=True):
        shape = polygonal(warp(to_canvas, shape))
        if shape.is_empty or not (box := _around(shape, 1, width, height)):
            continue
        mask = rasterize(shape, box)
        own = free[part(box)] & (True if mask is None else mask)
        if own.any():
            to_box = np.array([[1, 0, -box.x], [0, 1, -box.y], [0, 0, 1]]) @ to_canvas
            np.copyto(rgb[part(box)], _laid(member, read, to_box, own), where=own[..., None])
            free[part(box)] &= ~own
    return rgb


def blank(width: int, height: int) -> Rgb:
    return np.full((height, width, 3), NO_DATA, np.uint8)


def _laid(member: Member, read: Reduced, to_canvas: Floats, wanted: Mask) -> Rgb:
    """The image on a canvas. Only the wanted part of it is read."""
    import cv2

    ground, to = member.ground, to_canvas @ member.to_view
    rows, columns = (np.flatnonzero(wanted.any(axis)) for axis in (1, 0))
    target = shapely.box(columns[0], rows[0], columns[-1] + 1, rows[-1] + 1)
    source = warp(np.linalg.inv(to), target)
    step = max(int(math.sqrt(source.area / target.area) + 0.01), 1)
    if not (window := _around(source, 2 * step, ground.width, ground.height)):
        return blank(*wanted.shape[::-1])
    from_read = np.array([[step, 0, window.x], [0, step, window.y], [0, 0, 1]])
    # OpenCV measures from the middle of the first pixel, and we from its corner.
    half = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    matrix = np.linalg.inv(half) @ to @ from_read @ half
    rgb = np.ascontiguousarray(read(ground, window, step))
    laid = cv2.warpPerspective(rgb, matrix, wanted.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(laid, np.uint8)


def _around(shape: Any, margin_px: int, width: int, height: int) -> Window | None:
    left, top, right, bottom = map(math.floor, shape.bounds)
    window = Window(left, top, right - left, bottom - top).grown(margin_px, width, height)
    return window if min(window.width, window.height) > 0 else None
