"""One sequence under review: its editable tracks, its log and its files, kept in step."""

import secrets
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from phenomot.corrections.decisions import Decisions, with_drawn_setup
from phenomot.corrections.draft import Draft
from phenomot.corrections.editable_tracks import EditableTracks, Snapshot
from phenomot.corrections.log import NOTE, ConflictError, Edit, note_of
from phenomot.data import Detections
from phenomot.errors import InputError, PhenomotError
from phenomot.experiment.edits.edit_folder import log_in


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


class Session:
    """Makes, undoes and redoes edits. Each is on disk when the call returns; `save` writes tables.

    Hold `lock` while reading `tracks` if other threads may edit.
    """

    def __init__(self, home: Home) -> None:
        self.home = home
        self.lock = threading.RLock()
        self._writing = threading.Lock()
        self._open()

    def _open(self) -> None:
        log, base = log_in(self.home.folder), self.home.open()
        if log.count_to(note_of(base.found).get("shown")) is None:
            self.home.solve()
            base = self.home.open()
        self.log, self.tracks = log, EditableTracks(base)
        self._solved = log.count_to(note_of(base.found).get("shown")) or 0
        self.tracks.parted = dict.fromkeys(
            Decisions(log.edits[: self._solved]).parted(self.tracks), True
        )
        #: For each edit since the run: the journal's length before it, and whether it is whole.
        self._applied: list[tuple[int, bool]] = []
        for edit in log.edits[self._solved :]:
            self._replay(edit)
        self._opening = secrets.token_hex(4)

    def _replay(self, edit: Edit) -> None:
        start = len(self.tracks.journal)
        made = [self.tracks.apply(change) for change in edit.changes]
        self._applied.append((start, all(made)))

    @property
    def revision(self) -> str:
        """Changes whenever the tracks, or the meaning of a row number, may have."""
        return f"{self._opening}.{self.log.size}"

    @property
    def lost(self) -> list[str]:
        """The edits in force whose detections are gone, in words."""
        recent = zip(self.log.edits[self._solved :], self._applied, strict=True)
        earlier = note_of(self.tracks.base.found).get("lost", [])
        return [*earlier, *(edit.says for edit, (_, whole) in recent if not whole)]

    @property
    def is_saved(self) -> bool:
        """Whether the tables hold the edits in force."""
        return self.home.shown() == self.log.digest

    def refresh(self) -> None:
        """Take in what a new run, or another review, has done to the folder."""
        with self.lock:
            replaced = not self._writing.locked() and self.home.is_replaced()
            if replaced or self.log.is_behind():
                with self._writing:
                    self._open()

    def expect(self, revision: str) -> None:
        """Refuse to go on unless the caller has seen the tracks as they are."""
        self.refresh()
        if revision != self.revision:
            raise ConflictError(
                "The tracks were changed in another tab, or by a new run, so nothing was done. "
                "They are shown as they are now."
            )

    def edit(self, action: Callable[..., str], **given: Any) -> str:
        """Do an action, which takes a `Draft` first, and return it in words."""
        with self.lock:
            start, draft = len(self.tracks.journal), Draft(self.tracks)
            try:
                says = action(draft, **given)
                self.log.add(says, draft.finished())
            except BaseException:
                self.tracks.roll_back(start)
                raise
            self._applied.append((start, True))
            return says

    def undo(self) -> str:
        """Take back the last edit. If a run was solved around it, the sequence is solved again."""
        with self.lock:
            if not self.log.edits:
                raise InputError("There is nothing to undo.")
            says = self.log.edits[-1].says
            self.log.undo()
            if self._applied:
                self.tracks.roll_back(self._applied.pop()[0])
                return says
            try:
                self.solve()
            except PhenomotError as error:
                self.log.redo()
                raise InputError(f"This edit cannot be undone. {error}") from error
            return says

    def redo(self) -> str:
        """Make again the edit that was last undone."""
        with self.lock:
            if not self.log.undone:
                raise InputError("There is nothing to redo.")
            self.log.redo()
            self._replay(self.log.edits[-1])
            return self.log.edits[-1].says

    def solve(self) -> None:
        """Track the sequence again, around the edits in force."""
        with self.lock, self._writing:
            self.home.solve()
            self._open()

    def table(self) -> Detections:
        """Return the tracks with every edit in force."""
        with self.lock:
            build = self._builder()
        return build()

    def _builder(self) -> Callable[[], Detections]:
        base, digest = self.tracks.base, self.log.digest
        if not self._applied:
            return lambda: base
        snapshot, values = Snapshot(self.tracks), dict(self.tracks.values)
        note = {**note_of(base.found), "shown": digest, **values}
        if self.lost:
            note["lost"] = self.lost
        return lambda: with_drawn_setup(snapshot.table(), values).with_findings({NOTE: note})

    def save(self) -> bool:
        """Write the tables if they are behind the log, and say whether they were.

        Edits can go on meanwhile.
        """
        with self.lock:
            self.refresh()
            self._writing.acquire()
            try:
                build = None if self.is_saved else self._builder()
            except BaseException:
                self._writing.release()
                raise
        try:
            if build:
                self.home.write(build())
        finally:
            self._writing.release()
        return build is not None
