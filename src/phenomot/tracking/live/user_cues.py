"""Adds a user's own cues to every stage of a live method."""

from collections.abc import Sequence

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.tracking.live.loop import Hook
from phenomot.tracking.live.state import LoopState
from phenomot.tracking.user_cues import Objects, UserCue, corners, total_cost


class UserCues(Hook):
    """Asks each cue once a frame, and adds its costs to those of every stage."""

    def __init__(self, cues: Sequence[UserCue]) -> None:
        self._cues = list(cues)
        self._costs: Floats | None = None

    def before_matching(self, state: LoopState) -> None:
        self._costs = None

    def extra_cost(self, state: LoopState, rows: Ints, cols: Ints) -> Floats:
        if self._costs is None:
            self._costs = self._ask(state)
        return self._costs[rows, cols]

    def _ask(self, state: LoopState) -> Floats:
        alive, frame = np.flatnonzero(state.tracks["serial"]), state.frame
        carried = {name: values[alive] for name, values in state.data.items()}
        records, none = state.tracks[alive], np.zeros(len(frame.boxes), np.int64)
        tracks = Objects(corners(state.predicted[alive]), records["id"], records["missed"], carried)
        detections = Objects(corners(frame.boxes), none - 1, none, frame.data)
        total = np.zeros((len(state.tracks), len(detections)))
        total[alive] = total_cost(self._cues, tracks, detections)
        return total
