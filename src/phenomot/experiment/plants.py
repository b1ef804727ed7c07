"""The user's own column `plant`: no leaf or fruit passes from one plant to another."""

from dataclasses import replace

import numpy as np
import polars as pl

from phenomot.data import Detections, Hints
from phenomot.errors import InputError

_SAME_PLACE = 0.5  # IoU of the outlines of two plants


def kept_to_plants(found: Detections, hints: Hints | None) -> Hints | None:
    """Return `hints` with each row's plant, unless they group the rows already."""
    column = found.own_column("plant")
    if column is None or (hints and hints.group is not None):
        return hints
    names = column.cast(pl.String).str.strip_chars().replace("", None)
    if names.drop_nulls().n_unique() < 2:
        return hints
    group = names.rank("dense").cast(pl.Int64).fill_null(-1).to_numpy()
    if _share_one_place(found, pl.Series("plant", group)):
        raise InputError(
            f"{found.facts.source or 'The table'}: the plants in the column {column.name} lie on "
            "top of each other, as if each had photos of its own. If so, give "
            f"--columns sequence={column.name}. If not, rename the column."
        )
    return replace(hints or Hints(), group=group)


def _share_one_place(found: Detections, plants: pl.Series) -> bool:
    """Return whether, in most frames, most plants have another in the same place."""
    boxes, step = found.boxes, 1 + len(found.clock) // 20
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    rows = pl.DataFrame(corners, list("ltrb"), orient="row").with_columns(
        plants, frame=found.frames
    )
    rows = rows.filter(
        pl.Series(found.usable & (found.clock.index(found.frames) % step == 0)),
        pl.col("plant") >= 0,
    )
    outlines = rows.group_by("frame", "plant").agg(pl.min("l", "t"), pl.max("r", "b"))
    crowded = []
    for some in outlines.partition_by("frame"):
        low, high = (some.select(*names).head(500).to_numpy() for names in ("lt", "rb"))
        sides = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)
        shared, areas = np.maximum(sides, 0).prod(axis=2), (high - low).prod(axis=1)
        crowded += list((shared > _SAME_PLACE * (areas[:, None] + areas - shared)).sum(axis=1) > 1)
    return 2 * sum(crowded) > len(crowded)
