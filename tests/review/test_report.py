"""The report follows edits and new runs."""

import shutil

import polars as pl
import pytest
from bs4 import BeautifulSoup
from PIL import Image

import phenomot
from phenomot.corrections.queue import questions
from phenomot.experiment.edits import Review
from phenomot.report import write_report
from tests.review.scenes import Server, bouncing, lanes, tracked, write

TITLE = "Tray 7"


@pytest.fixture
def out(tmp_path):
    write_report(out := tracked(tmp_path, lanes()), title=TITLE, strips="none")
    return out


def text_of(folder):
    return BeautifulSoup((folder / "report.html").read_bytes(), "html.parser").get_text()


def test_every_report_on_a_sequence_follows_its_edits(out):
    write_report(out / "tray")
    assert "3 tracks" in text_of(out)
    with Server(out / "tray") as server:
        assert server.edit("delete_track", track=1)[0] == 200
    assert "2 tracks" in text_of(out)
    assert "2 tracks" in text_of(out / "tray")
    assert TITLE in text_of(out)


def test_it_lists_the_top_of_the_queue_and_nothing_that_was_answered(tmp_path):
    broken = [row for row in lanes(3, 90) if row[1] != 2 or not 20 < row[0] < 66]
    tables = [write(tmp_path / "a.csv", broken), write(tmp_path / "b.csv", bouncing())]
    phenomot.run(tables, out := tmp_path / "out", method="iou")

    def listed():
        page = BeautifulSoup(write_report(out).read_bytes(), "html.parser")
        table = page.find(string="Chance of an error").find_parent("table")
        return [list(row.stripped_strings)[:4] for row in table.select("tbody tr")]

    queue = pl.read_csv(Review(out).export("doubts"))
    columns = "sequence", "kind", "track", "from_frame", "to_frame"
    expected = [
        [name, kind.capitalize(), str(track), f"{first} to {last}"]
        for name, kind, track, first, last in queue.select(columns).head(6).iter_rows()
    ]
    assert listed() == expected
    assert {row[0] for row in expected} == {"a", "b"}
    review = Review(out)
    (doubt,) = review.doubts("a")[1]
    review.session("a").edit(questions.different, before=doubt.before, after=doubt.after)
    assert {row[0] for row in listed()} == {"b"}


def test_it_follows_a_new_run_only_if_that_changed_something(out, cli):
    table = out.parent / "tray.csv"
    assert "Renewed" not in cli("track", table, "-o", out).err
    assert "Renewed" in cli("track", write(table, lanes(5)), "-o", out).err
    assert "5 tracks" in text_of(out)
    assert TITLE in text_of(out)


def test_a_page_that_the_user_changed_is_kept(out, cli):
    page = out / "report.html"
    page.write_bytes(theirs := page.read_bytes() + b"<p>My own remark</p>")
    done = cli("track", write(out.parent / "tray.csv", lanes(5)), "-o", out)
    assert (done.code, page.read_bytes()) == (0, theirs)
    assert "older than the results" in done.err


def test_a_page_does_not_lose_its_crops_when_the_photos_have_moved(tmp_path, capfd):
    (photos := tmp_path / "tray/img1").mkdir(parents=True)
    for frame in range(1, 31):
        Image.new("RGB", (160, 160), "green").save(photos / f"{frame}.png")
    (tmp_path / "tray/det").mkdir()
    table, out = write(tmp_path / "tray/det/det.csv", lanes()), tmp_path / "out"
    (outcome,) = phenomot.run(table, out).outcomes
    before = write_report(out).read_bytes()
    with Server(out, "--media", shutil.move(photos, tmp_path / "moved")) as server:
        assert server.edit("delete_track", sequence=outcome.name, track=1)[0] == 200
    assert (out / "report.html").read_bytes() == before
    assert "would lack pictures" in capfd.readouterr().err
