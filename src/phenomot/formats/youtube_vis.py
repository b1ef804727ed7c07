"""YouTube-VIS: one annotation per track, with an entry for each frame; and its results."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from phenomot.data import Clock, Detections, masks
from phenomot.discovery import filenames
from phenomot.errors import InputError
from phenomot.formats import alignment, coco, documents, export, limits, segmentations
from phenomot.formats.base import Format, Probe, SourceRef, remembered
from phenomot.formats.coco import Entry
from phenomot.formats.shapes import Shapes

_LIST_ENTRIES = 200_000_000  # Tracks times frames: each track lists every frame.


@remembered
def _load(source: SourceRef) -> tuple[Entry, dict[str, Entry], dict[Any, list[Entry]]]:
    """Return the document, its videos by name, and the tracks of each video."""
    document = documents.read_json(source.path)
    if isinstance(document, list):
        ids = {entry["video_id"] for entry in document}
        listed = coco.companion(source, "videos", ids) or {
            "videos": [{"id": i} for i in sorted(ids)]
        }
        document = listed | {"annotations": document}
    tracks = defaultdict(list)
    for entry in document.get("annotations") or ():
        tracks[entry["video_id"]].append(entry)
    videos = document["videos"]
    names = [filenames.folder_name((video.get("file_names") or [""])[0]) for video in videos]
    if not all(names) or len(set(names)) < len(names):
        names = [str(video["id"]) for video in videos]
    return document, dict(zip(names, videos, strict=True)), tracks


def _read(source: SourceRef) -> Detections:
    (document, _, tracks), video = _load(source), _video(source)
    size, labels = coco.size_of(video) or source.options.size, coco.class_names(document)
    shapes, length = Shapes(source.path), len(video.get("file_names", ()))
    for number, entry in enumerate(tracks.get(video["id"], ()), 1):
        outlines, boxes = entry.get("segmentations") or [], entry.get("bboxes") or []
        count = max(len(outlines), len(boxes))
        if "file_names" in video and count > length:
            raise InputError(
                f"{source.path}: track {number} lists {count} frames, but its video has {length}. "
                "Export the file again."
            )
        length = max(length, count)
        scores = entry.get("scores") or [entry.get("score")] * count
        track, label = entry.get("track_id", entry.get("id", number)), entry.get("category_id")
        for i, (outline, box) in enumerate(
            zip(outlines or [None] * count, boxes or [None] * count, strict=True)
        ):
            mask = coco.mask_of(outline, size, source.path) if outline else None
            if mask or box:
                shapes.add(i, box, mask, scores[i], track, labels.get(label, label))
    rows = shapes.rows(check_masks=True)
    if "mask" in rows.columns:  # Results hold an empty mask where the object is absent.
        rows = rows.filter(rows["mask"].is_null() | (rows["width"] > 0))
    return _pairing(document, video, length, source).table(rows, [size] * length, source)


def _pairing(document: Entry, video: Entry, length: int, source: SourceRef) -> alignment.Pairing:
    frames = np.array(video.get("frames", range(1, length + 1)), np.int64)
    names = video.get("file_names")
    if not names:
        return alignment.Pairing(frames, Clock(frames), None)
    photos = alignment.photos_of(names, source, names[0])
    listed = photos.named if photos else map(filenames.base_name, names)
    clock = coco.timed(Clock(frames, names=tuple(listed)), video.get("seconds"), document, source)
    return alignment.Pairing(frames, clock, photos)


def _write(table: Detections, path: Path) -> None:
    table = export.identified(export.boxed(table, "YouTube-VIS"), "YouTube-VIS")
    clock, folder = table.clock, filenames.safe_name(table.facts.name or "video")
    limits.check(
        folder,
        table.track_count * len(clock),
        _LIST_ENTRIES,
        "tracks times frames",
        "Choose coco, which lists only what is there.",
    )
    width, height = max(export.frame_sizes(table, "YouTube-VIS", exact=False), default=(1, 1))
    video = {
        "id": 1,
        "width": width,
        "height": height,
        "length": len(clock),
        "file_names": [
            f"{folder}/{filenames.base_name(name)}" for name in export.frame_names(clock)
        ],
        "frames": clock.frames.tolist(),
        "seconds": None if clock.seconds is None else clock.seconds.tolist(),
    }
    voted = export.track_classes(table)
    numbers, names = export.class_numbers(voted, 1)
    shared = {"video_id": 1, "width": width, "height": height, "length": len(clock), "iscrowd": 0}
    document = {
        "info": coco.info(table),
        "videos": [video],
        "categories": coco.categories(names, table),
        "annotations": [
            entry | shared for entry in _tracks(table, numbers, segmentations.uncompressed)
        ],
    }
    documents.write_json(document, path)


def _write_results(table: Detections, path: Path) -> None:
    table = export.identified(export.masked(table, "YouTube-VIS results"), "YouTube-VIS")
    numbers, _ = export.class_numbers(export.track_classes(table), 1)
    entries = _tracks(table, numbers, lambda outlines: list(map(masks.to_coco, outlines)))
    documents.write_json([entry | {"video_id": 1} for entry in entries], path)


def _tracks(
    table: Detections, numbers: list[int], spelled: Callable[[list[str]], list[Entry]]
) -> list[Entry]:
    outlines = export.mask_list(table)
    shapes = iter(spelled([mask for mask in outlines if mask]))
    columns = {
        "segmentations": [next(shapes) if mask else None for mask in outlines],
        "bboxes": table.boxes.tolist(),
        "areas": export.areas(table),
        "scores": table.rows["score"].fill_nan(None).to_list(),
    }
    entries: dict[int, Entry] = {}
    places = table.clock.index(table.frames).tolist()
    for row, (track, place) in enumerate(zip(table.tracks.tolist(), places, strict=True)):
        if track not in entries:
            lists = {key: [None] * len(table.clock) for key in columns}
            entries[track] = {"id": track, "category_id": numbers[row], **lists}
        for key, values in columns.items():
            entries[track][key][place] = values[row]
    for entry in entries.values():
        scores = [score for score in entry["scores"] if score is not None]
        entry["score"] = sum(scores) / len(scores) if scores else 1.0
    return [entries[track] for track in sorted(entries)]


def _recognises(probe: Probe) -> bool:
    if probe.text.startswith("["):
        return probe.has_keys("video_id") and probe.has_keys("segmentations|bboxes")
    return probe.has_keys("videos") and not probe.has_keys("images")


def _parts(source: SourceRef) -> list[str]:
    videos = _load(source)[1]
    return list(videos) if len(videos) > 1 else []


def _video(source: SourceRef) -> Entry:
    videos = _load(source)[1]
    return videos[source.part] if source.part else next(iter(videos.values()), {"id": None})


def _media(source: SourceRef) -> Path | None:
    return alignment.folder_of(_video(source).get("file_names", []), source)


FORMATS = [
    Format("youtube-vis", ".json", _recognises, _read, _write, _parts, media=_media),
    Format("youtube-vis-results", ".json", write=_write_results),
]
