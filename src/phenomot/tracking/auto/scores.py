"""What a detector's scores mean in one sequence. Their scale says nothing, so ranks are used."""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints

_WEAK = (0.55, 0.27)  # shortfall of a score that is weak, for a filtered detector and a raw one
_FEW, _MANY = 0.04, 0.1  # shares of weak rows, for the same two
_STANDING_IN = (0.35, 0.65)  # shares of weak rows between which scores lose their meaning
_LEAST_HEED, _WAITING_HEED = 0.3, 0.7


def varies(scores: Floats) -> bool:
    """Say whether scores tell boxes apart."""
    known = scores[np.isfinite(scores)]
    return bool(np.count_nonzero(known != known[:1]))


def weigh_scores(scores: Floats, steps: Ints) -> tuple[Floats, Floats, Bools]:
    """Return the (N,) `doubt`, `weak` and `waiting` of ROW records, whose frames are `steps`."""
    doubts, weak = np.zeros((2, len(scores)))
    if not varies(scores):
        return doubts, weak, np.zeros(len(scores), np.bool_)
    known = np.isfinite(scores)
    values, which, counts = np.unique(scores[known], return_inverse=True, return_counts=True)
    rank = (np.cumsum(counts) - counts / 2) / known.sum()
    doubts[known] = np.minimum(-np.log(2 * rank), 4.0)[which]
    good, worst = values[min(int(np.searchsorted(rank, 0.8)), len(rank) - 1)], min(values[0], 0.0)
    weak[known] = np.clip((good - scores[known]) / (good - worst + 1e-12), -0.3, 1)
    # A detector that reports many boxes it hardly believes is unfiltered, and then its middling
    # boxes are mostly false too.
    waiting = weak > np.interp(np.mean(weak > _WEAK[0]), (_FEW, _MANY), _WEAK)
    if waiting.mean() < _FEW:
        return doubts, weak, waiting
    heed = float(np.interp(_stand_ins(steps, waiting), _STANDING_IN, (1, _LEAST_HEED)))
    return heed * doubts, heed * weak, waiting & (heed > _WAITING_HEED)


def _stand_ins(steps: Ints, weak: Bools) -> float:
    """Return the share of weak rows that are real objects in a bad frame.

    When one of those comes or goes, a strong row goes or comes. A false box leaves them alone.
    """
    weaker, stronger = (np.diff(np.bincount(steps, kind)) for kind in (weak, ~weak))
    return float(-(weaker @ stronger) / (weaker @ weaker + 2))
