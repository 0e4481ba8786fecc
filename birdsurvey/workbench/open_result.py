"""The result that the workbench has open: who may touch it, and when its files are written.

What a person says is stored at once. The tables and the report follow when they pause, which is
called settling. The map then reads them again, so it never strays from what an export would hold.
"""

import asyncio
import hashlib
import logging
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from aiohttp import web

from birdsurvey.errors import BirdsurveyError
from birdsurvey.results.sources import Sources
from birdsurvey.results.survey import Survey, open_survey
from birdsurvey.review.current import is_current
from birdsurvey.review.publish import holding
from birdsurvey.storage.claim import lent
from birdsurvey.workbench.checking.api import ReviewApi
from birdsurvey.workbench.editing.history import History
from birdsurvey.workbench.editing.pending import Pending
from birdsurvey.workbench.editing.polygons import shapes_for
from birdsurvey.workbench.looking.contents import Contents
from birdsurvey.workbench.looking.pixels import Imagery
from birdsurvey.workbench.looking.tally import Tally
from birdsurvey.workbench.looking.tiles import Tiles
from birdsurvey.workbench.tasks import Task

log = logging.getLogger(__name__)
T = TypeVar("T")

_LEAST_REST_SECONDS, _MOST_REST_SECONDS = 2, 120
_REST_FACTOR = 10
_BIRDS_A_SECOND = 200_000
"""About how fast a result settles, until that has been timed."""


@dataclass(frozen=True)
class Opening:
    path: str
    observer: str
    moved_to: str | None = None


def key_of(path: str) -> str:
    """Names a result in addresses, so that no tab can ever write to another."""
    return hashlib.sha256(path.encode()).hexdigest()[:12]


class OpenResult:
    def __init__(self, opening: Opening, review_finished: Callable[[], None]) -> None:
        self.path, self.key, self.observer = opening.path, key_of(opening.path), opening.observer
        self.review_finished = review_finished
        self.stamp = 0
        """Rises with each change that a page must show."""
        self.task: Task | None = None
        self.trouble: str | None = None
        """Why the tables could not be written."""
        self.turn = asyncio.Lock()
        """Held by whatever changes the marks, or the birds in memory."""
        self.moved_to = opening.moved_to
        self._held, self._settling = ExitStack(), asyncio.Lock()
        self._marking, self._looking, self._reading, self._publishing = (
            ThreadPoolExecutor(1) for _ in range(4)
        )
        self._api: ReviewApi | None = None
        self._history: History | None = None
        self._contents: Contents | None = None
        self._behind, self._changed = False, asyncio.Event()

    async def hold(self) -> None:
        """Keep every other writer out, until `close`."""
        await _run(self._marking, self._take)
        self._took = self._record.total / _BIRDS_A_SECOND
        self._see_imagery()
        self._settler = asyncio.create_task(self._keep_settled())
        if self._behind:  # The last server was killed.
            try:
                await _run(self._publishing, self._publish, None)
            except BaseException:
                self._let_go()
                raise
            self._behind = False
        self._changed.set()
        self._looking.submit(self._loaded)  # while the browser starts

    async def close(self) -> None:
        try:
            if self.task and self.task.kind != "count_again":
                self.task.stop()
            async with self.turn:  # after any edit that is being stored
                pass
            await self.settle(reload=False)
        finally:
            self._let_go()

    @property
    def settled(self) -> bool:
        return not (self._behind or self.pending or self._settling.locked())

    async def looking(self, action: Callable[..., T], *arguments: Any) -> T:
        """Call a function of the contents, on the one thread that reads and changes those."""
        return await _run(self._looking, lambda: action(self._loaded(), *arguments))

    async def marking(self, action: Callable[..., T], *arguments: Any) -> T:
        """The same for the history, on the thread that stores what people say."""

        def call() -> T:
            self._history = self._history or History(self.path, self._claim, self.observer)
            return action(self._history, *arguments)

        return await _run(self._marking, call)

    @asynccontextmanager
    async def editing(self) -> AsyncIterator[None]:
        """A turn to change the birds, which by then hold the review's latest answers too."""
        if self._api and not self.settled:
            await self.settle()
        async with self.turn:
            yield

    def edited(self, marks: bool = True) -> None:
        """A correction was stored, or else an option was changed."""
        self._api, self._behind = None, self._behind or marks
        self.stamp += 1
        self._changed.set()

    async def review(self, method: Callable[..., T], *arguments: Any) -> T:
        """Call a method of the review, on the one thread that changes the result's marks."""
        while True:
            if self._api is None:
                await self.settle()
            async with self.turn:
                if self._api or not (self._behind or self.pending):
                    self._api = self._api or await _run(self._marking, self._new_review)
                    return await _run(self._marking, method, self._api, *arguments)

    async def review_picture(self, method: Callable[..., T], *arguments: Any) -> T:
        """The same, on the thread that reads the plots' pixels."""
        api = self._api or await self.review(lambda made: made)
        return await _run(self._reading, method, api, *arguments)

    def answered(self) -> None:
        """An answer was stored, so the tables must follow."""
        self._history, self._behind = None, True
        self._changed.set()

    async def settle(self, reload: bool = True) -> None:
        """Write the tables and the report now."""
        async with self._settling:
            started = time.monotonic()
            try:
                if self.pending:
                    await self._count_again()
                elif self._behind:
                    await self._publish_and_read(reload)
                else:
                    return
            except BirdsurveyError as error:
                self.trouble = str(error)
                if self.pending and self._behind:  # The marks need not wait for the polygons.
                    await self._publish_and_read(reload)
                raise
            self.trouble, self._took = None, time.monotonic() - started

    async def change(self, action: Callable[[Survey], T]) -> T:
        """Call one of the library's functions that change a result."""

        def call() -> T:
            with lent(self._claim):
                return action(open_survey(self.path))

        await self.settle()
        async with self._settling, self.turn:
            try:
                return await _run(self._marking, call)
            finally:
                self._history = None
                await self._start_afresh()

    async def run(self, kind: str, **arguments: Any) -> Any:
        """Let a task have the result, and wait for it."""
        await self.settle()
        async with self._settling, self.turn:
            try:
                return await self._hand_over(kind, **arguments)
            finally:
                self._history = None

    async def drop_pending(self) -> None:
        async with self._settling, self.turn:
            await _run(self._marking, self.pending.change, self.pending.counted)
            self.trouble, self._history = None, None
            await self._start_afresh()

    async def find_images_in(self, folder: str) -> None:
        before, self.moved_to = self.moved_to, folder
        try:
            first = await self.looking(lambda contents: contents.grounds[0])
            await _run(self._reading, self._sources().image, first)
        except BirdsurveyError:
            self.moved_to = before
            raise
        self.tiles.close()
        self._see_imagery()
        self._api, self.pending.inputs = None, [folder]

    def _take(self) -> None:
        survey, self._claim = self._held.enter_context(holding(self.path))
        self._record = survey.record
        self._behind = not is_current(self.path, survey.record)
        self.pending = Pending(self.path, survey.record, self.moved_to)

    def _let_go(self) -> None:
        self._settler.cancel()
        self.tiles.close()
        for threads in (self._marking, self._publishing):
            threads.shutdown()
        self._held.close()

    def _sources(self) -> Sources:
        return Sources.of(self._record, self.moved_to)

    def _see_imagery(self) -> None:
        self.tiles = Tiles(Imagery(self._sources()))

    def _new_review(self) -> ReviewApi:
        return ReviewApi(self.path, self._claim, self.observer, self._sources())

    def _loaded(self) -> Contents:
        self._contents = self._contents or self._read()
        return self._contents

    def _read(self) -> Contents:
        contents = Contents(self.path)
        if self.pending:
            shapes = shapes_for(contents, self.pending.options, self.pending.counted)
            contents.tally = Tally(contents.birds, shapes)
        for ground in contents.grounds:  # now, so that no edit waits for it
            contents.tally.of(ground.id)
        return contents

    def _publish(self, api: ReviewApi | None) -> None:
        if api:
            api.publish()
        else:
            self._claim.confirm()
            from birdsurvey.survey.deciding import settled

            settled(open_survey(self.path))

    async def _publish_and_read(self, reload: bool) -> None:
        """Edits go on meanwhile."""
        self._behind, stamp = False, self.stamp
        try:
            await _run(self._publishing, self._publish, self._api)
        except BaseException:
            self._behind = True
            raise
        if reload and stamp == self.stamp:
            contents = self._contents and await _run(self._publishing, self._read)
            async with self.turn:
                if stamp == self.stamp:
                    self._contents, self.stamp = contents, stamp + 1

    async def _count_again(self) -> None:
        async with self.turn:
            pending = self.pending
            await self._hand_over("count_again", inputs=pending.inputs, options=pending.options)

    async def _hand_over(self, kind: str, **arguments: Any) -> Any:
        # The map goes on showing these while the files change.
        await self.looking(lambda _: None)
        await self.marking(lambda _: None)
        await _run(self._marking, self._held.close)
        self.task = Task(kind, out=self.path, **arguments)
        try:
            return await asyncio.shield(self.task.outcome)
        finally:
            await _run(self._marking, self._take)
            if self._history:
                self._history.claim = self._claim
            await self._start_afresh()

    async def _start_afresh(self) -> None:
        self._api, self._contents = None, await _run(self._publishing, self._read)
        self.stamp += 1

    async def _keep_settled(self) -> None:
        while await self._changed.wait():
            self._changed.clear()
            # On a large result it takes seconds, in which the page answers more slowly.
            rest = min(max(_LEAST_REST_SECONDS, _REST_FACTOR * self._took), _MOST_REST_SECONDS)
            await asyncio.sleep(rest)
            if self._api or not self._changed.is_set():
                try:
                    await self.settle()
                except BirdsurveyError as error:
                    log.warning("The totals will be written later: %s", error)
                    if not self.pending:
                        self._changed.set()


RESULT = web.RequestKey("result", OpenResult)
"""The result that a request is about."""


async def _run(threads: ThreadPoolExecutor, action: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(threads, action, *arguments)
