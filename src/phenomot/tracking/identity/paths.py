"""Finished tracks as paths, and how likely any link is by position: a Student t motion model."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phenomot.data import Detections
from phenomot.data.arrays import Floats, Ints, Points
from phenomot.data.table import CONFIDENCE
from phenomot.matching.jit import inline, kernel

#: The log odds of a link that position cannot explain: a leap, a cut, or a return from hiding.
ANYWHERE = -6.0
#: Frames, beyond which position says nothing.
HORIZON = 64
_LAGS = 2 ** np.arange(7)
_PAIRS = 3000  # that are fitted at each lag
_FREEDOM = 3.0  # degrees, of the Student t
_LEAST_SPREAD = 0.025  # of a box's diagonal


@dataclass(frozen=True, eq=False)
class Paths:
    """M sightings, by track and then by time.

    Attributes:
        rows: (M,) their rows in the table.
        steps: (M,) positions in the clock.
        centres: (M,) in pixels.
        sizes: (M,) width + i height of each box, in pixels.
        previous, following: (M,) the neighbours along the track, or -1.
        confidence: (M,) of the link from `previous`.
    """

    rows: Ints
    steps: Ints
    centres: Points
    sizes: Points
    previous: Ints
    following: Ints
    confidence: Floats

    @classmethod
    def of(cls, tracks: Detections, rows: Ints) -> Self:
        """Return the paths of some rows that have identities."""
        ids, steps = tracks.tracks[rows], tracks.clock.index(tracks.frames[rows])
        order = np.lexsort((steps, ids))
        rows, ids, index = rows[order], ids[order], np.arange(len(rows))
        x, y, width, height = tracks.boxes[rows].T
        return cls(
            rows,
            steps[order],
            x + width / 2 + 1j * (y + height / 2),
            width + 1j * height,
            np.where(np.diff(ids, prepend=-1) == 0, index - 1, -1),
            np.where(np.diff(ids, append=-1) == 0, index + 1, -1),
            tracks.rows[CONFIDENCE].gather(rows).fill_null(0.0).to_numpy(),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def velocities(self, at: Ints, towards: Ints) -> Points:
        """Return pixels a frame between sightings and their neighbours; 0 where there is none."""
        other = np.where(towards[at] >= 0, towards[at], at)
        frames = self.steps[at] - self.steps[other]
        moves = self.centres[at] - self.centres[other]
        return np.asarray(moves / np.where(frames == 0, 1, frames))


def fit_motion(paths: Paths) -> Floats:
    """Return (HORIZON + 1, 3) the momentum, squared spread and peak log odds for each gap.

    A move is expected to be the momentum times the sum of the velocities at its two ends. The odds
    are against an object that turns up anywhere in the scene.
    """
    size = max(float(np.median(np.abs(paths.sizes))), 1.0)
    track, fits = np.cumsum(paths.previous < 0), []
    for lag in _LAGS[len(paths) > _LAGS]:
        first = np.arange(0, len(paths) - lag, 1 + len(paths) // _PAIRS)
        first = first[track[first] == track[first + lag]]
        if len(first):
            last = first + lag
            moves = paths.centres[last] - paths.centres[first]
            pace = paths.velocities(first, paths.previous) + paths.velocities(last, paths.following)
            # Each pair counts alike however far it moves, so that leaps do not decide.
            weights = 1 / (np.abs(moves) + np.abs(pace) + 1e-3 * size) ** 2
            momentum = weights @ (moves * pace.conj()).real / (weights @ np.abs(pace) ** 2 + 1e-9)
            momentum = np.clip(momentum, 0, lag / 2)
            spread = np.median(np.abs(moves - momentum * pace)) / 1.3
            fits.append((lag, momentum, max(spread, _LEAST_SPREAD * size)))
    lags, momenta, spreads = np.transpose(fits)
    gaps = np.arange(HORIZON + 1)
    variance = np.interp(gaps, lags, spreads) ** 2
    area = (np.ptp(paths.centres.real) + size) * (np.ptp(paths.centres.imag) + size)
    linked = np.flatnonzero(paths.previous >= 0)
    miss_rate = np.mean(paths.steps[linked] - paths.steps[linked - 1] > 1) + 0.01
    rarity = np.where(gaps > 1, np.log(miss_rate / np.maximum(gaps - 1, 1)), 0.0)
    peak = np.log(area / (2 * np.pi * variance)) + rarity
    return np.column_stack([np.interp(gaps, lags, momenta), variance, peak])


@inline
def link_log_odds(motion: Floats, gap: int, move: Any, pace: Any) -> float:
    """Return the log odds of a `move` in `gap` frames. `pace` sums its two ends' velocities."""
    if gap > HORIZON:
        return ANYWHERE
    miss = move - motion[gap, 0] * pace
    squared = (miss.real**2 + miss.imag**2) / motion[gap, 1]
    return float(
        max(motion[gap, 2] - (_FREEDOM / 2 + 1) * math.log1p(squared / _FREEDOM), ANYWHERE)
    )


def own_log_odds(paths: Paths, motion: Floats) -> Floats:
    """Return (M,) the log odds of the link into each sighting; `ANYWHERE` if it has none."""
    log_odds = np.full(len(paths), ANYWHERE)
    _score_links(motion, paths.steps, paths.centres, paths.previous, paths.following, log_odds)
    return log_odds


@kernel
def _score_links(
    motion: Floats, steps: Ints, centres: Points, previous: Ints, following: Ints, out: Floats
) -> None:
    for b in range(len(steps)):
        a = previous[b]
        if a >= 0:
            gap, move = steps[b] - steps[a], centres[b] - centres[a]
            pace = 0j
            if previous[a] >= 0:
                pace += (centres[a] - centres[a - 1]) / (steps[a] - steps[a - 1])
            if following[b] >= 0:
                pace += (centres[b + 1] - centres[b]) / (steps[b + 1] - steps[b])
            out[b] = link_log_odds(motion, gap, move, pace)
