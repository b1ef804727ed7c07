"""Named parts of the frame, and what they tell the tracker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.hints import UNCOUNTED
from phenomot.data.order import loose_name
from phenomot.data.row_groups import RowGroups
from phenomot.errors import InputError

Kind = Literal["pot", "arena", "zone", "exit", "ignore", "line"]
#: The reason of a row that is rejected for where it lies.
OUTSIDE_ARENAS = "it lies outside every arena"
_ROOTED = ("leaves", "plants", "fruit")  # subjects that overhang their place
# How far outside its arena a centre may lie: of a body's width or, for points, of the arena's.
_SLACK_OF_BODY, _SLACK_OF_ARENA = 0.5, 0.02
_SAME_SHAPE = 0.02  # how far the proportions of a frame may differ from those drawn on
_CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64).view(np.float64).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Region:
    """One named part of the frame.

    Attributes:
        outline: (V, 2) corners in pixels. A line has two.
        is_round: Whether the outline only stands for the circle through its corners.
        sequences: The names of the sequences that have this region; empty for all.
        count: How many animals an arena holds, if that is known.
    """

    name: str
    kind: Kind
    outline: Floats
    is_round: bool = False
    sequences: tuple[str, ...] = ()
    count: int | None = None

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

    def hold_animals(self, table: Detections) -> bool:
        """Return whether a sequence has arenas, and objects that stay within their walls."""
        return table.setup.subject not in _ROOTED and bool(self.of(table, "arena"))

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

    def head_counts(self, table: Detections, population: int | None = None) -> Ints:
        """Return how many animals each of a sequence's `compartments` holds, or `UNCOUNTED`.

        A `population` that leaves one animal for each arena without a count means just that.
        """
        compartments = self.compartments(table)
        counts = np.array([UNCOUNTED if r.count is None else r.count for r in compartments], int)
        if population is None or not self.hold_animals(table):
            return counts
        uncounted, stated = counts == UNCOUNTED, int(counts.clip(0).sum())
        if stated > population or (stated < population and not uncounted.any()):
            raise InputError(
                f"{self.source}: the arenas' counts add up to {stated}, and the population is "
                f"{population}. Correct one of them, or leave out --population."
            )
        return np.where(uncounted & (population - stated == uncounted.sum()), 1, counts)

    def hints(
        self, found: Detections, hints: Hints | None = None, population: int | None = None
    ) -> Hints:
        """Return `hints` with each row's pot or arena, the head counts, exits and rejected rows."""
        hints, centres = hints or Hints(), found.centres
        if compartments := self.compartments(found):
            homes, counts = self.nearest(compartments, centres), self.head_counts(found, population)
            hints = replace(hints, group=homes)
            if np.any(counts != UNCOUNTED):
                hints = replace(hints, head_counts=counts)
            if self.hold_animals(found):
                hints = _rejecting(hints, _outside(found, compartments, homes), OUTSIDE_ARENAS)
        for region in self.of(found, "exit"):
            earlier = False if hints.exits is None else hints.exits
            hints = replace(hints, exits=region.contains(centres) | earlier)
        for region in self.of(found, "ignore"):
            reason = f"it lies in the ignored region '{region.name}'"
            hints = _rejecting(hints, region.contains(centres), reason)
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


def _outside(table: Detections, compartments: Sequence[Region], nearest: Ints) -> Bools:
    """Return the rows that lie further outside the arenas than a tight outline explains."""
    centres, outside = table.centres, np.zeros(len(table), np.bool_)
    rows_of = RowGroups(nearest, len(compartments), table.usable)
    body = np.median(table.boxes[table.usable, 2:].min(axis=1)) if table.usable.any() else 0.0
    for i, region in enumerate(compartments):
        inside = region.contains(centres[rows := rows_of[i]])
        if region.kind == "arena" and not inside.all():
            slack = _SLACK_OF_BODY * body
            if table.geometry == "points":
                slack = _SLACK_OF_ARENA * 2 * region.inradius()
            outside[rows[~inside]] = region.distance(centres[rows[~inside]]) > slack
    return outside


def _rejecting(hints: Hints, rows: Bools, reason: str) -> Hints:
    earlier = np.array(None) if hints.rejected is None else hints.rejected
    return replace(hints, rejected=np.where(rows, np.array(reason, object), earlier))
