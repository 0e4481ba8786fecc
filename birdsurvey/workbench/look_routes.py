"""The addresses of the step Look, and the totals that Correct answers with too."""

import asyncio
from contextlib import suppress
from typing import Any

import shapely
from aiohttp import web
from pydantic import BaseModel, Field, FiniteFloat

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery import read_polygons
from birdsurvey.results.areas import names_from
from birdsurvey.workbench.editing import edits
from birdsurvey.workbench.editing.history import History
from birdsurvey.workbench.editing.polygons import laid
from birdsurvey.workbench.guard import asked
from birdsurvey.workbench.looking.backdrop import backdrop, backdrop_step
from birdsurvey.workbench.looking.contents import Contents
from birdsurvey.workbench.looking.dots import dots_in
from birdsurvey.workbench.looking.outlines import outlines
from birdsurvey.workbench.looking.tally import Tally
from birdsurvey.workbench.looking.tiles import QUICK_PIXELS, Tile, UnwantedError
from birdsurvey.workbench.looking.totals import Json, totals
from birdsurvey.workbench.looking.views import View
from birdsurvey.workbench.open_result import RESULT, OpenResult

routes = web.RouteTableDef()

_TILE_WAIT_SECONDS = 0.5


class InView(BaseModel):
    view: str | None = None
    threshold: float | None = Field(None, ge=0, le=1)


class _Window(InView):
    view: str
    left: FiniteFloat
    top: FiniteFloat
    width: FiniteFloat = Field(gt=0, le=1e9)
    height: FiniteFloat = Field(gt=0, le=1e9)
    scale: FiniteFloat = Field(gt=0)


class _Folder(BaseModel):
    path: str = Field(min_length=1)


@routes.get("/views")
async def _views(request: web.Request) -> web.Response:
    def listed(contents: Contents) -> Json:
        record = contents.record
        return {
            "views": [_of_view(contents, view) for view in contents.views.values()],
            "notes": [*(each.error for each in record.failures), *record.notes],
            "failed": record.images.failed,
        }

    return web.json_response(await request[RESULT].looking(listed))


def _of_view(contents: Contents, view: View) -> Json:
    taken_at = contents.taken_at[view.members[0].ground.name]
    return {
        "key": view.key,
        "name": view.name,
        "width": view.width,
        "height": view.height,
        "images": len(view.members),
        "isPart": view.is_part,
        "takenAt": taken_at and taken_at.isoformat(" ", "minutes"),
        "camera": contents.cameras[view.members[0].ground.name],
        "backdropStep": backdrop_step(view) if view.width * view.height > QUICK_PIXELS / 8 else 0,
        "count": sum(contents.tally.of(at.ground.id).count for at in view.members),
    }


@routes.get(r"/views/{view}/{level:\d\d?}/{column:\d{1,9}}/{row:\d{1,9}}.jpg")
async def _tile(request: web.Request) -> web.Response:
    """202 means that it is being made: ask again."""
    result, view = request[RESULT], await _view(request)
    tile = Tile(*(int(request.match_info[name]) for name in Tile._fields))
    if not tile.is_in(view):
        raise UsageError("That lies off the picture.")
    making = asyncio.wrap_future(result.tiles.ask(view, tile))
    making.add_done_callback(lambda over: over.exception())
    with suppress(TimeoutError, UnwantedError):
        data = await asyncio.wait_for(asyncio.shield(making), _TILE_WAIT_SECONDS)
        return web.Response(body=data, content_type="image/jpeg")
    return web.Response(status=202)


@routes.get("/views/{view}/backdrop.jpg")
async def _backdrop(request: web.Request) -> web.Response:
    data = await asyncio.to_thread(backdrop, request[RESULT].path, await _view(request))
    return web.Response(body=data, content_type="image/jpeg", status=200 if data else 204)


@routes.get("/views/{view}/outlines")
async def _outlines(request: web.Request) -> web.Response:
    result, view = request[RESULT], await _view(request)
    whole, options = await result.marking(History.whole_ground), result.pending.options

    def drawn(contents: Contents) -> Json:
        left_out = []
        with suppress(UsageError):  # The file may have gone since the count.
            if options["exclude"]:
                polygons = read_polygons(options["exclude"])
                names = names_from(polygons, None)
                found = outlines(view, laid(contents, polygons))
                left_out = [each | {"name": names[each["index"]]} for each in found]
        seen = {at.ground.id: {0: at.ground.seen} for at in view.members}
        all_seen = shapely.area([at.ground.seen for at in view.members]).all()
        return {
            "areas": outlines(view, contents.tally.shapes.areas),
            "leftOut": left_out,
            "whole": outlines(view, whole),
            "counted": outlines(view, seen)
            if view.is_part or options["within"] or not all_seen
            else None,
            "pixelMetres": view.pixel_m,
        }

    return web.json_response(await result.looking(drawn))


@routes.get("/dots")
async def _dots(request: web.Request) -> web.Response:
    at = await asked(request, _Window)
    bounds = at.left, at.top, at.left + at.width, at.top + at.height

    trial = None if at.threshold is None else await _trial(request[RESULT])

    def found(contents: Contents) -> Json:
        return dots_in(contents.view(at.view), _tally(contents, trial, at), bounds, at.scale)

    return web.json_response(await request[RESULT].looking(found))


@routes.get("/totals")
async def _totals(request: web.Request) -> web.Response:
    given = await asked(request, InView)
    trial = None if given.threshold is None else await _trial(request[RESULT])
    return await with_totals(request[RESULT], given, trial=trial)


@routes.get("/threshold")
async def _threshold(request: web.Request) -> web.Response:
    await request[RESULT].settle()
    return web.json_response({"threshold": (await _trial(request[RESULT])).threshold})


@routes.post("/images")
async def _images(request: web.Request) -> web.Response:
    await request[RESULT].find_images_in(storage.absolute((await asked(request, _Folder)).path))
    return web.json_response({})


async def _view(request: web.Request) -> View:
    return await request[RESULT].looking(Contents.view, request.match_info["view"])


async def _trial(result: OpenResult) -> Any:
    from birdsurvey.workbench.looking.trial import Trial

    revision, contents = await edits.revision(result), await result.looking(lambda own: own)
    if not contents.trial or contents.trial[0] != revision:
        making = asyncio.to_thread(Trial, result.path, contents.birds)
        contents.trial = revision, asyncio.ensure_future(making)
    return await contents.trial[1]


def _tally(contents: Contents, trial: Any, given: InView) -> Tally:
    return Tally(trial.birds, contents.tally.shapes, given.threshold) if trial else contents.tally


async def with_totals(
    result: OpenResult, given: InView, done: str = "", trial: Any = None
) -> web.Response:
    def counted(contents: Contents) -> Json:
        return totals(
            contents, _tally(contents, trial, given), contents.views.get(given.view or "")
        )

    def steps(history: History) -> Json:
        return {
            "undo": history.done[-1].words if history.done else None,
            "redo": history.undone[-1].words if history.undone else None,
        }

    facts = {"stamp": result.stamp, "revision": await edits.revision(result), "done": done}
    return web.json_response(facts | await result.looking(counted) | await result.marking(steps))
