"""A whole mosaic, flight or photo in one picture, with the density of its birds over it."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image
import shapely

from birdsurvey.geometry import Floats, Records
from birdsurvey.imagery import Image, Place
from birdsurvey.imagery.io.colours import Rgb
from birdsurvey.imagery.place import warp
from birdsurvey.results.pictures import NO_DATA, jpeg

LONGEST_PX = 1400
MOST_PIXELS = 900_000
_DENSITY_PX = 4
_MOST_CORNERS = 10_000
_RAMP = np.array([(255, 235, 60, 0), (255, 190, 20, 150), (240, 70, 40, 190), (200, 0, 160, 220)])


@dataclass(frozen=True)
class Overview:
    title: str
    width: int
    height: int
    outlines: str
    """An SVG path of the user's polygons."""
    width_m: float | None
    moves: dict[str, list[list[float]]]
    """By the name of each image, a homography from its pixels to the picture's."""
    jpeg: bytes

    def count(self, birds: Mapping[str, Floats]) -> int:
        return sum(len(birds[name]) for name in self.moves)

    def density_png(self, birds: Mapping[str, Floats]) -> bytes:
        places = [_moved(np.array(move), *birds[name].T) for name, move in self.moves.items()]
        return _density(np.concatenate(places, axis=1).T, self.width, self.height)


def of_photo(image: Image, rgb: Rgb, areas: Sequence[Any]) -> Overview:
    """From all the pixels of one image."""
    step = math.ceil(_shrinking(image.width, image.height))
    small = np.asarray(PIL.Image.fromarray(rgb).reduce(step)) if step > 1 else rgb
    move = np.diag([1 / step, 1 / step, 1])
    shapes, pixel_m = [warp(move, shape) for shape in areas], image.gsd_m and image.gsd_m * step
    return _overview(image.name, small, {image.name: move}, shapes, pixel_m)


def of_samples(
    view: Sequence[Image],
    samples: Mapping[str, Records],
    seen: Mapping[str, Any],
    areas: Mapping[str, Sequence[Any]],
) -> Overview:
    """From the samples of images that lie on one plane. The first must have some."""
    planes = {image.name: _to_plane(view[0], image) for image in view}
    parts = [(planes[name], samples[name]) for name in planes if name in samples]
    x, y = np.concatenate([_moved(to, at["x"], at["y"]) for to, at in parts], axis=1)
    corner, size = np.array([x.min(), y.min()], float), np.array([np.ptp(x), np.ptp(y)], float)
    grounds = [warp(planes[name], seen[name]) for name in planes]
    # Half as wide again as the samples' spacing, so that a turned grid leaves no pixel empty.
    unit = 1.5 * math.sqrt(shapely.area(grounds).sum() / len(x))
    unit *= _shrinking(*(size / unit + 1))
    to_picture = np.array([[1, 0, -corner[0]], [0, 1, -corner[1]], [0, 0, unit]])

    column, row = (((at - at.min()) / float(unit)).astype(np.int32) for at in (x, y))
    width, height = int(column.max()) + 1, int(row.max()) + 1
    pixel, colours = row * width + column, np.concatenate([at["rgb"] for _, at in parts])
    hits = np.bincount(pixel, minlength=width * height)
    rgb = np.full((width * height, 3), NO_DATA, np.uint8)
    for band in range(3):
        sums = np.bincount(pixel, colours[:, band], len(hits))
        np.copyto(rgb[:, band], sums / np.maximum(hits, 1), "unsafe", hits > 0)

    moves = {name: to_picture @ plane for name, plane in planes.items()}
    shapes = [warp(moves[name], at & seen[name]) for name in moves for at in areas.get(name, ())]
    area_m2 = view[0].area_m2(seen[view[0].name])
    pixel_m = area_m2 and unit * math.sqrt(area_m2 / grounds[0].area)
    title = view[0].group if len(view) > 1 else view[0].name
    return _overview(title, rgb.reshape(height, width, 3), moves, shapes, pixel_m)


def _moved(homography: Floats, x: Any, y: Any) -> Any:
    """Two rows. For millions of points this is much quicker than a product of matrices."""
    x, y = x.astype(np.float32), y.astype(np.float32)
    across, down, depth = (a * x + b * y + c for a, b, c in homography.tolist())
    return np.stack([across / depth, down / depth])


def _shrinking(width: float, height: float) -> float:
    return max(max(width, height) / LONGEST_PX, math.sqrt(width * height / MOST_PIXELS), 1)


def _to_plane(first: Image, image: Image) -> Floats:
    """A homography to the first image's pixels or, for a flight, to the ground with north up."""
    if not (first.grid and image.grid):
        return np.eye(3)
    plane = first.grid
    if first.placed_by in ("features", "metadata"):
        plane = Place.of(plane.crs, np.diag([1, -1, 1]), 0, 0)
    if image.grid.crs == plane.crs:
        return np.asarray(np.linalg.inv(plane.homography) @ image.grid.homography, float)
    corners = np.array([(0, 0, 1), (image.width, 0, 1), (0, image.height, 1)], float)
    moved = shapely.get_coordinates(plane.geometry_from(image.grid, shapely.points(corners[:, :2])))
    return np.asarray(np.linalg.solve(corners, np.column_stack([moved, np.ones(3)])).T, float)


def _overview(
    title: str, rgb: Rgb, moves: dict[str, Any], areas: Sequence[Any], pixel_m: float | None
) -> Overview:
    height, width = rgb.shape[:2]
    matrices = {name: move.tolist() for name, move in moves.items()}
    width_m = pixel_m and pixel_m * width
    return Overview(title, width, height, _path(areas), width_m, matrices, jpeg(rgb, 75))


def _density(birds: Floats, width: int, height: int) -> bytes:
    """A transparent PNG, coarser than the picture. A lone bird shows, even beside a colony."""
    bins = [math.ceil(side / _DENSITY_PX) for side in (height, width)]
    row, column = (
        (birds[:, axis] * (n / side)).astype(np.int32).clip(0, n - 1)
        for axis, n, side in zip((1, 0), bins, (height, width), strict=True)
    )
    counts: Any = np.bincount(row * bins[1] + column, minlength=math.prod(bins)).reshape(bins)
    for _ in range(4):  # twice along each axis
        padded = np.pad(counts, [(1, 1), (0, 0)])
        counts = ((padded[:-2] + padded[2:]) / 4 + counts / 2).T
    level = np.sqrt(counts / max(counts.max(), 0.5)) * (len(_RAMP) - 1)
    level = np.maximum(level, np.minimum(counts * 10, 0.9))
    bands = [np.interp(level, np.arange(len(_RAMP)), band) for band in _RAMP.T]
    file = io.BytesIO()
    PIL.Image.fromarray(np.dstack(bands).astype(np.uint8)).save(file, "PNG", compress_level=3)
    return file.getvalue()


def _path(areas: Sequence[Any]) -> str:
    """Empty where the outlines would hide the picture."""
    rings = shapely.get_rings(shapely.get_parts(shapely.simplify(np.array(areas, object), 1)))
    if shapely.get_num_coordinates(rings).sum() > _MOST_CORNERS:
        return ""
    lines = (shapely.get_coordinates(ring).round().astype(int).ravel() for ring in rings)
    return "".join("M" + " ".join(map(str, line)) for line in lines)
