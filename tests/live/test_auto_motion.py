"""Live `auto` through empty frames, and on what flies far faster than the rest."""

import numpy as np
import pytest

import phenomot

pytestmark = pytest.mark.parametrize("seed", range(5))


def boxes(places, rng, side=20):
    corners = np.array(places, float) + rng.normal(0, 0.3, np.shape(places))
    return np.hstack([corners, corners + side])


@pytest.mark.parametrize("empty", [2, 6, 12])
@pytest.mark.parametrize("ways", [[1], [1, 1, 1], [1] * 8, [1, -1, 1]], ids=str)
def test_motion_is_carried_through_empty_frames(seed, empty, ways):
    rng, tracker = np.random.default_rng(seed), phenomot.Tracker()
    starts = rng.uniform(0, 300, len(ways))

    def at(frame):
        return boxes([(starts[k] + 10 * way * frame, 70 * k) for k, way in enumerate(ways)], rng)

    for frame in range(20):
        before = tracker.update(at(frame))
    for _ in range(empty):
        tracker.update([])
    for frame in range(20 + empty, 25 + empty):
        assert tracker.update(at(frame)).tolist() == before.tolist()


@pytest.mark.parametrize(("arrival", "pace"), [(0, 100), (15, 100), (0, 40), (15, 160)])
def test_one_fast_object_beside_still_ones_keeps_its_identity(seed, arrival, pace):
    rng, tracker = np.random.default_rng(seed), phenomot.Tracker()
    for frame in range(arrival + 30):
        flying = [(pace * (frame - arrival), 300)] if frame >= arrival else []
        ids = tracker.update(boxes([(100, 50), (400, 120), *flying], rng))
    assert (ids.tolist(), tracker.count) == ([1, 2, 3], 3)
