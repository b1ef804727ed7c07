"""The inputs that tell every MLP what kind of scene, and of detector, it is facing."""

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import Record, Records, kernel
from phenomot.tracking.auto.motion.homography import edge_distance
from phenomot.tracking.auto.records import STILL
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import label_tracks
from phenomot.tracking.link_model.terms import FAST_MOMENTUM, MOMENTUM, POSITION

#: In the order of the shipped weights, and of stored calibrations.
_NAMES = (
    "log_step_variance", "log_size_variance", "log_aspect_variance", "log_gap_rate",
    "log_long_gap_rate", "log_birth_rate", "log_death_rate", "log_brief_share", "log_max_iou",
    "log_density", "log_size_spread", "log_rows", "log_count_dispersion", "log_low_score_share",
    "growth", "momentum", "turnover", "edge_share", "moving_share", "has_scores", "score_deficit",
    "brief_score_deficit",
)  # fmt: skip
SCENE_FEATURES = len(_NAMES)
_LONG, _BRIEF = 5, 3  # rows of a track: at least the one, and fewer than the other
_SUMS = 11
(
    _ROWS, _MAX_IOU, _DEFICIT, _SCORED, _BRIEF_ROWS, _BRIEF_DEFICIT, _LONG_TRACKS, _BIRTHS, _DEATHS,
    _VISITORS, _AT_EDGE,
) = range(_SUMS)  # fmt: skip


def measure_scene_features(
    scene: TrackingScene, noise: Record, misses: Floats, link_weights: Records
) -> Floats:
    """Return (SCENE_FEATURES,) how objects move, come and go, and how the detector errs."""
    rows, frames = scene.rows, scene.frames
    labels, heads, tails = label_tracks(rows)
    tally, active = np.zeros(_SUMS), np.zeros(len(frames) + 1)
    _tally(rows, frames, labels, heads, tails, tally, active)
    count, births, deaths = tally[[_ROWS, _BIRTHS, _DEATHS]]
    active = np.cumsum(active[:-1])
    position = link_weights["mean"][0, POSITION]
    positive = {
        "step_variance": noise["step"],
        "size_variance": noise["size"],
        "aspect_variance": noise["aspect"],
        "gap_rate": 1 - misses[0],
        "long_gap_rate": misses[3:].sum(),
        "birth_rate": (births + 0.5) / (count + 20),
        "death_rate": (deaths + 0.5) / (count + 20),
        "brief_share": (tally[_BRIEF_ROWS] + 1) / (count + 20),
        "max_iou": tally[_MAX_IOU] / (count + 1) + 0.01,
        "density": np.mean(frames["density"] * frames["median_size"] ** 2),
        "size_spread": np.mean(frames["shape_variance"].real),
        "rows": min(count + 1, 3000),
        "count_dispersion": active.var() / (active.mean() + 0.1) + 0.01,  # 0 in a closed scene
        "low_score_share": 1.01 - count / len(rows),
    }
    logs = np.log(list(positive.values()))
    features = {f"log_{name}": value for name, value in zip(positive, logs, strict=True)} | {
        "growth": np.clip(noise["growth"], -0.3, 0.3),
        "momentum": position[MOMENTUM] + position[FAST_MOMENTUM],
        "turnover": tally[_VISITORS] / (tally[_LONG_TRACKS] + 1),
        "edge_share": (tally[_AT_EDGE] + 0.5) / (births + deaths + 2),
        "moving_share": np.mean(frames["kind"] != STILL),
        "has_scores": tally[_SCORED] > 0,
        "score_deficit": tally[_DEFICIT] / (count + 1),
        "brief_score_deficit": tally[_BRIEF_DEFICIT] / (tally[_BRIEF_ROWS] + 1),
    }
    return np.array([features[name] for name in _NAMES], np.float64)


@kernel
def _tally(
    rows: Records,
    frames: Records,
    labels: Ints,
    heads: Ints,
    tails: Ints,
    tally: Floats,
    active: Floats,
) -> None:
    """Count over the high-score rows and their tracks. `active` gets the steps in their number."""
    counts = np.zeros(len(heads))
    for i in range(len(rows)):
        if not (rows[i].dropped or rows[i].low_score):
            counts[labels[i]] += 1
            tally[_ROWS] += 1
            tally[_MAX_IOU] += rows[i].max_iou
            tally[_DEFICIT] += rows[i].score_deficit
            tally[_SCORED] += rows[i].score_penalty != 0
    for k in range(len(heads)):
        head, tail = rows[heads[k]], rows[tails[k]]
        frame = frames[head.frame]
        if counts[k] < _BRIEF:
            tally[_BRIEF_ROWS] += counts[k]
            tally[_BRIEF_DEFICIT] += counts[k] * head.score_deficit
        if counts[k] >= _LONG:
            margin = 2 + 0.05 * (frame.sequence_end - frame.sequence_start)
            late = head.frame - frame.sequence_start > margin
            early = frame.sequence_end - tail.frame > margin
            tally[_LONG_TRACKS] += 1
            tally[_BIRTHS] += late
            tally[_DEATHS] += early
            tally[_VISITORS] += late or early
            tally[_AT_EDGE] += (
                late and edge_distance(head.centre, frame.view_min, frame.view_max) > -head.size
            )
            tally[_AT_EDGE] += (
                early and edge_distance(tail.centre, frame.view_min, frame.view_max) > -tail.size
            )
            active[head.frame if late else frame.sequence_start] += 1
            active[(tail.frame if early else frame.sequence_end) + 1] -= 1
