"""Counts with their intervals, and their correction by a ratio estimator.

A count is too high when a track is false or one object was broken in two, and too low when a real
track was rejected or two objects were joined. Each kind leaves a sign in the tracks. The signs are
summed to an expected surplus and an expected shortfall, and the interval reaches past both.
"""

from dataclasses import astuple, dataclass

import numpy as np
import polars as pl

from phenomot.data.arrays import Floats, Ints
from phenomot.data.table import REALNESS, SEQUEL
from phenomot.traits.naming import Units, to_table
from phenomot.traits.trajectories import Trajectories

_LEVEL, _Z = 0.9, 1.645  # of the intervals, and its normal quantile
# Tracks too many, and too few, for each unit of the signs in the order of `CountEvidence`.
# They were chosen on simulated rows and the grape suites;
# `python -m benchmarks traits counts` checks them.
_SURPLUS = (0.5, 0.0, 0.1, 0.05, 1.0)
_SHORTFALL = (0.0, 0.4, 0.05, 0.1, 0.0)
_SPREAD = 0.5  # errors within one sequence share their causes, so they do not average out


@dataclass(frozen=True)
class CountEvidence:
    """What hints at a wrong count.

    Attributes:
        unreal: The summed chance that tracks are false.
        rejected: The summed chance that rejected tracks are real.
        links: The summed chance that links are wrong.
        breaks: Tracks that end in mid view, as far as others start there.
        sequels: The summed chance that tracks continue one that had ended.
    """

    unreal: float
    rejected: float
    links: float
    breaks: int
    sequels: float


def count_interval(rows: Trajectories, confidence: Floats) -> tuple[int | None, int | None]:
    """Return the ends of a 90% interval; None if the tracker said nothing of its doubts."""
    if (evidence := count_evidence(rows, confidence)) is None:
        return None, None
    expected = np.dot([_SURPLUS, _SHORTFALL], astuple(evidence))
    below, above = expected + _Z * np.sqrt(expected + (_SPREAD * expected) ** 2)
    # Objects that are in view together cannot be parts of one.
    together = np.bincount(rows.index[rows.observed], minlength=1).max() - evidence.unreal
    count = len(rows.ids)
    return min(int(max(count - int(below), together, 0)), count), count + int(above)


def count_evidence(rows: Trajectories, confidence: Floats) -> CountEvidence | None:
    """Gather the signs. `confidence` is that of the link into each row, NaN for none."""
    if (real := rows.column(REALNESS)) is None:
        return None
    # Rejected rows have no identity, but those of one track share its chance of being real.
    rejected = rows.table.rows.select(pl.col(REALNESS).filter(pl.col("track").is_null()).unique())
    starts = _in_mid_view(rows, rows.first, np.minimum(rows.first + 1, rows.last))
    ends = _in_mid_view(rows, rows.last, np.maximum(rows.last - 1, rows.first))
    sequel = rows.column(SEQUEL)
    return CountEvidence(
        unreal=float(np.nansum(1 - real.to_numpy()[rows.first])),
        rejected=float(np.nansum(rejected.to_numpy())),
        links=float(np.nansum(1 - confidence)),
        breaks=min(starts, ends),
        sequels=0.0 if sequel is None else float(np.nansum(sequel.to_numpy()[rows.first])),
    )


def _in_mid_view(rows: Trajectories, ends: Ints, inner: Ints) -> int:
    """Count the track ends at which the object would still be in view one frame further out."""
    if not len(ends):
        return 0
    corner, size = rows.boxes[ends, :2], rows.boxes[ends, 2:]
    frames = np.maximum(np.abs(rows.index[ends] - rows.index[inner]), 1)[:, None]
    beyond = corner + (corner - rows.boxes[inner, :2]) / frames
    view = rows.table.facts.size or (rows.boxes[:, :2] + rows.boxes[:, 2:]).max(axis=0)
    inside = ((beyond > 0) & (beyond + size < view)).all(axis=1) & ~rows.truncated[ends]
    return int(np.sum(inside & (rows.index[ends] > 0) & (rows.index[ends] < len(rows.times) - 1)))


def correct_counts(sequences: pl.DataFrame) -> pl.DataFrame:
    """Add corrected counts to a table with `count` and, in some rows, `hand_count`.

    Hidden fruit is taken to be a steady share of each row's, with a variance that grows in step
    with the count. The factor is then the ratio of the sums (Cochran's ratio estimator).
    """
    from scipy.special import stdtrit

    count, hand = (sequences[name].cast(pl.Float64).to_numpy() for name in ("count", "hand_count"))
    both = (count >= 0) & (hand >= 0)
    seen, true = count[both], hand[both]
    factor = true.sum() / seen.sum() if seen.sum() > 0 else np.nan
    reach = np.full(len(count), np.nan)
    if len(seen) > 1 and seen.sum() > 0:
        variance = ((true - factor * seen) ** 2 / np.maximum(seen, 1)).sum() / (len(seen) - 1)
        spread = np.sqrt(variance * (np.maximum(count, 1) + count**2 / seen.sum()))
        reach = stdtrit(len(seen) - 1, (1 + _LEVEL) / 2) * spread
    draft = {
        "correction_factor": np.full(len(count), factor),
        "corrected_count": factor * count,
        "corrected_count_low": np.maximum(factor * count - reach, 0),
        "corrected_count_high": factor * count + reach,
    }
    return sequences.with_columns(to_table(draft, Units("px", "frames", masks=False)))
