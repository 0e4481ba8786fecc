"""What is drawn over a picture: dots or density, the areas' names, and a scale."""

import collections
import io
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import pyarrow.compute as pc

from birdsurvey import storage
from birdsurvey.imagery.place import project
from birdsurvey.results.birds import BIRDS, read_as_counted, rows_of
from birdsurvey.results.report.picture import Picture, moved
from birdsurvey.results.scales import bar_length

_DENSITY_PX = 4
_RAMP = np.array([(255, 235, 60, 0), (255, 190, 20, 150), (240, 70, 40, 190), (200, 0, 160, 220)])
_NARROW_PX, _WIDE_PX, TALLEST_PX = 340, 680, 720
"""A picture's least width on a phone and on paper, and its greatest height anywhere."""
_LETTER_PX, _LINE_PX, _MOST_LETTERS, _MOST_NAMES = 7, 18, 24, 200


class Dots:
    """A result's birds, laid on its pictures."""

    def __init__(self, result: str) -> None:
        table = read_as_counted(storage.join(result, BIRDS), ["image", "x", "y", "label"])
        labels = pc.dictionary_encode(table["label"].combine_chunks(), null_encoding="encode")
        self.labels: list[str | None] = labels.dictionary.to_pylist()
        self._columns = table["x"].to_numpy(), table["y"].to_numpy(), labels.indices.to_numpy()
        self._rows = collections.defaultdict(lambda: np.empty(0, int), rows_of(table))
        self._sorted: dict[str, list[Any]] = {}

    def on(self, picture: Picture) -> Any:
        """A row of x, y and the position in `labels` for each bird that the picture shows."""
        parts, size = [], (picture.width, picture.height)
        for name, move in picture.moves.items():
            x, y, label = self._of(name)
            if picture.kind != "view":
                corners = project(
                    np.linalg.inv(move), np.multiply(size, [(0, 0), (0, 1), (1, 0), (1, 1)])
                )
                band = slice(
                    *np.searchsorted(y, [corners[:, 1].min() - 1, corners[:, 1].max() + 1])
                )
                x, y, label = x[band], y[band], label[band]
            parts.append(np.column_stack([*moved(move, x, y), label]))
        birds = np.concatenate(parts)
        if picture.kind == "view":
            return birds
        return birds[((birds[:, :2] >= 0) & (birds[:, :2] < size)).all(1)]

    def _of(self, image: str) -> list[Any]:
        """Its columns, from the top down."""
        if image not in self._sorted:
            rows = self._rows[image]
            rows = rows[np.argsort(self._columns[1][rows], kind="stable")]
            self._sorted[image] = [column[rows] for column in self._columns]
        return self._sorted[image]

    def paths(self, birds: Any) -> dict[str | None, str]:
        """For each name, an SVG path with a point for each of its birds."""
        points = collections.defaultdict(list)
        for x, y, label in birds.round(1 if len(birds) < 500 else 0).tolist():
            points[self.labels[int(label)]].append(f"M{x:g} {y:g}h0")
        return {label: "".join(own) for label, own in points.items()}


def density_png(birds: Any, picture: Picture) -> bytes:
    """A transparent PNG, coarser than the picture. A lone bird shows, even beside a colony."""
    sides = picture.height, picture.width
    bins = [math.ceil(side / _DENSITY_PX) for side in sides]
    row, column = (
        (birds[:, axis] * (n / side)).astype(np.int32).clip(0, n - 1)
        for axis, n, side in zip((1, 0), bins, sides, strict=True)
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


class Tag(NamedTuple):
    """An area's name beside its outline. Its letters keep their size as the picture shrinks."""

    area: int
    text: str
    left: float
    top: float
    """In hundredths of the picture."""
    shift: tuple[float, float]
    """In hundredths of the tag."""
    wide_only: bool


def tags(picture: Picture, names: Mapping[int, str], columns: int = 1) -> list[Tag]:
    """Those that fit a phone without touching, and then those that fit a page."""
    placed: dict[int, Tag] = {}
    for width_px in (_NARROW_PX, max(_WIDE_PX / columns, _NARROW_PX)):
        scale = min(width_px / picture.width, TALLEST_PX / picture.height)
        size = np.array([picture.width, picture.height]) * scale
        taken = np.reshape([_box(tag, size) for tag in placed.values()], (-1, 2, 2))
        for area, _, bounds in picture.outlines[:_MOST_NAMES]:
            text = names[area]
            text = text if len(text) <= _MOST_LETTERS else text[: _MOST_LETTERS - 1] + "…"
            left, top, right, bottom = (
                np.multiply(bounds, scale * 100) / np.tile(size, 2)
            ).tolist()
            x, y = (left + right) / 2, (top + bottom) / 2
            spots = [(x, top, (-50, -100)), (x, bottom, (-50, 0)), (right, y, (0, -50))]
            spots += [(left, y, (-100, -50)), (x, y, (-50, -50)), (left, top, (0, 0))]
            for spot in spots if area not in placed else ():
                box = _box(tag := Tag(area, text, *spot, width_px > _NARROW_PX), size)
                touches = ((box[0] < taken[:, 1]) & (taken[:, 0] < box[1])).all(1).any()
                if (box[0] >= 0).all() and (box[1] <= size).all() and not touches:
                    placed[area] = tag
                    taken = np.concatenate([taken, [box]])
                    break
    return list(placed.values())


def _box(tag: Tag, picture_px: Any) -> Any:
    size = np.array([_LETTER_PX * len(tag.text) + 8, _LINE_PX])
    corner = (picture_px * (tag.left, tag.top) + size * tag.shift) / 100
    return np.array([corner, corner + size])


def scale_bar(picture: Picture) -> tuple[float, str] | None:
    """A round length, as hundredths of the picture's width and in words."""
    if not picture.pixel_m:
        return None
    width_m = picture.pixel_m * picture.width
    length_m, words = bar_length(width_m / 3)
    return round(100 * length_m / width_m, 2), words
