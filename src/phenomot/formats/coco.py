"""COCO annotations, with or without track ids, and COCO's list of results."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from phenomot.data import Clock, Detections, masks
from phenomot.data.order import natural_sorted
from phenomot.discovery import filenames
from phenomot.discovery.dates import dated_clock
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import alignment, documents, export, segmentations
from phenomot.formats.alignment import Size
from phenomot.formats.base import Format, Probe, SourceRef, remembered
from phenomot.formats.shapes import Shapes, box_around, without_rotation

Entry = dict[str, Any]
_NOT_OWN = {"track_id", "score", "rotation", "keyframe", "occluded"}


def mask_of(shape: Any, size: Size | None, where: object) -> str | None:
    """Return the mask of a COCO segmentation: polygons or run lengths."""
    if isinstance(shape, dict):
        return segmentations.from_coco(shape, where)
    if not shape or size is None:
        return None
    return segmentations.from_polygons(
        shape if isinstance(shape[0], list) else [shape], size, where
    )


def size_of(entry: Entry) -> Size | None:
    """Return the size that an image or a video states."""
    width, height = entry.get("width"), entry.get("height")
    return (int(width), int(height)) if width and height else None


def class_names(document: Entry) -> dict[Any, str | None]:
    """Return the name of each category. The one that stands in for no class gives None."""
    return {
        entry["id"]: None if entry.get("unnamed") else entry.get("name", str(entry["id"]))
        for entry in document.get("categories", ())
    }


def categories(names: dict[int, str], table: Detections) -> list[Entry]:
    """Return the categories of a document to write."""
    unnamed = export.UNNAMED_CLASS not in table.rows["class"]
    return [
        {"id": number, "name": name, "supercategory": ""}
        | ({"unnamed": True} if unnamed and name == export.UNNAMED_CLASS else {})
        for number, name in names.items()
    ]


def companion(source: SourceRef, key: str, ids: set[Any]) -> Entry | None:
    """Return the annotation file whose `key` (images or videos) a list of results refers to."""
    chosen = source.options.annotations
    others = [
        path for path in filenames.files_in(source.path.parent, (".json",)) if path != source.path
    ]
    fitting = []
    for path in [Path(chosen)] if chosen else others:
        if chosen or (Probe(path).text.startswith("{") and Probe(path).has_keys(key)):
            document = documents.read_json(path)
            if ids <= {entry["id"] for entry in document.get(key, ())}:
                fitting.append(document)
    if chosen and not fitting:
        raise InputError(
            f"{chosen}: lacks some {key} of {source.path}. "
            "Name the file that was used to make the results."
        )
    if any(other[key] != fitting[0][key] for other in fitting[1:]):
        raise InputError(
            f"{source.path}: several files beside it list its {key}. Name one with --annotations."
        )
    return fitting[0] if fitting else None


@remembered
def _load(source: SourceRef) -> tuple[Entry, dict[str, list[Entry]], dict[Any, list[Entry]]]:
    """Return the document, the images of each sequence, and the objects of each image."""
    document = documents.read_json(source.path)
    if isinstance(document, dict) and "images" not in document:
        raise InputError(
            f"{source.path}: not a format of detections that phenomot knows; COCO has 'images'. "
            "Export it as COCO, or name the --format."
        )
    if isinstance(document, list):
        ids = {entry["image_id"] for entry in document}
        listed = companion(source, "images", ids) or {"images": _images_of(document, source)}
        document = listed | {"annotations": document}
    objects = defaultdict(list)
    for entry in document.get("annotations", ()):
        objects[entry["image_id"]].append(entry)
    if unknown := objects.keys() - {image["id"] for image in document["images"]}:
        raise InputError(
            f"{source.path}: image {unknown.pop()!r} has annotations but is not in 'images'. "
            "Export the file again."
        )
    return document, _sequences(document, source), objects


def _images_of(results: list[Entry], source: SourceRef) -> list[Entry]:
    names = {entry["image_id"]: entry.get("file_name") for entry in results}
    if all(names.values()) or not all(isinstance(key, int) for key in names):
        return [{"id": key, "file_name": name or str(key)} for key, name in names.items()]
    message = (
        f"{source.path}: image ids are taken as frame numbers. "
        "If they are not in time order, name the COCO file of the images with --annotations."
    )
    warnings.warn(message, PhenomotWarning, stacklevel=2)
    return [{"id": key, "frame_id": key} for key in names]


def _sequences(document: Entry, source: SourceRef) -> dict[str, list[Entry]]:
    """Group images by video, or else by what their names and folders show."""
    videos = {v["id"]: v.get("name") or v.get("file_name") for v in document.get("videos", ())}
    distinct = len(set(videos.values())) == len(videos)
    series = source.sequence_of(
        image.get("file_name", "") for image in document["images"] if image.get("video_id") is None
    )
    groups = defaultdict(list)
    for image in document["images"]:
        if (video := image.get("video_id")) is None:
            groups[series.get(image.get("file_name", ""), "")].append(image)
        else:
            groups[str((distinct and videos.get(video)) or video)].append(image)
    # Some tools make a video of each image.
    lone = not videos and not series and len(groups) == len(document["images"])
    return {"": document["images"]} if lone or len(groups) < 2 else groups


def _read(source: SourceRef) -> Detections:
    document, sequences, objects = _load(source)
    images, labels = sequences.get(source.part or "") or document["images"], class_names(document)
    sizes = [size_of(image) or source.options.size for image in images]
    shapes = Shapes(source.path)
    for position, (image, size) in enumerate(zip(images, sizes, strict=True)):
        _add(shapes, position, objects.get(image["id"], ()), size, labels)
    rows = shapes.rows(check_masks=True)
    if "phenomot" not in str(document.get("info")):  # In ours, it is a column of the user's.
        rows = without_rotation(rows)
    return _pairing(document, images, source).table(rows, sizes, source)


def _add(
    shapes: Shapes,
    position: int,
    entries: Iterable[Entry],
    size: Size | None,
    labels: dict[Any, str | None],
) -> None:
    for entry in entries:
        extra, outline = entry.get("attributes"), entry.get("segmentation")
        mask = mask_of(outline, size, shapes.where) if outline else None
        box = entry.get("bbox")
        if not box and isinstance(outline, list) and outline:
            box = box_around([value for part in outline for value in part])
        track, score, own = entry.get("track_id"), entry.get("score"), None
        if isinstance(extra, dict):
            track, score = extra.get("track_id", track), extra.get("score", score)
            if not extra.keys() <= _NOT_OWN:
                own = {name: value for name, value in extra.items() if name not in _NOT_OWN}
            if extra.get("rotation"):  # CVAT gives every box one, which is nearly always 0.
                own = (own or {}) | {"rotation": extra["rotation"]}
        if track is None:
            track = entry.get("instance_id", entry.get("tracker_id"))
        if entry.get("iscrowd"):
            own = (own or {}) | {"iscrowd": 1}
        label = entry.get("category_id")
        shapes.add(position, box, mask, score, track, labels.get(label, label), own)


def _pairing(document: Entry, images: list[Entry], source: SourceRef) -> alignment.Pairing:
    names = [image.get("file_name") or str(image["id"]) for image in images]
    # Roboflow adds a hash to each name, which would hide the frame number.
    plain = [re.sub(r"_(jpe?g|png)\.rf\.[0-9a-f]+(?=\.\w+$)", "", name) for name in names]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(
            f"{source.path}: two images are named '{twice}'. "
            "Give each a video_id, or a name of its own."
        )
    numbered = [image.get("frame_id", image.get("frame_index")) for image in images]
    if not images or None in numbered or len(set(numbered)) < len(numbered):
        pairing = alignment.pair(names, source, names[0] if names else "")
        return (
            pairing
            if pairing.photos or len(set(plain)) < len(plain)
            else alignment.pair(plain, source)
        )
    frames = np.array(numbered, np.int64)
    photos = alignment.photos_of(names, source, names[0])
    order = np.argsort(frames)
    if "file_name" not in images[0]:
        return alignment.Pairing(frames, Clock.infer(frames), None)
    listed = photos.named if photos else names
    clock = Clock(frames[order], names=tuple(listed[i] for i in order))
    return alignment.Pairing(
        frames,
        timed(clock, [images[i].get("seconds") for i in order], document, source),
        photos,
    )


def timed(clock: Clock, seconds: list[Any] | None, document: Entry, source: SourceRef) -> Clock:
    """Return a clock with the time that phenomot wrote into a document, or that its names hold."""
    if seconds and None not in seconds:
        start = document.get("info", {}).get("start")
        return replace(
            clock,
            seconds=np.array(seconds, np.float64),
            start=start and datetime.fromisoformat(start),
        )
    dated = dated_clock(clock.names or (), source.options.date_order, source.path)
    return (
        replace(clock, seconds=dated.seconds, start=dated.start)
        if dated.names == clock.names
        else clock
    )


def info(table: Detections) -> Entry:
    """Return the "info" of a document to write."""
    start = table.clock.start
    return {"description": "Written by phenomot"} | ({"start": start.isoformat()} if start else {})


def _write(table: Detections, path: Path) -> None:
    table = export.boxed(table, "COCO")
    clock = table.clock
    sizes = export.frame_sizes(table, "COCO", exact=False)
    images = [
        {
            "id": i,
            "file_name": name,
            "width": size[0],
            "height": size[1],
            "video_id": 1,
            "frame_id": frame,
        }
        for i, (name, size, frame) in enumerate(
            zip(export.frame_names(clock), sizes, clock.frames.tolist(), strict=True), 1
        )
    ]
    for image, seconds in zip(
        images, () if clock.seconds is None else clock.seconds.tolist(), strict=False
    ):
        image["seconds"] = seconds
    numbers, names = export.class_numbers(table.rows["class"], 1)
    document = {
        "info": info(table),
        "licenses": [],
        "categories": categories(names, table),
        "images": images,
        "videos": [{"id": 1, "name": table.facts.name or "video"}],
        "annotations": _annotations(table, numbers),
    }
    documents.write_json(document, path)


def _annotations(table: Detections, numbers: list[int]) -> list[Entry]:
    columns = zip(
        (table.clock.index(table.frames) + 1).tolist(),
        numbers,
        table.boxes.tolist(),
        export.areas(table),
        export.mask_list(table),
        table.rows["score"].fill_nan(None),
        table.rows["track"],
        export.own_values(table),
        strict=True,
    )
    entries = []
    for i, (image, number, box, area, mask, score, track, own) in enumerate(columns, 1):
        entry = {"id": i, "image_id": image, "category_id": number, "bbox": box, "iscrowd": 0}
        entry["area"] = area
        entry["segmentation"] = masks.to_coco(mask) if mask else []
        if score is not None:
            entry["score"] = score
        if track is not None:  # At the top for most tools, and among the attributes for CVAT.
            entry["track_id"] = own["track_id"] = track
        entries.append(entry | {"attributes": own})
    return entries


def _recognises(probe: Probe) -> bool:
    if probe.text.startswith("["):
        return probe.has_keys("image_id") or probe.text.strip() == "[]"
    return probe.has_keys("images") and probe.has_keys("annotations|categories")


def _parts(source: SourceRef) -> list[str]:
    sequences = _load(source)[1]
    return natural_sorted(sequences) if len(sequences) > 1 else []


def _media(source: SourceRef) -> Path | None:
    document, sequences, _ = _load(source)
    images = sequences.get(source.part or "") or document["images"]
    return alignment.folder_of([image.get("file_name", "") for image in images], source)


FORMATS = [Format("coco", ".json", _recognises, _read, _write, _parts, media=_media)]
