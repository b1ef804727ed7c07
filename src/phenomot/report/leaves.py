"""The answer for leaves: how plants grew."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from phenomot.data.words import counted, duration, listed, number
from phenomot.drawing.colours import GROUP_COLOURS
from phenomot.report import charts
from phenomot.report.batches import Batch, by_trait
from phenomot.report.comparisons import GroupComparison
from phenomot.report.design import Design
from phenomot.report.measures import dot_chart, measures, over_rank, over_time, tiles_of
from phenomot.report.parts import PagePicture, Section
from phenomot.report.trait_tables import region_tables, trait_table

_MOST_LEAVES = 30  # that are named in one chart


def section(design: Design) -> Section:
    """Describe one plant leaf by leaf, and several by group."""
    batch = design.batch
    area = "leaf area" if batch.units.masks else "leaf box area"
    whole = "leaf area" if _is_of_pixels(batch) else area
    labels = {
        "total_area": f"Final {whole}",
        "leaf_count": "Leaves in all",
        "leaf_interval": "Time between new leaves",
        "relative_growth_rate": "Relative growth rate",
        "growth_rate": "Growth rate",
    }
    main = measures(design, "plants", labels)
    comparison = GroupComparison(design, main[:1], main[1:])
    timeline = {"total_area": f"{whole.capitalize()} per plant", "leaf_count": "Leaves present"}
    pictures = [one for m in measures(design, "timeline", timeline) for one in over_time(m)]
    leaf = {
        "rank": "Leaf",
        "track": "Track",
        "emergence_date": "Emerged",
        "emergence": "Emerged after",
        "lifespan": "Lifespan",
        "still_present": "There at the end",
        "max_area": f"Largest {area.removeprefix('leaf ')}",
        "relative_growth_rate": "Relative growth rate",
        "yellowing": "Yellow after",
    }
    tables = comparison.tables(main)
    if len(batch.tables["plants"]) == 1:
        if pictures:  # there is more than one frame
            pictures[1:1] = _growth_of_leaves(batch, area)
            pictures += _lives(batch)
        note = "A leaf that was there in the first frame has no emergence and no lifespan."
        rows = design.table("objects").sort("rank")
        tables += trait_table(design, "objects", "Each leaf", leaf, rows=rows, note=note)
    else:
        pictures[1:1] = dot_chart(main[0])
        for measure in measures(design, "objects", {"max_area": f"Largest {area}"}):
            pictures += over_rank(measure)
        for measure in (m for m in main if design.by and m.key == "relative_growth_rate"):
            pictures += dot_chart(measure)
        tables += trait_table(design, "plants", "Each plant", labels)
    answer = [*comparison.answer(), *_one_plant(batch, whole)]
    tiles = tiles_of(main)
    notes, tables = comparison.notes() + _notes(batch), tables + region_tables(design)
    return Section("Leaf growth", answer, notes, tiles, pictures, tables, comparison.claims)


def _is_of_pixels(batch: Batch) -> bool:
    """Return whether plants' areas are no sums of boxes. Photos give them even without masks."""
    column = batch.about.get(("plants", "total_area"))
    return column is not None and "box" not in column.name


def _one_plant(batch: Batch, area: str) -> list[str]:
    plants, unit = batch.tables["plants"], batch.units.time
    if len(plants) > 1:
        return []
    plant, series = plants.row(0, named=True), batch.tables["sequences"].row(0, named=True)
    timed = unit == "days" and series["duration"]
    span = duration(series["duration"] * 86_400) if timed else counted(series["frames"], "frame")
    lead = f"In {span} the plant had {counted(plant['leaf_count'], 'leaf')}"
    if "total_area" in plant:
        lead += f", and ended with a {area} of {number(plant['total_area'])} {batch.units.length}²"
    if "leaf_interval" not in plant:
        return [f"{lead}."]
    new, pace = counted(plant["emerged_leaves"], "leaf"), number(plant["leaf_interval"])
    return [f"{lead}.", f"{new} emerged during the series, one every {pace} {unit}."]


def _notes(batch: Batch) -> list[str]:
    notes = []
    if not batch.units.masks and batch.has("plants", "total_area"):
        whose = "single leaves' " if _is_of_pixels(batch) else ""
        notes.append(
            f"There are no masks, so {whose}areas are those of the leaves' boxes. A box is larger "
            "than its leaf, by a share that depends on the leaf's angle."
            + (" Plants' areas are from the photos." if whose else "")
        )
        sized = set(batch.tables["plants"].drop_nulls("total_area")["sequence"])
        if unlike := [name for name in batch.measured if name not in sized]:
            notes.append(
                "Areas from photos are never pooled with sums of boxes. These have the other kind, "
                f"and are in no mean of area: {listed(unlike)}."
            )
    return notes + _gaps(batch.tables["timeline"])


def _gaps(timeline: pl.DataFrame) -> list[str]:
    """Say what makes some plants' last measures unlike the others'."""
    count = pl.col("leaf_count")
    plants = timeline.group_by("sequence", "plant").agg(
        empty=count.max() == 0,
        gone=(count.max() > 0) & (count.last() == 0),
        fewer=(count.last() > 0) & (count.last() < count.shift().last()),
    )
    texts = {
        "empty": "Pots in which no leaf was found: {}. They are a zero in counts, and are left "
        "out of sizes and rates unless the plant as a whole was seen.",
        "gone": "Plants that vanish before their series ends: {}.",
        "fewer": "Plants with fewer leaves in the last frame than in the one before: {}. A leaf "
        "that was missed there is not in the final area, unless that is from the photos.",
    }
    return [
        text.format(f"{plants[key].sum()} of {len(plants)}")
        for key, text in texts.items()
        if plants[key].any()
    ]


def _growth_of_leaves(batch: Batch, area: str) -> list[PagePicture]:
    if not batch.has("objects", "max_area"):
        return []
    rows = by_trait(batch.results[0].table("observations")).drop_nulls("area")
    leaves = rows.sort("rank", "time").partition_by("rank")

    def draw(axes: Axes) -> None:
        for i, leaf in enumerate(leaves):
            colour = GROUP_COLOURS[i % len(GROUP_COLOURS)]
            time, size, used = (leaf[key].to_numpy() for key in ("time", "area", "in_fit"))
            low, fit, high = (leaf[f"fitted_area{end}"].to_numpy() for end in ("_low", "", "_high"))
            axes.plot(time[used], size[used], "o", ms=2.4, color=colour, mew=0)
            axes.plot(time[~used], size[~used], "o", ms=2.8, mfc="none", mec=colour, mew=0.5)
            axes.plot(time, fit, color=colour, lw=1.1)
            limits = axes.dataLim.frozen()
            axes.fill_between(time, low, high, color=colour, alpha=0.14, linewidth=0)
            axes.dataLim.set(limits)
            ends.append((time[-1], size[-1] if np.isnan(fit[-1]) else fit[-1], i, leaf["rank"][0]))
        charts.frame(axes, batch.time_axis[0], f"{area.capitalize()} ({batch.units.length}²)")
        if len(leaves) <= _MOST_LEAVES:
            _name_ends(axes, ends)

    ends: list[tuple[float, float, int, int]] = []
    caption = (
        "Leaves are numbered by emergence. Lines are logistic fits with their 95% bands. Open "
        "circles were partly covered, and are left out of the fits."
    )
    return [charts.chart("leaf-curves", "Growth of each leaf", caption, draw)]


def _name_ends(axes: Axes, ends: list[tuple[float, float, int, int]]) -> None:
    """Write each leaf's rank at the end of its curve, moved up where it would hide another's."""
    across, up = 0.05 * float(np.ptp(axes.get_xlim())), 0.05 * axes.get_ylim()[1]
    taken: list[tuple[float, float]] = []
    for x, y, i, rank in sorted(ends, key=lambda end: end[1]):
        height = max([y, *(other + up for at, other in taken if abs(at - x) < across)])
        taken.append((x, height))
        colour = GROUP_COLOURS[i % len(GROUP_COLOURS)]
        axes.text(
            x + across / 4, height, str(rank), color=colour, va="center", weight="bold", size=8
        )


def _lives(batch: Batch) -> list[PagePicture]:
    leaves = batch.tables["objects"].sort("rank")

    def draw(axes: Axes) -> None:
        rows, start, end = np.arange(len(leaves)), leaves["first_seen"], leaves["last_seen"]
        green, yellow = GROUP_COLOURS[2], GROUP_COLOURS[4]
        axes.barh(rows, end - start, 0.5, start, color=green, edgecolor=green, linewidth=0.5)
        if "yellowing" in leaves:
            turned = leaves["yellowing"].to_numpy()
            axes.barh(rows, end.to_numpy() - turned, 0.5, turned, color=yellow, hatch="///", lw=0)
        for mark, at, shown in (
            ("o", start, start > 0),
            (">", end, leaves["still_present"]),
        ):
            axes.plot(at.filter(shown), rows[shown.to_numpy()], mark, ms=5, color=charts.INK)
        charts.name_rows(axes, [f"Leaf {rank}" for rank in leaves["rank"]], "leaves")
        axes.use_sticky_edges = False
        charts.frame(axes, batch.time_axis[0], "", zero="")

    caption = "A dot marks emergence, and an arrowhead a leaf that was still there at the end."
    if "yellowing" in leaves:
        caption += " From where a bar is hatched, the leaf was mostly yellow."
    height = charts.rows_height(len(leaves))
    return [charts.chart("leaf-lives", "When each leaf was seen", caption, draw, height)]
