"""How well each leaf of a rosette matches each leaf of the next photo, at any turn of the pot.

A leaf keeps its bearing from the heart and its look, moves outward, and grows. The spreads are
loose on purpose: closer ones, which suit one species and interval, match worse.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.matching.assignment import assign
from phenomot.matching.jit import kernel
from phenomot.vision.motion.leaf_positions import Places

# Spreads: of bearing in radians, of the heart in plant sizes, and of log area and log reach.
_BEARING, _HEART, _AREA, _REACH = 0.12, 0.15, 0.6, 0.35
# Log odds: per unit of likeness, and against the largest leaf vanishing or being new.
_LOOK, _LOST, _NEW, _STAYS = 5.0, 2.5, 1.5, 1.5


@dataclass(frozen=True)
class Pairing:
    """The n leaves of a plant in one photo against its m leaves in the next.

    Attributes:
        size: How far the leaves lie from the heart, in pixels.
        alike: (n, m) log odds that two leaves are one, by all that a turn leaves unchanged.
        swings: (n, m) the change in bearing, in radians.
        spread: (n, 1) how much a leaf's bearing changes by itself.
    """

    size: float
    alike: Floats
    swings: Floats
    spread: Floats

    @classmethod
    def of(cls, old: Places, new: Places, likeness: Floats32) -> Self:
        """Compare the leaves of two photos, given the (n, m) cosines of their looks."""
        arms = [(leaves["at"] - leaves["heart"]).astype(np.complex128) for leaves in (old, new)]
        size = float(np.sqrt(np.average(np.abs(arms[1]) ** 2, weights=new["area"])))
        reach = [np.abs(arm) + _HEART * size + 1e-6 for arm in arms]
        growth = 0.85 * np.log(new["area"].sum() / old["area"].sum())
        grown = np.log(new["area"] / old["area"][:, None])
        # Young leaves grow fastest, and are measured worst.
        young = 1 - np.sqrt(old["area"] / old["area"].max())[:, None]
        alike = (
            _odds(grown - growth * (1 + young), _AREA * (1 + young), 1.5)
            + _odds(np.log(reach[1] / reach[0][:, None]) - growth / 2, _REACH, 0.7)
            + _LOOK * likeness
            + _STAYS
            + _LOST * (1 - young)
            + _NEW * np.sqrt(new["area"] / new["area"].max())
        )
        spread = np.hypot(_BEARING, _HEART * size / reach[0])[:, None]
        return cls(size, alike, np.angle(arms[1] * arms[0].conj()[:, None]), spread)

    def evidence(self, angles: Floats) -> Floats:
        """Return (A,) the log odds of the best matching, if the pot turned by each angle."""
        offsets = (self.swings - angles[:, None, None] + np.pi) % (2 * np.pi) - np.pi
        gains = self.alike + _odds(offsets, self.spread, 2.4)
        (n, m), totals = self.alike.shape, np.zeros(len(angles))
        _match_each(gains.reshape(len(angles), n * m), *np.divmod(np.arange(n * m), m), totals)
        return totals


def _odds(residual: Floats, spread: Floats | float, chance: float) -> Floats:
    """Return the log odds of a heavy-tailed residual, against one that spreads as by `chance`."""
    odds: Floats = np.log(chance / spread) - 2.5 * np.log1p((residual / spread) ** 2 / 4)
    return odds


@kernel
def _match_each(gains: Floats, rows: Ints, columns: Ints, totals: Floats) -> None:
    """Write to (A,) `totals` the gain of the best one-to-one matching in each (A, edges) row."""
    for k in range(len(gains)):
        for edge in assign(rows, columns, gains[k], rows[-1] + 1, columns[-1] + 1):
            totals[k] += gains[k, edge] if edge >= 0 else 0.0
