"""`phenomot review`."""

import errno
import socket
import threading
import webbrowser
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from phenomot.cli.console import note, say
from phenomot.cli.report import renew_reports
from phenomot.errors import InputError, MissingExtraError

_USUAL_PORT = 8642


def review(
    out: Annotated[
        Path,
        typer.Argument(metavar="OUT", help="A folder that `phenomot track` or `label` wrote."),
    ],
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="P", help="Listen here. Default: a free port."),
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
    media: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Where the photos or videos are, if they have moved."),
    ] = None,
    export_doubts: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write the queue of doubts, and stop.")
    ] = None,
    export_truth: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the tracks as ground truth, and stop.")
    ] = None,
    export_labels: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write training labels, and stop.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Let an export replace files.")
    ] = False,
) -> None:
    """Check and correct tracks, draw regions, or label photos, on a local page."""
    from phenomot.experiment.edits.review_folders import folders_in

    folders_in(out)  # a wrong folder gets no address
    if media and not media.exists():
        raise InputError(f"{media}: no such file or folder. Check the path given for --media.")
    exports = {"doubts": export_doubts, "truth": export_truth, "labels": export_labels}
    if any(exports.values()):
        from phenomot.experiment.edits import Review

        for what, place in exports.items():
            if place:
                say(f"Wrote {Review(out, media).export(what, place, overwrite)}")
        return
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise MissingExtraError("The review page", "review")
    with _listen(port) as listener:
        # The socket already queues requests, so the slow imports can wait until this is said.
        say(address := f"http://127.0.0.1:{listener.getsockname()[1]}")
        note("Edits are saved as you make them. Press Ctrl+C to stop.")
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        _serve(out, media, listener)
    renew_reports(out)


def _serve(out: Path, media: Path | None, listener: socket.socket) -> None:
    from phenomot.experiment.edits import Review

    opened = Review(out, media)
    # The first table is read while the server is being imported.
    threading.Thread(target=opened.opens, args=[next(iter(opened.folders))], daemon=True).start()
    from phenomot.review.api import Api
    from phenomot.review.server import serve

    serve(Api(opened), listener)


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        cause = "is in use" if error.errno == errno.EADDRINUSE else "is not open to this user"
        raise InputError(
            f"Port {port} {cause}. Choose another with --port, or leave that out for a free one."
        ) from error
    # Connections inherit this. Without it, each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
