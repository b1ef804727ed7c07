"""The inputs of the track MLP, which tells real tracks from false ones."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.matching.boxes import intersection
from phenomot.matching.jit import Records, kernel
from phenomot.matching.numerics import norm2
from phenomot.tracking.auto.model.clutter import length_log_odds
from phenomot.tracking.auto.model.rates import Surroundings
from phenomot.tracking.auto.motion.homography import motion_between, warp_point
from phenomot.tracking.auto.records import NEIGHBOURS
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.sequences import sequence_sums
from phenomot.tracking.auto.tracklets import label_tracks

# What is averaged over a track's rows. LONGER and BETTER are neighbours, by track and by score.
_MEANS = 14
(
    _PENALTY, _DEFICIT, _MAX_IOU, _IOU_WITH_LONGER, _INSIDE_LONGER, _AROUND_LONGER, _UNDER_BETTER,
    _OFTEN_INSIDE, _RELATIVE_SIZE, _ODD_ASPECT, _CONFIDENCE, _GAPS, _SPEED, _SHAPE_CHANGE,
) = range(_MEANS)  # fmt: skip
_MAX_SPEED = 25.0  # sizes a frame; only a camera motion that has diverged gives more
# A track is no less real for lying in a long recording, or beside one that stays for hours.
_LONG_SEQUENCE, _LONG_TRACK = 300, 150  # frames, and rows
_BLIP, _BRIEF = 2, 10  # rows of a track, at most


def track_features(
    scene: TrackingScene, scene_features: Floats, tail: Records, head: Records
) -> Floats32:
    """Return (K, F) each track's features, and how they differ from its sequence's.

    `tail` and `head` are (K,), the TRACKLET_END records of the tracks of `label_tracks`.
    """
    rows, frames = scene.rows, scene.frames
    labels, heads, tails = label_tracks(rows)
    counts = np.bincount(labels[labels >= 0]).astype(np.float64)
    sums, best = np.zeros((len(heads), _MEANS)), np.full((len(heads), 2), np.inf)
    _sum_rows(rows, frames, scene.boxes, labels, counts, sums, best)
    means = sums / counts[:, None]
    first, last = rows["frame"][heads].astype(np.int64), rows["frame"][tails]
    sequence_start, sequence_end = frames["sequence_start"][first], frames["sequence_end"][last]
    log_count = np.log(counts)
    span, duration = last - first + 1, sequence_end - sequence_start + 1
    totals = sequence_sums(frames, first, np.column_stack([counts, log_count * counts, sums]))
    usual = totals[:, 1:] / totals[:, :1]
    travel = np.minimum(abs(tail["near_move"]), abs(head["near_move"]))
    own = {
        "log_rows": log_count,
        "relative_log_rows": log_count
        - np.minimum(usual[:, 0], np.maximum(log_count, np.log(_LONG_TRACK))),
        "log_share_of_sequence": np.log(
            span / np.clip(span, np.minimum(_LONG_SEQUENCE, duration), duration)
        ),
        "detected_share": counts / span,
        "log_frames_before": np.log(np.minimum(first - sequence_start, 50) + 0.5),
        "log_frames_after": np.log(np.minimum(sequence_end - last, 50) + 0.5),
        "log_sequence_frames": np.log(np.minimum(sequence_end - sequence_start, 200) + 1),
        "tail_edge_distance": np.clip(tail["edge_distance"], -2, 1),
        "head_edge_distance": np.clip(head["edge_distance"], -2, 1),
        "log_tail_hazard": np.log(tail["hazard"]),
        "log_head_hazard": np.log(head["hazard"]),
        "log_travel": np.log(0.05 + np.minimum(travel / rows["size"][tails], 10)),
        "occlusion": np.bincount(labels + 1, rows["occlusion"])[1:] / counts,
    }
    clutter = _clutter_features(scene, heads, tails, counts, means[:, _DEFICIT])
    of_scene = np.broadcast_to(scene_features, (len(heads), len(scene_features)))
    columns = [*own.values(), *clutter, best, means, means - usual[:, 1:], of_scene]
    return np.column_stack(columns).astype(np.float32)


def _clutter_features(
    scene: TrackingScene, heads: Ints, tails: Ints, counts: Floats, deficit: Floats
) -> list[Floats]:
    """Say how much clutter a sequence has, how long it lasts, and where it lies."""
    frames, first = scene.frames, scene.rows["frame"][heads].astype(np.int64)
    by_length = length_log_odds(counts.astype(np.int64), frames["sequence_start"][first])
    blip, lasting = counts <= _BLIP, counts > _BRIEF
    brief = ~(blip | lasting)
    kinds = [counts == 1, blip, brief, lasting, counts, counts**2, blip * deficit, brief * deficit]
    singles, blips, briefs, lasters, boxes, squares, blip_deficit, brief_deficit = sequence_sums(
        frames, first, np.column_stack(kinds)
    ).T
    of_sequence = [
        np.clip(by_length, -6, 8),
        np.log((singles + 0.5) / (blips + briefs + lasters + 1)),
        np.log((blips + 0.5) / (lasters + 2)),
        np.log((briefs + 0.5) / (lasters + 2)),
        np.log((blips + 0.5) / (boxes + 20)),
        np.log(np.minimum(squares / boxes, 30)),
        blip_deficit / (blips + 3),
        brief_deficit / (briefs + 3),
    ]
    by_place = []
    for ends in (heads, tails):
        order = np.argsort(ends)
        near = Surroundings.of(scene, ends, ends[order])
        by_place += [np.log(0.3 + near.count(kind[order])) for kind in (blip, brief, lasting)]
    return of_sequence + by_place


@kernel
def _sum_rows(
    rows: Records,
    frames: Records,
    boxes: Floats,
    labels: Ints,
    counts: Floats,
    sums: Floats,
    best: Floats,
) -> None:
    """Sum what each row shows into (K, means) `sums`, and keep its best scores in (K, 2) `best`."""
    for i in range(len(rows)):
        row, track = rows[i], labels[i]
        if track < 0:
            continue
        frame, out = frames[row.frame], sums[track]
        iou_with_longer, inside, around, under_better = 0.0, 0.0, 0.0, 0.0
        for k in range(NEIGHBOURS if row.occlusion else 0):
            j = row.neighbours[k]
            if j >= 0 and labels[j] >= 0:
                common = intersection(boxes, i, boxes, j)
                own, other = boxes[i, 2] * boxes[i, 3], boxes[j, 2] * boxes[j, 3]
                longer = counts[labels[j]] / (counts[labels[j]] + counts[track])
                iou_with_longer = max(iou_with_longer, longer * common / (own + other - common))
                inside = max(inside, longer * common / own)
                around = max(around, longer * common / other)
                if rows[j].score_penalty < row.score_penalty:
                    under_better = max(under_better, common / min(own, other))
        deviation = row.shape - frame.mean_shape
        out[_PENALTY] += row.score_penalty
        out[_DEFICIT] += row.score_deficit
        out[_MAX_IOU] += row.max_iou
        out[_IOU_WITH_LONGER] += iou_with_longer
        out[_INSIDE_LONGER] += inside
        out[_AROUND_LONGER] += around
        out[_UNDER_BETTER] += under_better
        out[_OFTEN_INSIDE] += inside > 0.25
        out[_RELATIVE_SIZE] += min(
            max(deviation.real / math.sqrt(frame.shape_variance.real), -4.0), 4.0
        )
        out[_ODD_ASPECT] += min(abs(deviation.imag) / math.sqrt(frame.shape_variance.imag), 4.0)
        best[track, 0] = min(best[track, 0], row.score_penalty)
        best[track, 1] = min(best[track, 1], row.score_deficit)
        if row.previous >= 0:
            last = rows[row.previous]
            step = row.centre - warp_point(
                motion_between(frames, last.frame, row.frame), last.centre
            )
            out[_CONFIDENCE] += row.confidence
            out[_GAPS] += row.frame > last.frame + 1
            speed = math.sqrt(norm2(step)) / row.size / (row.frame - last.frame)
            out[_SPEED] += math.sqrt(min(speed, _MAX_SPEED))
            out[_SHAPE_CHANGE] += math.sqrt(math.sqrt(norm2(row.shape - last.shape)))
