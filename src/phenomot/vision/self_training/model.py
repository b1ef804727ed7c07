"""A scene's trained network, run on just those parts of a frame in which something may be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes, Floats
from phenomot.vision.self_training import maps
from phenomot.vision.self_training.blobs import Blob, blobs_in
from phenomot.vision.self_training.features import GRAIN, Features, network
from phenomot.vision.self_training.network import Head, unfolded
from phenomot.vision.self_training.tracing import Outline

_PAGE = 48  # grains along the side of the largest picture that the network is given
_OVERLAP = 3  # grains of its surroundings that come with a piece of a larger region
_LEAST_MASS = 0.15
_LEAST_WANTED = 0.2  # the share of an object that must be where one may be
_SURE, _TRACE = 0.8, 0.03  # the score from which a trace will do, as on its own ghost in the plate


@dataclass(frozen=True, eq=False)
class Sighting:
    """An object that was found. `maps.Instances` says what `mass` and `score` are."""

    outline: Outline
    mass: float
    score: float
    kind: int

    @property
    def blob(self) -> Blob:
        return self.outline.blob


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
        taken: Bools | None = None,
    ) -> list[Sighting]:
        """Return the objects on the (H, W) `wanted` pixels, but for those that are `taken`.

        Their masks are for a frame of `size`, by default that of `pixels`.
        """
        own_size = pixels.shape[1], pixels.shape[0]
        size = size or own_size
        scale = np.divide(size, own_size) / self.zoom
        sightings = []
        for page in _pages(list(_tiles(self._grains(wanted, own_size)))):
            outputs = self.features(*self._drawn(page, pixels, change), self._session)
            found = maps.instances(unfolded(outputs))
            kept, corners = _placed(found, page)
            shares = self._shares(found, corners, wanted)
            kept &= (shares > _LEAST_WANTED) | ((shares > _TRACE) & (found.scores > _SURE))
            if taken is not None:
                kept &= self._shares(found, corners, taken) < 0.5
            chosen = np.flatnonzero(kept)
            outlines = found.regions.outlines(
                chosen, found.field, found.levels[chosen], corners[chosen] * scale, 2 * scale, size
            )
            facts = (one[chosen].tolist() for one in (found.masses, found.scores, found.kinds))
            sightings += [Sighting(*one) for one in zip(outlines, *facts, strict=True) if one[0]]
        return sightings

    @cached_property
    def _session(self) -> Any:
        return network(self.features.pretrained, self.head.add_to)

    def _drawn(self, page: "_Page", pixels: Bytes, change: Bytes) -> tuple[Bytes, Bytes]:
        """Return the pixels and the change of a page's tiles, at the network's scale."""
        shape = np.max([np.add(at, tile.size) for tile, at in page], axis=0)[::-1] * GRAIN
        shown = np.empty((*shape, 3), np.uint8)
        cv2.rectangle(shown, (0, 0), shown.shape[1::-1], self.features.mean, cv2.FILLED)
        changed = np.zeros(shape, np.uint8)
        for tile, (x, y) in page:
            shift = (self.zoom - 1) / 2 - GRAIN * tile.corner  # about the first pixel's corner
            into = np.array([[self.zoom, 0, shift[0]], [0, self.zoom, shift[1]]])
            sides = (GRAIN * tile.size).tolist()
            place = np.s_[y * GRAIN : y * GRAIN + sides[1], x * GRAIN : x * GRAIN + sides[0]]
            shown[place] = cv2.warpAffine(pixels, into, sides, borderValue=self.features.mean)
            changed[place] = cv2.warpAffine(change, into, sides)
        return shown, changed

    def _shares(self, found: maps.Instances, corners: Floats, where: Bools) -> Floats:
        """Return the share of each object that lies on some (H, W) pixels of the frame."""
        cells = found.regions
        on = found.field[cells.y, cells.x] > found.levels[cells.owners]
        x, y = (
            ((corners[cells.owners, axis] + 2 * one + 1) / self.zoom).astype(np.int64)
            for axis, one in enumerate((cells.x, cells.y))
        )
        hit = where.take(y * where.shape[1] + x, mode="clip")
        return cells.sums(on & hit) / np.maximum(cells.sums(on), 1)

    def _grains(self, wanted: Bools, size: tuple[int, int]) -> Bools:
        """Return which squares of the network's picture hold a wanted pixel."""
        width, height = np.ceil(np.multiply(size, self.zoom / GRAIN)).astype(int)
        grains = np.zeros((height, width), np.bool_)
        y, x = np.divmod(np.flatnonzero(wanted), size[0])
        grains[tuple(((one + 0.5) * (self.zoom / GRAIN)).astype(np.int64) for one in (y, x))] = True
        return grains


@dataclass(frozen=True, eq=False)
class _Tile:
    """A rectangle of a frame, in grains. It reports the objects whose centres are on `own`."""

    own: Blob
    corner: np.ndarray
    size: np.ndarray


_Page = list[tuple[_Tile, tuple[int, int]]]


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


def _pages(tiles: Sequence[_Tile]) -> Iterator[_Page]:
    """Pack tiles on shelves, tallest first. Yield each page's tiles with their x, y in grains."""
    page: _Page = []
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


def _placed(found: maps.Instances, page: _Page) -> tuple[Bools, Floats]:
    """Return which objects a page reports, and for each where the page's corner is in the frame.

    That is in the network's pixels, and differs from tile to tile.
    """
    owners = np.full(np.array(found.field.shape) * 2 // GRAIN, -1)
    for number, (tile, at) in enumerate(page):
        x, y = np.add(at, (tile.own.x, tile.own.y)) - tile.corner
        Blob(tile.own.mask, x, y).paint(owners, number)
    x, y = ((2 * found.centres + 1) // GRAIN).astype(np.int64).T
    corners = GRAIN * np.array([tile.corner - at for tile, at in page], np.float64)
    return (owners[y, x] >= 0) & (found.masses >= _LEAST_MASS), corners[owners[y, x]]
