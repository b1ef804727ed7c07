"""Where in a frame there are plants, and which pixels are theirs."""

from dataclasses import dataclass

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes
from phenomot.vision.detectors.colours import SURELY_GREEN, greenness, likeness
from phenomot.vision.resize import disc, within

_SIDE = 1024
_SMALLEST = 12  # pixels, at that side
_SPECK = 0.01  # of the largest patch's area


@dataclass(frozen=True)
class Patch:
    """One plant, or several that touch.

    Attributes:
        rows, columns: The part of the frame that holds it, with a margin.
        region: Where in that part its pixels may lie, at a lower resolution.
        radius: Half the width of its widest leaf, in the frame's pixels.
    """

    rows: slice
    columns: slice
    region: Bools
    radius: float


def green_of(pixels: Bytes, side: int = _SIDE) -> Bytes:
    """Return 1 where a frame, shrunk to at most `side`, is surely foliage, and 0 elsewhere."""
    green = greenness(np.asarray(cv2.blur(within(pixels, side), (3, 3)), np.uint8)) > SURELY_GREEN
    return np.asarray(cv2.morphologyEx(green.view(np.uint8), cv2.MORPH_OPEN, disc(1)), np.uint8)


def patches_of(pixels: Bytes) -> list[Patch]:
    """Return the patches of foliage in a frame, without specks and things that only reach in."""
    green = green_of(pixels)
    zoom = pixels.shape[1] / green.shape[1]
    depth = cv2.distanceTransform(green, cv2.DIST_L2, 3, dstType=cv2.CV_32F)
    reach = min(2 * float(depth.max()), min(green.shape) / 8) + 3
    near = cv2.distanceTransform(1 - green, cv2.DIST_L2, 3) <= reach
    count, regions, facts, _ = cv2.connectedComponentsWithStats(near.view(np.uint8))
    owners = regions * green
    areas = np.bincount(owners[green > 0], minlength=count)
    rim = np.concatenate([owners[0], owners[-1], owners[:, 0], owners[:, -1]])
    cut = np.bincount(rim, minlength=count) > 0.5 * np.sqrt(areas)
    kept = areas >= _SMALLEST
    kept &= ~cut if np.any(kept & ~cut & (areas > _SPECK * areas.max())) else True
    kept &= areas > _SPECK * areas[kept].max(initial=0)
    patches = []
    for label in np.flatnonzero(kept):
        x, y, width, height = facts[label, :4].tolist()
        region = regions[y : y + height, x : x + width] == label
        radius = min(float(depth[y : y + height, x : x + width][region].max()), reach) * zoom
        rows = slice(round(y * zoom), round((y + height) * zoom))
        patches.append(
            Patch(rows, slice(round(x * zoom), round((x + width) * zoom)), region, radius)
        )
    return patches


def plant_in(pixels: Bytes, region: Bools) -> Bools:
    """Return a plant's pixels in part of a patch, at the scale at which leaves are split.

    They are the green ones, and those joined to them that look more like them than like the
    surroundings, as leaves in deep shade do.
    """
    smooth = np.asarray(cv2.GaussianBlur(pixels, (3, 3), 0), np.uint8)
    green = greenness(smooth) > SURELY_GREEN
    # JPEG bleeds a bright leaf's colour onto dark soil, where a little of it makes a high ratio.
    excess = cv2.subtract(smooth[..., 1], smooth[..., 2])
    green &= excess >= 0.45 * np.median(excess[green]) if green.any() else False
    seeds = cv2.morphologyEx((green & region).view(np.uint8), cv2.MORPH_OPEN, disc(1)) > 0
    if not seeds.any():
        return seeds
    around = (cv2.distanceTransform((~seeds).view(np.uint8), cv2.DIST_L2, 3) > 10) & ~green
    plant = (cv2.GaussianBlur(likeness(smooth, seeds, around), (0, 0), 1.0) > 0.5) & region
    # Against dark soil the outline lies half way down in brightness, and so do gaps between leaves.
    light = smooth[..., 1]
    leaf, ground = np.median(light[seeds]), np.median(light[around]) if around.any() else 255
    if ground < 0.7 * leaf:
        plant &= light > ground + 0.45 * (leaf - ground)
    count, parts = cv2.connectedComponents(plant.view(np.uint8))
    seeded = np.bincount(parts[seeds], minlength=count) > 0
    return _without_specks(plant & seeded[np.asarray(parts, np.int32)])


def _without_specks(plant: Bools) -> Bools:
    """Fill the small holes that glints and crumbs of soil leave in a leaf."""
    _, holes, facts, _ = cv2.connectedComponentsWithStats((~plant).view(np.uint8), connectivity=4)
    filled: Bools = plant | (facts[:, cv2.CC_STAT_AREA] < 20)[np.asarray(holes, np.int32)]
    return filled
