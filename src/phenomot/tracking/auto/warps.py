"""Carries points, vectors and shapes from one frame to another by the shared motion."""

import math

import numpy as np

from phenomot.matching.compiled import part
from phenomot.tracking.auto.records import Records

#: z -> turn * z + skew * conj(z) + shift
Warp = tuple[complex, complex, complex]


@part
def square(z: complex) -> float:
    """Return the squared length of a vector."""
    return z.real * z.real + z.imag * z.imag


@part
def between(frames: Records, start: int, stop: int) -> Warp:
    """Return the shared motion from frame `start` to frame `stop`, forward or back in time.

    Steps are multiplied out afresh: one running product would lose all precision on a long flight.
    """
    if frames[start].moves == frames[stop].moves:
        return 1 + 0j, 0j, 0j
    step = frames[min(start, stop) + 1]
    turn, skew, shift = step.turn, step.skew, step.shift
    for t in range(min(start, stop) + 2, max(start, stop) + 1):
        step = frames[t]
        shift = step.turn * shift + step.skew * shift.conjugate() + step.shift
        turn, skew = (
            step.turn * turn + step.skew * skew.conjugate(),
            step.turn * skew + step.skew * turn.conjugate(),
        )
    if stop < start:
        inverse = 1 / max(square(turn) - square(skew), 1e-9)
        turn, skew = turn.conjugate() * inverse, -skew * inverse
        shift = -(turn * shift + skew * shift.conjugate())
    return turn, skew, shift


@part
def carry(warp: Warp, point: complex) -> complex:
    """Return where a point goes."""
    return warp[0] * point + warp[1] * point.conjugate() + warp[2]


@part
def turned(warp: Warp) -> float:
    """Return the squared sine of the warp's angle: 0 keeps a box's aspect, and 1 reverses it."""
    return warp[0].imag ** 2 / (square(warp[0]) + 1e-12)


@part
def outside(point: complex, low: complex, high: complex) -> float:
    """Return how many pixels a point lies past the nearest edge of a view; below 0 inside."""
    return max(
        max(low.real - point.real, point.real - high.real),
        max(low.imag - point.imag, point.imag - high.imag),
    )


@part
def sigmoid(logit: float) -> float:
    """Return the probability that has these log odds."""
    return 1 / (1 + math.exp(-logit))


@part
def rough_log(value: float) -> float:
    """Return the logarithm of a positive number to within 0.06, read off its bits. For features."""
    return float(np.float32(value).view(np.int32) * (math.log(2) / 2**23) - 127 * math.log(2))
