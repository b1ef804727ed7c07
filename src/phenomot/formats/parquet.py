"""Parquet: any table with usual column names, or a whole `Detections` without loss."""

import base64
import json
import zlib
from dataclasses import asdict, fields
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenomot.data import Clock, Detections, Facts
from phenomot.data.versions import check_version
from phenomot.formats import csv, limits
from phenomot.formats.base import Format, SourceRef, remembered
from phenomot.formats.tabular import column_roles

VERSION = 1
_KEY = "phenomot"


def _write(table: Detections, path: Path) -> None:
    clock = table.clock
    about = {
        "version": VERSION,
        "frames": _pack(np.diff(clock.frames, prepend=0).astype("<i8")),
        "seconds": None if clock.seconds is None else _pack(clock.seconds.astype("<f8")),
        "start": clock.start and clock.start.isoformat(),
        "names": clock.names,
        "facts": asdict(table.facts),
        "found": dict(table.found),
    }
    text = json.dumps(about, default=lambda value: value.tolist())  # NumPy's numbers
    table.rows.write_parquet(path, metadata={_KEY: text})


def _rows(source: SourceRef) -> pl.DataFrame:
    lazy = pl.scan_parquet(source.path, glob=False, hive_partitioning=False)
    limits.check_rows(source.path, lazy.select(pl.len()).collect().item())
    return lazy.collect()


_load = remembered(_rows)


def _read(source: SourceRef) -> Detections:
    path = source.path
    stored = pl.read_parquet_metadata(path).get(_KEY)
    if stored is None:
        return csv.from_table(_load(source), source)
    about = json.loads(stored)
    check_version(about.get("version"), VERSION, path)
    clock = Clock(
        np.cumsum(_unpack(about["frames"], "<i8")),
        about["seconds"] and _unpack(about["seconds"], "<f8"),
        about["start"] and datetime.fromisoformat(about["start"]),
        None if about["names"] is None else tuple(about["names"]),
    )
    facts = {fact.name: about["facts"].get(fact.name) for fact in fields(Facts)}
    facts["size"] = facts["size"] and tuple(facts["size"])
    return Detections(_rows(source), clock, Facts(**facts), about["found"])


def _roles(source: SourceRef) -> dict[str, str]:
    with source.path.open("rb") as file:
        columns = list(pl.read_parquet_schema(file))
    return column_roles.assign(columns, source.options.roles, source.path)


def _parts(source: SourceRef) -> list[str]:
    if is_whole(source.path) or not _roles(source).keys() & {"sequence", "file"}:
        return []
    return csv.sequences_in(_load(source), source)


def _media(source: SourceRef) -> Path | None:
    stored = pl.read_parquet_metadata(source.path).get(_KEY)
    if stored is None:
        return csv.photos_named_in(_load(source), source) if "file" in _roles(source) else None
    place = json.loads(stored)["facts"].get("media")
    return Path(place) if place and Path(place).exists() else None


def is_whole(path: Path) -> bool:
    """Return whether a Parquet file holds a whole `Detections`, to which nothing is to be added."""
    return _KEY in pl.read_parquet_metadata(path)


def _pack(values: NDArray[Any]) -> str:
    return base64.b64encode(zlib.compress(values.tobytes(), 1)).decode()


def _unpack(text: str, kind: str) -> NDArray[Any]:
    packed = base64.b64decode(text)
    return np.frombuffer(zlib.decompressobj().decompress(packed, 8 * limits.FRAMES), kind).copy()


FORMATS = [
    Format(
        "parquet",
        ".parquet",
        lambda probe: probe.head.startswith(b"PAR1"),
        _read,
        _write,
        _parts,
        media=_media,
    )
]
