"""The requests of the set-up page, and its place beside the review page on one server."""

import base64
import io
import threading
import zipfile
from contextlib import ExitStack, suppress
from socket import socket
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from phenomot import traits
from phenomot.corrections.log import ConflictError
from phenomot.errors import InputError, PhenomotError, explain
from phenomot.experiment.edits.review_folders import folders_in
from phenomot.review import server
from phenomot.review.setup import suggestions
from phenomot.review.setup.choices import Choices, SetupFolder
from phenomot.review.setup.preview import Preview
from phenomot.review.setup.runs import Runs, current_report
from phenomot.review.setup.stills import open_recording

Json = dict[str, Any]
#: The methods of `SetupApi` that answer GET and POST at /setup/api/<method>.
READS = (
    *("state", "pulse", "footage", "picture", "found", "suggestions"),
    *("results", "file", "tables", "report"),
)
WRITES = ("choose", "sheet", "run", "cancel")
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LARGEST_SHEET = 20_000_000  # characters of base 64


def serve_setup(setup: SetupFolder, listener: socket) -> None:
    """Serve the set-up page at /setup/, and the review page once there are results."""
    api = SetupApi(setup)
    # The first recording is opened while the browser starts.
    threading.Thread(target=api.guess_subject, daemon=True).start()
    routes = [
        Route("/", RedirectResponse("setup/")),
        Mount("/setup/api", server.requests_of(api, READS, WRITES)),
        Mount("/api", api.review),
    ]
    try:
        server.serve(routes, listener)
    finally:
        api.close()


class SetupApi:
    """One set-up. `name` is always that of a recording, and `step` a position in its clock."""

    def __init__(self, setup: SetupFolder) -> None:
        self.review = _LatestReview(setup)
        self._setup = setup
        self._preview = Preview(setup)
        self._runs = Runs(setup)
        self._changing, self._reporting = threading.Lock(), threading.Lock()

    def state(self) -> Json:
        """Describe the recordings, and what has been chosen."""
        self.guess_subject()
        setup, saved = self._setup, self._setup.read()
        sheet = saved.settings.files.get("samples")
        return {
            "title": setup.footage.name,
            "out": str(setup.out),
            "file": str(setup.path),
            "recordings": [name for name, one in setup.recordings.items() if one.media],
            "revision": saved.revision,
            "choices": saved.choices.model_dump(),
            "sheet": sheet and sheet.name,
        }

    def pulse(self, name: str) -> Json:
        """Say whether the set-up has changed, and how far a recording's detector is."""
        if name not in self._setup.recordings:
            raise InputError(f"{self._setup.footage}: has no recording '{name}'.")
        return self._preview.status(name) | {"revision": self._setup.read().revision}

    def footage(self, name: str) -> Json:
        return self._preview.stills(name).described()

    def picture(self, name: str, step: int) -> bytes:
        return self._preview.stills(name).jpeg(step)

    def found(self, name: str, step: int) -> Json:
        return self._preview.found(name, step, learn=not self._runs.is_running)

    def suggestions(self, name: str) -> Json:
        """Return the pots or arenas that a recording shows, as the entries of a regions file."""
        stills, settings = self._preview.stills(name), self._setup.read().settings
        if settings.subject in traits.GROWING:
            last = len(stills.frames) - 1
            plants = stills.glance.green(stills.pixels(last)).boxes
            if settings.subject == "plants":
                found = self._preview.found(name, last, learn=False)["objects"]
                plants = np.reshape([one["box"] for one in found], (-1, 4))
            return {"regions": suggestions.pots_around(plants)}
        with open_recording(self._setup.recordings[name], settings) as frames:
            return {"regions": suggestions.wells_in(frames.section(*settings.span), stills.glance)}

    def choose(self, revision: str, choices: Choices) -> Json:
        """Replace the choices, which are on disk before this answers."""
        with self._changing:
            self._check_idle()
            self._setup.write(revision, choices)
        return self.state()

    def sheet(
        self,
        revision: str,
        name: str = "",
        content: Annotated[str, Field(max_length=_LARGEST_SHEET)] | None = None,
    ) -> Json:
        """Take the file `name` of the user's as the sample sheet, in base 64; or have none."""
        try:
            decoded = None if content is None else base64.b64decode(content, validate=True)
        except ValueError:
            raise InputError("The sample sheet was not sent as base 64.") from None
        with self._changing:
            self._check_idle()
            problems = self._setup.write_sheet(revision, name, decoded)
        return self.state() | {"problems": problems}

    def run(self, revision: str) -> Json:
        with self._changing:
            self._check_idle()
            self._preview.rest()
            self.review.close()
            self._runs.start(revision)
        return self.results()

    def cancel(self) -> Json:
        self._runs.cancel()
        return self.results()

    def results(self) -> Json:
        return self._runs.described()

    def file(self, path: str) -> Response:
        """Give out one of the tables or pictures that `results` lists."""
        self.review.save()
        results, out = self.results(), self._setup.out
        pictures = [one.get("picture") for one in results["recordings"]]
        tables = [name for one in results["recordings"] for name in one.get("tables", ())]
        if path not in (*pictures, *tables, *results["tables"]) or not self._is_in_out(path):
            raise InputError(f"{out}: has no result '{path}'.")
        return FileResponse(out / path, filename=None if path in pictures else (out / path).name)

    def tables(self) -> Response:
        """Give out the tables of all recordings as one ZIP file."""
        self.review.save()
        with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for path in filter(self._is_in_out, self.results()["tables"]):
                archive.write(self._setup.out / path, path)
        headers = {"Content-Disposition": 'attachment; filename="tables.zip"'}
        return Response(content.getvalue(), headers=headers, media_type="application/zip")

    def report(self, download: bool = False) -> Response:
        """Give out the report, with every answer to a doubt in it."""
        try:
            self.review.save()
            with self._reporting:
                page = current_report(self._setup.out)
        except (PhenomotError, OSError) as error:  # it is read in a tab of its own
            return PlainTextResponse(explain(error, self._setup.out), 400)
        if not self._is_in_out(page.name):
            raise InputError(f"{page}: is a link to another place. Open it from there.")
        headers = {"Content-Security-Policy": _REPORT_POLICY}
        return FileResponse(page, headers=headers, filename=page.name if download else None)

    def guess_subject(self) -> None:
        """Choose a subject from the first recording that can be read, unless there is one."""
        with self._changing, suppress(PhenomotError, OSError):  # the page's requests will say why
            saved = self._setup.read()
            for name in self._setup.recordings if saved.settings.subject is None else ():
                with suppress(PhenomotError):
                    subject = suggestions.subject_of(self._preview.stills(name))
                    options = saved.choices.options.model_copy(update={"subject": subject})
                    choices = saved.choices.model_copy(update={"options": options})
                    self._setup.write(saved.revision, choices)
                    return

    def close(self) -> None:
        """Stop all work, and write the tables that are behind."""
        self._preview.close()
        self._runs.cancel()
        self.review.close()

    def _check_idle(self) -> None:
        if self._runs.is_running:
            raise ConflictError("A run is using this set-up. Wait for it, or cancel it.")

    def _is_in_out(self, path: str) -> bool:
        return (self._setup.out / path).resolve().is_relative_to(self._setup.out)


class _LatestReview:
    """The requests of the review page, for whichever results there are by now."""

    def __init__(self, setup: SetupFolder) -> None:
        self._out = setup.out
        self._lock = threading.RLock()
        self._open = ExitStack()
        self._opened: tuple[Any, ASGIApp] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Each page starts by asking for the run, and finds what has been tracked since the last.
        requests = await run_in_threadpool(self._requests, scope["path"].endswith("/run"))
        await requests(scope, receive, send)

    def save(self) -> None:
        """Bring the tables up to date with the edits."""
        with self._lock:
            if self._opened:
                self._opened[0].save()

    def close(self) -> None:
        """Write what is still to be written. The next request opens the results again."""
        with self._lock:
            self._opened = None
            self._open.close()

    def _requests(self, afresh: bool) -> ASGIApp:
        from phenomot.experiment.edits import Review  # slow to import

        with self._lock:
            try:
                known = set(self._opened[0].folders.values()) if self._opened else None
                if self._opened is None or (afresh and known != set(folders_in(self._out))):
                    self.close()
                    review = Review(self._out)
                    self._opened = review, self._open.enter_context(server.reviewing(review))
                return self._opened[1]
            except (PhenomotError, OSError) as error:
                return server.refusal(error)
