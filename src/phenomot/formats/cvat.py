"""CVAT XML in: the form for video, with tracks, and the form for images.

CVAT counts a video's frames from 0 and phenomot from 1, so 1 is added.
"""

import json
import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import polars as pl

from phenomot.data import Clock, Detections, Facts
from phenomot.data.series import series_of
from phenomot.data.suffixes import VIDEOS
from phenomot.errors import InputError
from phenomot.formats import cvat_writing, documents, limits, listing, photos, rle
from phenomot.formats.base import Format, Probe, Source, remembered
from phenomot.formats.shapes import Box, Shapes, box_around, ellipse, from_corners

_SHAPES = ("box", "polygon", "polyline", "points", "ellipse", "mask", "skeleton")


@remembered
def _load(source: Source) -> tuple[Element, dict[str, Element]]:
    """Return the root, and by name the tasks of a project that has several."""
    root = documents.read_xml(source.path)
    tasks = root.findall("meta/project/tasks/task")
    names = [task.findtext("name", "") for task in tasks]
    if len(set(names)) < len(names):
        names = [f"{name}-{task.findtext('id')}" for name, task in zip(names, tasks, strict=True)]
    return root, dict(zip(names, tasks, strict=True)) if len(tasks) > 1 else {}


def _read(source: Source) -> Detections:
    root, tasks = _load(source)
    if source.part and not tasks:
        series = _series(root)
        images = [e for e in root.iterfind("image") if series[e.attrib["name"]] == source.part]
        return _from_images(images, source)
    meta = tasks[source.part] if source.part else next(root.iter("meta"), Element("meta"))
    entries = [e for e in root if not source.part or e.get("task_id") == meta.findtext("id")]
    if images := [entry for entry in entries if entry.tag == "image"]:
        return _from_images(images, source)
    return _from_tracks([entry for entry in entries if entry.tag == "track"], meta, source)


def _size(width: str | None, height: str | None) -> photos.Size | None:
    return (int(width), int(height)) if width and height else None


def _from_images(images: list[Element], source: Source) -> Detections:
    shapes = Shapes(source.path)
    sizes = [_size(image.get("width"), image.get("height")) for image in images]
    for position, (image, size) in enumerate(zip(images, sizes, strict=True)):
        for shape in image:
            if shape.tag in _SHAPES:
                _add(shapes, position, shape, size, shape.get("track_id"), shape.get("label"))
    names = [image.attrib["name"] for image in images]
    return photos.pair(names, source, names[0]).table(shapes.rows(), sizes, source)


def _from_tracks(tracks: list[Element], meta: Element, source: Source) -> Detections:
    size = _size(meta.findtext(".//original_size/width"), meta.findtext(".//original_size/height"))
    size = size or source.options.size
    listed = _listed_frames(meta, source)
    shapes, ids = Shapes(source.path), _ids(tracks)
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
        media = photos.folder_of(names, source)
        table = Detections.from_rows(rows.with_columns(frame=own.frames[places]), own, facts)
        return table.with_facts(media=str(media) if media else None)
    clock = Clock(np.union1d(np.array(listed, np.int64), places) + 1) if listed else None
    name = listing.base_name(meta.findtext(".//source") or "")
    videos = [path for path in listing.files_in(source.path.parent, VIDEOS) if path.name == name]
    table = Detections.from_rows(rows.with_columns(frame=places + 1), clock, facts)
    return table.with_facts(media=str(videos[0].absolute())) if videos else table


def _listed_frames(meta: Element, source: Source) -> range:
    """Return the frames of the task or job. A project numbers them on across tasks, so: none."""
    step = re.search(r"step *= *([1-9]\d*)", meta.findtext(".//frame_filter") or "")
    start, count = (int(meta.findtext(f".//{tag}") or 0) for tag in ("start_frame", "size"))
    limits.check(source.path, count, limits.FRAMES, "frames", "Correct the task's size.")
    stride = int(step[1]) if step else 1
    return range(start, start + (0 if source.part else count * stride), stride)


def _ids(tracks: list[Element]) -> list[str | None]:
    """Return the id in each track's track_id attribute, or CVAT's own if any track lacks one."""
    given = [track.findtext("*/attribute[@name='track_id']") for track in tracks]
    return (
        given
        if all(given) and len(set(given)) == len(given)
        else [track.get("id") for track in tracks]
    )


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
    shapes: Shapes, frame: int, shape: Element, size: photos.Size | None, track: Any, label: Any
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


def _geometry(
    shape: Element, size: photos.Size | None, where: object
) -> tuple[Box | None, str | None]:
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
    filled = shape.tag in ("polygon", "ellipse") and size is not None
    return box_around(points), rle.from_polygons([points], size, where) if filled and size else None


def _rotated(points: list[float], degrees: float) -> list[float]:
    xy = np.array(points).view(np.complex128)
    turned = (xy - xy.mean()) * np.exp(1j * math.radians(degrees)) + xy.mean()
    return list(turned.view(np.float64).round(6).tolist())


def _mask(values: dict[str, str], size: photos.Size | None, where: object) -> str:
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
    return rle.from_crop(crop, (left, top), size, where)


def _parts(source: Source) -> list[str]:
    if not re.search("<project>|<image ", Probe(source.path).text):
        return []
    root, tasks = _load(source)
    return list(tasks or dict.fromkeys(_series(root).values()))


def _series(root: Element) -> dict[str, str]:
    return series_of(image.attrib["name"] for image in root.iterfind("image"))


FORMATS = [
    Format(
        "cvat",
        ".xml",
        lambda probe: probe.root == "annotations",
        _read,
        cvat_writing.write,
        _parts,
    ),
    Format("cvat-boxes", ".xml", write=cvat_writing.write_boxes),
]
