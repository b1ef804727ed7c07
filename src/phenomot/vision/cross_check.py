"""A second opinion on a few frames, for the verdict on a run.

Background subtraction finds what moves, exemplar LDA what looks like the tracked objects, and
histogram backprojection what has the colour of the tracked plants. The detector itself is shown
mirror images. What they find is kept as spots, so that a verdict can tell when an edit has dealt
with one.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from phenomot.data import Detections, masks
from phenomot.data.arrays import Bools, Bytes, Floats, Floats32, Ints
from phenomot.data.table import MASK
from phenomot.media import Frames
from phenomot.vision.appearance import mobilenet
from phenomot.vision.cache import Cache, key_of
from phenomot.vision.detectors import colours
from phenomot.vision.detectors.base import Found, FrameDetector
from phenomot.vision.detectors.cropped import Crop
from phenomot.vision.onnx_session import open_session
from phenomot.vision.resize import disc, resized

#: Frame number, x and y in pixels, and how many objects it seems to be.
Spot = tuple[int, float, float, float]

_FRAMES, _PLATE_FRAMES = 4, 8
_BODY = 24.0  # pixels along the side of a usual object's box, as it is looked at
_MOST_PIXELS, _MOST_OF_PLANTS = 400_000, 1_200_000  # of a frame, as it is looked at
_STRIDE, _GRAIN = 4, 16  # of the network's finest and coarsest maps
_MOST_CELLS = 3000  # of each frame's background, that the discriminant is fitted to
_FRAMES_FOR_MIRROR = 15  # for each that is detected in again
_BUMPS = 5  # frames in which a camera may move, and still be fixed
_LEAST_CHANGE = 18  # levels
_UPHEAVAL = 0.1  # share of the frame, from which a change is not that of objects
_LONGEST = 6  # length over width, from which a changed patch is the edge of something
# From where to where the weight of a spot rises from 0 to 1, as a share of the usual object's:
_ALIKE, _UNLIKE = (0.4, 0.8), (0.15, 0.45)  # score
_SEEDLING, _BUD = (0.02, 0.1), (0.03, 0.25)  # area
_SPECK = 12  # pixels
_MOST_SPOTS = 60  # of one kind in one frame


@dataclass(frozen=True, eq=False)
class Glance:
    """One frame at the size at which it is looked at, with what was tracked in it.

    Attributes:
        zoom: (2,) its pixels for each of the frame's, across and down.
        boxes: (N, 4) of the tracked objects, in its own pixels.
        owners: (H, W) the number from 1 of the object that each pixel is part of; else 0.
    """

    frame: int
    pixels: Bytes
    zoom: Floats
    boxes: Floats
    owners: NDArray[np.int32]

    @classmethod
    def of(cls, tracks: Detections, index: int, pixels: Bytes, size: tuple[int, int]) -> Self:
        frame = int(tracks.clock.frames[index])
        own = tracks.filter(tracks.frames == frame)
        zoom = np.divide(size, pixels.shape[1::-1])
        boxes, owners = own.boxes * np.tile(zoom, 2), np.zeros(size[::-1], np.int32)
        outlines = own.rows[MASK] if MASK in own.rows else [None] * len(own)
        for number, (box, mask) in enumerate(zip(boxes, outlines, strict=True), 1):
            if mask:
                parts = [(part * zoom).round().astype(np.int32) for part in masks.contours(mask)]
                cv2.fillPoly(owners, parts, [number])
            else:
                cv2.ellipse(owners, (box[:2] + box[2:] / 2, 0.8 * box[2:], 0), [number], cv2.FILLED)
        return cls(frame, resized(pixels, size), zoom, boxes, owners)

    def near(self, margin: float) -> Bools:
        """Return the (H, W) pixels on the objects, or within `margin` of one."""
        away = cv2.distanceTransform((self.owners == 0).view(np.uint8), cv2.DIST_L2, 3)
        return np.asarray(away <= margin)

    def peaks(self, values: NDArray[Any]) -> Floats:
        """Return (N,) the highest of (H, W) values on each object; NaN if it has no pixel."""
        peaks, inside = np.full(len(self.boxes) + 1, np.nan), self.owners > 0
        np.fmax.at(peaks, self.owners[inside], values[inside])
        return peaks[1:]

    def hearts(self) -> Floats:
        """Return (N, 2) x, y of a point well inside each object."""
        depth = cv2.distanceTransform((self.owners > 0).view(np.uint8), cv2.DIST_L2, 3)
        y, x = np.nonzero(self.owners)
        order, hearts = np.argsort(depth[y, x]), self.boxes[:, :2] + self.boxes[:, 2:] / 2
        hearts[self.owners[y, x][order] - 1] = np.column_stack([x, y])[order] + 0.5
        return hearts

    def areas(self, where: Bools | None = None) -> Ints:
        """Return (N,) how many pixels each object has, or how many of some."""
        owners = self.owners.ravel() if where is None else self.owners[where]
        return np.bincount(owners, minlength=len(self.boxes) + 1)[1:]

    def spots(self, places: NDArray[Any], weights: Floats) -> list[Spot]:
        """Return the weightiest of (N, 2) places, in the frame's own pixels."""
        kept = [i for i in np.argsort(-weights)[:_MOST_SPOTS] if weights[i] >= 0.05]
        rows = np.column_stack([(places / self.zoom).round(1), weights.round(2)])[kept]
        return [(self.frame, x, y, weight) for x, y, weight in rows.tolist()]


def sampled(frames: Frames, count: int = _FRAMES) -> list[int]:
    """Return the positions of a few frames from all over a sequence, which are quick to read."""
    places = frames.landmarks(count) if len(frames.entry_points) else frames.spread(count)
    return list(map(int, places))


def second_look(tracks: Detections, frames: Frames, crop: Crop | None = None) -> dict[str, Any]:
    """Return the `frames` looked at, and by method the spots that seem `missing` or `false`.

    It is empty if there is nothing to go by. `frames` are those of the tracks' own clock.
    """
    growing = tracks.setup.subject in ("leaves", "plants")
    still = tracks.setup.subject != "fruit" and len(tracks.setup.camera_moves or ()) <= _BUMPS
    watched = still and not growing and len(frames) >= _PLATE_FRAMES
    places = sampled(frames, _PLATE_FRAMES if watched else _FRAMES)
    seen = tracks.filter(np.isin(tracks.frames, tracks.clock.frames[places])).tracked()
    if seen.geometry == "points" or not len(seen := seen.filter(seen.usable)):
        return {}
    most = np.sqrt((_MOST_OF_PLANTS if growing else _MOST_PIXELS) / np.prod(frames.size))
    body = float(np.median(np.sqrt(seen.boxes[:, 2:].prod(axis=1))))
    zoom = min(most, 1 if growing else _BODY / body)
    width, height = (max(round(side * zoom / _GRAIN), 2) * _GRAIN for side in frames.size)
    every = [
        Glance.of(seen, index, pixels, (width, height)) for index, pixels in frames.stream(places)
    ]
    samples = every[1::2] if len(every) > _FRAMES else every
    if not any(sample.owners.any() for sample in samples):
        return {}
    missing, false = {}, {}
    if growing:
        found = [_foliage(one, tracks.setup.subject == "leaves") for one in samples]
        missing["foliage"] = [spot for spots, _ in found for spot in spots]
        false["bare"] = [spot for _, spots in found for spot in spots]
    if watched and len(every) > _FRAMES:
        missing["moving"], false["motionless"] = _motion(samples, every, body * zoom)
    if not growing and _backbone() is not None:
        missing["alike"], false["unlike"] = _looks(samples, body * zoom)
    for name, spots in missing.items():
        missing[name] = [spot for spot in spots if crop is None or _is_inside(spot, crop)]
    return {"frames": [one.frame for one in samples], "missing": missing, "false": false}


def _is_inside(spot: Spot, crop: Crop) -> bool:
    return crop[0] <= spot[1] < crop[0] + crop[2] and crop[1] <= spot[2] < crop[1] + crop[3]


def _ramp(values: Any, low: float, high: float) -> Floats:
    """Return 0 at `low` and 1 at `high`, with a straight line between. NaN gives 0."""
    return np.asarray(np.nan_to_num((values - low) / (high - low)).clip(0, 1), np.float64)


def _blobs(pixels: Bools, gap: float) -> tuple[Floats, Floats, Ints]:
    """Return the (B, 2) centres, (B,) areas and (B, 4) boxes of patches, joined over a gap."""
    joined = cv2.morphologyEx(pixels.view(np.uint8), cv2.MORPH_CLOSE, disc(gap / 2))
    count, labels, stats, centres = cv2.connectedComponentsWithStats(joined)
    areas = np.bincount(labels[pixels], minlength=count).astype(np.float64)
    return np.asarray(centres[1:] + 0.5, np.float64), areas[1:], stats[1:, :4].astype(np.int64)


def _motion(
    samples: Sequence[Glance], every: Sequence[Glance], body: float
) -> tuple[list[Spot], list[Spot]]:
    """Return what differs from the empty scene without a track, and tracked objects that do not."""
    levels = np.array([np.median(one.pixels[::8, ::8]) + 1 for one in every])
    evened = {
        one.frame: cv2.convertScaleAbs(one.pixels, alpha=np.median(levels) / level)
        for one, level in zip(every, levels, strict=True)
    }
    covered = np.array([one.near(0.2 * body) for one in every])
    covered &= ~covered.all(axis=0)
    layers = np.sort(np.where(covered[..., None], 255, np.array(list(evened.values()))), axis=0)
    middle = (np.sum(~covered, axis=0) - 1) // 2
    plate = np.take_along_axis(layers, middle[None, ..., None], axis=0)[0]
    # A pixel's leeway, for a camera that trembles.
    darkest, lightest = cv2.erode(plate, disc(1)), cv2.dilate(plate, disc(1))
    changes = []
    for one in samples:
        pixels = evened[one.frame]
        outside = cv2.max(cv2.subtract(pixels, lightest), cv2.subtract(darkest, pixels))
        changes.append(np.maximum.reduce(cv2.split(outside)).astype(np.float32))
    peaks = [one.peaks(change) for one, change in zip(samples, changes, strict=True)]
    limit = max(0.35 * np.nanquantile(np.concatenate(peaks), 0.75), _LEAST_CHANGE)
    masses = np.concatenate([one.areas(c > limit) for one, c in zip(samples, changes, strict=True)])
    usual = max(np.quantile(masses, 0.75), 0.15 * body**2)
    moving, motionless = [], []
    for one, change, peak in zip(samples, changes, peaks, strict=True):
        unexplained = (change > limit) & ~one.near(0.3 * body + 1)
        if unexplained.mean() > _UPHEAVAL:
            continue  # the camera, the light or a hand
        centres, areas, boxes = _blobs(unexplained, 0.3 * body)
        is_edge = boxes[:, 2:].max(axis=1) > _LONGEST * (boxes[:, 2:].min(axis=1) + 0.5 * body)
        moving += one.spots(centres, _ramp(areas / usual, 0.2, 0.7) * ~is_edge)
        motionless += one.spots(
            one.hearts(), 1 - _ramp(np.nan_to_num(peak, nan=255) / limit, 0.5, 1)
        )
    return moving, motionless


@cache
def _backbone() -> Any | None:
    return mobilenet.load(open_session, dense=True)


def _features(pixels: Bytes) -> Floats32:
    """Return (H / 4, W / 4, C) colours and pretrained features."""
    session, shown = _backbone(), (pixels.astype(np.float32) - 115) / 58
    assert session is not None
    size = pixels.shape[1] // _STRIDE, pixels.shape[0] // _STRIDE
    levels = [cv2.resize(one[0], size) for one in session.run(None, {"pixels": shown[None]})]
    colour = resized(shown, size)
    return np.concatenate([colour, cv2.GaussianBlur(colour, (0, 0), 2), *levels], axis=2)


def _looks(samples: Sequence[Glance], body: float) -> tuple[list[Spot], list[Spot]]:
    """Return what looks like the tracked objects without a track, and those that look unlike."""
    maps = [_features(one.pixels) for one in samples]
    scene, objects = [], []
    for one, cells in zip(samples, maps, strict=True):
        y, x = np.nonzero(one.owners)
        sums = np.zeros((len(one.boxes), cells.shape[2]), np.float32)
        np.add.at(sums, one.owners[y, x] - 1, cells[y // _STRIDE, x // _STRIDE])
        objects.append(sums / np.maximum(one.areas(), 1)[:, None])
        free = cells[one.owners[_STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE] == 0]
        scene.append(free[:: 1 + len(free) // _MOST_CELLS])
    if len(ground := np.vstack(scene)) < 2 * ground.shape[1]:
        return [], []
    mean, spread = ground.mean(axis=0), ground.std(axis=0) + 0.05
    covariance = np.cov((ground / spread).T) + 0.5 * np.eye(len(mean))
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T / spread[:, None]
    looks = [(own - mean) @ whitening for own in objects]
    drawn = np.concatenate([one.areas() > 0 for one in samples])
    usual = np.median(np.vstack(looks)[drawn], axis=0)
    weights = (whitening @ usual).astype(np.float32)
    scores = [
        cv2.GaussianBlur(
            resized(cells @ weights - mean @ weights, one.owners.shape[::-1]), (0, 0), 0.15 * body
        )
        for one, cells in zip(samples, maps, strict=True)
    ]
    peaks = [one.peaks(score) for one, score in zip(samples, scores, strict=True)]
    typical = max(np.nanmedian(np.concatenate(peaks)), 1e-6)
    alike, unlike = [], []
    for one, score, peak in zip(samples, scores, peaks, strict=True):
        free = np.where(one.near(0.2 * body + 1), 0, score)
        side = 2 * round(0.5 * body) + 1
        # On the slope down from a tracked object there is no peak, but between two there may be.
        summits = free >= cv2.dilate(free, np.ones((side, side), np.uint8))
        summits &= (score >= cv2.dilate(score, disc(1))) & (free > _ALIKE[0] * typical)
        y, x = np.nonzero(summits)
        alike += one.spots(np.column_stack([x, y]) + 0.5, _ramp(score[y, x] / typical, *_ALIKE))
        unlike += one.spots(one.hearts(), _ramp(-peak / typical, -_UNLIKE[1], -_UNLIKE[0]))
    return alike, unlike


def _foliage(sample: Glance, leaves: bool) -> tuple[list[Spot], list[Spot]]:
    """Return the patches of the plants' colours that no object covers, and objects without them."""
    inside, near, areas = sample.owners > 0, sample.near(2), sample.areas()
    if not inside.any() or near.all():
        return [], []
    chance = colours.likeness(sample.pixels, inside, ~near).clip(1e-3, 1 - 1e-3)
    odds = np.asarray(cv2.blur(np.log(chance / (1 - chance)), (3, 3)), np.float32)
    # A patch must have as telling a colour as the plants do, which perlite among pale shoots lacks.
    limit = max(0.8 * np.nanmedian(sample.peaks(odds)), 1)
    usual = float(np.quantile(areas[areas > 0], 0.75))
    stalk = disc(max(0.08 * np.sqrt(usual), 1) if leaves else 1)
    solid = cv2.morphologyEx(((odds > 0.5 * limit) & ~near).view(np.uint8), cv2.MORPH_OPEN, stalk)
    count, patches = cv2.connectedComponents(solid)
    sure = np.bincount(patches[odds > limit], minlength=count) > 0
    centres, sizes, boxes = _blobs(
        sure[np.asarray(patches, np.int64)] & (solid > 0), 0 if leaves else 0.15 * np.sqrt(usual)
    )
    far = boxes[:, :2] + boxes[:, 2:]
    whole = (boxes[:, :2] > 0).all(axis=1) & (far < inside.shape[::-1]).all(axis=1)
    weights = np.clip(sizes / usual, _ramp(sizes / usual, *(_BUD if leaves else _SEEDLING)), 3)
    # What is as common around the objects as on them tells nothing: its log odds are near 0.
    own = np.bincount(sample.owners[inside], odds[inside], len(areas) + 1)[1:] / np.maximum(
        areas, 1
    )
    telling = max(np.quantile(own, 0.9), 2)
    bare = _ramp(-own / telling, -_UNLIKE[1], -_UNLIKE[0]) * (areas >= _SPECK)
    return sample.spots(centres, weights * whole * (sizes >= _SPECK)), sample.spots(
        sample.hearts(), bare
    )


def mirrored_look(detector: FrameDetector, frames: Frames, store: Cache) -> dict[str, Any] | None:
    """Return some `frames`, and the `spots` that a detector finds in their mirror images.

    None if the sequence is too short to afford one. The detector must not go by places.
    """
    if not (count := min(len(frames) // _FRAMES_FOR_MIRROR, _FRAMES)):
        return None
    numbers, spots = [], []
    for index in sampled(frames, 2 * count + 1)[1::2]:
        key = key_of("mirrored", frames.signature, frames.stamp(index), detector.key)
        if (stored := store.get(key)) is None:
            pixels = frames.read(index)
            found = None if pixels is None else detector(np.ascontiguousarray(pixels[:, ::-1]))
            stored = (
                b""
                if pixels is None or found is None
                else json.dumps(_unmirrored(found, pixels.shape[1])).encode()
            )
            store.put(key, stored)
        if stored:
            numbers.append(frame := int(frames.clock.frames[index]))
            spots += [(frame, x, y, 1.0) for x, y in json.loads(stored)]
    return {"frames": numbers, "spots": spots}


def _unmirrored(found: Found, width: int) -> list[list[float]]:
    """Return x and y, in the true frame, of a point on each object of its mirror image."""
    points = found.boxes[:, :2] + found.boxes[:, 2:] / 2
    for i, (crop, corner) in enumerate(map(masks.decode_crop, found.masks or ())):
        if crop.any():
            depth = cv2.distanceTransform(np.pad(crop, 1).view(np.uint8), cv2.DIST_L2, 3)
            points[i] = np.add(corner, cv2.minMaxLoc(depth)[3]) - 0.5
    return [[round(width - x, 1), round(y, 1)] for x, y in points.tolist()]
