"""A scene's trained network, run on just those parts of a frame in which something may be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes, Floats
from phenomot.vision.self_training import maps
from phenomot.vision.self_training.blobs import Blob, blobs_in
from phenomot.vision.self_training.features import GRAIN, Features
from phenomot.vision.self_training.network import Head

_PAGE = 48  # grains along the side of the largest picture that the network is given
_OVERLAP = 3  # grains of its surroundings that come with a piece of a larger region
_LEAST_MASS = 0.15
_LEAST_WANTED = 0.2  # the share of an object that must be where one may be


@dataclass(frozen=True, eq=False)
class Sighting:
    """An object that the network found. `mass` and `score` are those of its `Instance`."""

    blob: Blob
    mass: float
    score: float
    kind: int


@dataclass(frozen=True, eq=False)
class Model:
    """What was learned about one kind of object.

    Attributes:
        zoom: From the pixels of the frames that it is given to the network's; at least 1.
    """

    features: Features
    head: Head
    zoom: float

    def find(
        self,
        pixels: Bytes,
        change: Bytes,
        wanted: Bools,
        size: tuple[int, int] | None = None,
    ) -> list[Sighting]:
        """Return the objects on the (H, W) `wanted` pixels.

        Their masks are for a frame of `size`, by default that of `pixels`.
        """
        own_size = pixels.shape[1], pixels.shape[0]
        size = size or own_size
        found = []
        for page in _pages(list(_tiles(self._grains(wanted, own_size)))):
            shape = np.max([np.add(at, tile.size) for tile, at in page], axis=0)[::-1] * GRAIN
            shown = np.full((*shape, 3), self.features.mean, np.uint8)
            changed = np.zeros(shape, np.uint8)
            for tile, (x, y) in page:
                into = _scaling((self.zoom, self.zoom), -GRAIN * tile.corner)
                sides = tuple(GRAIN * tile.size)
                place = np.s_[y * GRAIN : y * GRAIN + sides[1], x * GRAIN : x * GRAIN + sides[0]]
                shown[place] = cv2.warpAffine(pixels, into, sides, borderValue=self.features.mean)
                changed[place] = cv2.warpAffine(change, into, sides)
            for one in maps.instances(self.head(self.features(shown, changed)), _LEAST_MASS):
                grain = (2 * one.centre + 1) // GRAIN
                for tile, at in page:
                    if tile.owns(grain - at):
                        corner = GRAIN * (tile.corner - at) + 2 * np.array([one.x, one.y])
                        found.append((one, corner))
                        break
        scale = np.divide(size, own_size) / self.zoom
        sightings = []
        for one, corner in found:
            if _share(one.logits, corner, self.zoom, wanted) > _LEAST_WANTED:
                blob = _drawn(one.logits, corner * scale, 2 * scale, size)
                sightings += [Sighting(blob, one.mass, one.score, one.kind)] if blob else []
        return sightings

    def _grains(self, wanted: Bools, size: tuple[int, int]) -> Bools:
        """Return which squares of the network's picture hold a wanted pixel."""
        width, height = np.ceil(np.multiply(size, self.zoom / GRAIN)).astype(int)
        grains = np.zeros((height, width), np.bool_)
        if (points := cv2.findNonZero(wanted.view(np.uint8))) is not None:
            x, y = ((points.reshape(-1, 2) + 0.5) * (self.zoom / GRAIN)).astype(int).T
            grains[y, x] = True
        return grains


@dataclass(frozen=True, eq=False)
class _Tile:
    """A rectangle of a frame, in grains. It reports the objects whose centres are on `own`."""

    own: Blob
    corner: np.ndarray
    size: np.ndarray

    def owns(self, grain: Floats) -> bool:
        x, y = (grain + self.corner - (self.own.x, self.own.y)).astype(int)
        height, width = self.own.mask.shape
        return bool(0 <= x < width and 0 <= y < height and self.own.mask[y, x])


def _tiles(grains: Bools) -> Iterator[_Tile]:
    padded = cv2.dilate(np.pad(grains, 1).view(np.uint8), np.ones((3, 3), np.uint8))
    step = _PAGE - 2 * _OVERLAP
    for region in blobs_in(padded > 0, 1, -1, -1):
        low = np.array([region.x, region.y])
        high = low + region.mask.shape[::-1]
        for top in range(0, region.mask.shape[0], step):
            for left in range(0, region.mask.shape[1], step):
                start = low + np.array([left, top])
                own = Blob(region.mask[top : top + step, left : left + step], *start.tolist())
                corner = np.maximum(start - _OVERLAP, low)
                yield _Tile(own, corner, np.minimum(start + step + _OVERLAP, high) - corner)


def _pages(tiles: Sequence[_Tile]) -> Iterator[list[tuple[_Tile, tuple[int, int]]]]:
    """Pack tiles on shelves, tallest first. Yield each page's tiles with their x, y in grains."""
    page: list[tuple[_Tile, tuple[int, int]]] = []
    area = sum(tile.size.prod() for tile in tiles)
    width = min(max([np.sqrt(area), *(tile.size[0] for tile in tiles)]), _PAGE)
    x = y = bottom = 0
    for tile in sorted(tiles, key=lambda tile: -tile.size[1]):
        if x + tile.size[0] > width:
            x, y = 0, bottom
        if y + tile.size[1] > _PAGE:
            yield page
            page, x, y, bottom = [], 0, 0, 0
        page.append((tile, (x, y)))
        x, bottom = x + tile.size[0], max(bottom, y + tile.size[1])
    if page:
        yield page


def _share(logits: np.ndarray, corner: Floats, zoom: float, wanted: Bools) -> float:
    """Return the share of an object on wanted pixels, given its corner in the network's pixels."""
    y, x = np.nonzero(logits > min(0, logits.max() - 1))
    rows = ((corner[1] + 2 * y + 1) / zoom).astype(np.int64)
    columns = ((corner[0] + 2 * x + 1) / zoom).astype(np.int64)
    return np.count_nonzero(wanted.take(rows * wanted.shape[1] + columns, mode="clip")) / len(x)


def _scaling(zooms: Sequence[float], shift: Floats) -> Floats:
    """Return the (2, 3) map that scales about the first pixel's corner, and then shifts."""
    across, down = zooms
    return np.array(
        [[across, 0, shift[0] + (across - 1) / 2], [0, down, shift[1] + (down - 1) / 2]]
    )


def _drawn(logits: np.ndarray, corner: Floats, cell: Floats, size: tuple[int, int]) -> Blob | None:
    """Return the mask in a frame of `size`, given the logits' corner and cell in its pixels."""
    left, top, width, height = cv2.boundingRect((logits > -1).view(np.uint8))
    low = np.maximum(corner + cell * (left - 1, top - 1), 0).astype(int)
    high = np.minimum(np.ceil(corner + cell * (left + width + 1, top + height + 1)), size)
    sides = (high - low).astype(int)
    if not width or sides.min() < 1:
        return None
    drawn = cv2.warpAffine(
        logits, _scaling(cell.tolist(), corner - low), tuple(sides), borderValue=(-4,)
    )
    # An object that the network doubts still has an outline, at a lower level.
    parts = list(blobs_in(drawn > min(0, drawn.max() - 1), 1, *low.tolist()))
    if not parts:
        return None
    largest = max(part.area for part in parts)
    return Blob.union([part for part in parts if part.area > 0.25 * largest])
