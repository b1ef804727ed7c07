"""The regions file: JSON that can be written by hand."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from phenomot.data.site_names import site_name
from phenomot.data.versions import check_version
from phenomot.errors import InputError
from phenomot.formats import atomic
from phenomot.traits.regions import Kind, Region, Regions

_FORMAT = 2  # has head counts. A file without any is written as 1, which every release reads.
_SHAPES = ("box", "circle", "polygon", "line")
Point = tuple[float, float]
Cells = Annotated[int, Field(ge=1, le=200)]


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class _RegionEntry(_StrictModel):
    name: str | None = None
    kind: Kind
    box: tuple[float, float, PositiveFloat, PositiveFloat] | None = None
    circle: tuple[float, float, PositiveFloat] | None = None
    polygon: Annotated[list[Point], Field(min_length=3)] | None = None
    line: tuple[Point, Point] | None = None
    grid: tuple[Cells, Cells] | None = None
    count: NonNegativeInt | None = None
    sequences: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if sum(getattr(self, shape) is not None for shape in _SHAPES) != 1:
            raise ValueError(f"give exactly one of {', '.join(_SHAPES)}")
        if (self.kind == "line") != (self.line is not None):
            raise ValueError('the kind "line" and the shape "line" go together')
        if self.line and self.line[0] == self.line[1]:
            raise ValueError("a line needs two points that differ")
        if self.grid and not self.box:
            raise ValueError("only a box can be split into a grid")
        if self.count is not None and self.kind != "arena":
            raise ValueError("only an arena has a count")
        return self

    def regions(self, number: int) -> Iterator[Region]:
        name = self.name or f"{self.kind}{number}"
        if self.box and self.grid:
            x, y, width, height = self.box
            width, height = width / self.grid[0], height / self.grid[1]
            prefix = f"{self.name}-" if self.name else ""
            for row, column in product(range(self.grid[1]), range(self.grid[0])):
                cell = f"{prefix}{site_name(row, column)}"
                yield Region.box(
                    cell, self.kind, x + column * width, y + row * height, width, height
                )
        elif self.box:
            yield Region.box(name, self.kind, *self.box)
        elif self.circle:
            yield Region.circle(name, self.kind, *self.circle)
        else:
            yield Region(name, self.kind, np.array(self.polygon or self.line, np.float64))


class _RegionFile(_StrictModel):
    format_version: int = _FORMAT
    size: tuple[PositiveInt, PositiveInt] | None = None
    regions: list[_RegionEntry]


def read_regions(path: str | os.PathLike[str]) -> Regions:
    """Read a regions file."""
    try:
        written = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except ValueError as error:
        raise InputError(f"{path}: not JSON ({error}). Correct it; see docs/arenas.md.") from error
    return parse_regions(written, path)


def parse_regions(written: object, path: object = "The regions") -> Regions:
    """Return the regions in the content of a regions file. `path` starts each message."""
    if not isinstance(written, dict):
        raise InputError(f'{path}: holds no "regions". Write {{"regions": [...]}}.')
    check_version(written.get("format_version", _FORMAT), _FORMAT, path)
    try:
        file = _RegionFile.model_validate(written)
    except ValidationError as error:
        faults = "; ".join(_fault(one["loc"], one["msg"]) for one in error.errors()[:3])
        raise InputError(f"{path}: {faults}.") from None
    regions, numbers = [], Counter[str]()
    for entry in file.regions:
        numbers[entry.kind] += 1
        regions += [
            replace(one, sequences=entry.sequences, count=entry.count)
            for one in entry.regions(numbers[entry.kind])
        ]
    _check_names(regions, path)
    return Regions(regions, file.size, str(path))


def write_regions(regions: Regions, path: str | os.PathLike[str]) -> None:
    """Write a regions file, one region to a line."""
    content = regions_content(regions)
    entries = ",\n".join(
        f"  {json.dumps(one, ensure_ascii=False)}" for one in content.pop("regions")
    )
    head = json.dumps(content).removesuffix("}")
    atomic.write_text(path, f'{head}, "regions": [\n{entries}\n]}}\n')


def regions_content(regions: Regions) -> dict[str, Any]:
    """Return the content of a regions file: what `parse_regions` reads."""
    counted = any(one.count is not None for one in regions.regions)
    return {
        "format_version": _FORMAT if counted else 1,
        "size": regions.size and list(regions.size),
        "regions": [region_entry(one) for one in regions.regions],
    }


def region_entry(region: Region) -> dict[str, Any]:
    """Return a region as the file lists it."""
    entry: dict[str, Any] = {"name": region.name, "kind": region.kind}
    if region.is_round:
        middle = region.outline.mean(axis=0)
        entry["circle"] = np.round([*middle, np.hypot(*region.outline[0] - middle)], 3).tolist()
    else:
        entry["line" if region.kind == "line" else "polygon"] = region.outline.round(3).tolist()
    if region.count is not None:
        entry["count"] = region.count
    return entry | ({"sequences": list(region.sequences)} if region.sequences else {})


def _check_names(regions: list[Region], path: object) -> None:
    """Refuse two regions that would share a row in some sequence's tables."""
    alike: dict[tuple[str, str], list[set[str]]] = {}
    for one in regions:
        if one.kind not in ("exit", "ignore"):
            kind = "pot" if one.kind == "arena" else one.kind
            alike.setdefault((kind, one.name), []).append(set(one.sequences))
    for (_, name), owners in alike.items():
        if any(not a or not b or a & b for a, b in combinations(owners, 2)):
            raise InputError(f"{path}: two regions are named '{name}'. Give each its own name.")


def _fault(place: tuple[int | str, ...], message: str) -> str:
    where = [str(part) for part in place]
    if len(place) > 1 and place[0] == "regions" and isinstance(place[1], int):
        where = [f"region {place[1] + 1}", *where[2:3]]
    return f"{', '.join(where)}: {message.removeprefix('Value error, ')}"
