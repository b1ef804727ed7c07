"""Wide tables, with a pair of columns for each body part, each animal, or each animal's part."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from phenomot.data import keypoints
from phenomot.data.arrays import Floats
from phenomot.errors import InputError, first_few
from phenomot.formats.base import SourceRef
from phenomot.formats.plain_text import plain
from phenomot.formats.tabular import box_columns, column_roles, units
from phenomot.formats.tabular.numbers import to_numbers

_X_NAME = re.compile(r"(.+[-_. ]|.*\d)[xX]()|()[xX]([-_. ].+|[A-Z0-9].*)|(.*[a-z])X")
_LIKELIHOODS = ("likelihood", "score", "confidence", "conf", "p")
_PART_COLUMNS = ("keypoint", "keypoints", "bodypart", "bodyparts", "node", "part")
_OF_A_PART = {"x": "x", "y": "y", "z": "z", "score": "likelihood"}
_ANIMAL = (
    r"(?i:animal|ind(?:ividual)?|inst(?:ance)?|id|subject|track|obj(?:ect)?|target|arena|well"
    r"|fish|mouse|rat|fly|larva|worm|bee|ant|bird|cell)[-_ ]?(?:\d+|[A-Z])"
)
# How much the distance between two points changes, over how far they move: 0 in a rigid body,
# and about 1 if each goes its own way.
_RIGID, _FREE = 0.25, 0.5
_FEWEST_ROWS = 10
_STILL = 0.005  # movement over distance, below which it may be only jitter


class Pair(NamedTuple):
    """The names of the columns that give one point."""

    x: str
    y: str
    likelihood: str | None = None
    z: str | None = None


#: By animal, and then by part. The one animal of a table with a row for each is None.
Layout = dict[str | None, dict[str, Pair]]


def pairs_in(columns: Sequence[str]) -> dict[str, Pair]:
    """Return the points that a header names, as in nose_x, nose.x, xNose, X1 or fish1_x (mm)."""
    pairs = {}
    for unit in dict.fromkeys([None, *map(units.of, columns)]):  # Pixels, if there are both.
        own = {units.without(name): name for name in columns if units.of(name) == unit}
        by_name = {bare.casefold(): name for bare, name in own.items()}
        unitless = {name.casefold(): name for name in columns}
        for bare, x in own.items():
            if not (match := _X_NAME.fullmatch(bare)):
                continue
            before, after = match[1] or match[5] or "", match[4] or ""
            y, z = (by_name.get(f"{before}{axis}{after}".casefold()) for axis in "yz")
            rated = (unitless.get(f"{before}{word}{after}".casefold()) for word in _LIKELIHOODS)
            if y:
                pairs[(before + after).strip("-_. ")] = Pair(
                    x, y, next(filter(None, rated), None), z
                )
        if pairs:
            break
    return pairs


def widened(table: pl.DataFrame, roles: dict[str, str], source: SourceRef) -> pl.DataFrame | None:
    """Return a table that has a row for each body part with one for each animal; else None."""
    part = next((name for name in table.columns if plain(name) in _PART_COLUMNS), None)
    if part is None or not {"x", "y"} <= roles.keys() or "width" in roles:
        return None
    names = table[part].cast(pl.String).drop_nulls().unique(maintain_order=True)
    # A plant has nodes and parts too, which are objects of their own.
    if plain(part) in ("node", "part") and not any(map(keypoints.is_body_part, names)):
        return None
    if len(names) < 2 or column_roles.is_ours(table.columns):
        return None
    keys = [name for role, name in roles.items() if role not in _OF_A_PART]
    keys += [name for name in table.columns if plain(name) in ("instance", "instanceidx")]
    if not keys or table.select(*keys, part).is_duplicated().any():
        raise InputError(
            f"{source.path}: has a row for each {part}, but does not say whose it is, and when. "
            "Name those columns with --columns frame=NAME,track=NAME."
        )
    endings = {
        roles[role]: ending + roles[role].removeprefix(units.without(roles[role]))
        for role, ending in _OF_A_PART.items()
        if role in roles
    }
    return table.group_by(keys, maintain_order=True).agg(
        pl.col(column)
        .filter(pl.col(part).cast(pl.String) == name)
        .first()
        .alias(f"{name}_{ending}")
        for name in names
        for column, ending in endings.items()
    )


def require_both_axes(columns: Sequence[str], source: SourceRef) -> None:
    """Refuse a header in which one of some numbered points lacks its x or its y."""
    paired = {name for pair in pairs_in(columns).values() for name in pair[:2]}
    kinds = {re.sub(r"\d+", "#", name) for name in paired}
    for name in columns:
        if name not in paired and re.sub(r"\d+", "#", name) in kinds:
            raise InputError(f"{source.path}: the column {name} lacks its other axis. Add it.")


def layout_of(table: pl.DataFrame, roles: dict[str, str], source: SourceRef) -> Layout | None:
    """Return what the pairs of columns are; None if the table's objects are one box or point."""
    pairs, shapes = pairs_in(table.columns), column_roles.shapes_in(roles)
    chosen = source.options.keypoints
    if not pairs or column_roles.is_ours(table.columns):
        return None
    if shapes and not chosen and not _are_no_shape(table, pairs, roles, source):
        return None
    require_both_axes(table.columns, source)
    separate: Layout = {name: {"centre": pair} for name, pair in pairs.items()}
    if chosen == "animals":
        return separate
    if "track" in roles or len(pairs) == 1:
        return {None: pairs}
    if bodies := _by_animal(pairs):
        return bodies
    if chosen or any(map(keypoints.is_body_part, pairs)):
        return {None: pairs}
    if all(re.fullmatch(rf"{_ANIMAL}([-_. ]?{_ANIMAL})?", name) for name in pairs):
        return separate
    freedom = _freedom(table, list(pairs.values()), source)
    is_numbered = len({re.sub(r"\d", "", name) for name in pairs}) == 1
    if freedom > _FREE:
        return separate
    if freedom < _RIGID or not is_numbered:
        return {None: pairs}
    raise InputError(
        f"{source.path}: {first_few([pair.x for pair in pairs.values()], 3)} may be parts of one "
        "object or separate objects. Say which with --keypoints box or --keypoints animals."
    )


def _are_no_shape(
    table: pl.DataFrame, pairs: dict[str, Pair], roles: dict[str, str], source: SourceRef
) -> bool:
    """Return whether columns that are named like a box or a centre are only some of the points."""
    shape, xy = column_roles.shapes_in(roles)[0]
    if source.options.roles.keys() & set(shape):
        return False
    taken = [pair for pair in pairs.values() if pair.x in {roles[role] for role in shape}]
    if taken and len(pairs) > 1 and all(pair.likelihood for pair in taken):
        return True
    if xy != "corners" or len(taken) < 2 or "track" in roles:
        return False
    if not re.fullmatch(r"[xX]\d", taken[0].x) or len(table) < _FEWEST_ROWS:
        return False
    if (key := roles.get("frame") or roles.get("time")) and not table[key].is_unique().all():
        return False
    first, second = values_of(table, taken[:2], source)[..., :2].transpose(1, 0, 2)
    return bool((second < first).any(axis=1).mean() > 0.1)  # x2 is left of x1: no corners


def _by_animal(pairs: dict[str, Pair]) -> Layout | None:
    """Return the parts of each animal, for names such as mouse1_nose or Nose_1."""
    for pattern in (
        rf"(?P<animal>{_ANIMAL})[-_. ](?P<part>.+)",
        rf"(?P<part>.+?)[-_. ](?P<animal>{_ANIMAL}|\d+)",
        r"(?P<animal>[^-_. ]+)[-_. ](?P<part>.+)",
    ):
        layout: Layout = {}
        for name, pair in pairs.items():
            if match := re.fullmatch(pattern, name):
                layout.setdefault(match["animal"], {})[match["part"]] = pair
        parts = list(layout.values())
        if len(parts) < 2 or sum(map(len, parts)) < len(pairs):
            continue
        if any(one.keys() != parts[0].keys() for one in parts):
            continue
        # A body may have a left and a right of most things, but only one nose.
        has_heads = any(re.fullmatch(r"(?i)nose|snout|head|beak", part) for part in parts[0])
        are_named = all(re.fullmatch(_ANIMAL, str(name)) for name in layout)
        are_arenas = any(re.fullmatch(_ANIMAL, part) for part in parts[0])
        if len(parts[0]) > 1 and (has_heads or are_named) and not are_arenas:
            return layout
    return None


def _freedom(table: pl.DataFrame, pairs: list[Pair], source: SourceRef) -> float:
    """Return how freely neighbouring points move apart; NaN if the rows are too few or still."""
    values = values_of(table.gather_every(1 + len(table) // 2000), pairs, source)
    places, lag, ratios = values[..., 0] + 1j * values[..., 1], 1 + len(values) // 20, []
    for first, second in pairwise(places.T):
        both = np.column_stack([first, second])[np.isfinite(first + second)]
        both = both[(both.real != both.imag).all(axis=1) | (both.real > 0).all(axis=1)]
        if len(both) < _FEWEST_ROWS + lag:
            continue
        distance = np.abs(both[:, 0] - both[:, 1])
        moved = np.abs(both[lag:] - both[:-lag]).mean()
        if moved > _STILL * distance.mean():
            ratios.append(np.abs(distance[lag:] - distance[:-lag]).mean() / moved)
    return float(np.median(ratios)) if ratios else np.nan


def values_of(table: pl.DataFrame, pairs: Sequence[Pair], source: SourceRef) -> Floats:
    """Return (N, K, 3) x, y and likelihood; NaN where the table has none."""
    names = [name for pair in pairs for name in pair[:3] if name]
    box_columns.check_thousands(table, [name for pair in pairs for name in pair[:2]], source)
    numbers = to_numbers(table, names, source.path, decimal=source.options.decimal)
    values = np.full((len(table), len(pairs), 3), np.nan, order="F")
    for k, pair in enumerate(pairs):
        for axis, name in enumerate(pair[:3]):
            if name:
                values[:, k, axis] = numbers[name].to_numpy()
    return values


def columns_of(column: pl.Series, word: str) -> list[pl.Series]:
    """Return a column of keypoints as <part>_x, <part>_y and <part>_<word>."""
    return [
        part.arr.get(axis).fill_nan(None).alias(f"{part.name}_{ending}")
        for part in column.struct.unnest()
        for axis, ending in enumerate(("x", "y", word))
    ]
