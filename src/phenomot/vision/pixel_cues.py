"""Gathers what a scan left in the cache into columns and hints for the tracker."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Floats, Floats32
from phenomot.data.table import EMBEDDING, PORTRAIT
from phenomot.errors import PhenomotWarning, first_few
from phenomot.media.frames import evenly
from phenomot.vision import robot
from phenomot.vision.appearance import portraits
from phenomot.vision.appearance.pca import fit_pca
from phenomot.vision.detectors.trays import plants_of
from phenomot.vision.known import Known
from phenomot.vision.motion.leaf_positions import Places, unknown_places
from phenomot.vision.motion.odometry import ALONG, DEPTH, fits, ranges_of
from phenomot.vision.motion.pot_rotation import GUESSES, turns_of
from phenomot.vision.plants.canopy import under_own_names
from phenomot.vision.plants.series import PLANT
from phenomot.vision.scan import Keys, Scan

_SAMPLE = 2000  # rows from which the usual look of an object is learned


@dataclass(frozen=True, eq=False)
class ScanResult:
    """What the pass over a sequence's frames gave.

    Attributes:
        found: The detections, with embeddings and any of the columns plant, depth, row_position.
        hints: What else the tracker should know; None if nothing.
        notes: Plain JSON values that say what was used. Only `work` depends on the cache.
        rig: The robot's depth images, camera matrix and poses, if the sequence has them.
        learned: The file of a detector that was learned on these frames, to serve as a model.
    """

    found: Detections
    hints: Hints | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    rig: robot.Rig | None = None
    learned: bytes | None = None


def gather(
    table: Detections,
    scan: Scan,
    keys: Sequence[Keys],
    max_depth: float | None,
    condensed: bool,
    canopy: pl.DataFrame | None = None,
) -> ScanResult:
    """Return a table with all the cues that a finished scan, and any robot beside it, can give."""
    known = Known(table)
    columns: dict[str, Any] = {}
    notes: dict[str, Any] = {}
    hints = Hints()
    if scan.motion:
        hints = replace(hints, camera=_camera(scan, keys))
        notes["registered"] = True
    plants = np.full(len(table), 0 if canopy is None else canopy["plant"].min())
    if scan.leaves and (tray := plants_of(known, canopy)):
        plants, sure = tray
        columns[PLANT] = pl.Series(plants).replace(0, None)
        hints = replace(hints, group=np.where(sure, plants, -1))
        notes["plants"] = int(plants.max()) if canopy is None else canopy["plant"].n_unique()
    if canopy is not None and (names := table.own_column(PLANT)) is not None and names.count():
        canopy = under_own_names(canopy, plants, names)
    if canopy is not None and len(canopy):
        notes["plant_areas"] = canopy.to_dict(as_series=False)
    if scan.embedder and (embeddings := _embeddings(known, scan, keys, condensed)):
        places, vectors = embeddings
        columns[EMBEDDING] = pl.Series(vectors)
        notes["appearance"] = scan.embedder.name
        if scan.leaves and condensed:
            hints, notes["turns"] = _with_turns(hints, known, places, vectors, scan.frames.size)
    if scan.portrayed:
        columns[PORTRAIT] = _portraits(known, scan, keys)
    rig = robot.find(scan.frames)
    ranges = rig and ranges_of(known, rig, max_depth, scan.cache)
    if ranges and ranges.shift is not None and not fits(known, ranges.shift):
        message = (
            f"{scan.frames.path}: the boxes do not move as depth and odometry say, so neither is "
            "used. Check their units (metres), their signs and the camera's axes."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
        rig = ranges = None
    if ranges:
        for name, values in ((DEPTH, ranges.depth), (ALONG, ranges.along)):
            if values is not None:
                columns[name] = pl.Series(values.round(4)).fill_nan(None)
        shift = hints.shift if ranges.shift is None else ranges.shift
        hints = replace(hints, shift=shift, rejected=ranges.rejected, likely=ranges.again)
        notes["depth"], notes["odometry"] = True, ranges.shift is not None
        notes["too_far"] = 0 if ranges.rejected is None else int(ranges.rejected.astype(bool).sum())
    # The user's own columns, embeddings included, stay as they are.
    new = {name: column for name, column in columns.items() if name not in table.rows}
    return ScanResult(table.with_rows(table.rows.with_columns(**new)), hints, notes, rig)


def _with_turns(
    hints: Hints, known: Known, places: Places, vectors: Floats32, size: tuple[int, int]
) -> tuple[Hints, int]:
    """Return hints that know of turned pots, and the number of turns.

    A lone plant's turn replaces the camera's guesses. In a tray, where each pot turns on its own,
    it becomes the shift of that plant's leaves.
    """
    assert hints.camera is not None
    plants = np.zeros(len(places), np.int64) if hints.group is None else hints.group
    turns = [
        turn
        for plant in np.unique(plants[plants >= 0])
        for turn in turns_of(known, plants == plant, places, vectors, complex(*size) / 2)
    ]
    camera, shift = hints.camera, None
    if turns and hints.group is None:
        camera = np.pad(camera, [(0, 0), (0, GUESSES - 2), (0, 0), (0, 0)], constant_values=np.nan)
        for turn in turns:
            camera[turn.index] = np.nan
            camera[turn.index, : len(turn.turns)] = turn.affines
    elif turns:
        shift = np.full((len(places), 2), np.nan)
        for turn in turns:
            moves = (turn.turns[0] - 1) * places["at"][turn.rows] + turn.moves[0]
            shift[turn.rows] = np.column_stack([moves.real, moves.imag])
    return replace(hints, camera=camera, shift=shift), len(turns)


def _camera(scan: Scan, keys: Sequence[Keys]) -> Floats:
    """Return (T, 2, 2, 3) guesses at the motion into each frame."""
    camera = np.full((len(keys), 2, 2, 3), np.nan)
    blank = []
    for index, own in enumerate(keys):
        if (guesses := scan.guesses(own)) is None:
            blank.append(str(scan.frames.clock.frames[index]))
        else:
            camera[index] = guesses
    if blank:
        warnings.warn(
            f"{scan.frames.path}: frame {first_few(blank)} "
            "shows nothing, so the camera's motion there is taken from the boxes.",
            PhenomotWarning,
            stacklevel=2,
        )
    return camera


def _portraits(known: Known, scan: Scan, keys: Sequence[Keys]) -> pl.Series:
    """Return each row's portrait; null where none was taken."""
    column: list[bytes | None] = [None] * len(known.table)
    for index, own in enumerate(keys):
        if own.portraits and (content := scan.cache.get(own.portraits)):
            for k, row in enumerate(known.rows(index).tolist()):
                column[row] = content[k * portraits.LENGTH : (k + 1) * portraits.LENGTH]
    return pl.Series(column, dtype=pl.Binary)


def _embeddings(
    known: Known, scan: Scan, keys: Sequence[Keys], condensed: bool
) -> tuple[Places, Floats32] | None:
    """Return each row's (N,) place and (N, D) embedding; NaN where it has none."""
    filled = [index for index in range(len(keys)) if len(known.rows(index))]
    count = _SAMPLE * len(filled) // max(len(known.table), 1) + 1
    some = [filled[i] for i in evenly(len(filled), count)]
    raw = [
        embeddings[1] for i in some if (embeddings := scan.embeddings(keys[i], len(known.rows(i))))
    ]
    sample = np.vstack(raw or [np.zeros((0, 1), np.float32)])
    sample = sample[np.isfinite(sample).all(1)]
    if len(sample) < 2 or not scan.embedder:
        return None
    condense = fit_pca(sample, scan.embedder.parts) if condensed else scan.embedder.weighted
    places = unknown_places(len(known.table))
    vectors = np.full((len(known.table), condense(sample).shape[1]), np.nan, np.float32)
    for index in filled:
        rows = known.rows(index)
        if embeddings := scan.embeddings(keys[index], len(rows)):
            places[rows], vectors[rows] = embeddings[0], condense(embeddings[1])
    return places, vectors
