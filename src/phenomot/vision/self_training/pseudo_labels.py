"""Labels for real frames: what is surely an object, surely not, and unknown (left unlabelled)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np

from phenomot.data.arrays import Bools, Floats
from phenomot.vision.self_training.background import OUTLINE, View
from phenomot.vision.self_training.blobs import Blob, blobs_in
from phenomot.vision.self_training.copy_paste import Canvas
from phenomot.vision.self_training.discriminant import Discriminant
from phenomot.vision.self_training.examples import Example
from phenomot.vision.self_training.model import Sighting

_MARGIN = 2  # pixels around an outline that go with it


@dataclass(frozen=True, eq=False)
class Labeller:
    """Makes canvases of views.

    Attributes:
        area: That of a usual object, in pixels.
        intruder: The area from which a blob is a hand or a lid, rather than a huddle.
        decoys: Parts of the empty scene that are known to be no object.
    """

    look: Discriminant
    area: float
    intruder: float
    decoys: Sequence[Blob]
    _suspects: dict[bytes, Bools] = field(default_factory=dict)

    def canvas(
        self,
        view: View,
        objects: Sequence[Example],
        found: Sequence[Example] = (),
        maybe: Sequence[Blob] = (),
    ) -> Canvas:
        """Return a view with its objects. Others are `maybe`, or wherever it looks so.

        The outlines of those that the model `found` are its own, and teach it nothing.
        """
        if (
            key := sha256(view.empty.tobytes()).digest()
        ) not in self._suspects:  # views share plates
            self._suspects[key] = self.look(view.empty)
        unsure = self._suspects[key].copy()
        shape, contrast = unsure.shape, self.look.features.contrast
        for blob in self.decoys:
            blob.paint(unsure, False)
        for blob in maybe:
            blob.grown(_MARGIN, shape).paint(unsure, True)
        for blob in blobs_in(view.change > 0.6 * OUTLINE * contrast, 0.25 * self.area):
            # What is faint and of another colour is a shadow or a reflection.
            strong = blob.of(view.change).max() > 0.6 * contrast
            alike = self.look.coloured(blob.of(view.pixels)).mean() > 0.5
            if blob.area < self.intruder and (strong or alike):
                blob.grown(_MARGIN, shape).paint(unsure, True)
        known = np.zeros(shape, np.bool_)
        for one in objects:
            one.blob.grown(_MARGIN, shape).paint(known, True)
        unsure &= ~known
        # What lies beside a known body, and is too slight to be another, is its tail or legs.
        for rest in blobs_in(unsure):
            if rest.area < 0.5 * self.area and rest.grown(1, shape).of(known).any():
                rest.paint(unsure, False)
        for one in found:
            one.blob.paint(unsure, False)
        return Canvas(view, [*objects, *found], (~unsure).astype(np.uint8))


def confirmed(
    found: Sequence[Sighting], later: Sequence[Sighting], camera: Floats | None
) -> list[Sighting]:
    """Return the whole objects whose track goes on, at the same size, in the next frame.

    Args:
        camera: (2, 3) the map from their frame to the next; None if it stands still.
    """
    whole = [one for one in found if 0.7 < one.mass < 1.4]
    if not whole or not (later := [one for one in later if one.mass > 0.6]):
        return []
    camera = np.eye(2, 3) if camera is None else camera
    centres = np.array([camera @ (*one.blob.centre, 1) for one in whole])
    areas = np.array([one.blob.area for one in whole])[:, None]
    steps = np.linalg.norm(centres[:, None] - [one.blob.centre for one in later], axis=2)
    growth = np.abs(np.log(areas / [one.blob.area for one in later]))
    goes_on = ((steps < np.sqrt(areas)) & (growth < 0.3)).any(1)
    return [one for one, keep in zip(whole, goes_on, strict=True) if keep]
