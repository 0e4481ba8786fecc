"""The addresses of the page that compares years."""

import asyncio
import itertools
from typing import Any

from aiohttp import web
from pydantic import BaseModel, Field

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.workbench.bench import BENCH, Bench
from birdsurvey.workbench.guard import asked
from birdsurvey.workbench.open_result import key_of
from birdsurvey.workbench.report_routes import stored_page

routes = web.RouteTableDef()


class _Wanted(BaseModel):
    inputs: list[str] = Field(min_length=1)
    dates: dict[str, str] = {}
    out: str = ""
    same_method: bool = False


class _Path(BaseModel):
    path: str


@routes.post("/trend")
async def _make(request: web.Request) -> web.Response:
    bench, given = request.app[BENCH], await asked(request, _Wanted)
    if bench.result:
        await bench.result.settle()

    def make() -> dict[str, Any]:
        from birdsurvey.trends.job import trend
        from birdsurvey.trends.visits import UndatedError

        dates = {path: day for path, day in given.dates.items() if day and path in given.inputs}
        try:
            out = given.out or _free_folder()
            return _shown(
                bench, trend(given.inputs, out, dates=dates, same_method=given.same_method)
            )
        except UndatedError as error:
            return {"undated": error.result}

    return web.json_response(await asyncio.to_thread(make))


@routes.post("/open-trend")
async def _open(request: web.Request) -> web.Response:
    from birdsurvey.trends.job import open_trend

    made = await asyncio.to_thread(open_trend, (await asked(request, _Path)).path)
    return web.json_response(_shown(request.app[BENCH], made))


@routes.get("/trends/{trend}/trend.html")
async def _page(request: web.Request) -> web.Response:
    if not (page := request.app[BENCH].trends.get(request.match_info["trend"])):
        raise UsageError("That trend is not open. Open it again.")
    return await stored_page(page)


def _shown(bench: Bench, made: Any) -> dict[str, Any]:
    bench.trends[key := key_of(made.path)] = made.page
    return {"page": f"trends/{key}/trend.html", "path": made.path, "inputs": made.inputs}


def _free_folder() -> str:
    names = (f"trend-{number}" if number > 1 else "trend" for number in itertools.count(1))
    folders = map(storage.absolute, names)
    return next(at for at in folders if not (storage.stat(at) or any(storage.list_folder(at))))
