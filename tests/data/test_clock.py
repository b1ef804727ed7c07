import numpy as np
import pytest

from phenomot.data import Clock
from phenomot.errors import InputError

STAMP = 1_600_936_801_000_000


@pytest.mark.parametrize(
    ("keys", "listed"),
    [
        ([], []),
        ([3, 1], [1, 2, 3]),
        ([0, 1, 5], [0, 1, 2, 3, 4, 5]),
        ([1, 7, 13, 25], [1, 7, 13, 19, 25]),
        ([STAMP, STAMP + 66_667, STAMP + 133_301], [STAMP, STAMP + 66_667, STAMP + 133_301]),
        ([1, 2, 3, 10**12], [1, 2, 3, 10**12]),
    ],
)
def test_holes_in_a_counter_are_frames_but_not_between_time_stamps(keys, listed):
    assert Clock.infer(np.array(keys, np.int64)).frames.tolist() == listed


def test_frames_without_a_time_get_one_from_their_neighbours():
    clock = Clock.infer(np.array([1, 2, 4, 5]), np.array([np.nan, 1.0, 2.0, np.nan]))
    assert clock.seconds.tolist() == [0.5, 1.0, 1.5, 2.0, 2.5]


def test_an_interval_counts_frame_numbers_or_usual_steps_of_time_stamps():
    assert Clock(np.array([1, 7, 13])).with_interval(0.5).seconds.tolist() == [0, 3, 6]
    stamps = Clock(STAMP + np.array([0, 1000, 2000, 4000]))
    assert stamps.with_interval(0.5).seconds.tolist() == [0, 0.5, 1, 2]
    assert stamps.ticks().tolist() == [0, 1, 2, 4]


def test_time_that_runs_backwards_is_refused():
    with pytest.raises(InputError, match="frame 2 is at 5 s and frame 3 at 4 s"):
        Clock(np.array([1, 2, 3]), np.array([0.0, 5.0, 4.0]))


@pytest.mark.parametrize("frames", [[1, 151, 301], [1, 180, 301], [1, 108_001, 216_001]])
def test_a_few_frames_of_a_long_video_are_not_time_stamps(frames):
    assert Clock(np.array(frames)).with_interval(0.5).seconds[-1] == (frames[-1] - 1) / 2
