"""Appearance as log odds, by linear discriminant analysis of the tracker's own matches."""

import math

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.matching.jit import kernel
from phenomot.tracking.live.state import LoopState

_PRIOR_PAIRS, _SETTLED_PAIRS = 60.0, 500.0  # at which it counts half, and has settled
_SETTLED_EVERY = 8  # frames between updates, from then on
_DECAY = 0.999  # of the sums, per pair that is added
_CUE_WEIGHT = 0.7  # appearance repeats some of what the boxes say
_MAX_LOG_ODDS = 3.0  # log odds


class AppearanceOdds:
    """Two Gaussians of cosine similarity: a track with its own detection, and with another's."""

    def __init__(self) -> None:
        self._sums = np.zeros((2, 3))  # count, sum and sum of squares, for each of the two
        self._slope = self._middle = 0.0

    def log_odds(self, similarity: Floats) -> Floats:
        """Return (E,) the evidence that pairs are the same object; 0 while it is not known."""
        return _evidence(similarity, self._slope, self._middle)

    def update(self, state: LoopState) -> None:
        """Compare each matched track with its detection, and with that of the next one along."""
        if self._sums[0, 0] > _SETTLED_PAIRS and state.number % _SETTLED_EVERY:
            return
        rows = np.flatnonzero((state.tracks["match"] >= 0) & (state.tracks["hits"] > 0))
        if len(rows) < 2:
            return
        rows = rows[np.argsort(state.last[rows, 0])]
        own = state.tracks["match"][rows]
        pairs = state.similarity(np.tile(rows, 2), np.append(own, np.roll(own, 1))).reshape(2, -1)
        pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
        self._sums *= _DECAY ** pairs.shape[1]
        self._sums += (pairs[..., None] ** np.arange(3)).sum(axis=1)
        if (count := self._sums[0, 0]) > 1:
            _, means, squares = self._sums.T / count
            variance = max(float(np.mean(squares - means**2)), 0.0) + 1e-6
            shrinkage = count / (count + _PRIOR_PAIRS)
            self._slope = float(_CUE_WEIGHT * shrinkage * max(means[0] - means[1], 0.0) / variance)
            self._middle = float(means.mean())


@kernel
def _evidence(similarity: Floats, slope: float, middle: float) -> Floats:
    evidence = np.zeros(len(similarity), np.float64)
    for e in range(len(similarity)):
        if not math.isnan(similarity[e]):
            evidence[e] = min(max(slope * (similarity[e] - middle), -_MAX_LOG_ODDS), _MAX_LOG_ODDS)
    return evidence
