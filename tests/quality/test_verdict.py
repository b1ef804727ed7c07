import json

import cv2
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import phenomot
from phenomot import Detections, Facts, quality
from phenomot.corrections import actions
from phenomot.experiment import Result
from phenomot.experiment.edits import Review
from phenomot.experiment.settings import GIVEN
from phenomot.quality.assessment import SIGNS
from phenomot.quality.model import NoisyOr
from phenomot.quality.signs import KINDS, Evidence
from phenomot.report import write_report
from phenomot.vision import Cache, Found, second_look
from phenomot.vision.cross_check import mirrored_look
from tests.cli.conftest import cli  # noqa: F401
from tests.experiment.scenes import walkers
from tests.report.experiments import page_of
from train_quality import damage, scenes
from train_quality.fit import Case, fit

FRAMES = 16


def verdict_on(tracks, frames=None):
    if frames:
        tracks = tracks.with_findings({quality.SECOND_LOOK: second_look(tracks, frames)})
    return quality.assess(tracks, {"sequence": pl.DataFrame({"subject": ["any"]})})


def two_animals():
    steps = np.arange(FRAMES)
    boxes = [(20 + 12 * step, y, 24, 14) for y in (30, 110) for step in steps]
    return Detections.from_xywh(
        np.tile(steps + 1, 2), boxes, tracks=np.repeat([1, 2], FRAMES), facts=Facts(size=(256, 160))
    )


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, animals = tmp_path_factory.mktemp("photos"), two_animals()
    for frame in range(1, FRAMES + 1):
        picture = np.full((160, 256, 3), 200, np.uint8)
        for centre in animals.centres[animals.frames == frame]:
            cv2.ellipse(picture, (centre, (24, 14), 0), (40, 30, 20), cv2.FILLED)
        Image.fromarray(picture).save(folder / f"{frame}.png")
    return folder


def test_a_missed_animal_is_told_everywhere_and_ringed(photos, tmp_path, cli):  # noqa: F811
    one = two_animals().with_facts(media=str(photos))
    phenomot.write(one.filter(one.tracks == 1), tmp_path / "pair.parquet")
    options = ["-o", out := tmp_path / "out", "--subject", "animals", "--pixels"]
    done = cli("track", tmp_path / "pair.parquet", *options)
    record, picture = json.loads((out / "pair/run.json").read_bytes()), out / "pair/check.jpg"
    assert record["quality"] == "check" and "50% of what moves" in record["quality_reasons"]
    assert f"Quality: check. {record['quality_reasons']}" in done.out and str(picture) in done.out
    for table in ("pair/sequence.csv", "tables/sequences.csv"):
        row = pl.read_csv(out / table).row(0, named=True)
        assert all(
            row[key] == record[key] for key in ("quality", "quality_reasons", "quality_advice")
        )
    lower_half = np.asarray(Image.open(picture))[250:390, :640]
    assert (lower_half.min(axis=2) > 240).sum() > 50  # the ring
    top = page_of(write_report(out)).select_one("#quality")
    assert record["quality_reasons"] in top.get_text() and top.img["src"].startswith(
        "data:image/jpeg"
    )


def test_a_spot_is_settled_by_a_box_or_an_ignored_region(photos):
    both = two_animals().with_setup(subject="animals")
    one = both.filter(both.tracks == 1)
    with phenomot.media.open_frames(photos) as frames:
        assert verdict_on(both, frames).quality == "good"
        look = {quality.SECOND_LOOK: second_look(one, frames)}
        assert not any(second_look(one, frames, (0, 0, 256, 80))["missing"].values())
    assert verdict_on(one.with_findings(look)).quality == "check"
    assert verdict_on(both.with_findings(look)).quality == "good"
    regions = {
        "format_version": 1,
        "regions": [{"name": "next", "kind": "ignore", "box": [0, 80, 256, 80]}],
    }
    assert verdict_on(one.with_findings(look).with_setup(regions=regions)).quality == "good"


def test_the_verdict_follows_the_review(tmp_path):
    whole = two_animals()
    broken = whole.with_rows(
        whole.rows.with_columns(pl.col("track") + ((pl.col("frame") > 8) & (pl.col("track") == 2)))
    )
    phenomot.write(broken, tmp_path / "pair.parquet")
    phenomot.run(tmp_path / "pair.parquet", tmp_path / "out", subject="animals", method=GIVEN)
    folder = tmp_path / "out/pair"
    assert "beyond the number that is in view" in Result.open(folder).verdict.reasons
    review = Review(tmp_path / "out")
    review.session("pair").edit(actions.merge, track=2, other=3)
    review.save()
    assert Result.open(folder).verdict == quality.Verdict("good")
    assert pl.read_csv(tmp_path / "out/tables/sequences.csv")["quality"].to_list() == ["good"]


@pytest.mark.parametrize("make", [scenes.animals, scenes.plants, scenes.leaves])
def test_sound_runs_are_good_and_damaged_ones_are_not(make):
    (run,), rng = make(1001), np.random.default_rng(0)  # a scene that took no part in the fit
    assert verdict_on(run.tracks, run.frames).quality == "good"
    for way in (damage.lose, damage.lose_small, damage.fragment, damage.wrong_subject):
        if way is not damage.fragment or len(run.tracks.clock) > 1:
            verdict = verdict_on(way(run.tracks.tracked(), 0.6, rng), run.frames)
            assert verdict.quality != "good" and verdict.reasons and verdict.advice, way.__name__


def test_a_detector_that_disagrees_with_itself_in_a_mirror_is_doubted(photos):
    class OnlyOnTheLeft:
        name = key = "left"

        def __call__(self, pixels):
            stats = cv2.connectedComponentsWithStats((pixels[..., 0] < 100).view(np.uint8))[2][1:]
            boxes = stats[stats[:, 0] < self.limit, :4].astype(float)
            return Found(boxes, np.ones(len(boxes)))

    sizes = []
    for OnlyOnTheLeft.limit in (256, 20):
        with phenomot.media.open_frames(photos) as frames, Cache() as cache:
            look = {"mirrored": mirrored_look(OnlyOnTheLeft(), frames, cache)}
        sizes.append(Evidence(two_animals().with_findings({quality.SECOND_LOOK: look})).signs())
    assert [signs["mirrored"] for signs in sizes] == [0, 1]


def test_what_the_user_deleted_is_not_held_against_the_run():
    tracks = phenomot.track(walkers())
    gone = pl.col("track") > 1

    def rejected(reason):
        rows = tracks.rows.with_columns(
            track=pl.when(~gone).then("track"), reason=pl.when(gone).then(pl.lit(reason))
        )
        return Evidence(tracks.with_rows(rows)).signs()["rejected"]

    assert (rejected("too weak"), rejected("deleted in review")) == (0.75, 0)


@settings(max_examples=40, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from(["animals", "general", "fruit", "leaves", "plants"]))
def test_any_tracks_have_signs_that_are_shares(photos, seed, subject):
    rng = np.random.default_rng(seed)
    count, frames = int(rng.integers(1, 30)), int(rng.integers(1, FRAMES + 1))
    boxes = rng.uniform(-40, 300, (count, 4)) * [1, 1, *[rng.choice([0.002, 0.1, 2])] * 2]
    boxes[:, 2:] = np.abs(boxes[:, 2:]) + 0.01
    pairs = rng.permutation(frames * 30)[:count]
    tracks = Detections.from_xywh(pairs % frames + 1, boxes, tracks=pairs // frames % 30)
    tracks = tracks.with_facts(media=str(photos)).with_setup(subject=subject)
    with phenomot.media.frames_of(tracks) as pictures:
        tracks = tracks.with_findings({quality.SECOND_LOOK: second_look(tracks, pictures)})
    json.dumps(tracks.found, allow_nan=False)
    assert all(0 <= size <= 1 for size in Evidence(tracks).signs().values())


def test_the_fit_finds_where_a_sign_turns_and_the_shipped_model_knows_every_sign():
    sizes = np.random.default_rng(0).uniform(0, 0.5, 200)
    cases = [Case({"surplus": size}, "closed", "", size > 0.1, size > 0.4, False) for size in sizes]
    assert fit(cases)["wrong"].midpoints["surplus"]["closed"] == pytest.approx(0.1, abs=0.015)
    for name in ("wrong", "far off"):
        midpoints = NoisyOr.shipped(name).midpoints
        assert {(sign, kind) for sign in midpoints for kind in midpoints[sign]} == {
            (s, k) for s in SIGNS for k in KINDS
        }
