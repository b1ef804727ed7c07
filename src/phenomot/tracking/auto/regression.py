"""A regression for a vector in the plane, with heavy tails and a spread that is learned too.

The mean is a weighted sum of vectors, and the covariance a positive sum of matrices. A symmetric
matrix is stored as `even * I + [[Re odd, Im odd], [Im odd, -Re odd]]`, so `v vᵀ` is
`even = |v|² / 2`, `odd = v² / 2`.
"""

import math

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.matching.jit import fast_kernel, inline
from phenomot.tracking.auto.records import Record, Records
from phenomot.tracking.auto.warps import square

MEANS, SPREADS = 12, 14
FREEDOM = 4.0  # of the Student t residual

#: One observation.
TERMS = np.dtype(
    [
        ("target", "c16"),
        ("mean", "c16", (MEANS,)),
        ("even", "f8", (SPREADS,)),
        ("odd", "c16", (SPREADS,)),
        ("floor", "f8"),  # least variance; 0 marks an observation that says nothing
    ]
)
#: The weights of the terms.
FIT = np.dtype([("mean", "f8", (MEANS,)), ("spread", "f8", (SPREADS,))])
#: How many of the means, and of the spreads, a regression has.
Used = tuple[int, int]

_ROUNDS = 5
_PRIOR_COUNT = 3.0  # observations that the starting weights are worth


@inline
def residual(terms: Record, fit: Record, used: Used) -> tuple[complex, float, complex]:
    """Return the residual, and the even and odd parts of its covariance."""
    error, even, odd = terms.target, terms.floor, 0j
    for k in range(used[0]):
        term = terms.mean[k]
        error -= complex(fit.mean[k] * term.real, fit.mean[k] * term.imag)
    for k in range(used[1]):
        term = terms.odd[k]
        even += fit.spread[k] * terms.even[k]
        odd += complex(fit.spread[k] * term.real, fit.spread[k] * term.imag)
    return error, even, odd


@inline
def surprise(terms: Record, fit: Record, used: Used) -> tuple[float, float]:
    """Return the squared Mahalanobis distance, and the root of the covariance's determinant."""
    error, even, odd = residual(terms, fit, used)
    determinant = max(even * even - square(odd), 1e-4 * even * even)
    distance = even * square(error) - (odd.conjugate() * error * error).real
    return max(distance, 0.0) / determinant, math.sqrt(determinant)


@inline
def density(distance: float, variance: float) -> float:
    """Return the Student t density in the plane, from what `surprise` returns."""
    far = 1 + distance / FREEDOM
    return 1 / (2 * math.pi * variance * far * far * far)


@fast_kernel
def refit(samples: Records, fit: Record, used: Used) -> None:
    """Move `fit` towards the weights that best explain (n,) TERMS; few samples move it little."""
    start = fit.mean.copy()
    for done in range(_ROUNDS):
        _rescale(samples, fit, used)
        if done % 2 == 0:
            _refit_mean(samples, fit, used, start)
        _refit_spread(samples, fit, used)


@inline
def _rescale(samples: Records, fit: Record, used: Used) -> None:
    """Scale the whole spread by the geometric mean of the distances, however far off it starts."""
    total, count, product = 0.0, 0, 1.0
    for n in range(0, len(samples), 1 + len(samples) // 100):
        if samples[n].floor:
            product, count = product * (surprise(samples[n], fit, used)[0] + 0.05), count + 1
            if count % 8 == 0:  # the logarithm is the dearest part
                total, product = total + math.log(product), 1.0
    total += math.log(product)
    # With a right spread, the mean of that logarithm is about 0.5.
    factor = math.exp((total - 0.5 * count) / (count + 4 * _PRIOR_COUNT))
    for k in range(used[1]):
        fit.spread[k] *= factor


@inline
def _weigh(terms: Record, fit: Record, used: Used) -> tuple[complex, float, complex, float]:
    """Return the residual, the even and odd parts of its precision, and the sample's weight."""
    error, even, odd = residual(terms, fit, used)
    inverse = 1 / max(even * even - square(odd), 1e-4 * even * even)
    even, odd = even * inverse, -odd * inverse
    distance = even * square(error) + (odd.conjugate() * error * error).real
    return error, even, odd, (FREEDOM + 2) / (FREEDOM + max(distance, 0.0))


@fast_kernel
def _refit_mean(samples: Records, fit: Record, used: Used, start: Floats) -> None:
    normal, pull = np.zeros((used[0], used[0])), np.zeros(used[0])
    for terms in samples:
        if terms.floor:
            _, even, odd, weight = _weigh(terms, fit, used)
            for k in range(used[0]):
                if terms.mean[k] != 0:
                    lever = (even * terms.mean[k] + odd * terms.mean[k].conjugate()) * weight
                    pull[k] += lever.real * terms.target.real + lever.imag * terms.target.imag
                    for j in range(k + 1):
                        other = terms.mean[j]
                        normal[k, j] += lever.real * other.real + lever.imag * other.imag
    for k in range(used[0]):
        ridge = 6.0 + normal[k, k] * _PRIOR_COUNT / (len(samples) + 1)
        normal[k, k] += ridge
        pull[k] += ridge * start[k]
    solve(normal, pull)
    for k in range(used[0]):
        fit.mean[k] = pull[k]


@fast_kernel
def _refit_spread(samples: Records, fit: Record, used: Used) -> None:
    """Take one multiplicative step of variance components: seen over expected, for each term."""
    seen, expected = np.zeros(SPREADS), np.zeros(SPREADS)
    for terms in samples:
        if terms.floor:
            error, even, odd, weight = _weigh(terms, fit, used)
            lever = even * error + odd * error.conjugate()
            length, twice = weight * square(lever), weight * lever * lever
            for k in range(used[1]):
                term = terms.odd[k]
                seen[k] += terms.even[k] * length + term.real * twice.real + term.imag * twice.imag
                expected[k] += terms.even[k] * even + term.real * odd.real + term.imag * odd.imag
    for k in range(used[1]):
        weight = fit.spread[k]
        ratio = (weight * seen[k] + _PRIOR_COUNT) / (2 * weight * expected[k] + _PRIOR_COUNT)
        fit.spread[k] *= min(max(ratio, 0.3), 3.0) ** 1.5


@inline
def solve(matrix: Floats, vector: Floats) -> None:
    """Overwrite `vector` with the solution of a small positive definite system (Cholesky).

    Only the lower triangle is read. Numba's own solver would load LAPACK at every start.
    """
    size = len(vector)
    for k in range(size):
        for j in range(k + 1):
            total = matrix[k, j]
            for i in range(j):
                total -= matrix[k, i] * matrix[j, i]
            matrix[k, j] = math.sqrt(max(total, 1e-12)) if j == k else total / matrix[j, j]
        for j in range(k):
            vector[k] -= matrix[k, j] * vector[j]
        vector[k] /= matrix[k, k]
    for k in range(size - 1, -1, -1):
        for j in range(k + 1, size):
            vector[k] -= matrix[j, k] * vector[j]
        vector[k] /= matrix[k, k]
