"""What the detector's head sees of each cell: frozen MobileNetV3 features, colours and change."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from phenomot.data.arrays import Bytes, Floats32
from phenomot.vision.appearance import mobilenet
from phenomot.vision.onnx_session import open_session

#: Pixels along the side of a cell.
STRIDE = 4
#: The sides of a picture must be multiples of this.
GRAIN = 16


@lru_cache(maxsize=1)
def backbone() -> Any | None:
    """Return a session of the pretrained network; None if its weights cannot be had."""
    return mobilenet.load(open_session, dense=True)


@dataclass(frozen=True)
class Features:
    """Turns pictures into feature maps.

    Attributes:
        mean, spread: The usual colour around an object, and its standard deviation in levels.
        contrast: Levels by which an object usually differs from the empty scene.
        pretrained: Whether the pretrained network takes part.
    """

    mean: tuple[int, int, int]
    spread: float
    contrast: float
    pretrained: bool

    def __call__(self, pixels: Bytes, change: Bytes) -> Floats32:
        """Return (H / 4, W / 4, C) features of (H, W, 3) RGB and its (H, W) change."""
        table = (np.arange(256)[:, None, None] - np.array(self.mean)) / self.spread
        shown = np.asarray(cv2.LUT(pixels, table.astype(np.float32)), np.float32)
        size = pixels.shape[1] // STRIDE, pixels.shape[0] // STRIDE
        changed = np.minimum(change.astype(np.float32) * np.float32(2 / self.contrast), 3)
        maps = [_fine(shown), _fine(changed)]
        if self.pretrained:
            session = backbone()
            assert session is not None
            levels = [one[0] for one in session.run(None, {"pixels": shown[None]})]
        else:
            levels = [_halved(_halved(_halved(shown)))]
            levels.append(_halved(levels[0]))
        maps += [one if one.shape[1::-1] == size else cv2.resize(one, size) for one in levels]
        return np.concatenate(maps, axis=2)


def _halved(picture: Floats32) -> Floats32:
    return np.asarray(cv2.resize(picture, None, fx=0.5, fy=0.5), np.float32)


def _fine(picture: Floats32) -> Floats32:
    """Return the four quarters of each cell as channels (space to depth)."""
    rows, columns = picture.shape[0] // STRIDE, picture.shape[1] // STRIDE
    quarters = _halved(picture).reshape(rows, 2, columns, -1)
    return quarters.transpose(0, 2, 1, 3).reshape(rows, columns, -1)
