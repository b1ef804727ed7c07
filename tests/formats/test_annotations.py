"""Files as annotation tools and detectors write them."""

import base64
import copy
import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest
import supervision as sv
from PIL import Image

from phenomot import formats
from phenomot.data import Detections, Facts, masks
from phenomot.errors import InputError, PhenomotWarning


def image(number, name, **more):
    return {"id": number, "file_name": name, "width": 40, "height": 20, **more}


def coco(images, annotations):
    return json.dumps(
        {"images": images, "annotations": annotations, "categories": [{"id": 7, "name": "leaf"}]}
    )


def found(image_id, **more):
    return {"id": 99, "image_id": image_id, "category_id": 7, "bbox": [1, 2, 3, 4], **more}


def test_coco_frames_follow_the_names_and_not_the_image_ids(saved):
    images = [image(1, "b.png"), image(2, "c.png"), image(3, "a.png")]
    table = formats.read(
        saved(coco(images, [found(1), found(3, attributes={"track_id": 5})]), "a.json")
    )
    assert table.rows.select("frame", "track", "class").rows() == [
        (2, None, "leaf"),
        (1, 5, "leaf"),
    ]
    assert table.clock.names == ("a.png", "b.png", "c.png")


@pytest.mark.parametrize(
    "shape",
    [
        [[1, 1, 3, 1, 3, 3, 1, 3]],
        {"size": [4, 4], "counts": [5, 2, 2, 2, 5]},
        {"size": [4, 4], "counts": "52203"},
    ],
)
def test_coco_masks_in_each_spelling(saved, shape):
    document = coco([image(1, "a.png", width=4, height=4)], [found(1, bbox=[], segmentation=shape)])
    table = formats.read(saved(document, "a.json"))
    assert (table.rows["mask"][0], table.boxes.tolist()) == ("4x4:52203", [[1, 1, 2, 2]])


def test_coco_folders_are_sequences(saved):
    images = [image(i, f"{pot}/{day}.png") for i, (pot, day) in enumerate(["a1", "a2", "b1"])]
    path = saved(coco(images, [found(2)]), "all.json")
    assert [(t.facts.name, len(t)) for t in formats.read_all(path)] == [("a", 0), ("b", 1)]
    with pytest.raises(InputError, match=r"2 sequences \(a, b\).*--sequence"):
        formats.read(path)
    assert len(formats.read(path, sequence="b")) == 1


def test_coco_results_take_their_order_from_the_annotation_file(saved):
    results = saved(json.dumps([found(1, score=0.5), found(2, score=0.25)]), "results.json")
    with pytest.warns(PhenomotWarning, match="--annotations"):
        assert formats.read(results).frames.tolist() == [1, 2]
    saved(coco([image(1, "10.png"), image(2, "9.png")], []), "val.json")
    assert formats.read(results).rows.select("frame", "score").rows() == [(10, 0.5), (9, 0.25)]


def test_youtube_vis_results(saved):
    full, empty = ({"size": [2, 2], "counts": counts} for counts in ("04", "4"))
    tracks = [{"video_id": 3, "category_id": 1, "score": 0.5, "segmentations": [None, full, empty]}]
    table = formats.read(saved(json.dumps(tracks), "results.json"))
    assert table.rows.select("frame", "track", "width", "score").rows() == [(2, 1, 2, 0.5)]
    assert len(table.clock) == 3


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("stored", [True, False])
def test_labels_land_on_the_marked_corner_of_a_turned_photo(saved, pictured, orientation, stored):
    from PIL import ImageOps

    pixels = np.zeros((20, 40), np.uint8)
    pixels[:4, :8] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    photo = pictured(pixels, "images/a.jpg", exif=exif, quality=100)
    shown = np.asarray(ImageOps.exif_transpose(Image.open(photo))) > 128
    marked = masks.encode(pixels > 0 if stored else shown)
    height, width = masks.to_coco(marked)["size"]
    entry = found(1, bbox=masks.boxes([marked])[0].tolist(), segmentation=masks.to_coco(marked))
    table = formats.read(
        saved(coco([image(1, "a.jpg", width=width, height=height)], [entry]), "a.json")
    )
    assert table.facts.size == (20, 40)
    assert np.array_equal(masks.decode(table.rows["mask"][0]), shown)
    assert np.array_equal(table.boxes, masks.boxes([masks.encode(shown)]))


def test_photos_of_another_size_are_not_used(saved, pictured):
    pictured((80, 40), "images/a.jpg")
    with pytest.warns(PhenomotWarning, match=r"for 40x20 pixels, but a\.jpg has 80x40"):
        assert (
            formats.read(saved(coco([image(1, "a.jpg")], [found(1)]), "a.json")).facts.media is None
        )


VOC = """<annotation verified="yes"><filename>x.jpg</filename>
<size><width>40</width><height>20</height></size>
<object><name>Äpfel</name>
<bndbox><xmin>{}</xmin><ymin>3</ymin><xmax>10</xmax><ymax>7.5</ymax></bndbox>
</object></annotation>"""


def test_voc_counts_from_one_and_includes_both_ends(saved):
    saved(VOC.format(1), "pot/day2.xml")
    folder = saved(VOC.format(2).encode("utf-8-sig"), "pot/day10.xml").parent
    table = formats.read(folder)
    assert table.rows.select("frame", "class").rows() == [(2, "Äpfel"), (10, "Äpfel")]
    assert table.boxes.tolist() == [[0, 2, 10, 5.5], [1, 2, 9, 5.5]]
    assert formats.read(folder, origin=0).boxes[0].tolist() == [1, 3, 9, 4.5]


def test_voc_with_a_zero_counts_from_zero(saved):
    assert formats.read(saved(VOC.format(0), "a.xml")).boxes.tolist() == [[0, 3, 10, 4.5]]


def labelme(*shapes):
    return json.dumps(
        {
            "version": "5",
            "shapes": shapes,
            "imagePath": "a.jpg",
            "imageWidth": 40,
            "imageHeight": 20,
        }
    )


def test_labelme_shapes_of_one_group_are_one_object(saved):
    crop = io.BytesIO()
    Image.fromarray(np.ones((2, 3), np.bool_)).save(crop, "PNG")
    document = labelme(
        {"label": "leaf", "group_id": 3, "points": [[0, 0], [2, 0], [2, 2], [0, 2]]},
        {"label": "leaf", "group_id": 3, "points": [[6, 0], [8, 0], [8, 2], [6, 2]]},
        {"label": "pot", "group_id": None, "shape_type": "rectangle", "points": [[9, 9], [5, 4]]},
        {"label": "pea", "shape_type": "circle", "points": [[20, 10], [23, 14]]},
        {
            "label": "bud",
            "shape_type": "mask",
            "points": [[30, 5], [32, 6]],
            "mask": base64.b64encode(crop.getvalue()).decode(),
        },
    )
    table = formats.read(saved(document, "pot/a.json").parent)
    assert table.boxes.tolist() == [[0, 0, 8, 2], [5, 4, 4, 5], [15, 5, 10, 10], [30, 5, 3, 2]]
    assert table.tracks.tolist() == [3, -1, -1, -1]
    assert masks.areas(table.rows["mask"].gather([0, 3])).tolist() == [8, 6]


def cvat(body, size=6):
    return (
        f'<?xml version="1.0"?><annotations><version>1.1</version><meta><task><size>{size}</size>'
        "<original_size><width>40</width><height>20</height></original_size></task></meta>"
        f"{body}</annotations>"
    )


def box(frame, left, outside=0):
    corners = f'xtl="{left}" ytl="1" xbr="{left + 2}" ybr="4"'
    return f'<box frame="{frame}" {corners} outside="{outside}" keyframe="1"/>'


def test_cvat_tracks_go_on_until_they_are_outside(saved):
    body = f'<track id="4" label="bee">{box(0, 0)}{box(2, 10)}{box(3, 10, 1)}{box(4, 7)}</track>'
    table = formats.read(saved(cvat(body), "a.xml"))
    assert table.rows.select("frame", "x", "interpolated").rows() == [
        (1, 0, None),
        (2, 5, "1"),
        (3, 10, None),
        (5, 7, None),
        (6, 7, "1"),
    ]
    assert formats.read(saved(cvat(body), "a.xml"), frame_offset=-1).frames[0] == 0


def test_a_cvat_project_has_a_sequence_for_each_task(saved):
    tasks = "".join(f"<task><id>{i}</id><name>hive {i}</name></task>" for i in (7, 8))
    tracks = "".join(f'<track id="{i}" task_id="{i}">{box(0, i)}</track>' for i in (7, 8))
    meta = f"<meta><project><tasks>{tasks}</tasks></project></meta>"
    tables = formats.read_all(saved(f"<annotations>{meta}{tracks}</annotations>", "a.xml"))
    assert [(t.facts.name, t.rows["x"].to_list()) for t in tables] == [
        ("hive 7", [7]),
        ("hive 8", [8]),
    ]


def test_cvat_images_with_masks_along_rows(saved):
    mask = '<mask label="leaf" rle="1, 2, 2, 1" left="5" top="7" width="3" height="2"/>'
    table = formats.read(
        saved(cvat(f'<image id="0" name="a.jpg" width="40" height="20">{mask}</image>'), "a.xml")
    )
    crop, corner = masks.decode_crop(table.rows["mask"][0])
    assert (crop.tolist(), corner) == ([[True, True], [False, True]], (6, 7))


def test_a_track_at_1_2_5_goes_to_cvat_as_keyframes_and_comes_back_without_3_and_4(tmp_path):
    table = Detections.from_xywh(
        [1, 2, 5],
        [[1, 1, 2, 2]] * 3,
        tracks=[9] * 3,
        classes=["green", "green", "red"],
        facts=Facts(size=(9, 9)),
    )
    formats.write(table, tmp_path / "a.xml")
    text = (tmp_path / "a.xml").read_text()
    assert (text.count('outside="0" keyframe="1"'), text.count('frame="2" outside="1"')) == (3, 1)
    back = formats.read(tmp_path / "a.xml").rows.select("frame", "track", "class")
    assert back.rows() == [(1, 9, "green"), (2, 9, "green"), (5, 9, "red")]


def test_mots_leaves_out_ignored_regions_and_writes_no_overlap(saved, tmp_path):
    table = formats.read(
        saved("1 2001 2 4 4 52203\n1 2002 2 4 4 0`0\n1 10000 10 4 4 0`0\n", "a.txt")
    )
    assert table.rows.select("track", "class", "width").rows() == [(1, "2", 2), (2, "2", 4)]
    formats.write(table, tmp_path / "b.txt", "mots")
    assert (tmp_path / "b.txt").read_text().startswith("1 2001 2 4 4 52203\n1 2002 2 ")
    assert masks.areas(formats.read(tmp_path / "b.txt").rows["mask"]).tolist() == [4, 12]


def test_a_table_of_several_videos_is_several_sequences(saved):
    path = saved("video,frame,x,y\nb.mp4,1,1,1\na.mp4,1,2,2\na.mp4,2,3,3\n")
    assert [(t.facts.name, len(t)) for t in formats.read_all(path)] == [("a", 2), ("b", 1)]


def test_supervision_frames_count_from_one_and_minus_one_is_no_id():
    seen = sv.Detections(np.array([[1.0, 2, 4, 6]]), tracker_id=np.array([-1]))
    table = formats.read([seen, sv.Detections.empty(), seen])
    assert table.rows.select("frame", "track", "width").rows() == [(1, None, 3), (3, None, 3)]


def test_masks_go_to_cvat_one_to_a_track_and_come_back_with_their_identities(tmp_path):
    frames, tracks = [1, 1, 2, 2, 4], [5, 9, 5, 9, 5]
    outlines = [masks.encode(np.ones((2, 3), np.bool_), (4 * i, 1), (30, 9)) for i in range(5)]
    table = Detections.from_xywh(frames, masks.boxes(outlines), tracks=tracks, masks=outlines)
    formats.write(table, tmp_path / "a.xml")
    # CVAT keeps the first mask of each track, and exports each as a track under a new id.
    root = ElementTree.parse(tmp_path / "a.xml").getroot()
    root.find("meta").remove(root.find("meta/phenomot"))
    for number, track in enumerate(root.iter("track")):
        track.set("id", str(number))
        track[:] = track[:1]
    drawn = copy.deepcopy(track)  # A mask that the user adds has no track_id yet.
    drawn.find("*/attribute[@name='track_id']").text = ""
    root.append(drawn)
    (tmp_path / "b.xml").write_bytes(ElementTree.tostring(root))
    back = formats.read(tmp_path / "b.xml").rows.select("frame", "track", "mask")
    assert set(back.rows()) == {*zip(frames, tracks, outlines, strict=True), (2, 10, outlines[3])}
