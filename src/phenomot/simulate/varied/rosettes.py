"""Short series of rosettes of one kind, seen from above."""

import numpy as np

from phenomot.data.arrays import Floats, Points
from phenomot.simulate.varied.world import Dice, World

_GOLDEN_ANGLE = 2.39996
_VIEW = 500
_DISC = np.sqrt(np.arange(1, 121) / 120) * np.exp(1j * _GOLDEN_ANGLE * np.arange(120))  # evenly


def rosettes(dice: Dice, budget: int) -> list[World]:
    """Return plants that grow alike, with about `budget` boxes between them."""
    rng, frames = dice.rng, int(dice.scale(6, 35))
    leaves = int(dice.scale(5, 18))
    wait = max(frames / leaves * dice.between(0.9, 1.6), 0.5)  # frames between two leaves
    rate = min(dice.scale(0.4, 1.6) / wait, 1.0)
    stalk, broad = dice.between(0.1, 0.6), dice.between(0.45, 0.95)
    wander, waver = dice.scale(0.04, 0.3), dice.scale(0.03, 0.18)
    turned, nudged = dice.scale(0.1, 0.5, 0.35), dice.scale(0.5, 6, 0.6)
    lifetime, off_centre = frames * dice.scale(0.6, 6), dice.scale(3, 40)
    bud = dice.between(0.25, 1)
    older = dice.between(0, 3)
    covering, least_shown = dice.chance(0.8), dice.scale(0.01, 0.3)
    worlds = []
    for _ in range(int(np.clip(budget / (frames * leaves * 0.6), 1, 14))):
        rank, shape = np.arange(leaves), (frames, leaves)
        born = (np.maximum(rank - 1, 0) - older + rng.normal(0, 0.25, leaves)) * wait
        born[:2] = min(born[:2].min(), 0) - wait
        age = np.arange(frames)[:, None] - born
        full = np.minimum(0.3 + 0.2 * np.maximum(rank - 1, 0) ** 0.8 + 0.2 * (rank > 1), 1)
        full = full * 220 * np.exp(rng.normal(0, 0.12, leaves))
        length = full / (1 + dice.between(4, 10) * np.exp(-rate * np.maximum(age, 0)))
        length *= np.minimum(bud + np.maximum(age, 0) * rate * 2, 1)  # a bud unfolds quickly
        length *= np.exp(waver * dice.drift(shape, 2))
        spin = np.cumsum((rng.random(frames) < turned) * rng.uniform(-np.pi, np.pi, frames))
        start = np.where(
            rank < 4, [0, np.pi, 1.6, 4.5, *rank[4:]], 4.5 + (rank - 3) * _GOLDEN_ANGLE
        )
        bearing = start * rng.choice([-1, 1]) + rng.normal(0, 0.2, leaves) + dice.between(0, 7)
        sway = wander * rng.standard_t(4, shape) * np.exp(-np.maximum(age, 0) * rate / 5)
        bearing = bearing + np.cumsum(sway, axis=0) + spin[:, None]
        blade = length * (1 - stalk * (length / full) ** 0.5)
        width = blade * broad * np.exp(rng.normal(0, 0.1, leaves) + waver * dice.drift(shape, 2))
        middle = off_centre * complex(*rng.normal(size=2)) * np.exp(1j * spin)
        middle += nudged * (rng.normal(size=(frames, 2)) @ [1, 1j]) + complex(_VIEW, _VIEW) / 2
        at = middle[:, None] + (length - blade / 2) * np.exp(1j * bearing)
        lie = bearing + 0.3 * dice.drift(shape, 4)
        present = (age >= 0) & (age < lifetime * np.exp(rng.normal(0, 0.2, leaves)))
        # Younger leaves lie on top, but a bud has yet to come up between the others.
        height = (rank + rng.normal(0, 0.6, leaves) - 3 * (age < wait * bud / 2)) * covering
        at, sides, shown = _in_sight(at, blade, width, lie, np.where(present, height, -np.inf))
        present &= shown > least_shown
        cos, sin = np.cos(lie), np.sin(lie)
        # A leaf may curl or tilt, which shortens its foot or its side.
        hidden = dice.spells(shape, 0.06, 2) * rng.uniform(0, 0.5, (2, *shape))
        at += (hidden[0] * sides[0] * np.sign(cos) + 1j * hidden[1] * sides[1] * np.sign(sin)) / 2
        sides = sides[0] * (1 - hidden[0]), sides[1] * (1 - hidden[1])
        worlds.append(World(np.stack([at.real, at.imag, *sides], -1), present, age, (_VIEW, _VIEW)))
    return worlds


def _in_sight(
    at: Points, blade: Floats, width: Floats, lie: Floats, height: Floats
) -> tuple[Points, tuple[Floats, Floats], Floats]:
    """Return the middle and sides of what shows of (T, n) elliptic blades, and its share of each.

    A leaf that a younger one grows over shrinks to a sliver, is gone, and may come out again.
    """
    way = np.exp(1j * lie)
    own = _DISC.real * blade[..., None] / 2 + 1j * _DISC.imag * width[..., None] / 2
    points = at[..., None] + own * way[..., None]  # (T, n, P)
    free = np.ones(points.shape, np.bool_)
    for k in range(at.shape[1]):
        there = (points - at[:, k, None, None]) / way[:, k, None, None]
        far = np.hypot(there.real / blade[:, k, None, None], there.imag / width[:, k, None, None])
        free &= (far > 0.5) | (height >= height[:, k, None])[..., None]
    shown = free.mean(axis=-1)
    free[shown == 0] = True
    low, high = (
        [extreme(axis, axis=-1, where=free, initial=start) for axis in (points.real, points.imag)]
        for extreme, start in ((np.min, np.inf), (np.max, -np.inf))
    )
    grain = 0.1 * width  # about the space between two points
    middle = (low[0] + high[0]) / 2 + 1j * (low[1] + high[1]) / 2
    return middle, (high[0] - low[0] + grain, high[1] - low[1] + grain), shown
