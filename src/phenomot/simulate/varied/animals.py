"""Long bodies that crawl or swim head first: alone, in heaps, or in schools."""

import numpy as np

from phenomot.data.arrays import Bools, Floats
from phenomot.simulate.varied.world import Dice, World

_JOINTS = 4


def animals(dice: Dice, budget: int) -> World:
    """Return a tray or tank of about `budget` boxes. Lengths are in body lengths until the end."""
    rng, count = dice.rng, int(dice.scale(4, 70))
    frames = int(np.clip(budget / count, 70, 700))
    radius = np.sqrt(count * dice.scale(0.9, 20)) / 2 + 0.6
    step = dice.scale(0.015, min(radius / 9, 0.9))
    length = np.exp(rng.normal(0, dice.scale(0.04, 0.25), count))
    body = _paths(dice, _speeds(dice, frames, count, step), step, radius, length)
    height = dice.drift((frames, count), dice.scale(2, 10) / step, smooth=True)
    if dice.chance(0.35):  # seen in depth: nearer is larger, and a diving body is shorter
        pitch = dice.drift((frames, count), dice.scale(0.5, 4) / step, smooth=True)
        middle = body.mean(axis=2, keepdims=True)
        body = middle + (body - middle) * np.cos(dice.between(0.1, 0.8) * pitch)[..., None]
        zoom = np.exp(-dice.scale(0.03, 0.25) * height)
    else:
        zoom = np.ones((frames, count))
    girth = dice.scale(0.1, 0.9) * length * np.exp(rng.normal(0, 0.08, count))
    points = np.stack([body.real, body.imag], axis=-1)
    low, high = points.min(axis=2), points.max(axis=2)
    size = (high - low + girth[:, None]) * zoom[..., None]
    size *= np.exp(dice.scale(0.005, 0.07) * dice.drift(size.shape, dice.scale(0.5, 8)))
    seen = radius * dice.between(0.6, 0.9) if dice.chance(0.25) else radius * 1.15 + 1
    pixels = dice.scale(20, 200)
    boxes = np.concatenate([(low + high) / 2 + seen, size], axis=-1) * pixels
    side = int(2 * seen * pixels)
    return World(boxes, _presence(dice, frames, count), height, (side, side))


def _speeds(dice: Dice, frames: int, count: int, step: float) -> Floats:
    """Return (T, n) speeds: uneven in time and between animals, with rests and darts."""
    shape = frames, count
    unevenness = dice.between(0.1, 0.8) * dice.drift(shape, dice.scale(1, 30), dice.chance(0.5))
    speeds: Floats = step * np.exp(unevenness + dice.rng.normal(0, dice.between(0.05, 0.5), count))
    if dice.chance(0.55):
        resting = dice.spells(shape, dice.between(0.2, 0.8), dice.scale(4, 60))
        speeds *= np.where(resting, dice.scale(0.01, 0.3), 1.0)
    darting = dice.spells(shape, dice.scale(0.003, 0.05, 0.5), dice.scale(1, 8))
    return np.minimum(np.where(darting, speeds + dice.scale(0.2, 1.0), speeds), 2.0)


def _paths(dice: Dice, speeds: Floats, step: float, radius: float, length: Floats) -> Floats:
    """Return (T, n, joints) complex positions. Each joint is drawn along by the one before."""
    rng, (frames, count) = dice.rng, speeds.shape
    bend = dice.drift(speeds.shape, dice.scale(0.1, 2) / step) * dice.scale(0.15, 1.8)
    turns = bend * np.minimum(speeds, np.sqrt(speeds * 0.3))
    turns += rng.normal(0, dice.scale(0.005, 0.2), speeds.shape)
    sharp = rng.random(speeds.shape) < dice.scale(0.002, 0.05, 0.6)
    turns += sharp * rng.normal(0, 1.2, speeds.shape)
    gather, align, avoid = (
        dice.scale(0.1, 1.5, 0.5),
        dice.scale(0.2, 2, 0.4),
        dice.scale(0.3, 4, 0.5),
    )
    mill, round_wall = dice.scale(0.3, 2, 0.2), dice.chance(0.5)
    wobble = dice.scale(0.002, 0.04) * (rng.normal(size=(*speeds.shape, 2)) @ [1, 1j])
    leaps = rng.random(speeds.shape) < dice.scale(1e-4, 2e-3, 0.3)
    heading = np.exp(2j * np.pi * rng.random(count))
    head = rng.uniform(-0.75, 0.75, (count, 2)) @ [radius, 1j * radius]
    bone = length / (_JOINTS - 1)
    joints = head[:, None] - (heading * bone)[:, None] * np.arange(_JOINTS)
    body = np.empty((frames, count, _JOINTS), np.complex128)
    for t in range(frames):
        head = joints[:, 0]
        apart = head[None] - head[:, None]
        distance = np.abs(apart) + 1e-6
        pull = (gather * np.exp(-distance / 3) - 2 * avoid * np.exp(-distance * 2.5)) / distance
        wish = (apart * pull + align * heading * np.exp(-distance / 2)).sum(axis=1) / np.sqrt(count)
        out = np.abs(head) if round_wall else np.maximum(np.abs(head.real), np.abs(head.imag))
        wish += head / (np.abs(head) + 1e-6) * (1j * mill - 4 * np.clip(out - radius + 1, 0, 3))
        steer = np.angle(1 + wish * heading.conj() * np.minimum(speeds[t], 0.5))
        heading = heading * np.exp(1j * (turns[t] + steer))
        parts = 1 + int(step * 4)
        for _ in range(parts):
            joints[:, 0] += (heading * speeds[t] + wobble[t]) / parts
            for k in range(1, _JOINTS):
                back = joints[:, k] - joints[:, k - 1]
                joints[:, k] = joints[:, k - 1] + back * (bone / (np.abs(back) + 1e-9))
        joints -= (leaps[t] * head * rng.random())[:, None]
        body[t] = joints
    return body  # type: ignore[return-value]


def _presence(dice: Dice, frames: int, count: int) -> Bools:
    """Return (T, n) presence: in some scenes animals come and go in mid-view, as at a nest."""
    if dice.chance(0.75):
        return np.ones((frames, count), np.bool_)
    stay = np.exp(dice.rng.normal(np.log(frames * dice.scale(0.2, 2)), 1.2, count))
    middle = dice.rng.uniform(0, frames, count)
    return np.abs(np.arange(frames)[:, None] - middle) < stay / 2
