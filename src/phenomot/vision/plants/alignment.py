"""Follows a tray that was moved between photos: phase correlation, then closest points (ICP)."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from phenomot.data.arrays import Bytes, Floats
from phenomot.vision.resize import resized

_SIDE = 192
_MATCH = 0.35  # pitches between a site and its plant's mode


def thumbnail_of(pixels: Bytes) -> Bytes:
    """Return the small grey square by which an RGB picture is compared with others."""
    return resized(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (_SIDE, _SIDE))


def moved(
    layouts: Sequence[Floats],
    thumbnails: Sequence[Bytes],
    pixels: Bytes,
    modes: Floats,
    pitch: float,
) -> Floats:
    """Return where (N, 2) sites are in an RGB picture whose foliage has some (M, 2) modes.

    Args:
        layouts: The sites in other pictures, which the `thumbnails` show.
    """
    window = cv2.createHanningWindow((_SIDE, _SIDE), cv2.CV_32F)
    own = thumbnail_of(pixels)
    found = [
        cv2.phaseCorrelate(one.astype(np.float32), own.astype(np.float32), window)
        for one in thumbnails
    ]
    likest = int(np.argmax([response for _, response in found]))
    sites = layouts[likest]
    if not len(sites) or not len(modes):
        return sites
    tree = KDTree(modes)
    if len(sites) < 4:
        return sites + _few(sites, tree, pitch)
    shift = np.multiply(found[likest][0], pixels.shape[1::-1]) / _SIDE
    # The picture of a grid also matches itself one pot further on, so the plants have a say.
    fits = [_closest(start, tree, pitch) for start in (sites, sites + shift)]
    misses = [np.minimum(tree.query(one)[0], _MATCH * pitch).mean() for one in fits]
    return fits[int(misses[1] < 0.9 * misses[0])]


def _few(sites: Floats, modes: KDTree, pitch: float) -> Floats:
    """Return the shift of too few plants to outvote each other; none unless all agree on it."""
    steps = modes.data[modes.query(sites)[1]] - sites
    agreed = len(sites) == len(modes.data) and np.ptp(steps, axis=0).max() < _MATCH * pitch
    return np.asarray(steps.mean(0) if agreed else np.zeros(2))


def _closest(sites: Floats, modes: KDTree, pitch: float) -> Floats:
    """Return sites turned, scaled and shifted as one onto the modes that lie near them."""
    at = sites @ (1, 1j)
    for _ in range(4):
        gaps, nearest = modes.query(np.column_stack([at.real, at.imag]))
        if (near := gaps < _MATCH * pitch).sum() < max(4, len(at) / 4):
            break
        source, target = at[near], modes.data[nearest[near]] @ (1, 1j)
        spread = source - source.mean()
        turn = np.vdot(spread, target) / np.vdot(spread, spread)
        at = target.mean() + turn * (at - source.mean())
    return np.column_stack([at.real, at.imag])
