"""The tables of a whole experiment, from those of its sequences and the sample sheet."""

import os
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from phenomot.formats import spreadsheet
from phenomot.traits.correction import correct_counts
from phenomot.traits.naming import dictionary
from phenomot.traits.samples import HAND_COUNT, Samples, joined
from phenomot.traits.tables import as_text, long_table, typed

_COMBINED = ("sequence", "objects", "timeline", "plants", "classes", "zones", "lines")
# These grow with the length of a video, so they stay in each sequence's folder.
_LEFT_IN_PLACE = ("observations", "bouts", "crossings")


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
        paths = {name: Path(folder) / f"{title}.csv" for name, folder in folders.items()}
        parts = {name: as_text(path) for name, path in paths.items() if path.is_file()}
        if not parts:
            continue
        table = typed(
            spreadsheet.unguarded(pl.concat(parts.values(), how="diagonal")), f"{title}.csv"
        )
        names = pl.Series(
            "sequence", [name for name, part in parts.items() for _ in range(len(part))], pl.String
        )
        table.insert_column(0, names)
        tables["sequences" if title == "sequence" else title] = (
            joined(table, samples) if samples else table
        )
    if "sequences" not in tables:
        return {}
    if samples:
        counted = [samples.hand_count(name) for name in tables["sequences"]["sequence"]]
        if any(count is not None for count in counted):
            by_hand = pl.Series(HAND_COUNT, counted, pl.Float64)
            tables["sequences"] = correct_counts(tables["sequences"].with_columns(by_hand))
    tables["traits"] = long_table(tables)
    headers = {title: _header(folders, title) for title in _LEFT_IN_PLACE}
    return tables | {"dictionary": dictionary(tables | headers)}


def _header(folders: Mapping[str, str | os.PathLike[str]], title: str) -> pl.DataFrame:
    """Return a table without rows that has the columns of a table in any of the folders."""
    names: dict[str, type[pl.String]] = {}
    for folder in folders.values():
        if (path := Path(folder) / f"{title}.csv").is_file():
            with path.open(encoding="utf-8", errors="replace") as file:
                names |= dict.fromkeys(file.readline().strip().split(","), pl.String)
    return pl.DataFrame(schema=names)
