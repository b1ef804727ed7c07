"""Builds small scenes from paths, and checks who was given which identity."""

import numpy as np
import polars as pl

from phenomot.data import Detections


def scene(*paths, size=20, **others):
    """Make a table from paths of (frame, x, y); the own column `who` numbers them."""
    steps = [(*step, who) for who, path in enumerate(paths) for step in path]
    frames, x, y, who = np.array(steps, float).T
    sizes = np.full_like(x, size)
    table = Detections.from_xywh(frames, np.column_stack([x, y, sizes, sizes]), **others)
    return table.with_rows(table.rows.with_columns(who=who))


def identities(tracks):
    """Return, for each path, the set of identities that its rows were given."""
    seen = tracks.rows.filter(pl.col("status") != "filled").sort("who")
    return [set(part["track"]) for part in seen.partition_by("who")]


def one_each(tracks):
    found = identities(tracks)
    return all(len(ids) == 1 and None not in ids for ids in found) and len(
        set().union(*found)
    ) == len(found)
