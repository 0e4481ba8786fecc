"""GeoPackage, GeoJSON and CSV."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyogrio
import shapely

from birdsurvey.results.exports.layers import free_name, with_column


def write_layer(path: Path, name: str, table: pa.Table) -> None:
    """Add a layer to a GeoPackage, or write a GeoJSON file."""
    options: dict[str, Any] = {"RFC7946": "YES", "COORDINATE_PRECISION": 9}
    whole: dict[str, str] = {}
    if path.suffix.lower() == ".gpkg":
        whole = {"VERSION": "1.2"}  # Older GIS software warns of a later one.
        # GDAL would take a user's column named like one of these for its own.
        options = {"FID": free_name(table, "fid"), "GEOMETRY_NAME": free_name(table, "geom")}
    place = {}
    if "geometry" in table.column_names:
        kind = "Point" if name == "birds" else "MultiPolygon"
        if kind == "MultiPolygon" and path.suffix.lower() == ".gpkg":
            table = _as_multipolygons(table)
        place = {"geometry_name": "geometry", "geometry_type": kind, "crs": "EPSG:4326"}
    pyogrio.write_arrow(table, path, name, dataset_options=whole, layer_options=options, **place)


def _as_multipolygons(table: pa.Table) -> pa.Table:
    """One type of geometry to a layer, as GIS software expects."""
    shapes = shapely.from_wkb(table["geometry"].to_numpy())
    parts, rows = shapely.get_parts(shapes, return_index=True)
    flat = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
    joined = np.full(len(shapes), None)
    if flat.any():
        shapely.multipolygons(parts[flat], indices=rows[flat], out=joined)
    wkb = pa.array(shapely.to_wkb(joined), pa.binary())
    return table.set_column(table.column_names.index("geometry"), "geometry", wkb)


def without_geometry(table: pa.Table) -> pa.Table:
    """In place of its geometry, each row gets a point that lies on it."""
    if "geometry" in table.column_names:
        points = shapely.point_on_surface(shapely.from_wkb(table["geometry"].to_numpy()))
        table = table.drop_columns("geometry")
        for name, axis in (("longitude", shapely.get_x), ("latitude", shapely.get_y)):
            table = with_column(table, name, pa.array(axis(points), from_pandas=True))
    return table


def write_csv(path: Path, table: pa.Table) -> None:
    table = without_geometry(table)
    columns = [as_text(column) if _is_text(column.type) else column for column in table.columns]
    header = as_text(pa.array(table.column_names)).to_pylist()
    pyarrow.csv.write_csv(pa.Table.from_arrays(columns, header), path)


def as_text(values: Any) -> Any:
    """With an apostrophe before each value that a spreadsheet would run as a formula."""
    return pc.replace_substring_regex(values, r"^(\s*[=+\-@＝＋－＠]|[\t\r])", r"'\1")  # noqa: RUF001


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))
