"""A second opinion on links: the Student t link model, fitted to the finished tracks.

The tracker says how sure it was of the links that it made. This costs those that it did not make,
with the tracks on both sides. It is also all there is for methods that give no confidence.
"""

import numpy as np

from phenomot.corrections.editable_tracks import RowStore, follow
from phenomot.data.arrays import Floats, Ints, Points
from phenomot.matching.jit import Records
from phenomot.tracking.link_model.track_ends import TRACK_END, LinkModel

_SAMPLE = 3000  # links to which the model is fitted
_MANY = 100_000  # links
_VELOCITY_SPAN, _SHAPE_SPAN = 2, 8  # sightings over which velocity and shape are averaged


class LinkCosts:
    """Costs a link between any two sightings, against what is usual in this sequence."""

    def __init__(self, tracks: RowStore) -> None:
        self.tracks = tracks
        self._ticks = tracks.base.clock.ticks()
        self._drift: Points = np.zeros(len(self._ticks), np.complex128)
        later = np.flatnonzero((tracks.track >= 0) & (tracks.previous >= 0))
        # A few frames show whether the camera moves, which spares a long recording the rest.
        some = later[tracks.step[later] % (len(later) // _MANY + 1) == 0]
        if len(some) == len(later) or self._shared_motion(some).any():
            self._drift = self._shared_motion(later)
        sample = later[:: len(later) // _SAMPLE + 1]
        # The model needs a size for points. A few usual steps scale with the scene, as a box would.
        moves = np.abs(self.centres(sample) - self.centres(tracks.previous[sample]))
        self._point_size = max(4 * float(np.median(moves)) if len(sample) else 0.0, 1.0)
        ends = self._ends(tracks.previous[sample], sample)
        self._model = LinkModel(*ends)
        self._usual_cost = float(np.median(self._model.cost(*ends))) if len(sample) else 0.0

    def centres(self, rows: Ints) -> Points:
        """Return the centres of rows, less the motion that all objects share."""
        centres: Points = self.tracks.centre[rows]
        return centres - self._drift[self.tracks.step[rows]] if self._drift[-1:].any() else centres

    def cost(self, earlier: Ints, later: Ints) -> Floats:
        """Return (E,) how much less likely than a usual link each link is, in nats."""
        return self._model.cost(*self._ends(earlier, later)) - self._usual_cost

    def _ends(self, earlier: Ints, later: Ints) -> tuple[Records, Records]:
        return self._end(earlier, self.tracks.previous), self._end(later, self.tracks.next)

    def _end(self, rows: Ints, onward: Ints) -> Records:
        """Return (n,) TRACK_END records: what each row's track shows along `onward`."""
        chain = follow(rows, onward, _SHAPE_SPAN - 1)
        sides = self.tracks.boxes[chain, 2:]
        width, height = np.moveaxis(np.where(sides > 0, sides, self._point_size), -1, 0)
        shapes = np.log((width**2 + height**2) / 2) / 2 + 1j * np.log(width / height)
        far = chain[_VELOCITY_SPAN]
        ends = np.zeros(len(rows), TRACK_END)
        ends["tick"], ends["centre"] = self._ticks[self.tracks.step[rows]], self.centres(rows)
        ends["shape"], ends["mean_shape"] = shapes[0], shapes.mean(axis=0)
        ends["count"] = 1 + np.count_nonzero(np.diff(chain, axis=0), axis=0)
        elapsed = ends["tick"] - self._ticks[self.tracks.step[far]]
        ends["velocity"] = (ends["centre"] - self.centres(far)) / np.where(elapsed, elapsed, 1.0)
        return ends

    def _shared_motion(self, later: Ints) -> Points:
        """Return (T,) how far the scene has slid by each frame; 0 if the camera seems still."""
        tracks, frames = self.tracks, len(self._ticks)
        later = later[tracks.step[later] == tracks.step[tracks.previous[later]] + 1]
        steps = tracks.step[later]
        moved = self.centres(later) - self.centres(tracks.previous[later])
        counts = np.bincount(steps, minlength=frames)
        sums = np.bincount(steps, moved.real, frames) + 1j * np.bincount(steps, moved.imag, frames)
        mean = sums / np.maximum(counts, 1)
        shared = counts[steps] > 2
        left = np.abs(moved - mean[steps])[shared].sum()
        return np.cumsum(mean) if left < np.abs(moved[shared]).sum() / 2 else self._drift
