"""Makes any preset obey regions, a top speed and a reviewer's edits."""

from collections import defaultdict

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.tracking.live.loop import Adviser
from phenomot.tracking.live.state import State, grown


class Constraints(Adviser):
    """The `Hints` of one table. Set `rows` to the table rows of a frame before each step.

    Attributes:
        kept: (N,) rows that are known to be real.
    """

    def __init__(self, found: Detections, hints: Hints, usable: Bools) -> None:
        self.rows: Ints = np.zeros(0, np.int64)
        self._hints, self._centres = hints, found.centres
        self._steps = found.clock.index(found.frames)
        clock = found.clock.frames if found.clock.seconds is None else found.clock.seconds
        self._times = (clock - clock[:1])[self._steps]
        self._latest: Ints = np.zeros(0, np.int64)  # each slot's last row
        self._slots, self._serials = np.full(len(found), -1), np.full(len(found), -1)
        self._before, self._has_next = np.full(len(found), -1), np.zeros(len(found), np.bool_)
        for earlier, later in self._pairs(hints.joined, usable):
            if not self._has_next[earlier] and self._before[later] < 0:
                self._has_next[earlier], self._before[later] = True, earlier
        self.kept: Bools = self._has_next | (self._before >= 0)
        if hints.kept is not None:
            self.kept |= hints.kept
        # Given links cannot be refused, so two chains of them are kept apart where they begin.
        self._apart: dict[int, list[int]] = defaultdict(list)
        for pair in self._pairs(hints.parted, usable):
            earlier, later = sorted(map(self._head, pair), key=self._steps.__getitem__)
            self._apart[later].append(earlier)

    def allows(self, earlier: Ints, later: Ints) -> Bools:
        """Say whether regions and the top speed let each later row follow its earlier one."""
        hints, allowed = self._hints, np.ones(len(earlier), np.bool_)
        if hints.group is not None:
            first, second = hints.group[earlier], hints.group[later]
            allowed &= (first == second) | (first < 0) | (second < 0)
        if hints.exits is not None:
            allowed &= ~hints.exits[earlier] | (self._steps[later] == self._steps[earlier] + 1)
        if hints.top_speed is not None:
            moved = np.linalg.norm(self._centres[later] - self._centres[earlier], axis=1)
            longest = hints.top_speed * (self._times[later] - self._times[earlier])
            allowed &= moved <= np.maximum(longest, hints.jitter)
        return allowed

    def open(self, state: State) -> None:
        for j in np.flatnonzero(self._before[self.rows] >= 0):
            slot = self._slots[self._before[self.rows[j]]]
            if slot >= 0:
                state.owner[j], state.tracks["match"][slot] = slot, j

    def surcharge(self, state: State, rows: Ints, cols: Ints) -> Floats:
        later = self.rows[cols]
        allowed = self.allows(self._latest[rows], later)
        for row in self._apart.keys() & self.rows.tolist() if self._apart else ():
            barred = np.isin(state.tracks["serial"][rows], self._serials[self._apart[row]])
            allowed &= ~barred | (later != row)
        return np.where(allowed, 0.0, np.inf)

    def close(self, state: State) -> None:
        rows, slots = self.rows[state.owner >= 0], state.owner[state.owner >= 0]
        self._latest = grown(self._latest, len(state.tracks))
        self._latest[slots], self._slots[rows] = rows, slots
        self._serials[rows] = state.tracks["serial"][slots]
        state.tracks["held"][slots] = self._has_next[rows]
        state.tracks["trusted"][slots] |= self.kept[rows]

    def _pairs(self, pairs: Ints | None, usable: Bools) -> list[list[int]]:
        """Return the pairs of usable rows in different frames, earlier first."""
        given = np.asarray([] if pairs is None else pairs, np.int64).reshape(-1, 2)
        steps = self._steps[given]
        ordered = np.where(steps[:, :1] < steps[:, 1:], given, given[:, ::-1])
        return list(ordered[usable[given].all(axis=1) & (steps[:, 0] != steps[:, 1])].tolist())

    def _head(self, row: int) -> int:
        while self._before[row] >= 0:
            row = int(self._before[row])
        return row
