"""The answer for fruit: how many, how ripe, how large and where."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from phenomot import traits
from phenomot.data.words import counted, listed, number, percent
from phenomot.drawing.colours import GROUP_COLOURS
from phenomot.report import charts
from phenomot.report.comparisons import GroupComparison
from phenomot.report.design import Design
from phenomot.report.measures import dot_chart, measures, tiles_of
from phenomot.report.parts import PagePicture, Section, Tile
from phenomot.report.trait_tables import class_table, region_tables, trait_table

_OTHER = "other or none"
# A class called red must not be drawn in blue. These are the nearest Okabe-Ito colours.
_NAMED = {
    "red": "#d55e00",
    "green": "#009e73",
    "yellow": "#f0e442",
    "orange": "#e69f00",
    "blue": "#0072b2",
    "purple": "#cc79a7",
    "black": "#222222",
    "ripe": "#d55e00",
    "unripe": "#009e73",
}


def section(design: Design) -> Section:
    """Describe the count of one row, or compare rows.

    A class may be flowers, so several classes make one total only if they were chosen to count.
    """
    by_class = class_table(design, "Count by class")
    chosen = design.batch.has("objects", "counted")
    design = _counted_only(design) if chosen else design
    colours = _class_colours(design)
    classes = [name for name in colours if name != _OTHER]
    if apart := len(classes) > 1 and not chosen:
        design, counts, widths = _by_class(design, classes)
    else:
        counts, widths = (
            {"count": "Fruit per row"},
            {"width": "Mean width", "height": "Mean height"},
        )
    rows = design.batch.tables["sequences"]
    main = measures(design, "sequences", counts | {"corrected_count": "Corrected count"})
    sizes = measures(design, "objects", widths)
    comparison = GroupComparison(design, main[: len(counts)], [*main[len(counts) :], *sizes])
    tiles = tiles_of([*main, *sizes])
    total = _class_totals(rows, classes) if apart else _total(rows)
    if len(rows) == 1:
        row, answer = rows.row(0, named=True), [total]
        labels = (counts if apart else {"count": "Fruit counted"}) | {
            "corrected_count": "Corrected count"
        }
        tiles = [_tile(row, key, label) for key, label in labels.items() if key in row]
        tiles += tiles_of(sizes)
        pictures = _along_the_row(design, colours)
    else:
        verdicts = comparison.answer()
        answer = [total, *verdicts] if apart else [*verdicts, total]
        pictures = [_counts(design, colours, with_interval=not apart)]
        pictures += [chart for one in main[: len(counts)] for chart in dot_chart(one)]
    if sizes:
        caption = f"Each fruit counts once{', and all rows are pooled' if len(rows) > 1 else ''}."
        values, across = sizes[0].rows["value"].drop_nulls(), f"Width ({sizes[0].unit})"
        draw = partial(charts.histogram, values=values, across=across, up="Fruit")
        title = sizes[0].label if apart else "Fruit width"
        pictures.append(charts.chart("fruit-width", title, caption, draw))
    tables = comparison.tables([*main, *sizes]) + by_class
    if len(rows) > 1:
        labels = counts if apart else {"count": "Fruit"}
        labels = labels | {"hand_count": "By hand", "corrected_count": "Corrected"}
        note = ""
        if "count_low" in rows:
            note = "Below a count is its 90% interval, unless that is the count alone."
        tables += trait_table(design, "sequences", "Each row", labels, note=note)
    if apart:
        shares = ["To count some classes together, name them with --classes."]
    else:
        shares = _ripeness(design, colours) or [
            f"Only {one} is counted." for one in classes if chosen
        ]
    answer += [" ".join([*shares, _hidden(design, apart)])]
    notes, tables = comparison.notes(), tables + region_tables(design)
    return Section("Fruit count", answer, notes, tiles, pictures, tables, comparison.claims)


def _counted_only(design: Design) -> Design:
    objects = design.batch.tables["objects"].filter(pl.col("counted").fill_null(True))
    tables = design.batch.tables | {"objects": objects}
    return replace(design, batch=replace(design.batch, tables=tables))


def _by_class(design: Design, classes: list[str]) -> tuple[Design, dict[str, str], dict[str, str]]:
    """Return a design in which each class's count and width are traits, and their labels."""
    batch, counts, widths = design.batch, {}, {}
    rows, objects, about = batch.tables["sequences"], batch.tables["objects"], dict(batch.about)
    ends = [end for end in ("", "_low", "_high") if batch.has("classes", f"count{end}")]
    for i, name in enumerate(classes):
        count, width, own = f"class{i}_count", f"class{i}_width", pl.col("class") == name
        columns = {f"{count}{end}": f"count{end}" for end in ends}
        found = batch.tables["classes"].filter(own).select("sequence", **columns)
        rows = rows.join(found, "sequence", "left", maintain_order="left")
        rows = rows.with_columns(pl.col(*columns).fill_null(0))
        counts[count], about["sequences", count] = f"Count of {name}", about["sequences", "count"]
        if "width" in objects and objects.filter(own)["width"].count():
            objects = objects.with_columns(pl.when(own).then("width").alias(width))
            widths[width], about["objects", width] = f"Width of {name}", about["objects", "width"]
    tables = batch.tables | {"sequences": rows, "objects": objects}
    return replace(design, batch=replace(batch, tables=tables, about=about)), counts, widths


def _total(rows: pl.DataFrame) -> str:
    count = int(rows["count"].sum())
    total = f"{counted(count, 'fruit')} {'was' if count == 1 else 'were'} counted"
    if len(rows) > 1:
        return f"In all, {total} in {counted(len(rows), 'row')}."
    span = _span(rows.row(0, named=True), "count")
    return f"{total}, each once (90% interval {span})." if span else f"{total}, each once."


def _class_totals(rows: pl.DataFrame, classes: list[str]) -> str:
    parts, rest = [], int(rows["count"].sum())
    for i, name in enumerate(classes):
        count = int(rows[f"class{i}_count"].sum())
        span = _span(rows.row(0, named=True), f"class{i}_count") if len(rows) == 1 else ""
        name = f"of class {name}" if name.isdigit() else name
        parts.append(f"{count:,} {name}" + (f" (90% interval {span})" if span else ""))
        rest -= count
    parts += [f"{rest:,} of another class or none"] if rest else []
    where = f" in {counted(len(rows), 'row')}" if len(rows) > 1 else ""
    return f"The count by class{where} is {listed(parts, len(parts))}."


def _tile(row: dict[str, float], key: str, label: str) -> Tile:
    span = _span(row, key)
    return Tile(label, number(row[key], 0), "", f"90%: {span}" if span else "")


def _span(row: dict[str, float], key: str) -> str:
    by_hand = key == "corrected_count" and row.get("hand_count") is not None
    if by_hand or row.get(f"{key}_low") is None:
        return ""
    return f"{number(row[f'{key}_low'], 0)} to {number(row[f'{key}_high'], 0)}"


def _hidden(design: Design, apart: bool) -> str:
    rows = design.batch.tables["sequences"]
    if "corrected_count" not in rows:
        return "Fruit that the camera never saw is in neither the count nor its interval."
    usable = rows.drop_nulls("corrected_count")
    total, reach = traits.corrected_total(usable, design.batch.every)
    what = "the count of all classes together" if apart else "the count"
    what += f" of {counted(len(usable), 'row')}" if len(usable) < len(rows) else ""
    if "hand_count" in usable and not usable["hand_count"].has_nulls():
        return f"By hand, {what} is {number(total, 0)}."
    span = "one row counted by hand gives no interval"
    if np.isfinite(reach):
        span = f"90% interval {number(max(total - reach, 0), 0)} to {number(total + reach, 0)}"
    factor = number(rows["correction_factor"].drop_nulls()[0], 2)
    return (
        f"The rows counted by hand had {factor} fruit for each one that the camera counted. With "
        f"the others corrected by that, {what} is {number(total, 0)} ({span})."
    )


def _class_colours(design: Design) -> dict[str, str]:
    """Return the colour of each class, commonest first. Rare ones are drawn as one."""
    if not design.batch.has("objects", "class"):
        return {_OTHER: GROUP_COLOURS[0]}
    classes = design.batch.tables["objects"]["class"]
    counts = classes.drop_nulls().value_counts().sort("count", "class", descending=[True, False])
    names = counts["class"].to_list()[: len(GROUP_COLOURS) - 1]
    free, colours = list(dict.fromkeys([*GROUP_COLOURS, *_NAMED.values()])), {}
    for name in sorted(names, key=lambda name: name.casefold() not in _NAMED):
        wanted = _NAMED.get(name.casefold(), "")
        colours[name] = free.pop(free.index(wanted) if wanted in free else 0)
    rest = {} if classes.is_in(names).fill_null(False).all() else {_OTHER: charts.GREY}
    return {name: colours[name] for name in names} | rest


def _classed(design: Design, colours: dict[str, str]) -> pl.DataFrame:
    fruit = design.table("objects")
    own = pl.col("class") if "class" in fruit else pl.lit(_OTHER)
    return fruit.with_columns(
        kind=pl.when(own.is_in(list(colours))).then(own).otherwise(pl.lit(_OTHER))
    )


def _ripeness(design: Design, colours: dict[str, str]) -> list[str]:
    if len(colours) < 2:
        return []
    kinds = _classed(design, colours)["kind"]
    shares = [f"{percent(int((kinds == name).sum()), len(kinds))} {name}" for name in colours]
    return [f"By class, the fruit is {listed(shares, len(shares))}."]


def _counts(design: Design, colours: dict[str, str], with_interval: bool) -> PagePicture:
    place = {name: i for i, name in enumerate(design.groups)}
    rows = design.table("sequences").sort(
        pl.col("group").replace_strict(place), maintain_order=True
    )
    names, fruit = rows["sequence"].to_list(), _classed(design, colours)
    with_interval = with_interval and "count_low" in rows
    tally = dict(fruit.group_by("sequence", "kind").len().rows_by_key(["sequence", "kind"]))

    def draw(axes: Axes) -> None:
        left, at, bars = np.zeros(len(names)), np.arange(len(names)), []
        for kind, colour in colours.items():
            counts = np.array([tally.get((name, kind), [(0,)])[0][0] for name in names])
            edge = 0.6 if len(names) <= 40 else 0
            bars.append(axes.barh(at, counts, 0.7 if edge else 1, left, fc=colour, ec="w", lw=edge))
            left = left + counts
        if with_interval:
            low, high = (rows[key].to_numpy() for key in ("count_low", "count_high"))
            axes.hlines(at, low, high, charts.INK, lw=1.3 if len(names) <= 40 else 0.4)
        if len(colours) > 1:
            charts.legend(axes, bars, list(colours))
        charts.name_rows(axes, names, "rows")
        charts.frame(axes, "Fruit", "", whole="x", zero="x")

    caption = "Each fruit is counted once."
    if with_interval:
        caption += " A black line is the count's 90% interval."
    height = charts.rows_height(len(names))
    return charts.chart("count-by-row", "Fruit in each row", caption, draw, height)


def _along_the_row(design: Design, colours: dict[str, str]) -> list[PagePicture]:
    if not design.batch.has("objects", "position"):
        return []
    fruit, unit = _classed(design, colours).drop_nulls("position"), design.batch.units.length
    unit, step = ("m", 1000) if unit == "mm" else (unit, 1)

    def draw(axes: Axes) -> None:
        places = [fruit.filter(pl.col("kind") == name)["position"] / step for name in colours]
        edges = np.histogram_bin_edges(
            fruit["position"] / step, int(np.clip(len(fruit) / 3, 3, 20))
        )
        bars, below = [], np.zeros(len(edges) - 1)
        for own, colour in zip(places, colours.values(), strict=True):
            counts = np.histogram(own, edges)[0]
            left, width = edges[:-1], np.diff(edges)
            bars.append(axes.bar(left, counts, width, below, align="edge", fc=colour, ec="w"))
            below = below + counts
        if len(colours) > 1:
            charts.legend(axes, bars, list(colours))
        charts.frame(axes, f"Position along the row ({unit})", "Fruit", whole="y")

    caption = "Positions count from where the camera started."
    return [charts.chart("along-the-row", "Fruit along the row", caption, draw)]
