"""Trains the leaf segmenter on rendered rosettes and real ones, and writes it into the package.

A run that was stopped goes on from its checkpoint.
"""

import argparse
from math import inf
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.optim.swa_utils import update_bn

from phenomot.vision.detectors.leaf_network import MODEL_FILE
from phenomot.vision.models.card import ModelCard
from phenomot.vision.training import export
from phenomot.vision.training.augmentation import TrainingCrop
from phenomot.vision.training.detector import as_onnx, optimisers_for
from phenomot.vision.training.losses import TargetBatch, detection_loss
from phenomot.vision.training.network import BACKBONE, DetectorNetwork
from phenomot.vision.training.optimisation import Budget, has_bfloat16, optimise
from train_leaves.scenes import Stock, read_plants

_CROP, _BATCH = 128, 8
_LR_SCALE = 0.6
_CHECKPOINT_STEPS, _SETTLING_STEPS = 1000, 100
_CREDIT = (
    "Trained on rendered plants, and on the photos of LeTra: Jurado-Ruiz et al., Plant Methods "
    "2024 (MIT licence, copyright 2022 Federico Jurado)."
)


def draw_batch(stock: Stock, rng: np.random.Generator) -> TargetBatch:
    """Return new scenes and their targets."""
    crops = []
    for _ in range(_BATCH):
        image, leaves = stock.scene(rng, _CROP)
        classes = np.zeros(leaves.max(), np.int64)
        crops.append(TrainingCrop(image, classes, leaves.astype(np.uint16), np.zeros((0, 4))))
    return TargetBatch.of(crops, torch.device("cpu"))


def train(photos: Path, out: Path, checkpoint: Path, steps: int, plants: int) -> None:
    """Train until `steps` have been taken in all, and write the model to `out`."""
    torch.manual_seed(0)
    network = DetectorNetwork(1).to(memory_format=torch.channels_last)
    half = has_bfloat16(torch.device("cpu"))
    optimisers, done = optimisers_for(network, half, _LR_SCALE), 0
    if checkpoint.exists():
        done, weights, *states = torch.load(checkpoint)
        network.load_state_dict(weights)
        for optimiser, state in zip(optimisers, states, strict=True):
            # The stored learning rates have decayed, and `optimise` wants their peaks.
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state["state"]})
    rng = np.random.default_rng(done)
    # Every eighth photo is kept out, for choices of how the network is run.
    real = [plant for i, plant in enumerate(read_plants(photos)) if i % 8 != 4]
    stock = Stock.render(rng, plants, real)
    losses = []

    def loss(_spent: float) -> torch.Tensor:
        batch = draw_batch(stock, rng)
        with torch.autocast("cpu", torch.bfloat16, enabled=half):
            maps = network(batch.images)
        value = detection_loss(maps, batch)
        losses.append(value.item())
        return value

    def keep(spent: float) -> None:
        if (step := round(spent * steps)) % _CHECKPOINT_STEPS == 0 or step == steps:
            states = [part.state_dict() for part in (network, *optimisers)]
            torch.save([step, *states], partial := checkpoint.with_suffix(".partial"))
            partial.replace(checkpoint)
            print(f"Step {step}: loss {np.mean(losses[-_CHECKPOINT_STEPS:]):.3f}", flush=True)

    optimise(optimisers, loss, Budget(inf, steps), keep, done)
    # The running statistics are those of the last few batches, whose scenes differ widely.
    update_bn((draw_batch(stock, rng).images for _ in range(_SETTLING_STEPS)), network)
    record = {"steps": steps, "credit": _CREDIT}
    card = ModelCard(backbone=BACKBONE, classes=("leaf",), masks=True, training=record)
    # Half precision is enough for the copy of the weights that `phenomot train` starts from.
    export.save(as_onnx(network), card, out, network.half())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m train_leaves", description=__doc__)
    parser.add_argument("photos", type=Path, help="LeTra's training set: images/ and labels/")
    parser.add_argument("-o", "--out", type=Path, default=MODEL_FILE)
    parser.add_argument("--checkpoint", type=Path, default=Path("leaves-checkpoint.pt"))
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--plants", type=int, default=6000, help="how many to render")
    given = parser.parse_args()
    if not any(given.photos.glob("images/*.png")):
        parser.error(f"{given.photos} has no photos in images/.")
    cv2.setNumThreads(0)
    train(**vars(given))


if __name__ == "__main__":
    main()
