"""Seeded gaits and rendered animals whose true traits are known."""

from itertools import product

import cv2
import numpy as np

from phenomot.data import Clock, Detections, masks

# Seconds that a bout lasts, and speed in body sizes per second.
GAITS = {
    "walk": (1.5, 3.0),
    "crawl": (4.0, 0.6),
    "dart": (0.12, 30.0),
    "hop": (0.0, 0.0),
    "glide": (0.8, 8.0),
    "zigzag": (2.0, 4.0),
    "amble": (2.5, 1.5),
}


def gait(name, duty, fps, size, rng, bouts=30):
    """Return a true path as (T,) x + iy, and which of its (T - 1,) steps are movement."""
    seconds, pace = GAITS[name]
    usual = max(seconds * fps, 1)
    steps, course = [], rng.uniform(0, 2 * np.pi)
    for _ in range(bouts):
        rest = max(usual * (1 / duty - 1) * rng.uniform(0.6, 1.4), 0.3 * fps, 3)
        n = 1 if name == "hop" else max(round(usual * rng.uniform(0.6, 1.4)), 1)
        speed = np.full(n, size * (1 if name == "hop" else pace / fps) * rng.uniform(0.7, 1.3))
        turns = rng.normal(0, 0.8 / np.sqrt(fps), n)
        if name == "glide":  # a kick that dies away
            speed *= np.exp(-2 * np.arange(n) / n)
        if name == "zigzag":
            turns += (rng.random(n) < 2 / fps) * rng.choice([-1.5, 1.5], n)
        if name == "amble":  # speeds up and slows down again
            speed *= 0.4 + np.sin(np.pi * (np.arange(n) + 0.5) / n)
        course += rng.normal(0, 1.5)
        steps += [np.zeros(round(rest)), speed * np.exp(1j * (course + np.cumsum(turns)))]
    steps = np.concatenate([*steps, np.zeros(max(fps // 2, 3))])
    return np.cumsum(np.append(1000 + 1000j, steps)), steps != 0


def boxes_along(path, size, fps, jitter, rng):
    centres = path + jitter * (rng.normal(size=(len(path), 2)) @ [1, 1j])
    boxes = np.c_[centres.real - size / 2, centres.imag - size / 2, np.full((len(path), 2), size)]
    clock = Clock(np.arange(len(path))).with_interval(1 / fps)
    return Detections.from_xywh(clock.frames, boxes, tracks=[1] * len(path), clock=clock)


def gait_grid(names, seed, duties=(0.05, 0.3, 0.7), rates=(5, 25, 100)):
    """Yield settings, tracks, and the true active share, number of bouts and path length."""
    rng = np.random.default_rng(seed)
    for name, duty, jitter, size, fps in product(names, duties, (0.1, 0.3, 1), (12, 20, 60), rates):
        path, moving = gait(name, duty, fps, size, rng, bouts=20)
        true = moving.mean(), np.sum(moving[1:] & ~moving[:-1]), np.abs(np.diff(path)).sum()
        yield (name, duty, jitter, size, fps), boxes_along(path, size, fps, jitter, rng), true


def drawn(spine, radii, size=(640, 640)):
    """Return the mask of discs along (n,) points x + iy."""
    reach = np.max(radii) + 2
    left, top = int(spine.real.min() - reach), int(spine.imag.min() - reach)
    shape = int(spine.imag.max() + reach) - top + 1, int(spine.real.max() + reach) - left + 1
    fine = np.zeros(np.multiply(shape, 5), np.uint8)
    for at, radius in zip(80 * (spine - left - 1j * top) - 8 - 8j, radii, strict=True):
        cv2.circle(fine, (round(at.real), round(at.imag)), round(80 * radius), 1, -1, shift=4)
    return masks.encode(fine[2::5, 2::5] > 0, (left, top), size)


def of_masks(texts, fps=25, tracks=None, frames=None):
    frames = np.arange(len(texts)) if frames is None else frames
    clock = Clock(np.unique(frames)).with_interval(1 / fps)
    tracks = [1] * len(texts) if tracks is None else tracks
    return Detections.from_xywh(frames, masks.boxes(texts), tracks=tracks, masks=texts, clock=clock)


def worm(kind, length=60, width=8, frames=100, zoom=1.0, turn=0.0, seed=0):
    """Return the masks of a worm that crawls, rests and crawls, and its true headings.

    It curls to a half circle and back ("curl"), or undulates ("wave"); "fish" also tapers.
    """
    rng, s = np.random.default_rng(seed), np.linspace(-0.5, 0.5, 121)
    radii = width / 2 * (np.interp(s, [-0.5, 0.2], [0.25, 1]) if kind == "fish" else 1 + 0 * s)
    span = length - radii[0] - radii[-1]
    at, course, texts, headings = 0j, rng.uniform(0, 2 * np.pi), [], []
    for frame in range(frames):
        if not 0.4 < frame / frames < 0.6:
            course += 0.04 * np.sin(frame / 15)
            at += 1.2 * np.exp(1j * course)
        phase = frame / 5
        bend = np.pi * s * np.sin(phase) if kind == "curl" else 0.7 * np.sin(2 * np.pi * s + phase)
        steps = np.exp(1j * (course + (bend[1:] + bend[:-1]) / 2)) * span / 120
        spine = np.append(0, np.cumsum(steps))
        spine = (spine - spine.mean() + at) * zoom * np.exp(1j * turn) + 500 + 500j
        texts.append(drawn(spine, radii * zoom, (1000, 1000)))
        headings.append(spine[-1] - spine[0])
    return texts, np.degrees(np.angle(headings) + np.pi / 2) % 360


def mouse(at, course, tail_angle=None):
    """Return the mask of a body 44 px long, with or without a thin tail as long."""
    along, ahead = np.linspace(-1, 1, 30), np.exp(1j * course)
    spine, radii = at + 14 * along * ahead, 8 + 4 * np.sqrt(1 - along**2)
    if tail_angle is not None:
        tail = at - 20 * ahead - np.linspace(0, 44, 60) * ahead * np.exp(1j * tail_angle)
        spine, radii = np.append(spine, tail), np.append(radii, np.full(60, 1.3))
    return drawn(spine, radii)


GAIT_LIMITS = (0.03, 0.1 + 1e-9, 0.03)


def gait_errors(traits, true):
    """Return the error of the active share, and the relative errors of bouts and path."""
    got = traits.objects.select("active_share", "active_bouts", "path_length_px").row(0)
    return got[0] - true[0], got[1] / true[1] - 1, got[2] / true[2] - 1


def degrees_apart(first, second):
    return np.abs((first - second + 180) % 360 - 180)
