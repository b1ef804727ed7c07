"""Live `auto`'s prediction of each track, and the log-likelihood ratio of a match.

Points, vectors and shapes are complex numbers, as in the offline tracker, whose ROW and FRAME
records describe the detections.
"""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import Record, Records, kernel
from phenomot.matching.numerics import norm2, sigmoid
from phenomot.tracking.auto.motion.homography import (
    edge_distance,
    motion_into,
    rotation_sin2,
    warp_point,
)
from phenomot.tracking.link_model import online
from phenomot.tracking.link_model.online import LOGISTIC_FEATURES
from phenomot.tracking.link_model.student_t import DEGREES_OF_FREEDOM, diagonal_density
from phenomot.tracking.link_model.terms import (
    POSITION,
    SHAPE,
    LinkMotion,
    LinkShape,
    gap_bin,
    position_terms,
    shape_terms,
)
from phenomot.tracking.live.loop import LARGEST
from phenomot.tracking.live.presets.auto.update import BIRTH, DETECTION
from phenomot.tracking.live.state import FREE

# In log odds. The fits learn from the tracker's own matches, which makes them too ready to let go.
_MATCH_BONUS = 2.0
_TENTATIVE_COST = 4.0  # keeps a track that may be false from taking a confirmed one's detection
_SCORE_CHANGE_COST = 1.3  # per unit of score penalty
_LOW_SCORE = 0.7  # score penalty from which a detection counts for less in reviving a lost track
_USUAL_STEP = 0.0075  # squared, in square sizes; offline calibration measures this
_FIRST_STEP, _MAX_BEND = 10.0, 0.3  # sizes; and the share of a step by which the next may differ
_MAX_LONE = 3  # detections left over in a frame; among more, some line up by chance
_NOWHERE = 1e14 + 1e14j

# The features of the DETECTION regression, and of the BIRTH regression.
(
    BIAS, _LOST, _LOG_MISSES, _YOUTH, _LOST_YOUTH, _PENALTY, _NEAR_EDGE, _LOST_NEAR_EDGE,
    _OCCLUSION, _YOUNG_MAX_IOU, _LOST_OCCLUSION, _LOST_AGE,
) = range(LOGISTIC_FEATURES)  # fmt: skip
(
    _NEW_PENALTY, _NEW_NEAR_EDGE, _NEW_PAST_EDGE, _NEW_MAX_IOU, _NEW_SIZE, _NEW_OCCLUSION,
    _NEW_RADIUS,
) = range(1, 8)  # fmt: skip
PRIOR_LOGISTICS = [
    [2.5, -2.5, -1.0, -0.5, -1.0, -0.5, -0.5, -0.5, -0.5, -0.5, 0.0, 0.0],
    [-3.0, 0.5, 1.5, 2.0, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
]


@kernel
def predict_tracks(
    tracks: Records,
    histories: Records,
    predictions: Records,
    link_fits: Records,
    logistics: Records,
    frames: Records,
    ticks: float,
    predicted: Floats,
    windows: Floats,
) -> None:
    """Carry each track into the newest of `frames`, and write where and how surely it is due."""
    frame = frames[-1]
    warp = motion_into(frame)
    for i in range(len(histories)):
        track, history, position = tracks[i], histories[i], predictions[i, POSITION]
        if not track.serial:
            continue
        moved = warp_point(warp, history.centre) - history.centre
        history.centre, history.camera_move = history.centre + moved, history.camera_move + moved
        history.velocity_1 *= frame.rotation
        history.velocity_3 *= frame.rotation
        history.velocity_10 *= frame.rotation
        history.flow *= frame.rotation
        history.rotation *= frame.rotation
        elapsed = max(track.unseen + ticks, 0.25)
        history.gap_bin = gap_bin(elapsed)
        _link_terms(history, track.hits, frame, elapsed, predictions[i])
        for regression in range(2):
            online.predict(predictions[i, regression], link_fits[regression, history.gap_bin])
        centre = history.centre + position.expected
        edge = edge_distance(centre, frame.view_min, frame.view_max) / history.size
        history.in_view = edge < 0
        _detection_features(history, track.hits, track.missed, edge)
        history.detection_odds = math.exp(
            min(online.logit(logistics[DETECTION], history.features), 6.0)
        )
        # Beyond this, not even a perfect shape makes up for the distance.
        peak = online.likelihood(position, position.expected)
        best = 100 * history.detection_odds * peak / (frame.density * 1e-2)
        gate = DEGREES_OF_FREEDOM * min(max(best ** (1 / 3) - 1, 0.0), 20.0)
        reach_x = math.sqrt(gate * (position.total_iso + position.total_aniso.real))
        reach_y = math.sqrt(gate * (position.total_iso - position.total_aniso.real))
        width = history.size * math.sqrt(1 + history.elongation)
        height = history.size * math.sqrt(1 - history.elongation)
        _write_box(predicted, i, centre, width / 2, height / 2)
        _write_box(windows, i, centre, reach_x, reach_y)
        # A track that the camera has carried far off cannot be found again.
        track.leaving = not norm2(centre - frame.centroid) + position.total_iso < 1e16


@kernel
def flight_windows(tracks: Records, histories: Records, owner: Ints, ticks: float) -> Floats:
    """Return (T, 4) where each track is due if it flies straight on, far faster than the rest.

    The link model finds no step of such a path likely. A newborn's first may go in any direction.
    """
    windows, lone = np.empty((len(tracks), 4)), 0
    for j in range(len(owner)):
        lone += owner[j] == FREE
    for i in range(len(tracks)):
        _write_box(windows, i, _NOWHERE, 0.0, 0.0)
        if lone <= _MAX_LONE and tracks[i].serial and histories[i].in_view:
            history = histories[i]
            step = history.velocity_1 * ticks
            length = math.sqrt(norm2(step))
            reach = _MAX_BEND * length if tracks[i].hits > 1 else _FIRST_STEP * history.size
            if tracks[i].hits == 1 or length > history.size:
                _write_box(windows, i, history.centre + step, reach, reach)
    return windows


@kernel
def _write_box(boxes: Floats, i: int, centre: complex, reach_x: float, reach_y: float) -> None:
    boxes[i, 0], boxes[i, 1] = centre.real - reach_x, centre.imag - reach_y
    boxes[i, 2], boxes[i, 3] = 2 * reach_x, 2 * reach_y


@kernel
def _link_terms(
    history: Record, hits: int, frame: Record, ticks: float, predictions: Records
) -> None:
    """Write the link model's terms for a track, from what lies before the link alone."""
    motion = LinkMotion(
        ticks=ticks,
        area=history.size**2,
        usual_size=frame.median_size,
        usual_step=_USUAL_STEP,
        steps_before=min(hits - 1, 3),
        steps_after=0,
        move_1=history.velocity_1 * ticks,
        move_3=history.velocity_3 * ticks,
        move_10=history.velocity_10 * ticks,
        acceleration=history.acceleration,
        flow=history.flow * ticks,
        flow_weight=0.5,
        camera=history.camera_move,
        camera_error=1.0,
        odometry=0j,
        outward=history.outward * history.rotation,
        elongation=history.elongation,
        occlusion=history.occlusion,
    )
    shape = LinkShape(
        ticks=ticks,
        aspect=history.shape.imag,
        to_usual=frame.mean_shape - history.shape,
        to_recent=history.recent_shape - history.shape,
        to_mean=history.mean_shape - history.shape,
        trend=0j,
        noise=history.shape_noise,
        youth=2 / hits,
        bearing=0.0,
        rotation=rotation_sin2((history.rotation, 0j, 0j, 0j)),
        zoom=norm2(history.rotation),
        speed=norm2(history.velocity_3) / history.size**2,
        elongation=history.elongation,
        occlusion=history.occlusion,
        score_penalty=history.score_penalty,
        at_edge=False,
    )
    position_terms(motion, predictions[POSITION])
    shape_terms(shape, predictions[SHAPE])
    # A fit that learns as it goes must not grow as sure as one that has seen the whole sequence.
    predictions[POSITION].floor, predictions[SHAPE].floor = 1e-4 * history.size**2, 2e-4


@kernel
def _near_edge(edge: float) -> float:
    """Return 1 for a box on the view's edge, falling to 0 further in. `edge` is in its sizes."""
    return 1 / (1 + (min(edge + 0.5, 0.0) * 2) ** 2)


@kernel
def _detection_features(history: Record, hits: int, missed: int, edge: float) -> None:
    """List what may tell whether a track is detected in this frame."""
    lost, features = 1.0 if missed else 0.0, history.features
    features[BIAS], features[_LOST] = 1.0, lost
    features[_LOG_MISSES] = math.log(max(history.missed_in_view, 1.0))
    features[_YOUTH] = 1 / hits
    features[_LOST_YOUTH] = lost / hits
    features[_PENALTY] = history.score_penalty / math.sqrt(hits)
    features[_NEAR_EDGE] = _near_edge(edge)
    features[_LOST_NEAR_EDGE] = features[_NEAR_EDGE] * lost
    features[_OCCLUSION] = history.occlusion * (1 - lost)
    features[_YOUNG_MAX_IOU] = history.max_iou / hits
    features[_LOST_OCCLUSION] = history.occlusion * lost
    features[_LOST_AGE] = lost * min(math.log(hits), 4.0) / 4


@kernel
def score_penalties_of(scores: Floats, row_of: Ints, sums: Floats) -> Floats:
    """Return (N,) how far each score lies below the usual one: -3 log of their ratio, bounded.

    `sums` runs over the squares of past scores, and over the scores. So each weighs by itself, and
    a flood of low ones does not become the usual.
    """
    for j in range(len(scores)):
        if row_of[j] >= 0 and 0 < scores[j] < LARGEST:
            sums[0], sums[1] = 0.999 * sums[0] + scores[j] ** 2, 0.999 * sums[1] + scores[j]
    score_penalties = np.zeros(len(scores), np.float64)
    for j in range(len(scores) if sums[1] else 0):
        score_penalties[j] = min(
            3 * math.log(max(sums[0] / sums[1] / max(scores[j], 1e-9), 0.7)), 4.0
        )
    return score_penalties


@kernel
def birth_densities(
    rows: Records,
    frames: Records,
    row_of: Ints,
    score_penalties: Floats,
    logistics: Records,
    features: Floats,
) -> Floats:
    """Return (N,) the density of births like each detection, and write its features."""
    frame, birth_density = frames[-1], np.empty(len(row_of), np.float64)
    inverse = 1 / max(norm2(frame.rotation) - norm2(frame.shear), 1e-9)
    for j in range(len(row_of)):
        if row_of[j] >= 0:
            row = rows[row_of[j]]
            back = row.centre - frame.shift
            back = (frame.rotation.conjugate() * back - frame.shear * back.conjugate()) * inverse
            edge = edge_distance(back, frame.view_min, frame.view_max) / row.size
            deviation = row.shape - frame.mean_shape
            out = features[j]
            out[BIAS] = 1.0
            out[_NEW_PENALTY] = score_penalties[j]
            out[_NEW_NEAR_EDGE] = _near_edge(edge)
            out[_NEW_PAST_EDGE], out[_NEW_MAX_IOU] = min(max(edge + 0.5, 0.0), 1.0), row.max_iou
            out[_NEW_SIZE], out[_NEW_OCCLUSION] = min(max(deviation.real, -1.5), 1.5), row.occlusion
            out[_NEW_RADIUS] = (
                min(math.sqrt(norm2(row.centre - frame.centroid)) / frame.rms_radius, 2.0) - 1
            )
            usual = diagonal_density(deviation, frame.shape_variance)
            share = max(sigmoid(online.logit(logistics[BIRTH], features[j])), 1e-3)
            birth_density[j] = frame.density * usual * min(share / (1 - share), 3.0)
    return birth_density


@kernel
def match_costs(
    tracks: Records,
    histories: Records,
    predictions: Records,
    boxes: Records,
    row_of: Ints,
    birth_density: Floats,
    rows: Ints,
    cols: Ints,
    score_penalties: Floats,
) -> Floats:
    """Return (E,) minus the log odds of each match, against a miss and a newcomer."""
    costs = np.empty(len(rows), np.float64)
    for e in range(len(rows)):
        i, box = rows[e], boxes[row_of[cols[e]]]
        history = histories[i]
        ratio = history.detection_odds * online.likelihood(
            predictions[i, POSITION], box.centre - history.centre
        )
        ratio *= online.likelihood(predictions[i, SHAPE], box.shape - history.shape)
        score_penalty = score_penalties[cols[e]]
        costs[e] = _SCORE_CHANGE_COST * abs(score_penalty - history.score_penalty) - _MATCH_BONUS
        costs[e] += _TENTATIVE_COST if tracks[i].id < 0 else 0.0
        costs[e] += max(score_penalty - _LOW_SCORE, 0.0) if history.missed_in_view else 0.0
        costs[e] -= math.log(ratio / birth_density[cols[e]] + 1e-300)
    return costs
