"""YOLO text: a file per frame, with lines of class, shape, and perhaps a score and an id."""

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from phenomot import media
from phenomot.data import Detections, masks
from phenomot.data.arrays import Ints
from phenomot.data.versions import check_version
from phenomot.discovery.dates import dates_in_names
from phenomot.discovery.pairing import video_beside
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import alignment, documents, export, limits, segmentations
from phenomot.formats.alignment import Size
from phenomot.formats.base import Format, Probe, SourceRef, frame_files
from phenomot.formats.plain_text import read_text
from phenomot.formats.shapes import Box, Shapes, box_around

_PIXEL_DIGITS = 4  # Six significant digits of a fraction say no more than this.
_NOT_FRAMES = {"classes", "labels", "train", "val", "valid", "test", "readme", "notes"}
_VERSION = 1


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


def _videos(source: SourceRef) -> dict[str, list[Path]]:
    """Group files named <video>_<frame>.txt by video; empty if they are not all named so."""
    files, videos = frame_files(source, _picks), defaultdict(list)
    for path in files:
        if not (match := re.fullmatch(r"(.+)_(0|[1-9]\d{0,8})", path.stem)):
            return {}
        videos[match[1]].append(path)
    return videos


def _parts(source: SourceRef) -> list[str]:
    videos = _videos(source)
    names = [path.name for files in videos.values() for path in files]
    if (
        len(videos) < 2
        or source.options.name_pattern
        or alignment.photos_of(names, source)
        or dates_in_names(names, "dmy")
        or dates_in_names(names, "mdy")
    ):
        return []
    return list(videos)


def _read(source: SourceRef) -> Detections:
    if source.path.is_file():
        raise InputError(
            f"{source.path}: a YOLO file holds one frame and no frame numbers, and phenomot does "
            "not guess where frames end. Give the folder that has one file for each frame."
        )
    files = _videos(source).get(source.part or "") or frame_files(source, _picks)
    about = _description(source.path)
    check_version(about.get("phenomot", _VERSION), _VERSION, source.path)
    pairing = alignment.pair(source.frame_names(files), source, every_photo=True)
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
    twice = rows.drop_nulls("track").filter(pl.struct("frame", "track").is_duplicated())
    if len(twice):
        raise InputError(
            f"{files[twice['frame'][0]]}: id {twice['track'][0]} occurs twice, so the file holds "
            "several frames or runs. Save each frame to its own file, in an empty folder."
        )
    table = pairing.table(rows, sizes, source)
    return table.with_facts(media=str(video)) if video else table


def _lines(files: list[Path], source: SourceRef) -> list[Line]:
    lines, repeats = [], 0
    for position, path in enumerate(files):
        seen = set()
        for number, text in enumerate(read_text(path).splitlines(), 1):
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


def _shape_length(lines: Sequence[Line], about: dict[str, Any], source: SourceRef) -> int | None:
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


def _extra(lines: Sequence[Line], fixed: int | None, source: SourceRef) -> str:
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
    extras = dict(zip(kinds, values[len(values) - spare :], strict=False))
    track = extras.get("id")
    if not 0 <= spare <= len(kinds) or (track is not None and not track.is_integer()):
        raise InputError(
            f"{where}: {count} numbers after the class are not a shape followed by '{extra}'. "
            "Correct the line, or give --yolo-extra or --keypoints."
        )
    return (
        values[1 : len(values) - spare],
        extras.get("score"),
        None if track is None else int(track),
    )


def _box(shape: Sequence[float], size: Size) -> Box:
    x, y, across, down = shape[:4]
    width, height = size
    sides = (x - across / 2) * width, (y - down / 2) * height, across * width, down * height
    return [round(side, _PIXEL_DIGITS) for side in sides]


def _outline(shape: Sequence[float], size: Size, where: str) -> tuple[Box, str | None]:
    if len(shape) == 4:  # A box among polygons.
        return _box(shape, size), None
    points = (np.reshape(shape, (-1, 2)) * size).round(_PIXEL_DIGITS).ravel().tolist()
    return box_around(points), segmentations.from_polygons([points], size, where)


def _sizes(
    pairing: alignment.Pairing, video: Path | None, about: dict[str, Any], source: SourceRef
) -> list[Size]:
    size = source.options.size
    if size is None and pairing.photos:
        return [media.displayed(photo)[0] for photo in pairing.photos.paths]
    if size is None and "image_size" in about:
        size = int(about["image_size"][0]), int(about["image_size"][1])
    size = size or (media.frame_size(video) if video else None)
    if size is None:
        raise InputError(
            f"{source.path}: YOLO gives fractions of the frame, and no photo or video is beside it "
            "to tell the frame's size. Give --image-size WxH."
        )
    return [size] * len(pairing.frames)


def _media(source: SourceRef) -> Path | None:
    files = frame_files(source, _picks)
    if folder := alignment.folder_of(source.frame_names(files), source):
        return folder
    name = source.part or next(iter(_videos(source)), None)
    folders = (source.path, source.path.absolute().parent) if name else ()
    return next(filter(None, (video_beside(folder / f"{name}.txt") for folder in folders)), None)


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
    others = (p for p in _nearby(folder, "*.y*ml") if re.search("(?m)^names:", read_text(p)))
    path = next(chain(_nearby(folder, "data.yaml", "dataset.yaml"), others), None)
    about = documents.read_yaml(path) if path else None
    return about if isinstance(about, dict) else {}


def _class_names(folder: Path, about: dict[str, Any]) -> dict[str, str | None]:
    names = about.get("names")
    if names is None:
        path = next(_nearby(folder, "classes.txt", "obj.names"), None)
        names = [line.strip() for line in read_text(path).splitlines()] if path else []
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {
        str(number): None if number == about.get("unnamed") else str(name)
        for number, name in pairs
        if isinstance(name, str | int) and name != ""
    }


def _write(table: Detections, folder: Path, plain: bool = False) -> None:
    """Write each object's class and shape, then its score and id if the table has them."""
    table = export.boxed(table, "YOLO")
    sizes = export.frame_sizes(table, "YOLO")
    numbers, names = export.class_numbers(table.rows["class"], 0)
    extras = {"score": table.rows["score"].fill_nan(None), "id": table.rows["track"]}
    extras = {kind: values for kind, values in extras.items() if values.count() and not plain}
    if "score" in extras:  # A line without one would have its id taken for it.
        extras["score"] = extras["score"].fill_null(1)
    columns = [pl.Series(numbers, dtype=pl.Int64), _shapes(table, sizes), *extras.values()]
    texts = pl.DataFrame({str(i): column for i, column in enumerate(columns)})
    lines = (
        texts.select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True) + "\n")
        .to_series()
        .to_list()
    )
    (folder / "labels").mkdir()
    for stem, span in zip(export.file_stems(table.clock), export.frame_spans(table), strict=True):
        (folder / "labels" / f"{stem}.txt").write_bytes("".join(lines[span]).encode())
    _describe(table, folder, names, max(sizes, default=(1, 1)), ",".join(extras) or "none")


def _write_plain(table: Detections, folder: Path) -> None:
    """Write class and shape alone, as training tools want them. Filled rows were never seen."""
    _write(table.filter(pl.col("status").ne_missing("filled")), folder, plain=True)


def _polygon_of(mask: str) -> Ints:
    """Return (P, 2) x, y: one polygon along the pixel edges of a mask, parts and holes too."""
    import cv2

    crop, corner = masks.decode_crop(mask)
    doubled = np.pad(crop.repeat(2, 0).repeat(2, 1).astype(np.uint8), 2)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(ring[:, 0].astype(np.int64) - 1) // 2 + corner for ring in contours]
    if not rings:
        return np.zeros((0, 2), np.int64)
    start, path = rings[0][0], [rings[0]]
    for ring in rings[1:]:
        # Out and back along the same two straight lines, which enclose nothing.
        knee = [start[0], ring[0, 1]]
        path += [np.array([start, knee]), ring, np.array([ring[0], knee])]
    points = np.concatenate(path)
    return np.asarray(points[(points != np.roll(points, -1, axis=0)).any(axis=1)], np.int64)


def _shapes(table: Detections, sizes: list[tuple[int, int]]) -> pl.Series:
    size = np.reshape(sizes, (-1, 2))[table.clock.index(table.frames)]
    boxes = table.boxes
    fractions = np.hstack([table.centres / size, boxes[:, 2:] / size]).round(9)
    texts = (
        pl.DataFrame(fractions, orient="row")
        .select(pl.concat_str(pl.all(), separator=" "))
        .to_series()
    )
    if table.geometry != "masks":
        return texts
    polygons = []
    for mask, (x, y, width, height), scale in zip(
        export.mask_list(table), boxes, size, strict=True
    ):
        points = _polygon_of(mask) if mask else ()
        corners = (
            points
            if len(points)
            else [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
        )
        polygons.append(
            " ".join(f"{value:.9g}" for value in (np.array(corners) / scale).ravel().tolist())
        )
    return pl.Series(polygons, dtype=pl.String)


def _describe(
    table: Detections, folder: Path, names: dict[int, str], size: tuple[int, int], extra: str
) -> None:
    import yaml

    about = {
        "train": "images",
        "val": "images",
        "names": {
            number: names.get(number, str(number)) for number in range(max(names, default=-1) + 1)
        },
        "phenomot": _VERSION,
        "image_size": list(size),
        "extra": extra,
    }
    if table.rows["class"].has_nulls() and export.UNNAMED_CLASS not in table.rows["class"]:
        about["unnamed"] = next(n for n, name in names.items() if name == export.UNNAMED_CLASS)
    (folder / "data.yaml").write_bytes(yaml.safe_dump(about, sort_keys=False).encode())


FORMATS = [
    Format("yolo", None, _recognises, _read, _write_plain, _parts, _picks, _media),
    Format("yolo-tracks", None, write=_write),
]
