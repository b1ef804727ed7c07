"""A second opinion on links, from the boxes alone.

The tracker says how sure it was of the links that it made. This prices those that it did not make,
with the finished tracks on both sides. It is also all there is for methods that give no confidence.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenomot.corrections.editable_tracks import RowStore
from phenomot.data.arrays import Floats, Ints, Points

_SAMPLE = 3000  # links from which the usual is learned
_MANY = 100_000  # links
_RECENT, _LASTING = 2, 8  # sightings over which velocity and shape are averaged
_TAILS = 4.0  # degrees of freedom of the Student t by which every residual is priced


class _End(NamedTuple):
    """What a track has shown on one side of some sightings. Shape is log size and log aspect."""

    tick: Floats
    at: Points
    velocity: Points
    shape: Floats  # (..., 2)
    lasting: Floats  # (..., 2) the mean shape


class Likeness:
    """Prices a link between any two sightings, against what is usual in this sequence."""

    def __init__(self, sheet: RowStore) -> None:
        self.sheet = sheet
        self._ticks = sheet.base.clock.ticks()
        self._drift: Points = np.zeros(len(self._ticks), np.complex128)
        later = np.flatnonzero((sheet.track >= 0) & (sheet.last >= 0))
        sample = later[:: len(later) // _SAMPLE + 1]
        # A few frames show whether the camera moves, which spares a long recording the rest.
        some = later[sheet.step[later] % (len(later) // _MANY + 1) == 0]
        if len(some) == len(later) or self._shared_motion(some).any():
            self._drift = self._shared_motion(later)
        tail, head = self._end(sheet.last[sample], sheet.last), self._end(sample, sheet.next)
        moved, gap = head.at - tail.at, _gap(tail, head)
        # How much of its velocity an object keeps, and how much of a change in shape is expected.
        self._inertia = _slope(moved, (tail.velocity + head.velocity) / 2 * gap)
        changed, lasting = (
            head.shape - tail.shape,
            (tail.lasting - tail.shape) - (head.lasting - head.shape),
        )
        self._growth = np.median(changed, axis=0) if len(sample) else np.zeros(2)
        self._memory = np.array(
            [_slope(changed[:, i] - self._growth[i], lasting[:, i]) for i in (0, 1)]
        )
        side = _median(np.exp(head.shape[:, 0]), 0.0)
        self._floor = _median(np.abs(moved), 0.02 * side + 1e-3)
        self._scales = np.ones(3)
        residuals = self._residuals(tail, head)
        self._scales = np.array(
            [_median(residuals[:, i], least) for i, least in enumerate((0.2, 0.02, 0.02))]
        )

    def centres(self, rows: Ints) -> Points:
        """Return the centres of rows, less the motion that all objects share."""
        at: Points = self.sheet.centre[rows]
        return at - self._drift[self.sheet.step[rows]] if self._drift[-1:].any() else at

    def cost(self, earlier: Ints, later: Ints) -> Floats:
        """Return (E,) how unlikely it is that `later` continues `earlier`, in nats."""
        tail, head = self._end(earlier, self.sheet.last), self._end(later, self.sheet.next)
        squares = (self._residuals(tail, head) / self._scales) ** 2 * (1.4, 0.45, 0.45)
        priced = np.log1p(squares / _TAILS) @ ((_TAILS + np.array([2, 1, 1])) / 2)
        spread = self._spread(tail, head) / self._floor
        return np.asarray(priced + 2 * np.log(spread) + np.log(_gap(tail, head)))

    def _spread(self, tail: _End, head: _End) -> Floats:
        """Fast objects stray further, and all stray further in a longer time."""
        speed = (np.abs(tail.velocity) ** 2 + np.abs(head.velocity) ** 2) / 2
        return np.asarray(np.sqrt(self._floor**2 + speed / 2) * _gap(tail, head) ** 0.65)

    def _residuals(self, tail: _End, head: _End) -> Floats:
        """Return (E, 3) the size of what is unexplained in position, size and aspect."""
        gap = _gap(tail, head)
        expected = self._inertia * (tail.velocity + head.velocity) / 2 * gap**0.8
        moved = np.abs(head.at - tail.at - expected) / self._spread(tail, head)
        lasting = (tail.lasting - tail.shape) - (head.lasting - head.shape)
        changed = (
            head.shape
            - tail.shape
            - self._growth * np.minimum(gap, 3)[:, None]
            - self._memory * lasting
        )
        return np.column_stack([moved, np.abs(changed) / gap[:, None] ** 0.25])

    def _end(self, rows: Ints, onward: Ints) -> _End:
        chain = [rows]
        for _ in range(_LASTING - 1):
            chain.append(np.where(onward[chain[-1]] >= 0, onward[chain[-1]], chain[-1]))
        width, height = np.moveaxis(self.sheet.boxes[np.array(chain), 2:] + 1e-6, -1, 0)
        shapes = np.stack([np.log(width**2 + height**2) / 2, np.log(width / height)], axis=-1)
        (at, far), (tick, then) = (
            self.centres(np.array([rows, chain[_RECENT]])),
            self._ticks[self.sheet.step[[rows, chain[_RECENT]]]],
        )
        velocity = (at - far) / np.where(tick == then, 1.0, tick - then)
        return _End(tick, at, velocity, shapes[0], shapes.mean(axis=0))

    def _shared_motion(self, later: Ints) -> Points:
        """Return (T,) how far the scene has slid by each frame; 0 if the camera seems still."""
        sheet, frames = self.sheet, len(self._ticks)
        later = later[sheet.step[later] == sheet.step[sheet.last[later]] + 1]
        steps, moved = sheet.step[later], self.centres(later) - self.centres(sheet.last[later])
        counts = np.bincount(steps, minlength=frames)
        sums = np.bincount(steps, moved.real, frames) + 1j * np.bincount(steps, moved.imag, frames)
        mean = sums / np.maximum(counts, 1)
        shared = counts[steps] > 2
        left = np.abs(moved - mean[steps])[shared].sum()
        return np.cumsum(mean) if left < np.abs(moved[shared]).sum() / 2 else self._drift


def _gap(tail: _End, head: _End) -> Floats:
    return np.maximum(head.tick - tail.tick, 1.0)


def _slope(target: NDArray[np.inexact], term: NDArray[np.inexact]) -> float:
    """Return the least-squares factor from `term` to `target`, held between 0 and 1."""
    return float(np.clip(np.vdot(term, target).real / (np.vdot(term, term).real + 1e-9), 0, 1))


def _median(values: Floats, least: float) -> float:
    return max(float(np.median(values)) if len(values) else 0.0, least)
