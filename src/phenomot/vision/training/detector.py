"""Fit the detector's network to samples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
import torch
from torch import Tensor

from phenomot.vision.models.card import STRIDE, Identities
from phenomot.vision.training.augmentation import SHRINK, Augmenter
from phenomot.vision.training.export import export_onnx
from phenomot.vision.training.identity_losses import (
    IdentityClassifier,
    IdentityLoss,
    MemoryContrast,
    Sightings,
)
from phenomot.vision.training.losses import TargetBatch, detection_loss
from phenomot.vision.training.network import DetectorNetwork, ExportWrapper
from phenomot.vision.training.optimisation import (
    Budget,
    Muon,
    Progress,
    has_bfloat16,
    optimise,
)
from phenomot.vision.training.samples import Sample

# Learning rates for the decoder, and the share of them that the pretrained backbone gets.
_MUON_RATE, _ADAM_RATE, _PRETRAINED = 0.03, 0.003, 0.3


def fit(
    network: DetectorNetwork,
    samples: Sequence[Sample],
    weak: Sequence[Sample],
    budget: Budget,
    *,
    device: torch.device,
    seed: int = 0,
    lr_scale: float = 1.0,
    identities: Identities | None = None,
    progress: Progress | None = None,
) -> int:
    """Train `network` in place, and return the number of steps.

    `weak` are model-labelled samples: however many, they make up at most two crops in three.
    `lr_scale` scales the learning rate. `identities` says how to train its embedding head.
    """
    share = min(2 * len(samples) / len(weak), 1) if samples and weak else 1
    weights = np.repeat([1.0, share], [len(samples), len(weak)])
    weak = [replace(one, weak=bool(samples)) for one in weak]
    augmenter = Augmenter([*samples, *weak], weights, _crop_size([*samples, *weak]), seed)
    count, half = 6 if device.type == "cpu" else 16, has_bfloat16(device)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimisers = optimisers_for(network, half, lr_scale)
    head = identities and _identity_loss(identities, augmenter.samples).to(device)
    if head and (own := list(head.parameters())):
        optimisers.append(torch.optim.Adam(own, _ADAM_RATE))
    frames = head.clip_frames if head else 1

    def loss(spent: float) -> Tensor:
        # The last quarter is mostly on frames as they really look.
        plain_share = 0.8 if spent > 0.75 else 0.0
        clips = [augmenter.draw_clip(frames, plain_share) for _ in range(count // frames)]
        batch = TargetBatch.of([crop for clip in clips for crop in clip], device)
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            maps = network(batch.images)
        detection = detection_loss(maps, batch)
        return head(detection, Sightings.of(maps.embeddings, batch)) if head else detection

    return optimise(optimisers, loss, budget, progress)


def as_onnx(network: DetectorNetwork) -> onnx.ModelProto:
    """Return the network as `phenomot.vision.models` runs it."""
    outputs = ["score", "sides", "classes", "inside"]
    return export_onnx(
        ExportWrapper(network),
        torch.zeros((1, 4 * STRIDE, 4 * STRIDE, 3), dtype=torch.uint8),
        {"images": {1: "height", 2: "width"}},
        outputs if network.embed is None else [*outputs, "embeddings"],
    )


def _identity_loss(identities: Identities, samples: Sequence[Sample]) -> IdentityLoss:
    if identities == "ctvis":
        return MemoryContrast()
    return IdentityClassifier(1 + max(one.identities.max(initial=0) for one in samples))


def _crop_size(samples: Sequence[Sample]) -> int:
    """Return the side of crops: small, for speed, but with room for the large objects."""
    sides = np.concatenate([(one.boxes[:, 2:] - one.boxes[:, :2]).max(axis=1) for one in samples])
    return int(np.clip(round(1.15 * np.percentile(sides, 95) / SHRINK / STRIDE), 8, 16)) * STRIDE


def optimisers_for(
    network: DetectorNetwork, half: bool, lr_scale: float
) -> list[torch.optim.Optimizer]:
    """Return Muon for the full convolutions, and Adam for the rest. `half`: in bfloat16."""
    muon, adam = [], []
    own = set(network.parameters()) - set(network.backbone.parameters())
    for pretrained, rate in ((True, _PRETRAINED * lr_scale), (False, lr_scale)):
        weights = [
            w for w in network.parameters() if (w not in own) == pretrained and w.requires_grad
        ]
        full = [
            w for w in weights if w.ndim == 4 and w.shape[1] > 1 and w is not network.head.weight
        ]
        rest = [w for w in weights if all(w is not other for other in full)]
        muon.append({"params": full, "lr": _MUON_RATE * rate})
        adam.append({"params": rest, "lr": _ADAM_RATE * rate})
    return [Muon(muon, half), torch.optim.AdamW(adam, betas=(0.9, 0.99), fused=True)]
