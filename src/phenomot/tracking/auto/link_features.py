"""What the link network sees of a link. Everything is free of scale, direction and frame rate."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Floats32
from phenomot.matching.jit import fast_kernel, inline
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.pricing import PARTS
from phenomot.tracking.auto.records import Record, Records
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.warps import between, carry, rough_log, square, turned

#: The features are those of the link itself, of its tail, of its head, and the scene's habits.
OF_LINK, OF_END = PARTS + 44, 19


def link_features(
    scene: Scene, model: Model, tails: Records, heads: Records, edges: Records, parts: Floats32
) -> Floats32:
    """Return (E, F) features, given the (E, PARTS) parts of the edges' prices."""
    features = np.empty((len(edges), OF_LINK + 2 * OF_END + len(model.habits)), np.float32)
    _describe(scene.rows, scene.frames, tails, heads, edges, parts, model.habits, features)
    return features


@fast_kernel
def _describe(
    rows: Records,
    frames: Records,
    tails: Records,
    heads: Records,
    edges: Records,
    parts: Floats32,
    habits: Floats,
    features: Floats32,
) -> None:
    for e in range(len(edges)):
        tail, head, out = tails[edges[e].tail], heads[edges[e].head], features[e]
        for k in range(PARTS):
            out[k] = rough_log(parts[e, k])
        _of_pair(rows, frames, tail, head, out[PARTS:])
        _of_end(rows[tail.row], frames[rows[tail.row].frame], tail, out[OF_LINK:])
        _of_end(rows[head.row], frames[rows[head.row].frame], head, out[OF_LINK + OF_END :])
        for k in range(len(habits)):
            out[OF_LINK + 2 * OF_END + k] = habits[k]


@inline
def _length(vector: complex, area: float) -> float:
    """Return the log of a squared length in sizes, levelled off below a fiftieth of a size."""
    return rough_log(square(vector) / area + 4e-4)


@inline
def _cosine(first: complex, second: complex, area: float) -> float:
    """Return the cosine between two vectors, fading to 0 for those too short to point anywhere."""
    lengths = (square(first) + 4e-4 * area) * (square(second) + 4e-4 * area)
    return (first.real * second.real + first.imag * second.imag) / math.sqrt(lengths)


@inline
def _growth(change: float) -> float:
    """Return a change in log size, levelled off beyond a fifth."""
    return change / (0.2 + abs(change))


@inline
def _overlap(offset: complex, first: complex, second: complex) -> float:
    """Return the area shared by boxes of these sides whose centres are `offset` apart."""
    x = min((first.real + second.real) / 2 - abs(offset.real), first.real, second.real)
    y = min((first.imag + second.imag) / 2 - abs(offset.imag), first.imag, second.imag)
    return max(x, 0.0) * max(y, 0.0)


@inline
def _of_pair(rows: Records, frames: Records, tail: Record, head: Record, out: Floats32) -> None:
    a, b = rows[tail.row], rows[head.row]
    frame = frames[b.frame]
    ticks, area = frame.tick - frames[a.frame].tick, a.size * b.size
    warp = between(frames, a.frame, b.frame)
    shared = carry(warp, a.at) - a.at
    move, change = b.at - a.at - shared, b.shape - a.shape
    if a.sensed and b.frame == a.frame + 1:
        move = b.at - a.at - a.shift
    medium, slow = tail.medium * warp[0], tail.slow * warp[0]
    out[0] = rough_log(ticks)
    out[1] = _length(move, area)
    out[2] = _length(move - medium * ticks, area)
    out[3] = _length(move - head.medium * ticks, area)
    out[4] = _length(move - slow * ticks, area)
    out[5] = _length(move - head.slow * ticks, area)
    out[6] = _length(move - (slow + head.slow) * (ticks / 2), area)
    out[7] = _cosine(move, medium, area)
    out[8] = _cosine(move, head.medium, area)
    out[9] = _cosine(move, slow, area)
    out[10] = _cosine(move, head.slow, area)
    out[11] = _cosine(medium, head.medium, area)
    out[12] = _cosine(slow, head.slow, area)
    out[13] = _cosine(tail.course * warp[0], head.course, area)
    out[14] = _cosine(move, tail.course * warp[0] + head.course, area)
    # A long body moves along its length, and its box is wide when it heads sideways.
    out[15] = (move * move).real / (square(move) + 4e-4 * area) * (a.wide + b.wide)
    out[16] = _cosine(move, a.outward * warp[0] * a.size, area)
    out[17] = _length(b.outward - a.outward * warp[0], 1.0)
    out[18] = min(max(change.real, -1.0), 1.0)
    out[19] = _length(change.real, 1.0)
    out[20] = _length(change.imag, 4.0)
    out[21] = _length((change + head.recent - tail.recent).real, 0.25)
    out[22] = _length((change + head.recent - tail.recent).imag, 4.0)
    out[23] = _length((change + head.lasting - tail.lasting).real, 0.25)
    out[24] = _length((change + head.lasting - tail.lasting).imag, 4.0)
    out[25] = _length(change.real + head.stature - tail.stature, 0.25)
    # When part of an object is hidden, one edge on each axis tends to stay.
    grown = (b.sides - a.sides) * 0.5
    out[26] = _length(
        complex(abs(move.real) - abs(grown.real), abs(move.imag) - abs(grown.imag)), area
    )
    common = _overlap(move, a.sides, b.sides)
    out[27] = common / (a.sides.real * a.sides.imag + b.sides.real * b.sides.imag - common)
    out[28] = _length(shared, area * 100)
    out[29] = turned(warp)
    out[30], out[31], out[32] = _hiding(rows, frames, a, b)
    # A body that was curving to the left goes on curving to the left.
    before, into = _cosine(1j * slow, medium, area), _cosine(1j * medium, move, area)
    out_of, after = (
        _cosine(1j * move, head.medium, area),
        _cosine(1j * head.medium, head.slow, area),
    )
    out[33], out[34], out[35] = before * into, into * out_of, out_of * after
    out[36] = _length(move - (tail.flow * warp[0] + head.flow) * (ticks / 2), area)
    out[37] = common / min(a.sides.real * a.sides.imag, b.sides.real * b.sides.imag)
    # The same link, judged from further back on both sides.
    whole, long = move + tail.lead * warp[0] + head.lead, ticks + tail.lead_ticks + head.lead_ticks
    remote = tail.remote * warp[0]
    out[38] = _length(whole - (remote + head.remote) * (long / 2), area)
    out[39] = _length(whole - remote * long, area)
    out[40] = _length(whole - head.remote * long, area)
    out[41] = _length((remote - head.remote) * long, area)
    out[42] = _cosine(remote * long, head.remote * long, area)
    # Growth slows down with age. Where it picks up again, a younger one has taken the place.
    out[43] = _growth(head.recent.real + tail.recent.real)


@inline
def _hiding(rows: Records, frames: Records, a: Record, b: Record) -> tuple[float, float, float]:
    """Say how well other boxes explain a gap.

    Returns the mean and the least share of the missing box that one of them covers, and its mean
    IoU with them, at up to three frames of the gap.
    """
    looks = min(b.frame - a.frame - 1, 3)
    if looks < 1:
        return 0.0, 0.0, 0.0
    sides = (a.sides + b.sides) * 0.5
    own = sides.real * sides.imag
    mean, least, alike = 0.0, 1.0, 0.0
    for look in range(1, looks + 1):
        t = a.frame + look * (b.frame - a.frame) // (looks + 1)
        share = (t - a.frame) / (b.frame - a.frame)
        at = carry(between(frames, a.frame, t), a.at) * (1 - share)
        at += carry(between(frames, b.frame, t), b.at) * share
        reach = sides.real + 2 * frames[t].unit
        low, high = frames[t].first, frames[t].stop
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (middle + 1, high) if rows[middle].at.real < at.real - reach else (low, middle)
            )
        cover, twin = 0.0, 0.0
        while low < frames[t].stop and rows[low].at.real < at.real + reach:
            other = rows[low]
            common = _overlap(other.at - at, sides, other.sides)
            if common:
                cover = max(cover, common / own)
                twin = max(twin, common / (own + other.sides.real * other.sides.imag - common))
            low += 1
        mean, least, alike = mean + cover / looks, min(least, cover), alike + twin / looks
    return mean, least, alike


@inline
def _of_end(row: Record, frame: Record, end: Record, out: Floats32) -> None:
    area = row.size**2
    out[0] = rough_log(end.count)
    out[1], out[2] = row.doubt, end.doubt
    out[3], out[4] = row.weak, end.weak
    out[5], out[6], out[7] = row.cover, row.twin, end.twin
    out[8] = min(max(end.outside, -2.0), 1.0)
    out[9] = end.missed
    out[10] = end.lasting.real
    out[11] = _length(end.medium, area)
    out[12] = _length(end.slow, area)
    out[13] = rough_log(end.shake / area + 1e-4)
    out[14] = rough_log(end.flicker.real + 0.25 * end.flicker.imag + 1e-4)
    out[15] = min(max(row.shape.real - frame.usual.real, -2.0), 2.0)
    out[16] = rough_log(end.hazard)
    out[17] = row.doubt - row.rival_doubt
    out[18] = _growth(end.recent.real)
