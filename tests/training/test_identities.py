"""The embedding head, its two losses, and the trackers that go with it."""

import numpy as np
import polars as pl
import pytest

import phenomot
from phenomot import InputError, vision
from phenomot.experiment import learning
from phenomot.tracking.live import LiveTracker
from phenomot.tracking.live.embeddings import SimilarityGuidedBank
from phenomot.vision.models import load_detector
from phenomot.vision.training.augmentation import Augmenter
from phenomot.vision.training.samples import Sample
from tests.training.scenes import discs

FAR_APART = np.array([[0, 0, 40, 40], [500, 0, 540, 40]], float)


@pytest.fixture(scope="module")
def fruit(tmp_path_factory):
    """Three discs that trade places in every photo, so that only their look can follow them."""
    return discs(tmp_path_factory.mktemp("fruit") / "photos", shuffled=True)


@pytest.fixture(scope="module")
def joint(fruit, trained, tmp_path_factory):
    file = tmp_path_factory.mktemp("joint") / "joint.onnx"
    unnamed = fruit.with_rows(fruit.rows.with_columns(pl.lit(None, str).alias("class")))
    options = {"start_from": trained["file"], "steps": 40, "hold_out": 0}
    return learning.train([unnamed], file, identities="ctvis", **options)


def test_one_pass_gives_boxes_and_identities(cli, fruit, joint, tmp_path):
    assert (joint["identities"], joint["tracks"]) == ("ctvis", 3)
    words = "track", fruit.facts.media, "--model", joint["file"], "-o", tmp_path / "out"
    scores = {}
    for method in ("iou", "ctvis"):  # the second takes its vectors from the cached objects
        done = cli(*words, "--method", method, "--set", "min_score=0.3")
        assert done.code == 0, done.err
        tracks = phenomot.open_results(tmp_path / "out")[0].tracks()
        scores[method] = phenomot.evaluate(fruit, tracks)["IDF1"]
    assert "the model's embedding head" in done.out + done.err
    assert scores["iou"] < 60 < 90 < scores["ctvis"]


def test_a_crop_keeps_the_vectors_of_the_head(fruit, joint):
    whole, left = (
        vision.detect(fruit.facts.media, joint["file"], crop=crop, condensed=False).found
        for crop in (None, (0, 0, 128, 128))
    )
    assert whole.embeddings.shape[1] == 64
    assert 0 < len(left) < len(whole)
    assert np.median((left.embeddings @ whole.embeddings.T).max(axis=1)) > 0.95


def test_the_command_trains_a_head_on_labels_without_tracks(cli, fruit, joint, tmp_path):
    single = fruit.with_rows(fruit.rows.with_columns(track=pl.lit(None, pl.Int64)))
    learning.write_labels(single, [1, 2], labels := tmp_path / "labels")
    options = "--start-from", joint["file"], "--identities", "fairmot", "--steps", 2
    done = cli("train", labels, "-o", model := tmp_path / "m.onnx", *options)
    assert done.code == 0, done.err
    assert "learned from single frames" in done.out
    assert "--method fairmot" in done.out
    assert load_detector(model).card.identities == "fairmot"


def test_a_head_needs_objects_to_tell_apart(fruit, trained, tmp_path):
    alone = fruit.filter(pl.col("track") == 1)
    with pytest.raises(InputError, match="two or more labelled objects"):
        learning.train([alone], tmp_path, start_from=trained["file"], identities="fairmot")
    with pytest.raises(InputError, match="fairmot or ctvis"):
        learning.train([fruit], tmp_path, identities="vita")


@pytest.mark.parametrize("name", ["fairmot", "ctvis"])
def test_each_loss_brings_an_identity_together(name):
    torch = pytest.importorskip("torch")
    from phenomot.vision.training import identity_losses as losses

    torch.manual_seed(0)
    loss = losses.MemoryContrast() if name == "ctvis" else losses.IdentityClassifier(3)
    identities, crops = torch.arange(3).repeat(3), torch.arange(3).repeat_interleave(3)
    raw = torch.randn(9, 64, requires_grad=True)
    optimiser = torch.optim.Adam([raw, *loss.parameters()], 0.1)
    for _ in range(60):
        vectors = torch.nn.functional.normalize(raw)
        optimiser.zero_grad()
        loss(torch.ones(()), losses.Sightings(vectors, identities, crops)).backward()
        optimiser.step()
    cosines, same = vectors @ vectors.T, identities[:, None] == identities
    assert cosines[same].min() > 0.6 > 0.3 > cosines[~same].max()


def test_a_clip_follows_one_object_forward_in_time():
    def sample(time):
        box = np.array([[60.0 + 20 * time, 100, 90 + 20 * time, 130]])
        image = np.full((256, 900, 3), 5 * time, np.uint8)
        return Sample(image, box, np.array([-1]), None, identities=np.array([7]))

    augmenter = Augmenter([sample(time) for time in range(40)], np.ones(40), 128, seed=0)
    for _ in range(20):
        clip = augmenter.draw_clip(3, plain_share=1)
        first, second, third = (int(crop.image[0, 0, 0]) // 5 for crop in clip)
        assert first < second < third <= first + 20
        assert all(0 < crop.boxes.mean() < 128 and crop.identities == [7] for crop in clip)


def test_ctvis_goes_by_look_alone_and_fairmot_within_reach():
    expected = {"ctvis": [2, 1], "fairmot": [1, 2]}
    for method, ids in expected.items():
        tracker = LiveTracker(method)
        tracker.update(FAR_APART, embeddings=np.eye(2))
        assert tracker.update(FAR_APART, embeddings=np.eye(2)[::-1]).tolist() == ids


def test_fairmot_takes_look_before_overlap():
    close = np.array([[0, 0, 40, 40], [6, 0, 46, 40]], float)
    tracker = LiveTracker("fairmot")
    tracker.update(close, embeddings=np.eye(2))
    assert tracker.update(close, embeddings=np.eye(2)[::-1]).tolist() == [2, 1]


def test_the_memory_ignores_a_sighting_that_is_unlike_the_rest():
    bank, first = SimilarityGuidedBank(), np.array([0])
    bank.reset_slots(first, 1)
    for vector in ([1, 0], [0, 1]):
        bank.observe(np.array([vector], np.float32))
        bank.update(first, first)
    assert bank.similarity(first, first) == pytest.approx([0])
    bank.update(first, first)  # seen again, it is half like the earlier two
    assert bank.similarity(first, first) == pytest.approx([0.5**0.5])
