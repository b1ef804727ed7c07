"""The plots of a comparison."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from phenomot.formats.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tables = Mapping[str, pl.DataFrame]
_CLEAN = pl.col("condition") == "clean"
_MOST_SEQUENCES = 6  # whose identities are drawn: the longest ones


def write_plots(tables: Tables, folder: Path) -> None:
    """Write each plot for which the tables have something to show."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Names are the user's text, in which a dollar sign starts no formula.
    with rc_context({"text.parse_math": False, "font.size": 9}):
        for name, draw in _PLOTS.items():
            figure = Figure(layout="constrained")
            draw(figure, tables)
            if figure.axes:
                with replacing(folder / name) as draft:
                    figure.savefig(draft, dpi=130)


def _grid(figure: "Figure", table: pl.DataFrame, across: str, value: str, title: str) -> None:
    """Draw one value from 0 to 100 for each method and each kind of `across`."""
    if table.is_empty():
        return
    wide = table.rename({"method": ""}).pivot(
        across, index="", values=value, aggregate_function="mean"
    )
    values, labels = wide.drop("").to_numpy(), wide[""].to_list()
    longest = max(map(len, labels))
    figure.set_size_inches(3 + longest / 14 + 0.55 * values.shape[1], 1.8 + 0.3 * len(values))
    axes = figure.subplots()
    axes.imshow(values, cmap="YlGnBu", vmin=0, vmax=100, aspect="auto")
    axes.set_xticks(range(values.shape[1]), wide.columns[1:], rotation=40, ha="right")
    axes.set_yticks(range(len(values)), labels)
    figure.suptitle(title)
    for row, column in np.argwhere(np.isfinite(values)):
        colour = "white" if values[row, column] > 55 else "black"
        axes.text(column, row, f"{values[row, column]:.1f}", ha="center", va="center", color=colour)


def _scores(figure: "Figure", tables: Tables) -> None:
    _grid(figure, tables["summary"].filter(_CLEAN), "suite", "HOTA", "HOTA")


def _perturbations(figure: "Figure", tables: Tables) -> None:
    if tables["summary"]["condition"].n_unique() > 1:
        # A mean over fewer suites would not compare with the others.
        everywhere = pl.len().over("condition", "method") == pl.col("suite").n_unique()
        _grid(
            figure,
            tables["summary"].filter(everywhere),
            "condition",
            "HOTA",
            "HOTA, mean over suites",
        )


def _strata(figure: "Figure", tables: Tables) -> None:
    if tables["difficulty"]["sequence"].n_unique() > 2:
        table = tables["strata"].with_columns(name=pl.format("{}: {}", "factor", "stratum"))
        _grid(figure, table, "name", "HOTA", "HOTA by difficulty, mean over sequences")


def _cost_shares(figure: "Figure", tables: Tables) -> None:
    _grid(figure, tables["cost_shares"], "term", "share", "Share of a match's cost, in percent")


def _differences(figure: "Figure", tables: Tables) -> None:
    tests = tables["tests"].filter(_CLEAN, pl.col("score") == "HOTA")
    if tests.is_empty():
        return
    figure.set_size_inches(8, 1.4 + 0.3 * len(tests))
    axes, places = figure.subplots(), np.arange(len(tests))
    axes.axvline(0, color="grey", linewidth=0.8)
    axes.hlines(places, tests["low"], tests["high"])
    axes.plot(tests["median_difference"], places, "o")
    rows = tests.select("method", "p_bonferroni").rows()
    axes.set_yticks(places, [f"{method} (corrected p {p:.2g})" for method, p in rows])
    axes.set_ylim(len(tests) - 0.5, -0.5)
    axes.set_xlabel("Median over sequences, with its 95% bootstrap interval")
    figure.suptitle(f"HOTA less that of {tests['baseline'][0]}")


def _identities(figure: "Figure", tables: Tables) -> None:
    table = tables["identities"]
    lengths = table.group_by("sequence", maintain_order=True).len()
    shown = lengths.sort("len", descending=True, maintain_order=True)["sequence"][:_MOST_SEQUENCES]
    methods = table["method"].unique(maintain_order=True).to_list()
    figure.set_size_inches(11, max(0.6 + 2 * len(shown), 0.2 * len(methods)))
    lines = {}
    for pair, name in zip(figure.subplots(len(shown), 2, squeeze=False), shown, strict=True):
        for (method,), curve in table.filter(sequence=name).group_by("method", maintain_order=True):
            k = methods.index(method) - 1  # the truth comes first
            style: dict[str, Any] = {
                "color": f"C{k % 10}",
                "linestyle": ("-", "--", ":")[k // 10 % 3],
            }
            style = {"color": "black", "linewidth": 2} if k < 0 else style | {"linewidth": 1}
            for axes, kind in zip(pair, ("active", "cumulative"), strict=True):
                (lines[method],) = axes.plot(curve["frame"], curve[kind], **style)
                axes.set(title=f"{name}: {kind} identities", xlabel="Frame")
    figure.legend(lines.values(), lines, loc="outside right upper")


_PLOTS: dict[str, Callable[["Figure", Tables], None]] = {
    "scores.png": _scores,
    "differences.png": _differences,
    "perturbations.png": _perturbations,
    "strata.png": _strata,
    "identities.png": _identities,
    "cost_shares.png": _cost_shares,
}
FILES = tuple(_PLOTS)
