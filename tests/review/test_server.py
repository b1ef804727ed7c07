"""The command and its server, each test talking only to a server that it started."""

import io
import socket
import threading
from http.client import HTTPException

import av
import numpy as np
import polars as pl
import pytest
from PIL import Image

import phenomot
from phenomot.experiment.edits import Review
from phenomot.review.api import Api
from tests.review.scenes import Server, bouncing, files, lanes, tracked


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tracked(tmp_path_factory.mktemp("served"), lanes())) as server:
        yield server


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Host": "127.0.0.1.elsewhere.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_another_page_can_neither_read_nor_edit(server, headers):
    state = server.get("state", name="tray")
    edit = {
        "name": "tray",
        "revision": state["revision"],
        "action": "delete_track",
        "given": {"track": 1},
    }
    assert server.request("/api/state?name=tray", headers=headers)[0] == 403
    assert server.request("/api/edit", edit, headers)[0] == 403
    assert server.request("/api/edit", edit, {"Content-Type": "text/plain"})[0] == 403
    assert server.get("state", name="tray")["edits"] == state["edits"]


def test_only_the_page_and_this_runs_sequences_are_served(server):
    assert server.request("/main.js", headers={"Origin": server.url})[0] == 200
    for path in ("/../api.py", "/%2e%2e/api.py", "/tray/tracks.csv", "/api/_session?name=tray"):
        assert server.request(path)[0] == 404
    status, answer = server.request("/api/state?name=../out/tray")
    assert (status, "has no sequence" in answer["error"]) == (400, True)


@pytest.mark.parametrize(
    ("action", "given", "message"),
    [
        ("swap", {"track": 1, "other": 99, "step": 3}, "There is no track 99"),
        ("split", {"track": 1, "step": 999}, "has 30 frames"),
        ("delete", {"row": -1}, "no such box"),
        ("draw", {"step": 1, "box": [1, 2, 3]}, "box"),
        ("draw", {"step": 1, "box": [1, 2, float("nan"), 4]}, "finite"),
        ("draw", {"step": 1, "box": [1, 2, 0, 4]}, "needs a width"),
        ("shred", {}, "Choose from: swap"),
    ],
)
def test_a_bad_edit_is_refused_with_its_cause(server, action, given, message):
    revision = server.get("state", name="tray")["revision"]
    status, answer = server.edit(action, **given)
    assert (status, message in answer["error"]) == (400, True), answer
    assert server.get("state", name="tray")["revision"] == revision


def test_a_kill_among_edits_loses_none_that_was_confirmed(tmp_path):
    out, confirmed = tracked(tmp_path, lanes()), []
    with Server(out) as server, pytest.raises((OSError, HTTPException)):
        while True:
            box = [200 + 10 * len(confirmed), 5, 8, 8]
            assert server.edit("draw", step=3, box=box)[0] == 200
            confirmed.append(box[0])
            if len(confirmed) == 5:
                threading.Timer(0.03, server.process.kill).start()
    drawn = phenomot.open_results(out)[0].tracks().rows.filter(status="edited")["x"].to_list()
    assert drawn[: len(confirmed)] == confirmed
    assert len(drawn) <= len(confirmed) + 1


def test_the_frame_shown_after_any_seek_is_the_one_that_was_tracked(tmp_path):
    with av.open(tmp_path / "tray.mp4", "w") as video:
        stream = video.add_stream("libx264", 25, {"g": "12", "bf": "2"}, width=160, height=128)
        for frame in range(1, 31):
            pixels = np.zeros((128, 160, 3), np.uint8)
            pixels[10:30, 10 + 2 * frame : 30 + 2 * frame] = 255
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        video.mux(stream.encode())
    out = tracked(tmp_path, lanes(1))
    with Server(out) as server:
        for step in (25, 3, 13, 12, 11, 29, 0, 1):
            picture = np.array(
                Image.open(io.BytesIO(server.get("picture", name="tray", step=step)))
            )
            (one,) = server.get("frame", name="tray", step=step)["boxes"]
            assert np.flatnonzero(picture[20, :, 0] > 128)[0] == one["box"][0] == 12 + 2 * step

    (tmp_path / "moved").mkdir()
    (tmp_path / "tray.mp4").rename(tmp_path / "moved/tray.mp4")
    notice = Api(Review(out)).sequence("tray")["notice"]
    assert f"no longer at {tmp_path / 'tray.mp4'}" in notice
    assert "--media" in notice
    assert Api(Review(out, tmp_path / "moved")).sequence("tray")["pictures"]


def test_a_port_in_use_and_a_wrong_folder_get_one_line(tmp_path, cli):
    out = tracked(tmp_path, lanes())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = cli("review", out, "--port", port, "--no-browser")
    assert (done.code, done.out) == (1, "")
    assert f"Port {port} is in use" in done.err
    assert "phenomot label" in cli("review", tmp_path).err


def test_the_queue_and_the_truth_are_exported_without_changing_the_results(tmp_path, cli):
    out = tracked(tmp_path, bouncing())
    before = files(out)
    done = cli(
        "review", out, "--export-doubts", tmp_path / "q.csv", "--export-truth", tmp_path / "truth"
    )
    assert done.code == 0
    first = pl.read_csv(tmp_path / "q.csv").row(0, named=True)
    assert (first["rank"], first["kind"], first["to_frame"]) == (1, "swap", 22)
    truth = phenomot.read(tmp_path / "truth/tray/gt/gt.txt")
    assert phenomot.evaluate(truth, phenomot.read(out / "tray/tracks.txt")).HOTA == 100
    assert files(out) == before


def test_a_sequence_with_no_detections_opens(tmp_path):
    api = Api(Review(tracked(tmp_path, [])))
    assert api.sequence("tray")["state"]["tracks"] == []
    assert api.queue("tray")["doubts"] == []
