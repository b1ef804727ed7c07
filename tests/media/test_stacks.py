"""TIFF stacks as ImageJ and OME's tools write them."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from phenomot import media
from phenomot.errors import InputError, PhenomotWarning

pytestmark = pytest.mark.filterwarnings("error::phenomot.errors.PhenomotWarning")


def pages(*shape):
    """Pages of 6 x 8 pixels, whose grey is ten times their place in the file."""
    return np.multiply.outer(10 * np.arange(np.prod(shape)).reshape(shape), np.ones((6, 8))).astype(
        np.uint8
    )


def stack(folder, values, name="a.tif", **options):
    tifffile.imwrite(folder / name, values, **{"photometric": "minisblack", **options})
    return media.open_frames(folder / name)


def greys(frames):
    with frames:
        return [int(pixels[0, 0, 0]) for _, pixels in frames.stream()]


@pytest.mark.parametrize(
    ("unit", "seconds"),
    [("hr", 3600), ("hours", 3600), ("day", 86400), ("minutes", 60), ("msec", 0.001), ("Sec", 1)],
)
def test_imagejs_units_of_time(tmp_path, unit, seconds):
    notes = {"axes": "TYX", "finterval": 4, "tunit": unit}
    frames = stack(tmp_path, pages(3), imagej=True, metadata=notes)
    assert frames.clock.seconds == pytest.approx(np.array([0, 4, 8]) * seconds)


def test_a_unit_that_is_no_time_is_not_taken_for_seconds(tmp_path):
    with pytest.warns(PhenomotWarning, match="'cycle' apart"):
        frames = stack(
            tmp_path,
            pages(3),
            imagej=True,
            metadata={"axes": "TYX", "finterval": 4, "tunit": "cycle"},
        )
    assert frames.clock.seconds is None


@pytest.mark.parametrize(("unit", "mm"), [("micron", 0.004), ("\\u00B5m", 0.004), ("inch", None)])
def test_imagejs_size_of_a_pixel(tmp_path, unit, mm):
    notes = {"axes": "TYX", "unit": unit}
    frames = stack(tmp_path, pages(3), imagej=True, resolution=(0.125, 0.25), metadata=notes)
    assert (frames.mm_per_pixel, frames.pixel_aspect) == (mm, 2 if mm else 1)


@pytest.mark.parametrize("order", "<>")
def test_a_stack_with_one_directory_has_all_its_frames(tmp_path, order):
    values = pages(6).astype(np.uint16)
    frames = stack(
        tmp_path, values, imagej=True, truncate=True, byteorder=order, metadata={"axes": "TYX"}
    )
    with frames:
        assert [frames.values(i)[0, 0] for i in range(len(frames))] == [0, 10, 20, 30, 40, 50]
    assert [one.name for one in media.find(tmp_path)] == ["a"]


@pytest.mark.parametrize(
    ("axes", "shape", "second"), [("TCYX", (3, 2), [20, 30, 0]), ("CTYX", (2, 3), [10, 40, 0])]
)
def test_omes_channels_are_the_colours_of_timed_frames(tmp_path, axes, shape, second):
    notes = {"axes": axes, "TimeIncrement": 5, "TimeIncrementUnit": "min"}
    notes |= {"PhysicalSizeX": 2.5, "PhysicalSizeY": 2.5}
    with stack(tmp_path, pages(*shape), "a.ome.tif", metadata=notes) as frames:
        assert frames.clock.seconds.tolist() == [0, 300, 600]
        assert frames.read(1)[0, 0].tolist() == second
        assert frames.mm_per_pixel == 0.0025


def test_omes_own_time_of_each_plane_prevails(tmp_path):
    notes = {
        "axes": "TYX",
        "TimeIncrement": 1,
        "Plane": {"DeltaT": [5, 6, 9], "DeltaTUnit": ["h"] * 3},
    }
    frames = stack(tmp_path, pages(3), "a.ome.tif", metadata=notes)
    assert (frames.clock.seconds / 3600).tolist() == [0, 1, 4]


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((3, 2), {"imagej": True, "metadata": {"axes": "TZYX"}}),
        ((3, 5), {"ome": True, "metadata": {"axes": "TCYX"}}),
        ((3, 2), {}),
    ],
)
def test_planes_that_make_no_picture_are_refused(tmp_path, shape, options):
    with pytest.raises(InputError, match="several channels or slices"):
        stack(tmp_path, pages(*shape), **options)


def test_stage_positions_are_not_taken_for_time(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for _ in range(2):
            file.write(pages(5), metadata={"axes": "TYX"})
    with pytest.raises(InputError, match="several stacks"):
        media.open_frames(tmp_path / "a.ome.tif")


def test_pages_written_one_by_one_or_compressed(tmp_path):
    for page in pages(4):
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    first, *others = map(Image.fromarray, pages(4))
    first.save(tmp_path / "b.tif", save_all=True, append_images=others, compression="tiff_lzw")
    for name in ("a.tif", "b.tif"):
        assert greys(media.open_frames(tmp_path / name)) == [0, 10, 20, 30]


@pytest.mark.parametrize("imagej", [True, False])
def test_a_cut_off_stack_keeps_its_first_pages(tmp_path, imagej):
    path, values = tmp_path / "a.tif", pages(10).repeat(10, axis=1).repeat(10, axis=2)
    if imagej:
        tifffile.imwrite(path, values, imagej=True, metadata={"axes": "TYX"})
    else:
        first, *others = map(Image.fromarray, values)
        first.save(path, save_all=True, append_images=others)
    path.write_bytes(path.read_bytes()[: int(0.55 * path.stat().st_size)])
    with pytest.warns(PhenomotWarning) as caught:
        assert greys(media.open_frames(path)) == [0, 10, 20, 30, 40]
    assert "cut off" in str(caught[0].message)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_uncompressed_grey_tiff_is_upright(tmp_path, orientation, count):
    stored = np.arange(48, dtype=np.uint8).reshape(6, 8)
    expected = Image.fromarray(stored)
    expected.getexif()[274] = orientation
    values, tag = np.squeeze([stored] * count), (274, "H", 1, orientation, False)
    with stack(tmp_path, values, extratags=[tag]) as frames:
        assert np.array_equal(frames.values(count - 1), ImageOps.exif_transpose(expected))


def test_stacks_after_a_plain_picture_are_not_photos_of_their_first_pages(tmp_path):
    Image.new("L", (8, 6)).save(tmp_path / "background.png")
    for i in range(1, 5):
        tifffile.imwrite(tmp_path / f"pos{i}.tif", pages(5), photometric="minisblack")
    assert [one.name for one in media.find(tmp_path)] == ["pos1", "pos2", "pos3", "pos4"]


def test_a_series_of_photos_beside_a_stack_is_not_left_out_unsaid(tmp_path):
    tifffile.imwrite(tmp_path / "all.tif", pages(5), photometric="minisblack")
    for i in range(5):
        Image.new("L", (8, 6)).save(tmp_path / f"img_{i}.png")
    with pytest.warns(PhenomotWarning, match="left out, since they lie beside a stack, all.tif"):
        assert [one.name for one in media.find(tmp_path)] == ["all"]
