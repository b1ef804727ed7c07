"""Reads the tracks off the rows' links."""

import numpy as np

from phenomot.data.arrays import Bools, Ints
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.records import Records


@kernel
def label_tracks(rows: Records) -> tuple[Ints, Ints, Ints]:
    """Return (N,) each row's track, -1 if it is dropped, and (K,) each track's head and tail.

    Tracks are numbered from 0, in the order in which they start.
    """
    labels = np.empty(len(rows), np.int64)
    heads, tails = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    count = 0
    for i in range(len(rows)):
        if rows[i].dropped:
            labels[i] = -1
            continue
        if rows[i].last < 0:
            labels[i], heads[count] = count, i
            count += 1
        else:
            labels[i] = labels[rows[i].last]
        tails[labels[i]] = i
    return labels, heads[:count], tails[:count]


def open_rows(rows: Records, taking_part: Bools) -> tuple[Ints, Ints]:
    """Return those of some rows that have no successor, and those that have no predecessor."""
    tails, heads = (np.flatnonzero(taking_part & (rows[link] < 0)) for link in ("next", "last"))
    return tails, heads


def cut_before(rows: Records, later: Ints) -> None:
    """Undo the links that lead to some rows."""
    later = later[rows["last"][later] >= 0]
    rows["next"][rows["last"][later]] = -1
    rows["last"][later], rows["fixed"][later] = -1, 0
