"""The workbench's web server. It answers only its own pages, on this machine."""

import asyncio
import secrets
import signal
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from xstatic.pkg import leaflet

from birdsurvey.errors import UsageError
from birdsurvey.workbench import (
    check_routes,
    correct_routes,
    look_routes,
    report_routes,
    start_routes,
    teach_routes,
    trend_routes,
)
from birdsurvey.workbench.bench import BENCH, Bench
from birdsurvey.workbench.guard import add_headers, guard
from birdsurvey.workbench.open_result import RESULT

_HERE, _LEAFLET = Path(__file__).parent, Path(leaflet.BASE_DIR)
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_TYPES[".svg"] = "image/svg+xml"
_LONGEST_BODY = 1 << 22


class Server:
    """Every address is /SECRET/KEY/..., where KEY names a result, or is `start`."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        # The secret keeps out the other users of this machine.
        self._secret = secrets.token_urlsafe(16)
        app = web.Application(middlewares=[guard], client_max_size=_LONGEST_BODY)
        app[BENCH] = bench
        app.on_response_prepare.append(add_headers)
        library = {"leaflet.js": _LEAFLET / "leaflet-src.esm.js"}
        library["leaflet.css"] = _LEAFLET / "leaflet.css"
        pages = _files(_under(_HERE / "page") | library)
        self._mount(app, "", [*pages, *start_routes.routes, *trend_routes.routes])
        for step in (look_routes, correct_routes, teach_routes, report_routes):
            self._mount(app, "", step.routes, of_result=True)
        self._mount(app, "/check", check_routes.routes, of_result=True)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)

    async def start(self, port: int, if_free: int = 0) -> int:
        """Listen on `port`, or else on `if_free` or any other. Returns the one that it got."""
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, "127.0.0.1", port or if_free).start()
        except OSError as error:
            if port:
                raise UsageError(f"--port {port}: {error.strerror}. Choose another.") from error
            await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        with suppress(NotImplementedError, AttributeError):  # Windows has no such handlers
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self._bench.over.set)
        return int(self._runner.addresses[0][1])

    def address(self, step: str) -> str:
        key = self._bench.result.key if self._bench.result else "start"
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}/{self._secret}/{key}/#{step}"

    async def stop(self) -> None:
        await self._runner.cleanup()

    def _mount(
        self, app: web.Application, prefix: str, routes: Iterable[Any], of_result: bool = False
    ) -> None:
        for route in routes:
            path = f"/{self._secret}/{{key}}{prefix}{route.path}"
            app.router.add_route(route.method, path, self._served(route.handler, of_result))

    def _served(self, handler: Handler, of_result: bool) -> Callable[[web.Request], Any]:
        async def serve(request: web.Request) -> web.StreamResponse:
            self._bench.asked_at, result = time.monotonic(), self._bench.result
            if of_result:
                if not result or result.key != request.match_info["key"]:
                    raise web.HTTPGone(text="This result is no longer open. Open it from Start.")
                request[RESULT] = result
            return await handler(request)

        return serve


def _under(folder: Path) -> dict[str, Path]:
    files = (file for file in folder.rglob("*") if file.suffix in _TYPES)
    return {file.relative_to(folder).as_posix().removesuffix("index.html"): file for file in files}


def _files(files: Mapping[str, Path]) -> list[web.RouteDef]:
    def route(name: str, file: Path) -> web.RouteDef:
        async def send(_: web.Request) -> web.Response:
            kind = _TYPES[file.suffix]
            return web.Response(body=file.read_bytes(), content_type=kind, charset="utf-8")

        return web.get(f"/{name}", send)

    return [route(*each) for each in files.items()]
