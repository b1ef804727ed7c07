"""Marginal probabilities of the edges in a one-to-one matching, by loopy belief propagation."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import kernel

_SWEEPS = 8


@kernel
def marginals(rows: Ints, cols: Ints, log_odds: Floats, n_rows: int, n_cols: int) -> Floats:
    """Return the (E,) probability of each edge, when a matching weighs exp(sum of its log odds).

    Edges are sorted by row. Belief propagation alone grows sure of either side of a near tie
    between two pairs; such swaps are weighed exactly on top.
    """
    firsts = np.zeros(n_rows + 1, np.int64)
    weights, messages = np.empty(len(log_odds)), np.zeros(len(log_odds))
    for e in range(len(log_odds)):
        firsts[rows[e] + 1] += 1
        weights[e] = math.exp(min(log_odds[e], 25.0))
    for row in range(n_rows):
        firsts[row + 1] += firsts[row]
    column_sums, probabilities = np.ones(n_cols), np.empty(len(log_odds))
    for _ in range(_SWEEPS):
        for row in range(n_rows):
            total = 1.0
            for e in range(firsts[row], firsts[row + 1]):
                probabilities[e] = weights[e] / max(column_sums[cols[e]] - messages[e], 1.0)
                total += probabilities[e]
            for e in range(firsts[row], firsts[row + 1]):
                message = weights[e] / max(total - probabilities[e], 1.0)
                column_sums[cols[e]] += message - messages[e]
                messages[e] = message
                probabilities[e] /= total
    _allow_for_swaps(rows, cols, weights, firsts, n_cols, probabilities)
    return probabilities


@kernel
def _allow_for_swaps(
    rows: Ints, cols: Ints, weights: Floats, firsts: Ints, n_cols: int, probabilities: Floats
) -> None:
    holder = np.full(n_cols, -1)
    for e in range(len(probabilities)):
        if probabilities[e] > 0.5:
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
            probabilities[e] = min(probabilities[e], 1 / (1 + against))
