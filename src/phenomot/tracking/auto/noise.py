"""Measures, on a scene's links, what the search for shared motion should expect of a box."""

import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Floats, Ints, Points
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.records import MOVED, TURNED, Records
from phenomot.tracking.auto.registration import NOISE
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.warps import carry, into

_DOMINANT = 3.0  # variance of whole steps over own steps, from which motion is plainly shared
_WARY = 1.0  # evidence per box that is asked of a shared move, where none was credible


def prior_noise() -> Records:
    """Return the (1,) NOISE record to start from, before any link is known."""
    noise = np.zeros(1, NOISE)
    noise[["step", "raw_step", "parallax", "size", "aspect"]] = 0.04, 0.09, 0.002, 0.02, 0.04
    noise[["miss", "off_centre", "jolt", "turns"]] = 0.15, 0.3, 100.0, 0.1
    return noise


def measure_noise(scene: Scene) -> Records:
    """Return the (1,) NOISE record that the scene's present links show."""
    noise, rows, frames = prior_noise(), scene.rows, scene.frames
    later = np.flatnonzero((rows["last"] >= 0) & (rows["frame"][rows["last"]] == rows["frame"] - 1))
    if len(later) < 8:
        return noise
    later = later[:: 1 + len(later) // 2000]
    earlier, t = rows["last"][later], rows["frame"][later]
    start, kind = rows["at"][earlier], frames["kind"][t]
    shared = _shared_moves(frames, t, start)
    raw = rows["at"][later] - start
    own, size = raw - shared, rows["size"][earlier]
    change = rows["shape"][later] - rows["shape"][earlier]
    area = size * frames["unit"][t]
    drift = _middle((own * rows["outward"][earlier].conj()).real / size)
    small = np.clip(frames["usual"][t].real - rows["shape"][earlier].real, -1, 2)
    growth = _middle(change.real)
    # Only where things grow: elsewhere a small box just returns to its own size, by noise.
    catch_up = _middle((change.real - growth) * np.sign(small)) / (np.abs(small).mean() + 0.1)
    catch_up = min(max(catch_up, 0.0), 2 * abs(growth))
    growth = _middle(change.real - catch_up * small)
    change -= growth + catch_up * small
    # The median of a squared t variable (4 degrees) is 1.66 variances in two axes, 0.55 in one.
    step = _middle(np.abs(own) ** 2 / area) / 1.66
    raw_step = _middle(np.abs(np.where(kind == TURNED, own, raw)) ** 2 / area) / 1.66
    noise["step"], noise["raw_step"] = step + 1e-4, min(raw_step, 0.25) + 1e-4
    if raw_step < _DOMINANT * step and not _steadies(scene, later):
        noise["step"], noise["wary"] = raw_step + 1e-4, _WARY
    noise["parallax"] = min(0.002, 0.3 * step / (raw_step + 1e-9))
    noise["size"] = _middle(change.real**2) / 0.55 + 4e-4
    noise["aspect"] = _middle(change.imag**2) / 0.55 + 1e-3
    noise["growth"], noise["catch_up"], noise["drift"] = growth, catch_up, drift
    followed = (rows["frame"] < frames["closing"][rows["frame"]]) & ~rows["waiting"]
    lost = np.mean(rows["frame"][rows["next"][followed]] != rows["frame"][followed] + 1)
    noise["miss"] = min(max(lost, 0.02), 0.3)
    shifts = _shared_moves(frames, np.arange(len(frames), dtype=t.dtype), frames["middle"].copy())
    shifts *= (frames["kind"] == MOVED) / frames["unit"]
    jolts = np.sort(np.abs(np.diff(shifts)) ** 2)
    noise["jolt"] = jolts[int(0.9 * len(jolts))] + 0.1 * _middle(np.abs(shifts) ** 2) + 0.05
    turns = np.flatnonzero(frames["kind"] == TURNED).astype(t.dtype)
    view = (frames["low"][turns] + frames["high"][turns]) / 2
    slip = np.abs(_shared_moves(frames, turns, view)) / frames["unit"][turns]
    off_centre = (np.count_nonzero(slip > 0.3) + 0.6) / (len(turns) + 2)
    # Wrong turns slip too, so a minority of them is taken for error.
    noise["off_centre"] = min(4 * off_centre**3, 0.9)
    noise["turns"] = (len(turns) + 0.1) / (len(frames) + 1)
    return noise


def _steadies(scene: Scene, later: Ints) -> bool:
    """Say whether the shared motion takes jolts out of the paths, as a shaking camera's does.

    One that animals make up by chance, or by swimming together, does not: it adds jolts of its own.
    """
    rows, frames = scene.rows, scene.frames
    later = later[frames["kind"][rows["frame"][later]] == MOVED]
    later = later[rows["frame"][rows["last"][rows["last"][later]]] == rows["frame"][later] - 2]
    if len(later) < 8:
        return False
    raw, own = [], []
    for end in (later, rows["last"][later]):
        start = rows["at"][rows["last"][end]]
        raw.append(rows["at"][end] - start)
        own.append(raw[-1] - _shared_moves(frames, rows["frame"][end], start))
    return _middle(np.abs(own[0] - own[1])) < 0.85 * _middle(np.abs(raw[0] - raw[1]))


@kernel
def _shared_moves(frames: Records, steps: NDArray[np.int32], points: Points) -> Points:
    """Return how far the shared motion into each of (n,) `steps` moves each of (n,) points."""
    moves = np.empty(len(points), np.complex128)
    for n in range(len(points)):
        moves[n] = carry(into(frames[steps[n]]), points[n]) - points[n]
    return moves


def _middle(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
