"""Laying the user's polygons on images, and keeping a count inside or outside them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from birdsurvey.errors import UsageError
from birdsurvey.imagery.areas.polygons import Polygons
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.place import Geometry, polygonal, warp


class Overlay:
    """One file's polygons over the images of one survey."""

    def __init__(self, polygons: Polygons, images: Sequence[Image]) -> None:
        self.polygons = polygons
        self.in_pixels = polygons.in_pixels(images)
        placed = [image.place is not None for image in images]
        if not self.in_pixels:
            if images and not any(placed):
                raise UsageError(
                    f"{polygons.name}: its polygons are on a map, and none of the images has a "
                    "place. Draw them on one of the pictures, and save them with no CRS."
                )
            self._tree = shapely.STRtree(polygons.lonlat)
            return
        if images and all(placed):
            raise UsageError(
                f"{polygons.name}: its coordinates are no place on Earth, so its CRS is missing "
                "or wrong. Set the right CRS in your GIS, and save it again."
            )
        named = {name: _named(polygons, name, images) for name in set(polygons.drawn_on) - {""}}
        self.drawn_on = [named.get(name) for name in polygons.drawn_on]
        cameras = sorted({image.camera for image in images if image.camera})
        if None in self.drawn_on and len(cameras) > 1:
            raise UsageError(
                f"{polygons.name}: there are several cameras ({', '.join(cameras[:5])}). Add a "
                "column `image` that names the frame on which each polygon was drawn."
            )

    def on(self, image: Image) -> tuple[NDArray[np.intp], Geometry] | None:
        """The rows that bear on an image and their shapes in its pixels, or None if none can.

        Shapes from a map are cut to the image's surroundings.
        """
        if self.in_pixels:
            return None if image.place else self._drawn(image)
        if image.place is None:
            return None
        # Far from a photo its homography folds over, so cut the shapes before moving them.
        around = image.place.geometry_to_lonlat(image.frame.buffer(8, join_style="mitre"))
        rows = np.sort(self._tree.query(around, "intersects"))
        shapes = self._tree.geometries[rows]
        crossing = ~shapely.covers(around, shapes)
        shapes[crossing] = shapely.intersection(shapes[crossing], around)
        shapes = image.place.geometry_to_pixels(shapes)
        for at in np.flatnonzero(crossing | ~shapely.is_valid(shapes)):
            shapes[at] = polygonal(shapes[at])
        return rows, shapes

    def _drawn(self, image: Image) -> tuple[NDArray[np.intp], Geometry]:
        if image.site_grid:
            to_pixels = np.linalg.inv(image.site_grid.homography)
            return np.arange(len(self.drawn_on)), warp(to_pixels, self.polygons.as_saved)
        rows, shapes = [], []
        for row, (shape, on) in enumerate(zip(self.polygons.pixels, self.drawn_on, strict=True)):
            if on is None or on.name == image.name or (on.camera and on.camera == image.camera):
                moved = _from_reference(image) @ np.linalg.inv(_from_reference(on))
                rows.append(row)
                shapes.append(warp(moved, shape))
        return np.array(rows, np.intp), np.array(shapes, object)


def restrict(images: Sequence[Image], polygons: Polygons, inside: bool) -> list[Image]:
    """The images, owning only ground that is inside the polygons, or only ground that is not."""
    overlay = Overlay(polygons, images)
    restricted = []
    for image in images:
        if image.fault or image.unusable:
            pass
        elif (found := overlay.on(image)) is None:
            image = replace(image, unusable=f"the polygons of {polygons.name} cannot be laid on it")
        elif inside or len(found[0]):
            owned = image.frame if image.owned is None else image.owned
            shape = shapely.union_all([shapely.Polygon(), *found[1]])
            image = replace(image, owned=polygonal(owned & shape if inside else owned - shape))
        restricted.append(image)
    counted = (image for image in restricted if not image.unusable)
    if inside and (owned := [at.owned for at in counted]) and shapely.is_empty(owned).all():
        raise UsageError(
            f"{polygons.name}: none of its polygons touches the imagery. Check that it is the "
            "right file, and that its CRS is right."
        )
    return restricted


def _named(polygons: Polygons, name: str, images: Sequence[Image]) -> Image:
    path = "/" + name.replace("\\", "/").lstrip("/")
    found = [image for image in images if image.source.endswith(path)]
    if len(found) != 1:
        raise UsageError(
            f"{polygons.name}: a polygon was drawn on {name}, and {len(found)} of the images have "
            "that name. Give the picture's path below the input folder."
        )
    return found[0]


def _from_reference(image: Image | None) -> Geometry:
    return np.reshape((image and image.from_reference) or np.eye(3), (3, 3))
