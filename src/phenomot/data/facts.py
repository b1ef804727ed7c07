"""What is known about a sequence besides its rows, and how it is to be measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

Matrix = list[list[float]]  # plain lists, so that facts can be compared and stored as JSON


@dataclass(frozen=True)
class Setup:
    """How a sequence is to be measured. It travels with the table, through files and edits.

    It holds no scale of its own: that is `Facts.mm_per_pixel`, and only that.

    Attributes:
        subject: Which traits to measure.
        camera: (3, 3) the camera matrix, in pixels.
        odometry: (T, 3) the camera's position in each frame, in metres.
        camera_moves: A row for each frame into which the camera moved: its number, then the 2 x 3
            affine map from the frame before, unless that is unknown. None if it was not measured.
        pixel_aspect: A pixel's width over its height, if it is not square. Lengths in pixels, and
            the scale, then go by its height.
        classes, active_speed, immobile_after, together_within, wall_width, time_bin: As for
            `phenomot.measure`. A run stores each amount with its unit.
        rank_by: The weights of traits in the selection index.
        regions: The content of a regions file, as given or as drawn in review.
        perspective: (3, 3) the homography from pixels to those of a straight view, in which the
            scale holds everywhere. None if the view is straight.
        least_likelihood: Below which a keypoint was not seen. By default DeepLabCut's cut-off.
        centre_part: The keypoint that is the animal's position. By default the trunk's mean.
        y_up: Whether the rows' y grows towards the top of the picture, as on a graph.
    """

    subject: str | None = None
    camera: Matrix | None = None
    odometry: Matrix | None = None
    camera_moves: Matrix | None = None
    pixel_aspect: float | None = None
    classes: str | None = None
    active_speed: float | str | None = None
    immobile_after: str | None = None
    together_within: str | None = None
    wall_width: str | None = None
    time_bin: str | None = None
    rank_by: str | None = None
    regions: dict[str, Any] | None = None
    perspective: Matrix | None = None
    least_likelihood: float | None = None
    centre_part: str | None = None
    y_up: bool | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Undo `dataclasses.asdict`."""
        return cls(**{one.name: stored.get(one.name) for one in fields(cls)})

    @classmethod
    def from_findings(
        cls, found: Mapping[str, Any], mm_per_pixel: float | None, timed: bool
    ) -> Self:
        """Migrate a table of release 0.1.0, which kept its set-up among its findings."""
        stored = dict(found.get("measuring", {}))
        if drawn := found.get("edits", {}).get("regions"):
            stored["regions"] = drawn
        # That release left the run's scale in place when another was drawn in review.
        if (scale := stored.get("scale")) and scale["mm_per_pixel"] == mm_per_pixel:
            stored["perspective"] = perspective_of(scale["matrix"], scale["mm_per_pixel"])
        if isinstance(speed := stored.get("active_speed"), int | float):
            # It was meant for the run's own scale, and not for one that was drawn later.
            scaled = scale or stored.get("camera") or (mm_per_pixel and "edits" not in found)
            unit = f"{'mm' if scaled else 'px'}/{'s' if timed else 'frame'}"
            stored["active_speed"] = f"{speed!r}{unit}"
        return cls.from_json(stored)


@dataclass(frozen=True)
class Facts:
    """Facts about one sequence. Each is None when unknown.

    Attributes:
        name: Names the sequence's result folder.
        size: (width, height) of the frames, in pixels.
        source: The file or folder that the rows were read from.
        media: The video, or the folder of images, that the rows describe.
        mm_per_pixel: The scale of the frames; under perspective, that at the marker.
        setup: How to measure the sequence. Read it as `Detections.setup`.
    """

    name: str | None = None
    size: tuple[int, int] | None = None
    source: str | None = None
    media: str | None = None
    mm_per_pixel: float | None = None
    setup: Setup | None = field(default=None, repr=False, hash=False)

    def __post_init__(self) -> None:
        if isinstance(stored := self.setup, Mapping):  # as a file holds it
            object.__setattr__(self, "setup", Setup.from_json(stored))


def perspective_of(to_mm: ArrayLike, mm_per_pixel: float) -> Matrix | None:
    """Return a (3, 3) homography from pixels to millimetres with its scale taken out."""
    matrix = np.asarray(to_mm) / [[mm_per_pixel], [mm_per_pixel], [1]]
    return None if np.allclose(matrix, np.eye(3), rtol=0, atol=1e-12) else matrix.tolist()
