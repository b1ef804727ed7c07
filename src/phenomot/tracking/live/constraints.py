"""Gates, must-link and cannot-link constraints: regions, a top speed and a reviewer's edits."""

from collections import defaultdict

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.tracking.gates import exit_gate, group_gate, speed_gate
from phenomot.tracking.live.loop import Hook
from phenomot.tracking.live.slots import grown
from phenomot.tracking.live.state import LoopState


class HintGates(Hook):
    """The `Hints` of one table. Set `rows` to the table rows of a frame before each step.

    Attributes:
        kept: (N,) rows that are known to be real.
    """

    def __init__(self, detections: Detections, hints: Hints, usable: Bools) -> None:
        self.rows: Ints = np.zeros(0, np.int64)
        self._hints, self._centres = hints, detections.centres
        clock = detections.clock
        self._steps = clock.index(detections.frames)
        self._times = (clock.stamps - clock.stamps[:1])[self._steps]
        self._latest: Ints = np.zeros(0, np.int64)  # each slot's last row
        self._slots, self._serials = np.full(len(detections), -1), np.full(len(detections), -1)
        self._before = np.full(len(detections), -1)
        self._has_next = np.zeros(len(detections), np.bool_)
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
            allowed &= group_gate(hints.group[earlier], hints.group[later])
        if hints.exits is not None:
            allowed &= exit_gate(hints.exits[earlier], self._steps[later] - self._steps[earlier])
        if hints.top_speed is not None:
            moved = np.square(self._centres[later] - self._centres[earlier]).sum(axis=1)
            elapsed = self._times[later] - self._times[earlier]
            allowed &= speed_gate(moved, elapsed, (hints.top_speed, hints.jitter))
        return allowed

    def before_matching(self, state: LoopState) -> None:
        for j in np.flatnonzero(self._before[self.rows] >= 0):
            slot = self._slots[self._before[self.rows[j]]]
            if slot >= 0:
                state.owner[j], state.tracks["match"][slot] = slot, j

    def extra_cost(self, state: LoopState, rows: Ints, cols: Ints) -> Floats:
        later = self.rows[cols]
        allowed = self.allows(self._latest[rows], later)
        for row in self._apart.keys() & self.rows.tolist() if self._apart else ():
            barred = np.isin(state.tracks["serial"][rows], self._serials[self._apart[row]])
            allowed &= ~barred | (later != row)
        return np.where(allowed, 0.0, np.inf)

    def after_matching(self, state: LoopState) -> None:
        rows, slots = self.rows[state.owner >= 0], state.owner[state.owner >= 0]
        self._latest = grown(self._latest, len(state.tracks))
        self._latest[slots], self._slots[rows] = rows, slots
        self._serials[rows] = state.tracks["serial"][slots]
        state.tracks["held"][slots] = self._has_next[rows]
        state.tracks["confirm_now"][slots] |= self.kept[rows]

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
