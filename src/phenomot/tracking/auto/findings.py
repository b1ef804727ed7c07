"""What `auto` found out about a scene, as values and as plain lines."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.data.table import DOUBTFUL
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.calibration import Calibration
from phenomot.tracking.auto.cues import cues_used
from phenomot.tracking.auto.records import MOVED, TURNED, Records
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.warps import carry, into

_SAMPLE = 4000  # links
_MOVES = 0.2  # share of frames with shared motion from which the camera is said to move
_OPEN = 0.25  # share of tracks that come or go from which the population is said to be open


def findings(scene: Scene, calibration: Calibration, population: int | None) -> dict[str, Any]:
    """Return plain JSON values about a scene whose tracks are final."""
    frames = scene.frames
    steps, (tracks, arrivals, departures, links, doubtful, missed) = _tally(scene.rows, frames)
    shared, own = (_middle(some) for some in (steps[steps[:, 0] > 0, 0], steps[:, 1]))
    return {
        "method": "auto",
        "frames": len(frames),
        "moving_frames": int(np.count_nonzero(frames["kind"] == MOVED)),
        "turned_frames": int(np.count_nonzero(frames["kind"] == TURNED)),
        "shared_step_px": shared,
        "own_step_px": own,
        "size_px": float(frames["unit"][0]),
        "miss_rate": missed / max(missed + tracks + links, 1),
        "tracks": tracks,
        "arrivals": arrivals,
        "departures": departures,
        "population": population,
        "links": links,
        "doubtful_links": doubtful,
        "cues": _cues(scene, calibration),
        "calibration": calibration.to_json(),
    }


def _middle(values: Floats) -> float:
    return float(np.sort(values)[len(values) // 2]) if len(values) else 0.0


@kernel
def _tally(rows: Records, frames: Records) -> tuple[Floats, tuple[int, int, int, int, int, int]]:
    """Return (n, 2) shared and own steps of some links, in pixels, and the counts of `findings`."""
    steps, count = np.empty((min(len(rows), _SAMPLE), 2)), 0
    tracks = arrivals = departures = links = doubtful = missed = 0
    margin, stride = len(frames) // 10, 1 + len(rows) // _SAMPLE
    for row in rows:
        if row.dropped:
            continue
        departures += row.next < 0 and row.frame < len(frames) - 1 - margin
        if row.last < 0:
            tracks, arrivals = tracks + 1, arrivals + (row.frame > margin)
            continue
        last = rows[row.last]
        if row.frame == last.frame + 1 and links % stride == 0:
            carried = carry(into(frames[row.frame]), last.at)
            steps[count, 0], steps[count, 1] = abs(carried - last.at), abs(row.at - carried)
            count += 1
        links, doubtful = links + 1, doubtful + (row.confidence < DOUBTFUL)
        missed += row.frame - last.frame - 1
    return steps[:count], (tracks, arrivals, departures, links, doubtful, missed)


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
