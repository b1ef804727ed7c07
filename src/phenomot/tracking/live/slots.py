"""The slots in which the loop and its parts keep their tracks."""

from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array = TypeVar("Array", bound=NDArray[Any])

#: A track keeps one slot for life. Parts keep what they know of it at that index of their arrays.
TRACK = np.dtype(
    [
        ("serial", "i8"),  # counts births from 1; 0 marks a free slot
        ("id", "i8"),  # counts confirmations from 1; -1 before that
        ("hits", "i8"),
        ("missed", "i8"),  # frames in a row without a detection, before this one
        ("unseen", "f8"),  # ticks from its last detection to the frame before this one
        ("match", "i8"),  # its detection in this frame, or -1
        ("confirm_now", "?"),  # confirm it at once
        ("leaving", "?"),  # end it if it is missed
        ("held", "?"),  # its next detection is given, so it waits for that one
    ],
    align=True,
)
#: One entry of a trail: the centre, the frame's number, and the absolute step that led there.
X, Y, NUMBER, STEP_X, STEP_Y = range(5)


def grown(array: Array, slots: int) -> Array:
    """Return `array` with zeros added, so that it has this many slots."""
    if len(array) >= slots:
        return array
    larger = np.zeros_like(array, shape=(slots, *array.shape[1:]))
    larger[: len(array)] = array
    return cast(Array, larger)
