"""CVAT for video out. Every sighting is a keyframe, and every absence is marked as outside."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from html import escape
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from phenomot.data import Detections, masks
from phenomot.data.table import MASK
from phenomot.formats import exporting
from phenomot.formats.boxes import DIGITS

_VERSION = 1
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Sighting(NamedTuple):
    """One row. `place` is its frame as CVAT counts, and `values` its attributes."""

    track: int
    label: str
    place: int
    box: list[float]
    mask: str | None
    values: dict[str, Any]


def write(table: Detections, path: Path) -> None:
    """Write boxes or points; a track in which every sighting has a mask is written as masks."""
    table = exporting.identified(table, "CVAT for video")
    places = exporting.positions(table.clock)
    count = int(places[-1]) + 1 if len(places) else 0
    sightings = _sightings(table)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(
            '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n'
        )
        file.write(_meta(table, sightings, count))
        for number, own in groupby(sightings, key=lambda one: one.track):
            file.writelines(_track(number, list(own), count, table.geometry == "points"))
        file.write("</annotations>\n")


def write_boxes(table: Detections, path: Path) -> None:
    """Write boxes even where there are masks, for tools that take no masks in tracks."""
    size = (
        max(exporting.frame_sizes(table, "CVAT for video"), default=None)
        if table.geometry == "masks"
        else table.facts.size
    )
    write(table.with_rows(table.rows.drop(MASK, strict=False)).with_facts(size=size), path)


@lru_cache(maxsize=4096)
def _text(value: str) -> str:
    """Return text that stays text inside an element or an attribute."""
    return re.sub(
        "[\t\n\r]", lambda space: f"&#{ord(space[0])};", escape(_NOT_XML.sub("\ufffd", value))
    )


def _sightings(table: Detections) -> list[Sighting]:
    table = table.with_rows(table.rows.sort("track", "frame"))
    columns = zip(
        table.tracks.tolist(),
        exporting.track_classes(table).fill_null(exporting.UNNAMED_CLASS),
        exporting.positions(table.clock)[table.clock.index(table.frames)].tolist(),
        table.boxes.tolist(),
        exporting.mask_list(table),
        exporting.own_values(table),
        strict=True,
    )
    sightings = [Sighting(*row) for row in columns]
    for one, (label, score) in zip(
        sightings,
        table.rows.select("class", pl.col("score").fill_nan(None)).iter_rows(),
        strict=True,
    ):
        one.values["track_id"] = one.track
        if score is not None:
            one.values["score"] = score
        if label not in (None, one.label):  # A fruit ripens, but a CVAT track has one label.
            one.values["class"] = label
    return sightings


def _meta(table: Detections, sightings: list[Sighting], count: int) -> str:
    width, height = max(exporting.frame_sizes(table, "CVAT for video", exact=False), default=(1, 1))
    attributes = "".join(
        f"<attribute><name>{_text(name)}</name><mutable>{name != 'track_id'}</mutable>"
        "<input_type>text</input_type><default_value></default_value><values></values></attribute>"
        for name in sorted(
            {name for one in sightings for name in one.values} - {"occluded", "interpolated"}
        )
    )
    kind = f"<type>any</type><attributes>{attributes}</attributes>"
    names = sorted({one.label for one in sightings})
    labels = "".join(f"<label><name>{_text(name)}</name>{kind}</label>\n" for name in names)
    ours = f"<version>{_VERSION}</version>"
    frames = table.clock.frames
    if not np.array_equal(exporting.positions(table.clock) + 1, frames):
        keys = frames.tolist() if len(frames) == count else list(range(count))
        ours += f"<frames>{json.dumps(keys)}</frames>"
    if table.clock.names:  # The video form has no file names of its own.
        ours += f"<files>{_text(json.dumps(table.clock.names))}</files>"
    if exporting.UNNAMED_CLASS not in table.rows["class"]:
        ours += f"<unnamed>{exporting.UNNAMED_CLASS}</unnamed>"
    return (
        f"<meta>\n<task>\n<name>{_text(table.facts.name or 'tracks')}</name><size>{count}</size>"
        "<mode>interpolation</mode><start_frame>0</start_frame>"
        f"<stop_frame>{max(count - 1, 0)}</stop_frame>\n"
        f"<labels>\n{labels}</labels>\n"
        f"<original_size><width>{width}</width><height>{height}</height></original_size>\n"
        f"</task>\n<phenomot>{ours}</phenomot>\n</meta>\n"
    )


def _track(number: int, own: list[Sighting], count: int, points: bool) -> Iterator[str]:
    seen = [one for one in own if one.values.get("status") != "filled"]
    masked = bool(seen) and all(one.mask for one in seen)
    own = [one for one in own if one.mask] if masked else own
    yield f'<track id="{number}" label="{_text(own[0].label)}" source="auto">\n'
    last = own[0].place - 2
    for one, (place, following) in zip(
        own, pairwise([*(one.place for one in own), count]), strict=True
    ):
        tag, shape = _shape(one, masked, points)
        occluded = int(str(one.values.pop("occluded", "")).lower() in ("1", "true"))
        guessed = one.values.pop("interpolated", "") == "1" or one.values.get("status") == "filled"
        keyframe = int(not guessed or place > last + 1 or following > place + 1 or one is own[-1])
        rest = (
            f'occluded="{occluded}" {shape} z_order="0">{_attributes(one.values.items())}</{tag}>\n'
        )
        yield f'<{tag} frame="{place}" outside="0" keyframe="{keyframe}" {rest}'
        if following > place + 1:
            yield f'<{tag} frame="{place + 1}" outside="1" keyframe="1" {rest}'
        last = place
    yield "</track>\n"


def _attributes(values: Iterable[tuple[str, Any]]) -> str:
    return "".join(
        f'<attribute name="{_text(name)}">'
        f"{value if type(value) in (int, float) else _text(str(value))}</attribute>"
        for name, value in values
    )


def _shape(one: Sighting, masked: bool, points: bool) -> tuple[str, str]:
    x, y, width, height = one.box
    if points:
        return "points", f'points="{x},{y}"'
    if not (masked and one.mask):
        right, bottom = round(x + width, DIGITS), round(y + height, DIGITS)
        return "box", f'xtl="{x}" ytl="{y}" xbr="{right}" ybr="{bottom}"'
    crop, (left, top) = masks.decode_crop(one.mask)
    crop = crop if crop.size else np.zeros((1, 1), np.bool_)
    edges = np.flatnonzero(np.diff(crop.ravel(), prepend=False))
    runs = ", ".join(map(str, np.diff(edges, prepend=0, append=crop.size).tolist()))
    return (
        "mask",
        f'rle="{runs}" left="{left}" top="{top}" width="{crop.shape[1]}" height="{crop.shape[0]}"',
    )
