"""The tables of a whole experiment, from those of its sequences and the sample sheet."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import polars as pl

from phenomot.errors import PhenomotWarning, first_few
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
_SHIFTED = (
    ". An empty row or column may have shifted the names, so its plants are in no group. Draw the "
    "pots as regions; or, if the names in check.jpg are right, remove those rows"
)
Folders = Mapping[str, str | os.PathLike[str]]


def summarise(folders: Folders, samples: Samples | None = None) -> dict[str, pl.DataFrame]:
    """Return an experiment's tables by name; none if no folder holds traits.

    Args:
        folders: Where the tables of each sequence were written, by its name.
        samples: Its facts are joined to every table, and its hand counts correct the counts.
    """
    tables = _combined(folders, _COMBINED)
    if "sequences" not in tables:
        return {}
    if samples:
        samples, problems = _placed(tables, samples.among(folders))
        for problem in problems:
            warnings.warn(problem, PhenomotWarning, stacklevel=2)
        tables = {title: _joined(table, samples) for title, table in tables.items()}
        counted = [samples.hand_count(name) for name in tables["sequences"]["sequence"]]
        if any(count is not None for count in counted):
            by_hand = pl.Series(HAND_COUNT, counted, pl.Float64)
            tables["sequences"] = correct_counts(tables["sequences"].with_columns(by_hand))
    tables["traits"] = long_table(tables)
    headers = {title: _columns_only(_files(folders, title)) for title in _LEFT_IN_PLACE}
    return tables | {"dictionary": dictionary(tables | headers)}


def misplaced(folders: Folders, samples: Samples) -> list[str]:
    """List where the sheet's plants or arenas are not those of the sequences."""
    tables = _combined(folders, ("sequence", "objects", "plants", "arenas") if samples.home else ())
    return _placed(tables, samples.among(folders))[1] if tables else []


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


def _placed(tables: Mapping[str, pl.DataFrame], samples: Samples) -> tuple[Samples, list[str]]:
    """Return the sheet as it may be joined to plants and arenas, and where it does not fit them.

    Pots that nobody drew are named from where the plants begin. If the sheet knows of more, the
    missing ones may as well be the first as the last, and then every name is another's.
    """
    if not samples.home:
        return samples, []
    occupied = _homes(tables["objects"]).unique(maintain_order=True).iter_rows()
    missed = [f"'{home}' of '{name}'" for name, home in occupied if samples.misses(name, home)]
    problems = (
        [f"no row for {', '.join(missed)}. Check its column {samples.home}"] if missed else []
    )
    sequences, unplaced = tables["sequences"], []
    fitted = sequences.filter(pots="fitted")["sequence"] if "pots" in sequences else ()
    for table in (_homes(tables[title]) for title in ("plants", "arenas") if title in tables):
        for name, homes in table.group_by("sequence", maintain_order=True).agg("home").iter_rows():
            if strays := samples.strays(name, filter(None, homes)):
                problems.append(f"'{name}' has no {samples.home} {first_few(strays)}")
                if name in fitted:
                    unplaced.append(name)
                    problems[-1] += _SHIFTED
    return replace(samples, unplaced=unplaced), [f"{samples.source}: {one}." for one in problems]


def _combined(folders: Folders, titles: Sequence[str]) -> dict[str, pl.DataFrame]:
    files = {title: _files(folders, title) for title in titles}
    return {"sequences" if k == "sequence" else k: _stacked(v) for k, v in files.items() if v}


def _files(folders: Folders, title: str) -> dict[str, Path]:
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
