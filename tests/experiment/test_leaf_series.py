"""What a series of leaves learns from its first tracks."""

import numpy as np
import polars as pl
import pytest

import phenomot
from phenomot import simulate, vision
from phenomot.data import Detections, Hints
from phenomot.experiment.measuring import PIXELS

DAYS = np.arange(10)


def table(leaves, turn=0.0):
    """Return square leaves as tracks, from {track: (days, bearings, reaches, sides)}."""
    rows = []
    for track, leaf in leaves.items():
        for day, degrees, reach, side in zip(*np.broadcast_arrays(*leaf), strict=True):
            at = 300 + 300j + reach * np.exp(1j * np.radians(degrees + turn * day))
            rows.append((day + 1, track, at.real - side / 2, at.imag - side / 2, side, side))
    rows = np.array(sorted(rows))
    found = Detections.from_xywh(rows[:, 0].astype(int), rows[:, 2:])
    ids = rows[:, 1].astype(int)
    return found.with_rows(found.rows.with_columns(track=ids, status=pl.lit("observed")))


GROWING = {i: (DAYS, 90 * i, 18 * 1.2**DAYS, 20 * 1.2**DAYS) for i in (1, 2, 3)}
#: A seed leaf that is covered after the seventh day, and the leaf that then has its place.
COVERED = DAYS, 0, [25] * 7 + [28, 36, 46], [24] * 7 + [30, 42, 56]


def cuts(tracks):
    pairs = vision.handovers(tracks)
    return list(zip(tracks.tracks[pairs[:, 1]], tracks.frames[pairs[:, 1]], strict=True))


@pytest.mark.parametrize("turn", [0, 70])
@pytest.mark.parametrize(
    ("leaf", "expected"),
    [
        (COVERED, [(4, 8)]),
        ((DAYS[:6], 0, [30, 35, 40, 45, 8, 10], 20), [(4, 5)]),
        ((DAYS[:4], [0, 0, 225, 225], 25, 22), [(4, 3)]),
        ((DAYS, 0, 25, [24] * 7 + [18, 14, 12]), []),
        ((DAYS, 0, 25, [24] * 6 + [40, 24, 24, 24]), []),
    ],
    ids=["grows again", "jumps inwards", "swings round", "is slowly covered", "is merged once"],
)
def test_a_track_is_cut_where_no_leaf_would_go_on_so(leaf, expected, turn):
    assert cuts(table(GROWING | {4: leaf}, turn)) == expected


@pytest.mark.parametrize("seed", range(3))
def test_true_tracks_are_left_whole(seed):
    truth = simulate.rosette(seed=seed).truth
    assert not cuts(truth.with_rows(truth.rows.with_columns(status=pl.lit("observed"))))


def test_a_covered_leaf_keeps_its_identity_unless_a_reviewer_says_otherwise():
    truth = table(GROWING | {4: COVERED})
    found = truth.with_rows(truth.rows.with_columns(track=None, status=None))
    assert phenomot.track(found).track_count == 4
    tracks = phenomot.track(found, subject="leaves")
    assert tracks.track_count == 5
    before, after = np.flatnonzero(truth.tracks == 4)[6:8]
    assert tracks.tracks[before] != tracks.tracks[after]
    joined = Hints(joined=np.array([[before, after]]))
    assert phenomot.track(found, subject="leaves", hints=joined).track_count == 4


def test_what_never_became_a_leaf_teaches_the_segmenter_what_is_none():
    algae = {4: (DAYS[:4], 135, 45, 12), 5: (DAYS[7:], 45, 14, 12)}
    truth = table(GROWING | algae | {6: (DAYS[7:], 315, 14, [12, 14, 17])})
    is_algae = np.isin(truth.tracks, list(algae))
    # The late algae and the young leaf are equally doubtful, and only their look differs.
    scores = np.select([truth.tracks > 4, truth.tracks == 4], [0.36, 0.42], 0.7)
    scores[(truth.tracks < 4) & (truth.frames < 3)] = 0.4
    looks = np.eye(7, dtype=np.float32)[truth.tracks] + np.eye(7)[0] * (1 - 2 * is_algae[:, None])
    found = Detections.from_xywh(truth.frames, truth.boxes, scores=scores, embeddings=looks)
    found = found.with_findings({PIXELS: {"detector": vision.LeafDetector.name}})
    rows = phenomot.track(found, subject="leaves").rows[: len(truth)]
    assert rows.filter(truth.tracks == 5)["reason"].str.contains("never grew").sum() == 3
    assert (rows.filter(truth.tracks == 6)["score"] > 0.36).all()
    assert rows.filter(~is_algae)["track"].null_count() == 0
