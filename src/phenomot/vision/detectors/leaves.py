"""Finds green plants without training, and splits them into leaves.

Each patch of foliage is brought to the scale at which its widest leaf has a fixed width, so the
same rules serve a seedling in a thumbnail and a rosette in a large photo. Lengths here are in
pixels at that scale.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from phenomot.data import masks as mask_text
from phenomot.data.arrays import Bools, Bytes, Floats32, Ints
from phenomot.vision.detectors.base import Found
from phenomot.vision.detectors.foliage import Patch, patches_of, plant_in
from phenomot.vision.detectors.leaf_merging import STALK, convex, joined
from phenomot.vision.detectors.watershed import watershed
from phenomot.vision.resize import disc, resized_mask, zoomed

_RADIUS = 24  # half the width of the widest leaf
_MOST_ZOOM = 3.0
_NARROWS = 0.85  # a neck is narrower than this share of the smaller leaf beside it
_SHORTEST_EDGE = 10
_THIN, _THICKEST_STALK = 0.6, 7  # a stalk's radius: as a share of its leaf's, and at most
_TIP = 5  # how far a blade's tip may reach beyond its thick part


class LeafDetector:
    """Green leaves on a background that is not green. Each frame is judged on its own."""

    name = "green plants split into leaves, without training"
    key = "leaves-3"

    def __call__(self, pixels: Bytes) -> Found:
        leaves = [leaf for patch in patches_of(pixels) for leaf in _leaves(pixels, patch)]
        return Found.from_masks([m for m, _ in leaves], [score for _, score in leaves], "leaf")


def _leaves(pixels: Bytes, patch: Patch) -> Iterator[tuple[str, float]]:
    """Yield the mask and score of each leaf in one patch."""
    view = pixels[patch.rows, patch.columns]
    work = zoomed(view, min(_RADIUS / patch.radius, _MOST_ZOOM))
    plant = plant_in(work, resized_mask(patch.region, work.shape[1::-1]))
    if not plant.any():
        return
    labels, pieces = _split(work, plant)
    in_view = cv2.resize(
        labels.astype(np.int32), view.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT
    )
    for label, score in pieces.items():
        leaf = in_view == label
        x, y, width, height = cv2.boundingRect(leaf.view(np.uint8))
        if width * height >= 9:
            corner = patch.columns.start + x, patch.rows.start + y
            own = leaf[y : y + height, x : x + width]
            yield mask_text.encode(own, corner, pixels.shape[1::-1]), score


def _split(pixels: Bytes, plant: Bools) -> tuple[Ints, dict[int, float]]:
    """Return (H, W) labels of a plant's pixels, and the score of each label that is a leaf."""
    outline = _depth(plant) * plant
    # A lobe that already has a leaf's outline is left whole, whatever lines run across it.
    edges = _edges(pixels, plant) & ~convex(watershed(outline, _NARROWS, 1.0))
    relief = (0.9 * _depth(plant & ~edges) + 0.1 * outline) * plant
    labels, pieces = joined(watershed(relief, _NARROWS, 1.0), relief)
    for label, piece in pieces.items():
        _trim_stalks(labels, label, piece.radius)
    return labels, {
        label: round(piece.solidity**2 * (1 - 0.5 * STALK / piece.radius), 2)
        for label, piece in pieces.items()
        if piece.radius >= STALK
    }


def _trim_stalks(labels: Ints, label: int, radius: float) -> None:
    """Cut a leaf back to its blade. The stalks meet at the heart, and any leaf might get them."""
    leaf, thin = labels == label, min(round(radius * _THIN), _THICKEST_STALK)
    if thin:
        blade = cv2.dilate(cv2.erode(leaf.view(np.uint8), disc(thin)), disc(thin + _TIP))
        if blade.any():
            labels[leaf & (blade == 0)] = 0


def _depth(mask: Bools) -> Floats32:
    """Return each pixel's distance from the outline, smoothed, and just above 0 outside it."""
    distance = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)
    return np.asarray(cv2.GaussianBlur(distance, (0, 0), 1.0) + 0.01, np.float32)


def _edges(pixels: Bytes, plant: Bools) -> Bools:
    """Return the lines inside a plant at which one leaf may lie over another."""
    green = np.ascontiguousarray(pixels[..., 1])
    edges = (_steps(green, plant) | _creases(green, plant)).view(np.uint8)
    edges = edges & np.asarray(cv2.erode(plant.view(np.uint8), disc(2)), np.uint8)
    _, lines, facts, _ = cv2.connectedComponentsWithStats(edges)
    long = facts[:, cv2.CC_STAT_AREA] >= _SHORTEST_EDGE
    return np.asarray(long[np.asarray(lines, np.int32)] & (edges > 0))


def _steps(green: Bytes, plant: Bools) -> Bools:
    """Return the steps in brightness that stand out from the plant's own texture and noise."""
    # Veins are thin and pale, and an opening wipes them out.
    plain = cv2.morphologyEx(np.where(plant, green, np.uint8(255)), cv2.MORPH_OPEN, disc(2))
    inside = plant.astype(np.float32)
    light = np.asarray(cv2.GaussianBlur(_logarithm(plain) * inside, (0, 0), 0.9), np.float32)
    light /= cv2.GaussianBlur(inside, (0, 0), 0.9) + 1e-3
    across, down = (  # in thousandths of the brightness per pixel
        (cv2.Sobel(light, cv2.CV_32F, *axis) * 125).clip(-999, 999).astype(np.int16)
        for axis in ((1, 0), (0, 1))
    )
    strong = 15 + 2.5 * float(np.median(np.hypot(across[plant], down[plant])))
    return cv2.Canny(across, down, strong / 2, strong, L2gradient=True) > 0


def _creases(green: Bytes, plant: Bools) -> Bools:
    """Return the thin dark lines where one leaf shades the next."""
    light = cv2.GaussianBlur(_logarithm(green), (0, 0), 0.8)
    depth = cv2.morphologyEx(light, cv2.MORPH_BLACKHAT, disc(3))
    return np.asarray(depth > 0.04 + 3 * np.quantile(depth[plant], 0.6))


def _logarithm(values: np.ndarray) -> Floats32:
    """Return brightness on a scale on which shade changes no contrast."""
    return np.asarray(np.log(values.astype(np.float32) + np.float32(20)))
