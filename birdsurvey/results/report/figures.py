"""Choosing the report's pictures, and reading no more pixels for them than is quick."""

import collections
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.decision.ground import inside
from birdsurvey.detection.scene import CELL_PX
from birdsurvey.errors import ImageError, StorageError
from birdsurvey.geometry import Records, Window
from birdsurvey.imagery import Image, Reader
from birdsurvey.imagery.io.colours import Rgb
from birdsurvey.results.birds import BIRDS, read_birds
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.pictures import read_shown
from birdsurvey.results.previews import MOST_VIEWS, views
from birdsurvey.results.report.gaps import covered_shares
from birdsurvey.results.report.picture import Painter, Picture

VIEW, AREA = "view", "area"
MOST, FEWEST, DISAGREE = CELL_KINDS = (
    "Where the birds are densest",
    "Where birds stand alone",
    "Where the count is least certain",
)
MOST_DECODED_PIXELS = 100_000_000
"""For each of the three sorts of picture. A camera's peak frame is shown whatever it costs."""
_MOST_CAMERAS = 12
_MOST_AREAS, _FEW_AREAS = 48, 12
_MOST_BYTES = 5_000_000
_EACH_KIND = 4
_CANDIDATES = 40
_LEAST_APART = 3
_MOST_ALONE = 2
_CELL_COLUMNS = ["image", "x", "y", "width", "height", "count", "count_dam", "count_accnn"]


@dataclass(frozen=True)
class Shown:
    """What the report needs of the imagery, so that it can be written again without that."""

    pictures: list[Picture]
    views: int
    """How many mosaics, flights and photos there could have been."""
    covered: dict[str, float]
    """For each photo that a flight has lost, the share of its ground that the others count."""


class Figures:
    def __init__(
        self,
        result: str,
        images: Sequence[Image],
        seen: Mapping[str, Any],
        samples: Mapping[str, Records],
        areas: Mapping[str, Mapping[int, Any]],
    ) -> None:
        self._result, self._painter = result, Painter(seen, areas)
        self._images = {at.name: at for at in images if at.name in seen and seen[at.name].area}
        self._birds = read_birds(storage.join(result, BIRDS))
        self._views = views(list(self._images.values()))
        self._view_of = {image.name: view for view in self._views for image in view}
        self._reader = functools.lru_cache(4)(lambda name: Reader(self._images[name]))
        self._footprint = functools.cache(lambda name: self._images[name].footprint)
        self._decoded: dict[str, int] = {}
        self._spare = MOST_DECODED_PIXELS
        pictures: list[Picture] = []
        for some in (self._whole_views(samples), self._areas(), self._cells()):
            self._spare = MOST_DECODED_PIXELS
            pictures += some
        sizes = itertools.accumulate(len(picture.jpeg) for picture in pictures)
        kept = [each for each, size in zip(pictures, sizes, strict=True) if size <= _MOST_BYTES]
        self._reader.cache_clear()
        self.shown = Shown(kept, len(self._views), covered_shares(images, seen))

    def _whole_views(self, samples: Mapping[str, Records]) -> Iterator[Picture]:
        """The fullest first, and every camera's fullest frame before the second of any."""
        ranked, ranks = [], collections.Counter[str | None]()
        for view in sorted(
            self._views, key=lambda own: -sum(len(self._birds[at.name]) for at in own)
        ):
            ranked.append((ranks[camera := view[0].camera], view))
            ranks[camera] += 1
        sampled, made = {name: at for name, at in samples.items() if len(at)}, 0
        for rank, view in sorted(ranked, key=lambda each: each[0]):
            first, *others = sorted(view, key=lambda image: image.name not in sampled)
            is_peak = bool(first.camera) and rank == 0
            if made >= (_MOST_CAMERAS if is_peak else MOST_VIEWS):
                continue
            if first.name in sampled and not is_peak:
                yield self._painter.sampled(VIEW, [first, *others], sampled)
            elif not others and (rgb := self._read(first, None, is_peak)) is not None:
                yield self._painter.photo(VIEW, first, rgb)
            else:
                continue
            made += 1

    def _areas(self) -> Iterator[Picture]:
        """Each polygon when it was fullest. The emptiest come first: a 0 most needs a look."""
        if not self._painter.areas:
            return
        path = storage.join(self._result, "areas.parquet")
        rows = read_table(path, ["area_index", "group", "count"]).drop_null().sort_by("count")
        fullest = {row["area_index"]: row for row in rows.to_pylist()}
        chosen = sorted(fullest.values(), key=lambda row: row["count"])[:_MOST_AREAS]
        longest_px = 768 if len(chosen) <= _FEW_AREAS else 448
        groups = collections.defaultdict(list)
        for image in self._images.values():
            groups[image.group].append(image)
        for row in chosen:
            area = row["area_index"]
            shapes = [
                (image, shape)
                for image in groups[row["group"]]
                if (shape := self._painter.areas.get(image.name, {}).get(area))
            ]
            if shapes:
                image, shape = max(shapes, key=lambda each: self._ground_in(*each).area)
                if grid := image.grid:  # Each image has only the part that lies on it.
                    parts = [grid.geometry_from(at.grid, own) for at, own in shapes if at.grid]
                    shape = shapely.union_all(shapely.make_valid(parts))
                window, whole = self._around(image, shape, 2 * longest_px)
                if picture := self._close_up(AREA, image, window, longest_px):
                    yield replace(picture, about={"area": area, "whole": whole})

    def _ground_in(self, image: Image, shape: Any) -> Any:
        return shapely.clip_by_rect(self._painter.seen[image.name], *shape.bounds)

    def _around(self, image: Image, shape: Any, most_px: int) -> tuple[Window, bool]:
        """A square about a polygon or, if that is too large to show birds, a usual part of it."""
        low, high = np.reshape(shape.bounds, (2, 2))
        middle, side = (low + high) / 2, round(max(1.15 * max(high - low) + 24, 160))
        if side > most_px:
            birds = self._birds[image.name]
            birds = birds[inside(shape, birds)]
            middle = shapely.get_coordinates(shape.point_on_surface())[0]
            if len(birds):
                middle = birds[np.argmin(np.hypot(*(birds - np.median(birds, 0)).T))]
        size = min(side, most_px)
        return Window(
            round(middle[0] - size / 2), round(middle[1] - size / 2), size, size
        ), size == side

    def _cells(self) -> Iterator[Picture]:
        cells = read_table(storage.join(self._result, "cells.parquet"), _CELL_COLUMNS)
        count, dam, accnn = (cells[name].to_numpy() for name in _CELL_COLUMNS[-3:])
        apart = np.nan_to_num(np.abs(dam - accnn))
        merits = {
            DISAGREE: apart * (count > 0) * (apart >= _LEAST_APART),
            MOST: count,
            FEWEST: (count > 0)
            * (count <= _MOST_ALONE)
            * (1 + np.random.default_rng(0).random(len(count))),
        }
        chosen: dict[tuple[str, int, int], tuple[str, Window, dict[str, Any]]] = {}
        for kind, merit in merits.items():
            order, rank = np.argsort(-merit, kind="stable")[:_CANDIDATES], 0
            for cell in cells.take(order[merit[order] > 0]).to_pylist():
                place = cell["image"], cell["y"], cell["x"]
                if rank < _EACH_KIND and place not in chosen and place[0] in self._images:
                    window = self._square(cell, kind == FEWEST)
                    if kind == FEWEST and self._birds_in(place[0], window) > _MOST_ALONE:
                        continue  # It stands at the edge of a crowd in the next cell.
                    if self._afford(self._images[place[0]], window):
                        chosen[place], rank = (kind, window, cell | {"rank": rank}), rank + 1
        # Down each file once, since some can be decoded only from their top.
        for (name, *_), (kind, window, cell) in sorted(chosen.items()):
            if picture := self._close_up(kind, self._images[name], window, CELL_PX, booked=True):
                yield replace(picture, about=cell | {"x": window.x, "y": window.y})

    def _birds_in(self, image: str, window: Window) -> int:
        x, y = self._birds[image].T
        left, top, right, bottom = window.bounds
        return int(((y >= top) & (y < bottom) & (x >= left) & (x < right)).sum())

    def _square(self, cell: dict[str, Any], about_a_bird: bool) -> Window:
        """A cell, or as much about its first bird, moved to lie inside its image."""
        image, corner = self._images[cell["image"]], np.array([cell["x"], cell["y"]])
        if about_a_bird:
            birds = self._birds[image.name]
            corner = birds[np.argmin(np.abs(birds - corner - CELL_PX / 2).max(1))] - CELL_PX / 2
        size = np.minimum((image.width, image.height), CELL_PX)
        corner = corner.clip(0, np.array([image.width, image.height]) - size).astype(int)
        return Window(*corner.tolist(), *size.tolist())

    def _close_up(
        self, kind: str, image: Image, window: Window, longest_px: int, booked: bool = False
    ) -> Picture | None:
        others = [other for other in self._view_of[image.name] if other is not image]
        if others and image.place:
            ground = image.place.geometry_to_lonlat(shapely.box(*window.bounds))
            others = [at for at in others if ground.intersects(self._footprint(at.name))]
        read = functools.partial(self._read, booked=booked)
        return self._painter.close_up(kind, [image, *others], window, longest_px, read)

    def _read(self, image: Image, window: Window | None, booked: bool = False) -> Rgb | None:
        # The count is whole by now. It must not be lost for want of a picture.
        with suppress(ImageError, StorageError):
            if booked or self._afford(image, window):
                return read_shown(self._reader(image.name), window)
        return None

    def _afford(self, image: Image, window: Window | None) -> bool:
        """Book the pixels that must be decoded to read a window, if they are few enough."""
        before, encoding = self._decoded.get(image.name, 0), image.encoding
        pixels = image.width * image.height
        if window and encoding:
            width, height = encoding.block
            rows = window.y if encoding.sequential else max(height, CELL_PX)
            pixels = min(
                before + (rows + window.height) * max(width, window.width + CELL_PX), pixels
            )
        if pixels - before > self._spare:
            return False
        self._decoded[image.name], self._spare = pixels, self._spare - pixels + before
        return True
