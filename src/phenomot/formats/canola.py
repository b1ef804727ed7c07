"""CanolaTrack's proposals: JSON that maps val/Plant-001/00000001.txt to lists of "x,y,w,h,conf"."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from phenomot.data import Clock, Detections
from phenomot.discovery import filenames
from phenomot.discovery.pairing import PairedPhotos
from phenomot.discovery.photos import photos_in
from phenomot.errors import InputError
from phenomot.formats import alignment, documents
from phenomot.formats.base import Format, Probe, SourceRef, remembered
from phenomot.formats.shapes import Shapes


@remembered
def _load(source: SourceRef) -> dict[str, dict[str, list[str]]]:
    """Return the proposals of each plant, by file name."""
    plants: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for key, proposals in documents.read_json(source.path).items():
        plants[filenames.folder_name(key).removesuffix("/img")][filenames.base_name(key)] = (
            proposals
        )
    return plants


def _plant(source: SourceRef) -> str:
    return source.part if source.part is not None else next(iter(_load(source)))


def _media(source: SourceRef) -> Path | None:
    beside, plant = source.path.absolute().parent, _plant(source).strip("/")
    roots = (beside, beside / "CanolaTrack", beside.parent)
    return next((folder for root in roots if (folder := root / plant / "img").is_dir()), None)


def _read(source: SourceRef) -> Detections:
    files = _load(source)[_plant(source)]
    names = sorted(files, key=lambda name: int(filenames.stem(name)))
    shapes = Shapes(source.path)
    for position, name in enumerate(names):
        for proposal in files[name]:
            try:
                *box, score = map(float, proposal.split(","))
                shapes.add(position, box, None, score)
            except ValueError:
                raise InputError(
                    f"{source.path}, {name}: '{proposal.strip()[:60]}' is not x,y,w,h,conf. "
                    "Correct it."
                ) from None
    frames = np.array([int(filenames.stem(name)) for name in names], np.int64)
    folder = _media(source)
    by_stem = {filenames.stem(photo): photo for photo in photos_in(folder)} if folder else {}
    photos = [by_stem[stem] for name in names if (stem := filenames.stem(name)) in by_stem]
    if folder is None or len(photos) < len(names):
        return alignment.Pairing(frames, Clock.infer(frames), None).table(shapes.rows(), [], source)
    pairing = alignment.Pairing(
        frames, Clock(frames, names=tuple(photos)), PairedPhotos(folder, photos, photos)
    )
    return pairing.table(shapes.rows(), [None] * len(names), source)


def _recognises(probe: Probe) -> bool:
    return bool(re.match(r'\{\s*"[^"]*\d\.txt"\s*:\s*\[', probe.text))


FORMATS = [
    Format(
        "canolatrack",
        ".json",
        _recognises,
        _read,
        None,
        lambda source: [plant for plant in _load(source) if plant],
        media=_media,
    )
]
