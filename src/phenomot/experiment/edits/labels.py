"""Labelling photos: the same edits and log, on the frames that `phenomot label` suggested."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from phenomot.corrections.actions import frame_name, known
from phenomot.corrections.draft import Draft
from phenomot.corrections.log import FOLDER, LOG, note_of
from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.experiment import learning


class Labels:
    """The home of a folder of frames to label. Only finished frames are written as labels.

    In a frame that is half labelled, the other objects would be learned as background.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._shown: str | None = None

    def open(self) -> Detections:

        if (self.folder / "labels.json").exists() and not (self.folder / FOLDER / LOG).exists():
            raise InputError(
                f"{self.folder / 'labels.json'}: was not made by this review, which would replace "
                "it. Move it away first."
            )
        drafts = learning.drafts(self.folder)
        rows = drafts.rows.with_columns(
            track=pl.int_range(1, pl.len() + 1), status=pl.lit("observed")
        )
        return replace(drafts, rows=rows.head(len(drafts)), found={})

    def shown(self) -> str | None:
        return self._shown

    def write(self, table: Detections) -> None:

        note, clock = note_of(table.found), table.clock
        finished = clock.frames[np.isin(clock.names or (), note.get("finished", []))]
        learning.write_labels(table, finished.tolist(), self.folder)
        self._shown = note.get("shown")

    def is_replaced(self) -> bool:
        return False

    def solve(self) -> None:
        """Labels have no tracks to solve."""


def finish(draft: Draft, step: int, done: bool = True) -> str:
    """Say that every object in a frame has its box, or take that back."""
    tracks = known(draft.tracks, step=step)
    others = set(tracks.values.get("finished", ())) - set(
        name := tracks.frames.names(np.array([step]))
    )
    draft.do("finished", value=sorted([*others, *name] if done else others))
    return f"{'Finished' if done else 'Reopened'} {frame_name(tracks, step)}"
