import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from phenomot.matching.assignment import assign


def solve(edges, n_rows, n_cols):
    rows, cols, gains = np.array(edges, np.float64).reshape(-1, 3).T.copy()
    return assign(rows.astype(np.int64), cols.astype(np.int64), gains, n_rows, n_cols).tolist()


def test_two_fair_matches_beat_one_good_match():
    assert solve([(0, 0, 5), (0, 1, 3), (1, 0, 3)], 2, 2) == [1, 2]


def test_one_good_match_beats_two_poor_ones():
    assert solve([(0, 0, 5), (0, 1, 2), (1, 0, 2)], 2, 2) == [0, -1]


def test_a_later_row_pushes_an_earlier_one_out():
    assert solve([(0, 0, 1), (1, 0, 2)], 2, 1) == [-1, 1]


def test_edges_that_gain_nothing_are_never_chosen():
    edges = [(0, 0, 0), (1, 1, -1), (2, 2, np.nan), (3, 3, -np.inf)]
    assert solve(edges, 4, 4) == [-1] * 4


@pytest.mark.parametrize(("n_rows", "n_cols"), [(0, 0), (3, 0), (0, 3)])
def test_no_edges(n_rows, n_cols):
    assert solve([], n_rows, n_cols) == [-1] * n_rows


def test_the_last_row_shifts_a_long_chain():
    n = 50_000
    edges = [(i, i + side, 1.0) for i in range(n) for side in (0, 1)] + [(n, 0, 1.0)]
    assert solve(edges, n + 1, n + 1) == [*range(1, 2 * n, 2), 2 * n]


@settings(max_examples=300)
@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 40), st.booleans())
def test_gains_as_much_as_scipy(seed, n_rows, n_cols, ties):
    random = np.random.default_rng(seed)
    count = random.integers(n_rows * n_cols + 1)
    rows, cols = random.integers(n_rows, size=count), random.integers(n_cols, size=count)
    gains = random.integers(-1, 4, count) / 10 if ties else random.normal(1, 1, count)
    chosen = assign(rows, cols, gains, n_rows, n_cols)

    edges = chosen[chosen >= 0]
    assert rows[edges].tolist() == np.flatnonzero(chosen >= 0).tolist()
    assert len(set(cols[edges])) == len(edges)
    dense = np.zeros((n_rows, n_cols))
    np.maximum.at(dense, (rows, cols), gains)
    assert gains[edges].sum() == pytest.approx(dense[linear_sum_assignment(-dense)].sum())
