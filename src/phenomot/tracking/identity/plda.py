"""Probabilistic linear discriminant analysis (PLDA; Ioffe, 2006), with Student t tails."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from phenomot.data.arrays import Floats, Ints
from phenomot.tracking.identity.views import Views

_MOST_DIMENSIONS = 32
_SAMPLE = 12_000  # views from which the scatter within classes is estimated
_FREEDOM = 8.0  # degrees, of the Student t
# Shares of one view's variance: what stays the same along a fragment, such as light and posture;
# and what no number of fragments averages out.
_SLOW, _LASTING = 0.2, 0.1


def precision_of(counts: Floats) -> Floats:
    """Return how many independent views a fragment's mean is worth, from the sum of its weights."""
    return counts / (1 - _SLOW + _SLOW * counts)


@dataclass(frozen=True, eq=False)
class Plda:
    """A space in which one view of an individual has unit variance about that individual's mean.

    Attributes:
        axes: (D, d) from vectors to that space.
        between: (d,) the variance of the individuals' means along each.
    """

    axes: Floats
    between: Floats

    @classmethod
    def fit(cls, views: Views, classes: Ints) -> Self:
        """Learn from views whose (V,) classes each show one individual. -1 leaves a view out."""
        used = np.flatnonzero(classes >= 0)
        used = used[:: 1 + len(used) // _SAMPLE]
        some = Views(views.sightings[used], views.vectors[used], views.weights[used])
        names, member = np.unique(classes[used], return_inverse=True)
        means, counts = some.means(member, len(names))
        offsets = some.vectors - means[member]
        freedom = max(counts.sum() - (np.bincount(member, some.weights**2) / counts).sum(), 1.0)
        within = (offsets.T * some.weights) @ offsets / freedom
        # With few views the estimate is noisy, and is pulled towards a sphere.
        ridge = (0.003 + len(within) / freedom) * np.trace(within) / len(within) + 1e-6
        within += ridge * np.eye(len(within))
        ratios, axes = linalg.eigh((means.T * counts) @ means / counts.sum(), within)
        between = ratios[-_MOST_DIMENSIONS:] - len(names) / counts.sum()
        kept = between >= min(_LASTING, between[-1])
        return cls(axes[:, -_MOST_DIMENSIONS:][:, kept], np.maximum(between[kept], 1e-3))

    def log_odds(self, points: Floats, precisions: Floats, sums: Floats, totals: Floats) -> Floats:
        """Return log likelihood ratios for "this individual" against "any". Arrays broadcast.

        Args:
            points, precisions: (..., d) and (...) the mean of some views, and what it is worth.
            sums, totals: The same of what is known of the individual, with `sums` its mean times
                its precision.
        """
        lasting = 1 / (1 + _LASTING * totals[..., None])
        unsure = 1 / (1 / self.between + totals[..., None] * lasting)
        noise = 1 / np.maximum(precisions[..., None], 1e-6)
        own = _log_density(points - unsure * sums * lasting, unsure + noise)
        return own - _log_density(points, self.between + noise)


def _log_density(offsets: Floats, variances: Floats) -> Floats:
    squared = (offsets**2 / variances).sum(axis=-1)
    tail = (_FREEDOM + offsets.shape[-1]) * np.log1p(squared / _FREEDOM)
    return np.asarray(-(tail + np.log(variances).sum(axis=-1)) / 2)
