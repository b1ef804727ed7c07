"""The bivariate Student t distribution, whose heavy tails allow for a leap or a bad box.

A vector in the plane is one complex number. A symmetric 2 x 2 matrix is a real `iso` and a complex
`aniso`, and stands for `iso * I + [[Re aniso, Im aniso], [Im aniso, -Re aniso]]`. So `v vᵀ` is
`iso = |v|² / 2`, `aniso = v² / 2`.
"""

import math

from phenomot.matching.jit import inline
from phenomot.matching.numerics import norm2

DEGREES_OF_FREEDOM = 4.0


@inline
def determinant(iso: float, aniso: complex) -> float:
    """Return a covariance's determinant. One axis is held to at least 1/200 of the other."""
    return max(iso * iso - norm2(aniso), 1e-4 * iso * iso)


@inline
def mahalanobis(error: complex, iso: float, aniso: complex) -> tuple[float, float]:
    """Return the squared Mahalanobis distance, and the root of the covariance's determinant."""
    volume = determinant(iso, aniso)
    distance = iso * norm2(error) - (aniso.conjugate() * error * error).real
    return max(distance, 0.0) / volume, math.sqrt(volume)


@inline
def density(distance: float, variance: float) -> float:
    """Return the probability density, from what `mahalanobis` returns. Takes arrays too."""
    base = 1 + distance / DEGREES_OF_FREEDOM
    return 1 / (2 * math.pi * variance * base * base * base)  # the power is (4 + 2) / 2


@inline
def diagonal_density(error: complex, variances: complex) -> float:
    """Return the density under a diagonal covariance, given as x's variance + i y's."""
    distance = error.real**2 / variances.real + error.imag**2 / variances.imag
    return density(distance, math.sqrt(variances.real * variances.imag))


@inline
def precision(error: complex, iso: float, aniso: complex) -> tuple[float, complex, float]:
    """Return the two parts of a covariance's inverse, and the weight of a sample with this error.

    The weight is that of the E step in fitting a Student t by EM. An outlier gets little.
    """
    inverse = 1 / determinant(iso, aniso)
    iso, aniso = iso * inverse, -aniso * inverse
    distance = iso * norm2(error) + (aniso.conjugate() * error * error).real
    return iso, aniso, (DEGREES_OF_FREEDOM + 2) / (DEGREES_OF_FREEDOM + max(distance, 0.0))
