"""`phenomot train --appearance`: from labelled tracks to a re-ID embedder's model file."""

import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phenomot import media
from phenomot.data import Detections
from phenomot.data.arrays import Bytes, Floats32
from phenomot.errors import InputError
from phenomot.experiment.learning.folders import PathLike
from phenomot.experiment.learning.label_sets import LabelSet, subsample
from phenomot.experiment.learning.options import TrainingOptions, require_torch
from phenomot.experiment.learning.training import as_label_sets, check_writable
from phenomot.formats.options import ReadOptions
from phenomot.vision.appearance.crops import crops_of
from phenomot.vision.appearance.embedders import load_embedder
from phenomot.vision.detectors import survey
from phenomot.vision.models.card import ModelCard

_MOST_CROPS = 20_000  # of 12 kB each


def train_embedder(
    labelled: PathLike | Iterable[PathLike] | Sequence[Detections],
    model: PathLike,
    *,
    reading: ReadOptions | None = None,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Train an appearance model on labels with identities, save it, and return the record.

    The arguments are those of `train`. The last frames of each sequence are held out.
    """
    began, chosen = time.monotonic(), TrainingOptions(**options)
    require_torch()
    file, sets = check_writable(model), as_label_sets(labelled, reading)
    import torch

    from phenomot.vision.models.torch_device import choose_device
    from phenomot.vision.training import export, reid
    from phenomot.vision.training.optimisation import Budget

    device = choose_device(chosen.device)
    crops, rows = _crops(sets, reid.SIDE)
    place = pl.col("frame").rank("dense") / pl.col("frame").n_unique()
    late = place.over("scene") > 1 - chosen.hold_out
    tracks = rows.filter(~late).group_by("scene", "track", maintain_order=True).agg("crop")
    if len(tracks := tracks.filter(pl.col("crop").list.len() > 1)) < 2:
        raise InputError(
            "An appearance model needs labelled tracks: two or more objects, each with the same id "
            "in two or more frames."
        )
    torch.manual_seed(chosen.seed)
    network = reid.ReidNetwork(backbone := chosen.backbone or reid.BACKBONE)
    steps = reid.fit(
        network,
        crops,
        [np.array(own) for own in tracks["crop"].to_list()],
        tracks["scene"].to_numpy(),
        Budget(began + 60 * chosen.minutes - 5, chosen.steps),
        device=device,
        seed=chosen.seed,
        progress=progress,
    )
    graph, card = reid.as_onnx(network), ModelCard(kind="embedder", backbone=backbone)
    with tempfile.TemporaryDirectory() as scratch:
        export.save(graph, card, trial := Path(scratch) / "trial.onnx")
        held = _linked(rows.filter(late), crops, load_embedder(trial))
    record = {"tracks": len(tracks), "steps": steps, "device": str(device), "held_out": held}
    export.save(graph, card.model_copy(update={"training": record}), file)
    return record | {"file": str(file), "seconds": time.monotonic() - began}


def _crops(sets: Sequence[LabelSet], side: int) -> tuple[Bytes, pl.DataFrame]:
    """Return (N, S, S, 3) crops, and the `crop`, `scene`, `frame` and `track` of each."""
    per_frame = sum(len(one.table) for one in sets) / sum(len(one.keys) for one in sets)
    crops, rows = [], []
    for scene, one in enumerate(subsample(sets, max(int(_MOST_CROPS / per_frame), 2))):
        frames = media.frames_of(one.table)
        leaves = frames is not None and survey.shows_plants(frames)
        if frames is not None:
            frames.close()
        for key, frame in one.frames():
            crops.append(crops_of(frame.image, frame.boxes, frame.masks, leaves=leaves, side=side))
            own = one.table.rows.filter(pl.col("frame") == key)
            rows.append(own.select("frame", "track").with_columns(scene=pl.lit(scene, pl.Int64)))
    if not rows:
        raise InputError("No labelled frame could be read. Check the pictures named above.")
    return np.concatenate(crops), pl.concat(rows).with_row_index("crop").drop_nulls()


def _linked(
    rows: pl.DataFrame, crops: Bytes, embed: Callable[[Bytes], Floats32]
) -> dict[str, float] | None:
    """Return how often an object's nearest vector in the next frame is its own."""
    right: list[bool] = []
    for scene in rows.partition_by("scene"):
        frames = scene.partition_by("frame")[:30]
        described = [(f["track"].to_numpy(), embed(crops[f["crop"].to_numpy()])) for f in frames]
        for (ids, vectors), (next_ids, next_vectors) in pairwise(described):
            chosen = next_ids[(vectors @ next_vectors.T).argmax(axis=1)]
            right += (chosen == ids)[np.isin(ids, next_ids)].tolist()
    return {"links": len(right), "right": 100 * float(np.mean(right))} if right else None
