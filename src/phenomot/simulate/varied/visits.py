"""A fixed view of a place: visitors to entrances and feeders, and residents that rest and hide."""

import numpy as np

from phenomot.data.arrays import Floats, Points
from phenomot.simulate.varied.world import Dice, World

_MOST_FRAMES = 1500


def visitors(dice: Dice, budget: int) -> World:
    """Return a stream of visits, each by another individual. Lengths are in sizes until the end.

    Each column of the world holds one visit after another, or one bystander throughout.
    """
    rng, side = dice.rng, dice.scale(8, 50)
    perched = dice.chance(0.4)  # each column has a perch or feeder of its own
    columns = int(dice.scale(1, 3.5) if perched else dice.scale(1, 30))
    stay = dice.scale(8, 150) if perched else dice.scale(2, 200)
    away = max(stay * dice.scale(0.3, 25 if columns < 3 and dice.chance(0.5) else 3), 15)
    if stay < 6 and dice.chance(0.5):
        away = dice.scale(30, 250)
    frames = max(budget * (1 + away / stay) / columns, (stay + away) * (6 if perched else 2))
    frames = int(np.clip(frames, 40, min((stay + away) * 25, 30_000 / columns, 2500)))
    bystanders = int(dice.scale(1, 5, 0.35) * min(budget / frames, 1))
    doors = _anywhere(dice, int(dice.scale(1, 4)), side)
    width, unevenness = dice.scale(0.1, 3), dice.scale(0.02, 1.0)
    mix = rng.dirichlet([0.5, 0.4, 0.25])  # of ends at a door, at the edge, and anywhere
    fastest, roam = dice.scale(0.1, 5), dice.scale(0.01, 3)

    def end() -> complex:
        spot = _anywhere(dice, 1, side)[0]
        at_door = rng.choice(doors) + width * complex(rng.normal(), 0.3 * rng.normal())
        at_edge = spot * 0.52 * side / max(abs(spot.real), abs(spot.imag))
        return complex(rng.choice([at_door, at_edge, spot], p=mix))

    shape = frames, columns + bystanders
    places = _anywhere(dice, shape[1], side) + roam * _wander(dice, shape, dice.scale(3, 40))
    present, identities = np.ones(shape, np.bool_), np.zeros(shape, np.int64)
    present[:, :columns], identities[:, columns:] = False, 1 + np.arange(bystanders)
    count, scatter = bystanders, dice.scale(0.005, 0.5)
    for column in range(columns):
        start, perch = -int(rng.random() * (stay + away) * dice.chance(0.7)), places[0, column]
        while start < frames:
            length = max(round(stay * np.exp(unevenness * rng.normal())), 1)
            steps = np.arange(max(start, 0), min(start + length, frames))
            own = places[steps, column] - places[max(start, 0), column]
            share = (steps - start) / max(length - 1, 1)
            if perched:
                first = last = perch + scatter * complex(*rng.normal(size=2))
            else:
                first, last = end(), end()
                last = first + (last - first) * min(fastest * length / (abs(last - first) + 0.1), 1)
            own = own * np.sin(np.pi * share) * min(length / 30, 1)
            places[steps, column] = first + (last - first) * share + own
            count += 1
            present[steps, column], identities[steps, column] = True, count
            start += length + max(round(away * np.exp(unevenness * rng.normal())), 6)
    variety = dice.scale(0.005, 0.3) * rng.normal(size=(count + 1, 1))
    boxes, view = _in_pixels(dice, places, variety[identities], side)
    return World(boxes, present, dice.drift(shape, 30), view, identities)


def residents(dice: Dice, budget: int) -> World:
    """Return a few animals that never leave, but rest for long, and hide or go under a shelter."""
    rng, count, side = dice.rng, int(dice.scale(1, 14)), dice.scale(6, 40)
    shape = int(np.clip(budget / count, 12, _MOST_FRAMES)), count
    frames, step = shape[0], dice.scale(0.01, 0.6)
    awake = ~dice.spells(shape, dice.scale(0.1, 0.95, 0.6), dice.scale(10, 400))
    awake &= rng.random(count) > dice.scale(0.1, 2, 0.4)
    hidden = dice.spells(shape, dice.scale(0.01, 0.2, 0.75), frames * dice.scale(0.01, 0.2) + 1)
    if dice.chance(0.4):  # they wait where they hide
        awake &= ~hidden
    heading = np.cumsum(dice.drift(shape, dice.scale(2, 20)) * dice.scale(0.02, 0.3), axis=0)
    heading += rng.uniform(0, 7, count)
    moves = np.asarray(step * np.exp(0.4 * dice.drift(shape, 10) + 1j * heading) * awake, complex)
    leaps = awake & (rng.random(shape) < dice.scale(2e-4, 3e-3, 0.25))
    moves[leaps] += _anywhere(dice, int(leaps.sum()), side)
    free = (_anywhere(dice, count, side) + np.cumsum(moves, axis=0)) / (0.42 * side)
    places = 0.42 * side * (np.sin(free.real) + 1j * np.sin(free.imag))  # turned back by the wall
    if dice.chance(0.3):
        under = np.abs(places - _anywhere(dice, 1, side)) < side * dice.between(0.08, 0.22)
        hidden |= under & (under.mean(axis=0) < 0.3)
    variety = dice.scale(0.005, 0.2) * rng.normal(size=(count, 1))
    boxes, view = _in_pixels(dice, places, variety, side)
    return World(boxes, ~hidden, dice.drift(shape, 30), view)


def _anywhere(dice: Dice, count: int, side: float) -> Points:
    """Return places in a square about the origin."""
    return np.asarray(dice.rng.uniform(-0.45 * side, 0.45 * side, (count, 2)) @ [1, 1j])


def _wander(dice: Dice, shape: tuple[int, int], memory: float) -> Points:
    return np.asarray(dice.drift((*shape, 2), memory, smooth=True) @ [1, 1j])


def _in_pixels(
    dice: Dice, places: Points, log_sizes: Floats, side: float
) -> tuple[Floats, tuple[int, int]]:
    """Return the (T, n, 4) boxes at (T, n) places, and the view that holds them."""
    waver = dice.scale(0.003, 0.2) * dice.drift((*places.shape, 2), dice.scale(2, 30))
    centres, pixels = np.stack([places.real, places.imag], -1) + side / 2, dice.scale(15, 100)
    boxes = np.concatenate([centres, np.exp(log_sizes + waver)], axis=-1) * pixels
    return boxes, (int(side * pixels), int(side * pixels))
