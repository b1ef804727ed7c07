"""Live `auto`'s update: moving averages of each track's history, and a step of each regression."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import Record, Records, kernel
from phenomot.matching.numerics import norm2
from phenomot.tracking.auto.records import NEIGHBOURS
from phenomot.tracking.link_model import online
from phenomot.tracking.link_model.online import LOGISTIC_FEATURES
from phenomot.tracking.link_model.terms import POSITION, SHAPE

#: The two logistic regressions: whether a track is detected, and whether a detection is new.
DETECTION, BIRTH = range(2)
# A detection adds this evidence, less its score penalty and its IoU with a neighbour. One of usual
# score proves its track at once.
_EVIDENCE_PER_HIT, _CONFIRMING_EVIDENCE = 1.1, 0.5
_PATIENCE = 3  # frames in view for which a lost track is kept, per detection that it has had

#: What a track has shown. Positions and velocities are carried along by the camera motion.
HISTORY = np.dtype(
    [
        ("centre", "c16"),  # its last centre
        ("shape", "c16"),
        ("size", "f8"),
        ("elongation", "f8"),
        ("outward", "c16"),
        ("velocity_1", "c16"),  # own velocity over the last step, in pixels per tick
        ("velocity_3", "c16"),  # moving averages of that
        ("velocity_10", "c16"),
        ("flow", "c16"),  # of its neighbours
        ("recent_shape", "c16"),  # moving averages of its shape
        ("mean_shape", "c16"),
        ("acceleration", "f8"),  # of its squared prediction error, in square pixels per tick
        ("shape_noise", "c16"),  # the same for log size, and for aspect
        ("occlusion", "f8"),
        ("max_iou", "f8"),
        ("score_penalty", "f8"),
        ("evidence", "f8"),  # that it is a real object
        ("camera_move", "c16"),  # the camera motion since it was last seen
        ("rotation", "c16"),
        ("missed_in_view", "f8"),  # frames in view in which it was missed since
        ("gap_bin", "i8"),
        ("in_view", "?"),
        ("detection_odds", "f8"),  # that it is detected in this frame
        ("features", "f8", (LOGISTIC_FEATURES,)),  # what those odds follow from
    ],
    align=True,
)


@kernel
def update_models(
    tracks: Records,
    histories: Records,
    predictions: Records,
    link_fits: Records,
    logistics: Records,
    boxes: Records,
    row_of: Ints,
    owner: Ints,
    features: Floats,
    number: int,
) -> None:
    """Update the regressions with a frame. In a crowd, each takes its turn with a share of it."""
    scratch, stride = np.empty(online.SCRATCH), 1 + min(len(row_of) // 40, number // 5)
    for i in range(len(histories)):
        track, history = tracks[i], histories[i]
        if not (track.serial and track.hits):
            continue
        due = (i + number) % stride == 0
        if history.in_view and due:
            online.update_logistic(
                logistics[DETECTION], history.features, track.match >= 0, scratch
            )
        if track.match >= 0 and (due or history.gap_bin or track.hits < 3):
            box = boxes[row_of[track.match]]
            online.update(
                link_fits[POSITION, history.gap_bin],
                predictions[i, POSITION],
                box.centre - history.centre,
                scratch,
            )
            change = box.shape - history.shape
            online.update(link_fits[SHAPE, history.gap_bin], predictions[i, SHAPE], change, scratch)
    for j in range(number % stride, len(row_of) if number > 1 else 0, stride):
        if owner[j] >= 0:
            online.update_logistic(
                logistics[BIRTH], features[j], tracks[owner[j]].hits == 0, scratch
            )


@kernel
def update_histories(
    tracks: Records,
    histories: Records,
    predictions: Records,
    boxes: Records,
    row_of: Ints,
    score_penalties: Floats,
    ticks: float,
) -> None:
    """Add each track's match, or its miss, to its history."""
    slots = np.empty(len(boxes), np.int64)
    for row in range(len(boxes)):
        slots[row] = -1
    for i in range(len(histories)):
        track, history = tracks[i], histories[i]
        if track.serial and track.match >= 0:
            box, hits = boxes[row_of[track.match]], track.hits
            if hits:
                slots[row_of[track.match]] = i
                _update_averages(
                    history,
                    box,
                    hits,
                    max(track.unseen + ticks, 0.25),
                    predictions[i, POSITION].expected,
                )
            else:
                history.velocity_1 = history.velocity_3 = history.velocity_10 = (
                    history.shape_noise
                ) = 0j
                history.recent_shape = history.mean_shape = box.shape
                history.acceleration = history.score_penalty = history.evidence = 0.0
            history.score_penalty += (score_penalties[track.match] - history.score_penalty) * max(
                1 / (hits + 1), 0.3
            )
            history.evidence = max(
                history.evidence + _EVIDENCE_PER_HIT - score_penalties[track.match] - box.max_iou,
                0.0,
            )
            track.confirm_now |= history.evidence > _CONFIRMING_EVIDENCE
            history.centre = box.centre
            history.shape = box.shape
            history.size = box.size
            history.elongation = box.elongation
            history.outward = box.outward
            history.occlusion = box.occlusion
            history.max_iou = box.max_iou
            history.camera_move, history.rotation, history.missed_in_view = 0j, 1 + 0j, 0.0
        elif track.serial:
            history.missed_in_view += history.in_view
            track.leaving |= history.missed_in_view > (
                _PATIENCE * (track.hits + 1) if track.id > 0 else 1
            )
    for i in range(len(histories)):
        if tracks[i].serial and tracks[i].match >= 0:
            total, count = 0j, 0.5
            for k in range(NEIGHBOURS):
                near = boxes[row_of[tracks[i].match]].neighbours[k]
                if near >= 0 and slots[near] >= 0:
                    total, count = total + histories[slots[near]].velocity_3, count + 1
            histories[i].flow = total * (1 / count)


@kernel
def _update_averages(
    history: Record, box: Record, hits: int, ticks: float, expected: complex
) -> None:
    step, change = box.centre - history.centre, box.shape - history.shape
    rate_3, rate_10 = max(1 / hits, 1 - 0.65**ticks), max(1 / hits, 1 - 0.88**ticks)
    history.velocity_1 = step * (1 / ticks)
    history.velocity_3 += (history.velocity_1 - history.velocity_3) * rate_3
    history.velocity_10 += (history.velocity_1 - history.velocity_10) * rate_10
    history.recent_shape += (box.shape - history.recent_shape) * max(1 / (hits + 1), 0.4)
    history.mean_shape += (box.shape - history.mean_shape) * max(1 / (hits + 1), 0.08)
    rate = max(1 / hits, 0.2)
    history.acceleration += (norm2(step - expected) / ticks - history.acceleration) * rate
    shape_noise = complex(change.real**2, change.imag**2) * (1 / math.sqrt(ticks))
    history.shape_noise += (shape_noise - history.shape_noise) * rate
