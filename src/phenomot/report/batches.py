"""The trait tables of a result folder, split into batches of sequences that can be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from phenomot import traits
from phenomot.data.words import span_unit
from phenomot.experiment import Result
from phenomot.traits.schema import Column, Units

_TIME_LAPSE = 30  # seconds between frames
_TABLES = (
    "sequences",
    "objects",
    "timeline",
    "plants",
    "classes",
    "zones",
    "lines",
    "bins",
    "zone_bins",
)


@dataclass(frozen=True, eq=False)
class Batch:
    """Sequences of one subject, with their traits in one set of units.

    Attributes:
        measured: The sequences that have tracks in these units. Others have only what needs none.
        is_part: Whether its sequences are also in another batch, whose units they lack.
        every: The table `sequences` of the whole experiment.
        tables: Their columns go by trait, such as `mean_speed`. Empty columns are left out.
        about: The label, unit and meaning of each trait, by table and trait.
        facts: The column that holds each of the sample sheet's facts, by the fact's name.
        hourly: Whether its speeds are per hour.
    """

    subject: str
    results: list[Result]
    units: Units
    measured: list[str]
    is_part: bool
    samples: "traits.Samples | None"
    every: pl.DataFrame
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    about: dict[tuple[str, str], Column] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)
    hourly: bool = False

    def reread(self, folders: Mapping[str, Path]) -> "Batch":
        """Return the batch with the tables that lie in other folders, by sequence."""
        batch = _filled(self, traits.summarise(folders, self.samples))
        return _per_hour(batch) if self.hourly else batch

    def has(self, table: str, *keys: str) -> bool:
        """Return whether a table has values for some traits."""
        return table in self.tables and all(key in self.tables[table] for key in keys)

    def unit(self, table: str, key: str) -> str:
        """Return the unit of a trait."""
        return self.about[table, key].unit

    @cached_property
    def names(self) -> list[str]:
        """The names of its sequences."""
        return [result.name for result in self.results]

    @property
    def count(self) -> int:
        """The number of tracks."""
        return len(self.tables["objects"])

    @property
    def home(self) -> str | None:
        """The column of `objects` that names the plant or arena, if there is one."""
        homes = () if self.subject == "fruit" else ("plant", "arena")  # fruit is counted by row
        return next((key for key in homes if self.has("objects", key)), None)

    @property
    def time_axis(self) -> tuple[str, float]:
        """The label of a time axis, and how many of the tables' time units make one of its own."""
        if self.units.time != "s":
            return f"{self.units.time.capitalize()} since the first frame", 1.0
        name, seconds = span_unit(
            self.tables["sequences"]["duration"].drop_nulls().to_numpy().max()
        )
        return f"Time since the first frame ({name})", seconds


def batches_of(
    results: Sequence[Result],
    samples: "traits.Samples | None" = None,
    others: Sequence[Result] = (),
) -> list[Batch]:
    """Read the tables. Subjects are never pooled, nor pixels with millimetres.

    Each subject has one batch of all its sequences, in the units that most of them have: the rest
    are in its counts and shares. Those in other units also get a batch of their own, unless they
    are of fruit.

    Args:
        others: Further sequences of the experiment, on whose hand counts a correction rests.
    """
    folders = {result.name: result.folder for result in (*others, *results)}
    tables = traits.summarise(folders, samples)
    subjects = dict(tables["sequences"].select("sequence", "subject").iter_rows())
    batches = []
    for subject in ("plants", "leaves", "fruit", "animals", "general"):
        own = [result for result in results if subjects[result.name] == subject]
        # A sequence in which nothing was found shows no units, but its zero counts.
        kinds: dict[Units, list[Result]] = {}
        for result in [one for one in own if one.counts["tracks"]] or own[:1]:
            kinds.setdefault(_units(result), []).append(result)
        ranked = sorted(kinds, key=lambda units: (-len(kinds[units]), units.length == "px"))
        for units in ranked[: 1 if subject == "fruit" else None]:
            is_part = units != ranked[0]
            members, measured = kinds[units] if is_part else own, [r.name for r in kinds[units]]
            blank = Batch(subject, members, units, measured, is_part, samples, tables["sequences"])
            batch = _filled(blank, tables)
            batches.append(_per_hour(batch) if _is_time_lapse(batch) else batch)
    return batches


def by_trait(table: pl.DataFrame) -> pl.DataFrame:
    """Return one sequence's table with its columns named by trait."""
    return table.rename(lambda name: traits.describe(name).trait)


def _units(result: Result) -> Units:
    head = pl.read_csv(result.folder / "observations.csv", n_rows=0, infer_schema=False, glob=False)
    about = {column.trait: column for column in map(traits.describe, head.columns)}
    masks = "area" in about and "box" not in about["area"].name
    return Units(about["cx"].unit, about["time"].unit, masks)


def _filled(batch: Batch, joined: Mapping[str, pl.DataFrame]) -> Batch:
    """Return a batch with its own rows of an experiment's tables, in its own units."""
    empty = [result.name for result in batch.results if not result.counts["tracks"]]
    tables, about, facts = {}, {}, dict[str, str]()
    for title in (title for title in _TABLES if title in joined):
        table = joined[title].filter(pl.col("sequence").is_in(batch.names))
        telling, nothing = (table["sequence"].is_in(names) for names in (batch.measured, empty))
        kept, reach = {"sequence": table["sequence"]}, dict[str, int]()
        for values in table:
            column = traits.describe(values.name, title)
            if column.trait == "sample":  # the user's names could be taken for traits or patterns
                kept[facts.setdefault(_as_written(values.name), f"fact{len(facts)}")] = values
            elif values.filter(telling).count() or (values.count() and not column.unit):
                # A plant's area is of its pixels or else of boxes: the commoner kind is kept.
                count = table["sequence"].filter(telling & values.is_not_null()).n_unique()
                if count <= reach.get(column.trait, -1):
                    continue
                reach[column.trait] = count
                if column.unit and not column.is_key:  # nothing seen is no size of zero
                    values = values.set(nothing, None) if values.dtype.is_numeric() else values
                kept[column.trait], about[title, column.trait] = values, column
        tables[title] = pl.DataFrame(kept)
    return replace(batch, tables=tables, about=about, facts=facts)


def _as_written(name: str) -> str:
    """Undo the prefix that keeps a sheet's column apart from a trait of the same name."""
    plain = name.removeprefix("sample_")
    return name if traits.describe(plain).trait == "sample" else plain


def _is_time_lapse(batch: Batch) -> bool:
    if batch.units.time != "s" or not batch.count:
        return False
    timed = batch.tables["sequences"].drop_nulls("duration")
    return bool(timed["duration"].sum() >= _TIME_LAPSE * (timed["frames"] - 1).sum() > 0)


def _per_hour(batch: Batch) -> Batch:
    """Give speeds per hour: in a time-lapse, per second they would be a row of zeros."""
    tables, about = dict(batch.tables), dict(batch.about)
    for (title, key), column in batch.about.items():
        if column.unit.endswith("/s"):
            tables[title] = tables[title].with_columns(pl.col(key) * 3600)
            about[title, key] = replace(column, unit=column.unit[:-1] + "h")
    return replace(batch, tables=tables, about=about, hourly=True)
