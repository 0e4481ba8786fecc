"""A result's birds in memory, where an edit and the totals that follow it take milliseconds."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from birdsurvey.decision.edits import PERSON, Edit, dots, edited, reach_px, xy_of
from birdsurvey.decision.ground import inside
from birdsurvey.geometry import Floats, Indices, Records
from birdsurvey.results.birds import rows_of
from birdsurvey.results.ground import Ground

COLUMNS = ["image", "x", "y", "size_px", "score", "label"]
X, Y, SIZE, SCORE, CLASS = range(5)
"""The rows of `ImageBirds.columns`. A person's bird has no score, and class 0 is no name."""
_SPARE = 256
_SAME_PX = 1e-6


class ImageBirds:
    """One image's. A bird keeps its position for good: a removed one is only not `present`."""

    def __init__(self, columns: Floats) -> None:
        if (np.diff(columns[Y]) < 0).any():
            columns = columns[:, np.argsort(columns[Y], kind="stable")]
        self.columns, self.present = columns, np.ones(columns.shape[1], bool)
        self._sorted = self._used = columns.shape[1]
        self._members: dict[Any, Indices] = {}
        self.version = 0

    def within(self, bounds: Sequence[float]) -> Indices:
        """The positions of those in a rectangle, present or not."""
        left, top, right, bottom = bounds
        x, y = self.columns[X], self.columns[Y]
        first, last = np.searchsorted(y[: self._sorted], [top, np.nextafter(bottom, np.inf)])
        band = np.flatnonzero((x[first:last] >= left) & (x[first:last] <= right)) + first
        late = np.arange(self._sorted, self._used)
        late = late[(x[late] >= left) & (x[late] <= right) & (y[late] >= top) & (y[late] <= bottom)]
        return np.concatenate([band, late])

    def members(self, shape: Any) -> Indices:
        """The same for a polygon that will be asked about again."""
        if shape not in self._members:
            near = self.within(shape.bounds)
            self._members[shape] = near[inside(shape, self.xy(near))]
        return self._members[shape]

    def xy(self, positions: Indices) -> Floats:
        return np.column_stack([self.columns[X][positions], self.columns[Y][positions]])

    def shown(self, least: float | None) -> NDArray[np.bool_]:
        """Which are present, and are not below a threshold."""
        return self.present if least is None else self.present & ~(self.columns[SCORE] < least)

    def change(self, gone: Floats, new: Floats) -> None:
        """Both are like `columns`."""
        if gone.size:
            near = self.within([*gone[:2].min(1) - _SAME_PX, *gone[:2].max(1) + _SAME_PX])
            near = near[self.present[near]]
            wanted = collections.Counter(map(tuple, gone[:2].T.tolist()))
            near = near[np.isin(self.columns[X][near], gone[X])]
            for at, place in zip(near.tolist(), map(tuple, self.xy(near).tolist()), strict=True):
                self.present[at], wanted[place] = wanted[place] <= 0, wanted[place] - 1
        start, self._used = self._used, self._used + new.shape[1]
        if self._used > len(self.present):
            more = new.shape[1] + _SPARE + len(self.present) // 64
            self.columns = np.pad(self.columns, [(0, 0), (0, more)])
            self.present = np.pad(self.present, (0, more))
        self.columns[:, start : self._used], self.present[start : self._used] = new, True
        if new.size:
            (left, top), (right, bottom) = new[:2].min(1), new[:2].max(1)
            for shape, own in self._members.items():
                west, north, east, south = shape.bounds
                if west <= right and east >= left and north <= bottom and south >= top:
                    born = start + np.flatnonzero(inside(shape, new[:2].T))
                    self._members[shape] = np.append(own, born)
        self.version += 1


@dataclass(frozen=True)
class Change:
    """The birds that an edit took from one image, and those that it gave."""

    image: str
    gone: Floats
    new: Floats

    def reversed(self) -> "Change":
        return Change(self.image, self.new, self.gone)


class Birds:
    """Images go by their ids. `table` has COLUMNS, in the pixels that were counted."""

    def __init__(self, table: pa.Table, grounds: Sequence[Ground], classes: Iterable[str]) -> None:
        if "label" not in table.column_names:  # as in birdsurvey 0.1
            table = table.append_column("label", pa.nulls(len(table), pa.string()))
        found = sorted(pc.unique(table["label"]).drop_null().to_pylist())
        self.classes: list[str | None] = [None, *dict.fromkeys([*classes, *found])]
        self._grounds = {ground.id: ground for ground in grounds}
        codes = pc.index_in(table["label"], pa.array(self.classes, pa.string()))
        columns = np.stack([*(table[name].to_numpy() for name in COLUMNS[1:5]), codes.to_numpy()])
        rows = rows_of(table) if len(grounds) > 1 else {at.name: slice(None) for at in grounds}
        self.of = {at.id: ImageBirds(columns[:, rows.get(at.name, slice(0))]) for at in grounds}
        sizes = columns[SIZE][:: 1 + len(table) // 1000]
        sizes = sizes[sizes > 0]
        self.usual_px = float(np.median(sizes)) if len(sizes) else None

    def dots_in(self, image: str, bounds: Sequence[float]) -> Records:
        """The present birds in a rectangle, each with its position as its `row`."""
        own = self.of[image]
        near = own.within(bounds)
        near = near[own.present[near]]
        labels = np.array(self.classes, object)[own.columns[CLASS][near].astype(int)]
        return dots(own.xy(near), own.columns[SIZE][near], labels, near)

    def by_person(self, image: str, found: Records) -> NDArray[np.bool_]:
        return np.asarray(np.isnan(self.of[image].columns[SCORE][found["row"]]))

    def edit(self, edits: Mapping[str, Edit]) -> list[Change]:
        """Apply a correction, by the same function that publishing applies it with."""
        changes = [self._change(image, edit) for image, edit in edits.items() if image in self.of]
        self.apply(changes)
        return changes

    def apply(self, changes: Iterable[Change]) -> None:
        for change in changes:
            if change.image in self.of:
                self.of[change.image].change(change.gone, change.new)

    def _change(self, image: str, edit: Edit) -> Change:
        claims = np.concatenate([edit.put, edit.taken, edit.beside])
        outline = [] if edit.ground is None else edit.ground.bounds
        corners = np.vstack([xy_of(claims), np.reshape(outline, (-1, 2))])
        margin = reach_px(claims).max(initial=0) + 2
        before = self.dots_in(image, [*corners.min(0) - margin, *corners.max(0) + margin])
        after = edited(before, [edit], self._grounds[image].seen)
        new = after[after["row"] == PERSON]
        self.classes += [name for name in dict.fromkeys(new["label"]) if name not in self.classes]
        codes = [self.classes.index(name) for name in new["label"]]
        columns = np.stack([new["x"], new["y"], new["size_px"], np.full(len(new), np.nan), codes])
        gone = np.setdiff1d(before["row"], after["row"])
        return Change(image, self.of[image].columns[:, gone], columns)
