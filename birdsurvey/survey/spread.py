"""Where the work runs: in this process while it is small, and on Ray once that pays."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from birdsurvey.errors import BirdsurveyError
from birdsurvey.survey import cluster

Item = TypeVar("Item")
Result = TypeVar("Result")

MANY_IMAGES = 256
"""From this many, images are opened and finished by Ray tasks, and not by the driver."""
_CHUNK = 256


class Spread(ExitStack):
    """Parallel maps, and a Ray connection that is made when first needed and closed on exit."""

    def __init__(self, address: str | None) -> None:
        super().__init__()
        self._address = address
        self.on_ray = bool(address) or cluster.in_use()
        self._connected = False

    def connect(self) -> None:
        if not self._connected:
            self.enter_context(cluster.connected(self._address, log_to_driver=False))
            self.on_ray = self._connected = True

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """The function of each item, in order. Each item is about one image's work."""
        every = list(items)
        if len(every) < MANY_IMAGES:
            return _in_threads(function, every)
        size = min(_CHUNK, len(every) // 16)
        chunks = [(function, every[at : at + size]) for at in range(0, len(every), size)]
        return [result for results in self._on_ray(_in_threads, chunks) for result in results]

    def stream(
        self, function: Callable[[Item], Result], items: Sequence[Item], images: int
    ) -> Iterator[Result]:
        """The same for large results, few of which are in memory at once."""
        if images >= MANY_IMAGES:
            yield from self._on_ray(function, [(item,) for item in items])
            return
        threads = ThreadPoolExecutor(cpu_count())
        try:
            futures = (threads.submit(function, item) for item in items)
            yield from (future.result() for future in _ahead(futures, cpu_count()))
        finally:
            threads.shutdown(cancel_futures=True)

    def _on_ray(
        self, function: Callable[..., Result], calls: list[tuple[Any, ...]]
    ) -> Iterator[Result]:
        import ray

        self.connect()
        task: Any = ray.remote(function)
        width = 2 * int(max(ray.cluster_resources().get("CPU", 0), 4))
        for call in _ahead((task.remote(*arguments) for arguments in calls), width):
            try:
                yield ray.get(call)
            except ray.exceptions.RayTaskError as error:
                raise error.cause if isinstance(error.cause, BirdsurveyError) else error from None


def cpu_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_threads(function: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    # More threads than cores, since much of the time goes in waiting for S3.
    threads = ThreadPoolExecutor(8)
    try:
        return list(threads.map(function, items))
    finally:
        threads.shutdown(cancel_futures=True)


def _ahead(started: Iterable[Item], count: int) -> Iterator[Item]:
    """The same items, with the source kept `count` items further on."""
    waiting: collections.deque[Item] = collections.deque()
    for item in started:
        waiting.append(item)
        if len(waiting) > count:
            yield waiting.popleft()
    yield from waiting
