"""AnimalTA's coordinates, in pixels: a pair of columns for each animal, or a row for each."""

import re

import polars as pl

from phenomot.data import Detections
from phenomot.formats import sightings
from phenomot.formats.base import Format, Probe, SourceRef
from phenomot.formats.spreadsheet import read_table
from phenomot.formats.tabular import wide
from phenomot.formats.tabular.numbers import to_numbers

_LONG = ["Frame", "Time", "Arena", "Ind", "X", "Y"]
_ANIMAL = re.compile(r"(?i)Arena[ _]?(\d+)[ _](.+)")


def _recognises(probe: Probe) -> bool:
    return any(
        {name.lower() for name in _LONG} <= {*row}
        or ({"frame", "time"} <= {*row} and any(re.match(r"xarena\d", name) for name in row))
        for row in probe.names
    )


def _read(source: SourceRef) -> Detections:
    table = read_table(source.path, expect=_LONG, sheet=source.options.sheet)
    sightings.require_columns(table.columns, _LONG[:2], source)
    wide.require_both_axes(table.columns, source)
    animals = {
        named.groups(): pair
        for name, pair in wide.pairs_in(table.columns).items()
        if (named := _ANIMAL.fullmatch(name))
    }
    placed = [name for pair in animals.values() for name in pair[:2]] or _LONG[4:]
    sightings.require_columns(table.columns, placed if animals else _LONG, source)
    numeric = [*_LONG[:2], *placed]
    table = to_numbers(table, numeric, source.path, decimal=source.options.decimal)
    if animals:
        table = pl.concat(
            table.drop(placed).with_columns(
                Arena=pl.lit(arena), Ind=pl.lit(animal), X=table[pair.x], Y=table[pair.y]
            )
            for (arena, animal), pair in animals.items()
        )
    # At a lowered rate, AnimalTA gives the video's frame as a fraction.
    frames = table["Frame"].round().cast(pl.Int64)
    rows = table.select(frame=frames, time="Time", x="X", y="Y").with_columns(
        *sightings.in_arenas(table["Arena"], table["Ind"]), *sightings.own_columns(table, _LONG)
    )
    return sightings.of_points(rows, source)


FORMATS = [Format("animalta", ".csv", _recognises, _read)]
