import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenomot.data import keypoints
from phenomot.errors import InputError


def test_names_and_values_survive_parquet_and_rows_without_keypoints(tmp_path):
    values = np.arange(12.0).reshape(2, 2, 3)
    rows = pl.DataFrame(
        [pl.Series("frame", [1, 2]), keypoints.to_column(["nose", "^x.*$"], values)]
    )
    pl.concat([rows, pl.DataFrame({"frame": [3]})], how="diagonal").write_parquet(tmp_path / "t")
    names, again = keypoints.from_column(pl.read_parquet(tmp_path / "t")[keypoints.KEYPOINTS])
    assert names == ["nose", "^x.*$"]
    assert np.array_equal(again[:2], values) and np.isnan(again[2]).all()
    with pytest.raises(InputError, match="its own name"):
        keypoints.to_column(["a", "a"], values)


def test_an_unlikely_part_is_not_seen_and_one_without_a_likelihood_is():
    values = np.array([[[1, 2, 0.1], [3, 4, np.nan], [5, np.nan, 1]]])
    assert np.isfinite(keypoints.seen(values)[0]).tolist() == [False, True, False]
    assert np.isfinite(keypoints.seen(values, 0)[0]).tolist() == [True, True, False]


def test_a_corner_is_a_landmark_and_the_body_of_an_animal_that_turns_its_head_is_not():
    t = np.linspace(0, 1, 100)
    walk = 300 * t + 50j
    assert keypoints.landmarks(np.stack([walk, walk + 20, 0 * walk], 1)).tolist() == [0, 0, 1]
    head = 30 * np.exp(1j * t)
    assert not keypoints.landmarks(np.stack([head, 0 * head], 1)).any()


def test_corners_are_not_part_of_an_animal_that_never_moves():
    places = np.tile([200 + 200j, 170 + 200j, 185 + 203j, 0, 500 + 400j], (50, 1))
    body = keypoints.anatomy(["nose", "tailbase", "p3", "tl", "br"], places)
    assert body.own.tolist() == [1, 1, 1, 0, 0]


def test_a_part_that_flickers_to_a_reflection_does_not_make_landmarks_of_the_rest():
    places = np.tile([200 + 200j, 170 + 200j, 185 + 203j, 190 + 195j], (50, 1))
    places[::4, 3] = 900
    body = keypoints.anatomy(["nose", "tailbase", "left_ear", "right_ear"], places)
    assert body.own.all()
    assert np.isnan(keypoints.without_strays(places, body)).sum(axis=0).tolist() == [0, 0, 0, 13]


@given(st.integers(0, 1000))
def test_the_missing_parts_of_a_rigid_body_are_put_back(seed):
    random = np.random.default_rng(seed)
    shape = np.array([20, 8 + 5j, 8 - 5j, -15, -3j])
    turns, shifts = np.exp(1j * random.uniform(0, 7, (40, 1))), random.uniform(0, 500, (40, 1))
    whole = (shape * turns + shifts).astype(np.complex64)
    missing = random.random(whole.shape).argsort(axis=1) < random.integers(0, 4, (40, 1))
    assert keypoints.completed(np.where(missing, np.nan, whole)) == pytest.approx(whole, abs=0.01)
