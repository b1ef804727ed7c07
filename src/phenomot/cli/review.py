"""`phenomot review`."""

import errno
import socket
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from phenomot.cli.console import note, say
from phenomot.cli.report import renew_reports
from phenomot.errors import InputError

_USUAL_PORT = 8642


def review(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT|OUT",
            help="With -o: a video, photos, or a folder of recordings. Without: a folder that "
            "`phenomot track` or `label` wrote.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option("-o", "--out", metavar="OUT", help="The folder for the results of INPUT."),
    ] = None,
    name_pattern: Annotated[
        str | None,
        typer.Option(metavar="PATTERN", help='How photos are named: "{sequence}_day{time}".'),
    ] = None,
    date_order: Annotated[
        str | None, typer.Option(metavar="dmy|mdy|ymd", help="For dates in names, if unclear.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, metavar="P", help=f"Listen here. By default {_USUAL_PORT}, if free."
        ),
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
    """Go from footage to answer in the browser; or check tracks, or label photos, there.

    With -o it opens on footage that has not been tracked yet.
    """
    exports = {"doubts": export_doubts, "truth": export_truth, "labels": export_labels}
    reading = {"name_pattern": name_pattern, "date_order": date_order}
    if out is not None:
        if media or any(exports.values()):
            raise InputError(f"--media and exports are for results. Run phenomot review {out}.")
        _set_up(path, out, reading, port, no_browser)
        return
    if any(reading.values()):
        raise InputError("--name-pattern and --date-order are for new footage. Add -o OUT.")
    _check_results(path)  # a wrong folder gets no address
    if media and not media.exists():
        raise InputError(f"{media}: no such file or folder. Check the path given for --media.")
    if any(exports.values()):
        from phenomot.experiment.edits import Review

        for what, place in exports.items():
            if place:
                say(f"Wrote {Review(path, media).export(what, place, overwrite)}")
        return
    # The socket already queues requests, so the slow imports can wait until the address is said.
    with _announced(port, no_browser) as listener:
        _serve_results(path, media, listener)
    renew_reports(path)


def _check_results(path: Path) -> None:
    from phenomot.experiment.edits.review_folders import corrected_of, folders_in

    try:
        first = folders_in(path)[0]
    except InputError as error:
        if not path.exists():
            raise
        raise InputError(f"{error} To track footage in the browser, add -o OUT.") from None
    if first.is_relative_to(copy := corrected_of(path.resolve())):
        note(f"{path} stays as it is. The corrected labels are in {copy}.")


def _set_up(
    footage: Path, out: Path, reading: dict[str, str | None], port: int | None, no_browser: bool
) -> None:
    from phenomot.review.setup.choices import SetupFolder

    setup = SetupFolder(footage, out, {name: value for name, value in reading.items() if value})
    with _announced(port, no_browser) as listener:
        from phenomot.review.setup.api import serve_setup

        serve_setup(setup, listener)
    renew_reports(out)


def _serve_results(out: Path, media: Path | None, listener: socket.socket) -> None:
    from phenomot.experiment.edits import Review

    opened = Review(out, media)
    # The first table is read while the server is being imported.
    threading.Thread(target=opened.opens, args=[next(iter(opened.folders))], daemon=True).start()
    from phenomot.review.server import serve_results

    serve_results(opened, listener)


@contextmanager
def _announced(port: int | None, no_browser: bool) -> Iterator[socket.socket]:
    """Yield a listening socket, whose address has been printed and opened."""
    with _listen(port) as listener:
        say(address := f"http://127.0.0.1:{listener.getsockname()[1]}")
        note("Changes are saved as you make them. Press Ctrl+C to stop.")
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        yield listener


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
