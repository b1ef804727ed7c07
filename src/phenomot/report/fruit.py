"""The answer for fruit: how many, how ripe, how large and where."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from phenomot.report import charts, comparisons
from phenomot.report.colours import GROUP_COLOURS
from phenomot.report.comparisons import measures
from phenomot.report.design import Design
from phenomot.report.parts import Cell, Picture, Section, Table, Tile
from phenomot.report.trait_tables import region_tables, trait_table
from phenomot.report.words import counted, listed, number, percent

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
    """Describe the count of one row, or compare rows."""
    batch = design.batch
    rows = batch.tables["sequences"]
    labels = {"count": "Fruit per row", "corrected_count": "Corrected count"}
    sizes = measures(design, "objects", {"width": "Mean width", "height": "Mean height"})
    main = [*measures(design, "sequences", labels), *sizes]
    colours = _class_colours(design)
    total = f"{counted(batch.count, 'fruit')} {'was' if batch.count == 1 else 'were'} counted"
    tiles = comparisons.tiles(main)
    if len(rows) == 1:
        row = rows.row(0, named=True)
        span = _span(row, "count")
        answer = [f"{total}, each once (90% interval {span})." if span else f"{total}, each once."]
        tiles[0] = Tile("Fruit counted", f"{batch.count:,}", "", f"90%: {span}" if span else "")
        if "corrected_count" in row:
            span = _span(row, "corrected_count")
            count = number(row["corrected_count"], 0)
            tiles[1] = Tile("Corrected count", count, "", f"90%: {span}" if span else "")
        pictures = _along_the_row(design, colours)
    else:
        answer = [*comparisons.verdict(main[0]), f"In all, {total} in {counted(len(rows), 'row')}."]
        pictures = [_counts(design, colours), *comparisons.dot_chart(main[0])]
    if sizes:
        caption = f"Each fruit counts once{', and all rows are pooled' if len(rows) > 1 else ''}."
        values, across = sizes[0].rows["value"].drop_nulls(), f"Width ({sizes[0].unit})"
        draw = partial(charts.histogram, values=values, across=across, up="Fruit")
        pictures.append(charts.chart("fruit-width", "Fruit width", caption, draw))
    tables = comparisons.group_tables(main) + _class_table(design, colours)
    if len(rows) > 1:
        labels = {"count": "Fruit", "hand_count": "By hand", "corrected_count": "Corrected"}
        note = ""
        if batch.has("sequences", "count_low"):
            note = "Below a count is its 90% interval, unless that is the count alone."
        tables += trait_table(design, "sequences", "Each row", labels, note=note)
    answer += [" ".join([*_ripeness(design, colours), _hidden(design)])]
    return Section("Fruit count", answer, [], tiles, pictures, tables + region_tables(design))


def _span(row: dict[str, float], key: str) -> str:
    if row.get(f"{key}_low") is None:
        return ""
    return f"{number(row[f'{key}_low'], 0)} to {number(row[f'{key}_high'], 0)}"


def _hidden(design: Design) -> str:
    rows = design.batch.tables["sequences"]
    if "correction_factor" not in rows:
        return "Fruit that the camera never saw is in neither the count nor its interval."
    factor = number(rows["correction_factor"].drop_nulls()[0], 2)
    total = number(float(rows["corrected_count"].sum()), 0)
    return (
        f"The rows counted by hand had {factor} fruit for each one that the camera counted. "
        f"Corrected by that, the count is {total}."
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


def _class_table(design: Design, colours: dict[str, str]) -> list[Table]:
    if len(colours) < 2:
        return []
    fruit, rows = _classed(design, colours), list[list[Cell]]()
    for group in design.groups:
        kinds = fruit.filter(pl.col("group") == group)["kind"]
        counts = [int((kinds == name).sum()) for name in colours]
        rows.append([group or "All fruit", *((f"{n:,}", percent(n, len(kinds))) for n in counts)])
    header = [design.factor.capitalize(), *colours]
    note = "Each fruit's class is the vote of its sightings."
    return [Table("Fruit by class", header, rows, note, folded=len(rows) > 12)]


def _counts(design: Design, colours: dict[str, str]) -> Picture:
    place = {name: i for i, name in enumerate(design.groups)}
    rows = design.table("sequences").sort(
        pl.col("group").replace_strict(place), maintain_order=True
    )
    names, fruit = rows["sequence"].to_list(), _classed(design, colours)
    tally = dict(fruit.group_by("sequence", "kind").len().rows_by_key(["sequence", "kind"]))

    def draw(axes: Axes) -> None:
        left, at, bars = np.zeros(len(names)), np.arange(len(names)), []
        for kind, colour in colours.items():
            counts = np.array([tally.get((name, kind), [(0,)])[0][0] for name in names])
            edge = 0.6 if len(names) <= 40 else 0
            bars.append(axes.barh(at, counts, 0.7 if edge else 1, left, fc=colour, ec="w", lw=edge))
            left = left + counts
        if "count_low" in rows:
            low, high = (rows[key].to_numpy() for key in ("count_low", "count_high"))
            axes.hlines(at, low, high, charts.INK, lw=1.3 if len(names) <= 40 else 0.4)
        if len(colours) > 1:
            charts.legend(axes, bars, list(colours))
        charts.name_rows(axes, names, "rows")
        charts.frame(axes, "Fruit", "", whole="x", zero="x")

    caption = "Each fruit is counted once."
    if "count_low" in rows:
        caption += " A black line is the count's 90% interval."
    height = charts.rows_height(len(names))
    return charts.chart("count-by-row", "Fruit in each row", caption, draw, height)


def _along_the_row(design: Design, colours: dict[str, str]) -> list[Picture]:
    if not design.batch.has("objects", "position"):
        return []
    fruit, unit = _classed(design, colours).drop_nulls("position"), design.batch.length_unit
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
