"""Sure examples from motion: whole, single bodies among the blobs of background subtraction."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from phenomot.data.arrays import Bools, Bytes, Floats
from phenomot.vision.resize import disc
from phenomot.vision.self_training import colours
from phenomot.vision.self_training.background import (
    OUTLINE,
    Plate,
    Stretch,
    View,
    difference,
    envelope,
)
from phenomot.vision.self_training.blobs import Blob, blobs_in

_LEAST_CONTRAST = 12  # grey levels
_SMALLEST = 6  # pixels of one animal
_MOST_BLOBS = 300  # of one sample, the largest
_STIRRED = 0.1  # the share of a spot that must have shown the floor for it to be an animal
_SIZES = 0.25, 4.0  # the least and greatest area of one animal, in usual areas
# By how much a large or small one may fill its ellipse less than most do, and be more slender.
_LESS_FULL, _MORE_SLENDER = 0.02, 1.3


def contrast_of(views: Sequence[View]) -> float | None:
    """Return how much what stands out from the noise differs; None if nothing does."""
    contrasts = [contrast for view in views if (contrast := _contrast(view.change))]
    return float(np.median(contrasts)) if len(contrasts) >= min(2, len(views)) > 0 else None


def _contrast(change: Bytes) -> int | None:
    counts = cv2.calcHist([change], [0], None, [256], [0, 256]).ravel().astype(np.float64)
    noise = int(np.searchsorted(np.cumsum(counts), 0.6 * counts.sum()))
    floor, contrast = max(4 * noise, _LEAST_CONTRAST // 2), 0
    # Iterative thresholding: the contrast sets the outline, and the outline which pixels count.
    for _ in range(8):
        above = np.cumsum(counts[floor:])
        if not len(above) or above[-1] < _SMALLEST / 2:
            return None
        contrast = floor + int(np.searchsorted(above, 0.9 * above[-1]))
        floor = max(floor, int(0.5 * contrast))
    return contrast if contrast >= max(6 * noise, _LEAST_CONTRAST) else None


def animal_palette(views: Sequence[View], contrast: float) -> Bools:
    """Return whether each colour's bin is an animal's rather than the floor's.

    Where a frame and the median differ, the animal is in whichever is less like the floor around.
    """
    animals, floors = [], []
    for view in views:
        pairs = [np.zeros((2, 0, 3), np.uint8)]
        for blob in _largest(view.change > OUTLINE * contrast, 40):
            around = view.empty[blob.around(max(blob.mask.shape))]
            step = 1 + max(around.shape) // 24
            usual = np.median(around[::step, ::step].reshape(-1, 3), axis=0)
            now, before = blob.of(view.pixels), blob.of(view.empty)
            arrived = (np.abs(now - usual).sum(1) > np.abs(before - usual).sum(1))[:, None]
            pairs.append(np.where(arrived, [now, before], [before, now]))
        animal, floor = np.concatenate(pairs, axis=1)
        animals.append(animal)
        floors.append(floor)
    return colours.histogram(animals) > colours.histogram(floors) + 1e-4


def empty_plate(stretch: Stretch, palette: Bools, contrast: float) -> Plate:
    """Return a stretch's median without the ghosts of animals that rest for most of it."""
    plate = stretch.median.copy()
    suspect = palette[colours.bins(plate)]
    shown = np.zeros(plate.shape[:2], np.float32)  # in how many samples the floor shows
    total = np.zeros(plate.shape, np.float32)
    for frame in stretch.frames:
        at = np.nonzero(
            suspect & (difference(stretch.median, *envelope(frame)) > OUTLINE * contrast)
        )
        bare = ~palette[colours.bins(frame[at])]
        at = at[0][bare], at[1][bare]
        shown[at] += 1
        total[at] += frame[at]
    known = shown >= min(2, len(stretch.frames) // 4)
    plate[known] = total[known] / shown[known, None].clip(1)
    hidden = np.zeros(plate.shape[:2], np.uint8)
    for spot in blobs_in(suspect, _SMALLEST):
        if spot.area < 0.1 * suspect.size and spot.of(known).mean() > _STIRRED:
            spot.paint(hidden, 1)
    hidden = np.asarray((cv2.dilate(hidden, disc(2)) > 0) & ~known, np.uint8)
    return Plate(np.asarray(cv2.inpaint(plate, hidden, 2, cv2.INPAINT_NS), np.uint8))


@dataclass(frozen=True, eq=False)
class Mover:
    """A body that differs from the empty scene.

    Attributes:
        sample: The view that it is in.
        weight: From 0 to 1: it is plain to see, outlined all round, and has not always been there.
    """

    sample: int
    blob: Blob
    weight: float


def movers_in(views: Sequence[View], contrast: float) -> list[Mover]:
    """Return every body that differs from the empty scene."""
    changed = [view.change > OUTLINE * contrast for view in views]
    busy = np.asarray(np.mean(changed, axis=0, dtype=np.float32))
    movers = []
    for sample, view in enumerate(views):
        faint = view.change > 0.3 * OUTLINE * contrast  # a pale belly, on a pale floor
        for blob in _largest(changed[sample], _MOST_BLOBS):
            for body in (one.with_bays(faint) for one in blob.bodies()):
                if body.area < _SMALLEST:
                    continue
                strength = min(float(body.of(view.change).max()) / contrast, 1)
                stays = float(np.median(body.of(busy)))
                weight = (strength * _closure(body, view)) ** 3 * (1 - 0.7 * stays)
                movers.append(Mover(sample, body, weight))
    return movers


def singles_among(movers: Sequence[Mover], area: float) -> list[Mover]:
    """Return the movers that are one whole animal, given the usual area of one.

    Animals that touch have another shape than one alone, so shape admits large and small ones.
    """
    weights = np.array([mover.weight for mover in movers])
    sizes = np.log([mover.blob.area / area for mover in movers])
    usual = np.abs(sizes) < np.log(1.35)
    if not usual.any():
        return []
    plain = weights >= 0.5 * np.quantile(weights[usual], 0.75)
    fills, elongations = np.array([(m.blob.fill, m.blob.elongation) for m in movers]).T
    usual &= plain
    shapely = fills >= np.quantile(fills[usual], 0.3) - _LESS_FULL
    low, high = np.quantile(elongations[usual], [0.25, 0.85])
    shapely &= (elongations >= low) & (elongations <= _MORE_SLENDER * high)
    chosen = usual & (fills >= 0.85 * np.median(fills[usual]))
    chosen |= plain & shapely & (sizes > np.log(_SIZES[0])) & (sizes < np.log(_SIZES[1]))
    return [mover for mover, keep in zip(movers, chosen, strict=True) if keep]


def usual_area(movers: Sequence[Mover]) -> float:
    """Return the area of one animal: the mode of the blobs' areas, or that of their halves."""
    areas = np.array([mover.blob.area for mover in movers], np.float64)
    # Specks are many, so each blob counts by its size.
    weights = np.array([mover.weight for mover in movers]) * np.sqrt(areas)
    # No view counts for more than a usual one, whatever reached into it.
    samples = np.array([mover.sample for mover in movers])
    totals = np.bincount(samples, weights)
    weights *= np.minimum(np.median(totals[np.unique(samples)]) / (totals[samples] + 1e-9), 1)
    grid = np.arange(np.log(areas.min()), np.log(areas.max()) + 0.05, 0.05)
    density: Floats = np.exp(-0.5 * ((grid[:, None] - np.log(areas)) / 0.15) ** 2) @ weights
    peaks = density == ndimage.maximum_filter1d(density, 7)
    below = grid[density.argmax()] - grid
    halves = peaks & (below > 0.45) & (below < 1.2) & (density > 0.4 * density.max())
    return float(np.exp(grid[halves.argmax() if halves.any() else density.argmax()]))


def _closure(body: Blob, view: View) -> float:
    """Return the share of an outline along which the frame has an edge, unlike a part or ghost."""
    span = body.around(3)
    mask = np.zeros(view.change[span].shape, np.uint8)
    body.within(span).paint(mask, 1)
    rim = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, disc(1)) > 0
    reach = disc(1 + 0.15 * body.thickness)
    edges, before = (
        cv2.morphologyEx(one[span], cv2.MORPH_GRADIENT, reach)[rim].max(1)
        for one in (view.pixels, view.empty)
    )
    if not len(edges):
        return 0.0
    return float(np.mean((edges > 0.3 * np.median(body.of(view.change))) & (edges > 0.8 * before)))


def _largest(changed: Bools, count: int) -> list[Blob]:
    return sorted(blobs_in(changed, _SMALLEST), key=lambda blob: -blob.area)[:count]
