"""The record arrays that the kernels of `auto` share.

A point or a vector in the image is one complex number, x + iy, in pixels. So is a shape:
log size + i log(width / height). Time is in ticks, the usual step between two frames.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]
Record = Any

NEIGHBOURS = 4

#: One box. Rows are sorted by frame, then from left to right. What a walk along a track reads
#: comes first, to share a cache line.
ROW = np.dtype(
    [
        ("at", "c16"),  # centre
        ("shape", "c8"),
        ("doubt", "f4"),  # from the score's rank: 0 for a usual one, more for a low one
        ("weak", "f4"),  # how far the score falls short of a good one, 0 to 1
        ("twin", "f4"),  # largest IoU with a neighbour
        ("frame", "i4"),
        ("next", "i4"),  # the following row of its track, or -1
        ("last", "i4"),
        ("sides", "c8"),  # width and height
        ("size", "f4"),  # root mean square of width and height
        ("wide", "f4"),  # (w² - h²) / (w² + h²)
        ("outward", "c8"),  # unit vector from the middle of the scene
        ("shift", "c8"),  # move to the next frame, from depth and odometry, if `sensed`
        ("flow_next", "c8"),  # velocity of its neighbours, towards the next frame
        ("flow_last", "c8"),  # and from the last one
        ("flow_known", "f4", (2,)),  # 0 to 1, for each of the two
        ("rival_doubt", "f4"),  # of the neighbour that overlaps it most; its own if none does
        ("cover", "f4"),  # largest share of it that lies under a neighbour
        ("room", "f4"),  # distance to the nearest neighbour, in sizes
        ("confidence", "f4"),  # of the link from `last`; without one, of the best that was not made
        ("near", "i4", (NEIGHBOURS,)),  # nearest rows of its frame, or -1
        ("group", "i4"),  # pot or arena, or -1
        ("sensed", "?"),
        ("exit", "?"),
        ("kept", "?"),  # known to be real
        ("fixed", "i1"),  # the link from `last` was given: 0, BY_PIXELS or BY_REVIEWER
        ("waiting", "?"),  # so weak that it is linked only after the others
        ("dropped", "?"),  # takes no part in links
        ("fate", "i1"),  # why it was dropped: 0 for a hint, UNREAL, DOUBLE or LEFT_OVER
        ("forced", "?"),  # the link from `last` was made only to meet a head count
        ("realness", "f4"),  # chance that its track is a real object
    ],
    align=True,
)
BY_PIXELS, BY_REVIEWER = 1, 2
UNREAL, DOUBLE, LEFT_OVER = 1, 2, 3

#: One frame. A scene may hold several sequences, one after another.
FRAME = np.dtype(
    [
        ("first", "i4"),  # its rows are first <= row < stop
        ("stop", "i4"),
        ("opening", "i4"),  # its sequence's frames are opening <= frame <= closing
        ("closing", "i4"),
        ("moves", "i4"),  # frames with shared motion up to here
        ("kind", "i4"),  # STILL, MOVED or TURNED
        ("tick", "f8"),
        # The shared motion from the frame before; see `warps.Warp`.
        ("turn", "c16"),
        ("skew", "c16"),
        ("shift", "c16"),
        ("tilt", "c16"),
        ("low", "c16"),  # corners of the view
        ("high", "c16"),
        ("middle", "c16"),  # of the objects
        ("spread", "f8"),  # their root mean square distance from it
        ("unit", "f8"),  # their median size
        ("density", "f8"),  # boxes per square pixel
        ("usual", "c16"),  # their mean shape
        ("variety", "c16"),  # variance of log size, and of aspect
    ],
    align=True,
)
STILL, MOVED, TURNED = 0, 1, 2

#: What a track has shown near one of its two ends. Velocities point forward in time.
END = np.dtype(
    [
        ("row", "i4"),
        ("count", "i4"),  # rows seen, up to a cap
        ("quick", "c8"),  # own velocity over the nearest step, in pixels per tick
        ("medium", "c8"),  # over three steps
        ("slow", "c8"),  # over ten
        ("lead", "c8"),  # own move over the nearest few rows, which an occlusion may have spoilt
        ("lead_ticks", "f4"),
        ("remote", "c8"),  # own velocity over the rows beyond those
        ("course", "c8"),  # the way it last went, however long it has rested since
        ("stature", "f4"),  # log size that it reaches when stretched out, less that of the end
        ("flow", "c8"),  # of the neighbours
        ("flow_known", "f4"),
        ("recent", "c8"),  # mean shape of the nearest three rows, less that of the end
        ("lasting", "c8"),  # the same over all rows seen
        ("trend", "c8"),  # change of shape per tick
        ("shake", "f4"),  # mean square departure from a straight path, in square pixels
        ("flicker", "c8"),  # mean square step of log size, and of aspect
        ("doubt", "f4"),  # mean over the rows seen
        ("weak", "f4"),
        ("twin", "f4"),
        ("missed", "f4"),  # share of frames without a box
        ("outside", "f4"),  # how far past the view's edge it is heading, in sizes; below 0 inside
        ("hazard", "f4"),  # chance that the object really ends, or starts, here
    ],
    align=True,
)

#: A possible link from the tail of one track to the head of a later one.
EDGE = np.dtype(
    [
        ("tail", "i4"),  # index among the tails
        ("head", "i4"),
        ("misses", "i4"),  # frames between them in which the object was in view
        ("astray", "f4"),  # pixels that the shared motion carried it while it was out of view
    ],
    align=True,
)
