"""Refits a moving camera's motion to the links, with perspective, where the links show any.

An affine motion is enough to link one frame to the next. But a camera that turns stretches one side
of its view and squeezes the other, so what it comes back to would be sought far from its place.
"""

import numpy as np

from phenomot.data.arrays import Floats, Points
from phenomot.matching.jit import fast_kernel, inline
from phenomot.tracking.auto.records import MOVED, Record, Records
from phenomot.tracking.auto.regression import solve
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.warps import carry, into, square, then

_LINKS = 8, 60  # of a frame: the least, and the most that are used
_ROUNDS = 4
_SLOPES, _TILT = 0.1, 3.0  # prior variances, per squared shift; all lengths in widths of the view
_PLAIN = 2.0  # mean chi-square of the tilts from which they are believed; chance gives less


def refit_motion(scene: Scene) -> None:
    """Rewrite the shared motion of the frames that moved, if they have enough links."""
    _refit(scene.rows, scene.frames)


@fast_kernel
def _refit(rows: Records, frames: Records) -> None:
    pairs, errors = np.empty((_LINKS[1], 2), np.complex128), np.empty(_LINKS[1])
    terms, normal, fit = np.zeros((2, 8)), np.empty((8, 8)), np.empty(8)
    for opening in range(len(frames)):
        if frames[opening].opening != opening:
            continue
        # A tilt that is only noise would add up over a long pass, so then they are fitted again.
        for tilt in (_TILT, 0.0):
            signs, count = 0.0, 0
            for t in range(opening + 1, frames[opening].closing + 1):
                frame = frames[t]
                links = _gather(rows, frame, t, pairs, errors) if frame.kind == MOVED else 0
                if links >= _LINKS[0]:
                    signs += _fit(pairs[:links], errors[:links], tilt, terms, normal, fit)
                    count += 1
                    _write(fit, frame)
            if signs > _PLAIN * (count + 1):
                break


@inline
def _view(frame: Record) -> tuple[complex, float]:
    """Return the middle of the view, and its longer side."""
    sides = frame.high - frame.low
    return frame.low + sides * 0.5, max(sides.real, sides.imag)


@inline
def _gather(rows: Records, frame: Record, t: int, pairs: Points, errors: Floats) -> int:
    """Write (n, 2) the links into frame `t`, in widths of the view, and (n,) squared errors."""
    (middle, width), count = _view(frame), 0
    for i in range(frame.first, frame.stop, 1 + (frame.stop - frame.first) // len(pairs)):
        row = rows[i]
        if row.last >= 0 and rows[row.last].frame == t - 1:
            start = rows[row.last].at
            pairs[count, 0] = (start - middle) * (1 / width)
            pairs[count, 1] = (row.at - middle) * (1 / width)
            errors[count] = square(row.at - carry(into(frame), start)) / width**2
            count += 1
    return count


@inline
def _fit(
    pairs: Points, errors: Floats, tilt: float, terms: Floats, normal: Floats, fit: Floats
) -> float:
    """Write the (8,) homography, less the identity, by reweighted least squares.

    Returns the chi-square of its tilt.
    """
    shift, noise = 0j, 1e-7
    for n in range(len(pairs)):
        shift += (pairs[n, 1] - pairs[n, 0]) * (1 / len(pairs))
        noise += errors[n] / (2 * len(pairs))
    for _ in range(_ROUNDS):
        total = 0.0
        for n in range(len(pairs)):
            total += errors[n] * 1.5 / (1 + errors[n] / (4 * noise))
        noise = total / (2 * len(pairs) - 6) + 1e-8
        for k in range(8):
            fit[k] = 0.0
            for j in range(k):
                normal[k, j] = 0.0
            prior = (_SLOPES if k < 6 else tilt) * (square(shift) + 3e-4) + 1e-12
            normal[k, k] = 1e-6 if k < 2 else 1 / prior
        for n in range(len(pairs)):
            move = _terms(pairs[n, 0], pairs[n, 1], terms)
            weight = 1.5 / (noise + errors[n] / 4)
            for k in range(8):
                x, y = weight * terms[0, k], weight * terms[1, k]
                fit[k] += x * move.real + y * move.imag
                for j in range(k + 1):
                    normal[k, j] += x * terms[0, j] + y * terms[1, j]
        solve(normal, fit)
        for n in range(len(pairs)):
            move = _terms(pairs[n, 0], pairs[n, 1], terms)
            for k in range(8):
                move -= complex(fit[k] * terms[0, k], fit[k] * terms[1, k])
            errors[n] = square(move)
    # `solve` leaves the Cholesky factor, whose last corner is the root of the tilt's precision.
    return float(
        (normal[6, 6] * fit[6] + normal[7, 6] * fit[7]) ** 2 + (normal[7, 7] * fit[7]) ** 2
    )


@inline
def _terms(start: complex, end: complex, terms: Floats) -> complex:
    """Write (2, 8) what each parameter adds to a link's move in x and in y; return that move."""
    x, y = start.real, start.imag
    terms[0, 0], terms[0, 2], terms[0, 3] = 1.0, x, y
    terms[1, 1], terms[1, 4], terms[1, 5] = 1.0, x, y
    terms[0, 6], terms[0, 7] = -end.real * x, -end.real * y
    terms[1, 6], terms[1, 7] = -end.imag * x, -end.imag * y
    return end - start


@inline
def _write(fit: Floats, frame: Record) -> None:
    middle, width = _view(frame)
    along_x, along_y = complex(fit[2], fit[4]), complex(fit[3], fit[5])
    turn, skew = 1 + (along_x - 1j * along_y) * 0.5, (along_x + 1j * along_y) * 0.5
    about_middle = (
        turn,
        skew,
        complex(fit[0], fit[1]) * width,
        complex(fit[6], fit[7]) * (1 / width),
    )
    warp = then(then((1 + 0j, 0j, -middle, 0j), about_middle), (1 + 0j, 0j, middle, 0j))
    frame.turn, frame.skew, frame.shift, frame.tilt = warp
