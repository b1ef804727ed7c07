"""Robust homography estimation from the links, by iteratively reweighted least squares (IRLS).

An affine motion is enough to link one frame to the next. But a camera that turns stretches one side
of its view and squeezes the other, so what it comes back to would be sought far from its place.
"""

import numpy as np

from phenomot.data.arrays import Floats, Points
from phenomot.matching.jit import Record, Records, fast_kernel, inline
from phenomot.matching.numerics import cholesky_solve, norm2
from phenomot.tracking.auto.motion.homography import compose, motion_into, warp_point
from phenomot.tracking.auto.records import MOVED
from phenomot.tracking.auto.scene import TrackingScene

_LINKS = 8, 60  # of a frame: the least (a homography has 8 parameters), and the most that are used
_ROUNDS = 4  # of reweighting
# Prior variances, per squared shift. All lengths are in widths of the view.
_SLOPE_VARIANCE, _PERSPECTIVE_VARIANCE = 0.1, 3.0
_SIGNIFICANT = 2.0  # mean chi-square from which perspective is believed; chance gives less


def refit_homographies(scene: TrackingScene) -> None:
    """Rewrite the camera motion of the frames that moved, if they have enough links."""
    _refit(scene.rows, scene.frames)


@fast_kernel
def _refit(rows: Records, frames: Records) -> None:
    pairs, errors = np.empty((_LINKS[1], 2), np.complex128), np.empty(_LINKS[1])
    terms, normal, fit = np.zeros((2, 8)), np.empty((8, 8)), np.empty(8)
    for sequence_start in range(len(frames)):
        if frames[sequence_start].sequence_start != sequence_start:
            continue
        # Perspective that is only noise adds up over a long pass, so then it is fitted without.
        for perspective in (_PERSPECTIVE_VARIANCE, 0.0):
            chi_square, count = 0.0, 0
            for t in range(sequence_start + 1, frames[sequence_start].sequence_end + 1):
                frame = frames[t]
                links = _gather(rows, frame, t, pairs, errors) if frame.kind == MOVED else 0
                if links >= _LINKS[0]:
                    chi_square += _fit(
                        pairs[:links], errors[:links], perspective, terms, normal, fit
                    )
                    count += 1
                    _write(fit, frame)
            if chi_square > _SIGNIFICANT * (count + 1):
                break


@inline
def _view(frame: Record) -> tuple[complex, float]:
    """Return the middle of the view, and its longer side."""
    sides = frame.view_max - frame.view_min
    return frame.view_min + sides * 0.5, max(sides.real, sides.imag)


@inline
def _gather(rows: Records, frame: Record, t: int, pairs: Points, errors: Floats) -> int:
    """Write (n, 2) the links into frame `t`, in widths of the view, and (n,) squared errors."""
    (middle, width), count = _view(frame), 0
    for i in range(frame.first, frame.stop, 1 + (frame.stop - frame.first) // len(pairs)):
        row = rows[i]
        if row.previous >= 0 and rows[row.previous].frame == t - 1:
            start = rows[row.previous].centre
            pairs[count, 0] = (start - middle) * (1 / width)
            pairs[count, 1] = (row.centre - middle) * (1 / width)
            errors[count] = norm2(row.centre - warp_point(motion_into(frame), start)) / width**2
            count += 1
    return count


@inline
def _fit(
    pairs: Points, errors: Floats, perspective: float, terms: Floats, normal: Floats, fit: Floats
) -> float:
    """Write the (8,) homography, less the identity, by reweighted least squares.

    Returns the chi-square of its perspective.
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
            prior = (_SLOPE_VARIANCE if k < 6 else perspective) * (norm2(shift) + 3e-4) + 1e-12
            normal[k, k] = 1e-6 if k < 2 else 1 / prior
        for n in range(len(pairs)):
            move = _terms(pairs[n, 0], pairs[n, 1], terms)
            weight = 1.5 / (noise + errors[n] / 4)
            for k in range(8):
                x, y = weight * terms[0, k], weight * terms[1, k]
                fit[k] += x * move.real + y * move.imag
                for j in range(k + 1):
                    normal[k, j] += x * terms[0, j] + y * terms[1, j]
        cholesky_solve(normal, fit)
        for n in range(len(pairs)):
            move = _terms(pairs[n, 0], pairs[n, 1], terms)
            for k in range(8):
                move -= complex(fit[k] * terms[0, k], fit[k] * terms[1, k])
            errors[n] = norm2(move)
    # `normal` now holds the Cholesky factor; its last corner is the root of that precision.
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
    rotation, shear = 1 + (along_x - 1j * along_y) * 0.5, (along_x + 1j * along_y) * 0.5
    about_middle = (
        rotation,
        shear,
        complex(fit[0], fit[1]) * width,
        complex(fit[6], fit[7]) * (1 / width),
    )
    warp = compose(compose((1 + 0j, 0j, -middle, 0j), about_middle), (1 + 0j, 0j, middle, 0j))
    frame.rotation, frame.shear, frame.shift, frame.perspective = warp
