"""The user's polygons, checked and mended, on the map or in a picture's pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery.areas.gis_files import has_area, read_shapes
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.place import Geometry, Place, polygonal

_LONLAT = "EPSG:4326"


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


def _only_polygons(name: str, table: Any) -> Any:
    """The rows with polygons. Pins beside them are labels, but a line may be a lost outline."""
    kinds = set(table.geometry.geom_type.dropna())
    lines = np.flatnonzero(shapely.get_dimensions(table.geometry.to_numpy()) == 1)
    if not has_area(table).any():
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
    return table[has_area(table)].reset_index(drop=True)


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
