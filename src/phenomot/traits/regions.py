"""Named parts of the frame, and what they tell the tracker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.order import loose_name
from phenomot.errors import InputError

Kind = Literal["pot", "arena", "zone", "exit", "ignore", "line"]
_SAME_SHAPE = 0.02  # how far the proportions of a frame may differ from those drawn on
_CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64).view(np.float64).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Region:
    """One named part of the frame.

    Attributes:
        outline: (V, 2) corners in pixels. A line has two.
        is_round: Whether the outline only stands for the circle through its corners.
        sequences: The names of the sequences that have this region; empty for all.
    """

    name: str
    kind: Kind
    outline: Floats
    is_round: bool = False
    sequences: tuple[str, ...] = ()

    @classmethod
    def circle(cls, name: str, kind: Kind, x: float, y: float, radius: float) -> "Region":
        """Return a round region."""
        return cls(name, kind, _CIRCLE * radius + (x, y), is_round=True)

    @classmethod
    def box(
        cls, name: str, kind: Kind, x: float, y: float, width: float, height: float
    ) -> "Region":
        """Return an upright rectangle whose top-left corner is (x, y)."""
        corners = np.array([[0.0, 0], [width, 0], [width, height], [0, height]])
        return cls(name, kind, corners + np.array([x, y]))

    def contains(self, points: Floats) -> Bools:
        """Return which of (N, 2) points lie inside."""
        (left, top), (right, bottom) = self.outline.min(axis=0), self.outline.max(axis=0)
        x, y = points.T
        inside: Bools = (x >= left) & (x <= right) & (y >= top) & (y <= bottom)
        if self.is_round:
            middle = self.outline.mean(axis=0)
            radius = np.hypot(*(self.outline[0] - middle))
            inside[inside] = np.hypot(*(points[inside] - middle).T) <= radius
            return inside
        x, y = x[inside], y[inside]
        odd = np.zeros(len(x), np.bool_)  # edges crossed by a ray to the right
        for (x1, y1), (x2, y2) in zip(self.outline, np.roll(self.outline, 1, axis=0), strict=True):
            if y1 != y2:
                odd ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
        inside[inside] = odd
        return inside

    def serves(self, sequence: str | None) -> bool:
        """Return whether a sequence has this region. Names match as in a sample sheet."""
        return not self.sequences or loose_name(sequence or "") in map(loose_name, self.sequences)

    def distance(self, points: Floats) -> Floats:
        """Return how many pixels each of (N, 2) points lies from the outline."""
        at, corners = points @ [1, 1j], self.outline @ [1, 1j]
        if self.is_round:
            middle = corners.mean()
            return np.asarray(np.abs(np.abs(at - middle) - abs(corners[0] - middle)))
        nearest = np.full(len(at), np.inf)
        for start, side in zip(corners, np.roll(corners, 1) - corners, strict=True):
            along = np.clip(((at - start) / side).real, 0, 1) if side else 0
            nearest = np.fmin(nearest, np.abs(at - start - along * side))
        return nearest

    def depth(self, points: Floats) -> Floats:
        """Return how many pixels each of (N, 2) points lies inside the outline; 0 if outside."""
        return np.where(self.contains(points), self.distance(points), 0.0)

    def inradius(self) -> float:
        """Return the greatest depth of any point, as found on a grid through the middle."""
        across, down = np.linspace(self.outline.min(axis=0), self.outline.max(axis=0), 65).T
        return float(self.depth(np.stack(np.meshgrid(across, down), axis=2).reshape(-1, 2)).max())


@dataclass(frozen=True, eq=False)
class Regions:
    """The regions of an experiment.

    Attributes:
        size: (width, height) of the frame that they were drawn on, if known.
        source: The file that they came from.
    """

    regions: Sequence[Region]
    size: tuple[int, int] | None = None
    source: str = "The regions"

    def of(self, table: Detections, *kinds: Kind) -> list[Region]:
        """Return the regions that one sequence has, in its pixels; by default of every kind."""
        name, factor = table.facts.name, self._factor(table)
        return [
            replace(one, outline=one.outline * factor)
            for one in self.regions
            if (not kinds or one.kind in kinds) and one.serves(name)
        ]

    def unmet(self, names: Sequence[str]) -> list[str]:
        """Return the names of the regions that serve none of some sequences."""
        return [one.name for one in self.regions if not any(map(one.serves, names))]

    def compartments(self, table: Detections) -> list[Region]:
        """Return the pots and arenas of one sequence."""
        return self.of(table, "pot", "arena")

    @staticmethod
    def nearest(compartments: Sequence[Region], points: Floats) -> Ints:
        """Return the region that each point is in, or else nearest to: a leaf overhangs its pot."""
        home = np.full(len(points), -1)
        for i, region in reversed(list(enumerate(compartments))):
            home[region.contains(points)] = i
        outside = np.flatnonzero(home < 0)
        least = np.full(len(outside), np.inf)
        for i, region in enumerate(compartments):
            distance = region.distance(points[outside])
            home[outside[distance < least]] = i
            least = np.fmin(least, distance)
        return home

    def hints(self, found: Detections, hints: Hints | None = None) -> Hints:
        """Return `hints` with the pot or arena of each row, the exits, and the rows to ignore."""
        hints, centres = hints or Hints(), found.centres
        if compartments := self.compartments(found):
            hints = replace(hints, group=self.nearest(compartments, centres))
        for region in self.of(found, "exit"):
            earlier = False if hints.exits is None else hints.exits
            hints = replace(hints, exits=region.contains(centres) | earlier)
        for region in self.of(found, "ignore"):
            earlier_reasons = np.array(None) if hints.rejected is None else hints.rejected
            reason = np.array(f"it lies in the ignored region '{region.name}'", object)
            reasons = np.where(region.contains(centres), reason, earlier_reasons)
            hints = replace(hints, rejected=reasons)
        return hints

    def _factor(self, table: Detections) -> float:
        """Return how much larger the frames are than the one that the regions were drawn on."""
        if self.size is None or table.facts.size is None:
            return 1.0
        across, down = np.divide(table.facts.size, self.size).tolist()
        if abs(across / down - 1) > _SAME_SHAPE:
            drawn, given = ("x".join(map(str, size)) for size in (self.size, table.facts.size))
            raise InputError(
                f"{self.source}: drawn on a frame of {drawn}, but {table.facts.name} has {given}. "
                'Draw them on one of its frames, or limit them with "sequences".'
            )
        return float(across)
