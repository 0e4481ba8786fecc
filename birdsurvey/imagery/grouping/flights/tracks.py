"""Faults in a flight's clock and GPS, told from the track that it flew."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from birdsurvey.geometry import Floats
from birdsurvey.imagery.grouping.flights.camera import GPS_ERROR_M
from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.exif import Shot
from birdsurvey.imagery.place import Place

_STUCK_M = 0.25
_AROUND = 7
"""A fix is judged by the median of this many, so up to three in a row may be wild."""
_FASTEST_M_S = 30
_MOST_FILES_ON = 3
"""Other lenses and videos take numbers too, and people delete a bad shot."""
_CARD_FOLDER = re.compile(r"(.*/|)(\d{3})\w*")
_LAST_NUMBER = re.compile(r"(\d+)\D*\.\w+$")


def on_plane(photos: Sequence[Image]) -> tuple[Place, Floats]:
    """A flat map around photos with GPS, and their metres east and north on it."""
    lonlat = np.array([photo.shot.lonlat for photo in photos if photo.shot], float)
    plane = Place.plane(*lonlat[len(lonlat) // 2])
    return plane, np.column_stack(plane.to_pixels(*lonlat.T))


def live_fixes(shots: Sequence[Shot], gps: Floats) -> NDArray[np.bool_]:
    """Which positions can be believed. A receiver that has lost its fix goes on writing it."""
    stuck = np.linalg.norm(np.diff(gps, axis=0), axis=1) < _STUCK_M
    twice = stuck & (np.append(stuck[1:], False) | np.append(False, stuck[:-1]))[: len(stuck)]
    wild = np.array([shot.wild_fix for shot in shots])
    return np.asarray(~(np.append(False, twice) | wild), bool)


def without_wild_fixes(run: list[Image]) -> list[Image]:
    """The photos, with those whose GPS leapt off the track and back put among their neighbours."""
    mended = {}
    for photos in grouped(run, lambda at: (at.folder, at.shot and at.shot.camera)).values():
        if len(photos) < _AROUND or not photos[0].taken_at:
            continue
        plane, gps = on_plane(photos)
        windows = sliding_window_view(gps, _AROUND, axis=0)
        around = np.pad(np.median(windows, axis=2), ((_AROUND // 2,) * 2, (0, 0)), "edge")
        away_m = np.linalg.norm(gps - around, axis=1)
        times = np.array([photo.taken_at for photo in photos], "datetime64[s]")
        gaps_s = np.pad(np.abs(np.diff(times).astype(float)), 1, "edge")
        flown_m = _FASTEST_M_S * (np.minimum(gaps_s[:-1], gaps_s[1:]) + 1)
        step_m = np.median(np.linalg.norm(np.diff(gps, axis=0), axis=1))
        for at in np.flatnonzero(away_m > np.maximum(flown_m, 8 * step_m)).tolist():
            lon, lat = map(float, plane.to_lonlat(*around[at]))
            shot = replace(photos[at].shot or Shot(), lonlat=(lon, lat), wild_fix=True)
            mended[photos[at].name] = replace(photos[at], shot=shot)
    return [mended.get(photo.name, photo) for photo in run]


def across_clock_jumps(runs: list[list[Image]]) -> list[list[Image]]:
    """Runs of photos, joined where one goes on from another though the clock says hours passed."""
    run_of = {photo.name: run for run in runs for photo in run}
    photos = sorted((photo for run in runs for photo in run), key=_on_card)
    for last, following in itertools.pairwise(photos):
        before, after = run_of[last.name], run_of[following.name]
        if before is not after and _goes_on(before, last, following, after):
            joined = sorted(before + after, key=_on_card)
            run_of |= dict.fromkeys((photo.name for photo in joined), joined)
    return list({id(run): run for run in run_of.values()}.values())


def _goes_on(before: list[Image], last: Image, following: Image, after: list[Image]) -> bool:
    """Whether the next file is one more step along the track, on to new ground."""
    files = _files_between(last, following)
    if not 1 <= files <= _MOST_FILES_ON or {*map(_on_card, before)} & {*map(_on_card, after)}:
        return False
    _, gps = on_plane([*before, *after, last, following])
    ours, theirs, ends = np.split(gps, [len(before), -2])
    usual = np.linalg.norm(np.vstack([np.diff(ours, axis=0), np.diff(theirs, axis=0)]), axis=1)
    if not usual.size or np.median(usual) < _STUCK_M:
        return False
    if math.dist(*ends) > (files + 1) * np.quantile(usual, 0.95) + GPS_ERROR_M:
        return False
    first, second = (shapely.multipoints(at).convex_hull for at in (ours, theirs))
    first, second = first.buffer(GPS_ERROR_M), second.buffer(GPS_ERROR_M)
    return bool((first & second).area < 0.5 * max(first.area, second.area))


def _files_between(last: Image, following: Image) -> int:
    """How many shots on the second is. A card starts a new folder when one is full."""
    if last.folder == following.folder:
        return _number(following) - _number(last)
    full, new = (_CARD_FOLDER.fullmatch(photo.folder) for photo in (last, following))
    return int(bool(full and new and full[1] == new[1] and int(new[2]) - int(full[2]) == 1))


def _on_card(photo: Image) -> tuple[str, int]:
    return photo.folder, _number(photo)


def _number(photo: Image) -> int:
    found = _LAST_NUMBER.search(photo.name)
    return int(found[1]) if found else -2
