"""The review's web server. It answers only its own page, on this machine."""

import asyncio
import logging
import secrets
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import resources
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from birdsurvey.errors import BirdsurveyError, StorageError, UsageError
from birdsurvey.workbench.review_api import ReviewApi

log = logging.getLogger(__name__)
T = TypeVar("T")

_FILES = {"": "text/html", "review.css": "text/css", "review.js": "text/javascript"}
_FILES |= {"view.js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_REST_FACTOR = 10
_PUBLISH_SECONDS = 2


class _Asked(BaseModel):
    focus: int = Field(0, ge=0)
    precision: float = Field(0.1, gt=0, le=1)


class _Answered(_Asked):
    plot: int = Field(ge=0)
    marks: list[tuple[FiniteFloat, FiniteFloat]] | None


class Server:
    def __init__(self, api: ReviewApi) -> None:
        self._api = api
        # The address holds a secret, which keeps out the other users of this machine.
        self._root = f"/{secrets.token_urlsafe(16)}/"
        self._reviewing, self._reading, self._publishing = map(ThreadPoolExecutor, (1, 1, 1))
        self._changed = asyncio.Event()

    async def serve(self, port: int, announce: Callable[[str], None]) -> None:
        """Run until the page is finished with or a signal comes. `announce` gets the address."""
        self._over = asyncio.Event()
        app = web.Application(middlewares=[self._guard])
        app.add_routes(
            [
                *(web.get(self._root + name, self._file) for name in _FILES),
                web.get(self._root + "queue", self._queue),
                web.get(self._root + "progress", self._progress),
                web.get(self._root + r"pictures/{plot:\d+}.jpg", self._picture),
                web.post(self._root + "answer", self._answer),
                web.post(self._root + "finish", self._finish),
            ]
        )
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
        await runner.setup()
        publisher = asyncio.create_task(self._keep_published())
        try:
            try:
                await web.TCPSite(runner, "127.0.0.1", port).start()
            except OSError as error:
                raise UsageError(f"--port {port}: {error.strerror}. Choose another.") from error
            with suppress(NotImplementedError):  # Windows has no such handlers
                for number in (signal.SIGINT, signal.SIGTERM):
                    asyncio.get_running_loop().add_signal_handler(number, self._over.set)
            announce(f"http://127.0.0.1:{runner.addresses[0][1]}{self._root}")
            await self._over.wait()
        finally:
            publisher.cancel()
            await runner.cleanup()
            for threads in (self._reviewing, self._publishing):
                threads.shutdown()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        own = f"http://{request.host}"
        local = request.host.partition(":")[0] in ("127.0.0.1", "localhost")
        site = request.headers.get("Sec-Fetch-Site", "none")
        from_elsewhere = site not in ("none", "same-origin") and request.path != self._root
        if not local or from_elsewhere or request.headers.get("Origin", own) != own:
            raise web.HTTPForbidden(text="This server answers only its own page.")
        try:
            response = await handler(request)
        except web.HTTPNotFound:
            response = web.Response(status=404, text="Open the whole address that was printed.")
        except ValidationError as error:
            response = web.Response(status=400, text=error.errors()[0]["msg"])
        except BirdsurveyError as error:
            response = web.Response(status=503 if error.exit_status == 1 else 409, text=str(error))
        response.headers.update(_HEADERS)
        return response

    async def _file(self, request: web.Request) -> web.Response:
        name = request.path.removeprefix(self._root)
        file = resources.files("birdsurvey.workbench") / "page" / (name or "index.html")
        return web.Response(text=file.read_text("utf-8"), content_type=_FILES[name])

    async def _queue(self, request: web.Request) -> web.Response:
        asked = _Asked.model_validate(dict(request.query))
        return web.json_response(await self._review(self._api.opening, asked.focus))

    async def _progress(self, request: web.Request) -> web.Response:
        asked = _Asked.model_validate(dict(request.query))
        progress = await self._review(self._api.progress, asked.focus, asked.precision)
        return web.json_response(progress)

    async def _picture(self, request: web.Request) -> web.Response:
        plot = int(request.match_info["plot"])
        picture = await _run(self._reading, self._api.picture, plot)
        return web.Response(body=picture, content_type="image/jpeg")

    async def _answer(self, request: web.Request) -> web.Response:
        given = _Answered.model_validate_json(await request.read())
        coming = await self._review(self._api.answer, given.plot, given.marks, given.focus)
        self._changed.set()
        return web.json_response(coming)

    async def _finish(self, _: web.Request) -> web.Response:
        self._over.set()
        return web.json_response({})

    async def _keep_published(self) -> None:
        """The totals follow the answers in the background, so that no plot waits for them."""
        took = 0.0
        while await self._changed.wait():
            # On a large result it takes seconds, in which the page answers more slowly.
            await asyncio.sleep(max(_PUBLISH_SECONDS, _REST_FACTOR * took))
            self._changed.clear()
            started = time.monotonic()
            try:
                await _run(self._publishing, self._api.publish)
            except StorageError as error:
                log.warning("The totals will be written later: %s", error)
                self._changed.set()
            took = time.monotonic() - started

    async def _review(self, action: Callable[..., T], *arguments: Any) -> T:
        return await _run(self._reviewing, action, *arguments)


async def _run(threads: ThreadPoolExecutor, action: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(threads, action, *arguments)
