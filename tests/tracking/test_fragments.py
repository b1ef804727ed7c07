import numpy as np

from phenomot import Detections
from phenomot.tracking.fragments import fragment_rows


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
