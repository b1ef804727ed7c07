"""Keeps only some of the classes that a detector finds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenomot.data.arrays import Bytes
from phenomot.errors import InputError
from phenomot.media.pictures import Picture
from phenomot.vision.detectors.base import Found, FrameDetector, PictureDetector, find_with
from phenomot.vision.models.postprocessing import select


@dataclass(frozen=True, eq=False)
class ClassFilter(PictureDetector):
    """A `FrameDetector` that gives only those objects of another that have one of `classes`."""

    detector: FrameDetector
    classes: tuple[str, ...]

    @property
    def name(self) -> str:
        """Says in a few words what it is, for the user."""
        return f"{self.detector.name}, keeping {', '.join(self.classes)}"

    @property
    def key(self) -> str:
        """Changes whenever the same frame could give other objects."""
        return f"{self.detector.key}-{sorted(self.classes)}"

    def find(self, picture: Picture) -> Found | None:
        if (objects := find_with(self.detector, picture)) is None:
            return None
        if len(objects) and objects.classes is None:
            raise InputError(f"--classes: {self.detector.name} has no classes. Leave it out.")
        wanted = [name in self.classes for name in objects.classes or ()]
        return select(objects, np.flatnonzero(wanted))


def keep_classes(
    detector: FrameDetector, classes: Sequence[str] | None, frames: Sequence[Bytes] = ()
) -> FrameDetector:
    """Return a detector that finds only some classes; the same one if none are named.

    The names are checked against the detector's `classes`. If it does not list them, at least
    one must be among those that it finds in `frames`, a few frames of the sequence.
    """
    if not classes:
        return detector
    if known := tuple(getattr(detector, "classes", None) or ()):
        unknown, verb = [name for name in classes if name not in known], "has"
    else:
        seen = filter(None, map(detector, frames))
        known = tuple(sorted({name for objects in seen for name in objects.classes or ()}))
        unknown, verb = list(classes) if known and set(known).isdisjoint(classes) else [], "found"
    if unknown:
        raise InputError(
            f"--classes: {detector.name} {verb} no class {' or '.join(map(repr, unknown))}. "
            f"Choose from: {', '.join(known)}."
        )
    return ClassFilter(detector, tuple(dict.fromkeys(classes)))
