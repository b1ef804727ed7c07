"""A detector that splits bodies: its pieces are rejected, and a steady count is the head count."""

import numpy as np
import pytest

from phenomot.data import Facts
from phenomot.tracking import auto
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.refine.merge_duplicates import merge_interleaved
from phenomot.tracking.auto.refine.pieces import reject_pieces, steady_count
from phenomot.tracking.auto.scene import build_scene
from phenomot.tracking.auto.tracklets import label_tracks
from tests.tracking.scenes import identities, scene


def linked(*paths, **others):
    """Return a scene in which each path is a track, and (N,) the path of each row."""
    detections = scene(*paths, **others)
    laid = build_scene(detections)
    who = detections.rows["who"].to_numpy()[laid.source]
    for path in range(len(paths)):
        rows = np.flatnonzero(who == path)
        laid.rows["next"][rows[:-1]], laid.rows["previous"][rows[1:]] = rows[1:], rows[:-1]
    return laid, who


def test_only_a_brief_track_that_never_leaves_a_longer_one_is_a_piece():
    paths = {
        "host": [(f, f, 20) for f in range(100)],
        "wing": [(f, f + 12, 20) for f in range(20, 32)],
        "young that walks off": [(f, f + 12 + 3 * (f - 50), 20) for f in range(50, 62)],
        "rider from the start": [(f, f - 12, 20) for f in range(12)],
        "visitor elsewhere": [(f, 400, 20) for f in range(70, 80)],
        "companion": [(f, f - 15, 20) for f in range(30, 90)],
    }
    laid, who = linked(*paths.values())
    assert reject_pieces(laid)
    assert np.array_equal(laid.rows["dropped"], who == 1)
    assert not reject_pieces(laid)


@pytest.mark.parametrize(
    ("leaves_at", "returns", "count"), [(150, 42, 2), (288, 42, None), (150, 70, None)]
)
def test_a_scene_is_closed_if_its_count_holds_and_nothing_leaves_at_the_edge(
    leaves_at, returns, count
):
    spans = {50: range(100), leaves_at: range(40), 200: range(returns, 100)}
    paths = ([(f, x, 100) for f in span] for x, span in spans.items())
    assert steady_count(linked(*paths, size=10, facts=Facts(size=(300, 200)))[0]) == count


def test_one_run_rejects_the_pieces_and_meets_the_head_count():
    sitters = [[(f, 100 * k, 100) for f in range(400)] for k in range(1, 6)]
    wing = [(f, 119, 100) for f in range(100, 160)]
    before, after = ([(f, x, 300) for f in range(at, at + 200)] for x, at in ((200, 0), (400, 200)))
    detections = scene(*sitters, wing, before, after, facts=Facts(size=(700, 500)))
    assert auto.track(detections).track_count == 8
    tracks = auto.track(detections, splits_bodies=True)
    assert tracks.track_count == tracks.found["population"] == 6
    assert tracks.rows["reason"].str.contains("a piece").sum() == len(wing)
    assert identities(tracks)[6] == identities(tracks)[7]


@pytest.mark.parametrize(("apart", "together", "tracks"), [(3, [], 1), (30, [], 2), (3, [5], 2)])
def test_long_tracks_that_take_turns_on_one_spot_are_one_object(apart, together, tracks):
    first = [(f, 50, 50) for f in range(200) if f // 20 % 2 == 0]
    second = [(f, 50 + apart, 50) for f in range(200) if f // 20 % 2 or f in together]
    laid, _ = linked(first, second)
    merge_interleaved(laid, SceneModel())
    assert len(label_tracks(laid.rows)[1]) == tracks


@pytest.mark.parametrize(("newcomer", "count"), [(False, 4), (True, None)])
def test_a_count_that_wavers_as_bodies_split_is_the_head_count_unless_one_more_stands_apart(
    newcomer, count
):
    # Each piece is taken for the animal from then on, and the animal's old track ends beside it.
    relay = [[(f, 100 + 8 * (k % 2), 100) for f in range(40 * k, 40 * k + 48)] for k in range(10)]
    others = [[(f, 100 * k, 200) for f in range(408)] for k in (1, 2, 3)]
    late = [[(f, 300, 100) for f in range(390, 408)]] * newcomer
    laid, _ = linked(*relay, *others, *late, facts=Facts(size=(500, 400)))
    assert steady_count(laid) == count


def test_a_rejected_piece_does_not_keep_such_tracks_apart():
    first, second = ([(f, 50, 50) for f in range(200) if f // 20 % 2 == k] for k in (0, 1))
    laid, who = linked(first, second, [(f, 52, 50) for f in range(2, 18, 2)])
    laid.rows["dropped"][who == 2] = True
    merge_interleaved(laid, SceneModel())
    assert len(label_tracks(laid.rows)[1]) == 1
