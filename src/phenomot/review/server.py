"""The web server: the page's files, and the requests of api.py."""

import mimetypes
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from socket import socket
from typing import Any

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from phenomot.corrections.log import ConflictError
from phenomot.errors import PhenomotError, explain
from phenomot.review.api import READS, WRITES, Api, checked
from phenomot.review.guard import Guard

PAGE = Path(__file__).parent / "page"


def application(api: Api) -> ASGIApp:
    """Return the ASGI application. No request names a file outside the page's own."""
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say otherwise
    routes = [
        Route(f"/api/{name}", _endpoint(checked(getattr(api, name))), methods=[method])
        for method, names in (("GET", READS), ("POST", WRITES))
        for name in names
    ]
    return Guard(Starlette(routes=[*routes, Mount("/", StaticFiles(directory=PAGE, html=True))]))


def _endpoint(answer: Callable[..., Any]) -> Callable[[Request], Awaitable[Response]]:
    def respond(given: dict[str, Any]) -> Response:
        content = answer(**given)
        if isinstance(content, bytes):
            return Response(content, media_type="image/jpeg")
        return JSONResponse(content)

    async def endpoint(request: Request) -> Response:
        try:
            given = dict(await request.json() if request.method == "POST" else request.query_params)
        except (ValueError, TypeError):
            return JSONResponse({"error": "The request is not a JSON object."}, 400)
        try:
            return await run_in_threadpool(respond, given)
        except ValidationError as error:
            first = error.errors()[0]
            status, cause = 400, f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
        except (PhenomotError, OSError) as error:
            status, cause = (
                409 if isinstance(error, ConflictError) else 400,
                explain(error, "review"),
            )
        return JSONResponse({"error": cause}, status)

    return endpoint


def serve(api: Api, listener: socket) -> None:
    """Answer on a listening socket until interrupted, then write the tables that are behind."""
    config = uvicorn.Config(application(api), log_level="warning", lifespan="off", ws="none")
    # Uvicorn raises the signal again once it has stopped, which must not end us before the saving.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    api.worker.start()
    try:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
    finally:
        api.worker.finish()
