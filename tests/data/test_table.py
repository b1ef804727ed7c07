import numpy as np
import polars as pl
import pytest

from phenomot.data import Clock, Detections
from phenomot.data.table import COLUMNS
from phenomot.errors import InputError


def test_standard_columns_come_first_and_the_users_own_are_kept():
    rows = pl.DataFrame({"note": ["007"], "y": [2], "x": [1], "frame": [2**62]})
    table = Detections.from_rows(rows)
    assert table.rows.columns == [*COLUMNS, "note"]
    assert table.own_columns == ["note"]
    assert table.geometry == "points"
    assert table.frames.tolist() == [2**62]


def test_corners_become_sizes_and_a_negative_id_is_no_id():
    table = Detections.from_xyxy([1, 1], [[1, 2, 4, 6], [0, 0, 5, 0]], tracks=[7, -1])
    assert table.boxes.tolist() == [[1, 2, 3, 4], [0, 0, 5, 0]]
    assert table.rows["track"].to_list() == [7, None]
    assert table.usable.tolist() == [True, False]


def test_embeddings_and_time_ride_along():
    clock = Clock(np.array([1, 2, 3])).with_interval(2.0)
    table = Detections.from_points([3, 1], [[0, 0], [1, 1]], embeddings=np.eye(2), clock=clock)
    assert table.rows["time"].to_list() == [4.0, 0.0]
    assert table.embeddings.tolist() == [[1, 0], [0, 1]]


def test_an_empty_table_is_normal():
    table = Detections.from_xywh([], [])
    assert (len(table), table.track_count, table.boxes.shape) == (0, 0, (0, 4))


@pytest.mark.parametrize(
    ("frames", "others", "message"),
    [
        ([1, 2], {}, "one value per box"),
        ([1.5], {}, "must be whole"),
        ([9], {"clock": Clock(np.array([1, 2]))}, "frame 9"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(frames, others, message):
    with pytest.raises(InputError, match=message):
        Detections.from_xywh(frames, [[0, 0, 1, 1]], **others)
