"""The addresses of the step Report: the report itself, and the exports."""

import asyncio
import json
import tempfile
from pathlib import Path
from typing import Any

from aiohttp import web
from pydantic import BaseModel

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.results.survey import open_survey
from birdsurvey.workbench.guard import asked
from birdsurvey.workbench.open_result import RESULT

routes = web.RouteTableDef()

_NO_SCRIPTS = (
    "sandbox allow-modals; default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'self'"
)


class _Export(BaseModel):
    suffix: str
    options: dict[str, str] = {}


async def stored_page(path: str) -> web.Response:
    """A page from a folder, which may have come from anybody, and so may do nothing but show."""
    body = await asyncio.to_thread(storage.read, path)
    headers = {"Content-Security-Policy": _NO_SCRIPTS, "Referrer-Policy": "no-referrer"}
    return web.Response(body=body, content_type="text/html", charset="utf-8", headers=headers)


@routes.post("/settle")
async def _settle(request: web.Request) -> web.Response:
    await request[RESULT].settle()
    return web.json_response({})


@routes.post("/drop-pending")
async def _drop_pending(request: web.Request) -> web.Response:
    await request[RESULT].drop_pending()
    return web.json_response({})


@routes.get("/report.html")
async def _report(request: web.Request) -> web.Response:
    await request[RESULT].settle()
    return await stored_page(storage.join(request[RESULT].path, "report.html"))


@routes.get("/formats")
async def _formats(_: web.Request) -> web.Response:
    from birdsurvey.results.exports import write

    return web.json_response(write.FORMATS)


@routes.post("/export")
async def _export(request: web.Request) -> web.StreamResponse:
    """The file, with what the user should know of it in a header."""
    result, given = request[RESULT], await asked(request, _Export)
    if given.suffix in (".jpg", ".png") and result.moved_to:
        given.options["images"] = result.moved_to
    await result.settle()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"{storage.name(result.path)}{given.suffix}")
        async with result.turn:
            notes = await asyncio.to_thread(_written, result.path, file, given)
        response = web.StreamResponse(headers={"X-Notes": json.dumps(notes)})
        response.content_type = "application/octet-stream"
        await response.prepare(request)
        with file.open("rb") as made:
            while chunk := made.read(1 << 20):
                await response.write(chunk)
    return response


def _written(result: str, file: Path, given: _Export) -> Any:
    from birdsurvey.results.exports import write
    from birdsurvey.results.exports.options import Options

    if given.suffix not in write.FORMATS:
        raise UsageError("There is no such kind of export.")
    options = {name: value.strip() for name, value in given.options.items() if value.strip()}
    return write.export(open_survey(result), file, Options.parse(**options))
