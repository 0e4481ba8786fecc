"""The result that the workbench has open: who may touch it, and when its files are written."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from aiohttp import web

from birdsurvey.errors import StorageError
from birdsurvey.workbench.review_api import ReviewApi

log = logging.getLogger(__name__)
T = TypeVar("T")

_REST_FACTOR = 10
_PUBLISH_SECONDS = 2


class OpenResult:
    def __init__(self, api: ReviewApi, review_finished: Callable[[], None]) -> None:
        self.key = hashlib.sha256(api.review.result.encode()).hexdigest()[:12]
        self.review_finished = review_finished
        self._api = api
        self._marking, self._reading, self._publishing = map(ThreadPoolExecutor, (1, 1, 1))
        self._changed = asyncio.Event()
        self._publisher = asyncio.create_task(self._keep_published())

    async def review(self, method: Callable[..., T], *arguments: Any) -> T:
        """Call a method of the review, on the one thread that changes the result's marks."""
        return await _run(self._marking, method, self._api, *arguments)

    async def review_picture(self, method: Callable[..., T], *arguments: Any) -> T:
        """The same, on the thread that reads the plots' pixels."""
        return await _run(self._reading, method, self._api, *arguments)

    def answered(self) -> None:
        """An answer was stored, so the tables must follow."""
        self._changed.set()

    async def publish(self) -> None:
        """Write the tables and the report now."""
        await _run(self._publishing, self._api.publish)

    def close(self) -> None:
        self._publisher.cancel()
        for threads in (self._marking, self._publishing):
            threads.shutdown()

    async def _keep_published(self) -> None:
        """The totals follow the answers in the background, so that no plot waits for them."""
        took = 0.0
        while await self._changed.wait():
            # On a large result it takes seconds, in which the page answers more slowly.
            await asyncio.sleep(max(_PUBLISH_SECONDS, _REST_FACTOR * took))
            self._changed.clear()
            started = time.monotonic()
            try:
                await self.publish()
            except StorageError as error:
                log.warning("The totals will be written later: %s", error)
                self._changed.set()
            took = time.monotonic() - started


RESULT = web.RequestKey("result", OpenResult)
"""The result that a request is about."""


async def _run(threads: ThreadPoolExecutor, action: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(threads, action, *arguments)
