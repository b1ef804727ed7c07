"""What `auto` found out about a scene, as values and as plain lines."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phenomot.tracking.auto.calibration import Calibration
from phenomot.tracking.auto.cues import cues_used
from phenomot.tracking.auto.noise import shared_moves
from phenomot.tracking.auto.records import MOVED, TURNED
from phenomot.tracking.auto.scene import Scene

_DOUBTFUL = 0.9
_MOVES = 0.2  # share of frames with shared motion from which the camera is said to move
_OPEN = 0.25  # share of tracks that come or go from which the population is said to be open


def findings(scene: Scene, calibration: Calibration, population: int | None) -> dict[str, Any]:
    """Return plain JSON values about a scene whose tracks are final."""
    rows, frames = scene.rows, scene.frames
    kept, frame = ~rows["dropped"], rows["frame"]
    later = np.flatnonzero(kept & (rows["last"] >= 0))
    skipped = frame[later] - frame[rows["last"][later]] - 1
    onward = later[skipped == 0][:: 1 + len(later) // 2000]
    at, step = rows["at"][rows["last"][onward]], frames[frame[onward]]
    shared = shared_moves(step, at)
    margin = len(frames) // 10
    starts, ends = frame[kept & (rows["last"] < 0)], frame[kept & (rows["next"] < 0)]
    return {
        "method": "auto",
        "frames": len(frames),
        "moving_frames": int(np.count_nonzero(frames["kind"] == MOVED)),
        "turned_frames": int(np.count_nonzero(frames["kind"] == TURNED)),
        "shared_step_px": _median(np.abs(shared)),
        "own_step_px": _median(np.abs(rows["at"][onward] - at - shared)),
        "size_px": float(frames["unit"][0]),
        "miss_rate": float(skipped.sum() / max(skipped.sum() + kept.sum(), 1)),
        "tracks": len(starts),
        "arrivals": int(np.count_nonzero(starts > margin)),
        "departures": int(np.count_nonzero(ends < len(frames) - 1 - margin)),
        "population": population,
        "links": len(later),
        "doubtful_links": int(np.count_nonzero(rows["confidence"][later] < _DOUBTFUL)),
        "cues": _cues(scene, calibration),
        "calibration": calibration.to_json(),
    }


def _cues(scene: Scene, calibration: Calibration) -> list[str]:
    cues = ["position", "size", "velocity", *cues_used(scene, calibration.model.cues)]
    if np.isfinite(scene.guesses).any():
        cues.append("image registration")
    if scene.rows["sensed"].any():
        cues.append("odometry")
    return cues


def describe(found: Mapping[str, Any]) -> list[str]:
    """Return a few plain lines about what `findings` holds."""
    if "frames" not in found:
        return ["There was nothing to track."]
    pooled = found["calibration"]["sequences"]
    return [
        _camera(found),
        f"Objects are about {found['size_px']:.0f} px and move {found['own_step_px']:.1f} px a "
        f"frame on their own; {found['miss_rate']:.0%} of their boxes are missed.",
        _population(found),
        f"{found['doubtful_links']} of {found['links']} links are in doubt. Cues: "
        f"{', '.join(found['cues'])}; calibrated on "
        + ("this sequence." if pooled == 1 else f"{pooled} like sequences."),
    ]


def _camera(found: Mapping[str, Any]) -> str:
    if found["moving_frames"] > _MOVES * found["frames"]:
        return (
            "The camera moves, or all objects move together, about "
            f"{found['shared_step_px']:.1f} px a frame."
        )
    if turns := found["turned_frames"]:
        return f"The camera is still, and the pot was turned {turns} time{'s' * (turns > 1)}."
    return "The camera is still."


def _population(found: Mapping[str, Any]) -> str:
    if found["population"] is not None:
        return f"The population is closed, as given: {found['tracks']} of {found['population']}."
    if max(found["arrivals"], found["departures"]) > _OPEN * found["tracks"]:
        return (
            f"The population is open: of {found['tracks']} objects, {found['arrivals']} arrive "
            f"and {found['departures']} leave."
        )
    return f"The population looks closed, with {found['tracks']} objects."


def _median(values: Any) -> float:
    return float(np.sort(values)[len(values) // 2]) if len(values) else 0.0
