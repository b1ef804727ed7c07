"""Crops, targets and decoding, with no network between them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenomot.data import masks
from phenomot.vision.models.box_voting import decode_maps
from phenomot.vision.models.card import ModelCard
from phenomot.vision.models.dense import DenseDetector
from phenomot.vision.models.preprocessing import tiles
from phenomot.vision.training.augmentation import Augmenter, TrainingCrop
from phenomot.vision.training.samples import LabelledFrame, Sample


def test_perfect_maps_decode_to_the_labels_even_for_a_leaf_in_two_parts():
    torch = pytest.importorskip("torch")
    from phenomot.vision.training.losses import TargetBatch

    instances = np.zeros((96, 96), np.uint16)
    instances[20:50, 8:80], instances[8:88, 36:48], instances[60:72, 48:60] = 1, 2, 3
    crop = TrainingCrop(
        np.zeros((96, 96, 3), np.uint8), np.array([0, 1, 0]), instances, np.zeros((0, 4))
    )
    batch = TargetBatch(*(part[0].numpy() for part in TargetBatch.of([crop], torch.device("cpu"))))
    classes = np.float32([batch.classes == 0, batch.classes == 1])
    inside = 20 * np.float32(batch.inside) - 10
    found = decode_maps(batch.cover, batch.sides, classes, inside, (192, 192), ["a", "b"], 0.35)
    doubled = instances.repeat(2, 0).repeat(2, 1)
    overlaps = masks.overlaps([masks.encode(doubled == i) for i in (1, 2, 3)], found.masks)
    assert len(found) == 3
    assert overlaps.max(axis=1).min() > 0.9
    assert [found.classes[i] for i in overlaps.argmax(axis=1)] == ["a", "b", "a"]


class Myopic:
    """A network that finds bright squares, but sees one of over 64 pixels as two halves."""

    def run(self, _, inputs):
        grey = inputs["images"][0, 2::4, 2::4, 0]
        score, sides = np.zeros(grey.shape, "f4"), np.zeros((4, *grey.shape), "f4")
        for level in (100, 200):
            rows, columns = np.nonzero(grey == level)
            split = len(set(columns)) > 16
            for part in (columns < columns.mean(), columns > columns.mean()) if split else (...,):
                y, x = rows[part], columns[part]
                score[y, x] = 0.5 if split else 0.8
                sides[:, y, x] = 2 + 4 * np.array(
                    [x - x.min(), y - y.min(), x.max() - x, y.max() - y]
                )
        return [one[None] for one in (score, sides, np.ones_like(score)[None], score)]


@pytest.mark.parametrize(("far_view", "widths"), [(False, [16, 48, 48]), (True, [16, 96])])
def test_a_large_object_comes_whole_from_the_far_view(far_view, widths):
    image = np.zeros((160, 192, 3), np.uint8)
    image[32:128, 16:112], image[64:80, 144:160] = 200, 100
    card = ModelCard(backbone="", frame=(192, 160), far_view=far_view)
    found = DenseDetector(Myopic(), card, "", "")(image)
    assert sorted(found.boxes[:, 2]) == pytest.approx(widths, abs=4)


def test_what_weak_labels_leave_out_is_hardly_background_for_the_masks():
    torch = pytest.importorskip("torch")
    from phenomot.vision.training.losses import TargetBatch, detection_loss
    from phenomot.vision.training.network import OutputMaps

    def push(weak):
        instances = np.zeros((32, 32), np.uint16)
        instances[:8, :8] = 1
        image, classes = np.zeros((32, 32, 3), np.uint8), np.zeros(1, int)
        batch = TargetBatch.of([TrainingCrop(image, classes, instances, None, weak)], "cpu")
        inside = torch.zeros(1, 32, 32, requires_grad=True)
        maps = OutputMaps(batch.cover, batch.sides, batch.cover[None], inside)
        detection_loss(maps, batch).backward()
        return inside.grad[0, 24, 24]

    assert 0 < 10 * push(weak=True) < push(weak=False)


@pytest.mark.parametrize("outlined", [True, False])
def test_labels_stay_on_their_objects_in_crops(outlined, monkeypatch):
    monkeypatch.setattr(
        "phenomot.vision.training.augmentation._colour_jitter", lambda image, *_: image
    )
    monkeypatch.setattr(Augmenter, "_clutter", lambda *_: None)
    image = np.zeros((400, 600, 3), np.uint8)
    image[100:190, 300:420] = 255
    outlines = [masks.encode(image[..., 0] > 0)] if outlined else None
    frame = LabelledFrame(image, np.array([[300.0, 100, 120, 90]]), [None], outlines)
    monkeypatch.setattr(Augmenter, "_overlay", lambda *_: None)
    augmenter = Augmenter([Sample.of(frame, 0.3, [])], np.ones(1), 128, seed=0)
    centres = np.arange(128) + 0.5
    for crop in (augmenter.draw() for _ in range(30)):
        left, top, right, bottom = crop.boxes[0]
        box = np.outer((centres > top) & (centres < bottom), (centres > left) & (centres < right))
        label, bright = crop.instances > 0 if outlined else box, crop.image[..., 0] > 127
        assert (label ^ bright).sum() <= 0.05 * bright.sum() + 5


@given(st.integers(1, 200), st.integers(1, 60))
def test_tiles_answer_for_each_pixel_once(across, down):
    owned = np.zeros((down, across), int)
    for x, y in tiles((16 * across, 16 * down), (512, 512), 128, 16):
        assert 0 <= x.start <= x.own_start < x.own_stop <= x.stop <= 16 * across
        assert x.start == 0 or x.own_start - x.start >= 48
        owned[y.own_start // 16 : y.own_stop // 16, x.own_start // 16 : x.own_stop // 16] += 1
    assert (owned == 1).all()


def test_the_triplet_loss_is_zero_only_when_each_object_keeps_to_itself():
    torch = pytest.importorskip("torch")
    from phenomot.vision.training.reid import _batch_hard_loss

    objects, axes = torch.tensor([5, 5, 7, 7]), torch.eye(2)
    assert _batch_hard_loss(axes[[0, 0, 1, 1]], objects) == 0
    assert _batch_hard_loss(axes[[0, 1, 0, 1]], objects) == pytest.approx(2**0.5 + 0.3, abs=1e-3)


def test_a_box_that_is_laid_over_another_gets_its_own_label(monkeypatch):
    monkeypatch.setattr(
        "phenomot.vision.training.augmentation._colour_jitter", lambda image, *_: image
    )
    monkeypatch.setattr(Augmenter, "_clutter", lambda *_: None)
    image = np.zeros((200, 200, 3), np.uint8)
    image[80:120, 85:115] = 255
    frame = LabelledFrame(image, np.array([[85.0, 80, 30, 40]]), ["ripe"])
    augmenter = Augmenter([Sample.of(frame, 1.0, ["green", "ripe"])], np.ones(1), 128, seed=0)
    crowded = [crop for crop in (augmenter.draw() for _ in range(30)) if len(crop.boxes) > 1]
    assert len(crowded) > 5
    for crop in crowded:
        assert crop.classes.tolist() == [1] * len(crop.boxes)
        bright, covered = crop.image[..., 0] > 127, np.zeros((128, 128), bool)
        for left, top, right, bottom in crop.boxes.clip(0).round().astype(int):
            covered[top:bottom, left:right] = True
        assert (bright & ~covered).sum() < 0.05 * bright.sum()
        assert bright[covered].mean() > 0.85
