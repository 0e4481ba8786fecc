"""The review's addresses. The server puts them, and `review_page/`, under a result's `check/`."""

from aiohttp import web
from pydantic import BaseModel, Field, FiniteFloat

from birdsurvey.workbench.open_result import RESULT
from birdsurvey.workbench.review_api import ReviewApi

routes = web.RouteTableDef()


class _Asked(BaseModel):
    focus: int = Field(0, ge=0)
    precision: float = Field(0.1, gt=0, le=1)


class _Answered(_Asked):
    plot: int = Field(ge=0)
    marks: list[tuple[FiniteFloat, FiniteFloat]] | None


@routes.get("/queue")
async def _queue(request: web.Request) -> web.Response:
    asked = _Asked.model_validate(dict(request.query))
    return web.json_response(await request[RESULT].review(ReviewApi.opening, asked.focus))


@routes.get("/progress")
async def _progress(request: web.Request) -> web.Response:
    asked = _Asked.model_validate(dict(request.query))
    progress = await request[RESULT].review(ReviewApi.progress, asked.focus, asked.precision)
    return web.json_response(progress)


@routes.get(r"/pictures/{plot:\d+}.jpg")
async def _picture(request: web.Request) -> web.Response:
    plot = int(request.match_info["plot"])
    picture = await request[RESULT].review_picture(ReviewApi.picture, plot)
    return web.Response(body=picture, content_type="image/jpeg")


@routes.post("/answer")
async def _answer(request: web.Request) -> web.Response:
    given, result = _Answered.model_validate_json(await request.read()), request[RESULT]
    coming = await result.review(ReviewApi.answer, given.plot, given.marks, given.focus)
    result.answered()
    return web.json_response(coming)


@routes.post("/finish")
async def _finish(request: web.Request) -> web.Response:
    await request[RESULT].publish()
    request[RESULT].review_finished()
    return web.json_response({})
