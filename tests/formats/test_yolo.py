import cv2
import numpy as np
import pytest

from phenomot import formats
from phenomot.errors import InputError, PhenomotWarning

BOX = "0 0.5 0.5 0.2 0.4"
OTHER = "1 0.25 0.25 0.1 0.1"
POLYGON = "0 0.4 0.3 0.6 0.3 0.6 0.7 0.4 0.7"
pytestmark = pytest.mark.filterwarnings("ignore::phenomot.errors.PhenomotWarning")


@pytest.fixture
def labels(saved):
    def save(*texts):
        paths = [saved(text, f"run/labels/clip_{i}.txt") for i, text in enumerate(texts, 1)]
        return paths[0].parent

    return save


def read(folder, **options):
    return formats.read(folder, image_size=(100, 50), **options)


@pytest.mark.parametrize("shape", [BOX, POLYGON])
@pytest.mark.parametrize(
    ("ends", "scores", "tracks"),
    [
        (["", ""], [None, None], [None, None]),
        ([" 0.9", " 1"], [0.9, 1], [None, None]),
        ([" 1", " 2"], [None, None], [1, 2]),
        (["", " 1"], [None, None], [None, 1]),
        ([" 0.9 1", " 8e-01 1"], [0.9, 0.8], [1, 1]),
        ([" 0.9", " 0.8 3"], [0.9, 0.8], [None, 3]),
        ([" 0.9", " 0.8 1"], [0.9, 0.8], [None, 1]),
    ],
)
def test_the_folder_decides_between_score_and_id(labels, shape, ends, scores, tracks):
    table = read(labels(*(shape + end for end in ends)))
    assert table.boxes.tolist() == [[40, 15, 20, 20]] * 2
    assert table.geometry == ("boxes" if shape == BOX else "masks")
    assert (table.rows["score"].to_list(), table.rows["track"].to_list()) == (scores, tracks)


def test_the_decision_is_said(labels):
    with pytest.warns(PhenomotWarning, match=r"read as its score.*--yolo-extra"):
        read(labels(BOX + " 0.9"))


def test_a_sixth_column_of_ones_needs_the_option(labels):
    folder = labels(BOX + " 1", BOX + " 1")
    with pytest.raises(InputError, match=r"a score or an id.*--yolo-extra"):
        read(folder)
    assert read(folder, yolo_extra="id").tracks.tolist() == [1, 1]


def test_the_size_is_never_guessed(labels):
    with pytest.raises(InputError, match="--image-size"):
        formats.read(labels(BOX))


def test_frames_appended_into_one_file_are_refused(labels):
    folder = labels(f"{BOX} 0.9 1\n{BOX} 0.8 1\n")
    with pytest.raises(InputError, match="does not guess where frames end"):
        read(folder / "clip_1.txt")
    with pytest.raises(InputError, match="id 1 occurs twice"):
        read(folder)


def test_a_second_run_into_the_same_folder_is_read_once(labels):
    with pytest.warns(PhenomotWarning, match="2 lines repeat"):
        assert len(read(labels(f"{BOX}\n{OTHER}\n" * 2))) == 2


def test_a_frame_without_a_file_is_an_empty_frame(saved):
    for frame in (1, 2, 10):
        folder = saved(BOX, f"labels/clip_{frame}.txt").parent
    table = read(folder)
    assert (table.frames.tolist(), len(table.clock)) == ([1, 2, 10], 10)


def test_two_videos_in_one_folder_are_two_sequences(saved):
    for name in ("east_1", "east_2", "west_1"):
        folder = saved(BOX, f"labels/{name}.txt").parent
    tables = formats.read_all(folder, image_size="9x9")
    assert [(table.facts.name, len(table)) for table in tables] == [("east", 2), ("west", 1)]


def test_photos_give_frames_and_size_and_keep_labels_from_tracking(saved, pictured, tmp_path):
    for name in "abc":
        pictured((100, 50), f"set/images/train/{name}.jpg")
    saved(f"{BOX}\r\n\r\n{OTHER}\r\n", "set/labels/train/c.txt")
    saved("names: [leaf, fruit]", "set/data.yaml")
    assert formats.find(tmp_path / "set") == []
    table = formats.read(tmp_path / "set", truth=True)
    assert table.rows.select("frame", "x", "class").rows() == [(3, 40, "leaf"), (3, 20, "fruit")]
    assert table.clock.names == ("a.jpg", "b.jpg", "c.jpg")
    assert table.facts.media == str(tmp_path / "set/images/train")


def test_a_pose_is_not_taken_for_a_polygon(labels):
    folder = labels(BOX + " 0.42 0.35 0.9 0.5 0.5 0.8 0.58 0.65 0.9 0.5 0.6 0.7")
    with pytest.raises(InputError, match="--keypoints"):
        read(folder)
    assert read(folder, keypoints="4x3").boxes.tolist() == [[40, 15, 20, 20]]


def test_a_video_beside_the_labels_gives_the_size(labels):
    folder = labels(BOX, BOX)
    video = cv2.VideoWriter(
        str(folder.parent / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, (100, 50)
    )
    video.write(np.zeros((50, 100, 3), np.uint8))
    video.release()
    table = formats.read(folder)
    assert (table.boxes[0].tolist(), table.facts.media) == (
        [40, 15, 20, 20],
        str(folder.parent / "clip.avi"),
    )


def test_predictions_beside_their_pictures_are_no_answers(saved, pictured):
    pictured((20, 20), "runs/detect/predict2/1.jpg")
    labels = saved("0 0.5 0.5 0.5 0.5 0.9\n", "runs/detect/predict2/labels/1.txt").parent
    assert formats.read(labels.parent).scores.tolist() == [0.9]


def test_a_description_under_any_name_stands_for_its_data_set(saved, pictured):
    pictured((20, 20), "set/images/1.jpg")
    saved("0 0.5 0.5 0.5 0.5\n", "set/labels/1.txt")
    table = formats.read(saved("names: [leaf]\n", "set/leaves.yaml"), truth=True)
    assert table.rows["class"].to_list() == ["leaf"]


@pytest.mark.parametrize("name", ["Images", "RGB"])
def test_photos_are_found_in_a_folder_that_is_named_with_capitals(labels, pictured, name):
    pictured((40, 30), f"run/{name}/clip_1.jpg")
    assert formats.read(labels(BOX)).facts.size == (40, 30)
