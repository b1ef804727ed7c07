"""The web server: the pages' files, and their requests as calls of methods."""

import mimetypes
import signal
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from socket import socket
from typing import TYPE_CHECKING, Any

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route, Router
from starlette.staticfiles import StaticFiles

from phenomot.corrections.log import ConflictError
from phenomot.errors import PhenomotError, explain
from phenomot.review.arguments import checked
from phenomot.review.guard import Guard

if TYPE_CHECKING:  # slow to import, and the set-up page does without it
    from phenomot.experiment.edits import Review

PAGE = Path(__file__).parent / "page"


def serve(routes: Sequence[BaseRoute], listener: socket) -> None:
    """Answer some routes, and give out the pages' own files, until interrupted."""
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say otherwise
    app = Guard(Starlette(routes=[*routes, Mount("/", StaticFiles(directory=PAGE, html=True))]))
    config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")
    # Uvicorn raises the signal again once it has stopped, which must not end us before the saving.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def serve_results(review: "Review", listener: socket) -> None:
    """Serve the review page alone."""
    with reviewing(review) as requests:
        serve([Mount("/api", requests)], listener)


@contextmanager
def reviewing(review: "Review") -> Iterator[Router]:
    """Yield the requests of the review page, and then write the tables that are behind."""
    from phenomot.review.api import READS, WRITES, Api

    api = Api(review)
    api.worker.start()
    try:
        yield requests_of(api, READS, WRITES)
    finally:
        api.worker.finish()


def requests_of(api: object, reads: Sequence[str], writes: Sequence[str]) -> Router:
    """Return a route for each of some methods: GET for `reads`, and POST for `writes`.

    A method takes checked values, and returns JSON, the bytes of a JPEG, or a whole response.
    """
    return Router(
        [
            Route(f"/{name}", _endpoint(checked(getattr(api, name))), methods=[method])
            for method, names in (("GET", reads), ("POST", writes))
            for name in names
        ]
    )


def refusal(error: PhenomotError | OSError) -> Response:
    """Return the answer to a request that could not be met."""
    # The pages tell a change that is refused from one that could not be stored.
    status = 507 if isinstance(error.__cause__ or error, OSError) else 400
    status = 409 if isinstance(error, ConflictError) else status
    return JSONResponse({"error": explain(error, "review")}, status)


def _endpoint(answer: Callable[..., Any]) -> Callable[[Request], Awaitable[Response]]:
    def respond(given: dict[str, Any]) -> Response:
        content = answer(**given)
        if isinstance(content, bytes):
            return Response(content, media_type="image/jpeg")
        return content if isinstance(content, Response) else JSONResponse(content)

    async def endpoint(request: Request) -> Response:
        try:
            given = dict(await request.json() if request.method == "POST" else request.query_params)
        except (ValueError, TypeError):
            return JSONResponse({"error": "The request is not a JSON object."}, 400)
        try:
            return await run_in_threadpool(respond, given)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
            return JSONResponse({"error": cause}, 400)
        except (PhenomotError, OSError) as error:
            return refusal(error)

    return endpoint
