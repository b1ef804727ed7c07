"""Finds how far a pot was turned between photos, while its plant grew.

The background does not turn and the plant's pixels do not stay the same, so the leaves are matched
instead: by their bearing from the heart, their size and their look, at every angle. A pot turns
about one point all along, and where the heart goes about that point settles what the leaves cannot,
as with two like seed leaves.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from phenomot.data import Hints
from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.matching.assignment import assign
from phenomot.matching.compiled import kernel
from phenomot.vision.known import Known

P = dict(
    bearing=0.12,
    heart=0.1,
    area=0.3,
    look=4.0,
    lost=2.5,
    new=1.5,
    slip=0.12,
    turned=0.25,
    reach=0.25,
    centred=2.0,
    floor=0.5,
    growth=0.7,
)
_ANGLES = np.radians(np.arange(0, 360, 5))
_MOST_LEAVES = 60  # more than this are not one rosette
_NOTICED = np.radians(15)  # leaves swing this far by themselves


@dataclass(frozen=True)
class _Step:
    """One plant in two frames that follow each other.

    Attributes:
        index: The later frame's position.
        rows: The plant's rows in the earlier frame.
        before, after: Its heart in each frame.
        size: How far its leaves lie from the heart, in pixels.
        evidence: (A,) log odds that the leaves match at each of the angles.
    """

    index: int
    rows: Ints
    before: complex
    after: complex
    size: float
    evidence: Floats

    def odds(self, pivot: complex) -> Floats:
        """Return (A,) log odds of each angle, for a pot that turns about `pivot`."""
        expected = pivot + np.exp(1j * _ANGLES) * (self.before - pivot)
        miss = np.abs(self.after - expected) / (P["slip"] * self.size + 2)
        # Mostly the heart is where the turn puts it; at times the pot was put back elsewhere.
        placed = np.log((1 + miss**2 / 4) ** -3 + 1e-3)
        still = np.exp(-0.5 * (np.angle(np.exp(1j * _ANGLES)) / 0.07) ** 2)
        prior = (1 - P["turned"]) * still / still.sum() + P["turned"] / len(_ANGLES)
        odds: Floats = self.evidence + placed + np.log(prior)
        return odds


def add_turns(
    hints: Hints, known: Known, places: np.ndarray, vectors: Floats32, size: tuple[int, int]
) -> tuple[Hints, int]:
    """Return hints that know of turned pots, and the number of turns.

    A lone plant's turn replaces the camera's guesses. In a tray, where each pot turns on its own,
    it becomes the shift of that plant's leaves.
    """
    assert hints.camera is not None
    plants = np.zeros(len(places), np.int64) if hints.group is None else hints.group
    camera, shift, count = hints.camera.copy(), np.full((len(places), 2), np.nan), 0
    for plant in np.unique(plants[plants >= 0]):
        usable = (plants == plant) & np.isfinite(places["heart"])
        rows = [_main(known.rows(t), usable, places) for t in range(len(camera))]
        steps = [
            _step(t, first, second, places, vectors)
            for t, (first, second) in enumerate(pairwise(rows), 1)
            if 0 < len(first) <= _MOST_LEAVES and 0 < len(second) <= _MOST_LEAVES
        ]
        pivot = _pivot(steps, complex(*size) / 2)
        for step in steps:
            angle = _likeliest(step.odds(pivot))
            turned = abs(angle) > _NOTICED
            count += bool(turned)
            turn = np.exp(1j * angle) if turned else 1 + 0j
            move = step.after - turn * step.before
            if hints.group is None and turned:
                camera[step.index] = np.nan
                camera[step.index, 0] = (
                    (turn.real, -turn.imag, move.real),
                    (turn.imag, turn.real, move.imag),
                )
            elif turned:
                moves = (turn - 1) * places["at"][step.rows] + move
                shift[step.rows] = np.column_stack([moves.real, moves.imag])
    return replace(hints, camera=camera, shift=shift if np.isfinite(shift).any() else None), count


def _main(rows: Ints, usable: np.ndarray, places: np.ndarray) -> Ints:
    """Return those of a frame's usable rows that share the heart with the most leaf area."""
    rows = rows[usable[rows]]
    if not len(rows):
        return rows
    clumps = np.unique(places["heart"][rows], return_inverse=True)[1]
    return rows[clumps == np.bincount(clumps, places["area"][rows]).argmax()]


def _step(index: int, first: Ints, second: Ints, places: np.ndarray, vectors: Floats32) -> _Step:
    old, new = places[first], places[second]
    arms = [(leaves["at"] - leaves["heart"]).astype(np.complex128) for leaves in (old, new)]
    size = float(np.sqrt(np.average(np.abs(arms[1]) ** 2, weights=new["area"])))
    reach = [np.abs(arm) + P["heart"] * size + 1e-6 for arm in arms]
    growth = np.log(new["area"].sum() / old["area"].sum()) * P["growth"]
    grown = np.log(new["area"] / old["area"][:, None])
    # Young leaves grow fastest, and are measured worst.
    young = 1 - np.sqrt(old["area"] / old["area"].max())[:, None]
    alike = (
        _odds(grown - growth * (1 + young), P["area"] * (1 + young), 1.5)
        + _odds(np.log(reach[1] / reach[0][:, None]) - growth / 2, P["reach"], 0.7)
        + P["look"] * (vectors[first] @ vectors[second].T)
        # A match spares explaining a leaf that vanished, and one that came at this size.
        + P["lost"] * (1 - young)
        + P["new"] * np.sqrt(new["area"] / new["area"].max())
        + P["floor"]
    )
    spread = np.hypot(P["bearing"], P["heart"] * size / reach[0])[:, None]
    offsets = np.angle(arms[1] * arms[0].conj()[:, None]) - _ANGLES[:, None, None]
    gains = alike + _odds((offsets + np.pi) % (2 * np.pi) - np.pi, spread, 2.4)
    hearts = complex(old["heart"][0]), complex(new["heart"][0])
    return _Step(index, first, *hearts, size, _best_totals(gains))


def _odds(residual: Floats, spread: Floats | float, chance: float) -> Floats:
    """Return the log odds of a heavy-tailed residual, against one that spreads as by `chance`."""
    odds: Floats = np.log(chance / spread) - 2.5 * np.log1p((residual / spread) ** 2 / 4)
    return odds


@kernel
def _best_totals(gains: Floats) -> Floats:
    """Return (A,) the total of the best one-to-one matching in each (n, m) table of gains."""
    count, n, m = gains.shape
    rows, columns, flat = np.empty(n * m, np.int64), np.empty(n * m, np.int64), np.empty(n * m)
    totals = np.zeros(count)
    for k in range(count):
        for edge in range(n * m):
            rows[edge], columns[edge] = edge // m, edge % m
            flat[edge] = gains[k, edge // m, edge % m]
        for edge in assign(rows, columns, flat, n, m):
            totals[k] += flat[edge] if edge >= 0 else 0.0
    return totals


def _pivot(steps: list[_Step], middle: complex) -> complex:
    """Return the point that best explains all turns: mid-frame, unless another is much better."""
    pivots = [middle]
    steps = sorted(steps, key=lambda step: step.evidence[0] - step.evidence.max())[:30]
    for step in steps:
        turn = np.exp(1j * _ANGLES[step.evidence.argmax()])
        far = abs(1 - turn) > 0.5
        pivots.append((step.after - turn * step.before) / (1 - turn) if far else step.before)
    totals = [sum(np.logaddexp.reduce(step.odds(pivot)) for step in steps) for pivot in pivots]
    totals[0] += P["centred"]
    return complex(pivots[int(np.argmax(totals))])


def _likeliest(odds: Floats) -> float:
    """Return the mean angle, in radians, of the peak that holds the most probability."""
    chances = np.exp(odds - odds.max())
    near = np.cos(_ANGLES - _ANGLES[:, None]) > np.cos(0.35)
    peak = near[(near @ chances).argmax()]
    return float(np.angle(chances[peak] @ np.exp(1j * _ANGLES[peak])))
