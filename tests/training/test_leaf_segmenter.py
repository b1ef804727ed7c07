import numpy as np
import pytest

from phenomot import simulate
from phenomot.experiment import learning
from phenomot.vision.detectors.leaf_network import MODEL_FILE
from phenomot.vision.models import load_detector
from tests.vision.frames import photographed
from train_leaves.scenes import Stock

pytest.importorskip("timm")


def test_the_shipped_model_is_small_and_credits_its_data():
    assert MODEL_FILE.stat().st_size < 10e6
    assert "Jurado" in load_detector(MODEL_FILE).card.training["credit"]


def test_rendered_scenes_are_repeatable_and_labelled():
    def scenes():
        rng = np.random.default_rng(0)
        stock = Stock.render(rng, 4)
        return [stock.scene(rng, 128) for _ in range(8)]

    for (image, blades), (same_image, same_blades) in zip(first := scenes(), scenes(), strict=True):
        assert np.array_equal(image, same_image) and np.array_equal(blades, same_blades)
    assert np.median([len(np.unique(blades)) - 1 for _, blades in first]) >= 2


def test_training_on_leaves_starts_from_the_segmenter(tmp_path):
    scene = simulate.rosette(frames=7, interval=3 * 86400)
    photographed(scene, tmp_path / "photos")
    labels = scene.truth.with_facts(media=str(tmp_path / "photos"))
    record = learning.train([labels], tmp_path / "model.onnx", steps=1, hold_out=0.3)
    assert record["from_leaf_segmenter"] and record["held_out"]["AP50"] > 40
