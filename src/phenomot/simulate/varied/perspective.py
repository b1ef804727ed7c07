"""Scenes in depth before a camera that may move: fruit on a row, walkers, flocks."""

import numpy as np

from phenomot.data.arrays import Bools, Floats
from phenomot.simulate.varied.world import Dice, World

_VIEW = (1920, 1080)


def fruit(dice: Dice, budget: int) -> World:
    """Return still objects at several depths, passed or circled by a camera. Depth is about 1."""
    rng, in_view = dice.rng, dice.scale(3, 35)
    focal, side = dice.scale(0.7, 1.8), dice.scale(0.012, 0.07)  # in widths of the view
    step = min(dice.scale(0.05, 6) * side, 0.25) / focal
    frames = int(np.clip(min(budget / in_view, dice.scale(2, 8) / step), 12, 400))
    memory = max(dice.scale(0.15, 2) / step, 1)
    pace = 1 + dice.scale(0.05, 1.0) * dice.drift((frames,), memory, smooth=True)
    if dice.chance(0.15):
        pace *= np.tanh((frames * dice.between(0.4, 0.7) - np.arange(frames)) / 3)
    travel = np.cumsum(pace) * step
    camera = dice.drift((frames, 3), 2 * memory, smooth=True) * dice.scale(0.003, 0.06)
    aim = dice.drift((frames, 3), memory, smooth=True) * dice.scale(0.002, 0.1) * [1, 0.4, 0.3]
    aim += rng.normal(0, dice.scale(0.005, 0.15) * step, (frames, 3))
    if dice.chance(0.3):
        angle = (travel - travel.mean()) / max(np.ptp(travel) / 1.6, 1.0)
        camera += np.stack([np.sin(angle), 0 * angle, 1 - np.cos(angle)], axis=1)
        aim[:, 0] += -angle + dice.drift((frames,), memory, smooth=True) * dice.scale(0.03, 0.3)
        left, right = -0.9 / focal, 0.9 / focal
    else:
        camera[:, 0] += travel
        left, right = travel.min() - 0.5 / focal, travel.max() + 0.5 / focal
    count = int(np.clip(in_view * (right - left) * focal, 2, 160))
    band, relief = dice.scale(0.03, 0.25) / focal, dice.scale(0.015, 0.2)
    bunches = rng.uniform([left, -band, 1 - relief], [right, band, 1 + relief], (count, 3))
    places = bunches[rng.integers(0, max(int(count * dice.between(0.3, 1)), 1), count)]
    places = places + rng.normal(0, side / focal * dice.between(0.8, 3), (count, 3))
    places[:, 2] *= np.where(rng.random(count) < dice.scale(0.03, 0.25, 0.25), 2.0, 1.0)
    sizes = _sizes(dice, frames, count, side / focal, dice.between(0.9, 1.6), dice.scale(0.1, 0.5))
    hidden = dice.spells(
        (frames, count), dice.scale(0.02, 0.4, 0.6), max(dice.scale(0.1, 1) / step, 1.5)
    )
    return _photograph(
        np.broadcast_to(places, (frames, count, 3)), sizes, camera, aim, focal, ~hidden
    )


def sparse_fruit(dice: Dice, budget: int) -> World:
    """Return a long row with few fruit in view at once, each for two frames or for a hundred."""
    rng, in_view, step = dice.rng, dice.scale(0.6, 7), dice.scale(0.01, 0.45)  # in view widths
    frames = int(np.clip(min(budget / in_view, np.sqrt(30_000 / (in_view * step))), 12, 700))
    pace = 1 + dice.scale(0.02, 0.3) * dice.drift((frames,), 1 + 0.5 / step, smooth=True)
    camera = dice.drift((frames, 3), 1 + 0.5 / step, smooth=True) * dice.scale(0.001, 0.02)
    camera[:, 0] += np.cumsum(pace) * step
    length, relief = np.ptp(camera[:, 0]) + 1, dice.scale(0.01, 0.25)
    count = max(int(in_view * length), 2)
    places = rng.uniform([-0.5, -0.2, 1 - relief], [length - 0.5, 0.2, 1 + relief], (count, 3))
    sizes = _sizes(dice, frames, count, dice.scale(0.02, 0.08), 1.0, dice.scale(0.05, 0.4))
    hidden = dice.spells((frames, count), dice.scale(0.02, 0.3, 0.3), max(0.1 / step, 1.5))
    places = np.broadcast_to(places, (frames, count, 3))
    return _photograph(places, sizes, camera, np.zeros((frames, 3)), 1.0, ~hidden)


def walkers(dice: Dice, budget: int) -> World:
    """Return upright bodies on a ground, or a flock in the air. Lengths are in body heights."""
    rng, count, flock = dice.rng, int(dice.scale(12, 80)), dice.chance(0.35)
    frames, step = int(np.clip(2.2 * budget / count, 40, 400)), dice.scale(0.012, 0.15)
    step *= dice.scale(1, 3) if flock else 1.0
    focal, far = dice.scale(0.7, 1.6), dice.scale(8, 30)
    parties = rng.integers(0, max(int(count * dice.between(0.4, 1)), 1), count)
    way = np.exp(1j * (rng.normal(0, dice.scale(0.1, 1.5), count) + dice.between(0, 6.3)))
    way *= np.exp(rng.normal(0, 0.2, count))
    if not flock:
        way *= rng.choice([-1, 1], count) * (rng.random(count) > dice.between(0, 0.5))
    own = dice.drift((frames, count, 3), dice.scale(1, 6) / step, smooth=True)
    velocity = own * dice.scale(0.04, 0.4) * ([1, 1, 0.3] if flock else [1, 0, 1])
    velocity[..., [0, 1 if flock else 2]] += np.stack([way.real, way.imag], axis=1)[parties]
    depth = far * rng.uniform(0.6 if flock else 0.15, 1, count)
    middle = np.stack([rng.uniform(-0.7, 0.7, count) * depth / focal, 0 * depth, depth], axis=1)
    middle[:, 1] = rng.uniform(-0.35, 0.35, count) * depth / focal if flock else dice.scale(0.2, 2)
    middle = middle[parties] + rng.normal(0, 0.5, (count, 3)) * [1, 1 if flock else 0.02, 1]
    path = np.cumsum(velocity, axis=0) * step
    when = rng.integers(0, frames, count)[parties]
    places = middle + path - path[when, np.arange(count)]
    sizes = _sizes(dice, frames, count, 1.0, 1.0, dice.scale(0.05, 0.25))
    beat = np.sin(np.arange(frames)[:, None] * step * dice.scale(3, 12) + rng.uniform(0, 7, count))
    sizes[..., 0] *= dice.between(0.7, 2) if flock else dice.between(0.3, 0.45)
    sizes[..., int(flock)] *= np.exp(beat * dice.scale(0.02, 0.25))
    camera, aim = np.zeros((frames, 3)), np.zeros((frames, 3))
    if dice.chance(0.5):
        camera[:, 2] = (np.arange(frames) - frames / 2) * step * dice.scale(0.1, 1, 0.6)
        aim += (
            dice.drift((frames, 3), dice.scale(10, 80), True)
            * dice.scale(0.005, 0.15)
            * [1, 0.2, 0.1]
        )
        aim += dice.drift((frames, 3), dice.scale(1, 6), True) * dice.scale(3e-4, 0.008)
    return _photograph(places, sizes, camera, aim, focal, np.ones((frames, count), np.bool_))


def _sizes(dice: Dice, frames: int, count: int, side: float, tall: float, variety: float) -> Floats:
    """Return (T, n, 2) widths and heights, which waver as the view of each object changes."""
    own = dice.rng.normal(0, variety, (count, 1)) + dice.rng.normal(0, variety / 2, (count, 2))
    waver = dice.drift((frames, count, 2), dice.scale(2, 30)) * dice.scale(0.01, 0.2)
    waver *= np.exp(dice.rng.normal(0, 0.5, (count, 1)))
    sizes: Floats = side * np.exp(own + waver) * [1, tall]
    return sizes


def _photograph(
    places: Floats, sizes: Floats, camera: Floats, aim: Floats, focal: float, present: Bools
) -> World:
    """Project (T, n, 3) places. `aim` is (T, 3) yaw, pitch and roll in radians."""
    x, y, z = np.moveaxis(places - camera[:, None], -1, 0)
    yaw, pitch, roll = aim.T[..., None]
    x, z = x * np.cos(yaw) - z * np.sin(yaw), x * np.sin(yaw) + z * np.cos(yaw)
    zoom = focal * _VIEW[0] / np.maximum(z, 0.05)
    at = (x + 1j * (y + z * pitch)) * zoom * np.exp(1j * roll) + complex(*_VIEW) / 2
    boxes = np.concatenate([np.stack([at.real, at.imag], -1), sizes * zoom[..., None]], axis=-1)
    return World(boxes, present & (z > 0.05) & (boxes[..., 3] < 1.3 * _VIEW[1]), z, _VIEW)
