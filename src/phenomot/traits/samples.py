"""The sample sheet: what each sequence shows, and settings of its own."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Self

import polars as pl

from phenomot import formats
from phenomot.data.dates import parse_dates
from phenomot.data.order import loose_name
from phenomot.data.table import LINE
from phenomot.errors import InputError
from phenomot.formats.plain_text import plain
from phenomot.traits.schema import describe
from phenomot.traits.subjects import SUBJECTS

Row = dict[str, Any]
HAND_COUNT = "hand_count"
_NAMES = ("sequence", "name", "file", "filename", "video", "folder", "sample")  # best first
_HOMES = ("plant", "pot", "arena", "well")
_NUMBERS = ("mm_per_pixel", "fps", "population", HAND_COUNT)
_SETTINGS = ("mm_per_pixel", "fps", "interval", "start", "population", "subject")
# Accents, a final stop, and what parts a word from the next word or number, as in Col-0.
_MARKS = re.compile(r"[\u0300-\u036f]|\.$|(?<=[^\W\d])[\s_.-]+(?=\w)")
_ALIASES = {
    **dict.fromkeys(("mm_per_px", "mm/px", "mm/pixel", "scale (mm/px)"), "mm_per_pixel"),
    "frame_rate": "fps",
    "manual_count": HAND_COUNT,
}


@dataclass(frozen=True, eq=False)
class Samples:
    """A sample sheet.

    Attributes:
        source: Its file.
        rows: Each has `sequence` and `_line`, then settings and the user's own facts.
        facts: The names of the user's own columns.
        home: The column that tells the plants or arenas of one sequence apart, if any.
        names: The sequences of the run, if known.
        unplaced: Those whose plants cannot be matched to their rows.
    """

    source: str
    rows: Sequence[Row]
    facts: Sequence[str]
    home: str | None = None
    names: Sequence[str] = ()
    unplaced: Sequence[str] = ()

    def among(self, names: Iterable[str]) -> Self:
        """Return the sheet for one run. A row that names one of its sequences serves no other."""
        return replace(self, names=[unicodedata.normalize("NFC", name) for name in names])

    def with_earlier(self, earlier: "Samples", names: Iterable[str]) -> Self:
        """Add what an earlier sheet said of some sequences, if this one has no row for them."""
        home = self.home or earlier.home
        renamed = {earlier.home: home} if earlier.home else {}
        kept = [
            {renamed.get(key) or key: value for key, value in row.items()} | {"sequence": name}
            for name in names
            if not self._rows_of(name)
            for row in earlier._rows_of(name)
        ]
        if not kept:
            return self
        facts = list(dict.fromkeys([*self.facts, *(renamed.get(f) or f for f in earlier.facts)]))
        rows = [dict.fromkeys(facts) | row for row in (*self.rows, *kept)]
        return replace(self, rows=rows, facts=facts, home=home)

    def settings(self, name: str) -> dict[str, Any]:
        """Return the settings that the sheet gives one sequence."""
        agreed = _agreed(self._rows_of(name), _SETTINGS)
        return {key: value for key, value in agreed.items() if value is not None}

    def hand_count(self, name: str) -> float | None:
        """Return what was counted by hand in one sequence."""
        count: float | None = _agreed(self._rows_of(name), [HAND_COUNT])[HAND_COUNT]
        return count

    def about(self, name: str, home: str | None = None) -> Row:
        """Return the facts about a sequence, or about one of its plants or arenas.

        A fact on which its rows differ is None. One named like a trait starts with "sample_".
        """
        rows = self._rows_of(name)
        if home is not None and self.home and len(rows) > 1 and name not in self.unplaced:
            rows = self._rows_at(name, home) + [row for row in rows if not row[self.home]]
        agreed = _agreed(rows, self.facts)
        return {f"sample_{k}" if describe(k).trait != "sample" else k: v for k, v in agreed.items()}

    def problems(self, names: Iterable[str]) -> list[str]:
        """List sequences without a row, doubled names, unused rows and likely misspellings."""
        names = list(names)
        sheet = self.among(names)
        found = {name: sheet._rows_of(name) for name in names}
        used = {row[LINE] for rows in found.values() for row in rows}
        faults = {
            "no row for {}. Measured without the sheet's facts and settings": [
                f"'{name}'" for name, rows in found.items() if not rows
            ],
            "several rows for {}. Cells in which they differ are left empty": [
                f"'{name}' (lines {', '.join(str(row[LINE]) for row in rows)})"
                for name, rows in found.items()
                if self._doubled(rows)
            ],
            "no sequence for {}. Check the spelling": [
                f"'{row['sequence'] or ''}' (line {row[LINE]})"
                for row in self.rows
                if row[LINE] not in used
            ],
            "{} will be separate groups. Spell them alike if they are one": [
                f"{' and '.join(map(repr, spellings))} in {fact}"
                for fact in self.facts
                for spellings in _near_twins(row[fact] for row in self.rows)
            ],
        }
        return [
            f"{self.source}: {text.format(', '.join(listed))}."
            for text, listed in faults.items()
            if listed
        ]

    def misses(self, name: str, home: str | None) -> bool:
        """Return whether a sequence has a row for each plant or arena, but none for this one."""
        by_home = self.home and sum(bool(row[self.home]) for row in self._rows_of(name)) > 1
        return bool(by_home and home is not None and not self._rows_at(name, home))

    def strays(self, name: str, homes: Iterable[str]) -> list[str]:
        """Return the plants or arenas that a sequence's rows name, and that are none of `homes`."""
        rows = [row for row in self._rows_of(name) if self.home and row[self.home]]
        used = {row[LINE] for home in homes for row in self._rows_at(name, home)}
        return [row[self.home or ""] for row in rows if row[LINE] not in used and len(rows) > 1]

    def _rows_at(self, name: str, home: str) -> list[Row]:
        """Return the rows of one plant or arena. A1 serves for well-A1, and A01 for A1."""
        rows = [row for row in self._rows_of(name) if self.home and row[self.home]]
        for wanted in (home, home.rpartition("-")[2]):
            if found := [r for r in rows if loose_name(r[self.home or ""]) == loose_name(wanted)]:
                return found
        return []

    def _doubled(self, rows: list[Row]) -> bool:
        compartments = {loose_name(row[self.home] or "") for row in rows} if self.home else {""}
        clash = any(len({row.get(key) for row in rows} - {None}) > 1 for key in _SETTINGS)
        return len(rows) > len(compartments) or clash

    def _rows_of(self, name: str) -> list[Row]:
        """Return the rows with exactly this name, or else with it as people also write it."""
        alike = self._by_name.get(loose_name(name), [])
        exact = unicodedata.normalize("NFC", name)
        own = [row for row in alike if row["sequence"] == exact]
        return own or [row for row in alike if row["sequence"] not in self.names]

    @cached_property
    def _by_name(self) -> dict[str, list[Row]]:
        grouped: dict[str, list[Row]] = {}
        for row in self.rows:
            *folders, name = re.split(r"[/\\]+", (row["sequence"] or "").rstrip("/\\"))
            # Sequences that share a name have their folder's before it.
            for written in [name, *(f"{folder}-{name}" for folder in folders[-1:])]:
                grouped.setdefault(loose_name(written), []).append(row)
        return grouped


def read_samples(
    path: str | os.PathLike[str], *, decimal: str | None = None, date_order: str | None = None
) -> Samples:
    """Read a sample sheet from CSV or Excel.

    Args:
        decimal: "point" or "comma", where the numbers leave it open.
        date_order: "dmy", "mdy" or "ymd", where the dates leave it open.
    """
    table = formats.read_table(path, expect=["sequence", *_SETTINGS, HAND_COUNT, *_ALIASES])
    for alias, name in _ALIASES.items():
        table = table.rename({alias: name} if name not in table else {}, strict=False)
    table = table.rename({name: f"sample_{name}" for name in _in_another_sense(table)})
    given = [name for name in table.columns if name != LINE]
    if not given or table.is_empty():
        raise InputError(f"{path}: has no rows. Give a column 'sequence', and a row for each.")
    named = {plain(name): name for name in reversed(given)}
    key = next((named[name] for name in _NAMES if name in named), given[0])
    if key in (*_SETTINGS, HAND_COUNT):
        raise InputError(f"{path}: no column names the sequences. Add one called 'sequence'.")
    numbers = [name for name in _NUMBERS if name in given]
    if numbers:
        whole = [name for name in numbers if name == "population"]
        table = formats.to_numbers(table, numbers, path, whole=whole, decimal=decimal).fill_nan(
            None
        )
    rows = table.rename({key: "sequence"}).to_dicts()
    _tidy_settings(rows, path, date_order)
    facts = [name for name in given if name not in (key, *_SETTINGS, HAND_COUNT)]
    home = next((named[name] for name in _HOMES if named.get(name) in facts), None)
    return Samples(str(path), rows, facts, home)


def _in_another_sense(table: pl.DataFrame) -> Iterator[str]:
    """Yield columns that only share a setting's name: an animal's tag, a breeding population."""
    is_setting = {
        "subject": lambda cell: get_close_matches(cell.lower(), SUBJECTS, 1, 0.55),
        "population": lambda cell: cell[0].isdigit(),
    }
    for name, test in is_setting.items():
        cells = table[name].drop_nulls().to_list() if name in table else []
        if len(cells) and not any(map(test, cells)):
            yield name


def _tidy_settings(rows: list[Row], path: object, date_order: str | None) -> None:
    """Check the settings, and write subjects and dates in one way."""

    def refuse(row: Row, key: str, remedy: str) -> InputError:
        return InputError(f"{path}, line {row[LINE]}: {key} is '{row[key]}'. {remedy}.")

    for row in rows:
        for key in _NUMBERS:
            if row.get(key) is not None and not (
                row[key] > 0 or (key, row[key]) == (HAND_COUNT, 0)
            ):
                raise refuse(row, key, "Give a number above zero, or leave the cell empty")
        if row.get("fps") and row.get("interval"):
            raise refuse(row, "interval", "Give either fps or interval, not both")
        if subject := row.get("subject"):
            if subject.lower() not in SUBJECTS:
                raise refuse(row, "subject", f"Choose from: {', '.join(SUBJECTS)}")
            row["subject"] = subject.lower()
    dated = [row for row in rows if row.get("start")]
    try:
        dates = parse_dates([row["start"] for row in dated], date_order)
    except InputError as error:
        raise InputError(f"{path}, column start: {error}") from None
    for row, date in zip(dated, dates, strict=True):
        if date is None:
            raise refuse(row, "start", "Write a date such as 2025-05-01 09:00")
        row["start"] = date.isoformat()


def _agreed(rows: Sequence[Row], keys: Iterable[str]) -> Row:
    values = {key: {row.get(key) for row in rows} - {None} for key in keys}
    return {key: given.pop() if len(given) == 1 else None for key, given in values.items()}


def _near_twins(cells: Iterable[str | None]) -> list[list[str]]:
    """Return the sets of words that differ only in case, accents or stops. Aa and aa may differ."""
    spellings: dict[str, list[str]] = {}
    for cell in dict.fromkeys(cells):
        if cell and len(cell) > 2:
            word = _MARKS.sub("", unicodedata.normalize("NFKD", cell).casefold())
            spellings.setdefault(word, []).append(cell)
    return [alike for alike in spellings.values() if len(alike) > 1]
