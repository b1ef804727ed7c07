"""Scenes whose answer is plain to anyone, each under several draws of a detector's jitter."""

import numpy as np
import pytest

import phenomot
from phenomot.data import Detections, Hints

pytestmark = pytest.mark.parametrize("seed", range(4))


def seen(rows, seed, jitter=0.5, side=40.0, points=False):
    """Return detections for rows of (frame, object, x, y), and each one's object."""
    rows, rng = np.array(rows, float), np.random.default_rng(seed)
    centres = rows[:, 2:] + rng.normal(0, jitter, (len(rows), 2))
    if points:
        return Detections.from_points(rows[:, 0], centres), rows[:, 1]
    sides = side + rng.normal(0, jitter / 2, centres.shape)
    return Detections.from_xywh(rows[:, 0], np.hstack([centres - sides / 2, sides])), rows[:, 1]


def is_right(found, objects, **settings):
    tracks = phenomot.track(found, **settings).tracks[: len(found)]
    pairs = set(zip(tracks, objects, strict=True))
    return tracks.min() > 0 and len(pairs) == len(set(tracks)) == len(set(objects))


def passed(seed, count, pace, spacing, heights=(50, 400)):
    """Return the rows of fruit that a camera passes at a steady pace."""
    rng = np.random.default_rng(100 + seed)
    xs, ys = 300 + np.cumsum(rng.uniform(*spacing, count)), rng.uniform(*heights, count)
    frames = range(int(xs[-1] / pace))
    rows = ((f, k, xs[k] - pace * f, ys[k]) for f in frames for k in range(count))
    return [row for row in rows if 20 < row[2] < 620]


def test_a_trellis_is_not_taken_for_its_own_shifted_copy(seed):
    assert is_right(*seen(passed(seed, 30, 30, (98, 102), (200, 204)), seed))


def test_a_fruit_that_leaves_is_not_the_next_that_enters(seed):
    assert is_right(*seen(passed(seed, 10, 100, (500, 900)), seed, 1.5))
    assert is_right(*seen(passed(seed, 40, 150, (60, 160)), seed))


@pytest.mark.parametrize("points", [False, True])
def test_a_pause_in_the_recording_ends_no_track(seed, points):
    rows = [(f, k, 100 + 200 * k, 300) for f in [*range(100), *range(350, 450)] for k in range(3)]
    assert is_right(*seen(rows, seed, side=20, points=points))


@pytest.mark.parametrize(("frames", "pace"), [(2, 5), (5, 0), (600, 0)])
def test_a_lone_point_is_one_track(seed, frames, pace):
    assert is_right(*seen([(f, 0, 100 + pace * f, 9) for f in range(frames)], seed, 1, points=True))


def test_one_box_far_from_another_is_no_turned_pot(seed):
    rows = [(f, f // 30, 100 + f // 30 * 800, 100 + f // 30 * 600) for f in range(60)]
    assert is_right(*seen(rows, seed, 2, side=20))


@pytest.mark.parametrize("method", ["auto", "iou"])
def test_jitter_does_not_break_the_top_speed(seed, method):
    rows = [(f, k, 100 + 0.16 * f, 100 + 100 * k) for f in range(300) for k in range(3)]
    assert is_right(*seen(rows, seed, 1), method=method, top_speed=0.4)


def test_one_object_that_is_reported_twice_counts_once(seed):
    rows = [(f, k, 100 + 70 * k + 2 * f, 300) for f in range(50) for k in [0, *range(20)]]
    assert phenomot.track(seen(rows, seed, 0.2)[0]).track_count == 20


def test_a_head_count_leaves_no_arena_empty_for_a_speck(seed):
    rows = [(f, k, 150 + 300 * k, 150) for f in range(100) for k in range(3) if k < 2 or f < 40]
    found, objects = seen(rows + [(f, 9, 60, 40) for f in range(60)], seed, side=20)
    tracks = phenomot.track(found, population=3, hints=Hints(group=(objects % 9).astype(int)))
    assert set(objects[tracks.tracks[: len(found)] > 0]) == {0, 1, 2}
