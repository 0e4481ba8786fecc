"""The same photo twice: a copy, another encoding or a smaller export. Its content decides.

A glance at each photo finds its few nearest likenesses, so the work grows with the photos and
not with their pairs. Only those few are compared closely enough to see one bird move.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from birdsurvey import storage
from birdsurvey.errors import ImageError
from birdsurvey.geometry import Floats, Pixels
from birdsurvey.imagery.grouping.likeness import same_in_any_tone
from birdsurvey.imagery.grouping.occasions import Map, grouped
from birdsurvey.imagery.image import Image
from birdsurvey.imagery.io.dates import time_in
from birdsurvey.imagery.io.identity import image_id
from birdsurvey.imagery.io.limits import MAX_WHOLE_PIXELS
from birdsurvey.imagery.io.reader import thumbnail

_GLANCE_PX, _CLOSE_PX = 32, 3072
_NEAREST = 3
_MOST_LOSS = 150
_MOST_MISFIT, _MOST_MISFIT_REDUCED = 0.25, 0.45
"""Of a glance's contrast. A careless reduction skips pixels, and so fits less well."""


def without_copies(images: Sequence[Image], map: Map) -> tuple[list[Image], list[Image]]:
    """The best copy of each picture, and the other copies as unusable."""
    # A program that drops a photo's EXIF may leave its pixels on their side, as they were stored.
    views = [*images, *(_as_stored(image) for image in images if image.orientation != 1)]
    sets = {image.name: [image] for image in images}
    for names in _same_pictures(_suspects(views), map):
        joined = [image for same in _distinct(sets[name] for name in names) for image in same]
        if len(_times(joined)) < 2:
            sets |= dict.fromkeys((image.name for image in joined), joined)

    best: dict[str, Image] = {}
    copies: dict[str, Image] = {}
    for same in _distinct(same for same in sets.values() if len(same) > 1):
        same.sort(key=_rank)
        best[same[0].name] = _with_notes_of(same)
        why = f"it is a copy of {same[0].name}, which is counted"
        copies |= {
            at.name: replace(at, unusable=why, stands_in=same[0].name)
            for at in same[1:]
            if not at.grid  # Those on a map share out their ground.
        }
    return [best.get(at.name, at) for at in images if at.name not in copies], list(copies.values())


def _distinct(sets: Iterable[list[Image]]) -> list[list[Image]]:
    return list({id(same): same for same in sets}.values())


def _same_pictures(suspects: list[Image], map: Map) -> Iterator[list[str]]:
    """The names of files that are one picture. Lists that share a name are one picture too."""
    found = zip(suspects, map(_glance, suspects) if suspects else [], strict=True)
    twins = grouped(((at, seen) for at, seen in found if seen), lambda each: each[1][0])
    distinct, glances = [], []
    # Files with the very same pixels need no closer look, unless their clocks differ.
    for alike in twins.values():
        for same in _by_time([image for image, _ in alike]):
            distinct.append(min(same, key=_rank))
            glances.append(alike[0][1][1])
            yield [image.name for image in same]
    pairs = [(distinct[first], distinct[second]) for first, second in _alike(distinct, glances)]
    pairs = [pair for pair in pairs if _may_be_one(*pair)]
    verdicts = zip(pairs, map(_same_picture, pairs), strict=True)
    yield from ([first.name, second.name] for (first, second), same in verdicts if same)


def _as_stored(image: Image) -> Image:
    width, height = (image.width, image.height)[:: -1 if image.orientation > 4 else 1]
    return replace(image, width=width, height=height, orientation=1)


def _suspects(images: Sequence[Image]) -> list[Image]:
    """The images that share their shape with another, and whose clocks do not tell them apart."""
    shapes = grouped((at for at in images if at.width * at.height <= MAX_WHOLE_PIXELS), _shape)
    suspects = []
    for shape, alike in shapes.items():
        near = [at for step in (-1, 0, 1) for at in shapes.get(shape + step, ())]
        if len({at.name for at in near}) < 2 or all(at.grid for at in near):
            continue
        by_time = grouped({at.name: at for at in near}.values(), _time)
        # An export may have lost its EXIF, and the time in its name be that of another clock.
        untold = None in by_time or len({at.time_source == "exif" for at in near}) > 1
        suspects += [at for at in alike if untold or len(by_time[_time(at)]) > 1]
    return suspects


def _shape(image: Image) -> int:
    return round(math.log(image.width / image.height) * 50)


def _time(image: Image) -> object:
    """A folder's date is left out: it may be that of a backup."""
    return image.taken_at if image.time_source == "exif" else time_in(storage.name(image.name))


def _times(images: Sequence[Image]) -> set[object]:
    """A name gives only the day, or another clock's time, so EXIF is believed first."""
    by_exif: set[object] = {at.taken_at for at in images if at.time_source == "exif"}
    return by_exif or {_time(at) for at in images} - {None}


def _by_time(images: list[Image]) -> list[list[Image]]:
    return [images] if len(_times(images)) < 2 else list(grouped(images, _time).values())


def _glance(image: Image) -> tuple[str, Pixels] | None:
    """The image's id, and a tiny grey picture."""
    import cv2

    try:
        small = _grey(thumbnail(image, 4 * _GLANCE_PX))
    except ImageError:
        return None  # It will fail alone.
    glance = cv2.resize(small, (_GLANCE_PX, _GLANCE_PX), interpolation=cv2.INTER_AREA)
    return image_id(image), np.asarray(glance, np.uint8)


def _alike(images: list[Image], glances: list[Pixels]) -> list[tuple[int, int]]:
    """Pairs whose glances differ by little more than exposure."""
    flat = np.reshape(glances, (len(glances), _GLANCE_PX**2)).astype(np.float32)
    flat -= flat.mean(axis=1, keepdims=True)
    flat /= np.linalg.norm(flat, axis=1, keepdims=True) + _GLANCE_PX
    every = range(len(images))
    # All of a fixed camera's frames are near likenesses, so time and name are asked as well.
    circles = [
        list(every),
        *grouped(every, lambda at: _time(images[at]) or at).values(),
        *grouped(every, lambda at: storage.name(images[at].name).partition(".")[0]).values(),
    ]
    pairs = {
        (circle[min(pair)], circle[max(pair)])
        for circle in circles
        if len(circle) > 1
        for pair in _nearest(flat[circle])
    }
    return [
        (first, second)
        for first, second in sorted(pairs)
        if first != second
        and np.linalg.norm(flat[first] - flat[second])
        < (_MOST_MISFIT if images[first].width == images[second].width else _MOST_MISFIT_REDUCED)
    ]


def _nearest(flat: Floats) -> list[tuple[int, int]]:
    if len(flat) <= 256:  # A few photos are spared loading scipy.
        nearest = np.argsort((flat**2).sum(1) - 2 * flat @ flat.T)[:, : _NEAREST + 1]
    else:
        from scipy.spatial import KDTree

        coarse = flat.reshape(-1, 4, _GLANCE_PX // 4, 4, _GLANCE_PX // 4).sum((2, 4)) / 8
        coarse = coarse.reshape(len(flat), -1)
        reach = _MOST_MISFIT / 2
        nearest = KDTree(coarse).query(coarse, _NEAREST + 1, 1, distance_upper_bound=reach)[1]
    return [(at, to) for at, row in enumerate(nearest.tolist()) for to in row if to < len(flat)]


def _may_be_one(first: Image, second: Image) -> bool:
    """Shots in one series are not copies however alike: a colony may sit still for a while."""
    series = {(re.sub(r"\d+", "0", at.name), at.folder, at.width) for at in (first, second)}
    return (
        len(series) > 1
        and first.name != second.name
        and len(_times([first, second])) < 2
        and abs(_shape(first) - _shape(second)) <= 1
        and not (first.grid and second.grid)
    )


def _same_picture(pair: tuple[Image, Image]) -> bool:
    import cv2

    longest_px = min(_CLOSE_PX, *(max(image.width, image.height) for image in pair))
    try:
        first, second = (thumbnail(image, longest_px) for image in pair)
    except ImageError:
        return False
    # Rasters of one size have lost little or nothing, so even a single pixel tells.
    rasters = pair[0].encoding and pair[1].encoding and pair[0].width == pair[1].width
    if rasters and first.shape == second.shape and cv2.absdiff(first, second).max() > _MOST_LOSS:
        return False
    first, second = _grey(first), _grey(cv2.resize(second, first.shape[1::-1]))
    blurred = (cv2.GaussianBlur(at.astype(np.float32), (0, 0), 1.5) for at in (first, second))
    ours, theirs = (np.asarray(each, np.float32) for each in blurred)
    return min(first.shape) > 1 and same_in_any_tone(ours, theirs)


def _grey(rgb: Any) -> Pixels:
    import cv2

    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)


def _rank(image: Image) -> tuple[object, ...]:
    """The best copy has a place, the most pixels, its camera's notes and the plainest name."""
    pixels, noted = image.width * image.height, image.time_source == "exif"
    return not image.grid, -pixels, not noted, -image.file.size, len(image.name), image.name


def _with_notes_of(copies: Sequence[Image]) -> Image:
    """The best copy, with the camera's notes from another if it has lost its own."""
    best = copies[0]
    noted = next((at for at in copies if at.time_source == "exif"), best)
    if best.grid or noted is best:
        return best
    return replace(best, shot=noted.shot, taken_at=noted.taken_at, time_source="exif")
