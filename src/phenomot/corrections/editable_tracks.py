"""Tracks as doubly linked lists of rows, with an undo journal, and the verbs that edit them.

| Verb | Boxes | Meaning |
|---|---|---|
| `join`, `confirm` | a, b | b is the next sighting of a's object. `join` marks both as edited |
| `hold` | a, b | A link near a correction, with its `confidence`, that a later run must keep |
| `guess` | a, b | Link them if both are loose ends. It does not bind a later run |
| `part`, `unpart` | a, b | They are different objects; forget that |
| `delete`, `replace` | any | Not an object; superseded by a drawn box |
| `restore`, `vouch` | any | A real object. `restore` marks it as edited |
| `class` | any | They have the class `name` |
| `draw` | one, new | A box that the detector missed, with `name`, `mask` and maybe its `track` |
| `numbered` | any | Changes nothing: before this edit, these were the first boxes of `tracks` |
| `scale`, `ruler`, `regions`, `finished` | none | The sequence has this `value` |

A `delete` or `class` with a `reach` is about an object, and not only about the frames `seen`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenomot.corrections.log import Change, note_of
from phenomot.corrections.references import (
    FrameNames,
    Reference,
    best_match,
    packed,
    references_in,
    rounded,
)
from phenomot.data import Detections
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.row_groups import RowGroups
from phenomot.data.table import CONFIDENCE, FORCED, MASK, REALNESS, SEQUEL

CHECKED = "_checked"  # Boolean: a reviewer vouches for the link from the track's last box
DRAWN = "_drawn"  # Boolean: a reviewer drew the box
_SPARE = 1024  # rows kept free for drawn boxes, so that drawing copies no array
_MANY = 100  # references; longer lists are packed, and not searched for twins
_CELLS = 1_000_000  # boxes compared at a time

PAIRED = ("join", "confirm", "hold", "guess", "part", "unpart")

INPUT_CLASS = "input_class"


class RowState(IntEnum):
    """What a row is. The first four are the statuses of a table."""

    OBSERVED = 0
    EDITED = 1
    FILLED = 2
    REJECTED = 3  # by the tracker
    DELETED = 4  # by the reviewer
    REPLACED = 5  # by a box that the reviewer drew in its place
    GONE = 6  # a drawn box that was deleted, or a spare row


REASONS = {
    RowState.DELETED: "deleted in review",
    RowState.REPLACED: "replaced by a box drawn in review",
}
_STATUS = pl.Series([min(state, RowState.REJECTED).name.lower() for state in RowState])
#: Each array, with what it holds in a spare row.
_BLANK: dict[str, Any] = {
    "step": 0, "boxes": 0.0, "state": RowState.GONE, "class_index": -1, "track": -1, "previous": -1,
    "next": -1, "rank": 0, "confidence": np.nan, "realness": np.nan, "forced": False,
    "checked": False, "drawn": False, "centre": 0j, "sequel": np.nan,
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
        state: (N,) a `RowState`.
        class_index: (N,) the class, as a position in `classes`, or -1.
        track: (N,) each sighting's identity, -1 for other rows.
        previous, next: (N,) the sightings before and after in the track, or -1. A filled row has
            those that it was filled between.
        rank: (N,) how many sightings the track has before this one.
        members: The sightings of each track, in time. The arrays are replaced, never changed.
        drawings: The mask, or None, of each row that was drawn since `base`.
    """

    def __init__(self, base: Detections) -> None:
        self.base = base
        self.frames = FrameNames(base.clock)
        self.journal: list[Callable[[], object]] = []
        self.drawings: dict[int, str | None] = {}
        self.classes: list[str] = sorted(base.rows["class"].drop_nulls().unique())
        count, tracks = len(base), base.tracks
        steps = base.clock.index(base.frames)
        self.step: Ints = _with_spare("step", steps)
        self.boxes: Floats = _with_spare("boxes", base.boxes)
        corner, sides = self.boxes.view(np.complex128).T
        self.centre = corner + sides * 0.5
        states = [state.name.lower() for state in RowState]
        self.state = _with_spare("state", _codes(base.rows["status"], states, 0, np.int8))
        self.class_index = _with_spare(
            "class_index", _codes(base.rows["class"], self.classes, -1, np.int32)
        )
        self.track: Ints = _with_spare("track", tracks)
        self.track[self.state >= RowState.FILLED] = -1
        self.previous: Ints = np.full(count + _SPARE, -1)
        self.next: Ints = np.full(count + _SPARE, -1)
        self.rank: Ints = np.zeros(count + _SPARE, np.int64)
        self.confidence: Floats = _column(base, CONFIDENCE, np.nan)
        self.sequel: Floats = _column(base, SEQUEL, np.nan)
        self.realness: Floats = _column(base, REALNESS, np.nan)
        self.forced: Bools = _column(base, FORCED, False)
        self.checked: Bools = _column(base, CHECKED, False)
        self.drawn: Bools = _column(base, DRAWN, False)
        self._by_frame = RowGroups(steps, len(base.clock))
        self.most_in_a_frame = int(np.diff(self._by_frame.starts).max(initial=1))
        self.members = self._chain(tracks)

    def _chain(self, tracks: Ints) -> dict[int, Ints]:
        """Link each sighting to its neighbours, and each filled row to the two around it."""
        in_time = self._by_frame.order
        rows = in_time[_order(tracks[in_time] + 1)][np.count_nonzero(tracks < 0) :]
        is_seen = self.state[rows] < RowState.FILLED
        seen, filled = rows[is_seen], rows[~is_seen]
        if not len(seen):
            return {}
        numbers = tracks[seen]
        heads = np.flatnonzero(np.append(True, numbers[1:] != numbers[:-1]))
        self.previous[seen[1:]], self.next[seen[:-1]] = seen[:-1], seen[1:]
        self.previous[seen[heads]], self.next[seen[heads - 1]] = -1, -1
        self.rank[seen] = np.arange(len(seen)) - np.repeat(heads, np.diff(heads, append=len(seen)))
        place = np.flatnonzero(~is_seen) - np.arange(len(filled))  # sightings sorted before it
        before, after = seen[np.maximum(place - 1, 0)], seen[np.minimum(place, len(seen) - 1)]
        # A method may predict a box beyond a track's ends, where it has one neighbour only.
        self.previous[filled] = np.where(
            (place > 0) & (tracks[before] == tracks[filled]), before, -1
        )
        is_after = (place < len(seen)) & (tracks[after] == tracks[filled])
        self.next[filled] = np.where(is_after, after, -1)
        return dict(zip(numbers[heads].tolist(), np.split(seen, heads[1:]), strict=True))

    def _grow(self) -> None:
        for name in _BLANK:
            setattr(self, name, _with_spare(name, getattr(self, name)))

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

    def mask_of(self, row: int) -> str | None:
        """Return the mask of a row, if it has one."""
        if row >= len(self.base):
            return self.drawings[row]
        mask: str | None = self.base.rows[MASK][row] if MASK in self.base.rows.columns else None
        return mask

    def rows_at(self, step: int) -> Ints:
        """Return all rows of a frame, whatever their state."""
        drawn = np.arange(len(self.base), len(self.base) + len(self.drawings))
        return np.concatenate([self._by_frame[step], drawn[self.step[drawn] == step]])

    def rows_in(self, steps: Ints) -> Ints:
        """Return (S, K) the rows that `base` has in each of some frames, filled up with -1."""
        starts = self._by_frame.starts
        places = starts[steps, None] + np.arange(self.most_in_a_frame)
        rows = self._by_frame.order.take(places, mode="clip") if len(self.base) else places
        return np.where(places < starts[steps + 1, None], rows, -1)

    def detections_at(self, step: int) -> Ints:
        """Return the rows of a frame that an edit can refer to."""
        rows = self.rows_at(step)
        real: Bools = (self.state[rows] != RowState.FILLED) & (self.state[rows] != RowState.GONE)
        return rows[real]

    def tracks_of(self, rows: Ints) -> Ints:
        """Return the identity of any rows, filled ones included; -1 for none."""
        previous, following = self.previous[rows], self.next[rows]
        holds = np.where(
            previous >= 0, self.next[previous] == following, self.previous[following] < 0
        )
        holds &= np.maximum(previous, following) >= 0
        filled = np.where(holds, self.track[np.where(previous >= 0, previous, following)], -1)
        return np.where(self.state[rows] == RowState.FILLED, filled, self.track[rows])

    def refer(self, rows: Ints) -> list[Reference] | str:
        """Return the references of some rows, as a change stores them."""
        clock, steps, is_long = self.base.clock, self.step[rows], len(rows) > _MANY
        if is_long and not clock.names:
            return packed(clock.frames[steps], self.boxes[rows])
        twins = [0 if is_long else self._twin(row) for row in rows]
        boxes = rounded(self.boxes[rows]).T.tolist()
        return list(zip(self.frames.names(steps), *boxes, twins, strict=True))

    def _twin(self, row: int) -> int:
        rows = self.detections_at(self.step[row])
        equal = (rounded(self.boxes[rows]) == rounded(self.boxes[row])).all(axis=1)
        return int(np.sum(equal & (rows < row)))

    def locate(self, references: Sequence[Reference]) -> Ints:
        """Return the row that each reference means, or -1."""
        located = np.full(len(references), -1)
        if len(references) > _MANY and len(self.base):
            chunk = _CELLS // self.most_in_a_frame + 1
            for start in range(0, len(references), chunk):
                located[start : start + chunk] = self._unchanged(references[start : start + chunk])
        for i in np.flatnonzero(located < 0).tolist():
            if (step := self.frames.step(references[i][0])) >= 0:
                rows = self.detections_at(step)
                match = best_match(references[i], self.boxes[rows], self.drawn[rows])
                located[i] = rows[match] if match >= 0 else -1
        return located

    def _unchanged(self, references: Sequence[Reference]) -> Ints:
        """Return the rows of `base` that have just the boxes of some references, or -1."""
        steps = np.array([self.frames.step(one[0]) for one in references])
        wanted, rows = np.array([one[1:] for one in references]), self.rows_in(steps.clip(0))
        equal = (rounded(self.boxes[rows]) == wanted[:, None, :4]).all(axis=2) & (rows >= 0)
        equal &= ~np.isin(self.state[rows], (RowState.FILLED, RowState.GONE))
        is_found = equal.any(axis=1) & (steps >= 0) & (wanted[:, 4] == 0)
        return np.where(is_found, rows[np.arange(len(rows)), equal.argmax(axis=1)], -1)


def follow(rows: Ints, onward: Ints, count: int) -> Ints:
    """Return (count + 1, n) some rows and the next along `onward`. A track's end is repeated."""
    chain = [rows]
    for _ in range(count):
        chain.append(np.where(onward[chain[-1]] >= 0, onward[chain[-1]], chain[-1]))
    return np.array(chain)


def _with_spare(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """Return a copy of one of the arrays, with spare rows."""
    return np.concatenate([array, np.full((_SPARE, *array.shape[1:]), _BLANK[name], array.dtype)])


def _order(keys: Ints) -> Ints:
    """Sort stably. NumPy does that by counting when the keys fit in 16 bits."""
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


def _codes(column: pl.Series, names: list[str], missing: int, dtype: type) -> NDArray[Any]:
    codes = column.cast(pl.Enum(names)).to_physical().cast(pl.Int32).fill_null(missing)
    return codes.to_numpy().astype(dtype)


def _column(table: Detections, name: str, missing: float | bool) -> NDArray[Any]:
    if name not in table.rows.columns:
        return np.full(len(table) + _SPARE, missing)
    column = table.rows[name].fill_null(missing).to_numpy()
    return np.append(column, np.full(_SPARE, missing))


def is_asked_for(change: Change) -> bool:
    """Return whether the reviewer would miss a change, if its boxes were gone."""
    return change["do"] not in ("hold", "guess", "part", "unpart") or "cut" in change


class EditableTracks(RowStore):
    """Tracks under review.

    Attributes:
        parted: Pairs of rows, earlier first, that are known to be different objects.
        values: The `scale`, the `regions` and the `finished` frames that have been set.
        derived: What other modules have worked out from these tracks and keep, by its class.
    """

    def __init__(self, base: Detections) -> None:
        super().__init__(base)
        self.parted: dict[tuple[int, int], bool] = {}
        self.values: dict[str, Any] = {}
        self.derived: dict[type, Any] = {}
        self._top = max(max(self.members, default=0), note_of(base.found).get("top", 0))

    @property
    def top(self) -> int:
        """The highest track number that has been in use."""
        return max(self._top, max(self.members, default=0))

    def value(self, name: str) -> Any:
        """Return what edits have set a value of the sequence to, before the last run or since."""
        return self.values.get(name, note_of(self.base.found).get(name))

    def apply(self, change: Change) -> bool:
        """Make a change from the log as far as its boxes are there, and say whether all were."""
        references = references_in(change["boxes"])
        if change["do"] == "draw":
            return self.draw(references[0], change) >= 0
        if change["do"] == "numbered":
            return True
        rows = self.locate(references)
        whole = bool((rows >= 0).all())
        if change["do"] in PAIRED and not (whole and self.step[rows[0]] < self.step[rows[1]]):
            return not is_asked_for(change)
        self.do(change, rows[rows >= 0])
        return whole

    def do(self, change: Change, rows: Ints) -> None:
        """Make a change, other than drawing, to rows that are known."""
        verb, pair = change["do"], tuple(rows[:2].tolist())
        if verb in ("join", "confirm"):
            self._admit(rows)
            self._join(*pair)
            self.set("checked", pair[1], True)
            self.set("confidence", pair[1], 1.0)
            self.set("forced", pair[1], False)
        elif verb == "hold":
            self._admit(rows)
            self._join(*pair)
            if self.previous[pair[1]] == pair[0] and not self.checked[pair[1]]:
                self.set("confidence", pair[1], change["confidence"] or np.nan)
        elif verb == "guess":
            loose = self.next[pair[0]] < 0 and self.previous[pair[1]] < 0
            if loose and (self.track[rows] >= 0).all():
                self._join(*pair)
        elif verb == "part":
            self._part(*pair)
        elif verb == "unpart":
            self.put(self.parted, pair, ...)
        elif verb in ("delete", "replace"):
            self._remove(rows, RowState.DELETED if verb == "delete" else RowState.REPLACED)
        elif verb in ("restore", "vouch"):
            self._admit(rows)
            for number in set(self.track[rows].tolist()):
                self.set("realness", self.members[number], 1.0)
        elif verb == "class":
            self.set("class_index", rows, self._index_of(change["name"]))
        else:
            self.put(self.values, verb, change["value"])
        if verb in ("join", "restore", "class") or change.get("cut"):
            self.set("state", rows[self.track[rows] >= 0], RowState.EDITED)

    def draw(self, reference: Reference, change: Change) -> int:
        """Add a box as a track of its own, and return its row; -1 if its frame is gone."""
        if (step := self.frames.step(reference[0])) < 0:
            return -1
        row = self.spare_row(change["mask"])
        values = {
            "step": step,
            "boxes": reference[1:5],
            "class_index": self._index_of(change["name"]),
            "drawn": True,
        }
        x, y, width, height = reference[1:5]
        values |= {"state": RowState.EDITED, "centre": complex(x + width / 2, y + height / 2)}
        for array, value in values.items():
            self.set(array, row, value)
        if (number := change.get("track")) and number not in self.members:
            self._assign(number, np.array([row]))
            self.set("realness", row, 1.0)
        self._admit(np.array([row]))
        return row

    def ends(self) -> tuple[Ints, Ints]:
        """Return the first and the last sighting of each track."""
        ends = [(rows[0], rows[-1]) for rows in self.members.values()]
        heads, tails = np.array(ends, np.int64).reshape(-1, 2).T
        return heads, tails

    def before(self, track: int, step: int) -> int:
        """Return a track's last sighting before a frame, or -1."""
        rows = self.members[track]
        place = self.step[rows].searchsorted(step)
        return int(rows[place - 1]) if place else -1

    def since(self, track: int, step: int) -> int:
        """Return a track's first sighting in or after a frame, or -1."""
        rows = self.members[track]
        place = self.step[rows].searchsorted(step)
        return int(rows[place]) if place < len(rows) else -1

    def _join(self, earlier: int, later: int) -> None:
        """Hand over to the track of `earlier` all that the track of `later` has after it."""
        keeper, giver = int(self.track[earlier]), int(self.track[later])
        if keeper == giver:
            return
        first = self.since(giver, self.step[earlier] + 1)
        head, displaced = np.split(self.members[keeper], [self.rank[earlier] + 1])
        left, tail = np.split(self.members[giver], [self.rank[first]])
        whole = not len(left) and not len(displaced)
        self._assign(giver, left)
        self._assign(keeper, head[:0])
        self._assign(min(keeper, giver) if whole else keeper, np.concatenate([head, tail]))
        self._assign(self._free_number(), displaced)
        self._forget_links(np.append(displaced[:1], first))

    def _part(self, earlier: int, later: int) -> None:
        self.put(self.parted, (earlier, later), True)
        number = int(self.track[earlier])
        if number >= 0 and number == self.track[later]:
            rows = self.members[number]
            between = rows[self.rank[earlier] + 1 : self.rank[later] + 1]
            trust = np.nan_to_num(self.confidence[between]) + self.checked[between]
            head, tail = np.split(rows, [self.rank[between[trust.argmin()]]])
            self._assign(number, head)
            self._assign(self._free_number(), tail)
            self._forget_links(tail[:1])

    def _remove(self, rows: Ints, state: RowState) -> None:
        for number in set(self.track[rows].tolist()) - {-1}:
            members = self.members[number]
            stays = ~np.isin(members, rows)
            self._assign(number, members[stays])
            self._forget_links(members[1:][stays[1:] & ~stays[:-1]])
        for array in ("track", "previous", "next"):
            self.set(array, rows, -1)
        self._forget_links(rows)
        self.set("state", rows, np.where(self.drawn[rows], RowState.GONE, state))

    def _admit(self, rows: Ints) -> None:
        """Give each row that is in no track one of its own."""
        for row in rows[self.track[rows] < 0]:
            self._assign(self._free_number(), np.array([row]))
            self.set("state", row, RowState.EDITED)
            self.set("realness", row, 1.0)

    def _assign(self, number: int, rows: Ints) -> None:
        self.put(self.members, number, rows if len(rows) else ...)
        if len(rows):
            self.set("track", rows, number)
            self.set("rank", rows, np.arange(len(rows)))
            self.set("previous", rows, np.append(-1, rows[:-1]))
            self.set("next", rows, np.append(rows[1:], -1))

    def _forget_links(self, rows: Ints) -> None:
        """What was known of the links that led to some rows no longer holds."""
        self.set("confidence", rows, np.nan)
        self.set("forced", rows, False)
        self.set("checked", rows, False)

    def _free_number(self) -> int:
        """Return a number that no run has used, so that none changes its meaning."""
        number = self._top + 1
        while number in self.members:
            number += 1
        return number

    def _index_of(self, name: str | None) -> int:
        if name is not None and name not in self.classes:
            self.classes.append(name)
        return -1 if name is None else self.classes.index(name)


class Snapshot:
    """A quick copy of editable tracks, from which a table can be built while editing goes on."""

    def __init__(self, tracks: EditableTracks) -> None:
        count = len(tracks.base) + len(tracks.drawings)
        drawn = np.arange(len(tracks.base), count)
        self._base, self._classes = tracks.base, list(tracks.classes)
        self._scale = tracks.values.get("scale", tracks.base.facts.mm_per_pixel)
        self._drawn = (
            tracks.step[drawn],
            tracks.boxes[drawn],
            [tracks.drawings[i] for i in drawn.tolist()],
        )
        names = (
            "state",
            "class_index",
            "track",
            "confidence",
            "realness",
            "forced",
            "checked",
            "drawn",
        )
        self._arrays = {name: getattr(tracks, name)[:count].copy() for name in names}
        filled = np.flatnonzero(self._arrays["state"] == RowState.FILLED)
        self._arrays["track"][filled] = tracks.tracks_of(filled)

    def table(self) -> Detections:
        """Return the input rows in their order, then the filled and drawn ones that remain."""
        arrays, base = self._arrays, with_drawn(self._base, *self._drawn)
        state, track = arrays["state"], arrays["track"]
        own_reason = pl.Series([REASONS.get(one) for one in RowState], dtype=pl.String).gather(
            state
        )
        classes = pl.Series([None, *self._classes], dtype=pl.String).gather(
            arrays["class_index"] + 1
        )
        rows = base.rows
        if INPUT_CLASS not in rows.columns:
            detected = pl.Series(~arrays["drawn"] & (state != RowState.FILLED))
            if (detected & classes.ne_missing(rows["class"])).any():
                rows = rows.with_columns(rows["class"].alias(INPUT_CLASS))
        rows = rows.with_columns(
            pl.Series("track", track).replace(-1, None),
            classes.alias("class"),
            _STATUS.gather(state).alias("status"),
            rows["reason"].zip_with(pl.Series(state == RowState.REJECTED), own_reason),
            pl.Series(CONFIDENCE, arrays["confidence"], nan_to_null=True),
            pl.Series(FORCED, arrays["forced"]),
            pl.Series(REALNESS, arrays["realness"], nan_to_null=True),
            pl.Series(CHECKED, arrays["checked"]),
            pl.Series(DRAWN, arrays["drawn"]),
        )
        remains = (state != RowState.GONE) & ((state != RowState.FILLED) | (track >= 0))
        return base.with_rows(rows.filter(remains)).with_facts(mm_per_pixel=self._scale)


def with_drawn(table: Detections, steps: Ints, boxes: Floats, masks: list[Any]) -> Detections:
    """Return a table with (D, 4) drawn boxes as its last rows."""
    if not len(steps):
        return table
    clock = table.clock
    columns: dict[str, Any] = {"frame": clock.frames[steps], DRAWN: np.ones(len(steps), np.bool_)}
    if clock.seconds is not None:
        columns["time"] = clock.seconds[steps]
    names = ("x", "y") if table.geometry == "points" else ("x", "y", "width", "height")
    columns |= dict(zip(names, boxes.T, strict=False))
    if any(masks):
        columns[MASK] = pl.Series(masks, dtype=pl.String)
    return replace(table, rows=pl.concat([table.rows, pl.DataFrame(columns)], how="diagonal"))
