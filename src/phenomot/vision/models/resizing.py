"""Between a frame's pixels and a network's."""

import cv2
import numpy as np

from phenomot.data.arrays import Bytes, Floats, Floats32, Ints


def resized(pixels: Bytes, size: tuple[int, int]) -> Bytes:
    """Return an image at (width, height), in the one way that training and running share."""
    how = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, size, interpolation=how), np.uint8)


def enlarged(values: Floats32, factor: Floats, corner: Floats | Ints, shape: Ints) -> Floats32:
    """Return the part at `corner`, of (width, height) `shape`, of a map enlarged by `factor`."""
    back = np.column_stack([np.diag(1 / factor), (corner + 0.5) / factor - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    part = cv2.warpAffine(
        values, back, shape.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(part, np.float32)
