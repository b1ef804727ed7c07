"""LeafTrackNet's re-ID model (Liu et al., 2025): MobileNetV3 with a batch-hard triplet loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from phenomot.data.arrays import Bytes, Ints
from phenomot.vision.training.export import export_onnx
from phenomot.vision.training.network import Normalise, create_backbone
from phenomot.vision.training.optimisation import Budget, Progress, optimise

BACKBONE = "mobilenetv3_large_100.ra_in1k"
DIMENSIONS, SIDE = 128, 64
# The authors' batch, learning rate and weight decay. The margin is ours.
_TRIPLETS, _RATE, _DECAY, _MARGIN = 48, 1e-4, 1e-5, 0.3


class ReidNetwork(nn.Module):
    """Takes (N, 3, S, S) RGB from 0 to 1, and returns (N, 128) vectors of length 1."""

    def __init__(self, backbone: str = BACKBONE) -> None:
        super().__init__()
        self.backbone = create_backbone(backbone, True, num_classes=0)
        self.normalise = Normalise(self.backbone)
        width = self.backbone.eval()(torch.zeros(1, 3, SIDE, SIDE)).shape[1]
        self.head = nn.Linear(width, DIMENSIONS)

    def forward(self, crops: Tensor) -> Tensor:
        features = self.backbone(self.normalise(crops.permute(0, 2, 3, 1) * 255))
        return functional.normalize(self.head(features))


def fit(
    network: ReidNetwork,
    crops: Bytes,
    tracks: Sequence[Ints],
    scenes: Ints,
    budget: Budget,
    *,
    device: torch.device,
    seed: int = 0,
    progress: Progress | None = None,
) -> int:
    """Train `network` in place on (N, S, S, 3) crops, and return the number of steps.

    `tracks` lists the crops of each object in the order of time, at least two; `scenes` gives
    each object's sequence. Objects of one sequence share a batch, as they are the ones confused.
    """
    random = np.random.default_rng(seed)
    # Left in evaluation mode: batches of one scene would spoil the pretrained statistics.
    network.to(device).eval()

    def loss(_: float) -> Tensor:
        order = np.lexsort([random.random(len(tracks)), random.random(scenes.max() + 1)[scenes]])
        objects = np.resize(order[: _TRIPLETS // 4], _TRIPLETS // 2)
        pairs = np.array([_pair(tracks[i], random) for i in objects.tolist()])
        light = random.uniform(0.8, 1.2, (pairs.size, 1, 1, 1)) / 255
        images = torch.tensor(crops[pairs.ravel()] * light, dtype=torch.float32, device=device)
        vectors = network(images.permute(0, 3, 1, 2).clamp(max=1))
        return _batch_hard_loss(vectors, torch.tensor(objects.repeat(2), device=device))

    groups: list[dict[str, Any]] = [
        {"params": [p for p in network.backbone.parameters() if p.requires_grad]},
        {"params": network.head.parameters(), "lr": 10 * _RATE},
    ]
    return optimise([torch.optim.Adam(groups, _RATE, weight_decay=_DECAY)], loss, budget, progress)


def as_onnx(network: ReidNetwork) -> onnx.ModelProto:
    """Return the network as `phenomot.vision.appearance.embedders` runs it."""
    return export_onnx(network, torch.zeros(2, 3, SIDE, SIDE), {"crops": {0: "count"}}, ["vectors"])


def _pair(track: Ints, random: np.random.Generator) -> Ints:
    """Return two crops of a track: mostly close in time, as in tracking, sometimes far apart."""
    gap = int(len(track) ** random.random())
    first = random.integers(len(track) - gap)
    return track[[first, first + gap]]


def _batch_hard_loss(vectors: Tensor, objects: Tensor) -> Tensor:
    """Make each crop the anchor of one triplet, with its partner and its nearest other object."""
    distances = (2 - 2 * vectors @ vectors.T).clamp(min=1e-8).sqrt()
    every = torch.arange(len(vectors), device=vectors.device)
    other = distances.masked_fill(objects[:, None] == objects, 2).amin(dim=1)
    return (distances[every, every ^ 1] - other + _MARGIN).relu().mean()
