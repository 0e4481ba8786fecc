"""Writing GeoParquet 1.1 in longitude and latitude, a few rows at a time."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from birdsurvey import storage

_ROW_GROUP = 100_000
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_BBOX = pa.struct([(corner, pa.float64()) for corner in _CORNERS])
GEOMETRY_COLUMNS = ("geometry", "bbox")


def geo_schema(fields: Any, *geometry_types: str) -> pa.Schema:
    """The fields, then a geometry and its bounding box. Naming no CRS means longitude, latitude."""
    column = {
        "encoding": "WKB",
        "geometry_types": geometry_types,
        "covering": {"bbox": {corner: ["bbox", corner] for corner in _CORNERS}},
    }
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    return pa.schema(
        [*fields, ("geometry", pa.binary()), ("bbox", _BBOX)], metadata={"geo": json.dumps(geo)}
    )


def geo_table(schema: pa.Schema, columns: Mapping[str, Any], geometry: Any) -> pa.Table:
    """A table with one row per geometry. NaN, and a column that is left out, become null."""
    shapes = np.asarray(geometry, dtype=object)
    bounds = shapely.bounds(shapes).reshape(-1, 4)
    corners = [pa.array(corner) for corner in bounds.T]
    bbox = pa.StructArray.from_arrays(
        corners, fields=list(_BBOX), mask=pa.array(np.isnan(bounds[:, 0]))
    )
    wkb = shapely.to_wkb(shapes, output_dimension=2, flavor="iso")
    every = {**columns, "geometry": wkb, "bbox": bbox}
    arrays = [
        pa.array(every[field.name], field.type, from_pandas=True)
        if field.name in every
        else pa.nulls(len(shapes), field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(arrays, schema=schema)


@contextmanager
def table_writer(path: str, schema: pa.Schema) -> Iterator[Callable[[pa.Table], None]]:
    """A function that adds rows. The file appears when the block ends."""
    held: list[pa.Table] = []
    rows = 0
    repeated = [field.name for field in schema if field.type == pa.string()]
    with (
        storage.writing(path) as draft,
        pq.ParquetWriter(draft, schema, compression="zstd", use_dictionary=repeated) as writer,
    ):

        def add(table: pa.Table) -> None:
            nonlocal rows
            held.append(table)
            rows += len(table)
            if rows >= _ROW_GROUP:
                writer.write_table(pa.concat_tables(held), _ROW_GROUP)
                held.clear()
                rows = 0

        yield add
        if rows:
            writer.write_table(pa.concat_tables(held))


def write_table(path: str, table: pa.Table) -> None:
    with table_writer(path, table.schema) as add:
        add(table)


def read_table(path: str, columns: list[str] | None = None) -> pa.Table:
    with storage.local_copy(path) as copy, pq.ParquetFile(copy) as file:
        return file.read(columns)
