"""`phenomot label`: frames to label, weak labels, and masks for labelled boxes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from phenomot import formats, media
from phenomot.data import Detections
from phenomot.data.table import MASK
from phenomot.errors import InputError
from phenomot.experiment.learning import folders
from phenomot.experiment.learning.folders import PathLike
from phenomot.experiment.learning.label_sets import read_sets
from phenomot.experiment.learning.weak_labels import recordings, weak_labels
from phenomot.formats import atomic
from phenomot.formats.options import ReadOptions
from phenomot.vision.labelling import Outliner, suggest_frames, varied_frames


class WeakSequence(NamedTuple):
    """The counts of one model-labelled sequence. The last two are of the model's detections."""

    sequence: str
    frames: int
    tracks: int
    labels: int
    removed: int
    restored: int


@dataclass
class LabellingSummary:
    """What `label` wrote.

    Attributes:
        suggested: `image`, `sequence`, `frame` and `why` of each frame to label.
        weak: The model-labelled sequences.
    """

    suggested: pl.DataFrame = field(default_factory=pl.DataFrame)
    weak: list[WeakSequence] = field(default_factory=list)


def label(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    model: PathLike | None = None,
    count: int = 10,
    *,
    most_frames: int = 600,
    date_order: str | None = None,
    name_pattern: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> LabellingSummary:
    """Write the `count` frames most worth labelling into a new folder, and a model's labels.

    A recording of more than `most_frames` frames gets weak labels in clips spread over it.
    """
    if count < 1 or most_frames < 2:
        raise InputError(
            f"--count must be at least 1 and --most-frames 2, not {count} and {most_frames}."
        )
    sequences = recordings(folders.listed(inputs), date_order, name_pattern)
    summary = LabellingSummary()
    tables: list[Detections] = []
    ranked = []
    with atomic.new_folder(out) as draft:
        for done, recording in enumerate(sequences, 1):
            for table in weak_labels(recording, model, most_frames) if model else [recording]:
                if model:
                    summary.weak.append(_write_weak(table, draft))
                frames = suggest_frames(table, count) if model else _varied(table, count)
                ranked.append(frames.with_row_index("rank").with_columns(table=len(tables)))
                tables.append(table)
            if progress:
                progress(done / len(sequences))
        # Every sequence gives its best frame before any gives its second.
        best = (
            pl.concat(ranked).sort("rank", -pl.col("uncertainty"), maintain_order=True).head(count)
        )
        summary.suggested = _write_suggested(tables, best, draft)
    return summary


def outline(
    labelled: PathLike | Iterable[PathLike],
    out: PathLike,
    reading: ReadOptions | None = None,
    progress: Callable[[float], None] | None = None,
) -> int:
    """Copy labelled frames into a new folder with a mask for each box, and return how many."""
    sets, outliner = read_sets(folders.listed(labelled), reading), Outliner()
    total, done, made = sum(len(one.keys) for one in sets), 0, 0
    with atomic.new_folder(out) as draft:
        for number, one in enumerate(sets, 1):
            rows = one.table.rows
            masks = rows[MASK].to_list() if MASK in rows else [None] * len(rows)
            for key, pixels in folders.read_frames(one.table, one.keys):
                bare = [i for i in (rows["frame"] == key).arg_true() if masks[i] is None]
                for i, mask in zip(
                    bare, outliner.outline(pixels, one.table.boxes[bare]), strict=True
                ):
                    masks[i] = mask
                done, made = done + 1, made + len(bare)
                if progress:
                    progress(done / total)
            table = one.table.with_rows(rows.with_columns(pl.Series(MASK, masks, pl.String)))
            place = draft / f"{number}_{table.facts.name}" if len(sets) > 1 else draft
            folders.write_labels(table, one.keys, place)
    return made


def _varied(recording: Detections, count: int) -> pl.DataFrame:
    frames = media.frames_of(recording)
    assert frames is not None
    with frames:
        return varied_frames(frames, count)


def _write_weak(labels: Detections, out: Path) -> WeakSequence:
    folder = out / folders.WEAK / str(labels.facts.name)
    written = folders.write_labels(labels, labels.clock.frames, folder, ".jpg")
    # The format puts the sequence's name before each file's, as its folder.
    video = written.with_facts(name=folders.IMAGES)
    formats.write(video, folder / folders.VIDEO_LABELS, "youtube-vis")
    status = labels.rows["status"]
    return WeakSequence(
        folder.name,
        frames=len(written.clock),
        tracks=written.track_count,
        labels=len(written),
        removed=int((status == "rejected").sum()),
        restored=int((status == "filled").sum()),
    )


def _write_suggested(tables: list[Detections], best: pl.DataFrame, out: Path) -> pl.DataFrame:
    listing, objects = [], []
    for (number,), chosen in best.sort("table", "frame").group_by("table", maintain_order=True):
        table = tables[number]
        names = folders.save_frames(table, chosen["frame"].to_numpy(), out / folders.IMAGES)
        files = pl.DataFrame(
            [[*names], [*names.values()]], {"frame": pl.Int64, "image": pl.String}, orient="col"
        )
        listing.append(
            chosen.join(files, on="frame").with_columns(sequence=pl.lit(table.facts.name))
        )
        rows = table.tracked().rows.join(files, on="frame", maintain_order="left")
        objects.append(
            rows.drop("frame", "time", "track", "status", "reason", "depth", strict=False)
        )
    if len(rows := pl.concat(objects, how="diagonal")):
        rows.write_parquet(out / folders.DRAFTS)
    suggested = pl.concat(listing).select("image", "sequence", "frame", "why").sort("image")
    formats.write_csv(suggested, out / folders.SUGGESTED)
    return suggested
