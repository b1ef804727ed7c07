"""Procedural backgrounds: soils, benches and meshes, with moss, stones, pots and clutter."""

import cv2
import numpy as np
from numpy.random import Generator

from phenomot.data.arrays import Bytes, Floats32
from train_leaves.textures import blurred, hsv, log_uniform, noise, paint, shadow_of, sometimes

SIDE = 256
_SHAPE = SIDE, SIDE


def rendered_ground(rng: Generator) -> Bytes:
    """Return (SIDE, SIDE, 3) RGB with no leaf in it."""
    image = _material(rng)
    for chance, add in (
        (0.3, _moss),
        (0.4, _stones),
        (0.25, _pebbles),
        (0.15, _mesh),
        (0.45, _pots),
        (0.45, _clutter),
        (0.15, _colour_card),
    ):
        if rng.random() < chance:
            add(rng, image)
    image *= np.exp(rng.uniform(0, 0.2) * noise(rng, _SHAPE, 110))[..., None]
    return (blurred(image, 0.6).clip(0, 1) * 255).astype(np.uint8)


def _material(rng: Generator) -> Floats32:
    """Return soil, or a plain or creased surface."""
    if rng.random() < 0.5:
        colour = hsv(rng.uniform(5, 45), rng.uniform(0.05, 0.6), log_uniform(rng, 0.08, 0.7))
        grain, roughness = log_uniform(rng, 1.5, 9), rng.uniform(0.08, 0.3)
    else:
        colour = _paint_colour(rng)
        grain, roughness = log_uniform(rng, 1.5, 30), log_uniform(rng, 0.004, 0.07)
    height = sum(noise(rng, _SHAPE, grain * k) * k**0.7 for k in (1, 2.3, 5))
    light = noise(rng, _SHAPE, grain) + np.gradient(height, axis=0) * grain * rng.uniform(0, 0.8)
    light -= rng.uniform(0, 3) * np.exp(-np.square(height))  # cracks between clods
    tint = noise(rng, _SHAPE, grain * 3)[..., None] * rng.normal(0, roughness / 8, 3)
    return np.asarray(colour * np.exp(roughness * light[..., None] + tint), np.float32)


def _paint_colour(rng: Generator) -> Floats32:
    """Draw the colour of something man-made: mostly white, grey or black."""
    if rng.random() < 0.3:
        return hsv(rng.uniform(160, 410), rng.uniform(0.2, 0.95), rng.uniform(0.2, 1))
    value = rng.choice([rng.uniform(0.01, 0.2), rng.uniform(0.2, 0.8), rng.uniform(0.75, 1.1)])
    return hsv(rng.uniform(0, 360), rng.uniform(0, 0.15), value)


def _lay(rng: Generator, image: Floats32, colour: Floats32, shape: Bytes) -> None:
    """Put a shape, drawn in 255, on the ground with its shadow."""
    cover = shape.astype(np.float32) / 255
    shadow = shadow_of(cover, (rng.normal(0, 2), rng.normal(0, 2)), rng.uniform(1, 3))
    image *= (1 - rng.uniform(0, 0.6) * shadow)[..., None]
    shading = np.exp(log_uniform(rng, 0.02, 0.2) * noise(rng, _SHAPE, log_uniform(rng, 3, 50)))
    paint(image, colour * shading[..., None], cover)


def _moss(rng: Generator, image: Floats32) -> None:
    colour = hsv(rng.uniform(55, 125), rng.uniform(0.4, 0.9), rng.uniform(0.12, 0.55))
    fine = noise(rng, _SHAPE, rng.uniform(1.3, 3.5))
    patches = noise(rng, _SHAPE, rng.uniform(12, 70)) + rng.uniform(0.3, 0.8) * fine
    cover = (patches * rng.uniform(0.6, 2) - rng.uniform(-0.3, 1.3)).clip(0, rng.uniform(0.5, 1))
    paint(image, colour * np.exp(rng.uniform(0.1, 0.4) * fine)[..., None], cover)


def _stones(rng: Generator, image: Floats32) -> None:
    """Scatter perlite, pebbles, clods and straw."""
    for _ in range(rng.integers(1, 3)):
        shape, size = np.zeros(_SHAPE, np.uint8), log_uniform(rng, 1.5, 14)
        for _ in range(int(rng.uniform(30, 400) / size)):
            turns = np.sort(rng.uniform(0, 2 * np.pi, 12))
            radii = size * log_uniform(rng, 0.4, 1.6) * rng.uniform(0.8, 1.2, (12, 1))
            corners = rng.uniform(0, SIDE, 2) + radii * np.c_[np.cos(turns), np.sin(turns)]
            cv2.fillPoly(shape, [corners.astype(np.int32)], 255, cv2.LINE_AA)
        for _ in range(int(sometimes(rng, 0.3, 3, 25))):
            start = rng.integers(0, SIDE, 2)
            cv2.line(shape, start, start + rng.integers(-25, 25, 2), 255, 1, cv2.LINE_AA)
        colour = hsv(rng.uniform(15, 48), rng.uniform(0, 0.45), rng.uniform(0.25, 1))
        _lay(rng, image, colour, shape)


def _pebbles(rng: Generator, image: Floats32) -> None:
    """Add smooth ovals of a leaf's size, which only their surface and lack of a stalk betray."""
    shape, size = np.zeros(_SHAPE, np.uint8), log_uniform(rng, 8, 50)
    for _ in range(rng.integers(2, 14)):
        oval = rng.uniform(0, SIDE, 2).tolist(), (size * rng.uniform(0.6, 1.3, 2)).tolist()
        cv2.ellipse(shape, (*oval, rng.uniform(0, 180)), 255, -1, cv2.LINE_AA)
    _lay(rng, image, hsv(rng.uniform(10, 45), rng.uniform(0, 0.5), rng.uniform(0.15, 0.9)), shape)


def _mesh(rng: Generator, image: Floats32) -> None:
    """Cover the ground with a sheet that has rows of round or square holes."""
    pitch, power = log_uniform(rng, 5, 40), rng.choice([2, 2, 6])
    wave = np.abs(np.arange(SIDE) / pitch % 1 - 0.5) ** power
    distance = (wave + wave[:, None]) ** (1 / power) - rng.uniform(0.2, 0.44)
    shape = ((distance * pitch + 0.5).clip(0, 1) * 255).astype(np.uint8)
    _lay(rng, image, _paint_colour(rng), shape)


def _pots(rng: Generator, image: Floats32) -> None:
    """Add round plugs, holes and pots, or the walls of a square one."""
    for _ in range(rng.integers(1, 4)):
        centre, radius = rng.integers(50, SIDE - 50, 2), int(log_uniform(rng, 9, 110))
        shape = np.zeros(_SHAPE, np.uint8)
        if rng.random() < 0.55:
            cv2.circle(shape, centre, radius, 255, -1, cv2.LINE_AA)
            paint(image, _material(rng), shape.astype(np.float32) / 255)
            if rng.random() < 0.6:
                continue
            shape[:] = 0
        if rng.random() < 0.6:
            cv2.circle(shape, centre, radius, 255, int(rng.integers(1, 10)), cv2.LINE_AA)
        else:
            cv2.rectangle(shape, centre - radius, centre + radius, 255, int(rng.integers(2, 14)))
        green = hsv(rng.uniform(90, 180), rng.uniform(0.4, 0.9), rng.uniform(0.15, 0.6))
        _lay(rng, image, green if rng.random() < 0.15 else _paint_colour(rng), shape)


def _clutter(rng: Generator, image: Floats32) -> None:
    """Add labels, tape, rails, cables and cloth."""
    for _ in range(rng.integers(1, 6)):
        shape, centre = np.zeros(_SHAPE, np.uint8), rng.integers(0, SIDE, 2)
        sides = log_uniform(rng, 6, 90), log_uniform(rng, 15, 300)
        match rng.choice(["box", "box", "cable", "text", "cloth", "cap"]):
            case "box":
                corners = cv2.boxPoints((centre.tolist(), sides, rng.uniform(0, 180)))
                cv2.fillPoly(shape, [corners.astype(np.int32)], 255, cv2.LINE_AA)
            case "cable":
                axes, width = rng.integers(30, 200, 2), int(rng.integers(1, 7))
                cv2.ellipse(shape, centre, axes, rng.uniform(0, 180), 0, 200, 255, width)
            case "text":
                text = f"A{rng.integers(10**5)}"
                cv2.putText(shape, text, centre, 0, rng.uniform(0.4, 1.5), 255, 2, cv2.LINE_AA)
            case "cloth":
                corners = centre + rng.normal(0, sides[0], (6, 2))
                cv2.fillPoly(shape, [corners.astype(np.int32)], 255, cv2.LINE_AA)
            case _:
                cv2.circle(shape, centre, int(sides[0] / 2), 255, -1, cv2.LINE_AA)
        green = hsv(rng.uniform(70, 170), rng.uniform(0.4, 1), rng.uniform(0.3, 0.9))
        _lay(rng, image, green if rng.random() < 0.1 else _paint_colour(rng), shape)


def _colour_card(rng: Generator, image: Floats32) -> None:
    pitch, corner = int(log_uniform(rng, 6, 50)), rng.integers(0, SIDE // 2, 2)
    gap = max(pitch // 6, 1)
    cv2.rectangle(image, corner - gap, corner + np.array([6, 4]) * pitch, (0.08,) * 3, -1)
    for chip in np.ndindex(6, 4):
        start = corner + np.array(chip) * pitch
        colour = hsv(rng.uniform(0, 360), rng.uniform(0, 0.9), rng.uniform(0.3, 1))
        cv2.rectangle(image, start, start + pitch - gap - 1, colour.tolist(), -1)
