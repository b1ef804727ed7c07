"""The record arrays that the kernels of `auto` share.

A point or a vector in the image is one complex number, x + iy, in pixels. So is a shape:
log size + i log(width / height). A size is the root mean square of width and height. An own move
is what remains after camera motion compensation. Time is in ticks, the usual step between frames.
"""

import numpy as np

NEIGHBOURS = 4  # nearest boxes that each row knows of

#: One box. Rows are sorted by frame, then from left to right. What a walk along a track reads
#: comes first, to share a cache line.
ROW = np.dtype(
    [
        ("centre", "c16"),
        ("shape", "c8"),
        ("score_penalty", "f4"),  # from the score's rank: 0 for a usual one, more for a low one
        ("score_deficit", "f4"),  # how far the score falls short of a good one, 0 to 1
        ("max_iou", "f4"),  # largest IoU with a neighbour
        ("frame", "i4"),
        ("next", "i4"),  # the following row of its track, or -1
        ("previous", "i4"),
        ("sides", "c8"),  # width and height
        ("size", "f4"),  # root mean square of width and height
        ("elongation", "f4"),  # (w² - h²) / (w² + h²)
        ("outward", "c8"),  # unit vector from the middle of the scene
        ("odometry", "c8"),  # move to the next frame, from depth and odometry, if `has_odometry`
        ("flow_next", "c8"),  # velocity of its neighbours, towards the next frame
        ("flow_previous", "c8"),  # and from the previous one
        ("flow_weight", "f4", (2,)),  # 0 to 1, for each of the two
        ("neighbour_penalty", "f4"),  # of the neighbour that overlaps it most, or its own
        ("occlusion", "f4"),  # largest share of it that lies under a neighbour
        ("nn_distance", "f4"),  # distance to the nearest neighbour, in sizes
        ("confidence", "f4"),  # of the link from `previous`; without one, of the best not made
        ("neighbours", "i4", (NEIGHBOURS,)),  # nearest rows of its frame, or -1
        ("group", "i4"),  # pot or arena, or -1
        ("has_odometry", "?"),
        ("exit", "?"),
        ("known_real", "?"),  # by a hint or a reviewer
        ("pinned", "i1"),  # the link from `previous` was given: 0, BY_PIXELS or BY_REVIEWER
        ("low_score", "?"),  # so low that it is linked only after the others
        ("dropped", "?"),  # takes no part in links
        ("reject_reason", "i1"),  # 0 for a hint, or FALSE_TRACK and so on
        ("forced", "?"),  # the link from `previous` was made only to meet a head count
        ("realness", "f4"),  # probability that its track is a real object
    ],
    align=True,
)
BY_PIXELS, BY_REVIEWER = 1, 2
FALSE_TRACK, DUPLICATE, PIECE, SURPLUS = 1, 2, 3, 4

#: One frame. A scene may hold several sequences, one after another.
FRAME = np.dtype(
    [
        ("first", "i4"),  # its rows are first <= row < stop
        ("stop", "i4"),
        ("sequence_start", "i4"),  # first and last frame of its sequence
        ("sequence_end", "i4"),
        ("motion_count", "i4"),  # frames with camera motion up to here
        ("kind", "i4"),  # STILL, MOVED or TURNED
        ("tick", "f8"),
        # The camera motion from the frame before; see `homography.Homography`.
        ("rotation", "c16"),
        ("shear", "c16"),
        ("shift", "c16"),
        ("perspective", "c16"),
        ("view_min", "c16"),  # corners of the view
        ("view_max", "c16"),
        ("centroid", "c16"),  # of the objects
        ("rms_radius", "f8"),  # their root mean square distance from it
        ("median_size", "f8"),
        ("density", "f8"),  # boxes per square pixel
        ("mean_shape", "c16"),
        ("shape_variance", "c16"),  # variance of log size, and of aspect
    ],
    align=True,
)
STILL, MOVED, TURNED = 0, 1, 2

#: What a tracklet has shown near one of its two ends. Velocities point forward in time.
TRACKLET_END = np.dtype(
    [
        ("row", "i4"),
        ("count", "i4"),  # rows seen, up to a cap
        ("velocity_1", "c8"),  # own velocity over the nearest step, in pixels per tick
        ("velocity_3", "c8"),  # over three steps
        ("velocity_10", "c8"),  # over ten
        ("near_move", "c8"),  # own move over the nearest few rows, which an occlusion may spoil
        ("near_ticks", "f4"),
        ("far_velocity", "c8"),  # own velocity over the rows beyond those
        ("heading", "c8"),  # the way it last went, however long it has rested since
        ("full_size", "f4"),  # log size that it reaches when stretched out, less that of the end
        ("flow", "c8"),  # of the neighbours
        ("flow_weight", "f4"),
        ("recent_shape", "c8"),  # mean shape of the nearest three rows, less that of the end
        ("mean_shape", "c8"),  # the same over all rows seen
        ("shape_trend", "c8"),  # change of shape per tick
        ("acceleration", "f4"),  # mean square change of velocity, in square pixels
        ("shape_noise", "c8"),  # mean square step of log size, and of aspect
        ("score_penalty", "f4"),  # mean over the rows seen
        ("score_deficit", "f4"),
        ("max_iou", "f4"),
        ("miss_rate", "f4"),  # share of frames without a box
        ("edge_distance", "f4"),  # how far it is heading out of view, in sizes; below 0 inside
        ("hazard", "f4"),  # probability that the object really ends, or starts, here
    ],
    align=True,
)

#: A possible link from the tail of one tracklet to the head of a later one.
EDGE = np.dtype(
    [
        ("tail", "i4"),  # index among the tails
        ("head", "i4"),
        ("misses", "i4"),  # frames between them in which the object was in view
        ("unseen_travel", "f4"),  # pixels that the camera carried it while it was out of view
    ],
    align=True,
)

#: The factors of an edge's likelihood ratio, and what they rest on. All are above 0.
FACTORS = 12
(
    POSITION_ODDS, SHAPE_ODDS, VELOCITY_ODDS,
    GAP_PROBABILITY, DEATH_PROBABILITY, BIRTH_PROBABILITY,
    POSITION_ERROR, SHAPE_ERROR, VELOCITY_ERROR,  # 1 + the squared Mahalanobis distance
    POSITION_VARIANCE,  # in square sizes
    SHAPE_VARIANCE, GAP_FRAMES,
) = range(FACTORS)  # fmt: skip
