"""CanolaTrack's proposals: JSON that maps val/Plant-001/00000001.txt to lists of "x,y,w,h,conf"."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from phenomot.data import Clock, Detections
from phenomot.errors import InputError
from phenomot.formats import documents, listing, photos
from phenomot.formats.base import Format, Probe, Source, remembered
from phenomot.formats.shapes import Shapes


@remembered
def _load(source: Source) -> dict[str, dict[str, list[str]]]:
    """Return the proposals of each plant, by file name."""
    plants: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for key, proposals in documents.read_json(source.path).items():
        plants[listing.folder_name(key).removesuffix("/img")][listing.base_name(key)] = proposals
    return plants


def _plant(source: Source) -> str:
    return source.part if source.part is not None else next(iter(_load(source)))


def _media(source: Source) -> Path | None:
    beside, plant = source.path.absolute().parent, _plant(source).strip("/")
    roots = (beside, beside / "CanolaTrack", beside.parent)
    return next((folder for root in roots if (folder := root / plant / "img").is_dir()), None)


def _read(source: Source) -> Detections:
    files = _load(source)[_plant(source)]
    names = sorted(files, key=lambda name: int(listing.stem(name)))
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
    frames = np.array([int(listing.stem(name)) for name in names], np.int64)
    folder = _media(source)
    by_stem = {photo.stem: photo for photo in photos.photos_in(folder)} if folder else {}
    found = [by_stem[stem] for name in names if (stem := listing.stem(name)) in by_stem]
    if len(found) < len(names):
        return photos.Pairing(frames, Clock.infer(frames), None).table(shapes.rows(), [], source)
    pairing = photos.Pairing(
        frames, Clock(frames, names=tuple(photo.name for photo in found)), found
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
