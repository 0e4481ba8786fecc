"""A result's tables, made flat for a GIS or a spreadsheet."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import shapely

from birdsurvey.results.editions import keep_edition
from birdsurvey.results.estimates import IN_FULL, SAMPLING_ERROR
from birdsurvey.results.geoparquet import read_table
from birdsurvey.results.survey import Survey

NAMES = ("groups", "areas", "totals", "series", "birds", "plots", "images", "cells")
_GROUPS = pa.schema(
    [
        *((name, pa.string()) for name in ("group", "kind", "target", "total_kind")),
        *((name, pa.int64()) for name in ("images", "count", "model_count")),
        *((name, pa.float64()) for name in ("estimate", "low", "high")),
        ("plots", pa.int64()),
        ("geometry", pa.binary()),
    ]
)


def names(survey: Survey) -> list[str]:
    """The tables that this result has. The groups lead, since their sum may mean nothing."""
    return [name for name in NAMES if name == "groups" or survey.has(name)]


def layer(survey: Survey, name: str) -> pa.Table:
    """Plain columns, and WKB in `geometry` if the table has any."""
    table = _groups(survey) if name == "groups" else read_table(survey.table_path(name))
    if name in ("groups", "areas"):
        caveat = pc.if_else(pc.equal(table["low"], table["high"]), IN_FULL, SAMPLING_ERROR)
        table = with_column(table, "interval", caveat)
    if name == "birds":
        table = table.append_column(
            "edition", pa.repeat(keep_edition(survey.path, table), len(table))
        )
    dropped = {"bbox", "ground_wkb"} if name == "plots" else {"bbox"}
    return pa.table({n: _flat(table[n]) for n in table.column_names if n not in dropped})


def with_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    """A user's column of the same name becomes `<name>_input`."""
    kept = [free_name(table, f"{n}_input") if n.lower() == name else n for n in table.column_names]
    return table.rename_columns(kept).append_column(name, values)


def free_name(table: pa.Table, name: str) -> str:
    """This name, lengthened until no column has it in any letter case."""
    while name.lower() in map(str.lower, table.column_names):
        name += "_"
    return name


def outlines(survey: Survey) -> dict[str, Any]:
    """For each group that has a place, the ground in its counted images."""
    images = survey.images[(survey.images["status"] == "counted") & survey.images.geometry.notna()]
    return {
        group: shapely.union_all(shapely.make_valid(own.geometry.to_numpy()))
        for group, own in images.groupby("group")
    }


def _groups(survey: Survey) -> pa.Table:
    shapes = outlines(survey)
    rows = [
        {
            **(group.estimate or {}),
            **group.model_dump(include={"group", "kind", "images", "model_count"}),
            "target": survey.record.target,
            "total_kind": survey.total_kind,
            "count": group.total,
            "geometry": shapely.to_wkb(shapes.get(group.group)),
        }
        for group in survey.groups
    ]
    return pa.Table.from_pylist(rows, _GROUPS)


def _flat(column: pa.ChunkedArray) -> Any:
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    if pa.types.is_nested(column.type):
        values = column.to_pylist()
        return pa.array(
            [None if v is None else json.dumps(v, default=str) for v in values], "string"
        )
    plain = not (pa.types.is_null(column.type) or pa.types.is_duration(column.type))
    return column if plain else column.cast("string")
