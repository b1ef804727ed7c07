"""Brings replicates of unequal length to the time that they share, before they are compared.

A plant that was photographed a day longer is larger, and an animal that was filmed longer has
settled down. Plants are interpolated along their own curves; recordings are cut and measured again.
"""

import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from phenomot.data.arrays import Floats
from phenomot.data.words import duration, listed, number
from phenomot.errors import PhenomotWarning
from phenomot.experiment import Result
from phenomot.experiment.measuring import PIXELS, measure
from phenomot.report.design import UNGROUPED, Design
from phenomot.traits import GROWING
from phenomot.units import SECONDS

_PLANT = ("sequence", "plant")
_STUB = 0.5  # of its group's usual length, under which a series does not set the common time
_SPARED = 0.2  # share of a group that may be left out, rather than cut all the others short
_NEARLY = 0.9  # of the common time, from which a series shortens it rather than be left out
_MISSED_STEPS = 2.5  # by so many photos' time, series may start apart and be of one calendar
_SAME = 1e-6  # times this close, relative to the whole, are one
#: The traits of a plant's last sighting, and their columns in the timeline.
_AT_END = {
    "leaf_count": "cumulative_count",
    **{key: key for key in ("diameter", "compactness", "hull_area", "greenness")},
}
_DAY = SECONDS["days"]


def at_common_times(design: Design) -> Design:
    """Return a design whose compared tables cover the same time in every replicate."""
    batch = design.batch
    if not batch.count or batch.subject == "fruit":
        return design
    return _plants(design) if batch.subject in GROWING else _recordings(design)


def _common_end(series: pl.DataFrame) -> float:
    """Return the latest time that nearly all of each group reach, from their `group` and `end`."""
    end = pl.col("end")
    named = series.filter(pl.col("group") != UNGROUPED)
    whole = (named if len(named) else series).filter(end >= _STUB * end.median().over("group"))
    reached = whole.group_by("group").agg(end.quantile(_SPARED, "lower"))["end"].to_numpy().min()
    return float(whole.filter(end >= _NEARLY * reached)["end"].to_numpy().min())


def _plants(design: Design) -> Design:
    batch = design.batch
    if not batch.has("timeline", "time") or len(batch.tables["plants"]) < 2:
        return design
    offsets, by_date = _offsets(design)
    shift = pl.col("sequence").replace_strict(offsets, default=0.0)
    seen = pl.col("total_area" if batch.has("timeline", "total_area") else "visible_count") > 0
    timeline = design.table("timeline").drop_nulls("time").with_columns(pl.col("time") + shift)
    # After its last sighting, as in a dark photo, nothing is known of a plant.
    timeline = timeline.filter(pl.col("time") <= pl.col("time").filter(seen).max().over(_PLANT))
    series = timeline.group_by(_PLANT, maintain_order=True).agg(
        pl.first("group"), start=pl.min("time"), end=pl.max("time"), photos=pl.len()
    )
    if not len(series):
        return design
    starts, ends = series["start"].to_numpy(), series["end"].to_numpy()
    slack = _SAME * ends.max()
    if max(np.ptp(starts), np.ptp(ends)) <= slack:
        return design
    end = _common_end(series)
    start = min(starts.max(), end)
    photos = np.median(
        series["photos"].to_numpy() * (end - start) / np.maximum(ends - starts, slack)
    )
    grid = np.linspace(start, end, max(round(photos), 2))
    objects = batch.tables["objects"]
    events = [key for key in ("emergence", "germination") if key in objects]
    objects = objects.with_columns(pl.col(key) + shift for key in events)
    reaching = timeline.filter(pl.max("time").over(_PLANT) >= end - slack)
    values = [
        dict(zip(_PLANT, key, strict=True)) | _plant_at(own, grid)
        for key, own in reaching.partition_by(_PLANT, as_dict=True).items()
    ]
    common = pl.DataFrame(values).fill_nan(None)
    common = common.join(_events(objects, start, end), _PLANT, "left")
    plants = batch.tables["plants"]
    renewed = [key for key in common.columns if key in plants and key not in _PLANT]
    bare = plants.join(series, _PLANT, "anti")  # an empty pot is the same at any time
    kept = plants.drop(renewed).join(
        common.select(*_PLANT, *renewed), _PLANT, maintain_order="left"
    )

    since = "the first photo of the experiment, by date" if by_date else "each series' first photo"
    notes = [
        f"The plants were last seen from {number(ends.min())} to {number(ends.max())} "
        f"{batch.units.time} after {since}. Means and differences are of sizes at {number(end)} "
        f"{batch.units.time}, and of rates up to then. Each plant's row has its own."
    ]
    short = series.filter(pl.col("end") < end - slack).select(pl.format("{} in {}", *_PLANT[::-1]))
    if len(short):
        names = listed(short.to_series().to_list())
        notes.append(f"Plants that were not seen for that long are in no mean: {names}.")
    table = pl.concat([kept, bare], how="diagonal_relaxed")
    return replace(design, common={"plants": table}, notes=[*design.notes, *notes])


def _offsets(design: Design) -> tuple[dict[str, float], bool]:
    """Return how late each series starts, and whether that goes by dates.

    Series that start within a photo or two of each other were taken side by side, so their dates
    hold. Others may have been sown apart, and each counts from its own start.
    """
    batch, timeline = design.batch, design.batch.tables["timeline"]
    if "date" in timeline and not timeline["date"].has_nulls():
        dates = timeline.group_by("sequence").agg(pl.min("date"))
        late = (dates["date"] - dates["date"].min()).dt.total_seconds().to_numpy() / _DAY
        steps = timeline.select(pl.col("time").diff().over(_PLANT)).to_series().drop_nulls()
        if len(steps) and 0 < late.max() <= max(_MISSED_STEPS * np.median(steps.to_numpy()), 1):
            return dict(zip(dates["sequence"], late.tolist(), strict=True)), True
    return {result.name: _unseen_start(result) for result in batch.results}, False


def _unseen_start(result: Result) -> float:
    """Return the time that dark or damaged first photos have taken off the start of a series."""
    notes = result.record["found"].get(PIXELS, {})
    if not (lost := [*notes.get("unseen_frames", ()), *notes.get("skipped_frames", ())]):
        return 0.0
    clock = result.tracks().clock
    if (missed := max(int(clock.frames[0]) - min(lost), 0)) == 0 or len(clock) < 2:
        return 0.0
    if clock.seconds is None:
        return float(missed)
    return missed * float(np.median(np.diff(clock.seconds) / np.diff(clock.frames))) / _DAY


def _plant_at(timeline: pl.DataFrame, grid: Floats) -> dict[str, float]:
    """Return one plant's traits at the last of some times, and its rates over all of them."""
    values = {}
    for key, column in _AT_END.items():
        known = timeline.drop_nulls(column) if column in timeline else timeline.clear()
        values[key] = np.interp(grid[-1], known["time"], known[column]) if len(known) else np.nan
    values |= dict.fromkeys(("total_area", "growth_rate", "relative_growth_rate"), np.nan)
    if "total_area" not in timeline:
        return values
    known = timeline.filter(pl.col("total_area") > 0)
    if not len(times := grid[grid >= known["time"][0] * (1 - _SAME)]):
        return values  # it came up later
    level = np.interp(times, known["time"], known["total_area"].log())
    values["total_area"] = np.exp(level[-1])
    if np.ptp(times):
        slopes = np.polyfit(times, np.column_stack([np.exp(level), level]), 1)[0]
        values["growth_rate"], values["relative_growth_rate"] = slopes
    return values


def _events(objects: pl.DataFrame, start: float, end: float) -> pl.DataFrame:
    """Return each plant's germination and pace of new leaves, as far as they fall in a span."""
    traits = {"tracks": pl.len()}
    if "germination" in objects:
        time = pl.col("germination")
        traits["germination"] = time.filter(time.is_between(start, end, "right")).min()
    if "emergence" in objects:
        inside = pl.col("emergence").is_between(start, end, "right")
        time, rank = pl.col("emergence").filter(inside), pl.col("rank").filter(inside)
        slope = (pl.cov(time, rank) / rank.var()).fill_nan(None)
        traits["leaf_interval"] = pl.when(slope > 0).then(slope)
    return objects.group_by(_PLANT).agg(**traits)


def _recordings(design: Design) -> Design:
    batch = design.batch
    if not design.by or not batch.has("sequences", "duration"):
        return design
    members = design.table("objects" if batch.home else "sequences").select(
        "sequence", "group", "unit"
    )
    series = members.unique(["sequence", "group"], maintain_order=True).join(
        batch.tables["sequences"].select("sequence", end="duration").drop_nulls(), "sequence"
    )
    sizes = members.filter(pl.col("group") != UNGROUPED).group_by("group").agg(pl.n_unique("unit"))
    ends = series["end"].to_numpy()
    if ends.min() >= _NEARLY * ends.max():
        return design
    end = _common_end(series)
    spans = [
        duration(one) if batch.units.time == "s" else f"{number(one)} frames"
        for one in (ends.min(), ends.max(), end)
    ]
    lengths = f"The recordings last from {spans[0]} to {spans[1]}."
    if (sizes["unit"] > 1).sum() < 2:  # nothing can be tested, so each is shown whole
        return replace(
            design, notes=[*design.notes, f"{lengths} Each mean is over all of its own."]
        )
    short, long = (
        set(series.filter(side)["sequence"]) for side in (pl.col("end") < end, pl.col("end") > end)
    )
    with tempfile.TemporaryDirectory() as scratch:
        folders = {
            one.name: _cut(one, end, Path(scratch, one.name)) if one.name in long else one.folder
            for one in batch.results
            if one.name not in short
        }
        tables = batch.reread(folders).tables
    notes = [f"{lengths} Means and differences of groups are over the first {spans[2]} of each."]
    if short:
        notes.append(f"Shorter recordings are in no mean: {listed(sorted(short))}.")
    common = {name: tables[name] for name in ("sequences", "objects")}
    return replace(design, common=common, notes=[*design.notes, *notes])


def _cut(result: Result, end: float, folder: Path) -> Path:
    """Write the traits of a recording up to a time, and return their folder."""
    tracks = result.tracks()
    clock = tracks.clock
    kept = np.flatnonzero(clock.stamps - clock.stamps[0] <= end * (1 + _SAME))
    tracks = tracks.filter(tracks.frames <= clock.frames[kept[-1]]).with_clock(clock.take(kept))
    if (moves := tracks.setup.camera_moves) is not None:
        tracks = tracks.with_setup(
            camera_moves=[m for m in moves if m[0] <= clock.frames[kept[-1]]]
        )
    with warnings.catch_warnings(action="ignore", category=PhenomotWarning):  # the run gave them
        measure(tracks).write(folder)
    return folder
