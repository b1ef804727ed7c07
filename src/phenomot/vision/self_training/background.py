"""Background subtraction: the empty scene as a temporal median, and how a frame differs from it.

Each frame is compared at the background's exposure and position. A scene that changes for good,
as when a dish is bumped, has one background plate for each stretch of time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes, Floats, Floats32
from phenomot.vision.motion.registration import Sketch, guess_motion, travel
from phenomot.vision.resize import resized
from phenomot.vision.self_training.blobs import Blob

#: The share of an object's contrast at which its outline is drawn.
OUTLINE = 0.35
_VISIBLE = 16  # grey levels by which two sketches differ plainly
_FEWEST = 4  # samples that make a plate of their own
_TILES = 16  # along each side of the grid on which a change's spread is counted
_GRID = 48  # points along the longer side at which the light is measured
_SHADE = 0.35  # the log of the most that the light changes in one place alone
_BOX = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class View:
    """A frame beside the empty scene, both (H, W, 3) RGB.

    Attributes:
        pixels: The frame, at the exposure of `empty`.
        empty: The empty scene, where the frame has it.
        change: (H, W) grey levels by which they differ, in the colour that differs most.
    """

    pixels: Bytes
    empty: Bytes
    change: Bytes

    @classmethod
    def alone(cls, pixels: Bytes) -> Self:
        """Return a frame that has no empty scene to differ from."""
        return cls(pixels, pixels, np.zeros(pixels.shape[:2], np.uint8))


@dataclass(frozen=True, eq=False)
class Plate:
    """The (H, W, 3) empty scene during one stretch of time."""

    pixels: Bytes

    @cached_property
    def sketch(self) -> Sketch:
        return Sketch.of(self.pixels)

    @cached_property
    def envelope(self) -> tuple[Bytes, Bytes]:
        return envelope(self.pixels)

    @property
    def brightness(self) -> float:
        """The mean level of all that is not black."""
        grey = self.sketch.grey
        return float(grey[grey >= min(16, grey.max())].mean())

    def exposed(self, brightness: float) -> Self:
        """Return the plate at another brightness, as far as a change of light might go."""
        gain = np.clip((brightness + 1) / (self.brightness + 1), 0.5, 2)
        return replace(self, pixels=np.asarray(cv2.convertScaleAbs(self.pixels, alpha=gain)))

    def moved(self, affine: Floats | None) -> Self:
        """Return the plate under a (2, 3) map, or itself for None."""
        return self if affine is None else replace(self, pixels=_warp(self.pixels, affine))

    def resized(self, size: tuple[int, int]) -> Self:
        """Return the plate at (width, height)."""
        return replace(self, pixels=resized(self.pixels, size))

    def without(self, blobs: Sequence[Blob]) -> Self:
        """Return the plate with some objects painted over in the colour of the floor."""
        pixels = self.pixels.copy()
        for blob in blobs:
            around = blob.grown(3, pixels.shape).of(self.pixels)
            away = np.abs(around - blob.of(self.pixels).mean(0)).max(1)
            blob.paint(pixels, around[np.argsort(away)[int(0.9 * len(away))]])
        return replace(self, pixels=pixels)


@dataclass(frozen=True, eq=False)
class Stretch:
    """Samples of one background, all brought to one position and exposure, and their median."""

    frames: list[Bytes]
    median: Bytes


def compare(pixels: Bytes, plates: Sequence[Plate]) -> View | None:
    """Set a frame beside the plate that fits it best; None if it shows none of them."""
    if not plates:
        return View.alone(pixels)
    sketch = Sketch.of(pixels)
    fits = [_register(plate.sketch, sketch) for plate in plates]
    best = min(range(len(plates)), key=lambda i: fits[i][1])
    plate = plates[best].moved(fits[best][0])
    if _is_ruined(sketch, plate.sketch):
        return None
    pixels = _exposed_as(pixels, plate.pixels)
    return View(pixels, plate.pixels, difference(pixels, *plate.envelope))


def envelope(empty: Bytes) -> tuple[Bytes, Bytes]:
    """Return the lowest and highest colours within a pixel, which forgive a camera's tremor."""
    return np.asarray(cv2.erode(empty, _BOX), np.uint8), np.asarray(
        cv2.dilate(empty, _BOX), np.uint8
    )


def difference(pixels: Bytes, low: Bytes, high: Bytes) -> Bytes:
    """Return (H, W) the most that any colour lies outside an envelope."""
    red, green, blue = cv2.split(cv2.max(cv2.subtract(pixels, high), cv2.subtract(low, pixels)))
    return np.asarray(cv2.GaussianBlur(cv2.max(cv2.max(red, green), blue), (3, 3), 0), np.uint8)


def stretches(samples: Sequence[Bytes]) -> list[Stretch]:
    """Group samples, which are in order of time and of one size, by their background."""
    sketches = [Sketch.of(sample) for sample in samples]
    some = sketches[:: 1 + len(sketches) // 8]
    typical = min(some, key=lambda one: sum(_misfit(one.grey, other.grey) for other in some))
    anchor = samples[next(i for i, sketch in enumerate(sketches) if sketch is typical)]
    frames = []
    for sample, sketch in zip(samples, sketches, strict=True):
        affine = _register(sketch, typical)[0]
        frames.append(_exposed_as(sample if affine is None else _warp(sample, affine), anchor))
    if cut := _change_point([Sketch.of(frame).grey for frame in frames]):
        return stretches(samples[:cut]) + stretches(samples[cut:])
    return [Stretch(frames, temporal_median(frames))]


def temporal_median(frames: Sequence[Bytes]) -> Bytes:
    """Return each pixel's middle value."""
    ranked = list(frames)
    # Half a bubble sort of whole pictures is many times quicker than sorting each pixel.
    for end in range(len(ranked) - 1, len(ranked) // 2 - 1, -1):
        for i in range(end):
            first, second = ranked[i : i + 2]
            ranked[i], ranked[i + 1] = np.minimum(first, second), np.maximum(first, second)
    return ranked[len(ranked) // 2]


def _change_point(greys: Sequence[Bytes]) -> int | None:
    """Return the sample at which the scene changes for good, over more of it than objects do."""
    tiles = np.array([[_changed_tiles(a, b) for b in greys] for a in greys])
    best, widest = None, 0.1
    for cut in range(_FEWEST, len(greys) - _FEWEST + 1):
        across = tiles[:cut, cut:].mean((0, 1))
        within = np.maximum(tiles[:cut, :cut].mean((0, 1)), tiles[cut:, cut:].mean((0, 1)))
        step = (across - within)[(across > 0.8) & (within < 0.4)].sum() / across.size
        if step > widest:
            best, widest = cut, step
    return best


def _changed_tiles(first: Bytes, second: Bytes) -> Bools:
    changed = (cv2.absdiff(first, second) > _VISIBLE).astype(np.float32)
    return np.asarray(cv2.resize(changed, (_TILES, _TILES), interpolation=cv2.INTER_AREA) > 0.02)


def _register(source: Sketch, target: Sketch) -> tuple[Floats | None, float]:
    """Return the map from one frame to another, if it plainly helps, and the misfit left."""
    gain = _gain(source.grey, target.grey)
    source = replace(source, grey=np.asarray(cv2.convertScaleAbs(source.grey, alpha=gain)))
    unmoved = _misfit(source.grey, target.grey)
    if unmoved < 0.003:
        return None, unmoved
    affine = guess_motion(source, target, np.zeros((0, 4)))[0]
    if not travel(affine, target) > 1:
        return None, unmoved
    moved = _misfit(_warp(source.grey, affine / [1, 1, target.zoom]), target.grey)
    return (affine, moved) if moved < 0.8 * unmoved else (None, unmoved)


def _misfit(first: Bytes, second: Bytes) -> float:
    return float(np.count_nonzero(cv2.absdiff(first, second) > _VISIBLE) / first.size)


def _is_ruined(frame: Sketch, plate: Sketch) -> bool:
    """Return whether the light is out, or a hand, a lid or damage hides much of the scene."""
    gain = _gain(frame.grey, plate.grey)
    even = np.asarray(cv2.convertScaleAbs(frame.grey, alpha=gain), np.uint8)
    return bool(gain > 4 or np.mean(cv2.absdiff(even, plate.grey) > 2 * _VISIBLE) > 0.4)


def _gain(pixels: Bytes, reference: Bytes) -> float:
    """Return the factor that gives one channel the exposure of another. Black says nothing."""
    now, usual = _grid(pixels), _grid(reference)
    lit = (usual > 16) & (usual < 250)
    return float(np.median((usual[lit] + 1) / (now[lit] + 1))) if lit.mean() > 0.1 else 1.0


def _exposed_as(pixels: Bytes, reference: Bytes) -> Bytes:
    """Return a frame under another's light: a gain for each colour, and a smooth one by place."""
    gains = np.array([_gain(pixels[..., c], reference[..., c]) for c in range(3)])
    if np.abs(gains - 1).max() > 0.01:
        table = (np.arange(256)[:, None, None] * gains).round().clip(0, 255).astype(np.uint8)
        pixels = np.asarray(cv2.LUT(pixels, table), np.uint8)
    now, usual = (_grid(one[..., 1]) for one in (pixels, reference))
    ratios = np.log((usual + 8) / (now + 8))
    floor = ((np.abs(ratios) < _SHADE) & (usual > 16)).astype(np.float32)  # more is an animal
    weights, sums = (cv2.GaussianBlur(one, (0, 0), _GRID / 12) for one in (floor, floor * ratios))
    shading = sums / (weights + 0.05)
    if np.abs(shading).max() < 0.04:
        return pixels
    field = cv2.merge([resized(np.exp(shading), (pixels.shape[1], pixels.shape[0]))] * 3)
    return np.asarray(cv2.multiply(pixels, field, dtype=cv2.CV_8U), np.uint8)


def _grid(channel: Bytes) -> Floats32:
    step = 1 + max(channel.shape) // _GRID
    top, left = np.minimum(step, channel.shape) // 2
    return channel[top::step, left::step].astype(np.float32)


def _warp(pixels: Bytes, affine: Floats) -> Bytes:
    size = pixels.shape[1], pixels.shape[0]
    return np.asarray(
        cv2.warpAffine(pixels, affine, size, borderMode=cv2.BORDER_REPLICATE), np.uint8
    )
