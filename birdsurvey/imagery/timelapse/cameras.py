"""Photos with no place: frames of a fixed camera, or just a folder of photos."""

import itertools
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Literal

import numpy as np

from birdsurvey import storage
from birdsurvey.geometry import Floats
from birdsurvey.imagery.grouping.features import Features, match, photo_features
from birdsurvey.imagery.grouping.occasions import Map, grouped, in_time_order
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.exif import without_times

View = Literal["fixed", "overlapping", "unrelated"]
Pair = tuple[Image, Image]

_PAIRS_AT_ONCE = 8
_PROBES = 5
_STILL = 0.03
_MIN_INTERVAL_S = 300
_BURST = timedelta(minutes=2)
_MAX_PHOTO_PIXELS = 200_000_000
_SPLIT_FOLDER = re.compile(r"(^|/)(DCIM/)?(\d{3}[A-Z0-9_]{5}|[\d_.\-/]*\0)$")


def sort_by_view(photos: Sequence[Image], map: Map) -> list[tuple[View, str, list[Image]]]:
    """Photos that one camera took in turn, each set with its name and what its views share."""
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
    views = {at: _view_from_facts(members) for at, (_, members) in enumerate(sets)}
    unknown = [at for at, view in views.items() if not view]
    for at, shifts in _shifts_of({at: _probes(sets[at][1]) for at in unknown}, map).items():
        views[at] = _view_from_shifts(shifts, sets[at][1])
    # A few photos that overlap would add the same birds up, however many others do not.
    bursts = {at: _bursts(sets[at][1]) for at in unknown if views[at] == "unrelated"}
    for at, shifts in _shifts_of(bursts, map).items():
        if any(shift is not None for shift in shifts):
            views[at] = "overlapping"
    return [(views[at] or "unrelated", name, members) for at, (name, members) in enumerate(sets)]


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
    if len(photos) < 2 or photos[0].width * photos[0].height > _MAX_PHOTO_PIXELS:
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


def _bursts(photos: Sequence[Image]) -> list[Pair]:
    """Each photo with the next, where that was taken moments later."""
    return [
        pair
        for pair in itertools.pairwise(photos)
        if pair[0].taken_at and pair[1].taken_at and pair[1].taken_at - pair[0].taken_at <= _BURST
    ]


def _shifts_of(pairs: dict[int, list[Pair]], map: Map) -> dict[int, list[float | None]]:
    """For each set that has pairs, how far the view moves in each, or None if they do not match."""
    tasks = [
        (at, own[start : start + _PAIRS_AT_ONCE])
        for at, own in pairs.items()
        for start in range(0, len(own), _PAIRS_AT_ONCE)
    ]
    shifts: dict[int, list[float | None]] = {}
    for (at, _), found in zip(tasks, map(_shifts, [some for _, some in tasks]), strict=True):
        shifts.setdefault(at, []).extend(found)
    return shifts


def _shifts(pairs: list[Pair]) -> list[float | None]:
    """Pairs in a row share photos, and each of those is decoded once."""
    photos = {photo.name: photo for pair in pairs for photo in pair}
    features = {name: photo_features(photo) for name, photo in photos.items()}
    shifts = []
    for pair in pairs:
        one, other = (features[photo.name] for photo in pair)
        found = isinstance(one, Features) and isinstance(other, Features) and match(one, other)
        shifts.append(found.shift if found else None)
    return shifts


def _view_from_shifts(shifts: list[float | None], photos: Sequence[Image]) -> View:
    still = sum(shift is not None and shift < _STILL for shift in shifts)
    moved = len(shifts) - shifts.count(None) - still
    # Weather keeps many of a slow camera's frames from matching. Else one match is only a copy.
    if still >= 0.4 * len(shifts) or (is_slow(photos) and still >= max(moved, 1)):
        return "fixed"
    return "overlapping" if still or moved else "unrelated"
