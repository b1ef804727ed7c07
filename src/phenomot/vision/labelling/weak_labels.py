"""Weak labels (pseudo-labels): a detector's output, confirmed and completed by its tracks."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.data import masks as rle
from phenomot.data.arrays import Floats
from phenomot.data.boxes import intersections
from phenomot.data.row_groups import RowGroups
from phenomot.data.table import COLUMNS, MASK
from phenomot.vision.robot import Rig

_LEAST_SIGHTINGS = 3
# A real object is, at its best, half as convincing as the good detections of its sequence.
_LEAST_SHARE_OF_SCORE = 0.5
_SURE_SHARE_OF_SCORE = 0.8
# Frames over which an object is carried: by its own track, or by depth and pose.
_LONGEST_GAP, _FURTHEST_REPROJECTION = 5, 10
_SAME_DEPTH = 0.1  # as a share of the distance

Row = dict[str, Any]


def confirm_by_tracks(tracks: Detections, rig: Rig | None = None) -> Detections:
    """Return labels: false tracks rejected, one class per track, and missed objects restored.

    A restored row has the status `filled`. With a `rig` that has poses, its place is reprojected
    from the nearest sighting and checked against the frame's depth; otherwise it is interpolated.
    """
    kept = [*COLUMNS, *(name for name in (MASK, "depth") if name in tracks.rows)]
    rows = tracks.rows.filter(pl.col("status") != "filled").select(kept)
    labels = tracks.with_rows(_vote_classes(_without_false_tracks(rows, len(tracks.clock))))
    filler = _GapFiller(labels, rig if rig and rig.poses is not None and "depth" in rows else None)
    restored = pl.DataFrame(list(filler.rows()), schema=rows.schema)
    rows = pl.concat([labels.rows, restored]).sort("frame", maintain_order=True)
    return labels.with_rows(rows).with_clock(labels.clock)


def sure_labels(labels: Detections) -> Detections:
    """Return the labels that are nearly as convincing as the good ones of their sequence.

    The rest are mostly pieces of an object, or clutter that is there in every frame. A restored
    object goes by the usual score of its track.
    """
    score = pl.col("score")
    own = score.fill_null(score.median().over("track"))
    return labels.tracked().filter(own >= _SURE_SHARE_OF_SCORE * score.quantile(0.75))


def _without_false_tracks(rows: pl.DataFrame, frames: int) -> pl.DataFrame:
    score = pl.col("score")
    brief = pl.len().over("track") < min(_LEAST_SIGHTINGS, frames // 2)
    faint = score.quantile(0.75).over("track") < _LEAST_SHARE_OF_SCORE * score.quantile(0.75)
    reason = (
        pl.when(pl.col("track").is_null())
        .then("reason")
        .when(brief)
        .then(pl.lit("too brief for a label"))
        .when(faint)
        .then(pl.lit("too faint for a label"))
    )
    sound = pl.col("reason").is_null()
    return rows.with_columns(reason=reason).with_columns(
        track=pl.when(sound).then("track"),
        status=pl.when(sound).then("status").otherwise(pl.lit("rejected")),
    )


def _vote_classes(rows: pl.DataFrame) -> pl.DataFrame:
    votes = pl.col("score").fill_null(1).sum().over("track", "class")
    winner = pl.col("class").get(pl.col("_votes").arg_max()).over("track")
    voted = pl.when(pl.col("track").is_null()).then("class").otherwise(winner)
    return rows.with_columns(_votes=votes).with_columns(voted).drop("_votes") if len(rows) else rows


class _GapFiller:
    """Finds the objects that the detector missed, frame by frame."""

    def __init__(self, labels: Detections, rig: Rig | None) -> None:
        self.labels, self.rig = labels.tracked(), rig
        self.depth = lru_cache(1)(rig.depth) if rig else None
        self.tracks: dict[int, dict[int, Row]] = {}
        steps = labels.clock.index(self.labels.frames)
        self.sightings = self.labels.rows.to_dicts()
        self.by_step = RowGroups(steps, len(labels.clock))
        for step, row in zip(steps.tolist(), self.sightings, strict=True):
            self.tracks.setdefault(row["track"], {})[step] = row

    def rows(self) -> Iterator[Row]:
        """Yield a row for each missed object."""
        reach = _FURTHEST_REPROJECTION if self.rig else _LONGEST_GAP
        for step in range(len(self.labels.clock)):
            around = range(max(step - reach, 0), min(step + reach + 1, len(self.by_step)))
            nearby = {self.sightings[i]["track"] for other in around for i in self.by_step[other]}
            others = [self.sightings[i] for i in self.by_step[step]]
            for track in sorted(nearby - {row["track"] for row in others}):
                sightings = self.tracks[track]
                steps = [other for other in around if other in sightings]
                nearest = min(steps, key=lambda other: abs(other - step))
                source = sightings[nearest]
                if self.rig and (source["depth"] or 0) > 0:
                    box = self._reprojected(self.rig, source, nearest, step)
                else:
                    box = self._interpolated(sightings, steps, step)
                if box is not None and (row := self._placed(source, box, step, others)):
                    others.append(row)
                    yield row

    def _interpolated(
        self, sightings: dict[int, Row], steps: list[int], step: int
    ) -> Floats | None:
        after = int(np.searchsorted(steps, step))
        if not 0 < after < len(steps) or steps[after] - steps[after - 1] > _LONGEST_GAP + 1:
            return None
        first, last = steps[after - 1 : after + 1]
        share = (step - first) / (last - first)
        return (1 - share) * _box(sightings[first]) + share * _box(sightings[last])

    def _reprojected(self, rig: Rig, source: Row, start: int, step: int) -> Floats | None:
        corners = _box(source).reshape(2, 2).cumsum(axis=0)
        moved = rig.reproject(corners, np.full(2, source["depth"]), start, step)
        middle = moved.mean(axis=0)
        if not ((middle >= 0) & (middle < rig.size)).all():
            return None
        box = np.append(moved.min(axis=0), np.ptp(moved, axis=0))
        if self.depth and (depth := self.depth(step)) is not None and box[2:].all():
            # Anything nearer hides the object, and anything further shows that it is not there.
            (left, top), (right, bottom) = (
                (middle + np.outer([-0.25, 0.25], box[2:])).clip(0).astype(int)
            )
            expected = source["depth"] * source["height"] / box[3]
            there = np.abs(depth[top : bottom + 1, left : right + 1] / expected - 1) < _SAME_DEPTH
            return box if there.mean() > 0.5 else None
        return box

    def _placed(self, source: Row, box: Floats, step: int, others: list[Row]) -> Row | None:
        """Return `source` moved to a box, or None if other objects are already there."""
        row: Row = source | {"frame": int(self.labels.clock.frames[step]), "status": "filled"}
        row |= {"score": None}
        if source.get(MASK):
            row[MASK] = _moved_mask(source[MASK], box, [other[MASK] for other in others])
            if row[MASK] is None:
                return None
            box = rle.boxes([row[MASK]])[0]
        elif any(intersections(box, _box(other)) > 0.6 * box[2:].prod() for other in others):
            return None
        return row | dict(zip(("x", "y", "width", "height"), box.tolist(), strict=True))


def _box(row: Row) -> Floats:
    return np.array([row["x"], row["y"], row["width"], row["height"]])


def _moved_mask(mask: str, box: Floats, others: list[str]) -> str | None:
    """Return a mask fitted into a box, less the others' pixels; None if under half is left."""
    crop, size = rle.decode_crop(mask)[0], rle.to_coco(mask)["size"][::-1]
    factor = box[2:] / crop.shape[::-1]
    view = np.column_stack([np.diag(factor), box[:2] + (factor - 1) / 2])
    pixels = cv2.warpAffine(crop.view(np.uint8), view, size, flags=cv2.INTER_NEAREST) > 0
    for other in others:
        taken, (x, y) = rle.decode_crop(other)
        pixels[y : y + taken.shape[0], x : x + taken.shape[1]] &= ~taken
    return rle.encode(pixels) if 2 * pixels.sum() > crop.sum() * factor.prod() else None
