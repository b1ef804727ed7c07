"""Keeps a sequence's result files in step with its log."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from phenomot import formats
from phenomot.corrections.log import note_of
from phenomot.data import Detections
from phenomot.errors import InputError, PhenomotError, PhenomotWarning
from phenomot.experiment import results
from phenomot.experiment.edits.edit_folder import FOLDER
from phenomot.experiment.measuring import with_setup_shown
from phenomot.experiment.records import RUN, TRACKS
from phenomot.experiment.results import Result
from phenomot.formats import atomic

BASE = "base.parquet"


class Stored:
    """The home of a sequence's results.

    Before the files are first rewritten, the table as the tracker left it is copied beside the log.
    Edits are replayed on that copy, which is why undoing them brings back the same bytes.

    Args:
        retrack: Runs the tracker again. Without it, this can start no run.
    """

    def __init__(self, folder: Path, retrack: Callable[[Result], object] | None = None) -> None:
        self.folder = folder
        self._retrack = retrack

    def open(self) -> Detections:
        self.result = Result.open(self.folder)
        self._seen = self._stamp()
        note, copy = note_of(self.result.record["found"]), self.folder / FOLDER / BASE
        self._copied = False
        if note.get("shown") != note.get("solved"):
            # Without the copy, undoing an edit that the tracks hold takes a new run.
            with suppress(InputError):
                self._base, self._copied = formats.read(copy, "parquet"), True
        if not self._copied:
            self._base = self.result.tracks()
        return self._base

    def shown(self) -> str | None:
        return "" if self._is_stuck() else note_of(self.result.record["found"]).get("shown")

    def write(self, table: Detections) -> None:
        if not self._copied:
            formats.write(self._base, self.folder / FOLDER / BASE)
            self._copied = True
        table, record = with_setup_shown(table), self.result.record
        measured, fault = results.try_measuring(table)
        try:
            results.write(self.folder, table, measured, record, fault=fault, same_run=True)
        except results.UnmeasuredError as error:  # the edits are saved, and a scale may mend it
            warnings.warn(str(error), PhenomotWarning, stacklevel=2)
        self.result = Result.open(self.folder)
        self._seen = self._stamp()

    def is_replaced(self) -> bool:
        return self._stamp() != self._seen and not self._is_stuck()

    def _is_stuck(self) -> bool:
        """Return whether new files wait to move in, as they do while one is open in Excel."""
        return atomic.is_committed(self.folder / RUN)

    def solve(self) -> None:
        if self._retrack is None:
            raise InputError(f"{self.folder}: needs a new run. Run `phenomot track` again.")
        try:
            self._retrack(Result.open(self.folder))
        except PhenomotError as error:
            raise InputError(f"That needs a new run, which failed: {error}") from error

    def _stamp(self) -> tuple[int, int] | None:
        try:
            facts = (self.folder / TRACKS).stat()
        except OSError:
            return None
        return facts.st_ino, facts.st_mtime_ns
