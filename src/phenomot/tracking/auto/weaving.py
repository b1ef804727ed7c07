"""Weaves a short track into the gaps of a longer one on which it lies.

A detector may flip between two boxes for one object, such as a leaf with its stalk and without.
Each kind then links up with its like, and the object is counted twice.
"""

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.boxes import intersection
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.chains import label_tracks
from phenomot.tracking.auto.constraints import separate
from phenomot.tracking.auto.filling import gaps, interpolate
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.records import Records
from phenomot.tracking.auto.scene import Scene

_SHORT = 10  # rows of a track, and frames of a gap
_ON = 0.5  # share of the smaller box that two have in common
_CONFIDENCE = 0.8


def weave(scene: Scene, model: Model) -> None:
    """Merge each short track whose boxes all lie where one other track was missed."""
    rows, labels = scene.rows, label_tracks(scene.rows)[0]
    counts = np.append(np.bincount(labels + 1)[1:], _SHORT + 1)
    strays = np.flatnonzero((counts[labels] <= _SHORT) & ~rows["kept"])
    if not len(strays):
        return
    offers = gaps(scene, model)
    brief = (offers.edges["misses"] <= _SHORT) & (rows["fixed"][offers.rows[1]] == 0)
    fills = interpolate(offers, np.flatnonzero(brief))
    firsts = np.searchsorted(rows["frame"][strays], np.arange(len(scene.frames) + 1))
    hosts = _hosts(rows, scene.boxes, strays, firsts, fills.after, fills.step, fills.boxes)
    _weave(rows, labels, counts, hosts)
    separate(scene)


@kernel
def _hosts(
    rows: Records,
    boxes: Floats,
    strays: Ints,
    firsts: Ints,
    after: Ints,
    step: Ints,
    filled: Floats,
) -> Ints:
    """Return (N,) the row before the gap that each row lies in, or -1. `firsts` is by frame."""
    hosts = np.full(len(rows), -1)
    for n in range(len(after)):
        best, match = _ON, -1
        for i in strays[firsts[step[n]] : firsts[step[n] + 1]]:
            smaller = min(filled[n, 2] * filled[n, 3], boxes[i, 2] * boxes[i, 3])
            share = intersection(filled, n, boxes, i) / smaller
            if share > best and rows[i].group == rows[after[n]].group:
                best, match = share, i
        if match >= 0:
            hosts[match] = after[n]
    return hosts


@kernel
def _weave(rows: Records, labels: Ints, counts: Ints, hosts: Ints) -> None:
    host_of = np.full(len(counts), -2)  # each track's one host; -1 if it has none
    for i in range(len(rows)):
        host, track = labels[hosts[i]] if hosts[i] >= 0 else -1, labels[i]
        agrees = host_of[track] == -2 or host_of[track] == host
        host_of[track] = host if agrees and counts[host] > counts[track] else -1
    for i in range(len(rows)):
        if labels[i] >= 0 and host_of[labels[i]] >= 0 and host_of[host_of[labels[i]]] < 0:
            row, last = rows[i], hosts[i]
            while rows[rows[last].next].frame < row.frame:
                last = rows[last].next
            row.last, row.next = last, rows[last].next
            rows[last].next = rows[row.next].last = i
            row.confidence = rows[row.next].confidence = _CONFIDENCE
            row.realness = rows[last].realness
