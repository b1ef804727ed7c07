"""Smoothed histograms of RGB colours."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phenomot.data.arrays import Bytes, Floats

_LEVELS = 32  # of each channel


def bins(pixels: Bytes) -> NDArray[np.uint16]:
    """Return the bin of each of (..., 3) pixels."""
    levels = (pixels // (256 // _LEVELS)).astype(np.uint16)
    return np.asarray((levels[..., 0] * _LEVELS + levels[..., 1]) * _LEVELS + levels[..., 2])


def histogram(groups: Iterable[Bytes]) -> Floats:
    """Return each bin's share of some groups of (..., 3) pixels. Every group counts alike."""
    shares = np.zeros(_LEVELS**3)
    for pixels in groups:
        if pixels.size:
            shares += np.bincount(bins(pixels).ravel(), minlength=len(shares)) / pixels.size
    smooth = ndimage.gaussian_filter(shares.reshape((_LEVELS,) * 3), 0.7).ravel()
    return np.asarray(smooth / max(smooth.sum(), 1e-9))
