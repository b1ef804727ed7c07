from datetime import datetime

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from phenomot import media
from phenomot.data import Detections, Facts
from phenomot.errors import InputError, PhenomotWarning


def save(path, value=0, size=(40, 20), taken=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if taken:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    Image.new("L", size, value).save(path, exif=exif)
    return path


def values(frames):
    return [int(pixels[0, 0, 0]) for _, pixels in frames.stream()]


def test_photos_come_in_natural_order(tmp_path):
    for number in (10, 2, 1):
        save(tmp_path / f"{number}.png", number)
    (tmp_path / "._1.png").write_bytes(b"left by macOS")
    frames = media.open_frames(tmp_path)
    assert values(frames) == [1, 2, 10]
    assert frames.clock.names == ("1.png", "2.png", "10.png")
    assert frames.clock.seconds is None


def test_dates_in_names_give_real_time(tmp_path):
    for day in (5, 1, 2):
        save(tmp_path / f"pot_2024-03-0{day}.jpg")
    clock = media.open_frames(tmp_path).clock
    assert (clock.seconds / 86400).tolist() == [0, 1, 4]
    assert clock.start == datetime(2024, 3, 1)


def test_exif_times_order_photos_whose_counter_ran_over(tmp_path):
    for name, hour in (("IMG_9998", 8), ("IMG_9999", 9), ("IMG_0001", 12)):
        save(tmp_path / f"{name}.JPG", 10 * hour, taken=f"2024:03:04 {hour:02}:00:00")
    frames = media.open_frames(tmp_path)
    assert values(frames) == [80, 90, 120]
    assert (frames.clock.seconds / 3600).tolist() == [0, 1, 4]


def test_a_camera_without_a_set_clock_gives_no_time(tmp_path):
    for name in "ab":
        save(tmp_path / f"{name}.jpg", taken="0000:00:00 00:00:00")
    assert media.open_frames(tmp_path).clock.seconds is None


@pytest.mark.parametrize("suffix", ["jpg", "tif", "png"])
def test_exif_rotation_is_applied(tmp_path, suffix):
    pixels = np.zeros((20, 40, 3), np.uint8)
    pixels[:8, :8] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(pixels).save(tmp_path / f"a.{suffix}", exif=exif)
    upright = media.read_image(tmp_path / f"a.{suffix}")
    assert upright.shape == (40, 20, 3)
    assert upright[2, -3].min() > 200 and upright[2, 2].max() < 50


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3)])
def test_sixteen_bits_get_one_stretch_for_the_series(tmp_path, suffix, shape):
    for number, top in enumerate((4095, 2048)):
        deep = np.zeros(shape, np.uint16)
        deep[4:], deep[0, 0] = top, 300
        cv2.imwrite(str(tmp_path / f"{number}.{suffix}"), deep)
    frames = media.open_frames(tmp_path)
    assert [int(pixels.max()) for _, pixels in frames.stream()] == [255, 128]
    assert frames.values(1).dtype == np.uint16 and frames.values(1)[0, 0].max() == 300


def test_a_corrupt_photo_is_named_and_skipped(tmp_path):
    paths = [
        save(tmp_path / f"{n}.jpg", 50 * n, (200, 200), f"2024:03:0{n} 10:00:00")
        for n in range(1, 6)
    ]
    paths[0].write_bytes(b"")
    paths[2].write_bytes(paths[2].read_bytes()[:-200])
    frames = media.open_frames(tmp_path)
    with pytest.warns(PhenomotWarning) as caught:
        assert values(frames) == [100, 200, 250]
    assert ["1.jpg" in str(caught[0].message), "3.jpg" in str(caught[1].message)] == [True, True]
    assert list(frames.skipped) == [0, 2] and frames.size == (200, 200)
    assert np.diff(frames.clock.seconds)[1:].tolist() == [86400] * 3


def test_photos_that_differ_by_a_pixel_get_one_size(tmp_path):
    for name, size in (("a", (40, 20)), ("b", (41, 19)), ("c", (80, 40))):
        save(tmp_path / f"{name}.png", size=size)
    with pytest.warns(PhenomotWarning, match="40x20 and 80x40"):
        shapes = [pixels.shape[:2] for _, pixels in media.open_frames(tmp_path).stream()]
    assert shapes == [(20, 40), (20, 40), (40, 80)]


def write_stack(path, notes=""):
    first, *others = (Image.new("L", (8, 6), 10 * page) for page in range(5))
    first.save(path, save_all=True, append_images=others, description=notes)
    return path


def test_a_stack_is_read_in_any_order_with_imagejs_interval(tmp_path):
    path = write_stack(tmp_path / "a.tif", "ImageJ=1.54\nframes=5\nfinterval=2\ntunit=min\n")
    with media.open_frames(path) as frames:
        assert [frames.read(i)[0, 0, 0] for i in (4, 0, 2, 2)] == [40, 0, 20, 20]
        assert frames.clock.seconds.tolist() == [0, 120, 240, 360, 480]


def test_channels_are_not_mistaken_for_time(tmp_path):
    with pytest.raises(InputError, match="several channels"):
        media.open_frames(write_stack(tmp_path / "a.tif", "ImageJ=1.54\nchannels=5\n"))


def test_find_leaves_out_labels_depth_results_and_thumbnails(tmp_path):
    for folder in ("a", "b/images", "b/labels", "b/depth", "out/x"):
        for number in (1, 2):
            save(tmp_path / folder / f"{number}.png")
    (tmp_path / "out/x/run.json").write_text("{}")
    (tmp_path / "c.MP4").touch()
    save(tmp_path / "thumbnail.jpg")
    (tmp_path / "stacks").mkdir()
    write_stack(tmp_path / "stacks/d.tif"), write_stack(tmp_path / "stacks/e.tif")
    assert [one.name for one in media.find(tmp_path)] == ["a", "b", "c", "d", "e"]


def test_a_flat_folder_of_several_plants_is_split(tmp_path):
    for plant in (0, 1):
        for day in (0, 1):
            save(tmp_path / f"rgb_00_0{plant}_00{day}_00.png", 10 * plant + day)
    found = media.find(tmp_path)
    assert [values(media.open_frames(r.path, part=r.part)) for r in found] == [[0, 1], [10, 11]]


def test_a_tables_frames_are_matched_by_the_number_in_the_name(tmp_path):
    for number in (10, 11, 12, 13):
        save(tmp_path / f"frame{number}.png", number)
    table = Detections.from_points([11, 12], np.zeros((2, 2)), facts=Facts(media=str(tmp_path)))
    assert values(media.frames_of(table)) == [11, 12]


@pytest.mark.parametrize(
    "names",
    [
        ["30Apr2025", "01May2025", "02May2025"],
        ["April 30, 2025", "May 1, 2025", "May 2, 2025"],
        [f"Photo 2025-05-01 at {time}" for time in ("9.00.00 AM", "12.00.00 PM", "3.00.00 PM")],
    ],
)
def test_names_of_months_and_halves_of_days_give_order_and_time(tmp_path, names):
    for value, name in enumerate(names):
        save(tmp_path / f"{name}.png", value)
    frames = media.open_frames(tmp_path)
    assert (values(frames), frames.clock.ticks().tolist()) == ([0, 1, 2], [0, 1, 2])
    assert frames.clock.seconds is not None


@pytest.mark.parametrize(("stray", "value"), [("last.png", 9), ("01.05.2025 (1).png", 2)])
def test_a_stray_or_a_copy_costs_the_others_neither_order_nor_time(tmp_path, stray, value):
    for number, day in enumerate(["29.04", "30.04", "01.05", "02.05"]):
        save(tmp_path / f"{day}.2025.png", number)
    save(tmp_path / stray, value)
    with pytest.warns(PhenomotWarning, match="is left out"):
        frames = media.open_frames(tmp_path)
    assert values(frames) == (frames.clock.seconds / 86400).tolist() == [0, 1, 2, 3]


def test_two_photos_of_one_moment_are_named_and_the_order_holds(tmp_path):
    for name, hour in (("IMG_9998", 8), ("IMG_9999", 9), ("IMG_0001", 12), ("IMG_0002", 12)):
        save(tmp_path / f"{name}.JPG", int(name[-1]), taken=f"2024:03:04 {hour:02}:00:00")
    with pytest.warns(PhenomotWarning, match="IMG_0001.JPG and IMG_0002.JPG have the same time"):
        assert values(media.open_frames(tmp_path)) == [8, 9, 1, 2]


def test_a_running_number_is_no_time_and_a_day_is_no_frame_number(tmp_path):
    for number in (1, 2, 3):
        save(tmp_path / f"burst/2025-05-01_000{number}.png")
    assert media.open_frames(tmp_path / "burst").clock.seconds is None
    for value, day in enumerate(["05-03", "06-01", "06-02"]):
        save(tmp_path / f"days/2025-{day}.png", value)
    table = Detections.from_xywh([1, 2, 3], np.ones((3, 4)))
    assert values(media.frames_of(table, tmp_path / "days")) == [0, 1, 2]
