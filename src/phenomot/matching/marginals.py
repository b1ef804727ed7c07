"""How likely each edge is to be in a one-to-one matching of a sparse graph."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import kernel

_SWEEPS = 8


@kernel
def marginals(rows: Ints, cols: Ints, gains: Floats, n_rows: int, n_cols: int) -> Floats:
    """Return the (E,) probability of each edge, when a matching weighs exp(sum of its gains).

    Edges are sorted by row. This is belief propagation, which alone grows
    sure of either side of a near tie between two pairs; such swaps are weighed exactly on top.
    """
    firsts = np.zeros(n_rows + 1, np.int64)
    weights, offers = np.empty(len(gains)), np.zeros(len(gains))
    for e in range(len(gains)):
        firsts[rows[e] + 1] += 1
        weights[e] = math.exp(min(gains[e], 25.0))
    for row in range(n_rows):
        firsts[row + 1] += firsts[row]
    demand, chances = np.ones(n_cols), np.empty(len(gains))
    for _ in range(_SWEEPS):
        for row in range(n_rows):
            total = 1.0
            for e in range(firsts[row], firsts[row + 1]):
                chances[e] = weights[e] / max(demand[cols[e]] - offers[e], 1.0)
                total += chances[e]
            for e in range(firsts[row], firsts[row + 1]):
                offer = weights[e] / max(total - chances[e], 1.0)
                demand[cols[e]] += offer - offers[e]
                offers[e] = offer
                chances[e] /= total
    _allow_for_swaps(rows, cols, weights, firsts, n_cols, chances)
    return chances


@kernel
def _allow_for_swaps(
    rows: Ints, cols: Ints, weights: Floats, firsts: Ints, n_cols: int, chances: Floats
) -> None:
    holder = np.full(n_cols, -1)
    for e in range(len(chances)):
        if chances[e] > 0.5:
            holder[cols[e]] = e
    for e in holder:
        if e >= 0:
            against = 0.0
            for mine in range(firsts[rows[e]], firsts[rows[e] + 1]):
                rival = holder[cols[mine]]
                if rival >= 0 and rival != e:
                    for theirs in range(firsts[rows[rival]], firsts[rows[rival] + 1]):
                        if cols[theirs] == cols[e]:
                            swapped = weights[mine] * weights[theirs]
                            against += swapped / (weights[e] * weights[rival])
            chances[e] = min(chances[e], 1 / (1 + against))
