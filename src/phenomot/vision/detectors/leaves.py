"""Leaf instance segmentation, coarse to fine, by the network that ships with the package.

The network knows leaves of about one size. An image pyramid tells where the plants are and how
large their leaves, and each plant is then cut out and segmented at the size that suits it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from phenomot.data import masks as mask_text
from phenomot.data.arrays import Bools, Bytes, Floats, Ints
from phenomot.vision.clicks import Click
from phenomot.vision.detectors.base import Found
from phenomot.vision.detectors.clumps import clumps_of
from phenomot.vision.detectors.cropped import Crop, Cropped
from phenomot.vision.detectors.leaf_network import PlantSegmenter, network
from phenomot.vision.resize import within

_FINEST_SIDE = 384, 2048  # least and most pixels along the pyramid's finest level
_COARSEST_SIDE = 80
_LEAST_SCORE, _USUAL_SCORE, _SURE, _SURE_ALONE = 0.2, 0.3, 0.45, 0.55
_SAME_LEAF = 0.6  # the share of the smaller box that the other covers
_MARGIN = 1.0  # around a plant, in leaf sizes
_WRONG_SIZE = 1.3  # the factor between guessed and found leaf size that calls for another look
_STALK = 0.3  # the gap between a plant and a leaf of its own at the frame's edge, in leaf sizes
_BLANK = 16  # levels between the darkest and the brightest part of a frame

Colour = tuple[float, ...]


def leaf_size(areas: Floats | Ints) -> float:
    """Return the side of a square as large as the leaf that a plant's usual pixel belongs to."""
    return float(np.sqrt(np.average(areas, weights=areas)))


@dataclass(frozen=True)
class LeafDetector:
    """The leaves of plants seen from above, in colour or grey. Each frame is judged on its own.

    Attributes:
        wanted, unwanted: CIELAB colours. What is nearest to an unwanted one is no leaf.
    """

    min_score: float = _USUAL_SCORE
    wanted: tuple[Colour, ...] = ()
    unwanted: tuple[Colour, ...] = ()
    name = "the built-in leaf segmenter"
    usual_score = _USUAL_SCORE
    beyond_doubt = 0.62  # the score from which a leaf is real, whatever its track

    @classmethod
    def taught(cls, clicks: Sequence[Click]) -> Self | None:
        """Return a detector that agrees with some clicks; None if it cannot find their leaves."""
        if any(click.is_object and click.name not in (None, "leaf") for click in clicks):
            return None
        pictures = {id(click.pixels): click.pixels for click in clicks}
        found = {key: cls(_LEAST_SCORE)(pixels) for key, pixels in pictures.items()}
        scores, wanted, unwanted = [], [], []
        for click in clicks:
            leaves = found[id(click.pixels)] or Found.nothing()
            x, y = click.point.round().astype(int).tolist()
            spot = mask_text.encode(np.ones((1, 1), np.bool_), (x, y), _size_of(click.pixels))
            masks = leaves.masks or ()
            for i in np.flatnonzero(mask_text.overlaps([spot], masks)[0]).tolist():
                if click.is_object:
                    scores.append(float(leaves.scores[i]))
                    wanted.append(_colour(click.pixels, masks[i]))
                else:
                    unwanted.append(_colour(click.pixels, masks[i]))
        if 2 * len(scores) <= sum(click.is_object for click in clicks):
            return None
        min_score = float(np.clip(0.9 * min(scores), _LEAST_SCORE, _USUAL_SCORE))
        return cls(min_score, tuple(wanted), tuple(unwanted))

    @property
    def key(self) -> str:
        """Changes whenever the same frame could give other leaves."""
        return f"leaves-5-{network().key}-{self}"

    def __call__(self, pixels: Bytes) -> Found | None:
        """Return the leaves in a (H, W, 3) RGB frame of any size; None if it is blank."""
        if np.ptp(within(pixels, _FINEST_SIDE[0]), axis=(0, 1)).max() < _BLANK:
            return None
        return self.around(pixels, plain_leaves(pixels))

    def around(self, pixels: Bytes, seeds: Floats) -> Found:
        """Return the leaves of all plants that some (N, 4) boxes belong to."""
        if not len(seeds):
            return Found.nothing()
        plant_of_seed = clumps_of(seeds)
        plants = []
        for plant in range(plant_of_seed.max() + 1):
            leaves = self._segment(pixels, seeds[plant_of_seed == plant])
            # The part that was cut out may show some of a neighbour too.
            gaps = np.linalg.norm(_middles(leaves.boxes)[:, None] - _middles(seeds), axis=2)
            own = _chosen(leaves, plant_of_seed[gaps.argmin(axis=1)] == plant)
            if len(own) > 1 or own.scores.sum() >= _SURE_ALONE:
                plants.append(own)
        if any(whole := [_without_intruders(own, _size_of(pixels)) for own in plants]):
            plants = whole
        masks = [mask for own in plants for mask in own.masks or ()]
        leaves = Found.from_masks(masks, [s for own in plants for s in own.scores], "leaf")
        return _chosen(leaves, np.array([self._is_wanted(pixels, m) for m in masks], np.bool_))

    def _segment(self, pixels: Bytes, seeds: Floats) -> Found:
        """Return the leaves of the plant that some (N, 4) boxes belong to."""
        for _ in range(2):
            size = _size_from_boxes(seeds)
            window = _window(seeds, _MARGIN * size, _size_of(pixels))
            leaves = (
                Cropped(PlantSegmenter(size, self.min_score), window)(pixels) or Found.nothing()
            )
            if not len(seeds := leaves.boxes[leaves.scores >= _SURE]):
                break
            if 1 / _WRONG_SIZE < _size_from_boxes(seeds) / size < _WRONG_SIZE:
                break
        return leaves

    def _is_wanted(self, pixels: Bytes, mask: str) -> bool:
        if not self.unwanted:
            return True
        offsets = np.subtract(self.wanted + self.unwanted, _colour(pixels, mask))
        return bool(np.linalg.norm(offsets, axis=1).argmin() < len(self.wanted))


def plain_leaves(pixels: Bytes) -> Floats:
    """Return (N, 4) the boxes of the leaves that are plain to see at any level of a pyramid."""
    boxes_only = network().card.model_copy(update={"masks": False})
    coarse = replace(network(), card=boxes_only, min_score=_SURE)
    longest = max(_size_of(pixels))
    side, levels = float(np.clip(longest, *_FINEST_SIDE)), []
    while side >= _COARSEST_SIDE:
        levels.append(replace(coarse, zoom=side / longest)(pixels))
        side /= 2
    order = np.argsort(-np.concatenate([level.scores for level in levels]), kind="stable")
    boxes = np.vstack([level.boxes for level in levels])[order]
    low, high, areas = boxes[:, :2], boxes[:, :2] + boxes[:, 2:], boxes[:, 2:].prod(axis=1)
    kept = np.zeros(len(boxes), np.bool_)
    for i in range(len(boxes)):
        shared = (np.minimum(high[i], high[kept]) - np.maximum(low[i], low[kept])).clip(0).prod(1)
        kept[i] = (shared < _SAME_LEAF * np.minimum(areas[i], areas[kept])).all()
    return boxes[kept]


def _without_intruders(leaves: Found, size: tuple[int, int]) -> Found:
    """Leave out what only reaches in from the frame's edge, and is apart from the whole leaves."""
    low, high = leaves.boxes[:, :2], leaves.boxes[:, :2] + leaves.boxes[:, 2:]
    whole = ((low > 1) & (high < np.subtract(size, 1))).all(axis=1)
    if not whole.any():
        return Found.nothing()
    gaps = np.maximum(low - high[whole].max(axis=0), low[whole].min(axis=0) - high).max(axis=1)
    return _chosen(leaves, gaps < _STALK * np.sqrt(leaves.boxes[:, 2:].prod(axis=1)))


def _window(boxes: Floats, margin: float, size: tuple[int, int]) -> Crop:
    left, top = np.maximum(boxes[:, :2].min(axis=0) - margin, 0)
    right, bottom = np.minimum((boxes[:, :2] + boxes[:, 2:]).max(axis=0) + margin, size)
    return int(left), int(top), int(right) - int(left), int(bottom) - int(top)


def _colour(pixels: Bytes, mask: str) -> Colour:
    """Return the median colour under a mask, in CIELAB."""
    inside, (x, y) = mask_text.decode_crop(mask)
    rgb = np.median(pixels[y : y + inside.shape[0], x : x + inside.shape[1]][inside], axis=0)
    return tuple(cv2.cvtColor(np.array([[rgb / 255]], "f4"), cv2.COLOR_RGB2Lab).ravel().tolist())


def _chosen(leaves: Found, which: Bools) -> Found:
    masks = [mask for mask, chosen in zip(leaves.masks or (), which, strict=True) if chosen]
    return Found.from_masks(masks, leaves.scores[which].tolist(), "leaf")


def _size_from_boxes(boxes: Floats) -> float:
    """Return the `leaf_size` of the ellipses in some (N, 4) boxes."""
    return leaf_size(np.pi / 4 * boxes[:, 2] * boxes[:, 3])


def _middles(boxes: Floats) -> Floats:
    return boxes[:, :2] + boxes[:, 2:] / 2


def _size_of(pixels: Bytes) -> tuple[int, int]:
    return pixels.shape[1], pixels.shape[0]
