"""Scalar functions and a Cholesky solver for use inside kernels, and a quick median."""

import math

import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Floats
from phenomot.matching.jit import inline


def upper_median(values: NDArray[np.floating]) -> float:
    """Return the middle value, or the larger of two; 0 of none. Far quicker than `np.median`."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2]) if len(values) else 0.0


@inline
def norm2(vector: complex) -> float:
    """Return the squared length of a vector x + iy."""
    return vector.real * vector.real + vector.imag * vector.imag


@inline
def sigmoid(logit: float) -> float:
    """Return the probability that has these log odds."""
    return 1 / (1 + math.exp(-logit))


@inline
def rough_log(value: float) -> float:
    """Return the logarithm of a positive number to within 0.06, read off its bits. For features."""
    return float(np.float32(value).view(np.int32) * (math.log(2) / 2**23) - 127 * math.log(2))


@inline
def cholesky_solve(matrix: Floats, vector: Floats) -> None:
    """Overwrite `vector` with the solution of a small positive definite system.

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
