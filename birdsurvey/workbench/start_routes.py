"""The addresses that need no open result: the step Start, and the state of the whole."""

import asyncio
from typing import Any

from aiohttp import web
from pydantic import BaseModel, Field

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.imagery import find_images
from birdsurvey.settings import Settings
from birdsurvey.survey.destination import destinations
from birdsurvey.workbench.bench import BENCH
from birdsurvey.workbench.guard import asked
from birdsurvey.workbench.starting import recent
from birdsurvey.workbench.starting.folders import Wanted, listing
from birdsurvey.workbench.tasks import Task

routes = web.RouteTableDef()


class _Path(BaseModel):
    path: str = Field(pattern=r"^[^\x00]*$")


class _Folder(_Path):
    wanted: Wanted = "nothing"


class _Count(_Path):
    out: str = ""
    options: dict[str, str] = {}

    def settings(self) -> dict[str, Any]:
        given = {name: value.strip() for name, value in self.options.items() if value.strip()}
        return Settings.parse(**given).model_dump(mode="json", exclude_defaults=True)


@routes.get("/state")
async def _state(request: web.Request) -> web.Response:
    if request.app[BENCH].over.is_set():
        raise web.HTTPServiceUnavailable(text="birdsurvey is closing.")
    return web.json_response(request.app[BENCH].as_json())


@routes.get("/recent")
async def _recent(request: web.Request) -> web.Response:
    results = await asyncio.to_thread(recent.listed)
    return web.json_response({"results": results, "chosen": request.app[BENCH].chosen})


@routes.get("/folder")
async def _folder(request: web.Request) -> web.Response:
    given = await asked(request, _Folder)
    return web.json_response(await asyncio.to_thread(listing, given.path, given.wanted))


@routes.get("/files")
async def _files(request: web.Request) -> web.Response:
    """What can be told at once, without opening an image."""

    def look(path: str) -> dict[str, Any]:
        found = find_images([path])
        size = sum(file.size for file in found.files)
        facts = {"images": len(found.files), "bytes": size, "notes": found.notes}
        return facts | {"path": path, "name": storage.name(path), "out": next(destinations(path))}

    path = storage.absolute((await asked(request, _Path)).path)
    return web.json_response(await asyncio.to_thread(look, path))


@routes.post("/demo")
async def _demo(_: web.Request) -> web.Response:
    """Write the demo's files, and give what a count of them needs."""
    from birdsurvey.synthetic.demo import DATE, write_colony

    folder = storage.absolute("birdsurvey-demo")
    picture, areas, _birds = await asyncio.to_thread(write_colony, folder)
    options = {"areas": areas, "date": DATE}
    return web.json_response({"folder": folder, "picture": picture, "options": options})


@routes.post("/groups")
async def _groups(request: web.Request) -> web.Response:
    bench, given = request.app[BENCH], await asked(request, _Count)
    if bench.finding:
        bench.finding.stop()
    bench.finding = Task("find", inputs=[given.path], options=given.settings())
    return web.json_response(await asyncio.shield(bench.finding.outcome))


@routes.post("/count")
async def _count(request: web.Request) -> web.Response:
    bench, given = request.app[BENCH], await asked(request, _Count)
    if not given.out.strip():
        raise UsageError("Say which folder the result should be saved in.")
    await bench.count([given.path], storage.absolute(given.out.strip()), given.settings())
    return web.json_response(bench.as_json())


@routes.post("/stop")
async def _stop(request: web.Request) -> web.Response:
    bench = request.app[BENCH]
    if bench.counting and bench.is_counting:
        bench.counting.stop()
    return web.json_response(bench.as_json())


@routes.post("/open")
async def _open(request: web.Request) -> web.Response:
    path = storage.absolute((await asked(request, _Path)).path)
    return web.json_response({"key": (await request.app[BENCH].open(path)).key})


@routes.post("/quit")
async def _quit(request: web.Request) -> web.Response:
    bench = request.app[BENCH]
    if bench.result:
        await bench.result.settle(reload=False)
    bench.over.set()
    return web.json_response({})
