"""Finds the motion that all objects share, from the boxes: a moving camera or a turned pot.

Each pair of frames offers a few candidates: no motion, the last motion again, shifts voted for by
pairs of like boxes, turns, and whatever pixels suggest. The smoothest well-supported path wins.
"""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import inline, kernel
from phenomot.tracking.auto.records import MOVED, STILL, TURNED, Record, Records
from phenomot.tracking.auto.registration import FIELD, ceiling, compare_shapes, refine
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.warps import square

_HUGE = 1e100  # stands for infinity, which the compiled parts may not meet
_PROBES = 24
_SEEDS, _MATES = 10, 3  # probes that vote, and votes for each
_ANGLES = 36
_MOST_TURNING = 40  # more boxes than this are not one pot
_SLOTS = 6  # candidates per frame: still, turned, and four moves
_EXPLAINED = 0.6  # share of matched boxes at which the search is spared
_SAME = 0.25  # squared distance, in sizes, within which two shifts are one candidate
_PLAIN = 2.0  # evidence per probe from which a move needs no more votes
_SEEN_TURN = 3.0  # log odds for a turn that pixels show
_BUMP = 1e-4  # chance of a jump far beyond any that calibration saw
_CHANGE = math.log(0.02)  # of starting or ceasing to move


def find_shared_motion(scene: Scene, noise: Records) -> None:
    """Write each frame's shared motion into the scene."""
    frames = scene.frames
    fields = np.zeros((len(frames), _SLOTS), FIELD)
    fields["evidence"][:, 1:] = fields["total"][:, 1:] = -_HUGE
    alike = np.empty((2, _PROBES, int((frames["stop"] - frames["first"]).max())))
    noises = noise.repeat(2)  # as it usually is, and for the frame at hand
    _propose(scene.rows, frames, scene.guesses, noises, alike, fields, np.zeros(2, FIELD))
    _choose(frames, fields)


@kernel
def _propose(
    rows: Records,
    frames: Records,
    guesses: Floats,
    noises: Records,
    alike: Floats,
    fields: Records,
    scratch: Records,
) -> None:
    """Fill (T, slots) `fields` with the candidates of each frame, and the paths to them."""
    noise, trial, last = noises[1], scratch[0], scratch[1]
    for t in range(1, len(frames)):
        frame, before, slots = frames[t], frames[t - 1], fields[t]
        if frame.opening == t:
            _extend_paths(frames, t, noise, fields)
            _set(last, 0j, 0j, 0j)
            continue
        count, probes = before.stop - before.first, _probes(rows, before)
        elapsed = frame.tick - before.tick
        _set(trial, last.shift * elapsed, last.along_x * elapsed, last.along_y * elapsed)
        loose = _leeway(trial.shift, frame)
        _stretch(noises[0], max(elapsed, 1.0), noise)
        if not count or frame.stop == frame.first:
            trial.evidence = math.log(2 * math.pi * loose) - noise.wary
            _offer(slots, trial, frame)
            _extend_paths(frames, t, noise, fields)
            continue
        compare_shapes(rows, probes, frame, noise, alike)
        given = (rows, probes, frame, noise, alike[0])
        refine(slots[0], (0.0, 0.0), noise.raw_step * elapsed, 0, *given)
        if not noise.wary or slots[0].matched < _EXPLAINED:
            _try_move(slots, trial, loose, len(probes) // 2, *given)
        blind = True
        for guess in guesses[t]:
            if not math.isnan(guess[0, 0]):
                blind = False
                _try_guess(slots, trial, guess, rows, probes, frame, noise, alike)
        enough = _EXPLAINED * min(1.15 - noise.miss, 1.0)
        if max(slots[0].matched, slots[2].matched) < enough or len(probes) < 4:
            _vote(slots, trial, last.shift * elapsed, *given)
        explained = max(slots[0].matched, slots[2].matched) >= enough
        # A few leaves may match by chance after a turn; a dozen do not.
        settled = slots[0].matched > 0.95 or (explained and count >= 12)
        if blind and not settled and 1 < count <= _MOST_TURNING and noise.turns > 0.01:
            _try_turns(slots, trial, before, rows, probes, frame, noise, alike[1])
        # The next frame tries the move of the best path, which on a trellis is not the best match.
        leader = _extend_paths(frames, t, noise, fields)
        if leader >= 2:
            best, rate = slots[leader], 1 / elapsed
            _set(last, best.shift * rate, best.along_x * rate * 0.8, best.along_y * rate * 0.8)
        else:
            _set(last, 0j, 0j, 0j)


@inline
def _stretch(usual: Record, ticks: float, noise: Record) -> None:
    """Expect more growth after a weekend, or a spiral of leaves would seem to have turned."""
    noise.growth, noise.catch_up = usual.growth * ticks, usual.catch_up * ticks
    noise.drift, noise.size = usual.drift * ticks, usual.size * ticks**2


@kernel
def _probes(rows: Records, frame: Record) -> Ints:
    """Return the rows that speak for a frame. Weak ones seldom find their like, so few do."""
    strong = 0
    for i in range(frame.first, frame.stop):
        strong += not rows[i].waiting
    probes, count = np.empty(frame.stop - frame.first, np.int64), 0
    for i in range(frame.first, frame.stop):
        probes[count] = i
        count += strong < _PROBES // 2 or not rows[i].waiting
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
def _leeway(shift: complex, frame: Record) -> float:
    """Return the variance of the change in shift from one frame to the next."""
    return float(0.04 * square(shift) + 0.01 * frame.unit**2)


@inline
def _prior(shift: complex, last: complex, frame: Record, noise: Record) -> float:
    """Return the log density of a shift, given the one before: usually like it, at times not."""
    near, far = _leeway(last, frame), 0.1 * frame.spread**2 + 4 * frame.unit**2
    change = square(shift - last)
    density = 0.85 / near / (1 + change / (2 * near)) ** 2
    jolt = min(noise.jolt * frame.unit**2, far)
    density += (
        0.15 / jolt / (1 + change / (4 * jolt)) ** 3 + _BUMP / far / (1 + change / (2 * far)) ** 2
    )
    return math.log(density / (2 * math.pi))


@inline
def _offer(slots: Records, trial: Record, frame: Record) -> None:
    """Keep `trial` among a frame's moves, best first, unless a better one is much the same."""
    place = _SLOTS - 1
    for k in range(2, _SLOTS - 1):
        if square(slots[k].shift - trial.shift) < _SAME * frame.unit**2:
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
    loose: float,
    start: int,
    rows: Records,
    probes: Ints,
    frame: Record,
    noise: Record,
    alike: Floats,
) -> None:
    """Refine `trial` and offer it, with its evidence restated for a flat prior on the shift."""
    # Depth and perspective bend the field in proportion to the shift.
    slopes = 0.04 * square(trial.shift) + 1e-4 * frame.spread**2
    slopes += 0.1 * (square(trial.along_x) + square(trial.along_y))
    refine(trial, (loose, slopes), noise.step, start, rows, probes, frame, noise, alike)
    trial.evidence += math.log(2 * math.pi * loose) - noise.wary * len(probes)
    squeeze = (square(trial.along_x) + square(trial.along_y)) / frame.spread**2
    if squeeze < 0.5:
        _offer(slots, trial, frame)


@inline
def _vote(
    slots: Records,
    trial: Record,
    last: complex,
    rows: Records,
    probes: Ints,
    frame: Record,
    noise: Record,
    alike: Floats,
) -> None:
    """Try the shifts that take some boxes onto the boxes most like them."""
    seeds = min(len(probes), _SEEDS)
    for s in range(seeds):
        p = (2 * s + 1) * len(probes) // (2 * seeds)
        row, tried = rows[probes[p]], _HUGE
        reach = frame.spread**2 + square(last)
        for _ in range(_MATES):
            best, mate = 0.0, -1
            for j in range(frame.first, frame.stop):
                odds = alike[p, j - frame.first] / (reach + 9 * square(rows[j].at - row.at - last))
                if best < odds < tried:
                    best, mate = odds, j
            if mate >= 0:
                tried = best
                _set(trial, rows[mate].at - row.at, 0j, 0j)
                loose = noise.step * row.size * frame.unit + noise.parallax * square(trial.shift)
                known = slots[2].evidence > _PLAIN * len(probes) and len(probes) >= _SEEDS
                if not known or square(trial.shift - slots[2].shift) > _SAME * frame.unit**2:
                    _try_move(slots, trial, loose, p, rows, probes, frame, noise, alike)


@inline
def _try_turns(
    slots: Records,
    trial: Record,
    before: Record,
    rows: Records,
    probes: Ints,
    frame: Record,
    noise: Record,
    alike: Floats,
) -> None:
    """Try turns about the middle of the view, and about the middle of the objects."""
    # A turn is of use only if it beats standing still, and most are soon seen not to.
    spare = math.log(noise.turns / _ANGLES) - slots[0].evidence
    for p in range(len(probes)):
        spare += ceiling(rows[probes[p]], frame, noise, alike[p])
    if spare < 0:
        return
    centres = (_centre(rows, before), _centre(rows, frame))
    view = (frame.low + frame.high) * 0.5
    for k in range(1, _ANGLES):
        angle = 2 * math.pi * k / _ANGLES
        turn = complex(math.cos(angle), math.sin(angle))
        for start, end, loose, share in (
            (view, view, 0.002, 1 - noise.off_centre),
            (centres[0], centres[1], 0.04, noise.off_centre),
        ):
            shift = end + turn * (frame.middle - start) - frame.middle
            _set(trial, shift, (turn - 1) * frame.spread, 1j * (turn - 1) * frame.spread)
            slack = (loose * frame.unit**2, 0.003 * frame.spread**2)
            refine(trial, slack, noise.step, 0, rows, probes, frame, noise, alike, spare)
            trial.evidence += math.log(share * noise.turns / _ANGLES)
            trial.kind = TURNED
            if trial.evidence > slots[1].evidence:
                _copy(trial, slots[1])


@inline
def _centre(rows: Records, frame: Record) -> complex:
    total = 0j
    for j in range(frame.first, frame.stop):
        total += rows[j].at
    return complex(total * (1 / (frame.stop - frame.first)))


@inline
def _try_guess(
    slots: Records,
    trial: Record,
    guess: Floats,
    rows: Records,
    probes: Ints,
    frame: Record,
    noise: Record,
    alike: Floats,
) -> None:
    """Try a (2, 3) affine map that came from pixels. It is trusted more than a blind search."""
    along_x, along_y = complex(guess[0, 0] - 1, guess[1, 0]), complex(guess[0, 1], guess[1, 1] - 1)
    shift = along_x * frame.middle.real + along_y * frame.middle.imag
    shift += complex(guess[0, 2], guess[1, 2])
    _set(trial, shift, along_x * frame.spread, along_y * frame.spread)
    if square(shift) + square(trial.along_x) + square(trial.along_y) < 1e-3 * frame.unit**2:
        return
    if abs(guess[1, 0] - guess[0, 1]) < 0.3 and guess[0, 0] > 0:
        loose = 0.1 * _leeway(shift, frame)
        _try_move(slots, trial, loose, len(probes) // 2, rows, probes, frame, noise, alike[0])
        return
    slack = (0.002 * frame.unit**2, 1e-3 * frame.spread**2)
    refine(trial, slack, noise.step, 0, rows, probes, frame, noise, alike[1])
    # Where the boxes fit it about as well as no turn, as on a symmetric plant, the pixels decide.
    if trial.matched >= max(slots[0].matched - 0.3, _EXPLAINED):
        trial.evidence = max(trial.evidence, slots[0].evidence)
    trial.evidence += _SEEN_TURN
    trial.kind = TURNED
    if trial.evidence > slots[1].evidence:
        _copy(trial, slots[1])


@kernel
def _extend_paths(frames: Records, t: int, noise: Record, fields: Records) -> int:
    """Find the best path to each candidate of a frame (Viterbi), and return the best candidate."""
    frame, leader, lead = frames[t], 0, -_HUGE
    goes_on = frame.opening < t - 1
    pace = 1.0
    if goes_on:
        pace = (frame.tick - frames[t - 1].tick) / (frames[t - 1].tick - frames[t - 2].tick)
    for k in range(_SLOTS):
        field, best, came_from = fields[t, k], -_HUGE, 0
        for j in range(_SLOTS if field.evidence > -_HUGE else 0):
            total, last = fields[t - 1, j].total, fields[t - 1, j].shift * (pace if j >= 2 else 0.0)
            if total > best:
                total += _CHANGE if goes_on and (j < 2) != (k < 2) else 0.0
                if k >= 2:
                    total += _prior(field.shift, last, frame, noise)
                if total > best:
                    best, came_from = total, j
        field.total = (0.0 if frame.opening == t else best) + field.evidence
        field.came_from = came_from
        if field.total > lead:
            leader, lead = k, field.total
    return leader


@kernel
def _choose(frames: Records, fields: Records) -> None:
    """Follow the best path back, and write it into the frames."""
    k = 0
    for j in range(_SLOTS):
        k = j if fields[-1, j].total > fields[-1, k].total else k
    for t in range(len(frames) - 1, -1, -1):
        frame, field = frames[t], fields[t, k]
        frame.kind = STILL if k == 0 else field.kind
        frame.turn = 1 + (field.along_x - 1j * field.along_y) * (0.5 / frame.spread)
        frame.skew = (field.along_x + 1j * field.along_y) * (0.5 / frame.spread)
        frame.shift = field.shift - (frame.turn - 1) * frame.middle
        frame.shift -= frame.skew * frame.middle.conjugate()
        frame.tilt, k = 0j, field.came_from
    moves = 0
    for frame in frames:
        moves += frame.kind != STILL
        frame.moves = moves
