"""Finds how far a pot was turned between photos, while its plant grew.

The background does not turn and the plant's pixels do not stay the same, so its leaves are matched
instead, at every angle. A pot turns about one point all along, and where the heart goes about that
point settles what the leaves cannot, as with two like seed leaves.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from phenomot.data.arrays import Bools, Floats, Floats32, Ints
from phenomot.vision.known import Known
from phenomot.vision.places import Places, covered
from phenomot.vision.rosettes import Pairing

_ANGLES = np.radians(np.arange(-180, 180, 5))
_STILL = len(_ANGLES) // 2
_UNTURNED = np.exp(-0.5 * (_ANGLES / 0.07) ** 2)
_PRIOR = np.log(0.75 * _UNTURNED / _UNTURNED.sum() + 0.25 / len(_ANGLES))
_MOST_LEAVES = 60  # more than this are not one rosette
_NOTICED = np.radians(15)  # leaves swing this far by themselves
_BETTER = 0.05  # more of the plant must be covered with a turn than without
_SLIP = 0.12  # of the heart between photos, in plant sizes


@dataclass(frozen=True, eq=False)
class Step:
    """What became of one plant between two frames.

    Attributes:
        index: The later frame's position.
        rows: The plant's rows in the earlier frame.
        turn, move: It went from z to turn * z + move, in pixels as x + iy.
        links: (L, 2) rows that are one leaf, and `odds` their (L,) log odds.
    """

    index: int
    rows: Ints
    turn: complex
    move: complex
    links: Ints
    odds: Floats

    @property
    def turned(self) -> bool:
        """Whether the pot was turned."""
        return self.turn != 1

    @property
    def affine(self) -> Floats:
        """The (2, 3) map of the plant's pixels."""
        columns = np.array([self.turn, 1j * self.turn, self.move])
        return np.array([columns.real, columns.imag])


@dataclass(frozen=True)
class _Pair:
    """One plant in two frames: its rows, its hearts, and the (A,) evidence for each angle."""

    index: int
    rows: tuple[Ints, Ints]
    before: complex
    after: complex
    pairing: Pairing
    evidence: Floats

    def odds(self, pivot: complex) -> Floats:
        """Return (A,) log odds of each angle, for a pot that turns about `pivot`."""
        expected = pivot + np.exp(1j * _ANGLES) * (self.before - pivot)
        miss = np.abs(self.after - expected) / (_SLIP * self.pairing.size + 2)
        # Mostly the heart is where the turn puts it; at times the pot was put back elsewhere.
        odds: Floats = self.evidence + np.log((1 + miss**2 / 4) ** -3 + 1e-3) + _PRIOR
        return odds


def follow(
    known: Known, own: Bools, places: Places, vectors: Floats32, middle: complex
) -> Iterator[Step]:
    """Yield the steps of the one plant whose leaves are the (N,) `own` rows.

    `middle` is the middle of the frame.
    """
    own = own & np.isfinite(places["heart"])
    rows = [_main(known.rows(t), own, places) for t in range(len(known.table.clock))]
    pairs = []
    for t, (first, second) in enumerate(pairwise(rows), 1):
        if 0 < len(first) <= _MOST_LEAVES and 0 < len(second) <= _MOST_LEAVES:
            pairing = Pairing.of(places[first], places[second], vectors[first] @ vectors[second].T)
            before, after = places["heart"][[first[0], second[0]]].tolist()
            pairs.append(
                _Pair(t, (first, second), before, after, pairing, pairing.evidence(_ANGLES))
            )
    pivot = _pivot(pairs, middle)
    for pair in pairs:
        angle = _likeliest(pair.odds(pivot))
        turn = complex(np.exp(1j * angle)) if abs(angle) > _NOTICED else 1 + 0j
        old, new = places[pair.rows[0]], places[pair.rows[1]]
        move = pair.after - turn * pair.before
        # Leaves that a detector split or merged can mimic a turn, but their joint outline cannot.
        if turn != 1 and covered(old, new, turn, move) < covered(old, new) + _BETTER:
            angle, turn, move = 0.0, 1 + 0j, pair.after - pair.before
        earlier, later, odds = pair.pairing.links(angle)
        links = np.column_stack([pair.rows[0][earlier], pair.rows[1][later]])
        yield Step(pair.index, pair.rows[0], turn, move, links, odds)


def _main(rows: Ints, own: Bools, places: Places) -> Ints:
    """Return those of a frame's own rows that share the heart with the most leaf area."""
    rows = rows[own[rows]]
    if not len(rows):
        return rows
    clumps = np.unique(places["heart"][rows], return_inverse=True)[1]
    return rows[clumps == np.bincount(clumps, places["area"][rows]).argmax()]


def _pivot(pairs: list[_Pair], middle: complex) -> complex:
    """Return the point that best explains all turns: mid-frame, unless another is much better."""
    pivots = [middle]
    pairs = sorted(pairs, key=lambda pair: pair.evidence[_STILL] - pair.evidence.max())[:20]
    for pair in pairs:
        turn = np.exp(1j * _ANGLES[pair.evidence.argmax()])
        far = abs(1 - turn) > 0.5
        pivots.append((pair.after - turn * pair.before) / (1 - turn) if far else pair.before)
    totals = [sum(np.logaddexp.reduce(pair.odds(pivot)) for pair in pairs) for pivot in pivots]
    totals[0] += 2.0
    return complex(pivots[int(np.argmax(totals))])


def _likeliest(odds: Floats) -> float:
    """Return the mean angle, in radians, of the peak that holds the most probability."""
    chances = np.exp(odds - odds.max())
    near = np.cos(_ANGLES - _ANGLES[:, None]) > np.cos(0.35)
    peak = near[(near @ chances).argmax()]
    return float(np.angle(chances[peak] @ np.exp(1j * _ANGLES[peak])))
