"""The rows of `areas.parquet`: the user's polygons and columns, with their totals."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from birdsurvey.errors import UsageError
from birdsurvey.imagery import Polygons
from birdsurvey.results.geoparquet import GEOMETRY_COLUMNS, geo_schema, geo_table, with_columns

_NAMES = re.compile(r"(?<![a-z])(name|colony|site)(?![a-z])", re.IGNORECASE)
_OURS = pa.schema(
    [
        ("group", pa.string()),
        ("count", pa.int64()),
        *[(name, pa.float64()) for name in ("coverage", "birds_per_m2", "estimate", "low", "high")],
        ("area_index", pa.int64()),
        ("seen_m2", pa.float64()),
        ("aligned", pa.bool_()),
        ("model_count", pa.int64()),
        ("area_name", pa.string()),
    ]
)


def area_table(areas: Polygons, totals: Any, named_by: str | None) -> pa.Table:
    """One row per row of `totals`, whose column `area` is a position among the polygons."""
    polygons = areas.table
    index = totals["area"].to_numpy(np.int64)
    theirs = polygons.drop(columns=polygons.geometry.name)
    names = _free_names([str(name) for name in theirs.columns])
    given = {
        new: pa.array(theirs[old], from_pandas=True).take(index)
        for old, new in zip(theirs, names, strict=True)
    }
    seen_m2 = totals["seen_m2"].astype(float)
    ours = {name: totals[name] for name in ("group", "count", "coverage", "aligned")}
    ours |= {
        "area_index": index,
        "model_count": totals["count"],
        "area_name": np.array(names_from(areas, named_by), object)[index],
        "seen_m2": seen_m2,
        "birds_per_m2": totals["count"].astype(float) / seen_m2.where(seen_m2 > 0),
    }
    schema = geo_schema([*((name, column.type) for name, column in given.items()), *_OURS])
    return geo_table(schema, given | ours, polygons.geometry.to_numpy()[index])


def with_counts(table: pa.Table, gains: Mapping[tuple[str, int], int]) -> pa.Table:
    """The table with the model's counts changed by so much, for each group and `area_index`."""
    if "area_name" not in _ours(table):  # birdsurvey 0.1 wrote it
        names, theirs = area_names(table), own_columns(table)
        renamed = table.rename_columns([*_free_names(theirs), *_ours(table)])
        table = with_columns(
            renamed.replace_schema_metadata(table.schema.metadata),
            model_count=table["count"],
            area_name=[names[index] for index in table["area_index"].to_pylist()],
        )
    keys = zip(table["group"].to_pylist(), table["area_index"].to_pylist(), strict=True)
    counts = pc.add(table["model_count"], pa.array([gains.get(key, 0) for key in keys], pa.int64()))
    seen_m2 = pc.if_else(pc.greater(table["seen_m2"], 0), table["seen_m2"], None)
    return with_columns(table, count=counts, birds_per_m2=pc.divide(counts, seen_m2))


def names_from(areas: Polygons, column: str | None) -> list[str]:
    """What each polygon is called: its value in this column, where the user chose one."""
    theirs = areas.table.drop(columns=areas.table.geometry.name)
    columns = {str(name): name for name in theirs.columns}
    chosen = _naming_column({name: theirs[own].tolist() for name, own in columns.items()}, column)
    if column and chosen is None:
        raise UsageError(
            f"--area-name {column}: {areas.name} has no such column. "
            f"It has: {', '.join(columns) or 'none'}."
        )
    values = pa.nulls(len(theirs))
    if chosen is not None:
        values = pa.array(theirs[columns[chosen]], from_pandas=True)
    prefix = "" if column else f"{chosen} "
    return [_name(index, value, prefix) for index, value in enumerate(values.to_pylist())]


def area_names(table: pa.Table) -> dict[int, str]:
    """The name of each polygon of `areas.parquet`, by its `area_index`."""
    indices = table["area_index"].to_pylist()
    if "area_name" in _ours(table):
        return dict(zip(indices, table["area_name"].to_pylist(), strict=True))
    polygons = table.take(np.unique(indices, return_index=True)[1])
    column = _naming_column(polygons.drop_columns(_ours(table)).to_pydict(), None)
    values = table[column].to_pylist() if column else [None] * len(indices)
    return {at: _name(at, value, f"{column} ") for at, value in zip(indices, values, strict=True)}


def own_columns(table: pa.Table) -> list[str]:
    """The columns of `areas.parquet` that came from the user's file."""
    return list(table.column_names[: -len(_ours(table))])


def _naming_column(columns: Mapping[str, list[Any]], wanted: str | None) -> str | None:
    """By default `name`, or else the first that tells the polygons apart, text before numbers."""
    alike = [name for name in columns if name.casefold() == (wanted or "name").strip().casefold()]
    if wanted or alike:
        return wanted if wanted in alike else next(iter(alike), None)

    def fitness(name: str) -> tuple[bool, ...]:
        values = columns[name]
        is_text = any(isinstance(value, str) for value in values)
        differs = len(set(map(str, values))) == len(values)
        return differs and bool(_NAMES.search(name)), differs and is_text, differs

    return max(columns, key=fitness, default=None)


def _name(index: int, value: Any, prefix: str) -> str:
    if value is None or not str(value).strip():
        return f"area {index + 1}"
    # A column of whole numbers with a gap in it is read as floats, and must match other years'.
    whole = isinstance(value, float) and value.is_integer()
    return value.strip() if isinstance(value, str) else f"{prefix}{int(value) if whole else value}"


def _ours(table: pa.Table) -> list[str]:
    return list(table.column_names[table.column_names.index("group") :])


def _free_names(names: list[str]) -> list[str]:
    """Letter case is ignored, as GeoPackage and SQL ignore it."""
    taken = {*_OURS.names, *GEOMETRY_COLUMNS}
    wanted = {name.lower() for name in names}
    free = []
    for name in names:
        new = name
        while new.lower() in taken or (new != name and new.lower() in wanted):
            new += "_input"
        taken.add(new.lower())
        free.append(new)
    return free
