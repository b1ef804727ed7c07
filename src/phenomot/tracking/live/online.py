"""Regressions that learn from one sample at a time, in bounded memory.

A vector in the plane is one complex number. Its covariance is a pair: `even`, the mean variance of
the two axes, and `odd`, the complex part by which it is stretched along one direction.
"""

import math

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.warps import sigmoid, square
from phenomot.tracking.live.state import Record, Records

MEANS, SPREADS, SIGNS = 8, 10, 12
FREEDOM = 4.0  # of the Student t residuals

#: One prediction of a vector: the terms that may explain it, and what the fit makes of them.
GUESS = np.dtype(
    [
        ("means", "c16", (MEANS,)),
        ("evens", "f8", (SPREADS,)),
        ("odds", "c16", (SPREADS,)),
        ("floor", "f8"),  # variance that is always there
        ("mean", "c16"),
        ("even", "f8"),
        ("odd", "c16"),
    ]
)
#: The weights of those terms. Each fit of a series leans on the one before while it knows little.
FIT = np.dtype(
    [
        ("weights", "f8", (MEANS,)),
        ("spreads", "f8", (SPREADS,)),
        ("own", "f8", (MEANS,)),  # how its weights differ from those that it leans on
        ("doubt", "f8", (MEANS, MEANS)),  # the covariance of that
        ("sums", "f8", (SPREADS,)),  # the spreads that samples asked for, times their shares
        ("shares", "f8", (SPREADS,)),
        ("seen", "f8"),
    ]
)
#: A logistic regression.
ODDS = np.dtype([("weights", "f8", (SIGNS,)), ("doubt", "f8", (SIGNS, SIGNS))])

_PRIOR_SHARES = 1.0  # samples that a prior spread counts for
_LONGEST_MEMORY = 1500.0  # samples
_DRIFT = 1e-6  # variance that each sample adds to a weight, so that it can follow a change


@kernel
def foresee(guess: Record, fit: Record) -> None:
    """Write the mean and the covariance of `guess`, whose terms are set."""
    guess.mean, guess.even, guess.odd = 0j, guess.floor, 0j
    for k in range(MEANS):
        guess.mean += fit.weights[k] * guess.means[k]
    for k in range(SPREADS):
        guess.even += fit.spreads[k] * guess.evens[k]
        guess.odd += fit.spreads[k] * guess.odds[k]


@kernel
def _solved(guess: Record, vector: complex) -> complex:
    """Return the inverse of the covariance, times `vector`."""
    scale = 1 / (guess.even**2 - square(guess.odd))
    return complex((guess.even * vector - guess.odd * vector.conjugate()) * scale)


@kernel
def density(guess: Record, vector: complex) -> float:
    """Return the probability density of a vector."""
    error = vector - guess.mean
    far = 1 + (error.conjugate() * _solved(guess, error)).real / FREEDOM
    return float(1 / (2 * math.pi * math.sqrt(guess.even**2 - square(guess.odd)) * far**3))


@kernel
def _absorb(weights: Floats, doubt: Floats, terms: Floats, error: float, variance: float) -> None:
    """One Kalman step on some weights. The second half of `terms` is room to work in."""
    count = len(weights)
    for k in range(count):
        total = 0.0
        for j in range(count):
            total += doubt[k, j] * terms[j]
        terms[count + k] = total
        variance += total * terms[k]
    for k in range(count):
        gain = terms[count + k] / variance
        weights[k] += gain * error
        for j in range(count):
            doubt[k, j] -= gain * terms[count + j]
        doubt[k, k] += _DRIFT


@kernel
def observe(fit: Record, guess: Record, vector: complex, terms: Floats) -> None:
    """Teach `fit` that `guess` turned out as `vector`. `terms` is room to work in."""
    error = vector - guess.mean
    solved, volume = _solved(guess, error), guess.even**2 - square(guess.odd)
    trust = (FREEDOM + 2) / (FREEDOM + (error.conjugate() * solved).real)
    fit.seen += 1
    keep = 1 - 1 / min(10 + fit.seen / 3, _LONGEST_MEMORY)
    for k in range(SPREADS):
        even, odd, spread = guess.evens[k], guess.odds[k], fit.spreads[k]
        asked = even * square(solved) + (odd.conjugate() * solved * solved).real
        share = 2 * (even * guess.even - (odd * guess.odd.conjugate()).real) / volume
        fit.sums[k] = keep * fit.sums[k] + spread * spread * trust * asked
        fit.shares[k] = keep * fit.shares[k] + spread * share
    for axis in (1 + 0j, -1j):
        left = (vector * axis).real
        for k in range(MEANS):
            terms[k] = (guess.means[k] * axis).real
            left -= terms[k] * fit.weights[k]
            fit.weights[k] -= fit.own[k]
        variance = guess.even + (guess.odd * axis * axis).real
        _absorb(fit.own, fit.doubt, terms, left, variance / trust)
        for k in range(MEANS):
            fit.weights[k] += fit.own[k]


@kernel
def refresh(fits: Records, priors: Records, block: int) -> None:
    """Bring the weights and spreads of a series of fits up to date with their samples."""
    for n in range(len(fits)):
        fit, before = fits[n], fits[n - 1] if n else priors[block]
        for k in range(MEANS):
            fit.weights[k] = fit.own[k] + before.weights[k] * (0.9 if n else 1.0)
        weight = _PRIOR_SHARES * (4 if n else 1)
        for k in range(SPREADS):
            expected = before.spreads[k] * (1.1 if n else 1.0)
            fit.spreads[k] = (fit.sums[k] + weight * expected) / (fit.shares[k] + weight)


@kernel
def logit(odds: Record, signs: Floats) -> float:
    """Return the log odds for these signs."""
    total = 0.0
    for k in range(SIGNS):
        total += odds.weights[k] * signs[k]
    return total


@kernel
def tally(odds: Record, signs: Floats, happened: bool, terms: Floats) -> None:
    """Teach `odds` one outcome. `terms` is room to work in."""
    chance = sigmoid(logit(odds, signs))
    # A rare surprise would throw a plain Newton step far past its mark.
    curvature = max(chance * (1 - chance), 0.25 * abs(happened - chance), 1e-6)
    for k in range(SIGNS):
        terms[k] = signs[k]
    _absorb(odds.weights, odds.doubt, terms, (happened - chance) / curvature, 1 / curvature)
