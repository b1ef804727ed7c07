"""Whole plants in the photos of one series, once `learning.learn` has seen a few of them."""

import io
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from phenomot.data import masks
from phenomot.data.arrays import Bytes, Floats
from phenomot.data.order import natural_sorted
from phenomot.vision.cache import key_of
from phenomot.vision.detectors.base import Found
from phenomot.vision.detectors.leaf_network import network
from phenomot.vision.plants.alignment import moved
from phenomot.vision.plants.candidates import Patch, is_grey, lab_of
from phenomot.vision.plants.classifier import PixelClassifier
from phenomot.vision.plants.partition import outlined, share_out
from phenomot.vision.plants.rosettes import trimmed
from phenomot.vision.plants.sites import Foliage, Spacing
from phenomot.vision.resize import resized


@dataclass(frozen=True)
class Tray:
    """What was learned of a scene, apart from its arrays.

    Attributes:
        size: (width, height) at which photos are worked on.
        names: Of each site; None for a plant that the frame cuts, which is not reported.
        empty: The names of pots without a plant.
        basis: In words, what the plants were known by.
        coloured: Whether that includes colour, so that a grey photo cannot be judged.
        doubts: Why the result should be checked, in sentences.
    """

    size: Sequence[int]
    names: Sequence[str | None]
    empty: Sequence[str]
    basis: str
    coloured: bool
    doubts: Sequence[str]


@dataclass(frozen=True, eq=False)
class PlantDetector:
    """A `FrameDetector` of whole plants. It gives each the name of its pot for a class.

    Attributes:
        layouts: (S, N, 2) the sites in each of the samples, which `thumbnails` show.
    """

    tray: Tray
    classifier: PixelClassifier
    spacing: Spacing
    layouts: Floats
    thumbnails: Bytes

    @property
    def name(self) -> str:
        return f"whole plants, learned from what is {self.tray.basis} in these photos"

    @cached_property
    def key(self) -> str:
        arrays = [one.tobytes() for one in self._arrays().values()]
        return key_of("plants-2", network().key, self._card(), arrays)

    def __call__(self, pixels: Bytes) -> Found | None:
        if (plants := self.plants_in(pixels)) is None:
            return None
        size = pixels.shape[1], pixels.shape[0]
        outlines = [masks.encode(one.mask, (one.x, one.y), size) for one in plants.values()]
        return (
            Found(masks.boxes(outlines), np.ones(len(plants)), list(plants), outlines)
            if plants
            else Found.nothing()
        )

    def plants_in(self, pixels: Bytes) -> dict[str, Patch] | None:
        """Return the plants of an RGB photo by name; None for a night's photo among a day's."""
        small = resized(pixels, (self.tray.size[0], self.tray.size[1]))
        lab = lab_of(small)
        if self.tray.coloured and is_grey(lab):
            return None
        foliage = Foliage.of(self.classifier.odds(lab))
        modes = foliage.modes(self.spacing.sigma)[0]
        sites = moved(list(self.layouts), list(self.thumbnails), small, modes, self.spacing.pitch)
        plants, mask = share_out(foliage, small, sites, self.spacing.pitch), foliage.mask()
        named = {
            name: one for name, one in zip(self.tray.names, plants, strict=True) if name and one
        }
        order = natural_sorted(named)
        return {name: trimmed(outlined(named[name], mask, pixels), pixels) for name in order}

    def to_bytes(self) -> bytes:
        """Return all that `from_bytes` needs, for the cache."""
        np.savez(content := io.BytesIO(), card=self._card(), **self._arrays())
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Return the detector that `to_bytes` was called on."""
        arrays = dict(np.load(io.BytesIO(content)))
        tray, spacing = json.loads(str(arrays.pop("card")))
        places = arrays.pop("layouts"), arrays.pop("thumbnails")
        return cls(Tray(**tray), PixelClassifier(**arrays), Spacing(**spacing), *places)

    def _card(self) -> str:
        return json.dumps([asdict(self.tray), asdict(self.spacing)])

    def _arrays(self) -> dict[str, Any]:
        return asdict(self.classifier) | {"layouts": self.layouts, "thumbnails": self.thumbnails}
