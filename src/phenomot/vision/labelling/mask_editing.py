"""Mends masks with no network: GrabCut (Rother et al., 2004), region growing, and a brush.

Masks are run-length strings, and all work is done in a window around the object.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from phenomot.data import masks as rle
from phenomot.data.arrays import Bools, Bytes, Floats, Ints
from phenomot.vision.resize import disc, resized_mask, within

Point = tuple[float, float]
Box = Sequence[float]  # left, top, width, height in pixels
Size = tuple[int, int]  # width, height of the frame

_CUT_SIDE, _GROW_SIDE = 128, 320  # pixels to which windows are shrunk, for a quick answer
_CUT_MARGIN = 0.25  # of a box's side: the ground that GrabCut learns from
_TOLERANCE = (10.0, 30.0)  # least and most CIELAB distance between the colours of one part
_LIGHTNESS = 0.5  # its weight, since shade varies over one leaf or body
_NECK = 0.6  # a waist narrower than this share of the parts on both sides divides them
_CRUMB = 0.02  # of a mask's area


class _Window(NamedTuple):
    """A rectangle of whole pixels in a frame."""

    first: Ints
    last: Ints
    size: Size

    @classmethod
    def around(cls, corners: Floats, margin: float, size: Size) -> Self:
        """Return the window that holds some (N, 2) points and a margin, and is never empty."""
        first = np.floor(corners.min(axis=0) - margin).clip(0, np.subtract(size, 1))
        last = np.ceil(corners.max(axis=0) + margin).clip(first + 1, size)
        return cls(first.astype(np.int64), last.astype(np.int64), size)

    @property
    def sides(self) -> Size:
        width, height = (self.last - self.first).tolist()
        return width, height

    def crop(self, pixels: Bytes) -> Bytes:
        (left, top), (width, height) = self.first, self.sides
        part = pixels[min(top, len(pixels) - 1) :, min(left, pixels.shape[1] - 1) :][
            :height, :width
        ]
        # A mask's frame may be a few pixels larger than its photo.
        return np.pad(part, [(0, height - len(part)), (0, width - part.shape[1]), (0, 0)], "edge")

    def decode(self, mask: str) -> Bools:
        """Return the pixels of a mask within the window."""
        crop, corner = rle.decode_crop(mask)
        if not crop.size:
            return np.zeros(self.sides[::-1], np.bool_)
        shift = np.column_stack([np.eye(2), corner - self.first])
        return cv2.warpAffine(crop.astype(np.uint8), shift, self.sides, flags=cv2.INTER_NEAREST) > 0

    def encode(self, inside: Bools) -> str:
        return rle.encode(inside, (int(self.first[0]), int(self.first[1])), self.size)


def size_of(mask: str) -> Size:
    """Return the size of a mask's frame."""
    height, width = rle.to_coco(mask)["size"]
    return width, height


def on_frame(mask: str, size: Size) -> str:
    """Return the same pixels as a mask of a frame of another size."""
    window = _Window.around(_extent(mask), 0, size)
    return window.encode(window.decode(mask))


def outline_box(pixels: Bytes, box: Box, size: Size) -> str:
    """Return the mask of the object in a box; the whole box if nothing stands out in it."""
    tight = _Window.around(_corners(box), 0, size)
    window = _Window.around(_corners(box), _CUT_MARGIN * max(box[2:]) + 2, size)
    inside = window.decode(tight.encode(np.ones(tight.sides[::-1], np.bool_)))
    small = within(window.crop(pixels), _CUT_SIDE)
    guess = resized_mask(inside, small.shape[1::-1])
    if min(guess.sum(), (~guess).sum()) < 10:  # too few pixels for its colour models
        return window.encode(inside)
    labels = np.where(guess, cv2.GC_PR_FGD, cv2.GC_BGD).astype(np.uint8)
    cv2.setRNGSeed(0)
    ground_model, object_model = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(small, labels, (0, 0, 0, 0), ground_model, object_model, 3, cv2.GC_INIT_WITH_MASK)
    found = resized_mask(labels == cv2.GC_PR_FGD, window.sides) & inside
    return window.encode(_largest(found) if found.any() else inside)


def stretched(mask: str, old: Box, new: Box) -> str:
    """Return a mask that has been moved and scaled as its box was."""
    crop, corner = rle.decode_crop(mask)
    scale = np.divide(new[2:], old[2:])
    ends = (_corners([*corner, *crop.shape[::-1]]) - old[:2]) * scale + new[:2]
    window = _Window.around(ends, 0, size_of(mask))
    shift = ends[0] - window.first + (scale - 1) / 2  # between the centres of pixels
    matrix = np.column_stack([np.diag(scale), shift])
    return window.encode(cv2.warpAffine(crop * np.uint8(255), matrix, window.sides) > 127)


def brushed(mask: str, stroke: Sequence[Point], radius: float, adds: bool) -> str:
    """Return a mask to which a round brush has added, or from which it has erased."""
    points = np.array(stroke, np.float64)
    window = _Window.around(np.vstack([_extent(mask), points]), radius + 1, size_of(mask))
    painted = window.decode(mask).astype(np.uint8)
    path = np.floor(np.vstack([points[:1], points]) - window.first).astype(np.int32)
    cv2.polylines(painted, [path], False, int(adds), max(round(2 * radius), 1))
    return window.encode(painted > 0)


def covers(mask: str, point: Point) -> bool:
    """Return whether a point lies on a mask."""
    crop, corner = rle.decode_crop(mask)
    x, y = np.floor(point).astype(np.int64) - corner
    return bool(0 <= y < crop.shape[0] and 0 <= x < crop.shape[1] and crop[y, x])


def toggled(pixels: Bytes, mask: str, point: Point, others: Sequence[str] = ()) -> str | None:
    """Return a mask without the part under a point, or with it if the point lies outside.

    A part is of one colour, and ends at a neck. It does not spread onto the masks of `others`,
    unless the point is on one. None if the point is on open ground, which is no part of anything.
    """
    extent = _extent(mask)
    window = _Window.around(np.vstack([extent, point]), np.ptp(extent, axis=0).max(), size_of(mask))
    inside, small = window.decode(mask), within(window.crop(pixels), _GROW_SIDE)
    sides, removes = (small.shape[1], small.shape[0]), covers(mask, point)
    x, y = (
        ((point - window.first) * sides / window.sides)
        .astype(np.int64)
        .clip(0, np.subtract(sides, 1))
    )
    free = inside if removes else ~inside
    for other in () if removes else others:
        if not covers(other, point):
            free = free & ~window.decode(other)
    allowed = resized_mask(free, sides)
    allowed[y, x] = True
    part = _between_necks(_of_like_colour(small, allowed, (x, y)), (x, y))
    if not removes and _reaches_rim(part):
        return None
    # The colours of an edge are mixed, and it would be left behind as a thread.
    part = resized_mask(
        cv2.dilate(part.astype(np.uint8), disc(1)) if removes else part, window.sides
    )
    if removes:
        return window.encode(_without_crumbs(inside & ~part, _CRUMB * inside.sum()))
    seam = cv2.morphologyEx((inside | part).astype(np.uint8), cv2.MORPH_CLOSE, disc(1)) > 0
    return window.encode(inside | (seam & free & (cv2.dilate(part.astype(np.uint8), disc(2)) > 0)))


def _of_like_colour(pixels: Bytes, allowed: Bools, seed: tuple[int, int]) -> Bools:
    """Return the connected pixels that are nearer in colour to the seed than Otsu's threshold."""
    lab = cv2.cvtColor(cv2.medianBlur(pixels, 3).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    away = np.linalg.norm((lab - lab[seed[::-1]]) * (_LIGHTNESS, 1, 1), axis=2)
    otsu, _ = cv2.threshold(away.clip(0, 255).astype(np.uint8), 0, 1, cv2.THRESH_OTSU)
    return _component(allowed & (away <= np.clip(otsu + 1, *_TOLERANCE)), seed)


def _between_necks(region: Bools, seed: tuple[int, int]) -> Bools:
    """Return the lobe of a region that holds a seed: a watershed of its distance transform."""
    depth = cv2.distanceTransform(np.pad(region, 1).astype(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    cores = np.zeros(region.shape, np.int32)
    # Going down from the deepest level, a lobe is one whose core is still alone at its neck's.
    for level in np.geomspace(depth.max(), 1, 12)[1:]:
        count, labels = cv2.connectedComponents((depth >= level).astype(np.uint8))
        for label in set(range(1, count)) - set(np.unique(labels[cores > 0]).tolist()):
            if depth[lobe := labels == label].max() * _NECK >= level:
                cores[lobe] = cores.max() + 1
    if cores.max() < 2:
        return region
    _, nearest = cv2.distanceTransformWithLabels(
        (cores == 0).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    owners = cores[cores > 0][nearest - 1]
    return _component(region & (owners == owners[seed[::-1]]), seed)


def _component(pixels: Bools, seed: tuple[int, int]) -> Bools:
    labels = cv2.connectedComponents(pixels.astype(np.uint8), connectivity=4)[1]
    return np.asarray(labels == labels[seed[::-1]])


def _largest(pixels: Bools) -> Bools:
    labels = cv2.connectedComponents(pixels.astype(np.uint8))[1]
    return np.asarray(labels == np.bincount(labels[pixels]).argmax())


def _without_crumbs(pixels: Bools, least: float) -> Bools:
    labels = cv2.connectedComponents(pixels.astype(np.uint8))[1].astype(np.int64)
    return np.asarray(pixels & (np.bincount(labels.ravel())[labels] >= least))


def _reaches_rim(part: Bools) -> bool:
    """Return whether a part spans its window, as the ground does."""
    return sum(bool(edge.any()) for edge in (part[0], part[-1], part[:, 0], part[:, -1])) > 2


def _corners(box: Box) -> Floats:
    return np.reshape(np.asarray(box, np.float64), (2, 2)).cumsum(axis=0)


def _extent(mask: str) -> Floats:
    return _corners(rle.boxes([mask])[0].tolist())
