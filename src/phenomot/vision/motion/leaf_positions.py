"""Where an object lies in its frame, in a few bytes: enough to match leaves without the photos."""

import cv2
import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Points
from phenomot.vision.appearance.poses import Silhouette

_GRID = 16
#: Points are x + iy, in pixels. All is NaN for an object that covers no pixel.
PLACE = np.dtype(
    [
        ("at", "c8"),  # its middle
        ("heart", "c8"),  # of its plant; NaN unless it is a leaf
        ("area", "f4"),
        ("corner", "c8"),  # top left
        ("extent", "c8"),
        ("outline", "u1", _GRID * _GRID // 8),  # bits: a grid over its box
    ]
)
Places = NDArray[np.void]


def unknown_places(count: int) -> Places:
    """Return places of which nothing is known."""
    places = np.zeros(count, PLACE)
    places["at"] = places["heart"] = places["area"] = np.nan
    return places


def places_of(poses: list[Silhouette | None]) -> Places:
    """Return the (N,) places of some poses."""
    places = unknown_places(len(poses))
    for i, pose in enumerate(poses):
        if pose:
            grid = cv2.resize(
                pose.outline.view(np.uint8), (_GRID, _GRID), interpolation=cv2.INTER_NEAREST_EXACT
            )
            box = complex(*pose.corner), complex(*pose.outline.shape[::-1])
            area = np.count_nonzero(pose.outline)
            places[i] = (
                pose.points.mean(),
                pose.heart,
                area,
                *box,
                np.packbits(np.asarray(grid, np.uint8)),
            )
    return places


def covered(old: Places, new: Places, turn: complex = 1, move: complex = 0) -> float:
    """Return the share of some outlines that others cover, after z -> turn * z + move."""
    owner, y, x = np.nonzero(_grids(old))
    extent = old["extent"][owner] / _GRID
    points: Points = old["corner"][owner] + (x + 0.5) * extent.real + 1j * (y + 0.5) * extent.imag
    offsets = (turn * points + move)[:, None] - new["corner"]
    x = np.floor(offsets.real / new["extent"].real * _GRID).astype(np.int64)
    y = np.floor(offsets.imag / new["extent"].imag * _GRID).astype(np.int64)
    within = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < _GRID)
    hit = (within & _grids(new)[np.arange(len(new)), y % _GRID, x % _GRID]).any(1)
    weights = extent.real * extent.imag
    return float(weights[hit].sum() / max(weights.sum(), 1e-9))


def _grids(places: Places) -> NDArray[np.bool_]:
    return np.unpackbits(places["outline"], axis=1).reshape(-1, _GRID, _GRID).view(np.bool_)
