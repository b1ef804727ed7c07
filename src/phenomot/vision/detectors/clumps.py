"""Which leaves of a frame make one plant, and where that plant's heart is."""

from collections.abc import Sequence

import numpy as np

from phenomot.data.arrays import Floats, Ints, Points


def clumps_of(boxes: Floats) -> Ints:
    """Return (N,) a number from 0 for each group of boxes that lie within a stalk's length."""
    middles, halves = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:] / 2
    gaps = np.abs(middles[:, None] - middles) - halves[:, None] - halves
    sizes = np.sqrt(boxes[:, 2] * boxes[:, 3])
    near = np.hypot(*np.maximum(gaps, 0).T) <= 0.7 * np.maximum(sizes[:, None], sizes)
    groups = np.arange(len(boxes))
    while len(boxes) and np.any((lowest := np.where(near, groups, len(boxes)).min(1)) < groups):
        groups = lowest[lowest]
    return np.unique(groups, return_inverse=True)[1]


def heart_of(leaves: Sequence[Points]) -> complex:
    """Return the point that lies nearest to all leaves, given some points of each."""
    heart = np.mean([points.mean() for points in leaves])
    for _ in range(8):
        bases = np.array([points[np.abs(points - heart).argmin()] for points in leaves])
        # A leaf whose stalk is hidden ends far out, and must not pull the heart after it.
        distances = np.abs(bases - heart)
        heart = np.average(bases, weights=1 / (distances + distances.mean() + 1e-6))
    return complex(heart)
