"""The poses that matches give, and how far each can be trusted."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from birdsurvey.geometry import Floats
from birdsurvey.imagery.grouping.flights.adjustment import Ties, adjust
from birdsurvey.imagery.grouping.flights.camera import (
    EAST,
    GPS_ERROR_M,
    LOG_HEIGHT,
    MIN_HEIGHT_M,
    NORTH,
    gives_scale,
)
from birdsurvey.imagery.grouping.flights.tracks import live_fixes
from birdsurvey.imagery.io.exif import Shot

_MAX_ERROR = 0.05
"""Of the height. A photo whose ties miss by more was matched wrongly."""


def fit_poses(
    shots: Sequence[Shot], gps: Floats, ties: Ties, altitude_m: float | None
) -> tuple[Floats, Floats]:
    """Poses, and their errors in metres. An error is NaN where the matches give no sound pose."""
    stated_m = np.array([altitude_m or shot.altitude_m for shot in shots], float)
    stated_m[stated_m < MIN_HEIGHT_M] = np.nan
    live = live_fixes(shots, gps)
    poses = adjust(
        gps, live, stated_m, np.array([shot.yaw_deg is not None for shot in shots]), ties
    )
    errors_m = _median_gaps(ties, poses)
    errors_m[errors_m > _MAX_ERROR * np.exp(poses[:, LOG_HEIGHT])] = np.nan
    blocks = ties.blocks(len(shots))
    largest = np.bincount(blocks).argmax()
    for block in np.unique(blocks[ties.photos[0]]):
        members = blocks == block
        fixes = gps[members & live]
        height_m = altitude_m
        if not len(fixes) or not gives_scale(fixes):
            known_m = stated_m[members & ~np.isnan(stated_m)]
            height_m = float(np.median(known_m)) if known_m.size else None
            if not (len(fixes) and height_m):
                errors_m[members] = np.nan
        if block != largest:  # only GPS holds it against the rest
            errors_m[members] = np.hypot(errors_m[members], GPS_ERROR_M / members.sum() ** 0.5)
        if height_m:
            anchored = live[members] if len(fixes) else members[members]
            poses[members] = _at_height(poses[members], height_m, anchored)
    return poses, errors_m


def _at_height(poses: Floats, altitude_m: float, anchored: NDArray[np.bool_]) -> Floats:
    """A block grown or shrunk as a whole about its anchored photos, which keeps its seams shut."""
    growth = math.log(altitude_m) - np.median(poses[:, LOG_HEIGHT])
    middle = poses[anchored][:, [EAST, NORTH]].mean(axis=0)
    poses[:, [EAST, NORTH]] = middle + (poses[:, [EAST, NORTH]] - middle) * np.exp(growth)
    poses[:, LOG_HEIGHT] += growth
    return poses


def _median_gaps(ties: Ties, poses: Floats) -> Floats:
    gaps, photos = np.tile(np.hypot(*ties.gaps_m(poses).T), 2), ties.photos.ravel()
    counts = np.bincount(photos, minlength=len(poses))
    middles = np.minimum(np.cumsum(counts) - (counts + 1) // 2, len(gaps) - 1)
    return np.where(counts > 0, gaps[np.lexsort((gaps, photos))][middles], np.nan)
