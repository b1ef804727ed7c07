"""Finds green plants without training, and splits them into leaves.

Each patch of foliage is brought to the scale at which its widest leaf has a fixed width, so the
same rules serve a seedling in a thumbnail and a rosette in a large photo.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from phenomot.data import masks as mask_text
from phenomot.data.arrays import Bools, Bytes, Floats32, Ints
from phenomot.vision.basins import hills
from phenomot.vision.colours import SURELY_GREEN, greenness, likeness
from phenomot.vision.detector import Found
from phenomot.vision.foliage import Patch, patches_of
from phenomot.vision.scaling import disc, resized, resized_mask, zoomed

P = dict(
    radius=24,
    zoom=3.0,
    ratio=0.8,
    drop=1.0,
    edge=0.05,
    sigma=1.2,
    least=2.5,
    doubt=3.0,
    cut=0.0,
    long=10,
)


class LeafDetector:
    """Green leaves on a background that is not green. Each frame is judged on its own."""

    name = "green plants split into leaves, without training"
    key = "leaves-1"

    def __call__(self, pixels: Bytes) -> Found:
        leaves = [leaf for patch in patches_of(pixels) for leaf in _leaves(pixels, patch)]
        return Found.from_masks([m for m, _ in leaves], [score for _, score in leaves], "leaf")


def _leaves(pixels: Bytes, patch: Patch) -> Iterator[tuple[str, float]]:
    """Yield the mask and score of each leaf in one patch."""
    view = pixels[patch.rows, patch.columns]
    work = zoomed(view, min(P["radius"] / patch.radius, P["zoom"]))
    plant = _plant(work, resized_mask(patch.region, work.shape[1::-1]))
    relief = _relief(work, plant)
    labels = hills(relief, P["ratio"], P["drop"])
    peaks = np.zeros(labels.max() + 1, np.float32)
    np.maximum.at(peaks, labels.ravel(), relief.ravel())
    labels = cv2.resize(
        labels.astype(np.int32), view.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT
    )
    corner = patch.columns.start, patch.rows.start
    for label in np.flatnonzero(peaks >= P["least"]):
        leaf = labels == label
        x, y, width, height = cv2.boundingRect(leaf.view(np.uint8))
        if width * height >= 9:
            own = leaf[y : y + height, x : x + width]
            text = mask_text.encode(own, (corner[0] + x, corner[1] + y), pixels.shape[1::-1])
            yield text, round(1 - 0.5 * P["least"] / float(peaks[label]), 2)


def _plant(pixels: Bytes, region: Bools) -> Bools:
    """Return the green pixels in `region`, and those joined to them that look more like them
    than like the surroundings, as leaves in deep shade do."""
    smooth = np.asarray(cv2.GaussianBlur(pixels, (3, 3), 0), np.uint8)
    green = greenness(smooth) > SURELY_GREEN
    seeds = cv2.morphologyEx((green & region).view(np.uint8), cv2.MORPH_OPEN, disc(1))
    if not seeds.any():
        return green & region
    away = cv2.distanceTransform(1 - seeds, cv2.DIST_L2, 3)
    around = (away > P["radius"] / 4) & ~green
    plant = (likeness(smooth, seeds > 0, around, P["doubt"]) > 0.5) & region
    count, parts = cv2.connectedComponents(plant.view(np.uint8))
    seeded = np.bincount(parts[seeds > 0], minlength=count) > 0
    seeded[0] = False
    return _without_specks(seeded[parts])


def _without_specks(plant: Bools) -> Bools:
    """Fill the small holes that glints and crumbs of soil leave in a leaf."""
    _, holes, facts, _ = cv2.connectedComponentsWithStats((~plant).view(np.uint8), connectivity=4)
    filled: Bools = plant | (facts[:, cv2.CC_STAT_AREA] < 20)[holes]
    return filled


def _relief(pixels: Bytes, plant: Bools) -> Floats32:
    """Return (H, W) each plant pixel's distance from the outline, or from a leaf that overlaps it."""
    inside = plant.astype(np.float32)
    light = np.log(pixels[..., 1].astype(np.float32) + 20)
    weight = cv2.GaussianBlur(inside, (0, 0), P["sigma"]) + 1e-3
    light = cv2.GaussianBlur(light * inside, (0, 0), P["sigma"]) / weight
    across, down = (
        (cv2.Sobel(light, cv2.CV_32F, *axis) * 125).clip(-999, 999).astype(np.int16)
        for axis in ((1, 0), (0, 1))
    )
    edges = cv2.Canny(across, down, 500 * P["edge"], 1000 * P["edge"], L2gradient=True)
    edges &= cv2.erode(plant.view(np.uint8), disc(2))
    _, lines, facts, _ = cv2.connectedComponentsWithStats(edges)
    edges = (facts[:, cv2.CC_STAT_AREA] >= P["long"])[lines] & (edges > 0)
    distance = cv2.distanceTransform((plant & ~edges).view(np.uint8), cv2.DIST_L2, 5)
    whole = cv2.distanceTransform(plant.view(np.uint8), cv2.DIST_L2, 5)
    distance = cv2.GaussianBlur(distance * (1 - P["cut"]) + whole * P["cut"], (0, 0), 1.0)
    return np.asarray((distance + 0.01) * inside, np.float32)
