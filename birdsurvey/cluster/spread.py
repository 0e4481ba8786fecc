"""Where the work runs: in this process while it is small, and on Ray once that pays."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, NoReturn, TypeVar

from birdsurvey.cluster import connection
from birdsurvey.errors import BirdsurveyError
from birdsurvey.imagery.grouping.occasions import in_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

MANY_IMAGES = 256
"""From this many, images are opened and finished by Ray tasks, and not by the driver."""
MANY_AGAIN = 3000
"""The same for a survey that was counted before, whose images each take a few milliseconds."""
_ATTEMPTS = 3
_CHUNK = 128
"""Images enough to be worth a process of their own."""


class Spread(ExitStack):
    """Parallel maps, and a Ray connection that is made when first needed and closed on exit.

    With `isolated`, this process opens no image: one of them may have killed the last job.
    `again` is for a survey that was counted before, which may need no Ray for detection.
    """

    def __init__(self, address: str | None, isolated: bool = False, again: bool = False) -> None:
        super().__init__()
        self._address, self._isolated, self._again = address, isolated, again
        self.on_ray = bool(address) or isolated or connection.in_use()
        self._connected = False

    def connect(self) -> None:
        if not self._connected:
            self.enter_context(connection.connected(self._address, log_to_driver=False))
            self.on_ray = self._connected = True

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        crashed: Callable[[Item], Result] | None = None,
    ) -> list[Result]:
        """The function of each item, in order. Each item is about one image's work.

        `crashed` gives the result for an item that keeps killing its Ray worker.
        """
        every = list(items)
        if not (self._are_many(len(every)) or self._isolated):
            return in_threads(function, every)
        chunks = [every[at : at + _CHUNK] for at in range(0, len(every), _CHUNK)]
        each = partial(in_threads, function)

        def halves(chunk: list[Item]) -> list[Result]:
            if len(chunk) == 1:
                return [(crashed or _give_up)(chunk[0])]
            middle = len(chunk) // 2
            first, second = self._on_ray(each, [chunk[:middle], chunk[middle:]], halves)
            return first + second

        return [result for results in self._on_ray(each, chunks, halves) for result in results]

    def stream(
        self, function: Callable[[Item], Result], items: Sequence[Item], images: int
    ) -> Iterator[Result]:
        """The same for large results, few of which are in memory at once."""
        if self._are_many(images):
            yield from self._on_ray(function, items, _give_up, images // _CHUNK)
            return
        threads = ThreadPoolExecutor(cpu_count())
        try:
            futures = (threads.submit(function, item) for item in items)
            yield from (future.result() for future in _ahead(futures, cpu_count()))
        finally:
            threads.shutdown(cancel_futures=True)

    def _are_many(self, images: int) -> bool:
        return images >= (MANY_AGAIN if self._again and not self.on_ray else MANY_IMAGES)

    def _on_ray(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        crashed: Callable[[Item], Result],
        most_at_once: int = 1 << 16,
    ) -> Iterator[Result]:
        import ray
        from ray.exceptions import RayError, RayTaskError

        self.connect()
        # Ray's own retries have no limit for a task that is killed for its memory.
        task: Any = ray.remote(max_retries=0)(_call)
        width = min(most_at_once, 2 * int(max(ray.cluster_resources().get("CPU", 0), 4)))
        for item, call in _ahead(((item, task.remote(function, item)) for item in items), width):
            for attempt in range(_ATTEMPTS):
                try:
                    result = ray.get(task.remote(function, item) if attempt else call)
                    break
                except RayTaskError as error:
                    ours = isinstance(error.cause, BirdsurveyError)
                    raise error.cause if ours else error from None
                except RayError:
                    continue
            else:
                result = crashed(item)
            yield result


def cpu_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    return function(item)


def _give_up(item: object) -> NoReturn:
    name = getattr(item, "name", "The count")
    raise BirdsurveyError(
        f"{name}: Ray's workers keep dying. They may be short of memory, or a file may be damaged."
    )


def _ahead(started: Iterable[Item], count: int) -> Iterator[Item]:
    """The same items, with the source kept `count` items further on."""
    waiting: collections.deque[Item] = collections.deque()
    for item in started:
        waiting.append(item)
        if len(waiting) > count:
            yield waiting.popleft()
    yield from waiting
