"""Names a detection by what it is, so that an edit finds it again in another run.

A reference is `(frame, x, y, width, height, twin)`. `frame` is the photo's file name when there is
one, because adding a photo renumbers the frames after it. `twin` tells equal boxes apart.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from phenomot.data import Clock
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.boxes import ious

Reference = tuple[int | str, float, float, float, float, int]
#: A box that a detector has found anew is still the same detection if it overlaps this much.
SAME_OVERLAP = 0.8
_SAME_POINT = 1.0  # pixels
_DECIMALS = 2


def as_reference(listed: Sequence[Any]) -> Reference:
    """Return a reference that was read from JSON."""
    frame, x, y, width, height, twin = listed
    return frame, x, y, width, height, twin


def rounded(boxes: Floats) -> Floats:
    """Return boxes as references hold them."""
    return np.round(boxes, _DECIMALS)


class FrameNames:
    """Translates between positions in a clock and the names that references give to frames."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._named = {name: step for step, name in enumerate(clock.names or ())}

    def names(self, steps: Ints) -> list[Any]:
        """Return the file name, or else the number, of some frames."""
        if files := self._clock.names:
            return [files[step] for step in steps.tolist()]
        return list(self._clock.frames[steps].tolist())

    def step(self, name: int | str) -> int:
        """Return the position of a frame in the clock, or -1 if it has no such frame."""
        if isinstance(name, str):
            return self._named.get(name, -1)
        step = int(self._clock.frames.searchsorted(name))
        return step if step < len(self._clock) and self._clock.frames[step] == name else -1


def best_match(reference: Reference, boxes: Floats, drawn: Bools) -> int:
    """Return which of a frame's (K, 4) boxes a reference means, or -1. Drawn ones never shift."""
    wanted = np.array(reference[1:5])
    equal = np.flatnonzero((rounded(boxes) == wanted).all(axis=1))
    if len(equal):
        return int(equal[reference[5]]) if reference[5] < len(equal) else -1
    if wanted[2]:
        alike = np.nan_to_num(ious(wanted, boxes)) - SAME_OVERLAP
    else:
        alike = np.nan_to_num(_SAME_POINT - np.hypot(*(boxes[:, :2] - wanted[:2]).T), nan=-1)
    alike[drawn] = -1
    return int(alike.argmax()) if (alike >= 0).any() else -1
