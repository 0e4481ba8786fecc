"""The workbench as a whole: the one result that is open, and the count that is under way."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from aiohttp import web

from birdsurvey import storage
from birdsurvey.errors import BirdsurveyError, UsageError
from birdsurvey.results.record import RECORD
from birdsurvey.workbench.editing.pending import read_pending
from birdsurvey.workbench.open_result import Opening, OpenResult
from birdsurvey.workbench.starting import recent
from birdsurvey.workbench.tasks import Task


class Bench:
    """With `for_review`, finishing the review ends the server."""

    def __init__(self, observer: str, for_review: bool = False) -> None:
        self.observer, self._for_review = observer, for_review
        self.result: OpenResult | None = None
        self.chosen: str | None = None
        """The images that were named on the command line."""
        self.counting: Task | None = None
        self.finding: Task | None = None
        self.trends: dict[str, str] = {}
        """The pages of those that were made or opened, by their keys."""
        self.over = asyncio.Event()
        self.asked_at = time.monotonic()
        self._reviews_finished = 0
        self._switching = asyncio.Lock()

    async def open(self, path: str, moved_to: str | None = None) -> OpenResult:
        """The result that was open stays so, unless this one can be opened."""
        async with self._switching:
            if not (self.result and self.result.path == path):
                await _finish_counting_again(path)
                result = OpenResult(Opening(path, self.observer, moved_to), self._review_finished)
                await result.hold()
                with suppress(
                    BirdsurveyError
                ):  # Its marks are stored, and its next reader settles.
                    await self.close_result()
                self.result = result
                await asyncio.to_thread(recent.remember, path)
            return self.result

    async def count(self, inputs: list[str], out: str, options: dict[str, Any]) -> None:
        if self.is_counting:
            raise UsageError("A count is under way. Wait for it to end, or stop it.")
        if self.finding:
            self.finding.stop()
        if self.result and self.result.path == out:
            await self.close_result()
        self.counting = Task("count", inputs=inputs, out=out, options=options)
        await asyncio.to_thread(recent.remember, out, self.counting.arguments)

    @property
    def is_counting(self) -> bool:
        return bool(self.counting and not self.counting.outcome.done())

    async def close_result(self) -> None:
        result, self.result = self.result, None
        if result:
            await result.close()

    async def close(self) -> None:
        tasks = [task for task in (self.counting, self.finding) if task]
        for task in tasks:
            task.stop()
        await asyncio.gather(*(task.outcome for task in tasks), return_exceptions=True)
        await self.close_result()

    def as_json(self) -> dict[str, Any]:
        """What every page asks for each second."""
        result, counting = self.result, self.counting
        return {
            "counting": counting and counting.as_json() | counting.arguments,
            "forReview": self._for_review,
            "reviewsFinished": self._reviews_finished,
            "result": result
            and {
                "key": result.key,
                "name": storage.name(result.path),
                "path": result.path,
                "stamp": result.stamp,
                "settled": result.settled,
                "trouble": result.trouble,
                "pending": bool(result.pending),
                "task": result.task and result.task.as_json(),
            },
        }

    def _review_finished(self) -> None:
        self._reviews_finished += 1
        if self._for_review:
            self.over.set()


BENCH = web.AppKey("bench", Bench)


def is_result(path: str) -> bool:
    return bool(storage.stat(storage.join(path, RECORD)) or read_pending(path))


async def _finish_counting_again(path: str) -> None:
    """The machine may have lost power while new polygons were being counted."""
    if not await asyncio.to_thread(storage.stat, storage.join(path, RECORD)) and (
        left := await asyncio.to_thread(read_pending, path)
    ):
        await Task("count_again", inputs=left["inputs"], out=path, options=left["options"]).outcome
