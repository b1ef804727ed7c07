"""Box overlap (IoU) on arrays. A box is left, top, width, height in pixels."""

from typing import Any

import numpy as np

from phenomot.data.arrays import Floats


def shared_area(first: Any, second: Any) -> Any:
    """Return the area that two boxes share, each given as four numbers or as four arrays.

    `matching.boxes` compiles this same function for kernels.
    """
    width = np.minimum(first[0] + first[2], second[0] + second[2]) - np.maximum(first[0], second[0])
    height = np.minimum(first[1] + first[3], second[1] + second[3]) - np.maximum(
        first[1], second[1]
    )
    return np.maximum(width, 0.0) * np.maximum(height, 0.0)


def intersections(first: Floats, second: Floats) -> Floats:
    """Return the area that (..., 4) boxes share, pair by pair."""
    shared: Floats = shared_area(np.moveaxis(first, -1, 0), np.moveaxis(second, -1, 0))
    return shared


def ious(first: Floats, second: Floats) -> Floats:
    """Return the intersection over union of (..., 4) boxes, pair by pair."""
    shared = intersections(first, second)
    union = first[..., 2:].prod(axis=-1) + second[..., 2:].prod(axis=-1) - shared
    share: Floats = shared / np.maximum(union, 1e-12)
    return share
