"""What the ways of sorting images into occasions have in common."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, TypeAlias, TypeVar

from birdsurvey.imagery.image import Image

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

Kind = Literal["mosaic", "flight", "frame", "photo", "folder", "all"]
Map: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
"""Calls a function on each item, in parallel, and keeps the order. Both can be pickled."""


@dataclass(frozen=True)
class Occasion:
    """Images of one place at one time."""

    kind: Kind
    images: list[Image]


def in_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    # More threads than cores, since much of the time goes in waiting for S3.
    threads = ThreadPoolExecutor(8)
    try:
        return list(threads.map(function, items))
    finally:
        threads.shutdown(cancel_futures=True)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def in_time_order(images: Iterable[Image]) -> list[Image]:
    return sorted(images, key=lambda image: (str(image.taken_at or "~"), image.name))


def split_at_pauses(images: Sequence[Image], pause: timedelta) -> list[list[Image]]:
    """Runs of images with no longer pause in them. Those with no time are kept by folder."""
    timed = in_time_order(image for image in images if image.taken_at)
    times = [image.taken_at for image in timed if image.taken_at]
    breaks = [at for at in range(1, len(times)) if times[at] - times[at - 1] > pause]
    runs = [timed[start:end] for start, end in itertools.pairwise([0, *breaks, len(timed)])]
    untimed = grouped((image for image in images if not image.taken_at), lambda at: at.folder)
    return [run for run in (*runs, *untimed.values()) if run]
