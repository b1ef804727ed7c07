"""Splits a relief into its hills: the step that parts leaves at their narrows."""

import numpy as np

from phenomot.data.arrays import Floats32, Ints
from phenomot.matching.jit import kernel


def watershed(relief: Floats32, ratio: float, drop: float) -> Ints:
    """Return (H, W) the hill that each pixel above 0 belongs to, from 1; 0 elsewhere.

    A peak is a hill of its own if the highest pass to a higher one is below `ratio` times its
    height, and at least `drop` below it.
    """
    padded = np.pad(relief, 1)
    heights = padded.ravel()
    pixels = np.flatnonzero(heights > 0)
    order = pixels[np.argsort(-heights[pixels], kind="stable")]
    peaks = np.full(len(heights), -1)
    _flood(heights, order, padded.shape[1], ratio, drop, peaks)
    labels = np.zeros(len(heights), np.int64)
    labels[order] = np.unique(peaks[order], return_inverse=True)[1] + 1
    return labels.reshape(padded.shape)[1:-1, 1:-1]


@kernel
def _flood(
    heights: Floats32, order: Ints, width: int, ratio: float, drop: float, peaks: Ints
) -> None:
    """Lower the water level, and write to `peaks` the peak that each pixel joins."""
    for pixel in order:
        level, uphill = heights[pixel], pixel
        for k in range(9):
            other = pixel + (k // 3 - 1) * width + k % 3 - 1
            if peaks[other] >= 0 and (uphill == pixel or heights[other] > heights[uphill]):
                uphill = other
        peaks[pixel] = uphill
        for k in range(9):
            other = pixel + (k // 3 - 1) * width + k % 3 - 1
            if peaks[other] >= 0:
                high, low = _peak(peaks, pixel), _peak(peaks, other)
                if heights[low] > heights[high]:
                    high, low = low, high
                if level > min(ratio * heights[low], heights[low] - drop):
                    peaks[low] = high
    for pixel in order:
        peaks[pixel] = _peak(peaks, pixel)


@kernel
def _peak(peaks: Ints, pixel: int) -> int:
    while peaks[pixel] != pixel:
        peaks[pixel] = peaks[peaks[pixel]]
        pixel = peaks[pixel]
    return pixel
