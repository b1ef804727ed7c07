import pytest

from phenomot import simulate
from phenomot.experiment import learning
from tests.cli.conftest import cli  # noqa: F401
from tests.training.scenes import photographed


@pytest.fixture(scope="session")
def plant(tmp_path_factory):
    """The true leaves of a simulated plant, whose photos are on disk."""
    scene = simulate.rosette(frames=12, leaves=4, pot_size=160, seed=1)
    return photographed(scene, tmp_path_factory.mktemp("plant") / "photos")


@pytest.fixture(scope="session")
def labelled(plant, tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    learning.write_labels(plant, plant.clock.frames[4:], folder)
    return folder


@pytest.fixture(scope="session")
def trained(labelled, tmp_path_factory):
    """The record of a short training. Its `file` is the model."""
    pytest.importorskip("timm")
    return learning.train(labelled, tmp_path_factory.mktemp("model") / "leaves.onnx", steps=120)
