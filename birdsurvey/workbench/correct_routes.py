"""The addresses of the step Correct."""

from contextlib import suppress
from typing import Any, Literal

from aiohttp import web
from pydantic import Field

from birdsurvey import storage
from birdsurvey.errors import BirdsurveyError
from birdsurvey.workbench.editing import edits
from birdsurvey.workbench.editing.gestures import Gesture, Name, Ring, shape_of
from birdsurvey.workbench.editing.polygons import Kind, PolygonFile, loaded
from birdsurvey.workbench.guard import asked
from birdsurvey.workbench.look_routes import InView, with_totals
from birdsurvey.workbench.looking.contents import Contents
from birdsurvey.workbench.open_result import RESULT, OpenResult

routes = web.RouteTableDef()


class _Edit(InView):
    revision: str = ""


class _Marked(Gesture, _Edit):
    view: str


class _Outlined(_Edit):
    polygons: Kind
    kind: Literal["draw", "load", "erase", "rename"]
    ring: Ring | None = None
    name: Name = ""
    index: int = Field(0, ge=0)
    was: str = ""
    """The name that the page showed for the polygon at `index`."""
    path: str = ""


@routes.post("/threshold")
async def _use_threshold(request: web.Request) -> web.Response:
    result, given = request[RESULT], await asked(request, _Edit)
    words = f"set the threshold to {given.threshold}"
    await edits.reset(result, words, lambda _: {"threshold": given.threshold})
    await _counted_again(result)
    return await with_totals(result, given, words)


@routes.post("/mark")
async def _mark(request: web.Request) -> web.Response:
    result, given = request[RESULT], await asked(request, _Marked)
    done = await edits.mark(result, given.view, given, given.revision)
    return await with_totals(result, given, done)


@routes.post("/{way:undo|redo}")
async def _take_back(request: web.Request) -> web.Response:
    result, given = request[RESULT], await asked(request, _Edit)
    done = await edits.take_back(result, given.revision, request.match_info["way"] == "redo")
    if any(result.pending.changes(name) for name in ("threshold", "exclude")):
        await _counted_again(result)
    return await with_totals(result, given, done)


@routes.post("/outline")
async def _outline(request: web.Request) -> web.Response:
    result, given = request[RESULT], await asked(request, _Outlined)

    def choose(contents: Contents) -> Any:
        if given.kind == "load":
            return loaded(contents, given.polygons, given.path)
        file = PolygonFile(result.path, contents, result.pending.options, given.polygons)
        if given.kind == "draw":
            view, sources = contents.view(given.view or ""), result.tiles.imagery.sources
            return file.with_drawn(view, shape_of(given.ring or []), given.name, sources)
        return file.changed(given.index, given.was, given.name if given.kind == "rename" else None)

    words = {
        "draw": f"drew “{given.name}”" + ", and left it out" * (given.polygons == "exclude"),
        "load": f"loaded {storage.name(given.path)}",
        "erase": f"removed the outline “{given.was}”",
        "rename": f"renamed “{given.was}” to “{given.name}”",
    }
    await edits.reset(result, words[given.kind], choose)
    if given.polygons == "exclude" and given.kind != "draw":
        await _counted_again(result)
    return await with_totals(result, given, words[given.kind])


async def _counted_again(result: OpenResult) -> None:
    """For a change that the birds in memory cannot follow. It is stored, whatever happens here."""
    with suppress(BirdsurveyError):  # The page hears of it from the result's state.
        await result.settle()
