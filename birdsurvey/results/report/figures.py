"""Choosing the report's pictures, and reading no more pixels for them than is quick."""

import collections
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from birdsurvey import storage
from birdsurvey.detection.scene import CELL_PX
from birdsurvey.errors import ImageError, StorageError
from birdsurvey.geometry import Floats, Records, Window
from birdsurvey.imagery import Image, Reader
from birdsurvey.results.birds import BIRDS, read_birds
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.pictures import jpeg, read_shown
from birdsurvey.results.previews import MOST_VIEWS, is_quick, views
from birdsurvey.results.report import overview
from birdsurvey.results.report.overview import Overview

DISAGREE, MOST, FEWEST = KINDS = (
    "Where the two methods disagree most",
    "Where the birds are densest",
    "Where birds stand alone",
)
MOST_DECODED_PIXELS = 100_000_000
_EACH_KIND = 4
_CANDIDATES = 40
_CELL_COLUMNS = ["image", "x", "y", "width", "height", "count", "count_dam", "count_accnn"]


@dataclass(frozen=True)
class CloseUp:
    kind: str
    cell: dict[str, Any]
    """Its row of `cells.parquet`."""
    jpeg: bytes

    def dots(self, birds: Mapping[str, Floats]) -> Any:
        places = birds[self.cell["image"]] - (self.cell["x"], self.cell["y"])
        return places[((places >= 0) & (places < CELL_PX)).all(1)].round(1).tolist()


@dataclass(frozen=True)
class Shown:
    """The report's pictures without their birds, which people may change."""

    overviews: list[Overview]
    close_ups: list[CloseUp]
    views: int
    """How many overviews there could have been."""


class Figures:
    def __init__(
        self,
        result: str,
        images: Sequence[Image],
        seen: Mapping[str, Any],
        samples: Mapping[str, Records],
        areas: Mapping[str, Sequence[Any]],
    ) -> None:
        self._images = {image.name: image for image in images if image.name in seen}
        self._areas = areas
        self._birds = read_birds(storage.join(result, BIRDS))
        self._decoded: dict[str, int] = {}
        self._cells: dict[str, list[tuple[str, dict[str, Any]]]] = collections.defaultdict(list)

        every = views([image for image in self._images.values() if not seen[image.name].is_empty])
        every.sort(key=lambda view: -sum(len(self._birds[image.name]) for image in view))
        cells = read_table(storage.join(result, "cells.parquet"), _CELL_COLUMNS)
        self._choose_cells(cells, DISAGREE)
        sampled = {name: at for name, at in samples.items() if len(at)}
        chosen: list[list[Image]] = []
        for view in every:
            view.sort(key=lambda image: image.name not in sampled)
            if len(chosen) < MOST_VIEWS and (
                view[0].name in sampled or (is_quick(view) and self._afford(view[0], None))
            ):
                chosen.append(view)
        self._choose_cells(cells, MOST)
        self._choose_cells(cells, FEWEST)

        self._photos = {view[0].name for view in chosen if view[0].name not in sampled}
        with ThreadPoolExecutor(2) as threads:
            read = threads.map(self._read, self._photos | set(self._cells))
            made = [
                overview.of_samples(view, sampled, seen, areas)
                for view in chosen
                if view[0].name in sampled
            ]
            figures = [*made, *(figure for figures in read for figure in figures)]
        overviews = [figure for figure in figures if isinstance(figure, Overview)]
        overviews.sort(key=lambda figure: (-figure.count(self._birds), figure.title))
        close_ups = [figure for figure in figures if isinstance(figure, CloseUp)]
        close_ups.sort(key=lambda figure: (KINDS.index(figure.kind), figure.cell["rank"]))
        self.shown = Shown(overviews, close_ups, len(every))

    def _choose_cells(self, cells: pa.Table, kind: str) -> None:
        count, dam, accnn = (cells[name].to_numpy() for name in _CELL_COLUMNS[-3:])
        spread = np.random.default_rng(0).random(len(count))
        merit = {
            DISAGREE: lambda: np.nan_to_num(np.abs(dam - accnn)),
            MOST: lambda: count,
            FEWEST: lambda: (count > 0) * (count <= 2) * (1 + spread),
        }[kind]()
        best = np.argsort(-merit, kind="stable")[:_CANDIDATES]
        taken = {_window(cell) for chosen in self._cells.values() for _, cell in chosen}
        rank = 0
        for cell in cells.take(best[merit[best] > 0]).to_pylist():
            name, window = place = _window(cell)
            if (
                rank < _EACH_KIND
                and place not in taken
                and self._afford(self._images[name], window)
            ):
                self._cells[name].append((kind, cell | {"rank": rank}))
                rank += 1

    def _afford(self, image: Image, window: Window | None) -> bool:
        """Book the pixels that must be decoded to read a window, if they are few enough."""
        before, encoding = self._decoded.get(image.name, 0), image.encoding
        pixels = image.width * image.height
        if window and encoding:
            block_width, block_height = encoding.block
            rows = window.y + CELL_PX if encoding.sequential else max(block_height, 2 * CELL_PX)
            pixels = min(before + rows * max(block_width, 2 * CELL_PX), pixels)
        if sum(self._decoded.values()) - before + pixels > MOST_DECODED_PIXELS:
            return False
        self._decoded[image.name] = pixels
        return True

    def _read(self, name: str) -> list[Overview | CloseUp]:
        image = self._images[name]
        figures: list[Overview | CloseUp] = []
        # The count is whole by now. It must not be lost for want of a picture.
        with suppress(ImageError, StorageError), Reader(image) as reader:
            if name in self._photos:
                areas = self._areas.get(name, ())
                figures.append(overview.of_photo(image, read_shown(reader), areas))
            for kind, cell in sorted(self._cells.get(name, ()), key=lambda each: each[1]["y"]):
                window = _window(cell)[1]
                figures.append(CloseUp(kind, cell, jpeg(read_shown(reader, window), 88)))
        return figures


def _window(cell: dict[str, Any]) -> tuple[str, Window]:
    return cell["image"], Window(cell["x"], cell["y"], cell["width"], cell["height"])
