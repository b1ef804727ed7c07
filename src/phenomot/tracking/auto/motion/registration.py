"""Affine point-set registration between two frames' boxes, by a sequential Kalman update.

A hypothesis is a Gaussian belief about an affine field of displacements. Boxes of the first frame
(probes) look for a match in the second, one by one, and each match narrows the belief. The sum of
their predictive log likelihood ratios is the evidence (marginal likelihood) for the hypothesis.
"""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import Record, Records, inline
from phenomot.matching.numerics import norm2
from phenomot.tracking.auto.motion.homography import edge_distance

#: A displacement field: shift + along_x * u + along_y * v, at (u, v) RMS radii from the centroid.
MOTION_FIELD = np.dtype(
    [
        ("shift", "c16"),
        ("along_x", "c16"),
        ("along_y", "c16"),
        ("evidence", "f8"),
        ("matched", "f8"),  # share of the boxes in view that found a match
        ("kind", "i8"),
        ("total", "f8"),  # of the best path through the frames that ends in this field
        ("came_from", "i8"),  # that path's field in the frame before
    ]
)
#: How objects differ from one frame to the next, once the camera motion is taken out.
NOISE = np.dtype(
    [
        ("step", "f8"),  # variance per axis, in square sizes
        ("raw_step", "f8"),  # the same, if there were no camera motion
        ("parallax", "f8"),  # more variance, per square pixel of camera motion
        ("size", "f8"),  # variance of the change in log size
        ("aspect", "f8"),
        ("growth", "f8"),  # mean change in log size
        ("catch_up", "f8"),  # more growth, for each unit of log size below the usual
        ("miss_rate", "f8"),  # share of boxes that have no match in the next frame
        ("off_centre", "f8"),  # share of turns that are not about the middle of the view
        ("drift", "f8"),  # mean step outward, in sizes
        ("jump_variance", "f8"),  # of a large change in the camera's shift, in square sizes
        ("motion_penalty", "f8"),  # evidence per box that a camera move must show beyond no move
        ("turn_rate", "f8"),  # share of frames in which the pot is turned
    ]
)
_MIN_EVIDENCE = -7.0  # evidence at which a field is given up
_NO_LIMIT = 1e100


@inline
def compare_shapes(
    rows: Records, probes: Ints, frame: Record, noise: Record, shape_odds: Floats
) -> None:
    """Write (2, P, n) the odds that each probe is each box of `frame`, by shape alone.

    The first layer uses size and aspect; the second size only, for when the pot has turned.
    """
    size_variance = min(noise.size, frame.shape_variance.real)
    aspect_variance = min(noise.aspect, frame.shape_variance.imag)
    size_scale, aspect_scale = 1 / (3 * size_variance), 1 / (3 * aspect_variance)
    for j in range(frame.first, frame.stop):
        deviation = rows[j].shape - frame.mean_shape
        size_odds = math.sqrt(frame.shape_variance.real / size_variance)
        size_odds *= (1 + deviation.real**2 / (4 * frame.shape_variance.real)) ** 2
        aspect_odds = math.sqrt(frame.shape_variance.imag / aspect_variance)
        aspect_odds *= (1 + deviation.imag**2 / (4 * frame.shape_variance.imag)) ** 2
        for p in range(len(probes)):
            shape = rows[probes[p]].shape
            growth = noise.growth + noise.catch_up * min(
                max((frame.mean_shape - shape).real, -1.0), 2.0
            )
            change = rows[j].shape - shape - growth
            by_size = size_odds / (1 + change.real**2 * size_scale) ** 2
            by_aspect = aspect_odds / (1 + change.imag**2 * aspect_scale) ** 2
            shape_odds[0, p, j - frame.first] = by_size * by_aspect
            shape_odds[1, p, j - frame.first] = by_size


@inline
def evidence_bound(row: Record, frame: Record, noise: Record, shape_odds: Floats) -> float:
    """Return a probe's evidence if it landed right on the best of (n,) `shape_odds`."""
    best = 0.0
    for j in range(frame.stop - frame.first):
        best = max(best, shape_odds[j])
    area = 2 * math.pi * noise.step * row.size * frame.median_size
    return math.log(noise.miss_rate + (1 - noise.miss_rate) * best / (area * frame.density))


@inline
def register(
    field: Record,
    prior_variance: tuple[float, float],
    step: float,
    start: int,
    rows: Records,
    probes: Ints,
    frame: Record,
    noise: Record,
    shape_odds: Floats,
    slack: float = _NO_LIMIT,
) -> None:
    """Fit `field` to the boxes and write its evidence.

    `prior_variance` is that of its shift and of its slopes, in square pixels. `step` is the
    variance of an object's own move, in square sizes. Probes are taken outward from probe `start`,
    so that a good seed grows into its surroundings. `shape_odds` is (P, n). The field is given up
    once its probes have fallen short of their bounds by more than `slack`.
    """
    count = len(probes)
    origin = rows[probes[start]].centre
    seed = (origin - frame.centroid) * (1 / frame.rms_radius)
    field.shift += field.along_x * seed.real + field.along_y * seed.imag
    # The covariance of the shift (0) and the two slopes.
    c00, c11, c22 = prior_variance[0], prior_variance[1], prior_variance[1]
    c01 = c02 = c12 = 0.0
    evidence, seen, matched = 0.0, 0.0, 0.0
    taken = (-1, -1, -1)
    for k in range(2 * count):
        p = start + (k + 1) // 2 * (1 if k % 2 else -1)
        if evidence < _MIN_EVIDENCE:
            break
        if p < 0 or p >= count:
            continue
        row = rows[probes[p]]
        u = (row.centre - origin) * (1 / frame.rms_radius)
        move = field.shift + field.along_x * u.real + field.along_y * u.imag
        g0 = c00 + c01 * u.real + c02 * u.imag
        g1 = c01 + c11 * u.real + c12 * u.imag
        g2 = c02 + c12 * u.real + c22 * u.imag
        own_variance = step * row.size * frame.median_size + (
            noise.parallax * norm2(move) if prior_variance[0] else 0.0
        )
        variance = own_variance + g0 + g1 * u.real + g2 * u.imag
        drift = noise.drift * row.size * row.outward
        expected = row.centre + move + drift
        total, best, match, width = 0.0, 0.0, -1, 1 / (4 * variance)
        others, probe_odds = rows[frame.first : frame.stop], shape_odds[p]
        for j in range(len(others)):
            falloff = 1 + norm2(others[j].centre - expected) * width
            falloff *= falloff * falloff
            if probe_odds[j] > 1e-6 * falloff and j != taken[0] and j != taken[1] and j != taken[2]:
                odds = probe_odds[j] / falloff
                total += odds
                if odds > best:
                    best, match = odds, j
        scale = (1 - noise.miss_rate) / (2 * math.pi * variance * frame.density)
        in_view = edge_distance(expected, frame.view_min, frame.view_max) < 0
        likelihood = (noise.miss_rate if in_view else 0.7) + total * scale
        gained = math.log(likelihood)
        evidence += gained
        if slack < _NO_LIMIT:
            slack -= evidence_bound(row, frame, noise, shape_odds[p]) - gained
            evidence = evidence if slack > 0 else 2 * _MIN_EVIDENCE
        posterior = best * scale / likelihood
        seen += in_view
        if posterior > 0.3:
            taken = (match, taken[0], taken[1])
            error = others[match].centre - expected
            matched += in_view and norm2(error) < 8 * noise.step * row.size * frame.median_size
            weight = posterior * min(1.5 / (1 + norm2(error) * width), 1.0)
            gain = 1 / (variance + own_variance * (1 / weight - 1))
            field.shift += error * (g0 * gain)
            field.along_x += error * (g1 * gain)
            field.along_y += error * (g2 * gain)
            c00, c01, c02 = c00 - g0 * g0 * gain, c01 - g0 * g1 * gain, c02 - g0 * g2 * gain
            c11, c12, c22 = c11 - g1 * g1 * gain, c12 - g1 * g2 * gain, c22 - g2 * g2 * gain
    field.shift -= field.along_x * seed.real + field.along_y * seed.imag
    field.evidence, field.matched = evidence, matched / max(seen, 1.0)
