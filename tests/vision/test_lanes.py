"""One video shared by time gives what reading it in order gives."""

import os
import threading

import av
import cv2
import numpy as np
import pytest

from phenomot import media, vision
from phenomot.vision import lanes
from phenomot.vision.detectors.base import Found
from phenomot.vision.self_training.footage import Footage
from tests.vision.frames import texture

FRAMES = 200


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path, floor = tmp_path_factory.mktemp("video") / "pan.mp4", texture(96 + FRAMES, 64) // 2
    with av.open(path, "w") as out:
        stream = out.add_stream("libx264", 25, {"g": "20", "bf": "2"}, width=96, height=64)
        for index in range(FRAMES):
            pixels = floor[:, index : index + 96].copy()
            cv2.circle(pixels, (20 + index % 50, 30), 6, (255, 255, 255), -1)
            out.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        out.mux(stream.encode())
    return path


class Brightest:
    """Finds the white disc, and gives as its class who did."""

    name = key = "brightest"

    def __call__(self, pixels):
        box = cv2.boundingRect((pixels.min(2) > 200).view(np.uint8))
        return Found(np.array([box], float), np.ones(1), [f"{os.getpid()} {threading.get_ident()}"])


@pytest.fixture(scope="module")
def in_order(video):
    return vision.detect(video, Brightest(), threads=8)  # too many for stretches of their own


def assert_same(shared, in_order):
    assert len(shared.found) == FRAMES
    assert shared.found.rows.drop("class").equals(in_order.found.rows.drop("class"))
    assert np.array_equal(shared.hints.camera, in_order.hints.camera, equal_nan=True)
    assert shared.found.rows["class"].n_unique() > 1


def test_threads_decode_stretches_of_their_own(video, in_order):
    assert_same(vision.detect(video, Brightest(), threads=2), in_order)


def test_dask_workers_share_one_video(video, in_order, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(lanes, "_SHORTEST_SENT", 30)
    options = {"threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        assert_same(client.submit(vision.detect, video, Brightest()).result(), in_order)
        assert cluster.scheduler.task_prefixes["lambda"].state_counts["memory"] > 3


def test_samples_do_not_keep_step_with_a_loop(tmp_path):
    with av.open(tmp_path / "loop.mp4", "w") as out:
        stream = out.add_stream(
            "libx264", 25, {"g": "10", "sc_threshold": "0"}, width=96, height=64
        )
        for index in range(300):
            pixels = np.full((64, 96, 3), 200, np.uint8)
            cv2.circle(pixels, (8 + index % 10 * 9, 30), 4, (0, 0, 0), -1)
            out.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        out.mux(stream.encode())
    with media.open_frames(tmp_path / "loop.mp4") as frames:
        assert Footage.of(frames).plates[0].pixels.min() > 150


def test_an_interruption_stops_all_lanes_and_keeps_their_work(video, tmp_path):
    def interrupt(done, _):
        if done == 60:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        vision.detect(video, Brightest(), cache=tmp_path, threads=2, progress=interrupt)
    rest = vision.detect(video, Brightest(), cache=tmp_path, threads=2)
    assert rest.notes["work"]["detected"] == FRAMES - 60
