"""Lays a table out as the record arrays that the kernels work on."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from phenomot.data import Detections
from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.data.table import MASK
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.neighbours import meet_neighbours
from phenomot.tracking.auto.records import FRAME, ROW, Records
from phenomot.tracking.auto.scores import weigh_scores
from phenomot.tracking.auto.screening import copies, wild
from phenomot.tracking.auto.warps import square

Limit = tuple[float, float]
# Boxes that are all alike still differ by this variance in log size and aspect.
_LEAST_VARIETY = 0.01


@dataclass(frozen=True)
class Scene:
    """One or more sequences, ready for linking.

    Attributes:
        rows: (N,) ROW records.
        frames: (T,) FRAME records.
        boxes: (N, 4) left, top, width, height in pixels; points are given a size.
        source: (N,) each row's position in its table.
        guesses: (T, K, 2, 3) shared motions that pixels suggest; NaN for none.
        looks: (N, D) unit appearance vectors, less their mean; 0 in rows without one.
        masks: (N,) each row's mask, or None.
        limit: The top speed in pixels per tick, and the pixels that jitter may seem to move a box.
        parted: (P, 2) rows that may not share a track.
    """

    rows: Records
    frames: Records
    boxes: Floats
    source: Ints
    guesses: Floats
    looks: Floats32 | None = None
    masks: NDArray[np.object_] | None = None
    limit: Limit = (1e100, 0.0)
    parted: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))


def lay_out(found: Detections) -> Scene:
    """Return the scene of a table's usable rows, of which there is at least one.

    Wild boxes and copies are left out.
    """
    source = np.flatnonzero(found.usable)
    boxes = found.boxes[source]
    sane = ~wild(boxes)
    scene = _scene_of(found, source[sane], boxes[sane])
    while (copied := copies(scene.rows, scene.masks)).any():
        source = np.sort(scene.source[~copied])
        scene = _scene_of(found, source, found.boxes[source])
    return scene


def _scene_of(found: Detections, source: Ints, boxes: Floats) -> Scene:
    steps = found.clock.index(found.frames[source])
    order = _order(boxes, steps)
    source, boxes, steps = source[order], boxes[order], steps[order]
    rows, frames = np.zeros(len(source), ROW), np.zeros(len(found.clock), FRAME)
    frames["tick"] = found.clock.ticks()
    if not boxes[0, 2]:
        boxes = _give_points_a_size(boxes, steps, rows, frames)
    width, height = found.facts.size or (0, 0)
    place_boxes(boxes, steps, complex(width, height), rows, frames)
    rows["doubt"], rows["weak"], rows["waiting"] = weigh_scores(found.scores[source], steps)
    meet_neighbours(boxes, rows, frames)
    frames["unit"] = np.sort(rows["size"])[len(rows) // 2]
    masks = found.rows[MASK].to_numpy()[source] if found.geometry == "masks" else None
    guesses = np.zeros((len(frames), 0, 2, 3))
    return Scene(rows, frames, boxes, source, guesses, _looks(found, source), masks)


def _looks(found: Detections, source: Ints) -> Floats32 | None:
    """What all objects have in common says nothing about which is which, so the mean goes."""
    if found.embeddings is None:
        return None
    looks = found.embeddings[source].astype(np.float32)
    known = np.isfinite(looks).all(axis=1) & looks.any(axis=1)
    if not known.any():
        return None
    looks[known] /= np.linalg.norm(looks[known], axis=1, keepdims=True)
    looks -= looks[known].mean(axis=0)
    looks[~known] = 0
    looks /= np.linalg.norm(looks, axis=1, keepdims=True) + 1e-6
    return np.ascontiguousarray(looks)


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
    place_boxes(boxes, steps, 0j, rows, frames)
    meet_neighbours(boxes, rows, frames)
    apart = rows["room"][(rows["near"][:, 0] >= 0) & (rows["room"] > 0)]
    side = extent / 20 * (min(float(np.median(apart)) / 3, 2.0) if len(apart) else 1.0)
    if 2 * len(apart) < len(points) > 1:  # alone, its extent may be nothing but its jitter
        side = max(side, 8 * float(np.median(np.hypot(*np.diff(points[:, :2], axis=0).T))))
    return np.asarray(points + np.array([-0.5, -0.5, 1, 1]) * side)


@kernel
def place_boxes(boxes: Floats, steps: Ints, view: complex, rows: Records, frames: Records) -> None:
    """Write what follows from the boxes alone. `view` is 0 when the frame size is unknown."""
    left, top, right, bottom = math.inf, math.inf, -math.inf, -math.inf
    middle, usual, area = 0j, 0j, 0.0
    for i in range(len(rows)):
        x, y, width, height = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        row = rows[i]
        row.at = complex(x + width / 2, y + height / 2)
        row.sides = complex(width, height)
        row.size = math.sqrt((width * width + height * height) / 2)
        row.shape = complex(math.log(row.size), math.log(width / height))
        row.wide = (width * width - height * height) / (width * width + height * height)
        row.frame, row.next, row.last, row.group = steps[i], -1, -1, -1
        left, top = min(left, x), min(top, y)
        right, bottom = max(right, x + width), max(bottom, y + height)
        middle += row.at * (1 / len(rows))
        usual += row.shape * (1 / len(rows))
        area += row.size**2 / len(rows)
    extent, variety = complex(area, area), complex(_LEAST_VARIETY, _LEAST_VARIETY)
    for i in range(len(rows)):
        away, odd = rows[i].at - middle, rows[i].shape - usual
        extent += complex(away.real**2, away.imag**2) * (1 / len(rows))
        variety += complex(odd.real**2, odd.imag**2) * (1 / len(rows))
        rows[i].outward = away * (1 / math.sqrt(square(away) + 0.1 * rows[i].size ** 2))
    row_index, busy = 0, 0
    for t in range(len(frames)):
        frames[t].first = row_index
        while row_index < len(rows) and steps[row_index] == t:
            row_index += 1
        frames[t].stop = row_index
        busy += row_index > frames[t].first
    for frame in frames:
        frame.closing, frame.turn = len(frames) - 1, 1
        frame.low = 0j if view.real else complex(left, top)
        frame.high = view if view.real else complex(right, bottom)
        frame.middle, frame.usual, frame.variety = middle, usual, variety
        frame.spread = math.sqrt(extent.real + extent.imag - area)
        # An even spread of variance v on each axis covers an area of 12 v.
        frame.density = len(rows) / busy / (12 * math.sqrt(extent.real * extent.imag))
