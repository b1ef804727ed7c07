"""One training's frames, classes and network, through one round or two. Imports torch."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from phenomot.data import Detections
from phenomot.data.arrays import Ints
from phenomot.data.boxes import ious
from phenomot.data.order import natural_sorted
from phenomot.errors import InputError, PhenomotWarning
from phenomot.experiment.learning.label_sets import LabelSet, split, subsample
from phenomot.experiment.learning.options import TrainingOptions
from phenomot.experiment.learning.weak_labels import weak_labels
from phenomot.vision.detectors import leaf_network, leaves
from phenomot.vision.labelling import sure_labels
from phenomot.vision.models.card import Identities, ModelCard
from phenomot.vision.models.torch_device import choose_device
from phenomot.vision.training import detector, export
from phenomot.vision.training.camera_style import CameraStyle
from phenomot.vision.training.network import BACKBONE, DetectorNetwork
from phenomot.vision.training.optimisation import Budget, Progress
from phenomot.vision.training.samples import Sample, choose_zoom

_MOST_UNLABELLED, _MOST_WEAK = 360, 120  # frames that are tracked, and that are trained on
_MOST_PIXELS = 2e8  # of the frames kept in memory, at 3 to 11 bytes each
_FEW_STEPS = 100
_GLIMPSES, _KNOWN_SHARE = 3, 0.5  # frames shown to the leaf segmenter, and what it must find there


class Trainer:
    """Holds the frames of a training.

    `earlier` is a model whose backbone must be kept, and whose embedding head is trained on,
    unless `identities` names another way.
    """

    def __init__(
        self,
        sets: Sequence[LabelSet],
        options: TrainingOptions,
        earlier: Path | None,
        identities: Identities | None = None,
    ) -> None:
        self.options, self.device = options, choose_device(options.device)
        self.steps = 0
        sets, held = split(sets, options.hold_out)
        self.held = [frame for one in held for _, frame in one.frames()]
        names = {name for one in sets for name in one.table.rows["class"].drop_nulls().unique()}
        self.classes: list[str] = natural_sorted(names)
        card = export.saved_weights(earlier)[0] if earlier else None
        self.backbone = card.backbone if card else options.backbone or BACKBONE
        self.identities = identities or (card.identities if card else None)
        if options.backbone not in (None, self.backbone):
            raise InputError(f"{earlier}: its backbone is {self.backbone}. Leave out --backbone.")
        self.of_leaves = not (earlier or options.backbone) and _are_leaves(sets)
        self.zoom = choose_zoom(np.vstack([one.table.boxes for one in sets]))
        self.sizes: list[tuple[int, ...]] = []
        self.styles: list[CameraStyle] = []
        self.numbers: dict[object, int] = {}  # of the identities
        self.samples = self._samples([one for one in sets if not one.weak])
        self.weak = self._samples([one for one in sets if one.weak])
        if not any(len(one.boxes) for one in self.samples + self.weak):
            raise InputError("No labelled frame could be read. Check the pictures named above.")
        if self.identities and len(self.numbers) < 2:
            raise InputError("An embedding head needs two or more labelled objects to tell apart.")
        self.masks = any(one.instances is not None for one in self.samples + self.weak)

    def add_weak(self, recordings: Sequence[Detections], model: Path) -> None:
        """Add frames of unlabelled recordings, as a model's tracks label them, and their style."""
        each = max(_MOST_UNLABELLED // len(recordings), 30)
        for recording in recordings:
            clips = weak_labels(recording, model, each, flips=False)
            sets = [LabelSet.of(sure_labels(clip), weak=True) for clip in clips]
            chosen = subsample(sets, max(_MOST_WEAK // len(recordings), 1))
            zoom = self.zoom
            if chosen and not any(
                np.allclose(recording.facts.size or 0, s[::-1], 0.1) for s in self.sizes
            ):
                zoom = choose_zoom(np.vstack([one.table.boxes for one in chosen]))
            own = []
            for one in chosen:
                for key, frame in one.frames():
                    if not any(np.array_equal(frame.image, held.image) for held in self.held):
                        sample = Sample.of(frame, zoom, self.classes)
                        own.append(replace(sample, identities=self._numbered(one, key)))
            self.weak += own
            if style := CameraStyle.between(self.samples, own, keep_hues=len(self.classes) > 1):
                self.styles.append(style)
        if not self.weak:
            message = "The first model found no steady track in the unlabelled frames."
            warnings.warn(f"{message} Label a few of them.", PhenomotWarning, stacklevel=2)

    def fit(self, budget: Budget, earlier: Path | None, progress: Progress) -> None:
        """Train a new network, from the weights of an earlier model if one is given.

        Without one, leaves are learned from the weights of the built-in leaf segmenter.
        """
        if earlier is None and self.of_leaves:
            earlier = leaf_network.MODEL_FILE
        torch.manual_seed(self.options.seed)
        self.network = DetectorNetwork(
            max(len(self.classes), 1), self.backbone, earlier is None, bool(self.identities)
        )
        if earlier is not None:
            card, weights = export.saved_weights(earlier)
            self.network.load_weights(weights, same_classes=list(card.classes) == self.classes)
        steps = detector.fit(
            self.network,
            self.samples,
            self.weak,
            budget,
            device=self.device,
            seed=self.options.seed + self.steps,
            styles=self.styles,
            fine_tune=earlier is not None,
            identities=self.identities,
            progress=progress,
        )
        self.steps += steps
        self.graph = detector.as_onnx(self.network)
        if budget.steps is None and steps < _FEW_STEPS:
            message = f"There was time for only {steps} steps, so the model is weak."
            warnings.warn(f"{message} Give more --minutes.", PhenomotWarning, stacklevel=2)

    def save(self, file: Path, record: dict[str, Any] | None = None) -> None:
        """Write the network as a model file."""
        height, width = sorted(self.sizes, key=np.prod)[len(self.sizes) // 2]
        card = ModelCard(
            backbone=self.backbone,
            classes=tuple(self.classes),
            masks=self.masks,
            zoom=self.zoom,
            frame=(width, height),
            far_view=detector.need_far_view(self.samples + self.weak),
            identities=self.identities,
            training=record or {},
        )
        export.save(self.graph, card, file, self.network)

    def record(self) -> dict[str, Any]:
        """Return what was trained on, and for how long."""
        sightings = np.bincount(np.concatenate([s.identities for s in self.samples + self.weak]))
        return {
            "frames": len(self.samples),
            "objects": sum(len(one.boxes) for one in self.samples),
            "weak_frames": len(self.weak),
            "classes": self.classes,
            "identities": self.identities,
            "tracks": int(np.count_nonzero(sightings > 1)),
            "from_leaf_segmenter": self.of_leaves,
            "steps": self.steps,
            "device": str(self.device),
            "seed": self.options.seed,
        }

    def _samples(self, sets: Sequence[LabelSet]) -> list[Sample]:
        areas = [np.prod(one.table.facts.size or (1920, 1080)) * self.zoom**2 for one in sets]
        most = max(int(_MOST_PIXELS / max(areas, default=1)), 1)
        if (count := sum(len(one.keys) for one in sets)) > most:
            message = f"To fit in memory, {most:,} of the {count:,} labelled frames are used."
            warnings.warn(message, PhenomotWarning, stacklevel=2)
        samples = []
        for one in subsample(sets, most):
            for key, frame in one.frames():
                sample = Sample.of(frame, self.zoom, self.classes)
                samples.append(replace(sample, identities=self._numbered(one, key)))
                self.sizes.append(frame.image.shape[:2])
        return samples

    def _numbered(self, labels: LabelSet, key: int) -> Ints:
        """Return the identities of a frame's objects. One without a track is like no other."""
        tracks = labels.table.rows.filter(pl.col("frame") == key)["track"]
        names = [object() if track is None else (labels, track) for track in tracks]
        return np.array([self.numbers.setdefault(n, len(self.numbers)) for n in names], np.int64)


def _are_leaves(sets: Sequence[LabelSet]) -> bool:
    """Return whether the built-in leaf segmenter finds most objects of a few labelled frames."""
    hits: list[bool] = []
    for _, frame in (pair for one in subsample(sets, _GLIMPSES) for pair in one.frames()):
        found = leaves.LeafDetector()(frame.image)
        boxes = found.boxes if found else np.zeros((0, 4))
        # A loose match, since labels may include the stalk.
        hits += (ious(frame.boxes[:, None], boxes).max(axis=1, initial=0) > 0.4).tolist()
    return sum(hits) > _KNOWN_SHARE * len(hits)
