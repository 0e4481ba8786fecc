"""The workbench's web server. It answers only its own pages, on this machine."""

import asyncio
import secrets
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from birdsurvey.errors import BirdsurveyError, UsageError
from birdsurvey.workbench import review_routes
from birdsurvey.workbench.open_result import RESULT, OpenResult
from birdsurvey.workbench.review_api import ReviewApi

_HERE = Path(__file__).parent
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Server:
    def __init__(self, api: ReviewApi) -> None:
        self._api = api
        # The address holds a secret, which keeps out the other users of this machine.
        self._root = f"/{secrets.token_urlsafe(16)}/"

    async def serve(self, port: int, announce: Callable[[str], None]) -> None:
        """Run until the page is finished with or a signal comes. `announce` gets the address."""
        over = asyncio.Event()
        self._result = OpenResult(self._api, over.set)
        app, check = web.Application(middlewares=[self._guard]), web.Application()
        check.add_routes([*review_routes.routes, *_files("/", _HERE / "review_page")])
        app.add_routes(_files(self._root, _HERE / "page"))
        app.add_subapp(f"{self._root}check", check)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, "127.0.0.1", port).start()
            except OSError as error:
                raise UsageError(f"--port {port}: {error.strerror}. Choose another.") from error
            with suppress(NotImplementedError, AttributeError):  # Windows has no such handlers
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                    asyncio.get_running_loop().add_signal_handler(number, over.set)
            announce(f"http://127.0.0.1:{runner.addresses[0][1]}{self._root}#check")
            await over.wait()
        finally:
            await runner.cleanup()
            self._result.close()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        own = f"http://{request.host}"
        local = request.host.partition(":")[0] in ("127.0.0.1", "localhost")
        site = request.headers.get("Sec-Fetch-Site", "none")
        from_elsewhere = site not in ("none", "same-origin") and request.path != self._root
        if not local or from_elsewhere or request.headers.get("Origin", own) != own:
            raise web.HTTPForbidden(text="This server answers only its own page.")
        request[RESULT] = self._result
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


def _files(prefix: str, folder: Path) -> list[web.RouteDef]:
    """A route for each file of a page."""

    def route(file: Path) -> web.RouteDef:
        async def send(_: web.Request) -> web.Response:
            return web.Response(text=file.read_text("utf-8"), content_type=_TYPES[file.suffix])

        return web.get(
            prefix + file.relative_to(folder).as_posix().removesuffix("index.html"), send
        )

    return [route(file) for file in folder.rglob("*") if file.suffix in _TYPES]
