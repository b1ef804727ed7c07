"""Box overlap (IoU) on arrays. A box is left, top, width, height in pixels."""

import numpy as np

from phenomot.data.arrays import Floats


def intersections(first: Floats, second: Floats) -> Floats:
    """Return the area that (..., 4) boxes share, pair by pair."""
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    shared: Floats = np.maximum(high - low, 0).prod(axis=-1)
    return shared


def ious(first: Floats, second: Floats) -> Floats:
    """Return the intersection over union of (..., 4) boxes, pair by pair."""
    shared = intersections(first, second)
    union = first[..., 2:].prod(axis=-1) + second[..., 2:].prod(axis=-1) - shared
    share: Floats = shared / np.maximum(union, 1e-12)
    return share
