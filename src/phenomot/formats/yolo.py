"""YOLO text in: a file per frame, with lines of class, shape, and perhaps a score and an id."""

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phenomot.data import Detections
from phenomot.data.dates import dates_in_names
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import cells, documents, limits, photos, rle, sequence, yolo_writing
from phenomot.formats.base import Format, Probe, Source, frame_files
from phenomot.formats.shapes import Box, Shapes, box_around

_PIXEL_DIGITS = 4  # Six significant digits of a fraction say no more than this.
_NOT_FRAMES = {"classes", "labels", "train", "val", "valid", "test", "readme", "notes"}


class Line(NamedTuple):
    """One object: the position of its file, its line there, and its numbers, class first."""

    file: int
    number: int
    values: tuple[float, ...]


def _picks(files: list[Path]) -> list[Path]:
    return [
        path
        for path in files
        if path.suffix.lower() == ".txt" and path.name.lower().partition(".")[0] not in _NOT_FRAMES
    ]


def _recognises(probe: Probe) -> bool:
    try:
        lines = [
            [float(word) for word in line.split()]
            for line in probe.text.splitlines()[:20]
            if line.strip()
        ]
    except ValueError:
        return False
    # A MOTChallenge line with spaces would have a box of at most one pixel at the origin.
    fits = [
        len(v) >= 5 and v[0].is_integer() and all(-0.5 < value < 1.5 for value in v[1:5])
        for v in lines
    ]
    return 2 * sum(fits) > len(fits)


def _videos(source: Source) -> dict[str, list[Path]]:
    """Group files named <video>_<frame>.txt by video; empty if they are not all named so."""
    files, videos = frame_files(source, _picks), defaultdict(list)
    for path in files:
        if not (match := re.fullmatch(r"(.+)_(0|[1-9]\d{0,8})", path.stem)):
            return {}
        videos[match[1]].append(path)
    return videos


def _parts(source: Source) -> list[str]:
    videos = _videos(source)
    names = [path.name for files in videos.values() for path in files]
    if (
        len(videos) < 2
        or photos.find(names, source)
        or dates_in_names(names, "dmy")
        or dates_in_names(names, "mdy")
    ):
        return []
    return list(videos)


def _read(source: Source) -> Detections:
    if source.path.is_file():
        raise InputError(
            f"{source.path}: a YOLO file holds one frame and no frame numbers, and phenomot does "
            "not guess where frames end. Give the folder that has one file for each frame."
        )
    files = _videos(source).get(source.part or "") or frame_files(source, _picks)
    about = _description(source.path)
    pairing = photos.pair([path.name for path in files], source, every_photo=True)
    video = _media(source) if pairing.photos is None else None
    sizes = _sizes(pairing, video, about, source)
    lines = _lines(files, source)
    fixed = _shape_length(lines, about, source)
    extra = source.options.yolo_extra or about.get("extra") or _extra(lines, fixed, source)
    shapes, names = Shapes(source.path), _class_names(source.path, about)
    for line in lines:
        where, size = f"{files[line.file]}, line {line.number}", sizes[line.file]
        shape, score, track = _taken_apart(line.values, fixed, extra, where)
        box, mask = (_box(shape, size), None) if fixed else _outline(shape, size, where)
        label = f"{line.values[0]:.0f}"
        shapes.add(line.file, box, mask, score, track, names.get(label, label))
    rows = shapes.rows().with_columns(_line=np.array([line.number for line in lines], np.int64))
    twice = rows.drop_nulls("track").filter(
        rows.drop_nulls("track").select("frame", "track").is_duplicated()
    )
    if len(twice):
        raise InputError(
            f"{files[twice['frame'][0]]}: id {twice['track'][0]} occurs twice, so the file holds "
            "several "
            "frames or runs. Save each frame to its own file, in an empty folder."
        )
    table = pairing.table(rows, sizes, source)
    return table.with_facts(media=str(video)) if video else table


def _lines(files: list[Path], source: Source) -> list[Line]:
    lines, repeats = [], 0
    for position, path in enumerate(files):
        seen = set()
        for number, text in enumerate(cells.read_text(path).splitlines(), 1):
            try:
                values = tuple(map(float, text.split()))
            except ValueError:
                values = (math.nan,)
            if values and (len(values) < 5 or not values[0].is_integer()):
                raise InputError(
                    f"{path}, line {number}: this is not a class followed by at least four "
                    "numbers. Correct or remove the line."
                )
            repeats += values in seen
            if values and values not in seen:
                seen.add(values)
                lines.append(Line(position, number, values))
        limits.check_rows(source.path, len(lines))
    if repeats:
        message = (
            f"{source.path}: {repeats:,} lines repeat an earlier one, as a second run into the "
            "same folder does, and are read once."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    return lines


def _shape_length(lines: Sequence[Line], about: dict[str, Any], source: Source) -> int | None:
    """Return how many numbers a box and its keypoints take; None for polygons, which vary."""
    chosen = source.options.keypoints or "x".join(map(str, about.get("kpt_shape", ())))
    if pose := re.fullmatch(r"(\d+)x([23])", chosen):
        return 4 + int(pose[1]) * int(pose[2])
    lengths = {len(line.values) - 1 for line in lines}
    # Six numbers are a box, a score and an id, unless the last has decimals: then a triangle.
    if max(lengths, default=4) <= 6 and all(v[6].is_integer() for *_, v in lines if len(v) == 7):
        return 4
    if chosen != "none" and min(lengths) > 10 and max(lengths) - min(lengths) <= 1:
        posed = [_looks_posed(line.values[1:-2]) for line in lines[:200]]
        if np.mean(posed) > 0.8:
            raise InputError(
                f"{source.path}: the lines may be polygons, or boxes with keypoints. Give "
                "--keypoints none for polygons, or the keypoints' shape, such as --keypoints 17x3."
            )
    return None


def _looks_posed(values: Sequence[float]) -> bool:
    """Return whether the numbers after the first four are points spread over the box of those."""
    for step in (2, 3):
        points = np.array(list(zip(values[4::step], values[5::step], strict=False)))
        points = points[points.any(axis=1)]  # A keypoint that was not seen is 0, 0.
        size = np.array(values[2:4])
        inside = (np.abs(points - values[:2]) <= 0.6 * size).all()
        if len(points) and inside and (np.ptp(points, axis=0) > 0.3 * size).any():
            return True
    return False


def _extra(lines: Sequence[Line], fixed: int | None, source: Source) -> str:
    """Decide, over the whole folder, what follows the shape."""
    spare = [
        len(line.values) - 1 - fixed if fixed else (len(line.values) - 1) % 2 for line in lines
    ]
    odd = [line for line, count in zip(lines, spare, strict=True) if count == 1]
    even = [line.values[-1] for line, count in zip(lines, spare, strict=True) if count != 1]
    if 2 in spare or (not fixed and any(value > 1.5 for value in even)):
        return "score,id"
    if not odd:
        # Every polygon that ends on 1 exactly is one object with a score and the id 1.
        return "score,id" if not fixed and len(even) > 1 and set(even) == {1} else "none"
    last = [line.values[-1] for line in odd]
    if not all(value.is_integer() for value in last):
        extra = "score,id" if even and not fixed and set(even) == {1} else "score"
    elif len({(line.file, line.values[-1]) for line in odd}) < len(odd) and max(last) <= 1:
        extra = "score"
    elif max(last) > 1 or even or min(last) == 0:  # An id can be missing; a score is never 0.
        extra = "id"
    else:
        raise InputError(
            f"{source.path}: the last number of every line is 1, which may be a score or an id. "
            "Give --yolo-extra score or --yolo-extra id."
        )
    message = (
        f"{source.path}: the number after each shape is read as its {extra}. "
        "If it is not, give --yolo-extra."
    )
    warnings.warn(message, PhenomotWarning, stacklevel=2)
    return extra


def _taken_apart(
    values: tuple[float, ...], fixed: int | None, extra: str, where: str
) -> tuple[Sequence[float], float | None, int | None]:
    """Return a line's shape, score and id. The id may be missing, and then the score too."""
    kinds = [] if extra == "none" else extra.split(",")
    count = len(values) - 1
    spare = count - fixed if fixed else 1 if count % 2 else 2 * (len(kinds) == 2)
    found = dict(zip(kinds, values[len(values) - spare :], strict=False))
    track = found.get("id")
    if not 0 <= spare <= len(kinds) or (track is not None and not track.is_integer()):
        raise InputError(
            f"{where}: {count} numbers after the class are not a shape followed by '{extra}'. "
            "Correct the line, or give --yolo-extra or --keypoints."
        )
    return (
        values[1 : len(values) - spare],
        found.get("score"),
        None if track is None else int(track),
    )


def _box(shape: Sequence[float], size: photos.Size) -> Box:
    x, y, across, down = shape[:4]
    width, height = size
    sides = (x - across / 2) * width, (y - down / 2) * height, across * width, down * height
    return [round(side, _PIXEL_DIGITS) for side in sides]


def _outline(shape: Sequence[float], size: photos.Size, where: str) -> tuple[Box, str | None]:
    if len(shape) == 4:  # A box among polygons.
        return _box(shape, size), None
    points = (np.reshape(shape, (-1, 2)) * size).round(_PIXEL_DIGITS).ravel().tolist()
    return box_around(points), rle.from_polygons([points], size, where)


def _sizes(
    pairing: photos.Pairing, video: Path | None, about: dict[str, Any], source: Source
) -> list[photos.Size]:
    size = source.options.size
    if size is None and pairing.photos:
        return [photos.displayed(photo)[0] for photo in pairing.photos]
    if size is None and "image_size" in about:
        size = int(about["image_size"][0]), int(about["image_size"][1])
    size = size or (photos.media_size(video) if video else None)
    if size is None:
        raise InputError(
            f"{source.path}: YOLO gives fractions of the frame, and no photo or video is beside it "
            "to "
            "tell the frame's size. Give --image-size WxH."
        )
    return [size] * len(pairing.frames)


def _media(source: Source) -> Path | None:
    files = frame_files(source, _picks)
    if folder := photos.folder_of([path.name for path in files], source):
        return folder
    name = source.part or next(iter(_videos(source)), None)
    folders = (source.path, source.path.absolute().parent) if name else ()
    return next(
        filter(None, (sequence.video_beside(folder / f"{name}.txt") for folder in folders)), None
    )


def _nearby(folder: Path, *patterns: str) -> Iterator[Path]:
    """Yield files in a folder of labels or in the data set above it, as in labels/train/."""
    folder = folder.absolute()
    above = (
        folder.parents[:2] if "labels" in (folder.name, folder.parent.name) else folder.parents[:1]
    )
    return (
        path for one in (folder, *above) for name in patterns for path in sorted(one.glob(name))
    )


def _description(folder: Path) -> dict[str, Any]:
    others = (p for p in _nearby(folder, "*.y*ml") if re.search("(?m)^names:", cells.read_text(p)))
    path = next(chain(_nearby(folder, "data.yaml", "dataset.yaml"), others), None)
    about = documents.read_yaml(path) if path else None
    return about if isinstance(about, dict) else {}


def _class_names(folder: Path, about: dict[str, Any]) -> dict[str, str | None]:
    names = about.get("names")
    if names is None:
        path = next(_nearby(folder, "classes.txt", "obj.names"), None)
        names = [line.strip() for line in cells.read_text(path).splitlines()] if path else []
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {
        str(number): None if number == about.get("unnamed") else str(name)
        for number, name in pairs
        if isinstance(name, str | int) and name != ""
    }


FORMATS = [
    Format("yolo", None, _recognises, _read, yolo_writing.write_plain, _parts, _picks, _media),
    Format("yolo-tracks", None, write=yolo_writing.write),
]
