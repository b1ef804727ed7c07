"""Scores one guess at the shared motion between two frames, and refines it on the way.

The guess is a Gaussian belief about an affine field of displacements. Boxes of the first frame look
for their like in the second, one by one, and each match narrows the belief. The sum of their
predictive log likelihood ratios is the evidence for the guess, with its freedom already paid for.
"""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import inline
from phenomot.tracking.auto.records import Record, Records
from phenomot.tracking.auto.warps import outside, square

#: A displacement field: shift + along_x * u + along_y * v, at (u, v) spreads from the middle.
FIELD = np.dtype(
    [
        ("shift", "c16"),
        ("along_x", "c16"),
        ("along_y", "c16"),
        ("evidence", "f8"),
        ("matched", "f8"),  # share of the boxes in view that found their like
        ("kind", "i8"),
        ("total", "f8"),  # of the best path through the frames that ends in this field
        ("came_from", "i8"),  # that path's field in the frame before
    ]
)
#: How objects differ from one frame to the next, once the shared motion is taken out.
NOISE = np.dtype(
    [
        ("step", "f8"),  # variance per axis, in square sizes
        ("raw_step", "f8"),  # the same, if there were no shared motion
        ("parallax", "f8"),  # more variance, per square pixel of shared motion
        ("size", "f8"),  # variance of the change in log size
        ("aspect", "f8"),
        ("growth", "f8"),  # mean change in log size
        ("catch_up", "f8"),  # more growth, for each unit of log size below the usual
        ("miss", "f8"),  # share of boxes that have no like in the next frame
        ("off_centre", "f8"),  # share of turns that are not about the middle of the view
        ("drift", "f8"),  # mean step outward, in sizes
        ("jolt", "f8"),  # variance of a large change in the shared shift, in square sizes
        ("wary", "f8"),  # evidence per box that a shared move must show beyond no move
        ("turns", "f8"),  # share of frames in which the pot is turned
    ]
)
_HOPELESS, _ANY = -7.0, 1e100


@inline
def compare_shapes(
    rows: Records, probes: Ints, frame: Record, noise: Record, alike: Floats
) -> None:
    """Write to (2, P, n) `alike` the odds that each probe is each box of `frame`, by shape alone.

    The first layer uses size and aspect; the second size only, for when the pot has turned.
    """
    size_variance = min(noise.size, frame.variety.real)
    aspect_variance = min(noise.aspect, frame.variety.imag)
    size_scale, aspect_scale = 1 / (3 * size_variance), 1 / (3 * aspect_variance)
    for j in range(frame.first, frame.stop):
        odd = rows[j].shape - frame.usual
        size_odds = math.sqrt(frame.variety.real / size_variance)
        size_odds *= (1 + odd.real**2 / (4 * frame.variety.real)) ** 2
        aspect_odds = math.sqrt(frame.variety.imag / aspect_variance)
        aspect_odds *= (1 + odd.imag**2 / (4 * frame.variety.imag)) ** 2
        for p in range(len(probes)):
            shape = rows[probes[p]].shape
            growth = noise.growth + noise.catch_up * min(max((frame.usual - shape).real, -1.0), 2.0)
            change = rows[j].shape - shape - growth
            by_size = size_odds / (1 + change.real**2 * size_scale) ** 2
            by_aspect = aspect_odds / (1 + change.imag**2 * aspect_scale) ** 2
            alike[0, p, j - frame.first] = by_size * by_aspect
            alike[1, p, j - frame.first] = by_size


@inline
def ceiling(row: Record, frame: Record, noise: Record, alike: Floats) -> float:
    """Return a probe's evidence if it landed right on the box most like it. `alike` is (n,)."""
    best = 0.0
    for j in range(frame.stop - frame.first):
        best = max(best, alike[j])
    area = 2 * math.pi * noise.step * row.size * frame.unit
    return math.log(noise.miss + (1 - noise.miss) * best / (area * frame.density))


@inline
def refine(
    field: Record,
    loose: tuple[float, float],
    step: float,
    start: int,
    rows: Records,
    probes: Ints,
    frame: Record,
    noise: Record,
    alike: Floats,
    spare: float = _ANY,
) -> None:
    """Fit `field` to the boxes and write its evidence.

    `loose` is the prior variance of its shift and of its slopes, in square pixels. `step` is the
    variance of an object's own move, in square sizes. Probes are taken outward from probe `start`,
    so that a good seed grows into its surroundings. `alike` is (P, n). The field is given up once
    its probes have fallen short of their ceilings by more than `spare`.
    """
    count = len(probes)
    origin = rows[probes[start]].at
    seed = (origin - frame.middle) * (1 / frame.spread)
    field.shift += field.along_x * seed.real + field.along_y * seed.imag
    c00, c01, c02, c11, c12, c22 = loose[0], 0.0, 0.0, loose[1], 0.0, loose[1]
    evidence, seen, matched = 0.0, 0.0, 0.0
    taken = (-1, -1, -1)
    for k in range(2 * count):
        p = start + (k + 1) // 2 * (1 if k % 2 else -1)
        if evidence < _HOPELESS:
            break
        if p < 0 or p >= count:
            continue
        row = rows[probes[p]]
        u = (row.at - origin) * (1 / frame.spread)
        move = field.shift + field.along_x * u.real + field.along_y * u.imag
        g0 = c00 + c01 * u.real + c02 * u.imag
        g1 = c01 + c11 * u.real + c12 * u.imag
        g2 = c02 + c12 * u.real + c22 * u.imag
        own = step * row.size * frame.unit + (noise.parallax * square(move) if loose[0] else 0.0)
        variance = own + g0 + g1 * u.real + g2 * u.imag
        drift = noise.drift * row.size * row.outward
        expected = row.at + move + drift
        total, best, match, width = 0.0, 0.0, -1, 1 / (4 * variance)
        others, likes = rows[frame.first : frame.stop], alike[p]
        for j in range(len(others)):
            far = 1 + square(others[j].at - expected) * width
            far *= far * far
            if likes[j] > 1e-6 * far and j != taken[0] and j != taken[1] and j != taken[2]:
                odds = likes[j] / far
                total += odds
                if odds > best:
                    best, match = odds, j
        scale = (1 - noise.miss) / (2 * math.pi * variance * frame.density)
        in_view = outside(expected, frame.low, frame.high) < 0
        likelihood = (noise.miss if in_view else 0.7) + total * scale
        gained = math.log(likelihood)
        evidence += gained
        if spare < _ANY:
            spare -= ceiling(row, frame, noise, alike[p]) - gained
            evidence = evidence if spare > 0 else 2 * _HOPELESS
        sure = best * scale / likelihood
        seen += in_view
        if sure > 0.3:
            taken = (match, taken[0], taken[1])
            error = others[match].at - expected
            matched += in_view and square(error) < 8 * noise.step * row.size * frame.unit
            trust = sure * min(1.5 / (1 + square(error) * width), 1.0)
            gain = 1 / (variance + own * (1 / trust - 1))
            field.shift += error * (g0 * gain)
            field.along_x += error * (g1 * gain)
            field.along_y += error * (g2 * gain)
            c00, c01, c02 = c00 - g0 * g0 * gain, c01 - g0 * g1 * gain, c02 - g0 * g2 * gain
            c11, c12, c22 = c11 - g1 * g1 * gain, c12 - g1 * g2 * gain, c22 - g2 * g2 * gain
    field.shift -= field.along_x * seed.real + field.along_y * seed.imag
    field.evidence, field.matched = evidence, matched / max(seen, 1.0)
