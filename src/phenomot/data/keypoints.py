"""Body parts as a column of the table.

The column `KEYPOINTS` is a struct with one field for each part, so the parts' names travel with it
through filters, joins and Parquet. A field is x, y in pixels and a likelihood from 0 to 1. A part
that was not seen has NaN for x and y; a likelihood that the source does not state is NaN.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from phenomot.data.arrays import Bools, Floats, Floats32
from phenomot.errors import InputError

KEYPOINTS = "_keypoints"
#: DeepLabCut places every part in every frame, seen or not; this is its own default cut-off.
LEAST_LIKELIHOOD = 0.6
_FIXED = 0.05  # a landmark's range of places, over that of the part that moves most
_DETACHED = 1.5  # its largest distance from that part, over its smallest


def to_column(names: Sequence[str], values: ArrayLike) -> pl.Series:
    """Return the column for K named parts and (N, K, 3) x, y, likelihood."""
    given = np.asarray(values, np.float32)
    if given.shape[1:] != (len(names), 3) or not 0 < len(set(names)) == len(names):
        raise InputError(
            f"Keypoints of shape {given.shape} do not fit the parts {', '.join(names)}. Give each "
            "part its own name, and x, y and likelihood for each row and part."
        )
    parts = {name: np.ascontiguousarray(given[:, k]) for k, name in enumerate(names)}
    return pl.DataFrame(parts, dict.fromkeys(names, pl.Array(pl.Float32, 3))).to_struct(KEYPOINTS)


def from_column(column: pl.Series) -> tuple[list[str], Floats32]:
    """Undo `to_column`. A row without keypoints, such as a filled one, is NaN."""
    parts = column.struct.unnest()
    return parts.columns, np.stack([part.to_numpy().reshape(-1, 3) for part in parts], axis=1)


def seen_points(values: Floats32) -> Floats:
    """Return the (N, K, 2) places of (N, K, 3) keypoints; NaN where one is absent or unlikely."""
    points = values[..., :2].astype(np.float64)
    points[(values[..., 2] < LEAST_LIKELIHOOD) | ~np.isfinite(points).all(axis=2)] = np.nan
    return points


def landmarks(points: Floats) -> Bools:
    """Return which of the K parts of (N, K, 2) points belong to the scene, such as a corner.

    A landmark stays in place while the animal comes nearer and goes away. A still body whose head
    turns is none, since the head keeps its distance.
    """
    places = points @ np.array([1, 1j])
    spans = np.array([np.hypot(np.ptp(_range(p.real)), np.ptp(_range(p.imag))) for p in places.T])
    mover = places[:, np.nan_to_num(spans).argmax()]
    near, far = np.array([_range(np.abs(part - mover)) for part in places.T]).T
    fixed: Bools = (spans < _FIXED * np.nan_to_num(spans).max()) & (far > _DETACHED * near)
    return fixed


def _range(values: Floats) -> Floats:
    """Return the least and largest value, but for a few strays; NaN if there is none."""
    known = values[np.isfinite(values)]
    return np.quantile(known, (0.01, 0.99)) if len(known) else np.full(2, np.nan)
