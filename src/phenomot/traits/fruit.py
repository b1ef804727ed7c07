"""Each fruit's size, and its place along the row."""

import numpy as np
import polars as pl

from phenomot.data.arrays import Floats
from phenomot.errors import InputError
from phenomot.traits.builder import TableBuilder
from phenomot.traits.general import usual_value
from phenomot.traits.groupby import GroupBy, nan_unless
from phenomot.traits.trajectories import DEPTH, Trajectories, depths

_ROW_POSITION = "row_position"  # metres, where depth and the camera's full pose gave it
_UNCOVERED = 0.75  # the quantile of a fruit's sizes that stands for it


def add_fruit(
    rows: Trajectories, out: TableBuilder, odometry: Floats | None, centred: bool
) -> None:
    """Add size and position.

    Args:
        odometry: (T, 3) the camera's position in metres, if it is to be used.
        centred: Whether the rows' centres are measured from the middle of the frame already.
    """
    if rows.table.geometry != "points":
        for key, extent in zip(("width", "height"), rows.extents.T, strict=True):
            out.objects[key] = usual_value(rows, rows.by_track, extent, _UNCOVERED)
    place, travel = _along_the_row(rows, centred)
    if odometry is not None:
        travel = 1000 * _driven(odometry, len(rows.times))
    position = place + travel[rows.index]
    if rows.units.length == "mm" and (given := rows.column(_ROW_POSITION)) is not None:
        position = 1000 * given.cast(pl.Float64, strict=False).to_numpy()
    out.objects["position"] = usual_value(rows, rows.by_track, position)
    if (depth := rows.column(DEPTH)) is not None:
        out.objects["depth"] = usual_value(rows, rows.by_track, depths(depth, rows.by_track))
    out.sequence["row_length"] = np.ptp(travel) if len(travel) else np.nan


def _along_the_row(rows: Trajectories, centred: bool) -> tuple[Floats, Floats]:
    """Return each row's (N,) place in its frame, and the camera's (T,) travel, along the row."""
    frames = GroupBy(rows.index, len(rows.times))
    whole = rows.observed & ~rows.truncated
    onward = ~rows.starts & whole & np.roll(whole, 1) & (rows.index == np.roll(rows.index, 1) + 1)
    moves = rows.centres - np.roll(rows.centres, 1, axis=0)
    steps = -np.column_stack([frames.quantile(nan_unless(move, onward)) for move in moves.T])
    known = np.flatnonzero(np.isfinite(steps).all(axis=1))
    centres = rows.centres
    if not centred and rows.table.facts.size is not None:
        centres = centres - rows.jacobian @ np.divide(rows.table.facts.size, 2)
    if not len(known):
        return centres[:, 0], np.zeros(frames.count)

    # The row runs across or down the frame. Where no fruit is in view, the camera keeps its pace.
    axis = np.abs(steps[known]).sum(axis=0).argmax()
    elapsed = np.diff(rows.times, prepend=0)
    pace = np.interp(rows.times, rows.times[known], steps[known, axis] / elapsed[known])
    travel = np.cumsum(pace * elapsed)
    sign = 1 if travel.max() >= -travel.min() else -1
    return sign * centres[:, axis], sign * travel


def _driven(odometry: Floats, frames: int) -> Floats:
    """Return (T,) metres along the line from the camera's first position to its farthest."""
    if np.shape(odometry) != (frames, 3):
        raise InputError(
            f"The odometry has shape {np.shape(odometry)}. Give x, y and z in metres for each of "
            f"the {frames} frames."
        )
    moved = odometry - odometry[0]
    farthest = moved[np.nan_to_num(np.linalg.norm(moved, axis=1)).argmax()]
    driven: Floats = moved @ farthest / max(float(np.linalg.norm(farthest)), 1e-9)
    return driven
