"""The choices that a score depends on: which rows count, and how they are compared."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.data.arrays import Bools
from phenomot.data.table import LINE, MASK
from phenomot.errors import InputError, PhenomotWarning
from phenomot.metrics import similarity
from phenomot.metrics.counting_sort import stable_order
from phenomot.metrics.graph import Graph, Side
from phenomot.metrics.matches import best_matches

Geometry = Literal["boxes", "masks", "points"]
Rules = Literal["mot17", "mot20"]

#: Pixels within which points match, if the truth has no boxes to take a size from.
POINT_DISTANCE = 10.0
PEDESTRIAN = "1"
#: Person on a vehicle, static person, distractor, reflection; and non-motorised vehicle.
DISTRACTORS = {"mot17": ["2", "7", "8", "12"], "mot20": ["2", "7", "8", "12", "6"]}

_REJECTED = pl.col("status").eq_missing("rejected")
# In ground truth a score of 0 is a mark. In a tracker's result, which has a status, it is a score.
IGNORED = pl.col("score").eq_missing(0) & pl.col("status").is_null()


@dataclass(frozen=True)
class Protocol:
    """The options of `evaluate`, which describes them."""

    geometry: Geometry | None
    distance: float | None
    only_class: str | None
    rules: Rules | None
    threshold: float

    def __post_init__(self) -> None:
        for name, kind in (("geometry", Geometry), ("rules", Rules)):
            if (value := getattr(self, name)) not in (None, *get_args(kind)):
                choices = ", ".join(get_args(kind))
                raise InputError(f"Unknown {name} {value!r}. Choose from: {choices}.")
        if not 0 < self.threshold <= 1:
            raise InputError(f"The threshold is {self.threshold}. Give one above 0, up to 1.")
        if self.distance is not None and not 0 < self.distance < math.inf:
            raise InputError(f"The distance is {self.distance}. Give pixels, above 0.")
        if self.distance is not None and self.geometry not in (None, "points"):
            raise InputError(f"A distance is for points, not {self.geometry}. Leave one out.")

    def __str__(self) -> str:
        measure = f"Similarity is the intersection over union of {self.geometry}"
        if self.distance is not None:
            measure = (
                f"Similarity of points is 1 - distance / {2 * self.distance:g} px, "
                f"so 0.5 at {self.distance:g} px"
            )
        classes = f"Class {self.scored_class} only" if self.scored_class else "All classes as one"
        if self.rules:
            classes += f"; tracked rows on {self.rules.upper()} distractors are left out"
        return (
            f"Scores as in TrackEval. {measure}. HOTA is the mean over thresholds 0.05 to 0.95; "
            f"CLEAR and IDF1 match at {self.threshold:g}. {classes}. Rows without an identity "
            "or a usable shape, and truth marked 0, are left out."
        )

    @property
    def scored_class(self) -> str | None:
        """The one class that counts, if any."""
        return self.only_class or (PEDESTRIAN if self.rules else None)

    def settled(self, truths: Sequence[Detections], tracks: Sequence[Detections]) -> Self:
        """Return the protocol with its open choices made, once for all sequences."""
        self._check_class(truths)
        tables = [table for table in (*truths, *tracks) if _has_ids(table)]
        geometry = self.geometry or ("points" if self.distance else _finest_shared(tables))
        for table in tables:
            if geometry not in ("points", table.geometry) and table.geometry != "masks":
                raise InputError(
                    f"{_name(table)} has {table.geometry}, not {geometry}. "
                    f"Score {table.geometry} instead."
                )
        if geometry == "points" and self.distance is None:
            return replace(self, geometry=geometry, distance=_half_size(truths))
        return replace(self, geometry=geometry)

    def graph(self, truth: Detections, tracks: Detections) -> Graph:
        """Return the rows that count, joined where they are similar."""
        return self.paired(truth, tracks)[2]

    def paired(self, truth: Detections, tracks: Detections) -> tuple[Detections, Detections, Graph]:
        """Return the rows of both sides that count, sorted by frame, and their graph."""
        _check_identified(truth, tracks)
        truth, tracks = self.shaped(truth), self.shaped(tracks.tracked())
        if self.only_class and tracks.rows["class"].null_count() < len(tracks):
            tracks = tracks.filter(pl.col("class") == self.only_class)
        if self.rules:
            tracks = tracks.filter(~self._on_distractors(truth, tracks, DISTRACTORS[self.rules]))
        truth = truth.tracked().filter(~IGNORED)
        if self.scored_class:
            truth = truth.filter(pl.col("class") == self.scored_class)
        graph = self._joined(truth, tracks)
        _check_unique(truth, graph.truth, "The truth")
        _check_unique(tracks, graph.tracks, "The tracks")
        return truth, tracks, graph

    def shaped(self, table: Detections) -> Detections:
        """Keep the rows that can be compared, sorted by frame and otherwise in their order."""
        table = table.filter(~_REJECTED & pl.Series(table.usable))
        if self.geometry == "masks" and len(table):
            table = table.filter(
                pl.col(MASK).is_not_null() if MASK in table.rows else pl.lit(False)
            )
        if table.rows["frame"].is_sorted():
            return table
        return table.with_rows(table.rows.sort("frame", maintain_order=True))

    def similar(self, truth: Detections, tracks: Detections) -> similarity.Similar:
        """Return the pairs of rows that resemble each other, in two tables from `shaped`."""
        if self.distance is not None:
            return similarity.of_points(truth, tracks, self.distance)
        if self.geometry == "masks" and len(truth) and len(tracks):
            return similarity.of_masks(truth, tracks)
        return similarity.of_boxes(truth, tracks)

    def _joined(self, truth: Detections, tracks: Detections) -> Graph:
        return Graph.of(truth, tracks, self.similar(truth, tracks))

    def _on_distractors(self, truth: Detections, tracks: Detections, classes: list[str]) -> Bools:
        graph = self._joined(truth, tracks)
        edges = best_matches(graph, graph.similarity * graph.passes(0.5))
        distractor = truth.rows["class"].is_in(classes).fill_null(False).to_numpy()
        excused = np.zeros(len(tracks), np.bool_)
        excused[graph.cols[edges]] = distractor[graph.rows[edges]]
        return excused

    def _check_class(self, truths: Sequence[Detections]) -> None:
        if self.scored_class is None or not any(len(truth) for truth in truths):
            return
        present = {name for t in truths for name in t.rows["class"].drop_nulls().unique()}
        if self.scored_class not in present:
            remedy = (
                f"Choose from: {', '.join(sorted(present))}" if present else "It has no classes"
            )
            asker = "was asked for" if self.only_class else f"the {self.rules} rules score"
            raise InputError(
                f"The truth lacks class {self.scored_class!r}, which {asker}. {remedy}."
            )


def _finest_shared(tables: Sequence[Detections]) -> Geometry:
    if any(table.geometry == "points" for table in tables):
        return "points"
    tracked = pl.col("track").is_not_null()
    return "masks" if tables and all(is_masked(table, tracked) for table in tables) else "boxes"


def is_masked(table: Detections, among: pl.Expr = ~_REJECTED) -> bool:
    """Whether all of some rows have a mask. Rows that fill a gap need none."""
    if table.geometry != "masks":
        return False
    seen = among & pl.col("status").ne_missing("filled")
    return not table.rows.filter(seen & pl.Series(table.usable))[MASK].has_nulls()


def _half_size(truths: Sequence[Detections]) -> float:
    boxes = [truth.boxes[truth.usable] for truth in truths if truth.geometry != "points"]
    sides = np.sqrt(np.vstack([np.zeros((0, 4)), *boxes])[:, 2:].prod(axis=1))
    return float(f"{np.median(sides) / 2:.3g}") if len(sides) else POINT_DISTANCE


def _has_ids(table: Detections) -> bool:
    return table.rows["track"].null_count() < len(table)


def _name(table: Detections, role: str = "A table") -> str:
    return table.facts.source or table.facts.name or role


def _check_identified(truth: Detections, tracks: Detections) -> None:
    unnamed = len(truth.rows.filter(pl.col("track").is_null() & ~_REJECTED & ~IGNORED))
    if unnamed and not _has_ids(truth):
        raise InputError(
            f"{_name(truth, 'The truth')}: no row has an identity (an id of -1 means none). "
            "Give the labelled tracks first, and the tracks to score second."
        )
    if unnamed:
        message = f"{_name(truth, 'The truth')}: {unnamed} true row(s) without an id were left out."
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    if not _has_ids(tracks) and tracks.rows["status"].has_nulls():
        message = f"{_name(tracks, 'The tracks')}: no row has an identity. Track them first."
        warnings.warn(message, PhenomotWarning, stacklevel=2)


def _check_unique(table: Detections, side: Side, role: str) -> None:
    by_id = stable_order(side.ids)  # and by frame within an id, as the table is
    ids, frames = side.ids[by_id], table.frames[by_id]
    repeats = by_id[1:][(ids[1:] == ids[:-1]) & (frames[1:] == frames[:-1])]
    if not len(repeats):
        return
    again = table.rows.row(int(repeats.min()), named=True)
    place = f", line {again[LINE]}" if again.get(LINE) else ""
    raise InputError(
        f"{_name(table, role)}{place}: id {again['track']} appears twice in frame "
        f"{again['frame']}. Give each object its own id, or remove one of the rows."
    )
