from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenomot.matching.marginals import marginals


def exact(rows, cols, gains):
    total, marginal = 0.0, np.zeros(len(gains))
    for chosen in map(np.array, product([False, True], repeat=len(gains))):
        if len(set(rows[chosen])) == len(set(cols[chosen])) == chosen.sum():
            weight = np.exp(gains[chosen].sum())
            total, marginal = total + weight, marginal + weight * chosen
    return marginal / total


@given(st.lists(st.floats(-6, 8), min_size=6, max_size=6))
def test_beliefs_are_exact_on_a_chain(gains):
    rows, cols, gains = np.array([0, 0, 1, 1, 2, 2]), np.array([0, 1, 1, 2, 2, 3]), np.array(gains)
    assert marginals(rows, cols, gains, 3, 4) == pytest.approx(exact(rows, cols, gains), abs=1e-6)


def test_a_near_tie_between_two_pairs_stays_in_doubt():
    rows, cols, gains = (
        np.array([0, 0, 1, 1]),
        np.array([0, 1, 0, 1]),
        np.array([12, 11.5, 11.5, 12]),
    )
    assert marginals(rows, cols, gains, 2, 2)[0] == pytest.approx(1 / (1 + np.exp(-1)), abs=0.01)
