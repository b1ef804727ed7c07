"""Reprojection by depth and odometry: how far each object is, where, and how it will move."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenomot.data import masks as mask_text
from phenomot.data.arrays import Bools, Floats, Floats32, Ints
from phenomot.errors import PhenomotWarning
from phenomot.media.frames import UnreadableError, stamp_of
from phenomot.vision.cache import Cache, key_of
from phenomot.vision.detectors.base import Found
from phenomot.vision.known import Known
from phenomot.vision.robot import Rig

#: Metres beyond which a fruit belongs to the next row, as in the pepper paper.
NEXT_ROW = 1.2
_SAME, _NEAR = 0.35, 0.6  # distances in the world, in an object's sizes
_BRIEF = 5  # frames of a gap that the tracker bridges better: one depth may be an occluder's
_FITTING = 0.25  # least share of rows that must arrive where they are expected
_REMEMBERED = 2000  # objects that have left the view
DEPTH, ALONG = "depth", "row_position"  # own columns, in metres


@dataclass(frozen=True, eq=False)
class Ranges:
    """What a rig knows about N rows. NaN stands for unknown.

    Attributes:
        depth: (N,) metres from the camera.
        along: (N,) metres along the row, from where the camera began; None without odometry.
        shift: (N, 2) pixels that a row moves by the next frame; None without odometry.
        rejected: (N,) why a row is too far away, or None; None if no limit applies.
        again: (L, 2) rows that see one point of the world, with a gap between them.
    """

    depth: Floats
    along: Floats | None
    shift: Floats | None
    rejected: NDArray[np.object_] | None
    again: Ints | None = None


def ranges_of(known: Known, rig: Rig, max_depth: float | None, cache: Cache) -> Ranges:
    """Measure every row of a table. Without `max_depth`, only a robot that drives has a limit."""
    table = known.table
    depth = np.full(len(table), np.nan)
    for index, path in enumerate(rig.depths):
        objects = known.at(index)
        if path is None or not len(objects):
            continue
        key = key_of("depth-1", stamp_of(path), rig.size, objects.boxes.tobytes(), objects.masks)
        try:
            if key not in cache and (image := rig.depth(index)) is not None:
                cache.put(key, _depths(image, objects).tobytes())
        except UnreadableError as error:
            warnings.warn(f"{error} Its frame goes without depth.", PhenomotWarning, stacklevel=2)
            continue
        depth[known.rows(index)] = np.frombuffer(cache.get(key) or b"")
    rejected = _too_far(depth, max_depth, rig.poses is not None, table.facts.media)
    if rig.poses is None:
        return Ranges(depth, None, None, rejected)
    track = rig.poses[:, :3, 3][np.isfinite(rig.poses[:, 0, 0])]
    farthest = track[np.linalg.norm(track - track[0], axis=1).argmax()] - track[0]
    centres = table.centres
    world = rig.locate(centres, depth, known.index)
    along = (world - track[0]) @ farthest / (np.linalg.norm(farthest) or np.nan)
    following = np.minimum(known.index + 1, len(table.clock) - 1)
    # An object without depth moves more like the usual one than like nothing.
    near = np.isfinite(along) & (True if rejected is None else ~rejected.astype(bool))
    assumed = np.where(np.isnan(depth), np.median(depth[near]) if near.any() else np.nan, depth)
    shift = rig.reproject(centres, assumed, known.index, following) - centres
    shift[following == known.index] = np.nan
    beside = rig.locate(centres + table.boxes[:, 2:] / np.sqrt(2), depth, known.index)
    again = _seen_again(known, near, world, np.linalg.norm(beside - world, axis=1))
    return Ranges(depth, along, shift, rejected, again)


def fits(known: Known, shift: Floats) -> bool:
    """Return whether (N, 2) shifts take boxes onto those of the next frame, as true ones would."""
    table, arrived = known.table, []
    centres, sizes = table.centres, table.boxes[:, 2:].max(axis=1)
    for index in range(0, len(table.clock) - 1, 1 + len(table.clock) // 100):
        rows, later = known.rows(index), known.rows(index + 1)
        rows = rows[np.isfinite(shift[rows, 0]) & (sizes[rows] > 0)]
        if len(later):
            aims = centres[rows] + shift[rows]
            away = np.linalg.norm(aims[:, None] - centres[later], axis=2).min(axis=1)
            arrived += list(away < sizes[rows] / 2)
    return len(arrived) < 20 or bool(np.mean(arrived) >= _FITTING)


def _seen_again(known: Known, usable: Bools, world: Floats, sizes: Floats) -> Ints:
    """Return (L, 2) rows that are one object before and after a gap, as when the robot reverses.

    `world` is (N, 3) and `sizes` is (N,), in metres. A pair has to be close, with no rival near, so
    odometry that has drifted gives no pair rather than a wrong one.
    """
    latest, pairs = np.zeros(0, np.int64), [np.zeros((0, 2), np.int64)]
    for index in range(len(known.table.clock)):
        rows = known.rows(index)[usable[known.rows(index)]]
        distances = np.linalg.norm(world[latest, None] - world[rows], axis=2)
        distances /= np.maximum(sizes[latest, None], sizes[rows])
        near = distances < _NEAR
        alone = (near.sum(0) == 1) & (near.sum(1, keepdims=True) == 1)
        earlier, later = np.nonzero(alone & (distances < _SAME))
        matches = np.column_stack([latest[earlier], rows[later]])
        pairs.append(matches[known.index[matches[:, 0]] < index - _BRIEF])
        latest = np.concatenate([latest[~near.any(1)][-_REMEMBERED:], rows])
    return np.vstack(pairs)


def _depths(image: Floats32, objects: Found) -> Floats:
    """Return (N,) the median depth in each mask, or else in the middle of each box."""
    depths = np.full(len(objects), np.nan)
    size = "{}x{}:".format(*image.shape)
    for i, (x, y, width, height) in enumerate(objects.boxes):
        if objects.masks and (mask := objects.masks[i]) and mask.startswith(size):
            own, (left, top) = mask_text.decode_crop(mask)
            values = image[top : top + own.shape[0], left : left + own.shape[1]][own]
        else:
            left, top = max(int(x + width / 4), 0), max(int(y + height / 4), 0)
            right, bottom = max(int(x + width * 0.75) + 1, 0), max(int(y + height * 0.75) + 1, 0)
            values = image[top:bottom, left:right]
        if len(values := values[np.isfinite(values)]):
            depths[i] = round(float(np.median(values)), 4)
    return depths


def _too_far(
    depth: Floats, limit: float | None, drives: bool, place: object
) -> NDArray[np.object_] | None:
    if limit is None:
        if not drives:
            return None
        limit, measured = NEXT_ROW, depth[np.isfinite(depth)]
        if len(measured) and np.mean(measured > limit) > 0.9:
            warnings.warn(
                f"{place}: nearly everything is beyond {limit:g} m (usually at "
                f"{np.median(measured):.1f} m), so nothing is rejected as the next row. Give "
                "--max-depth to set the limit.",
                PhenomotWarning,
                stacklevel=2,
            )
            return None
    reasons = np.full(len(depth), None, object)
    for row in np.flatnonzero(depth > limit):
        reasons[row] = f"too far: {depth[row]:.2f} m away, beyond --max-depth {limit:g} m"
    return reasons
