"""Pictures at the size that a job needs."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Bytes
from phenomot.media.pictures import Picture


def resized(
    pixels: NDArray[Any], size: tuple[int, int], last: int = cv2.INTER_LINEAR
) -> NDArray[Any]:
    """Return a picture at (width, height), averaged when it shrinks and interpolated otherwise."""
    # Halving is OpenCV's fast case, and leaves little for the general one.
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        half = pixels.shape[1] // 2, pixels.shape[0] // 2
        pixels = cv2.resize(pixels, half, interpolation=cv2.INTER_LINEAR)
    if pixels.shape[1::-1] == size:
        return pixels
    return cv2.resize(pixels, size, interpolation=last)


def shrunk(picture: Picture, size: tuple[int, int]) -> Bytes:
    """Return a frame as RGB at (width, height). Planes are shrunk first, and converted after."""
    if (planes := picture.planes) is None or size[0] > 0.7 * picture.size[0]:
        return resized(picture.pixels, size)
    stored = size[::-1] if planes.turns % 2 else size
    # Chroma is smooth already, so its last step of less than a half need not interpolate.
    chroma = [resized(one, stored, cv2.INTER_NEAREST_EXACT) for one in (planes.blue, planes.red)]
    small = cv2.transform(cv2.merge([resized(planes.luma, stored), *chroma]), planes.to_rgb)
    return np.ascontiguousarray(np.rot90(small, planes.turns), np.uint8)


def grey_within(picture: Picture, side: int) -> Bytes:
    """Return a frame's (h, w) grey levels, with a longer side of at most `side`."""
    if (planes := picture.planes) is None:
        return np.asarray(cv2.cvtColor(within(picture.pixels, side), cv2.COLOR_RGB2GRAY), np.uint8)
    gain, black = planes.to_rgb[1, 0], planes.to_rgb[1] @ (0, 128, 128, 1)
    luma = within(planes.luma, side)
    return np.ascontiguousarray(np.rot90(cv2.addWeighted(luma, gain, luma, 0, black), planes.turns))


def zoomed(pixels: NDArray[Any], zoom: float) -> NDArray[Any]:
    """Return a picture `zoom` times as wide and high."""
    height, width = pixels.shape[:2]
    return resized(pixels, (max(round(width * zoom), 1), max(round(height * zoom), 1)))


def within(pixels: NDArray[Any], side: int) -> NDArray[Any]:
    """Return a picture whose longer side is at most `side`."""
    return zoomed(pixels, min(1.0, side / max(pixels.shape[:2])))


def resized_mask(mask: NDArray[Any], size: tuple[int, int]) -> NDArray[np.bool_]:
    """Return a mask at (width, height), with a smooth outline."""
    return resized(mask.astype(np.uint8) * 255, size) > 127


def disc(radius: float) -> NDArray[Any]:
    """Return a round kernel for OpenCV's morphology."""
    side = 2 * round(radius) + 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
