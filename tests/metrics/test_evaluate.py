"""Small cases whose right scores can be worked out on paper."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

from phenomot.data import Detections, masks
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import read
from phenomot.metrics import GLOSSARY, evaluate


def table(*rows, **others):
    """Rows of (frame, id, x), as 10 px boxes."""
    frames, ids, xs = zip(*rows, strict=True) if rows else ((), (), ())
    return Detections.from_xywh(frames, [(x, 0, 10, 10) for x in xs], tracks=ids, **others)


def with_columns(found, **columns):
    return found.with_rows(found.rows.with_columns(**{k: pl.Series(v) for k, v in columns.items()}))


def half_mask(left):
    return masks.encode(np.ones((10, 5), bool), (left, 0), (40, 20))


WALK = [(frame, 1, frame) for frame in range(1, 5)]


def test_any_class_scores_100_against_itself(tmp_path):
    path = tmp_path / "cows.txt"
    path.write_text("1,1,10,10,20,20,1,19,1\n2,1,12,10,20,20,1,19,1\n")
    scores = evaluate(read(path), read(path))
    assert [scores[k] for k in ("HOTA", "DetA", "AssA", "IDF1", "MOTA", "MOTP")] == [100] * 6
    assert (scores.IDSW, scores.count_error) == (0, 0)


def test_mota_can_be_negative():
    scores = evaluate(table((1, 1, 0)), table((1, 1, 50), (1, 2, 90)))
    assert (scores.MOTA, scores.HOTA, scores.FP, scores.FN) == (-200, 0, 2, 1)


def test_a_switch_halfway():
    scores = evaluate(table(*WALK), table((1, 7, 1), (2, 7, 2), (3, 8, 3), (4, 8, 4)))
    assert (scores.DetA, scores.AssA, scores.IDF1, scores.MOTA) == (100, 50, 50, 75)
    assert (scores.IDSW, scores.Frag, scores.count_error) == (1, 0, 100)


def test_frame_keys_and_ids_may_be_any_64_bit_numbers():
    keys = [-(2**63), -5, 2**62, 2**62 + 1, 2**63 - 1]
    truth = table(*[(key, 2**62, 0) for key in keys])
    scores = evaluate(truth, table(*[(key, 2**62 + i // 3, 0) for i, key in enumerate(keys)]))
    assert (scores.TP, scores.IDSW, scores.track_count) == (5, 1, 2)


def test_rows_without_identity_or_shape_are_not_predictions():
    tracks = table(*WALK, (1, -1, 50), (1, -1, 70), (2, 5, np.nan), (3, 6, 0))
    scores = evaluate(table(*WALK), with_columns(tracks, height=[10.0] * 7 + [0.0]))
    assert (scores.HOTA, scores.FP, scores.track_count) == (100, 0, 1)


def test_only_a_mark_of_zero_hides_a_true_row():
    scores = evaluate(table(*WALK, scores=[1, 0.9, np.nan, 0]), table(*WALK))
    assert (scores.TP, scores.FP, scores.FN) == (3, 1, 0)


def test_a_result_used_as_truth_keeps_low_scores_and_drops_rejected_rows(recwarn):
    result = table(*WALK, (1, -1, 50), scores=[0] * 5)
    result = with_columns(result, status=["observed"] * 4 + ["rejected"])
    assert evaluate(result, result).TP == 4
    assert not recwarn


@pytest.mark.parametrize("side", [0, 1])
def test_an_id_twice_in_a_frame_is_an_error(tmp_path, side):
    path = tmp_path / "twice.txt"
    path.write_text("1,4,0,0,9,9,1,1,1\n2,4,0,0,9,9,1,1,1\n2,4,50,0,9,9,1,1,1\n")
    tables = [table(*WALK), table(*WALK)]
    tables[side] = read(path)
    with pytest.raises(InputError, match=r"twice\.txt, line 3: id 4 appears twice in frame 2"):
        evaluate(*tables)


def test_missing_ids_are_pointed_out():
    bare = table((1, -1, 0), (1, -1, 50))
    with pytest.raises(InputError, match="no row has an identity"):
        evaluate(bare, table(*WALK))
    with pytest.warns(PhenomotWarning, match="Track them first"):
        assert evaluate(table(*WALK), bare).HOTA == 0
    with pytest.warns(PhenomotWarning, match="2 true row"):
        assert evaluate(table(*WALK, (1, -1, 50), (1, -1, 90)), table(*WALK)).HOTA == 100


def test_classes_count_only_on_request():
    rows = (1, 1, 0), (1, 2, 50)
    truth, tracks = table(*rows, classes=["leaf", "bud"]), table(*rows, classes=["leaf", "leaf"])
    assert evaluate(truth, tracks).HOTA == 100
    leaves = evaluate(truth, tracks, only_class="leaf")
    assert (leaves.TP, leaves.FP, leaves.FN) == (1, 1, 0)
    assert evaluate(truth, tracks, only_class="bud").FN == 1
    assert evaluate(truth, table(*rows), only_class="bud").TP == 1
    with pytest.raises(InputError, match="Choose from: bud, leaf"):
        evaluate(truth, tracks, only_class="lef")


def test_count_error_does_not_cancel_across_sequences():
    two, one, three = (table(*[(1, i, 50 * i) for i in range(n)]) for n in (2, 1, 3))
    scores = evaluate([two, two, table()], [one, three, table()])
    assert (scores.true_count, scores.track_count, scores.count_error) == (4, 4, 50)
    assert [s.count_error for s in scores.sequences.values()] == [50, 50, None]


def test_sequences_with_one_name_stay_apart():
    named = table(*WALK).with_facts(name="gt")
    assert list(evaluate([named, named], [named, table()]).sequences) == ["gt-1", "gt-2"]


def test_masks_are_compared_when_both_sides_have_them():
    truth, tracks = table((1, 1, 0), masks=[half_mask(0)]), table((1, 1, 0), masks=[half_mask(5)])
    assert evaluate(truth, tracks).HOTA == 0
    assert evaluate(truth, tracks, geometry="boxes").HOTA == 100
    assert evaluate(truth, table((1, 1, 0))).HOTA == 100


def test_a_filled_row_without_a_mask_does_not_turn_masks_into_boxes():
    truth = table((1, 1, 0), (2, 1, 0), masks=[half_mask(0)] * 2)
    tracks = table((1, 1, 0), (2, 1, 0), masks=[half_mask(0), None])
    scores = evaluate(truth, with_columns(tracks, status=["observed", "filled"]))
    assert (scores.TP, scores.FN, scores.FP) == (1, 1, 0)
    assert "masks" in scores.protocol


def test_masks_of_different_frame_sizes_are_an_error():
    other = masks.encode(np.ones((10, 10), bool))
    with pytest.raises(InputError, match=r"20x40 .* 10x10"):
        evaluate(table((1, 1, 0), masks=[half_mask(0)]), table((1, 1, 0), masks=[other]))


def test_points_match_within_the_stated_distance():
    def points(*xs):
        return Detections.from_points([1, 2], [(x, 5) for x in xs], tracks=[1, 1])

    for truth, near, distance in ((points(5, 5), 15, 10), (table((1, 1, 0), (2, 1, 0)), 10, 5)):
        scores = evaluate(truth, points(near, near + 0.1))
        assert scores.TP == 1
        assert f"0.5 at {distance} px" in scores.protocol
    assert evaluate(points(5, 5), points(30, 40), distance=40).TP == 2


@pytest.mark.parametrize("shape", [(100, 50), (1, 5000), (5000, 1)])
def test_five_thousand_objects_each_tracked_twice(shape):
    corners = 20 * np.indices(shape).reshape(2, -1).T
    boxes = np.hstack([corners, np.full_like(corners, 10)])
    truth = Detections.from_xywh([1] * 5000, boxes, tracks=range(5000))
    tracks = Detections.from_xywh([1] * 10_000, np.vstack([boxes, boxes]), tracks=range(10_000))
    scores = evaluate(truth, tracks)
    assert (scores.TP, scores.FP, scores.DetA) == (5000, 5000, 50)


def test_a_heap_of_boxes_that_all_overlap():
    heap = table(*[(1, i, i / 10) for i in range(60)])
    assert evaluate(heap, heap).LocA == pytest.approx(100)


def test_scores_are_read_only_and_travel_well():
    scores = evaluate([table(*WALK), table()], [table(*WALK), table()])
    assert set(GLOSSARY) < set(scores)
    assert json.loads(json.dumps(scores, allow_nan=False))["HOTA"] == scores.HOTA == 100
    assert pickle.loads(pickle.dumps(scores)).sequences == scores.sequences
    with pytest.raises(TypeError, match="read-only"):
        scores["HOTA"] = 0
    with pytest.raises(AttributeError, match="Choose from: HOTA"):
        _ = scores.hota


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"geometry": "box"}, "Choose from: boxes, masks, points"),
        ({"geometry": "masks"}, "has boxes, not masks"),
        ({"geometry": "boxes", "distance": 3}, "distance is for points"),
        ({"distance": 0}, "above 0"),
        ({"threshold": 50}, "up to 1"),
        ({"rules": "kitti"}, "Choose from: mot17, mot20"),
        ({"rules": "mot17"}, "no classes"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(table(*WALK), table(*WALK), **options)


def test_bad_arguments():
    with pytest.raises(InputError, match="truth for 2 sequence"):
        evaluate([table(), table()], [table()])
    with pytest.raises(InputError, match=r"phenomot\.read"):
        evaluate("gt.txt", "tracks.txt")
