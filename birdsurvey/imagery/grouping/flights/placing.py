"""From photos with GPS to flights whose photos have places."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from birdsurvey.errors import UsageError
from birdsurvey.geometry import Floats
from birdsurvey.imagery.grouping.features import Features, photo_features
from birdsurvey.imagery.grouping.flights import camera
from birdsurvey.imagery.grouping.flights.camera import (
    EAST,
    GPS_ERROR_M,
    HEIGHT_ERROR,
    LOG_HEIGHT,
    MIN_HEIGHT_M,
    NORTH,
    TURN,
    YAW_ERROR,
)
from birdsurvey.imagery.grouping.flights.strays import looking_elsewhere
from birdsurvey.imagery.grouping.flights.tracks import (
    across_clock_jumps,
    live_fixes,
    on_plane,
    without_wild_fixes,
)
from birdsurvey.imagery.grouping.occasions import Map, Occasion, split_at_pauses
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.exif import MAX_TILT_DEG, Shot
from birdsurvey.imagery.place import Place
from birdsurvey.imagery.timelapse.cameras import is_slow

MAX_PHOTOS = 20_000
PAUSE = timedelta(minutes=45)
"""Longer than a change of batteries."""

_APART_M = 2000
_ELSEWHERE = "it matches none of the photos around it, so it is taken not to look straight down"

log = logging.getLogger(__name__)


def find_flights(
    photos: Sequence[Image], altitude_m: float | None, map: Map
) -> tuple[list[Occasion], list[Image]]:
    """The flights among photos that have GPS, and the photos that could not be placed."""
    flights, unplaced = [], []
    for run in across_clock_jumps(split_at_pauses(photos, PAUSE)):
        for site in _by_site(without_wild_fixes(run)):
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
    plane, gps = on_plane(photos)
    has_height = altitude_m or any(_shot(photo).altitude_m for photo in photos)
    if not has_height and (is_slow(photos) or not camera.gives_scale(gps)):
        return list(photos)
    rays = np.array([camera.rays(_shot(photo), photo.width, photo.height) for photo in photos])
    poses: Floats = np.zeros((len(photos), 6))
    errors_m: Floats = np.full(len(photos), np.nan)
    shots = [_shot(photo) for photo in photos]
    live, blocks = live_fixes(shots, gps), np.arange(len(photos))
    if len(photos) > 1:  # a lone photo is spared loading scipy
        from birdsurvey.imagery.grouping.flights.fitting import fit_poses
        from birdsurvey.imagery.grouping.flights.ties import find_ties

        log.info("Placing the %d photos of a flight.", len(photos))
        found = map(photo_features, photos)
        photos = [
            replace(photo, fault=each) if isinstance(each, str) else photo
            for photo, each in zip(photos, found, strict=True)
        ]
        features = [each if isinstance(each, Features) else None for each in found]
        if (ties := find_ties(features, gps, rays, map)).photos.size:
            poses, errors_m = fit_poses(shots, gps, ties, altitude_m)
            if not live.all():  # Only now is it known which photos of other strips are near.
                ties = find_ties(features, poses[:, [EAST, NORTH]], rays, map)
                poses, errors_m = fit_poses(shots, gps, ties, altitude_m)
            blocks = ties.blocks(len(photos))
    matched = ~np.isnan(errors_m)
    heights_m = (
        np.full(len(shots), altitude_m) if altitude_m else _corrected_heights(shots, poses, matched)
    )
    poses[~matched] = _stated_poses(shots, gps, heights_m)[~matched]
    poses[~matched & ~live] = np.nan
    placed = [
        photo
        if photo.fault or np.isnan(pose).any()
        else _with_place(photo, plane, pose, ray, error_m)
        for photo, pose, ray, error_m in zip(photos, poses, rays, errors_m, strict=True)
    ]
    for at in looking_elsewhere(placed, blocks):
        placed[at] = replace(photos[at], remark=_ELSEWHERE)
    return placed


def _stated_poses(shots: Sequence[Shot], gps: Floats, heights_m: Floats) -> Floats:
    """The poses that metadata alone gives, with NaN where it lacks the lens or the height."""
    usable = np.array([shot.focal is not None for shot in shots]) & (heights_m >= MIN_HEIGHT_M)
    poses = np.zeros((len(shots), 6))
    poses[:, [EAST, NORTH]] = gps
    poses[:, LOG_HEIGHT] = np.log(np.where(usable, heights_m, np.nan))
    poses[:, TURN] = np.where([shot.yaw_deg is None for shot in shots], _track(gps), 0)
    return poses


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


def _with_place(photo: Image, plane: Place, pose: Floats, rays: Floats, error_m: float) -> Image:
    matrix = camera.to_ground(pose[None])[0] @ rays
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


def _by_site(photos: list[Image]) -> list[list[Image]]:
    if len(photos) == 1:
        return [photos]
    from scipy.cluster.hierarchy import DisjointSet

    from birdsurvey.imagery.grouping.flights.ties import neighbours

    _, gps = on_plane(photos)
    sites = DisjointSet(range(len(photos)))
    for first, second in neighbours(gps):
        if math.dist(gps[first], gps[second]) < _APART_M:
            sites.merge(first, second)
    return [[photos[index] for index in sorted(site)] for site in sites.subsets()]


def _shot(photo: Image) -> Shot:
    return photo.shot or Shot()
