"""Made-up backgrounds, clutter and camera faults.

A handful of frames show one tray under one light. Without these, whatever is new in another
tray is taken for an object.
"""

import cv2
import numpy as np

from phenomot.data.arrays import Bytes


def texture(size: int, random: np.random.Generator) -> Bytes:
    """Return a (size, size, 3) surface: one colour with blotches and grain."""
    colour = random.uniform(20, 235) + random.normal(0, random.uniform(5, 60), 3)
    surface = np.zeros((size, size, 3), np.float32)
    for cells in (random.integers(2, 8), random.integers(8, size // 2)):
        grey = random.normal(0, random.uniform(0, 40), (cells, cells, 1))
        layer = (colour / 2 + grey * (1 + random.normal(0, 0.25, (cells, cells, 3)))).astype("f4")
        surface += cv2.resize(layer, (size, size), interpolation=cv2.INTER_CUBIC)
    return np.clip(surface, 0, 255).astype(np.uint8)


def litter(image: Bytes, random: np.random.Generator) -> None:
    """Draw a few lines, rings, discs and slabs into `image`."""
    size = len(image)
    for _ in range(random.integers(1, 7)):
        colour = np.clip(random.uniform(0, 220) + random.normal(0, 60, 3), 0, 255).tolist()
        centre, reach = random.uniform(0, size, 2), size * np.exp(random.uniform(-4, -1))
        shape, line = random.integers(4), int(random.integers(1, 6))
        if shape == 0:
            axes = (reach * random.uniform(0.8, 2, 2)).tolist()
            outline = (centre.tolist(), axes, random.uniform(0, 180))
            cv2.ellipse(image, outline, colour, line if random.random() < 0.4 else -1, cv2.LINE_AA)
            continue
        points = (centre + random.normal(0, reach, (shape + 2, 2))).astype(np.int32)
        if shape == 1:
            cv2.polylines(image, [points], False, colour, line, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(image, cv2.convexHull(points), colour, cv2.LINE_AA)


def relit(image: Bytes, random: np.random.Generator, hue: float) -> Bytes:
    """Return `image` as another camera might give it. `hue` scales the changes of colour."""
    saturation = np.exp(random.normal(0, 0.3))
    mix = saturation * np.eye(3) + (1 - saturation) / 3 + random.normal(0, 0.03 * hue, (3, 3))
    gamma = np.exp(random.normal(0, 0.22) + random.normal(0, 0.06 * hue, 3))
    levels = np.linspace(0, 1, 256)[:, None] ** gamma * np.exp(random.normal(0, 0.15))
    table = np.clip(255 * levels + random.normal(0, 8), 0, 255).astype(np.uint8)
    changed = cv2.LUT(cv2.transform(image, mix), table[None])
    if random.random() < 0.2:
        changed = cv2.GaussianBlur(changed, (0, 0), random.uniform(0.5, 1.3))
    return np.asarray(changed, np.uint8)
