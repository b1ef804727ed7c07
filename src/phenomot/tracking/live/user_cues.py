"""A user's own cue: any function that returns a matrix of costs for tracks and detections."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenomot.data.arrays import Floats, Ints
from phenomot.errors import InputError
from phenomot.tracking.live.loop import Hook
from phenomot.tracking.live.state import LoopState


@dataclass(frozen=True)
class Objects:
    """The K tracks, or the K detections, that a cue compares.

    Attributes:
        boxes: (K, 4) left, top, right, bottom in pixels. For tracks, where they are expected.
        ids: (K,) identities; -1 for detections, and for tracks that are not confirmed.
        missed: (K,) frames in a row in which a track was not seen; 0 for detections.
        data: What came with the detections, each (K, ...). A track has that of its last one.
    """

    boxes: Floats
    ids: Ints
    missed: Ints
    data: Mapping[str, NDArray[Any]]

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def centres(self) -> Floats:
        """(K, 2) x, y in pixels."""
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2


UserCue = Callable[[Objects, Objects], ArrayLike]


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
        tracks = Objects(
            _corners(state.predicted[alive]), records["id"], records["missed"], carried
        )
        detections = Objects(_corners(frame.boxes), none - 1, none, frame.data)
        total = np.zeros((len(state.tracks), len(detections)))
        for cue in self._cues:
            costs = np.asarray(cue(tracks, detections), np.float64)
            if costs.shape != (len(tracks), len(detections)):
                raise InputError(
                    f"The cue {getattr(cue, '__name__', cue)} returned shape {costs.shape}. Return "
                    f"one cost per track and detection: {(len(tracks), len(detections))}."
                )
            total[alive] += np.where(np.isnan(costs), 0.0, costs)
        return total


def _corners(boxes: Floats) -> Floats:
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
