"""Gating: the few heads that might continue each tail, by a sweep around its prediction."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import Record, Records, inline, kernel
from phenomot.matching.numerics import norm2
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.motion.homography import edge_distance, motion_into, warp_point
from phenomot.tracking.auto.records import EDGE
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.gates import SpeedLimit, exit_gate, group_gate, speed_gate

_MIN_MERIT_SHARE = 0.003  # of the best candidate's merit, below which one is not costed
_PAUSE = 3  # empty frames in a row, beyond which the recording has paused
_GLIMPSE, _PAUSE_PER_ROW = 10, 25  # a tracklet of fewer rows waits out so many frames for each
_LONGEST_ABSENCE = 3000  # frames out of view, for a camera that comes back


def find_candidates(
    scene: TrackingScene, model: SceneModel, tails: Records, heads: Records, horizon: int, most: int
) -> Records:
    """Return EDGE records, by tail: up to `most` each, within `horizon` frames in view.

    `heads` must be in the order of their rows.
    """
    edges = np.empty(len(tails) * (most + 1), EDGE)
    limits = horizon, most, float(model.usual_step), scene.speed_limit
    count = _search(scene.rows, scene.frames, tails, heads, model.miss_tables[0], limits, edges)
    return edges[:count]


@inline
def search_horizon(end: Record, horizon: int) -> int:
    """Return how many frames an end looks across. A short tracklet cannot aim far."""
    return int(min(horizon, 10 + 20 * end.count))


@kernel
def _search(
    rows: Records,
    frames: Records,
    tails: Records,
    heads: Records,
    miss_probabilities: Floats,
    limits: tuple[int, int, float, SpeedLimit],
    edges: Records,
) -> int:
    horizon, most, usual_step, speed_limit = limits
    firsts = np.zeros(len(frames) + 1, np.int64)  # of each frame's heads
    centres = np.empty(len(heads), np.complex128)  # side by side, for the sweep
    for h in range(len(heads)):
        firsts[rows[heads[h].row].frame + 1] += 1
        centres[h] = rows[heads[h].row].centre
    for t in range(len(frames)):
        firsts[t + 1] += firsts[t]
    merits, count = np.empty(most), 0
    for n in range(len(tails)):
        tail = tails[n]
        a = rows[tail.row]
        start = frames[a.frame]
        centre, velocity, travel, n_kept, misses = a.centre, tail.velocity_3, 0.0, 0, 0
        unseen_travel, past_edge, empty_frames = 0.0, -1.0, 0
        if tail.count == 1:
            velocity = tail.flow
        has_odometry, farthest = a.has_odometry, search_horizon(tail, horizon)
        if a.next >= 0:
            farthest = min(farthest, 2 * (rows[a.next].frame - a.frame) + 6)
        # Where one candidate is almost sure to be right, those far behind it need no costing.
        share, least = _MIN_MERIT_SHARE if horizon == 1 or a.next >= 0 else 0.0, 0.0
        for t in range(a.frame + 1, min(start.sequence_end, a.frame + _LONGEST_ABSENCE) + 1):
            frame = frames[t]
            ticks = frame.tick - start.tick
            moved = warp_point(motion_into(frame), centre)
            moved = a.centre + a.odometry if has_odometry and t == a.frame + 1 else moved
            stride = math.sqrt(norm2(moved - centre))
            travel, unseen_travel = travel + stride, unseen_travel + stride * (past_edge > 0)
            centre, velocity = moved, velocity * frame.rotation
            ahead = 0j if has_odometry else velocity * (0.7 * ticks / (1 + ticks / 30))
            variance = (
                (usual_step + 0.01) * ticks * a.size * start.median_size
                + norm2(ahead)
                + (0.1 * travel) ** 2
            )
            probability = miss_probabilities[min(misses, len(miss_probabilities) - 1)] / variance
            if probability < least:
                break
            predicted = centre + ahead
            limit = probability * probability * variance * variance * variance
            low, high = firsts[t], firsts[t + 1]
            while low < high:
                middle = (low + high) // 2
                low, high = (
                    (middle + 1, high) if centres[middle].real < predicted.real else (low, middle)
                )
            for side in (-1, 1):
                h = low if side == 1 else low - 1
                while firsts[t] <= h < firsts[t + 1]:
                    away = centres[h] - predicted
                    falloff = variance + away.real**2
                    if least * least * falloff * falloff * falloff > limit:
                        break
                    falloff += away.imag**2
                    if least * least * falloff * falloff * falloff > limit:
                        h += side
                        continue
                    falloff /= variance
                    b = rows[heads[h].row]
                    size_mismatch = 1 + 8 * (b.shape.real - a.shape.real) ** 2
                    merit = probability / (falloff * math.sqrt(falloff) * size_mismatch)
                    # With so few objects in view, the camera motion may be their own.
                    moved_by = norm2(
                        b.centre - (centre if start.stop - start.first > 2 else a.centre)
                    )
                    if merit > least and passes_gates(a, b, moved_by, ticks, speed_limit):
                        n_kept = min(n_kept + 1, most)
                        k = n_kept - 1
                        while k and merits[k - 1] < merit:
                            merits[k] = merits[k - 1]
                            _copy_edge(edges[count + k], edges[count + k - 1])
                            k -= 1
                        edge = edges[count + k]
                        merits[k] = merit
                        edge.head = h
                        edge.misses = misses
                        edge.unseen_travel = unseen_travel
                        least = max(merits[0] * share, merits[most - 1] if n_kept == most else 0.0)
                    h += side
            past_edge = edge_distance(centre, frame.view_min, frame.view_max)
            # What comes back into view may do so a little later than it is due.
            in_view = past_edge < -0.1 * unseen_travel or frame.motion_count == start.motion_count
            # When nothing at all is seen for long, that is one pause, and not a miss of each.
            empty_frames = empty_frames + 1 if frame.first == frame.stop else 0
            misses += in_view and empty_frames <= _PAUSE
            misses = max(misses - _PAUSE, 0) if empty_frames == _PAUSE + 1 else misses
            if tail.count < _GLIMPSE and empty_frames > _PAUSE_PER_ROW * tail.count:
                break
            if misses >= farthest or (t - a.frame >= horizon and horizon < 30):
                break
        if a.next >= 0:
            n_kept = _add_existing(rows, heads, firsts, a, edges[count:], n_kept)
        for k in range(n_kept):
            edges[count + k].tail = n
        count += n_kept
    return count


@inline
def _copy_edge(edge: Record, other: Record) -> None:
    edge.head, edge.misses, edge.unseen_travel = other.head, other.misses, other.unseen_travel


@inline
def _add_existing(
    rows: Records, heads: Records, firsts: Ints, a: Record, edges: Records, n_kept: int
) -> int:
    """Make sure that a tail's present link is among its `n_kept` edges, and return their number."""
    for k in range(n_kept):
        if heads[edges[k].head].row == a.next:
            return n_kept
    h = firsts[rows[a.next].frame]
    while heads[h].row != a.next:
        h += 1
    edges[n_kept].head, edges[n_kept].misses = h, rows[a.next].frame - a.frame - 1
    edges[n_kept].unseen_travel = 0
    return n_kept + 1


@inline
def passes_gates(
    a: Record, b: Record, squared_move: float, ticks: float, limit: SpeedLimit
) -> bool:
    """Say whether regions and the top speed let `b` follow `a`."""
    if not (group_gate(a.group, b.group) and exit_gate(a.exit, b.frame - a.frame)):
        return False
    return bool(speed_gate(squared_move, ticks, limit))
