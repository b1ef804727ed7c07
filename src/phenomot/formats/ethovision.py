"""EthoVision XT's raw data: a sheet or a text file for each subject, below a list of properties.

Positions are in the unit of the arena's calibration, from its origin, and y points up.
"""

import re
from pathlib import Path

import numpy as np
import polars as pl

from phenomot.data import Detections, Facts
from phenomot.discovery import filenames
from phenomot.errors import InputError
from phenomot.formats import sightings
from phenomot.formats.base import Format, Probe, RecordingKey, SourceRef, files_of
from phenomot.formats.plain_text import plain
from phenomot.formats.tabular import delimited, units, workbooks
from phenomot.formats.tabular.numbers import shown, to_numbers

_PARTS = {"center": "centre", "nose": "nose", "tail": "tail_base"}
_TIMES = ("recordingtime", "trialtime")
_LONGEST_HEADER = 1000


def _recognises(probe: Probe) -> bool:
    return any(
        row[0] in ("numberofheaderlines", "headerlines") or {"trialtime", "xcenter"} <= {*row}
        for row in probe.names
    )


def _grids(path: Path, source: SourceRef) -> list[pl.DataFrame]:
    if delimited.is_workbook(Probe(path).head):
        sheets = workbooks.read_all(path, source.options.sheet)
        return [delimited.numbered(grid) for grid in sheets.values()]
    return [delimited.read_grid(path)]


def _properties(rows: list[delimited.Row]) -> dict[str, str]:
    return {plain(row[0] or ""): " ".join((row[1] or "").split()) for row in rows if len(row) > 1}


def _subject(grid: pl.DataFrame, path: Path, source: SourceRef) -> pl.DataFrame | None:
    """Return the samples of one subject; None for a sheet of something else, such as hardware."""
    top: list[delimited.Row] = list(grid[:_LONGEST_HEADER, :-1].rows())
    names = ([plain(units.without(cell or "")) for cell in row] for row in top)
    header, keys = next(((i, row) for i, row in enumerate(names) if "xcenter" in row), (0, None))
    if keys is None:
        return None
    unit = units.of(top[header][keys.index("xcenter")] or "")
    below = top[header + 1][keys.index("xcenter")] if len(top) > header + 1 else None
    if below and any(map(str.isalpha, below)) and plain(below) not in ("na", "nan"):
        unit = units.millimetres("inch" if plain(below) == "in" else below)
        if unit is None and not plain(below).startswith(("px", "pixel")):
            raise InputError(f"{path}: '{shown(below)}' is no unit of length. Export it in cm.")
        grid = pl.concat([grid[: header + 1], grid[header + 2 :]])
    table = delimited.with_header(grid, header, path)
    named = {plain(units.without(name)): name for name in reversed(table.columns)}
    time = next((named[key] for key in _TIMES if key in named), "Recording time")
    sightings.require_columns(table.columns, [time, named.get("ycenter", "Y center")], source)
    table = table.filter(pl.col(time).str.contains(r"\d"))  # "No samples logged for this track!"
    placed = {
        named[axis + key]: f"_{part}_{axis}"
        for key, part in _PARTS.items()
        for axis in "xy"
        if {f"x{key}", f"y{key}"} <= named.keys()
    }
    table = to_numbers(table, [time, *placed], path, decimal=source.options.decimal)
    about = _properties(top[:header])
    rows = table.select(pl.col(time).alias("time")).with_columns(
        *(table[name].alias(working) for name, working in placed.items()),
        *sightings.own_columns(table, [time, *placed]),
    )
    return rows.with_columns(
        _arena=pl.lit(about.get("arenaname") or "Arena 1"),
        _subject=pl.lit(about.get("subjectname") or "Subject 1"),
        _trial=pl.lit(about.get("trialname", "")),
        _unit=pl.lit(unit, pl.Float64),
    )


def _read(source: SourceRef) -> Detections:
    subjects = [
        rows
        for path in files_of(source)
        for grid in _grids(path, source)
        if (rows := _subject(grid, path, source)) is not None
    ]
    if not subjects:
        raise InputError(
            f"{source.path}: is from EthoVision, but has no X center and Y center. In EthoVision, "
            "choose Analysis, Export, Raw Data."
        )
    table = pl.concat(subjects, how="diagonal")
    if table.n_unique(["_trial", "_unit"]) > 1:
        raise InputError(f"{source.path}: holds several trials. Name a sheet with --sheet.")
    parts = [part for part in _PARTS.values() if f"_{part}_x" in table.columns]
    working = [f"_{part}_{axis}" for part in parts for axis in "xy"]
    places = table[working].to_numpy().reshape(len(table), len(parts), 2)
    rows = table.drop(*working, "_arena", "_subject", "_trial", "_unit").with_columns(
        sightings.frames_at(table["time"], source) + 1,
        *sightings.in_arenas(table["_arena"], table["_subject"]),
    )
    values = np.dstack([places, np.full(places.shape[:2], np.nan)])
    facts = Facts(mm_per_pixel=table["_unit"][0] if len(table) else None)
    return sightings.of_poses(
        rows, parts, values, source, facts=facts, least_likelihood=0, position="centre"
    ).with_setup(y_up=True)


def _recording(path: Path) -> RecordingKey:
    """The text files of a trial's subjects are one recording."""
    about = _properties(list(Probe(path).rows))
    if not about.get("trialname"):
        return RecordingKey(path.with_suffix(""))
    name = filenames.safe_name(f"{about.get('experiment', '')}-{about['trialname']}")
    return RecordingKey(path.with_name(name))


FORMATS = [
    Format(
        "ethovision",
        ".xlsx",
        _recognises,
        _read,
        recording=_recording,
        companions=re.compile(r"(Hardware|Trial Control|Manual Scoring|Statistics)-.*"),
    )
]
