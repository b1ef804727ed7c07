"""Fills the frames in which a track was missed, where its place is sure enough."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.compiled import kernel
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.network import shipped
from phenomot.tracking.auto.offers import Offers, open_ends
from phenomot.tracking.auto.pricing import price
from phenomot.tracking.auto.records import EDGE, Records
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.warps import between, carry, outside
from phenomot.tracking.result import Fills

# A filled box helps the scores, and a reader, once it is right about this often.
_WORTH_FILLING = 0.4


def fill_gaps(scene: Scene, model: Model) -> Fills:
    """Return boxes for the gaps in which the fill network expects them to be right."""
    offers = gaps(scene, model)
    sure = shipped("fills")(offers.features()) > math.log(_WORTH_FILLING / (1 - _WORTH_FILLING))
    return interpolate(scene, offers.rows[0][sure])


def gaps(scene: Scene, model: Model) -> Offers:
    """Return the links that skip frames."""
    rows = scene.rows
    skipped = rows["frame"][rows["next"]] - rows["frame"] - 1
    before = np.flatnonzero(~rows["dropped"] & (rows["next"] >= 0) & (skipped > 0))
    tails, heads = open_ends(scene, model, before, rows["next"][before].astype(np.int64))
    edges = np.empty(len(before), EDGE)
    edges["tail"] = edges["head"] = np.arange(len(before))
    edges["misses"] = skipped[before]
    return Offers(scene, model, tails, heads, edges, *price(scene, model, tails, heads, edges, 300))


def interpolate(scene: Scene, before: Ints) -> Fills:
    """Return boxes for the gaps that follow the rows `before`, in that order."""
    rows = scene.rows
    total = int((rows["frame"][rows["next"][before]] - rows["frame"][before] - 1).sum())
    after, step, boxes = np.empty(total, np.int64), np.empty(total, np.int64), np.empty((total, 4))
    count = _interpolate(rows, scene.frames, before, after, step, boxes)
    return Fills(scene.source[after[:count]], step[:count], boxes[:count])


@kernel
def _interpolate(
    rows: Records, frames: Records, before: Ints, after: Ints, step: Ints, boxes: Floats
) -> int:
    count = 0
    for i in before:
        a, b = rows[i], rows[rows[i].next]
        for t in range(a.frame + 1, b.frame):
            frame = frames[t]
            part = (frame.tick - frames[a.frame].tick) / (
                frames[b.frame].tick - frames[a.frame].tick
            )
            at = carry(between(frames, a.frame, t), a.at) * (1 - part)
            at += carry(between(frames, b.frame, t), b.at) * part
            if outside(at, frame.low, frame.high) > 0 and frames[a.frame].moves != frame.moves:
                continue
            shape = a.shape * (1 - part) + b.shape * part
            height = math.exp(shape.real) * math.sqrt(2 / (1 + math.exp(2 * shape.imag)))
            width = height * math.exp(shape.imag)
            after[count], step[count] = i, t
            boxes[count, 0], boxes[count, 1] = at.real - width / 2, at.imag - height / 2
            boxes[count, 2], boxes[count, 3] = width, height
            count += 1
    return count
