"""The published costs of matching a track with a detection, for listed pairs.

Pair `e` joins track `rows[e]` with detection `cols[e]`. Boxes are (T, 4) and (N, 4): left, top,
width, height in pixels. Every function returns one value, or one line of values, per pair.
"""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.boxes import iou
from phenomot.matching.jit import kernel


@kernel
def offset(tracks: Floats, i: int, boxes: Floats, j: int) -> tuple[float, float]:
    """Return x and y from the centre of track `i` to that of box `j`."""
    return (
        boxes[j, 0] - tracks[i, 0] + (boxes[j, 2] - tracks[i, 2]) / 2,
        boxes[j, 1] - tracks[i, 1] + (boxes[j, 3] - tracks[i, 3]) / 2,
    )


@kernel
def overlap_costs(tracks: Floats, boxes: Floats, rows: Ints, cols: Ints) -> Floats:
    """Return 1 - IoU."""
    costs = np.empty(len(rows), np.float64)
    for e in range(len(rows)):
        costs[e] = 1 - iou(tracks, rows[e], boxes, cols[e])
    return costs


@kernel
def ellipse_costs(tracks: Floats, radii: Floats, boxes: Floats, rows: Ints, cols: Ints) -> Floats:
    """Return (dx / rx)² + (dy / ry)², for the (T, 2) `radii` of each track's ellipse."""
    costs = np.empty(len(rows), np.float64)
    for e in range(len(rows)):
        dx, dy = offset(tracks, rows[e], boxes, cols[e])
        costs[e] = (dx / radii[rows[e], 0]) ** 2 + (dy / radii[rows[e], 1]) ** 2
    return costs


@kernel
def turning_angles(
    origins: Floats, tracks: Floats, boxes: Floats, rows: Ints, cols: Ints
) -> Floats:
    """Return the angle, in radians, between the track and the box as seen from its (T, 2) origin.

    It is a right angle, which says nothing, where either lies on the origin.
    """
    angles = np.empty(len(rows), np.float64)
    for e in range(len(rows)):
        i = rows[e]
        ax = tracks[i, 0] + tracks[i, 2] / 2 - origins[i, 0]
        ay = tracks[i, 1] + tracks[i, 3] / 2 - origins[i, 1]
        dx, dy = offset(tracks, i, boxes, cols[e])
        bx, by = ax + dx, ay + dy
        lengths = math.sqrt((ax * ax + ay * ay) * (bx * bx + by * by))
        cosine = (ax * bx + ay * by) / lengths if lengths > 1e-6 else 0.0
        angles[e] = math.acos(min(max(cosine, -1.0), 1.0))
    return angles


@kernel
def leaf_costs(
    tracks: Floats,
    ages: Floats,
    boxes: Floats,
    rows: Ints,
    cols: Ints,
    similarity: Floats,
    reach: float,
    shrinkage: tuple[float, float],
) -> Floats:
    """Return (E, 4) the appearance, position, area and life-cycle costs of Zhou and Zhang.

    `ages` is (T,) from 0 to 1, `reach` the distance that costs 1, and `shrinkage` the tolerance and
    the scale of the area cost. A NaN `similarity` costs nothing.
    """
    costs = np.empty((len(rows), 4), np.float64)
    for e in range(len(rows)):
        i, j = rows[e], cols[e]
        dx, dy = offset(tracks, i, boxes, j)
        lost = 1 - boxes[j, 2] * boxes[j, 3] / (tracks[i, 2] * tracks[i, 3])
        costs[e, 0] = 0.0 if math.isnan(similarity[e]) else 1 - similarity[e]
        costs[e, 1] = min(math.sqrt(dx * dx + dy * dy) / reach, 1.0)
        costs[e, 2] = min(max(lost - shrinkage[0], 0.0) * shrinkage[1], 1.0)
        costs[e, 3] = ages[i] * costs[e, 1]
    return costs


@kernel
def leaf_features(
    tracks: Floats,
    ages: Floats,
    boxes: Floats,
    rows: Ints,
    cols: Ints,
    image_width: float,
    progress: float,
) -> Floats:
    """Return (E, 5) the inputs of the weight predictor of Zhou and Zhang, each from 0 to 1."""
    features = np.empty((len(rows), 5), np.float64)
    for e in range(len(rows)):
        i, j = rows[e], cols[e]
        dx, dy = offset(tracks, i, boxes, j)
        ratio = boxes[j, 2] * boxes[j, 3] / (tracks[i, 2] * tracks[i, 3])
        features[e, 0] = min(ratio / 4, 1.0)
        features[e, 1] = min(ratio, 2.0) / 2
        features[e, 2] = min(math.sqrt(dx * dx + dy * dy) / image_width, 1.0)
        features[e, 3], features[e, 4] = ages[i], progress
    return features
