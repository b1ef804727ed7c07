"""Tells things from their surroundings by colour."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Bools, Bytes, Floats32

#: Greenness above which a pixel is foliage, whatever the rest of the picture holds.
SURELY_GREEN = 0.09
_BINS = 24


def greenness(pixels: Bytes) -> Floats32:
    """Return (H, W) how far each pixel is from grey towards the hues of leaves, yellow to green.

    It is a ratio, so shade changes it little. Soil, clay, wood and blue-green plastic fall below.
    """
    weights = np.array([[0, 1, -1, 0], [-1.7, 2, 0, 0], [1, 1, 1, 30]], np.float32)
    over_blue, over_red, light = cv2.split(cv2.transform(pixels.astype(np.float32), weights))
    return np.asarray(cv2.min(over_blue, over_red) / light, np.float32)


def likeness(pixels: Bytes, inside: Bools, outside: Bools) -> Floats32:
    """Return (H, W) the chance that each pixel's colour is of `inside` rather than `outside`."""
    # Equal steps in the root of a value resolve dark colours, where leaves in shade lie.
    steps = (np.sqrt(np.arange(256) / 256) * _BINS).astype(np.uint8)
    red, green, blue = np.moveaxis(np.asarray(cv2.LUT(pixels, steps), np.uint8), 2, 0)
    bins = (red.astype(np.int16) * _BINS + green) * _BINS + blue
    own, other = _density(bins[inside]), _density(bins[outside])
    return np.asarray((own / (own + other + 1e-7)).take(bins), np.float32)


def _density(bins: NDArray[Any]) -> Floats32:
    counts = np.bincount(bins[:: 1 + len(bins) // 20_000], minlength=_BINS**3).astype(np.float32)
    cube = counts.reshape(_BINS, _BINS, _BINS) / max(counts.sum(), 1)
    for _ in range(3):
        flat = cv2.blur(cube.reshape(_BINS, -1), (1, 3), borderType=cv2.BORDER_REPLICATE)
        cube = np.moveaxis((flat.reshape(cube.shape) + cube) / 2, 0, 2).copy()
    return cube.ravel()
