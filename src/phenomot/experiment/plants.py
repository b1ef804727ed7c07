"""The user's own column `plant`: no leaf or fruit passes from one plant to another."""

from dataclasses import replace

import numpy as np
import polars as pl

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Ints
from phenomot.data.boxes import intersections
from phenomot.errors import InputError


def kept_to_plants(found: Detections, hints: Hints | None) -> Hints | None:
    """Return `hints` with each row's plant, unless they group the rows already."""
    column = found.own_column("plant")
    if column is None or (hints and hints.group is not None):
        return hints
    names = column.cast(pl.String).str.strip_chars().replace("", None)
    if names.drop_nulls().n_unique() < 2:
        return hints
    group = names.rank("dense").cast(pl.Int64).fill_null(-1).to_numpy()
    if _lie_on_each_other(found, group):
        raise InputError(
            f"{found.facts.source or 'The table'}: the plants in the column {column.name} lie on "
            "top of each other, as if each had photos of its own. If so, give "
            f"--columns sequence={column.name}. If not, rename the column."
        )
    return replace(hints or Hints(), group=group)


def _lie_on_each_other(found: Detections, plants: Ints) -> bool:
    """Return whether most boxes are half covered by one of another plant."""
    boxes, steps, covered = found.boxes, found.clock.index(found.frames), []
    for step in range(0, len(found.clock), 1 + len(found.clock) // 20):
        rows = np.flatnonzero((steps == step) & (plants >= 0))[:500]
        shared = intersections(boxes[rows, None], boxes[rows]) * (
            plants[rows, None] != plants[rows]
        )
        covered += list(2 * shared.max(axis=1, initial=0) > boxes[rows, 2:].prod(axis=1))
    return 2 * sum(covered) > len(covered)
