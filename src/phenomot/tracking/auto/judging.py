"""Tells real tracks from false ones: clutter, and second boxes that ride on an object."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.matching.boxes import intersection
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.chains import label_tracks
from phenomot.tracking.auto.joining import sequence_sums
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.network import shipped
from phenomot.tracking.auto.offers import open_ends
from phenomot.tracking.auto.records import NEIGHBOURS, Records
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.warps import between, carry, square

_MEANS = 14
_FASTEST = 25.0  # sizes a frame; a shared motion that has run wild gives more
_BENEFIT = (0.15, 0.8), (2.0, -1.9)  # doubtful tracks per sure one, and the log odds that all gain
_WELL_SCORED = 3.0  # log odds
_STEADY = 20  # frames
_SHADOW = 0.75  # IoU


def realness(scene: Scene, model: Model) -> Floats:
    """Return (K,) the chance that each track is a real object."""
    odds = shipped("tracks")(track_features(scene, model))
    # Where few tracks are in doubt the detector is clean, and those few are brief real objects.
    # Where many are, it makes false tracks, and they are among them.
    rows, frames, (labels, heads, tails) = scene.rows, scene.frames, label_tracks(scene.rows)
    first, last = rows["frame"][heads].astype(np.int64), rows["frame"][tails]
    kinds = np.column_stack([np.abs(odds + 0.6) < 2.3, odds > 3]).astype(np.float64)
    doubtful, sure = sequence_sums(frames, first, kinds).T
    benefit = np.interp(doubtful / (sure + 10), *_BENEFIT)
    # Not for a lone blip, nor for what the detector itself doubts. Twice for a track that the
    # recording cuts short, such as a leaf that emerges on the last day.
    counts = np.bincount(labels + 1)[1:]
    cut_short = (first == frames["opening"][first]) | (last == frames["closing"][last])
    weak = np.bincount(labels + 1, rows["weak"])[1:] / counts
    deserved = np.clip(1 - weak / 0.25, 0, 1) * np.where(cut_short, 2, counts > 1)
    benefit *= np.where(benefit > 0, deserved, 1)
    # Where low scores give the blips away, a track that scores well is a brief visitor.
    blips = (counts <= 2)[:, None] * np.column_stack([np.ones(len(weak)), weak])
    number, weakness = sequence_sums(frames, first, blips).T
    telling = np.clip((weakness / (number + 5) - 0.2) / 0.2, 0, 1)
    benefit += _WELL_SCORED * telling * np.clip(1.5 - weak / 0.15, 0, 1) * (counts > 3)
    chance: Floats = 0.5 + 0.5 * np.tanh((odds + benefit) / 2)
    # What stands free and is found in frame after frame is there, however low it scores.
    cover = np.bincount(labels + 1, rows["cover"])[1:] / counts
    steady = (counts >= _STEADY) & (counts >= 0.95 * (last - first + 1)) & (cover < 0.05)
    chance[steady] = np.maximum(chance[steady], 0.6)
    chance[_shadowing(scene, labels, counts)] = 0.1
    chance[labels[rows["kept"] & ~rows["dropped"]]] = 1.0
    return chance


def _shadowing(scene: Scene, labels: Ints, counts: Ints) -> Ints:
    """Return the tracks that are nearly all copies of a better track's boxes."""
    rows = scene.rows
    doubled = np.flatnonzero((rows["twin"] > _SHADOW) & (labels >= 0))
    other = rows["near"][doubled, 0]
    if scene.masks is not None:  # two bodies that lie across each other may share a box
        same = scene.masks[doubled] == scene.masks[other]
        doubled, other = doubled[same], other[same]
    if not len(doubled):
        return doubled
    merit = counts - np.bincount(labels + 1, rows["doubt"])[1:] / counts / 10
    own, theirs = labels[doubled], labels[other]
    worse = (theirs >= 0) & np.where(
        merit[own] == merit[theirs], own > theirs, merit[own] < merit[theirs]
    )
    return np.flatnonzero(np.bincount(own[worse], minlength=len(counts)) > 0.8 * counts)


def track_features(scene: Scene, model: Model) -> Floats32:
    """Return (K, F) what the track network sees: each track, and how it differs from the rest."""
    rows, frames = scene.rows, scene.frames
    labels, heads, tails = label_tracks(rows)
    counts = np.bincount(labels[labels >= 0]).astype(np.float64)
    sums, best = np.zeros((len(heads), _MEANS)), np.full((len(heads), 2), np.inf)
    _add_up(rows, frames, scene.boxes, labels, counts, sums, best)
    means = sums / counts[:, None]
    tail, head = open_ends(scene, model, tails, heads)
    first, last = rows["frame"][heads].astype(np.int64), rows["frame"][tails]
    opening, closing = frames["opening"][first], frames["closing"][last]
    log_count = np.log(counts)
    totals = sequence_sums(frames, first, np.column_stack([counts, log_count * counts, sums]))
    usual = totals[:, 1:] / totals[:, :1]
    own = [
        log_count,
        log_count - usual[:, 0],
        np.log((last - first + 1) / (closing - opening + 1)),
        counts / (last - first + 1),
        np.log(np.minimum(first - opening, 50) + 0.5),
        np.log(np.minimum(closing - last, 50) + 0.5),
        np.log(np.minimum(closing - opening, 200) + 1),
        *(np.clip(end["outside"], -2, 1) for end in (tail, head)),
        *(np.log(end["hazard"]) for end in (tail, head)),
    ]
    habits = np.broadcast_to(model.habits, (len(heads), len(model.habits)))
    return np.column_stack([*own, best, means, means - usual[:, 1:], habits]).astype(np.float32)


@kernel
def _add_up(
    rows: Records,
    frames: Records,
    boxes: Floats,
    labels: Ints,
    counts: Floats,
    sums: Floats,
    best: Floats,
) -> None:
    """Sum what each row shows into (K, means) `sums`, and keep its best scores in (K, 2) `best`."""
    for i in range(len(rows)):
        row, track = rows[i], labels[i]
        if track < 0:
            continue
        frame, out = frames[row.frame], sums[track]
        rides, within, holds, outshone = 0.0, 0.0, 0.0, 0.0
        for k in range(NEIGHBOURS if row.cover else 0):
            j = row.near[k]
            if j >= 0 and labels[j] >= 0:
                common = intersection(boxes, i, boxes, j)
                own, other = boxes[i, 2] * boxes[i, 3], boxes[j, 2] * boxes[j, 3]
                longer = counts[labels[j]] / (counts[labels[j]] + counts[track])
                rides = max(rides, longer * common / (own + other - common))
                within = max(within, longer * common / own)
                holds = max(holds, longer * common / other)
                if rows[j].doubt < row.doubt:
                    outshone = max(outshone, common / min(own, other))
        odd = row.shape - frame.usual
        out[0] += row.doubt
        out[1] += row.weak
        out[2] += row.twin
        out[3] += rides
        out[4] += within
        out[5] += holds
        out[6] += outshone
        out[7] += within > 0.25
        out[8] += min(max(odd.real / math.sqrt(frame.variety.real), -4.0), 4.0)
        out[9] += min(abs(odd.imag) / math.sqrt(frame.variety.imag), 4.0)
        best[track, 0], best[track, 1] = (
            min(best[track, 0], row.doubt),
            min(best[track, 1], row.weak),
        )
        if row.last >= 0:
            last = rows[row.last]
            step = row.at - carry(between(frames, last.frame, row.frame), last.at)
            out[10] += row.confidence
            out[11] += row.frame > last.frame + 1
            speed = math.sqrt(square(step)) / row.size / (row.frame - last.frame)
            out[12] += math.sqrt(min(speed, _FASTEST))
            out[13] += math.sqrt(math.sqrt(square(row.shape - last.shape)))
