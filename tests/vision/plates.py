"""Rendered plates, and the detections of animals that walk in them."""

from dataclasses import dataclass

import cv2
import numpy as np

from phenomot.data import Detections

PITCH = 100  # units of the plate from one well to the next


@dataclass
class Plate:
    """A picture, its wells' names and (S, 2) centres, and detections with the well of each."""

    picture: np.ndarray
    names: list
    centres: np.ndarray
    detections: Detections
    homes: np.ndarray


def plate(
    seed,
    rows,
    columns,
    shape="round",
    *,
    style="filled",
    turn=0.0,
    tilt=0.0,
    width=900,
    stagger=False,
    counts=None,
    walls=True,
    speed=4.0,
    frames=120,
    misses=0.05,
):
    """Render a plate. Without `walls` the pattern is only a floor, and the animals cross it."""
    rng = np.random.default_rng(seed)
    step = np.array([7.0 if shape == "tube" else 1, 0.88 if stagger else 1]) * PITCH
    half = np.array([310.0, 34] if shape == "tube" else [42.0, 42])
    row, column = np.mgrid[:rows, :columns].reshape(2, -1)
    centres = np.c_[column + 0.5 * stagger * (row % 2), row] * step
    middle, span = centres.max(axis=0) / 2, centres.max(axis=0) + step
    cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    extent = np.abs([[cos, sin], [sin, cos]]) @ span * (1.15 + tilt)
    zoom = width / extent[0]
    size = width, round(extent[1] * zoom)

    def shown(points):
        at = points - middle
        at = at / (1 + tilt * at[..., 1:] / span[1])
        return at @ [[cos, sin], [-sin, cos]] * zoom + np.divide(size, 2)

    ring = np.exp(2j * np.pi * np.arange(48) / 48).view(float).reshape(-1, 2)
    unit = ring if shape == "round" else np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    outlines = (shown(centres[:, None] + unit * half) * 16).round().astype(np.int32)
    ground, well = {"filled": (110, 190), "dark": (150, 40), "rims": (200, 120)}[style]
    grey = np.full(size[::-1], ground, np.uint8)
    if style == "rims":
        cv2.polylines(grey, outlines, True, well, max(2, round(3 * zoom)), cv2.LINE_AA, 4)
    else:
        cv2.fillPoly(grey, outlines, well, cv2.LINE_AA, 4)
    light = cv2.resize(rng.uniform(0.55, 1.1, (3, 3)), size, interpolation=cv2.INTER_CUBIC)
    grey = cv2.GaussianBlur(grey, (0, 0), 1) * light + rng.normal(0, 2, grey.shape)
    picture = np.repeat(grey.clip(0, 255).astype(np.uint8)[..., None], 3, axis=2)

    homes = np.repeat(np.arange(len(centres)), 1 if counts is None else counts)
    if not walls:  # they lie about at random
        homes = rng.integers(len(centres), size=len(homes))
    at = rng.uniform(-0.6, 0.6, (len(homes), 2)) * (half if walls else step / 1.2)
    heading, path = rng.uniform(0, 7, len(homes)), []
    pace = speed * (rng.random(len(homes)) > 0.15)  # some sleep
    for _ in range(frames):
        heading += rng.normal(0, 0.3, len(homes))
        to = at + pace[:, None] * np.c_[np.cos(heading), np.sin(heading)]
        if walls:
            blocked = np.linalg.norm(to / (half - 4), 2 if shape == "round" else np.inf, 1) > 1
        else:
            blocked = np.any(np.abs(centres[homes] + to - middle) > span / 2, axis=1)
        heading[blocked] += 2
        at = np.where(blocked[:, None], at, to)
        path.append(shown(centres[homes] + at))
    points = np.concatenate(path) + rng.normal(0, 0.3, (frames * len(homes), 2))
    seen, side = rng.random(len(points)) >= misses, 10 * zoom
    boxes = np.c_[points - side / 2, np.full_like(points, side)]
    numbers = np.repeat(np.arange(1, frames + 1), len(homes))
    detections = Detections.from_xywh(numbers[seen], boxes[seen]).with_facts(size=size)
    names = [f"{'ABCDEFGHIJKL'[r]}{c + 1}" for r, c in zip(row, column, strict=True)]
    return Plate(picture, names, shown(centres), detections, np.tile(homes, frames)[seen])
