"""Sorting a survey's images into groups, within which each piece of ground counts once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

import numpy as np
import shapely

from birdsurvey import storage
from birdsurvey.imagery.areas.bounds import Overlay, restrict
from birdsurvey.imagery.areas.polygons import Polygons
from birdsurvey.imagery.grouping.drones import TWIN, with_level_shots, without_twins
from birdsurvey.imagery.grouping.mosaics import find_mosaics
from birdsurvey.imagery.grouping.occasions import (
    Kind,
    Map,
    Occasion,
    grouped,
    in_threads,
    split_at_pauses,
)
from birdsurvey.imagery.grouping.ownership import share_ground
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.timelapse.cameras import sort_by_view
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
) -> Layout:
    """The images in the same order, each with its group, its place and the ground that it counts.

    Whatever reads pixels goes through `map`. By default that uses threads.
    """
    map = map or in_threads
    files = [polygons for polygons in (areas, within, exclude) if polygons]
    occasions = _regrouped(_occasions(images, altitude_m, files, map), group_by)
    groups, arranged = [], {}
    for name, occasion in zip(_names(occasions), occasions, strict=True):
        members, overlap = share_ground(occasion.images, map)
        groups.append(Group(name, occasion.kind, tuple(at.name for at in members), overlap))
        for image in members:
            oblique = _looks_oblique(image) if view == "auto" else view == "oblique"
            arranged[image.name] = replace(image, group=name, oblique=oblique)

    result = [arranged[image.name] for image in images]
    if areas:
        Overlay(areas, result)  # what it refuses, it should refuse before the count
    if within:
        result = restrict(result, within, inside=True)
    if exclude:
        result = restrict(result, exclude, inside=False)
    total_kind: Literal["birds", "sightings"] = "sightings" if _may_repeat(result) else "birds"
    return Layout(result, groups, total_kind, _notes(result, groups))


def _occasions(
    images: Sequence[Image], altitude_m: float | None, files: list[Polygons], map: Map
) -> list[Occasion]:
    occasions = [Occasion("photo", [image]) for image in images if image.unusable]
    images = [image for image in images if not image.unusable]
    images, twins = without_twins(with_level_shots(images))
    occasions += [
        Occasion("folder", each) for each in grouped(twins, lambda at: at.folder).values()
    ]
    occasions += find_mosaics([image for image in images if image.grid], map)
    photos = [image for image in images if not image.grid]
    if from_above := [photo for photo in photos if photo.shot and photo.shot.from_above]:
        from birdsurvey.imagery.grouping.flights.placing import find_flights

        flights, unplaced = find_flights(from_above, altitude_m, map)
        occasions += flights
        photos = unplaced + [at for at in photos if not (at.shot and at.shot.from_above)]

    # A stray shot among a flight's photos most likely shows birds that the flight has too.
    flown = {at.folder for each in occasions if each.kind == "flight" for at in each.images}
    occasions += [Occasion("photo", [photo]) for photo in photos if photo.folder in flown]
    loose, names = [], Counter[str]()
    for view, name, members in sort_by_view([at for at in photos if at.folder not in flown], map):
        if view == "fixed":
            name = _numbered(name, names)
            frames = [replace(frame, camera=name) for frame in members]
            frames = inspect_frames(frames, _drawn_on(frames, files, images), map)
            occasions += [Occasion("frame", [frame]) for frame in frames]
            continue
        for photo in members:
            if view == "overlapping" or (photo.shot and photo.shot.aerial):
                occasions.append(Occasion("photo", [photo]))
            else:
                loose.append(photo)
    for members in grouped(loose, lambda photo: photo.folder).values():
        visits = split_at_pauses(members, _BETWEEN_VISITS)
        if len({bool(visit[0].taken_at) for visit in visits}) == len(visits):
            visits = [members]  # photos with no time are no sign of a second visit
        occasions += [Occasion("folder", visit) for visit in visits]
    return occasions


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


def _notes(images: Sequence[Image], groups: list[Group]) -> list[str]:
    notes = []
    guessed = (image for image in images if image.placed_by == "metadata")
    for group, photos in grouped(guessed, lambda image: image.group).items():
        error_m = np.median([photo.place_error_m or 0 for photo in photos])
        notes.append(
            f"{group}: {_some(photos)} matched no other photo, and were placed by metadata alone, "
            f"to about {error_m:.1f} m."
        )
    if twins := [image for image in images if image.unusable == TWIN]:
        notes.append(f"{_some(twins)}: thermal or multispectral, so not counted.")
    alone = {group.images[0] for group in groups if group.kind == "photo"}
    apart = [at for at in images if at.name in alone and not (at.place or at.unusable or at.fault)]
    if apart and len(groups) > 1:
        notes.append(
            f"{_some(apart)} may overlap others but could not be placed, so each is a group of its "
            "own. Placing needs GPS, a view straight down, and a height (see --altitude)."
        )
    for camera, frames in grouped(images, lambda image: image.camera).items():
        if camera:
            unusable = sum(bool(frame.unusable) for frame in frames)
            notes.append(
                f"{camera}: a fixed camera, {len(frames):,} frames, {unusable:,} unusable."
            )
            if lost := [frame for frame in frames if frame.aligned is False]:
                notes.append(
                    f"{camera}: {_some(lost)} could not be matched to the frame that the polygons "
                    "were drawn on. If the camera moved, their counts by polygon are off."
                )
    return notes


def _some(images: Sequence[Image]) -> str:
    return images[0].name + (f" and {len(images) - 1:,} more" if len(images) > 1 else "")
