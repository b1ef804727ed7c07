"""What `auto` found out about a scene: the values of `Detections.found`, and plain lines."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.data.table import DOUBTFUL
from phenomot.matching.jit import Records, kernel
from phenomot.matching.numerics import upper_median
from phenomot.tracking.auto.calibration import Calibration
from phenomot.tracking.auto.model.appearance import cues_used
from phenomot.tracking.auto.motion.homography import motion_into, warp_point
from phenomot.tracking.auto.records import MOVED, TURNED
from phenomot.tracking.auto.scene import TrackingScene

_SAMPLE = 4000  # links whose steps are measured
_MOVES = 0.2  # share of frames with camera motion from which the camera is said to move
_OPEN = 0.25  # share of tracks that come or go from which the population is said to be open


def summarise(
    scene: TrackingScene, calibration: Calibration, population: int | None
) -> dict[str, Any]:
    """Return plain JSON values about a scene whose tracks are final."""
    frames = scene.frames
    steps, (tracks, arrivals, departures, links, uncertain, missed) = _tally(scene.rows, frames)
    shared, own = upper_median(steps[steps[:, 0] > 0, 0]), upper_median(steps[:, 1])
    return {
        "method": "auto",
        "frames": len(frames),
        "moving_frames": int(np.count_nonzero(frames["kind"] == MOVED)),
        "turned_frames": int(np.count_nonzero(frames["kind"] == TURNED)),
        "shared_step_px": shared,
        "own_step_px": own,
        "size_px": None if scene.of_points else float(frames["median_size"][0]),
        "miss_rate": missed / max(missed + tracks + links, 1),
        "tracks": tracks,
        "arrivals": arrivals,
        "departures": departures,
        "population": population,
        "links": links,
        "doubtful_links": uncertain,
        "cues": _cues(scene, calibration),
        "calibration": calibration.to_json(),
    }


@kernel
def _tally(rows: Records, frames: Records) -> tuple[Floats, tuple[int, int, int, int, int, int]]:
    """Return (n, 2) camera and own steps of some links, in pixels, and the summary's counts."""
    steps, count = np.empty((min(len(rows), _SAMPLE), 2)), 0
    tracks = arrivals = departures = links = uncertain = missed = 0
    margin, stride = len(frames) // 10, 1 + len(rows) // _SAMPLE
    for row in rows:
        if row.dropped:
            continue
        departures += row.next < 0 and row.frame < len(frames) - 1 - margin
        if row.previous < 0:
            tracks, arrivals = tracks + 1, arrivals + (row.frame > margin)
            continue
        previous = rows[row.previous]
        if row.frame == previous.frame + 1 and links % stride == 0:
            warped = warp_point(motion_into(frames[row.frame]), previous.centre)
            steps[count, 0] = abs(warped - previous.centre)
            steps[count, 1] = abs(row.centre - warped)
            count += 1
        links, uncertain = links + 1, uncertain + (row.confidence < DOUBTFUL)
        missed += row.frame - previous.frame - 1
    return steps[:count], (tracks, arrivals, departures, links, uncertain, missed)


def _cues(scene: TrackingScene, calibration: Calibration) -> list[str]:
    cues = ["position", "size", "velocity", *cues_used(scene, calibration.model.cues)]
    if np.isfinite(scene.camera_hints).any():
        cues.append("image registration")
    if scene.rows["has_odometry"].any():
        cues.append("odometry")
    return cues


def describe(summary: Mapping[str, Any], with_camera: bool = True) -> list[str]:
    """Return a few plain lines about what `summarise` returned."""
    if "frames" not in summary:
        return ["There was nothing to track."]
    pooled = summary["calibration"]["sequences"]
    size = "" if summary["size_px"] is None else f"are about {summary['size_px']:.0f} px and "
    return [
        *([_camera(summary)] if with_camera else []),
        f"Objects {size}move {summary['own_step_px']:.1f} px a frame on their own; "
        f"{summary['miss_rate']:.0%} of their boxes are missed.",
        _population(summary),
        f"{summary['doubtful_links']} of {summary['links']} links are in doubt. Cues: "
        f"{', '.join(summary['cues'])}; calibrated on "
        + ("this sequence." if pooled == 1 else f"{pooled} like sequences."),
    ]


def _camera(summary: Mapping[str, Any]) -> str:
    if summary["moving_frames"] > _MOVES * summary["frames"]:
        return (
            "The camera moves, or all objects move together, about "
            f"{summary['shared_step_px']:.1f} px a frame."
        )
    if turns := summary["turned_frames"]:
        times = "time" if turns == 1 else "times"
        return f"The pot was turned {turns} {times}."
    if moving := summary["moving_frames"]:
        return f"The camera moved, or all objects did, in {moving} of {summary['frames']} frames."
    return "The boxes show no motion of the camera."


def _population(summary: Mapping[str, Any]) -> str:
    if summary["population"] is not None:
        return f"The population is closed: {summary['tracks']} of {summary['population']}."
    if max(summary["arrivals"], summary["departures"]) > _OPEN * summary["tracks"]:
        return (
            f"The population is open: of {summary['tracks']} objects, {summary['arrivals']} arrive "
            f"and {summary['departures']} leave."
        )
    return f"The population looks closed, with {summary['tracks']} objects."
