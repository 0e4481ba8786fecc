"""A picture of the report: a whole mosaic, flight or photo, or a close-up of one."""

import collections
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import shapely

from birdsurvey.geometry import Floats, Records, Window
from birdsurvey.imagery import Image, Place
from birdsurvey.imagery.io.colours import Rgb
from birdsurvey.imagery.place import polygonal, project, warp
from birdsurvey.results.pictures import NO_DATA, between, joined, jpeg, laid, shifted

LONGEST_PX = 1400
MOST_PIXELS = 900_000
_MOST_CORNERS = 10_000


class Outline(NamedTuple):
    area: int
    path: str
    """For SVG."""
    bounds: Sequence[float]


@dataclass(frozen=True)
class Picture:
    """Without its birds, which people may change."""

    kind: str
    image: str
    group: str
    width: int
    height: int
    moves: dict[str, list[list[float]]]
    """By the name of each image, a homography from its pixels to the picture's."""
    outlines: list[Outline]
    uncounted: str
    """An SVG path of the ground that is shown, but was not counted."""
    pixel_m: float | None
    north_deg: float | None
    """Clockwise from straight up."""
    jpeg: bytes
    about: dict[str, Any] = field(default_factory=dict)
    """What its caption needs."""


@dataclass(frozen=True)
class Painter:
    """The mappings go by the name of the image, and are in its pixels."""

    seen: Mapping[str, Any]
    areas: Mapping[str, Mapping[int, Any]]

    def photo(self, kind: str, image: Image, rgb: Rgb) -> Picture:
        """From all the pixels of one image."""
        step = math.ceil(_shrinking(image.width, image.height))
        small = np.asarray(PIL.Image.fromarray(rgb).reduce(step)) if step > 1 else rgb
        return self._picture(kind, image, small, {image.name: np.diag([1 / step, 1 / step, 1])}, 75)

    def sampled(self, kind: str, view: Sequence[Image], samples: Mapping[str, Records]) -> Picture:
        """From the samples of images that lie on one plane. The first must have some."""
        planes = {image.name: _to_plane(view[0], image) for image in view}
        parts = [(planes[name], samples[name]) for name in planes if name in samples]
        x, y = np.concatenate([moved(to, at["x"], at["y"]) for to, at in parts], axis=1)
        corner, size = np.array([x.min(), y.min()], float), np.array([np.ptp(x), np.ptp(y)], float)
        grounds = [warp(planes[name], self.seen[name]) for name in planes]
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
        return self._picture(kind, view[0], rgb.reshape(height, width, 3), moves, 75, shade=False)

    def close_up(
        self,
        kind: str,
        view: Sequence[Image],
        window: Window,
        longest_px: int,
        read: Callable[[Image, Window], Rgb | None],
    ) -> Picture | None:
        """A window of the first image. What lies past its edge comes from the others."""
        first, whole = view[0], shapely.box(0, 0, window.width, window.height)
        shift = shifted(-window.x, -window.y)
        from_plane = shift @ np.linalg.inv(_to_plane(first, first))
        picture, bare = PIL.Image.new("RGB", (window.width, window.height), NO_DATA), whole
        moves, layers = {}, []
        for image in view:
            move = shift if image is first else from_plane @ _to_plane(first, image)
            shown = polygonal(warp(move, image.frame)) & whole
            if shown.area:
                moves[image.name] = move
            if (shown & bare).area > whole.area / 1000:
                left, top, right, bottom = map(round, warp(np.linalg.inv(move), shown).bounds)
                own = Window(left, top, right - left, bottom - top).grown(
                    0, image.width, image.height
                )
                if own.width and own.height and (rgb := read(image, own)) is not None:
                    layers.append(
                        laid(PIL.Image.fromarray(rgb), move @ shifted(own.x, own.y), picture.size)
                    )
                    bare -= shown
                elif image is first:
                    return None
        for layer in reversed(layers):
            picture.paste(layer, mask=layer)
        scale = min(longest_px / max(picture.size), 1)
        picture = picture.resize((round(window.width * scale), round(window.height * scale)))
        moves = {name: np.diag([scale, scale, 1]) @ move for name, move in moves.items()}
        return self._picture(kind, first, np.asarray(picture), moves, 85)

    def _picture(
        self,
        kind: str,
        image: Image,
        rgb: Rgb,
        moves: Mapping[str, Any],
        quality: int,
        shade: bool = True,
    ) -> Picture:
        height, width = rgb.shape[:2]
        frame, uncounted = shapely.box(0, 0, width, height), shapely.Polygon()
        pieces = collections.defaultdict(list)
        grounds = []
        for name, move in moves.items():
            # In the image's own pixels first: its ground and its polygons may be many.
            near = warp(np.linalg.inv(move), frame.buffer(4, join_style="mitre")).bounds
            indices, shapes = (
                list(own := self.areas.get(name, {})),
                np.array([*own.values()], object),
            )
            for at in np.flatnonzero(shapely.intersects(shapes, shapely.box(*near))):
                pieces[indices[at]].append(warp(move, shapes[at]))
            if shade:
                grounds.append(polygonal(warp(move, shapely.clip_by_rect(self.seen[name], *near))))
        if shade:
            uncounted = frame - joined(grounds).buffer(1, join_style="mitre")
        shapes = shapely.simplify([joined(own) for own in pieces.values()], 0.7)
        outlines = [
            Outline(area, _path(shape), np.round((shape.envelope & frame).bounds, 1).tolist())
            for area, shape in zip(pieces, shapes, strict=True)
            if shape.envelope.intersects(frame)
        ]
        # So many outlines would hide the picture.
        outlines *= bool(shapely.get_num_coordinates(shapes).sum() <= _MOST_CORNERS)
        shaded = uncounted.simplify(1)
        return Picture(
            *(kind, image.name, image.group, width, height),
            {name: move.tolist() for name, move in moves.items()},
            sorted(outlines),
            _path(shaded) if shapely.get_num_coordinates(shaded) <= _MOST_CORNERS else "",
            *_scale_and_north(image, moves[image.name]),
            jpeg(rgb, quality),
        )


def moved(homography: Any, x: Any, y: Any) -> Any:
    """Two rows. For millions of points this is much quicker than a product of matrices."""
    x, y = x.astype(np.float32), y.astype(np.float32)
    across, down, depth = (a * x + b * y + c for a, b, c in np.asarray(homography).tolist())
    return np.stack([across / depth, down / depth])


def _scale_and_north(image: Image, move: Floats) -> tuple[float | None, float | None]:
    middle = np.array([image.width / 2, image.height / 2])
    centre, *steps = project(move, middle + np.array([(0, 0), (16, 0), (0, 16)]))
    scale = math.sqrt(abs(np.linalg.det(np.array(steps) - centre))) / 16
    pixel_m = image.gsd_m / scale if image.gsd_m else None
    if image.place is None:
        return pixel_m, None
    lon, lat = image.place.to_lonlat(*middle)
    across, down = centre - project(move, np.array(image.place.to_pixels(lon, lat - 1e-5)))
    return pixel_m, round(math.degrees(math.atan2(across, -down)), 1)


def _shrinking(width: float, height: float) -> float:
    return max(max(width, height) / LONGEST_PX, math.sqrt(width * height / MOST_PIXELS), 1)


def _to_plane(first: Image, image: Image) -> Floats:
    """A homography to the first image's pixels or, for a flight, to the ground with north up."""
    if not (first.grid and image.grid):
        return np.eye(3)
    plane = first.grid
    if first.placed_by in ("features", "metadata"):
        plane = Place.of(plane.crs, np.diag([1, -1, 1]), 0, 0)
    return between(image.grid, plane)


def _path(shape: Any) -> str:
    rings = shapely.get_rings(shapely.get_parts(shape))
    lines = (shapely.get_coordinates(ring).round().astype(int).ravel() for ring in rings)
    return "".join("M" + " ".join(map(str, line)) + "z" for line in lines)
