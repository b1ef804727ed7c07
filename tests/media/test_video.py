from fractions import Fraction

import av
import numpy as np
import pytest

from phenomot import media
from phenomot.data import Clock, Detections, Facts
from phenomot.errors import InputError, PhenomotWarning
from tests.media.h264 import field_coded

pytestmark = pytest.mark.filterwarnings("error::phenomot.errors.PhenomotWarning")


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.avi", "libx264"),
        ("a.avi", "mjpeg"),
        ("a.avi", "mpeg4"),
        ("a.mts", "libx264"),
        ("a.mpg", "mpeg2video"),
        ("a.h264", "libx264"),
    ],
)
def test_a_seek_gives_the_frame_that_reading_in_order_gives(write_video, number_of, name, codec):
    with media.open_frames(write_video(name, codec=codec)) as frames:
        in_order = [pixels for _, pixels in frames.stream()]
        assert [number_of(pixels) for pixels in in_order] == list(range(50))
        assert frames.clock.seconds == pytest.approx(np.arange(50) / 25)
        for index in [*np.random.default_rng(0).permutation(50), 49, 49, 0, 0]:
            assert np.array_equal(frames.read(index), in_order[index])


def test_uneven_frames_keep_their_own_times(write_video, number_of):
    frames = media.open_frames(write_video("a.mkv", stamps=[0, 33, 66, 500]))
    assert frames.clock.frames.tolist() == [1, 2, 3, 4]
    assert frames.clock.seconds == pytest.approx([0, 0.033, 0.066, 0.5])
    assert number_of(frames.read(3)) == 3


@pytest.mark.parametrize(
    ("name", "codec", "muxing"),
    [
        ("a.mp4", "libx264", {"movflags": "faststart"}),
        ("a.mkv", "libx264", None),
        ("a.avi", "mjpeg", None),
    ],
)
def test_a_cut_off_video_keeps_what_was_read(write_video, number_of, name, codec, muxing):
    path = write_video(name, codec=codec, muxing=muxing)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.7)])
    with pytest.warns(PhenomotWarning) as caught:
        frames = media.open_frames(path)
        numbers = {index: number_of(pixels) for index, pixels in frames.stream()}
    assert f"{name}: the video is cut off" in str(caught[0].message)
    assert 15 < len(numbers) < 50
    assert all(number == round(25 * frames.clock.seconds[i]) for i, number in numbers.items())


def test_a_video_that_lost_its_index_gets_a_clear_error(write_video):
    path = write_video("a.mp4")
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(InputError, match=r"a\.mp4: this video cannot be opened.*cut off"):
        media.open_frames(path)


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_corrupt_frame_is_named_and_shifts_no_other(write_video, number_of, monkeypatch, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    path = write_video("a.avi", codec="mjpeg")
    with av.open(str(path)) as container:
        damaged = bytes(list(container.demux())[20])
    path.write_bytes(path.read_bytes().replace(damaged, bytes(len(damaged))))
    with pytest.warns(PhenomotWarning, match="a.avi, frame 21"):
        numbers = {i: number_of(pixels) for i, pixels in media.open_frames(path).stream()}
    assert numbers == {i: i for i in range(50) if i != 20}


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = tmp_path / "clip.mkv"
    with av.open(path, "w") as container:
        container.metadata["title"] = "Gewaechshaus"
        stream = container.add_stream("libx264", 25, width=64, height=48)
        container.mux(stream.encode(av.VideoFrame(64, 48, "yuv420p")) + stream.encode())
    path.write_bytes(path.read_bytes().replace(b"Gewaech", "Gewääch".encode("latin-1")))
    with media.open_frames(path) as frames:
        assert frames.values(0).shape == (48, 64, 3)


def test_a_phone_video_is_turned_upright(write_video):
    frames = media.open_frames(write_video("a.mp4", count=6, rotation=-90))
    assert frames.size == (48, 64)
    # A quarter turn clockwise takes the left half to the top.
    assert frames.read(5)[:24].mean() == pytest.approx(20, abs=2)


@pytest.mark.parametrize(("keys", "shown"), [([1, 4, 7], [0, 3, 6]), ([0, 4, 7], [0, 4, 7])])
def test_a_tables_frames_count_from_one_unless_it_has_frame_zero(
    write_video, number_of, keys, shown
):
    facts = Facts(media=str(write_video("a.mp4")))
    table = Detections.from_points(keys, np.zeros((3, 2)), clock=Clock(np.array(keys)), facts=facts)
    assert [number_of(pixels) for _, pixels in media.frames_of(table).stream()] == shown


def test_a_rate_that_the_file_does_not_state_is_unknown(write_video, number_of, tmp_path):
    with media.open_frames(write_video("a.mjpeg", count=12, codec="mjpeg")) as frames:
        assert frames.clock.seconds is None
        assert [number_of(frames.read(i)) for i in (11, 0, 5)] == [11, 0, 5]
    (tmp_path / "a.h264").write_bytes(field_coded([50] * 30))
    assert media.open_frames(tmp_path / "a.h264").clock.seconds is None


@pytest.mark.parametrize("name", ["a.h264", "a.mts", "a.mp4"])
def test_two_coded_fields_are_one_frame(tmp_path, name):
    (raw := tmp_path / "a.h264").write_bytes(field_coded(range(40, 190, 5), rate=10))
    if name != raw.name:
        with av.open(str(raw)) as source, av.open(str(tmp_path / name), "w") as target:
            stream = target.add_stream_from_template(source.streams.video[0])
            for number, packet in enumerate(one for one in source.demux() if one.size):
                packet.time_base, packet.duration = Fraction(1, 20), 1
                packet.pts, packet.dts, packet.stream = number, number, stream
                target.mux(packet)
    with media.open_frames(tmp_path / name) as frames:
        assert frames.clock.seconds == pytest.approx(np.arange(30) / 10)
        greys = [pixels.mean() for _, pixels in frames.stream()]
        assert greys == pytest.approx((np.arange(40, 190, 5) - 16) * 255 / 219, abs=2)
        assert frames.read(7).mean() == greys[7]


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(("space", "red", "blue"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114)])
def test_colours_follow_the_stated_matrix_and_range(tmp_path, space, red, blue, full_range):
    """BT.709 and BT.601, with the planes worked out from those standards' weights."""
    colour = np.array([40, 200, 60])
    luma = colour @ [red, 1 - red - blue, blue]
    chroma = (colour[[2, 0]] - luma) / (2 - 2 * np.array([blue, red]))
    if not full_range:
        luma, chroma = 16 + luma * 219 / 255, chroma * 224 / 255
    planes = np.repeat(np.rint([luma, *(chroma + 128)]), [48 * 64, 48 * 16, 48 * 16])
    with av.open(str(tmp_path / "clip.mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=25, options={"crf": "0"})
        stream.codec_context.width, stream.codec_context.height = 64, 48
        stream.codec_context.colorspace = space
        stream.codec_context.color_range = 2 if full_range else 1
        for _ in range(3):
            frame = av.VideoFrame.from_ndarray(planes.astype(np.uint8).reshape(72, 64), "yuv420p")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    with media.open_frames(tmp_path / "clip.mp4") as frames:
        assert frames.read(1)[24, 32] == pytest.approx(colour, abs=3)
