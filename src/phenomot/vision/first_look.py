"""A guess at the objects within a second, to show while the real detector is being learned.

Unaided, it is background subtraction or a threshold on green. Clicks correct it, or any other
detector, by exemplar LDA on the backbone's features (Hariharan et al., 2012).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Self

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from phenomot.data.arrays import Bools, Bytes, Floats, Floats32
from phenomot.errors import InputError
from phenomot.media import Frames
from phenomot.vision.clicks import Click
from phenomot.vision.detectors.base import Found
from phenomot.vision.detectors.colours import SURELY_GREEN, greenness
from phenomot.vision.resize import disc, resized, within
from phenomot.vision.self_training.background import OUTLINE, Plate, compare, temporal_median
from phenomot.vision.self_training.features import GRAIN, STRIDE, Features, backbone
from phenomot.vision.self_training.motion_examples import contrast_of
from phenomot.vision.self_training.outlines import outlines

_SAMPLES = 7
_SIDE = 960  # of the pictures that are searched
_UNSTEADY = 0.25  # the share of a frame that changes when there is no empty scene to speak of
_SMALLEST = 5  # pixels of an object
_LEAST_PART = 0.25  # of the usual area; less is a speck
_MOST_FOUND = 500
_BODY = 24  # pixels across an object, as the backbone is shown it
_CROP = 96  # pixels around a click that the backbone is shown
_ALIKE = 0.75  # of the way from the scene's mean look to a usual object's


@dataclass(frozen=True, eq=False)
class Glance:
    """What a few frames show of a recording.

    Attributes:
        samples: RGB frames from all over it, shrunk to one size.
        plate: The empty scene; None if the camera moves.
        contrast: Levels by which what moves differs from it; None if nothing does.
        area: The usual area of what moves, in the samples' pixels.
    """

    samples: list[Bytes]
    plate: Plate | None = None
    contrast: float | None = None
    area: float = 0.0

    @classmethod
    def of(cls, frames: Frames) -> Self:
        """Read the samples of a recording, and find its background."""
        samples = [within(pixels, _SIDE) for _, pixels in frames.stream(frames.landmarks(_SAMPLES))]
        if not samples:
            raise InputError(f"{frames.path}: its frames cannot be read. Check that it is whole.")
        samples = [resized(one, samples[0].shape[1::-1]) for one in samples]
        plate = Plate(temporal_median(samples))
        views = [view for sample in samples if (view := compare(sample, [plate]))]
        if len(views) < 3 or np.median([np.mean(one.change > 16) for one in views]) > _UNSTEADY:
            return cls(samples)
        if (contrast := contrast_of(views)) is None:
            return cls(samples, plate)
        areas = np.concatenate([_patches(one.change > OUTLINE * contrast)[1] for one in views])
        return cls(samples, plate, contrast, _usual(areas)) if len(areas) else cls(samples, plate)

    def moving(self, pixels: Bytes) -> Found:
        """Return what differs from the empty scene in an RGB frame."""
        if self.plate is None or self.contrast is None:
            return Found.nothing()
        if (view := compare(self._shrunk(pixels), [self.plate])) is None:
            return Found.nothing()
        boxes, areas = _patches(view.change > OUTLINE * self.contrast)
        return self._in_frame(boxes[areas > _LEAST_PART * self.area], pixels)

    def green(self, pixels: Bytes) -> Found:
        """Return the patches of foliage in an RGB frame."""
        smooth = np.asarray(cv2.blur(self._shrunk(pixels), (3, 3)), np.uint8)
        green = (greenness(smooth) > SURELY_GREEN).view(np.uint8)
        solid = cv2.morphologyEx(green, cv2.MORPH_OPEN, disc(1)) > 0
        if not len(areas := _patches(solid)[1]):
            return Found.nothing()
        # Stalks are thin and pale, so a plant's leaves are joined across the gaps that they leave.
        gap = disc(min(0.15 * np.sqrt(_usual(areas)), 12))
        boxes, areas = _patches(cv2.morphologyEx(solid.view(np.uint8), cv2.MORPH_CLOSE, gap) > 0)
        return self._in_frame(boxes[areas > _LEAST_PART**2 * _usual(areas)], pixels)

    def _shrunk(self, pixels: Bytes) -> Bytes:
        return resized(pixels, self.samples[0].shape[1::-1])

    def _in_frame(self, boxes: Floats, pixels: Bytes) -> Found:
        zoom = pixels.shape[1] / self.samples[0].shape[1]
        return Found(boxes * zoom, np.ones(len(boxes)))


def _patches(mask: Bools) -> tuple[Floats, Floats]:
    """Return the (N, 4) boxes and (N,) areas of a mask's connected components, largest first."""
    stats = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:].astype(np.float64)
    stats = stats[stats[:, 4] >= _SMALLEST]
    stats = stats[np.argsort(-stats[:, 4], kind="stable")[:_MOST_FOUND]]
    return stats[:, :4], stats[:, 4]


def _usual(areas: Floats) -> float:
    """Return the median of some areas. Specks are many, so each counts by its size."""
    return float(np.quantile(areas, 0.5, weights=areas, method="inverted_cdf"))


@dataclass(frozen=True, eq=False)
class Correction:
    """What a few clicks say of a detector's finds: which it missed, and which are false.

    Attributes:
        size: Pixels across an object.
        mean, whitening: (C,) and (C, C); they make the scene's features standard normal.
        wanted, unwanted: (N, C) whitened looks of objects, and of counter-examples.
        weights: (C,) score features: 0 is the scene's mean look, and 1 a usual object's.
    """

    features: Features
    size: float
    zoom: float
    mean: Floats32
    whitening: Floats32
    wanted: Floats32
    unwanted: Floats32
    weights: Floats32

    @classmethod
    def fit(cls, clicks: Sequence[Click], found: Found) -> Self:
        """Learn from clicks. The first is on an object, and `found` is of its frame."""
        pixels = clicks[0].pixels
        own = [one for one in clicks if one.pixels is pixels]
        examples = [one for one in clicks if one.is_object]
        size = _size_of(examples, own, found)
        # In steps, so that the looks of earlier clicks still serve after another.
        zoom = 2 ** (round(3 * np.log2(_BODY / size)) / 3)
        zoom = min(zoom, 1.5 * _SIDE / max(pixels.shape[:2]))
        features = _features_for(pixels)
        cells = _described(pixels, features, zoom)
        scene = cells[::2, ::2].reshape(-1, cells.shape[2])
        mean, spread = scene.mean(0), scene.std(0) + 0.05
        variances, axes = np.linalg.eigh(np.cov((scene / spread).T))
        whitening = (axes / np.sqrt(variances + 0.5) / spread[:, None]).astype(np.float32)

        def looks(some: Sequence[Click]) -> Floats32:
            raw = np.reshape([_look_of(one, features, zoom) for one in some], (-1, len(mean)))
            return np.asarray((raw - mean) @ whitening, np.float32)

        wanted = looks(examples)
        weights = whitening @ wanted.mean(0)
        clicked = np.array([one.point for one in own if one.is_object])
        scores = _at(_scores(cells, mean, weights, size * zoom), clicked * zoom)
        # The fewer the examples, the more they outscore others of their kind.
        weights /= max(float(np.median(scores)), 1e-6) * (1 - 0.2 / len(examples))
        unwanted = looks([one for one in clicks if not one.is_object])
        # The finds that resemble the examples show how else an object may look.
        seen = (_at(cells, _middles(found.boxes) * zoom) - mean) @ whitening
        if len(usual := seen[_nearer(seen, wanted, unwanted) & ~_refused(found.boxes, own)]):
            wanted = np.vstack([wanted, usual.mean(0)])
        return cls(features, size, zoom, mean, whitening, wanted, unwanted, weights)

    def __call__(self, pixels: Bytes, found: Found, clicks: Sequence[Click] = ()) -> Found:
        """Return a detector's finds in an RGB frame, corrected. `clicks` are on this frame.

        What is added has no outline: its mask is empty text.
        """
        cells = _described(pixels, self.features, self.zoom)
        clicked = np.reshape([one.point + 0.5 for one in clicks if one.is_object], (-1, 2))
        kept = self._accepts(cells, _middles(found.boxes)) | _holding(found.boxes, clicked)
        kept &= ~_refused(found.boxes, clicks)
        peaks = self._peaks(cells)
        peaks = peaks[(peaks < pixels.shape[1::-1]).all(1)]  # the features cover a margin too
        peaks = peaks[self._accepts(cells, peaks) & ~_refused(self._around(peaks), clicks)]
        boxes = found.boxes[kept]
        for point in np.vstack([clicked, peaks]):
            if not _holding(boxes, point[None], 0.2 * self.size).any():
                boxes = np.vstack([boxes, self._around(point[None])])
        masks = [mask for mask, keep in zip(found.masks or (), kept, strict=False) if keep]
        return Found(boxes, np.ones(len(boxes)), masks=masks + [""] * (len(boxes) - len(masks)))

    def _peaks(self, cells: Floats32) -> Floats:
        """Return (N, 2) the places that look most like the examples, best first."""
        scores = _scores(cells, self.mean, self.weights, self.size * self.zoom)
        highest = scores == cv2.dilate(scores, disc(max(0.45 * self.size * self.zoom / STRIDE, 1)))
        places = np.argwhere(highest & (scores > _ALIKE))
        places = places[np.argsort(-scores[tuple(places.T)])[:_MOST_FOUND]]
        return np.asarray((places[:, ::-1] + 0.5) * STRIDE / self.zoom)

    def _accepts(self, cells: Floats32, points: Floats) -> Bools:
        """Return which of (N, 2) places look more like an object than like a counter-example."""
        looks = (_at(cells, points * self.zoom) - self.mean) @ self.whitening
        return _nearer(looks, self.wanted, self.unwanted)

    def _around(self, points: Floats) -> Floats:
        return np.hstack([points - self.size / 2, np.full(points.shape, self.size)])


@cache
def load_backbone() -> None:
    """Fetch, build and run the backbone once, so that the first click need not wait for that."""
    blank = np.zeros((_CROP, _CROP, 3), np.uint8)
    _described(blank, _features_for(blank), 1)


def _nearer(looks: Floats32, wanted: Floats32, unwanted: Floats32) -> Bools:
    """Return which of (N, C) looks have their nearest neighbour, by angle, among the wanted."""
    near, other = (cdist(looks, some, "cosine").min(1, initial=3) for some in (wanted, unwanted))
    return np.asarray(near < other)


def _scores(cells: Floats32, mean: Floats32, weights: Floats32, across: float) -> Floats32:
    """Return the (h, w) scores of (h, w, C) features, for objects so many pixels across."""
    scores = cells @ weights - mean @ weights
    return np.asarray(cv2.GaussianBlur(scores, (0, 0), across / STRIDE / 8), np.float32)


def _size_of(clicks: Sequence[Click], own: Sequence[Click], found: Found) -> float:
    """Return the pixels across a usual one of some clicked objects. `own` are on `found`."""
    sizes = []
    for click in clicks[:5]:
        under = found.boxes[_holding(found.boxes, click.point[None])] if click in own else ()
        box = click.box if click.box[2:].all() else next(iter(under), None)
        sizes.append(_outlined_size(click) if box is None else np.sqrt(box[2] * box[3]))
    return max(float(np.median(sizes)), 3.0)


@lru_cache(maxsize=32)
def _outlined_size(click: Click) -> float:
    small = within(click.pixels, _SIDE)
    zoom = small.shape[1] / click.pixels.shape[1]
    (blob,) = outlines([(small, click.point * zoom)])
    return float(np.sqrt(blob.mask.size) / zoom)


def _features_for(pixels: Bytes) -> Features:
    some = pixels[::16, ::16].reshape(-1, 3)
    red, green, blue = some.mean(0).astype(int).tolist()
    spread = max(float((some - some.mean(0)).std()), 10.0)
    return Features((red, green, blue), spread, 1.0, backbone() is not None)


def _described(pixels: Bytes, features: Features, zoom: float) -> Floats32:
    """Return the (h, w, C) features of an RGB picture, enlarged by `zoom`."""
    width, height = (max(round(side * zoom), 1) for side in pixels.shape[1::-1])
    scaled = resized(pixels, (width, height))
    whole = np.pad(scaled, [(0, -height % GRAIN), (0, -width % GRAIN), (0, 0)], "edge")
    cells = features(whole, np.zeros(whole.shape[:2], np.uint8))
    mean = np.array(features.mean, np.float32)
    colours = (resized(whole, cells.shape[1::-1]) - mean) / features.spread
    around = [cv2.GaussianBlur(colours, (0, 0), reach * _BODY / STRIDE) for reach in (0.15, 0.5)]
    return np.asarray(np.dstack([cells, *around]), np.float32)


@lru_cache(maxsize=256)
def _look_of(click: Click, features: Features, zoom: float) -> Floats32:
    """Return the (C,) features at a click, averaged over the eight ways to turn and mirror it."""
    span = round(_CROP / zoom)
    near = cv2.getRectSubPix(click.pixels, (span, span), click.point.tolist())
    crop = resized(near, (_CROP, _CROP))
    ways = [np.rot90(side, turns) for side in (crop, crop[::-1]) for turns in range(4)]
    middles = np.array([(0.5 * _CROP, (i + 0.5) * _CROP) for i in range(len(ways))])
    return np.asarray(_at(_described(np.vstack(ways), features, 1), middles).mean(0))


def _at(cells: Floats32, points: Floats) -> Floats32:
    """Return the (N, C) mean features of the four cells around each of (N, 2) pixels."""
    corner = np.subtract(cells.shape[1::-1], 2)
    x, y = np.clip(points / STRIDE - 0.5, 0, corner).astype(int).T
    return np.asarray((cells[y, x] + cells[y + 1, x] + cells[y, x + 1] + cells[y + 1, x + 1]) / 4)


def _middles(boxes: Floats) -> Floats:
    return boxes[:, :2] + boxes[:, 2:] / 2


def _holding(boxes: Floats, points: Floats, margin: float = 0.0) -> Bools:
    """Return which of (N, 4) boxes hold any of (M, 2) points."""
    offsets = np.abs(points - _middles(boxes)[:, None])
    inside = np.asarray((offsets <= boxes[:, None, 2:] / 2 + margin).all(2))
    return np.asarray(inside.any(1))


def _refused(boxes: Floats, clicks: Sequence[Click]) -> Bools:
    """Return the boxes that were marked as false: the smallest under each counter-example."""
    refused = np.zeros(len(boxes), np.bool_)
    for click in clicks:
        under = np.flatnonzero(_holding(boxes, click.point[None] + 0.5))
        if len(under) and not click.is_object:
            refused[under[boxes[under, 2:].prod(1).argmin()]] = True
    return refused
