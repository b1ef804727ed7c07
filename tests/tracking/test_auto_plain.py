"""Scenes whose answer is plain to anyone, each under several draws of a detector's jitter."""

import numpy as np
import pytest

import phenomot
from phenomot.data import Clock, Detections, Hints
from phenomot.tracking import auto

pytestmark = pytest.mark.parametrize("seed", range(4))


def seen(rows, seed, jitter=0.5, side=40.0, points=False):
    """Return detections for rows of (frame, object, x, y), and each one's object."""
    rows, rng = np.array(rows, float), np.random.default_rng(seed)
    centres = rows[:, 2:] + rng.normal(0, jitter, (len(rows), 2))
    if points:
        return Detections.from_points(rows[:, 0], centres), rows[:, 1]
    sides = side + rng.normal(0, jitter / 2, centres.shape)
    return Detections.from_xywh(rows[:, 0], np.hstack([centres - sides / 2, sides])), rows[:, 1]


def is_right(detections, objects, **settings):
    tracks = phenomot.track(detections, **settings).tracks[: len(detections)]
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


@pytest.mark.parametrize("points", [False, True])
@pytest.mark.parametrize("origin", [0, 5e6])
def test_a_gap_is_filled_on_the_path(seed, points, origin):
    path = [(f, k, origin + 200 * k + 2 * f, origin + 70 * k) for f in range(99) for k in range(3)]
    missed = [row for row in path if row[1] == 1 and 40 <= row[0] < 43]
    detections, _ = seen([row for row in path if row not in missed], seed, 0.3, points=points)
    tracks = phenomot.track(detections)
    assert np.abs(tracks.centres[len(detections) :] - np.array(missed)[:, 2:]).max() < 1.5
    assert ("Objects are about" in " ".join(auto.describe(tracks.found))) is not points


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
    detections, objects = seen(rows + [(f, 9, 60, 40) for f in range(60)], seed, side=20)
    tracks = phenomot.track(detections, population=3, hints=Hints(group=(objects % 9).astype(int)))
    assert set(objects[tracks.tracks[: len(detections)] > 0]) == {0, 1, 2}


def test_scores_that_only_flicker_do_not_double_the_count(seed):
    rows = [(f, k, 100 + k % 3 * 250, 100 + k // 3 * 250) for f in range(80) for k in range(6)]
    detections, objects = seen(rows, seed)
    scores = np.random.default_rng(seed).uniform(0.25, 0.95, len(detections))
    assert is_right(detections.with_rows(detections.rows.with_columns(score=scores)), objects)


def test_a_long_second_look_counts_nothing_again(seed):
    out = [row for row in passed(seed, 20, 10, (90, 170)) if row[0] < 150]
    assert is_right(*seen(out + [(299 - f, *rest) for f, *rest in out], seed))


def test_what_flies_straight_through_still_objects_is_one_track(seed):
    still = [(f, k, 80 + 300 * k, 100 + 200 * (k % 2)) for f in range(80) for k in range(6)]
    assert is_right(*seen(still + [(20 + f, 9, 100 * f, 200) for f in range(18)], seed, side=30))


def test_a_spiral_of_leaves_has_not_turned_over_the_weekend(seed):
    days, rng = np.array([0, 1, 2, 3, 4, 7, 8, 9, 10, 11, 14, 15]), np.random.default_rng(seed)
    frames, leaves = np.nonzero(days[:, None] >= 2 * np.arange(8) - 4)
    length = 110 / (1 + np.exp((2 * leaves + 2 - days[frames]) / 3))
    angles = rng.uniform(0, 7) + 2.4 * leaves
    way = np.column_stack([np.cos(angles), np.sin(angles)])
    sides = length[:, None] * np.hypot(way, 0.6 * way[:, ::-1])
    corners = 300 + (10 + 0.9 * length[:, None]) * way - sides / 2 + rng.normal(0, 0.5, way.shape)
    clock = Clock(np.arange(len(days)), 86400.0 * days)
    assert is_right(Detections.from_xywh(frames, np.hstack([corners, sides]), clock=clock), leaves)
