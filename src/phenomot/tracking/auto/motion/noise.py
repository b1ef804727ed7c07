"""Median estimates, from a scene's links, of the noise that camera motion is sought against."""

import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Ints, Points
from phenomot.matching.jit import Records, kernel
from phenomot.matching.numerics import upper_median
from phenomot.tracking.auto.motion.homography import motion_into, warp_point
from phenomot.tracking.auto.motion.registration import NOISE
from phenomot.tracking.auto.records import MOVED, TURNED
from phenomot.tracking.auto.scene import TrackingScene

_DOMINANT = 3.0  # variance of whole over own steps, from which motion is plainly shared
_MOTION_PENALTY = 1.0  # evidence per box that is asked of a move, where none was credible
_MIN_LINKS = 8  # for a median to mean anything
# The median of a squared Student t variable with 4 degrees of freedom, in two axes and in one.
_T_MEDIAN_2D, _T_MEDIAN_1D = 1.66, 0.55


def prior_noise() -> Records:
    """Return the (1,) NOISE record to start from, before any link is known."""
    noise = np.zeros(1, NOISE)
    noise[["step", "raw_step", "parallax", "size", "aspect"]] = 0.04, 0.09, 0.002, 0.02, 0.04
    noise[["miss_rate", "off_centre", "jump_variance", "turn_rate"]] = 0.15, 0.3, 100.0, 0.1
    return noise


def measure_noise(scene: TrackingScene) -> Records:
    """Return the (1,) NOISE record that the scene's present links show."""
    noise, rows, frames = prior_noise(), scene.rows, scene.frames
    later = np.flatnonzero(
        (rows["previous"] >= 0) & (rows["frame"][rows["previous"]] == rows["frame"] - 1)
    )
    if len(later) < _MIN_LINKS:
        return noise
    later = later[:: 1 + len(later) // 2000]
    earlier, t = rows["previous"][later], rows["frame"][later]
    start, kind = rows["centre"][earlier], frames["kind"][t]
    shared = _camera_moves(frames, t, start)
    raw = rows["centre"][later] - start
    own, size = raw - shared, rows["size"][earlier]
    change = rows["shape"][later] - rows["shape"][earlier]
    area = size * frames["median_size"][t]
    drift = upper_median((own * rows["outward"][earlier].conj()).real / size)
    smallness = np.clip(frames["mean_shape"][t].real - rows["shape"][earlier].real, -1, 2)
    growth = upper_median(change.real)
    # Only where things grow: elsewhere a small box just returns to its own size, by noise.
    catch_up = upper_median((change.real - growth) * np.sign(smallness)) / (
        np.abs(smallness).mean() + 0.1
    )
    catch_up = min(max(catch_up, 0.0), 2 * abs(growth))
    growth = upper_median(change.real - catch_up * smallness)
    change -= growth + catch_up * smallness
    step = upper_median(np.abs(own) ** 2 / area) / _T_MEDIAN_2D
    raw_step = upper_median(np.abs(np.where(kind == TURNED, own, raw)) ** 2 / area) / _T_MEDIAN_2D
    noise["step"], noise["raw_step"] = step + 1e-4, min(raw_step, 0.25) + 1e-4
    if raw_step < _DOMINANT * step and not _stabilises(scene, later):
        noise["step"], noise["motion_penalty"] = raw_step + 1e-4, _MOTION_PENALTY
    noise["parallax"] = min(0.002, 0.3 * step / (raw_step + 1e-9))
    noise["size"] = upper_median(change.real**2) / _T_MEDIAN_1D + 4e-4
    noise["aspect"] = upper_median(change.imag**2) / _T_MEDIAN_1D + 1e-3
    noise["growth"], noise["catch_up"], noise["drift"] = growth, catch_up, drift
    followed = (rows["frame"] < frames["sequence_end"][rows["frame"]]) & ~rows["low_score"]
    lost = np.mean(rows["frame"][rows["next"][followed]] != rows["frame"][followed] + 1)
    noise["miss_rate"] = min(max(lost, 0.02), 0.3)
    shifts = _camera_moves(frames, np.arange(len(frames), dtype=t.dtype), frames["centroid"].copy())
    shifts *= (frames["kind"] == MOVED) / frames["median_size"]
    jumps = np.sort(np.abs(np.diff(shifts)) ** 2)
    noise["jump_variance"] = (
        jumps[int(0.9 * len(jumps))] + 0.1 * upper_median(np.abs(shifts) ** 2) + 0.05
    )
    turns = np.flatnonzero(frames["kind"] == TURNED).astype(t.dtype)
    view = (frames["view_min"][turns] + frames["view_max"][turns]) / 2
    slip = np.abs(_camera_moves(frames, turns, view)) / frames["median_size"][turns]
    off_centre = (np.count_nonzero(slip > 0.3) + 0.6) / (len(turns) + 2)
    # Wrong turns slip too, so a minority of them is taken for error.
    noise["off_centre"] = min(4 * off_centre**3, 0.9)
    noise["turn_rate"] = (len(turns) + 0.1) / (len(frames) + 1)
    return noise


def _stabilises(scene: TrackingScene, later: Ints) -> bool:
    """Say whether the camera motion takes jolts out of the paths, as a shaking camera's does.

    One that animals make up by chance, or by swimming together, does not: it adds jolts of its own.
    """
    rows, frames = scene.rows, scene.frames
    later = later[frames["kind"][rows["frame"][later]] == MOVED]
    later = later[
        rows["frame"][rows["previous"][rows["previous"][later]]] == rows["frame"][later] - 2
    ]
    if len(later) < _MIN_LINKS:
        return False
    raw, own = [], []
    for end in (later, rows["previous"][later]):
        start = rows["centre"][rows["previous"][end]]
        raw.append(rows["centre"][end] - start)
        own.append(raw[-1] - _camera_moves(frames, rows["frame"][end], start))
    return upper_median(np.abs(own[0] - own[1])) < 0.85 * upper_median(np.abs(raw[0] - raw[1]))


@kernel
def _camera_moves(frames: Records, steps: NDArray[np.int32], points: Points) -> Points:
    """Return how far the camera motion into each of (n,) `steps` moves each of (n,) points."""
    moves = np.empty(len(points), np.complex128)
    for n in range(len(points)):
        moves[n] = warp_point(motion_into(frames[steps[n]]), points[n]) - points[n]
    return moves
