"""The hearts of rosettes that touch: a mixture model of the points that leaves spread from.

Blurred foliage cannot tell a few plants that touch from the leaves of one. The leaves themselves
can, since each lies lengthwise from its own heart, and about its own length away.
"""

from collections.abc import Sequence

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.vision.plants.candidates import Patch

_GRID = 48  # places along each axis that are tried
#: From the heart to a leaf's middle, in leaf lengths: the median, and the spread of its logarithm.
_REACH, _REACH_SPREAD = 1.0, 0.5
_ALIGNED = 12.0  # von Mises concentration of twice the angle from a line-like leaf to its bearing
_ASKEW = 0.15  # the share of leaves that lie any way, as half-covered ones seem to
_ASTRAY = 0.001  # the density, per square leaf length, of leaves that fit no heart
_ANOTHER = 5.0  # log odds against one more heart
_FEWEST = 3  # leaves of a rosette
_RADIAL = 0.04  # the mean stretch of leaves away from their heart; round heads of lettuce have none
_ONE_SIDED = 0.7  # the mean resultant length of bearings that do not surround a heart


def hearts_of(leaves: Sequence[Patch]) -> Floats:
    """Return the (K, 2) x, y that some leaves surround."""
    if len(leaves) < _FEWEST:
        return np.zeros((0, 2))
    middles, stretches, lengths = map(np.array, zip(*map(_ellipse, leaves), strict=True))
    x, y = (np.linspace(one.min(), one.max(), _GRID) for one in (middles.real, middles.imag))
    places = (x + 1j * y[:, None]).ravel()
    arms = middles[:, None] - places
    aligned = (stretches[:, None] * np.exp(-2j * np.angle(arms))).real
    lengthwise = np.exp(_ALIGNED * aligned) / np.i0(_ALIGNED * np.abs(stretches))[:, None]
    densities = _away(np.abs(arms) / lengths[:, None]) * (_ASKEW + (1 - _ASKEW) * lengthwise)
    chosen = _components(densities)
    nearest, fits = densities[:, chosen].argmax(axis=1), densities[:, chosen].max(axis=1) > _ASTRAY
    hearts = []
    for i, place in enumerate(chosen):
        if np.count_nonzero(own := (nearest == i) & fits) >= _FEWEST:
            surrounded = abs(np.exp(1j * np.angle(arms[own, place])).mean()) < _ONE_SIDED
            if surrounded and aligned[own, place].mean() > _RADIAL:
                hearts.append((places[place].real, places[place].imag))
    return np.reshape(hearts, (-1, 2))


def _ellipse(leaf: Patch) -> tuple[complex, complex, float]:
    """Return a leaf's middle, stretch and length.

    The stretch is 0 for a disc and 1 for a line, and its angle is twice that of the long axis.
    """
    offsets = (leaf.points - leaf.centre) @ np.array([1, 1j])
    spread = np.mean(np.abs(offsets) ** 2) + 1
    stretch = complex(np.mean(offsets**2) / spread)
    return complex(*leaf.centre), stretch, float(4 * np.sqrt(spread * (1 + abs(stretch)) / 2))


def _away(reach: Floats) -> Floats:
    """Return the log-normal density, in the plane, of leaves at some distances from their heart."""
    reach = reach + 0.01
    bell = np.exp(-0.5 * (np.log(reach / _REACH) / _REACH_SPREAD) ** 2)
    return np.asarray(bell / ((2 * np.pi) ** 1.5 * _REACH_SPREAD * reach**2))


def _components(densities: Floats) -> list[int]:
    """Return the columns of (leaves, places) densities whose even mixture is likeliest."""

    def best_beside(others: list[int]) -> tuple[int, float]:
        mixed = (densities + densities[:, others].sum(axis=1, keepdims=True)) / (len(others) + 1)
        totals = np.log(mixed + _ASTRAY).sum(axis=0)
        return int(totals.argmax()), float(totals.max()) - _ANOTHER * len(others)

    chosen: list[int] = []
    best, most = chosen, -np.inf
    while len(chosen) < min(len(best) + 2, len(densities) // _FEWEST):
        chosen = [*chosen, best_beside(chosen)[0]]
        for _ in range(3 * len(chosen)):  # each in turn is put where the others need it most
            place, total = best_beside(chosen[1:])
            chosen = [*chosen[1:], place]
        if total > most:
            best, most = chosen, total
    return best
