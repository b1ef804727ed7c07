"""Finds animals against a steady background, without training."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Self

import numpy as np
import safetensors.numpy

from phenomot.data import masks as mask_text
from phenomot.data.arrays import Bools, Bytes, Floats
from phenomot.errors import InputError
from phenomot.vision.cache import key_of
from phenomot.vision.detectors.background import (
    OUTLINE,
    blobs_in,
    contrast_of,
    difference,
    floor_of,
    levels,
    plainest,
    undisturbed,
    without_sleepers,
)
from phenomot.vision.detectors.base import Found
from phenomot.vision.detectors.bodies import Body
from phenomot.vision.motion.registration import Sketch, guess_motion, travel
from phenomot.vision.resize import resized, resized_mask

SIDE = 1920  # larger frames are shrunk to this
_SMALLEST = 8  # pixels of one animal
_SPECK = 0.25  # of the usual body
_CROWD = 12  # bodies in one blob, past which a split would be guesswork


class UnsuitedError(InputError):
    """Frames are not of the kind that a detector is for. The message is a clause on why."""


@dataclass(frozen=True)
class AnimalDetector:
    """Whatever differs from the empty scene and has about the usual size.

    Attributes:
        background: (h, w, 3) the scene without animals.
        contrast: How much an animal usually differs from it, in levels of one colour.
        rough: Whether the animals' sizes vary more than this way of finding them likes.
    """

    background: Bytes
    contrast: float
    body: Body
    rough: bool

    @property
    def name(self) -> str:
        advice = " (a rough fit, as their sizes vary: phenomot train would do better)" * self.rough
        return f"animals against a steady background, without training{advice}"

    @cached_property
    def key(self) -> str:
        return key_of("animals-4", self.to_bytes())

    @classmethod
    def fit(cls, samples: Sequence[Bytes]) -> Self:
        """Learn the scene and its animals from frames spread over a sequence, at most `SIDE` wide.

        Raises:
            UnsuitedError: The frames do not show like things moving over a steady background.
        """
        if len(samples) < 3 or len({sample.shape for sample in samples}) > 1:
            raise UnsuitedError("a background needs at least three frames of one size")
        samples = undisturbed(samples)
        _check_camera(samples)
        low, middle, high = levels(samples)
        differences = [difference(sample, middle) for sample in samples]
        contrast = _contrast(differences)
        floor = floor_of(middle, [one > OUTLINE * contrast for one in differences])
        background = plainest([middle, low, high], floor, contrast)
        background = without_sleepers(background, floor, samples, contrast)
        differences = [difference(sample, background) for sample in samples]
        contrast = _contrast(differences)
        changes = [one > OUTLINE * contrast for one in differences]
        blobs = [blob for changed in changes for blob, _ in blobs_in(changed, _SMALLEST)]
        if len(blobs) < len(samples) / 4:
            raise UnsuitedError("nothing moves in most frames")
        body = Body.usual(blobs)
        return cls(background, contrast, body, _share_alone(changes, blobs, body) < 0.75)

    def __call__(self, pixels: Bytes) -> Found:
        size = pixels.shape[1], pixels.shape[0]
        change = difference(resized(pixels, self.background.shape[1::-1]), self.background)
        changed = change > OUTLINE * self.contrast
        # A hand, a lid or the light going out changes more than any animals do.
        if np.count_nonzero(changed) > 0.4 * changed.size:
            return Found.nothing()
        zoom = np.divide(size, change.shape[::-1])
        masks, scores = [], []
        for blob, span in blobs_in(changed, _SPECK * self.body.area):
            count, own = self.body.count(blob), change[span][blob]
            score = min(own.max() / self.contrast, 1) * min(len(own) / self.body.area / 0.7, 1)
            score *= 1.0 if count == 1 else 0.8 if count <= _CROWD else 0.2
            for body in self.body.split(blob, count) if 1 < count <= _CROWD else [blob]:
                masks.append(_encoded(body, span, zoom, size))
                scores.append(round(score, 2))
        return Found.from_masks(masks, scores, "animal")

    def to_bytes(self) -> bytes:
        """Return all that `from_bytes` needs."""
        numbers = np.array([self.contrast, self.rough, *astuple(self.body)])
        background = np.ascontiguousarray(self.background)
        return safetensors.numpy.save({"background": background, "numbers": numbers})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Return the detector that `to_bytes` was called on."""
        stored = safetensors.numpy.load(content)
        contrast, rough, *body = stored["numbers"].tolist()
        return cls(stored["background"], contrast, Body(*body), bool(rough))


def _share_alone(changes: Sequence[Bools], blobs: Sequence[Bools], body: Body) -> float:
    """Return the share of blobs that have the usual size. Refuse a scene in which few have."""
    changed = sum(np.count_nonzero(one) for one in changes)
    if changed > 0.35 * len(changes) * changes[0].size:
        raise UnsuitedError("much of the picture changes from frame to frame")
    sizes = np.array([blob.sum() for blob in blobs]) / body.area
    in_bodies = sizes[(sizes > 0.5) & (sizes < _CROWD)].sum() * body.area / changed
    alone = np.mean(np.abs(np.log(sizes[sizes > _SPECK])) < np.log(1.6))
    if body.area < 2 * _SMALLEST or in_bodies < 0.75 or alone < 0.6:
        raise UnsuitedError("what moves has no usual size, as with clutter or perspective")
    return float(alone)


def _check_camera(samples: Sequence[Bytes]) -> None:
    first, *others = (Sketch.of(sample) for sample in samples[:: 1 + len(samples) // 7])
    # Animals on a plain floor give no answer; only a scene that moves as one does.
    moves = [travel(guess_motion(first, other, np.zeros((0, 4)))[0], other) for other in others]
    if np.mean(np.array(moves) > 2 * first.zoom) >= 0.5:
        raise UnsuitedError("the camera moves")


def _contrast(differences: Sequence[Bytes]) -> float:
    if (contrast := contrast_of(differences)) is None:
        raise UnsuitedError("nothing that moves stands out from the background")
    return contrast


def _encoded(body: Bools, span: tuple[slice, slice], zoom: Floats, size: tuple[int, int]) -> str:
    """Return the mask text, at the frame's size, of a body in some rows and columns."""
    left, top = np.round(zoom * (span[1].start, span[0].start)).astype(int).tolist()
    right, bottom = np.round(zoom * (span[1].stop, span[0].stop)).astype(int).tolist()
    return mask_text.encode(resized_mask(body, (right - left, bottom - top)), (left, top), size)
