"""The maps that the head predicts: their targets, their loss, and the objects that they show.

Each cell of a map covers two pixels by two. It says whether it lies on an object (a mask), is at
one's centre (as in CenterNet), how much of one object it is (a density, as in crowd counting),
and where that object's centre and axis are (as in Panoptic-DeepLab).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.special import expit, softmax

from phenomot.data.arrays import Bytes, Floats, Floats32, Ints
from phenomot.vision.self_training.clustering import AXIS_WEIGHT, cluster
from phenomot.vision.self_training.examples import DECOY, UNNAMED
from phenomot.vision.self_training.tracing import Components, regions_of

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
_LOGIT = 30  # levels of a byte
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
class Instances:
    """The N objects in some maps.

    Attributes:
        field: (h, w) the mask's logits as bytes, which pass an object's `levels` (N,) on it.
        centres: (N, 2) x, y in cells.
        masses: (N,) how much of one whole object the network saw in each.
        scores: (N,) from 0 to 1: it is one object, no more and no less, and has a plain centre.
    """

    regions: Components
    field: Bytes
    levels: Floats
    centres: Floats
    masses: Floats
    scores: Floats
    kinds: Ints


def instances(maps: Floats32) -> Instances:
    """Return the objects in (h, w, K) maps, however slight."""
    field = (maps[..., MASK].clip(-4, 4) * _LOGIT + 128.5).astype(np.uint8)
    near = cv2.dilate((field > 128 - _LOGIT).view(np.uint8), np.ones((3, 3), np.uint8))
    groups = regions_of(near > 0)
    cells = maps[groups.y, groups.x]
    density = np.exp(cells[:, DENSITY].clip(-20, 3)).astype(np.float64) / _AREA
    regions = _split(groups, maps, cells, density)
    masses = regions.sums(density) + 1e-9
    centres = np.column_stack([regions.sums(density * one) for one in (regions.x, regions.y)])
    plain = np.sqrt(expit(regions.maxima(cells[:, CENTRE])))
    logits = [regions.sums(density * one) for one in cells[:, CLASSES:].T]
    return Instances(
        regions,
        field,
        # An object that the network doubts still has an outline, at a lower level.
        np.minimum(regions.maxima(field[regions.y, regions.x]) - _LOGIT, 128),
        centres / masses[:, None],
        masses,
        np.minimum(masses, 1.2 / masses).clip(max=1) * plain,
        np.argmax(logits or [masses], axis=0),
    )


def _split(groups: Components, maps: Floats32, cells: Floats32, density: Floats) -> Components:
    """Share each group's cells among its objects, by their votes for a centre and an axis."""
    if not len(crowded := np.flatnonzero(groups.sums(density) >= _ONE)):
        return groups
    places = np.column_stack([groups.x, groups.y]) / _UNIT + cells[:, OFFSET]
    votes = np.column_stack([places, AXIS_WEIGHT * cells[:, AXIS], density])
    heat = np.asarray(cv2.GaussianBlur(expit(maps[..., CENTRE]), (0, 0), 0.6), np.float32)
    peaks = (heat == cv2.dilate(heat, np.ones((3, 3), np.uint8))) & (heat > _LEAST_PEAK)
    peaks = peaks[groups.y, groups.x]
    owners, count = groups.owners.copy(), groups.count
    for group in crowded:
        own = groups.owners == group
        seeds = votes[own & peaks]
        found = cluster(votes[own], seeds if len(seeds) else votes[own][:1], heat, _UNIT)
        # The first keeps the group's number, so that none is left without cells.
        numbers = np.cumsum(np.bincount(found) > 0) - 1
        owners[own] = np.where(numbers[found], count + numbers[found] - 1, group)
        count += int(numbers[-1])
    groups.labels[groups.y, groups.x] = owners + 1
    return replace(groups, owners=owners, count=count)
