"""Models of the transformers library: the real DETR, and tiny ones with weights that are set."""

import json
import shutil

import numpy as np
import pytest
from matplotlib import cbook
from PIL import Image

from phenomot import InputError, vision
from phenomot.data import masks
from phenomot.data.boxes import ious
from phenomot.errors import MissingExtraError
from phenomot.vision.models import (
    huggingface,
    is_hub_name,
    keep_classes,
    load_detector,
    model_digest,
)

DETR = "facebook/detr-resnet-50"
LABELS = {"id2label": {0: "green", 1: "red"}, "label2id": {"green": 0, "red": 1}}


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("timm")
    return pytest.importorskip("transformers")


def tiny_backbone(transformers):
    return transformers.ResNetConfig(
        embedding_size=8,
        hidden_sizes=[8, 8, 8, 8],
        depths=[1, 1, 1, 1],
        layer_type="basic",
        out_indices=[1, 2, 3, 4],
    )


@pytest.fixture(scope="module")
def mask2former(transformers, tmp_path_factory):
    """The folder of a tiny Mask2Former that has learned one picture of two fruits by heart."""
    import torch

    torch.manual_seed(0)
    config = transformers.Mask2FormerConfig(
        backbone_config=tiny_backbone(transformers),
        **dict.fromkeys(["feature_size", "mask_feature_size", "hidden_dim"], 32),
        **dict.fromkeys(["encoder_feedforward_dim", "dim_feedforward"], 32),
        encoder_layers=1,
        decoder_layers=2,
        num_attention_heads=2,
        num_queries=6,
        train_num_points=512,
        use_auxiliary_loss=False,
        **LABELS,
    )
    model = transformers.Mask2FormerForUniversalSegmentation(config).eval()
    processor = transformers.Mask2FormerImageProcessor(size={"height": 64, "width": 64})
    picture, shapes = fruits()
    inputs = processor(images=picture, return_tensors="pt")
    truth = torch.nn.functional.interpolate(torch.tensor(shapes[None]).float(), (64, 64))
    labels = {"mask_labels": [*truth], "class_labels": [torch.arange(2)]}
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(100):
        optimiser.zero_grad()
        model(**inputs, **labels, output_hidden_states=True).loss.backward()
        optimiser.step()
    folder = tmp_path_factory.mktemp("mask2former")
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def fruits():
    """Return a picture that is not square, and the (2, H, W) masks of its green and red fruit."""
    shapes = np.zeros((2, 128, 192), bool)
    shapes[0, 16:64, 24:72], shapes[1, 64:112, 108:168] = True, True
    picture = np.full((128, 192, 3), 120, np.uint8)
    picture[shapes[0]], picture[shapes[1]] = (0, 220, 0), (230, 0, 0)
    return picture, shapes


def test_detr_from_the_hub_finds_a_person_and_her_tie(transformers):
    try:
        model_digest(DETR)
    except InputError:
        pytest.skip(f"needs {DETR} from Hugging Face")
    with cbook.get_sample_data("grace_hopper.jpg") as file:
        portrait = np.asarray(Image.open(file))  # 512 x 600, and she fills it
    picture = np.pad(portrait, [(0, 0), (300, 0), (0, 0)], constant_values=200)
    detector = load_detector(DETR)
    objects = keep_classes(detector, ["person", "tie"])(picture)
    assert set(objects.classes) == {"person", "tie"}
    assert objects.classes.count("person") == 1
    person = objects.boxes[objects.classes.index("person")]
    assert ious(person, np.array([300.0, 20, 512, 580])) > 0.85
    assert detector.key.startswith(model_digest(DETR))
    assert model_digest(model_digest(DETR)) == model_digest(DETR)  # the name with its commit
    with pytest.raises(InputError, match="Choose from: person, bicycle, car"):
        keep_classes(detector, ["pepper"])


def test_mask2former_gives_masks_and_classes_to_the_pass_over_the_frames(mask2former, tmp_path):
    picture, shapes = fruits()
    for i in range(2):
        Image.fromarray(picture).save(tmp_path / f"shot{i}.png")
    rows = vision.detect(tmp_path, mask2former, cues=False).found.rows.sort("frame", "class")
    assert rows["class"].to_list() == ["green", "red"] * 2
    overlaps = masks.overlaps(rows["mask"][:2], [masks.encode(shape) for shape in shapes])
    assert overlaps.diagonal().min() > 0.8


def test_boxes_of_a_padded_input_are_mapped_to_the_frame(transformers, tmp_path):
    import torch

    config = transformers.DetrConfig(
        backbone_config=tiny_backbone(transformers),
        **dict.fromkeys(["d_model", "encoder_ffn_dim", "decoder_ffn_dim"], 32),
        **dict.fromkeys(["encoder_layers", "decoder_layers"], 1),
        num_queries=1,
        **LABELS,
    )
    model = transformers.DetrForObjectDetection(config).requires_grad_(False)
    box, classes = model.bbox_predictor.layers[-1], model.class_labels_classifier
    box.weight.zero_(), classes.weight.zero_()
    box.bias[:] = torch.tensor([0.5, 0.25, 0.25, 0.25]).logit()
    classes.bias[:] = torch.tensor([0.0, 5, 0])
    model.save_pretrained(tmp_path)
    transformers.DetrImageProcessor(
        size={"max_height": 64, "max_width": 64}, pad_size={"height": 64, "width": 64}
    ).save_pretrained(tmp_path)
    with pytest.warns(match="room for 1 objects"):
        objects = load_detector(tmp_path)(np.zeros((64, 128, 3), np.uint8))
    assert objects.classes == ["red"]
    assert objects.boxes[0] == pytest.approx([48, 16, 32, 32], abs=0.01)


def test_a_folder_s_digest_follows_its_weights_and_missing_ones_are_refused(mask2former, tmp_path):
    from safetensors.torch import load_file, save_file

    folder = shutil.copytree(mask2former, tmp_path / "copy")
    (folder / "README.md").write_text("notes")
    assert model_digest(folder) == model_digest(mask2former)
    weights = load_file(mask2former / "model.safetensors")
    del weights["class_predictor.weight"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    assert model_digest(folder) != model_digest(mask2former)
    with pytest.raises(InputError, match=r"lacks the weights class_predictor\.weight"):
        load_detector(folder)
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match="could not be loaded"):
        load_detector(folder)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architectures": ["XForObjectDetection"], "auto_map": {}}, "code of its own"),
        ({"architectures": ["ViTForImageClassification"]}, "cannot detect with a ViT"),
        ([], "does not name a transformers model"),
    ],
)
def test_other_models_are_refused(tmp_path, config, message):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=message):
        load_detector(tmp_path)


def test_without_transformers_the_extra_is_named(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"architectures": ["DetrForObjectDetection"]}')
    monkeypatch.setattr(huggingface, "find_spec", lambda name: name != "transformers")
    with pytest.raises(MissingExtraError, match=r"\[transformers\]"):
        load_detector(tmp_path)


def test_a_mistyped_path_is_not_taken_for_a_name_on_the_hub(tmp_path):
    (tmp_path / "models").mkdir()
    assert is_hub_name(DETR, tmp_path)
    assert is_hub_name(f"{DETR}@v1.0", tmp_path)
    for path in ("models/absent", "absent/best.onnx", "./absent/model", "/absent/model", "absent"):
        assert not is_hub_name(path, tmp_path)
