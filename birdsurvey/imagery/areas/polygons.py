"""The user's polygons, from the formats that map software saves."""

import io
import json
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.place import Geometry, Place, polygonal

MAX_BYTES = 1 << 30

_SHAPEFILE = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_SIGNATURES = {".gpkg": b"SQLite format 3\0", ".shp": b"\0\0\x27\x0a"}
_FORMATS = "GeoPackage, GeoJSON, Shapefile, KML or GeoParquet"
_LONLAT = "EPSG:4326"
_UNREADABLE = (
    *(ValueError, KeyError, TypeError, AttributeError, RuntimeError, OSError, SyntaxError),
    *(zipfile.BadZipFile, shapely.errors.ShapelyError),
)


@dataclass(frozen=True)
class Polygons:
    """The polygons of one file. They were drawn on a map, or on a picture with no place."""

    name: str
    table: Any
    """A GeoDataFrame of the user's columns, in longitude and latitude or with null geometry."""
    lonlat: Geometry
    """An array of valid, flat shapes, one for each row, or None if they are no place on Earth."""
    pixels: Geometry
    """The same in pixels, or None unless that is what the numbers may be."""
    as_saved: Geometry
    """The same in the file's own numbers, which may be those of a site grid."""
    drawn_on: tuple[str, ...]
    """For each row, the picture that its `image` or `frame` column names, or nothing."""

    def in_pixels(self, images: Sequence[Image]) -> bool:
        """Whether the polygons were drawn on these pictures, and not on a map."""
        placed = any(image.place for image in images)
        return self.lonlat is None or (self.pixels is not None and not placed)


def read_shapes(path: storage.PathLike, points: bool = False) -> Any:
    """A file's layer of polygons, or of points. Nothing that the file names is ever followed."""
    path = storage.absolute(path)
    try:
        return _read(path, points).reset_index(drop=True)
    except _UNREADABLE as error:
        raise UsageError(
            f"{storage.name(path)}: it cannot be read ({error}). Save it as {_FORMATS}."
        ) from error


def read_polygons(path: storage.PathLike) -> Polygons:
    import geopandas

    name = storage.name(storage.absolute(path))
    table = _only_polygons(name, read_shapes(path))
    drawn = _mended(table.geometry.to_numpy())
    west, south, east, north = shapely.total_bounds(drawn)
    lonlat, pixels = _to_lonlat(drawn, table.crs), None
    if lonlat is None or (table.crs is None and min(east - west, north - south) >= 4):
        # QGIS lays a picture with no georeference below the x axis.
        flip = -1 if north + south < 0 else 1
        pixels = shapely.transform(drawn, lambda points: points * (1, flip))
    columns = table.drop(columns=table.geometry.name)
    columns = columns.rename(columns={"geometry": "geometry_input"})
    shapes = geopandas.GeoSeries([None] * len(table) if lonlat is None else lonlat, crs=_LONLAT)
    frames = next((table[c] for c in table if str(c).lower() in ("image", "frame")), None)
    names = [""] * len(table) if frames is None else frames.fillna("").astype(str)
    table = geopandas.GeoDataFrame(columns, geometry=shapes)
    return Polygons(name, table, lonlat, pixels, drawn, tuple(names))


def _read(path: str, points: bool) -> Any:
    import geopandas

    name, suffix = storage.name(path), Path(path).suffix.lower()
    data = _bytes(path)
    if data is None:
        raise UsageError(f"{path}: there is no such file. Check the path.")
    if data.startswith(b"PAR1"):
        return geopandas.read_parquet(io.BytesIO(data))
    if suffix in (".geojson", ".json"):
        return _geojson(json.loads(data))
    if data.startswith(b"PK"):
        return _layers(name, _unzipped(name, data), points)
    members = {"areas" + suffix: data}
    if suffix == ".shp":
        for ending in _SHAPEFILE[1:]:
            other = _bytes(path[:-4] + ending) or _bytes(path[:-4] + ending.upper())
            members |= {"areas" + ending: other} if other else {}
    return _layers(name, members, points)


def _bytes(path: str) -> bytes | None:
    entry = storage.stat(path)
    if entry:
        _check_size(storage.name(path), entry.size)
    return storage.read(path) if entry else None


def _check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise UsageError(
            f"{name}: it holds {size:,} bytes, and the limit for polygons is {MAX_BYTES:,}. "
            "Save only the polygons of this survey."
        )


def _geojson(document: dict[str, Any]) -> Any:
    """Parsed here, since GDAL would fetch a linked CRS, and cannot tell that none was stated."""
    import geopandas

    if document["type"] not in ("FeatureCollection", "Feature"):
        document = {"geometry": document, "crs": document.get("crs")}
    features = document.get("features", [document])
    rows = [feature.get("properties") or {} for feature in features]
    for row, feature in zip(rows, features, strict=True):
        row.update({key: json.dumps(v) for key, v in row.items() if isinstance(v, dict | list)})
        if "id" in feature:
            row.setdefault("id", feature["id"])
    outlines = [feature.get("geometry") for feature in features]
    shapes = [shapely.geometry.shape(outline) if outline else None for outline in outlines]
    crs = document["crs"]["properties"]["name"] if document.get("crs") else None
    if crs is not None and not crs.lower().startswith(("urn:", "epsg:", "http://www.opengis.net/")):
        raise ValueError(f"its CRS, {crs}, has no EPSG code")
    import pandas

    columns = pandas.DataFrame(rows, index=range(len(rows))).rename(
        columns={"geometry": "geometry_input"}
    )
    for column in columns.select_dtypes("object", exclude="string"):
        if columns[column].dropna().map(type).nunique() > 1:  # Parquet has no mixed columns
            columns[column] = columns[column].map(str, na_action="ignore")
    return geopandas.GeoDataFrame(columns, geometry=shapes, crs=crs)


def _unzipped(name: str, data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check_size(name, sum(member.file_size for member in archive.infolist()))
        return {
            member.replace("/", "_").replace("\\", "_").lower(): archive.read(member)
            for member in archive.namelist()
            if member.lower().endswith((*_SHAPEFILE, ".kml", ".gpkg"))
            and not Path(member).name.startswith(".")
        }


def _layers(name: str, members: dict[str, bytes], points: bool) -> Any:
    """Every layer of the wanted kind, read from a folder that holds nothing else."""
    import geopandas
    import pandas

    tables: list[tuple[str, Any]] = []
    with tempfile.TemporaryDirectory() as folder:
        for member, data in members.items():
            Path(folder, member).write_bytes(data)
        for member in [each for each in members if not each.endswith(_SHAPEFILE[1:])]:
            path = Path(folder, member)
            _check_format(name, path, members)
            layers = geopandas.list_layers(path).dropna(subset="geometry_type")["name"]
            found = {layer: geopandas.read_file(path, layer=layer) for layer in layers}
            if path.suffix == ".kml":
                found = {layer: _without_kml_columns(table) for layer, table in found.items()}
            tables += found.items()
    if not tables:
        raise ValueError("it has no layer of shapes")
    filled = [(layer, table) for layer, table in tables if len(table)]
    chosen = [(layer, table) for layer, table in filled if _has_area(table).any()]
    if points:  # Our own export has other layers beside its birds.
        dotted = [at for at in filled if at[1].geom_type.isin(["Point", "MultiPoint"]).any()]
        chosen = [at for at in filled if at[0] == "birds"] or dotted
    chosen = chosen or filled
    if len(chosen) <= 1:
        return (chosen or tables)[0][1]
    if not all(member.endswith(".kml") for member in members):  # whose layers are only folders
        layers = ", ".join(layer for layer, _ in chosen)
        raise UsageError(f"{name}: it has several layers ({layers}). Save one alone.")
    return pandas.concat([table for _, table in chosen])


def _check_format(name: str, path: Path, members: dict[str, bytes]) -> None:
    """GDAL goes by a file's content, and some of the formats that it knows name other files."""
    from defusedxml import ElementTree

    data = members[path.name]
    if path.suffix == ".kml":
        _, root = next(ElementTree.iterparse(io.BytesIO(data), ["start"]))
        known = root.tag.endswith("kml") and b"<ogrvrt" not in data.lower()
    else:
        known = path.suffix in _SIGNATURES and data.startswith(_SIGNATURES[path.suffix])
    if not known:
        raise ValueError("it is not what its name says, or not a format that is read")
    for ending, role in ((".shx", "indexes its shapes"), (".prj", "says where on Earth it lies")):
        if path.suffix == ".shp" and path.stem + ending not in members:
            raise UsageError(
                f"{name}: the Shapefile has no {ending} file, which {role}. "
                "Copy that file with it, or save the layer as a GeoPackage."
            )


def _without_kml_columns(table: Any) -> Any:
    """GDAL adds columns for drawing that the user never made."""
    added = ["id", "timestamp", "begin", "end", "altitudeMode", "drawOrder", "icon", "description"]
    empty = [column for column in added if column in table and table[column].isna().all()]
    return table.drop(columns=[*empty, "tessellate", "extrude", "visibility"], errors="ignore")


def _has_area(table: Any) -> Any:
    shapes = table.geometry.to_numpy()
    return (shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)


def _only_polygons(name: str, table: Any) -> Any:
    """The rows with polygons. Pins beside them are labels, but a line may be a lost outline."""
    kinds = set(table.geometry.geom_type.dropna())
    lines = np.flatnonzero(shapely.get_dimensions(table.geometry.to_numpy()) == 1)
    if not _has_area(table).any():
        held = " and ".join(sorted(f"{kind.lower()}s" for kind in kinds)) or "nothing"
        raise UsageError(f"{name}: it holds {held}, and no polygons. Draw an outline of each area.")
    if lines.size:
        raise UsageError(
            f"{name}: shape {lines[0] + 1} is a line, not a polygon. Close it, or remove it."
        )
    corners, rows = shapely.get_coordinates(table.geometry.to_numpy(), return_index=True)
    if len(broken := rows[~np.isfinite(corners).all(1)]):
        raise UsageError(
            f"{name}: shape {broken[0] + 1} has a corner that is not a number. Draw it again."
        )
    return table[_has_area(table)].reset_index(drop=True)


def _mended(shapes: Geometry) -> Geometry:
    shapes = shapely.force_2d(shapes)
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    for index in np.flatnonzero(mixed | ~shapely.is_valid(shapes)):
        shapes[index] = polygonal(shapes[index])
    return shapes


def _to_lonlat(shapes: Geometry, crs: Any) -> Geometry:
    """None where the numbers are no place on Earth. With no CRS, they are taken for degrees."""
    text = _LONLAT if crs is None else crs.to_wkt()
    west, south, east, north = shapely.total_bounds(shapes)
    extent = Place.of(text, [east - west, 0, west, 0, north - south, south, 0, 0, 1], 1, 1)
    if not extent.on_earth:
        return None
    if crs is not None and crs.is_projected:  # a straight edge bends in longitude and latitude
        shapes = shapely.segmentize(shapes, np.maximum(shapely.length(shapes) / 256, 100))
    return _mended(Place.of(text, np.eye(3), 0, 0).geometry_to_lonlat(shapes))
