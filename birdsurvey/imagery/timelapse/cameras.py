"""Telling the frames of a fixed camera from other photos."""

import itertools
import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from birdsurvey import storage
from birdsurvey.geometry import Floats
from birdsurvey.imagery.grouping.features import (
    MAX_PHOTO_PIXELS,
    Features,
    grey_thumbnail,
    match,
    photo_features,
)
from birdsurvey.imagery.grouping.occasions import Map, grouped, in_time_order
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.dates import without_times

View = Literal["fixed", "overlapping", "unrelated"]
Pair = tuple[Image, Image]

_PROBES = 5
_STILL, _STILL_WITH_NO_CLOCK = 0.03, 0.003
"""Of the longer side. With no times to show a camera at work, a small shift is a new framing."""
_MIN_INTERVAL_S = 300
_PLAIN_LEVELS = 4
_SLOWEST_DRONE_S = 20
_MOST_WANDER_M = 30
_EARTH_M = 6_371_000
_SPLIT_FOLDER = re.compile(r"(^|/)(DCIM/)?(\d{3}[A-Z0-9_]{5}|[\d_.\-/]*\0)$")


def sort_by_view(photos: Sequence[Image], map: Map) -> list[tuple[View, str, list[Image]]]:
    """Photos that one camera took in turn, each set with its name and what its views share."""
    sets = _by_camera(photos)
    views = {at: _view_from_facts(members) for at, (_, members) in enumerate(sets)}
    probes = {at: _probes(sets[at][1]) for at, view in views.items() if not view}
    for at, shifts in zip(probes, map(_shifts, list(probes.values())), strict=True):
        views[at] = _view_from_shifts(shifts, sets[at][1])
    return [(views[at] or "unrelated", name, members) for at, (name, members) in enumerate(sets)]


def standing_still(photos: Sequence[Image], map: Map) -> set[str]:
    """The names of those photos with GPS that are frames of a fixed camera, however it wanders."""
    suspects = [at for _, members in _by_camera(photos) if _stays_put(members) for at in members]
    found = sort_by_view(suspects, map)
    return {frame.name for view, _, frames in found if view == "fixed" for frame in frames}


def _stays_put(photos: Sequence[Image]) -> bool:
    """Whether GPS puts photos at one spot, but for its wander and a few wild fixes."""
    shots = [photo.shot for photo in photos if photo.shot and photo.shot.lonlat]
    # A drone that hovers for a few shots is still on its flight.
    if len(shots) < len(photos) or (
        shots[0].aerial and np.median(_gaps(photos).tolist() or 0) < _SLOWEST_DRONE_S
    ):
        return False
    lonlat = np.radians(np.array([shot.lonlat for shot in shots], float))
    middle = np.median(lonlat, axis=0)
    away_m = _EARTH_M * np.hypot(*((lonlat - middle) * (np.cos(middle[1]), 1)).T)
    return bool(np.median(away_m) < _MOST_WANDER_M)


def _by_camera(photos: Sequence[Image]) -> list[tuple[str, list[Image]]]:
    sets = []
    for (folder, *_), alike in grouped(photos, _camera_key).items():
        by_prefix = grouped(alike, _prefix)
        if len(by_prefix) > len(alike) / 2 or not (alike[0].taken_at or len(by_prefix) <= _PROBES):
            # Then the names tell of something else than cameras.
            by_prefix = {"": alike}
        name = folder or storage.name(storage.parent(alike[0].source))
        for prefix, members in by_prefix.items():
            label = f"{name}/{prefix}" if len(by_prefix) > 1 else name
            sets.append((label, in_time_order(members)))
    return sets


def _camera_key(photo: Image) -> tuple[str, int, int, str]:
    """Cameras start a new folder every so many frames, and people one for each day."""
    folder = _SPLIT_FOLDER.sub("", without_times(photo.folder, "\0")).replace("\0", "")
    return folder, photo.width, photo.height, photo.shot.camera if photo.shot else ""


def _prefix(photo: Image) -> str:
    """What comes before the time in a name or, failing that, before its last number."""
    stem = storage.name(photo.name).rpartition(".")[0]
    before, time, _ = without_times(stem, "\0").partition("\0")
    return (before if time else re.sub(r"\d+\D*$", "", stem)).strip("_- ")


def _view_from_facts(photos: Sequence[Image]) -> View | None:
    """The answer, where it needs no pixels. Only a timer keeps to a slow, steady beat."""
    if len(photos) < 2 or photos[0].width * photos[0].height > MAX_PHOTO_PIXELS:
        return "unrelated"
    gaps = _gaps(photos)
    if len(gaps) >= max(2, len(photos) / 6):
        beat = np.sort(gaps)[len(gaps) // 3]
        on_beat = np.count_nonzero(np.abs(gaps / beat - 1) < 0.02)
        if beat >= _MIN_INTERVAL_S and on_beat >= max(2, len(gaps) / 2):
            return "fixed"
    return None


def is_slow(photos: Sequence[Image]) -> bool:
    """Whether photos, in order of time, were taken minutes apart, as no aircraft takes them."""
    gaps = _gaps(photos)
    return bool(len(gaps) and np.median(gaps) >= _MIN_INTERVAL_S)


def _gaps(photos: Sequence[Image]) -> Floats:
    """The seconds between shots that differ in time."""
    times = [photo.taken_at for photo in photos if photo.taken_at]
    gaps = np.array(
        [(after - before).total_seconds() for before, after in itertools.pairwise(times)]
    )
    return gaps[gaps > 0]


def _probes(photos: Sequence[Image]) -> list[Pair]:
    starts = np.unique(np.linspace(0, len(photos) - 2, _PROBES).round().astype(int))
    pairs = [(photos[at], photos[at + 1]) for at in starts]
    # Darkness may spoil every other frame, so the ends are tried against each other too.
    return [*pairs, (photos[0], photos[-1])] if len(photos) > 2 else pairs


def _shifts(pairs: list[Pair]) -> list[float | None]:
    """How far the view moves in each pair, or None where its photos do not match."""
    photos = {photo.name: photo for pair in pairs for photo in pair}
    features = {name: photo_features(photo) for name, photo in photos.items()}
    shifts: list[float | None] = []
    for pair in pairs:
        one, other = (features[photo.name] for photo in pair)
        if not (isinstance(one, Features) and isinstance(other, Features)):
            shifts.append(None)
            continue
        shift = found.shift if (found := match(one, other)) else None
        # On water or snow there are only birds to match, and one bird is much like another.
        plain = (shift is None or shift >= _STILL) and _stays_put(pair) and _same_ground(pair)
        shifts.append(0 if plain else shift)
    return shifts


def _same_ground(pair: Pair) -> bool:
    """Whether most pixels of two photos agree where they lie, but for the light."""
    first, second = (grey_thumbnail(photo).astype(np.int16) for photo in pair)
    change = first - second
    return bool(np.quantile(np.abs(change - np.median(change)), 0.75) <= _PLAIN_LEVELS)


def _view_from_shifts(shifts: list[float | None], photos: Sequence[Image]) -> View:
    most = _STILL if len(_gaps(photos)) else _STILL_WITH_NO_CLOCK
    still = sum(shift is not None and shift < most for shift in shifts)
    moved = len(shifts) - shifts.count(None) - still
    # Weather keeps many of a slow camera's frames from matching. Else one match is a second shot.
    if still >= 0.4 * len(shifts) or (is_slow(photos) and still >= max(moved, 1)):
        return "fixed"
    return "overlapping" if still or moved else "unrelated"
