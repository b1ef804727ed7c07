"""Camera motion compensation from the boxes alone: hypothesise and test, then Viterbi.

"Camera motion" is whatever all objects share, so a conveyor or a turned pot counts too. Each pair
of frames has a few hypotheses: no motion, the last motion again, shifts voted for by pairs of like
boxes, rotations, and whatever pixels suggest. The smoothest well-supported path through them wins.
"""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import Record, Records, inline, kernel
from phenomot.matching.numerics import norm2
from phenomot.tracking.auto.motion.registration import (
    MOTION_FIELD,
    compare_shapes,
    evidence_bound,
    register,
)
from phenomot.tracking.auto.records import MOVED, STILL, TURNED
from phenomot.tracking.auto.scene import TrackingScene

_HUGE = 1e100  # stands for infinity, which the compiled parts may not meet
_PROBES = 24  # boxes of a frame that are registered; bounds the work in a crowd
_SEEDS, _VOTES = 10, 3  # probes that vote for a shift, and votes for each
_ANGLES = 36  # rotations that are tried; registration finds what lies between
_MAX_POT_BOXES = 40  # more boxes than this are not one pot
_SLOTS = 6  # hypotheses per frame: still, turned, and four moves
_EXPLAINED = 0.6  # share of matched boxes at which the search is spared
_SAME_SHIFT = 0.25  # squared distance, in sizes, within which two shifts are one hypothesis
_CLEAR_EVIDENCE = 2.0  # per probe, from which a move needs no more votes
_PIXEL_TURN_BONUS = 3.0  # log odds for a turn that pixels show
_BUMP_PROBABILITY = 1e-4  # of a jump far beyond any that calibration saw
_LOG_SWITCH = math.log(0.02)  # log probability of starting or ceasing to move


def estimate_camera_motion(scene: TrackingScene, noise: Records) -> None:
    """Write each frame's camera motion into the scene."""
    frames = scene.frames
    fields = np.zeros((len(frames), _SLOTS), MOTION_FIELD)
    fields["evidence"][:, 1:] = fields["total"][:, 1:] = -_HUGE
    shape_odds = np.empty((2, _PROBES, int((frames["stop"] - frames["first"]).max())))
    noises = noise.repeat(2)  # as it usually is, and for the frame at hand
    _propose(
        scene.rows,
        frames,
        scene.camera_hints,
        noises,
        shape_odds,
        fields,
        np.zeros(2, MOTION_FIELD),
    )
    _backtrack(frames, fields)


@kernel
def _propose(
    rows: Records,
    frames: Records,
    camera_hints: Floats,
    noises: Records,
    shape_odds: Floats,
    fields: Records,
    scratch: Records,
) -> None:
    """Fill (T, slots) `fields` with the hypotheses of each frame, and the paths to them."""
    noise, trial, previous = noises[1], scratch[0], scratch[1]
    for t in range(1, len(frames)):
        frame, before, slots = frames[t], frames[t - 1], fields[t]
        if frame.sequence_start == t:
            _extend_paths(frames, t, noise, fields)
            _set(previous, 0j, 0j, 0j)
            continue
        count, probes = before.stop - before.first, _probes(rows, before)
        elapsed = frame.tick - before.tick
        _set(
            trial, previous.shift * elapsed, previous.along_x * elapsed, previous.along_y * elapsed
        )
        shift_variance = _shift_variance(trial.shift, frame)
        _scale_noise(noises[0], max(elapsed, 1.0), noise)
        if not count or frame.stop == frame.first:
            trial.evidence = math.log(2 * math.pi * shift_variance) - noise.motion_penalty
            _keep_best(slots, trial, frame)
            _extend_paths(frames, t, noise, fields)
            continue
        compare_shapes(rows, probes, frame, noise, shape_odds)
        given = (rows, probes, frame, noise, shape_odds[0])
        register(slots[0], (0.0, 0.0), noise.raw_step * elapsed, 0, *given)
        if not noise.motion_penalty or slots[0].matched < _EXPLAINED:
            _try_move(slots, trial, shift_variance, len(probes) // 2, *given)
        no_hint = True
        for camera_hint in camera_hints[t]:
            if not math.isnan(camera_hint[0, 0]):
                no_hint = False
                _try_hint(slots, trial, camera_hint, rows, probes, frame, noise, shape_odds)
        enough = _EXPLAINED * min(1.15 - noise.miss_rate, 1.0)
        if max(slots[0].matched, slots[2].matched) < enough or len(probes) < 4:
            _vote(slots, trial, previous.shift * elapsed, *given)
        explained = max(slots[0].matched, slots[2].matched) >= enough
        # A few leaves may match by chance after a turn; a dozen do not.
        settled = slots[0].matched > 0.95 or (explained and count >= 12)
        if no_hint and not settled and 1 < count <= _MAX_POT_BOXES and noise.turn_rate > 0.01:
            _try_turns(slots, trial, before, rows, probes, frame, noise, shape_odds[1])
        # The next frame tries the move of the best path, which on a trellis is not the best match.
        leader = _extend_paths(frames, t, noise, fields)
        if leader >= 2:
            best, rate = slots[leader], 1 / elapsed
            _set(previous, best.shift * rate, best.along_x * rate * 0.8, best.along_y * rate * 0.8)
        else:
            _set(previous, 0j, 0j, 0j)


@inline
def _scale_noise(usual: Record, ticks: float, noise: Record) -> None:
    """Expect more growth after a weekend, or a spiral of leaves would seem to have turned."""
    noise.growth, noise.catch_up = usual.growth * ticks, usual.catch_up * ticks
    noise.drift, noise.size = usual.drift * ticks, usual.size * ticks**2


@kernel
def _probes(rows: Records, frame: Record) -> Ints:
    """Return the rows that speak for a frame. Low-score ones seldom find a match, so few do."""
    high_scores = 0
    for i in range(frame.first, frame.stop):
        high_scores += not rows[i].low_score
    probes, count = np.empty(frame.stop - frame.first, np.int64), 0
    for i in range(frame.first, frame.stop):
        probes[count] = i
        count += high_scores < _PROBES // 2 or not rows[i].low_score
    for p in range(min(count, _PROBES)):
        probes[p] = probes[p * count // min(count, _PROBES)]
    return probes[: min(count, _PROBES)]


@inline
def _set(field: Record, shift: complex, along_x: complex, along_y: complex) -> None:
    field.shift, field.along_x, field.along_y = shift, along_x, along_y
    field.kind, field.matched = MOVED, 0.0


@inline
def _copy(source: Record, target: Record) -> None:
    _set(target, source.shift, source.along_x, source.along_y)
    target.evidence, target.matched, target.kind = source.evidence, source.matched, source.kind


@inline
def _shift_variance(shift: complex, frame: Record) -> float:
    """Return the variance of the change in shift from one frame to the next."""
    return float(0.04 * norm2(shift) + 0.01 * frame.median_size**2)


@inline
def _prior(shift: complex, previous: complex, frame: Record, noise: Record) -> float:
    """Return the log density of a shift, given the one before: usually like it, at times not."""
    near = _shift_variance(previous, frame)
    far = 0.1 * frame.rms_radius**2 + 4 * frame.median_size**2
    change = norm2(shift - previous)
    density = 0.85 / near / (1 + change / (2 * near)) ** 2
    jump = min(noise.jump_variance * frame.median_size**2, far)
    density += (
        0.15 / jump / (1 + change / (4 * jump)) ** 3
        + _BUMP_PROBABILITY / far / (1 + change / (2 * far)) ** 2
    )
    return math.log(density / (2 * math.pi))


@inline
def _keep_best(slots: Records, trial: Record, frame: Record) -> None:
    """Keep `trial` among a frame's moves, best first, unless a better one is much the same."""
    place = _SLOTS - 1
    for k in range(2, _SLOTS - 1):
        if norm2(slots[k].shift - trial.shift) < _SAME_SHIFT * frame.median_size**2:
            place = k
            break
    if trial.evidence <= slots[place].evidence:
        return
    while place > 2 and slots[place - 1].evidence < trial.evidence:
        _copy(slots[place - 1], slots[place])
        place -= 1
    _copy(trial, slots[place])


@inline
def _try_move(
    slots: Records,
    trial: Record,
    shift_variance: float,
    start: int,
    rows: Records,
    probes: Ints,
    frame: Record,
    noise: Record,
    shape_odds: Floats,
) -> None:
    """Register `trial` and keep it, with its evidence restated for a flat prior on the shift."""
    # Depth and perspective bend the field in proportion to the shift.
    slopes = 0.04 * norm2(trial.shift) + 1e-4 * frame.rms_radius**2
    slopes += 0.1 * (norm2(trial.along_x) + norm2(trial.along_y))
    register(
        trial, (shift_variance, slopes), noise.step, start, rows, probes, frame, noise, shape_odds
    )
    trial.evidence += math.log(2 * math.pi * shift_variance) - noise.motion_penalty * len(probes)
    squeeze = (norm2(trial.along_x) + norm2(trial.along_y)) / frame.rms_radius**2
    if squeeze < 0.5:
        _keep_best(slots, trial, frame)


@inline
def _vote(
    slots: Records,
    trial: Record,
    previous: complex,
    rows: Records,
    probes: Ints,
    frame: Record,
    noise: Record,
    shape_odds: Floats,
) -> None:
    """Try the shifts that take some boxes onto the boxes most like them."""
    seeds = min(len(probes), _SEEDS)
    for s in range(seeds):
        p = (2 * s + 1) * len(probes) // (2 * seeds)
        row, tried = rows[probes[p]], _HUGE
        reach = frame.rms_radius**2 + norm2(previous)
        for _ in range(_VOTES):
            best, match = 0.0, -1
            for j in range(frame.first, frame.stop):
                odds = shape_odds[p, j - frame.first] / (
                    reach + 9 * norm2(rows[j].centre - row.centre - previous)
                )
                if best < odds < tried:
                    best, match = odds, j
            if match >= 0:
                tried = best
                _set(trial, rows[match].centre - row.centre, 0j, 0j)
                shift_variance = noise.step * row.size * frame.median_size + noise.parallax * norm2(
                    trial.shift
                )
                known = slots[2].evidence > _CLEAR_EVIDENCE * len(probes) and len(probes) >= _SEEDS
                if (
                    not known
                    or norm2(trial.shift - slots[2].shift) > _SAME_SHIFT * frame.median_size**2
                ):
                    _try_move(
                        slots, trial, shift_variance, p, rows, probes, frame, noise, shape_odds
                    )


@inline
def _try_turns(
    slots: Records,
    trial: Record,
    before: Record,
    rows: Records,
    probes: Ints,
    frame: Record,
    noise: Record,
    shape_odds: Floats,
) -> None:
    """Try turns about the middle of the view, and about the middle of the objects."""
    # A turn is of use only if it beats standing still, and most are soon seen not to.
    margin = math.log(noise.turn_rate / _ANGLES) - slots[0].evidence
    for p in range(len(probes)):
        margin += evidence_bound(rows[probes[p]], frame, noise, shape_odds[p])
    if margin < 0:
        return
    centres = (_centre(rows, before), _centre(rows, frame))
    view = (frame.view_min + frame.view_max) * 0.5
    for k in range(1, _ANGLES):
        angle = 2 * math.pi * k / _ANGLES
        rotation = complex(math.cos(angle), math.sin(angle))
        for start, end, shift_variance, share in (
            (view, view, 0.002, 1 - noise.off_centre),
            (centres[0], centres[1], 0.04, noise.off_centre),
        ):
            shift = end + rotation * (frame.centroid - start) - frame.centroid
            _set(
                trial,
                shift,
                (rotation - 1) * frame.rms_radius,
                1j * (rotation - 1) * frame.rms_radius,
            )
            prior_variance = (shift_variance * frame.median_size**2, 0.003 * frame.rms_radius**2)
            register(
                trial, prior_variance, noise.step, 0, rows, probes, frame, noise, shape_odds, margin
            )
            trial.evidence += math.log(share * noise.turn_rate / _ANGLES)
            trial.kind = TURNED
            if trial.evidence > slots[1].evidence:
                _copy(trial, slots[1])


@inline
def _centre(rows: Records, frame: Record) -> complex:
    total = 0j
    for j in range(frame.first, frame.stop):
        total += rows[j].centre
    return complex(total * (1 / (frame.stop - frame.first)))


@inline
def _try_hint(
    slots: Records,
    trial: Record,
    camera_hint: Floats,
    rows: Records,
    probes: Ints,
    frame: Record,
    noise: Record,
    shape_odds: Floats,
) -> None:
    """Try a (2, 3) affine map that came from pixels. It is trusted more than a blind search."""
    along_x = complex(camera_hint[0, 0] - 1, camera_hint[1, 0])
    along_y = complex(camera_hint[0, 1], camera_hint[1, 1] - 1)
    shift = along_x * frame.centroid.real + along_y * frame.centroid.imag
    shift += complex(camera_hint[0, 2], camera_hint[1, 2])
    _set(trial, shift, along_x * frame.rms_radius, along_y * frame.rms_radius)
    if norm2(shift) + norm2(trial.along_x) + norm2(trial.along_y) < 1e-3 * frame.median_size**2:
        return
    if abs(camera_hint[1, 0] - camera_hint[0, 1]) < 0.3 and camera_hint[0, 0] > 0:
        shift_variance = 0.1 * _shift_variance(shift, frame)
        _try_move(
            slots,
            trial,
            shift_variance,
            len(probes) // 2,
            rows,
            probes,
            frame,
            noise,
            shape_odds[0],
        )
        return
    prior_variance = (0.002 * frame.median_size**2, 1e-3 * frame.rms_radius**2)
    register(trial, prior_variance, noise.step, 0, rows, probes, frame, noise, shape_odds[1])
    # Where the boxes fit it about as well as no turn, as on a symmetric plant, the pixels decide.
    if trial.matched >= max(slots[0].matched - 0.3, _EXPLAINED):
        trial.evidence = max(trial.evidence, slots[0].evidence)
    trial.evidence += _PIXEL_TURN_BONUS
    trial.kind = TURNED
    if trial.evidence > slots[1].evidence:
        _copy(trial, slots[1])


@kernel
def _extend_paths(frames: Records, t: int, noise: Record, fields: Records) -> int:
    """Find the best path to each hypothesis of a frame (Viterbi), and return the best one."""
    frame, leader, lead = frames[t], 0, -_HUGE
    goes_on = frame.sequence_start < t - 1
    time_ratio = 1.0
    if goes_on:
        time_ratio = (frame.tick - frames[t - 1].tick) / (frames[t - 1].tick - frames[t - 2].tick)
    for k in range(_SLOTS):
        field, best, came_from = fields[t, k], -_HUGE, 0
        for j in range(_SLOTS if field.evidence > -_HUGE else 0):
            total = fields[t - 1, j].total
            previous = fields[t - 1, j].shift * (time_ratio if j >= 2 else 0.0)
            if total > best:
                total += _LOG_SWITCH if goes_on and (j < 2) != (k < 2) else 0.0
                if k >= 2:
                    total += _prior(field.shift, previous, frame, noise)
                if total > best:
                    best, came_from = total, j
        field.total = (0.0 if frame.sequence_start == t else best) + field.evidence
        field.came_from = came_from
        if field.total > lead:
            leader, lead = k, field.total
    return leader


@kernel
def _backtrack(frames: Records, fields: Records) -> None:
    """Follow the best path back, and write it into the frames."""
    k = 0
    for j in range(_SLOTS):
        k = j if fields[-1, j].total > fields[-1, k].total else k
    for t in range(len(frames) - 1, -1, -1):
        frame, field = frames[t], fields[t, k]
        frame.kind = STILL if k == 0 else field.kind
        frame.rotation = 1 + (field.along_x - 1j * field.along_y) * (0.5 / frame.rms_radius)
        frame.shear = (field.along_x + 1j * field.along_y) * (0.5 / frame.rms_radius)
        frame.shift = field.shift - (frame.rotation - 1) * frame.centroid
        frame.shift -= frame.shear * frame.centroid.conjugate()
        frame.perspective, k = 0j, field.came_from
    moves = 0
    for frame in frames:
        moves += frame.kind != STILL
        frame.motion_count = moves
