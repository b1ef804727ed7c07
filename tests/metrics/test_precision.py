import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from phenomot import Detections, InputError
from phenomot.data import masks
from phenomot.metrics import image_ap, trajectory_errors, video_ap


def scattered(rng, frames, boxes, classes, scores=None):
    boxes = np.clip(np.round(boxes), 1, None).astype(int)
    blobs = [masks.encode(rng.random((h, w)) < 0.95, (x, y), (500, 500)) for x, y, w, h in boxes]
    return Detections.from_xywh(frames, boxes, masks=blobs, scores=scores, classes=classes)


def coco(table, geometry):
    notes = []
    for i, row in enumerate(table.rows.iter_rows(named=True), 1):
        box = [row[name] for name in ("x", "y", "width", "height")]
        area = masks.areas([row["mask"]])[0] if geometry == "masks" else box[2] * box[3]
        note = {"id": i, "image_id": row["frame"], "category_id": int(row["class"]), "bbox": box}
        shape = {"segmentation": masks.to_coco(row["mask"]), "area": area, "iscrowd": 0}
        notes.append(note | shape | {"score": row["score"]})
    data = COCO()
    images = [{"id": i, "width": 500, "height": 500} for i in range(6)]
    data.dataset = {"images": images, "annotations": notes, "categories": [{"id": 1}, {"id": 2}]}
    data.createIndex()
    return data


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("geometry", ["boxes", "masks"])
def test_image_ap_equals_coco(geometry, by_class):
    rng = np.random.default_rng(3)
    frames, classes = rng.integers(0, 6, 60), rng.integers(1, 3, 60).tolist()
    boxes = np.hstack([rng.uniform(0, 250, (60, 2)), rng.uniform(10, 150, (60, 2))])
    truth = scattered(rng, frames, boxes, classes)
    copied = rng.integers(0, 60, 90)
    noisy = boxes[copied] + rng.normal(0, 3, (90, 4))
    found = scattered(rng, frames[copied], noisy, [classes[i] for i in copied], rng.random(90))
    kind = "segm" if geometry == "masks" else "bbox"
    oracle = COCOeval(coco(truth, geometry), coco(found, geometry), kind)
    oracle.params.useCats = by_class
    oracle.evaluate(), oracle.accumulate(), oracle.summarize()
    ours = image_ap(truth, found, geometry=geometry, by_class=by_class)
    assert list(ours.values()) == pytest.approx(100 * oracle.stats[:6])


def test_image_ap_of_nothing():
    truth, empty = Detections.from_xywh([1], [[0, 0, 9, 9]]), Detections.from_xywh([], [])
    assert image_ap(truth, empty)["AP"] == 0
    assert image_ap(empty, truth)["AP"] is None
    with pytest.raises(InputError, match="needs masks"):
        image_ap(truth, truth, geometry="masks")


@pytest.mark.parametrize("score", [image_ap, video_ap])
def test_a_true_object_without_a_mask_still_counts(score):
    mask = masks.encode(np.ones((10, 10), bool), (0, 0), (50, 50))
    boxes = [[0, 0, 10, 10], [30, 30, 10, 10]]
    truth = Detections.from_xywh([1, 1], boxes, tracks=[1, 2], masks=[mask, None])
    found = Detections.from_xywh([1], boxes[:1], tracks=[1], masks=[mask])
    assert score(truth, found)["AP"] == pytest.approx(50, abs=1)
    assert score(truth, found, geometry="masks")["AP"] == 100
    with pytest.raises(InputError, match="boxes or masks"):
        score(truth, found, geometry="points")


def test_video_ap_sums_areas_over_time():
    truth = Detections.from_xywh(range(10), [[0, 0, 10, 10]] * 10, tracks=[1] * 10)
    # The surer piece covers 7 of 10 frames, so it matches at 5 of the 10 thresholds.
    scores = [0.9] * 7 + [0.5] * 3
    tracks = Detections.from_xywh(range(10), truth.boxes, tracks=[1] * 7 + [2] * 3, scores=scores)
    result = video_ap(truth, tracks)
    assert (result["AP"], result["AP50"], result["AP75"]) == (50, 100, 0)
    assert image_ap(truth, tracks)["AP"] == 100


def test_trajectory_errors_by_hand():
    frames = [*range(6), *range(6)]
    boxes = [[x, 0, 10 + t, 10] for x in (0, 100) for t in range(6)]
    truth = Detections.from_xywh(frames, boxes, tracks=[1] * 6 + [2] * 6)
    # Leaf 1 is missed once and then followed. Track 8 has leaf 2 for two frames, and 9 for four.
    tracks = Detections.from_xywh(frames, boxes, tracks=[-1, 7, 7, 7, 7, 7, 8, 8, 9, 9, 9, 9])
    assert trajectory_errors(truth, tracks) == pytest.approx(
        {
            "emergence_mae": 1.5,
            "lifespan_mae": 1.5,
            "count_rmse": (1 / 6) ** 0.5,
            "area_correlation": 1,
            "matched_objects": 2,
            "fragmentation": 1.5,
            "purity": 1,
        }
    )
    swapped = Detections.from_xywh(frames, boxes, tracks=[1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 1, 1])
    assert trajectory_errors(truth, swapped)["purity"] == pytest.approx(4 / 6)
    nothing = trajectory_errors(truth, Detections.from_xywh([], []))
    assert (nothing["emergence_mae"], nothing["count_rmse"]) == (None, 2)
