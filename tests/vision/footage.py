"""Small drawn recordings of animals, with their true positions."""

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from phenomot.vision.self_training import maps
from phenomot.vision.self_training.detector import Learned
from phenomot.vision.self_training.features import Features
from phenomot.vision.self_training.likeness import Likeness
from phenomot.vision.self_training.model import Model
from phenomot.vision.self_training.network import Head

WELLS = np.array([(50 + 70 * column, 50 + 70 * row) for row in range(3) for column in range(4)])


def body(pixels, x, y, angle, shade=40, axes=(18, 5)):
    """Draw an ellipse whose centre is at x, y as tables count, from the first pixel's corner."""
    colour = [shade] * 3 if np.isscalar(shade) else shade
    box = (float(x) - 0.5, float(y) - 0.5), (2 * axes[0], 2 * axes[1]), float(angle)
    cv2.ellipse(pixels, box, colour, -1, cv2.LINE_AA)
    return pixels


def tank(bodies, floor=200, shade=40):
    pixels = np.full((200, 300, 3), floor, np.uint8)
    for x, y, angle in bodies:
        body(pixels, x, y, angle, shade)
    return pixels


def noisy(pixels, rng, level=2):
    return (pixels + rng.normal(0, level, pixels.shape)).clip(0, 255).astype(np.uint8)


def plate(frames=100, seed=0):
    """Return the frames of twelve wells with an animal each, and (T, 12, 2) their positions."""
    rng = np.random.default_rng(seed)
    empty = np.full((240, 310, 3), 150, np.uint8)
    for centre in WELLS.tolist():
        cv2.circle(empty, centre, 30, (215, 215, 205), -1, cv2.LINE_AA)
        cv2.circle(empty, centre, 30, (70, 70, 70), 2, cv2.LINE_AA)
    bearings = rng.uniform(0, 7, 12) + np.cumsum(rng.normal(0.1, 0.05, (frames, 12)), axis=0)
    points = WELLS + 17 * np.stack([np.cos(bearings), np.sin(bearings)], axis=2)
    pictures = []
    for places, angles in zip(points, np.degrees(bearings) + 90, strict=True):
        pixels = empty.copy()
        for (x, y), angle in zip(places, angles, strict=True):
            body(pixels, x, y, angle, 50, (7, 3))
        pictures.append(noisy(pixels, rng))
    return pictures, points


def misses(found, truth, radius=3):
    """Return how many true points have nothing found near them, and the reverse."""
    near = cdist(np.reshape(found, (-1, 2)), truth) < radius
    return int((~near.any(0)).sum()), int((~near.any(1)).sum())


def untrained():
    """Return a detector's file as it would be before any learning."""
    rng = np.random.default_rng(0)
    head = Head.untrained(rng.normal(size=(99, 22)).astype(np.float32), maps.priors(0), rng)
    model = Model(Features((9, 9, 9), 30.0, 50.0, False), head, 1.5)
    return Learned(model, Likeness(np.zeros((1, 6)), np.zeros(8, bool)), ("fly",), 0.5, 99.0, "a")
