"""Sparse linear assignment (maximum-weight matching), where staying unmatched gains nothing.

Rows enter one at a time along a shortest augmenting path (Jonker and Volgenant, 1987). A search
stops as soon as no cheaper end is possible, so it sees only the few rows that compete with it.
"""

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import kernel


@kernel
def assign(rows: Ints, cols: Ints, gains: Floats, n_rows: int, n_cols: int) -> Ints:
    """Return, for each of `n_rows` rows, the index of its edge in the best matching, or -1.

    Edge `e` offers the finite `gains[e]` for matching `rows[e]` with `cols[e]`. Edges may come in
    any order and may repeat; one whose gain is NaN or not above 0 is never chosen. The same input
    always gives the same matching. Callable from other kernels.
    """
    n_edges = len(gains)
    chosen, first_edge = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64)
    for row in range(n_rows):
        chosen[row] = first_edge[row] = -1
    next_edge = np.empty(n_edges, np.int64)
    for edge in range(n_edges - 1, -1, -1):
        if gains[edge] > 0:
            next_edge[edge] = first_edge[rows[edge]]
            first_edge[rows[edge]] = edge

    owner, via = np.empty(n_cols, np.int64), np.empty(n_cols, np.int64)
    price, loss = np.empty(n_cols, np.float64), np.empty(n_cols, np.float64)
    # The newcomer whose search last reached or settled a column: saves clearing between searches.
    reached, settled = np.empty(n_cols, np.int64), np.empty(n_cols, np.int64)
    for col in range(n_cols):
        owner[col] = reached[col] = settled[col] = -1
        price[col] = 0.0
    visited = np.empty(n_cols, np.int64)
    heap_loss, heap_col = np.empty(n_edges, np.float64), np.empty(n_edges, np.int64)

    for newcomer in range(n_rows):
        # The cheapest end so far: the newcomer stays out, which loses nothing.
        least, end = 0.0, -1
        row, so_far, n_heap, n_visited = newcomer, 0.0, 0, 0
        while row >= 0:
            edge = first_edge[row]
            while edge >= 0:
                col = cols[edge]
                total = so_far + price[col] - gains[edge]
                better = reached[col] != newcomer or total < loss[col]
                if total < least and better and settled[col] != newcomer:
                    reached[col], loss[col], via[col] = newcomer, total, edge
                    if owner[col] < 0:
                        least, end = total, col
                    else:
                        n_heap += 1
                        _push(heap_loss, heap_col, n_heap, total, col)
                edge = next_edge[edge]
            row = -1
            while row < 0 and n_heap > 0 and heap_loss[0] < least:
                col = heap_col[0]
                n_heap -= 1
                _pop(heap_loss, heap_col, n_heap)
                if settled[col] != newcomer:
                    settled[col], visited[n_visited] = newcomer, col
                    n_visited += 1
                    # Its owner is pushed out, and either stays out or looks for another column.
                    row = owner[col]
                    so_far = loss[col] + gains[chosen[row]] - price[col]
                    if so_far < least:
                        least, end = so_far, col

        for i in range(n_visited):
            price[visited[i]] += least - loss[visited[i]]
        if end >= 0 and owner[end] >= 0:
            chosen[owner[end]] = -1
        while end >= 0:
            row = rows[via[end]]
            given_up = chosen[row]
            chosen[row], owner[end] = via[end], row
            end = cols[given_up] if given_up >= 0 else -1
    return chosen


@kernel
def _push(keys: Floats, items: Ints, size: int, key: float, item: int) -> None:
    """Add an item to a binary heap, whose `size` counts it already."""
    place = size - 1
    while place > 0 and keys[(place - 1) >> 1] > key:
        parent = (place - 1) >> 1
        keys[place], items[place] = keys[parent], items[parent]
        place = parent
    keys[place], items[place] = key, item


@kernel
def _pop(keys: Floats, items: Ints, size: int) -> None:
    """Remove the least item of a binary heap, whose `size` no longer counts it."""
    place, child = 0, 1
    while child < size:
        if child + 1 < size and keys[child + 1] < keys[child]:
            child += 1
        if keys[child] >= keys[size]:
            break
        keys[place], items[place] = keys[child], items[child]
        place, child = child, 2 * child + 1
    keys[place], items[place] = keys[size], items[size]
