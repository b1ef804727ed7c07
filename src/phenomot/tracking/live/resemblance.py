"""What looking alike is worth in this scene, learned from the tracker's own matches."""

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.tracking.live.state import State

_KEEP = 0.999  # of the sums, per pair that is added
_PRIOR_PAIRS = 60.0
_TRUST = 0.7  # appearance repeats some of what the boxes say
_LIMITS = (-3.0, 3.0)  # log odds


class Resemblance:
    """Two Gaussians of cosine similarity: a track with its own detection, and with another's."""

    def __init__(self) -> None:
        self._sums = np.zeros((2, 3))  # count, sum and sum of squares, for each of the two

    def log_odds(self, similarity: Floats) -> Floats:
        """Return (E,) the evidence that pairs are the same object; 0 while it is not known."""
        counts, sums, squares = self._sums.T
        if counts.min() < 2:
            return np.zeros(len(similarity))
        means = sums / counts
        variance = max(float(np.mean(squares / counts - means**2)), 0.0) + 1e-6
        sure = counts.min() / (counts.min() + _PRIOR_PAIRS)
        slope = _TRUST * sure * max(means[0] - means[1], 0.0) / variance
        return np.asarray(np.nan_to_num(np.clip(slope * (similarity - means.mean()), *_LIMITS)))

    def learn(self, state: State) -> None:
        """Compare each matched track with its detection, and with that of the next one along."""
        rows = np.flatnonzero((state.tracks["match"] >= 0) & (state.tracks["hits"] > 0))
        if len(rows) < 2:
            return
        rows = rows[np.argsort(state.last[rows, 0])]
        own = state.tracks["match"][rows]
        pairs = state.similarity(np.tile(rows, 2), np.append(own, np.roll(own, 1))).reshape(2, -1)
        pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
        self._sums *= _KEEP ** pairs.shape[1]
        self._sums += (pairs[..., None] ** np.arange(3)).sum(axis=1)
