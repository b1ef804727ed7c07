"""Copy-paste augmentation: rendered and real plants on rendered ground, through a random camera."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from phenomot.data.arrays import Bytes, Floats, Floats32
from phenomot.vision.detectors.leaf_network import LEAF_PX
from phenomot.vision.detectors.leaves import leaf_size
from train_leaves import grounds
from train_leaves.plants import Plant, rendered_plant
from train_leaves.textures import (
    blurred,
    foliage_colour,
    hsv,
    log_uniform,
    noise,
    paint,
    shadow_of,
    sometimes,
)

# For scenes of 0 to 3 plants: their chances, and how far off centre each lies, in picture widths.
_PLANT_COUNT_CHANCES = 0.06, 0.76, 0.12, 0.06
_SPREADS = (), (0.14,), (0.6, 0.25), (0.5, 0.5, 0.4)
# The shares of scenes with a real photo as it is, and with real plants recoloured and pasted.
_REAL, _PASTED = 0.18, 0.12
_LEAF_ABSORBS = np.array([1.0, 0.8, 1.15])  # red, green, blue


def read_plants(folder: Path) -> list[Plant]:
    """Read grey photos of plants on black, in images/, and their label images, in labels/."""
    plants = []
    for path in sorted((folder / "images").glob("*.png")):
        grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        leaves = cv2.imread(str(folder / "labels" / path.name), cv2.IMREAD_UNCHANGED)
        cover = (grey / np.median(grey[leaves > 0]) - 0.4) / 0.25
        alpha = (cover.clip(0, 1) * 255).astype(np.uint8)
        plants.append(Plant(np.dstack([grey, grey, grey, alpha]), leaves.astype(np.uint8)))
    return plants


def _with_stalks(plant: Plant) -> Plant:
    """Return a real plant, whose labels are blades, with each blade grown down its stalk."""
    leaves, free = plant.leaves.copy(), plant.image[..., 3] > 127
    heart = np.mean(ndimage.center_of_mass(leaves > 0, leaves, np.unique(leaves)[1:]), axis=0)
    radius = np.hypot(*(np.indices(leaves.shape) - heart[:, None, None]))
    nearest = ndimage.minimum(radius, leaves, np.arange(256))
    step = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    # Outer leaves go first, since their stalks pass the inner ones.
    for label in sorted(np.unique(leaves)[1:], key=lambda label: -nearest[label]):
        own = (leaves == label).view(np.uint8)
        way = np.argwhere(own).mean(axis=0)
        lane = np.zeros_like(leaves)
        width = int(0.4 * own.sum() ** 0.5) + 2
        cv2.line(lane, way[::-1].astype(int), heart[::-1].astype(int), 1, width)
        lane &= free & (leaves == 0)
        for _ in range(int(nearest[label]) + 2):
            own = own | (cv2.dilate(own, step) & lane)
        leaves[own > 0] = label
    image = plant.image.copy()
    image[..., 3] *= cv2.dilate(leaves, step) > 0
    return Plant(image, leaves)


@dataclass(frozen=True)
class Stock:
    """The parts that scenes are put together from."""

    rendered: Sequence[Plant]
    real: Sequence[Plant]
    cut_out: Sequence[Plant]
    grounds: Sequence[Bytes]

    @classmethod
    def render(cls, rng: Generator, count: int, real: Sequence[Plant] = ()) -> "Stock":
        """Render `count` plants, and a third as many grounds."""
        plants = [rendered_plant(rng) for _ in range(count)]
        surfaces = [grounds.rendered_ground(rng) for _ in range(count // 3 + 1)]
        return cls(plants, real, [_with_stalks(plant) for plant in real], surfaces)

    def scene(self, rng: Generator, side: int) -> tuple[Bytes, Bytes]:
        """Return a (side, side, 3) RGB picture, and the leaf that each pixel shows, from 1."""
        # Some are far from the right scale, as in the first look at a photo.
        leaf_px = LEAF_PX * log_uniform(rng, *((0.8, 1.7) if rng.random() < 0.8 else (0.35, 3.0)))
        kind = rng.random() if self.real else 1.0
        if kind < _REAL:
            plant = self.real[rng.integers(len(self.real))]
            layer, leaves = _placed(rng, plant, leaf_px, side, 0.12)
            image = layer[..., :3] ** log_uniform(rng, 0.75, 1.4)
            return _photographed(rng, image, blur=0.1), leaves

        image, leaves = self._ground(rng, side), np.zeros((side, side), np.uint8)
        if rng.random() < 0.2:  # a white bench, often overexposed
            image = image * rng.uniform(0, 0.3) + hsv(
                rng.uniform(0, 360), 0.05, rng.uniform(0.6, 1.2)
            )
        for spread in _SPREADS[rng.choice(len(_SPREADS), p=_PLANT_COUNT_CHANCES)]:
            plants = self.cut_out if kind < _REAL + _PASTED else self.rendered
            layer, own = _placed(rng, plants[rng.integers(len(plants))], leaf_px, side, spread)
            colour, cover = layer[..., :3], np.ascontiguousarray(layer[..., 3])
            if plants is self.cut_out:
                colour = _recoloured(rng, colour, own)
            else:
                colour = colour * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.06, 3), dtype="f4")
            if rng.random() < 0.2:  # underexposed, or dark by nature
                colour = colour * log_uniform(rng, 0.4, 0.9)
            if own.any() and not leaves.any() and rng.random() < 0.55:
                self._plug(rng, image, own, colour[own > 0].mean(axis=0), leaf_px)
            reach = rng.uniform(0, 7)
            shadow = shadow_of(cover, tuple(rng.normal(0, reach, 2)), log_uniform(rng, 1, 8))
            image *= (1 - sometimes(rng, 0.6, 0.1, 0.9) * shadow)[..., None]
            if rng.random() < 0.4:  # what light comes under a plant has passed through it
                shade = cv2.blur(cover, (int(leaf_px * rng.uniform(0.4, 1.2)) + 1,) * 2)
                image *= np.exp(-shade[..., None] * rng.uniform(0.3, 2) * _LEAF_ABSORBS, dtype="f4")
            paint(image, colour, cover)
            leaves = np.where(own > 0, own + leaves.max(), leaves * (cover < 0.5))
        if rng.random() < 0.1:
            image[:] = image[..., 1:2] if rng.random() < 0.5 else image.mean(2, keepdims=True)
        if rng.random() < 0.06:  # cropped and padded
            edge = int(rng.integers(4, side // 3))
            image[:edge], leaves[:edge] = rng.choice([0, 0, 1]), 0
        return _photographed(rng, image, blur=0.45), leaves

    def _plug(
        self, rng: Generator, image: Floats32, leaves: Bytes, colour: Floats32, leaf_px: float
    ) -> None:
        """Put a round plug or small pot under a plant of some (3,) colour.

        Between the leaves it has a leaf's shape, and under algae nearly a leaf's colour too.
        """
        middles = ndimage.center_of_mass(leaves > 0, leaves, np.unique(leaves)[1:])
        centre = np.mean(middles, axis=0)[::-1] + rng.normal(0, 0.18 * leaf_px, 2)
        disc, axes = np.zeros_like(leaves), leaf_px * log_uniform(rng, 0.6, 3.2)
        oval = centre.tolist(), (axes, axes * rng.uniform(0.7, 1)), rng.uniform(0, 180)
        cv2.ellipse(disc, oval, 255, -1, cv2.LINE_AA)
        if rng.random() < 0.2:
            surface = self._ground(rng, len(image))
        else:
            wool = hsv(rng.uniform(15, 65), rng.uniform(0, 0.4), rng.uniform(0.1, 0.85))
            grain = log_uniform(rng, 0.02, 0.15) * noise(rng, disc.shape, rng.uniform(3, 25))
            surface = wool * np.exp(grain)[..., None]
            if rng.random() < 0.75:
                film = colour + (colour.mean() - colour) * rng.uniform(0.15, 0.9)
                film = film * log_uniform(rng, 0.5, 1.8) * np.exp(grain)[..., None]
                patches = noise(rng, disc.shape, log_uniform(rng, 8, 40)) * rng.uniform(0, 0.3)
                paint(surface, film, (patches + rng.uniform(0.5, 1.3)).clip(0, 1))
        paint(image, surface, blurred(disc.astype(np.float32) / 255, 0.7))

    def _ground(self, rng: Generator, side: int) -> Floats32:
        zoom = log_uniform(rng, 0.6, 2.2)
        move = _view(rng, rng.uniform(0.3, 0.7, 2) * grounds.SIDE, zoom, side)
        ground = self.grounds[rng.integers(len(self.grounds))]
        view = cv2.warpAffine(ground, move, (side, side), borderMode=cv2.BORDER_REFLECT)
        return view * (np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.04, 3), dtype="f4") / 255)


def _view(rng: Generator, centre: Floats, zoom: float, side: int) -> Floats:
    """Return the (2, 3) map that turns, tilts and mirrors a picture about `centre`."""
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), zoom)[:, :2]
    stretch = np.exp(rng.normal(0, 0.07))
    linear = np.diag([stretch * rng.choice([-1, 1]), 1 / stretch]) @ turn
    return np.column_stack([linear, side / 2 - linear @ centre])


def _placed(
    rng: Generator, plant: Plant, leaf_px: float, side: int, spread: float
) -> tuple[Floats32, Bytes]:
    """Return a plant's RGBA and leaves at a size of `leaf_px`, `spread` sides off centre."""
    areas = np.bincount(plant.leaves.ravel())[1:]
    zoom = min(leaf_px / leaf_size(areas), 3.5)
    moments = cv2.moments(plant.leaves, binaryImage=True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    move = _view(rng, centre + rng.normal(0, spread * side / zoom, 2), zoom, side)
    source = plant.image if zoom > 0.6 else cv2.GaussianBlur(plant.image, (0, 0), 0.35 / zoom)
    layer = cv2.warpAffine(source, move, (side, side)).astype(np.float32) / 255
    if zoom < 1.3:
        return layer, cv2.warpAffine(plant.leaves, move, (side, side), flags=cv2.INTER_NEAREST)
    # Enlarged labels would have steps in their outlines.
    leaves = np.zeros((side, side), np.uint8)
    for label in np.flatnonzero(areas) + 1:
        mask = cv2.compare(plant.leaves, int(label), cv2.CMP_EQ)
        leaves[cv2.warpAffine(mask, move, (side, side)) > 120] = label
    return layer, leaves


def _recoloured(rng: Generator, grey: Floats32, leaves: Bytes) -> Floats32:
    """Return a grey plant in the colours of foliage, a little different for each leaf."""
    usual = float(np.median(grey[leaves > 0, 0])) if leaves.any() else 0.6
    light = blurred(np.maximum(grey[..., 0] / usual, 0.55), 0.6) ** rng.uniform(0.7, 2)
    each = np.exp(rng.normal(0, 0.07, (256, 1)) + rng.normal(0, 0.02, (256, 3)), dtype="f4")
    return light[..., None] * foliage_colour(rng) * blurred(each[leaves], 0.8)


def _photographed(rng: Generator, image: Floats32, blur: float) -> Bytes:
    """Add uneven light, exposure, noise and JPEG's artefacts, and with a chance of `blur`, blur."""
    light = rng.normal(0, 0.18) + rng.uniform(0, 0.15) * noise(rng, image.shape, 80)
    image = image * np.exp(light)[..., None] + sometimes(rng, 0.3, -0.04, 0.08)
    if rng.random() < blur:
        image = blurred(image, log_uniform(rng, 0.4, 1.6))
    if rng.random() < 0.5:
        image += (rng.uniform(0, 0.025) * noise(rng, image.shape, rng.uniform(1, 2)))[..., None]
    pixels = (image.clip(0, 1) * 255).astype(np.uint8)
    size = pixels.shape[1::-1]
    if rng.random() < blur / 2:  # a small plant is enlarged before the network sees it
        coarse = (np.array(size) / rng.uniform(1.3, 3.2)).astype(int)
        pixels = cv2.resize(pixels, coarse, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.4:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 97))]
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_COLOR)
    return cv2.resize(pixels, size)
