"""Local flow: a distance-weighted mean of the neighbours' motion, which may predict an object's.

Under a moving camera, near and far things drift from the camera motion, each in its own way
(parallax), and the drift adds up over a gap. Neighbours that were seen all along show it.
"""

import numpy as np

from phenomot.matching.jit import Record, Records, fast_kernel, inline
from phenomot.matching.numerics import norm2
from phenomot.tracking.auto.motion.homography import Homography, motion_between, warp_point
from phenomot.tracking.auto.records import NEIGHBOURS

_FOLLOWED = 2  # nearest neighbours, at each end of a gap


@inline
def neighbour_move(
    rows: Records, frames: Records, a: Record, b: Record, warp: Homography
) -> tuple[complex, float]:
    """Return the neighbours' own move from `a`'s frame to `b`'s, and from 0 to 1 how well known.

    `warp` is the camera motion between the two frames.
    """
    move, total, gap = 0j, 0.0, b.frame - a.frame
    for k in range(2 * _FOLLOWED):
        forward = k < _FOLLOWED
        end, goal = a if forward else b, b.frame if forward else a.frame
        i = end.neighbours[k % _FOLLOWED]
        if i < 0:
            continue
        there = i
        while abs(rows[there].frame - end.frame) < gap:
            j = rows[there].next if forward else rows[there].previous
            if j < 0 or abs(rows[j].frame - goal) >= abs(rows[there].frame - goal):
                break
            there = j
        if 4 * abs(rows[there].frame - goal) <= gap:
            first, last = rows[min(i, there)], rows[max(i, there)]
            same = rows[there].frame == goal
            camera = warp if same else motion_between(frames, first.frame, last.frame)
            own = last.centre - warp_point(camera, first.centre)
            weight = (
                1 / (0.3 + 2 * norm2(rows[i].centre - end.centre) * frames[end.frame].density) ** 2
            )
            move, total = move + own * (weight * gap / (last.frame - first.frame)), total + weight
    return move * (1 / (total + 0.3)), total / (total + 0.3)


@fast_kernel
def update_neighbour_flow(rows: Records, frames: Records) -> None:
    """Give each row the velocity of its linked neighbours, which may predict its own."""
    velocities = np.zeros((len(rows), 2), np.complex128)
    for i in range(len(rows)):
        row = rows[i]
        if row.next >= 0:
            later = rows[row.next]
            step = later.centre - warp_point(
                motion_between(frames, row.frame, later.frame), row.centre
            )
            velocities[i, 0] = step * (1 / (frames[later.frame].tick - frames[row.frame].tick))
            velocities[row.next, 1] = velocities[i, 0]
    for row in rows:
        flow_next, flow_previous, weight_next, weight_previous = 0j, 0j, 0.0, 0.0
        bandwidth = 0.5 / frames[row.frame].density
        for k in range(NEIGHBOURS):
            j = row.neighbours[k]
            if j >= 0:
                weight = 1 / (0.3 + norm2(rows[j].centre - row.centre) / bandwidth)
                flow_next += weight * velocities[j, 0]
                flow_previous += weight * velocities[j, 1]
                weight_next += weight * (rows[j].next >= 0)
                weight_previous += weight * (rows[j].previous >= 0)
        row.flow_next = flow_next * (1 / (weight_next + 0.5))
        row.flow_previous = flow_previous * (1 / (weight_previous + 0.5))
        row.flow_weight[0] = weight_next / (weight_next + 0.5)
        row.flow_weight[1] = weight_previous / (weight_previous + 0.5)
