"""An object that is known to be one, and its cutout with an alpha matte."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from phenomot.data.arrays import Floats, Floats32
from phenomot.vision.resize import disc
from phenomot.vision.self_training.background import View
from phenomot.vision.self_training.blobs import Blob

#: The `kind` of an object whose class nobody gave, and that of a counter-example.
UNNAMED, DECOY = -1, -2
_MARGIN = 4  # pixels of a cutout around the object


@dataclass(frozen=True, eq=False)
class Example:
    """One object in a view. `kind` is the number of its class."""

    view: View
    blob: Blob
    kind: int = UNNAMED

    @cached_property
    def colour(self) -> Floats:
        """Its mean RGB."""
        return np.asarray(self.blob.of(self.view.pixels).mean(0))

    @cached_property
    def floor(self) -> Floats:
        """The usual RGB around it."""
        around = self.surroundings[self.mask == 0]
        return np.asarray(np.median(around, axis=0) if len(around) else self.colour)

    @cached_property
    def surroundings(self) -> Floats32:
        """The (h, w, 3) pixels in and near it."""
        return self.view.pixels[self.blob.around(_MARGIN)].astype(np.float32)

    @cached_property
    def mask(self) -> Floats32:
        """(h, w) 1 where `surroundings` show it."""
        mask = np.zeros(self.surroundings.shape[:2], np.float32)
        self._local.paint(mask, 1)
        return mask

    @property
    def middle(self) -> Floats:
        """x, y of its centre in `surroundings`."""
        return self._local.centre

    @cached_property
    def cutout(self) -> Floats32:
        """(h, w, 4) its RGB and alpha.

        Pixels on the outline are part floor. Pasted as they are, they would draw a line between
        bodies that real huddles lack, so the floor is taken out of them (alpha matting).
        """
        pixels, mask = self.surroundings, self.mask
        purity = mask * (np.abs(pixels - self.floor).sum(2, dtype=np.float32) + 1) ** 3
        own = _spread(pixels, purity, self.colour)
        floor = _spread(pixels, 1 - cv2.dilate(mask, disc(1)), self.floor)
        gap = ((own - floor) ** 2).sum(2)
        alpha = (((pixels - floor) * (own - floor)).sum(2) + 100 * mask) / (gap + 100)
        inside = cv2.erode(mask, disc(1)) > 0
        near = cv2.GaussianBlur(cv2.dilate(mask, disc(1)), (3, 3), 0)
        alpha = np.where(inside, 1, np.maximum(alpha.clip(0, 1) * near, 0.4 * mask))
        return np.dstack([np.where(inside[..., None], pixels, own), alpha]).astype(np.float32)

    @cached_property
    def _local(self) -> Blob:
        return self.blob.within(self.blob.around(_MARGIN))


def _spread(pixels: Floats32, weights: np.ndarray, fallback: Floats) -> Floats32:
    """Return at each pixel the weighted mean colour nearby (a normalised convolution)."""
    weights = (weights / (weights.max() + 1e-9)).astype(np.float32)
    sums = cv2.GaussianBlur(np.dstack([pixels * weights[..., None], weights]), (0, 0), 1.5)
    return np.asarray((sums[..., :3] + 1e-4 * fallback) / (sums[..., 3:] + 1e-4), np.float32)
