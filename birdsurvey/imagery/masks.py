"""Between masks and shapes, both in an image's pixels."""

import numpy as np
import shapely

from birdsurvey.geometry import Window
from birdsurvey.imagery.image import clip
from birdsurvey.imagery.io.colours import Mask
from birdsurvey.imagery.place import Geometry, polygonal


def part(window: Window, of: Window | None = None) -> tuple[slice, slice]:
    """The rows and columns of a window, in an array that covers `of` or the whole image."""
    x, y = (window.x - of.x, window.y - of.y) if of else (window.x, window.y)
    return slice(y, y + window.height), slice(x, x + window.width)


def rasterize(shape: Geometry, window: Window) -> Mask | None:
    """True for the pixels whose middle is inside the shape, or None where all of them are.

    Shapes that share an edge never share a pixel, nor leave one out.
    """
    shape = clip(shape, window)
    if shape.area >= window.width * window.height:
        return None
    rings = shapely.get_rings(shapely.get_parts(shape))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    points -= (window.x + 0.5, window.y + 0.5)
    joined = ring[1:] == ring[:-1]
    (x0, y0), (x1, y1) = points[:-1][joined].T, points[1:][joined].T

    # Each edge switches the mask on or off where it crosses the middle of a row.
    first = np.ceil(np.minimum(y0, y1)).astype(int)
    crossings = np.ceil(np.maximum(y0, y1)).astype(int) - first
    edge = np.repeat(np.arange(len(first)), crossings)
    row = first[edge] + np.arange(len(edge)) - (np.cumsum(crossings) - crossings)[edge]
    column = np.ceil(x0[edge] + (row - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]).astype(int)
    switches = np.sort(row * window.width + column.clip(0, window.width))
    runs = np.diff(switches, prepend=0, append=window.width * window.height)
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(window.height, window.width)


def trace(mask: Mask, window: Window) -> Geometry:
    """The outline of a mask over a window, to within a pixel."""
    import cv2

    # OpenCV traces the middles of pixels, so give it a picture of their corners.
    corners = np.pad(mask, (0, 1))
    corners[1:] |= corners[:-1].copy()
    corners[:, 1:] |= corners[:, :-1].copy()
    rings, family = cv2.findContours(
        corners.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, offset=(window.x, window.y)
    )
    members: dict[int, list[Geometry]] = {}
    for index, ring in enumerate(rings):
        parent = int(family[0, index, 3])
        members.setdefault(index if parent < 0 else parent, []).append(ring[:, 0])
    shape = shapely.MultiPolygon([(shell, holes) for shell, *holes in members.values()])
    return polygonal(shapely.simplify(shape, 0.9))
