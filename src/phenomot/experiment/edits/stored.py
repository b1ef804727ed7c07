"""Keeps a sequence's result files in step with its log."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from phenomot import formats
from phenomot.corrections.log import FOLDER, LOG, NOTE, Log, note_of
from phenomot.data import Detections
from phenomot.errors import PhenomotWarning
from phenomot.experiment.results import TRACKS, Result

BASE = "base.parquet"


class Home(Protocol):
    """Where a table under review comes from, and where it goes when it has been edited."""

    folder: Path

    def open(self) -> Detections:
        """Return the table that edits start from."""

    def shown(self) -> str | None:
        """Return the digest of the edits that the files hold."""

    def write(self, table: Detections) -> None:
        """Replace the files."""

    def is_replaced(self) -> bool:
        """Return whether another program has replaced the files since `open`."""

    def solve(self) -> None:
        """Make a new starting table, around the edits in force."""


class Stored:
    """The home of a sequence's results.

    Before the files are first rewritten, the table as the tracker left it is copied beside the log.
    Edits are replayed on that copy, which is why undoing them brings back the same bytes.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def open(self) -> Detections:
        self.result = Result.open(self.folder)
        self._seen = self._stamp()
        note, copy = note_of(self.result.record["found"]), self.folder / FOLDER / BASE
        self._copied = note.get("shown") != note.get("solved") and copy.is_file()
        self._base = formats.read(copy, "parquet") if self._copied else self.result.tracks()
        return self._base

    def shown(self) -> str | None:
        return note_of(self.result.record["found"]).get("shown")

    def write(self, table: Detections) -> None:
        from phenomot.experiment.results import rewrite

        if not self._copied:
            formats.write(self._base, self.folder / FOLDER / BASE)
            self._copied = True
        self.result = rewrite(self.result, table)
        self._seen = self._stamp()

    def is_replaced(self) -> bool:
        return self._stamp() != self._seen

    def solve(self) -> None:
        from phenomot.experiment.batch import retrack

        retrack(Result.open(self.folder))

    def _stamp(self) -> tuple[int, int] | None:
        try:
            facts = (self.folder / TRACKS).stat()
        except OSError:
            return None
        return facts.st_ino, facts.st_mtime_ns


def noted(table: Detections, digest: str | None, more: Mapping[str, Any]) -> Detections:
    """Return an edited table whose findings say which edits it holds."""
    note = {**note_of(table.found), "shown": digest, **more}
    return replace(table, found={**table.found, NOTE: note})


def caught_up(result: Result) -> Result:
    """Return results that hold every confirmed edit, even if the review was killed."""
    if not (result.folder / FOLDER / LOG).exists():
        return result
    note, log = note_of(result.record["found"]), Log(result.folder)
    if note.get("shown") == log.digest:
        return result
    if log.count_to(note.get("solved")) is None:
        warnings.warn(
            f"{result.folder}: an edit was undone that these tracks were solved around. "
            "Run `phenomot track` or `phenomot review` again.",
            PhenomotWarning,
            stacklevel=2,
        )
        return result
    from phenomot.experiment.edits.session import Session

    Session(Stored(result.folder)).save()
    return Result.open(result.folder)
