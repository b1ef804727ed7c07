"""How like the known objects another is in size, shape and colour: nearest-neighbour novelty."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes, Floats
from phenomot.vision.resize import disc
from phenomot.vision.self_training import colours
from phenomot.vision.self_training.blobs import Blob
from phenomot.vision.self_training.examples import Example

_KEPT = 200  # descriptions of known objects


@dataclass(frozen=True, eq=False)
class Likeness:
    """What the known objects are like.

    Attributes:
        known: (N, 6) their descriptions.
        palette: Whether each colour's bin is typical of them.
    """

    known: Floats
    palette: Bools

    @classmethod
    def of(cls, examples: Sequence[Example], palette: Bools) -> Self:
        """Describe some of the examples."""
        some = examples[:: 1 + len(examples) // _KEPT]
        return cls(np.array([_describe(one) for one in some]), palette)

    def distance(self, example: Example) -> float:
        """Return how unlike the known objects a thing is."""
        distances = np.linalg.norm(self.known - _describe(example), axis=1)
        return float(np.quantile(distances, 0.05, method="lower"))

    def whole(self, blob: Blob, pixels: Bytes, reach: float = 0.6) -> Blob:
        """Return a blob with the pixels of an object's colour that join it, within some sizes."""
        near = blob.grown(1 + int(reach * np.sqrt(blob.area)), pixels.shape)
        joined = near.mask & self.palette[colours.bins(pixels[near.span])]
        own = blob.grown(1, pixels.shape).within(near.span)
        own.paint(joined, True)
        parts = cv2.connectedComponents(joined.view(np.uint8))[1]
        return Blob(np.isin(parts, own.of(parts)), near.x, near.y)

    def limbs(self, example: Example) -> Blob:
        """Return the pixels of an object's colour that join it, and are much thinner than it."""
        pixels = example.view.pixels
        whole = self.whole(example.blob, pixels, 6)
        reach = disc(int(0.5 * example.blob.thickness))
        thick = cv2.morphologyEx(whole.mask.view(np.uint8), cv2.MORPH_OPEN, reach)
        return Blob(whole.mask & (cv2.dilate(thick, disc(2)) == 0), whole.x, whole.y)


def _describe(example: Example) -> Floats:
    """Return an object's size, shape, colour and texture, each in units of a plain difference."""
    blob, inside = example.blob, example.blob.of(example.view.pixels).astype(np.float64)
    # The purest pixels, since the outline's are mixed with whatever floor it is on.
    away = np.abs(inside - example.floor).sum(1)
    colour = np.log(inside[away >= np.median(away)].mean(0) + 30)
    shape = np.log(blob.area) / 0.3, np.log(blob.elongation) / 0.4
    texture = inside.mean(1).std() / (np.abs(example.colour - example.floor).max() + 20)
    tint = (colour - colour.mean())[::2] / 0.05
    return np.array([*shape, colour.mean() / 0.1, *tint, texture / 0.15])
