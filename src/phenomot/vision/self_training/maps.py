"""The maps that the head predicts: their targets, their loss, and the objects that they show.

Each cell of a map covers two pixels by two. It says whether it lies on an object (a mask), is at
one's centre (as in CenterNet), how much of one object it is (a density, as in crowd counting),
and where that object's centre and axis are (as in Panoptic-DeepLab).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit, softmax

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.vision.self_training.blobs import Blob, blobs_in
from phenomot.vision.self_training.clustering import AXIS_WEIGHT, Votes, cluster
from phenomot.vision.self_training.examples import DECOY, UNNAMED

#: Pictures are scaled so that the root of an object's usual area is this many pixels.
BODY = 18.0
MASK, CENTRE, DENSITY = 0, 1, 2
OFFSET = slice(3, 5)  # to the centre, in units of `_UNIT`
AXIS = slice(5, 7)  # twice the direction, as a vector as long as the log of the elongation
CLASSES = 7  # the first of the classes' logits; in targets, the class itself or -1
WEIGHT = 8  # in targets only

_UNIT = BODY / 2  # cells
_AREA = _UNIT**2
_LEAST_PEAK = 0.06
_ONE = 1.25  # the mass up to which a group is one object


def priors(classes: int) -> Floats32:
    """Return what each output is before anything is learned."""
    return np.array([-2, -4, -2, 0, 0, 0, 0] + [0] * classes, np.float32)


def targets(bodies: Sequence[tuple[Floats32, Floats32, int]], weight: Floats32) -> Floats32:
    """Return the (h, w, 9) targets of a crop.

    Args:
        bodies: For each object, the lowest first: its (h, w) cover from 0 to 1, where (h, w)
            the scene and the frame's edge do not hide it, and its class.
        weight: (h, w) how sure it is that there is nothing else.
    """
    maps = np.zeros((WEIGHT + 1, *weight.shape), np.float32)
    maps[CLASSES], maps[WEIGHT] = UNNAMED, weight
    free = np.ones_like(weight)
    for cover, shown, kind in reversed(bodies):
        y, x = np.nonzero(cover > 0.1)
        if len(x) < 3:
            continue
        whole = cover[y, x]
        visible = whole * free[y, x] * shown[y, x]
        free[y, x] -= visible
        if kind == DECOY or visible.sum() < 0.05 * whole.sum():
            continue
        points = x + 1j * y
        offsets = visible @ points / visible.sum() - points
        size, skew = whole @ np.abs(offsets) ** 2 / whole.sum(), whole @ offsets**2 / whole.sum()
        axis = (
            skew / (abs(skew) + 1e-9) * 0.5 * np.log((size + abs(skew)) / (size - abs(skew) + 0.2))
        )
        turned = offsets * np.exp(-0.5j * np.angle(skew))
        along, across = (size + abs(skew)) / 2, (size - abs(skew)) / 2
        peak = np.exp(-2.5 * (turned.real**2 / (along + 2) + turned.imag**2 / (across + 2)))
        mass = min(visible.sum() / (0.4 * whole.sum()), 1)
        maps[MASK, y, x] += visible
        maps[CENTRE, y, x] = np.maximum(maps[CENTRE, y, x], mass * peak / peak.max())
        maps[DENSITY, y, x] += visible * (_AREA * mass / visible.sum())
        own = visible > 0.4
        y, x, offsets = y[own], x[own], offsets[own] / _UNIT
        maps[OFFSET, y, x] = offsets.real, offsets.imag
        maps[AXIS, y, x] = [[axis.real], [axis.imag]]
        maps[CLASSES, y, x] = kind
    return maps.transpose(1, 2, 0)


def errors(outputs: Floats32, wanted: Floats32) -> Floats32:
    """Return the loss's gradient for (N, K) outputs and their (N, 9) targets."""
    gradient = np.zeros_like(outputs)
    gradient[:, MASK] = expit(outputs[:, MASK]) - wanted[:, MASK]  # cross-entropy
    gradient[:, CENTRE] = 4 * (expit(outputs[:, CENTRE]) - wanted[:, CENTRE])
    gradient[:, DENSITY] = np.exp(outputs[:, DENSITY].clip(-20, 3)) - wanted[:, DENSITY]  # Poisson
    on = np.flatnonzero(wanted[:, MASK] > 0.6)
    shape = slice(OFFSET.start, AXIS.stop)
    gradient[on, shape] = (5 * (outputs[on, shape] - wanted[on, shape])).clip(-1, 1)  # Huber
    if outputs.shape[1] > CLASSES:
        on = on[wanted[on, CLASSES] >= 0]
        gradient[on, CLASSES:] = softmax(outputs[on, CLASSES:], axis=1)
        gradient[on, CLASSES + wanted[on, CLASSES].astype(np.int64)] -= 1
    gradient *= wanted[:, WEIGHT, None]
    return gradient


@dataclass(frozen=True, eq=False)
class Instance:
    """One object in the maps.

    Attributes:
        logits: (h, w) above zero on the object. Its top left cell is at `x`, `y`.
        centre: x, y in cells.
        mass: How much of one whole object the network saw in it.
        score: From 0 to 1: it is one object, no more and no less, and has a plain centre.
    """

    logits: Floats32
    x: int
    y: int
    centre: Floats
    mass: float
    score: float
    kind: int


def instances(maps: Floats32, least: float) -> list[Instance]:
    """Return the objects in (h, w, K) maps that have at least some mass."""
    near = cv2.dilate((maps[..., MASK] > -1).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    found = []
    for group in blobs_in(near, 16):
        local = maps[group.span]
        cells = local[group.mask]
        density = np.exp(cells[:, DENSITY].clip(max=3)) / _AREA
        if density.sum() < least:
            continue
        y, x = np.nonzero(group.mask)
        owners = _owners(local, group, density)
        for owner in np.unique(owners):
            own = owners == owner
            logits = np.full((group.mask.shape[0] + 2, group.mask.shape[1] + 2), -4, np.float32)
            logits[y[own] + 1, x[own] + 1] = cells[own, MASK].clip(-4, 4)
            mass = float(density[own].sum())
            centre = density[own] @ np.column_stack([x[own], y[own]]) / mass + (group.x, group.y)
            score = min(mass, 1.2 / mass, 1) * float(np.sqrt(expit(cells[own, CENTRE].max())))
            kind = (density[own] @ cells[own, CLASSES:]).argmax() if maps.shape[2] > CLASSES else 0
            found.append(Instance(logits, group.x - 1, group.y - 1, centre, mass, score, int(kind)))
    return found


def _owners(local: Floats32, group: Blob, density: Floats32) -> Ints:
    """Share a group's cells among its objects, by their votes for a centre and an axis."""
    if density.sum() < _ONE:
        return np.zeros(len(density), np.int64)
    cells = local[group.mask]
    votes = np.argwhere(group.mask)[:, ::-1] / _UNIT + cells[:, OFFSET]
    votes = np.hstack([votes, AXIS_WEIGHT * cells[:, AXIS]])
    heat = np.asarray(cv2.GaussianBlur(expit(local[..., CENTRE]), (0, 0), 0.6), np.float32)
    peaks = (heat == cv2.dilate(heat, np.ones((3, 3), np.uint8))) & (heat > _LEAST_PEAK)
    seeds = votes[peaks[group.mask]]
    return cluster(Votes(votes, density, heat, _UNIT), seeds if len(seeds) else votes[:1])
