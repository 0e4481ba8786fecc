"""The units that a sample falls into, such as transects, and how they lie over the whole."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely

from birdsurvey.imagery import Image, Place
from birdsurvey.imagery.areas.bounds import Overlay
from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.imagery.place import Geometry, polygonal
from birdsurvey.results.sample import Piece, Whole

_SLICES = 8
_LEAST_FOLDERS = 3
_STRIP = 3
"""Ground that is so many times as long as wide is a transect already."""
_NOT_SPREAD = 0.6


@dataclass(frozen=True)
class Patch:
    """Ground that one image counted in one stretch."""

    image: Image
    pixels: Geometry
    on_map: Geometry = None
    """In metres."""


def _lonlat(image: Image) -> Any:
    if image.place:
        return np.ravel(image.place.to_lonlat(*image.place.centre))
    return image.shot and image.shot.lonlat


def plane_around(images: Sequence[Image]) -> Place | None:
    """A flat map around the images, if it is known where each was taken."""
    spots = [_lonlat(image) for image in images]
    known = spots and all(spot is not None for spot in spots)
    return Place.plane(*spots[len(spots) // 2]) if known else None


def patches_of(
    images: Sequence[Image], seen: Mapping[str, Any], plane: Place | None
) -> list[Patch]:
    """In the order in which they were taken. A mosaic of transects has a patch for each."""

    def order(image: Image) -> tuple[str, str]:
        return str(image.taken_at), re.sub(r"\d+", lambda digits: digits[0].zfill(12), image.name)

    patches = []
    for image in sorted(images, key=order):
        ground = seen[image.name]
        for pixels in shapely.get_parts(ground) if image.placed_by == "georeference" else [ground]:
            on_map = None
            if plane and image.place:
                on_map = plane.geometry_from(image.place, pixels)
            elif plane:
                side_m = math.sqrt(image.area_m2(pixels) or 0)
                on_map = shapely.Point(*plane.to_pixels(*_lonlat(image))).buffer(side_m / 2)
            patches.append(Patch(image, pixels, on_map))
    return patches


def units_of(patches: Sequence[Patch], plane: Place | None) -> tuple[list[int], str]:
    """The unit of each patch, and what a unit is."""
    from birdsurvey.statistics.transects import transects

    alone = list(range(len(patches)))
    if plane is None:
        folders, units = np.unique([at.image.folder for at in patches], return_inverse=True)
        in_folders = _LEAST_FOLDERS <= len(folders) <= len(patches) / 2
        return (units.tolist(), "folder") if in_folders else (alone, "photo")
    shapes = np.array([patch.on_map for patch in patches])
    areas, lengths = shapely.area(shapes), 2 * shapely.minimum_bounding_radius(shapes)
    strips = areas[lengths**2 > (_STRIP + 1 / _STRIP) * areas].sum() > areas.sum() / 2
    if strips and all(patch.image.placed_by == "georeference" for patch in patches):
        # The tiles of a strip are one transect, where strips lie apart.
        joined = shapely.get_parts(
            shapely.union_all(shapely.buffer(shapes, lengths / 1000, quad_segs=1))
        )
        homes = shapely.STRtree(joined).query_nearest(
            shapely.point_on_surface(shapes), all_matches=False
        )[1]
        return homes.tolist() if len(joined) > 2 else alone, "transect"
    widths = [
        math.sqrt(min(at.image.area_m2(at.image.frame) or 0, at.on_map.area))
        if at.image.below is None
        else min(at.image.width, at.image.height) * (at.image.gsd_m or 0)
        for at in patches
    ]
    timed = len({patch.image.taken_at for patch in patches}) > len(patches) / 4
    middles = shapely.get_coordinates(shapely.centroid(shapes))
    lines = transects(middles, float(np.median(widths)), timed)
    if lines is not None:
        return lines.tolist(), "transect"
    return alone, "photo" if len({at.image.name for at in patches}) == len(patches) else "patch"


def parts_of(
    patches: Sequence[Patch], units: Sequence[int], overlay: Overlay | None
) -> list[tuple[Piece, Image]]:
    """The part of each patch in each polygon."""
    parts = []
    by_image = grouped(zip(patches, units, strict=True), lambda each: each[0].image.name)
    for own in by_image.values():
        image = own[0][0].image
        found = overlay.on(image) if overlay else None
        for patch, unit in own:
            for whole, shape in zip(*found, strict=True) if found else [(0, None)]:
                pixels = patch.pixels if shape is None else polygonal(patch.pixels & shape)
                if size_m2 := image.area_m2(pixels):
                    parts.append((Piece(image.name, int(whole), unit, size_m2, pixels), image))
    return parts


def as_seen(
    whole: Whole, parts: Sequence[tuple[Piece, Image]], plane: Place, has_outline: bool
) -> Whole:
    """With how much of the ground was seen twice, and whether the sample reaches all over it."""
    shapes = [plane.geometry_from(at.place, piece.pixels) for piece, at in parts if at.place]
    ground = shapely.union_all(shapely.make_valid(shapes))
    once = min(ground.area / shapely.area(shapes).sum(), 1)
    if len({image.group for _, image in parts}) == 1 or once > 0.99:
        once = 1
    reach = ground.convex_hull.buffer(math.sqrt(whole.whole_m2) / 5)
    if has_outline:
        outline = polygonal(plane.geometry_to_pixels(shapely.from_wkb(whole.outline)))
        reached = (reach & outline).area / outline.area
    else:
        reached = reach.area / whole.whole_m2
    spread = reached > _NOT_SPREAD and ground.area < 0.9 * ground.convex_hull.area
    return whole.model_copy(update={"seen_once": once, "spread": bool(spread)})


def sliced(parts: Sequence[tuple[Piece, Image]], free: int) -> list[tuple[Piece, Image]]:
    """Nothing, unless nearly all lies in one unit. Then its slices, as the units from `free` on."""
    sizes = np.bincount([at.unit for at, _ in parts], [at.seen_m2 for at, _ in parts])
    if sizes.max() < 0.9 * sizes.sum():
        return []
    slices: list[tuple[Piece, Image]] = []
    for piece, image in parts:
        left, top, right, bottom = piece.pixels.bounds
        cuts = max(round(_SLICES * piece.seen_m2 / sizes.sum()), 1)
        if right - left > bottom - top:
            edges = np.linspace(left, right, cuts + 1)
            boxes = shapely.box(edges[:-1], top, edges[1:], bottom)
        else:
            edges = np.linspace(top, bottom, cuts + 1)
            boxes = shapely.box(left, edges[:-1], right, edges[1:])
        for pixels in map(polygonal, shapely.intersection(boxes, piece.pixels)):
            if size_m2 := image.area_m2(pixels):
                unit = free + len(slices)
                slices.append((replace(piece, unit=unit, seen_m2=size_m2, pixels=pixels), image))
    return slices
