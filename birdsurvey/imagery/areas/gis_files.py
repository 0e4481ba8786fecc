"""A layer of shapes, from the formats that map software saves."""

import io
import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import shapely

from birdsurvey import storage
from birdsurvey.errors import UsageError

MAX_BYTES = 1 << 30

_SHAPEFILE = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_SIGNATURES = {".gpkg": b"SQLite format 3\0", ".shp": b"\0\0\x27\x0a"}
_FORMATS = "GeoPackage, GeoJSON, Shapefile, KML or GeoParquet"
_UNREADABLE = (
    *(ValueError, KeyError, TypeError, AttributeError, RuntimeError, OSError, SyntaxError),
    *(zipfile.BadZipFile, shapely.errors.ShapelyError),
)


def read_shapes(path: storage.PathLike, points: bool = False) -> Any:
    """A file's layer of polygons, or of points. Nothing that the file names is ever followed."""
    path = storage.absolute(path)
    try:
        return _read(path, points).reset_index(drop=True)
    except _UNREADABLE as error:
        raise UsageError(
            f"{storage.name(path)}: it cannot be read ({error}). Save it as {_FORMATS}."
        ) from error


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
    chosen = [(layer, table) for layer, table in filled if has_area(table).any()]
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


def has_area(table: Any) -> Any:
    shapes = table.geometry.to_numpy()
    return (shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)
