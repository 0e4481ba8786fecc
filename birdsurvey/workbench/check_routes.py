"""The addresses of the step Check. The server puts them under a result's `check/`."""

from aiohttp import web
from pydantic import BaseModel, Field

from birdsurvey.workbench.checking.api import ReviewApi, Said
from birdsurvey.workbench.open_result import RESULT

routes = web.RouteTableDef()


class _Asked(BaseModel):
    plot: int = Field(0, ge=0)
    part: int = Field(0, ge=0)
    focus: int = Field(0, ge=0)
    precision: float = Field(0.1, gt=0, le=1)


def _asked(request: web.Request) -> _Asked:
    return _Asked.model_validate({**request.query, **request.match_info})


@routes.get("/queue")
async def _queue(request: web.Request) -> web.Response:
    return web.json_response(await request[RESULT].review(ReviewApi.opening, _asked(request).focus))


@routes.get("/progress")
async def _progress(request: web.Request) -> web.Response:
    asked = _asked(request)
    progress = await request[RESULT].review(ReviewApi.progress, asked.focus, asked.precision)
    return web.json_response(progress)


@routes.get(r"/plots/{plot:\d+}")
async def _card(request: web.Request) -> web.Response:
    asked = _asked(request)
    return web.json_response(await request[RESULT].review(ReviewApi.card, asked.plot, asked.part))


@routes.get(r"/pictures/{plot:\d+}.jpg")
async def _picture(request: web.Request) -> web.Response:
    asked = _asked(request)
    picture = await request[RESULT].review_picture(ReviewApi.picture, asked.plot, asked.part)
    return web.Response(body=picture, content_type="image/jpeg")


@routes.post("/draft")
async def _draft(request: web.Request) -> web.Response:
    await request[RESULT].review(ReviewApi.draft, Said.model_validate_json(await request.read()))
    return web.json_response({})


@routes.post("/answer")
async def _answer(request: web.Request) -> web.Response:
    said, result = Said.model_validate_json(await request.read()), request[RESULT]
    receipt = await result.review(ReviewApi.answer, said)
    result.answered()
    return web.json_response(receipt)


@routes.post("/finish")
async def _finish(request: web.Request) -> web.Response:
    asked, result = _Asked.model_validate_json(await request.read()), request[RESULT]
    await result.settle()
    message = await result.review(ReviewApi.outcome, asked.focus)
    result.review_finished()
    return web.json_response({"message": message})
