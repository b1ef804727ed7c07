"""Reading and writing a million rows, and each format beside its usual reader."""

import contextlib
import io
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
import supervision as sv
import trackeval
from defusedxml import ElementTree
from PIL import Image
from pycocotools.coco import COCO
from scipy import ndimage

from benchmarks.common import at_most, print_targets, side_by_side
from phenomot import formats
from phenomot.data import Detections, Facts, keypoints, masks

SIZE = (1280, 720)
PER_FRAME = 50


def scene(count, with_masks=False):
    """Return `count` rows of tracked boxes, or of discs that do not touch."""
    random = np.random.default_rng(0)
    frames, tracks = np.divmod(np.arange(count), PER_FRAME)
    corners = 120 * np.column_stack(np.divmod(tracks, 5)) + random.uniform(1, 50, (count, 2))
    boxes, outlines = np.hstack([corners, random.uniform(20, 60, (count, 2))]).round(2), None
    if with_masks:
        disc = np.hypot(*np.mgrid[-25:26, -25:26]) < 25
        outlines = [masks.encode(disc, corner, SIZE) for corner in corners.astype(int)]
        boxes = masks.boxes(outlines)
    scores = random.uniform(0.1, 0.99, count).round(3)
    return Detections.from_xywh(
        frames + 1, boxes, scores=scores, tracks=tracks + 1, masks=outlines, facts=Facts("a", SIZE)
    )


def million_rows(folder):
    table = scene(1_000_000)
    for name, path in (("MOT text", folder / "big.txt"), ("CSV", folder / "big.csv")):
        writing, reading = side_by_side(
            lambda path=path: formats.write(table, path),
            lambda path=path: formats.read(path),
            repeats=3,
        )
        yield at_most(f"Write a million rows of {name}", writing, 1, "s")
        yield at_most(f"Read a million rows of {name}", reading, 1, "s")


def posed(count, parts=("nose", "left_ear", "right_ear", "neck", "tailbase")):
    """Return `count` poses of ten animals, in which one part in twenty is unlikely."""
    random = np.random.default_rng(0)
    frames, tracks = np.divmod(np.arange(count), 10)
    centres = 2000 + random.normal(0, 2, (count // 10, 10, 2)).cumsum(axis=0).reshape(-1, 2)
    places = centres[:, None] + random.uniform(-30, 30, (len(parts), 2))
    likelihoods = np.where(random.random(places.shape[:2]) < 0.05, 0.1, 0.99)
    table = Detections.from_points(frames, centres, tracks=tracks + 1)
    column = keypoints.to_column(parts, np.dstack([places, likelihoods]))
    return table.with_rows(table.rows.with_columns(column))


def million_poses(folder):
    table = posed(1_000_000)
    for format in ("deeplabcut", "deeplabcut-h5", "sleap", "sleap-analysis"):
        path = written(table, folder / format, format)
        (reading,) = side_by_side(lambda path=path: formats.read(path), repeats=3)
        yield at_most(f"Read a million poses of five parts as {format}", reading, 3, "s")


def written(table, path, format):
    formats.write(table, path, format)
    return path


def tables(folder):
    """Yield each comparison: what is read, by whom usually, its path, and that reader."""
    table = scene(200_000)
    yield "MOT text", "pandas", written(table, folder / "a.txt", "mot"), pd.read_csv
    yield "CSV", "pandas", written(table, folder / "a.csv", "csv"), pd.read_csv
    yield "Parquet", "Polars", written(table, folder / "a.parquet", "parquet"), pl.read_parquet
    table.rows[:20_000].write_excel(folder / "a.xlsx")
    yield "Excel", "pandas", folder / "a.xlsx", pd.read_excel


def documents(folder):
    boxes, outlines = scene(50_000), scene(10_000, with_masks=True)
    yield "COCO boxes", "pycocotools", written(boxes, folder / "boxes.json", "coco"), COCO
    yield "COCO masks", "pycocotools", written(outlines, folder / "masks.json", "coco"), coco_masks
    yield (
        "YouTube-VIS",
        "trackeval",
        written(outlines, folder / "v/youtube_vis_train/a.json", "youtube-vis"),
        youtube_vis,
    )
    yield "MOTS", "trackeval", written(outlines, folder / "m/a/gt/gt.txt", "mots"), mots
    yield "CVAT", "defusedxml", written(scene(20_000), folder / "a.xml", "cvat"), cvat


def coco_masks(path):
    """Indexing alone checks no mask, so the usual reader is also asked for each one's box."""
    from pycocotools import mask

    coco = COCO(path)
    return [mask.toBbox(coco.annToRLE(entry)) for entry in coco.anns.values()]


def youtube_vis(path):
    root = path.parents[1]
    config = {"GT_FOLDER": f"{root}/", "TRACKERS_FOLDER": f"{root}/", "TRACKERS_TO_EVAL": []}
    dataset = trackeval.datasets.YouTubeVIS(
        config | {"SPLIT_TO_EVAL": "train", "PRINT_CONFIG": False}
    )
    return dataset._load_raw_file(None, "a", is_gt=True)


def mots(path):
    root = path.parents[2]
    config = {"GT_FOLDER": root, "TRACKERS_FOLDER": root, "TRACKERS_TO_EVAL": []}
    config |= {"SEQ_INFO": {"a": 200}, "SKIP_SPLIT_FOL": True, "PRINT_CONFIG": False}
    return trackeval.datasets.MOTSChallenge(config)._load_raw_file(None, "a", is_gt=True)


def cvat(path):
    """Parse as Datumaro does, and take the numbers out of each box."""
    return [
        (
            [float(box.get(side)) for side in ("xtl", "ytl", "xbr", "ybr")],
            {a.get("name"): a.text for a in box},
        )
        for box in ElementTree.parse(path).iter("box")
    ]


def folders(folder):
    table = scene(10_000)
    root = written(table, folder / "set", "yolo")
    images = root / "images"
    images.mkdir()
    found = {
        str(images / f"{frame:06}.jpg"): one for frame, one in formats.to_supervision(table).items()
    }
    for path in found:
        Image.new("L", SIZE).save(path)
    dataset = sv.DetectionDataset
    yield (
        "YOLO",
        "supervision",
        root / "labels",
        lambda path: dataset.from_yolo(str(images), str(path), str(root / "data.yaml")),
    )
    dataset(["object"], list(found), found).as_pascal_voc(None, str(root / "voc"))
    yield (
        "Pascal VOC",
        "supervision",
        root / "voc",
        lambda path: dataset.from_pascal_voc(str(images), str(path)),
    )
    dataset(["object"], list(found), found).as_labelme(None, str(root / "labelme"))
    yield (
        "LabelMe",
        "supervision",
        root / "labelme",
        lambda path: dataset.from_labelme(str(images), str(path)),
    )
    yield (
        "Label images",
        "Pillow and SciPy",
        written(scene(2000, with_masks=True), folder / "labels", "labels"),
        label_images,
    )


def label_images(folder):
    return [ndimage.find_objects(np.asarray(Image.open(path))) for path in folder.glob("*.png")]


def beside_usual_readers(folder):
    for group in (tables, documents, folders):
        for name, peer, path, usual in group(folder):
            with contextlib.redirect_stdout(io.StringIO()):
                ours, theirs = side_by_side(
                    lambda path=path: formats.read(path),
                    lambda path=path, usual=usual: usual(path),
                    repeats=3,
                )
            yield at_most(f"Read {name} ({ours:.2f} s), beside {peer}", ours / theirs, 2, "times")


def main():
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        groups = million_rows, million_poses, beside_usual_readers
        rows = [row for group in groups for row in group(Path(scratch))]
    return print_targets("File formats", rows)
