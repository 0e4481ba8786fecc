"""Points that were placed over a mosaic in map software, and the ground that they cover."""

from collections.abc import Iterator

import numpy as np
import shapely
from scipy.spatial import KDTree

from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats
from birdsurvey.imagery import Image, Polygons
from birdsurvey.imagery.areas.gis_files import read_shapes
from birdsurvey.imagery.place import Geometry
from birdsurvey.labels.marks import ImageIndex, Mark
from birdsurvey.labels.tables import SPELLINGS
from birdsurvey.models.fuzzy import AVERAGE_PX


def read_points(path: str, imagery: ImageIndex) -> Iterator[Mark]:
    """A mark in every georeferenced image that shows each point."""
    table = read_shapes(path, points=True)
    column = next((c for c in table if SPELLINGS.get(str(c).lower()) == "label"), None)
    table["label"] = table[column].fillna("").astype(str) if column else ""
    is_export = {"group", "image", "x", "y", "size_px"} <= set(table)
    # In our own export, the birds of a photo with no place have only their pixels.
    on_photos = table[table.geometry.isna() & table["x"].notna()] if is_export else table[:0]
    for row in on_photos.itertuples():
        where = f"{path}, row {row.Index + 1}"
        yield Mark(where, imagery.find(row.image, where), row.x, row.y, row.size_px, row.label)
    table = table[table.geom_type.isin(["Point", "MultiPoint"])].explode()
    if table.empty and len(on_photos):
        return
    if table.empty:
        raise UsageError(f"{path}: it holds no points. Put one on each bird.")
    if table.crs is None and np.abs(table.total_bounds).max() > 360:
        raise UsageError(f"{path}: it does not state its CRS. Save it with one, or with its .prj.")
    points = table.geometry.to_crs(4326) if table.crs else table.geometry
    labels = table["label"].tolist()
    sizes = table["size_px"].to_numpy(float) if is_export else np.full(len(table), np.nan)
    wheres = [f"{path}, row {index + 1}" for index in table.index]
    names = table["image"].fillna("") if is_export else ()
    found = {name: name and imagery.find(name, path).name for name in set(names)}
    homes = [found[name] for name in names]
    placed = np.zeros(len(table), bool)
    for file in imagery.files:
        if (image := imagery.image(file.name)).place:
            x, y = image.place.to_pixels(points.x, points.y)
            inside = (x >= 0) & (x <= image.width) & (y >= 0) & (y <= image.height)
            if is_export:  # A bird of one visit is not on the same ground in another.
                inside &= np.isin(homes, ("", file.name))
            placed |= inside
            for i in np.flatnonzero(inside):
                yield Mark(wheres[i], file, x[i], y[i], sizes[i], labels[i])
    if not placed.all():
        raise UsageError(
            f"{wheres[placed.argmin()]}: this point lies on no georeferenced image in "
            f"{imagery.folder}. Add its mosaic, or remove the point. For a drone flight, give the "
            "reviewed result instead."
        )


def declared_ground(polygons: Polygons, image: Image) -> Geometry:
    """The part of an image in which the user says that every bird is marked."""
    if polygons.in_pixels([image]):
        shapes = polygons.pixels[[name in ("", image.name) for name in polygons.drawn_on]]
    elif image.place:
        shapes = image.place.geometry_to_pixels(polygons.lonlat)
    else:
        raise UsageError(f"{polygons.name}: it lies on a map, but {image.name} has no place.")
    return shapely.union_all(shapes).intersection(image.frame)


def ground_among(birds: Floats, image: Image) -> Geometry:
    """The ground on and between marks that stand close together, where none can be missing."""
    xy, size_px = birds[:, :2], np.median(np.nan_to_num(birds[:, 2], nan=AVERAGE_PX))
    spacing_px = np.median(KDTree(xy).query(xy, k=[2])[0])
    bridge_px = np.clip(2 * spacing_px, 2 * size_px, 8 * size_px)
    near = shapely.union_all(shapely.buffer(shapely.points(xy), bridge_px, quad_segs=4))
    return near.buffer(0.8 * size_px - bridge_px, quad_segs=4).intersection(image.frame)
