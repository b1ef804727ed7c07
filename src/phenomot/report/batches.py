"""The trait tables of a result folder, split into batches of sequences that can be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from phenomot import traits
from phenomot.data.words import span_unit
from phenomot.errors import InputError
from phenomot.experiment import Result
from phenomot.experiment.records import EXPERIMENT, RUN, read_record
from phenomot.experiment.results import subfolders
from phenomot.traits.schema import Column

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
    """Sequences of one subject, measured in the same units.

    Attributes:
        tables: Their columns go by trait, such as `mean_speed`. Empty columns are left out.
        about: The label, unit and meaning of each trait, by table and trait.
        facts: The column that holds each of the sample sheet's facts, by the fact's name.
        masks: Whether areas are those of masks, and not of boxes.
    """

    subject: str
    results: list[Result]
    tables: dict[str, pl.DataFrame]
    about: dict[tuple[str, str], Column]
    facts: dict[str, str]
    length_unit: str
    time_unit: str
    masks: bool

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
        if self.time_unit != "s":
            return f"{self.time_unit.capitalize()} since the first frame", 1.0
        name, seconds = span_unit(
            self.tables["sequences"]["duration"].drop_nulls().to_numpy().max()
        )
        return f"Time since the first frame ({name})", seconds


def batches_of(results: Sequence[Result]) -> list[Batch]:
    """Read the tables. Subjects are never pooled, nor pixels with millimetres."""
    tables = _joined(results)
    subjects = dict(tables["sequences"].select("sequence", "subject").iter_rows())
    kinds: dict[tuple[str, str, str, bool], list[Result]] = {}
    # A sequence in which nothing was found shows no units, but its zero counts with its like.
    for result in sorted(results, key=lambda one: not one.counts["tracks"]):
        kind = (subjects[result.name], *_units(result))
        if not result.counts["tracks"]:
            like = [other for other in kinds if other[0] == kind[0]]
            kind = max(like, key=lambda other: other[1:3] == kind[1:3], default=kind)
        kinds.setdefault(kind, []).append(result)
    place = {result.name: i for i, result in enumerate(results)}
    order = ("plants", "leaves", "fruit", "animals", "general")
    return [
        _batch(kind, sorted(kinds[kind], key=lambda one: place[one.name]), tables)
        for kind in sorted(kinds, key=lambda kind: order.index(kind[0]))
    ]


def by_trait(table: pl.DataFrame) -> pl.DataFrame:
    """Return one sequence's table with its columns named by trait."""
    return table.rename(lambda name: traits.describe(name).trait)


def _joined(results: Sequence[Result]) -> dict[str, pl.DataFrame]:
    """Join the tables afresh, so that they cannot lag behind the sequences' own."""
    parent = results[0].folder.resolve().parent
    sheet = (read_record(parent / EXPERIMENT) or {}).get("samples")
    folders: dict[str, Path] = {result.name: result.folder for result in results}
    for folder in folders.values():
        for name in ("sequence", "objects", "timeline", "observations"):
            if not (folder / f"{name}.csv").is_file():
                raise InputError(f"{folder}: has no {name}.csv. Run `phenomot track` again.")
    if sheet and any(row.get("hand_count") is not None for row in sheet["rows"]):
        # The correction of one row's count rests on the others.
        folders |= {one.name: one for one in subfolders(parent) if (one / RUN).is_file()}
    return traits.summarise(folders, traits.Samples(**sheet) if sheet else None)


def _units(result: Result) -> tuple[str, str, bool]:
    head = pl.read_csv(result.folder / "observations.csv", n_rows=0, infer_schema=False, glob=False)
    about = {column.trait: column for column in map(traits.describe, head.columns)}
    return about["cx"].unit, about["time"].unit, "area" in about and "box" not in about["area"].name


def _batch(
    kind: tuple[str, str, str, bool], results: list[Result], joined: Mapping[str, pl.DataFrame]
) -> Batch:
    names = [result.name for result in results]
    peopled = [result.name for result in results if result.counts["tracks"]] or names
    tables, about, facts = {}, {}, dict[str, str]()
    for title in (title for title in _TABLES if title in joined):
        table = joined[title].filter(pl.col("sequence").is_in(names))
        telling = table["sequence"].is_in(peopled)
        kept = {"sequence": table["sequence"]}
        for values in table:
            column = traits.describe(values.name, title)
            if column.trait == "sample":  # the user's names could be taken for traits or patterns
                kept[facts.setdefault(_as_written(values.name), f"fact{len(facts)}")] = values
            elif values.filter(telling).count():
                if column.unit and not column.is_key:  # nothing seen is no size of zero
                    values = values.set(~telling, None) if values.dtype.is_numeric() else values
                kept[column.trait], about[title, column.trait] = values, column
        tables[title] = pl.DataFrame(kept)
    batch = Batch(kind[0], results, tables, about, facts, *kind[1:])
    if batch.time_unit == "s" and batch.count:
        _per_hour(batch)
    return batch


def _as_written(name: str) -> str:
    """Undo the prefix that keeps a sheet's column apart from a trait of the same name."""
    plain = name.removeprefix("sample_")
    return name if traits.describe(plain).trait == "sample" else plain


def _per_hour(batch: Batch) -> None:
    """In a time-lapse, give speeds per hour: per second they would be a row of zeros."""
    sequences = batch.tables["sequences"]
    if sequences["duration"].sum() < _TIME_LAPSE * sequences["frames"].sum():
        return
    for (title, key), column in batch.about.items():
        if column.unit.endswith("/s"):
            batch.tables[title] = batch.tables[title].with_columns(pl.col(key) * 3600)
            batch.about[title, key] = replace(column, unit=column.unit[:-1] + "h")
