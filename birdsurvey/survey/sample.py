"""`--sample-of`: the ground that the imagery is a sample of, and the design of that sample."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import shapely

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery import Image, Polygons, read_polygons
from birdsurvey.imagery.areas.bounds import Overlay
from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.imagery.io.files import some
from birdsurvey.imagery.totals import true_areas_m2
from birdsurvey.results.areas import names_from
from birdsurvey.results.sample import Design, Piece, Whole
from birdsurvey.results.words import ground_in_words
from birdsurvey.settings import Settings
from birdsurvey.survey import sample_units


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
        plane = sample_units.plane_around(usable)
        patches = sample_units.patches_of(usable, seen, plane)
        units, kind = sample_units.units_of(patches, plane)
        overlay = Overlay(self.polygons, usable) if self.polygons and on_map else None
        parts = grouped(sample_units.parts_of(patches, units, overlay), lambda part: part[0].whole)
        pieces, described = list[Piece](), []
        for index, whole in enumerate(wholes):
            own = parts.get(index, [])
            if own and plane and all(image.place for _, image in own):
                whole = sample_units.as_seen(whole, own, plane, bool(overlay))
            if own and (split := sample_units.sliced(own, len(patches) + len(pieces))):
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
