"""Whether photos with no place show the same ground, and so perhaps the same birds.

Each photo is matched with the next, and with the few that share most features with it. Those are
found by hashing, so the work grows with the photos and not with their pairs.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from birdsurvey.imagery.grouping.features import (
    MAX_PHOTO_PIXELS,
    Features,
    match,
    photo_features,
)
from birdsurvey.imagery.grouping.occasions import Map, in_time_order
from birdsurvey.imagery.image import Image

_ALL_PAIRS_UP_TO = 8
ALWAYS_MATCHED, _PIXELS_PER_MATCHED = 40, 5_000_000
"""Matching a small photo takes about as long as counting it, so of many only a share is matched."""
_AT_ONCE = 2000
_PARTNERS, _LEAST_VOTES = 2, 3
_HASHES, _ALIKE_BITS = 16, 40


def any_overlap(visits: Sequence[Sequence[Image]], map: Map) -> list[bool]:
    """For each visit's photos, whether any two are seen to share ground."""
    found = [False] * len(visits)
    for whole_batch in _batches([to_match(visit) for visit in visits]):
        batch = [(visit, photos) for visit, photos in whole_batch if not found[visit]]
        features = iter(map(photo_features, [photo for _, photos in batch for photo in photos]))
        pairs = []
        for visit, photos in batch:
            own = [at for at in itertools.islice(features, len(photos)) if isinstance(at, Features)]
            pairs += [(visit, (own[first], own[second])) for first, second in _likely_pairs(own)]
        for (visit, _), shared in zip(pairs, map(_share, [at for _, at in pairs]), strict=True):
            found[visit] |= shared
    return found


def to_match(visit: Sequence[Image]) -> list[Image]:
    """The photos to match, in order of time. Those taken soonest after another come first."""
    photos = in_time_order(at for at in visit if at.width * at.height <= MAX_PHOTO_PIXELS)
    allowed = ALWAYS_MATCHED + sum(at.width * at.height for at in photos) // _PIXELS_PER_MATCHED
    soonest = np.argsort([_wait_s(*pair) for pair in itertools.pairwise(photos)], kind="stable")
    chosen = list(dict.fromkeys(np.column_stack([soonest, soonest + 1]).ravel().tolist()))
    return [photos[at] for at in sorted(chosen[:allowed])]


def _wait_s(first: Image, second: Image) -> float:
    """A date in a folder's name does not say how soon one photo followed another."""
    if not (first.taken_at and second.taken_at):
        return math.inf
    return (second.taken_at - first.taken_at).total_seconds() or (
        0 if first.time_source == "exif" else math.inf
    )


def _batches(visits: list[list[Image]]) -> Iterator[list[tuple[int, list[Image]]]]:
    """Stretches of photos, each with its visit, whose features fit in memory together."""
    batch: list[tuple[int, list[Image]]] = []
    size = 0
    for visit, photos in enumerate(visits):
        for start in range(0, len(photos) - 1, _AT_ONCE):
            batch.append((visit, photos[start : start + _AT_ONCE + 1]))
            if (size := size + len(batch[-1][1])) >= _AT_ONCE:
                yield batch
                batch, size = [], 0
    yield batch


def _likely_pairs(photos: list[Features]) -> set[tuple[int, int]]:
    if len(photos) <= _ALL_PAIRS_UP_TO:
        return set(itertools.combinations(range(len(photos)), 2))
    pairs, partners = set(itertools.pairwise(range(len(photos)))), Counter[int]()
    for pair, votes in _votes(photos).most_common():
        if votes >= _LEAST_VOTES and min(partners[at] for at in pair) < _PARTNERS:
            pairs.add(pair)
            partners.update(pair)
    return pairs


def _votes(photos: list[Features]) -> Counter[tuple[int, int]]:
    """For pairs of photos, how many nearly equal features they were found to have."""
    descriptors = np.concatenate([photo.descriptors for photo in photos])
    owner = np.repeat(np.arange(len(photos)), [len(photo.descriptors) for photo in photos])
    words, rng, alike = descriptors.view(np.uint64), np.random.default_rng(0), []
    for _ in range(_HASHES):
        # Sorted by four of their bytes, features that are nearly equal often come side by side.
        some = descriptors[:, rng.choice(descriptors.shape[1], 4, replace=False)]
        order = np.argsort(np.ascontiguousarray(some).view("<u4").ravel())
        close = np.bitwise_count(words[order[:-1]] ^ words[order[1:]]).sum(1) <= _ALIKE_BITS
        alike.append(np.sort([order[:-1][close], order[1:][close]], axis=0))
    first, second = owner[np.unique(np.hstack(alike), axis=1)].tolist()
    return Counter(pair for pair in zip(first, second, strict=True) if pair[0] != pair[1])


def _share(pair: tuple[Features, Features]) -> bool:
    return match(*pair) is not None
