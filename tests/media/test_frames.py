import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from phenomot import media
from phenomot.errors import InputError


def write_gif(path, delays):
    first, *others = (Image.new("RGB", (16, 8), (40 * i, 0, 0)) for i in range(len(delays)))
    first.save(path, save_all=True, append_images=others, duration=delays)
    return path


def test_a_gif_is_a_recording_with_its_own_times(tmp_path):
    write_gif(tmp_path / "clip.gif", [10, 500, 40, 40])
    write_gif(tmp_path / "logo.gif", [0])
    (recording,) = media.find(tmp_path)
    with media.open_frames(recording.path) as frames:
        assert frames.clock.seconds.tolist() == [0, 0.01, 0.51, 0.55]
        assert [frames.read(i)[0, 0, 0] for i in (3, 0, 2, 2, 1)] == [120, 0, 80, 80, 40]


def test_a_gif_without_delays_has_no_time(tmp_path):
    clock = media.open_frames(write_gif(tmp_path / "clip.gif", [0, 0, 0])).clock
    assert (len(clock), clock.seconds) == (3, None)


@pytest.mark.parametrize("side", [13_300, 14_000, 30_000])
def test_a_photo_past_the_pixel_limit_names_the_limit(tmp_path, side):
    Image.new("L", (1, 1)).save(path := tmp_path / "1.png")
    raw = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + raw[24:29]
    path.write_bytes(raw[:12] + header + struct.pack(">I", zlib.crc32(header)) + raw[33:])
    for place in (path, tmp_path):
        with pytest.raises(InputError, match="limit of 175,000,000"):
            media.open_frames(place).read(0)


def test_a_section_keeps_numbers_times_and_stamps(write_video):
    with media.open_frames(write_video("a.mp4")) as whole:
        section = whole.section(11, 20, (30, 8, 20, 10))
        assert section.clock.frames.tolist() == list(range(11, 21))
        assert section.clock.seconds.tolist() == whole.clock.seconds[10:20].tolist()
        assert (section.size, section.origin) == ((20, 10), (30, 8))
        assert np.array_equal(section.read(2), whole.read(12)[8:18, 30:50])
        assert section.stamp(2) == whole.stamp(12)
        assert section.landmarks(5).max() < len(section)
        others = whole, whole.section(crop=(31, 8, 20, 10))
        assert section.signature not in [other.signature for other in others]
        assert whole.section(last=20).signature == whole.signature
        assert section.section(crop=(1, 1, 5, 5)).origin == (31, 9)


def test_a_crop_of_deep_photos_has_the_stretch_of_the_whole(tmp_path):
    for number in (1, 2):
        Image.fromarray(np.arange(64, dtype=np.uint16).reshape(8, 8) * 500 * number).save(
            tmp_path / f"{number}.png"
        )
    whole = media.open_frames(tmp_path)
    assert np.array_equal(whole.section(2, 2, (2, 2, 3, 3)).read(0), whole.read(1)[2:5, 2:5])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 5), "numbered 1 to 50"),
        ((40, 51), "numbered 1 to 50"),
        ((9, 8), "numbered 1 to 50"),
        ((None, None, (60, 0, 5, 5)), "inside its 64x48"),
        ((None, None, (0, 0, 0, 5)), "inside its 64x48"),
    ],
)
def test_a_section_outside_the_recording_is_refused(write_video, arguments, message):
    with (
        media.open_frames(write_video("a.mp4")) as frames,
        pytest.raises(InputError, match=message),
    ):
        frames.section(*arguments)
