"""Fit the detector's network to examples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
import torch
from torch import Tensor

from phenomot.vision.models.card import STRIDE
from phenomot.vision.training.crops import SHRINK, Cropper
from phenomot.vision.training.descent import Budget, Orthogonal, Progress, descend, has_bfloat16
from phenomot.vision.training.examples import Example
from phenomot.vision.training.export import exported
from phenomot.vision.training.losses import Batch, detection_loss
from phenomot.vision.training.network import Deployed, Network

# Learning rates for the decoder, and the share of them that the pretrained backbone gets.
_ORTHOGONAL_RATE, _ADAM_RATE, _PRETRAINED = 0.03, 0.003, 0.3


def fit(
    network: Network,
    examples: Sequence[Example],
    weak: Sequence[Example],
    budget: Budget,
    *,
    device: torch.device,
    seed: int = 0,
    pace: float = 1.0,
    progress: Progress | None = None,
) -> int:
    """Train `network` in place, and return the number of steps.

    `weak` are model-labelled examples: however many, they make up at most two crops in three.
    `pace` scales the learning rate.
    """
    share = min(2 * len(examples) / len(weak), 1) if examples and weak else 1
    weights = np.repeat([1.0, share], [len(examples), len(weak)])
    weak = [replace(one, weak=bool(examples)) for one in weak]
    cropper = Cropper([*examples, *weak], weights, _crop_size([*examples, *weak]), seed)
    count, half = 6 if device.type == "cpu" else 16, has_bfloat16(device)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]

    def loss(spent: float) -> Tensor:
        # The last quarter is mostly on frames as they really look.
        batch = Batch.of([cropper.draw(0.8 * (spent > 0.75)) for _ in range(count)], device)
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            maps = network(batch.images)
        return detection_loss(maps, batch)

    return descend(_optimisers(network, half, pace), loss, budget, progress)


def as_onnx(network: Network) -> onnx.ModelProto:
    """Return the network as `phenomot.vision.models` runs it."""
    return exported(
        Deployed(network),
        torch.zeros((1, 4 * STRIDE, 4 * STRIDE, 3), dtype=torch.uint8),
        {"images": {1: "height", 2: "width"}},
        ["score", "sides", "classes", "inside"],
    )


def _crop_size(examples: Sequence[Example]) -> int:
    """Return the side of crops: small, for speed, but with room for the large objects."""
    sides = np.concatenate([(one.boxes[:, 2:] - one.boxes[:, :2]).max(axis=1) for one in examples])
    return int(np.clip(round(1.15 * np.percentile(sides, 95) / SHRINK / STRIDE), 8, 16)) * STRIDE


def _optimisers(network: Network, half: bool, pace: float) -> list[torch.optim.Optimizer]:
    orthogonal, adam = [], []
    own = set(network.parameters()) - set(network.backbone.parameters())
    for pretrained, rate in ((True, _PRETRAINED * pace), (False, pace)):
        weights = [
            w for w in network.parameters() if (w not in own) == pretrained and w.requires_grad
        ]
        full = [
            w for w in weights if w.ndim == 4 and w.shape[1] > 1 and w is not network.head.weight
        ]
        rest = [w for w in weights if all(w is not other for other in full)]
        orthogonal.append({"params": full, "lr": _ORTHOGONAL_RATE * rate})
        adam.append({"params": rest, "lr": _ADAM_RATE * rate})
    return [Orthogonal(orthogonal, half), torch.optim.AdamW(adam, betas=(0.9, 0.99), fused=True)]
