"""What every request passes through: keeping other sites out, and turning errors into words."""

import logging
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError

from birdsurvey.errors import BirdsurveyError
from birdsurvey.terminal import printable

log = logging.getLogger(__name__)
Model = TypeVar("Model", bound=BaseModel)

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "frame-ancestors 'self'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    own = f"http://{request.host}"
    local = request.host.partition(":")[0] in ("127.0.0.1", "localhost")
    site = request.headers.get("Sec-Fetch-Site", "none")
    followed_a_link = request.method == "GET" and request.path.endswith("/")
    from_elsewhere = site not in ("none", "same-origin") and not followed_a_link
    if not local or from_elsewhere or request.headers.get("Origin", own) != own:
        raise web.HTTPForbidden(text="This server answers only its own page.")
    try:
        return await handler(request)
    except web.HTTPNotFound:
        return web.Response(status=404, text="Open the whole address that was printed.")
    except ValidationError as error:
        return web.Response(status=400, text=error.errors()[0]["msg"])
    except BirdsurveyError as error:
        status = 503 if error.exit_status == 1 else 409
        return web.Response(status=status, text=printable(str(error)))
    except (web.HTTPException, ConnectionError):
        raise
    except Exception as error:
        log.exception("A request failed.")
        return web.Response(status=500, text=f"birdsurvey met a fault of its own: {error!r}")


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


async def asked(request: web.Request, model: type[Model]) -> Model:
    """A request's query or its body, checked."""
    if request.method == "GET":
        return model.model_validate(dict(request.query))
    return model.model_validate_json(await request.read())
