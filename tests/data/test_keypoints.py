import numpy as np
import polars as pl
import pytest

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
    points = keypoints.seen_points(np.array([[[1, 2, 0.1], [3, 4, np.nan], [5, np.nan, 1]]]))
    assert np.isfinite(points[0]).tolist() == [[False] * 2, [True] * 2, [False] * 2]


def test_a_corner_is_a_landmark_and_the_body_of_an_animal_that_turns_its_head_is_not():
    t = np.linspace(0, 1, 100)
    walk = np.column_stack([300 * t, 50 + 0 * t])
    assert keypoints.landmarks(np.stack([walk, walk + 20, 0 * walk], 1)).tolist() == [0, 0, 1]
    head = 30 * np.column_stack([np.cos(t), np.sin(t)])
    assert not keypoints.landmarks(np.stack([head, 0 * head], 1)).any()
