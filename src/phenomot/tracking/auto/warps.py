"""Carries points, vectors and shapes from one frame to another by the shared motion."""

import math

import numpy as np

from phenomot.matching.jit import inline
from phenomot.tracking.auto.records import Record, Records

#: A homography: z -> (turn * z + skew * conj(z) + shift) / (1 + Re(conj(tilt) * z)).
Warp = tuple[complex, complex, complex, complex]
_HORIZON = 0.1  # least divisor, so that what has left the view for good stays finite


@inline
def square(z: complex) -> float:
    """Return the squared length of a vector."""
    return z.real * z.real + z.imag * z.imag


@inline
def _depth(tilt: complex, point: complex) -> float:
    return max(1 + tilt.real * point.real + tilt.imag * point.imag, _HORIZON)


@inline
def into(frame: Record) -> Warp:
    """Return the shared motion into a frame from the one before."""
    return frame.turn, frame.skew, frame.shift, frame.tilt


@inline
def between(frames: Records, start: int, stop: int) -> Warp:
    """Return the shared motion from frame `start` to frame `stop`, forward or back in time.

    Steps are multiplied out afresh: one running product would lose all precision on a long flight.
    """
    if frames[start].moves == frames[stop].moves:
        return 1 + 0j, 0j, 0j, 0j
    warp = into(frames[min(start, stop) + 1])
    for t in range(min(start, stop) + 2, max(start, stop) + 1):
        warp = then(warp, into(frames[t]))
    return _inverse(warp) if stop < start else warp


@inline
def then(first: Warp, second: Warp) -> Warp:
    (turn, skew, shift, tilt), (p, q, r, s) = first, second
    scale = 1 / _depth(s, shift)
    return (
        (p * turn + q * skew.conjugate() + r * tilt.conjugate() * 0.5) * scale,
        (p * skew + q * turn.conjugate() + r * tilt * 0.5) * scale,
        (p * shift + q * shift.conjugate() + r) * scale,
        (s * turn.conjugate() + s.conjugate() * skew + tilt) * scale,
    )


@inline
def _inverse(warp: Warp) -> Warp:
    # Less its shift, a warp is a linear map behind a tilt, and each of the three is easily undone.
    turn, skew, shift, tilt = warp
    turn, skew = turn - shift * tilt.conjugate() * 0.5, skew - shift * tilt * 0.5
    scale = 1 / max(square(turn) - square(skew), 1e-9)
    turn, skew = turn.conjugate() * scale, -skew * scale
    flat = turn, skew, -(turn * shift + skew * shift.conjugate()), 0j
    return then(flat, (1 + 0j, 0j, 0j, -tilt))


@inline
def carry(warp: Warp, point: complex) -> complex:
    """Return where a point goes."""
    flat = warp[0] * point + warp[1] * point.conjugate() + warp[2]
    return flat * (1 / _depth(warp[3], point)) if warp[3] else flat


@inline
def zoom(warp: Warp, point: complex) -> float:
    """Return the factor by which areas grow around a point."""
    turn, skew, _, tilt = warp
    half = carry(warp, point) * 0.5
    area = square(turn - half * tilt.conjugate()) - square(skew - half * tilt)
    return area / _depth(tilt, point) ** 2


@inline
def turned(warp: Warp) -> float:
    """Return the squared sine of the warp's angle: 0 keeps a box's aspect, and 1 reverses it."""
    return warp[0].imag ** 2 / (square(warp[0]) + 1e-12)


@inline
def outside(point: complex, low: complex, high: complex) -> float:
    """Return how many pixels a point lies past the nearest edge of a view; below 0 inside."""
    return max(
        max(low.real - point.real, point.real - high.real),
        max(low.imag - point.imag, point.imag - high.imag),
    )


@inline
def sigmoid(logit: float) -> float:
    """Return the probability that has these log odds."""
    return 1 / (1 + math.exp(-logit))


@inline
def rough_log(value: float) -> float:
    """Return the logarithm of a positive number to within 0.06, read off its bits. For features."""
    return float(np.float32(value).view(np.int32) * (math.log(2) / 2**23) - 127 * math.log(2))
