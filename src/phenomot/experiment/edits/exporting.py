"""What a review gives to other tools: its queue, ground truth, and training labels."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phenomot import formats, traits
from phenomot.data import Detections
from phenomot.data.arrays import Ints
from phenomot.errors import InputError
from phenomot.experiment import learning
from phenomot.experiment.edits.queue_entries import QueueEntry

_LABELLED_FRAMES = 40  # of each sequence; neighbouring frames teach a detector nothing new
_QUEUE = {
    "sequence": pl.String, "kind": pl.String, "from_frame": pl.Int64, "to_frame": pl.Int64,
    "track": pl.Int64, "other_track": pl.Int64, "chance_wrong": pl.Float64, "boxes": pl.Int64,
    "x": pl.Float64, "y": pl.Float64, "file": pl.String,
}  # fmt: skip


class NoLabelsError(InputError):
    """A sequence gives no training labels."""


def check_free(what: str, place: Path, names: Iterable[str]) -> None:
    """Refuse an export that would replace files."""
    inner = {"truth": ("/gt/gt.txt", "/gt/gt.csv"), "regions": (".json",), "labels": ("",)}
    targets = [place / f"{name}{end}" for name in names for end in inner.get(what, ())] or [place]
    if taken := next(filter(Path.exists, targets), None):
        raise InputError(f"{taken}: exists already. Choose another place, or give --overwrite.")


def write_queue(queue: Sequence[QueueEntry], path: Path) -> None:
    """Write doubts as a table, worst first."""
    rows = pl.DataFrame(
        [[getattr(one, name) for name in _QUEUE] for one in queue], _QUEUE, orient="row"
    )
    formats.write_csv(rows.with_row_index("rank", 1), path)


def write_truth(table: Detections, folder: Path) -> None:
    """Write reviewed tracks as `folder/gt/gt.txt`, or as `gt.csv` if that could not hold them."""
    truth = table.tracked()
    truth = truth.with_rows(truth.rows.with_columns(score=pl.lit(1.0)).sort("frame", "track"))
    if table.geometry == "boxes":
        formats.write(truth, folder / "gt" / "gt.txt", "mot-gt")
    else:
        formats.write(truth, folder / "gt" / "gt.csv")


def write_regions(content: dict[str, Any], path: Path) -> None:
    """Write a regions file, which `phenomot track --regions` can apply to other sequences."""
    traits.write_regions(traits.parse_regions(content), path)


def write_training_labels(table: Detections, folder: Path) -> None:
    """Write some reviewed frames, with their photos, as a folder for `phenomot train`."""
    if not table.facts.media:
        raise NoLabelsError(f"{table.facts.name}: has no photos or video, so it gives no labels.")
    frames = frames_to_label(table)
    if not len(frames):
        raise NoLabelsError(f"{table.facts.name}: has no frame in which every object has its mask.")
    learning.write_labels(table.tracked(), frames.tolist(), folder)


def frames_to_label(table: Detections) -> Ints:
    """Return frames spread over a sequence, preferring edited ones, then those least filled."""
    rows = table.tracked().rows
    if table.geometry == "masks":
        rows = rows.filter(pl.col("mask").is_not_null().all().over("frame"))
    status = pl.col("status")
    frames = rows.group_by("frame").agg(
        edited=(status == "edited").any(), filled=(status == "filled").sum()
    )
    stretch = pl.int_range(pl.len()) * _LABELLED_FRAMES // pl.len()
    ranked = (
        frames.sort("frame")
        .with_columns(stretch=stretch)
        .sort(~pl.col("edited"), "filled", "frame")
    )
    return np.sort(ranked.unique("stretch", keep="first")["frame"].to_numpy())
