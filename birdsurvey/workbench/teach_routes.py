"""The addresses of the step Teach."""

import asyncio
import math
from typing import Any

import numpy as np
from aiohttp import web
from pydantic import BaseModel, Field, FiniteFloat

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.geometry import Window
from birdsurvey.imagery.masks import part
from birdsurvey.results.ground import Ground
from birdsurvey.results.pictures import colours_of, jpeg
from birdsurvey.results.survey import Survey, open_survey
from birdsurvey.workbench.editing.gestures import Name
from birdsurvey.workbench.guard import asked
from birdsurvey.workbench.looking.painting import blank
from birdsurvey.workbench.looking.pixels import Imagery
from birdsurvey.workbench.open_result import RESULT, OpenResult

routes = web.RouteTableDef()

_QUESTIONS = 12
_BIRDS_ACROSS, _LEAST_PX = 8, 64
"""All the pictures have one scale, where they can, since size tells a stone from a bird."""


class _Question(BaseModel):
    image: str
    x: FiniteFloat
    y: FiniteFloat
    size_px: float = Field(gt=0)


class _Pictured(_Question):
    side_px: int = Field(gt=0, le=8192)


class _Answer(_Question):
    answer: Name


class _Answers(BaseModel):
    answers: list[_Answer]


class _Class(BaseModel):
    name: Name = Field(min_length=1)
    left_out: bool | None = None
    scientific_name: Name | None = None


@routes.get("/questions")
async def _questions(request: web.Request) -> web.Response:
    def ask(survey: Survey) -> dict[str, Any]:
        table = survey.questions(_QUESTIONS)[list(_Question.model_fields)]
        sides = (2.5 * table["size_px"]).clip(lower=max(_BIRDS_ACROSS * usual_px, _LEAST_PX))
        rows = table.assign(side_px=sides.astype(int)).to_dict("records")
        return _taught(survey) | {"questions": rows}

    await request[RESULT].settle()
    usual_px = await request[RESULT].looking(lambda contents: contents.birds.usual_px or 0)
    return web.json_response(
        await asyncio.to_thread(lambda: ask(open_survey(request[RESULT].path)))
    )


@routes.get("/question.jpg")
async def _picture(request: web.Request) -> web.Response:
    result, question = request[RESULT], await asked(request, _Pictured)
    grounds = await result.looking(lambda contents: contents.grounds)
    if not (ground := next((at for at in grounds if at.name == question.image), None)):
        raise UsageError("That image is no longer in the count.")
    data = await asyncio.to_thread(_around, result.tiles.imagery, ground, question)
    return web.Response(body=data, content_type="image/jpeg")


@routes.post("/answers")
async def _answers(request: web.Request) -> web.Response:
    result, rows = request[RESULT], (await asked(request, _Answers)).model_dump()["answers"]
    return await _changed(result, lambda survey: survey.answer(rows or None, result.observer))


@routes.post("/take-back")
async def _take_back(request: web.Request) -> web.Response:
    result = request[RESULT]
    return await _changed(result, lambda survey: survey.take_back(observer=result.observer))


@routes.post("/class")
async def _class(request: web.Request) -> web.Response:
    result, given = request[RESULT], (await asked(request, _Class)).model_dump()
    return await _changed(result, lambda at: at.set_class(**given, observer=result.observer))


@routes.post("/learn")
async def _learn(request: web.Request) -> web.Response:
    result = request[RESULT]
    return web.json_response(await result.run("learn", observer=result.observer))


@routes.post("/stop-learning")
async def _stop(request: web.Request) -> web.Response:
    if (task := request[RESULT].task) and task.kind == "learn":
        task.stop()
    return web.json_response({})


@routes.get("/model.safetensors")
async def _model(request: web.Request) -> web.Response:
    path = storage.join(request[RESULT].path, "model.safetensors")
    return web.Response(body=await asyncio.to_thread(storage.read, path))


async def _changed(result: OpenResult, action: Any) -> web.Response:
    def change(survey: Survey) -> dict[str, int]:
        return {"before": survey.record.total, "after": action(survey).record.total}

    return web.json_response(await result.change(change))


def _taught(survey: Survey) -> dict[str, Any]:
    record, colours = survey.record, colours_of(survey.record)
    return {
        "classes": [each.model_dump() | {"colour": colours[each.name]} for each in record.classes],
        "answers": record.marked.answers if record.marked else 0,
        "learnt": record.learnt and record.learnt.message,
        "hasModel": bool(storage.stat(storage.join(survey.path, "model.safetensors"))),
    }


def _around(imagery: Imagery, ground: Ground, question: _Pictured) -> bytes:
    """A square with the candidate in its very middle, even at the edge of an image."""
    half = math.ceil(question.side_px / 2)
    x, y = np.divide((question.x, question.y), ground.to_stored).round().astype(int).tolist()
    square, rgb = Window(x - half, y - half, 2 * half, 2 * half), blank(2 * half, 2 * half)
    seen = square.grown(0, ground.width, ground.height)
    if min(seen.width, seen.height) > 0:
        rgb[part(seen, square)] = imagery.reduced(ground, seen, 1)
    return jpeg(rgb, 95)
