"""Fit the detector's network to samples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
import torch
from torch import Tensor
from torch.optim.swa_utils import update_bn

from phenomot.vision.models.card import LARGE_PX, STRIDE, Identities
from phenomot.vision.training.augmentation import FAR, SHRINK, Augmenter
from phenomot.vision.training.camera_style import CameraStyle, restyled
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
_FINE_TUNING = 0.6  # of those rates, for a network that was trained before
_PLAIN_SHARE = 0.8  # of the crops, in the last quarter of a training
_RESTYLED_SHARE, _MOST_RESTYLED = 0.75, 180  # of the labelled crops; frames kept in memory
_WEAK_PER_LABELLED = 0.5  # crops
_FEWEST_BATCHES, _MOST_BATCHES = 10, 40  # from which the final statistics are taken


def fit(
    network: DetectorNetwork,
    samples: Sequence[Sample],
    weak: Sequence[Sample],
    budget: Budget,
    *,
    device: torch.device,
    seed: int = 0,
    styles: Sequence[CameraStyle] = (),
    fine_tune: bool = False,
    identities: Identities | None = None,
    progress: Progress | None = None,
) -> int:
    """Train `network` in place, and return the number of steps.

    `weak` are model-labelled samples: however many, they make up at most one crop in three.
    With `styles`, the other samples are mostly shown as the cameras of the weak ones would.
    `fine_tune` is for a network that was trained before. `identities` says how to train its
    embedding head.
    """
    augmenter = _augmenter(samples, weak, styles, seed)
    count, half = 6 if device.type == "cpu" else 16, has_bfloat16(device)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    if fine_tune:
        # The first layer knows edges and colours already, and its gradient is the dearest.
        for name, weight in network.backbone.named_parameters():
            if name.startswith(("conv_stem.", "bn1.")):
                weight.requires_grad_(False)
    optimisers = optimisers_for(network, half, _FINE_TUNING if fine_tune else 1.0)
    head = identities and _identity_loss(identities, augmenter.samples).to(device)
    if head and (own := list(head.parameters())):
        optimisers.append(torch.optim.Adam(own, _ADAM_RATE))
    frames = head.clip_frames if head else 1

    def loss(spent: float) -> Tensor:
        # The last quarter is mostly on frames as they really look.
        plain_share = _PLAIN_SHARE if spent > 0.75 else 0.0
        clips = [augmenter.draw_clip(frames, plain_share) for _ in range(count // frames)]
        batch = TargetBatch.of([crop for clip in clips for crop in clip], device)
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            maps = network(batch.images)
        detection = detection_loss(maps, batch)
        return head(detection, Sightings.of(maps.embeddings, batch)) if head else detection

    steps = optimise(optimisers, loss, budget, progress)
    # Precise BN: the running statistics are those of the last few small batches, and so a lottery.
    if (batches := min(steps // 10, _MOST_BATCHES)) >= _FEWEST_BATCHES:
        images = (
            [augmenter.draw(_PLAIN_SHARE).image for _ in range(count)] for _ in range(batches)
        )
        update_bn((torch.from_numpy(np.stack(some)) for some in images), network, device)
    return steps


def need_far_view(samples: Sequence[Sample]) -> bool:
    """Return whether some objects are so much larger than usual that one zoom will not do."""
    sides = np.vstack([one.boxes[:, 2:] - one.boxes[:, :2] for one in samples])
    return bool(np.percentile(np.sqrt(sides.prod(axis=1)), 95) > LARGE_PX[1])


def as_onnx(network: DetectorNetwork) -> onnx.ModelProto:
    """Return the network as `phenomot.vision.models` runs it."""
    outputs = ["score", "sides", "classes", "inside"]
    return export_onnx(
        ExportWrapper(network),
        torch.zeros((1, 4 * STRIDE, 4 * STRIDE, 3), dtype=torch.uint8),
        {"images": {1: "height", 2: "width"}},
        outputs if network.embed is None else [*outputs, "embeddings"],
    )


def _augmenter(
    samples: Sequence[Sample], weak: Sequence[Sample], styles: Sequence[CameraStyle], seed: int
) -> Augmenter:
    copies = restyled(samples, styles, _MOST_RESTYLED)
    weak = [replace(one, weak=bool(samples)) for one in weak]
    groups = (
        (samples, 1 - _RESTYLED_SHARE if copies else 1),
        (copies, _RESTYLED_SHARE),
        # A weak frame is never worth more than a labelled one.
        (weak, min(len(weak) / max(len(samples), 1), _WEAK_PER_LABELLED)),
    )
    every = [one for group, _ in groups for one in group]
    weights = np.array([share / len(group) for group, share in groups for _ in group])
    far_views = need_far_view([*samples, *weak])
    return Augmenter(every, weights, _crop_size(every, far_views), seed, far_views)


def _identity_loss(identities: Identities, samples: Sequence[Sample]) -> IdentityLoss:
    if identities == "ctvis":
        return MemoryContrast()
    return IdentityClassifier(1 + max(one.identities.max(initial=0) for one in samples))


def _crop_size(samples: Sequence[Sample], far_views: bool) -> int:
    """Return the side of crops: small, for speed, but with room for the large objects."""
    sides = np.concatenate([(one.boxes[:, 2:] - one.boxes[:, :2]).max(axis=1) for one in samples])
    room = 1.15 * np.percentile(sides, 95) / SHRINK * (FAR if far_views else 1)
    return int(np.clip(round(room / STRIDE), 8, 16)) * STRIDE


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
