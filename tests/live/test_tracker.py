import json
import pickle
import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenomot
from phenomot import InputError, PhenomotWarning, simulate
from phenomot.matching.neighbours import touching
from phenomot.tracking import live
from phenomot.tracking.live import METHODS, LiveTracker

DOCS = Path(__file__).parents[2] / "docs"
TWO = np.array([[0, 0, 40, 40], [300, 100, 340, 150]], float)
RIGHT = np.array([1, 0, 1, 0])


@pytest.mark.parametrize("method", METHODS)
def test_each_method_follows_two_objects_through_bad_rows_and_empty_frames(method):
    tracker, other = LiveTracker(method, size=(640, 480)), LiveTracker(method)
    for t in range(8):
        boxes = np.vstack([TWO + t * RIGHT, [5, 5, 50, 5], [np.nan, 0, 9, 9], [0, 0, np.inf, 9]])
        order = np.roll(np.arange(5), t)
        given = boxes[order]
        ids = tracker.update(given, np.full(5, 0.9), embeddings=np.eye(5)[order])
        assert np.array_equal(given, boxes[order], equal_nan=True)
        if t == 5:
            assert tracker.update([], []).shape == (0,)
    assert ids[np.argsort(order)].tolist() in ([1, 2, -1, -1, -1], [2, 1, -1, -1, -1])
    assert (tracker.count, other.count) == (2, 0)


boxes = st.tuples(*[st.floats(-50, 200)] * 2, *[st.floats(0, 90)] * 2)


@given(st.lists(boxes, max_size=12), st.lists(boxes, max_size=12))
def test_the_neighbour_search_finds_the_pairs_that_touch(first, second):
    windows, found = (np.round(np.array(side).reshape(-1, 4)) for side in (first, second))
    every = [np.ones(len(side), bool) for side in (first, second)]
    pairs = touching(windows, every[0], found, every[1], found[:, 0].argsort())
    a, b = windows[:, None], found[None]
    meet = (a[..., :2] <= b[..., :2] + b[..., 2:]) & (b[..., :2] <= a[..., :2] + a[..., 2:])
    assert sorted(zip(*pairs, strict=True)) == list(map(tuple, np.argwhere(meet.all(axis=2))))


@given(st.sampled_from(METHODS), st.lists(st.lists(boxes, max_size=6), max_size=8))
def test_an_identity_is_given_once_in_a_frame(method, frames):
    tracker = LiveTracker(method)
    for t, rows in enumerate(frames):
        sized = np.array(rows).reshape(-1, 4)
        corners = np.hstack([sized[:, :2], sized[:, :2] + sized[:, 2:]])
        ids = tracker.update(corners, embeddings=sized, time=t**3)
        assert len(ids) == len(rows) and len(set(ids[ids > 0])) == np.count_nonzero(ids != -1)


def test_supervision_detections_bring_scores_masks_and_classes():
    sv = pytest.importorskip("supervision")
    upper = np.triu(np.ones((40, 40), bool))
    seen = []

    def classes(tracks, detections):
        seen.append(detections.data["class"].tolist())
        return np.zeros((len(tracks), len(detections)))

    tracker = LiveTracker("iou", cues=[classes], min_score=0.5)
    for order, expected in (([0, 1, 1], [1, 2, -1]), ([1, 0, 0], [2, 1, -1])):
        found = sv.Detections(
            TWO[[0, 0, 0]],
            np.stack([upper, ~upper])[order],
            np.array([0.9, 0.8, 0.1]),
            np.arange(3),
        )
        assert tracker.update(found).tolist() == expected
    assert seen == [[0, 1, 2]]
    assert tracker.update(sv.Detections.empty()).tolist() == []


@pytest.mark.parametrize("method", ["auto", "sort", "bytetrack"])
def test_time_stamps_bridge_dropped_frames(method):
    tracker, start = LiveTracker(method), datetime(2025, 5, 1)
    for t in (*range(12), 20, 21):
        ids = tracker.update(TWO[:1] + 8 * t * RIGHT, time=start + timedelta(hours=t))
    assert (ids.tolist(), tracker.count) == ([1], 1)
    with pytest.raises(InputError, match="Time must rise"):
        tracker.update(TWO, time=start)


def test_frames_give_appearance_and_camera_motion():
    def colours(pixels, boxes):
        return [pixels[int(y), int(x)] for x, y, _, _ in boxes]

    tracker, picture = (
        LiveTracker("leaftracknet", embedder=colours),
        np.zeros((200, 400, 3), np.uint8),
    )
    picture[:, :200, 0] = picture[:, 200:, 1] = 255
    assert tracker.update(TWO, frame=picture).tolist() == [1, 2]
    assert tracker.update(TWO, frame=picture[:, ::-1]).tolist() == [2, 1]
    panning = LiveTracker("botsort", embedder=colours, registrar=lambda *_: [[1, 0, 50], [0, 1, 0]])
    assert [panning.update(TWO + x * RIGHT, frame=picture).tolist() for x in (0, 50)] == [
        [1, 2]
    ] * 2


def test_missing_appearance_is_said_once_or_refused():
    tracker = LiveTracker("deepsort")
    with pytest.warns(PhenomotWarning, match="runs on motion and overlap") as caught:
        ids = [tracker.update(TWO) for _ in range(4)]
    assert len(caught) == 1 and ids[-1].tolist() == [1, 2]
    for blind in (LiveTracker("leaftracknet"), LiveTracker("bioaware", position=0, area=0, life=0)):
        with pytest.raises(InputError, match="no other cue"):
            blind.update(TWO)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: LiveTracker("bytetrak"),
            "Unknown method 'bytetrak'. Choose from: auto, .*bytetrack",
        ),
        (lambda: LiveTracker("sort", age=3), "no parameter 'age'. Choose from: min_iou, .*max_age"),
        (lambda: LiveTracker("sort", min_iou=30), "min_iou is 30. .* less than or equal to 1"),
        (lambda: LiveTracker("sort", min_score="nan"), "min_score is 'nan'"),
        (lambda: LiveTracker("dre-sigma", mode="default"), "'maximum' or 'summation'"),
        (lambda: LiveTracker("dre-sigma", host="offline"), "should be 'bytetrack'"),
        (lambda: LiveTracker("bioaware-adaptive", predictor=__file__), "not a weight predictor"),
        (lambda: LiveTracker("sort", calibration={}), "Only auto"),
        (lambda: LiveTracker(calibration={"method": "sort"}), "holds no calibration"),
        (lambda: LiveTracker().update(np.zeros((2, 6))), r"shape \(2, 6\)"),
        (lambda: LiveTracker().update(TWO, [1.0]), "2 boxes but 1 scores"),
        (lambda: LiveTracker("sort").update(TWO[:, :2]), "these are points"),
    ],
)
def test_faults_name_their_remedy(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("method", ["auto", "deepsort"])
def test_state_stays_bounded_and_can_be_pickled(method):
    tracker, rng, sizes = LiveTracker(method), np.random.default_rng(0), []
    for t in range(1200):
        if t % 6 == 0:
            corners, looks = rng.uniform(0, 2000, (4, 2)), rng.normal(size=(4, 8))
        boxes = np.hstack([corners, corners + 20])
        ids = tracker.update(boxes, embeddings=looks)
        if t in (599, 1199):
            sizes.append(len(stored := pickle.dumps(tracker)))
    assert tracker.count > 300 and sizes[1] < 1.3 * sizes[0]
    assert pickle.loads(stored).update(boxes, embeddings=looks).tolist() == ids.tolist()


def fruit(lefts, shifts, width=None):
    tracker = LiveTracker(size=width and (width, 200))
    for shift in shifts:
        seen = [(x - shift, y) for x, y in lefts if not width or 0 <= x - shift <= width - 20]
        tracker.update([(x, y, x + 20, y + 20) for x, y in seen])
    return tracker.count


FIVE = [(400, 30), (470, 120), (520, 60), (610, 150), (660, 20)]


def test_auto_takes_out_shared_motion():
    assert fruit(FIVE, range(0, 360, 60)) == 5


def test_auto_knows_fruit_on_a_second_look():
    assert fruit(FIVE, [*range(0, 540, 30), *range(540, 0, -30)], width=700) == 5


def test_auto_follows_a_small_fast_box_and_points():
    assert fruit([(0, 0)], range(0, -150, -25)) == 1
    tracker = LiveTracker()
    assert [tracker.update(TWO[:, :2] + 3 * t).tolist() for t in range(5)] == [[1, 2]] * 5


def test_auto_is_not_swayed_by_the_scale_of_scores():
    scene = simulate.larvae_tray(animals=10, frames=40)
    found = scene.detections
    percent = found.with_rows(found.rows.with_columns(found.rows["score"] * 100))
    tracks = live.track(found, "live-auto", backfill=False)
    assert np.array_equal(tracks.tracks, live.track(percent, "live-auto", backfill=False).tracks)
    assert phenomot.evaluate(scene.truth, tracks).IDF1 > 80


def test_auto_starts_from_an_earlier_run(tmp_path):
    # Boxes jump about their own places by more than the prior expects.
    rng, places = np.random.default_rng(1), np.mgrid[0:1500:300, 0:900:300].reshape(2, -1).T
    corners = places + rng.normal(0, 25, (40, len(places), 2))
    frames = np.concatenate([corners, corners + 20], axis=2)
    found = phenomot.Detections.from_xyxy(np.repeat(np.arange(40), 15), frames.reshape(-1, 4))
    earlier = phenomot.track(found).found
    (tmp_path / "run.json").write_text(json.dumps({"found": earlier}))

    def count(calibration):
        tracker = LiveTracker(calibration=calibration)
        for boxes in frames[:4]:
            tracker.update(boxes)
        return tracker.count

    assert count(tmp_path) == count(earlier["calibration"]) < count(None)


@pytest.mark.parametrize("section", ["Add a cue", "Build a method"])
def test_the_examples_of_the_docs(section):
    text = (DOCS / "live.md").read_text(encoding="utf-8").partition(f"## {section}")[2]
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})


def test_the_docs_name_every_parameter():
    text = (DOCS / "methods.md").read_text(encoding="utf-8")
    names = {name for method in METHODS for name in (method, *live.defaults(method))}
    assert [name for name in names if f"`{name}`" not in text] == []


def test_auto_learns_what_appearance_is_worth():
    scene = simulate.larvae_tray(animals=25, frames=240)
    sparse = scene.detections.frames % 12 == 0
    found, truth = scene.detections.filter(sparse), scene.truth.filter(scene.truth.frames % 12 == 0)
    noise = np.random.default_rng(0).normal(0, 0.1, (len(found), 27))

    def score(embeddings):
        frames, boxes = found.frames // 12, found.boxes
        table = phenomot.Detections.from_xywh(
            frames, boxes, scores=found.scores, embeddings=embeddings
        )
        ids = live.track(table, "live-auto").rows["track"]
        return phenomot.evaluate(truth, found.with_rows(found.rows.with_columns(ids))).IDF1

    assert score(noise + np.eye(27)[scene.origins[sparse]]) > score(None) + 3
    assert score(noise) > score(None) - 3


@pytest.mark.parametrize("method", ["auto", "sort", "bytetrack"])
@pytest.mark.parametrize(
    "time_of",
    [
        lambda t: t // 2 / 15 + t % 2 * 1e-3,
        lambda t: t / 30 if t else 1 / 30 - 1e-3,
        lambda t: np.datetime64("2025-05-01T00:00:00") + t,
        lambda t: datetime(2025, 5, 1).date() + timedelta(t),
        timedelta,
    ],
    ids=["bursts", "a short first step", "datetime64", "date", "timedelta"],
)
def test_times_as_cameras_give_them_keep_identities(method, time_of):
    tracker, rng = LiveTracker(method), np.random.default_rng(0)
    for t in range(60):
        tracker.update(TWO + 2 * t * RIGHT + rng.normal(0, 0.5, TWO.shape), time=time_of(t))
    assert tracker.count == 2


@pytest.mark.parametrize("method", ["auto", "iou", "bytetrack"])
def test_an_infinite_score_is_a_high_one(method):
    tracker = LiveTracker(method)
    assert [tracker.update(TWO, [np.inf, np.nan]).tolist() for _ in range(3)] == [[1, 2]] * 3


def test_grey_frames_and_alpha_are_taken_and_other_depths_refused():
    shapes = []

    def embedder(frame, boxes):
        shapes.append(frame.shape)
        return np.eye(len(boxes))

    tracker = LiveTracker("deepsort", embedder=embedder)
    for shape in ((200, 400), (200, 400, 1), (200, 400, 4)):
        tracker.update(TWO, frame=np.zeros(shape, np.uint8))
    assert shapes == [(200, 400, 3)] * 3
    with pytest.raises(InputError, match="float64"):
        tracker.update(TWO, frame=np.zeros((200, 400, 3)))
