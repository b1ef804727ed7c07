"""Background subtraction: the empty scene as a temporal median, and how a frame differs from it.

Each frame is compared at the background's exposure and position. A scene that changes for good,
as when a dish is bumped, has one background plate for each stretch of time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import cv2
import numpy as np
from scipy import ndimage

from phenomot.data.arrays import Bools, Bytes, Floats, Floats32, Ints
from phenomot.matching.jit import fast_kernel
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
_RUN = 2048  # pixels that are compared at once, within the processor's first cache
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

    @cached_property
    def grid(self) -> Floats32:
        return _grid(self.pixels)

    @cached_property
    def _edges(self) -> tuple[Ints, Floats32, Floats32]:
        """Some of its plainest edges: their places among its values, their green, and how steep."""
        steep = cv2.morphologyEx(self.pixels[..., 1], cv2.MORPH_GRADIENT, _BOX).ravel()
        at = np.flatnonzero(steep > max(2 * _VISIBLE, 0.4 * np.quantile(steep[::7], 0.999)))
        at = at[:: 1 + len(at) // 1000]
        return (
            3 * at + 1,
            self.pixels.take(3 * at + 1).astype(np.float32),
            steep[at] / np.float32(2),
        )

    def is_in_place(self, pixels: Bytes, gain: float) -> bool:
        """Return whether a frame, under some gain, has its edges where the plate does."""
        at, green, steep = self._edges
        moved = np.abs(pixels.take(at) * np.float32(gain) - green) > 0.4 * steep + 3
        return bool(np.count_nonzero(moved) <= 0.12 * len(at) + 10)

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
    plate, grid = plates[0], _grid(pixels)
    gains = _gains(grid, plate.grid)
    if len(plates) > 1 or not plate.is_in_place(pixels, gains[1]):
        plate = _best_fit(pixels, grid, plates)
        gains = _gains(grid, plate.grid)
    # The light is out; or a hand, a lid or damage hides much of the scene.
    unlike = np.abs(grid[..., 1] * gains[1] - plate.grid[..., 1]) > 2 * _VISIBLE
    if gains.min() > 4 or np.count_nonzero(unlike) > 0.4 * unlike.size:
        return None
    pixels = _exposed(pixels, grid, plate.grid, gains)
    return View(pixels, plate.pixels, difference(pixels, *plate.envelope))


def _best_fit(pixels: Bytes, grid: Floats32, plates: Sequence[Plate]) -> Plate:
    """Return the plate that is most like a frame, moved to where the frame has it."""
    sketch = Sketch.of(pixels)
    fits = [
        _register(plate.sketch, sketch, plate.is_in_place(pixels, _gains(grid, plate.grid)[1]))
        for plate in plates
    ]
    best = min(range(len(plates)), key=lambda i: fits[i][1])
    return plates[best].moved(fits[best][0])


def envelope(empty: Bytes) -> tuple[Bytes, Bytes]:
    """Return the lowest and highest colours within a pixel, which forgive a camera's tremor."""
    return np.asarray(cv2.erode(empty, _BOX), np.uint8), np.asarray(
        cv2.dilate(empty, _BOX), np.uint8
    )


def difference(pixels: Bytes, low: Bytes, high: Bytes) -> Bytes:
    """Return (H, W) the most that any colour lies outside an envelope."""
    change = np.empty(pixels.shape[:2], np.uint8)
    own, least, most = (np.require(one, None, ["C", "W"]).ravel() for one in (pixels, low, high))
    _outside(own, least, most, change.ravel())
    return np.asarray(cv2.GaussianBlur(change, (3, 3), 0), np.uint8)


@fast_kernel
def _outside(pixels: Bytes, low: Bytes, high: Bytes, change: Bytes) -> None:
    """One pass, where whole-picture operations would take six. Both loops become SIMD."""
    excess = np.empty(3 * _RUN, np.uint8)
    for start in range(0, len(change), _RUN):
        out = change[start : start + _RUN]
        own, least, most = pixels[3 * start :], low[3 * start :], high[3 * start :]
        for i in range(3 * len(out)):
            excess[i] = max(own[i], least[i]) - min(own[i], most[i])
        for i in range(len(out)):
            out[i] = max(excess[3 * i], excess[3 * i + 1], excess[3 * i + 2])


def stretches(samples: Sequence[Bytes]) -> list[Stretch]:
    """Group samples, which are in order of time and of one size, by their background."""
    sketches = [Sketch.of(sample) for sample in samples]
    some = sketches[:: 1 + len(sketches) // 8]
    typical = min(some, key=lambda one: sum(_misfit(one.grey, other.grey) for other in some))
    anchor = _grid(samples[next(i for i, sketch in enumerate(sketches) if sketch is typical)])
    frames = []
    for sample, sketch in zip(samples, sketches, strict=True):
        affine = _register(sketch, typical)[0]
        placed = sample if affine is None else _warp(sample, affine)
        grid = _grid(placed)
        frames.append(_exposed(placed, grid, anchor, _gains(grid, anchor)))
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


def _register(
    source: Sketch, target: Sketch, in_place: bool = False
) -> tuple[Floats | None, float]:
    """Return the map from one frame to another, if it plainly helps, and the misfit left."""
    gain = _gains(_grid(source.grey[..., None]), _grid(target.grey[..., None]))[0]
    source = replace(source, grey=np.asarray(cv2.convertScaleAbs(source.grey, alpha=gain)))
    unmoved = _misfit(source.grey, target.grey)
    if in_place or unmoved < 0.003:
        return None, unmoved
    affine = guess_motion(source, target, np.zeros((0, 4)))[0]
    if not travel(affine, target) > 1:
        return None, unmoved
    moved = _misfit(_warp(source.grey, affine / [1, 1, target.zoom]), target.grey)
    return (affine, moved) if moved < 0.8 * unmoved else (None, unmoved)


def _misfit(first: Bytes, second: Bytes) -> float:
    return float(np.count_nonzero(cv2.absdiff(first, second) > _VISIBLE) / first.size)


def _gains(now: Floats32, usual: Floats32) -> Floats32:
    """Return each channel's factor from one grid's exposure to another's. Black says nothing."""
    lit = (usual > 16) & (usual < 250)
    counts = np.count_nonzero(lit, axis=(0, 1))
    ratios = np.sort(np.where(lit, (usual + 1) / (now + 1), np.inf).reshape(-1, len(counts)).T)
    medians = ratios[np.arange(len(counts)), counts // 2]
    return np.where(counts > 0.1 * ratios.shape[1], medians, 1).astype(np.float32)


def _exposed(pixels: Bytes, now: Floats32, usual: Floats32, gains: Floats32) -> Bytes:
    """Return a frame under another's light: a gain for each colour, and a smooth one by place."""
    ratios = np.log((usual[..., 1] + 8) / (now[..., 1] * gains[1] + 8))
    floor = (np.abs(ratios) < _SHADE) & (usual[..., 1] > 16)  # more is an animal
    down, across = map(_smoother, floor.shape)
    shading = down @ (floor * ratios) @ across.T / (down @ floor @ across.T + 0.05)
    if np.abs(gains - 1).max() > 0.01:
        pixels = np.asarray(cv2.transform(pixels, np.diag(gains)), np.uint8)
    if np.abs(shading).max() < 0.04:
        return pixels
    field = cv2.merge([resized(np.exp(shading), (pixels.shape[1], pixels.shape[0]))] * 3)
    return np.asarray(cv2.multiply(pixels, field, dtype=cv2.CV_8U), np.uint8)


@cache
def _smoother(length: int) -> Floats32:
    """Return a Gaussian blur along one side of a grid, as a matrix."""
    return np.asarray(
        ndimage.gaussian_filter1d(np.eye(length), _GRID / 12, mode="mirror"), np.float32
    ).T


def _grid(pixels: Bytes) -> Floats32:
    """Return (h, w, C) some evenly spread pixels."""
    step = 1 + max(pixels.shape[:2]) // _GRID
    top, left = np.minimum(step, pixels.shape[:2]) // 2
    return pixels[top::step, left::step].astype(np.float32)


def _warp(pixels: Bytes, affine: Floats) -> Bytes:
    size = pixels.shape[1], pixels.shape[0]
    return np.asarray(
        cv2.warpAffine(pixels, affine, size, borderMode=cv2.BORDER_REPLICATE), np.uint8
    )
