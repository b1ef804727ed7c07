"""What a reviewer, regions, a head count and a user's own cues demand of the identities."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.row_groups import RowGroups
from phenomot.tracking.identity.paths import Paths
from phenomot.tracking.user_cues import Objects, UserCue, corners, cue_data, total_cost


@dataclass(frozen=True, eq=False)
class Constraints:
    """The demands on the M sightings of some paths.

    Attributes:
        most: The number of identities that a head count allows.
    """

    tracks: Detections
    paths: Paths
    hints: Hints
    cues: Sequence[UserCue]
    most: int | None

    @property
    def times(self) -> Floats:
        """(T,) the time of each frame, in the unit of the top speed."""
        return np.asarray(self.tracks.clock.stamps, np.float64)

    @cached_property
    def pinned(self) -> Bools:
        """(M,) sightings whose link from the one before must stay."""
        pinned = np.zeros(len(self.paths), np.bool_)
        for pairs in (self.hints.joined, self.hints.likely):
            earlier, later = self._sightings(pairs).T
            pinned[later[self.paths.previous[later] == earlier]] = True
        return pinned

    @cached_property
    def kept(self) -> Bools:
        """(M,) sightings that may not be rejected."""
        kept = np.zeros(len(self.paths), np.bool_)
        kept[self._parted] = True
        return kept if self.hints.kept is None else kept | self.hints.kept[self.paths.rows]

    def violations(self, chains: Ints, earlier: Ints, later: Ints) -> Ints:
        """Return sightings that must leave their chains.

        Args:
            chains: (M,) new identities.
            earlier, later: (n,) the ends of the links that are new.
        """
        first, second = self._parted.T
        return np.append(second[chains[first] == chains[second]], self._forbidden(earlier, later))

    @cached_property
    def _parted(self) -> Ints:
        return self._sightings(self.hints.parted)

    def _sightings(self, pairs: Ints | None) -> Ints:
        """Return (n, 2) those pairs of rows that lie on the paths."""
        if pairs is None:
            return np.zeros((0, 2), np.int64)
        sighting = np.full(len(self.tracks), -1)
        sighting[self.paths.rows] = np.arange(len(self.paths))
        return sighting[pairs][(sighting[pairs] >= 0).all(axis=1)]

    def _forbidden(self, earlier: Ints, later: Ints) -> Ints:
        """Return the later ends of the links to which a cue gives an infinite cost."""
        if not (self.cues and len(later)):
            return later[:0]
        data, boxes, steps = cue_data(self.tracks), corners(self.tracks.boxes), self.paths.steps

        def objects(sightings: Ints, missed: Ints) -> Objects:
            rows = self.paths.rows[sightings]
            own = {name: values[rows] for name, values in data.items()}
            return Objects(boxes[rows], np.full(len(rows), -1), missed, own)

        costs, by_frame = np.zeros(len(later)), RowGroups(steps[later], len(self.tracks.clock))
        for step in np.unique(steps[later]).tolist():
            tails, heads = earlier[by_frame[step]], later[by_frame[step]]
            pair = objects(tails, step - steps[tails] - 1), objects(heads, 0 * heads)
            costs[by_frame[step]] = total_cost(self.cues, *pair).diagonal()
        return np.compress(costs == np.inf, later)
