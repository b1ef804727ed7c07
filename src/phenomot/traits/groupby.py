"""Group-by statistics of rows, such as those of a track. NaN values are left out."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from phenomot.data.arrays import Bools, Floats, Ints, Points


@dataclass(frozen=True, eq=False)
class GroupBy:
    """`count` groups, and the (N,) group of each row. A statistic is (count,), NaN if empty."""

    labels: Ints
    count: int

    @classmethod
    def of_runs(cls, starts: Bools) -> "GroupBy":
        """Group rows into runs, given the first row of each."""
        return cls(np.cumsum(starts) - 1, int(starts.sum()))

    def sum(self, values: ArrayLike) -> Floats:
        """Return each group's sum; 0 if it is empty."""
        given = np.asarray(values)
        known = given if given.dtype == np.bool_ else np.where(np.isnan(given), 0, given)
        sums = np.bincount(self.labels, known, self.count)
        return np.asarray(sums, np.float64)

    def mean(self, values: Floats, weights: Floats | float = 1.0) -> Floats:
        """Return each group's weighted mean."""
        return self.sum(values * weights) / self.sum(np.where(np.isnan(values), 0, weights))

    def max(self, values: Floats) -> Floats:
        """Return each group's largest value."""
        largest = np.full(self.count, np.nan)
        np.fmax.at(largest, self.labels, values)
        return largest

    def min(self, values: Floats) -> Floats:
        """Return each group's smallest value."""
        return -self.max(-values)

    def quantile(self, values: Floats, level: float = 0.5) -> Floats:
        """Return each group's median, or another quantile."""
        rows = pl.DataFrame([pl.Series("g", self.labels), pl.Series("v", values, nan_to_null=True)])
        found = rows.group_by("g").agg(pl.col("v").quantile(level, "linear"))
        result = np.full(self.count, np.nan)
        result[found["g"].to_numpy()] = found["v"].to_numpy()
        return result

    def slope(self, x: Floats, y: Floats) -> Floats:
        """Return each group's least-squares slope of `y` on `x`."""
        x = np.where(np.isnan(y), np.nan, x)
        x = x - self.mean(x)[self.labels]
        return self.sum(x * y) / self.sum(x * x)


def nan_unless(values: ArrayLike, keep: Bools) -> Floats:
    """Return values with NaN wherever `keep` is false."""
    return np.where(keep, values, np.nan)


def run_starts(values: ArrayLike) -> Bools:
    """Return which rows differ from the row before. The first one does."""
    given = np.asarray(values)
    differs = np.ones(len(given), np.bool_)
    differs[1:] = given[1:] != given[:-1]
    return differs


def last_true(marked: Bools) -> Ints:
    """Return for each row the last marked row up to it; 0 where there is none."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), 0))


def next_true(marked: Bools) -> Ints:
    """Return for each row the first marked row from it on; the last row where there is none."""
    return len(marked) - 1 - last_true(marked[::-1])[::-1]


def interpolate(values: Points, time: Floats, by: GroupBy) -> Points:
    """Fill NaN linearly in time, within groups of adjacent rows. A group's ends stay level."""
    known = np.isfinite(values)
    gaps = np.flatnonzero(~known)
    before, after = last_true(known)[gaps], next_true(known)[gaps]
    has_before, has_after = (
        known[at] & (by.labels[at] == by.labels[gaps]) for at in (before, after)
    )
    before = np.where(has_before, before, np.where(has_after, after, gaps))
    after = np.where(has_after, after, before)
    share = np.where(before < after, (time[gaps] - time[before]) / (time[after] - time[before]), 0)
    filled = values.copy()
    filled[gaps] = values[before] + share * (values[after] - values[before])
    return filled


def debounce(states: Bools, fresh: Bools, least: int) -> Bools:
    """Let runs of fewer than `least` rows keep the state before them.

    `fresh` marks the rows that start a track or stretch. Its first and last runs always stand.
    """
    starts = np.flatnonzero(run_starts(states) | fresh)
    lengths = np.diff(starts, append=len(states))
    stands = (lengths >= least) | fresh[starts] | np.append(fresh, True)[starts + lengths]
    return np.repeat(states[starts][last_true(stands)], lengths)
