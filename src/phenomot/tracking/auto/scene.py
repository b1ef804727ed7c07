"""A table of detections and its hints, laid out as the record arrays that the kernels work on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from phenomot.data import Detections, Hints, keypoints
from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.data.table import MASK
from phenomot.matching.jit import Records, kernel
from phenomot.matching.numerics import norm2, upper_median
from phenomot.tracking.auto.neighbours import find_neighbours
from phenomot.tracking.auto.outliers import duplicate_boxes, outlier_boxes
from phenomot.tracking.auto.records import BY_PIXELS, BY_REVIEWER, FRAME, ROW
from phenomot.tracking.auto.scores import normalise_scores
from phenomot.tracking.gates import NO_SPEED_LIMIT, SpeedLimit, group_gate, speed_gate

# Boxes that are all alike still differ by this variance in log size and aspect.
_MIN_SHAPE_VARIANCE = 0.01
_ONE_SIZE = 2.0  # large poses over small ones, below which the animals count as equally large
_PIXEL_LINK_CONFIDENCE = 0.98  # of a link that pixels suggest


@dataclass(frozen=True)
class TrackingScene:
    """One or more sequences, ready for linking.

    Attributes:
        rows: (N,) ROW records.
        frames: (T,) FRAME records.
        boxes: (N, 4) left, top, width, height in pixels; points are given a size.
        source: (N,) each row's position in its table.
        camera_hints: (T, K, 2, 3) camera motions that pixels suggest; NaN for none.
        embeddings: (N, D) unit vectors of appearance and of posture, less their mean; 0 in rows
            without one.
        masks: (N,) each row's mask, or None.
        classes: (N,) each row's class as a number, -1 for none; None unless there are several.
        user_cues: From (E,) earlier and later rows to the log odds that a user's cues add.
        speed_limit: Per tick.
        cannot_link: (P, 2) rows that may not share a track.
        of_points: The boxes stand for points, and their size was not measured.
    """

    rows: Records
    frames: Records
    boxes: Floats
    source: Ints
    camera_hints: Floats
    embeddings: Floats32 | None = None
    masks: NDArray[np.object_] | None = None
    classes: Ints | None = None
    user_cues: Callable[[Ints, Ints], Floats] | None = None
    speed_limit: SpeedLimit = NO_SPEED_LIMIT
    cannot_link: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    of_points: bool = False


def build_scene(detections: Detections) -> TrackingScene:
    """Return the scene of a table's usable rows, of which there is at least one.

    Outliers and duplicate boxes are left out.
    """
    source = np.flatnonzero(detections.usable)
    every_box = _linking_boxes(detections)
    boxes = every_box[source]
    inliers = ~outlier_boxes(boxes)
    scene = _scene_of(detections, source[inliers], boxes[inliers])
    while (duplicates := duplicate_boxes(scene.rows, scene.masks)).any():
        source = np.sort(scene.source[~duplicates])
        scene = _scene_of(detections, source, every_box[source])
    return scene


def _linking_boxes(detections: Detections) -> Floats:
    """The box around a pose changes shape at every turn, so poses are linked as squares."""
    boxes = detections.boxes
    if keypoints.KEYPOINTS not in detections.rows.columns:
        return boxes
    side = np.sqrt((boxes[:, 2:] ** 2).mean(axis=1, keepdims=True))
    low, usual, high = np.quantile(side[detections.usable], (0.1, 0.5, 0.9))
    if high < _ONE_SIZE * low:  # What differs then is misplaced parts, which would break links.
        side[:] = usual
    return np.hstack([detections.centres - side / 2, side, side])


def _scene_of(detections: Detections, source: Ints, boxes: Floats) -> TrackingScene:
    steps = detections.clock.index(detections.frames[source])
    order = _order(boxes, steps)
    source, boxes, steps = source[order], boxes[order], steps[order]
    rows, frames = np.zeros(len(source), ROW), np.zeros(len(detections.clock), FRAME)
    frames["tick"] = detections.clock.ticks()
    if of_points := not boxes[0, 2]:
        boxes = _give_points_a_size(boxes, steps, rows, frames)
    width, height = detections.facts.size or (0, 0)
    init_records(boxes, steps, complex(width, height), rows, frames)
    rows["score_penalty"], rows["score_deficit"], rows["low_score"] = normalise_scores(
        detections.scores[source], steps
    )
    find_neighbours(boxes, rows, frames)
    frames["median_size"] = upper_median(rows["size"])
    masks = detections.rows[MASK].to_numpy()[source] if detections.geometry == "masks" else None
    camera_hints = np.zeros((len(frames), 0, 2, 3))
    embeddings, classes = _centred_embeddings(detections, source), _classes(detections, source)
    return TrackingScene(
        rows, frames, boxes, source, camera_hints, embeddings, masks, classes, of_points=of_points
    )


def _classes(detections: Detections, source: Ints) -> Ints | None:
    names = detections.rows["class"]
    if names.null_count() == len(names) or names.drop_nulls().n_unique() < 2:
        return None
    return names.rank("dense").cast(int).fill_null(-1).to_numpy()[source]


def _centred_embeddings(detections: Detections, source: Ints) -> Floats32 | None:
    """What all objects have in common says nothing about which is which, so the mean goes."""
    kinds = [detections.embeddings, keypoints.postures(detections)]
    centred = (_centred(one[source].astype(np.float32)) for one in kinds if one is not None)
    vectors = [one for one in centred if one is not None]
    return np.hstack(vectors) if len(vectors) > 1 else next(iter(vectors), None)


def _centred(embeddings: Floats32) -> Floats32 | None:
    known = np.isfinite(embeddings).all(axis=1) & embeddings.any(axis=1)
    if not known.any():
        return None
    embeddings[known] /= np.linalg.norm(embeddings[known], axis=1, keepdims=True)
    embeddings -= embeddings[known].mean(axis=0)
    embeddings[~known] = 0
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-6
    return np.ascontiguousarray(embeddings)


def _order(boxes: Floats, steps: Ints) -> Ints:
    """Sort by frame and centre, so that the order of the input's rows cannot matter."""
    x = boxes[:, 0] + boxes[:, 2] / 2
    # One sort on a single key is several times quicker than on five, and ties are few.
    x -= x.min()
    key = steps + x / (1.001 * x.max() + 1)
    order: Ints = key.argsort()
    same = key[order[1:]] == key[order[:-1]]
    if same.any():
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        rows = order[tied]
        order[tied] = rows[np.lexsort((rows, *boxes[rows].T, key[rows]))]
    return order


def _give_points_a_size(points: Floats, steps: Ints, rows: Records, frames: Records) -> Floats:
    """Return boxes around points, a third as wide as the usual distance between neighbours."""
    extent = max(np.ptp(points[:, 0]), np.ptp(points[:, 1])) or 1.0
    boxes = points + np.array([-0.5, -0.5, 1, 1]) * extent / 20
    init_records(boxes, steps, 0j, rows, frames)
    find_neighbours(boxes, rows, frames)
    apart = rows["nn_distance"][(rows["neighbours"][:, 0] >= 0) & (rows["nn_distance"] > 0)]
    side = extent / 20 * (min(float(np.median(apart)) / 3, 2.0) if len(apart) else 1.0)
    if 2 * len(apart) < len(points) > 1:  # alone, its extent may be nothing but its jitter
        side = max(side, 8 * float(np.median(np.hypot(*np.diff(points[:, :2], axis=0).T))))
    return np.asarray(points + np.array([-0.5, -0.5, 1, 1]) * side)


@kernel
def init_records(boxes: Floats, steps: Ints, view: complex, rows: Records, frames: Records) -> None:
    """Write what follows from the boxes alone. `view` is 0 when the frame size is unknown."""
    left, top, right, bottom = math.inf, math.inf, -math.inf, -math.inf
    centroid, mean_shape, area = 0j, 0j, 0.0
    for i in range(len(rows)):
        x, y, width, height = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        row = rows[i]
        row.centre = complex(x + width / 2, y + height / 2)
        row.sides = complex(width, height)
        row.size = math.sqrt((width * width + height * height) / 2)
        row.shape = complex(math.log(row.size), math.log(width / height))
        row.elongation = (width * width - height * height) / (width * width + height * height)
        row.frame, row.next, row.previous, row.group = steps[i], -1, -1, -1
        left, top = min(left, x), min(top, y)
        right, bottom = max(right, x + width), max(bottom, y + height)
        centroid += row.centre * (1 / len(rows))
        mean_shape += row.shape * (1 / len(rows))
        area += row.size**2 / len(rows)
    extent, shape_variance = complex(area, area), complex(_MIN_SHAPE_VARIANCE, _MIN_SHAPE_VARIANCE)
    for i in range(len(rows)):
        away, deviation = rows[i].centre - centroid, rows[i].shape - mean_shape
        extent += complex(away.real**2, away.imag**2) * (1 / len(rows))
        shape_variance += complex(deviation.real**2, deviation.imag**2) * (1 / len(rows))
        rows[i].outward = away * (1 / math.sqrt(norm2(away) + 0.1 * rows[i].size ** 2))
    row_index, occupied_frames = 0, 0
    for t in range(len(frames)):
        frames[t].first = row_index
        while row_index < len(rows) and steps[row_index] == t:
            row_index += 1
        frames[t].stop = row_index
        occupied_frames += row_index > frames[t].first
    for frame in frames:
        frame.sequence_end, frame.rotation = len(frames) - 1, 1
        frame.view_min = 0j if view.real else complex(left, top)
        frame.view_max = view if view.real else complex(right, bottom)
        frame.centroid = centroid
        frame.mean_shape = mean_shape
        frame.shape_variance = shape_variance
        frame.rms_radius = math.sqrt(extent.real + extent.imag - area)
        # An even spread of variance v on each axis covers an area of 12 v.
        frame.density = len(rows) / occupied_frames / (12 * math.sqrt(extent.real * extent.imag))


def scene_with_hints(detections: Detections, hints: Hints | None) -> TrackingScene:
    """Return the scene of a table's usable rows, with what the hints say about them."""
    scene = build_scene(detections)
    if hints is None:
        return scene
    rows, source = scene.rows, scene.source
    if hints.shift is not None:
        shift = hints.shift[source] @ np.array([1, 1j])
        rows["has_odometry"], rows["odometry"] = np.isfinite(shift), np.nan_to_num(shift)
    for name, values in (("group", hints.group), ("exit", hints.exits), ("known_real", hints.kept)):
        if values is not None:
            rows[name] = values[source]
    if hints.rejected is not None:
        rows["dropped"] = hints.rejected[source].astype(np.bool_)
    if hints.camera is not None:
        scene = replace(scene, camera_hints=np.ascontiguousarray(hints.camera, np.float64))
    if hints.top_speed is not None and len(detections.clock) > 1:
        time = detections.clock.stamps
        tick = float(time[-1] - time[0]) / scene.frames["tick"][-1]
        scene = replace(scene, speed_limit=(float(hints.top_speed * tick), float(hints.jitter)))
    if hints.parted is not None:
        scene = replace(scene, cannot_link=_scene_pairs(hints.parted, scene, len(detections)))
    if hints.joined is not None:
        joined = _scene_pairs(hints.joined, scene, len(detections))
        _pin_links(rows, joined, BY_REVIEWER, 1.0)
        rows["known_real"][joined] = True
    if hints.likely is not None:
        likely = _scene_pairs(hints.likely, scene, len(detections))
        groups, step = rows["group"][likely], np.diff(rows["centre"][likely]).ravel()
        ticks = np.diff(scene.frames["tick"][rows["frame"][likely]]).ravel()
        allowed = group_gate(*groups.T)
        allowed &= speed_gate(np.abs(step) ** 2, ticks, scene.speed_limit)
        _pin_links(rows, likely[allowed], BY_PIXELS, _PIXEL_LINK_CONFIDENCE)
    return scene


def _pin_links(rows: Records, pairs: Ints, pinned_by: int, confidence: float) -> None:
    """Link (n, 2) pairs of rows. Where several want one end, the first has it."""
    pairs = pairs[(rows["next"][pairs[:, 0]] < 0) & (rows["previous"][pairs[:, 1]] < 0)]
    for side in range(2):
        pairs = pairs[np.sort(np.unique(pairs[:, side], return_index=True)[1])]
    earlier, later = pairs.T
    rows["next"][earlier], rows["previous"][later] = later, earlier
    rows["low_score"][pairs] = False
    rows["pinned"][later], rows["confidence"][later] = pinned_by, confidence


def _scene_pairs(pairs: Ints, scene: TrackingScene, table_length: int) -> Ints:
    """Return pairs of table rows as pairs of scene rows, earlier first, in different frames."""
    scene_row = np.full(table_length, -1)
    scene_row[scene.source] = np.arange(len(scene.source))
    inside = np.sort(scene_row[np.asarray(pairs, np.int64).reshape(-1, 2)], axis=1)
    frames = scene.rows["frame"][inside]
    apart: Ints = inside[(inside[:, 0] >= 0) & (frames[:, 0] < frames[:, 1])]
    apart = apart[~scene.rows["dropped"][apart].any(axis=1)]
    return apart
