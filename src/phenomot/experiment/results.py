"""Opening a result folder."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from phenomot import formats, traits
from phenomot.data import Detections
from phenomot.data.order import natural_sorted
from phenomot.errors import InputError
from phenomot.experiment.records import RUN, read_record
from phenomot.experiment.settings import Settings
from phenomot.formats.staging import settle

TRACKS = "tracks.parquet"


@dataclass(frozen=True)
class Result:
    """The results of one sequence. Small, and can be pickled: tables are read when asked for.

    Attributes:
        folder: `OUT/<name>`.
        record: Its run.json, as it was when the folder was opened.
    """

    folder: Path
    record: dict[str, Any]

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        """Open the folder of one sequence."""
        if result := cls.find(Path(folder)):
            return result
        raise InputError(f"{folder}: holds no {RUN}. Give a folder that `phenomot track` wrote.")

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """Open the folder of one sequence; None if it holds no results."""
        settle(folder)
        record = read_record(folder / RUN)
        return None if record is None else cls(folder, record)

    def __repr__(self) -> str:
        return f"Result({str(self.folder)!r})"

    @property
    def name(self) -> str:
        """The name of the sequence."""
        return self.folder.resolve().name

    @property
    def settings(self) -> Settings:
        """The settings under which it was tracked."""
        return Settings().updated(self.record["settings"], self.folder / RUN)

    @property
    def counts(self) -> dict[str, int]:
        """The number of `frames` and `tracks`, and of rows by status."""
        return dict(self.record["counts"])

    def tracks(self) -> Detections:
        """Read the whole table: every row and column, with its clock, facts and findings."""
        return formats.read(self.folder / TRACKS, "parquet")

    def table(self, name: str) -> pl.DataFrame:
        """Read a table of traits, such as "objects", "observations" or "timeline"."""
        table = traits.read_table(self.folder, name) if name in self.tables else None
        if table is None:
            raise InputError(
                f"{self.folder}: has no table '{name}'. Choose from: {', '.join(self.tables)}."
            )
        return table

    @property
    def tables(self) -> list[str]:
        """The names of the tables of traits."""
        return list(self.record["tables"])

    def measure(self) -> "traits.Traits":
        """Measure the tracks again, with the run's subject, regions and scale."""
        from phenomot.experiment.measuring import measure

        return measure(self.tracks())

    def links(self) -> pl.DataFrame:
        """Return each link between two sightings, as in links.csv."""
        from phenomot.experiment.storing import links_of

        return links_of(self.tracks())


def open_results(out: str | os.PathLike[str]) -> list[Result]:
    """Open every sequence in a result folder, in natural order. One sequence's folder will do."""
    folder = Path(out)
    if not folder.is_dir():
        raise InputError(f"{out}: no such folder. Give the one that `phenomot track` wrote.")
    if not (results := results_in(folder)):
        raise InputError(f"{out}: holds no results. Run `phenomot track INPUT -o {out}` first.")
    return results


def results_in(folder: Path) -> list[Result]:
    """Open the results in a folder, if any, brought up to date with their review edits."""
    from phenomot.experiment.edits import caught_up

    own = Result.find(folder)
    found = [own] if own else [one for inner in subfolders(folder) if (one := Result.find(inner))]
    results = [caught_up(one) for one in found]
    if any(new is not old for new, old in zip(results, found, strict=True)):
        from phenomot.experiment.storing import gather

        gather(results[0].folder.resolve().parent)
    return results


def subfolders(folder: Path) -> list[Path]:
    """Return the visible folders inside a folder, in natural order."""
    inner = folder.iterdir() if folder.is_dir() else ()
    return natural_sorted(path for path in inner if path.is_dir() and not path.name.startswith("."))
