"""The log of a sequence's edits: JSON lines, in a file that is only ever appended to.

The first line states the format. Each other line is an edit, `{"undo": true}` or `{"redo": true}`.
An edit is confirmed once its whole line is on disk; a line that a kill cut short never was. A log
of an earlier format is continued after a line that states the new one.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from phenomot import __version__
from phenomot.data.versions import check_version
from phenomot.errors import InputError
from phenomot.formats.atomic import locked

FORMAT = 2
#: The entry in a table's `found` that says which edits it holds.
NOTE = "edits"

_LONG_AGO = datetime.min.replace(tzinfo=UTC)

#: One step of an edit: `{"do": verb, "boxes": [reference, ...], ...}`. The verbs are in
#: editable_tracks.py.
Change = dict[str, Any]


class ConflictError(InputError):
    """The results or their edits have changed since the reviewer last saw them."""


@dataclass(frozen=True)
class Edit:
    """What one key press did.

    Attributes:
        says: The edit in words, with the track numbers of the time.
        digest: Stands for this edit together with all those in force before it.
        at: When it was first made, which orders the edits of several sequences.
    """

    says: str
    changes: list[Change]
    digest: str
    at: datetime


class Log:
    """A log, as it was when read, and with what this object has added since.

    Attributes:
        edits: Those in force, oldest first.
        undone: Those that can be redone, the next one last.
        undone_at: When each of those was undone.
        last_made: When the newest edit was made, whether or not it is still in force.
        size: The bytes of whole lines, which grows with every edit, undo and redo.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.edits: list[Edit] = []
        self.undone: list[Edit] = []
        self.undone_at: list[datetime] = []
        self.last_made = _LONG_AGO
        self._format = 0
        content = self._bytes_from(0)
        self.size = content.rfind(b"\n") + 1
        for number, line in enumerate(content[: self.size].splitlines(), 1):
            try:
                self._take(json.loads(line))
            except InputError:
                raise
            except (ValueError, LookupError, TypeError) as error:
                raise InputError(
                    f"{self.path}, line {number}: not an edit. Restore the file, or remove the "
                    "line."
                ) from error

    @property
    def digest(self) -> str | None:
        """Stands for the edits in force; None if there are none."""
        return self.edits[-1].digest if self.edits else None

    def count_to(self, digest: str | None) -> int | None:
        """Return how many of the first edits `digest` stands for; None if one has been undone."""
        digests = [None, *(edit.digest for edit in self.edits)]
        return digests.index(digest) if digest in digests else None

    def is_behind(self) -> bool:
        """Return whether another program has written to the log since it was read."""
        shrunk = self.size > 0 and not self._bytes_from(self.size - 1)
        return shrunk or b"\n" in self._bytes_from(self.size)

    def add(self, says: str, changes: list[Change]) -> None:
        """Put an edit on disk."""
        self._append({"says": says, "changes": changes})

    def undo(self) -> None:
        """Take the last edit out of force."""
        self._append({"undo": True})

    def redo(self) -> None:
        """Put the edit that was last undone back in force."""
        self._append({"redo": True})

    def _append(self, entry: dict[str, Any]) -> None:
        header = {"format_version": FORMAT, "product": "phenomot", "version": __version__}
        dated = {"at": datetime.now(UTC).isoformat(), **entry}
        entries = [dated] if self._format == FORMAT else [header, dated]
        lines = "".join(json.dumps(one, separators=(",", ":")) + "\n" for one in entries).encode()
        with locked(self.path.parent):
            if self.is_behind():
                raise ConflictError("Another review of these results has just made an edit.")
            try:
                with self.path.open("ab") as file:
                    file.truncate(self.size)  # what a kill left of an unconfirmed line
                    file.write(lines)
                    file.flush()
                    os.fsync(file.fileno())
            except OSError as error:
                with suppress(OSError):  # the line may be whole, and must not count later
                    os.truncate(self.path, self.size)
                raise InputError(
                    f"{self.path}: cannot be written ({error.strerror}), so the edit was not made. "
                    "Close it in other programs, free some disk space, or check that the folder is "
                    "yours to write."
                ) from error
        self.size += len(lines)
        for one in entries:
            self._take(one)

    def _take(self, entry: dict[str, Any]) -> None:
        at = datetime.fromisoformat(entry["at"]) if "at" in entry else _LONG_AGO
        if "format_version" in entry:
            version, writer = entry["format_version"], entry.get("version")
            self._format = check_version(version, FORMAT, self.path, writer)
        elif "undo" in entry:
            self.undone.append(self.edits.pop())
            self.undone_at.append(at)
        elif "redo" in entry:
            self.edits.append(self.undone.pop())
            self.undone_at.pop()
        else:
            says, changes = entry["says"], entry["changes"]
            digest = hashlib.sha256(json.dumps([self.digest, changes]).encode()).hexdigest()[:16]
            changes = _from_first_format(says, changes) if self._format == 1 else changes
            self.edits.append(Edit(says, changes, digest, at))
            self.undone, self.undone_at, self.last_made = [], [], at

    def _bytes_from(self, start: int) -> bytes:
        try:
            with self.path.open("rb") as file:
                file.seek(start)
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return b""


def _from_first_format(says: str, changes: list[Change]) -> list[Change]:
    """Mark the changes that are about a whole object, which only an edit's words told then."""
    if re.match(r"Set the class of track \d+ from frame", says):
        reach = "onward"
    elif re.match(r"(Deleted|Set the class of) track \d", says):
        reach = "track"
    else:
        return changes
    return [one | {"reach": reach} if one["do"] in ("delete", "class") else one for one in changes]


def note_of(found: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return what a table's findings say of edits.

    `solved` is the digest of those that the tracker was given, and `shown` of those that the table
    holds. `lost` lists in words the edits whose detections are gone, `regions` and `ruler` hold
    what was drawn, `top` is the highest track number ever used, and `seen` has the frames on which
    edits of the first format were made.
    """
    note: Mapping[str, Any] = found.get(NOTE, {})
    return note
