"""Single steps of `auto`: each scene here goes wrong without its step."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenomot.data import Clock, Detections, Facts, Hints, masks
from phenomot.simulate.varied import experiment
from phenomot.tracking import auto
from phenomot.tracking.auto import tracker
from phenomot.tracking.auto.linking import cascade
from phenomot.tracking.auto.model import appearance
from phenomot.tracking.auto.motion.homography import (
    area_scale,
    motion_between,
    motion_into,
    warp_point,
)
from phenomot.tracking.auto.networks.mlp import load_mlp
from phenomot.tracking.auto.records import FRAME
from phenomot.tracking.auto.refine import proposals
from phenomot.tracking.auto.scene import build_scene
from phenomot.tracking.auto.tracklets import TAIL, tracklet_ends
from tests.tracking.scenes import identities, one_each, scene
from train_auto.__main__ import stages


def nothing(*_):
    return None


def no_pairs(*_):
    return np.zeros((0, 2), int)


@given(st.integers(0, 10**6), st.sampled_from([5, 63, 64, 700]), st.sampled_from([0, 1, 500]))
def test_neighbours_are_the_nearest_in_any_crowd(seed, count, height):
    random = np.random.default_rng(seed)
    x, y = random.uniform(0, 5000, 2 * count), random.exponential(height, 2 * count)
    boxes = np.column_stack([x, y, np.full((2 * count, 2), 0.01)])
    rows = build_scene(Detections.from_xywh(np.repeat([1, 2], count), boxes)).rows
    apart = abs(rows["centre"][:, None] - rows["centre"])
    apart[(rows["frame"][:, None] != rows["frame"]) | np.eye(len(rows), dtype=bool)] = np.inf
    nearest = np.take_along_axis(apart, rows["neighbours"], axis=1)
    assert nearest == pytest.approx(np.sort(apart)[:, : nearest.shape[1]])


@given(st.integers(0, 10**6))
def test_homographies_compose_and_are_undone(seed):
    random, frames = np.random.default_rng(seed), np.zeros(5, FRAME)
    for name, spread in (("rotation", 0.1), ("shear", 0.05), ("shift", 50), ("perspective", 5e-5)):
        frames[name] = random.normal(0, spread, (5, 2)) @ [1, 1j] + (name == "rotation")
    frames["motion_count"], frames = np.arange(5), frames.view(np.recarray)
    start = end = complex(*random.uniform(0, 500, 2))
    for frame in frames[1:]:
        end = warp_point(motion_into(frame), end)
    whole = motion_between(frames, 0, 4)
    assert warp_point(whole, start) == pytest.approx(end)
    assert warp_point(motion_between(frames, 4, 0), end) == pytest.approx(start)
    right, down = (warp_point(whole, start + step) - end for step in (1e-3, 1e-3j))
    assert area_scale(whole, start) == pytest.approx((right.conjugate() * down).imag * 1e6, 1e-3)


def panned():
    """A wide camera turns quickly away from a row of fruit, and slowly back past its start."""
    random = np.random.default_rng(0)
    bearings, heights = np.linspace(-1.2, 1.5, 70), random.uniform(-0.25, 0.25, 70)
    bearings, sides = bearings + random.normal(0, 0.01, 70), random.uniform(14, 24, (70, 2))
    yaws = np.concatenate([[0, 0.05], np.linspace(0.2, 0.8, 4), np.linspace(0.7, -0.5, 13)])
    angles = bearings - yaws[:, None]
    frames, who = np.nonzero(np.abs(angles) < 0.66)
    zoom = 1 / np.cos(angles[frames, who])
    x, y = 1000 + 1250 * np.tan(angles[frames, who]), 500 + 1250 * heights[who] * zoom
    centres, sides = np.column_stack([x, y]), sides[who] * zoom[:, None]
    boxes = np.hstack([centres - sides / 2 + random.normal(0, 0.7, centres.shape), sides])
    facts, clock = Facts(size=(2000, 1000)), Clock(np.arange(len(yaws)))
    detections = Detections.from_xywh(frames, boxes, facts=facts, clock=clock)
    return detections.with_rows(detections.rows.with_columns(who=who))


def test_a_camera_that_turns_back_finds_its_fruit_again(monkeypatch):
    tracks = auto.track(panned())
    assert one_each(tracks)
    assert tracks.found["own_step_px"] < 1.5  # the boxes' noise alone gives 1.2
    monkeypatch.setattr(cascade, "refit_homographies", nothing)
    assert auto.track(panned()).found["own_step_px"] > 5


def slid():
    """Two fish cross. While they overlap there is one box, which slides from one to the other."""
    frames, random = np.arange(160), np.random.default_rng(0)
    first, second = (
        np.column_stack([2.0 * frames, 300 + way * 1.2 * (frames - 80)]) for way in (1, -1)
    )
    share = np.clip((frames - 72) / 16, 0, 1)[:, None]
    paths = [first * (1 - share) + second * share, np.where(frames[:, None] < 80, second, first)]
    seen = [np.ones(160, bool), np.abs(frames - 80) > 8]
    for k in range(4):
        turn = frames / 40 + k
        paths.append(np.column_stack([80 * np.cos(turn) + 300 * k, 800 + 80 * np.sin(turn)]))
        seen.append(seen[0])
    noisy = (np.column_stack([frames, path + random.normal(0, 0.4, path.shape)]) for path in paths)
    return scene(*(path[shown] for path, shown in zip(noisy, seen, strict=True)), size=50)


def goes_straight(tracks):
    ends = tracks.rows.filter(pl.col("y") < 600, pl.col("frame").is_in([0, 159])).sort("frame", "y")
    return ends["track"][0] == ends["track"][3]


def test_a_box_that_slides_to_another_fish_does_not_take_the_identity_along(monkeypatch):
    assert goes_straight(auto.track(slid()))
    monkeypatch.setattr(tracker, "fix_id_switches", nothing)
    assert not goes_straight(auto.track(slid()))


def test_an_encounter_that_a_reviewer_has_settled_stays_as_it_is():
    assert not goes_straight(auto.track(slid(), hints=Hints(joined=np.array([[80, 81]]))))


def test_two_boxes_for_a_moment_do_not_break_a_track(monkeypatch):
    others = [[(f, 2 * f, y) for f in range(80)] for y in (200, 300)]
    detections = scene(
        [(f, 2 * f, 100) for f in range(42)], [(f, 2 * f, 101) for f in range(40, 80)], *others
    )
    tracks = auto.track(detections)
    assert identities(tracks)[0] - {None} == identities(tracks)[1] - {None}
    assert tracks.rows["reason"].str.contains("second box").sum() == 2
    monkeypatch.setattr(proposals, "handovers", no_pairs)
    assert one_each(auto.track(detections))


def test_a_second_box_takes_over_although_the_first_wanders_off(monkeypatch):
    others = [[(f, 2 * f, y) for f in range(300)] for y in (300, 400)]
    wandering = [(f, 2 * f, 100 - 0.25 * max(f - 140, 0) ** 2) for f in range(155)]
    detections = scene(wandering, [(f, 2 * f, 102) for f in range(140, 300)], *others)
    tracks = auto.track(detections)
    assert identities(tracks)[0] - {None} == identities(tracks)[1] - {None}
    monkeypatch.setattr(proposals, "handovers", no_pairs)
    assert one_each(auto.track(detections))


def test_a_track_that_starts_says_how_likely_it_is_a_sequel():
    starts = []
    for trial in (trial for seed in range(12) for trial in experiment(seed, 1500)):
        rows = auto.track(trial.detections).rows.head(len(trial.origins))
        rows = rows.with_columns(origin=trial.origins).filter(pl.col("origin") > 0)
        was_tracked = pl.col("frame").filter(pl.col("track").is_not_null()).min().over("origin")
        starts.append(rows.select("_sequel", again=pl.col("frame") > was_tracked).drop_nulls())
    means = dict(pl.concat(starts).group_by("again").mean().rows())
    assert means[True] > 3 * means[False] > 0


def test_a_shared_motion_that_has_run_wild_leaves_every_end_finite():
    laid = build_scene(scene([(f, f, 100) for f in range(40)]))
    laid.frames["motion_count"], laid.frames["rotation"] = np.arange(40), 30
    (end,) = tracklet_ends(laid, np.array([39]), TAIL)
    assert np.isfinite(end["far_velocity"])


def test_simulated_leaves_are_grown_over_and_come_out_again():
    tracks = pl.concat(
        trial.truth.rows.with_columns(plant=n) for n, trial in enumerate(experiment(5, 1500))
    )
    assert tracks.select(pl.col("frame").diff().over("plant", "track").max()).item() > 2


@pytest.mark.parametrize("gap", [1, 3, 8])
def test_a_gap_in_an_exact_path_is_filled(gap):
    paths = [[(f, 2 * f, 40 * k) for f in range(40) if k or not 10 <= f < 10 + gap] for k in (0, 1)]
    filled = auto.track(scene(*paths)).rows.filter(status="filled")
    assert filled["x"].to_list() == pytest.approx(2 * np.arange(10, 10 + gap), abs=0.5)


def test_a_box_that_flips_between_two_sizes_is_one_object(monkeypatch):
    detections = scene(*([(f, 100 * k + f, 100) for f in range(14)] for k in range(4)), size=40)
    flipped = (pl.col("who") == 0) & pl.col("frame").is_in([3, 4, 6, 8, 9])
    detections = detections.with_rows(
        detections.rows.with_columns(width=pl.when(flipped).then(12.0).otherwise("width"))
    )
    assert one_each(auto.track(detections))
    monkeypatch.setattr(tracker, "merge_interleaved", nothing)
    assert not one_each(auto.track(detections))


def test_short_sequences_give_the_same_together_as_one_by_one():
    sequences = [trial.detections for seed in range(60) for trial in experiment(seed, 300)]
    pooled = zip(sequences, auto.pool(sequences), auto.track_pooled(sequences), strict=True)
    compared = 0
    for detections, calibration, together in pooled:
        assert (calibration is None) == (together is None)
        if calibration:
            alone, compared = auto.track(detections, calibration=calibration), compared + 1
            assert together.rows.equals(alone.rows)
            assert together.found == alone.found
    assert compared > 40


def test_the_shipped_networks_fit_the_samples_that_train_them():
    inputs = {name: samples[0].features.shape[1] for name, samples in stages(range(1), None)}
    assert inputs == {name: len(load_mlp(name).layers[0]) - 1 for name in inputs}
    assert len(inputs) == 5


@given(st.integers(0, 1000))
def test_compiled_mask_overlap_is_that_of_coco(seed):
    rng = np.random.default_rng(seed)
    texts = [masks.encode(rng.random((7, 9)) < share) for share in rng.uniform(0.3, 1, 5)]
    spans, bounds = masks.column_spans([*texts, None])
    pairs = np.indices((6, 6)).reshape(2, -1)
    got = appearance._span_ious(np.ascontiguousarray(spans), bounds, pairs).reshape(6, 6)
    assert got[:5, :5] == pytest.approx(masks.overlaps(texts, texts))
    assert np.isnan([got[5], got[:, 5]]).all()
