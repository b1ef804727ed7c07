"""The leaf segmenter's network, run at several scales and fused by size, as in SNIP.

It knows leaves of about one size, while a rosette's differ tenfold. So each leaf is left to the
view that shows it nearest to that size (Singh and Davis, 2018).
"""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from phenomot.data.arrays import Bytes, Floats32
from phenomot.vision.detectors.base import Found
from phenomot.vision.models.box_voting import decode_maps
from phenomot.vision.models.dense import DenseDetector, Variant, box_sizes, on_grid_of
from phenomot.vision.models.loading import load_detector

MODEL_FILE = Path(__file__).with_name("leaves.onnx")
#: The network was trained mostly on plants whose `leaf_size` is 0.8 to 1.7 times this, in pixels.
LEAF_PX = 32.0
# Large leaves stay whole in the first view, and the heart's small ones show in the last.
_VIEWS = Variant(1.0, 1, 1), Variant(1.6, -1, 1), Variant(2.6, 1, -1)
_MOST_ZOOM = 2.8
_SPREAD = 0.75  # of the logarithm of the sizes for which a view counts
_OUTWARDS = 0.4  # log odds that move an outline to where the labels have it


@cache
def network() -> DenseDetector:
    """Return the network that ships with the package."""
    loaded = load_detector(MODEL_FILE)
    assert isinstance(loaded, DenseDetector)
    return loaded


@dataclass(frozen=True)
class PlantSegmenter:
    """A `FrameDetector` for a picture of one plant, whose `leaf_size` is about `size` pixels."""

    size: float
    min_score: float = 0.3
    views: tuple[Variant, ...] = _VIEWS
    name = "the leaves of one plant"

    @property
    def key(self) -> str:
        return f"{network().key}-{self}"

    def __call__(self, pixels: Bytes) -> Found:
        score, sides, classes, inside = self._maps(pixels)
        size = pixels.shape[1], pixels.shape[0]
        return decode_maps(
            score, sides, classes, inside + _OUTWARDS, size, ["leaf"], self.min_score
        )

    def odds(self, pixels: Bytes) -> Floats32:
        """Return the (H, W) log odds that each pixel is on a leaf."""
        return np.asarray(cv2.resize(self._maps(pixels)[3], pixels.shape[1::-1]), np.float32)

    def _maps(self, pixels: Bytes) -> list[Floats32]:
        zoomed = replace(network(), zoom=min(LEAF_PX / self.size, _MOST_ZOOM))
        seen = [zoomed.view_maps(pixels, view) for view in self.views]
        finest = seen[-1]
        score, sides, _, inside = zip(*(on_grid_of(finest, maps) for maps in seen), strict=True)
        trust = (np.array(score) + 0.01) ** 2
        log_size = np.average([np.log(box_sizes(one)) for one in sides], axis=0, weights=trust)
        scales = np.array([view.scale / self.views[-1].scale for view in self.views], np.float32)
        misfits = (log_size + np.log(scales / LEAF_PX)[:, None, None]) / _SPREAD
        weights = np.exp(-0.5 * misfits**2) + 1e-9
        weights /= weights.sum(axis=0)
        fine = [cv2.resize(one, finest[3].shape[::-1]) for one in weights]
        return [
            (weights * score).sum(axis=0),
            (weights[:, None] * sides).sum(axis=0),
            finest[2],
            np.sum(np.multiply(fine, inside), axis=0),
        ]
