"""Gives the tracks of a new run the numbers that they had in the last, by a vote of their boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from phenomot.corrections.log import NOTE, Edit, note_of
from phenomot.corrections.references import FrameNames, references_in
from phenomot.data import Detections
from phenomot.data.arrays import Floats, Ints
from phenomot.data.boxes import ious

_VOTERS = 32  # boxes of each earlier track, spread over it
_QUORUM = 1 / 3  # of a track's voters whose frames are still there
_SAME_BOX, _SAME_POINT = 0.5, 1.0  # IoU; pixels
_FRAMES_APART = 1e9  # pixels, so that the nearest box is one of the same frame


@dataclass(frozen=True)
class TrackNumbers:
    """A few boxes of each track of an earlier run.

    Attributes:
        voters: `frame` as references name it, `box`, `number`, and `weight`: how many of the
            track's sightings each stands for.
        pinned: The frame, box and number of tracks that get their numbers whatever the vote.
        top: The highest number that has been in use. None of these is given to another object.
    """

    voters: pl.DataFrame
    pinned: Sequence[tuple[Any, Sequence[float], int]]
    top: int

    @classmethod
    def of(cls, table: Detections, top: int, undone: Sequence[Edit] = ()) -> Self:
        """Take the numbers of a table. Those that the `undone` edits changed in it are put back."""
        rows, length = _sightings(table), pl.len().over("number")
        share = pl.int_range(pl.len()).over("number") * _VOTERS // length
        voters = (
            pl.DataFrame({"row": rows, "number": table.tracks[rows]})
            .with_columns(share=share)
            .group_by("number", "share", maintain_order=True)
            .agg(pl.col("row").first(), weight=pl.len())
        )
        rows = voters["row"].to_numpy()
        frames = FrameNames(table.clock).names(table.clock.index(table.frames[rows]))
        voters = voters.with_columns(frame=pl.Series(frames), box=table.boxes[rows])
        pinned = [
            (head[0], head[1:5], number)
            for edit in reversed(undone)
            for change in edit.changes
            if change["do"] == "numbered"
            for head, number in zip(references_in(change["boxes"]), change["tracks"], strict=True)
        ]
        return cls(voters, pinned, top)

    def given_to(self, table: Detections) -> Detections:
        """Return a table whose tracks have their earlier numbers, and new ones if they are new."""
        numbers: dict[int, int] = {}
        taken = set()
        for track, number in self._claims(table):
            if track not in numbers and number not in taken:
                numbers[track] = number
                taken.add(number)
        note = note_of(table.found)
        if not numbers and not note:
            return table  # other footage under the same name
        top = max([self.top, *taken])
        for track in table.rows["track"].drop_nulls().unique().sort():
            if track not in numbers:
                numbers[track] = top = top + 1
        table = table.with_rows(table.rows.with_columns(pl.col("track").replace(numbers)))
        return table.with_findings({NOTE: {**note, "top": top}}) if note else table

    def _claims(self, table: Detections) -> list[tuple[int, int]]:
        """Return pairs of a track and an earlier number, the strongest claim first."""
        names = FrameNames(table.clock)
        frames = [*(one[0] for one in self.pinned), *self.voters["frame"]]
        boxes = [*(one[1] for one in self.pinned), *self.voters["box"].to_numpy()]
        steps = np.array([names.step(frame) for frame in frames], np.int64)
        tracks = _tracks_at(table, steps, np.reshape(boxes, (-1, 4)))
        votes = (
            self.voters.with_columns(track=tracks[len(self.pinned) :])
            .filter(steps[len(self.pinned) :] >= 0)
            .group_by("number", "track")
            .agg(pl.col("weight").sum())
            .filter(pl.col("weight") >= _QUORUM * pl.col("weight").sum().over("number"))
            .sort("weight", "number", "track", descending=[True, False, False])
        )
        pins = [(int(track), one[2]) for track, one in zip(tracks, self.pinned, strict=False)]
        return [claim for claim in pins + votes.select("track", "number").rows() if claim[0] >= 0]


def _sightings(table: Detections) -> Ints:
    """Return the rows that are in tracks and not filled in, in time."""
    rows = np.flatnonzero((table.tracks >= 0) & (table.rows["status"] != "filled").to_numpy())
    return rows[np.argsort(table.frames[rows], kind="stable")]


def _tracks_at(table: Detections, steps: Ints, boxes: Floats) -> Ints:
    """Return the track that has each of (N, 4) boxes, or one much like it, in its frame; or -1."""
    from scipy.spatial import KDTree  # slow to import, and a first run needs none

    rows = _sightings(table)
    at = table.clock.index(table.frames[rows])
    rows, at = (values[np.isin(at, steps)] for values in (rows, at))
    if not len(rows):
        return np.full(len(steps), -1)
    own = table.boxes[rows]
    tree = KDTree(np.column_stack([at * _FRAMES_APART, own]), balanced_tree=False)
    away, nearest = tree.query(np.column_stack([steps * _FRAMES_APART, boxes]))
    is_alike = (away <= _SAME_POINT) | (ious(boxes, own[nearest]) >= _SAME_BOX)
    return np.where(is_alike & (at[nearest] == steps), table.tracks[rows[nearest]], -1)
