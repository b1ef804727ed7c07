import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_t

from phenomot.tracking.encounters import encounter_ends
from phenomot.tracking.link_model import student_t
from phenomot.tracking.link_model.track_ends import TRACK_END, LinkModel


@given(st.integers(0, 10**6))
def test_the_density_is_scipys(seed):
    rng = np.random.default_rng(seed)
    root, error = rng.normal(size=(2, 2)), rng.normal(size=2)
    (xx, xy), (_, yy) = covariance = root @ root.T + 0.1 * np.eye(2)
    distance = student_t.mahalanobis(complex(*error), (xx + yy) / 2, complex((xx - yy) / 2, xy))
    expected = multivariate_t(shape=covariance, df=student_t.DEGREES_OF_FREEDOM).pdf(error)
    assert student_t.density(*distance) == pytest.approx(expected)


def links(momentum, unit=1.0, count=500):
    """Return the two ends of links whose move is `momentum` times their velocity."""
    rng, ends = np.random.default_rng(0), np.zeros((2, count), TRACK_END)
    velocity, noise = rng.normal(size=(2, count, 2)) @ [1, 1j]
    ends["count"], ends["velocity"] = 8, 5 * unit * velocity
    ends["shape"] = ends["mean_shape"] = np.log(20 * unit)
    ends["tick"][1], ends["centre"][1] = 1, unit * (5 * momentum * velocity + 0.5 * noise)
    return ends


@pytest.mark.parametrize("momentum", [0, 1])
def test_the_model_learns_whether_objects_keep_their_velocity(momentum):
    model = LinkModel(*links(momentum))
    assert np.mean(model.cost(*links(momentum)) < model.cost(*links(1 - momentum))) > 0.9


def test_the_unit_of_length_does_not_change_a_cost():
    small, large = (LinkModel(*links(1, unit)).cost(*links(0, unit)) for unit in (0.01, 100))
    assert small == pytest.approx(large)


def test_without_links_the_priors_give_costs():
    assert np.isfinite(LinkModel(*links(1, count=0)).cost(*links(1))).all()


def test_an_encounter_ends_where_the_boxes_part():
    steps = np.tile(np.arange(10), 2)
    boxes = np.column_stack([np.append(np.zeros(10), 3.0 * np.arange(10)), np.full((20, 3), 10)])
    onward = np.where(steps < 9, np.arange(20) + 1, -1)
    ends = encounter_ends(boxes, steps, onward, np.array([[0, 10], [5, 15]]), 1, 0.3, 10)
    assert ends.tolist() == [[2, 12], [5, 15]]
