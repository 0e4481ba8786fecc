"""The points of a file, as it gives them: in pixels, on the map, or both."""

import csv
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import geopandas
import numpy as np
import pandas
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery.areas.gis_files import read_shapes
from birdsurvey.labels import tables
from birdsurvey.labels.files import GIS, read_marks
from birdsurvey.labels.marks import ImageIndex, text_of
from birdsurvey.results.editions import NAME

_TEXTS = ("image", "image_id", "group", "label", "edition")
_NUMBERS = ("x", "y", "size", "lon", "lat")
_SPELLINGS = {
    **{spelt: name for spelt, name in tables.SPELLINGS.items() if name in (*_TEXTS, *_NUMBERS)},
    **dict.fromkeys(("longitude", "lon", "long", "decimallongitude"), "lon"),
    **dict.fromkeys(("latitude", "lat", "decimallatitude"), "lat"),
    **{"imageid": "image_id", "group": "group", "edition": "edition"},
}


@dataclass(frozen=True)
class PointFile:
    path: str
    rows: Any
    """A DataFrame of `where`, and of those texts and numbers that the file has. It may be None,
    until `with_marks` reads a format that names its images."""
    edition: str | None
    from_map: bool = False
    """True where map software moves the geometry, and leaves the columns x and y as they were."""
    intact: bool = False
    """True for an export that was edited in place, and so cannot be a selection from one."""

    @classmethod
    def read(cls, path: str) -> "PointFile":
        suffix = posixpath.splitext(path)[1].lower()
        if storage.stat(path) is None:
            if not any(storage.list_files(path)):
                raise UsageError(f"{path}: there is no such file. Check the path.")
            return cls(path, None, None)
        if suffix in GIS:
            rows, intact = _features(path)
            return cls(path, rows, _edition(path, rows.get("edition", ())), True, intact)
        if suffix == ".pnt":
            edition = _edition(path, re.findall(rf"\b{NAME}\b", text_of(path)))
            return cls(path, None, edition, intact=bool(edition))
        rows = _table(path) if suffix in (".csv", ".tsv") else None
        return cls(path, rows, None if rows is None else _edition(path, rows.get("edition", ())))

    def with_marks(self, index: ImageIndex) -> Any:
        """The rows, from any format. One with no x only names its image."""
        if self.rows is not None:
            return self.rows
        alone = storage.stat(self.path) is not None
        near = storage.list_folder(index.folder)[0] if alone else storage.list_files(self.path)
        files = sorted(at.path for at in near if not storage.name(at.path).startswith("."))
        rows = [
            (mark.where, mark.image.name, mark.x, mark.y, mark.size_px, mark.label)
            for mark in read_marks(self.path, index, files)
        ]
        return pandas.DataFrame(rows, columns=["where", "image", "x", "y", "size", "label"])


def _edition(path: str, values: Sequence[str]) -> str | None:
    names = {value for value in set(values) if re.fullmatch(NAME, value)}
    if len(names) > 1:
        raise UsageError(
            f"{path}: it mixes the birds of {len(names)} exports. Correct with each on its own."
        )
    return min(names, default=None)


def _table(path: str) -> Any:
    """A CSV with longitudes and latitudes, or one of our own. Any other is a file of labels."""
    try:
        delimiter, rows = tables.read_rows(
            path, _SPELLINGS, [("lon", "lat"), ("edition", "x", "y")]
        )
    except csv.Error as error:
        raise UsageError(f"{path}: this is not a CSV file ({error}). Save it as one.") from error
    except UsageError:
        if re.search(rf"\b{NAME}\b|(?i:longitude)", text_of(path)):
            raise
        return None
    frame = pandas.DataFrame([{"where": where, **row} for where, row in rows])
    numbers = [name for name in _NUMBERS if name in frame]
    try:
        if delimiter != ",":
            raise ValueError("its decimal mark is in doubt")
        plain = frame[numbers].replace("", "nan").astype(float)
        if np.isinf(plain.to_numpy()).any():
            raise ValueError("a number is infinite")
        frame[numbers] = plain
    except ValueError:  # A cell at a time is ten times as slow, but knows every spelling.
        only = [(where, {name: row[name] for name in numbers}) for where, row in rows]
        number = tables.number_reader(only, delimiter)
        for name in numbers:
            frame[name] = [number(where, name, row[name]) for where, row in rows]
    for name in (name for name in _TEXTS if name in frame):
        # An export puts an apostrophe before what a spreadsheet would run as a formula.
        texts = frame[name].str.replace(r"^'(?=\s*[=+\-@])", "", regex=True)
        frame[name] = texts.where(texts != "NA", "")  # which is how R writes a gap
    return frame


def _features(path: str) -> tuple[Any, bool]:
    table, intact = _layer(path) if path.lower().endswith(".gpkg") else (read_shapes(path), False)
    table = table.explode() if (table.geom_type == "MultiPoint").any() else table
    shapes = table.geometry.to_numpy()
    kinds = shapely.get_type_id(shapes)
    if (kinds > 0).any():
        raise UsageError(
            f"{path}, row {table.index[kinds.argmax()] + 1}: this is not a point. "
            "Give the layer of birds. Polygons go after --within."
        )
    if table.crs is None and np.abs(shapely.get_coordinates(shapes)).max(initial=0) > 360:
        raise UsageError(f"{path}: it does not state its CRS. Save it with one, or with its .prj.")
    places = (table.geometry.to_crs(4326) if table.crs else table.geometry).to_numpy()
    rows = pandas.DataFrame({"where": f"{path}, row " + (table.index + 1).astype(str)})
    for column in table.columns:
        name = _SPELLINGS.get(re.sub(r"[\W_]", "", str(column).lower()))
        values = table[column].reset_index(drop=True)
        if name in _NUMBERS and name not in rows:
            rows[name] = pandas.to_numeric(values, errors="coerce").astype(float)
        elif name:
            texts = values.astype("string").fillna("").str.strip()
            rows[name] = rows[name].where(rows[name] != "", texts) if name in rows else texts
    rows["lon"], rows["lat"] = shapely.bounds(places).reshape(-1, 4)[:, :2].T
    return rows, intact


def _layer(path: str) -> tuple[Any, bool]:
    """Opened where it lies, since QGIS keeps saved edits in a file beside it until it closes."""
    with storage.local_copy(path) as file:
        try:
            if not storage.read(path, 0, 16).startswith(b"SQLite format 3"):
                raise DataSourceError("it is not a GeoPackage")
            layers = geopandas.list_layers(file)
            names = list(
                layers["name"][layers["geometry_type"].fillna("").str.contains("Point|Unk")]
            )
            if "birds" not in names and len(names) != 1:
                raise UsageError(
                    f"{path}: it has {len(names)} layers of points, and none is called birds. "
                    "Save the layer of birds alone."
                )
            table = geopandas.read_file(file, layer="birds" if "birds" in names else names[0])
        except (DataSourceError, DataLayerError) as error:
            raise UsageError(f"{path}: it cannot be read ({error}). Save it again.") from error
    return table, "images" in set(layers["name"])
