"""The rows of `areas.parquet`: the user's polygons and columns, with their totals."""

from typing import Any

import numpy as np
import pyarrow as pa

from birdsurvey.results.geoparquet import GEOMETRY_COLUMNS, geo_schema, geo_table

_OURS = pa.schema(
    [
        ("group", pa.string()),
        ("count", pa.int64()),
        *[(name, pa.float64()) for name in ("coverage", "birds_per_m2", "estimate", "low", "high")],
        ("area_index", pa.int64()),
        ("seen_m2", pa.float64()),
        ("aligned", pa.bool_()),
    ]
)


def area_table(polygons: Any, totals: Any) -> pa.Table:
    """One row per row of `totals`, whose column `area` is a position in the frame `polygons`."""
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
        "seen_m2": seen_m2,
        "birds_per_m2": totals["count"].astype(float) / seen_m2.where(seen_m2 > 0),
    }
    schema = geo_schema([*((name, column.type) for name, column in given.items()), *_OURS])
    return geo_table(schema, given | ours, polygons.geometry.to_numpy()[index])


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
