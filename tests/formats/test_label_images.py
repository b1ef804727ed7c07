import numpy as np
import pytest
from PIL import Image

from phenomot import formats
from phenomot.data import masks
from phenomot.errors import InputError, PhenomotWarning
from tests.shared import shared


def two_leaves(first=3, second=4, dtype=np.uint8):
    """The second leaf lies across the first, and cuts it in two."""
    labels = np.zeros((30, 40), dtype)
    labels[10:16, 2:32] = first
    labels[2:28, 14:20] = second
    return labels


def palette(labels):
    image = Image.fromarray(labels).convert("P")
    image.putpalette([0, 0, 0] + [9, 9, 9] * 255)  # Colours do not tell the leaves apart.
    return image


COLOURS = np.array([[0, 0, 0], [255, 0, 0], [255, 0, 1]], np.uint8)


@pytest.mark.parametrize(
    ("image", "suffix", "ids"),
    [
        (two_leaves(), "png", [3, 4]),
        (palette(two_leaves()), "png", [3, 4]),
        (two_leaves(300, 44, np.uint16), "png", [44, 300]),
        (two_leaves(70_000, 4, np.int32), "tif", [4, 70_000]),
        (two_leaves(dtype=np.float32), "tif", [3, 4]),
        (COLOURS[two_leaves(1, 2)], "png", [1, 2]),
        (255 - COLOURS[two_leaves(1, 2)], "bmp", [1, 2]),
    ],
)
def test_a_leaf_cut_in_two_is_one_leaf_with_its_own_value(pictured, image, suffix, ids):
    table = formats.read(pictured(image, f"masks/1.{suffix}").parent)
    assert sorted(table.tracks) == ids
    assert sorted(table.boxes.tolist()) == [[2, 10, 30, 6], [14, 2, 6, 26]]
    assert sorted(masks.areas(table.rows["mask"])) == [24 * 6, 26 * 6]


def test_a_stack_has_a_frame_on_each_page(pictured):
    pages = [Image.fromarray(two_leaves(dtype=np.uint16))] * 3
    path = pictured(pages[0], "pot_labels.tif", save_all=True, append_images=pages[1:])
    assert formats.read(path).frames.tolist() == [1, 1, 2, 2, 3, 3]


def test_a_white_on_black_mask_is_split_into_its_parts(pictured):
    table = formats.read(pictured(two_leaves(255, 0), "masks/1.png").parent)
    assert (len(table), table.track_count) == (2, 0)


def test_values_that_swap_are_not_identities_unless_the_user_says_so(pictured):
    labels = np.zeros((30, 40), np.uint8)
    labels[2:8, 2:8], labels[20:28, 30:38] = 1, 2
    pictured(labels, "labels/1.png")
    folder = pictured(np.array([0, 2, 1], np.uint8)[labels], "labels/2.png").parent
    with pytest.warns(PhenomotWarning, match="--label-values identities"):
        assert formats.read(folder, truth=True).track_count == 0
    assert formats.read(folder, label_values="identities").track_count == 2


def test_jpeg_labels_are_refused(pictured):
    with pytest.raises(InputError, match="JPEG blurs"):
        formats.read(pictured(two_leaves(), "labels/1.jpg").parent)


def test_photos_are_not_taken_for_labels(pictured, tmp_path):
    pictured((40, 30), "colour/1.png")
    pictured(np.random.default_rng(0).integers(0, 4096, (30, 40), np.uint16), "deep/1.png")
    pictured(two_leaves(255, 0), "white-on-black/1.png")
    pictured(two_leaves() + 200, "cartoon/1.png")
    pictured(two_leaves(900, 1200, np.uint16), "depth/1.png")
    assert formats.find(tmp_path) == formats.find(tmp_path, truth=True) == []


def test_labels_are_recognised_without_a_telling_name(pictured):
    assert len(formats.read(pictured(two_leaves(), "pot7/1.png").parent)) == 2


def test_only_labelled_photos_are_frames_and_tracking_never_gets_them(pictured, tmp_path):
    for day in (1, 2, 10):
        pictured((40, 30), f"pot/images/{day}.jpg")
    pictured(two_leaves(), "pot/labels/10.png")
    assert formats.find(tmp_path) == []
    table = formats.read(tmp_path, truth=True)
    assert (table.facts.name, table.clock.frames.tolist(), table.clock.names) == (
        "pot",
        [3],
        ("10.jpg",),
    )


def test_real_leaves_keep_their_identities():
    table = formats.read(shared("data/komatsuna/rgbd0"), truth=True)
    assert (len(table.clock), table.geometry, table.facts.size) == (60, "masks", (166, 190))
    assert 4 < table.track_count < 12
    assert table.clock.names[0] == "rgb_00_000_00.jpg"


@pytest.mark.parametrize(
    "image_of",
    [lambda mask: mask, lambda mask: mask.astype(np.uint8), lambda mask: ~mask],
    ids=["one bit", "zero and one", "black on white"],
)
def test_a_mask_of_one_value_is_split_into_its_parts(pictured, image_of):
    mask = np.zeros((20, 40), bool)
    mask[5:10, 5:10] = mask[5:10, 25:30] = True
    table = formats.read(pictured(image_of(mask), "masks/1.png").parent)
    assert sorted(table.boxes.tolist()) == [[5, 5, 5, 5], [25, 5, 5, 5]]


def test_a_white_ground_is_no_object(pictured):
    labels = np.where(two_leaves() == 0, 255, two_leaves()).astype(np.uint8)
    assert sorted(formats.read(pictured(labels, "masks/1.png").parent).tracks) == [3, 4]


@pytest.mark.parametrize("ground", [np.uint16(65535), np.array([68, 1, 84], np.uint8)])
def test_any_value_that_lines_the_edges_is_the_ground(pictured, ground):
    labels = two_leaves().astype(ground.dtype)
    labels = np.stack([labels * 50] * 3, axis=2) if ground.ndim else labels
    assert len(formats.read(pictured(np.where(labels, labels, ground), "masks/1.png").parent)) == 2


def test_an_object_at_the_edge_does_not_turn_one_frame_inside_out(pictured):
    for frame, left in enumerate((0, 10, 12)):
        mask = np.ones((20, 40), bool)
        mask[2:18, left : left + 5] = mask[5:10, 30:35] = False
        folder = pictured(mask, f"masks/{frame}.png").parent
    assert formats.read(folder).boxes[:, 2].tolist() == [5] * 6
