"""A known head count: the best cover of the tracks by that many paths, as one linear assignment."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from phenomot.data import Hints
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.hints import SURPLUS, UNCOUNTED
from phenomot.errors import InputError
from phenomot.matching.assignment import assign

BOX_REWARD = 3.0  # log odds for each box that is kept
_MUST = 1e6  # makes the matching complete
_IN_USE = 15.0  # log odds, so that no chain stays empty while tracks are joined


@dataclass(frozen=True, eq=False)
class HeadCount:
    """How many individuals a scene holds, as far as that is known.

    Each arena with a count has a quota of its own. The rest of the scene shares what is left of
    the total.

    Attributes:
        total: In the whole scene.
        by_group: (G,) in each arena, or `UNCOUNTED`.
    """

    total: int | None = None
    by_group: Ints | None = None

    @classmethod
    def of(cls, population: int | None, hints: Hints | None) -> Self:
        """Return the head count of a sequence, and refuse one that no scene can have."""
        if population is not None and population < 1:
            raise InputError(f"The population must be at least 1, not {population}.")
        return cls(population, hints.head_counts if hints and hints.group is not None else None)

    def __bool__(self) -> bool:
        return self.total is not None or self.by_group is not None

    def quotas(self, groups: Ints) -> Iterator[tuple[Bools, int]]:
        """Yield each quota: which of (K,) tracks compete for it, by their groups, and its size."""
        rest, stated = np.ones(len(groups), np.bool_), 0
        for group, count in enumerate([] if self.by_group is None else self.by_group.tolist()):
            if count != UNCOUNTED:
                rest, stated = rest & (groups != group), stated + count
                yield groups == group, count
        if self.total is not None:
            yield rest, max(self.total - stated, 0)

    @property
    def surplus_reason(self) -> str:
        """Why the rows of a track that fits no chain are rejected."""
        if self.by_group is not None:
            return f"{SURPLUS} the head count of its arena"
        return f"{SURPLUS} a population of {self.total}"


def best_chains(
    earlier: Ints, later: Ints, log_odds: Floats, rewards: Floats, population: int
) -> tuple[Ints, Bools]:
    """Return (K,) the join that follows each track, or -1, and (K,) whether the track is kept.

    Join `j` has track `later[j]` follow `earlier[j]`, for `log_odds[j]`; NaN forbids it. Keeping a
    track earns its (K,) `rewards`. Each track needs one predecessor and one successor. Either may
    be one of the `population` chains' own ends, and a track matched with itself is left out.
    """
    count = len(rewards)
    tracks, chains = np.arange(count), count + np.arange(population)
    each, slot = np.repeat(tracks, population), np.tile(chains, count)
    in_use = np.full(len(each), _IN_USE)
    chosen = assign(
        np.concatenate([earlier, tracks, each, slot, chains]),
        np.concatenate([later, tracks, slot, each, chains]),
        _MUST + np.concatenate([log_odds, -rewards, in_use, in_use, np.zeros(population)]),
        count + population,
        count + population,
    )[:count]
    return np.where(chosen < len(log_odds), chosen, -1), chosen != len(log_odds) + tracks
