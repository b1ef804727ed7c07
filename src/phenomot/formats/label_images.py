"""Label images, in which each object has its own value or colour: files, or a TIFF stack."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenomot import media
from phenomot.data import Clock, Detections, masks
from phenomot.data.suffixes import IMAGES
from phenomot.data.versions import check_version
from phenomot.discovery import filenames
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import alignment, documents, export, limits, segmentations
from phenomot.formats.base import Format, Probe, SourceRef, frame_files
from phenomot.formats.shapes import Shapes

if TYPE_CHECKING:
    from PIL.Image import Image

_NOTE = "label-values.json"  # Written beside our own images: their values are identities.
_VERSION = 1
_VOID = [224, 224, 192]  # Pascal VOC's palette colour for value 255, "not labelled".
_WHITES = (0xFF, 0xFFFF, 0xFFFFFF)
Labels = NDArray[np.integer[Any]]


def _picks(files: list[Path]) -> list[Path]:
    images = [path for path in files if path.suffix.lower() in IMAGES]
    named = [path for path in images if filenames.LABEL_WORD.search(path.stem)]
    lossless = [path for path in named or images if path.suffix.lower() not in (".jpg", ".jpeg")]
    return lossless or named or images


def is_stack(path: Path) -> bool:
    """Return whether an image has several pages."""
    with media.opened(path) as image:
        return getattr(image, "n_frames", 1) > 1


def _values(image: "Image") -> Labels:
    """Return a page's (height, width) values, a colour as one number."""
    if image.mode in ("RGB", "RGBA", "LA"):
        pixels = np.asarray(image.convert("RGBA")).view("<u4")[..., 0]
        if image.mode != "RGB" and (clear := pixels < 2**24).any():
            return np.where(clear, 0, pixels)
        return np.asarray(pixels & 0xFFFFFF)
    pixels = np.asarray(image.convert("L") if image.mode == "1" else image)
    if pixels.ndim > 2 or (pixels.dtype.kind == "f" and (pixels != pixels.round()).any()):
        raise ValueError(f"its pixels, of kind {image.mode}, are not whole numbers or colours")
    if image.mode == "P" and (image.getpalette() or [])[765:768] == _VOID:
        return np.where(pixels == 255, 0, pixels)
    return pixels.astype(np.int64) if pixels.dtype.kind == "f" else pixels


def _pages(path: Path) -> Iterator[tuple[Labels, bool]]:
    """Yield each page's values, and whether they are colours."""
    with media.opened(path) as image:
        if image.format in ("JPEG", "MPO"):
            raise InputError(
                f"{path}: JPEG blurs the values of a label image. "
                "Export the labels again as PNG or TIFF."
            )
        for page in range(getattr(image, "n_frames", 1)):
            image.seek(page)
            limits.check_size(path, *image.size)
            yield _values(image), image.mode.startswith("RGB")


def _ground(pages: Sequence[Labels]) -> int:
    """Return the background's value: 0, unless another fills most of the pictures."""
    edges = np.concatenate([side for p in pages for side in (p[0], p[-1], p[:, 0], p[:, -1])])
    values, counts = np.unique(edges, return_counts=True)
    usual, lined = int(values[counts.argmax()]), counts.max() / len(edges)
    if all(page.all() for page in pages):
        return usual if usual in _WHITES or lined > 0.75 else 0
    fills = np.mean([np.mean(page == usual) for page in pages]) > 0.5
    return usual if usual in _WHITES and lined > 0.9 and fills else 0


def _read(source: SourceRef) -> Detections:
    files = frame_files(source, _picks)
    shapes, sizes, coloured = Shapes(source.path), [], False
    objects: list[dict[int, str]] = []
    samples = [next(_pages(path))[0] for path in files[:: 1 + len(files) // 3]]
    ground = 0 if _noted(source) else _ground([p for p in samples if p.any()] or samples)
    for path in files:
        for labels, colours in _pages(path):
            objects.append(segmentations.from_labels(labels, ground, path) if labels.any() else {})
            sizes.append((labels.shape[1], labels.shape[0]))
            coloured |= colours
    if len(files) > 1 and len(objects) > len(files):
        raise InputError(
            f"{source.path}: some label images have several pages. "
            "Give one stack, or one page for each frame."
        )
    values = list(dict.fromkeys(value for frame in objects for value in frame))
    binary = _pieces(objects, values[0], source) if len(values) == 1 else None
    ids = {value: number if coloured else value for number, value in enumerate(values, 1)}
    for position, frame in enumerate(objects):
        for value, mask in frame.items():
            for piece in binary[mask] if binary else [mask]:
                shapes.add(position, None, piece, track=None if binary else ids[value])
    if source.path.is_dir():
        pairing = alignment.pair(source.frame_names(files), source)
    else:
        frames = np.arange(1, len(objects) + 1)
        pairing = alignment.Pairing(frames, Clock(frames), None)
    table = pairing.table(shapes.rows(), sizes, source)
    return export.by_frame(table if binary else _with_identities(table, source))


def _pieces(
    objects: list[dict[int, str]], value: int, source: SourceRef
) -> dict[str, list[str]] | None:
    """Split masks of one value into their connected parts; None if the value names one object."""
    import cv2

    if (
        value not in (0, 1, *_WHITES)
        or source.options.label_values == "identities"
        or _noted(source)
    ):
        return None
    pieces = {}
    for mask in (frame[value] for frame in objects if frame):
        _, parts = cv2.connectedComponents(masks.decode(mask).astype(np.uint8))
        pieces[mask] = list(
            segmentations.from_labels(parts.astype(np.int32), 0, source.path).values()
        )
    # 1 may be white, or the number of the only object, which now and then is cut in two.
    areas = (masks.areas(parts) for parts in pieces.values())
    several = np.mean([np.sum(10 * area > area.max()) > 1 for area in areas]) > 0.5
    return pieces if value != 1 or several else None


def _noted(source: SourceRef) -> dict[str, Any]:
    note = source.path / _NOTE
    if not note.is_file():
        return {}
    noted = dict(documents.read_json(note))
    check_version(noted.get("version", _VERSION), _VERSION, note)
    return noted


def _with_identities(table: Detections, source: SourceRef) -> Detections:
    """Keep the values as ids only if they name the same object from frame to frame."""
    noted = _noted(source)
    chosen = source.options.label_values or noted.get("values")
    if chosen == "identities" or (chosen is None and _persist(table)):
        return table.with_rows(table.rows.with_columns(pl.col("track") - noted.get("added", 0)))
    if chosen is None and source.truth:
        message = (
            f"{source.path}: the values seem to be numbered afresh in each frame, so they are not "
            "taken as identities. If they are, give --label-values identities."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    return table.with_rows(table.rows.with_columns(track=pl.lit(None, pl.Int64)))


def _persist(table: Detections) -> bool:
    table = export.by_frame(table)
    tracks, centres, tops = table.tracks, table.centres, table.boxes[:, 1]
    spans = [span for span in export.frame_spans(table) if span.stop > span.start]
    if len(spans) < 2:
        return True
    if table.track_count == len(table):  # No value comes back.
        return False
    if any(tracks[span].max() > span.stop - span.start for span in spans):
        return True  # A value is skipped, which numbering afresh never does.
    # Programs number objects from the top down, and would have had to renumber if any had crossed.
    ranked = [np.all(np.diff(tops[span][np.argsort(tracks[span])]) >= 0) for span in spans]
    counts = {span.stop - span.start for span in spans}
    if all(ranked) and len(counts) > 1 and max(counts) > 4:
        return False
    agree = []
    for before, after in pairwise(spans[:200]):
        some = slice(before.start, min(before.stop, before.start + 200))
        distances = np.linalg.norm(centres[some, None] - centres[None, after], axis=2)
        agree.append(tracks[after][distances.argmin(axis=1)] == tracks[some])
    return bool(np.concatenate(agree).mean() >= 0.7)


def _recognises(probe: Probe) -> bool:
    """Tell labels from photos: each value covers a flat patch, on an exactly even background."""
    path = probe.path
    named = any(map(filenames.LABEL_WORD.search, (path.stem, path.absolute().parent.name)))
    if (path.parent / _NOTE).is_file() and path.suffix in (".png", ".tif"):
        return True
    if path.suffix.lower() in (".jpg", ".jpeg"):  # To be refused with the reason.
        return path.absolute().parent.name.lower() in ("labels", "masks")
    if (
        path.suffix.lower() not in IMAGES
        or "depth" in f"{path.absolute().parent.name} {path.stem}".lower()
    ):
        return False
    try:
        labels, _ = next(_pages(path))
    except InputError:  # If it is named like labels, reading it will say what is wrong.
        return named
    inside = labels != (background := _ground([labels]))
    if not inside.any() or (inside.all() and not named):
        return named and not inside.any()
    values, counts = np.unique(labels[inside], return_counts=True)
    flat = inside[1:] & (labels[1:] == labels[:-1])
    even = np.bincount(np.searchsorted(values, labels[1:][flat]), minlength=len(values)) / counts
    if named:
        return bool(np.mean(even >= 0.3) >= 0.5)
    # Without a telling name, white shapes on black are a picture, and so is a cartoon.
    return bool(np.mean(even >= 0.5) >= 0.9 and background == 0 and _one_patch_each(labels, values))


def _one_patch_each(labels: Labels, values: Labels) -> bool:
    import cv2

    patches = [
        cv2.connectedComponents((labels == value).astype(np.uint8))[0] - 1 for value in values[:20]
    ]
    return bool(np.median(patches) < 2 and np.mean(labels == 0) > 0.3) and (
        len(values) > 1 or values[0] < 100
    )


def _write(table: Detections, folder: Path) -> None:
    from PIL import Image

    table = export.masked(table, "a label image")
    tracked = table.track_count > 0
    table = export.identified(table, "a label image") if tracked else table
    added = int(tracked and table.tracks.min() == 0)  # 0 is the background.
    ids, outlines = table.tracks + added, table.rows["mask"].to_list()
    largest = int(ids.max()) if tracked else len(table)
    limits.check(table.facts.name, largest, 2**31 - 1, "as an id", "Number the tracks from 1.")
    sizes = export.frame_sizes(table, "a label image")
    for stem, size, span in zip(
        export.file_stems(table.clock), sizes, export.frame_spans(table), strict=True
    ):
        values = ids[span].tolist() if tracked else range(1, span.stop - span.start + 1)
        labels = segmentations.paint(outlines[span], values, size)
        if largest < 2**16:
            Image.fromarray(labels.astype(np.uint16)).save(folder / f"{stem}.png", compress_level=3)
        else:
            Image.fromarray(labels).save(folder / f"{stem}.tif", compression="tiff_adobe_deflate")
    note = {"version": _VERSION, "values": "identities" if tracked else "instances", "added": added}
    documents.write_json(note, folder / _NOTE)


FORMATS = [Format("labels", None, _recognises, _read, _write, picks=_picks)]
