"""Labels in another format or layout, copied into a folder that the review may write.

The originals are never changed. What has changed in them since the last time is merged into the
copy object by object (a three-way merge), so that corrections on both sides are kept.
"""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl

from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.experiment import learning
from phenomot.experiment.edits.label_file import OBJECTS, objects_in, patched, read_labels
from phenomot.experiment.edits.labels import OWN, Labels
from phenomot.experiment.edits.session import Session
from phenomot.experiment.learning.folders import IMAGES, LABELS, only_frames, save_frames
from phenomot.experiment.learning.label_sets import LabelSet, read_sets
from phenomot.formats import atomic, documents

_IMPORTED = "imported.parquet"  # the originals' objects; a photo with none has a row of nulls
_MOST_VIDEO_FRAMES = 500


def copy_for_correction(labels: Path, out: Path) -> None:
    """Make or update `out`: a folder of labels, or one for each sequence if there are several."""
    sets = read_sets([labels])
    if out.exists() and not any(out.glob(f"**/{OWN}/{_IMPORTED}")) and any(out.iterdir()):
        raise InputError(
            f"{out}: corrected labels would go here, but it holds other files. Rename it."
        )
    names = [str(one.table.facts.name) for one in sets]
    for number, (one, name) in enumerate(zip(sets, names, strict=True), 1):
        name = name if names.count(name) == 1 else f"{number}_{name}"
        _update(one, out / name if len(sets) > 1 else out)


def _update(labels: LabelSet, folder: Path) -> None:
    record, file = folder / OWN / _IMPORTED, folder / LABELS
    table = _with_photos(labels, folder, record)
    finished = pl.DataFrame({"image": only_frames(table, labels.keys).clock.names})
    now = finished.join(objects_in(table), "image", "left", maintain_order="left_right")
    before = pl.read_parquet(record)
    if now.equals(before):
        return
    photos, document = learning.drafts(folder), None
    objects, listed = OBJECTS.to_frame(), set[str]()
    if file.exists():
        Session(Labels(folder)).save()
        document = documents.read_json(file)
        objects, listed = read_labels(file, set(photos.clock.names or ()))
    added, removed = _without(now, before), _without(before, now)
    # A photo that was reopened in the review comes back whole if its originals have changed.
    returned = now.filter(pl.col("image").is_in({*added["image"], *removed["image"]} - listed))
    kept = _without(objects, removed)
    merged = pl.concat(
        [kept, _without(added.filter(pl.col("image").is_in(listed)), kept), returned]
    )
    document = patched(document, merged.drop_nulls("x"), {*listed, *returned["image"]}, photos)
    atomic.write_text(file, json.dumps(document))
    _note(now, record)


def _without(objects: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return objects.join(others, OBJECTS.names(), "anti", nulls_equal=True, maintain_order="left")


def _note(objects: pl.DataFrame, record: Path) -> None:
    with atomic.replacing(record) as draft:
        objects.write_parquet(draft)


def _with_photos(labels: LabelSet, folder: Path, record: Path) -> Detections:
    """Put the photos of some labels in a folder, and return their table under those names."""
    table, images = labels.table, folder / IMAGES
    place, source = table.facts.media, table.facts.source
    is_photos = bool(place and table.clock.names and Path(place).is_dir())
    if not is_photos and len(labels.keys) > _MOST_VIDEO_FRAMES:
        raise InputError(
            f"{source}: labels {len(labels.keys)} frames of a video. To correct them as tracks, "
            f"run `phenomot measure {source} -o OUT`, then `phenomot review OUT`."
        )
    if not record.exists():  # marks the folder as ours, even if the copying is cut short
        _note(OBJECTS.to_frame(), record)
    if not is_photos:
        saved = save_frames(table, labels.keys, images)
        table = only_frames(table, list(saved))
        return table.with_clock(replace(table.clock, names=tuple(saved.values())))
    for name in table.clock.names or ():
        photo, twin = Path(str(place), name), images / name
        if (
            photo.is_file()
            and not twin.exists()
            and twin.resolve().is_relative_to(images.resolve())
        ):
            with atomic.replacing(twin) as draft:
                try:
                    os.link(photo, draft)
                except OSError:  # another disk, or one that has no links
                    shutil.copyfile(photo, draft)
    return table
