"""Every score equals trackeval's."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trackeval.datasets import MotChallenge2DBox

from benchmarks import peers
from phenomot.data import Detections, masks
from phenomot.formats import read
from phenomot.metrics import evaluate
from tests.shared import SHARED, shared

SUITES = sorted({path.parts[-3] for path in SHARED.glob("bench/*/*/seqinfo.ini")}) or ["bees"]
seeds = st.integers(0, 2**32)


def assert_same(scores, expected):
    for ours, theirs in zip([*scores.sequences.values(), scores], expected, strict=True):
        for name, curve in theirs.pop("per_threshold").items():
            assert ours.per_threshold[name] == pytest.approx(curve, abs=1e-6), name
        assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=1e-6)


def check(truths, tracks, threshold=0.5):
    inputs = list(map(peers.trackeval_input, truths, tracks))
    expected = peers.trackeval_scores(inputs, threshold=threshold)
    assert_same(evaluate(truths, tracks, threshold=threshold), expected)


def scene(random, grid=True, objects=6, field=4):
    """Crowded boxes in shuffled rows, with empty frames. On a grid they tie all the time."""
    frames, ids = np.nonzero(random.random((10, objects)) < random.choice([0, 0.3, 0.7, 0.7, 1]))
    keep = random.permutation(np.flatnonzero(random.random(10)[frames] < 0.8))
    draw = random.integers if grid else random.uniform
    boxes = np.hstack([draw(0, field, (len(keep), 2)), draw(2, 5, (len(keep), 2))])
    return Detections.from_xywh(frames[keep] + 1, boxes, tracks=ids[keep])


def spoiled(truth, random):
    """The truth with noise, misses, swaps, broken tracks and exact duplicates."""
    kept = truth.filter(random.random(len(truth)) < 0.9)
    boxes, (_, ids) = kept.boxes, np.unique(kept.tracks, return_inverse=True)
    boxes += random.normal(0, 0.08, boxes.shape) * boxes[:, [2, 3, 2, 3]]
    period = np.unique(kept.frames, return_inverse=True)[1] // 7
    ids = 2 * ((ids + period // 3 % 2) % (ids.max() + 1) + 10_000 * (period // 9))
    twice = random.random(len(kept)) < 0.03
    return Detections.from_xywh(
        np.concatenate([kept.frames, kept.frames[twice]]),
        np.vstack([boxes, boxes[twice]]),
        tracks=np.concatenate([ids, ids[twice] + 1]),
    )


@pytest.mark.parametrize("suite", SUITES)
def test_suite(suite):
    truths = [read(path) for path in sorted(shared(f"bench/{suite}").glob("*/gt/gt.txt"))]
    random = np.random.default_rng(0)
    check(truths, [spoiled(truth, random) for truth in truths])


def test_a_peers_tracks_on_real_detections():
    folder = shared("bench/people/MOT17-09")
    check([read(folder / "gt/gt.txt")], [peers.bytetrack_tracks(read(folder))])


@settings(max_examples=150)
@given(seeds, st.booleans(), st.sampled_from([0.25, 0.5]), st.integers(1, 4))
def test_generated_boxes_with_empty_frames_and_ties(seed, grid, threshold, field):
    random = np.random.default_rng(seed)
    truths, tracks = ([scene(random, grid, field=field) for _ in range(2)] for _ in range(2))
    check(truths, tracks, threshold)


@given(seeds)
def test_decimal_boxes_that_overlap_by_exactly_a_threshold(seed):
    boxes = np.random.default_rng(seed).uniform(5, 500, (30, 4)).round(1)
    truth, tracks = (
        Detections.from_xywh(range(30), boxes * [1, 1, scale, 1], tracks=[1] * 30)
        for scale in (1, 2)
    )
    check([truth], [tracks])


@given(seeds)
def test_generated_points(seed):
    random = np.random.default_rng(seed)
    truth, tracks = (
        Detections.from_points(table.frames, table.centres, tracks=table.tracks)
        for table in (scene(random, field=9), scene(random, field=9))
    )
    expected = peers.trackeval_scores(
        [peers.trackeval_input(truth, tracks, lambda table: table.centres)],
        lambda a, b: MotChallenge2DBox._calculate_euclidean_similarity(a, b, zero_distance=5),
    )
    assert_same(evaluate([truth], [tracks], distance=2.5), expected)


@given(seeds)
def test_generated_masks(seed):
    random = np.random.default_rng(seed)

    def masked(table):
        texts = []
        for x, y, width, height in table.boxes.astype(int):
            pixels = random.random((height, width)) < 0.8
            pixels[0, 0] = True
            texts.append(masks.encode(pixels, (x, y), (12, 10)))
        return table.with_rows(table.rows.with_columns(mask=pl.Series(texts, dtype=pl.String)))

    def encoded(table):
        return np.array([masks.to_coco(text) for text in table.rows["mask"]], object)

    truth, tracks = masked(scene(random)), masked(scene(random))
    expected = peers.trackeval_scores(
        [peers.trackeval_input(truth, tracks, encoded)],
        lambda a, b: MotChallenge2DBox._calculate_mask_ious(list(a), list(b), is_encoded=True),
    )
    assert_same(evaluate([truth], [tracks]), expected)


@pytest.mark.parametrize("rules", ["mot17", "mot20"])
@pytest.mark.parametrize("seed", range(5))
def test_ignore_rules_from_files(tmp_path, rules, seed):
    random = np.random.default_rng(seed)
    true_file, track_file = tmp_path / "walk/gt/gt.txt", tmp_path / "ours/data/walk.txt"
    frames, ids = np.divmod(np.arange(200), 10)
    classes = np.array([1, 1, 1, 1, 2, 3, 6, 7, 8, 12])[ids]
    marks = (classes == 1) & (random.random(200) < 0.9)
    for path, rest in ((true_file, (marks, classes, 1)), (track_file, (1, -1, -1, -1))):
        boxes = random.integers([0, 0, 3, 3], [4, 4, 5, 5], (200, 4)).T
        path.parent.mkdir(parents=True)
        columns = np.broadcast_arrays(frames + 1, ids + 1, *boxes, *rest)
        np.savetxt(path, np.column_stack(columns), "%d", ",")
    dataset = MotChallenge2DBox(
        {
            "GT_FOLDER": str(tmp_path),
            "TRACKERS_FOLDER": str(tmp_path),
            "TRACKERS_TO_EVAL": ["ours"],
            "BENCHMARK": rules.upper(),
            "SEQ_INFO": {"walk": 20},
            "SKIP_SPLIT_FOL": True,
            "PRINT_CONFIG": False,
        }
    )
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "walk"), "pedestrian")
    assert data["num_tracker_dets"] < 200
    scores = evaluate([read(true_file)], [read(track_file)], rules=rules)
    assert_same(scores, peers.trackeval_scores([data]))
