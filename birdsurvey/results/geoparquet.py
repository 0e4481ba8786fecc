"""Writing GeoParquet 1.1 in longitude and latitude, a few rows at a time."""

import json
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from numpy.typing import NDArray

from birdsurvey import storage
from birdsurvey.geometry import Floats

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


class Encoded(NamedTuple):
    """Geometries as GeoParquet stores them."""

    wkb: pa.Array
    bounds: NDArray[np.float64]


def encoded(geometry: Any) -> Encoded:
    shapes = np.asarray(geometry, dtype=object)
    wkb = shapely.to_wkb(shapes, output_dimension=2, flavor="iso")
    return Encoded(pa.array(wkb, pa.binary()), shapely.bounds(shapes).reshape(-1, 4))


def encoded_corners(corners: Floats) -> Encoded:
    """Shapes × corners × (longitude, latitude): points, or else polygons. NaN gives null.

    Making a shapely object for each of a million birds would take ten times as long.
    """
    count, each = corners.shape[:2]
    # WKB: little-endian, then a point, or a polygon of one closed ring.
    head = struct.pack("<BI", 1, 1) if each == 1 else struct.pack("<BIII", 1, 3, 1, each + 1)
    ring = corners if each == 1 else np.concatenate([corners, corners[:, :1]], axis=1)
    rows = np.empty(count, [("head", f"V{len(head)}"), ("ring", "<f8", ring.shape[1:])])
    rows["head"], rows["ring"] = head, ring
    bounds = np.hstack([corners.min(1), corners.max(1)])
    bounds[~np.isfinite(bounds).all(1)] = np.nan
    wkb = pa.array(
        rows.view(f"S{rows.itemsize}"), pa.binary(rows.itemsize), mask=np.isnan(bounds[:, 0])
    )
    return Encoded(wkb.cast(pa.binary()), bounds)


def geo_table(schema: pa.Schema, columns: Mapping[str, Any], geometry: Any) -> pa.Table:
    """A table with one row per geometry. NaN, and a column that is left out, become null."""
    wkb, bounds = geometry if isinstance(geometry, Encoded) else encoded(geometry)
    corners = [pa.array(corner) for corner in bounds.T]
    bbox = pa.StructArray.from_arrays(
        corners, fields=list(_BBOX), mask=pa.array(np.isnan(bounds[:, 0]))
    )
    every = {**columns, "geometry": wkb, "bbox": bbox}
    arrays = [
        pa.array(every[field.name], field.type, from_pandas=True)
        if field.name in every
        else pa.nulls(len(bounds), field.type)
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


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """The table with other values in some columns. One that it lacks goes before its geometry."""
    for name, values in columns.items():
        if name in table.column_names:
            at = table.column_names.index(name)
            table = table.set_column(at, table.field(at), _column(values))
        else:
            table = table.add_column(table.column_names.index("geometry"), name, _column(values))
    return table


def _column(values: Any) -> Any:
    return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
