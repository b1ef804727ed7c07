"""Other tools open our exports and see the same boxes."""

import numpy as np
import pytest
import supervision as sv
import trackeval
from pycocotools.coco import COCO

from phenomot import formats
from phenomot.data import Detections, Facts, masks
from tests.formats.trackers import elsewhere

BOXES = [[10, 20, 30, 8], [50, 5, 12, 14], [11, 21, 30, 8], [13, 22, 31, 9]]
FRAMES, TRACKS = [1, 1, 2, 5], [1, 2, 1, 1]
TABLE = Detections.from_xywh(
    FRAMES,
    BOXES,
    tracks=TRACKS,
    scores=[0.9] * 4,
    classes=["leaf"] * 4,
    facts=Facts("pot", (80, 40)),
)
OUTLINES = [masks.encode(np.ones((h, w), np.bool_), (x, y), (80, 40)) for x, y, w, h in BOXES]
MASKED = Detections.from_xywh(FRAMES, BOXES, tracks=TRACKS, masks=OUTLINES, facts=Facts("pot"))
QUIET = {"PRINT_CONFIG": False}


def test_trackeval_reads_mot(tmp_path):
    formats.write(TABLE, tmp_path / "gt/pot/gt/gt.txt", "mot-gt")
    formats.write(TABLE, tmp_path / "runs/ours/data/pot.txt")
    folders = {"GT_FOLDER": tmp_path / "gt", "TRACKERS_FOLDER": tmp_path / "runs"}
    config = folders | QUIET | {"SEQ_INFO": {"pot": 5}, "SKIP_SPLIT_FOL": True}
    dataset = trackeval.datasets.MotChallenge2DBox(config)
    seen = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "pot"), "pedestrian")
    assert np.concatenate(seen["gt_dets"]).tolist() == BOXES
    assert np.concatenate(seen["tracker_dets"]).tolist() == BOXES


def test_trackeval_reads_mots(tmp_path):
    formats.write(MASKED, tmp_path / "gt/pot/gt/gt.txt", "mots")
    formats.write(MASKED, tmp_path / "runs/ours/data/pot.txt", "mots")
    folders = {"GT_FOLDER": tmp_path / "gt", "TRACKERS_FOLDER": tmp_path / "runs"}
    config = folders | QUIET | {"SEQ_INFO": {"pot": 5}, "SKIP_SPLIT_FOL": True}
    seen = trackeval.datasets.MOTSChallenge(config).get_raw_seq_data("ours", "pot")
    assert [masks.from_coco(mask) for frame in seen["tracker_dets"] for mask in frame] == OUTLINES


def test_trackeval_reads_youtube_vis(tmp_path):
    formats.write(MASKED, tmp_path / "gt/youtube_vis_train/a.json", "youtube-vis")
    formats.write(
        MASKED, tmp_path / "runs/youtube_vis_train/ours/data/results.json", "youtube-vis-results"
    )
    folders = {"GT_FOLDER": f"{tmp_path}/gt/", "TRACKERS_FOLDER": f"{tmp_path}/runs/"}
    seen = trackeval.datasets.YouTubeVIS(
        folders | QUIET | {"SPLIT_TO_EVAL": "train"}
    ).get_raw_seq_data("ours", "pot")
    for side in ("gt_dets", "tracker_dets"):
        assert [masks.from_coco(mask) for frame in seen[side] for mask in frame] == OUTLINES


def test_pycocotools_reads_coco(tmp_path):
    formats.write(MASKED, tmp_path / "a.json")
    coco = COCO(tmp_path / "a.json")
    seen = coco.loadAnns(coco.getAnnIds())
    assert [(one["bbox"], one["track_id"]) for one in seen] == list(zip(BOXES, TRACKS, strict=True))
    assert [masks.from_coco(coco.annToRLE(one)) for one in seen] == OUTLINES


@pytest.fixture
def photos(pictured):
    for frame in range(1, 6):
        photo = pictured((80, 40), f"set/images/{frame:06}.jpg")
    return photo.parent


def corners(dataset):
    return np.concatenate([dataset.annotations[path].xyxy for path in sorted(dataset.image_paths)])


@pytest.mark.parametrize("table", [TABLE, MASKED])
def test_supervision_reads_coco_and_yolo(tmp_path, photos, table):
    formats.write(table, tmp_path / "a.json")
    formats.write(table, tmp_path / "yolo", "yolo")
    for dataset in (
        sv.DetectionDataset.from_coco(str(photos), str(tmp_path / "a.json")),
        sv.DetectionDataset.from_yolo(
            str(photos), str(tmp_path / "yolo/labels"), str(tmp_path / "yolo/data.yaml")
        ),
    ):
        assert sv.xyxy_to_xywh(corners(dataset)) == pytest.approx(np.array(BOXES), abs=1e-3)


@pytest.mark.parametrize("format", ["yolo", "pascal_voc", "coco"])
def test_we_read_what_supervision_writes(tmp_path, photos, format):
    paths = sorted(map(str, photos.iterdir()))
    dataset = sv.DetectionDataset(
        ["leaf"], paths, dict(zip(paths, formats.to_supervision(TABLE).values(), strict=True))
    )
    out = photos.parent / ("a.json" if format == "coco" else "labels")
    getattr(dataset, f"as_{format}")(None, str(out))
    table = formats.read(out)
    assert table.boxes == pytest.approx(np.array(BOXES), abs=1e-2)
    assert (table.frames.tolist(), table.facts.media) == (FRAMES, str(photos))


def test_movement_reads_via_tracks(tmp_path):
    formats.write(TABLE, tmp_path / "a.csv", "via")
    code = """
from movement.io import load_bboxes
data = load_bboxes.from_via_tracks_file(sys.argv[1], use_frame_numbers_from_file=True)
seen = []
for frame in data.time.values:
    for name in data.individuals.values:
        one = data.sel(time=frame, individuals=name)
        if one.position.notnull().all():
            size = one["shape"].values
            seen.append([int(frame), name, [*(one.position.values - size / 2), *size]])
"""
    expected = [[f, f"id_{t}", box] for f, t, box in zip(FRAMES, TRACKS, BOXES, strict=True)]
    assert elsewhere(code, tmp_path / "a.csv") == expected


def test_datumaro_reads_cvat_coco_and_mot(tmp_path, photos):
    formats.write(TABLE, tmp_path / "cvat/default.xml")
    formats.write(MASKED, tmp_path / "boxes/default.xml", "cvat-boxes")
    formats.write(TABLE, tmp_path / "set/annotations/instances_default.json")
    formats.write(TABLE, tmp_path / "mot/gt/gt.txt", "mot-gt")
    (tmp_path / "mot/gt/labels.txt").write_text("leaf\n")
    code = """
import datumaro
seen = []
for folder, format in dict(cvat="cvat", boxes="cvat", set="coco_instances", mot="mot_seq").items():
    items = datumaro.Dataset.import_from(f"{sys.argv[1]}/{folder}", format)
    boxes = [box for item in items for box in item.annotations if not box.attributes.get("outside")]
    seen.append(sorted([list(map(float, b.get_bbox())), b.attributes["track_id"]] for b in boxes))
"""
    expected = sorted(list(pair) for pair in zip(BOXES, TRACKS, strict=True))
    assert elsewhere(code, tmp_path) == [expected] * 4
