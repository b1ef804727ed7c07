"""Rows of a trait table as a table for the reader."""

from collections.abc import Mapping, Sequence

import polars as pl

from phenomot.data.words import decimals, listed, number, percent, plural
from phenomot.report.design import Design
from phenomot.report.parts import Cell, Table
from phenomot.traits import groups

_MOST_ROWS = 400
_OPEN_ROWS = 15
_NAMES = ("sequence", "group", "plant", "arena", "class", "zone", "line")


def trait_table(
    design: Design,
    name: str,
    title: str,
    labels: Mapping[str, str],
    *,
    rows: pl.DataFrame | None = None,
    note: str = "",
) -> list[Table]:
    """List some traits of a table, or of some of its `rows`, after the names that tell them apart.

    A trait with an interval of its own, such as `count`, has that below it.
    """
    batch = design.batch
    if not batch.has(name):
        return []
    whole = design.table(name)
    rows = whole if rows is None else rows
    names = {
        key: design.factor.capitalize() if key == "group" else key.capitalize()
        for key in _NAMES
        if key in rows and (key in labels or (key != "class" and whole[key].n_unique() > 1))
    }
    keys = [key for key in labels if key in rows and key not in _NAMES]
    if len(rows) > _MOST_ROWS:
        note += f" The first {_MOST_ROWS} of {len(rows):,} rows; tables/{name}.csv has them all."
    rows = rows.head(_MOST_ROWS)
    columns = [rows[key].fill_null("").to_list() for key in names]
    columns += [_cells(rows, key) for key in keys]
    header = [(labels[key], batch.unit(name, key).replace("1/", "per ")) for key in keys]
    return [
        Table(
            title,
            [*names.values(), *header],
            list(zip(*columns, strict=True)),
            note.strip(),
            words=len(names),
            folded=len(rows) > _OPEN_ROWS,
        )
    ]


def _cells(rows: pl.DataFrame, key: str) -> list[Cell]:
    values = rows[key]
    if values.dtype.is_temporal():
        return [*values.dt.to_string("%Y-%m-%d").fill_null(number(None))]
    if values.dtype == pl.Boolean:
        return ["yes" if value else "no" for value in values]
    if key == "track":
        return [str(value) for value in values]
    if key.endswith("share"):
        return [number(None) if value is None else percent(value) for value in values]
    whole = key.endswith("count") or (values.drop_nulls() % 1 == 0).all()
    places = 0 if whole else min(decimals(values.abs().cast(pl.Float64).quantile(0.9)), 6)
    cells = [number(value, places) for value in values]
    if f"{key}_low" not in rows:
        return [*cells]
    ends = rows.select(f"{key}_low", f"{key}_high").iter_rows()
    spans = ["" if a == b else f"{number(a, places)} to {number(b, places)}" for a, b in ends]
    return [*zip(cells, spans, strict=True)]


def region_tables(design: Design) -> list[Table]:
    """List the crossings of counting lines, and the mean time in each zone."""
    labels = {"line": "", "forward": "Forward", "backward": "Backward", "net": "Net"}
    tables = []
    if design.batch.has("lines", "line"):
        tables += trait_table(design, "lines", "Line crossings", labels)
    stays = {"time_in_zone": "Time inside", "zone_share": "Share of time", "visits": "Visits"}
    if design.batch.has("zones", "zone", "zone_share"):
        labels = dict(stays)
        if design.batch.has("zones", "zone_latency"):
            labels["zone_latency"] = "First visit after"
        rows = design.table("zones")
        means = _means(rows, list(labels), [key for key in _NAMES if key in rows])
        note = "Means over individuals; the time to a first visit, over those that came."
        tables += trait_table(
            design, "zones", "Zones", {"zone": ""} | labels, rows=means, note=note
        )
    return tables + bin_table(design, "zone_bins", "Zones over time", {"zone": ""} | stays)


def bin_table(design: Design, name: str, title: str, labels: Mapping[str, str]) -> list[Table]:
    """List each group's means in each time bin, if there are several bins."""
    if not design.batch.has(name, "bin_start"):
        return []
    lengths = design.batch.tables["sequences"].drop_nulls("time_bin")
    unlike = lengths.filter(pl.col("time_bin") != pl.col("time_bin").mode().min())["sequence"]
    rows = design.table(name).drop_nulls("bin_start")
    rows = rows.filter(~pl.col("sequence").is_in(unlike.to_list()))
    if rows["bin_start"].n_unique() < 2:
        return []
    keys = [key for key in ("group", "zone", "bin_start") if key in rows]
    values = [key for key in labels if key in rows and key not in keys]
    means = _means(_means(rows, values, [*keys, "unit"]), values, keys).sort(keys)
    note = f"Means over {plural(design.noun)}. tables/{name}.csv has each individual's."
    if len(unlike):
        note += f" Left out, with bins of another length: {listed(unlike.to_list())}."
    return trait_table(design, name, title, {"bin_start": "From", **labels}, rows=means, note=note)


def _means(rows: pl.DataFrame, values: Sequence[str], keys: Sequence[str]) -> pl.DataFrame:
    """Return the mean of each of some traits, for each combination of `keys`."""
    means = rows.select(keys).unique(maintain_order=True)
    for value in values:
        own = groups.per_unit(rows, value, keys)
        means = means.join(own, keys, "left", nulls_equal=True, maintain_order="left")
    return means


def class_table(design: Design, title: str) -> list[Table]:
    """List the count of each class in each sequence, if there are several classes."""
    if not design.batch.has("classes", "class") or design.table("classes")["class"].n_unique() < 2:
        return []
    labels = {"class": "", "count": "Count", "share": "Share"}
    if design.batch.has("objects", "counted"):
        labels["counted"] = "In the total"
    note = "Each track's class is the vote of its sightings."
    if design.batch.has("classes", "count_low"):
        note += " Below a count is its 90% interval, unless that is the count alone."
    return trait_table(design, "classes", title, labels, note=note)
