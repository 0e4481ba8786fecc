"""How many birds of each class lie in each image, group and area."""

import collections
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from birdsurvey import storage
from birdsurvey.decision.ground import inside
from birdsurvey.geometry import Floats, Indices
from birdsurvey.results.birds import BIRDS, model_birds_path, read_as_counted, rows_of
from birdsurvey.results.classes import UNSURE
from birdsurvey.results.geoparquet import with_columns, write_table
from birdsurvey.results.ground import Ground, read_ground

Row = dict[str, Any]
OUTSIDE = -1
"""The `area_index` of the ground that is in none of the polygons."""
_CLASS_COLUMNS = b"class_columns"


class ByClass:
    def __init__(self, result: str, grounds: Sequence[Ground] | None, names: Sequence[str]) -> None:
        self.names, self._counts = names, {}
        if names:
            grounds = grounds or read_ground(result)
            paths = {"count": storage.join(result, BIRDS), "model_count": model_birds_path(result)}
            self._counts = {name: _counted(path, grounds, names) for name, path in paths.items()}

    def rows(self, total: Row, checked: Mapping[Any, Mapping[str, Any]]) -> Iterator[Row]:
        """A row of `totals.parquet` for each class, from that for all birds."""
        area = OUTSIDE if total["scope"] == "outside any area" else total.get("area_index")
        scope = total.get("group"), area
        for name in self.names:
            row = total | self._of(name, scope, total) | {"label": name}
            # Where people counted all the birds, the model may still have guessed their classes.
            found = checked.get((*scope, name), {})
            yield row | {field: found.get(field) for field in ("estimate", "low", "high")}

    def only(
        self, name: str, images: Sequence[Row], areas: pa.Table | None
    ) -> tuple[list[Row], pa.Table | None]:
        """The rows of the images and the table of the areas, with the counts of one class."""
        own = [row | self._of(name, row["image"], row) for row in images]
        return own, None if areas is None else with_columns(areas, **self._of_areas(name, areas))

    def write_areas(self, path: str, areas: pa.Table) -> None:
        """Give `areas.parquet` a column for each class, in place of those that it had."""
        facts = areas.schema.metadata or {}
        if not (earlier := json.loads(facts.get(_CLASS_COLUMNS, "[]"))) and not self.names:
            return
        areas, columns = areas.drop_columns(earlier), dict[str, pa.Array]()
        for name in self.names:
            column = f"count_{name}"
            while column.lower() in {each.lower() for each in (*areas.column_names, *columns)}:
                column += "_class"
            columns[column] = self._of_areas(name, areas)["count"]
        facts |= {_CLASS_COLUMNS: json.dumps(list(columns))}
        write_table(path, with_columns(areas, **columns).replace_schema_metadata(facts))

    def _of_areas(self, name: str, areas: pa.Table) -> dict[str, pa.Array]:
        rows = areas.select(["group", "area_index", "count"]).to_pylist()
        found = [self._of(name, (row["group"], row["area_index"]), row) for row in rows]
        return {c: pa.array([each[c] for each in found], pa.int64()) for c in self._counts}

    def _of(self, name: str, key: object, total: Row) -> dict[str, int | None]:
        """What was not seen has no count of any class."""
        return {
            column: None if total["count"] is None else int(counts[key][self.names.index(name)])
            for column, counts in self._counts.items()
        }


def in_areas(areas: Mapping[int, Any], xy: Floats) -> Iterator[tuple[int, Indices]]:
    """Each of some polygons on an image, and which of some places lie in it."""
    if not areas:
        return
    order = np.argsort(xy[:, 1])
    down = xy[order, 1]
    for area, shape in areas.items():
        left, top, right, bottom = shape.bounds
        band = order[slice(*np.searchsorted(down, [top - 1, bottom + 1]))]
        band = band[(xy[band, 0] >= left - 1) & (xy[band, 0] <= right + 1)]
        yield area, band[inside(shape, xy[band])]


def _counted(path: str, grounds: Sequence[Ground], names: Sequence[str]) -> dict[object, Indices]:
    """A count for each name: by the name of an image, and by group and area, or None for all."""
    table = read_as_counted(path, ["image", "x", "y", "label"])
    rows, xy = rows_of(table), np.column_stack([table[axis].to_numpy() for axis in "xy"])
    labels = pc.index_in(table["label"].fill_null(UNSURE), pa.array(names, pa.string()))
    labels = labels.fill_null(len(names)).to_numpy()
    found: dict[object, Indices] = collections.defaultdict(lambda: np.zeros(len(names) + 1, int))
    for ground in grounds:
        own, group = rows.get(ground.name, np.empty(0, np.int64)), ground.group
        outside, parts = np.ones(len(own), bool), dict[object, Indices]()
        for area, members in in_areas(ground.areas, xy[own]):
            parts[group, area], outside[members] = own[members], False
        parts |= dict.fromkeys([ground.name, (group, None), (None, None)], own)
        for key, members in (parts | {(group, OUTSIDE): own[outside]}).items():
            found[key] += np.bincount(labels[members], minlength=len(names) + 1)
    return found
