"""The trait tables of one sequence: in memory, on disk, and in long form."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from phenomot.errors import InputError
from phenomot.formats import spreadsheet
from phenomot.traits.schema import describe, dictionary

# The tables that hold traits: what one of their rows describes, and which column names its part.
_LEVELS = {
    "sequence": ("sequence", None),
    "sequences": ("sequence", None),
    "classes": ("sequence", "class"),
    "lines": ("sequence", "line"),
    "plants": ("plant", None),
    "objects": ("object", None),
    "zones": ("object", "zone"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Traits:
    """The measurements of one sequence.

    Attributes:
        tables: Always `observations`, `objects`, `sequence` and `timeline`; and, where they apply,
            `plants`, `arenas`, `classes`, `bins`, `bouts`, `pairs`, `zones`, `zone_bins`,
            `crossings` and `lines`.
    """

    tables: dict[str, pl.DataFrame]

    def __repr__(self) -> str:
        return f"Traits({', '.join(f'{name}: {len(t)}' for name, t in self.tables.items())})"

    @property
    def observations(self) -> pl.DataFrame:
        """One row for each object and frame."""
        return self.tables["observations"]

    @property
    def objects(self) -> pl.DataFrame:
        """One row for each track."""
        return self.tables["objects"]

    @property
    def sequence(self) -> pl.DataFrame:
        """One row."""
        return self.tables["sequence"]

    @property
    def timeline(self) -> pl.DataFrame:
        """One row for each frame; for leaves and plants, for each plant and frame."""
        return self.tables["timeline"]

    def long(self) -> pl.DataFrame:
        """Return one row for each value of a trait of the sequence, a plant or an object."""
        return long_table(self.tables)

    def dictionary(self) -> pl.DataFrame:
        """Return the meaning, method and unit of every column."""
        return dictionary(self.tables)

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write each table as `folder/NAME.csv`."""
        for name, table in self.tables.items():
            spreadsheet.write_csv(table, Path(folder) / f"{name}.csv")


def read_table(
    folder: str | os.PathLike[str], name: str, rows: int | None = None
) -> pl.DataFrame | None:
    """Read a table that was written to a folder, or its first `rows`; None if there is none."""
    path = Path(folder) / f"{name}.csv"
    return typed(as_text(path, path, rows), path) if path.is_file() else None


def as_text(source: Path | bytes, place: object, rows: int | None = None) -> pl.DataFrame:
    """Read a written table without giving its columns their types."""
    try:
        return spreadsheet.unguarded(
            pl.read_csv(source, infer_schema=False, n_rows=rows, glob=False)
        )
    except (OSError, pl.exceptions.PolarsError) as error:
        raise _damaged(place, error) from error


def typed(table: pl.DataFrame, place: object) -> pl.DataFrame:
    """Give columns of text their declared types."""
    made = []
    try:
        for text in table:
            kind = describe(text.name).kind
            if kind == pl.Boolean:
                made.append(text.str.to_lowercase() == "true")
            elif kind.is_temporal():
                made.append(text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="ms"))
            else:
                made.append(text.cast(kind))
    except pl.exceptions.PolarsError as error:
        raise _damaged(place, error) from error
    return pl.DataFrame(made)


def long_table(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Stack the traits of wide tables. Empty cells are left out."""
    parts = []
    for title, (level, part) in _LEVELS.items():
        if (table := tables.get(title)) is None:
            continue
        about = [describe(name) for name in table.columns]
        shared = [one.name for one in about if one.trait in ("sequence", "sample")]
        units = {c.name: c.unit or None for c in about if not (c.is_key or c.kind.is_temporal())}
        keys = {
            "level": pl.lit(level),
            "plant": pl.col("plant") if "plant" in table else pl.lit(None, pl.String),
            "track": pl.col("track") if "track" in table else pl.lit(None, pl.Int64),
            "part": pl.col(part) if part else pl.lit(None, pl.String),
        }
        # By way of text, a 32-bit 0.1 stays 0.1.
        values = [_exact(table[name]) for name in units]
        parts.append(
            table.select(*(table[name] for name in shared), *values, **keys)
            .unpivot(list(units), index=[*shared, *keys], variable_name="trait")
            .drop_nulls("value")
            .with_columns(unit=pl.col("trait").replace_strict(units, return_dtype=pl.String))
        )
    return pl.concat(parts, how="diagonal")


def _exact(values: pl.Series) -> pl.Series:
    return (values.cast(pl.String) if values.dtype == pl.Float32 else values).cast(pl.Float64)


def _damaged(place: object, error: Exception) -> InputError:
    cause = str(error).splitlines()[0]
    return InputError(
        f"{place}: not as phenomot wrote it ({cause}). Open its result folder with any phenomot "
        "command, which writes it again and keeps your edits."
    )
