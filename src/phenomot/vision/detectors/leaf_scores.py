"""Self-training on one series: its sure tracks refit the score of each leaf that was found.

What the segmenter doubts at first and is sure of days later was a young leaf. What it never
becomes sure of was algae or a shadow. A logistic head on the leaves' appearance learns the two, and
so also judges those of the last photo, which have no future yet.
"""

import numpy as np
from scipy.special import expit, logit

from phenomot.data import Detections
from phenomot.data.arrays import Floats

_SURE, _NEVER_SURE = 0.6, 0.5  # the best score in a track
_SIGHTINGS = 3  # of a sure track
_FEWEST = 2  # examples of either kind
_SHARPNESS = 3.0  # log odds of being a leaf, for a unit of the score's logit
_EVEN = 0.35  # the score at which a leaf is as likely as not
_RIDGE = 0.5
_STEPS = 8


def adapted_scores(leaves: Detections, tracks: Detections) -> Floats | None:
    """Return (N,) new scores for some leaves, given their first tracks; None if those are few."""
    if (vectors := leaves.embeddings) is None:
        return None
    scores, ids = leaves.scores, tracks.tracks[: len(leaves)]
    # A row without a track is one of its own.
    own = np.unique(np.where(ids < 0, -1 - np.arange(len(ids)), ids), return_inverse=True)[1]
    best, last = np.zeros(own.max() + 1), np.zeros(own.max() + 1, np.int64)
    np.maximum.at(best, own, scores)
    np.maximum.at(last, own, leaves.frames)
    real = ((best >= _SURE) & (np.bincount(own) >= _SIGHTINGS))[own]
    false = ((best < _NEVER_SURE) & (last < leaves.frames.max()))[own]
    if min(real.sum(), false.sum()) < _FEWEST:
        return None
    given = _SHARPNESS * (logit(scores.clip(0.01, 0.99)) - logit(_EVEN))
    features = np.column_stack([np.nan_to_num(vectors), np.ones(len(leaves))])
    known = real | false
    weights = _fit(features[known], given[known], real[known])
    return np.asarray(expit((given + features @ weights) / _SHARPNESS + logit(_EVEN)))


def _fit(features: Floats, offsets: Floats, wanted: np.ndarray) -> Floats:
    """Return the weights of a ridge logistic regression on top of some log odds, by Newton."""
    weights = np.zeros(features.shape[1])
    for _ in range(_STEPS):
        chances = expit(offsets + features @ weights)
        slope = features.T @ (chances - wanted) + _RIDGE * weights
        curvature = (features.T * chances * (1 - chances)) @ features
        weights -= np.linalg.solve(curvature + _RIDGE * np.eye(len(weights)), slope)
    return weights
