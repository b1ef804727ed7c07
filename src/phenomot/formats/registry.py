"""Every format by name, and reading and writing through them."""

import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.formats import atomic, cells, headed, limits, mot, parquet, sequence
from phenomot.formats.base import Format, Probe, Source, reading

# Recognisers are asked in this order, and the first with a suffix is that suffix's default.
FORMATS = {one.name: one for module in (parquet, headed, mot) for one in module.FORMATS}


def recognise(path: Path) -> Format | None:
    """Return the format of a file, from its content."""
    probe = Probe(path)
    return next((one for one in FORMATS.values() if one.recognises and one.recognises(probe)), None)


def named(name: str, job: str) -> Format:
    """Return the format of a name, which must be able to do `job`: "read" or "write"."""
    able = [one.name for one in FORMATS.values() if getattr(one, job)]
    if name.lower() not in able:
        raise InputError(
            f"phenomot cannot {job} the format '{name}'. Choose from: {', '.join(able)}."
        )
    return FORMATS[name.lower()]


def read_source(source: Source) -> Detections:
    """Read one sequence, with what its surroundings and the options add."""
    path = source.path
    with reading(path):
        found = named(source.format, "read") if source.format else recognise(path) or _nearest(path)
        if found is None or found.read is None:
            raise InputError(
                f"{path}, line 1: not a format of detections that phenomot knows. Give a table with "
                "the columns frame, x, y, width and height, or name the --format."
            )
        table = found.read(replace(source, format=found.name))
        if found.name == "parquet" and parquet.is_whole(path):
            return table
        table = sequence.with_surroundings(table, path)
        return finished(table.with_facts(name=source.name, source=str(path.absolute())), source)


def _nearest(path: Path) -> Format | None:
    """Return the format whose reader can best say what is wrong with an unrecognised table."""
    probe = Probe(path)
    rows = [row for row in probe.rows if len(row) > 2]
    if rows and mot.is_data(rows[0]):
        return FORMATS["mot"]
    return FORMATS["csv"] if rows or cells.is_workbook(probe.head) else None


def finished(table: Detections, source: Source) -> Detections:
    """Apply the options that are the same for every format, and the limits."""
    if source.options.size:
        table = table.with_facts(size=source.options.size)
    if table.facts.size:
        limits.check_size(source.path, *table.facts.size)
    if source.options.origin == "1":
        table = table.with_rows(table.rows.with_columns(pl.col("x", "y") - 1))
    limits.check_rows(source.path, len(table))
    if len(table) > limits.BOXES_PER_FRAME:
        frame, count = table.rows["frame"].value_counts(sort=True).row(0)
        remedy = "Check that the frame column holds frame numbers."
        limits.check(source.path, count, limits.BOXES_PER_FRAME, f"boxes in frame {frame}", remedy)
    return table


def write(table: Detections, path: str | os.PathLike[str], format: str | None = None) -> None:
    """Write one sequence, atomically. Without `format`, the suffix of `path` chooses it."""
    path = Path(path)
    chosen = writer_for(path, format)
    assert chosen.write is not None
    with atomic.replacing(path) if chosen.suffix else atomic.new_folder(path) as draft:
        chosen.write(table, draft)


def writer_for(path: Path, format: str | None) -> Format:
    """Return the format in which `write` would write to `path`."""
    if format:
        return named(format, "write")
    able = [one for one in FORMATS.values() if one.write]
    if chosen := next((one for one in able if one.suffix == path.suffix.lower()), None):
        return chosen
    raise InputError(
        f"{path}: the name does not say which format to write. "
        f"Choose one with --to: {', '.join(one.name for one in able)}."
    )
