"""Tells animals that never leave their place from things that merely resemble them.

A sleeper is part of the median, so motion says nothing of it. It must have the size, shape and
colour of the animals that are known (a nearest-neighbour test for novelty), the more so the less
it stirs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes, Floats, Ints
from phenomot.vision.resize import disc
from phenomot.vision.self_training import colours, maps
from phenomot.vision.self_training.arenas import Census
from phenomot.vision.self_training.background import OUTLINE, Plate, View
from phenomot.vision.self_training.blobs import Blob
from phenomot.vision.self_training.examples import Example
from phenomot.vision.self_training.model import Model

_KEPT = 200  # descriptions of known animals
_STIRRING = 4.0  # the distance that is forgiven to what stirs in every sample
#: The greatest distance of a sleeper where an animal is lacking, without a count, and in excess.
_FARTHEST = (6.0, 1.5, 0.7)


@dataclass(frozen=True, eq=False)
class Likeness:
    """What the known animals are like.

    Attributes:
        known: (N, 5) their descriptions.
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
        """Return how unlike the known animals a thing is."""
        distances = np.linalg.norm(self.known - _describe(example), axis=1)
        return float(np.quantile(distances, 0.05, method="lower"))

    def whole(self, blob: Blob, pixels: Bytes, reach: float = 0.6) -> Blob:
        """Return a blob with the pixels of an animal's colour that join it, within some sizes."""
        near = blob.grown(1 + int(reach * np.sqrt(blob.area)), pixels.shape)
        joined = near.mask & self.palette[colours.bins(pixels[near.span])]
        own = blob.grown(1, pixels.shape).within(near.span)
        own.paint(joined, True)
        parts = cv2.connectedComponents(joined.view(np.uint8))[1]
        return Blob(np.isin(parts, own.of(parts)), near.x, near.y)


def find_sleepers(
    plate: Plate,
    model: Model,
    likeness: Likeness,
    views: Sequence[View],
    census: Census,
    awake: Ints,
    decoys: Sequence[Blob],
) -> list[Blob]:
    """Return the parts of a plate that are animals.

    Args:
        views: Samples at their full size, in which stirring shows best.
        awake: How many moving animals each place of the census usually has.
        decoys: What the user marked as no animal.
    """
    still = View.alone(plate.pixels)
    shape, size = still.change.shape, still.change.shape[::-1]
    relief = cv2.morphologyEx(plate.pixels, cv2.MORPH_GRADIENT, disc(0.5 * maps.BODY / model.zoom))
    wanted = (relief.max(2) > OUTLINE * model.features.contrast) & census.inside
    found = [one for one in model.find(still.pixels, still.change, wanted) if one.mass > 0.3]
    found = [one for one in found if not any(decoy.holds(one.blob.centre) for decoy in decoys)]
    distances = np.array([likeness.distance(Example(still, one.blob)) for one in found])
    sharp = views[0].change.shape[::-1]
    stirs = np.array(
        [_stirring(one.blob.rescaled(size, sharp), views, model.features.contrast) for one in found]
    )
    distances -= _STIRRING * stirs
    # A piece of a letter, a crack or a leg runs on into more of its colour that is no animal.
    alike = np.zeros(shape, np.bool_)
    for one, distance in zip(found, distances, strict=True):
        if distance < _FARTHEST[1]:
            one.blob.grown(1, shape).paint(alike, True)
    for i, one in enumerate(found):
        beyond = np.count_nonzero(~likeness.whole(one.blob, plate.pixels, 1.5).of(alike))
        distances[i] += max(beyond / one.blob.area - 0.7, 0) if distances[i] < _FARTHEST[1] else 0
    places = census.place_of(np.reshape([one.blob.centre for one in found], (-1, 2)), size)
    bars = (-_FARTHEST[0], -_FARTHEST[1], -_FARTHEST[2])
    asleep = census.admitted(places, -distances, bars, awake)
    return [
        likeness.whole(one.blob, plate.pixels)
        for one, kept in zip(found, asleep, strict=True)
        if kept
    ]


def _describe(example: Example) -> Floats:
    """Return an object's size, shape and colour, each in units of a plain difference."""
    blob, inside = example.blob, example.blob.of(example.view.pixels).astype(np.float64)
    # The purest pixels, since the outline's are mixed with whatever floor it is on.
    away = np.abs(inside - example.floor).sum(1)
    colour = np.log(inside[away >= np.median(away)].mean(0) + 30)
    shape = np.log(blob.area) / 0.3, np.log(blob.elongation) / 0.4
    return np.array([*shape, colour.mean() / 0.1, *(colour - colour.mean())[::2] / 0.05])


def _stirring(blob: Blob, views: Sequence[View], contrast: float) -> float:
    """Return the share of views in which a small part of an object has moved."""
    shape, side = views[0].change.shape, np.sqrt(blob.area)
    near, around = blob.grown(1 + int(0.05 * side), shape), blob.grown(2 + int(0.5 * side), shape)
    stirs = []
    for view in views:
        own, all_ = (
            np.sum(one.of(view.change) > 0.5 * OUTLINE * contrast) for one in (near, around)
        )
        stirs.append(own > 0.005 * near.area and all_ < 0.4 * blob.area)  # more is a passer-by
    return float(np.mean(stirs))
