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
    pixels = _halved_towards(pixels, size, [])
    if pixels.shape[1::-1] == size:
        return pixels
    return cv2.resize(pixels, size, interpolation=last)


def _halved_towards(
    pixels: NDArray[Any], size: tuple[int, int], made: list[NDArray[Any]]
) -> NDArray[Any]:
    """Return the smallest level of a picture's pyramid that has a size. `made` keeps the levels.

    Halving is OpenCV's fast case, and leaves little for the general one.
    """
    level = 0
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        if level == len(made):
            made.append(cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2)))
        pixels, level = made[level], level + 1
    return pixels


def shrunk(picture: Picture, size: tuple[int, int]) -> Bytes:
    """Return a frame as RGB at (width, height). Planes are shrunk first, and converted after."""
    if (planes := picture.planes) is None or size[0] > 0.7 * picture.size[0]:
        return resized(picture.pixels, size)
    stored = size[::-1] if planes.turns % 2 else size
    luma = resized(_halved_towards(planes.luma, stored, picture.halvings), stored)
    # Chroma is smooth already, so its last step of less than a half need not interpolate.
    chroma = [resized(one, stored, cv2.INTER_NEAREST_EXACT) for one in (planes.blue, planes.red)]
    small = cv2.transform(cv2.merge([luma, *chroma]), planes.to_rgb)
    return np.ascontiguousarray(np.rot90(small, planes.turns), np.uint8)


def grey_within(picture: Picture, side: int) -> Bytes:
    """Return a frame's (h, w) grey levels, with a longer side of at most `side`."""
    if (planes := picture.planes) is None:
        return np.asarray(cv2.cvtColor(within(picture.pixels, side), cv2.COLOR_RGB2GRAY), np.uint8)
    gain, black = planes.to_rgb[1, 0], planes.to_rgb[1] @ (0, 128, 128, 1)
    size = _zoomed_size(planes.luma, min(1.0, side / max(picture.size)))
    luma = resized(_halved_towards(planes.luma, size, picture.halvings), size)
    return np.ascontiguousarray(np.rot90(cv2.addWeighted(luma, gain, luma, 0, black), planes.turns))


def zoomed(pixels: NDArray[Any], zoom: float) -> NDArray[Any]:
    """Return a picture `zoom` times as wide and high."""
    return resized(pixels, _zoomed_size(pixels, zoom))


def _zoomed_size(pixels: NDArray[Any], zoom: float) -> tuple[int, int]:
    height, width = pixels.shape[:2]
    return max(round(width * zoom), 1), max(round(height * zoom), 1)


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
