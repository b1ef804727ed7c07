import numpy as np

from phenomot import Detections
from phenomot.tracking.closed_scene import fragment_rows, head_count


def test_only_a_brief_track_that_never_leaves_a_longer_one_is_a_fragment():
    paths = {
        "host": [(frame, frame) for frame in range(100)],
        "wing": [(frame, frame + 12) for frame in range(20, 32)],
        "young that walks off": [(frame, frame + 12 + 3 * (frame - 50)) for frame in range(50, 62)],
        "rider from the start": [(frame, frame - 12) for frame in range(12)],
        "visitor elsewhere": [(frame, 400) for frame in range(70, 80)],
        "companion": [(frame, frame - 15) for frame in range(30, 90)],
    }
    rows = np.array([(i, *place) for i, path in enumerate(paths.values(), 1) for place in path])
    boxes = np.column_stack([rows[:, 2], np.full((len(rows), 3), 20)])
    tracks = Detections.from_xywh(rows[:, 1], boxes, tracks=rows[:, 0])
    assert np.array_equal(fragment_rows(tracks), rows[:, 0] == 2)
    assert not fragment_rows(tracks.filter(tracks.tracks < 0)).any()


def relay(leaves_at, returns):
    """One animal sits. The track of another ends in frame 40, and a third starts later."""
    rows = [(1, frame, 50) for frame in range(100)] + [(2, frame, leaves_at) for frame in range(40)]
    rows = np.array(rows + [(3, frame, 200) for frame in range(returns, 100)])
    boxes = np.column_stack([rows[:, 2], np.tile([100, 10, 10], (len(rows), 1))])
    return Detections.from_xywh(rows[:, 1], boxes, tracks=rows[:, 0]).with_facts(size=(300, 200))


def test_a_scene_is_closed_if_its_count_holds_and_nothing_leaves_at_the_edge():
    assert head_count(relay(150, 42)) == 2
    assert head_count(relay(288, 42)) is None
    assert head_count(relay(150, 70)) is None
