"""How much boxes shake, told before any is linked. A top speed must leave room for that."""

import numpy as np

from phenomot.data import Detections

_FRAMES, _ROWS = 60, 200  # that are looked at, in all and in each
# The median bend of a shaking point is 2.9 deviations, and a step is rarely above 7.
_REACH = 2.5


def jitter_of(found: Detections) -> float:
    """Return the pixels that a box at rest may seem to move in one step.

    A path bends from frame to frame by its jitter, but hardly by its speed.
    """
    usable = np.flatnonzero(found.usable)
    steps = found.clock.index(found.frames[usable])
    order = np.argsort(steps, kind="stable")
    places = found.centres[usable[order]] @ [1, 1j]
    starts = steps[order].searchsorted(np.arange(len(found.clock) + 1))
    bends = []
    for t in range(1, len(found.clock) - 1, 1 + len(found.clock) // _FRAMES):
        before, now, after = (places[starts[k] : starts[k + 1]] for k in (t - 1, t, t + 1))
        if len(before) and len(after):
            now = now[:_ROWS, None]
            came, went = (near[np.abs(near - now).argmin(axis=1)] for near in (before, after))
            bends += list(np.abs(came + went - 2 * now[:, 0]))
    reach = _REACH * float(np.median(bends)) if bends else 0.0
    # More than this is not jitter, but motion, or the wrong neighbour.
    size = float(np.median(found.boxes[usable, 2:])) if len(usable) else 0.0
    return min(reach, size / 2) if size else reach
