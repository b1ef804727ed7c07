"""One trait as the report shows it: its means by group, their tiles and their charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from phenomot.data.words import counted, decimals, number, plural
from phenomot.drawing.colours import GROUP_COLOURS
from phenomot.report import charts
from phenomot.report.design import UNGROUPED, Design
from phenomot.report.parts import PagePicture, Tile
from phenomot.traits import groups

Row = dict[str, Any]
_UNIT = ["unit"]
_MOST_TILES = 4

_MOST_THREADS = 200


@dataclass(frozen=True, eq=False)
class Measure:
    """One trait of one table, under the name that the reader sees."""

    design: Design
    table: str
    key: str
    label: str

    @property
    def is_share(self) -> bool:
        """Whether the tables hold it from 0 to 1. It is shown in percent."""
        return self.key.endswith("_share")

    @property
    def unit(self) -> str:
        """Its unit, or "" for a count."""
        unit = self.design.batch.unit(self.table, self.key)
        return "%" if self.is_share else unit.replace("1/", "per ")

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and most that it can be."""
        return -math.inf if "growth_rate" in self.key else 0, 100 if self.is_share else math.inf

    @property
    def titled(self) -> str:
        """Its label and unit."""
        return f"{self.label} ({self.unit})" if self.unit else self.label

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Its table, with the measure as `value`."""
        value = pl.col(self.key).cast(pl.Float64) * (100 if self.is_share else 1)
        return self.design.compared(self.table).with_columns(value=value)

    @cached_property
    def means(self) -> dict[str, Row]:
        """The `n`, `mean`, `low` and `high` of each group that has values, in their order."""
        table = groups.group_means(self.rows, "value", ["group"], _UNIT, self.bounds)
        by_name = table.rows_by_key("group", named=True, unique=True)
        return {name: by_name[name] for name in self.design.groups if name in by_name}

    @cached_property
    def differences(self) -> dict[str, Row]:
        """Each group's `difference` from the reference, with `low`, `high` and `p`."""
        named = self.rows.filter(pl.col("group") != UNGROUPED)
        table = groups.group_differences(named, "value", "group", _UNIT, self.design.groups[0])
        by_name = table.rows_by_key("group", named=True, unique=True)
        return {name: by_name[name] for name in self.design.groups if name in by_name}

    @cached_property
    def places(self) -> int:
        """The decimals with which all its values are written."""
        means = [abs(row["mean"]) for row in self.means.values()]
        exact = all(row["n"] == 1 for row in self.means.values())
        whole = exact and all(mean == round(mean) for mean in means)
        return 0 if whole or self.is_share else decimals(max(means, default=0))

    def text(self, value: float | None, unit: bool = False) -> str:
        """Write one of its values."""
        after = self.unit if self.is_share else f"\N{NO-BREAK SPACE}{self.unit}"
        return number(value, self.places) + (after if unit and self.unit else "")

    def span(self, row: Row) -> str:
        """Write an interval, or "" if there is none."""
        ends = (self.text(row[end]) for end in ("low", "high"))
        return "" if row["low"] == row["high"] else " to ".join(ends)


def measures(design: Design, table: str, labels: dict[str, str]) -> list[Measure]:
    """Return those of some traits that a table has values for."""
    keys = [key for key in labels if design.batch.has(table, key)]
    return [Measure(design, table, key, labels[key]) for key in keys]


def tiles_of(all_measures: Sequence[Measure]) -> list[Tile]:
    """Show the first few measures. Groups are not pooled: their table takes the tiles' place."""
    shown = []
    for measure in all_measures[:_MOST_TILES]:
        if (row := measure.means.get("")) is not None:
            detail = f"95%: {span}" if (span := measure.span(row)) else ""
            shown.append(Tile(measure.label, measure.text(row["mean"]), measure.unit, detail))
    return shown


def dot_chart(measure: Measure) -> list[PagePicture]:
    """Chart each replicate and each group's mean; or, without groups, how replicates spread."""
    design, units = measure.design, groups.per_unit(measure.rows, "value", ["group", "unit"])
    noun, names = design.noun, list(measure.means)
    if len(units) < (2 if design.by else 8):
        return []
    if not design.by:
        return [
            charts.chart(
                f"{measure.key}-spread",
                f"{measure.label}: how {plural(noun)} differ",
                f"Each of the {counted(len(units), noun)} counts once.",
                lambda axes: charts.histogram(
                    axes, units["value"], measure.titled, plural(noun).capitalize()
                ),
            )
        ]
    if len(names) > len(GROUP_COLOURS):
        names.sort(key=lambda name: -measure.means[name]["mean"])

    def draw(axes: Axes) -> None:
        values = [units.filter(pl.col("group") == name)["value"].to_numpy() for name in names]
        colours = [charts.colour_of(design.groups.index(n), len(design.groups)) for n in names]
        means = pl.DataFrame([measure.means[name] for name in names], infer_schema_length=None)
        charts.dots(axes, values, means.cast(pl.Float64), colours)
        charts.name_rows(axes, names, "groups")
        charts.frame(axes, measure.titled, "", zero="")

    caption = f"Each dot is one {noun}. Diamonds are means, and bars their 95% intervals."
    title, height = f"{measure.label} by {design.factor}", charts.rows_height(len(names))
    return [charts.chart(f"{measure.key}-by-group", title, caption, draw, height)]


def over_time(measure: Measure) -> list[PagePicture]:
    """Chart a trait of the timeline."""
    design, rows = measure.design, measure.rows.drop_nulls("time")
    rows = rows.filter(pl.col("group").is_in(design.groups))
    if design.within and "plant" not in rows:
        return []  # a frame's value is of all its arenas together, whatever their groups
    series = ["group", "unit", "sequence", *(["plant"] if "plant" in rows else [])]
    label, step = design.batch.time_axis
    common = groups.on_common_times(rows, "time", "value", series)
    if common["time"].n_unique() < 2:
        return []
    points = common.select("group", "unit", "value", x=pl.col("time") / step)
    more = ""
    if len(common) < 0.8 * rows["value"].count():
        more = " Each point is a mean over several frames."
    whole = "x" if design.batch.units.time == "frames" else ""
    return [_curve_chart(measure, points, "over time", label, whole, more)]


def over_rank(measure: Measure) -> list[PagePicture]:
    """Chart a trait of leaves against their order of emergence."""
    points = measure.rows.select("group", "unit", "value", x="rank")
    more = " The last leaves may still be growing, and not every plant has them."
    return [_curve_chart(measure, points, "by leaf rank", "Leaf, in order of emergence", "x", more)]


def _curve_chart(
    measure: Measure, points: pl.DataFrame, title: str, across: str, whole: str, more: str
) -> PagePicture:
    design, noun = measure.design, measure.design.noun
    noun = "recording" if noun == "arena" else noun  # a frame's value is of all its arenas
    units = groups.per_unit(points, "value", ["group", "unit", "x"]).sort("x", "unit")
    count = len(units.unique(["group", "unit"]))
    if len(design.groups) > len(GROUP_COLOURS):
        # Too many groups for a band each: their means take the place of the replicates.
        means = groups.per_unit(units, "value", ["group", "x"])
        units = means.with_columns(unit=pl.col("group"), group=pl.lit(""))
        caption = "Each thin line is a group's mean. The thick one is the mean of those, "
        caption += "with its 95% interval over groups shaded."
    elif count > len(design.groups):
        caption = (
            f"Thick lines are means, with their 95% intervals over {plural(noun)} shaded. "
            f"Thin lines are the {counted(count, noun)}."
        )
        if count > _MOST_THREADS:
            caption = caption.replace("are the", "are some of the")
    else:
        caption = f"One {noun}{' in each group' if count > 1 else ''}, so there is no interval."
    draw = partial(_draw_curves, measure, units, across, whole, "rank" in title)
    name = f"{measure.key}-{title.replace(' ', '-')}"
    return charts.chart(name, f"{measure.label} {title}", caption + more, draw)


def _draw_curves(
    measure: Measure, units: pl.DataFrame, across: str, whole: str, marked: bool, axes: Axes
) -> None:
    names = measure.design.groups if len(measure.design.groups) <= len(GROUP_COLOURS) else [""]
    means = groups.group_means(units, "value", ["group", "x"], ["unit"], measure.bounds).sort("x")
    each = units.partition_by("group", "unit")
    if len(each) > len(names):
        each = each[:: -(-len(each) // _MOST_THREADS)] if len(each) > _MOST_THREADS else each
        colours = [GROUP_COLOURS[names.index(one["group"][0])] for one in each]
        charts.threads(axes, [one.select("x", "value").to_numpy() for one in each], colours)
    lines = {}
    for i, name in enumerate(names):
        if len(own := means.filter(pl.col("group") == name)):
            lines[name] = charts.band(axes, own["x"], own, i, marked)
    if names != [""]:
        charts.legend(axes, list(lines.values()), list(lines))
    axes.margins(x=0.03 if marked else 0.005)
    if measure.key.endswith("count"):
        whole += "y"
    charts.frame(axes, across, measure.titled, whole)
    if measure.is_share:
        axes.set_ylim(0, 102)
