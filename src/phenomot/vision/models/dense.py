"""Runs the dense, anchor-free detector (as in FCOS) that `phenomot train` makes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log, sqrt
from typing import Any, Self

import numpy as np

from phenomot.data.arrays import Bytes, Floats32
from phenomot.data.boxes import ious
from phenomot.vision.detectors.base import Found
from phenomot.vision.models.box_voting import decode_maps
from phenomot.vision.models.card import CELL, STRIDE, USUAL_PX, ModelCard
from phenomot.vision.models.preprocessing import resize_input, tiles

# Tiles keep the network's memory flat. A cell near a seam still sees half the overlap beyond it.
_TILE, _OVERLAP = 1024, 192
_NEXT_ZOOM, _ABOUT_AS_SURE = 1 / 1.26, 0.9
# Raise this when the same model would give other objects, so that caches are renewed.
_DECODING = 2


@dataclass(frozen=True, eq=False)
class DenseDetector:
    """A `Detector` from a model file of `phenomot train`.

    Attributes:
        zoom: The factor by which frames are resized; None goes by each frame's size.
        min_score: Objects that score less are left out.
        flip_tta: Whether to average over a frame's mirror images: slower, and a little surer.
    """

    session: Any
    card: ModelCard
    name: str
    digest: str
    zoom: float | None = None
    min_score: float = 0.2
    flip_tta: bool = False

    @property
    def key(self) -> str:
        """Changes whenever the same frame could give other objects."""
        return f"{self.digest}-{_DECODING}-{self.zoom}-{self.min_score}-{self.flip_tta}"

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of its classes; empty if the labels had none."""
        return self.card.classes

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
        trials = [replace(self, zoom=zoom, min_score=0.2, flip_tta=False) for zoom in zooms]
        confidences, sizes = np.transpose([trial._trial(frames) for trial in trials])
        # Confidence cannot see the small objects that a small zoom misses.
        close = np.flatnonzero(confidences >= _ABOUT_AS_SURE * confidences.max())
        misfits = np.abs(np.log(sizes[confidences.argmax()] * np.take(zooms, close) / USUAL_PX))
        return replace(self, zoom=zooms[close[misfits.argmin()]])

    def __call__(self, pixels: Bytes) -> Found:
        """Return the objects in a (H, W, 3) RGB frame of any size."""
        size = pixels.shape[1], pixels.shape[0]
        zoom = self._zoom_for(pixels)
        width, height = (max(round(side * zoom / STRIDE), 1) * STRIDE for side in size)
        look = self._flip_averaged_maps if self.flip_tta else self._maps
        score, sides, classes, inside = look(resize_input(pixels, (width, height)))
        outlines = inside if self.card.masks else None
        return decode_maps(score, sides, classes, outlines, size, self.card.classes, self.min_score)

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

    def _flip_averaged_maps(self, pixels: Bytes) -> list[Floats32]:
        """Return the mean of the maps of a frame and of its mirror images."""
        views = []
        # Only models with masks have been shown many objects upside down.
        for x, y in ((1, 1), (-1, 1), (1, -1), (-1, -1))[: 4 if self.card.masks else 2]:
            maps = [one[..., ::y, ::x] for one in self._maps(pixels[::y, ::x])]
            maps[1] = maps[1][[1 - x, 2 - y, 1 + x, 2 + y]]
            views.append(maps)
        return [np.mean(each, axis=0) for each in zip(*views, strict=True)]

    def _maps(self, pixels: Bytes) -> list[Floats32]:
        """Run the network, tile by tile. The maps are joined, so no object is cut at a seam."""
        height, width = pixels.shape[:2]
        whole: list[Floats32] = []
        for x, y in tiles((width, height), (_TILE, _TILE), _OVERLAP, STRIDE):
            tile = np.ascontiguousarray(pixels[None, y.start : y.stop, x.start : x.stop])
            parts = [part[0] for part in self.session.run(None, {"images": tile})]
            if tile.shape[1:3] == (height, width):
                return parts
            for i, (part, cell) in enumerate(zip(parts, (CELL, CELL, CELL, 1), strict=True)):
                if len(whole) == i:
                    whole.append(np.empty((*part.shape[:-2], height // cell, width // cell), "f4"))
                rows, columns = (np.arange(s.own_start // cell, s.own_stop // cell) for s in (y, x))
                own = part[..., rows[:, None] - y.start // cell, columns - x.start // cell]
                whole[i][..., rows[:, None], columns] = own
        return whole
