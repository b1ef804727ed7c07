import av
import cv2
import numpy as np
import pytest

from phenomot import media
from phenomot.media import decoding
from phenomot.vision.resize import grey_within, resized, shrunk

COLOURS = np.random.default_rng(0).integers(20, 235, (3, 4, 3), np.uint8)
PIXELS = cv2.resize(COLOURS, (200, 120))


@pytest.mark.parametrize("layout", ["yuv420p", "yuvj422p", "yuv444p", "nv12"])
@pytest.mark.parametrize("colourspace", [1, 5], ids=["BT.709", "BT.601"])
@pytest.mark.parametrize("crop", [(0, 0, 200, 120), (31, 17, 120, 200)])
def test_a_small_copy_from_planes_has_the_colours_of_the_whole(layout, colourspace, crop):
    frame = av.VideoFrame.from_ndarray(PIXELS).reformat(format=layout)
    frame.colorspace = colourspace
    picture = decoding.planar_picture(frame).cut(crop)
    assert picture.planes is not None and picture.size == picture.pixels.shape[1::-1]
    assert np.abs(shrunk(picture, (50, 30)) - 1.0 * resized(picture.pixels, (50, 30))).mean() < 2


@pytest.mark.parametrize("rotation", [None, 90, 180, -90])
def test_planes_are_turned_upright(write_video, rotation):
    with media.open_frames(write_video("a.mp4", 12, rotation=rotation)) as frames:
        picture = frames.picture(10)
    plain, size = media.Picture.of(picture.pixels), tuple(side // 2 for side in picture.size)
    assert picture.size == plain.size
    assert np.abs(shrunk(picture, size) - 1.0 * shrunk(plain, size)).mean() < 4
    assert np.abs(grey_within(picture, 32) - 1.0 * grey_within(plain, 32)).mean() < 3


@pytest.mark.parametrize(
    ("seconds", "flaw", "taken"), [(0.0, 0, True), (0.0, 1, False), (99.0, 0, False)]
)
def test_a_device_must_be_quicker_and_exact(write_video, monkeypatch, seconds, flaw, taken):
    path, trial = write_video("a.mp4"), decoding._trial

    def with_device(path, device):
        usual, planes = trial(path, None)
        return (seconds, [plane + flaw for plane in planes]) if device else (usual, planes)

    monkeypatch.setattr(decoding, "_trial", with_device)
    monkeypatch.setattr(decoding, "hwdevices_available", lambda: ["cuda"])
    assert (decoding.accelerator(path, "h264") is not None) == taken


def test_the_frames_are_the_same_with_whatever_device_this_machine_has(write_video, monkeypatch):
    usual = [pixels for _, pixels in media.open_frames(write_video("a.mp4")).stream()]
    monkeypatch.setattr("phenomot.media.video._WORTH_A_DEVICE", 1)
    with media.open_frames(write_video("b.mp4")) as frames:
        assert np.array_equal([one for _, one in frames.stream()], usual)
