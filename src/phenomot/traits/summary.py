"""The tables of a whole experiment, from those of its sequences and the sample sheet."""

import os
import warnings
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

import polars as pl

from phenomot.errors import PhenomotWarning
from phenomot.traits.counts import correct_counts
from phenomot.traits.samples import HAND_COUNT, Samples
from phenomot.traits.schema import dictionary
from phenomot.traits.tables import as_text, long_table, typed

_COMBINED = (
    "sequence",
    "objects",
    "timeline",
    "plants",
    "arenas",
    "classes",
    "zones",
    "lines",
    "bins",
    "zone_bins",
)
# These grow with the length of a video or with its crowd, so they stay in each sequence's folder.
_LEFT_IN_PLACE = ("observations", "bouts", "crossings", "pairs")


def summarise(
    folders: Mapping[str, str | os.PathLike[str]], samples: Samples | None = None
) -> dict[str, pl.DataFrame]:
    """Return an experiment's tables by name; none if no folder holds traits.

    Args:
        folders: Where the tables of each sequence were written, by its name.
        samples: Its facts are joined to every table, and its hand counts correct the counts.
    """
    tables = {}
    samples = samples and samples.among(folders)
    for title in _COMBINED:
        if files := _files(folders, title):
            table = _joined(_stacked(files), samples) if samples else _stacked(files)
            tables["sequences" if title == "sequence" else title] = table
    if "sequences" not in tables:
        return {}
    if samples:
        _warn_of_missing_homes(tables["objects"], samples)
        counted = [samples.hand_count(name) for name in tables["sequences"]["sequence"]]
        if any(count is not None for count in counted):
            by_hand = pl.Series(HAND_COUNT, counted, pl.Float64)
            tables["sequences"] = correct_counts(tables["sequences"].with_columns(by_hand))
    tables["traits"] = long_table(tables)
    headers = {title: _columns_only(_files(folders, title)) for title in _LEFT_IN_PLACE}
    return tables | {"dictionary": dictionary(tables | headers)}


def _joined(table: pl.DataFrame, samples: Samples) -> pl.DataFrame:
    """Return a table with the sheet's facts after its column `sequence`. No row is lost."""
    if not (names := list(samples.about(""))):
        return table
    keys = _homes(table)
    distinct = keys.unique(maintain_order=True)
    facts = [list(samples.about(*key).values()) for key in distinct.iter_rows()]
    numbered = distinct.with_row_index()
    rows = keys.join(numbered, keys.columns, "left", nulls_equal=True, maintain_order="left")
    added = pl.DataFrame(facts, dict.fromkeys(names, pl.String), orient="row")[rows["index"]]
    return table[:, :1].hstack(added).hstack(table[:, 1:])


def _homes(table: pl.DataFrame) -> pl.DataFrame:
    """Return each row's sequence, and its plant or arena if it has one."""
    return table.select("sequence", home=pl.coalesce("^(plant|arena)$", pl.lit(None, pl.String)))


def _warn_of_missing_homes(objects: pl.DataFrame, samples: Samples) -> None:
    every = _homes(objects).unique(maintain_order=True).iter_rows()
    if missed := [f"'{home}' of '{name}'" for name, home in every if samples.misses(name, home)]:
        message = (
            f"{samples.source}: no row for {', '.join(missed)}. Check its column {samples.home}."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=3)


def _files(folders: Mapping[str, str | os.PathLike[str]], title: str) -> dict[str, Path]:
    paths = {name: Path(folder, f"{title}.csv") for name, folder in folders.items()}
    return {name: path for name, path in paths.items() if path.is_file()}


def _stacked(files: Mapping[str, Path]) -> pl.DataFrame:
    """Read one table of many sequences, with their names in a first column."""
    parts = []
    # Files with one header are parsed together, as a thousand small reads would take seconds.
    for _, alike in groupby(files, key=lambda name: _header(files[name])):
        names = list(alike)
        place = files[names[0]] if len(names) == 1 else f"{files[names[0]]} or a file like it"
        table = as_text(b"".join(files[n].read_bytes().rstrip() + b"\n" for n in names), place)
        is_header = table[:, -1].eq_missing(table.columns[-1])  # that column never holds text
        table.insert_column(0, pl.Series("sequence", names)[is_header.cum_sum()])
        parts.append(typed(table.filter(~is_header), place))
    return pl.concat(parts, how="diagonal")


def _columns_only(files: Mapping[str, Path]) -> pl.DataFrame:
    """Return a table without rows that has every column of some files."""
    names = [name for path in files.values() for name in _header(path).split(",")]
    return pl.DataFrame(schema=dict.fromkeys(names, pl.String))


def _header(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.readline().strip()
