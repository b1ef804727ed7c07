"""A table's rows as arrays that can be changed in place and changed back."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenomot.corrections.references import Frames, Reference, best_match, rounded
from phenomot.data import Detections
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.table import CONFIDENCE, FORCED, REALNESS, SEQUEL

CHECKED = "_checked"  # Boolean: a reviewer vouches for the link from the track's last box
DRAWN = "_drawn"  # Boolean: a reviewer drew the box
_SPARE = 1024  # rows kept free for drawn boxes, so that drawing copies no array


class State(IntEnum):
    """What a row is. The first four are the statuses of a table."""

    OBSERVED = 0
    EDITED = 1
    FILLED = 2
    REJECTED = 3  # by the tracker
    DELETED = 4  # by the reviewer
    REPLACED = 5  # by a box that the reviewer drew in its place
    GONE = 6  # a drawn box that was deleted, or a spare row


#: Each array, with what it holds in a spare row.
_BLANK: dict[str, Any] = {
    "step": 0, "boxes": 0.0, "state": State.GONE, "kind": -1, "track": -1, "last": -1, "next": -1,
    "rank": 0, "confidence": np.nan, "realness": np.nan, "forced": False, "checked": False,
    "drawn": False, "centre": 0j, "sequel": np.nan,
}  # fmt: skip


class RowStore:
    """The rows of a table, then those that were drawn. Every change goes into a journal.

    A sighting is a row in a track that is not filled. A filled row is never changed: it belongs
    to the link whose gap it fills, and is shown for as long as that link holds.

    Attributes:
        base: The table that it started from.
        step: (N,) each row's position in the clock.
        boxes: (N, 4) left, top, width, height in pixels.
        centre: (N,) x + iy, in pixels.
        state: (N,) a `State`.
        kind: (N,) the class, as a position in `classes`, or -1.
        track: (N,) each sighting's identity, -1 for other rows.
        last, next: (N,) the sightings before and after in the track, or -1. A filled row has
            those that it was filled between.
        rank: (N,) how many sightings the track has before this one.
        members: The sightings of each track, in time. The arrays are replaced, never changed.
        drawings: The mask, or None, of each row that was drawn since `base`.
    """

    def __init__(self, base: Detections) -> None:
        self.base = base
        self.frames = Frames(base.clock)
        self.journal: list[Callable[[], object]] = []
        self.drawings: dict[int, str | None] = {}
        self.classes: list[str] = sorted(base.rows["class"].drop_nulls().unique())
        count, tracks = len(base), base.tracks
        steps = base.clock.index(base.frames)
        self.step: Ints = _roomy("step", steps)
        self.boxes: Floats = _roomy("boxes", base.boxes)
        corner, sides = self.boxes.view(np.complex128).T
        self.centre = corner + sides * 0.5
        states = [state.name.lower() for state in State]
        self.state = _roomy("state", _codes(base.rows["status"], states, 0, np.int8))
        self.kind = _roomy("kind", _codes(base.rows["class"], self.classes, -1, np.int32))
        self.track: Ints = _roomy("track", tracks)
        self.track[self.state >= State.FILLED] = -1
        self.last: Ints = np.full(count + _SPARE, -1)
        self.next: Ints = np.full(count + _SPARE, -1)
        self.rank: Ints = np.zeros(count + _SPARE, np.int64)
        self.confidence: Floats = _column(base, CONFIDENCE, np.nan)
        self.sequel: Floats = _column(base, SEQUEL, np.nan)
        self.realness: Floats = _column(base, REALNESS, np.nan)
        self.forced: Bools = _column(base, FORCED, False)
        self.checked: Bools = _column(base, CHECKED, False)
        self.drawn: Bools = _column(base, DRAWN, False)
        self._by_frame = _order(steps)
        self._starts = np.append(0, np.bincount(steps, minlength=len(base.clock)).cumsum())
        self.most_in_a_frame = int(np.diff(self._starts).max(initial=1))
        self.members = self._chain(tracks)

    def _chain(self, tracks: Ints) -> dict[int, Ints]:
        """Link each sighting to its neighbours, and each filled row to the two around it."""
        rows = self._by_frame[_order(tracks[self._by_frame] + 1)][np.count_nonzero(tracks < 0) :]
        is_seen = self.state[rows] < State.FILLED
        seen, filled = rows[is_seen], rows[~is_seen]
        if not len(seen):
            return {}
        numbers = tracks[seen]
        heads = np.flatnonzero(np.append(True, numbers[1:] != numbers[:-1]))
        self.last[seen[1:]], self.next[seen[:-1]] = seen[:-1], seen[1:]
        self.last[seen[heads]], self.next[seen[heads - 1]] = -1, -1
        self.rank[seen] = np.arange(len(seen)) - np.repeat(heads, np.diff(heads, append=len(seen)))
        place = np.flatnonzero(~is_seen) - np.arange(len(filled))  # sightings sorted before it
        before, after = seen[np.maximum(place - 1, 0)], seen[np.minimum(place, len(seen) - 1)]
        # A method may predict a box beyond a track's ends, where it has one neighbour only.
        self.last[filled] = np.where((place > 0) & (tracks[before] == tracks[filled]), before, -1)
        is_after = (place < len(seen)) & (tracks[after] == tracks[filled])
        self.next[filled] = np.where(is_after, after, -1)
        return dict(zip(numbers[heads].tolist(), np.split(seen, heads[1:]), strict=True))

    def _grow(self) -> None:
        for name in _BLANK:
            setattr(self, name, _roomy(name, getattr(self, name)))

    def set(self, name: str, rows: Ints | int, values: Any) -> None:
        """Change one of the arrays."""
        before = getattr(self, name)[rows].copy()
        self.journal.append(lambda: getattr(self, name).__setitem__(rows, before))
        getattr(self, name)[rows] = values

    def put(self, mapping: dict[Any, Any], key: Any, value: Any) -> None:
        """Change an entry of a dictionary. `...` removes it."""

        def store(new: Any) -> None:
            mapping.pop(key, None)
            if new is not ...:
                mapping[key] = new

        before = mapping.get(key, ...)
        self.journal.append(lambda: store(before))
        store(value)

    def roll_back(self, length: int) -> None:
        """Undo the changes made since the journal had this length."""
        while len(self.journal) > length:
            self.journal.pop()()

    def spare_row(self, mask: str | None) -> int:
        """Return the next row for a drawn box."""
        row = len(self.base) + len(self.drawings)
        if row == len(self.step):
            self._grow()
        self.put(self.drawings, row, mask)
        return row

    def rows_at(self, step: int) -> Ints:
        """Return all rows of a frame, whatever their state."""
        drawn = np.arange(len(self.base), len(self.base) + len(self.drawings))
        given = self._by_frame[self._starts[step] : self._starts[step + 1]]
        return np.concatenate([given, drawn[self.step[drawn] == step]])

    def rows_in(self, steps: Ints) -> Ints:
        """Return (S, K) the rows that `base` has in each of some frames, filled up with -1."""
        places = self._starts[steps, None] + np.arange(self.most_in_a_frame)
        rows = self._by_frame.take(places, mode="clip") if len(self.base) else places
        return np.where(places < self._starts[steps + 1, None], rows, -1)

    def detections_at(self, step: int) -> Ints:
        """Return the rows of a frame that an edit can refer to."""
        rows = self.rows_at(step)
        real: Bools = (self.state[rows] != State.FILLED) & (self.state[rows] != State.GONE)
        return rows[real]

    def tracks_of(self, rows: Ints) -> Ints:
        """Return the identity of any rows, filled ones included; -1 for none."""
        last, following = self.last[rows], self.next[rows]
        holds = np.where(last >= 0, self.next[last] == following, self.last[following] < 0)
        holds &= np.maximum(last, following) >= 0
        filled = np.where(holds, self.track[np.where(last >= 0, last, following)], -1)
        return np.where(self.state[rows] == State.FILLED, filled, self.track[rows])

    def refer(self, rows: Ints) -> list[Reference]:
        """Return the references of some rows."""
        boxes = rounded(self.boxes[rows])
        # Twins are rare, so the long lists that deleting a track makes are not searched for them.
        twins = [self._twin(row) for row in rows] if len(rows) <= 100 else [0] * len(rows)
        return list(zip(self.frames.names(self.step[rows]), *boxes.T.tolist(), twins, strict=True))

    def _twin(self, row: int) -> int:
        rows = self.detections_at(self.step[row])
        equal = (rounded(self.boxes[rows]) == rounded(self.boxes[row])).all(axis=1)
        return int(np.sum(equal & (rows < row)))

    def locate(self, references: Iterable[Reference]) -> Ints:
        """Return the row that each reference means, or -1."""
        found = []
        for reference in references:
            step = self.frames.step(reference[0])
            rows = self.detections_at(step) if step >= 0 else np.zeros(0, np.int64)
            match = best_match(reference, self.boxes[rows], self.drawn[rows])
            found.append(rows[match] if match >= 0 else -1)
        return np.array(found, np.int64)


def _roomy(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """Return a copy of one of the arrays, with spare rows."""
    return np.concatenate([array, np.full((_SPARE, *array.shape[1:]), _BLANK[name], array.dtype)])


def _order(keys: Ints) -> Ints:
    """Sort stably. NumPy does that by counting when the keys fit in 16 bits."""
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


def _codes(column: pl.Series, names: list[str], missing: int, kind: type) -> NDArray[Any]:
    codes = column.cast(pl.Enum(names)).to_physical().cast(pl.Int32).fill_null(missing)
    return codes.to_numpy().astype(kind)


def _column(table: Detections, name: str, missing: float | bool) -> NDArray[Any]:
    if name not in table.rows.columns:
        return np.full(len(table) + _SPARE, missing)
    column = table.rows[name].fill_null(missing).to_numpy()
    return np.append(column, np.full(_SPARE, missing))
