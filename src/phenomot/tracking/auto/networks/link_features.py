"""The inputs of the link MLP and the fill MLP, free of scale, direction and frame rate.

Their order is that of the shipped weights: train again after any change.
"""

import math

import numpy as np

from phenomot.data.arrays import Floats, Floats32
from phenomot.matching.boxes import shared_area
from phenomot.matching.jit import Record, Records, fast_kernel, inline
from phenomot.matching.numerics import norm2, rough_log
from phenomot.tracking.auto.motion.homography import motion_between, rotation_sin2, warp_point
from phenomot.tracking.auto.records import FACTORS
from phenomot.tracking.auto.scene import TrackingScene

# Of the pair of ends. An ERROR is the move less what some velocity predicts, and a COS the cosine
# between the move and that velocity, or between the two ends'.
_PAIR_FEATURES = 44
(
    LOG_TICKS, MOVE, ERROR_TAIL_3, ERROR_HEAD_3, ERROR_TAIL_10, ERROR_HEAD_10, ERROR_BOTH_10,
    COS_TAIL_3, COS_HEAD_3, COS_TAIL_10, COS_HEAD_10, COS_VELOCITIES_3, COS_VELOCITIES_10,
    COS_HEADINGS, COS_MOVE_HEADING, MOVE_ALONG_BODY, COS_OUTWARD, BEARING_CHANGE,
    SIGNED_SIZE_CHANGE, SIZE_CHANGE, ASPECT_CHANGE, RECENT_SIZE_CHANGE, RECENT_ASPECT_CHANGE,
    MEAN_SIZE_CHANGE, MEAN_ASPECT_CHANGE, FULL_SIZE_CHANGE, EDGE_MOVE, IOU, CAMERA_MOVE,
    CAMERA_ROTATION, GAP_MEAN_OCCLUSION, GAP_MIN_OCCLUSION, GAP_MEAN_IOU, CURVE_BEFORE,
    CURVE_ACROSS, CURVE_AFTER, ERROR_FLOW, OVERLAP_OF_SMALLER, FAR_ERROR_BOTH, FAR_ERROR_TAIL,
    FAR_ERROR_HEAD, FAR_VELOCITY_CHANGE, COS_FAR_VELOCITIES, GROWTH_CHANGE,
) = range(_PAIR_FEATURES)  # fmt: skip
# Of one end.
END_FEATURES = 19
(
    LOG_LENGTH, PENALTY, MEAN_PENALTY, DEFICIT, MEAN_DEFICIT, OCCLUSION, MAX_IOU, MEAN_MAX_IOU,
    EDGE_DISTANCE, MISS_RATE, MEAN_SIZE_OFFSET, SPEED_3, SPEED_10, ACCELERATION, SHAPE_NOISE,
    RELATIVE_SIZE, LOG_HAZARD, PENALTY_OVER_NEIGHBOUR, RECENT_GROWTH,
) = range(END_FEATURES)  # fmt: skip
#: The network reads these, then those of the tail, of the head, and of the scene.
LINK_FEATURES = FACTORS + _PAIR_FEATURES


def link_features(
    scene: TrackingScene,
    scene_features: Floats,
    tails: Records,
    heads: Records,
    edges: Records,
    factors: Floats32,
) -> Floats32:
    """Return (E, F) features, given the (E, FACTORS) factors of the edges' likelihood ratios."""
    features = np.empty(
        (len(edges), LINK_FEATURES + 2 * END_FEATURES + len(scene_features)), np.float32
    )
    _write_features(
        scene.rows, scene.frames, tails, heads, edges, factors, scene_features, features
    )
    return features


@fast_kernel
def _write_features(
    rows: Records,
    frames: Records,
    tails: Records,
    heads: Records,
    edges: Records,
    factors: Floats32,
    scene_features: Floats,
    features: Floats32,
) -> None:
    for e in range(len(edges)):
        tail, head, out = tails[edges[e].tail], heads[edges[e].head], features[e]
        for k in range(FACTORS):
            out[k] = rough_log(factors[e, k])
        _pair_features(rows, frames, tail, head, out[FACTORS:])
        _end_features(rows[tail.row], frames[rows[tail.row].frame], tail, out[LINK_FEATURES:])
        _end_features(
            rows[head.row], frames[rows[head.row].frame], head, out[LINK_FEATURES + END_FEATURES :]
        )
        for k in range(len(scene_features)):
            out[LINK_FEATURES + 2 * END_FEATURES + k] = scene_features[k]


@inline
def _log_length(vector: complex, area: float) -> float:
    """Return the log of a squared length in sizes, levelled off below a fiftieth of a size."""
    return rough_log(norm2(vector) / area + 4e-4)


@inline
def _cosine(first: complex, second: complex, area: float) -> float:
    """Return the cosine between two vectors, fading to 0 for those too short to point anywhere."""
    lengths = (norm2(first) + 4e-4 * area) * (norm2(second) + 4e-4 * area)
    return (first.real * second.real + first.imag * second.imag) / math.sqrt(lengths)


@inline
def _growth(change: float) -> float:
    """Return a change in log size, levelled off beyond a fifth."""
    return change / (0.2 + abs(change))


@inline
def _overlap(offset: complex, first: complex, second: complex) -> float:
    """Return the area shared by boxes of these sides whose centres are `offset` apart."""
    corner = offset - second * 0.5
    return float(
        shared_area(
            (first.real * -0.5, first.imag * -0.5, first.real, first.imag),
            (corner.real, corner.imag, second.real, second.imag),
        )
    )


@inline
def _pair_features(
    rows: Records, frames: Records, tail: Record, head: Record, out: Floats32
) -> None:
    a, b = rows[tail.row], rows[head.row]
    frame = frames[b.frame]
    ticks, area = frame.tick - frames[a.frame].tick, a.size * b.size
    warp = motion_between(frames, a.frame, b.frame)
    camera = warp_point(warp, a.centre) - a.centre
    move, change = b.centre - a.centre - camera, b.shape - a.shape
    if a.has_odometry and b.frame == a.frame + 1:
        move = b.centre - a.centre - a.odometry
    velocity_3, velocity_10 = tail.velocity_3 * warp[0], tail.velocity_10 * warp[0]
    out[LOG_TICKS] = rough_log(ticks)
    out[MOVE] = _log_length(move, area)
    out[ERROR_TAIL_3] = _log_length(move - velocity_3 * ticks, area)
    out[ERROR_HEAD_3] = _log_length(move - head.velocity_3 * ticks, area)
    out[ERROR_TAIL_10] = _log_length(move - velocity_10 * ticks, area)
    out[ERROR_HEAD_10] = _log_length(move - head.velocity_10 * ticks, area)
    out[ERROR_BOTH_10] = _log_length(move - (velocity_10 + head.velocity_10) * (ticks / 2), area)
    out[COS_TAIL_3] = _cosine(move, velocity_3, area)
    out[COS_HEAD_3] = _cosine(move, head.velocity_3, area)
    out[COS_TAIL_10] = _cosine(move, velocity_10, area)
    out[COS_HEAD_10] = _cosine(move, head.velocity_10, area)
    out[COS_VELOCITIES_3] = _cosine(velocity_3, head.velocity_3, area)
    out[COS_VELOCITIES_10] = _cosine(velocity_10, head.velocity_10, area)
    out[COS_HEADINGS] = _cosine(tail.heading * warp[0], head.heading, area)
    out[COS_MOVE_HEADING] = _cosine(move, tail.heading * warp[0] + head.heading, area)
    # A long body moves along its length, and its box is wide when it heads sideways.
    out[MOVE_ALONG_BODY] = (
        (move * move).real / (norm2(move) + 4e-4 * area) * (a.elongation + b.elongation)
    )
    out[COS_OUTWARD] = _cosine(move, a.outward * warp[0] * a.size, area)
    out[BEARING_CHANGE] = _log_length(b.outward - a.outward * warp[0], 1.0)
    out[SIGNED_SIZE_CHANGE] = min(max(change.real, -1.0), 1.0)
    out[SIZE_CHANGE] = _log_length(change.real, 1.0)
    out[ASPECT_CHANGE] = _log_length(change.imag, 4.0)
    out[RECENT_SIZE_CHANGE] = _log_length(
        (change + head.recent_shape - tail.recent_shape).real, 0.25
    )
    out[RECENT_ASPECT_CHANGE] = _log_length(
        (change + head.recent_shape - tail.recent_shape).imag, 4.0
    )
    out[MEAN_SIZE_CHANGE] = _log_length((change + head.mean_shape - tail.mean_shape).real, 0.25)
    out[MEAN_ASPECT_CHANGE] = _log_length((change + head.mean_shape - tail.mean_shape).imag, 4.0)
    out[FULL_SIZE_CHANGE] = _log_length(change.real + head.full_size - tail.full_size, 0.25)
    # When part of an object is hidden, one edge on each axis tends to stay.
    grown = (b.sides - a.sides) * 0.5
    out[EDGE_MOVE] = _log_length(
        complex(abs(move.real) - abs(grown.real), abs(move.imag) - abs(grown.imag)), area
    )
    common = _overlap(move, a.sides, b.sides)
    out[IOU] = common / (a.sides.real * a.sides.imag + b.sides.real * b.sides.imag - common)
    out[CAMERA_MOVE] = _log_length(camera, area * 100)
    out[CAMERA_ROTATION] = rotation_sin2(warp)
    out[GAP_MEAN_OCCLUSION], out[GAP_MIN_OCCLUSION], out[GAP_MEAN_IOU] = _gap_occlusion(
        rows, frames, a, b
    )
    # A body that was curving to the left goes on curving to the left.
    before = _cosine(1j * velocity_10, velocity_3, area)
    entering = _cosine(1j * velocity_3, move, area)
    leaving = _cosine(1j * move, head.velocity_3, area)
    after = _cosine(1j * head.velocity_3, head.velocity_10, area)
    out[CURVE_BEFORE] = before * entering
    out[CURVE_ACROSS] = entering * leaving
    out[CURVE_AFTER] = leaving * after
    out[ERROR_FLOW] = _log_length(move - (tail.flow * warp[0] + head.flow) * (ticks / 2), area)
    out[OVERLAP_OF_SMALLER] = common / min(a.sides.real * a.sides.imag, b.sides.real * b.sides.imag)
    # The same link, seen from further back on both sides.
    whole = move + tail.near_move * warp[0] + head.near_move
    whole_ticks = ticks + tail.near_ticks + head.near_ticks
    far_velocity = tail.far_velocity * warp[0]
    out[FAR_ERROR_BOTH] = _log_length(
        whole - (far_velocity + head.far_velocity) * (whole_ticks / 2), area
    )
    out[FAR_ERROR_TAIL] = _log_length(whole - far_velocity * whole_ticks, area)
    out[FAR_ERROR_HEAD] = _log_length(whole - head.far_velocity * whole_ticks, area)
    out[FAR_VELOCITY_CHANGE] = _log_length((far_velocity - head.far_velocity) * whole_ticks, area)
    out[COS_FAR_VELOCITIES] = _cosine(
        far_velocity * whole_ticks, head.far_velocity * whole_ticks, area
    )
    # Growth slows down with age. Where it picks up again, a younger one has taken the place.
    out[GROWTH_CHANGE] = _growth(head.recent_shape.real + tail.recent_shape.real)


@inline
def _gap_occlusion(
    rows: Records, frames: Records, a: Record, b: Record
) -> tuple[float, float, float]:
    """Say how well other boxes explain a gap.

    Returns the mean and the least share of the missing box that one of them covers, and its mean
    IoU with them, at up to three frames of the gap.
    """
    samples = min(b.frame - a.frame - 1, 3)
    if samples < 1:
        return 0.0, 0.0, 0.0
    sides = (a.sides + b.sides) * 0.5
    own = sides.real * sides.imag
    mean, least, mean_iou = 0.0, 1.0, 0.0
    for sample in range(1, samples + 1):
        t = a.frame + sample * (b.frame - a.frame) // (samples + 1)
        share = (t - a.frame) / (b.frame - a.frame)
        centre = warp_point(motion_between(frames, a.frame, t), a.centre) * (1 - share)
        centre += warp_point(motion_between(frames, b.frame, t), b.centre) * share
        reach = sides.real + 2 * frames[t].median_size
        low, high = frames[t].first, frames[t].stop
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (middle + 1, high)
                if rows[middle].centre.real < centre.real - reach
                else (low, middle)
            )
        occlusion, max_iou = 0.0, 0.0
        while low < frames[t].stop and rows[low].centre.real < centre.real + reach:
            other = rows[low]
            common = _overlap(other.centre - centre, sides, other.sides)
            if common:
                occlusion = max(occlusion, common / own)
                max_iou = max(
                    max_iou, common / (own + other.sides.real * other.sides.imag - common)
                )
            low += 1
        mean = mean + occlusion / samples
        least = min(least, occlusion)
        mean_iou = mean_iou + max_iou / samples
    return mean, least, mean_iou


@inline
def _end_features(row: Record, frame: Record, end: Record, out: Floats32) -> None:
    area = row.size**2
    out[LOG_LENGTH] = rough_log(end.count)
    out[PENALTY], out[MEAN_PENALTY] = row.score_penalty, end.score_penalty
    out[DEFICIT], out[MEAN_DEFICIT] = row.score_deficit, end.score_deficit
    out[OCCLUSION], out[MAX_IOU], out[MEAN_MAX_IOU] = row.occlusion, row.max_iou, end.max_iou
    out[EDGE_DISTANCE] = min(max(end.edge_distance, -2.0), 1.0)
    out[MISS_RATE] = end.miss_rate
    out[MEAN_SIZE_OFFSET] = end.mean_shape.real
    out[SPEED_3] = _log_length(end.velocity_3, area)
    out[SPEED_10] = _log_length(end.velocity_10, area)
    out[ACCELERATION] = rough_log(end.acceleration / area + 1e-4)
    out[SHAPE_NOISE] = rough_log(end.shape_noise.real + 0.25 * end.shape_noise.imag + 1e-4)
    out[RELATIVE_SIZE] = min(max(row.shape.real - frame.mean_shape.real, -2.0), 2.0)
    out[LOG_HAZARD] = rough_log(end.hazard)
    out[PENALTY_OVER_NEIGHBOUR] = row.score_penalty - row.neighbour_penalty
    out[RECENT_GROWTH] = _growth(end.recent_shape.real)
