"""CVAT XML: in, the forms for video and for images; out, the form for video.

CVAT counts a video's frames from 0 and phenomot from 1, so 1 is added. In an export every
sighting is a keyframe, and every absence is marked as outside. CVAT has no tracks of masks: in
both directions each mask is a track of its own, and the attribute track_id holds its identity.
"""

import itertools
import json
import math
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from html import escape
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import polars as pl

from phenomot.data import Clock, Detections, Facts, masks
from phenomot.data.suffixes import VIDEOS
from phenomot.data.table import MASK
from phenomot.data.versions import check_version
from phenomot.discovery import filenames
from phenomot.discovery.photos import photos_in
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import alignment, documents, export, limits, segmentations
from phenomot.formats.alignment import Size
from phenomot.formats.base import Format, Probe, SourceRef, remembered
from phenomot.formats.shapes import Box, Shapes, box_around, ellipse, from_corners
from phenomot.formats.tabular.box_columns import DIGITS

_SHAPES = ("box", "polygon", "polyline", "points", "ellipse", "mask", "skeleton")
_VERSION = 2
_RESIZE = "Correct the task's size."
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@remembered
def _load(source: SourceRef) -> tuple[Element, dict[str, Element]]:
    """Return the root, and by name the tasks of a project that has several."""
    root = documents.read_xml(source.path)
    tasks = root.findall("meta/project/tasks/task")
    names = [task.findtext("name", "") for task in tasks]
    if len(set(names)) < len(names):
        names = [f"{name}-{task.findtext('id')}" for name, task in zip(names, tasks, strict=True)]
    return root, dict(zip(names, tasks, strict=True)) if len(tasks) > 1 else {}


def _read(source: SourceRef) -> Detections:
    meta, entries = _entries(source)
    if version := meta.findtext("phenomot/version"):
        check_version(int(version), _VERSION, source.path)
    if images := [entry for entry in entries if entry.tag == "image"]:
        return _from_images(images, source)
    return _from_tracks([entry for entry in entries if entry.tag == "track"], meta, source)


def _entries(source: SourceRef) -> tuple[Element, list[Element]]:
    """Return the description of a sequence, and its images or tracks."""
    root, tasks = _load(source)
    if source.part and tasks:
        task = tasks[source.part]
        return task, [entry for entry in root if entry.get("task_id") == task.findtext("id")]
    meta = next(root.iter("meta"), Element("meta"))
    if not source.part:
        return meta, list(root)
    series = _series(root, source)
    return meta, [e for e in root.iterfind("image") if series[e.attrib["name"]] == source.part]


def _media(source: SourceRef) -> Path | None:
    meta, entries = _entries(source)
    names = [entry.attrib["name"] for entry in entries if entry.tag == "image"]
    if names := names or json.loads(meta.findtext("phenomot/files") or "[]"):
        return alignment.folder_of(names, source)
    return _footage(meta, source)


def _footage(meta: Element, source: SourceRef) -> Path | None:
    """Return the video of a task with tracks, or the frames that were exported with it."""
    beside = source.path.absolute().parent
    name = filenames.base_name(meta.findtext(".//source") or "")
    videos = [path for path in filenames.files_in(beside, VIDEOS) if path.name == name]
    is_export = source.path.name == "annotations.xml" and not source.part
    if not videos and is_export and photos_in(beside / "images"):
        return beside / "images"
    return next(iter(videos), None)


def _size(width: str | None, height: str | None) -> Size | None:
    return (int(width), int(height)) if width and height else None


def _from_images(images: list[Element], source: SourceRef) -> Detections:
    shapes = Shapes(source.path)
    sizes = [_size(image.get("width"), image.get("height")) for image in images]
    for position, (image, size) in enumerate(zip(images, sizes, strict=True)):
        for shape in image:
            if shape.tag in _SHAPES:
                _add(shapes, position, shape, size, shape.get("track_id"), shape.get("label"))
    names = [image.attrib["name"] for image in images]
    return alignment.pair(names, source, names[0]).table(shapes.rows(), sizes, source)


def _from_tracks(tracks: list[Element], meta: Element, source: SourceRef) -> Detections:
    size = _size(meta.findtext(".//original_size/width"), meta.findtext(".//original_size/height"))
    size = size or source.options.size
    listed = _listed_frames(meta, source)
    shapes, ids = Shapes(source.path), _ids(tracks, source)
    for track, number in zip(tracks, ids, strict=True):
        for frame, shape in _visible(track, listed):
            _add(shapes, frame, shape, size, number, track.get("label"))
    rows = shapes.rows().sort("frame", maintain_order=True)
    if meta.findtext("phenomot/unnamed"):
        rows = rows.with_columns(pl.col("class").replace(meta.findtext("phenomot/unnamed"), None))
    places, facts = rows["frame"].to_numpy(), Facts(size=size)
    keys, names = (
        json.loads(meta.findtext(f"phenomot/{tag}") or "[]") for tag in ("frames", "files")
    )
    if keys or names:  # Our own export, of named frames or of frames that do not count 1, 2, 3.
        own = Clock(
            np.array(keys or range(1, len(names) + 1), np.int64), names=tuple(names) or None
        )
        media = alignment.folder_of(names, source)
        table = Detections.from_rows(rows.with_columns(frame=own.frames[places]), own, facts)
        return table.with_facts(media=str(media) if media else None)
    clock = (
        Clock(limits.listed_frames(source.path, listed, places, _RESIZE) + 1) if listed else None
    )
    table = Detections.from_rows(rows.with_columns(frame=places + 1), clock, facts)
    footage = _footage(meta, source)
    if footage and footage.is_dir():  # A job may start anywhere, and take every n-th frame.
        photos = {filenames.stem(name): name for name in photos_in(footage)}
        stems = [f"frame_{frame - 1:06}" for frame in table.clock.frames.tolist()]
        if all(stem in photos for stem in stems):
            table = table.with_clock(
                replace(table.clock, names=tuple(map(photos.__getitem__, stems)))
            )
    return table.with_facts(media=str(footage)) if footage else table


def _listed_frames(meta: Element, source: SourceRef) -> range:
    """Return the frames of the task or job. A project numbers them on across tasks, so: none."""
    step = re.search(r"step *= *([1-9]\d*)", meta.findtext(".//frame_filter") or "")
    start, count = (int(meta.findtext(f".//{tag}") or 0) for tag in ("start_frame", "size"))
    limits.check(source.path, count, limits.FRAMES, "frames", _RESIZE)
    stride = int(step[1]) if step else 1
    return range(start, start + (0 if source.part else count * stride), stride)


def _ids(tracks: list[Element], source: SourceRef) -> list[str | None]:
    """Return the id in each track's track_id attribute, or CVAT's own where those are no ids.

    A track that lacks the attribute, or shares a frame with an earlier one of its id, is new.
    """
    taken: set[tuple[str, str | None]] = set()
    ids: list[str | None] = []
    repeats = 0
    for track in tracks:
        given = (track.findtext("*/attribute[@name='track_id']") or "").strip()
        seen = {(given, shape.get("frame")) for shape in track if shape.get("outside") == "0"}
        is_free = taken.isdisjoint(seen)
        ids.append(given if given and is_free else None)
        repeats += bool(given and not is_free)
        taken |= seen if is_free else set()
    if not any(ids) or (repeats and len({*ids} - {None}) == 1):  # the attribute's default value
        return [track.get("id") for track in tracks]
    if repeats:
        message = (
            f"{source.path}: {repeats:,} tracks repeat a track_id within a frame, and get new ids."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    spare = itertools.count(
        max((int(one) for one in ids if one and one.isdecimal()), default=0) + 1
    )
    return [one or str(next(spare)) for one in ids]


def _visible(track: Element, listed: range) -> Iterator[tuple[int, Element]]:
    """Yield a track's shapes by frame. As in CVAT, one that is not closed by outside goes on."""
    keyed = sorted(
        ((int(s.attrib["frame"]), s) for s in track if s.tag in _SHAPES), key=lambda pair: pair[0]
    )
    ending = [(listed.stop, shape) for _, shape in keyed[-1:]]
    for (frame, shape), (until, following) in pairwise(keyed + ending):
        if shape.get("outside") == "1":
            continue
        yield frame, shape
        between = range(frame + listed.step, until, listed.step) if shape.tag == "box" else ()
        limits.check("A CVAT track", len(between), limits.FRAMES, "frames", "Correct its frames.")
        for at in between:
            share = (at - frame) / (until - frame)
            guess = Element("box", shape.attrib, keyframe="0")
            for side in ("xtl", "ytl", "xbr", "ybr"):
                start, end = float(shape.attrib[side]), float(following.attrib[side])
                guess.set(side, f"{start + share * (end - start):.2f}")
            guess.extend(shape)
            yield at, guess


def _add(
    shapes: Shapes, frame: int, shape: Element, size: Size | None, track: Any, label: Any
) -> None:
    own = {
        entry.get("name", ""): entry.text
        for entry in shape
        if entry.tag == "attribute" and entry.text
    }
    if shape.get("occluded") == "1":
        own["occluded"] = "1"
    if shape.get("keyframe") == "0":
        own["interpolated"] = "1"
    given = own.pop("track_id", None)
    score, label = own.pop("score", None), own.pop("class", label)
    shapes.add(frame, *_geometry(shape, size, shapes.where), score, track or given, label, own)


def _geometry(shape: Element, size: Size | None, where: object) -> tuple[Box | None, str | None]:
    values, turn = shape.attrib, float(shape.get("rotation", 0))
    if shape.tag == "mask":
        return None, _mask(values, size, where)
    if shape.tag == "box":
        left, top, right, bottom = (float(values[side]) for side in ("xtl", "ytl", "xbr", "ybr"))
        if not turn:
            return from_corners(left, top, right, bottom), None
        points = [left, top, right, top, right, bottom, left, bottom]
    elif shape.tag == "ellipse":
        points = ellipse(*(float(values[name]) for name in ("cx", "cy", "rx", "ry")))
    else:
        parts = [
            p
            for p in shape.iter()
            if "points" in p.attrib and (p is shape or p.get("outside") != "1")
        ]
        points = [
            float(value) for part in parts for value in re.split("[,;]", part.attrib["points"])
        ]
    points = _rotated(points, turn) if turn else points
    if size and shape.tag in ("polygon", "ellipse"):
        return box_around(points), segmentations.from_polygons([points], size, where)
    return box_around(points), None


def _rotated(points: list[float], degrees: float) -> list[float]:
    xy = np.array(points).view(np.complex128)
    turned = (xy - xy.mean()) * np.exp(1j * math.radians(degrees)) + xy.mean()
    return list(turned.view(np.float64).round(6).tolist())


def _mask(values: dict[str, str], size: Size | None, where: object) -> str:
    """Decode CVAT's own run lengths, which go along the rows of the mask's box."""
    if size is None:
        raise InputError(f"{where}: has masks but no frame size. Give it with --image-size WxH.")
    left, top, width, height = (
        int(float(values[name])) for name in ("left", "top", "width", "height")
    )
    limits.check_size(where, width, height)
    runs = np.array(values["rle"].split(","), np.int64).clip(-1, width * height + 1)
    if runs.min() < 0 or runs.sum() != width * height:
        raise InputError(
            f"{where}: a mask's runs do not fill its {width}x{height} box. Export the file again."
        )
    crop = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
    return segmentations.from_crop(crop, (left, top), size, where)


def _parts(source: SourceRef) -> list[str]:
    if not re.search("<project>|<image ", Probe(source.path).text):
        return []
    root, tasks = _load(source)
    return list(tasks or dict.fromkeys(_series(root, source).values()))


def _series(root: Element, source: SourceRef) -> dict[str, str]:
    return source.sequence_of(image.attrib["name"] for image in root.iterfind("image"))


class _Keyframe(NamedTuple):
    """One row. `place` is its frame as CVAT counts, and `values` its attributes."""

    track: int
    label: str
    place: int
    box: list[float]
    mask: str | None
    values: dict[str, Any]


def _write(table: Detections, path: Path) -> None:
    """Write boxes or points; a track in which every sighting has a mask is written as masks."""
    table = export.identified(table, "CVAT for video")
    places = export.positions(table.clock)
    count = int(places[-1]) + 1 if len(places) else 0
    keyframes = _keyframes(table)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(
            '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n'
        )
        file.write(_meta(table, keyframes, count))
        spare = itertools.count(int(table.tracks.max(initial=0)) + 1)
        for number, group in groupby(keyframes, key=lambda one: one.track):
            own = list(group)
            seen = [one for one in own if one.values.get("status") != "filled"]
            if seen and all(one.mask for one in seen):
                for one in filter(lambda one: one.mask, own):
                    file.writelines(_track(next(spare), [one], count, "mask"))
            else:
                tag = "points" if table.geometry == "points" else "box"
                file.writelines(_track(number, own, count, tag))
        file.write("</annotations>\n")


def _write_boxes(table: Detections, path: Path) -> None:
    """Write boxes even where there are masks, for tools that take no masks in tracks."""
    size = (
        max(export.frame_sizes(table, "CVAT for video"), default=None)
        if table.geometry == "masks"
        else table.facts.size
    )
    _write(table.with_rows(table.rows.drop(MASK, strict=False)).with_facts(size=size), path)


@lru_cache(maxsize=4096)
def _escaped(value: str) -> str:
    """Return text that stays text inside an element or an attribute."""
    return re.sub(
        "[\t\n\r]", lambda space: f"&#{ord(space[0])};", escape(_NOT_XML.sub("\ufffd", value))
    )


def _keyframes(table: Detections) -> list[_Keyframe]:
    table = table.with_rows(table.rows.sort("track", "frame"))
    columns = zip(
        table.tracks.tolist(),
        export.track_classes(table).fill_null(export.UNNAMED_CLASS),
        export.positions(table.clock)[table.clock.index(table.frames)].tolist(),
        table.boxes.tolist(),
        export.mask_list(table),
        export.own_values(table),
        strict=True,
    )
    keyframes = [_Keyframe(*row) for row in columns]
    for one, (label, score) in zip(
        keyframes,
        table.rows.select("class", pl.col("score").fill_nan(None)).iter_rows(),
        strict=True,
    ):
        one.values["track_id"] = one.track
        if score is not None:
            one.values["score"] = score
        if label not in (None, one.label):  # A fruit ripens, but a CVAT track has one label.
            one.values["class"] = label
    return keyframes


def _meta(table: Detections, keyframes: list[_Keyframe], count: int) -> str:
    width, height = max(export.frame_sizes(table, "CVAT for video", exact=False), default=(1, 1))
    attributes = "".join(
        f"<attribute><name>{_escaped(name)}</name><mutable>{name != 'track_id'}</mutable>"
        "<input_type>text</input_type><default_value></default_value><values></values></attribute>"
        for name in sorted(
            {name for one in keyframes for name in one.values} - {"occluded", "interpolated"}
        )
    )
    kind = f"<type>any</type><attributes>{attributes}</attributes>"
    names = sorted({one.label for one in keyframes})
    labels = "".join(f"<label><name>{_escaped(name)}</name>{kind}</label>\n" for name in names)
    ours = f"<version>{_VERSION}</version>"
    frames = table.clock.frames
    if not np.array_equal(export.positions(table.clock) + 1, frames):
        keys = frames.tolist() if len(frames) == count else list(range(count))
        ours += f"<frames>{json.dumps(keys)}</frames>"
    if table.clock.names:  # The video form has no file names of its own.
        ours += f"<files>{_escaped(json.dumps(table.clock.names))}</files>"
    if export.UNNAMED_CLASS not in table.rows["class"]:
        ours += f"<unnamed>{export.UNNAMED_CLASS}</unnamed>"
    return (
        f"<meta>\n<task>\n<name>{_escaped(table.facts.name or 'tracks')}</name><size>{count}</size>"
        "<mode>interpolation</mode><start_frame>0</start_frame>"
        f"<stop_frame>{max(count - 1, 0)}</stop_frame>\n"
        f"<labels>\n{labels}</labels>\n"
        f"<original_size><width>{width}</width><height>{height}</height></original_size>\n"
        f"</task>\n<phenomot>{ours}</phenomot>\n</meta>\n"
    )


def _track(number: int, own: list[_Keyframe], count: int, tag: str) -> Iterator[str]:
    yield f'<track id="{number}" label="{_escaped(own[0].label)}" source="auto">\n'
    last = own[0].place - 2
    for one, (place, following) in zip(
        own, pairwise([*(one.place for one in own), count]), strict=True
    ):
        shape = _shape(one, tag)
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
        f'<attribute name="{_escaped(name)}">'
        f"{value if type(value) in (int, float) else _escaped(str(value))}</attribute>"
        for name, value in values
    )


def _shape(one: _Keyframe, tag: str) -> str:
    x, y, width, height = one.box
    if tag == "points":
        return f'points="{x},{y}"'
    if tag == "box" or not one.mask:
        right, bottom = round(x + width, DIGITS), round(y + height, DIGITS)
        return f'xtl="{x}" ytl="{y}" xbr="{right}" ybr="{bottom}"'
    crop, (left, top) = masks.decode_crop(one.mask)
    crop = crop if crop.size else np.zeros((1, 1), np.bool_)
    edges = np.flatnonzero(np.diff(crop.ravel(), prepend=False))
    runs = ", ".join(map(str, np.diff(edges, prepend=0, append=crop.size).tolist()))
    return (
        f'rle="{runs}" left="{left}" top="{top}" width="{crop.shape[1]}" height="{crop.shape[0]}"'
    )


FORMATS = [
    Format(
        "cvat",
        ".xml",
        lambda probe: probe.root == "annotations",
        _read,
        _write,
        _parts,
        media=_media,
    ),
    Format("cvat-boxes", ".xml", write=_write_boxes),
]
