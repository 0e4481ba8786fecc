"""Faults in a flight's clock and GPS, told from the track that it flew."""

import re
from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from birdsurvey.geometry import Floats
from birdsurvey.imagery.grouping.flights.camera import GPS_ERROR_M
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.place import Place

_STUCK_M = 0.25
_LAST_NUMBER = re.compile(r"(\d+)\D*\.\w+$")


def on_plane(photos: Sequence[Image]) -> tuple[Place, Floats]:
    """A flat map around photos with GPS, and their metres east and north on it."""
    lonlat = np.array([photo.shot.lonlat for photo in photos if photo.shot], float)
    plane = Place.plane(*lonlat[len(lonlat) // 2])
    return plane, np.column_stack(plane.to_pixels(*lonlat.T))


def frozen(gps: Floats) -> NDArray[np.bool_]:
    """Which positions only repeat the last. A receiver that has lost its fix goes on writing it."""
    stuck = np.linalg.norm(np.diff(gps, axis=0), axis=1) < _STUCK_M
    twice = stuck & (np.append(stuck[1:], False) | np.append(False, stuck[:-1]))[: len(stuck)]
    return np.append(False, twice)


def across_clock_jumps(runs: list[list[Image]]) -> list[list[Image]]:
    """Runs of photos, joined where one goes on from another though the clock says hours passed."""
    joined: list[list[Image]] = []
    for run in sorted(runs, key=lambda run: (run[0].folder, _number(run[0]))):
        if joined and _goes_on(joined[-1], run):
            joined[-1] = joined[-1] + run
        else:
            joined.append(run)
    return joined


def _goes_on(before: list[Image], after: list[Image]) -> bool:
    """Whether the next file is one more step along the track, on to new ground."""
    last, following = before[-1], after[0]
    if last.folder != following.folder or _number(following) - _number(last) != 1:
        return False
    _, gps = on_plane(before + after)
    steps = np.linalg.norm(np.diff(gps, axis=0), axis=1)
    usual = np.delete(steps, len(before) - 1)
    if not usual.size or np.median(usual) < _STUCK_M:
        return False
    if steps[len(before) - 1] > 2 * max(np.median(usual), np.quantile(usual, 0.95)) + GPS_ERROR_M:
        return False
    first, second = (shapely.multipoints(at).convex_hull for at in np.split(gps, [len(before)]))
    first, second = first.buffer(GPS_ERROR_M), second.buffer(GPS_ERROR_M)
    return bool((first & second).area < 0.5 * max(first.area, second.area))


def _number(photo: Image) -> int:
    found = _LAST_NUMBER.search(photo.name)
    return int(found[1]) if found else -2
