"""Sorting and renumbering by counting, since comparison sorts would be most of a score's cost."""

import numpy as np

from phenomot.data.arrays import Ints
from phenomot.matching.jit import kernel


def renumbered(values: Ints) -> tuple[Ints, Ints]:
    """Return the distinct values, ascending, and each value's place among them."""
    if len(values) and values.min() >= 0 and values.max() < 8 * len(values):
        distinct = np.flatnonzero(np.bincount(values))
        place = np.empty(distinct[-1] + 1, np.int64)
        place[distinct] = np.arange(len(distinct))
        return distinct, place[values]
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, places


def stable_order(keys: Ints) -> Ints:
    """Return the order that sorts small keys from 0 up, and keeps equal ones as they come."""
    return _place(keys, np.bincount(keys).cumsum())


@kernel
def _place(keys: Ints, ends: Ints) -> Ints:
    order = np.empty(len(keys), np.int64)
    for i in range(len(keys) - 1, -1, -1):
        ends[keys[i]] -= 1
        order[ends[keys[i]]] = i
    return order
