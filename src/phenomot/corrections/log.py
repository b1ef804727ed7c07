"""The log of a sequence's edits: `edits/log.jsonl`, which is only ever appended to.

The first line states the format. Each other line is an edit, `{"undo": true}` or `{"redo": true}`.
An edit is confirmed once its whole line is on disk; a line that a kill cut short never was.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from phenomot import __version__
from phenomot.data.versions import check_version
from phenomot.errors import InputError
from phenomot.formats.atomic import locked

FORMAT = 1
FOLDER, LOG = "edits", "log.jsonl"
#: The entry in a table's `found` that says which edits it holds.
NOTE = "edits"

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
    """

    says: str
    changes: list[Change]
    digest: str


class Log:
    """The log of one folder, as it was when read, and with what this object has added since.

    Attributes:
        edits: Those in force, oldest first.
        undone: Those that can be redone, the next one last.
        size: The bytes of whole lines, which grows with every edit, undo and redo.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / FOLDER / LOG
        self.edits: list[Edit] = []
        self.undone: list[Edit] = []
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
        dated = {"at": datetime.now(UTC).isoformat(timespec="seconds"), **entry}
        entries = [dated] if self.size else [header, dated]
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
                raise InputError(
                    f"{self.path}: cannot be written ({error.strerror}), so the edit was not made. "
                    "Free some disk space, or check that the folder is yours to write."
                ) from error
        self.size += len(lines)
        self._take(entry)

    def _take(self, entry: dict[str, Any]) -> None:
        if "format_version" in entry:
            check_version(entry["format_version"], FORMAT, self.path, entry.get("version"))
        elif "undo" in entry:
            self.undone.append(self.edits.pop())
        elif "redo" in entry:
            self.edits.append(self.undone.pop())
        else:
            digest = hashlib.sha256(json.dumps([self.digest, entry["changes"]]).encode())
            self.edits.append(Edit(entry["says"], entry["changes"], digest.hexdigest()[:16]))
            self.undone.clear()

    def _bytes_from(self, start: int) -> bytes:
        try:
            with self.path.open("rb") as file:
                file.seek(start)
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return b""


def note_of(found: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return what a table's findings say of edits.

    `solved` is the digest of those that the tracker was given, and `shown` of those that the table
    holds. `lost` lists in words the edits whose detections are gone, and `regions` holds the
    regions that were drawn.
    """
    note: Mapping[str, Any] = found.get(NOTE, {})
    return note
