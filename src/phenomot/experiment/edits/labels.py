"""Labelling photos: the same edits and log, on a folder with `images/` and COCO `labels.json`.

Other tools may change that file at any time. Whatever this review did not write is taken in as the
new start of the edits, and is kept beside the log, so that nothing in it is lost by writing.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from phenomot.corrections.actions import frame_name, known
from phenomot.corrections.draft import Draft
from phenomot.corrections.editable_tracks import EditableTracks, Snapshot
from phenomot.corrections.log import NOTE, Log, note_of
from phenomot.data import Detections
from phenomot.data.table import MASK
from phenomot.data.versions import check_version
from phenomot.errors import InputError
from phenomot.experiment import learning
from phenomot.experiment.edits.edit_folder import FOLDER, log_in
from phenomot.experiment.edits.label_file import BOX, objects_in, patched, read_labels
from phenomot.experiment.learning.folders import LABELS
from phenomot.experiment.results import ChangedError
from phenomot.formats import atomic, documents

#: Hidden, so that nothing in it is taken for labels.
OWN = f"{FOLDER}/.labels"
_FORMAT = 1
_STATE, _START, _ORIGINAL = "labelling.json", "start.parquet", "original.json"


@dataclass(frozen=True)
class _State:
    """What the review knows of the label file.

    Attributes:
        versions: For the hash of the file's content, the digest of the edits in it. While it is
            being replaced, the new content comes second.
        start: The digest of the edits that the starting objects hold.
        finished: The photos that were finished at that start.
    """

    versions: dict[str, str | None] = field(default_factory=dict)
    start: str | None = None
    finished: list[str] = field(default_factory=list)
    format_version: int = _FORMAT


class Labels:
    """The home of a folder of photos to label. Only finished frames are written as labels.

    In a frame that is half labelled, the other objects would be learned as background.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file, self._own = folder / LABELS, folder / OWN

    def open(self) -> Detections:
        atomic.settle(self._own)
        self._seen = self._stamp()
        self._photos = learning.drafts(self.folder)
        self._state, self._objects = _State(), objects_in(self._photos)
        if (self._own / _STATE).exists():
            stored = documents.read_json(self._own / _STATE)
            check_version(stored.get("format_version"), _FORMAT, self._own / _STATE)
            self._state, self._objects = _State(**stored), pl.read_parquet(self._own / _START)
        log = log_in(self.folder)
        if not log.size and any(self._state.versions.values()):  # the log has been removed
            self._state = _State()
        self._hash = _hash(content := self._file.read_bytes()) if self._seen else ""
        if self._hash and self._hash not in self._state.versions:
            self._take_in(log)
            self._keep(self._state, content)
        return self._table()

    def _take_in(self, log: Log) -> None:
        """Start from the file. Edits that had not been written to it are then made again."""
        theirs, listed = read_labels(self._file, set(self._photos.clock.names or ()))
        count = log.count_to(next(iter(self._state.versions.values()), log.digest))
        count = len(log.edits) if count is None else count
        digest = log.edits[count - 1].digest if count else None
        tracks = EditableTracks(self._table())
        for edit in log.edits[log.count_to(self._state.start) : count]:
            for change in edit.changes:
                tracks.apply(change)
        ours, is_listed = objects_in(Snapshot(tracks).table()), pl.col("image").is_in(listed)
        is_same = _plain(ours.filter(is_listed)).equals(_plain(theirs))
        if not is_same or set(tracks.value("finished")) != listed:
            self._objects = pl.concat([ours.filter(~is_listed), theirs])
            self._state = _State(start=digest, finished=sorted(listed))
        self._state = replace(self._state, versions={self._hash: digest})

    def _table(self) -> Detections:
        """Return the starting objects, each as a track of its own."""
        clock, facts = self._photos.clock, self._photos.facts
        keys = pl.DataFrame({"image": clock.names, "frame": clock.frames})
        rows = self._objects.join(keys, on="image", maintain_order="left").drop("image")
        rows = rows if rows[MASK].is_not_null().any() else rows.drop(MASK)
        rows = rows.sort("frame", maintain_order=True).with_columns(
            track=pl.Series(np.arange(1, len(rows) + 1)), status=pl.lit("observed")
        )
        note = {"shown": self._state.start, "finished": self._state.finished}
        return replace(Detections.from_rows(rows, clock, facts), found={NOTE: note})

    def shown(self) -> str | None:
        return self._state.versions.get(self._hash)

    def write(self, table: Detections) -> None:
        note, original = note_of(table.found), self._own / _ORIGINAL
        earlier = documents.read_json(original) if original.exists() else None
        document = patched(earlier, objects_in(table), set(note["finished"]), table)
        content = json.dumps(document).encode()
        new = {_hash(content): note["shown"]}
        # Both contents are on record before the file changes, so a kill leaves neither unknown.
        self._keep(replace(self._state, versions={self._hash: self.shown()} | new))
        with atomic.replacing(self._file) as draft:
            draft.write_bytes(content)
            if self.is_replaced():
                raise ChangedError(f"{self._file}: has just been changed elsewhere.")
            written = draft.stat()
        self._hash, self._seen = _hash(content), (written.st_size, written.st_mtime_ns)
        self._state = replace(self._state, versions=new)
        self._keep(self._state)

    def _keep(self, state: _State, original: bytes | None = None) -> None:
        """Store the state, and the starting objects and another tool's file that go with it."""
        with atomic.staged(self._own) as draft:
            (draft / _STATE).write_text(json.dumps(asdict(state)))
            if original or not (self._own / _START).exists():
                self._objects.write_parquet(draft / _START)
            if original:
                (draft / _ORIGINAL).write_bytes(original)

    def is_replaced(self) -> bool:
        return self._stamp() != self._seen

    def solve(self) -> None:
        raise InputError(f"{self._file} has been changed elsewhere since.")

    def _stamp(self) -> tuple[int, int] | None:
        try:
            facts = self._file.stat()
        except FileNotFoundError:
            return None
        return facts.st_size, facts.st_mtime_ns


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _plain(objects: pl.DataFrame) -> pl.DataFrame:
    return objects.with_columns(pl.col(BOX).round(2)).sort(pl.all())


def finish(draft: Draft, step: int, done: bool = True) -> str:
    """Say that every object in a frame has its box, or take that back."""
    tracks = known(draft.tracks, step=step)
    (name,) = tracks.frames.names(np.array([step]))
    others = set(tracks.value("finished") or ()) - {name}
    draft.do("finished", value=sorted([*others, name] if done else others), frame=name)
    return f"{'Finished' if done else 'Reopened'} {frame_name(tracks, step)}"
