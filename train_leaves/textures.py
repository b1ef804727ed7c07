"""Random colours and value noise, for painting plants and the ground."""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator

from phenomot.data.arrays import Floats32


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw a number whose every doubling is as likely."""
    return float(low * (high / low) ** rng.random())


def sometimes(rng: Generator, chance: float, low: float, high: float) -> float:
    """Draw the strength of a feature that is absent, 0, but for a `chance`."""
    return rng.uniform(low, high) if rng.random() < chance else 0.0


def hsv(degrees: float, saturation: float, value: float) -> Floats32:
    """Return (3,) RGB from 0 to 1."""
    return np.array(colorsys.hsv_to_rgb(degrees / 360 % 1, saturation, value), np.float32)


def foliage_colour(rng: Generator) -> Floats32:
    """Draw a plant's colour: mostly from yellow-green to blue-green, else red or purple."""
    if rng.random() < 0.12:
        return hsv(rng.uniform(-50, 15), rng.uniform(0.3, 0.75), rng.uniform(0.2, 0.55))
    hue = rng.triangular(52, 88, 160)
    return hsv(hue, rng.triangular(0.2, 0.6, 0.95), rng.triangular(0.12, 0.5, 0.85))


def noise(rng: Generator, shape: tuple[int, ...], grain: float) -> Floats32:
    """Return (H, W) noise of about unit spread, in blobs of `grain` pixels."""
    height, width = shape[:2]
    coarse = rng.standard_normal((int(height / grain) + 2, int(width / grain) + 2), np.float32)
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC))


def blurred(image: Floats32, sigma: float) -> Floats32:
    """Return an image under a Gaussian blur."""
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)


def shadow_of(cover: Floats32, offset: tuple[float, float], softness: float) -> Floats32:
    """Return (H, W) how much of the light a shape keeps from what lies under it."""
    shift = np.array([[1, 0, offset[0]], [0, 1, offset[1]]])
    return blurred(np.asarray(cv2.warpAffine(cover, shift, cover.shape[::-1])), softness)


def paint(image: Floats32, colour: Floats32, cover: Floats32) -> None:
    """Lay a colour, or an image, over (H, W, 3) `image` with (H, W) opacity."""
    image += (colour - image) * cover[..., None]
