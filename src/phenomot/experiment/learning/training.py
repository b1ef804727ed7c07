"""`phenomot train`: from labelled frames to a detector's model file, with held-out scores."""

import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.experiment.learning.folders import PathLike, listed
from phenomot.experiment.learning.label_sets import LabelSet, read_sets
from phenomot.experiment.learning.options import TrainingOptions, require_torch
from phenomot.experiment.learning.weak_labels import recordings
from phenomot.formats import atomic
from phenomot.formats.options import ReadOptions
from phenomot.metrics import image_ap
from phenomot.vision.models import load_detector
from phenomot.vision.models.card import CARD, Identities, model_file
from phenomot.vision.models.loading import open_model_file
from phenomot.vision.training.samples import LabelledFrame

Retrain = Literal["afresh", "fine-tune"]

FIRST_ROUND = 0.4  # of the budget, when a first model has to label the unlabelled frames


def train(
    labelled: PathLike | Iterable[PathLike] | Sequence[Detections],
    model: PathLike,
    *,
    unlabelled: PathLike | Iterable[PathLike] = (),
    start_from: PathLike | None = None,
    retrain: Retrain = "fine-tune",
    identities: Identities | None = None,
    reading: ReadOptions | None = None,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Train a detector, save it as ONNX, and return the record of its training.

    Args:
        labelled: Files or folders of labels, or tables whose `facts.media` names their frames.
        model: The file to write. In an existing folder, that is model.onnx.
        unlabelled: Videos or photo folders. A first model labels frames from them, which are added.
        start_from: An earlier model, which then is that first model.
        retrain: Whether training goes on from the first model's weights, or starts afresh.
        identities: Adds an embedding head, trained as "fairmot" or "ctvis" does it.
        progress: Called with the share of the work that is done.
        **options: The fields of `TrainingOptions`, such as `minutes=5`.
    """
    began, chosen = time.monotonic(), TrainingOptions(**options)
    if identities not in (None, *get_args(Identities)):
        raise InputError(f"identities must be fairmot or ctvis, not {identities!r}.")
    require_torch()
    file = check_writable(model)
    sets = as_label_sets(labelled, reading)
    reading = reading or ReadOptions()
    targets = recordings(listed(unlabelled), reading.date_order, reading.name_pattern)
    first = model_file(start_from) if start_from else None
    from phenomot.experiment.learning.trainer import Trainer
    from phenomot.vision.training.optimisation import Budget

    trainer = Trainer(sets, chosen, first if retrain == "fine-tune" else None, identities)
    # Exporting and scoring come after the last step, and count towards the minutes too.
    budget = Budget(began + 60 * chosen.minutes - 3 - 0.1 * len(trainer.held), chosen.steps)
    tell = progress or (lambda share: None)
    done = FIRST_ROUND if targets and first is None else 0.0
    with tempfile.TemporaryDirectory() as scratch:
        if done:
            first = Path(scratch) / "first.onnx"
            trainer.fit(budget.share(done), None, lambda share: tell(done * share))
            trainer.save(first)
            budget = replace(budget, steps=budget.steps and max(budget.steps - trainer.steps, 1))
        if first is not None and targets:
            trainer.add_weak(targets, first)
        trainer.fit(
            budget, first if retrain == "fine-tune" else None, lambda s: tell(done + (1 - done) * s)
        )
        trainer.save(trial := Path(scratch) / "trial.onnx")
        record = trainer.record() | {"held_out": held_out_scores(trial, trainer.held)}
    trainer.save(file, record)
    return record | {"file": str(file), "seconds": time.monotonic() - began}


def as_label_sets(labelled: Any, reading: ReadOptions | None) -> list[LabelSet]:
    """Return the labels in some paths or tables."""
    if isinstance(labelled, Sequence) and labelled and isinstance(labelled[0], Detections):
        sets = [LabelSet.of(table) for table in labelled if len(table)]
    else:
        sets = read_sets(listed(labelled), reading)
    if not sets:
        raise InputError("There are no labelled objects. Give at least one labelled frame.")
    return sets


def check_writable(model: PathLike) -> Path:
    """Return the file to write, having checked now, not after minutes, that it may be written."""
    file = model_file(model)
    if file.exists():
        try:
            ours = CARD in open_model_file(file)[0].get_modelmeta().custom_metadata_map
        except InputError:
            ours = file.stat().st_size == 0
        if not ours:
            raise InputError(f"{file}: exists, and is no model of phenomot train. Name a new file.")
    atomic.write_bytes(probe := file.with_name(f".{file.name}.probe"), b"")
    probe.unlink()
    return file


def held_out_scores(model: Path, frames: Sequence[LabelledFrame]) -> dict[str, Any] | None:
    """Return a model's AP and count error on labelled frames; None if they hold no object."""
    true = np.array([len(frame.boxes) for frame in frames])
    if not true.sum():
        return None
    detector = load_detector(model)
    predictions = [detector.fitted([frame.image])(frame.image) for frame in frames]
    outlined = all(frame.masks is not None for frame in frames)

    def table(each: Sequence[Any], **others: Any) -> Detections:
        return Detections.from_xywh(
            np.repeat(np.arange(len(each)), [len(one.boxes) for one in each]),
            np.vstack([one.boxes for one in each]),
            classes=[c for one in each for c in one.classes or [None] * len(one.boxes)],
            masks=[mask for one in each for mask in one.masks or ()] if outlined else None,
            **others,
        )

    confidences = np.concatenate([one.scores for one in predictions])
    counts = [len(one) for one in predictions]
    truth, answer = table(frames), table(predictions, scores=confidences)
    geometry: Any = "masks" if outlined else "boxes"
    named = truth.rows["class"].null_count() == 0
    scores = image_ap(truth, answer, geometry=geometry, by_class=named) if len(answer) else {}
    return {
        "frames": len(frames),
        "geometry": geometry,
        **{key: scores.get(key, 0.0) for key in ("AP", "AP50")},
        "objects": int(true.sum()),
        "found": len(answer),
        "count_error": float(100 * np.abs(true - counts).sum() / true.sum()),
    }
