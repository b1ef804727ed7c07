"""Sums up what each track has shown near its tail or its head."""

import math

import numpy as np

from phenomot.data.arrays import Ints
from phenomot.matching.jit import fast_kernel, inline
from phenomot.tracking.auto.records import BY_REVIEWER, END, NEIGHBOURS, Record, Records
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.warps import between, carry, outside, square

TAIL, HEAD = 1, -1
LONGEST_MEMORY, _NEAR = 40, 10  # rows
_SCOUTS, _CACHED = 32, 50_000  # tracks that are fetched together, in a scene of more rows than this
_WILD = 100  # sizes a tick: a doubtful shared motion, multiplied out over a long gap, can give any


def sum_up(scene: Scene, rows: Ints, side: int, memory: Ints | None = None) -> Records:
    """Return an END for each of `rows`, as the TAIL of the rows before it or HEAD of those after.

    `memory` limits how many rows each may see; at 0 it does not see its neighbours either.
    """
    ends = np.zeros(len(rows), END)
    if memory is None:
        memory = np.full(len(rows), LONGEST_MEMORY)
    _sum_up(scene.rows, scene.frames, rows, side, memory, ends)
    return ends


@fast_kernel
def _sum_up(
    rows: Records, frames: Records, chosen: Ints, side: int, memory: Ints, ends: Records
) -> None:
    scouts = np.empty(_SCOUTS, np.int64)
    for n in range(len(chosen)):
        if n % _SCOUTS == 0 and len(rows) > _CACHED:
            _fetch(rows, chosen[n : n + _SCOUTS], side, scouts)
        end, row = ends[n], rows[chosen[n]]
        end.row = chosen[n]
        _look_near(rows, frames, side, memory[n], end)
        _look_far(rows, frames, side, memory[n], end)
        if memory[n]:
            end.flow = row.flow_next if side == TAIL else row.flow_last
            end.flow_known = row.flow_known[0 if side == TAIL else 1]
        frame = frames[row.frame]
        beyond = min(max(row.frame + side, frame.opening), frame.closing)
        heading = carry(between(frames, row.frame, beyond), row.at) + side * end.medium
        end.outside = outside(heading, frame.low, frame.high) / row.size


@inline
def _fetch(rows: Records, starts: Ints, side: int, scouts: Ints) -> None:
    """Bring some tracks' rows into cache. Walked side by side, their waits for memory overlap."""
    for k in range(len(starts)):
        scouts[k] = starts[k]
    for _ in range(LONGEST_MEMORY):
        walking = False
        for k in range(len(starts)):
            if scouts[k] >= 0:
                row, walking = rows[scouts[k]], True
                scouts[k] = row.last if side == TAIL else row.next
        if not walking:
            break


@inline
def _look_near(rows: Records, frames: Records, side: int, memory: int, end: Record) -> None:
    """Write the velocities and the unsteadiness of the nearest rows."""
    row = other = rows[end.row]
    flicker, shake, velocity, move, span, steps = 0j, 0.0, 0j, 0j, 0.0, 0
    spin = 1 + 0j
    while steps < min(memory - 1, _NEAR) and (i := other.last if side == TAIL else other.next) >= 0:
        nearer, other, steps = other, rows[i], steps + 1
        elapsed = frames[nearer.frame].tick - frames[other.frame].tick
        step = nearer.at - other.at
        if frames[row.frame].moves != frames[other.frame].moves:
            warp = between(frames, other.frame, nearer.frame)
            # A velocity that was seen before the pot turned has turned with it.
            step, spin = (nearer.at - carry(warp, other.at)) * spin, spin * warp[0]
        # A reviewer may join across a leap, which says nothing about the next step.
        given = (nearer if side == TAIL else other).fixed == BY_REVIEWER
        step = 0j if given and square(step) > (2 * row.size * elapsed) ** 2 else step
        shake += square(step * (1 / elapsed) - velocity) if steps > 1 else 0.0
        velocity, move, span = step * (1 / elapsed), move + step, span + elapsed
        change = nearer.shape - other.shape
        flicker += complex(change.real**2, change.imag**2)
        end.slow = move * (1 / span)
        if steps <= 3:
            end.medium, end.trend = end.slow, (row.shape - other.shape) * (1 / span)
        if steps == 1:
            end.quick = end.slow
    end.lead, end.lead_ticks = move * side, abs(span)
    end.shake, end.flicker = shake / max(steps - 1, 1), flicker * (1 / max(steps, 1))


@inline
def _look_far(rows: Records, frames: Records, side: int, memory: int, end: Record) -> None:
    """Write what takes a long history to see. `_look_near` comes first."""
    row = other = rows[end.row]
    doubt, weak, twin, count = row.doubt + 0.0, row.weak + 0.0, row.twin + 0.0, 1
    shapes, spread, course = 0j, 0.0, 0j
    while count < memory and (i := other.last if side == TAIL else other.next) >= 0:
        other, count = rows[i], count + 1
        shapes += other.shape - row.shape
        spread += (other.shape.real - row.shape.real) ** 2
        doubt, weak, twin = doubt + other.doubt, weak + other.weak, twin + other.twin
        if square(course) < 0.25 * row.size**2:
            course = (row.at - other.at) * side
        if count <= 3:
            end.recent = shapes * (1 / count)
    end.count, end.lasting = count, shapes * (1 / count)
    end.doubt, end.weak, end.twin = doubt / count, weak / count, twin / count
    end.stature = end.lasting.real + math.sqrt(max(spread / count - end.lasting.real**2, 0.0))
    end.missed = 1 - count / (abs(row.frame - other.frame) + 1)
    end.course = course if frames[other.frame].moves == frames[row.frame].moves else end.lead
    end.remote = end.slow
    if count > _NEAR + 3:
        whole = (row.at - carry(between(frames, other.frame, row.frame), other.at)) * side
        ticks = abs(frames[row.frame].tick - frames[other.frame].tick)
        remote = (whole - end.lead) * (1 / (ticks - end.lead_ticks))
        if square(remote) < (_WILD * row.size) ** 2:
            end.remote = remote


@fast_kernel
def feel_the_flow(rows: Records, frames: Records) -> None:
    """Give each row the velocity of its linked neighbours, which may predict its own."""
    velocities = np.zeros((len(rows), 2), np.complex128)
    for i in range(len(rows)):
        row = rows[i]
        if row.next >= 0:
            later = rows[row.next]
            step = later.at - carry(between(frames, row.frame, later.frame), row.at)
            velocities[i, 0] = step * (1 / (frames[later.frame].tick - frames[row.frame].tick))
            velocities[row.next, 1] = velocities[i, 0]
    for row in rows:
        flow_next, flow_last, weight_next, weight_last = 0j, 0j, 0.0, 0.0
        reach = 0.5 / frames[row.frame].density
        for k in range(NEIGHBOURS):
            j = row.near[k]
            if j >= 0:
                weight = 1 / (0.3 + square(rows[j].at - row.at) / reach)
                flow_next += weight * velocities[j, 0]
                flow_last += weight * velocities[j, 1]
                weight_next += weight * (rows[j].next >= 0)
                weight_last += weight * (rows[j].last >= 0)
        row.flow_next = flow_next * (1 / (weight_next + 0.5))
        row.flow_last = flow_last * (1 / (weight_last + 0.5))
        row.flow_known[0] = weight_next / (weight_next + 0.5)
        row.flow_known[1] = weight_last / (weight_last + 0.5)
