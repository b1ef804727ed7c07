"""Rotation of a pot between photos, by linear assignment of its leaves at each of 72 angles.

The background does not turn and the plant's pixels do not stay the same, so its leaves are matched
instead, at every angle. A pot turns about one point all along, and where the heart goes about that
point settles what the leaves cannot, as with two like seed leaves.

A leaf keeps its bearing from the heart and its appearance, moves outward, and grows. The spreads
are loose on purpose: closer ones, which suit one species and interval, match worse.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from phenomot.data.arrays import Bools, Floats, Floats32, Ints, Points
from phenomot.matching.assignment import assign
from phenomot.matching.jit import kernel
from phenomot.vision.known import Known
from phenomot.vision.motion.leaf_positions import Places, covered

_ANGLES = np.radians(np.arange(-180, 180, 5))
_STILL = len(_ANGLES) // 2
_UNTURNED = np.exp(-0.5 * (_ANGLES / 0.07) ** 2)
_PRIOR = np.log(0.75 * _UNTURNED / _UNTURNED.sum() + 0.25 / len(_ANGLES))
_MOST_LEAVES = 60  # more than this are not one rosette
_NOTICED = np.radians(15)  # leaves swing this far by themselves
_BETTER = 0.05  # more of the plant must be covered with a turn than without
_OUTLINE = 3.0  # log odds per leaf for an outline that is all covered, against not at all
_PEAKS = 5
#: In a spiral of leaves, a turn by one leaf can fit nearly as well: the tracker then gets both.
GUESSES, _CLOSE = 3, 0.6  # log odds per leaf
_SLIP = 0.12  # of the heart between photos, in plant sizes


# Spreads: of bearing in radians, of the heart in plant sizes, and of log area and log reach.
_BEARING, _HEART, _AREA, _REACH = 0.12, 0.15, 0.6, 0.35
# Log odds: per unit of likeness, and against the largest leaf vanishing or being new.
_APPEARANCE, _LOST, _NEW, _STAYS = 5.0, 2.5, 1.5, 1.5


@dataclass(frozen=True)
class LeafMatching:
    """The n leaves of a plant in one photo against its m leaves in the next.

    Attributes:
        size: How far the leaves lie from the heart, in pixels.
        alike: (n, m) log odds that two leaves are one, by all that a turn leaves unchanged.
        swings: (n, m) the change in bearing, in radians.
        spread: (n, 1) how much a leaf's bearing changes by itself.
    """

    size: float
    log_odds: Floats
    swings: Floats
    spread: Floats

    @classmethod
    def of(cls, old: Places, new: Places, similarity: Floats32) -> Self:
        """Compare the leaves of two photos, given the (n, m) cosines of their embeddings."""
        arms = [(leaves["at"] - leaves["heart"]).astype(np.complex128) for leaves in (old, new)]
        size = float(np.sqrt(np.average(np.abs(arms[1]) ** 2, weights=new["area"])))
        reach = [np.abs(arm) + _HEART * size + 1e-6 for arm in arms]
        growth = 0.85 * np.log(new["area"].sum() / old["area"].sum())
        grown = np.log(new["area"] / old["area"][:, None])
        # Young leaves grow fastest, and are measured worst.
        young = 1 - np.sqrt(old["area"] / old["area"].max())[:, None]
        log_odds = (
            _student_log_odds(grown - growth * (1 + young), _AREA * (1 + young), 1.5)
            + _student_log_odds(np.log(reach[1] / reach[0][:, None]) - growth / 2, _REACH, 0.7)
            + _APPEARANCE * similarity
            + _STAYS
            + _LOST * (1 - young)
            + _NEW * np.sqrt(new["area"] / new["area"].max())
        )
        spread = np.hypot(_BEARING, _HEART * size / reach[0])[:, None]
        return cls(size, log_odds, np.angle(arms[1] * arms[0].conj()[:, None]), spread)

    def evidence(self, angles: Floats) -> Floats:
        """Return (A,) the log odds of the best matching, if the pot turned by each angle."""
        offsets = (self.swings - angles[:, None, None] + np.pi) % (2 * np.pi) - np.pi
        gains = self.log_odds + _student_log_odds(offsets, self.spread, 2.4)
        (n, m), totals = self.log_odds.shape, np.zeros(len(angles))
        _match_each(gains.reshape(len(angles), n * m), *np.divmod(np.arange(n * m), m), totals)
        return totals


def _student_log_odds(residual: Floats, spread: Floats | float, chance: float) -> Floats:
    """Return the log odds of a heavy-tailed residual, against one that spreads as by `chance`."""
    odds: Floats = np.log(chance / spread) - 2.5 * np.log1p((residual / spread) ** 2 / 4)
    return odds


@kernel
def _match_each(gains: Floats, rows: Ints, columns: Ints, totals: Floats) -> None:
    """Write to (A,) `totals` the gain of the best one-to-one matching in each (A, edges) row."""
    for k in range(len(gains)):
        for edge in assign(rows, columns, gains[k], rows[-1] + 1, columns[-1] + 1):
            totals[k] += gains[k, edge] if edge >= 0 else 0.0


@dataclass(frozen=True, eq=False)
class Turn:
    """A pot was turned between two frames.

    Attributes:
        index: The later frame's position.
        rows: The plant's rows in the earlier frame.
        turns, moves: (K,) it went from z to turn * z + move, as x + iy; the likeliest comes first.
    """

    index: int
    rows: Ints
    turns: Points
    moves: Points

    @property
    def affines(self) -> Floats:
        """The (K, 2, 3) maps of the plant's pixels."""
        columns = np.column_stack([self.turns, 1j * self.turns, self.moves])
        return np.stack([columns.real, columns.imag], axis=1)


@dataclass(frozen=True)
class _FramePair:
    """One plant in two frames: its rows, its hearts, and the (A,) evidence for each angle."""

    index: int
    rows: tuple[Ints, Ints]
    before: complex
    after: complex
    matching: LeafMatching
    evidence: Floats

    def odds(self, pivot: complex) -> Floats:
        """Return (A,) log odds of each angle, for a pot that turns about `pivot`."""
        expected = pivot + np.exp(1j * _ANGLES) * (self.before - pivot)
        miss = np.abs(self.after - expected) / (_SLIP * self.matching.size + 2)
        # Mostly the heart is where the turn puts it; at times the pot was put back elsewhere.
        odds: Floats = self.evidence + np.log((1 + miss**2 / 4) ** -3 + 1e-3) + _PRIOR
        return odds


def turns_of(
    known: Known, own: Bools, places: Places, vectors: Floats32, middle: complex
) -> Iterator[Turn]:
    """Yield the turns of the one plant whose leaves are the (N,) `own` rows.

    `middle` is the middle of the frame.
    """
    own = own & np.isfinite(places["heart"])
    rows = [_main(known.rows(t), own, places) for t in range(len(known.table.clock))]
    pairs = []
    for t, (first, second) in enumerate(pairwise(rows), 1):
        if 0 < len(first) <= _MOST_LEAVES and 0 < len(second) <= _MOST_LEAVES:
            matching = LeafMatching.of(
                places[first], places[second], vectors[first] @ vectors[second].T
            )
            before, after = places["heart"][[first[0], second[0]]].tolist()
            pairs.append(
                _FramePair(t, (first, second), before, after, matching, matching.evidence(_ANGLES))
            )
    pivot = _pivot(pairs, middle)
    for pair in pairs:
        if turn := _turn(pair, pivot, places):
            yield turn


def _turn(pair: _FramePair, pivot: complex, places: Places) -> Turn | None:
    """Weigh the angles at which leaves match by how well the plant's whole outline does.

    Leaves that a detector split, merged or missed can mimic a turn, but the outline cannot.
    """
    old, new = places[pair.rows[0]], places[pair.rows[1]]
    angles, totals = _peaks(pair.odds(pivot))
    leaves = min(len(old), len(new))
    weight = _OUTLINE * leaves
    if abs(angles[0]) < _NOTICED and totals[0] > totals[1:].max(initial=-np.inf) + weight:
        return None
    turns = np.exp(1j * angles)
    moves = pair.after - turns * pair.before
    gains = np.array([covered(old, new, *way) for way in zip(turns, moves, strict=True)])
    gains -= covered(old, new)
    still = np.abs(angles) < _NOTICED
    totals += weight * np.where(still, 0, gains)
    totals[~still & (gains < _BETTER)] = -np.inf
    ranks = np.argsort(-totals)[:GUESSES]
    if still[ranks[0]] or np.isinf(totals[ranks[0]]):
        return None
    ranks = ranks[(totals[ranks] > totals[ranks[0]] - _CLOSE * leaves) & ~still[ranks]]
    return Turn(pair.index, pair.rows[0], turns[ranks], moves[ranks])


def _main(rows: Ints, own: Bools, places: Places) -> Ints:
    """Return those of a frame's own rows that share the heart with the most leaf area."""
    rows = rows[own[rows]]
    if not len(rows):
        return rows
    clumps = np.unique(places["heart"][rows], return_inverse=True)[1]
    return np.asarray(rows[clumps == np.bincount(clumps, places["area"][rows]).argmax()])


def _pivot(pairs: list[_FramePair], middle: complex) -> complex:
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


def _peaks(odds: Floats) -> tuple[Floats, Floats]:
    """Return the mean angle and total log odds of the few highest peaks, highest first."""
    odds, peaks = odds.copy(), []
    for _ in range(_PEAKS):
        near = np.cos(_ANGLES - _ANGLES[odds.argmax()]) > np.cos(0.4)
        total = np.logaddexp.reduce(odds[near])
        peaks.append((np.angle(np.exp(odds[near] - total) @ np.exp(1j * _ANGLES[near])), total))
        odds[near] = -np.inf
    angles, totals = np.array(peaks).T
    return angles, totals
