"""Lays a table out as the record arrays that the kernels work on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Floats, Ints
from phenomot.matching.compiled import kernel
from phenomot.matching.overlap import intersection
from phenomot.tracking.auto.records import FRAME, NEIGHBOURS, ROW, Records
from phenomot.tracking.auto.warps import square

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
        top_speed: Pixels per tick.
        parted: (P, 2) rows that may not share a track.
    """

    rows: Records
    frames: Records
    boxes: Floats
    source: Ints
    guesses: Floats
    top_speed: float = math.inf
    parted: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))


def lay_out(found: Detections, hints: Hints) -> Scene:
    """Return the scene of a table's usable rows, of which there is at least one."""
    source = np.flatnonzero(found.usable)
    boxes, steps = found.boxes[source], found.clock.index(found.frames[source])
    order = _order(boxes, steps)
    source, boxes, steps = source[order], boxes[order], steps[order]
    rows, frames = np.zeros(len(source), ROW), np.zeros(len(found.clock), FRAME)
    frames["tick"] = found.clock.ticks()
    if not boxes[0, 2]:
        boxes = _give_points_a_size(boxes, steps, rows, frames)
    width, height = found.facts.size or (0, 0)
    _fill(boxes, steps, complex(width, height), rows, frames)
    _meet_neighbours(boxes, rows, frames)
    frames["unit"] = np.sort(rows["size"])[len(rows) // 2]
    rows["doubt"] = _doubts(found.scores[source])
    return _with_hints(
        Scene(rows, frames, boxes, source, np.zeros((len(frames), 0, 2, 3))), found, hints
    )


def join(scenes: Sequence[Scene]) -> Scene:
    """Return one scene that holds several, with no links between them."""
    row_starts = np.cumsum([0, *(len(scene.rows) for scene in scenes)])
    frame_starts = np.cumsum([0, *(len(scene.frames) for scene in scenes)])
    rows = np.concatenate([scene.rows for scene in scenes], dtype=ROW)
    frames = np.concatenate([scene.frames for scene in scenes], dtype=FRAME)
    guesses = np.full((len(frames), max(s.guesses.shape[1] for s in scenes), 2, 3), np.nan)
    for scene, start in zip(scenes, frame_starts, strict=False):
        guesses[start : start + len(scene.frames), : scene.guesses.shape[1]] = scene.guesses
    row_counts, frame_counts = np.diff(row_starts), np.diff(frame_starts)
    offset = np.repeat(row_starts[:-1], row_counts)
    for name in ("next", "last", "near"):
        rows[name].T[...] += np.where(rows[name].T >= 0, offset, 0)
    rows["frame"] += np.repeat(frame_starts[:-1], row_counts)
    for names, starts in ((("first", "stop"), row_starts), (("opening", "closing"), frame_starts)):
        for name in names:
            frames[name] += np.repeat(starts[:-1], frame_counts)
    boxes = np.concatenate([scene.boxes for scene in scenes])
    return Scene(rows, frames, boxes, np.concatenate([s.source for s in scenes]), guesses)


def excerpt(scene: Scene, start: int, stop: int) -> Scene:
    """Return a copy of frames `start <= t < stop` of a one-sequence scene, without links."""
    frames = scene.frames[start:stop].copy()
    first, last = frames["first"][0], frames["stop"][-1]
    rows = scene.rows[first:last].copy()
    rows["frame"] -= start
    rows["near"] -= np.where(rows["near"] >= 0, first, 0)
    rows["next"], rows["last"], rows["fixed"] = -1, -1, False
    frames["first"] -= first
    frames["stop"] -= first
    frames["opening"], frames["closing"] = 0, len(frames) - 1
    part = slice(first, last)
    return Scene(rows, frames, scene.boxes[part], scene.source[part], scene.guesses[start:stop])


def _order(boxes: Floats, steps: Ints) -> Ints:
    """Sort by frame and centre, so that the order of the input's rows cannot matter."""
    x = boxes[:, 0] + boxes[:, 2] / 2
    # One sort on a single key is several times quicker than on five, and ties are few.
    key = steps + (x - x.min()) / (1.001 * np.ptp(x) + 1)
    order = np.argsort(key)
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
    _fill(boxes, steps, 0j, rows, frames)
    _meet_neighbours(boxes, rows, frames)
    apart = rows["room"][(rows["near"][:, 0] >= 0) & (rows["room"] > 0)]
    side = extent / 20 * (min(float(np.median(apart)) / 3, 2.0) if len(apart) else 1.0)
    return points + np.array([-0.5, -0.5, 1, 1]) * side


def _doubts(scores: Floats) -> Floats:
    """Return -log(rank) of each score, centred: only their order is trusted, not their values."""
    known = np.isfinite(scores)
    doubts = np.zeros(len(scores))
    if known.any() and np.ptp(scores[known]) > 0:
        _, which, counts = np.unique(scores[known], return_inverse=True, return_counts=True)
        rank = (np.cumsum(counts) - counts / 2) / known.sum()
        doubts[known] = np.minimum(-np.log(2 * rank), 4.0)[which]
    return doubts


def _with_hints(scene: Scene, found: Detections, hints: Hints) -> Scene:
    rows, source = scene.rows, scene.source
    if hints.shift is not None:
        rows["shift"] = hints.shift[source] @ np.array([1, 1j])
    for name, values in (("group", hints.group), ("exit", hints.exits), ("kept", hints.kept)):
        if values is not None:
            rows[name] = values[source]
    if hints.rejected is not None:
        rows["dropped"] = hints.rejected[source].astype(np.bool_)
    if hints.camera is not None:
        scene = replace(scene, guesses=np.ascontiguousarray(hints.camera, np.float64))
    if hints.top_speed is not None and len(found.clock) > 1:
        time = found.clock.frames if found.clock.seconds is None else found.clock.seconds
        tick = float(time[-1] - time[0]) / scene.frames["tick"][-1]
        scene = replace(scene, top_speed=hints.top_speed * tick)
    if hints.joined is not None:
        for earlier, later in _pairs(hints.joined, scene, len(found)):
            if rows["next"][earlier] < 0 and rows["last"][later] < 0:
                rows["next"][earlier], rows["last"][later] = later, earlier
                rows["fixed"][later], rows["confidence"][later] = True, 1.0
                rows["kept"][[earlier, later]] = True
    if hints.parted is not None:
        scene = replace(scene, parted=_pairs(hints.parted, scene, len(found)))
    return scene


def _pairs(pairs: Ints, scene: Scene, table_length: int) -> Ints:
    """Return pairs of table rows as pairs of scene rows, earlier first, in different frames."""
    place = np.full(table_length, -1)
    place[scene.source] = np.arange(len(scene.source))
    inside = np.sort(place[np.asarray(pairs, np.int64).reshape(-1, 2)], axis=1)
    frames = scene.rows["frame"][inside]
    apart: Ints = inside[(inside[:, 0] >= 0) & (frames[:, 0] < frames[:, 1])]
    apart = apart[~scene.rows["dropped"][apart].any(axis=1)]
    return apart


@kernel
def _fill(boxes: Floats, steps: Ints, view: complex, rows: Records, frames: Records) -> None:
    """Write what follows from the boxes alone. `view` is 0 when the frame size is unknown."""
    left, top, right, bottom = math.inf, math.inf, -math.inf, -math.inf
    middle, usual, area = 0j, 0j, 0.0
    for i in range(len(rows)):
        x, y, width, height = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        row = rows[i]
        row.at = complex(x + width / 2, y + height / 2)
        row.size = math.sqrt((width * width + height * height) / 2)
        row.shape = complex(math.log(row.size), math.log(width / height))
        row.wide = (width * width - height * height) / (width * width + height * height)
        row.frame, row.next, row.last, row.group = steps[i], -1, -1, -1
        row.shift = complex(math.nan, math.nan)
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


@kernel
def _meet_neighbours(boxes: Floats, rows: Records, frames: Records) -> None:
    """Find each row's nearest neighbours in its frame, and how much they cover it."""
    distances = np.empty(NEIGHBOURS)
    for i in range(len(rows)):
        row, frame = rows[i], frames[rows[i].frame]
        for k in range(NEIGHBOURS):
            distances[k], row.near[k] = math.inf, -1
        for side in (-1, 1):
            j = i + side
            while frame.first <= j < frame.stop:
                away = rows[j].at - row.at
                if away.real**2 > distances[-1]:
                    break
                k = NEIGHBOURS - 1
                if square(away) < distances[k]:
                    while k and distances[k - 1] > square(away):
                        distances[k], row.near[k] = distances[k - 1], row.near[k - 1]
                        k -= 1
                    distances[k], row.near[k] = square(away), j
                j += side
        row.room = min(math.sqrt(distances[0]) / row.size, 100.0)
        row.cover = row.twin = 0
        for k in range(NEIGHBOURS):
            j = row.near[k]
            if j >= 0:
                shared, own = intersection(boxes, i, boxes, j), boxes[i, 2] * boxes[i, 3]
                row.cover = max(row.cover, shared / own)
                row.twin = max(row.twin, shared / (own + boxes[j, 2] * boxes[j, 3] - shared))
