"""Domain adaptation by histogram and sharpness matching: labelled frames as another camera's.

On a new camera, a model's labels lack just the objects that it finds hard. A person's labels have
them, and teach them if their frames look like the new ones. Weak labels are good enough to say how
that is, since they need only tell objects from their surroundings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes, Floats
from phenomot.vision.training.samples import InstanceMap, Sample

_MOST_FRAMES, _MOST_OBJECTS = 12, 5  # that are looked at, of each camera and of each frame
_QUANTILES = (0.1, 0.5, 0.9)  # few, so that the curves stay smooth
_SURROUNDINGS_PX = 12
_BLUR_PX = 1.2
_AMOUNTS = np.linspace(-1, 2, 7)  # of unsharp masking; -1 leaves the blurred image


class _Region(NamedTuple):
    """The part of a frame around one object."""

    image: Bytes  # (h, w, 3) RGB
    own: Bools  # (h, w) its pixels
    surroundings: Bools  # (h, w) those of no object


@dataclass(frozen=True, eq=False)
class CameraStyle:
    """How another camera would show a labelled frame.

    Attributes:
        curves: (256, 3) what each level of red, green and blue becomes.
        sharpening: The amount of unsharp masking; below zero it blurs.
    """

    curves: Bytes
    sharpening: float = 0.0

    @classmethod
    def between(
        cls, labelled: Sequence[Sample], weak: Sequence[Sample], keep_hues: bool = False
    ) -> Self | None:
        """Return the style of the `weak` samples; None if either side shows no object.

        `keep_hues` changes all channels alike, for when other colours may mean other classes.
        """
        source, target = _regions(labelled), _regions(weak)
        if not (source and target):
            return None
        levels = _levels(source), _levels(target)
        curves = np.column_stack(
            [
                np.interp(np.arange(256), [-1, *old, 256], [-1, *new, 256])
                for old, new in zip(*levels, strict=True)
            ]
        )
        if keep_hues:
            curves[:] = curves.mean(axis=1, keepdims=True)
        table = curves.round().clip(0, 255).astype(np.uint8)
        trials = [_sharpness(source, cls(table, amount)) for amount in _AMOUNTS]
        wanted = _sharpness(target)
        return cls(table, float(np.interp(wanted, np.maximum.accumulate(trials), _AMOUNTS)))

    def __call__(self, image: Bytes) -> Bytes:
        """Return a (H, W, 3) RGB image in this style."""
        toned = cv2.LUT(image, self.curves[None])
        blurred = cv2.GaussianBlur(toned, (0, 0), _BLUR_PX)
        mixed = cv2.addWeighted(toned, 1 + self.sharpening, blurred, -self.sharpening, 0)
        return np.asarray(mixed, np.uint8)


def restyled(samples: Sequence[Sample], styles: Sequence[CameraStyle], most: int) -> list[Sample]:
    """Return each sample in each style, or about `most` of those pairs with all styles alike."""
    step = min(max(round(len(samples) * len(styles) / most), 1), max(len(samples), 1))
    return [
        replace(sample, image=style(sample.image))
        for i, style in enumerate(styles)
        for sample in samples[i % step :: step]
    ]


def _regions(samples: Sequence[Sample]) -> list[_Region]:
    regions = []
    shown = [one for one in samples if len(one.boxes)]
    for sample in shown[:: 1 + len(shown) // (_MOST_FRAMES + 1)]:
        owners = _owners(sample)
        for which in np.linspace(0, len(sample.boxes) - 1, _MOST_OBJECTS).round().astype(int):
            box = sample.boxes[which] + _SURROUNDINGS_PX * np.array([-1, -1, 1, 1])
            left, top, right, bottom = box.clip(0).astype(int)
            part = np.s_[top:bottom, left:right]
            region = _Region(sample.image[part], owners[part] == which + 1, owners[part] == 0)
            if region.own.any() and region.surroundings.any():
                regions.append(region)
    return regions


def _owners(sample: Sample) -> InstanceMap:
    """Return (h, w) the object of each pixel, counted from 1."""
    if sample.instances is not None:
        size = sample.image.shape[1::-1]
        resized = cv2.resize(sample.instances, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return np.asarray(resized, np.uint16)
    owners = np.zeros(sample.image.shape[:2], np.uint16)
    for i, (left, top, right, bottom) in enumerate(sample.boxes.clip(0).round().astype(int)):
        owners[top:bottom, left:right] = i + 1
    return owners


def _levels(regions: Sequence[_Region]) -> Floats:
    """Return (3, Q) rising levels of each channel: those of the usual object and surroundings.

    Each object has one vote, so that a larger plant is not taken for a darker camera, and a few
    false objects change nothing.
    """
    quantiles = [
        np.vstack([np.quantile(image[part], _QUANTILES, axis=0) for part in parts])
        for image, *parts in regions
    ]
    return np.sort(np.median(quantiles, axis=0).T)


def _sharpness(regions: Sequence[_Region], style: CameraStyle | None = None) -> float:
    """Return the usual strength of the finest detail, over that of detail twice as coarse."""
    ratios = []
    for image, *_ in regions:
        grey = cv2.cvtColor(style(image) if style else image, cv2.COLOR_RGB2GRAY)
        # As the network sees it: with the detail in the shade spread out.
        tones = np.log(grey + np.float32(8))
        once, twice = (cv2.GaussianBlur(tones, (0, 0), sigma) for sigma in (1, 2))
        ratios.append(np.abs(tones - once).sum() / (np.abs(once - twice).sum() + 1e-6))
    return float(np.median(ratios))
