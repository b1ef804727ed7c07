"""Writes new identities into a table of tracks, with its links' confidence and its filled gaps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.data.arrays import Ints
from phenomot.data.table import CONFIDENCE, DOUBTFUL, FORCED, SEQUEL
from phenomot.tracking.identity.assignment import Solution
from phenomot.tracking.result import Fills, counts_of, filled_rows

_REASON = "it fits none of the individuals that are known by their looks"
_LONGEST_FILL = 4  # frames, in a new link


def relabel(tracks: Detections, solutions: Sequence[Solution]) -> Detections:
    """Return the tracks as some solutions, each for other rows, have them."""
    old, steps = tracks.tracks, tracks.clock.index(tracks.frames)
    filled = (tracks.rows["status"] == "filled").to_numpy()
    ids, ended = old.copy(), np.zeros(len(old), np.bool_)
    table, links = tracks.rows, []
    for solution in solutions:
        fragments, previous = solution.fragments, solution.previous
        rows = fragments.paths.rows
        heads, tails = rows[fragments.heads], rows[fragments.tails]
        chains = solution.chains[fragments.of_sighting]
        ids[rows] = np.where(chains >= 0, chains + ids.max() + 1, -1)
        changed = previous != fragments.previous
        ended[tails[fragments.previous[changed & (fragments.previous >= 0)]]] = True
        new = changed & (previous >= 0) & solution.plausible
        links.append(np.column_stack([tails[previous[new]], heads[new]]))
        table = _with_links(table, heads, solution)

    # A filled row goes with the sighting before it, unless that one's link is gone.
    order = np.lexsort((steps, old))
    anchor = order[np.maximum.accumulate(np.where(filled[order], 0, np.arange(len(order))))]
    ids[order] = np.where(filled[order] & ended[anchor], -1, ids[anchor])
    rejected = pl.Series((ids < 0) & (old >= 0))
    table = table.with_columns(
        track=pl.Series(_by_first_frame(ids, steps)).replace(-1, None),
        status=pl.when(rejected).then(pl.lit("rejected")).otherwise("status"),
        reason=pl.when(rejected).then(pl.lit(_REASON)).otherwise("reason"),
        **{CONFIDENCE: pl.when(~rejected).then(CONFIDENCE)},
    )
    fills = _fills(tracks, steps, np.vstack(links))
    parts = [table.filter(~filled | (ids >= 0))]
    parts += [filled_rows(tracks, table, fills)] if len(fills.step) else []
    table = pl.concat(parts, how="diagonal")
    return replace(tracks, rows=table, found={**tracks.found, **counts_of(table, tracks.clock)})


def _with_links(table: pl.DataFrame, heads: Ints, solution: Solution) -> pl.DataFrame:
    """Set what is known of the link into each fragment, whose first rows are `heads`."""
    linked, same = solution.previous >= 0, solution.previous == solution.fragments.previous
    forced = table[FORCED].to_numpy()[heads] & same & (solution.confidence < DOUBTFUL)
    values = {
        CONFIDENCE: np.where(linked, solution.confidence, np.nan),
        SEQUEL: np.where(linked, np.nan, np.where(same, table[SEQUEL].to_numpy()[heads], 0.0)),
        FORCED: forced,
    }
    return table.with_columns(
        table[name].clone().scatter(heads, pl.Series(own, nan_to_null=True))
        for name, own in values.items()
    )


def _by_first_frame(ids: Ints, steps: Ints) -> Ints:
    """Return identities renumbered from 1 in the order in which they appear; -1 stays."""
    order = np.argsort(steps, kind="stable")
    names, firsts = np.unique(ids[order][ids[order] >= 0], return_index=True)
    numbers = np.full(ids.max() + 2, -1)
    numbers[names[np.argsort(firsts)]] = np.arange(1, len(names) + 1)
    return numbers[ids]


def _fills(tracks: Detections, steps: Ints, links: Ints) -> Fills:
    """Return boxes on a straight line through the short gaps of (n, 2) links between rows."""
    gaps = steps[links[:, 1]] - steps[links[:, 0]] - 1
    gaps[gaps > _LONGEST_FILL] = 0
    earlier, later = np.repeat(links, gaps, axis=0).T
    ahead = np.arange(gaps.sum()) - np.repeat(np.cumsum(gaps) - gaps, gaps) + 1
    share, boxes = (ahead / (steps[later] - steps[earlier]))[:, None], tracks.boxes
    return Fills(
        earlier, steps[earlier] + ahead, boxes[earlier] * (1 - share) + boxes[later] * share
    )
