"""Tracklets, as doubly linked lists of rows: label and cut them, and summarise their ends."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.row_groups import RowGroups
from phenomot.matching.jit import Record, Records, fast_kernel, inline, kernel
from phenomot.matching.numerics import norm2
from phenomot.tracking.auto.motion.homography import edge_distance, motion_between, warp_point
from phenomot.tracking.auto.records import BY_REVIEWER, TRACKLET_END
from phenomot.tracking.auto.scene import TrackingScene

TAIL, HEAD = 1, -1  # a tracklet's last row, and its first
LONGEST_MEMORY, _NEAR = 40, 10  # rows that an end sees in all, and for its velocities
_PREFETCHED, _CACHED_ROWS = 32, 50_000  # tracklets fetched together, in scenes of more rows
_MAX_SPEED = 100  # sizes a tick; a wrong camera motion, multiplied out over a gap, can give any


@kernel
def label_tracks(rows: Records) -> tuple[Ints, Ints, Ints]:
    """Return (N,) each row's track, -1 if it is dropped, and (K,) each track's head and tail.

    Tracks are numbered from 0, in the order in which they start.
    """
    labels = np.empty(len(rows), np.int64)
    heads, tails = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    count = 0
    for i in range(len(rows)):
        if rows[i].dropped:
            labels[i] = -1
            continue
        if rows[i].previous < 0:
            labels[i], heads[count] = count, i
            count += 1
        else:
            labels[i] = labels[rows[i].previous]
        tails[labels[i]] = i
    return labels, heads[:count], tails[:count]


@dataclass(frozen=True)
class Tracklets:
    """The kept tracks, taken apart at their long gaps into K pieces. The links stay as they are.

    Attributes:
        of_row: (N,) each row's piece; -1 if it is dropped.
        heads: (K,) first rows.
        tails: (K,) last rows.
        lengths: (K,) in rows.
        ranges: (K,) how far the whole track strays from its middle, in sizes (root mean square).
        rows_before: (N,) rows of the whole track up to each, itself included.
        rows_after: (N,) and from each on.
    """

    of_row: Ints
    heads: Ints
    tails: Ints
    lengths: Ints
    ranges: Floats
    rows_before: Ints
    rows_after: Ints

    @classmethod
    def of(cls, scene: TrackingScene, gap: int) -> Self:
        """Part the tracks wherever they miss `gap` frames or more, unless the link was given."""
        rows, labels = scene.rows, label_tracks(scene.rows)[0]
        by_track = RowGroups(labels, labels.max() + 1, labels >= 0)
        order, counts = by_track.order, np.diff(by_track.starts)
        track = labels[order]
        place = np.arange(len(order)) - by_track.starts[track]
        missed = np.diff(rows["frame"][order], prepend=0) - 1
        is_head = (place == 0) | ((missed >= gap) & (rows["pinned"][order] == 0))
        of_row, before, after = np.full((3, len(rows)), -1)
        of_row[order] = np.cumsum(is_head) - 1
        before[order], after[order] = place + 1, counts[track] - place
        starts = np.flatnonzero(is_head)
        lengths = np.diff(starts, append=len(order))
        centre = rows["centre"][order]
        middle, square, size = (
            np.add.reduceat(values, by_track.starts[:-1]) / counts
            for values in (centre, centre.real**2 + centre.imag**2, rows["size"][order])
        )
        ranges = np.sqrt(np.maximum(square - middle.real**2 - middle.imag**2, 0)) / size
        ends = order[starts], order[starts + lengths - 1]
        return cls(of_row, *ends, lengths, ranges[track[starts]], before, after)


def loose_ends(rows: Records, active: Bools) -> tuple[Ints, Ints]:
    """Return those of some rows that have no successor, and those that have no predecessor."""
    tails, heads = (np.flatnonzero(active & (rows[link] < 0)) for link in ("next", "previous"))
    return tails, heads


def cut_before(rows: Records, later: Ints) -> None:
    """Undo the links that lead to some rows."""
    later = later[rows["previous"][later] >= 0]
    rows["next"][rows["previous"][later]] = -1
    rows["previous"][later], rows["pinned"][later] = -1, 0


def tracklet_ends(
    scene: TrackingScene, rows: Ints, side: int, memory: Ints | None = None
) -> Records:
    """Return a TRACKLET_END for each of `rows`, as the TAIL of earlier rows or HEAD of later ones.

    `memory` limits how many rows each may see; at 0 it does not see its neighbours either.
    """
    ends = np.zeros(len(rows), TRACKLET_END)
    if memory is None:
        memory = np.full(len(rows), LONGEST_MEMORY)
    _summarise(scene.rows, scene.frames, rows, side, memory, ends)
    return ends


@fast_kernel
def _summarise(
    rows: Records, frames: Records, chosen: Ints, side: int, memory: Ints, ends: Records
) -> None:
    cursors = np.empty(_PREFETCHED, np.int64)
    for n in range(len(chosen)):
        if n % _PREFETCHED == 0 and len(rows) > _CACHED_ROWS:
            _prefetch(rows, chosen[n : n + _PREFETCHED], side, cursors)
        end, row = ends[n], rows[chosen[n]]
        end.row = chosen[n]
        _near_history(rows, frames, side, memory[n], end)
        _far_history(rows, frames, side, memory[n], end)
        if memory[n]:
            end.flow = row.flow_next if side == TAIL else row.flow_previous
            end.flow_weight = row.flow_weight[0 if side == TAIL else 1]
        frame = frames[row.frame]
        beyond = min(max(row.frame + side, frame.sequence_start), frame.sequence_end)
        ahead = (
            warp_point(motion_between(frames, row.frame, beyond), row.centre)
            + side * end.velocity_3
        )
        end.edge_distance = edge_distance(ahead, frame.view_min, frame.view_max) / row.size


@inline
def _prefetch(rows: Records, starts: Ints, side: int, cursors: Ints) -> None:
    """Bring some tracks' rows into cache. Walked side by side, their waits for memory overlap."""
    for k in range(len(starts)):
        cursors[k] = starts[k]
    for _ in range(LONGEST_MEMORY):
        walking = False
        for k in range(len(starts)):
            if cursors[k] >= 0:
                row, walking = rows[cursors[k]], True
                cursors[k] = row.previous if side == TAIL else row.next
        if not walking:
            break


@inline
def _near_history(rows: Records, frames: Records, side: int, memory: int, end: Record) -> None:
    """Write the velocities and the noise of the nearest rows."""
    row = other = rows[end.row]
    shape_noise, acceleration, velocity, move, span, steps = 0j, 0.0, 0j, 0j, 0.0, 0
    rotation = 1 + 0j
    while (
        steps < min(memory - 1, _NEAR)
        and (i := other.previous if side == TAIL else other.next) >= 0
    ):
        nearer, other, steps = other, rows[i], steps + 1
        elapsed = frames[nearer.frame].tick - frames[other.frame].tick
        step = nearer.centre - other.centre
        if frames[row.frame].motion_count != frames[other.frame].motion_count:
            warp = motion_between(frames, other.frame, nearer.frame)
            # A velocity that was seen before the pot turned has turned with it.
            step = (nearer.centre - warp_point(warp, other.centre)) * rotation
            rotation = rotation * warp[0]
        # A reviewer may join across a leap, which says nothing about the next step.
        given = (nearer if side == TAIL else other).pinned == BY_REVIEWER
        step = 0j if given and norm2(step) > (2 * row.size * elapsed) ** 2 else step
        acceleration += norm2(step * (1 / elapsed) - velocity) if steps > 1 else 0.0
        velocity, move, span = step * (1 / elapsed), move + step, span + elapsed
        change = nearer.shape - other.shape
        shape_noise += complex(change.real**2, change.imag**2)
        end.velocity_10 = move * (1 / span)
        if steps <= 3:
            end.velocity_3 = end.velocity_10
            end.shape_trend = (row.shape - other.shape) * (1 / span)
        if steps == 1:
            end.velocity_1 = end.velocity_10
    end.near_move, end.near_ticks = move * side, abs(span)
    end.acceleration = acceleration / max(steps - 1, 1)
    end.shape_noise = shape_noise * (1 / max(steps, 1))


@inline
def _far_history(rows: Records, frames: Records, side: int, memory: int, end: Record) -> None:
    """Write what takes a long history to see. `_near_history` comes first."""
    row = other = rows[end.row]
    score_penalty = row.score_penalty + 0.0
    score_deficit = row.score_deficit + 0.0
    max_iou = row.max_iou + 0.0
    count = 1
    shapes, spread, heading = 0j, 0.0, 0j
    while count < memory and (i := other.previous if side == TAIL else other.next) >= 0:
        other, count = rows[i], count + 1
        shapes += other.shape - row.shape
        spread += (other.shape.real - row.shape.real) ** 2
        score_penalty = score_penalty + other.score_penalty
        score_deficit = score_deficit + other.score_deficit
        max_iou = max_iou + other.max_iou
        if norm2(heading) < 0.25 * row.size**2:
            heading = (row.centre - other.centre) * side
        if count <= 3:
            end.recent_shape = shapes * (1 / count)
    end.count, end.mean_shape = count, shapes * (1 / count)
    end.score_penalty = score_penalty / count
    end.score_deficit = score_deficit / count
    end.max_iou = max_iou / count
    end.full_size = end.mean_shape.real + math.sqrt(
        max(spread / count - end.mean_shape.real**2, 0.0)
    )
    end.miss_rate = 1 - count / (abs(row.frame - other.frame) + 1)
    end.heading = (
        heading
        if frames[other.frame].motion_count == frames[row.frame].motion_count
        else end.near_move
    )
    end.far_velocity = end.velocity_10
    if count > _NEAR + 3:
        whole = (
            row.centre - warp_point(motion_between(frames, other.frame, row.frame), other.centre)
        ) * side
        ticks = abs(frames[row.frame].tick - frames[other.frame].tick)
        far_velocity = (whole - end.near_move) * (1 / (ticks - end.near_ticks))
        if norm2(far_velocity) < (_MAX_SPEED * row.size) ** 2:
            end.far_velocity = far_velocity
