"""Rates of birth, death and clutter by place (kernel density), and the head count over time.

The link model's hazards are one regression for the whole view, fitted on excerpts. An entrance, a
feeder or a patch that fools the detector shows only in all the tracks together.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phenomot.data.arrays import Bools, Floats, Floats32, Ints
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.sequences import sequence_sums
from phenomot.tracking.auto.tracklets import HEAD, TAIL, Tracklets, tracklet_ends

#: In sizes: a perch, a doorway or a corner of the view, and everywhere.
BANDWIDTHS = (1.5, 6.0, 1e4)
# Events before a moment, and after it, that its rates are counted over. So rates follow the time
# of day, and the work grows with the length of a recording and not with its square.
_REACH = 32
_AWAY = 4.0  # births that it counts for, if one is away all the time
_MIN_PRESENCE = 0.5  # share of the time for which the individuals of a closed scene are tracked
_MIN_STAY = 50  # rows of most of their tracks; leaves in daily photos have fewer
_ROAMING = 0.85  # sizes that most of them stray, unlike plants or fruit
_AT_EDGE, _MAX_EDGE_SHARE = -0.8, 0.4  # sizes past the edge of the view; share of breaks there
_MAX_MOVING_SHARE = 0.2  # of frames with camera motion
_MARGIN = 0.05  # share of a sequence, within which a track is there at its start or end


@dataclass(frozen=True)
class Surroundings:
    """The events of a sequence that lie nearest in time to each of n rows, other than its own.

    Attributes:
        events: (n, W) positions in the list of events.
        weights: (n, bandwidths, W) from 1 at the row's own place to 0 far from it.
        frames: (n,) that those events span.
    """

    events: Ints
    weights: Floats32
    frames: Ints

    @classmethod
    def of(cls, scene: TrackingScene, at: Ints, events: Ints) -> Self:
        """Return the surroundings of the rows `at`, among the rising rows `events`."""
        rows, frames = scene.rows, scene.frames
        now, when = rows["frame"][at], rows["frame"][events]
        start, end = frames["sequence_start"][now], frames["sequence_end"][now]
        low, high = np.searchsorted(when, start), np.searchsorted(when, end, side="right")
        wanted = np.searchsorted(events, at)[:, None] + np.arange(-_REACH, _REACH + 1)
        index = np.clip(wanted, low[:, None], high[:, None] - 1)
        counted = (index == wanted) & (events[index] != at[:, None])
        away = rows["centre"][events][index] - rows["centre"][at, None]
        squares = (away.real**2 + away.imag**2) / frames["median_size"][now, None] ** 2
        squares = np.minimum(squares, 1e12).astype(np.float32)[:, None]
        falloff = 1 + squares / np.square(BANDWIDTHS, dtype=np.float32)[:, None]
        first = np.where(wanted[:, 0] < low, start, when[index[:, 0]])
        last = np.where(wanted[:, -1] >= high, end, when[index[:, -1]])
        return cls(index, counted[:, None] / (falloff * falloff), last - first + 1)

    def count(self, shares: Floats | Bools) -> Floats:
        """Return (n, bandwidths) how many events lie near, if each counts for its share."""
        return self.total(shares[self.events])

    def total(self, values: Floats | Bools) -> Floats:
        """Return (n, bandwidths) the weighted sums of (n, W) values."""
        return np.asarray(np.einsum("nbw,nw->nb", self.weights, values.astype(np.float32)), float)

    def take(self, some: Ints) -> "Surroundings":
        """Return the surroundings of some of the n rows."""
        return Surroundings(self.events[some], self.weights[some], self.frames[some])


@dataclass(frozen=True)
class Census:
    """How many tracks there are in each frame. The (T,) statistics are of the frame's sequence.

    Attributes:
        present: Tracks that have started and not ended.
        most: The most that are present at once.
        at_ends: The most near the sequence's start, or near its end, whichever is less.
        mean: Of `present`.
        variance: Of `present`.
        tracks: In all.
        seen: The mean number that are not in a long gap.
    """

    present: Ints
    most: Ints
    at_ends: Ints
    mean: Floats
    variance: Floats
    tracks: Ints
    seen: Floats

    @classmethod
    def of(cls, scene: TrackingScene, tracklets: Tracklets) -> Self:
        """Count the tracks that these tracklets make up."""
        rows, frames, frame = scene.rows, scene.frames, scene.rows["frame"]
        heads = tracklets.heads[rows["previous"][tracklets.heads] < 0]
        tails = tracklets.tails[rows["next"][tracklets.tails] < 0]
        births, deaths = (np.bincount(frame[end], minlength=len(frames)) for end in (heads, tails))
        present = np.cumsum(births - deaths) + deaths
        starts, which, length = np.unique(
            frames["sequence_start"], return_inverse=True, return_counts=True
        )
        step, margin = np.arange(len(frames)) - starts[which], _MARGIN * length[which]
        most, early, late = (
            np.maximum.reduceat(present * when, starts)[which]
            for when in (True, step <= margin, step >= length[which] - 1 - margin)
        )
        mean, square = ((np.add.reduceat(present**n, starts) / length)[which] for n in (1, 2))
        tracks = np.add.reduceat(births, starts)[which]
        first, last = frame[tracklets.heads], frame[tracklets.tails]
        seen = (np.bincount(which[first], last - first + 1, len(starts)) / length)[which]
        return cls(present, most, np.minimum(early, late), mean, square - mean**2, tracks, seen)

    def turnover(self, steps: Ints) -> Floats:
        """Return the births and the time away, for each that is present; 0 if all stay."""
        mean = self.mean[steps]
        return np.asarray(self.tracks[steps] / mean - 1 + _AWAY * (1 - self.seen[steps] / mean))


def is_closed(scene: TrackingScene, tracklets: Tracklets, census: Census, steps: Ints) -> Bools:
    """Say whether the sequences of some frames show that nobody comes or goes.

    They hold as many roaming animals at both ends as ever, and those vanish in mid-view.
    """
    rows, frames, most = scene.rows, scene.frames, census.most[steps]
    start, end = frames["sequence_start"][steps], frames["sequence_end"][steps]
    moving = frames["motion_count"][end] - frames["motion_count"][start]
    closed = (census.at_ends[steps] == most) & (census.mean[steps] >= _MIN_PRESENCE * most)
    # With one or two in view, the camera's motion may be their own.
    closed &= (moving <= _MAX_MOVING_SHARE * (end - start)) | (most < 3)
    if not closed.any():
        return np.asarray(closed)

    def usually(ends: Ints, flags: Bools, share: float = 0.5) -> Bools:
        when = np.append(steps, rows["frame"][ends])
        votes = np.append(np.zeros(len(steps)), flags - share)[:, None]
        return sequence_sums(frames, when, votes)[: len(steps), 0] >= 0

    first = rows["previous"][tracklets.heads] < 0
    heads, tails = tracklets.heads[first], tracklets.tails[rows["next"][tracklets.tails] < 0]
    closed &= usually(heads, tracklets.rows_after[heads] >= _MIN_STAY)
    closed &= usually(heads, tracklets.ranges[first] > _ROAMING)
    ends = np.append(tracklet_ends(scene, heads, HEAD), tracklet_ends(scene, tails, TAIL))
    when = rows["frame"][ends["row"]]
    ends = ends[(when > frames["sequence_start"][when]) & (when < frames["sequence_end"][when])]
    inside = usually(ends["row"], ends["edge_distance"] <= _AT_EDGE, 1 - _MAX_EDGE_SHARE)
    return np.asarray(closed & inside)
