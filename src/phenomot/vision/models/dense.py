"""Runs the dense, anchor-free detector (as in FCOS) that `phenomot train` makes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log, sqrt
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from phenomot.data.arrays import Bytes, Floats32
from phenomot.data.boxes import ious
from phenomot.vision.detectors.base import Found
from phenomot.vision.models.box_voting import decode_maps
from phenomot.vision.models.card import LARGE_PX, STRIDE, USUAL_PX, ModelCard
from phenomot.vision.models.preprocessing import resize_input, tiles

# Tiles keep the network's memory flat. A cell near a seam still sees half the overlap beyond it.
_TILE, _OVERLAP = 1024, 192
_NEXT_ZOOM, _ABOUT_AS_SURE = 1 / 1.26, 0.9
_FAR = 0.5  # the zoom of the far view
# By how much the near view may underrate a size: where it is the surer view, and where not.
_SHORTFALL = 1.3, 2.5
# Raise this when the same model would give other objects, so that caches are renewed.
_DECODING = 2


class Variant(NamedTuple):
    """One look at a frame: `scale` times as large as usual, and mirrored along an axis with -1."""

    scale: float = 1.0
    x: int = 1
    y: int = 1


@dataclass(frozen=True, eq=False)
class DenseDetector:
    """A `FrameDetector` from a model file of `phenomot train`.

    Attributes:
        zoom: The factor by which frames are resized; None goes by each frame's size.
        min_score: Objects that score less are left out.
        views: Those to average over (test-time augmentation): slower, and a little surer.
    """

    session: Any
    card: ModelCard
    name: str
    digest: str
    zoom: float | None = None
    min_score: float = 0.2
    views: tuple[Variant, ...] = (Variant(),)

    @property
    def key(self) -> str:
        """Changes whenever the same frame could give other objects."""
        return f"{self.digest}-{_DECODING}-{self.zoom}-{self.min_score}-{self.views}"

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of its classes; empty if the labels had none."""
        return self.card.classes

    @property
    def embeds(self) -> bool:
        """Whether it has an embedding head, and so gives a re-ID vector with each object."""
        return self.card.identities is not None

    def fitted(self, frames: Sequence[Bytes]) -> Self:
        """Return this detector at the zoom that suits a few frames of one sequence.

        Frames of another size than in training may show the same view with other pixels, or more
        or less of the scene with the same. The model tries both, and keeps the one it is surer of.
        Where that is close, it keeps the one that shows objects at the size of training.
        """
        if not frames:
            return self
        zooms = self._zooms(frames[0])
        if len(zooms) == 1:
            return self
        trials = [replace(self, zoom=zoom, min_score=0.2, views=(Variant(),)) for zoom in zooms]
        confidences, sizes = np.transpose([trial._trial(frames) for trial in trials])
        # Confidence cannot see the small objects that a small zoom misses.
        close = np.flatnonzero(confidences >= _ABOUT_AS_SURE * confidences.max())
        misfits = np.abs(np.log(sizes[confidences.argmax()] * np.take(zooms, close) / USUAL_PX))
        return replace(self, zoom=zooms[close[misfits.argmin()]])

    def with_flips(self) -> Self:
        """Return this detector, averaging over a frame's mirror images."""
        # Only models with masks have been shown many objects upside down.
        ups = (1, -1) if self.card.masks else (1,)
        return replace(self, views=tuple(Variant(1.0, x, y) for y in ups for x in (1, -1)))

    def __call__(self, pixels: Bytes) -> Found:
        """Return the objects in a (H, W, 3) RGB frame of any size."""
        size = pixels.shape[1], pixels.shape[0]
        views = [self._fused(pixels, view) for view in self.views]
        score, sides, classes, inside, *embeddings = _averaged(views)
        outlines = inside if self.card.masks else None
        return decode_maps(
            score, sides, classes, outlines, size, self.classes, self.min_score, *embeddings
        )

    def _zoom_for(self, pixels: Bytes) -> float:
        """Return the factor by which a frame is resized."""
        return self.zoom or max(self._zooms(pixels))

    def _zooms(self, pixels: Bytes) -> list[float]:
        """Return the zoom for the same pixels as in training, for the same view, and between."""
        ratio = sqrt(np.prod(self.card.frame) / np.prod(pixels.shape[:2]))
        steps = round(abs(log(ratio)) / log(1.6))
        return [self.card.zoom * ratio ** (i / max(steps, 1)) for i in range(steps + 1)]

    def _trial(self, frames: Sequence[Bytes]) -> tuple[float, float]:
        """Return the model's confidence at this zoom, and its objects' usual size in the frames.

        At a wrong zoom objects are missed or fall into pieces. A piece can score well, so it
        counts only as far as a slightly smaller zoom finds it too.
        """
        steady, total = 0.0, float(len(frames))
        sizes: list[float] = []
        for frame in frames:
            objects = self(frame)
            smaller = replace(self, zoom=self._zoom_for(frame) * _NEXT_ZOOM)(frame)
            overlaps = ious(objects.boxes[:, None], smaller.boxes).max(axis=1, initial=0)
            steady += (objects.scores**3 * overlaps**2).sum()
            total += objects.scores.sum()
            sizes += np.sqrt(objects.boxes[:, 2:].prod(axis=1)).tolist()
        return steady / total, float(np.median(sizes or USUAL_PX))

    def _fused(self, pixels: Bytes, view: Variant) -> list[Floats32]:
        """Return the maps of one view, with the large objects as they look from further away.

        An object that is larger than the network can take in falls into pieces, at places that
        differ from one frame and one training to the next. As in SNIP (Singh and Davis, 2018),
        each size is left to the zoom that suits it. Outlines stay those of the near view.
        """
        near = self.view_maps(pixels, view)
        if not self.card.far_view:
            return near
        sizes = box_sizes(near[1])
        if not (_SHORTFALL[0] * sizes[near[0] > self.min_score] > LARGE_PX[0]).any():
            return near
        far = self.view_maps(pixels, view._replace(scale=_FAR * view.scale))
        score, sides = on_grid_of(near[:2], far[:2])
        sizes *= np.where(near[0] >= score, *_SHORTFALL)
        share = np.interp(np.minimum(sizes, box_sizes(sides)), LARGE_PX, (0, 1)).astype("f4")
        near[0] = near[0] + share * (score - near[0])
        near[1] = near[1] + share * (sides - near[1])
        return near

    def view_maps(self, pixels: Bytes, view: Variant) -> list[Floats32]:
        """Return the maps of one view of a frame, mirrored back."""
        zoom, (_, x, y) = self._zoom_for(pixels) * view.scale, view
        width, height = (max(round(n * zoom / STRIDE), 1) * STRIDE for n in pixels.shape[1::-1])
        mirrored = resize_input(pixels, (width, height))[::y, ::x]
        maps = [one[..., ::y, ::x] for one in self._maps(mirrored)]
        maps[1] = maps[1][[1 - x, 2 - y, 1 + x, 2 + y]]
        return maps

    def _maps(self, pixels: Bytes) -> list[Floats32]:
        """Run the network, tile by tile. The maps are joined, so no object is cut at a seam."""
        height, width = pixels.shape[:2]
        whole: list[Floats32] = []
        for x, y in tiles((width, height), (_TILE, _TILE), _OVERLAP, STRIDE):
            tile = np.ascontiguousarray(pixels[None, y.start : y.stop, x.start : x.stop])
            parts = [part[0] for part in self.session.run(None, {"images": tile})]
            if tile.shape[1:3] == (height, width):
                return parts
            for i, part in enumerate(parts):
                cell = tile.shape[2] // part.shape[-1]
                if len(whole) == i:
                    whole.append(np.empty((*part.shape[:-2], height // cell, width // cell), "f4"))
                rows, columns = (np.arange(s.own_start // cell, s.own_stop // cell) for s in (y, x))
                own = part[..., rows[:, None] - y.start // cell, columns - x.start // cell]
                whole[i][..., rows[:, None], columns] = own
        return whole


def _averaged(views: Sequence[list[Floats32]]) -> list[Floats32]:
    """Return the mean of the maps of several views, on the grid of the largest."""
    if len(views) == 1:
        return views[0]
    largest = max(views, key=lambda maps: maps[0].size)
    resized = (on_grid_of(largest, maps) for maps in views)
    return [np.mean(same, axis=0) for same in zip(*resized, strict=True)]


def on_grid_of(model: Sequence[Floats32], maps: Sequence[Floats32]) -> list[Floats32]:
    """Return maps at the sizes of some others, with their box sides in those pixels."""
    score, sides, *others = maps
    stretch = np.tile(np.divide(model[0].shape, score.shape)[::-1], 2).astype(np.float32)
    resized = []
    for one, like in zip((score, sides * stretch[:, None, None], *others), model, strict=True):
        planes = [cv2.resize(p, like.shape[:-3:-1]) for p in one.reshape(-1, *one.shape[-2:])]
        resized.append(np.reshape(planes, like.shape))
    return resized


def box_sizes(sides: Floats32) -> Floats32:
    """Return (h, w) the side of a square as large as each cell's box."""
    left, top, right, bottom = sides
    return np.asarray(np.sqrt(np.maximum(left + right, 1) * np.maximum(top + bottom, 1)))
