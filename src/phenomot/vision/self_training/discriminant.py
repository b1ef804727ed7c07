"""Where a scene looks like some examples, by models too simple to learn the scene by heart.

Both are fitted against the scene as a whole, so they need no negatives: exemplar LDA on the
network's features (Hariharan et al., 2012), and a ratio of colour histograms (backprojection).
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes, Floats32
from phenomot.vision.resize import disc, resized
from phenomot.vision.self_training import colours, maps
from phenomot.vision.self_training.copy_paste import Composer
from phenomot.vision.self_training.features import GRAIN, STRIDE, Features

_CROPS = 60
_BAND = 512  # rows that are described at once
_ALIKE = 0.4  # of the way from the scene's mean look to the examples'
_RATIO = 2.0  # how much commoner on objects than in the scene their colours are


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Marks the pixels that might be an object's.

    Attributes:
        weights, offset: Score features: 0 is the scene's mean look, and 1 that of the examples.
        palette: Whether each colour is commoner on the examples than in the scene.
    """

    features: Features
    zoom: float
    weights: Floats32
    offset: float
    palette: Bools

    @classmethod
    def fit(cls, composer: Composer) -> Self:
        """Fit it to the examples as they are pasted, against the scene that they are pasted on."""
        rng = np.random.default_rng(0)
        cells, covers, tints = [], [], []
        for _ in range(_CROPS):
            pixels, change, wanted = composer.crop(rng)
            cells.append(composer.features(pixels, np.zeros_like(change))[2:-2, 2:-2])
            tints.append(pixels[::2, ::2][wanted[..., maps.MASK] > 0.9])
            covers.append(resized(wanted[..., maps.MASK], (len(pixels) // STRIDE,) * 2)[2:-2, 2:-2])
        features, cover = np.reshape(cells, (-1, cells[0].shape[2])), np.ravel(covers)
        scene, look = features[cover < 0.2], cover**4 @ features / (np.sum(cover**4) + 1e-9)
        mean, spread = scene.mean(0), scene.std(0) + 0.05
        covariance = np.cov((scene / spread).T) + 0.5 * np.eye(len(mean))
        weights = np.linalg.solve(covariance, (look - mean) / spread) / spread
        weights /= weights @ (look - mean)
        own = colours.histogram(tints)
        usual = colours.histogram(canvas.view.empty[::3, ::3] for canvas in composer.canvases[::3])
        palette = own > _RATIO * usual + 1e-3 * own.max()
        return cls(
            composer.features,
            composer.zoom,
            weights.astype(np.float32),
            float(weights @ mean),
            palette,
        )

    def coloured(self, pixels: Bytes) -> Bools:
        """Return which (..., 3) pixels have an example's colour."""
        return self.palette[colours.bins(pixels)]

    def scores(self, pixels: Bytes) -> Floats32:
        """Return the (H, W) scores of an RGB picture."""
        size = np.ceil(np.multiply(pixels.shape[1::-1], self.zoom / GRAIN)).astype(int) * GRAIN
        scaled = resized(pixels, (size[0], size[1]))
        bands = []
        for top in range(0, size[1], _BAND):
            band = scaled[max(top - GRAIN, 0) : top + _BAND + GRAIN]
            scores = self.features(band, np.zeros(band.shape[:2], np.uint8)) @ self.weights
            bands.append(scores[min(top, GRAIN) // STRIDE :][: _BAND // STRIDE])
        smooth = cv2.GaussianBlur(np.vstack(bands) - self.offset, (0, 0), 0.7)
        return resized(smooth, pixels.shape[1::-1])

    def __call__(self, pixels: Bytes) -> Bools:
        """Return the (H, W) pixels of an RGB picture that are on or beside a likely object."""
        body = maps.BODY / self.zoom
        patches = cv2.GaussianBlur(self.coloured(pixels).astype(np.float32), (0, 0), 0.1 * body)
        likely = (self.scores(pixels) > _ALIKE) | (patches > 0.5)
        return np.asarray(cv2.dilate(likely.view(np.uint8), disc(0.15 * body)) > 0)
