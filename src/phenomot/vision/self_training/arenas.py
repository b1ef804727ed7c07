"""What the user knows of where animals can be, and of how many there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints

_SLACK = 0.03  # of an arena's width: its wall may have been drawn a little tight


@dataclass(frozen=True)
class Arena:
    """A polygon of x, y in the frame's pixels, and its number of animals if that is known."""

    corners: tuple[tuple[float, float], ...]
    count: int | None = None


@dataclass(frozen=True, eq=False)
class Enclosures:
    """The places of a frame that hold animals, and their head counts.

    Attributes:
        places: (H, W) the number of each pixel's place; -1 outside all arenas.
        counts: Each place's head count, if it is known.
    """

    places: Ints
    counts: list[int | None]

    @classmethod
    def of(
        cls,
        arenas: Sequence[Arena],
        total: int | None,
        frame: tuple[int, int],
        size: tuple[int, int],
    ) -> Self:
        """Draw arenas, given for a `frame` of (width, height), at `size`.

        A `total` that is the number of arenas means one in each.
        """
        places = np.full(size[::-1], -1 if arenas else 0, np.int32)
        usual = 1 if total == len(arenas) else None
        counts = [usual if arena.count is None else arena.count for arena in arenas]
        apart = any(count is not None for count in counts)
        outlines = [
            (np.multiply(arena.corners, np.divide(size, frame)) - 0.5).round().astype(np.int32)
            for arena in arenas
        ]
        for number, outline in enumerate(outlines):
            wall = 2 + int(2 * _SLACK * np.ptp(outline, axis=0).min())
            cv2.polylines(places, [outline], True, (number if apart else 0,), wall)
        for number, outline in enumerate(outlines):
            cv2.fillPoly(places, [outline], (number if apart else 0,))
        return cls(places.astype(np.int64), counts if apart else [total])

    @cached_property
    def inside(self) -> Bools:
        """(H, W) where an animal can be."""
        return self.places >= 0

    def place_of(self, points: Floats, size: tuple[int, int]) -> Ints:
        """Return the place of (N, 2) points in a frame of `size`."""
        shape = self.places.shape[::-1]
        x, y = (
            ((points + 0.5) * np.divide(shape, size)).astype(int).clip(0, np.subtract(shape, 1)).T
        )
        return np.asarray(self.places[y, x])

    def are_full(self, present: Ints) -> Bools:
        """Return which places have met their head counts, given how many each has."""
        return np.asarray(present >= [np.inf if one is None else one for one in self.counts])

    def admitted(
        self,
        places: Ints,
        merits: Floats,
        bars: tuple[float, float, float],
        present: Ints | None = None,
    ) -> Bools:
        """Return which objects pass: the bar is lower while their place lacks animals.

        Args:
            bars: The least merit where an animal is lacking, without a head count, and in excess.
            present: How many each place has already.
        """
        if self.counts == [None]:
            return np.asarray((places >= 0) & (merits >= bars[1]))
        passed = np.zeros(len(places), np.bool_)
        seen = np.zeros(len(self.counts), np.int64) if present is None else present.copy()
        for i in np.argsort(-merits, kind="stable"):
            if places[i] >= 0:
                count = self.counts[places[i]]
                bar = bars[1] if count is None else bars[0] if seen[places[i]] < count else bars[2]
                passed[i] = merits[i] >= bar
                seen[places[i]] += passed[i]
        return passed
