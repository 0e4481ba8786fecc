"""From photos with GPS to flights whose photos have places."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from birdsurvey.errors import UsageError
from birdsurvey.imagery.cameras import is_slow
from birdsurvey.imagery.exif import MAX_TILT_DEG, Shot
from birdsurvey.imagery.features import Features, photo_features
from birdsurvey.imagery.flights import camera
from birdsurvey.imagery.flights.adjustment import GPS_ERROR_M, HEIGHT_ERROR, YAW_ERROR, Ties, adjust
from birdsurvey.imagery.flights.camera import EAST, LOG_HEIGHT, NORTH, TURN
from birdsurvey.imagery.flights.ties import find_ties, neighbours
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.occasions import Map, Occasion, split_at_pauses
from birdsurvey.imagery.place import Floats, Place

MAX_PHOTOS = 20_000
PAUSE = timedelta(minutes=45)
"""Longer than a change of batteries."""

_APART_M = 2000
_MIN_HEIGHT_M = 3
_MAX_ERROR = 0.05
"""Of the height. A photo whose ties miss by more was matched wrongly."""


def find_flights(
    photos: Sequence[Image], altitude_m: float | None, map: Map
) -> tuple[list[Occasion], list[Image]]:
    """The flights among photos that have GPS, and the photos that could not be placed."""
    flights, unplaced = [], []
    for run in split_at_pauses(photos, PAUSE):
        for site in _by_site(run):
            placed = place_flight(site, altitude_m, map)
            if any(photo.place for photo in placed):
                flights.append(Occasion("flight", [at for at in placed if at.place or at.fault]))
                placed = [at for at in placed if not (at.place or at.fault)]
            unplaced += placed
    return flights, unplaced


def place_flight(photos: Sequence[Image], altitude_m: float | None, map: Map) -> list[Image]:
    """The photos of one flight, each with a place if its matches or its metadata give one."""
    if len(photos) > MAX_PHOTOS:
        raise UsageError(
            f"{photos[0].name}: its flight has {len(photos):,} photos, and the limit is "
            f"{MAX_PHOTOS:,}. Count it in parts, or build a mosaic."
        )
    plane, gps = _on_plane(photos)
    has_height = altitude_m or any(_shot(photo).altitude_m for photo in photos)
    if not has_height and (is_slow(photos) or not _gives_scale(gps)):
        return list(photos)
    found = map(photo_features, photos)
    broken = [replace(at, fault=f) for at, f in zip(photos, found, strict=True) if type(f) is str]
    sound = [index for index, each in enumerate(found) if not isinstance(each, str)]
    if not sound:
        return broken
    features: list[Features] = [found[index] for index in sound]
    photos, gps = [photos[index] for index in sound], gps[sound]
    rays = np.array([camera.rays(_shot(photo), photo.width, photo.height) for photo in photos])
    poses, errors_m = _poses(photos, gps, find_ties(features, gps, rays, map), altitude_m)

    placed = []
    for photo, pose, ray, error_m in zip(photos, poses, rays, errors_m, strict=True):
        if not np.isnan(pose).any():
            photo = _with_place(photo, plane, pose, camera.to_ground(pose[None])[0] @ ray, error_m)
        placed.append(photo)
    return placed + broken


def _poses(
    photos: Sequence[Image], gps: Floats, ties: Ties, altitude_m: float | None
) -> tuple[Floats, Floats]:
    """Poses, NaN where nothing gives one, and the errors of those that matches gave."""
    shots = [_shot(photo) for photo in photos]
    stated_m = np.array([altitude_m or shot.altitude_m for shot in shots], float)
    usable_m = np.where(stated_m >= _MIN_HEIGHT_M, stated_m, np.nan)
    yaw_known = np.array([shot.yaw_deg is not None for shot in shots])
    poses, errors_m = np.zeros((len(photos), 6)), np.full(len(photos), np.nan)
    if ties.photos.size:
        poses = adjust(gps, usable_m, yaw_known, ties)
        errors_m = _median_gaps(ties, poses)
        errors_m[errors_m > _MAX_ERROR * np.exp(poses[:, LOG_HEIGHT])] = np.nan
        blocks = ties.blocks(len(photos))
        largest = np.bincount(blocks).argmax()
        for block in np.unique(blocks[ties.photos[0]]):
            members = blocks == block
            if np.isnan(usable_m[members]).all() and not _gives_scale(gps[members]):
                errors_m[members] = np.nan
            if block != largest:  # only GPS holds it against the rest
                errors_m[members] = np.hypot(errors_m[members], GPS_ERROR_M / members.sum() ** 0.5)
            if altitude_m:
                poses[members] = _at_height(poses[members], altitude_m)

    matched = ~np.isnan(errors_m)
    heights_m = stated_m if altitude_m else _corrected_heights(shots, poses, matched)
    lens_known = np.array([shot.focal is not None for shot in shots])
    heights_m = np.where(lens_known & (heights_m >= _MIN_HEIGHT_M), heights_m, np.nan)
    from_metadata = np.zeros_like(poses)
    from_metadata[:, [EAST, NORTH]] = gps
    from_metadata[:, LOG_HEIGHT] = np.log(heights_m)
    from_metadata[~yaw_known, TURN] = _track(gps)[~yaw_known]
    return np.where(matched[:, None], poses, from_metadata), errors_m


def _corrected_heights(shots: Sequence[Shot], poses: Floats, matched: NDArray[np.bool_]) -> Floats:
    """The stated altitudes, moved by as much as the matched photos show that they are off."""
    stated_m = np.array([shot.altitude_m for shot in shots], float)
    relative = not np.isnan(stated_m).all()
    if not relative:
        stated_m = np.array([shot.gps_altitude_m for shot in shots], float)
    offsets_m = (np.exp(poses[:, LOG_HEIGHT]) - stated_m)[matched & ~np.isnan(stated_m)]
    if offsets_m.size:
        return np.asarray(stated_m + np.median(offsets_m), float)
    return stated_m if relative else np.full_like(stated_m, np.nan)


def _at_height(poses: Floats, altitude_m: float) -> Floats:
    """A block grown or shrunk as a whole, which keeps its seams shut."""
    growth = math.log(altitude_m) - np.median(poses[:, LOG_HEIGHT])
    middle = poses[:, [EAST, NORTH]].mean(axis=0)
    poses[:, [EAST, NORTH]] = middle + (poses[:, [EAST, NORTH]] - middle) * np.exp(growth)
    poses[:, LOG_HEIGHT] += growth
    return poses


def _median_gaps(ties: Ties, poses: Floats) -> Floats:
    gaps, photos = np.tile(np.hypot(*ties.gaps_m(poses).T), 2), ties.photos.ravel()
    counts = np.bincount(photos, minlength=len(poses))
    middles = np.minimum(np.cumsum(counts) - (counts + 1) // 2, len(gaps) - 1)
    return np.where(counts > 0, gaps[np.lexsort((gaps, photos))][middles], np.nan)


def _with_place(photo: Image, plane: Place, pose: Floats, matrix: Floats, error_m: float) -> Image:
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * (photo.width, photo.height)
    middle = np.linalg.solve(matrix, [*pose[[EAST, NORTH]], 1])
    focal_px = (_shot(photo).focal or camera.USUAL_FOCAL) * math.hypot(photo.width, photo.height)
    tilt = math.atan(np.hypot(*(middle[:2] / middle[2] - corners[3] / 2)) / focal_px)
    if (
        math.degrees(tilt) > MAX_TILT_DEG + 5
        or (corners @ matrix[2, :2] + matrix[2, 2]).min() < 0.1
    ):
        return photo
    matched = not math.isnan(error_m)
    if not matched:
        # Seams lie about halfway out to the corners.
        reach_m = math.exp(pose[LOG_HEIGHT]) * math.hypot(*corners[3]) / focal_px / 4
        yaw_error = 1 if _shot(photo).yaw_deg is None else YAW_ERROR
        error_m = math.hypot(GPS_ERROR_M, reach_m * HEIGHT_ERROR, reach_m * yaw_error)
    place = Place.of(plane.crs, matrix / matrix[2, 2], photo.width, photo.height)
    return replace(
        photo,
        place=place,
        placed_by="features" if matched else "metadata",
        place_error_m=float(error_m),
        below=tuple((middle[:2] / middle[2]).tolist()),
    )


def _track(gps: Floats) -> Floats:
    """The turn that points the top of each photo the way that the aircraft went."""
    east, north = np.diff(gps, axis=0, append=2 * gps[-1:] - gps[-2:][:1]).T
    return np.asarray(-np.arctan2(east, north), float)


def _gives_scale(gps: Floats) -> bool:
    return bool(np.hypot(*gps.std(axis=0)) > 2 * GPS_ERROR_M)


def _by_site(photos: list[Image]) -> list[list[Image]]:
    _, gps = _on_plane(photos)
    sites = DisjointSet(range(len(photos)))
    for first, second in neighbours(gps):
        if math.dist(gps[first], gps[second]) < _APART_M:
            sites.merge(first, second)
    return [[photos[index] for index in sorted(site)] for site in sites.subsets()]


def _on_plane(photos: Sequence[Image]) -> tuple[Place, Floats]:
    lonlat = np.array([_shot(photo).lonlat for photo in photos], float)
    plane = Place.plane(*lonlat[len(lonlat) // 2])
    return plane, np.column_stack(plane.to_pixels(*lonlat.T))


def _shot(photo: Image) -> Shot:
    return photo.shot or Shot()
