"""Sorting a survey's images into groups, within which each piece of ground counts once."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.imagery.areas.bounds import Overlay, restrict
from birdsurvey.imagery.areas.polygons import Polygons
from birdsurvey.imagery.grouping.band_files import with_bands_joined
from birdsurvey.imagery.grouping.copies import without_copies
from birdsurvey.imagery.grouping.drones import with_level_shots, without_twins
from birdsurvey.imagery.grouping.exposure import stretched_alike
from birdsurvey.imagery.grouping.mosaics import find_mosaics
from birdsurvey.imagery.grouping.notes import notes_on
from birdsurvey.imagery.grouping.occasions import (
    Kind,
    Map,
    Occasion,
    grouped,
    in_threads,
    split_at_pauses,
)
from birdsurvey.imagery.grouping.overlaps import any_overlap
from birdsurvey.imagery.grouping.ownership import share_ground
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.files import some
from birdsurvey.imagery.io.squaring import squared
from birdsurvey.imagery.timelapse.cameras import sort_by_view, standing_still
from birdsurvey.imagery.timelapse.frames import inspect_frames

GroupBy = Literal["auto", "folder", "image", "all"]

_BETWEEN_VISITS = timedelta(hours=6)


@dataclass(frozen=True)
class Group:
    """One occasion at one place."""

    name: str
    kind: Kind
    images: tuple[str, ...]
    overlap: float
    """The share of the images' ground that repeats, and is left out."""


@dataclass(frozen=True)
class Layout:
    images: list[Image]
    groups: list[Group]
    total_kind: Literal["birds", "sightings"]
    """Sightings where two groups may have seen the same birds."""
    notes: list[str]
    """What the user should know of the decisions made, a line each."""


def arrange(
    images: Sequence[Image],
    *,
    group_by: GroupBy = "auto",
    view: Literal["auto", "nadir", "oblique"] = "auto",
    altitude_m: float | None = None,
    within: Polygons | None = None,
    exclude: Polygons | None = None,
    areas: Polygons | None = None,
    map: Map | None = None,
    keep_sizes: Collection[tuple[int, int]] = (),
) -> Layout:
    """The images in the same order, each with its group, its place and the ground that it counts.

    Whatever reads pixels goes through `map`. By default that uses threads. Images whose width and
    height are in `keep_sizes` keep their own pixels, even where those are not square.
    """
    files = [polygons for polygons in (areas, within, exclude) if polygons]
    placed = place(images, group_by, view, altitude_m, files, map or in_threads, keep_sizes)
    return lay_out(*placed, altitude_m, within=within, exclude=exclude, areas=areas)


def place(
    images: Sequence[Image],
    group_by: GroupBy,
    view: Literal["auto", "nadir", "oblique"],
    altitude_m: float | None,
    files: list[Polygons],
    map: Map,
    keep_sizes: Collection[tuple[int, int]],
) -> tuple[list[Image], list[Group]]:
    """The half of `arrange` that reads pixels. Polygons only name the frames to align to."""
    distinct, twins = without_twins(with_level_shots([at for at in images if not at.unusable]))
    repeats = []
    if group_by != "image":
        distinct, bands = with_bands_joined(distinct)
        distinct, copies = without_copies(distinct, map)
        repeats = bands + copies
    occasions = [Occasion("photo", [image]) for image in (*images, *distinct) if image.unusable]
    distinct = [image for image in distinct if not image.unusable]
    occasions += [
        Occasion("folder", each) for each in grouped(twins, lambda at: at.folder).values()
    ]
    distinct = [at if (at.width, at.height) in keep_sizes else squared(at) for at in distinct]
    occasions += _occasions(distinct, altitude_m, files, map)
    occasions = _regrouped(occasions, group_by)
    groups, arranged = [], {}
    for name, occasion in zip(_names(occasions), occasions, strict=True):
        members, overlap = share_ground(occasion.images, map)
        groups.append(Group(name, occasion.kind, tuple(at.name for at in members), overlap))
        for image in members:
            oblique = _looks_oblique(image) if view == "auto" else view == "oblique"
            arranged[image.name] = replace(image, group=name, oblique=oblique)

    for repeat in reversed(repeats):
        arranged[repeat.name] = replace(repeat, group=arranged[repeat.stands_in or ""].group)
    return [arranged[image.name] for image in images], groups


def lay_out(
    result: list[Image],
    groups: list[Group],
    altitude_m: float | None,
    *,
    within: Polygons | None,
    exclude: Polygons | None,
    areas: Polygons | None,
) -> Layout:
    """The half of `arrange` that applies the polygons."""
    notes = []
    if idle := [
        at.name for at in result if not at.below and at.owned is not None and at.owned.is_empty
    ]:
        notes.append(f"{some(idle)}: all of that ground is counted in other images.")
    if areas:
        Overlay(areas, result)  # what it refuses, it should refuse before the count
    if within:
        result = restrict(result, within, inside=True)
    if exclude:
        whole, result = result, restrict(result, exclude, inside=False)
        if all(before is after for before, after in zip(whole, result, strict=True)):
            notes.append(
                f"{exclude.name}: none of its polygons touches the imagery, so --exclude left "
                "nothing out. Check its CRS, and that longitude comes before latitude."
            )
    total_kind: Literal["birds", "sightings"] = "sightings" if _may_repeat(result) else "birds"
    kinds = {group.name: group.kind for group in groups}
    return Layout(result, groups, total_kind, notes + notes_on(result, kinds, altitude_m))


def _occasions(
    images: Sequence[Image], altitude_m: float | None, files: list[Polygons], map: Map
) -> list[Occasion]:
    occasions = _stretched(find_mosaics([image for image in images if image.grid], map))
    photos = [image for image in images if not image.grid]
    from_above = [photo for photo in photos if photo.shot and photo.shot.from_above]
    fixed = standing_still(from_above, map)
    if from_above := [photo for photo in from_above if photo.name not in fixed]:
        from birdsurvey.imagery.grouping.flights.placing import find_flights

        flights, unplaced = find_flights(from_above, altitude_m, map)
        occasions += _stretched(flights)
        flying = {photo.name for photo in from_above}
        photos = unplaced + [at for at in photos if at.name not in flying]

    # A stray shot among a flight's photos most likely shows birds that the flight has too.
    flown = {at.folder for each in occasions if each.kind == "flight" for at in each.images}
    occasions += [
        Occasion("photo", [photo])
        for photo in photos
        if photo.folder in flown and photo.name not in fixed
    ]
    photos = [photo for photo in photos if photo.folder not in flown or photo.name in fixed]
    loose, names = [], Counter[str]()
    for view, name, members in sort_by_view(photos, map):
        if view == "fixed":
            name = _numbered(name, names)
            frames = [replace(frame, camera=name) for frame in stretched_alike(members)]
            frames = inspect_frames(frames, _drawn_on(frames, files, images), map)
            occasions += [Occasion("frame", [frame]) for frame in frames]
            continue
        for photo in members:
            if view == "overlapping" or (photo.shot and photo.shot.aerial):
                occasions.append(Occasion("photo", [photo]))
            else:
                loose.append(photo)
    visits = [
        visit for alike in grouped(loose, lambda at: at.folder).values() for visit in _visits(alike)
    ]
    for visit, overlaps in zip(visits, any_overlap(visits, map), strict=True):
        occasions += (
            [Occasion("photo", [at]) for at in visit] if overlaps else [Occasion("folder", visit)]
        )
    return occasions


def _visits(photos: list[Image]) -> list[list[Image]]:
    visits = split_at_pauses(photos, _BETWEEN_VISITS)
    # Photos with no time are no sign of a second visit.
    return [photos] if len({bool(visit[0].taken_at) for visit in visits}) == len(visits) else visits


def _stretched(occasions: list[Occasion]) -> list[Occasion]:
    return [replace(each, images=stretched_alike(each.images)) for each in occasions]


def _drawn_on(frames: list[Image], files: list[Polygons], images: Sequence[Image]) -> str | None:
    """The frame that polygons in pixels name, "" if they name none, or None if there are none."""
    drawn = [polygons for polygons in files if polygons.in_pixels(images)]
    endings = tuple("/" + name for polygons in drawn for name in set(polygons.drawn_on) if name)
    return next((at.name for at in frames if at.source.endswith(endings)), "") if drawn else None


def _regrouped(occasions: list[Occasion], group_by: GroupBy) -> list[Occasion]:
    if group_by == "auto":
        return sorted(occasions, key=lambda each: min(image.name for image in each.images))
    kinds = {image.name: each.kind for each in occasions for image in each.images}
    images = sorted((at for each in occasions for at in each.images), key=lambda at: at.name)
    if group_by == "image":
        single: dict[Kind, Kind] = {"mosaic": "mosaic", "frame": "frame"}
        return [Occasion(single.get(kinds[image.name], "photo"), [image]) for image in images]
    if group_by == "all":
        return [Occasion("all", images)] if images else []
    return [Occasion("folder", each) for each in grouped(images, lambda at: at.folder).values()]


def _names(occasions: list[Occasion]) -> list[str]:
    used = Counter[str]()

    def name(occasion: Occasion) -> str:
        first = occasion.images[0]
        if occasion.kind == "all":
            return "all"
        if len(occasion.images) == 1:
            return first.name
        if occasion.kind == "flight" and first.taken_at:
            return f"flight {first.taken_at:%Y-%m-%d %H:%M}"
        return first.folder or storage.name(storage.parent(first.source))

    return [_numbered(name(occasion), used) for occasion in occasions]


def _numbered(name: str, used: Counter[str]) -> str:
    used[name] += 1
    return name if used[name] == 1 else _numbered(f"{name} ({used[name]})", used)


def _looks_oblique(image: Image) -> bool:
    if image.grid:
        return False
    if image.shot and image.shot.pitch_deg is not None:
        return image.shot.tilted
    return bool(image.camera and image.taken_at)


def _may_repeat(images: Sequence[Image]) -> bool:
    """Whether two groups share ground, or cannot be shown not to."""
    shown = [image for image in images if not image.fault and (image.camera or not image.unusable)]
    if len({image.group for image in shown}) < 2:
        return False
    outlines = []
    for image in shown:
        if image.place is None:
            return True
        ground = image.frame if image.owned is None else image.owned
        outlines.append(image.place.geometry_to_lonlat(ground.buffer(-1, join_style="mitre")))
    groups = np.array([image.group for image in shown])
    first, second = shapely.STRtree(outlines).query(outlines, "intersects")
    return bool((groups[first] != groups[second]).any())
