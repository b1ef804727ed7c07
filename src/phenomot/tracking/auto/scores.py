"""Rank normalisation of a detector's scores, whose own scale says nothing."""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints

# A detector's output is either filtered by a threshold or raw. Each pair is for those two cases.
LOW_DEFICIT = (0.55, 0.27)  # score deficit from which a score is low
_FEW, _MANY = 0.04, 0.1  # shares of low-score rows
_REAL_SHARES = (0.35, 0.65)  # of low-score rows that are real, between which scores lose meaning
_MIN_SCORE_WEIGHT = 0.3  # what scores still count for then
_DEFERRING_WEIGHT = 0.7  # below this weight, low-score rows are linked with the others


def scores_vary(scores: Floats) -> bool:
    """Say whether scores tell boxes apart."""
    known = scores[np.isfinite(scores)]
    return bool(np.count_nonzero(known != known[:1]))


def normalise_scores(scores: Floats, steps: Ints) -> tuple[Floats, Floats, Bools]:
    """Return the (N,) `score_penalty`, `score_deficit` and `low_score` of rows at `steps`."""
    score_penalties, deficits = np.zeros((2, len(scores)))
    if not scores_vary(scores):
        return score_penalties, deficits, np.zeros(len(scores), np.bool_)
    known = np.isfinite(scores)
    values, which, counts = np.unique(scores[known], return_inverse=True, return_counts=True)
    rank = (np.cumsum(counts) - counts / 2) / known.sum()
    score_penalties[known] = np.minimum(-np.log(2 * rank), 4.0)[which]
    good, worst = values[min(int(np.searchsorted(rank, 0.8)), len(rank) - 1)], min(values[0], 0.0)
    deficits[known] = np.clip((good - scores[known]) / (good - worst + 1e-12), -0.3, 1)
    # A detector that reports many boxes with very low scores is unfiltered, and then its middling
    # boxes are mostly false too.
    very_low = np.mean(deficits > LOW_DEFICIT[0])
    low_score = deficits > np.interp(very_low, (_FEW, _MANY), LOW_DEFICIT)
    if low_score.mean() < _FEW:
        return score_penalties, deficits, low_score
    weight = float(np.interp(real_share(steps, low_score), _REAL_SHARES, (1, _MIN_SCORE_WEIGHT)))
    return weight * score_penalties, weight * deficits, low_score & (weight > _DEFERRING_WEIGHT)


def real_share(steps: Ints, low: Bools) -> float:
    """Return the share of low-score rows that are real objects in a bad frame.

    When one of those comes or goes, a high-score row goes or comes. A false box leaves them alone.
    """
    low_steps, high_steps = (np.diff(np.bincount(steps, kind)) for kind in (low, ~low))
    return float(-(low_steps @ high_steps) / (low_steps @ low_steps + 2))
