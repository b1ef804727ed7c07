"""What depth and odometry say about each object: how far it is, where, and how it will move."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenomot.data import masks as mask_text
from phenomot.data.arrays import Floats, Floats32
from phenomot.errors import PhenomotWarning
from phenomot.media.frames import UnreadableError, stamp_of
from phenomot.vision.cache import Cache, key_of
from phenomot.vision.detector import Found
from phenomot.vision.known import Known
from phenomot.vision.robot import Rig

#: Metres beyond which a fruit belongs to the next row, as in the pepper paper.
NEXT_ROW = 1.2
DEPTH, ALONG = "depth", "row_position"  # own columns, in metres


@dataclass(frozen=True, eq=False)
class Ranges:
    """What a rig knows about N rows. NaN stands for unknown.

    Attributes:
        depth: (N,) metres from the camera.
        along: (N,) metres along the row, from where the camera began; None without odometry.
        shift: (N, 2) pixels that a row moves by the next frame; None without odometry.
        rejected: (N,) why a row is too far away, or None; None if no limit applies.
    """

    depth: Floats
    along: Floats | None
    shift: Floats | None
    rejected: NDArray[np.object_] | None


def ranges_of(known: Known, rig: Rig, max_depth: float | None, cache: Cache) -> Ranges:
    """Measure every row of a table. Without `max_depth`, only a robot that drives has a limit."""
    table = known.table
    depth = np.full(len(table), np.nan)
    for index, path in enumerate(rig.depths):
        found = known.at(index)
        if path is None or not len(found):
            continue
        key = key_of("depth-1", stamp_of(path), rig.size, found.boxes.tobytes(), found.masks)
        try:
            if key not in cache and (image := rig.depth(index)) is not None:
                cache.put(key, _depths(image, found).tobytes())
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
    along = (rig.locate(centres, depth, known.index) - track[0]) @ farthest
    following = np.minimum(known.index + 1, len(table.clock) - 1)
    # An object without depth moves more like the usual one than like nothing.
    near = depth[np.isfinite(depth) & (True if rejected is None else ~rejected.astype(bool))]
    assumed = np.where(np.isnan(depth), np.median(near) if len(near) else np.nan, depth)
    shift = rig.reproject(centres, assumed, known.index, following) - centres
    shift[following == known.index] = np.nan
    return Ranges(depth, along / (np.linalg.norm(farthest) or np.nan), shift, rejected)


def _depths(image: Floats32, found: Found) -> Floats:
    """Return (N,) the median depth in each mask, or else in the middle of each box."""
    depths = np.full(len(found), np.nan)
    size = "{}x{}:".format(*image.shape)
    for i, (x, y, width, height) in enumerate(found.boxes):
        if found.masks and (mask := found.masks[i]) and mask.startswith(size):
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
