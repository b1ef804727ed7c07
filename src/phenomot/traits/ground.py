"""Camera motion compensation, so that paths are over the ground.

The motion is best measured in the pixels. Tracks alone show only one kind for sure: a bump, in
which objects that were still all jump at once, keep their places among each other, and are still
again. Anything longer could also be a group that moves together.
"""

import warnings
from dataclasses import replace

import numpy as np

from phenomot.data.arrays import Bools, Floats, Points
from phenomot.data.row_groups import RowGroups
from phenomot.errors import InputError, PhenomotWarning
from phenomot.traits.groupby import GroupBy, nan_unless, run_starts
from phenomot.traits.trajectories import Trajectories, as_points

_FEWEST = 3  # objects whose agreement is no chance
_LONGEST_BUMP_FRAMES, _LONGEST_BUMP_SECONDS = 2, 0.2
_HANDFUL = 5
_STILL = 5.0  # a step is jitter up to this many times the lower quartile of steps
_STILL_PIXELS = (0.5, 8.0)  # the least and most that this can be
_FEW = 0.2  # share of the objects that may seem still in a bump
_ALIKE = 3.0  # a shared step, over the usual object's difference from it
_TELLING = 0.1  # share of all movement from which shared movement is worth a warning
_MOST_ROWS = 500_000  # in which shared movement is sought


def with_camera_motion(rows: Trajectories, motion: Floats) -> Trajectories:
    """Return rows on the ground, given (T, 2, 3) affine maps from frame t - 1 to frame t."""
    maps = np.array(motion, np.float64)
    if maps.shape != (len(rows.times), 2, 3):
        raise InputError(
            f"The camera's motion has shape {maps.shape}. Give a 2 x 3 affine map for each of the "
            f"{len(rows.times)} frames, from the frame before it."
        )
    adrift = _unknown(maps)
    maps[adrift] = maps[:1] = np.eye(2, 3)
    to_ground = None if (maps == np.eye(2, 3)).all() else to_first_frame(maps)
    return replace(rows, to_ground=to_ground, adrift=adrift)


def _unknown(maps: Floats) -> Bools:
    known = np.isfinite(maps).all(axis=(1, 2)) & (np.linalg.det(np.nan_to_num(maps[..., :2])) != 0)
    known[:1] = True  # the first frame has none before it
    return np.asarray(~known)


def to_first_frame(motion: Floats) -> Floats:
    """Return (T, 2, 3) maps from each frame to the first. An unknown step counts as none."""
    maps = np.where(_unknown(motion)[:, None, None], np.eye(2, 3), motion)
    back = np.linalg.inv(np.concatenate([maps, np.tile([[[0, 0, 1]]], (len(maps), 1, 1))], axis=1))
    span = 1
    while span < len(back):  # a running product, in log T passes
        back[span:] = back[:-span] @ back[span:]
        span *= 2
    return np.asarray(back[:, :2])


def without_bumps(rows: Trajectories) -> Trajectories:
    """Return rows on the ground, with the bumps that their own tracks show taken out."""
    if not (bumps := _bumps(rows)):
        return rows
    maps = np.tile(np.eye(2, 3), (len(rows.times), 1, 1))
    for frame, (turn, shift) in bumps.items():
        maps[frame] = [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]]
    warnings.warn(
        f"{_name(rows)}: still objects all jumped at once in frame "
        f"{rows.table.clock.frames[min(bumps)]}. Such jumps were taken for bumps of the camera, "
        "and left out of the paths. Give the video or photos to have its motion measured.",
        PhenomotWarning,
        stacklevel=2,
    )
    return with_camera_motion(rows, maps)


def _bumps(rows: Trajectories) -> dict[int, tuple[complex, complex]]:
    """Return the turn and shift into each frame of each bump."""
    points, frames = as_points(rows.pixel_centres), GroupBy(rows.index, len(rows.times))
    onward = ~rows.starts & rows.located & np.roll(rows.located, 1)
    onward &= rows.index == np.roll(rows.index, 1) + 1
    if rows.by_track.count < _FEWEST or not onward.any():
        return {}
    steps = nan_unless(np.abs(points - np.roll(points, 1)), onward)
    jitter = float(np.clip(_STILL * np.quantile(steps[onward], 0.25), *_STILL_PIXELS))
    still = steps < jitter
    present, resting = frames.sum(onward), frames.sum(still)
    jumps = (present >= _FEWEST) & (resting <= _FEW * present)
    edges = np.append(np.flatnonzero(run_starts(jumps)), frames.count)
    longest = _LONGEST_BUMP_FRAMES
    if rows.units.time == "s":
        longest = max(longest, round(_LONGEST_BUMP_SECONDS / rows.frame_interval))
    brief = [
        (start, stop)
        for start, stop in zip(edges[1:-2].tolist(), edges[2:-1].tolist(), strict=True)
        if jumps[start] and stop - start <= longest and resting[[start - 1, stop]].min() >= _FEWEST
    ]
    if not brief:
        return {}
    by_frame = RowGroups(rows.index, frames.count, still)
    found: dict[int, tuple[complex, complex]] = {}
    for start, stop in brief:
        # The rows of each witness, from the frame before the jump to the one after it.
        spans = by_frame[start - 1][:, None] + np.arange(stop - start + 2)
        spans = spans[spans[:, -1] < len(rows)]
        places = points[spans[onward[spans].all(axis=1) & still[spans[:, -1]]]]
        fits = [_rigid(places[:, i], places[:, i + 1], jitter) for i in range(stop - start)]
        if all(fits):
            found |= {start + i: fit for i, fit in enumerate(fits) if fit}
    return found


def _rigid(before: Points, after: Points, jitter: float) -> tuple[complex, complex] | None:
    """Return the shift, and a turn if it needs one, that takes nearly all points along; or None."""
    if len(before) < _FEWEST:
        return None
    fitted = np.angle(np.vdot(before - before.mean(), after - after.mean()))
    for turn in (1 + 0j, complex(np.exp(1j * fitted))):
        shifts = after - turn * before
        agree = np.abs(shifts - np.median(shifts.real) - 1j * np.median(shifts.imag)) < jitter
        if agree.sum() >= max(_FEWEST, (1 - _FEW) * len(before)):
            return turn, complex(shifts[agree].mean())
    return None


def warn_of_shared_motion(rows: Trajectories, steps: Points) -> bool:
    """Warn if the (N,) smoothed steps may be the camera's, and return whether they may."""
    sampled: Bools = np.isfinite(steps) & (rows.index % (1 + len(rows) // _MOST_ROWS) == 0)
    steps, frames = steps[sampled], GroupBy(rows.index[sampled], len(rows.times))
    shared = frames.quantile(steps.real.copy()) + 1j * frames.quantile(steps.imag.copy())
    strays = np.abs(steps - shared[frames.labels])
    counts = np.bincount(frames.labels, minlength=frames.count)
    # Of a few, one is the median and the next may be chasing it, so all of them have to agree.
    own = np.where(counts <= _HANDFUL, frames.max(strays), frames.quantile(strays))
    alike = (counts >= _FEWEST) & (np.abs(shared) > _ALIKE * own)
    if not np.sum((counts * np.abs(shared))[alike]) > _TELLING * np.abs(steps).sum():
        return False
    warnings.warn(
        f"{_name(rows)}: the objects move as one, and tracks alone cannot tell a group from a "
        "moving camera. Paths include that motion. Give the video or photos to have it measured.",
        PhenomotWarning,
        stacklevel=2,
    )
    return True


def _name(rows: Trajectories) -> str:
    return rows.table.facts.name or "The table"
