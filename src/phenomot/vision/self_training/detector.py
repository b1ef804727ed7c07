"""The detector of one recording: what was learned of its objects, and its own empty scene."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import safetensors.numpy

from phenomot.data import masks
from phenomot.data.arrays import Bytes
from phenomot.data.versions import check_version
from phenomot.errors import InputError
from phenomot.vision.cache import key_of
from phenomot.vision.detectors.base import Found
from phenomot.vision.resize import resized, zoomed
from phenomot.vision.self_training import colours, maps
from phenomot.vision.self_training.arenas import Census
from phenomot.vision.self_training.background import OUTLINE, Plate, View, compare
from phenomot.vision.self_training.blobs import Blob
from phenomot.vision.self_training.features import Features, backbone
from phenomot.vision.self_training.likeness import Likeness
from phenomot.vision.self_training.model import Model, Sighting
from phenomot.vision.self_training.network import Head
from phenomot.vision.self_training.sleepers import find_sleepers

#: Its name in a result folder.
LEARNED_FILE = "detector.safetensors"
_FORMAT = 1
#: The least mass of an object where an animal is lacking, without a head count, and in excess.
_LEAST_MASS = (0.15, 0.35, 0.7)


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
class SceneDetector:
    """Finds the learned objects in the frames of one recording.

    Attributes:
        plates: The empty scene at the working size; none if the objects are found by looks alone.
        census: The arenas and head counts, drawn at the working size.
        intruder: The area of solid change, in working pixels, that is a hand rather than animals.
    """

    learned: Learned
    plates: Sequence[Plate]
    census: Census
    intruder: float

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
        return key_of("scene-1", self.to_bytes())

    def __call__(self, pixels: Bytes) -> Found | None:
        size = pixels.shape[1], pixels.shape[0]
        view = compare(resized(pixels, self.census.places.shape[::-1]), self.plates)
        if (found := self.sightings(view, size)) is None:
            return None
        places = self.census.place_of(np.reshape([one.blob.centre for one in found], (-1, 2)), size)
        masses = np.array([one.mass for one in found])
        kept = np.flatnonzero(self.census.admitted(places, masses, _LEAST_MASS))
        blobs = [found[i].blob for i in kept]
        boxes = np.array([(one.x, one.y, *one.mask.shape[::-1]) for one in blobs], np.float64)
        return Found(
            boxes.reshape(-1, 4),
            np.array([found[i].score for i in kept]).round(2),
            [self.classes[found[i].kind] for i in kept],
            [masks.encode(blob.mask, (blob.x, blob.y), size) for blob in blobs],
        )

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
            centres = np.reshape([one.blob.centre for one in found if one.mass > 0.5], (-1, 2))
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
        changed = view.change > OUTLINE * self.learned.model.features.contrast
        if self.plates and np.count_nonzero(changed) > self.intruder:
            side = np.sqrt(self.learned.area)
            solid = zoomed((changed & self.census.inside).astype(np.float32), 1 / side) > 0.9
            if solid.sum() * side**2 > self.intruder:
                return None
        if self.plates:
            wanted = changed & self.census.inside
        else:  # with no empty scene to differ from, an object must at least have the right colours
            wanted = self.learned.likeness.palette[colours.bins(view.pixels)] & self.census.inside
        return self.learned.model.find(view.pixels, view.change, wanted, size)

    def to_bytes(self) -> bytes:
        """Return all that `from_bytes` needs, for the cache."""
        arrays = {
            "learned": np.frombuffer(self.learned.to_bytes(), np.uint8),
            "places": self.census.places.astype(np.int16),
        }
        if self.plates:
            arrays["plates"] = np.array([plate.pixels for plate in self.plates])
        return _packed({"counts": self.census.counts, "intruder": self.intruder}, arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Return the detector that `to_bytes` was called on."""
        card, arrays = _unpacked(content)
        return cls(
            Learned.from_bytes(arrays["learned"].tobytes(), "The cache"),
            list(map(Plate, arrays.get("plates", ()))),
            Census(arrays["places"].astype(np.int64), card["counts"]),
            card["intruder"],
        )


def _packed(card: dict[str, Any], arrays: dict[str, Any]) -> bytes:
    whole = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save(
        whole | {"card": np.frombuffer(json.dumps(card).encode(), np.uint8)}
    )


def _unpacked(content: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    arrays = safetensors.numpy.load(content)
    return json.loads(arrays.pop("card").tobytes()), arrays
