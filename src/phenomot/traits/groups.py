"""Means by group, with intervals over replicates.

The leaves of a plant, or the animals of a tray, share their conditions, so they are no replicates
of a genotype or treatment. Every function here first reduces each `unit` (the columns that name a
plant or a tray) to one value, and only then counts.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from phenomot.data.arrays import Bools, Floats

LEVEL = 0.95
WEIGHT = "weight"


def per_unit(table: pl.DataFrame, value: str, keys: Sequence[str]) -> pl.DataFrame:
    """Return the mean of `value` for each combination of `keys`. Missing values are left out.

    This is the one place where rows are weighted: by their column `weight`, if they have one that
    is not zero throughout, and otherwise all alike. The result has none, so units count alike.
    """
    measured = pl.col(value).cast(pl.Float64)
    mean = measured.mean()
    if WEIGHT in table.columns:
        weight = pl.col(WEIGHT).cast(pl.Float64).fill_null(0)
        mean = ((measured * weight).sum() / weight.sum()).fill_nan(mean)
    return (
        table.filter(measured.is_finite())
        .group_by(list(dict.fromkeys(keys)), maintain_order=True)
        .agg(mean)
    )


def group_means(
    table: pl.DataFrame,
    value: str,
    by: Sequence[str],
    unit: Sequence[str],
    bounds: tuple[float, float] = (-np.inf, np.inf),
) -> pl.DataFrame:
    """Return, for each group, `n` units, their `mean` and `sd`, and `low` and `high`.

    The last two bound Student's 95% interval of the mean, and are null for a single unit. The
    interval is cut off at `bounds`, the least and most that the value can be.
    """
    units, column = per_unit(table, value, [*by, *unit]), pl.col(value)
    summary = {"n": pl.len().cast(pl.Int64), "mean": column.mean(), "sd": column.std()}
    if by:
        groups = units.group_by(by, maintain_order=True).agg(**summary)
    else:
        groups = units.select(**summary).filter(pl.col("n") > 0)
    n = groups["n"].to_numpy()
    groups = _bounded(groups, "mean", groups["sd"].to_numpy() / np.sqrt(n), n - 1.0)
    return groups.with_columns(pl.col("low", "high").clip(*bounds))


def group_differences(
    table: pl.DataFrame, value: str, by: str, unit: Sequence[str], reference: object
) -> pl.DataFrame:
    """Return each other group's `difference` from the mean of `reference`, `low`, `high` and `p`.

    The interval and the p-value are Welch's, for each comparison on its own.
    """
    from scipy.special import stdtr

    means = group_means(table, value, [by], unit).with_columns(
        variance=pl.col("sd") ** 2 / pl.col("n")
    )
    base = means.filter(pl.col(by) == reference).drop(by)
    pairs = means.filter(pl.col(by) != reference).join(base, how="cross", suffix="_base")
    own, other, n, m = (
        pairs[name].cast(pl.Float64).to_numpy()
        for name in ("variance", "variance_base", "n", "n_base")
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        freedom = (own + other) ** 2 / (own**2 / (n - 1) + other**2 / (m - 1))
        pairs = pairs.select(by, difference=pl.col("mean") - pl.col("mean_base"))
        p = 2 * stdtr(freedom, -np.abs(pairs["difference"].to_numpy()) / np.sqrt(own + other))
    pairs = _bounded(pairs, "difference", np.sqrt(own + other), freedom)
    return pairs.with_columns(pl.Series("p", p, nan_to_null=True))


def holm(p: Floats, weights: Floats, level: float = 1 - LEVEL) -> Bools:
    """Return which of (N,) p-values are significant, by Holm's weighted step-down method.

    The chance of any false one is at most `level`, which the tests share by their `weights`.
    """
    order = np.argsort(p / weights, kind="stable")
    share = weights[order] / np.cumsum(weights[order][::-1])[::-1]
    significant = np.empty(len(p), np.bool_)
    significant[order] = np.logical_and.accumulate(p[order] <= level * share)
    return significant


def on_common_times(
    table: pl.DataFrame, time: str, value: str, series: Sequence[str], most: int = 120
) -> pl.DataFrame:
    """Return each series at times that all share, so that `group_means` can take `time` as a key.

    Plants are seldom photographed at the same moment. Values are interpolated between a series'
    own times, and never carried beyond its first or last. A series with more than `most` times is
    averaged over each step instead, so that a brief peak is neither missed nor stretched.
    """
    points = per_unit(table, value, [*series, time]).with_columns(pl.col(time).cast(pl.Float64))
    parts = points.sort(time).partition_by(series, maintain_order=True)
    if not parts:
        return points
    grid = np.unique(points[time].to_numpy())
    if len(grid) > (longest := min(max(map(len, parts)), most)):
        grid = np.linspace(grid[0], grid[-1], max(longest, 2))
    return pl.concat(
        part.select(series).head(1).join(_resampled(part, time, value, grid), how="cross")
        for part in parts
    )


def _resampled(part: pl.DataFrame, time: str, value: str, grid: Floats) -> pl.DataFrame:
    times, values = part[time].to_numpy(), part[value].to_numpy()
    step = np.searchsorted((grid[1:] + grid[:-1]) / 2, times)
    counts = np.bincount(step, minlength=len(grid))
    sampled = np.interp(grid, times, values)
    if len(times) > len(grid):
        means = np.bincount(step, values, len(grid)) / np.maximum(counts, 1)
        sampled = np.where(counts > 0, means, sampled)
    covered = slice(step[0], step[-1] + 1)  # to the nearest common time at either end
    return pl.DataFrame({time: grid[covered], value: sampled[covered]})


def _bounded(table: pl.DataFrame, centre: str, error: Floats, freedom: Floats) -> pl.DataFrame:
    from scipy.special import stdtrit

    half = pl.Series(error * stdtrit(freedom, (1 + LEVEL) / 2), nan_to_null=True)
    return table.with_columns(low=pl.col(centre) - half, high=pl.col(centre) + half)
