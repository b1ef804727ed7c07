"""Column names that carry their units, and the dictionary that explains them."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any

import numpy as np
import polars as pl

#: The columns of one table under their keys, before they have units.
Values = dict[str, Any]
_TYPES: dict[str, pl.DataType] = {
    "real": pl.Float64(),
    "whole": pl.Int64(),
    "flag": pl.Boolean(),
    "text": pl.String(),
    "date": pl.Datetime("ms"),
}
_UNIT = re.compile(r"_(\{[LT]\}2?|deg|m)?_?(per_\{t\})?$")
_SINGULAR = {"frames": "frame", "s": "s", "days": "day"}
_DICTIONARY = ("table", "column", "trait", "label", "unit", "meaning", "method")


@dataclass(frozen=True)
class Units:
    """The units of one sequence's tables.

    Attributes:
        length: "px" or "mm".
        time: "frames", "s" or "days".
        masks: Whether areas and lengths are those of masks, and not of boxes.
    """

    length: str
    time: str
    masks: bool

    def fill(self, template: str) -> str:
        """Return a declared name or unit in these units."""
        box, length = ("", "length") if self.masks else ("box_", "box_diagonal")
        per = _SINGULAR[self.time]
        return template.format(L=self.length, T=self.time, t=per, box=box, length=length)


@dataclass(frozen=True)
class Column:
    """What a column holds.

    Attributes:
        trait: Its key, which is the same in any units; "sample" for a sample sheet's column.
        label: Words for an axis or a heading.
        is_key: Whether it says what a row is about, and is no measurement.
    """

    name: str
    trait: str
    label: str
    unit: str
    meaning: str
    method: str
    kind: pl.DataType
    is_key: bool


def describe(name: str, table: str = "any") -> Column:
    """Explain a column of a trait table. A name that is not declared is a sample sheet's."""
    if found := _by_name(table).get(name) or _by_name("any").get(name):
        return found
    meaning, method = "A fact about the sample", "From the sample sheet"
    return Column(name, "sample", name, "", meaning, method, pl.String(), is_key=True)


def columns(table: pl.DataFrame, trait: str) -> list[str]:
    """Return the names under which a table has a trait: several, if sequences differ in units."""
    return [name for name in table.columns if describe(name).trait == trait]


def column(table: pl.DataFrame, trait: str) -> str | None:
    """Return the name under which a table has a trait, such as "mean_speed"; None if it has not."""
    return next(iter(columns(table, trait)), None)


def trait_keys() -> list[str]:
    """Return the key of every trait."""
    return [key for key, (_, kind, *_) in _declared()["any"].items() if not kind.startswith("key")]


def dictionary(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Return the meaning, method and unit of every column of some tables."""
    rows = [
        (title, *(getattr(describe(name, title), part) for part in ("name", *_DICTIONARY[2:])))
        for title, table in tables.items()
        for name in table.columns
    ]
    return pl.DataFrame(rows, dict.fromkeys(_DICTIONARY, pl.String), orient="row")


def to_table(columns: Values, units: Units) -> pl.DataFrame:
    """Return columns as a table, and empty them. NaN and infinity become empty cells.

    Measurements keep the seven digits of a 32-bit number; keys, such as time, keep them all.
    """
    made = []
    for key in list(columns):
        about, values = _column("any", key, units), columns.pop(key)
        if about.kind == pl.Float64:
            values = np.asarray(values, np.float64 if about.is_key else np.float32)
            values = np.where(np.isinf(values), np.nan, values)
            made.append(pl.Series(about.name, values, nan_to_null=True))
        else:
            made.append(pl.Series(about.name, values, nan_to_null=True).cast(about.kind))
    return pl.DataFrame(made)


@cache
def _declared() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(files("phenomot.traits").joinpath("columns.toml").read_text("utf-8"))


@cache
def _column(table: str, key: str, units: Units) -> Column:
    template, kind, meaning, method = _declared()[table][key]
    ending = _UNIT.search(template)
    amount, per = ending.groups() if ending else (None, None)
    unit = units.fill(f"{amount or '1'}/{{t}}" if per else amount or "").replace("2", "²")
    label = units.fill(_UNIT.sub("", template)).replace("_", " ").capitalize()
    stored, is_key = _TYPES[kind.split()[-1]], kind.startswith("key")
    return Column(units.fill(template), key, label, unit, meaning, method, stored, is_key)


@cache
def _by_name(table: str) -> dict[str, Column]:
    choices = [Units(*one) for one in product(("px", "mm"), _SINGULAR, (True, False))]
    every = (_column(table, key, units) for key in _declared().get(table, ()) for units in choices)
    return {one.name: one for one in every}
