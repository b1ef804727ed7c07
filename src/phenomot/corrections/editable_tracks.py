"""The few verbs that every edit is made of, and what each does to the tracks.

| Verb | Boxes | Meaning |
|---|---|---|
| `join`, `confirm` | a, b | b is the next sighting of a's object. `join` marks both as edited |
| `hold` | a, b | A link near a correction, with its `confidence`, that a later run must keep |
| `guess` | a, b | Link them if both are loose ends. It does not bind a later run |
| `part`, `unpart` | a, b | They are different objects; forget that |
| `delete`, `replace` | any | Not an object; superseded by a drawn box |
| `restore`, `vouch` | any | A real object. `restore` marks it as edited |
| `class` | any | They have the class `name` |
| `draw` | one, new | A box that the detector missed, with `name` and `mask` |
| `scale`, `regions`, `finished` | none | The sequence has this `value` |
"""

from typing import Any

import numpy as np

from phenomot.corrections.log import Change
from phenomot.corrections.references import Reference, as_reference
from phenomot.corrections.row_store import RowStore, State
from phenomot.data import Detections
from phenomot.data.arrays import Ints

PAIRED = ("join", "confirm", "hold", "guess", "part", "unpart")


def is_asked_for(change: Change) -> bool:
    """Return whether the reviewer would miss a change, if its boxes were gone."""
    return change["do"] not in ("hold", "guess", "part", "unpart") or "cut" in change


class EditableTracks(RowStore):
    """Tracks under review.

    Attributes:
        parted: Pairs of rows, earlier first, that are known to be different objects.
        values: The `scale`, the `regions` and the `finished` frames that have been set.
    """

    def __init__(self, base: Detections) -> None:
        super().__init__(base)
        self.parted: dict[tuple[int, int], bool] = {}
        self.values: dict[str, Any] = {}
        self._top = max(self.members, default=0)

    def apply(self, change: Change) -> bool:
        """Make a change from the log as far as its boxes are there, and say whether all were."""
        references = [as_reference(one) for one in change["boxes"]]
        if change["do"] == "draw":
            return self.draw(references[0], change["name"], change["mask"]) >= 0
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
            if self.last[pair[1]] == pair[0] and not self.checked[pair[1]]:
                self.set("confidence", pair[1], change["confidence"] or np.nan)
        elif verb == "guess":
            loose = self.next[pair[0]] < 0 and self.last[pair[1]] < 0
            if loose and (self.track[rows] >= 0).all():
                self._join(*pair)
        elif verb == "part":
            self._part(*pair)
        elif verb == "unpart":
            self.put(self.parted, pair, ...)
        elif verb in ("delete", "replace"):
            self._remove(rows, State.DELETED if verb == "delete" else State.REPLACED)
        elif verb in ("restore", "vouch"):
            self._admit(rows)
            for number in set(self.track[rows].tolist()):
                self.set("realness", self.members[number], 1.0)
        elif verb == "class":
            self.set("kind", rows, self._kind(change["name"]))
        else:
            self.put(self.values, verb, change["value"])
        if verb in ("join", "restore", "class") or change.get("cut"):
            self.set("state", rows[self.track[rows] >= 0], State.EDITED)

    def draw(self, reference: Reference, name: str | None, mask: str | None) -> int:
        """Add a box as a track of its own, and return its row; -1 if its frame is gone."""
        if (step := self.frames.step(reference[0])) < 0:
            return -1
        row = self.spare_row(mask)
        values = {"step": step, "boxes": reference[1:5], "kind": self._kind(name), "drawn": True}
        x, y, width, height = reference[1:5]
        values |= {"state": State.EDITED, "centre": complex(x + width / 2, y + height / 2)}
        for array, value in values.items():
            self.set(array, row, value)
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

    def _remove(self, rows: Ints, state: State) -> None:
        for number in set(self.track[rows].tolist()) - {-1}:
            members = self.members[number]
            stays = ~np.isin(members, rows)
            self._assign(number, members[stays])
            self._forget_links(members[1:][stays[1:] & ~stays[:-1]])
        for array in ("track", "last", "next"):
            self.set(array, rows, -1)
        self._forget_links(rows)
        self.set("state", rows, np.where(self.drawn[rows], State.GONE, state))

    def _admit(self, rows: Ints) -> None:
        """Give each row that is in no track one of its own."""
        for row in rows[self.track[rows] < 0]:
            self._assign(self._free_number(), np.array([row]))
            self.set("state", row, State.EDITED)
            self.set("realness", row, 1.0)

    def _assign(self, number: int, rows: Ints) -> None:
        self.put(self.members, number, rows if len(rows) else ...)
        if len(rows):
            self.set("track", rows, number)
            self.set("rank", rows, np.arange(len(rows)))
            self.set("last", rows, np.append(-1, rows[:-1]))
            self.set("next", rows, np.append(rows[1:], -1))

    def _forget_links(self, rows: Ints) -> None:
        """What was known of the links that led to some rows no longer holds."""
        self.set("confidence", rows, np.nan)
        self.set("forced", rows, False)
        self.set("checked", rows, False)

    def _free_number(self) -> int:
        """Return a number that the tracker did not use, so that none changes its meaning."""
        number = self._top + 1
        while number in self.members:
            number += 1
        return number

    def _kind(self, name: str | None) -> int:
        if name is not None and name not in self.classes:
            self.classes.append(name)
        return -1 if name is None else self.classes.index(name)
