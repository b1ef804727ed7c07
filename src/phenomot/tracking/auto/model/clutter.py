"""How long this sequence's clutter lasts: a two-part mixture over the lengths of its tracks.

A false track ends after each box with a chance that may fall with its age (a beta-geometric law),
so most false tracks are single boxes. The lengths of real tracks are log-normal. The mixture has
five parameters, which are averaged over a grid by their posterior.
"""

from functools import cache
from itertools import product

import numpy as np

from phenomot.data.arrays import Floats, Ints

# Lengths are counted in bins that start at these numbers of boxes.
_BINS = np.array([1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 45, 70, 120, 250, 600])
_FIRST_HAZARDS = (0.25, 0.35, 0.45, 0.55, 0.7, 0.85, 0.95, 0.985)  # of ending after one box
_AGEING = (0.0, 0.08, 0.3)  # the hazard is divided by 1 + this * age
_MEDIANS = (2.5, 4, 7, 12, 20, 35, 60, 120, 300, 900)  # boxes of a real track
_SPREADS = (0.35, 0.7, 1.4)  # of their logarithm
_FALSE_SHARES = (0.01, 0.1, 0.25, 0.45, 0.65, 0.8, 0.9, 0.96, 0.99)  # of all tracks
_STRAY = 0.01  # share of real tracks whose length may be anything


def length_log_odds(lengths: Ints, sequences: Ints) -> Floats:
    """Return (K,) the log odds that tracks are real, from the lengths of all in their sequence."""
    real_share, log_density = _grid()
    bins = np.searchsorted(_BINS, lengths, side="right") - 1
    names, which = np.unique(sequences, return_inverse=True)
    histograms = np.zeros((len(names), len(_BINS)))
    np.add.at(histograms, (which, bins), 1)
    # Not BLAS, whose last digits would depend on how many sequences are tracked together.
    fit = np.einsum("sb,bg->sg", histograms, log_density)
    posterior = np.exp(np.maximum(fit - fit.max(axis=1, keepdims=True), -50))
    real = np.einsum("sg,bg->sb", posterior, real_share) / posterior.sum(axis=1, keepdims=True)
    real = np.clip(real[which, bins], 1e-4, 1 - 1e-4)
    return np.asarray(np.log(real / (1 - real)))


@cache
def _grid() -> tuple[Floats, Floats]:
    """Return (bins, G) the share of real tracks, and the log probability, under each mixture."""
    ages = np.arange(_BINS[-1] - 1)
    survival = np.array(
        [
            np.append(1, np.cumprod(1 - first / (1 + ageing * ages)))[_BINS - 1]
            for first, ageing in product(_FIRST_HAZARDS, _AGEING)
        ]
    )
    false = -np.diff(survival, append=0)
    medians, spreads = np.array(list(product(_MEDIANS, _SPREADS))).T[..., None]
    # The logistic function stands in for the normal's integral.
    longer = 1 / (1 + np.exp(1.7 * np.log((_BINS - 0.5) / medians) / spreads))
    real = -np.diff(longer, append=0) / longer[:, :1] * (1 - _STRAY) + _STRAY / len(_BINS)
    share = np.array(_FALSE_SHARES)[:, None, None, None]
    density = share * false[:, None] + (1 - share) * real
    real_share = (1 - share) * real / density
    return real_share.reshape(-1, len(_BINS)).T.copy(), np.log(density).reshape(
        -1, len(_BINS)
    ).T.copy()
