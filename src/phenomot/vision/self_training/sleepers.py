"""Tells animals that never leave their place from things that merely resemble them.

A sleeper is part of the median, so motion says nothing of it. It must have the size, shape and
colour of the animals that are known, the more so the less it stirs.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes, Ints
from phenomot.vision.resize import disc
from phenomot.vision.self_training import colours, maps
from phenomot.vision.self_training.arenas import Enclosures
from phenomot.vision.self_training.background import OUTLINE, Plate, View
from phenomot.vision.self_training.blobs import Blob
from phenomot.vision.self_training.examples import Example
from phenomot.vision.self_training.likeness import Likeness
from phenomot.vision.self_training.model import Model

_LEAST_OUTLINE = 0.4  # the rest of a sleeper may lie against others, or against a wall
_STIRRING = 4.0  # the distance that is forgiven to what stirs in every sample
#: The greatest distance of a sleeper where an animal is lacking, without a count, and in excess.
_FARTHEST = (2.1, 1.5, 0.7)


def find_sleepers(
    plate: Plate,
    model: Model,
    likeness: Likeness,
    views: Sequence[View],
    census: Enclosures,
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
    body = maps.BODY / model.zoom  # the side of a square with a usual animal's area
    relief = cv2.morphologyEx(plate.pixels, cv2.MORPH_GRADIENT, disc(0.5 * body))
    wanted = (relief.max(2) > OUTLINE * model.features.contrast) & census.inside
    found = [one for one in model.find(still.pixels, still.change, wanted) if one.mass > 0.3]
    found = [one for one in found if not any(decoy.holds(one.blob.centre) for decoy in decoys)]
    distances = np.array([likeness.distance(Example(still, one.blob)) for one in found])
    sharp = views[0].change.shape[::-1]
    stirs = np.array(
        [_stirring(one.blob.rescaled(size, sharp), views, model.features.contrast) for one in found]
    )
    distances -= _STIRRING * stirs
    # What has no outline of its own is a piece of a wall or a shadow, whatever shape it was given.
    for i in np.flatnonzero(distances < _FARTHEST[0]):
        if _outlined(Example(still, found[i].blob), model.features.contrast) < _LEAST_OUTLINE:
            distances[i] = np.inf
    # A piece of a letter, a crack or a leg runs on into more of its colour that is no animal.
    alike = np.zeros(shape, np.bool_)
    for one, distance in zip(found, distances, strict=True):
        if distance < _FARTHEST[1]:
            one.blob.grown(1, shape).paint(alike, True)
    for i in np.flatnonzero(distances < _FARTHEST[1]):
        distances[i] += max(_beyond(found[i].blob, plate.pixels, likeness, alike) - 0.7, 0)
    places = census.place_of(np.reshape([one.blob.centre for one in found], (-1, 2)), size)
    bars = (-_FARTHEST[0], -_FARTHEST[1], -_FARTHEST[2])
    asleep = census.admitted(places, -distances, bars, awake)
    # Far more still things than moving animals are a pattern or debris, and looks prove nothing.
    frozen = asleep & (stirs < 0.2)
    if not any(census.counts) and frozen.sum() > 2 * awake.sum() + 3:
        asleep &= ~frozen
    surely_awake = awake - awake // 10  # in a crowd, some body is usually counted twice
    full = census.are_full(surely_awake + np.bincount(places[asleep], minlength=len(awake)))
    kept = []
    for i in np.flatnonzero(asleep):
        blob = found[i].blob
        huddle = _with_huddle(blob, plate.pixels, likeness, model.features.contrast)
        # Where no animal is lacking, what would pass for a second one is its legs or its bed.
        crowded = full[places[i]] and huddle.area > 1.5 * max(blob.area, body**2)
        kept.append(blob if crowded else huddle)
    return kept


def _with_huddle(blob: Blob, pixels: Bytes, likeness: Likeness, contrast: float) -> Blob:
    """Return a sleeper with what joins it in its own colour: the rest of it, and its neighbours."""
    whole = likeness.whole(blob, pixels)
    near = whole.grown(int(0.5 * np.sqrt(blob.area)), pixels.shape)
    colour = np.median(whole.of(pixels), axis=0)
    same = np.abs(pixels[near.span] - colour).max(2) < 0.2 * contrast
    joined = near.mask & (same | likeness.palette[colours.bins(pixels[near.span])])
    own = whole.within(near.span)
    own.paint(joined, True)
    parts = cv2.connectedComponents(
        cv2.morphologyEx(joined.view(np.uint8), cv2.MORPH_CLOSE, disc(1))
    )[1]
    return Blob(np.isin(parts, own.of(parts)), near.x, near.y)


def _outlined(example: Example, contrast: float) -> float:
    """Return the share of the pixels just outside a thing that plainly differ from it."""
    ring = cv2.dilate(example.mask, disc(3)) > cv2.dilate(example.mask, disc(1))
    steps = np.abs(example.surroundings[ring] - example.colour).max(1)
    return float(np.sum(steps > OUTLINE * contrast) / max(len(steps), 1))


def _beyond(blob: Blob, pixels: Bytes, likeness: Likeness, alike: Bools) -> float:
    """Return how much of an animal's colour runs on from a blob in strokes, for each of its pixels.

    Broad patches do not count, since an animal may sleep against a wall or on its food.
    """
    whole = likeness.whole(blob, pixels, 1.5)
    broad = cv2.morphologyEx(whole.mask.view(np.uint8), cv2.MORPH_OPEN, disc(1.5 * blob.thickness))
    return np.count_nonzero(whole.mask & (broad == 0) & ~alike[whole.span]) / blob.area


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
