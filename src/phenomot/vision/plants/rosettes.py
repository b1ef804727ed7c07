"""What the leaf segmenter adds to whole plants: it knows a leaf by its shape, in any colour."""

import cv2
import numpy as np

from phenomot.data import masks
from phenomot.data.arrays import Bools, Bytes, Floats
from phenomot.vision.detectors.base import Found
from phenomot.vision.detectors.clumps import clumps_of
from phenomot.vision.detectors.leaf_network import PlantSegmenter
from phenomot.vision.detectors.leaves import LeafDetector, plain_leaves
from phenomot.vision.models.dense import Variant
from phenomot.vision.plants.candidates import Patch
from phenomot.vision.plants.hearts import hearts_of

_SURE = 0.45  # a leaf's score
_FEWEST = 4  # sure leaves, for a plant that nothing else vouches for
_CANOPY = 100  # leaves
_LEAF_RADII = 1.7  # a leaf's size, over the radius of the widest disc in its plant
_SMALLEST = 6.0  # pixels across a leaf that the segmenter can judge
_MOST_LEAVES = 12  # across a rosette; what is wider for its leaves is a grass or a mat
_NO_LEAF = -1.0  # log odds
_RECOGNISED = 0.6  # of a plant, or the segmenter does not know its kind


def hearts_in(pixels: Bytes, foliage: Bools) -> Floats:
    """Return the (K, 2) hearts of the rosettes that make up some (H, W) foliage of an RGB photo.

    There are none unless the foliage is that of a few plants, whose leaves the segmenter knows.
    """
    if not 0 < len(boxes := plain_leaves(pixels)) <= _CANOPY:
        return np.zeros((0, 2))
    leaves = _patches(LeafDetector(_SURE).around(pixels, boxes))
    leaves = [one for one in leaves if _share_in(foliage, one) > 0.5]
    recognised = sum(one.area for one in leaves) > _RECOGNISED * np.count_nonzero(foliage)
    return hearts_of(leaves if recognised else [])


def overlooked(pixels: Bytes, foliage: Bools) -> list[Patch]:
    """Return the leaves of rosettes that are no part of some (H, W) foliage of an RGB photo."""
    boxes = plain_leaves(pixels)
    x, y = (boxes[:, :2] + boxes[:, 2:] / 2).astype(np.int64).T
    boxes = boxes[~foliage[y, x]]
    groups, missed = clumps_of(boxes), []
    for group in np.flatnonzero(np.bincount(groups) >= _FEWEST - 1):
        leaves = _patches(LeafDetector(_SURE).around(pixels, boxes[groups == group]))
        leaves = [one for one in leaves if _share_in(foliage, one) < 0.5]
        if len(leaves) >= _FEWEST and len(hearts_of(leaves)):
            missed += leaves
    return missed


def trimmed(plant: Patch, pixels: Bytes) -> Patch:
    """Return a plant of an RGB photo without green ground between its leaves, such as a plug."""
    depth = cv2.distanceTransform(np.pad(plant.mask, 1).view(np.uint8), cv2.DIST_L2, 3)
    size = _LEAF_RADII * float(depth.max())
    if size < max(_SMALLEST, max(plant.mask.shape) / _MOST_LEAVES):
        return plant
    (rows, columns), margin = plant.window, int(0.4 * size)
    left, top = max(plant.x - margin, 0), max(plant.y - margin, 0)
    around = pixels[top : rows.stop + margin, left : columns.stop + margin]
    odds = PlantSegmenter(size, views=(Variant(1.3),)).odds(around)
    kept = plant.mask & (odds[Patch(plant.mask, plant.x - left, plant.y - top).window] > _NO_LEAF)
    if np.count_nonzero(kept) < _RECOGNISED * plant.area:
        return plant
    x, y, width, height = cv2.boundingRect(kept.view(np.uint8))
    return Patch(kept[y : y + height, x : x + width], plant.x + x, plant.y + y)


def _patches(leaves: Found) -> list[Patch]:
    outlines = map(masks.decode_crop, leaves.masks or ())
    return [Patch(mask, *corner) for mask, corner in outlines]


def _share_in(foliage: Bools, leaf: Patch) -> float:
    return float(foliage[leaf.window][leaf.mask].mean())
