"""Student t regression with variance components, fitted to a batch by iterative reweighting."""

import math

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.matching.jit import Record, Records, fast_kernel, inline
from phenomot.matching.numerics import cholesky_solve, norm2
from phenomot.tracking.link_model.student_t import mahalanobis, precision
from phenomot.tracking.link_model.terms import (
    MEAN_DECAY,
    MEAN_TERMS,
    ODOMETRY,
    POSITION,
    VARIANCE_GROWTH,
    VARIANCE_TERMS,
    TermCounts,
)

_ROUNDS = 5
_PRIOR_COUNT = 3.0  # observations that the starting weights are worth


@inline
def residual(terms: Record, weights: Record, used: TermCounts) -> tuple[complex, float, complex]:
    """Return the target less its mean, and the `iso` and `aniso` parts of its covariance."""
    error, iso, aniso = terms.target, terms.floor, 0j
    for k in range(used[0]):
        term = terms.mean[k]
        error -= complex(weights.mean[k] * term.real, weights.mean[k] * term.imag)
    for k in range(used[1]):
        term = terms.aniso[k]
        iso += weights.variance[k] * terms.iso[k]
        aniso += complex(weights.variance[k] * term.real, weights.variance[k] * term.imag)
    return error, iso, aniso


@inline
def distance(terms: Record, weights: Record, used: TermCounts) -> tuple[float, float]:
    """Return the target's squared Mahalanobis distance, and its mean variance."""
    error, iso, aniso = residual(terms, weights, used)
    return mahalanobis(error, iso, aniso)


@inline
def inherit(weights: Record, shorter: Record, regression: int) -> None:
    """Start a gap bin's weights from the bin before, so that one with few links stays like it."""
    for k in range(MEAN_TERMS):
        measured = regression == POSITION and k == ODOMETRY
        weights.mean[k] = shorter.mean[k] * (1.0 if measured else MEAN_DECAY)
    for k in range(VARIANCE_TERMS):
        weights.variance[k] = shorter.variance[k] * VARIANCE_GROWTH


@fast_kernel
def refit(samples: Records, weights: Record, used: TermCounts) -> None:
    """Move `weights` towards those that best explain (n,) TERMS; few samples move them little."""
    prior = weights.mean.copy()
    for done in range(_ROUNDS):
        _rescale(samples, weights, used)
        if done % 2 == 0:
            _refit_mean(samples, weights, used, prior)
        _refit_variance(samples, weights, used)


@inline
def _rescale(samples: Records, weights: Record, used: TermCounts) -> None:
    """Scale the covariance by the geometric mean of the distances, however far off it starts."""
    total, count, product = 0.0, 0, 1.0
    for n in range(0, len(samples), 1 + len(samples) // 100):
        if samples[n].floor:
            product, count = product * (distance(samples[n], weights, used)[0] + 0.05), count + 1
            if count % 8 == 0:  # the logarithm is the dearest part
                total, product = total + math.log(product), 1.0
    total += math.log(product)
    # With a right covariance, the mean of that logarithm is about 0.5.
    factor = math.exp((total - 0.5 * count) / (count + 4 * _PRIOR_COUNT))
    for k in range(used[1]):
        weights.variance[k] *= factor


@fast_kernel
def _refit_mean(samples: Records, weights: Record, used: TermCounts, prior: Floats) -> None:
    """Solve the normal equations of generalised least squares, with a ridge towards `prior`."""
    normal, right_side = np.zeros((used[0], used[0])), np.zeros(used[0])
    for terms in samples:
        if terms.floor:
            error, iso, aniso = residual(terms, weights, used)
            iso, aniso, weight = precision(error, iso, aniso)
            for k in range(used[0]):
                if terms.mean[k] != 0:
                    term = (iso * terms.mean[k] + aniso * terms.mean[k].conjugate()) * weight
                    right_side[k] += term.real * terms.target.real + term.imag * terms.target.imag
                    for j in range(k + 1):
                        other = terms.mean[j]
                        normal[k, j] += term.real * other.real + term.imag * other.imag
    for k in range(used[0]):
        ridge = 6.0 + normal[k, k] * _PRIOR_COUNT / (len(samples) + 1)
        normal[k, k] += ridge
        right_side[k] += ridge * prior[k]
    cholesky_solve(normal, right_side)
    for k in range(used[0]):
        weights.mean[k] = right_side[k]


@inline
def add_variance_evidence(
    terms: Record,
    error: complex,
    inverse: tuple[float, complex, float],
    count: int,
    observed: Floats,
    expected: Floats,
) -> None:
    """Add what a sample shows of each variance term, and half of what the fit expects it to show.

    `inverse` is from `student_t.precision`.
    """
    iso, aniso, weight = inverse
    scaled = iso * error + aniso * error.conjugate()
    length, squared = weight * norm2(scaled), weight * scaled * scaled
    for k in range(count):
        term = terms.aniso[k]
        observed[k] += terms.iso[k] * length + term.real * squared.real + term.imag * squared.imag
        expected[k] += terms.iso[k] * iso + term.real * aniso.real + term.imag * aniso.imag


@fast_kernel
def _refit_variance(samples: Records, weights: Record, used: TermCounts) -> None:
    """Take one multiplicative step: observed over expected, for each term."""
    observed, expected = np.zeros(VARIANCE_TERMS), np.zeros(VARIANCE_TERMS)
    for terms in samples:
        if terms.floor:
            error, iso, aniso = residual(terms, weights, used)
            inverse = precision(error, iso, aniso)
            add_variance_evidence(terms, error, inverse, used[1], observed, expected)
    for k in range(used[1]):
        weight = weights.variance[k]
        ratio = (weight * observed[k] + _PRIOR_COUNT) / (2 * weight * expected[k] + _PRIOR_COUNT)
        weights.variance[k] *= min(max(ratio, 0.3), 3.0) ** 1.5
