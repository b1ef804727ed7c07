"""Fills the frames in which a track was missed, where its place is sure enough."""

import math

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.boxes import iou
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.network import shipped
from phenomot.tracking.auto.offers import Offers, open_ends
from phenomot.tracking.auto.pricing import FAR, VARIANCE, price
from phenomot.tracking.auto.records import EDGE, Records
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.warps import between, carry, outside
from phenomot.tracking.result import Fills

# A filled box helps the scores, and a reader, once it is right about this often.
_WORTH_FILLING = 0.55
# The network has hardly met paths that are known to this share of a size. They are always filled.
_PLAIN = 0.02
_SAME_BOX = 0.6  # IoU from which a rejected box is taken instead of a filled one
_MOMENTUM = 0.6  # share of an end's velocity that bends the path through a short gap


def fill_gaps(scene: Scene, model: Model, spare: Bools) -> Fills:
    """Return boxes for the gaps in which the fill network expects them to be right.

    Where one of the (N,) `spare` rows lies on such a box, it joins the track instead.
    """
    offers = gaps(scene, model)
    if not len(offers.edges):
        return Fills()
    sure = shipped("fills")(offers.features()) > math.log(_WORTH_FILLING / (1 - _WORTH_FILLING))
    sure |= offers.parts[:, VARIANCE] * offers.parts[:, FAR] < _PLAIN**2
    fills = interpolate(offers, np.flatnonzero(sure))
    needed = np.ones(len(fills.step), np.bool_)
    spares = np.flatnonzero(spare)
    firsts = np.searchsorted(scene.rows["frame"][spares], np.arange(len(scene.frames) + 1))
    _adopt(scene.rows, scene.boxes, spares, firsts, fills.after, fills.step, fills.boxes, needed)
    return Fills(scene.source[fills.after[needed]], fills.step[needed], fills.boxes[needed])


def gaps(scene: Scene, model: Model) -> Offers:
    """Return the links that skip frames."""
    rows = scene.rows
    skipped = rows["frame"][rows["next"]] - rows["frame"] - 1
    before = np.flatnonzero(~rows["dropped"] & (rows["next"] >= 0) & (skipped > 0))
    tails, heads = open_ends(scene, model, before, rows["next"][before].astype(np.int64))
    edges = np.zeros(len(before), EDGE)
    edges["tail"] = edges["head"] = np.arange(len(before))
    edges["misses"] = skipped[before]
    return Offers(scene, model, tails, heads, edges, *price(scene, model, tails, heads, edges, 300))


def interpolate(links: Offers, chosen: Ints) -> Fills:
    """Return boxes for some of the `gaps`, in order. Their `after` is a row of the scene."""
    total = int(links.edges["misses"][chosen].sum())
    after, step, boxes = np.empty(total, np.int64), np.empty(total, np.int64), np.empty((total, 4))
    scene, momentum = links.scene, _MOMENTUM * links.model.persistence
    given = scene.rows, scene.frames, links.tails, links.heads, chosen, momentum
    count = _interpolate(*given, after, step, boxes)
    return Fills(after[:count], step[:count], boxes[:count])


@kernel
def _interpolate(
    rows: Records,
    frames: Records,
    tails: Records,
    heads: Records,
    chosen: Ints,
    momentum: float,
    after: Ints,
    step: Ints,
    boxes: Floats,
) -> int:
    count = 0
    for n in chosen:
        tail, head = tails[n], heads[n]
        a, b = rows[tail.row], rows[head.row]
        ticks = frames[b.frame].tick - frames[a.frame].tick
        chord = b.at - carry(between(frames, a.frame, b.frame), a.at)
        bend = momentum / (1 + ticks / 15) if min(tail.count, head.count) > 2 else 0.0
        for t in range(a.frame + 1, b.frame):
            frame = frames[t]
            part = (frame.tick - frames[a.frame].tick) / ticks
            at = carry(between(frames, a.frame, t), a.at) * (1 - part)
            at += carry(between(frames, b.frame, t), b.at) * part
            # A cubic Hermite curve, as its departure from the chord.
            away = (tail.medium * ticks - chord) * (1 - part) - (head.medium * ticks - chord) * part
            at += away * (bend * part * (1 - part))
            if outside(at, frame.low, frame.high) > 0 and frames[a.frame].moves != frame.moves:
                continue
            shape = (a.shape + tail.recent * 0.5) * (1 - part) + (
                b.shape + head.recent * 0.5
            ) * part
            height = math.exp(shape.real) * math.sqrt(2 / (1 + math.exp(2 * shape.imag)))
            width = height * math.exp(shape.imag)
            after[count], step[count] = tail.row, t
            boxes[count, 0], boxes[count, 1] = at.real - width / 2, at.imag - height / 2
            boxes[count, 2], boxes[count, 3] = width, height
            count += 1
    return count


@kernel
def _adopt(
    rows: Records,
    boxes: Floats,
    spares: Ints,
    firsts: Ints,
    after: Ints,
    step: Ints,
    filled: Floats,
    needed: Bools,
) -> None:
    """Put spare rows into the tracks whose filled boxes they lie on. `firsts` is by frame."""
    last = -1
    for n in range(len(after)):
        last = last if n and after[n] == after[n - 1] else after[n]
        best, match = _SAME_BOX, -1
        for i in spares[firsts[step[n]] : firsts[step[n] + 1]]:
            overlap = iou(filled, n, boxes, i)
            if overlap > best and rows[i].dropped and rows[i].group == rows[last].group:
                best, match = overlap, i
        if match >= 0:
            row, later = rows[match], rows[last].next
            row.last, row.next, row.confidence = last, later, rows[later].confidence
            rows[last].next, rows[later].last = match, match
            row.dropped, needed[n], last = False, False, match
