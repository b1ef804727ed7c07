"""Data augmentation: random affine crops, synthetic clutter, copy-paste and colour jitter.

A handful of frames show one tray under one light. Without these, whatever is new in another tray
is taken for an object. Copy-paste follows Ghiasi et al. (2021).
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes, Floats, Floats32, Ints
from phenomot.vision.training.samples import InstanceMap, Sample

#: Most crops are shrunk about this much: what is learned on small objects carries over to larger.
SHRINK = 1.2
#: Where objects are large, some crops show them as the model's far view will, and the rest nearer.
FAR, NEAR, _FAR_SHARE = 0.6, 1.1, 0.3
_CLIP_REACH = 10  # labelled frames before and after a clip's first pick, as in CTVIS


@dataclass(eq=False)
class TrainingCrop:
    """A square training image of S pixels with N objects, some of which may be out of view.

    Attributes:
        image: (S, S, 3) RGB.
        classes: (N,) as in `Sample`.
        instances: (S, S) the object of each pixel, counted from 1; None if there are only boxes.
        boxes: (N, 4) left, top, right, bottom in pixels. Used only where `instances` is None.
        weak: As in `Sample`.
        identities: As in `Sample`, of the first objects. Those that were pasted in have none.
    """

    image: Bytes
    classes: Ints
    instances: InstanceMap | None
    boxes: Floats
    weak: bool = False
    identities: Ints = field(default_factory=lambda: np.zeros(0, np.int64))


class Augmenter:
    """Draws crops of `size` pixels from samples, which are chosen by their `weights`.

    `far_views` says whether some of the crops show their sample from further away.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        weights: Floats,
        size: int,
        seed: int,
        far_views: bool = False,
    ) -> None:
        self.samples, self.size, self.far_views = samples, size, far_views
        self.chances = weights / weights.sum()
        self.random = np.random.default_rng(seed)
        self.donors = [one for one in samples if one.instances is not None and len(one.boxes)]
        self.textures = [_texture(size, self.random) for _ in range(64)]
        # Classes such as ripeness are told by their colour, which must then stay nearly true.
        self.hue = 0.3 if any(one.classes.max(initial=0) > 0 for one in samples) else 1.0
        #: For each identity, its samples and its place in each, in the order of time.
        self.sightings: dict[int, list[tuple[Sample, int]]] = defaultdict(list)
        for sample in samples:
            for which, identity in enumerate(sample.identities.tolist()):
                self.sightings[identity].append((sample, which))

    def draw(self, plain_share: float = 0.0) -> TrainingCrop:
        """Return a new crop. With the chance `plain_share` it is only turned and zoomed."""
        random = self.random
        sample = self.samples[random.choice(len(self.samples), p=self.chances)]
        at = random.uniform(0, sample.image.shape[1::-1])
        if len(sample.boxes) and random.random() < 0.85:
            at = _middle(sample.boxes[self._one_of(sample)])
        view = self._view(sample, at, self._spot())
        return self._crop(sample, view, random.random() < plain_share, random)

    def draw_clip(self, frames: int, plain_share: float = 0.0) -> list[TrainingCrop]:
        """Return crops that follow one object through time, as one camera would show it.

        An object that was labelled only once gives a pseudo-video, of slightly different views.
        """
        random = self.random
        sample = self.samples[random.choice(len(self.samples), p=self.chances)]
        if frames == 1 or not len(sample.identities):
            return [self.draw(plain_share) for _ in range(frames)]
        which = self._one_of(sample)
        track = self.sightings[sample.identities[which]]
        now = track.index((sample, which))
        near = np.arange(max(now - _CLIP_REACH, 0), min(now + _CLIP_REACH + 1, len(track)))
        linear = self._view(sample, np.zeros(2), np.zeros(2))[:, :2]
        plain, light = random.random() < plain_share, random.integers(2**32)
        crops = []
        for step in np.sort(random.choice(near, frames, replace=len(near) < frames)):
            sample, which = track[step]
            angle = 0.0 if sample.instances is None else random.normal(0, 0.15)
            shaken = _rotation(angle) @ linear * np.exp(random.normal(0, 0.07))
            view = np.column_stack([shaken, self._spot() - shaken @ _middle(sample.boxes[which])])
            crops.append(self._crop(sample, view, plain, np.random.default_rng(light)))
        return crops

    def _spot(self) -> Floats:
        """Return a random point in the middle part of a crop."""
        return self.random.uniform(0.25, 0.75, 2) * self.size

    def _crop(
        self, sample: Sample, view: Floats, plain: bool, light: np.random.Generator
    ) -> TrainingCrop:
        """Return one view of a sample. `light` draws its colours."""
        random = self.random
        image, instances = self._warp(sample, view)
        boxes = _moved(sample.boxes, view)
        crop = TrainingCrop(image, sample.classes, instances, boxes, sample.weak, sample.identities)
        if plain:
            return crop
        if random.random() < 0.35:
            self._clutter(crop)
        if instances is not None and self.donors and random.random() < 0.4:
            for _ in range(random.integers(1, 4)):
                self._paste(crop, instances)
        if instances is None and random.random() < 0.6:
            for _ in range(random.integers(1, 3)):
                self._overlay(crop)
        if light.random() < 0.7:
            crop.image = _colour_jitter(crop.image, light, self.hue)
        return crop

    def _one_of(self, sample: Sample) -> int:
        """Choose an object, and rather a small one, as those are the hard ones."""
        chances = 1 / (sample.boxes[:, 2:] - sample.boxes[:, :2] + 8).sum(axis=1)
        return int(self.random.choice(len(chances), p=chances / chances.sum()))

    def _view(self, sample: Sample, source: Floats, target: Floats) -> Floats:
        """Return a random (2, 3) map that takes the point `source` to `target`."""
        random = self.random
        angle = random.uniform(0, 2 * np.pi)
        if sample.instances is None:  # a box stays true only under quarter turns
            angle = np.pi / 2 * random.integers(4) * (random.random() < 0.3)
        stretch = np.exp(random.uniform(-0.35, 0.35) + random.uniform(-0.12, 0.12, 2))
        stretch /= SHRINK if random.random() < 0.8 else 1.0
        if self.far_views:
            stretch *= FAR if random.random() < _FAR_SHARE else NEAR
        linear = _rotation(angle) * stretch * (random.choice([-1, 1]), 1)
        return np.column_stack([linear, target - linear @ source])

    def _warp(self, sample: Sample, view: Floats) -> tuple[Bytes, InstanceMap | None]:
        size = (self.size, self.size)
        outside = sample.image[0, 0].tolist()
        image = cv2.warpAffine(sample.image, _by_index(view, 1.0), size, borderValue=outside)
        if sample.instances is None:
            return np.asarray(image, np.uint8), None
        finer = np.divide(sample.instances.shape[::-1], sample.image.shape[1::-1])
        instances = cv2.warpAffine(
            sample.instances, _by_index(view, finer), size, flags=cv2.INTER_NEAREST
        )
        return np.asarray(image, np.uint8), np.asarray(instances, np.uint16)

    def _clutter(self, crop: TrainingCrop) -> None:
        """Change what lies behind and between the objects."""
        random = self.random
        behind = crop.image.copy()
        if crop.instances is not None and random.random() < 0.5:
            surface, share = (
                self.textures[random.integers(len(self.textures))],
                random.uniform(0.4, 1),
            )
            cv2.addWeighted(behind, 1 - share, surface, share, 0, dst=behind)
        _draw_clutter(behind, random)
        if crop.instances is not None:
            crop.image = _blend(crop.image, behind, crop.instances > 0)
            return
        for left, top, right, bottom in np.clip(crop.boxes, 0, None).round().astype(int):
            behind[top:bottom, left:right] = crop.image[top:bottom, left:right]
        crop.image = behind

    def _paste(self, crop: TrainingCrop, instances: InstanceMap) -> None:
        """Lay an object from another frame over or under those of the crop, mostly touching."""
        random = self.random
        donor = self.donors[random.integers(len(self.donors))]
        which = self._one_of(donor)
        box, at = donor.boxes[which], random.uniform(0, self.size, 2)
        if len(taken := np.argwhere(instances[::4, ::4])):
            at = 4 * taken[random.integers(len(taken)), ::-1] + random.normal(0, 0.4, 2) * (
                box[2:] - box[:2]
            )
        image, theirs = self._warp(donor, self._view(donor, _middle(box), at))
        shown = whole = np.asarray(theirs == which + 1)
        covered = np.bincount(instances[whole], minlength=len(crop.classes) + 1)
        buries = 2 * covered > np.bincount(instances.ravel(), minlength=len(covered))
        if buries[1:].any() or random.random() < 0.3:
            shown = whole & (instances == 0)
        if 2 * np.count_nonzero(shown) > np.count_nonzero(whole):
            crop.image = _blend(image, crop.image, shown)
            crop.classes = np.append(crop.classes, donor.classes[which])
            instances[shown] = len(crop.classes)

    def _overlay(self, crop: TrainingCrop) -> None:
        """Lay the rounded middle of another box partly over one of the crop's, as in a crowd."""
        random = self.random
        donor = self.samples[random.choice(len(self.samples), p=self.chances)]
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


def _rotation(angle: float) -> Floats:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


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


def _texture(size: int, random: np.random.Generator) -> Bytes:
    """Return a (size, size, 3) surface: one colour with blotches and grain."""
    colour = random.uniform(20, 235) + random.normal(0, random.uniform(5, 60), 3)
    surface = np.zeros((size, size, 3), np.float32)
    for cells in (random.integers(2, 8), random.integers(8, size // 2)):
        grey = random.normal(0, random.uniform(0, 40), (cells, cells, 1))
        layer = (colour / 2 + grey * (1 + random.normal(0, 0.25, (cells, cells, 3)))).astype("f4")
        surface += cv2.resize(layer, (size, size), interpolation=cv2.INTER_CUBIC)
    return np.clip(surface, 0, 255).astype(np.uint8)


def _draw_clutter(image: Bytes, random: np.random.Generator) -> None:
    """Draw a few lines, rings, discs and slabs into `image`."""
    size = len(image)
    for _ in range(random.integers(1, 7)):
        colour = np.clip(random.uniform(0, 220) + random.normal(0, 60, 3), 0, 255).tolist()
        centre, reach = random.uniform(0, size, 2), size * np.exp(random.uniform(-4, -1))
        shape, line = random.integers(4), int(random.integers(1, 6))
        if shape == 0:
            axes = (reach * random.uniform(0.8, 2, 2)).tolist()
            outline = (centre.tolist(), axes, random.uniform(0, 180))
            cv2.ellipse(image, outline, colour, line if random.random() < 0.4 else -1, cv2.LINE_AA)
            continue
        points = (centre + random.normal(0, reach, (shape + 2, 2))).astype(np.int32)
        if shape == 1:
            cv2.polylines(image, [points], False, colour, line, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(image, cv2.convexHull(points), colour, cv2.LINE_AA)


def _colour_jitter(image: Bytes, random: np.random.Generator, hue: float) -> Bytes:
    """Return `image` as another camera might give it. `hue` scales the changes of colour."""
    saturation = np.exp(random.normal(0, 0.3))
    mix = saturation * np.eye(3) + (1 - saturation) / 3 + random.normal(0, 0.03 * hue, (3, 3))
    gamma = np.exp(random.normal(0, 0.22) + random.normal(0, 0.06 * hue, 3))
    levels = np.linspace(0, 1, 256)[:, None] ** gamma * np.exp(random.normal(0, 0.15))
    table = np.clip(255 * levels + random.normal(0, 8), 0, 255).astype(np.uint8)
    changed = cv2.LUT(cv2.transform(image, mix), table[None])
    if random.random() < 0.2:
        changed = cv2.GaussianBlur(changed, (0, 0), random.uniform(0.5, 1.3))
    return np.asarray(changed, np.uint8)
