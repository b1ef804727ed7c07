"""Find labelled frames in any format, read them, and choose those to hold out."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from phenomot import formats
from phenomot.data import Detections
from phenomot.data import masks as rle
from phenomot.data.arrays import Bools, Ints
from phenomot.data.table import MASK
from phenomot.errors import InputError, PhenomotWarning
from phenomot.experiment.learning.folders import LABELS, SUGGESTED, VIDEO_LABELS, WEAK, read_frames
from phenomot.formats.options import ReadOptions
from phenomot.vision.training.samples import LabelledFrame

_MOST_HELD_OUT = 20
_SLACK_PX = 4  # by which the photos of one series may differ in size


@dataclass(frozen=True, eq=False)
class LabelSet:
    """The labels of one sequence, and the (K,) keys of the frames to use.

    `weak` labels were made by a model, so no score is measured against them.
    """

    table: Detections
    keys: Ints
    weak: bool = False

    @classmethod
    def of(cls, table: Detections, weak: bool = False) -> "LabelSet":
        """Take the frames of a table that can be trusted to be labelled."""
        where = table.facts.source or table.facts.name
        if table.geometry == "points":
            raise InputError(f"{where}: these labels are points. Training needs boxes or masks.")
        table = table.filter(table.usable & table.rows["status"].ne_missing("rejected").to_numpy())
        keys = np.unique(table.frames)
        # Many empty frames are far more often unlabelled than empty, and would teach blindness.
        if (empty := len(table.clock) - len(keys)) and table.clock.names and not weak:
            if 4 * empty <= len(keys):
                return cls(table, table.clock.frames)
            message = f"{where}: {empty} frames have no labels, and are taken as not labelled."
            warnings.warn(message, PhenomotWarning, stacklevel=2)
        return cls(table, keys, weak)

    def frames(self) -> Iterator[tuple[int, LabelledFrame]]:
        """Yield each sound frame's key, and its pixels and labels."""
        for key, pixels in read_frames(self.table, self.keys):
            part = self.table.filter(pl.col("frame") == key)
            masks = part.rows[MASK].to_list() if self.table.geometry == "masks" else None
            masks = masks if masks is not None and all(masks) else None
            size = rle.to_coco(masks[0])["size"][::-1] if masks else None
            self._check(key, part, size, pixels.shape[1::-1])
            if size:
                pixels = np.pad(pixels, [(0, _SLACK_PX)] * 2 + [(0, 0)], "edge")[
                    : size[1], : size[0]
                ]
            yield key, LabelledFrame(pixels, part.boxes, part.rows["class"].to_list(), masks)

    def _check(
        self, key: int, part: Detections, size: Sequence[int] | None, real: Sequence[int]
    ) -> None:
        other = size and np.abs(np.subtract(size, real)).max() > _SLACK_PX
        if other or 2 * (part.centres > real).any(axis=1).sum() > len(part):
            raise InputError(
                f"{self.table.facts.source}: the labels of frame {key} do not fit its "
                f"{real[0]}x{real[1]} picture. Give the pictures that were labelled, at that size."
            )


def read_sets(places: Sequence[Path], reading: ReadOptions | None = None) -> list[LabelSet]:
    """Return the labelled sequences at some paths. Each path must hold some."""
    sets: dict[tuple[Path, str | None], LabelSet] = {}
    for place in places:
        sources = formats.find(place, truth=True, **asdict(reading or ReadOptions()))
        count = 0
        for source in sources:
            path = source.path.resolve()
            # The same labels in a second format.
            if place.is_dir() and path.name == VIDEO_LABELS and path.with_name(LABELS).exists():
                continue
            if path.name == SUGGESTED:
                continue
            one = LabelSet.of(source.read(), weak=path.parent.parent.name == WEAK)
            count += len(one.table)
            if len(one.table):
                sets[path, source.part] = one
        if not count:
            raise InputError(
                f"{place}: holds no labelled objects. Give a folder with images/ and labels/, or "
                "COCO, YOLO, VOC, CVAT, LabelMe or MOT labels. To label frames: phenomot label."
            )
    return list(sets.values())


def split(sets: Sequence[LabelSet], share: float) -> tuple[list[LabelSet], list[LabelSet]]:
    """Return the frames to train on and those held out. Fewer than four are all trained on."""
    sure = np.repeat([not one.weak for one in sets], [len(one.keys) for one in sets])
    count = min(max(int(share * sure.sum()), 1), _MOST_HELD_OUT) if share and sure.sum() > 3 else 0
    held = np.zeros(len(sure), np.bool_)
    held[np.flatnonzero(sure)[_evenly(int(sure.sum()), count)]] = True
    return _taken(sets, ~held), _taken(sets, held)


def subsample(sets: Sequence[LabelSet], most: int) -> list[LabelSet]:
    """Return at most so many frames, evenly spread."""
    keep = np.zeros(sum(len(one.keys) for one in sets), np.bool_)
    keep[_evenly(len(keep), min(most, len(keep)))] = True
    return _taken(sets, keep)


def _evenly(total: int, count: int) -> Ints:
    # Off the middle, so that a single frame does not fall on the seam of two equal sequences.
    return ((np.arange(count) + 0.7) * total / max(count, 1)).astype(np.int64)


def _taken(sets: Sequence[LabelSet], keep: Bools) -> list[LabelSet]:
    parts = np.split(keep, np.cumsum([len(one.keys) for one in sets], dtype=np.int64))
    return [replace(one, keys=one.keys[k]) for one, k in zip(sets, parts, strict=False) if k.any()]
