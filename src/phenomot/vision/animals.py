"""Finds animals against a steady background, without training."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from phenomot.data import masks as mask_text
from phenomot.data.arrays import Bools, Bytes
from phenomot.errors import InputError
from phenomot.vision.bodies import Body
from phenomot.vision.cache import key_of
from phenomot.vision.camera import Sketch, guess_motion, travel
from phenomot.vision.detector import Found
from phenomot.vision.scaling import disc, resized, resized_mask, within

SIDE = 1920  # larger frames are shrunk to this
_SMALLEST = 8  # pixels of one animal
_SPECK = 0.25  # of the usual body
_CROWD = 12  # bodies in one blob, past which a split would be guesswork


class UnsuitedError(InputError):
    """Frames are not of the kind that a detector is for. The message is a clause that says why."""


@dataclass(frozen=True)
class AnimalDetector:
    """Whatever differs from the empty scene and has about the usual size.

    Attributes:
        background: (h, w, 3) the scene without animals.
        contrast: How much an animal usually differs from it, in levels of one colour.
    """

    background: Bytes
    contrast: float
    body: Body

    @property
    def name(self) -> str:
        return "animals against a steady background, without training"

    @cached_property
    def key(self) -> str:
        return key_of("animals-1", self.to_bytes())

    @classmethod
    def fit(cls, samples: Sequence[Bytes]) -> Self:
        """Learn the scene and its animals from frames spread over a sequence, at most `SIDE` wide.

        Raises:
            UnsuitedError: The frames do not show like things moving over a steady background.
        """
        if len(samples) < 3 or len({sample.shape for sample in samples}) > 1:
            raise UnsuitedError("a background needs at least three frames of one size")
        _check_camera(samples)
        low, middle, high = _levels(samples)
        rough = _contrast(samples, middle)
        moving = [_difference(sample, middle) > 0.4 * rough for sample in samples]
        background = _empty_scene(low, middle, high, moving, rough)
        differences = [_difference(sample, background) for sample in samples]
        contrast = _contrast(samples, background)
        blobs = [blob for one in differences for blob, _ in _blobs(one, contrast, _SMALLEST)]
        if len(blobs) < len(samples) / 4:
            raise UnsuitedError("nothing moves in most frames")
        detector = cls(background, contrast, Body.usual(blobs))
        detector._check(differences, blobs)
        return detector

    def __call__(self, pixels: Bytes) -> Found:
        work = resized(pixels, self.background.shape[1::-1])
        difference = _difference(work, self.background)
        zoom = pixels.shape[1] / work.shape[1], pixels.shape[0] / work.shape[0]
        masks, scores = [], []
        # A hand, a lid or the light going out changes more than any animals do.
        if np.mean(difference[::4, ::4] > 0.4 * self.contrast) > 0.4:
            return Found.nothing()
        for blob, (x, y) in _blobs(difference, self.contrast, _SPECK * self.body.area):
            count = self.body.count(blob)
            own = difference[y : y + blob.shape[0], x : x + blob.shape[1]][blob]
            clear = min(own.max() / self.contrast, 1.0) * min(len(own) / self.body.area / 0.7, 1.0)
            for body in self.body.split(blob, count) if 1 < count <= _CROWD else [blob]:
                masks.append(_encoded(body, (x, y), zoom, pixels.shape[1::-1]))
                scores.append(
                    round(clear * (1.0 if count == 1 else 0.8 if count <= _CROWD else 0.2), 2)
                )
        return Found.from_masks(masks, scores, "animal")

    def to_bytes(self) -> bytes:
        """Return all that `from_bytes` needs."""
        buffer = io.BytesIO()
        np.save(buffer, self.background)
        np.save(buffer, [self.contrast, *astuple(self.body)])
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Return the detector that `to_bytes` was called on."""
        buffer = io.BytesIO(content)
        background, (contrast, *body) = np.load(buffer), np.load(buffer).tolist()
        return cls(background, contrast, Body(*body))

    def _check(self, differences: Sequence[Bytes], blobs: Sequence[Bools]) -> None:
        """Refuse a scene in which what changes is not mostly bodies of one size."""
        changed = sum(np.count_nonzero(one > 0.4 * self.contrast) for one in differences)
        sizes = np.array([blob.sum() for blob in blobs]) / self.body.area
        bodies = sizes[(sizes > 0.5) & (sizes < _CROWD)].sum() * self.body.area
        alone = np.mean(np.abs(np.log(sizes[sizes > _SPECK])) < np.log(1.6))
        if changed > 0.35 * len(differences) * differences[0].size:
            raise UnsuitedError("much of the picture changes from frame to frame")
        if self.body.area < 2 * _SMALLEST or bodies < 0.75 * changed or alone < 0.6:
            raise UnsuitedError("what moves has no usual size, as with clutter or perspective")


def _check_camera(samples: Sequence[Bytes]) -> None:
    first, *others = (Sketch.of(sample) for sample in samples[:: 1 + len(samples) // 7])
    # Animals on a plain floor give no answer; only a scene that moves as one does.
    moves = [travel(guess_motion(first, other, np.zeros((0, 4)))[0], other) for other in others]
    if np.mean(np.array(moves) > 2 * first.zoom) >= 0.5:
        raise UnsuitedError("the camera moves")


def _levels(samples: Sequence[Bytes]) -> tuple[Bytes, Bytes, Bytes]:
    """Return each pixel's low, middle and high value over time."""
    ranked = [sample.copy() for sample in samples]
    # A bubble sort of whole pictures, which is many times quicker than sorting each pixel.
    for end in range(len(ranked) - 1, 0, -1):
        for i in range(end):
            first, second = ranked[i : i + 2]
            ranked[i], ranked[i + 1] = np.minimum(first, second), np.maximum(first, second)
    edge = len(ranked) // 10
    return ranked[edge], ranked[len(ranked) // 2], ranked[-1 - edge]


def _difference(pixels: Bytes, background: Bytes) -> Bytes:
    """Return (h, w) the most that any colour differs, after a change of exposure is taken out."""
    now, usual = (picture[::16, ::16, 1].astype(np.float32) + 8 for picture in (pixels, background))
    gain = float(np.median(usual / now))
    even = cv2.convertScaleAbs(pixels, alpha=gain) if abs(gain - 1) > 0.01 else pixels
    red, green, blue = cv2.split(cv2.absdiff(even, background))
    return np.asarray(cv2.GaussianBlur(cv2.max(cv2.max(red, green), blue), (3, 3), 0), np.uint8)


def _contrast(samples: Sequence[Bytes], background: Bytes) -> float:
    """Return how much the things that stand out from the noise differ from the background."""
    counts = np.sum(
        [
            cv2.calcHist([_difference(sample, background)], [0], None, [256], [0, 256]).ravel()
            for sample in samples[:: 1 + len(samples) // 9]
        ],
        axis=0,
        dtype=np.float64,
    )
    noise = np.searchsorted(np.cumsum(counts), 0.5 * counts.sum())
    floor = int(max(4 * noise, 12))
    for _ in range(4):
        above = np.cumsum(counts[floor:])
        if not len(above) or above[-1] < _SMALLEST:
            raise UnsuitedError("nothing that moves stands out from the background")
        contrast = floor + int(np.searchsorted(above, 0.85 * above[-1]))
        floor = max(floor, int(0.4 * contrast))
    if contrast < max(8 * noise, 24):
        raise UnsuitedError("nothing that moves stands out from the background")
    return float(contrast)


def _empty_scene(
    low: Bytes, middle: Bytes, high: Bytes, moving: Sequence[Bools], contrast: float
) -> Bytes:
    """Return the background without the animals that rest in it most or all of the time.

    Those show as spots that differ from the floor around them, and that come, go or wriggle.
    """
    depths = [cv2.distanceTransform(m.view(np.uint8), cv2.DIST_L2, 3).max() for m in moving[::4]]
    shrink = max(float(np.median(depths)) / 2, 1.0)
    small = within(middle, round(max(middle.shape) / shrink))
    floor = resized(cv2.medianBlur(small, 31), middle.shape[1::-1])
    background, spots = middle.copy(), _difference(middle, floor)
    for other in (low, high):
        difference = _difference(other, floor)
        better = (difference < 0.5 * spots) & (spots > 0.15 * contrast)
        background[better], spots[better] = other[better], difference[better]
    count, labels, facts, _ = cv2.connectedComponentsWithStats(
        (spots > 0.4 * contrast).view(np.uint8)
    )
    near = cv2.dilate(labels.astype(np.float32), disc(2)).astype(np.int32)
    stirred = np.sum([np.bincount(near[m], minlength=count) > 2 for m in moving], axis=0)
    small_enough = facts[:, cv2.CC_STAT_AREA] < 60 * np.median(depths) ** 2
    resting = (stirred > 0.5 * len(moving)) & small_enough & (np.arange(count) > 0)
    background[resting[near]] = floor[resting[near]]
    return background


def _blobs(
    difference: Bytes, contrast: float, smallest: float
) -> Iterator[tuple[Bools, tuple[int, int]]]:
    """Yield the (h, w) pixels and top-left (x, y) of each patch that differs enough."""
    changed = (difference > 0.4 * contrast).view(np.uint8)
    _, labels, facts, _ = cv2.connectedComponentsWithStats(changed)
    for label in np.flatnonzero(facts[1:, cv2.CC_STAT_AREA] >= smallest) + 1:
        x, y, width, height = facts[label, :4].tolist()
        yield labels[y : y + height, x : x + width] == label, (x, y)


def _encoded(
    body: Bools, corner: tuple[int, int], zoom: tuple[float, float], size: tuple[int, int]
) -> str:
    if zoom == (1, 1):
        return mask_text.encode(body, corner, size)
    low = np.round(np.multiply(corner, zoom)).astype(int)
    high = np.round(np.add(corner, body.shape[::-1]) * zoom).astype(int)
    return mask_text.encode(resized_mask(body, tuple((high - low).tolist())), tuple(low), size)
