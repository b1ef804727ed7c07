"""Charts of a measure against time, or against leaf rank, by group."""

from functools import partial

import polars as pl
from matplotlib.axes import Axes

from phenomot.report import charts
from phenomot.report.colours import GROUP_COLOURS
from phenomot.report.comparing import Measure
from phenomot.report.parts import Picture
from phenomot.report.words import counted, plural
from phenomot.traits import groups

_MOST_THREADS = 200


def over_time(measure: Measure) -> list[Picture]:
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
    whole = "x" if design.batch.time_unit == "frames" else ""
    return [_chart(measure, points, "over time", label, whole, more)]


def over_rank(measure: Measure) -> list[Picture]:
    """Chart a trait of leaves against their order of emergence."""
    points = measure.rows.select("group", "unit", "value", x="rank")
    more = " The last leaves may still be growing, and not every plant has them."
    return [_chart(measure, points, "by leaf rank", "Leaf, in order of emergence", "x", more)]


def _chart(
    measure: Measure, points: pl.DataFrame, title: str, across: str, whole: str, more: str
) -> Picture:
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
        caption = f"One {noun}{' in each group' * (count > 1)}, so there is no interval."
    draw = partial(_draw, measure, units, across, whole, "rank" in title)
    name = f"{measure.key}-{title.replace(' ', '-')}"
    return charts.chart(name, f"{measure.label} {title}", caption + more, draw)


def _draw(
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
    charts.frame(axes, across, measure.titled, whole + "y" * measure.key.endswith("count"))
    if measure.is_share:
        axes.set_ylim(0, 102)
