"""A folder's COCO labels: read by photo, and written back with all else in the file kept."""

import copy
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import polars as pl

from phenomot import formats, media
from phenomot.data import Detections, masks
from phenomot.data.arrays import Floats
from phenomot.data.boxes import ious
from phenomot.data.table import MASK
from phenomot.discovery.series import WHOLE
from phenomot.formats import coco, documents
from phenomot.formats.export import UNNAMED_CLASS

Entry = dict[str, Any]
BOX = ("x", "y", "width", "height")
#: A table of objects. `image` is the name of the photo, since frames are renumbered as photos come.
OBJECTS = pl.Schema(
    {"image": pl.String, **dict.fromkeys(BOX, pl.Float64), "class": pl.String, MASK: pl.String}
)
_SAME_OBJECT = 0.3  # IoU of a corrected box with the annotation whose attributes it keeps


def objects_in(table: Detections) -> pl.DataFrame:
    """Return the `OBJECTS` of a table of photos, without rejected ones."""
    table = table.filter(pl.col("status").ne_missing("rejected"))
    images = pl.Series("image", table.clock.names or (), pl.String)[table.clock.index(table.frames)]
    rows = pl.concat([OBJECTS.to_frame(), table.rows.with_columns(images)], how="diagonal_relaxed")
    return rows.select(OBJECTS.names())


def read_labels(path: Path, photos: Collection[str]) -> tuple[pl.DataFrame, set[str]]:
    """Return the `OBJECTS` of a COCO file, and which of some photos it lists."""
    listed = {_photo_of(image, photos) for image in documents.read_json(path).get("images", ())}
    if not (listed := listed & set(photos)):
        return OBJECTS.to_frame(), listed
    objects = objects_in(formats.read(path, "coco", truth=True, sequence=WHOLE))
    names = [_photo_of({"file_name": name}, photos) for name in objects["image"]]
    objects = objects.with_columns(image=pl.Series(names, dtype=pl.String))
    return objects.filter(pl.col("image").is_in(listed)), listed


def _photo_of(image: Entry, photos: Collection[str]) -> str:
    """Return the longest ending of an image's file name that is a photo's, or else all of it."""
    parts = PurePosixPath(image.get("file_name", "").replace("\\", "/")).parts
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((name for name in endings if name in photos), "/".join(parts))


def patched(
    original: Entry | None, objects: pl.DataFrame, finished: Collection[str], frames: Detections
) -> Entry:
    """Return a COCO document that lists just the `finished` photos of a table, with some objects.

    The `original` keeps its ids, its other fields, its images that the table does not have, and the
    very annotations of the objects that are unchanged.
    """
    new: Entry = {"info": coco.info(frames), "videos": [{"id": 1, "name": frames.facts.name}]}
    document = copy.deepcopy(original or new)
    numbers = dict(zip(frames.clock.names or (), frames.clock.frames.tolist(), strict=True))
    images = {_photo_of(image, numbers): image for image in document.get("images", ())}
    former = defaultdict(list)
    for entry in document.get("annotations", ()):
        former[entry["image_id"]].append(entry)
    annotator = _Annotator(document)
    kept = [image for name, image in images.items() if name not in numbers]
    annotations = [entry for image in kept for entry in former[image["id"]]]
    by_photo = objects.partition_by("image", as_dict=True)
    for name in (name for name in numbers if name in finished):
        own = by_photo.get((name,), objects.clear())
        image = images.get(name) or annotator.image(Path(str(frames.facts.media)), name, own)
        # Without a number, a reader would take the photos that are not listed for empty ones.
        image.setdefault("frame_id", numbers[name])
        kept.append(image)
        annotations += annotator.annotations(image["id"], own, former[image["id"]])
    return document | {"images": kept, "annotations": annotations}


class _Annotator:
    """Makes the entries of a document, with ids and categories that fit those it has."""

    def __init__(self, document: Entry) -> None:
        self._document = document
        self._categories = document.setdefault("categories", [])
        self._names = coco.class_names(document)
        self._last_ids = {
            part: max((one["id"] for one in document.get(part, ()) if _is_numbered(one)), default=0)
            for part in ("images", "annotations", "categories")
        }

    def image(self, folder: Path, name: str, objects: pl.DataFrame) -> Entry:
        drawn = objects[MASK].drop_nulls()
        width, height = (
            masks.to_coco(drawn[0])["size"][::-1]
            if len(drawn)
            else media.displayed(folder / name)[0]
        )
        entry = {"id": self._next_id("images"), "file_name": name, "width": width, "height": height}
        videos = self._document.get("videos")
        return entry | {"video_id": videos[0]["id"]} if videos else entry

    def annotations(self, image: Any, objects: pl.DataFrame, former: list[Entry]) -> list[Entry]:
        boxes = objects.select(BOX).to_numpy().reshape(-1, 4)
        entries = []
        for box, name, mask, earlier in zip(
            boxes.tolist(), objects["class"], objects[MASK], _paired(boxes, former), strict=True
        ):
            entry = earlier or {"id": self._next_id("annotations"), "image_id": image, "iscrowd": 0}
            if not earlier or not _has_shape(earlier, box, mask):
                entry["bbox"], entry["segmentation"] = box, masks.to_coco(mask) if mask else []
                entry["area"] = float(masks.areas([mask])[0]) if mask else box[2] * box[3]
            if self._names.get(entry.get("category_id"), ...) != name:
                entry["category_id"] = self._category(name)
            entries.append(entry)
        return entries

    def _category(self, name: str | None) -> Any:
        if name not in self._names.values():
            entry = {"id": self._next_id("categories"), "name": name or UNNAMED_CLASS}
            self._categories.append(entry if name else entry | {"unnamed": True})
            self._names[entry["id"]] = name
        return next(number for number, known in self._names.items() if known == name)

    def _next_id(self, part: str) -> int:
        self._last_ids[part] += 1
        return int(self._last_ids[part])


def _has_shape(entry: Entry, box: list[float], mask: str | None) -> bool:
    """Return whether an annotation has a box, and any mask: that may change within its box."""
    if not np.allclose(entry["bbox"], box, rtol=0, atol=1e-3):
        return False
    if mask is None:
        return True
    height, width = masks.to_coco(mask)["size"]
    return coco.mask_of(entry.get("segmentation"), (width, height), "An annotation") == mask


def _is_numbered(entry: Entry) -> bool:
    return isinstance(entry.get("id"), int)


def _paired(boxes: Floats, former: list[Entry]) -> list[Entry | None]:
    """Return the annotation that each of (N, 4) boxes comes from, the best overlap first."""
    former = [entry for entry in former if entry.get("bbox")]
    paired: list[Entry | None] = [None] * len(boxes)
    overlaps = ious(boxes[:, None], np.reshape([entry["bbox"] for entry in former], (1, -1, 4)))
    while overlaps.max(initial=0) > _SAME_OBJECT:
        row, entry = np.unravel_index(overlaps.argmax(), overlaps.shape)
        paired[row] = former[entry]
        overlaps[row] = overlaps[:, entry] = 0
    return paired
