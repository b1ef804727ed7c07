"""`phenomot measure` keeps the identities that it is given."""

import numpy as np
import polars as pl
import pytest

import phenomot
from phenomot import formats
from phenomot.corrections.queue import questions
from phenomot.drawing.overlay import GROUND, Overlay, Viewport
from phenomot.experiment.edits import Review
from phenomot.review import views
from tests.formats.trackers import deeplabcut, poses, table

STEPS = 3 * np.arange(60)
# Two animals in lanes of their own, which the file swaps at frame 30.
LANES = [poses(100 + STEPS + 100j), poses(100 + STEPS + 220j)]
SWAPPED = {name: np.vstack([LANES[i][:30], LANES[1 - i][30:]]) for i, name in enumerate("ab")}


def save(folder, text, name="tank.csv"):
    (folder / name).write_text(text)
    return folder / name


def test_identities_are_kept_by_measure_and_set_aside_aloud_by_track(cli, tmp_path):
    rows = [
        [f, n, 10 + 2 * f, 50 * (1 + ((f < 20) == (n == 7)))] for f in range(40) for n in (7, 0)
    ]
    path = save(tmp_path, table("frame,track,x,y", rows))
    done = cli("measure", path, "-o", tmp_path / "kept", "--fps", 10, "--mm-per-pixel", 2)
    assert (done.code, "1 measured" in done.out) == (0, True)
    (result,) = phenomot.open_results(tmp_path / "kept")
    assert result.tracks().rows.select("frame", "track", "x", "y").rows() == list(map(tuple, rows))
    assert "mean_speed_mm_per_s" in result.table("objects").columns
    assert (
        "1 unchanged"
        in cli("measure", tmp_path / "kept/experiment.json", "-o", tmp_path / "kept").out
    )
    done = cli("track", path, "-o", tmp_path / "new")
    assert "set aside" in done.out and "phenomot measure" in done.out
    files = [sorted(p.name for p in (tmp_path / out / "tank").iterdir()) for out in ("kept", "new")]
    assert files[0] == files[1]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("frame,x,y\n1,5,5\n1,9,9\n", "has no identities to keep"),
        ("frame,id,x,y\n1,3,5,5\n1,3,9,9\n", "track 3 is in frame 1 twice"),
    ],
)
def test_what_has_no_identities_to_keep_is_refused(cli, tmp_path, text, said):
    done = cli("measure", save(tmp_path, text), "-o", tmp_path / "out")
    assert (done.code, said in done.err, "phenomot track" in done.err) == (1, True, True)


def test_our_own_tracks_keep_their_filled_and_rejected_rows(tmp_path):
    frames = [*range(20), *range(22, 40), 5]
    boxes = [[2 * f, 10, 20, 20] for f in frames[:-1]] + [[300, 300, 0, 0]]
    tracks = phenomot.track(phenomot.Detections.from_xywh(frames, boxes))
    assert {*tracks.rows["status"]} == {"observed", "filled", "rejected"}
    formats.write(tracks, tmp_path / "a.csv")
    again = phenomot.track(formats.read(tmp_path / "a.csv"), "given")
    kept = [one.rows.select("frame", "track", "status").sort(pl.all()) for one in (tracks, again)]
    assert kept[0].equals(kept[1])


def test_the_review_finds_the_other_trackers_swap_and_its_poses_come_out_mended(cli, tmp_path):
    path, out = save(tmp_path, deeplabcut(SWAPPED)), tmp_path / "out"
    assert cli("measure", path, "-o", out, "--subject", "animals").code == 0
    review = Review(out)
    ranker, (doubt, *_) = review.doubts("tank")
    session = review.session("tank")
    assert (doubt.kind, session.tracks.step[doubt.after]) == ("swap", 30)
    assert views.frame(session, 0)["boxes"][0]["parts"] == LANES[0][0, :, :2].tolist()
    rival = questions.choices(ranker, doubt)[1]
    session.edit(questions.same, before=doubt.before, after=rival)
    review.save()
    for name in ("first.csv", "again.csv"):  # The answer outlasts a new run.
        assert cli("convert", out, tmp_path / name, "--to", "deeplabcut").code == 0
        mended = np.loadtxt(tmp_path / name, delimiter=",", skiprows=4)[:, 1:]
        assert mended.reshape(60, 2, 5, 3) == pytest.approx(np.stack(LANES, axis=1))
        assert cli("measure", path, "-o", out, "--subject", "animals", "--fps", 5).code == 0
    assert cli("report", out).code == 0
    assert "were those of the input files" in (out / "report.html").read_text()


def test_an_overlay_shows_the_parts_that_were_seen(tmp_path):
    values = poses(np.full(2, 200 + 100j))
    values[1, 4, 2] = 0.1
    tracks = phenomot.track(formats.read(save(tmp_path, deeplabcut(values))), "given")
    overlay = Overlay(tracks, Viewport((300, 200), 1.0))
    assert [tuple(overlay.draw(i)[100, 110]) == GROUND for i in (0, 1)] == [False, True]


def test_measure_in_python_takes_rate_and_scale():
    tracks = phenomot.Detections.from_points(
        range(30), np.outer(range(30), [3, 4]), tracks=[1] * 30
    )
    for rate in ({"fps": 10}, {"interval": "100ms"}):
        objects = phenomot.measure(tracks, "animals", mm_per_pixel=2, **rate).tables["objects"]
        assert objects["mean_speed_mm_per_s"].item() == pytest.approx(100, abs=0.01)
