"""Real animals, against what other trackers measured."""

import polars as pl
import pytest

import phenomot
from benchmarks.traits import beside_idtracker
from phenomot.traits import measure
from tests.shared import shared


def tracked(video, population, out):
    phenomot.run(shared(video), out, population=population, workers=1)
    return phenomot.open_results(out)[0].tracks()


def test_a_mouses_tail_adds_no_path_and_its_rests_have_little(tmp_path):
    traits = measure(tracked("footage/mouse-open-field/clip.mp4", 1, tmp_path), "animals")
    assert traits.objects["path_length_px"].item() == pytest.approx(370, rel=0.1)
    assert traits.tables["bouts"].filter(~pl.col("active"))["path_length_px"].sum() < 37
    assert 0.5 < traits.objects["active_share"].item() < 0.85


def test_fish_are_where_idtracker_has_them(tmp_path):
    reference = pl.read_csv(shared("data/eight-fish/idtrackerai-output.csv"))
    away, paths = beside_idtracker(
        tracked("data/eight-fish/eight-fish.mp4", 8, tmp_path), reference
    )
    assert away.median() < 3
    assert paths.to_list() == pytest.approx([1] * 8, rel=0.03)


def test_flies_that_the_camera_follows_have_paths_over_the_floor(tmp_path):
    tracks = tracked("footage/flies-pair-moving-floor/clip.mp4", 2, tmp_path)
    (result,) = phenomot.open_results(tmp_path)
    assert not any("still" in line for line in result.record["summary"])
    assert phenomot.measure(tracks).sequence["camera"].item() == "measured"
    # Neither fly gets 200 px from its start within the frame.
    assert result.table("objects")["displacement_px"].min() > 300
