"""The best matching of each frame, with ties broken as trackeval breaks them.

Where two matchings gain the same, trackeval's choice falls out of the order in which SciPy walks
the frame's whole matrix, zeros included, so no local rule can copy it. The sparse solver does the
work and notices ties; only a tied frame is handed to SciPy.
"""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.assignment import assign
from phenomot.matching.jit import kernel
from phenomot.metrics.graph import Graph

#: Gains closer than this may be equal but for rounding.
TIE = 1e-10
#: A tied frame with more pairs than this keeps the sparse solver's choice, which is as good.
DENSE_PAIRS = 1_000_000
#: What CLEAR adds to the similarity of a pair that was matched one step before.
LOYALTY = 1000.0


def best_matches(graph: Graph, gains: Floats, loyalty: float = 0.0) -> Ints:
    """Return the edges, ascending, that gain the most in each step.

    An edge with a gain above 0 gains `loyalty` more if its pair was matched in the step before.
    """
    gains, matched = gains.copy(), np.zeros(len(gains), np.bool_)
    held = np.full(len(graph.pair_truth), -1)
    edges = (graph.starts, graph.rows, graph.cols, graph.pairs)
    spans = (graph.truth.spans, graph.tracks.spans)
    step = -1
    while (step := _match_until_tie(step + 1, *edges, *spans, gains, loyalty, held, matched)) >= 0:
        _break_tie(graph, step, gains, matched)
    return np.flatnonzero(matched)


def _break_tie(graph: Graph, step: int, gains: Floats, matched: Bools) -> None:
    (top, bottom), (left, right) = graph.truth.spans[step], graph.tracks.spans[step]
    if (bottom - top) * (right - left) > DENSE_PAIRS:
        return
    from scipy.optimize import linear_sum_assignment

    edges = slice(graph.starts[step], graph.starts[step + 1])
    cells = (graph.rows[edges] - top, graph.cols[edges] - left)
    matrix = np.zeros((bottom - top, right - left))
    matrix[cells] = gains[edges]
    taken = np.zeros(matrix.shape, np.bool_)
    taken[linear_sum_assignment(-matrix)] = True
    matched[edges] = taken[cells] & (gains[edges] > 0)


@kernel
def _match_until_tie(
    first_step: int,
    starts: Ints,
    rows: Ints,
    cols: Ints,
    pairs: Ints,
    row_spans: Ints,
    col_spans: Ints,
    gains: Floats,
    loyalty: float,
    held: Ints,
    matched: Bools,
) -> int:
    """Fill in `matched` from `first_step` on; return the first step that was tied, or -1.

    `held` is the step into which each pair last carried a match. Loyalty is added to `gains`.
    """
    for step in range(first_step, len(starts) - 1):
        start, count = starts[step], starts[step + 1] - starts[step]
        for edge in range(starts[step - 1] if step else start, start):
            if matched[edge]:
                held[pairs[edge]] = step
        own_rows, own_cols = np.empty(count, np.int64), np.empty(count, np.int64)
        own_gains = np.empty(count, np.float64)
        for i in range(count):
            edge = start + i
            if gains[edge] > 0 and held[pairs[edge]] == step:
                gains[edge] += loyalty
            own_rows[i] = rows[edge] - row_spans[step, 0]
            own_cols[i] = cols[edge] - col_spans[step, 0]
            own_gains[i] = gains[edge]
        n_rows = row_spans[step, 1] - row_spans[step, 0]
        n_cols = col_spans[step, 1] - col_spans[step, 0]

        # The best matching has no equal if it still wins with a small handicap on its edges.
        best = assign(own_rows, own_cols, own_gains, n_rows, n_cols)
        for row in range(n_rows):
            if best[row] >= 0:
                matched[start + best[row]] = True
                own_gains[best[row]] -= TIE
        rival = assign(own_rows, own_cols, own_gains, n_rows, n_cols)
        for row in range(n_rows):
            if rival[row] >= 0 and rival[row] != best[row]:
                return step
    return -1
