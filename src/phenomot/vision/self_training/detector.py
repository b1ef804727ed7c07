"""The detector of one recording: what was learned of its objects, and its own empty scene."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import safetensors.numpy

from phenomot.data.arrays import Bytes
from phenomot.data.versions import check_version
from phenomot.errors import InputError
from phenomot.media import Picture
from phenomot.vision.cache import key_of
from phenomot.vision.detectors.base import Found, PictureDetector
from phenomot.vision.resize import resized, shrunk, zoomed
from phenomot.vision.self_training import colours, maps
from phenomot.vision.self_training.arenas import Enclosures
from phenomot.vision.self_training.background import OUTLINE, Plate, View, compare
from phenomot.vision.self_training.blobs import Blob
from phenomot.vision.self_training.features import Features, backbone
from phenomot.vision.self_training.likeness import Likeness
from phenomot.vision.self_training.model import Model, Sighting
from phenomot.vision.self_training.network import Head
from phenomot.vision.self_training.sleepers import find_sleepers
from phenomot.vision.self_training.solitary import SPECK, Solitary
from phenomot.vision.self_training.tracing import regions_of

#: Its name in a result folder.
LEARNED_FILE = "detector.safetensors"
_FORMAT = 1
#: The least mass of an object where an animal is lacking, without a head count, and in excess.
_LEAST_MASS = (0.15, 0.35, 0.7)
_MOST_DISTILLED = 600  # sightings from which the first stage learns


@dataclass(frozen=True, eq=False)
class Learned:
    """What holds for all recordings of an experiment, and is saved to serve as `--model`.

    Attributes:
        shrink: From a frame's pixels to those that `model` is given.
        brightness: The mean level of the empty scene from which the objects were told, as animals
            are; None if they were found by their looks alone.
        origin: In words, what it was learned from.
    """

    model: Model
    likeness: Likeness
    classes: tuple[str, ...]
    shrink: float
    brightness: float | None
    origin: str

    @property
    def moves(self) -> bool:
        """Whether it tells its objects from an empty scene."""
        return self.brightness is not None

    @property
    def area(self) -> float:
        """That of a usual object, in the pixels that `model` is given."""
        return (maps.BODY / self.model.zoom) ** 2

    def to_bytes(self) -> bytes:
        """Return the content of its file, in the safetensors format."""
        head = self.model.head
        card = {
            "format": _FORMAT,
            "features": asdict(self.model.features),
            "zoom": self.model.zoom,
            **{name: getattr(self, name) for name in ("classes", "shrink", "brightness", "origin")},
        }
        arrays = {"mean": head.mean, "whitening": head.whitening, **asdict(self.likeness)}
        arrays |= {f"weights.{i}": one for i, one in enumerate(head.weights)}
        arrays |= {f"biases.{i}": one for i, one in enumerate(head.biases)}
        return _packed(card, arrays)

    @classmethod
    def from_bytes(cls, content: bytes, place: object) -> Self:
        """Return what `to_bytes` was called on. `place` names the file in messages."""
        try:
            card, arrays = _unpacked(content)
            check_version(card["format"], _FORMAT, place)
            weights, biases = (
                [arrays[name] for name in sorted(arrays) if name.startswith(part)]
                for part in ("weights", "biases")
            )
            head = Head(arrays["mean"], arrays["whitening"], weights, biases)
            features = Features(**card["features"])
            learned = cls(
                Model(features, head, card["zoom"]),
                Likeness(arrays["known"], arrays["palette"]),
                tuple(card["classes"]),
                *(card[name] for name in ("shrink", "brightness", "origin")),
            )
        except (safetensors.SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
            raise InputError(
                f"{place}: this is not a detector that phenomot learned, or it is damaged. Give "
                f"the {LEARNED_FILE} of a sequence's result folder."
            ) from error
        if features.pretrained and backbone() is None:
            raise InputError(
                f"{place}: it needs MobileNetV3's weights, which could not be downloaded. Connect "
                "once, or copy the folder PHENOMOT_CACHE from a machine that has them."
            )
        return learned


@dataclass(frozen=True, eq=False)
class SceneDetector(PictureDetector):
    """Finds the learned objects in the frames of one recording.

    Attributes:
        plates: The empty scene at the working size; none if the objects are found by looks alone.
        census: The arenas and head counts, drawn at the working size.
        intruder: The area of solid change, in working pixels, that is a hand rather than animals.
        solitary: Finds the animals that are on their own, so that the network need not.
    """

    learned: Learned
    plates: Sequence[Plate]
    census: Enclosures
    intruder: float
    solitary: Solitary | None = None

    @property
    def name(self) -> str:
        pretrained = self.learned.model.features.pretrained
        basis = (
            "MobileNetV3" if pretrained else "colour alone (MobileNetV3 could not be downloaded)"
        )
        return f"learned from {self.learned.origin}, on {basis}"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.learned.classes

    @cached_property
    def key(self) -> str:
        return key_of("scene-2", self.to_bytes())

    def find(self, picture: Picture) -> Found | None:
        view = compare(shrunk(picture, self.census.places.shape[::-1]), self.plates)
        if (found := self.sightings(view, picture.size)) is None:
            return None
        centres = np.reshape([one.outline.centre for one in found], (-1, 2))
        masses = np.array([one.mass for one in found])
        admitted = self.census.admitted(
            self.census.place_of(centres, picture.size), masses, _LEAST_MASS
        )
        kept = list(compress(found, admitted))
        return Found(
            np.reshape([one.outline.box for one in kept], (-1, 4)),
            np.array([one.score for one in kept]).round(2),
            [self.classes[one.kind] for one in kept],
            [one.outline.mask for one in kept],
        )

    def hastened(self, samples: Sequence[Bytes]) -> Self:
        """Return the detector with a first stage for solitary animals, if some frames allow one."""
        if not self.plates or len(self.classes) > 1:
            return self
        size, seen = self.census.places.shape[::-1], []
        for sample in samples:
            view = compare(resized(sample, size), self.plates)
            if view and (found := self.sightings(view)) is not None:
                seen.append((view.change * self.census.inside, found))
            if sum(len(found) for _, found in seen) > _MOST_DISTILLED:
                break
        return replace(self, solitary=Solitary.distilled(seen, self._threshold, self.learned.area))

    def without_sleepers(self, sharp: Sequence[View], decoys: Sequence[Blob] = ()) -> Self:
        """Return the detector with the animals that never leave taken out of its plates.

        Args:
            sharp: Samples at their full size.
            decoys: What the user marked as no animal.
        """
        census, size = self.census, self.census.places.shape[::-1]
        tallies = []
        for view in sharp[:: 1 + len(sharp) // 8] if self.plates else ():
            found = self.sightings(compare(resized(view.pixels, size), self.plates)) or []
            centres = np.reshape([one.outline.centre for one in found if one.mass > 0.5], (-1, 2))
            places = census.place_of(centres, size)
            tallies.append(np.bincount(places[places >= 0], minlength=len(census.counts)))
        awake = np.median(tallies or np.zeros((1, len(census.counts))), axis=0).astype(np.int64)
        model, likeness = self.learned.model, self.learned.likeness
        plates = [
            plate.without(find_sleepers(plate, model, likeness, sharp, census, awake, decoys))
            for plate in self.plates
        ]
        return replace(self, plates=plates)

    def sightings(
        self, view: View | None, size: tuple[int, int] | None = None
    ) -> list[Sighting] | None:
        """Return all that the model sees in a view; None if something large has come into it."""
        if view is None:
            return None
        model, inside = self.learned.model, self.census.inside
        if not self.plates:  # with no empty scene, an object must at least have the right colours
            wanted = self.learned.likeness.palette[colours.bins(view.pixels)] & inside
            return model.find(view.pixels, view.change, wanted, size)
        wanted = (view.change > self._threshold) & inside
        area = self.learned.area
        if np.count_nonzero(wanted) > self.intruder:
            solid = zoomed(wanted.astype(np.float32), area**-0.5) > 0.9
            if solid.sum() * area > self.intruder:
                return None
        if self.solitary is None:
            return model.find(view.pixels, view.change, wanted, size)
        blobs = regions_of(wanted)
        found, plain = self.solitary.among(blobs, view.change, area, size or wanted.shape[::-1])
        settled = np.zeros(blobs.count, np.bool_)
        settled[plain] = True
        unsettled = ~settled & (blobs.sums() > SPECK * area)
        if not unsettled.any():
            return found
        taken = np.zeros(wanted.shape, np.bool_)
        wanted[blobs.y, blobs.x] = unsettled[blobs.owners]
        taken[blobs.y, blobs.x] = settled[blobs.owners]
        return found + model.find(view.pixels, view.change, wanted, size, taken)

    @property
    def _threshold(self) -> float:
        """The change at which an animal's outline lies."""
        return int(OUTLINE * self.learned.model.features.contrast)

    def to_bytes(self) -> bytes:
        """Return all that `from_bytes` needs, for the cache."""
        arrays = {
            "learned": np.frombuffer(self.learned.to_bytes(), np.uint8),
            "places": self.census.places.astype(np.int16),
        }
        if self.plates:
            arrays["plates"] = np.array([plate.pixels for plate in self.plates])
        if self.solitary:
            arrays |= {f"solitary.{name}": one for name, one in asdict(self.solitary).items()}
        return _packed({"counts": self.census.counts, "intruder": self.intruder}, arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Return the detector that `to_bytes` was called on."""
        card, arrays = _unpacked(content)
        solitary = {
            name.removeprefix("solitary."): one.item() if one.size == 1 else one
            for name, one in arrays.items()
            if name.startswith("solitary.")
        }
        return cls(
            Learned.from_bytes(arrays["learned"].tobytes(), "The cache"),
            list(map(Plate, arrays.get("plates", ()))),
            Enclosures(arrays["places"].astype(np.int64), card["counts"]),
            card["intruder"],
            Solitary(**solitary) if solitary else None,
        )


def _packed(card: dict[str, Any], arrays: dict[str, Any]) -> bytes:
    whole = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save(
        whole | {"card": np.frombuffer(json.dumps(card).encode(), np.uint8)}
    )


def _unpacked(content: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    arrays = safetensors.numpy.load(content)
    return json.loads(arrays.pop("card").tobytes()), arrays
