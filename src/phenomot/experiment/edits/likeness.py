"""A second opinion on links, from the boxes alone.

The tracker judged each link when it made it. This looks again with the finished tracks on both
sides, and it is all there is for methods that give no confidence and for links that an edit made.
"""

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.experiment.edits.sheet import Sheet, State

_SAMPLE = 20_000  # links from which the usual step is measured
_HISTORY = 4  # sightings on each side over which size is averaged


class Likeness:
    """Prices a link between any two sightings, in units of what is usual in this sequence."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self._ticks = sheet.base.clock.ticks()
        later = np.flatnonzero((sheet.track >= 0) & (sheet.last >= 0))
        self._drift = np.zeros(len(self._ticks), np.complex128)
        self._drift = self._shared_motion(later)
        sample = later[:: len(later) // _SAMPLE + 1]
        earlier = sheet.last[sample]
        self._side = _usual(np.sqrt(sheet.boxes[sample, 2:].prod(axis=1)), 0.0)
        self._step = _usual(self.leap(earlier, sample), 0.03 * self._side or 0.1)
        change = np.abs(self._shape(sample) - self._shape(earlier))
        self._growth = _usual(change, 0.02)

    def centres(self, rows: Ints) -> np.ndarray[tuple[int, ...], np.dtype[np.complex128]]:
        """Return centres as x + iy, less the motion that all objects share."""
        boxes = self.sheet.boxes[rows]
        at = boxes[..., 0] + boxes[..., 2] / 2 + 1j * (boxes[..., 1] + boxes[..., 3] / 2)
        return np.asarray(at - self._drift[self.sheet.step[rows]])

    def leap(self, earlier: Ints, later: Ints) -> Floats:
        """Return the distance between sightings, in pixels per root of the time between them."""
        away = np.abs(self.centres(later) - self.centres(earlier))
        return np.asarray(away / np.sqrt(self._gap(earlier, later)))

    def cost(self, earlier: Ints, later: Ints) -> Floats:
        """Return how unlikely it is that `later` continues `earlier`, as minus a log density."""
        moved = np.log1p((self.leap(earlier, later) / self._step) ** 2 / 4)
        shapes = self._mean_shape(later, self.sheet.next) - self._mean_shape(
            earlier, self.sheet.last
        )
        changed = np.log1p((np.abs(shapes) / self._growth) ** 2 / 4)
        return np.asarray(3 * moved + changed + np.log(self._gap(earlier, later)))

    def _gap(self, earlier: Ints, later: Ints) -> Floats:
        steps = self.sheet.step
        return np.maximum(self._ticks[steps[later]] - self._ticks[steps[earlier]], 1.0)

    def _shape(self, rows: Ints) -> Floats:
        boxes = self.sheet.boxes[rows]
        return np.asarray(np.log(np.hypot(boxes[..., 2], boxes[..., 3]) + 1e-9))

    def _mean_shape(self, rows: Ints, onward: Ints) -> Floats:
        total = self._shape(rows)
        for _ in range(_HISTORY - 1):
            rows = np.where(onward[rows] >= 0, onward[rows], rows)
            total = total + self._shape(rows)
        return total / _HISTORY

    def _shared_motion(self, later: Ints) -> np.ndarray[tuple[int, ...], np.dtype[np.complex128]]:
        """Return (T,) how far the scene has slid by each frame; 0 if the camera seems still."""
        sheet, frames = self.sheet, len(self._ticks)
        later = later[sheet.step[later] == sheet.step[sheet.last[later]] + 1]
        steps, moved = sheet.step[later], self.centres(later) - self.centres(sheet.last[later])
        counts = np.bincount(steps, minlength=frames)
        sums = np.bincount(steps, moved.real, frames) + 1j * np.bincount(steps, moved.imag, frames)
        mean = sums / np.maximum(counts, 1)
        shared = counts[steps] > 2
        if (
            shared.any()
            and np.abs(moved - mean[steps])[shared].sum() < np.abs(moved[shared]).sum() / 2
        ):
            return np.cumsum(mean)
        return self._drift

    def nearest(self, row: int, step: int, count: int) -> Ints:
        """Return the boxes of a frame, filled ones too, that are nearest to a row, in order."""
        rows = self.sheet.rows_at(step)
        rows = rows[(self.sheet.state[rows] <= State.FILLED) & (self.sheet.tracks_of(rows) >= 0)]
        return rows[np.argsort(self.leap(np.array([row]), rows), kind="stable")[:count]]


def _usual(values: Floats, least: float) -> float:
    return max(float(np.median(values)) if len(values) else 0.0, least)
