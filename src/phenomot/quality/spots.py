"""The spots of a second look at the frames, held against the tracks as they are now.

A spot is a frame number, x and y in pixels, and how many objects it seems to be.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from phenomot import traits
from phenomot.data import Detections, masks
from phenomot.data.arrays import Bools, Floats
from phenomot.data.table import MASK, REALNESS

#: The entry of a table's `found` that holds them: see `phenomot.vision.cross_check`.
SECOND_LOOK = "second_look"
_TRACKED = pl.col("track").is_not_null()
Spots = Sequence[Sequence[float]]


def doubted(tracks: Detections) -> pl.Expr:
    """Return which rows the tracker rejected. What a user or a region ruled out is not in doubt."""
    if REALNESS not in tracks.rows:
        return pl.lit(False)
    by_user = pl.col("reason").str.contains("in review").fill_null(False)
    return pl.col("track").is_null() & pl.col(REALNESS).is_not_null() & ~by_user


def unexplained(tracks: Detections) -> dict[str, Floats]:
    """Return by method the (S, 4) spots that no track explains, and that nobody has ruled out."""
    missing = (tracks.found.get(SECOND_LOOK) or {}).get("missing", {})
    found = {}
    for method, spots in missing.items():
        rows = np.reshape(spots, (-1, 4)).astype(np.float64)
        found[method] = rows[
            ~on_rows(tracks, spots, ~doubted(tracks)) & _searched(tracks, rows[:, 1:3])
        ]
    return found


def _searched(tracks: Detections, points: Floats) -> Bools:
    """Return which (S, 2) points lie where the regions let an object be."""
    searched = np.ones(len(points), np.bool_)
    if content := tracks.setup.regions:
        regions = traits.parse_regions(content, "The regions")
        if regions.hold_animals(tracks):
            searched = np.any([one.contains(points) for one in regions.of(tracks, "arena")], axis=0)
        for region in regions.of(tracks, "ignore"):
            searched &= ~region.contains(points)
    return searched


def on_rows(tracks: Detections, spots: Spots, which: pl.Expr = _TRACKED) -> Bools:
    """Return which spots lie on the object of one of some rows."""
    near = tracks.filter(np.isin(tracks.frames, [spot[0] for spot in spots])).filter(which)
    boxes, frames, covered = near.boxes, near.frames, np.zeros(len(spots), np.bool_)
    outlines = near.rows[MASK].to_list() if MASK in near.rows else [None] * len(near)
    for i, (frame, x, y, *_) in enumerate(spots):
        inside = ((x, y) >= boxes[:, :2]) & ((x, y) <= boxes[:, :2] + boxes[:, 2:])
        rows = np.flatnonzero(inside.all(axis=1) & (frames == frame))
        covered[i] = any(_holds(outlines[row], x, y) for row in rows)
    return covered


def _holds(mask: str | None, x: float, y: float) -> bool:
    """Return whether a point of a row's box is on its mask, give or take a pixel, if it has one."""
    if not mask:
        return True
    crop, (left, top) = masks.decode_crop(mask)
    column, row = int(x) - left, int(y) - top
    return bool(crop[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].any())
