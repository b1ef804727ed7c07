"""Finds, for each tail, the few heads that might continue it."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import inline, kernel
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.records import EDGE, Record, Records
from phenomot.tracking.auto.scene import Limit, Scene
from phenomot.tracking.auto.warps import carry, into, outside, square

_FAR_BEHIND = 0.003
_PAUSE = 3  # empty frames in a row
_LONGEST_ABSENCE = 3000  # frames out of view, for a camera that comes back


def find_candidates(
    scene: Scene, model: Model, tails: Records, heads: Records, horizon: int, most: int
) -> Records:
    """Return EDGE records, by tail: up to `most` each, within `horizon` frames in view.

    `heads` must be in the order of their rows.
    """
    edges = np.empty(len(tails) * (most + 1), EDGE)
    limits = horizon, most, float(model.pace), scene.limit
    count = _search(scene.rows, scene.frames, tails, heads, model.miss_tables[0], limits, edges)
    return edges[:count]


@inline
def reach(end: Record, horizon: int) -> int:
    """Return how many frames an end looks across. A short track cannot aim far."""
    return int(min(horizon, 10 + 20 * end.count))


@kernel
def _search(
    rows: Records,
    frames: Records,
    tails: Records,
    heads: Records,
    miss_chances: Floats,
    limits: tuple[int, int, float, Limit],
    edges: Records,
) -> int:
    horizon, most, pace, fastest = limits
    firsts = np.zeros(len(frames) + 1, np.int64)  # of each frame's heads
    places = np.empty(len(heads), np.complex128)  # side by side, for the sweep
    for h in range(len(heads)):
        firsts[rows[heads[h].row].frame + 1] += 1
        places[h] = rows[heads[h].row].at
    for t in range(len(frames)):
        firsts[t + 1] += firsts[t]
    merits, count = np.empty(most), 0
    for n in range(len(tails)):
        tail = tails[n]
        a = rows[tail.row]
        start = frames[a.frame]
        at, velocity, travel, held, misses = a.at, tail.medium, 0.0, 0, 0
        astray, gone, blank = 0.0, -1.0, 0
        if tail.count == 1:
            velocity = tail.flow
        sensed, farthest = a.sensed, reach(tail, horizon)
        if a.next >= 0:
            farthest = min(farthest, 2 * (rows[a.next].frame - a.frame) + 6)
        # Where one candidate is almost sure to be right, those far behind it need no pricing.
        share, least = _FAR_BEHIND if horizon == 1 or a.next >= 0 else 0.0, 0.0
        for t in range(a.frame + 1, min(start.closing, a.frame + _LONGEST_ABSENCE) + 1):
            frame = frames[t]
            ticks = frame.tick - start.tick
            moved = carry(into(frame), at)
            moved = a.at + a.shift if sensed and t == a.frame + 1 else moved
            stride = math.sqrt(square(moved - at))
            travel, astray = travel + stride, astray + stride * (gone > 0)
            at, velocity = moved, velocity * frame.turn
            ahead = 0j if sensed else velocity * (0.7 * ticks / (1 + ticks / 30))
            width = (
                (pace + 0.01) * ticks * a.size * start.unit + square(ahead) + (0.1 * travel) ** 2
            )
            chance = miss_chances[min(misses, len(miss_chances) - 1)] / width
            if chance < least:
                break
            aim, limit = at + ahead, chance * chance * width * width * width
            low, high = firsts[t], firsts[t + 1]
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if places[middle].real < aim.real else (low, middle)
            for side in (-1, 1):
                h = low if side == 1 else low - 1
                while firsts[t] <= h < firsts[t + 1]:
                    away = places[h] - aim
                    far = width + away.real**2
                    if least * least * far * far * far > limit:
                        break
                    far += away.imag**2
                    if least * least * far * far * far > limit:
                        h += side
                        continue
                    far /= width
                    b = rows[heads[h].row]
                    unlike = 1 + 8 * (b.shape.real - a.shape.real) ** 2
                    merit = chance / (far * math.sqrt(far) * unlike)
                    # With so few objects in view, the shared motion may be their own.
                    moved_by = square(b.at - (at if start.stop - start.first > 2 else a.at))
                    if merit > least and allowed(a, b, moved_by, ticks, fastest):
                        held = min(held + 1, most)
                        k = held - 1
                        while k and merits[k - 1] < merit:
                            merits[k] = merits[k - 1]
                            _note(edges[count + k], edges[count + k - 1])
                            k -= 1
                        edge = edges[count + k]
                        merits[k], edge.head, edge.misses, edge.astray = merit, h, misses, astray
                        least = max(merits[0] * share, merits[most - 1] if held == most else 0.0)
                    h += side
            gone = outside(at, frame.low, frame.high)
            # What comes back into view may do so a little later than it is due.
            in_view = gone < -0.1 * astray or frame.moves == start.moves
            # When nothing at all is seen for long, that is one pause, and not a miss of each.
            blank = blank + 1 if frame.first == frame.stop else 0
            misses += in_view and blank <= _PAUSE
            misses = max(misses - _PAUSE, 0) if blank == _PAUSE + 1 else misses
            if misses >= farthest or (t - a.frame >= horizon and horizon < 30):
                break
        if a.next >= 0:
            held = _add_standing(rows, heads, firsts, a, edges[count:], held)
        for k in range(held):
            edges[count + k].tail = n
        count += held
    return count


@inline
def _note(edge: Record, other: Record) -> None:
    edge.head, edge.misses, edge.astray = other.head, other.misses, other.astray


@inline
def _add_standing(
    rows: Records, heads: Records, firsts: Ints, a: Record, edges: Records, held: int
) -> int:
    """Make sure that a tail's present link is among its `held` edges, and return their number."""
    for k in range(held):
        if heads[edges[k].head].row == a.next:
            return held
    h = firsts[rows[a.next].frame]
    while heads[h].row != a.next:
        h += 1
    edges[held].head, edges[held].misses = h, rows[a.next].frame - a.frame - 1
    edges[held].astray = 0
    return held + 1


@inline
def allowed(a: Record, b: Record, squared_move: float, ticks: float, limit: Limit) -> bool:
    """Say whether regions and the top speed let `b` follow `a`."""
    if a.group != b.group and min(a.group, b.group) >= 0:
        return False
    longest_move = max(limit[0] * ticks, limit[1])
    return squared_move <= longest_move**2 and not (a.exit and b.frame > a.frame + 1)
