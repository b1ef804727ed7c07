"""Random crops of examples: turned, zoomed, relit, cluttered, and with other objects pasted in."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes, Floats, Floats32, Ints
from phenomot.vision.training import clutter
from phenomot.vision.training.examples import Example, Owners

#: Most crops are shrunk about this much: what is learned on small objects carries over to larger.
SHRINK = 1.2


@dataclass(eq=False)
class Crop:
    """A square training image of S pixels with N objects, some of which may be out of view.

    Attributes:
        image: (S, S, 3) RGB.
        classes: (N,) as in `Example`.
        owners: (S, S) the object of each pixel, counted from 1; None if there are only boxes.
        boxes: (N, 4) left, top, right, bottom in pixels. Used only where `owners` is None.
        weak: As in `Example`.
    """

    image: Bytes
    classes: Ints
    owners: Owners | None
    boxes: Floats
    weak: bool = False


class Cropper:
    """Draws crops of `size` pixels from examples, which are chosen by their `weights`."""

    def __init__(self, examples: Sequence[Example], weights: Floats, size: int, seed: int) -> None:
        self.examples, self.size = examples, size
        self.chances = weights / weights.sum()
        self.random = np.random.default_rng(seed)
        self.donors = [one for one in examples if one.owners is not None and len(one.boxes)]
        self.textures = [clutter.texture(size, self.random) for _ in range(64)]
        # Classes such as ripeness are told by their colour, which must then stay nearly true.
        self.hue = 0.3 if any(one.classes.max(initial=0) > 0 for one in examples) else 1.0

    def draw(self, plain_share: float = 0.0) -> Crop:
        """Return a new crop. With the chance `plain_share` it is only turned and zoomed."""
        random = self.random
        example = self.examples[random.choice(len(self.examples), p=self.chances)]
        at = random.uniform(0, example.image.shape[1::-1])
        if len(example.boxes) and random.random() < 0.85:
            at = _middle(example.boxes[self._one_of(example)])
        view = self._view(example, at, random.uniform(0.25, 0.75, 2) * self.size)
        image, owners = self._warp(example, view)
        crop = Crop(image, example.classes, owners, _moved(example.boxes, view), example.weak)
        if random.random() < plain_share:
            return crop
        if random.random() < 0.35:
            self._clutter(crop)
        if owners is not None and self.donors and random.random() < 0.4:
            for _ in range(random.integers(1, 4)):
                self._paste(crop, owners)
        if owners is None and random.random() < 0.6:
            for _ in range(random.integers(1, 3)):
                self._overlay(crop)
        if random.random() < 0.7:
            crop.image = clutter.relit(crop.image, random, self.hue)
        return crop

    def _one_of(self, example: Example) -> int:
        """Choose an object, and rather a small one, as those are the hard ones."""
        chances = 1 / (example.boxes[:, 2:] - example.boxes[:, :2] + 8).sum(axis=1)
        return int(self.random.choice(len(chances), p=chances / chances.sum()))

    def _view(self, example: Example, source: Floats, target: Floats) -> Floats:
        """Return a random (2, 3) map that takes the point `source` to `target`."""
        random = self.random
        angle = random.uniform(0, 2 * np.pi)
        if example.owners is None:  # a box stays true only under quarter turns
            angle = np.pi / 2 * random.integers(4) * (random.random() < 0.3)
        stretch = np.exp(random.uniform(-0.35, 0.35) + random.uniform(-0.12, 0.12, 2))
        stretch /= SHRINK if random.random() < 0.8 else 1.0
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = turn * stretch * (random.choice([-1, 1]), 1)
        return np.column_stack([linear, target - linear @ source])

    def _warp(self, example: Example, view: Floats) -> tuple[Bytes, Owners | None]:
        size = (self.size, self.size)
        outside = example.image[0, 0].tolist()
        image = cv2.warpAffine(example.image, _by_index(view, 1.0), size, borderValue=outside)
        if example.owners is None:
            return np.asarray(image, np.uint8), None
        finer = np.divide(example.owners.shape[::-1], example.image.shape[1::-1])
        owners = cv2.warpAffine(
            example.owners, _by_index(view, finer), size, flags=cv2.INTER_NEAREST
        )
        return np.asarray(image, np.uint8), np.asarray(owners, np.uint16)

    def _clutter(self, crop: Crop) -> None:
        """Change what lies behind and between the objects."""
        random = self.random
        behind = crop.image.copy()
        if crop.owners is not None and random.random() < 0.5:
            surface, share = (
                self.textures[random.integers(len(self.textures))],
                random.uniform(0.4, 1),
            )
            cv2.addWeighted(behind, 1 - share, surface, share, 0, dst=behind)
        clutter.litter(behind, random)
        if crop.owners is not None:
            crop.image = _blend(crop.image, behind, crop.owners > 0)
            return
        for left, top, right, bottom in np.clip(crop.boxes, 0, None).round().astype(int):
            behind[top:bottom, left:right] = crop.image[top:bottom, left:right]
        crop.image = behind

    def _paste(self, crop: Crop, owners: Owners) -> None:
        """Lay an object from another frame over or under those of the crop, mostly touching."""
        random = self.random
        donor = self.donors[random.integers(len(self.donors))]
        which = self._one_of(donor)
        box, at = donor.boxes[which], random.uniform(0, self.size, 2)
        if len(taken := np.argwhere(owners[::4, ::4])):
            at = 4 * taken[random.integers(len(taken)), ::-1] + random.normal(0, 0.4, 2) * (
                box[2:] - box[:2]
            )
        image, theirs = self._warp(donor, self._view(donor, _middle(box), at))
        shown = whole = np.asarray(theirs == which + 1)
        covered = np.bincount(owners[whole], minlength=len(crop.classes) + 1)
        buries = 2 * covered > np.bincount(owners.ravel(), minlength=len(covered))
        if buries[1:].any() or random.random() < 0.3:
            shown = whole & (owners == 0)
        if 2 * np.count_nonzero(shown) > np.count_nonzero(whole):
            crop.image = _blend(image, crop.image, shown)
            crop.classes = np.append(crop.classes, donor.classes[which])
            owners[shown] = len(crop.classes)

    def _overlay(self, crop: Crop) -> None:
        """Lay the rounded middle of another box partly over one of the crop's, as in a crowd."""
        random = self.random
        donor = self.examples[random.choice(len(self.examples), p=self.chances)]
        middles, sides = _middle(crop.boxes), crop.boxes[:, 2:] - crop.boxes[:, :2]
        hosts = np.flatnonzero(((middles > 0) & (middles < self.size)).all(axis=1))
        if not (len(donor.boxes) and len(hosts)):
            return
        which, host = random.integers(len(donor.boxes)), random.choice(hosts)
        way = random.normal(size=2)
        at = middles[host] + random.uniform(0.3, 0.8) * sides[host] * way / np.hypot(*way)
        view = self._view(donor, _middle(donor.boxes[which]), at)
        (box,) = _moved(donor.boxes[which], view)
        common = np.minimum(box[2:], crop.boxes[:, 2:]) - np.maximum(box[:2], crop.boxes[:, :2])
        if (common.clip(0).prod(axis=1) > 0.7 * sides.prod(axis=1)).any():
            return
        x, y = np.abs((np.arange(self.size) + 0.5 - at[:, None]) / (box[2:] - at)[:, None]) ** 3
        share = np.clip((1.15 - np.cbrt(x + y[:, None])) / 0.2, 0, 1).astype(np.float32)
        crop.image = _mixed(self._warp(donor, view)[0], crop.image, share)
        crop.boxes = np.vstack([crop.boxes, box])
        crop.classes = np.append(crop.classes, donor.classes[which])


def _middle(box: Floats) -> Floats:
    return (box[..., :2] + box[..., 2:]) / 2


def _moved(boxes: Floats, view: Floats) -> Floats:
    corners = boxes.reshape(-1, 2, 2) @ view[:, :2].T + view[:, 2]
    return np.hstack([corners.min(axis=1), corners.max(axis=1)])


def _by_index(view: Floats, finer: Floats | float) -> Floats:
    """Restate a view for OpenCV, which puts a pixel's centre at its index, on a finer source."""
    linear = view[:, :2] / finer
    return np.column_stack([linear, view[:, 2] + linear.sum(axis=1) / 2 - 0.5])


def _blend(front: Bytes, back: Bytes, shown: Bools) -> Bytes:
    return _mixed(front, back, np.asarray(cv2.GaussianBlur(shown.astype("f4"), (3, 3), 0.6), "f4"))


def _mixed(front: Bytes, back: Bytes, share: Floats32) -> Bytes:
    return np.asarray(cv2.blendLinear(front, back, share, 1 - share), np.uint8)
