"""The link model's online fit: recursive least squares for the mean, online EM for the variances.

A logistic regression by the same Kalman update (an online Laplace approximation) goes with it.
Each learns from one sample at a time, in bounded memory.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.matching.jit import Record, Records, kernel
from phenomot.matching.numerics import sigmoid
from phenomot.tracking.link_model.regression import add_variance_evidence, inherit, residual
from phenomot.tracking.link_model.student_t import density, mahalanobis, precision
from phenomot.tracking.link_model.terms import (
    ALL_TERMS,
    GAP_BINS,
    MEAN_TERMS,
    TERMS,
    VARIANCE_TERMS,
    WEIGHTS,
)

LOGISTIC_FEATURES = 12
#: The length of the `scratch` arrays here.
SCRATCH = 2 * max(MEAN_TERMS, VARIANCE_TERMS, LOGISTIC_FEATURES)

#: TERMS whose target is not known yet, with the mean and covariance that a fit gives them.
PREDICTION = np.dtype(
    [*TERMS.descr, ("expected", "c16"), ("total_iso", "f8"), ("total_aniso", "c16")]
)
#: WEIGHTS, and what is needed to update them. A gap bin's prior is the bin before it.
ONLINE_FIT = np.dtype(
    [
        *WEIGHTS.descr,
        ("offset", "f8", (MEAN_TERMS,)),  # of its mean weights from their prior
        ("covariance", "f8", (MEAN_TERMS, MEAN_TERMS)),  # of that offset
        ("sums", "f8", (VARIANCE_TERMS,)),  # the variances that samples showed, times their shares
        ("shares", "f8", (VARIANCE_TERMS,)),
        ("count", "f8"),
    ]
)
LOGISTIC = np.dtype(
    [
        ("weights", "f8", (LOGISTIC_FEATURES,)),
        ("covariance", "f8", (LOGISTIC_FEATURES, LOGISTIC_FEATURES)),
    ]
)

# Prior variances of the weights: of the first gap bin's means, of a later bin's offset from the one
# before, and of a logistic regression. These and the rest were chosen on the benchmark suites.
_FIRST_VARIANCE, _LATER_VARIANCE, _LOGISTIC_VARIANCE = 0.05, 0.015, 0.5
_FIRST_SHARES, _LATER_SHARES = 1.0, 4.0  # samples that a prior variance counts for
_LONGEST_MEMORY = 1500.0  # samples
_PROCESS_NOISE = 1e-6  # variance that each sample adds to a weight, so that it can follow a change


def new_fits(learned: Sequence[Iterable[int]]) -> Records:
    """Return (R, GAP_BINS) ONLINE_FIT records, given the mean terms that each regression learns."""
    fits = np.zeros((len(learned), GAP_BINS), ONLINE_FIT)
    for covariances, terms in zip(fits["covariance"], map(list, learned), strict=True):
        covariances[0, terms, terms] = _FIRST_VARIANCE
        covariances[1:, terms, terms] = _LATER_VARIANCE
    return fits


def new_logistics(priors: Sequence[Sequence[float]]) -> Records:
    """Return a LOGISTIC record for each list of prior weights."""
    logistics = np.zeros(len(priors), LOGISTIC)
    logistics["weights"] = priors
    logistics["covariance"] = _LOGISTIC_VARIANCE * np.eye(LOGISTIC_FEATURES)
    return logistics


@kernel
def predict(prediction: Record, fit: Record) -> None:
    """Write the mean and the covariance of a PREDICTION whose terms are set."""
    prediction.target = 0j
    error, prediction.total_iso, prediction.total_aniso = residual(prediction, fit, ALL_TERMS)
    prediction.expected = -error


@kernel
def likelihood(prediction: Record, target: complex) -> float:
    """Return the probability density of a target."""
    error = target - prediction.expected
    distance, variance = mahalanobis(error, prediction.total_iso, prediction.total_aniso)
    return density(distance, variance)


@kernel
def update(fit: Record, prediction: Record, target: complex, scratch: Floats) -> None:
    """Update a fit with how one of its predictions turned out."""
    error = target - prediction.expected
    inverse = precision(error, prediction.total_iso, prediction.total_aniso)
    for k in range(2 * VARIANCE_TERMS):
        scratch[k] = 0.0
    observed, expected = scratch[:VARIANCE_TERMS], scratch[VARIANCE_TERMS:]
    add_variance_evidence(prediction, error, inverse, VARIANCE_TERMS, observed, expected)
    fit.count += 1
    decay = 1 - 1 / min(10 + fit.count / 3, _LONGEST_MEMORY)
    for k in range(VARIANCE_TERMS):
        fit.sums[k] = decay * fit.sums[k] + fit.variance[k] ** 2 * observed[k]
        fit.shares[k] = decay * fit.shares[k] + fit.variance[k] * 2 * expected[k]
    for axis in (1 + 0j, -1j):
        innovation = (target * axis).real
        for k in range(MEAN_TERMS):
            scratch[k] = (prediction.mean[k] * axis).real
            innovation -= scratch[k] * fit.mean[k]
            fit.mean[k] -= fit.offset[k]
        variance = prediction.total_iso + (prediction.total_aniso * axis * axis).real
        _kalman_update(fit.offset, fit.covariance, scratch, innovation, variance / inverse[2])
        for k in range(MEAN_TERMS):
            fit.mean[k] += fit.offset[k]


@kernel
def refresh(fits: Records, priors: Records, regression: int) -> None:
    """Bring one regression's (GAP_BINS,) fits up to date with their samples and their priors."""
    for n in range(len(fits)):
        fit, shares = fits[n], _LATER_SHARES if n else _FIRST_SHARES
        if n:
            inherit(fit, fits[n - 1], regression)
        for k in range(MEAN_TERMS):
            fit.mean[k] = fit.offset[k] + (fit.mean[k] if n else priors[regression].mean[k])
        for k in range(VARIANCE_TERMS):
            prior = fit.variance[k] if n else priors[regression].variance[k]
            fit.variance[k] = (fit.sums[k] + shares * prior) / (fit.shares[k] + shares)


@kernel
def logit(logistic: Record, features: Floats) -> float:
    """Return the log odds for these features."""
    total = 0.0
    for k in range(LOGISTIC_FEATURES):
        total += logistic.weights[k] * features[k]
    return total


@kernel
def update_logistic(logistic: Record, features: Floats, happened: bool, scratch: Floats) -> None:
    """Update a logistic regression with one outcome."""
    probability = sigmoid(logit(logistic, features))
    error = happened - probability
    # A rare surprise would throw a plain Newton step far past its mark.
    curvature = max(probability * (1 - probability), 0.25 * abs(error), 1e-6)
    for k in range(LOGISTIC_FEATURES):
        scratch[k] = features[k]
    _kalman_update(logistic.weights, logistic.covariance, scratch, error / curvature, 1 / curvature)


@kernel
def _kalman_update(
    weights: Floats, covariance: Floats, scratch: Floats, innovation: float, variance: float
) -> None:
    """Take in one measurement of weights. `scratch` starts with its regressors.

    A weight whose variance is 0 stays as it is.
    """
    count = len(weights)
    for k in range(count):
        total = 0.0
        for j in range(count if covariance[k, k] else 0):
            total += covariance[k, j] * scratch[j]
        scratch[count + k] = total
        variance += total * scratch[k]
    for k in range(count):
        if covariance[k, k]:
            gain = scratch[count + k] / variance
            weights[k] += gain * innovation
            for j in range(count):
                covariance[k, j] -= gain * scratch[count + j]
            covariance[k, k] += _PROCESS_NOISE
