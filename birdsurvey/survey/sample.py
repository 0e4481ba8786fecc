"""`--sample-of`: the ground that the imagery is a sample of, and the units that it falls into."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery import Image, Place, Polygons, read_polygons
from birdsurvey.imagery.areas.bounds import Overlay
from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.imagery.io.files import some
from birdsurvey.imagery.place import Geometry, polygonal
from birdsurvey.imagery.totals import true_areas_m2
from birdsurvey.results.areas import names_from
from birdsurvey.results.sample import Design, Piece, Whole
from birdsurvey.results.words import ground_in_words
from birdsurvey.settings import Settings

_SLICES = 8
_LEAST_FOLDERS = 3
_STRIP = 3
"""Ground that is so many times as long as wide is a transect already."""
_NOT_SPREAD = 0.6


@dataclass(frozen=True)
class _Patch:
    """Ground that one image counted in one stretch."""

    image: Image
    pixels: Geometry
    on_map: Geometry = None
    """In metres."""


@dataclass(frozen=True)
class Sampled:
    """The whole ground. Making one checks all that can be checked without the images."""

    name: str
    wholes: list[Whole]
    polygons: Polygons | None = None

    @classmethod
    def of(cls, settings: Settings) -> Self | None:
        if not (given := settings.sample_of):
            return None
        if size_m2 := settings.sample_of_m2:
            return cls(given, [Whole(area=None, whole_m2=size_m2)])
        if re.match(r"[-\d.,\s]+[a-z²2\s]*$", given.lower()) and not storage.stat(given):
            raise UsageError(
                f"--sample-of {given}: give a size such as 4ha, 1.5km2 or 800m2, "
                "or a file of polygons."
            )
        polygons = read_polygons(given)
        if (shapes := polygons.lonlat) is None or polygons.pixels is not None:
            raise UsageError(
                f"{polygons.name}: its polygons have no CRS, so their area is not known. Save them "
                "with one, or give --sample-of a size, such as 4ha."
            )
        chosen = settings.area_name
        has_column = str(chosen).casefold() in [str(at).casefold() for at in polygons.table]
        names = names_from(polygons, chosen if has_column or not settings.areas else None)
        if shapely.union_all(shapes).area < 0.99 * shapely.area(shapes).sum():
            raise UsageError(
                f"{polygons.name}: its polygons overlap, so their birds cannot be added up. "
                "Give --sample-of polygons that share no ground."
            )
        wholes = [
            Whole(area=name, whole_m2=size_m2, outline=shape.wkb_hex)
            for name, size_m2, shape in zip(names, true_areas_m2(shapes), shapes, strict=True)
        ]
        return cls(polygons.name, wholes, polygons)

    def check(self, images: Sequence[Image]) -> None:
        """Refuse, before the count, imagery that cannot be a sample of this ground."""
        images = [image for image in images if not (image.fault or image.unusable)]
        if not images:
            return
        if not any(image.gsd_m for image in images):
            raise UsageError(
                f"{images[0].name}: the size of its pixels on the ground is not known, so it "
                "cannot be a sample of an area. Give that size with --gsd, such as --gsd 2.5cm."
            )
        if self._on_map(images):
            outlines = [image.footprint for image in images if image.place]
            if self.polygons and not shapely.STRtree(outlines).query(self.polygons.lonlat).size:
                raise UsageError(
                    f"{self.name}: none of its polygons touches the imagery. Check that it is the "
                    "right file, and that its CRS is right."
                )
            return
        photos = [at for at in images if not (at.place or at.all_may_be_masked)]
        seen_m2 = sum(at.area_m2(at.frame if at.owned is None else at.owned) or 0 for at in photos)
        if seen_m2 > 1.05 * (whole_m2 := sum(whole.whole_m2 for whole in self.wholes)):
            raise UsageError(
                f"--sample-of {self.name}: that is {ground_in_words(whole_m2)}, and the photos "
                f"alone show {ground_in_words(seen_m2)}. Check both it and --gsd."
            )

    def design(self, images: Sequence[Image], seen: Mapping[str, Any]) -> Design:
        """`seen` has the counted ground of each image, in its pixels."""
        counted = [at for at in images if at.name in seen and not seen[at.name].is_empty]
        on_map = self._on_map(counted)
        usable = [image for image in counted if (image.place if on_map else image.gsd_m)]
        wholes, notes = self.wholes, []
        if len(usable) < len(counted):
            kept = {image.name for image in usable}
            left = some([image.name for image in counted if image.name not in kept])
            notes.append(f"{left}: left out of the sample, having no place.")
        if self.polygons and not on_map and len(wholes) > 1:
            wholes = [Whole(area=None, whole_m2=sum(whole.whole_m2 for whole in wholes))]
            notes.append("The photos have no place, so the polygons are taken as one area.")
        plane = _plane(usable)
        patches = _patches(usable, seen, plane)
        units, kind = _units(patches, plane)
        overlay = Overlay(self.polygons, usable) if self.polygons and on_map else None
        parts = grouped(_parts(patches, units, overlay), lambda part: part[0].whole)
        pieces, described = list[Piece](), []
        for index, whole in enumerate(wholes):
            own = parts.get(index, [])
            if own and plane and all(image.place for _, image in own):
                whole = _as_seen(whole, own, plane, bool(overlay))
            if own and (split := _split(own, len(patches) + len(pieces))):
                whole, own = whole.model_copy(update={"spread": False}), split
            pieces += [piece for piece, _ in own]
            described.append(whole)
        if any(image.camera for image in usable):
            notes.append("Frames of a fixed camera show the same ground, and are no sample.")
            described = [whole.model_copy(update={"spread": False}) for whole in described]
        elif kind == "photo" and plane is None:
            notes.append(
                "The photos have no GPS, so each is taken to show other ground, chosen at random. "
                "If they follow transects, put those of each transect in a folder of their own."
            )
        elif len({image.group for image in usable if not image.place}) > 1:
            notes.append("The photos have no place, so each is taken to show other birds.")
        return Design(described, pieces, kind, notes)

    def _on_map(self, images: Sequence[Image]) -> bool:
        return self.polygons is not None and any(image.place for image in images)


def _lonlat(image: Image) -> Any:
    if image.place:
        return np.ravel(image.place.to_lonlat(*image.place.centre))
    return image.shot and image.shot.lonlat


def _plane(images: Sequence[Image]) -> Place | None:
    """A flat map around the images, if it is known where each was taken."""
    spots = [_lonlat(image) for image in images]
    known = spots and all(spot is not None for spot in spots)
    return Place.plane(*spots[len(spots) // 2]) if known else None


def _patches(images: Sequence[Image], seen: Mapping[str, Any], plane: Place | None) -> list[_Patch]:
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
            patches.append(_Patch(image, pixels, on_map))
    return patches


def _units(patches: Sequence[_Patch], plane: Place | None) -> tuple[list[int], str]:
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


def _parts(
    patches: Sequence[_Patch], units: Sequence[int], overlay: Overlay | None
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


def _as_seen(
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


def _split(parts: Sequence[tuple[Piece, Image]], free: int) -> list[tuple[Piece, Image]]:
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
