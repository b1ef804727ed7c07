"""Detection jitter, from second differences of nearest neighbours. A top speed allows for it."""

import numpy as np

from phenomot.data import Detections
from phenomot.data.row_groups import RowGroups

_FRAMES, _ROWS = 60, 200  # that are looked at, in all and in each
# The median bend of a shaking point is 2.9 deviations, and a step is rarely above 7.
_REACH = 2.5


def jitter_of(detections: Detections) -> float:
    """Return the pixels that a box at rest may seem to move in one step.

    A path bends from frame to frame by its jitter, but hardly by its speed.
    """
    usable = np.flatnonzero(detections.usable)
    by_frame = RowGroups(detections.clock.index(detections.frames[usable]), len(detections.clock))
    centres = detections.centres[usable] @ [1, 1j]
    bends = []
    for t in range(1, len(detections.clock) - 1, 1 + len(detections.clock) // _FRAMES):
        before, now, after = (centres[by_frame[k]] for k in (t - 1, t, t + 1))
        if len(before) and len(after):
            now = now[:_ROWS, None]
            came, went = (near[np.abs(near - now).argmin(axis=1)] for near in (before, after))
            bends += list(np.abs(came + went - 2 * now[:, 0]))
    reach = _REACH * float(np.median(bends)) if bends else 0.0
    # More than this is not jitter, but motion, or the wrong neighbour.
    size = float(np.median(detections.boxes[usable, 2:])) if len(usable) else 0.0
    return min(reach, size / 2) if size else reach
