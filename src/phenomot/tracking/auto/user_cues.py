"""Asks a user's own cues about candidate links, frame by frame as the live tracker does."""

from collections.abc import Callable, Sequence

import numpy as np

from phenomot.data import Detections
from phenomot.data.arrays import Floats, Ints
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.user_cues import Objects, UserCue, corners, cue_data, total_cost

#: The log odds of a link that a cue forbids. Finite, as the solvers need.
FORBIDDEN = -1e9


def link_cues(
    cues: Sequence[UserCue], detections: Detections, scene: TrackingScene
) -> Callable[[Ints, Ints], Floats]:
    """Return a function from (E,) earlier and later rows of a scene to the cues' log odds."""
    data, boxes, frame = cue_data(detections), corners(scene.boxes), scene.rows["frame"]

    def objects(rows: Ints, missed: Ints) -> Objects:
        own = {name: values[scene.source[rows]] for name, values in data.items()}
        return Objects(boxes[rows], np.full(len(rows), -1), missed, own)

    def log_odds(earlier: Ints, later: Ints) -> Floats:
        costs, order = np.zeros(len(later)), np.argsort(later, kind="stable")
        for edges in np.split(order, np.flatnonzero(np.diff(frame[later[order]])) + 1):
            if len(edges):
                tails, tail = np.unique(earlier[edges], return_inverse=True)
                heads, head = np.unique(later[edges], return_inverse=True)
                tracks = objects(tails, frame[heads[0]] - frame[tails] - 1)
                costs[edges] = total_cost(cues, tracks, objects(heads, 0 * heads))[tail, head]
        return np.clip(-costs, FORBIDDEN, 100.0)

    return log_odds
