"""Names a detection by what it is, so that an edit finds it again in another run.

A reference is `(frame, x, y, width, height, twin)`. `frame` is the photo's file name when there is
one, because adding a photo renumbers the frames after it. `twin` tells equal boxes apart.
A long list of references to numbered frames is stored packed, as one string.
"""

import base64
import io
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


def references_in(stored: list[Any] | str) -> list[Reference]:
    """Return the references in the `boxes` of a change."""
    if isinstance(stored, str):
        values = np.load(io.BytesIO(base64.b64decode(stored))).cumsum(0, np.int64)
        boxes = (values[:, 1:] / 10**_DECIMALS).T.tolist()
        return list(zip(values[:, 0].tolist(), *boxes, [0] * len(values), strict=True))
    return [(frame, x, y, width, height, twin) for frame, x, y, width, height, twin in stored]


def packed(frames: Ints, boxes: Floats) -> str:
    """Return the references of a track's (N, 4) boxes, delta-coded. JSON would be too slow."""
    values = np.column_stack([frames, np.rint(boxes * 10**_DECIMALS).astype(np.int64)])
    steps = np.diff(values, axis=0, prepend=0)
    content = io.BytesIO()
    np.save(content, steps.astype(np.min_scalar_type(-np.abs(steps).max() - 1)))
    return base64.b64encode(content.getvalue()).decode()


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

    def extent(self) -> dict[str, Any]:
        """Return which frames there are, in a form for JSON."""
        if files := self._clock.names:
            return {"files": list(files)}
        return {"span": self._clock.frames[[0, -1]].tolist()} if len(self._clock) else {"files": []}

    def beyond(self, extent: dict[str, Any]) -> Bools:
        """Return (T,) which frames an earlier `extent` did not have."""
        if "files" in extent:
            known = set(extent["files"])
            names = self.names(np.arange(len(self._clock)))
            return np.array([name not in known for name in names], np.bool_)
        first, last = extent["span"]
        return np.asarray((self._clock.frames < first) | (self._clock.frames > last))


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
