"""A known head count: the best cover of the tracks by that many paths, as one linear assignment."""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.errors import InputError
from phenomot.matching.assignment import assign

BOX_REWARD = 3.0  # log odds for each box that is kept
_MUST = 1e6  # makes the matching complete
_IN_USE = 15.0  # log odds, so that no chain stays empty while tracks are joined


def check_population(population: int | None) -> None:
    """Refuse a head count that no scene can have."""
    if population is not None and population < 1:
        raise InputError(f"The population must be at least 1, not {population}.")


def surplus_reason(population: int | None) -> str:
    """Return why the rows of a track that fits no chain are rejected."""
    return f"its track has no place in a population of {population}"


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
