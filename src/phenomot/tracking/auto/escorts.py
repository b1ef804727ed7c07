"""How far an object's neighbours went while it was not seen.

Under a moving camera, near and far things drift from the shared motion, each in its own way, and
the drift adds up over a gap. Neighbours that were seen all along show it.
"""

from phenomot.matching.jit import inline
from phenomot.tracking.auto.records import Record, Records
from phenomot.tracking.auto.warps import Warp, between, carry, square

_ESCORTS = 2  # nearest neighbours, at each end of a gap


@inline
def escort(
    rows: Records, frames: Records, a: Record, b: Record, warp: Warp
) -> tuple[complex, float]:
    """Return the neighbours' own move from `a`'s frame to `b`'s, and from 0 to 1 how well known.

    `warp` is the shared motion between the two frames.
    """
    move, total, gap = 0j, 0.0, b.frame - a.frame
    for k in range(2 * _ESCORTS):
        forward = k < _ESCORTS
        end, goal = a if forward else b, b.frame if forward else a.frame
        i = end.near[k % _ESCORTS]
        if i < 0:
            continue
        there = i
        while abs(rows[there].frame - end.frame) < gap:
            j = rows[there].next if forward else rows[there].last
            if j < 0 or abs(rows[j].frame - goal) >= abs(rows[there].frame - goal):
                break
            there = j
        if 4 * abs(rows[there].frame - goal) <= gap:
            first, last = rows[min(i, there)], rows[max(i, there)]
            same = rows[there].frame == goal
            shared = warp if same else between(frames, first.frame, last.frame)
            own = last.at - carry(shared, first.at)
            weight = 1 / (0.3 + 2 * square(rows[i].at - end.at) * frames[end.frame].density) ** 2
            move, total = move + own * (weight * gap / (last.frame - first.frame)), total + weight
    return move * (1 / (total + 0.3)), total / (total + 0.3)
