"""Where in a frame there is green foliage."""

import cv2
import numpy as np

from phenomot.data.arrays import Bytes
from phenomot.vision.detectors.colours import SURELY_GREEN, greenness
from phenomot.vision.resize import disc, within


def green_of(pixels: Bytes, side: int) -> Bytes:
    """Return 1 where a frame, shrunk to at most `side`, is surely foliage, and 0 elsewhere."""
    green = greenness(np.asarray(cv2.blur(within(pixels, side), (3, 3)), np.uint8)) > SURELY_GREEN
    return np.asarray(cv2.morphologyEx(green.view(np.uint8), cv2.MORPH_OPEN, disc(1)), np.uint8)
