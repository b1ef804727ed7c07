"""An edit in the making: each change is made to the tracks at once, and is noted for the log."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.corrections.log import Change
from phenomot.corrections.references import rounded
from phenomot.data.arrays import Floats, Ints

_HELD = 8  # links on each side of a correction
_NUDGE = (0, 0, 0.01, 0)  # pixels


class Draft:
    """The changes of one edit. Rows are numbers here, and references in the log."""

    def __init__(self, tracks: EditableTracks) -> None:
        self.tracks = tracks
        self._changes: list[Change] = []
        self._corrected: list[int] = []
        self._members = dict(tracks.members)

    def do(self, verb: str, rows: Sequence[int] | Ints = (), **more: Any) -> None:
        """Make a change with one of the verbs of `EditableTracks`."""
        rows = np.asarray(rows, np.int64)
        if verb in ("join", "guess") or more.get("cut"):
            self._corrected += rows.tolist()
        if verb in ("join", "confirm", "hold"):
            more["steps"] = int(np.diff(self.tracks.step[rows])[0])
        self._changes.append({"do": verb, "boxes": self.tracks.refer(rows), **more})
        self.tracks.do(self._changes[-1], rows)

    def remove(self, verb: str, row: int) -> None:
        """Delete or replace one box. What was settled about it passes to its neighbours."""
        tracks = self.tracks
        before, after = tracks.previous.item(row), tracks.next.item(row)
        self.do(verb, [row])
        for earlier, later in list(tracks.parted):
            if row in (earlier, later) and max(before, after) >= 0:
                pair = (
                    (before if before >= 0 else after, later)
                    if row == earlier
                    else (earlier, after if after >= 0 else before)
                )
                self._keep_apart(*pair)
        if verb == "delete" and min(before, after) >= 0:
            self.do("hold", [before, after], confidence=None)

    def split(self, earlier: int, later: int) -> None:
        """Cut a track. Both halves stay apart from whatever the whole was parted from."""
        tracks, track = self.tracks, self.tracks.track[earlier]
        inherited = [
            (earlier, second) if tracks.track[first] == track else (first, later)
            for first, second in tracks.parted
            if track in tracks.track[[first, second]]
        ]
        self.do("part", [earlier, later], cut=True)
        for pair in inherited:
            self._keep_apart(*pair)

    def _keep_apart(self, earlier: int, later: int) -> None:
        tracks = self.tracks
        numbers = tracks.track[[earlier, later]]
        is_new = (earlier, later) not in tracks.parted and numbers[0] != numbers[1]
        if is_new and numbers.min() >= 0 and tracks.step[earlier] < tracks.step[later]:
            self.do("part", [earlier, later])

    def draw(self, step: int, box: Floats, **more: Any) -> int:
        """Add a box with a `name`, a `mask` and maybe the number of its `track`. Return its row."""
        tracks, box = self.tracks, rounded(box)
        # A mended mask may have the box of the one that it replaces, and edits go by boxes.
        taken = rounded(tracks.boxes[tracks.detections_at(step)])
        while box[2] and (taken == box).all(axis=1).any():
            box = rounded(box + _NUDGE)
        x, y, width, height = box.tolist()
        row = tracks.draw((tracks.frames.names(np.array([step]))[0], x, y, width, height, 0), more)
        self._changes.append({"do": "draw", "boxes": tracks.refer(np.array([row])), **more})
        return row

    def finished(self) -> list[Change]:
        """Return the changes. Earlier partings that they overrule are withdrawn."""
        self._hold()
        pairs = np.array(list(self.tracks.parted), np.int64).reshape(-1, 2)
        earlier, later = self.tracks.track[pairs].T
        for pair in pairs[(earlier == later) & (earlier >= 0)]:
            self.do("unpart", pair)
        return self._changes + self._former_numbers()

    def _former_numbers(self) -> list[Change]:
        """Return a change that lets an undo give the tracks their numbers back, after any run."""
        now = self.tracks.members
        heads = {n: rows[0] for n, rows in self._members.items() if now.get(n) is not rows}
        boxes = self.tracks.refer(np.array([*heads.values()], np.int64))
        return [{"do": "numbered", "boxes": boxes, "tracks": [*heads]}] if heads else []

    def _hold(self) -> None:
        """Fix the links near corrections, or a new run would make its error a frame further on."""
        tracks, near = self.tracks, set[int]()
        for row in self._corrected:
            members, rank = tracks.members[tracks.track.item(row)], tracks.rank[row]
            near.update(members[max(rank - _HELD, 0) + 1 : rank + _HELD + 1].tolist())
        for row in sorted(near):
            if not tracks.checked[row]:
                sure = tracks.confidence.item(row)
                self.do(
                    "hold",
                    [tracks.previous[row], row],
                    confidence=None if math.isnan(sure) else sure,
                )
