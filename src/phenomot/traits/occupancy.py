"""How many animals each arena was seen to hold, beside its head count."""

import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.data.arrays import Ints
from phenomot.data.hints import SURPLUS, UNCOUNTED
from phenomot.errors import InputError
from phenomot.traits.regions import Regions
from phenomot.traits.schema import Values

AS_EXPECTED, EMPTY, TOO_FEW, TOO_MANY = "as expected", "empty", "too few", "too many"
_PRESENT = 0.25  # share of frames; an animal may be hidden, or touch another, in the rest
_SPECK = 0.05  # share of frames under which an arena has held nothing
_MOST = 2 / 3  # share of the occupied arenas that set the norm, where no head count does


def occupancy(tracks: Detections, regions: Regions, homes: Ints) -> Values:
    """Return the columns of a table with a row for each arena, empty ones too.

    `homes` is (K,) the arena of each track.
    """
    arenas = regions.compartments(tracks)
    try:
        head_counts = regions.head_counts(tracks, tracks.found.get("population"))
    except InputError:  # counts have been changed in review, since the run with that population
        head_counts = regions.head_counts(tracks)
    # An animal for which the head count had no place is out of the tracks, but it was there.
    seen = pl.col("track").is_not_null() & pl.col("status").ne_missing("filled")
    if "reason" in tracks.rows.columns:
        seen |= pl.col("reason").cast(pl.String).str.starts_with(SURPLUS).fill_null(False)
    rows = tracks.rows.select(seen).to_series().to_numpy() & tracks.usable
    steps = np.unique(tracks.frames[rows], return_inverse=True)[1]
    counts = np.zeros((steps.max(initial=0) + 1, len(arenas)), np.int32)
    np.add.at(counts, (steps, Regions.nearest(arenas, tracks.centres[rows])), 1)
    at_once = np.quantile(counts, 1 - _PRESENT, axis=0, method="lower")
    share = np.mean(counts > 0, axis=0)
    expected = np.where(head_counts == UNCOUNTED, _norm(at_once), head_counts)
    verdicts = np.select(
        [at_once > expected, (share < _SPECK) & (expected != 0), at_once < expected],
        [TOO_MANY, EMPTY, TOO_FEW],
        AS_EXPECTED,
    )
    return {
        "arena": pl.Series([one.name for one in arenas]),
        "occupancy": pl.Series(verdicts.tolist()),
        "head_count": pl.Series(head_counts).replace(UNCOUNTED, None),
        "seen_at_once": at_once,
        "occupied_share": share,
        "count": np.bincount(homes, minlength=len(arenas)),
    }


def _norm(at_once: Ints) -> float:
    """Return the number of animals that most occupied arenas hold; NaN if they do not agree."""
    arenas = np.bincount(at_once, minlength=2)[1:]
    return arenas.argmax() + 1.0 if arenas.max() >= max(3, _MOST * arenas.sum()) else np.nan
