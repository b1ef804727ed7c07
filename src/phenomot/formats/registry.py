"""Every format by name, and reading and writing through them."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from phenomot.data import Detections
from phenomot.data.suffixes import IMAGES
from phenomot.discovery import filenames
from phenomot.errors import InputError
from phenomot.formats import (
    alignment,
    animalta,
    atomic,
    bup,
    canola,
    coco,
    csv,
    cvat,
    deeplabcut,
    ethovision,
    hdf5,
    idtracker,
    label_images,
    labelme,
    limits,
    mot,
    mots,
    napari,
    parquet,
    seqinfo,
    sleap,
    toxtrac,
    trackmate,
    trex,
    unknown,
    via,
    voc,
    yolo,
    youtube_vis,
)
from phenomot.formats.base import Format, Probe, SourceRef, files_of, forget, frame_files, reading
from phenomot.formats.tabular import delimited

# Recognisers are asked in this order, from the most particular to the most tolerant.
_MODULES = (
    *(parquet, bup, label_images, voc, cvat, canola, youtube_vis, coco, labelme),
    *(sleap, deeplabcut, idtracker, trex, trackmate, ethovision, animalta, toxtrac),
    *(yolo, mots, via, napari, csv, mot),
)
FORMATS: dict[str, Format] = {one.name: one for module in _MODULES for one in module.FORMATS}
_BY_SUFFIX = {
    ".txt": "mot",
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "coco",
    ".xml": "cvat",
    ".parquet": "parquet",
    ".slp": "sleap",
}


class Source(SourceRef):
    """One sequence of detections that has not been read yet. Small, and can be pickled."""

    def read(self) -> Detections:
        """Read the sequence, with what its surroundings and the options add."""
        path = self.path
        with reading(path):
            format = named(self.format, "read") if self.format else recognise(path) or nearest(path)
            if format is None or format.read is None:
                raise unknown.refusal(Probe(path))
            try:
                table = format.read(replace(self, format=format.name))
            finally:
                if self.part is None:
                    forget()
            if not (format.name == "parquet" and parquet.is_whole(path)):
                # Lengths in their own unit, with no frame to lie in, cannot be drawn on a video.
                if table.facts.size or not table.facts.mm_per_pixel:
                    table = seqinfo.with_surroundings(table, path, self.part)
                table = table.with_facts(name=self.name, source=str(self.home.absolute()))
            return finished(table, self)

    def media(self) -> Path | None:
        """Return the video or the folder of photos that goes with the rows."""
        format = FORMATS.get(self.format or "")
        media = None
        with suppress(InputError), reading(self.path):  # `read` is the one to say what is wrong.
            if format and format.media:
                media = format.media(self)
            elif format and format.picks:
                names = self.frame_names(frame_files(self, format.picks))
                media = alignment.folder_of(names, self)
            media = media or seqinfo.media_of(self.path, self.part)
        return media

    def files(self) -> list[Path]:
        """Return the files whose change would change what `read` returns, apart from photos."""
        path = self.path
        if self.names and FORMATS[self.format or "csv"].recording:
            return files_of(self)
        if path.is_dir():
            picks = FORMATS[self.format].picks if self.format else None
            others = [one for one in filenames.files_in(path) if one.suffix.lower() not in IMAGES]
            return list(dict.fromkeys([*(frame_files(self, picks) if picks else ()), *others]))
        listed = self.options.annotations
        return [one for one in (path, seqinfo.seqinfo_of(path), listed and Path(listed)) if one]


def recognise(path: Path) -> Format | None:
    """Return the format of a file, from its content."""
    probe = Probe(path)
    return next((one for one in FORMATS.values() if one.recognises and one.recognises(probe)), None)


def nearest(path: Path) -> Format | None:
    """Return the format whose reader can best say what is wrong with an unrecognised table."""
    probe = Probe(path)
    if probe.head.startswith(hdf5.SIGNATURE) or unknown.seems(probe):
        return None
    rows = [row for row in probe.rows if len(row) > 2]
    if not probe.head or (rows and mot.is_data(rows[0])):
        return FORMATS["mot"]
    if path.suffix.lower() == ".json":
        return FORMATS["coco"]
    return FORMATS["csv"] if rows or delimited.is_workbook(probe.head) else None


def named(name: str, job: str) -> Format:
    """Return the format of a name, which must be able to do `job`: "read" or "write"."""
    able = [one.name for one in FORMATS.values() if getattr(one, job)]
    if name.lower() not in able:
        raise InputError(
            f"phenomot cannot {job} the format '{name}'. Choose from: {', '.join(sorted(able))}."
        )
    return FORMATS[name.lower()]


def finished(table: Detections, source: SourceRef) -> Detections:
    """Apply the options that are the same for every format, and the limits."""
    if source.options.size:
        table = table.with_facts(size=source.options.size)
    if table.facts.size:
        limits.check_size(source.path, *table.facts.size)
    if offset := source.options.offset:
        clock = replace(table.clock, frames=table.clock.frames + offset)
        table = replace(table, rows=table.rows.with_columns(pl.col("frame") + offset), clock=clock)
    limits.check_rows(source.path, len(table))
    if len(table) > limits.BOXES_PER_FRAME:
        frame, count = table.rows["frame"].value_counts(sort=True).row(0)
        remedy = "Check that the frame column holds frame numbers."
        limits.check(source.path, count, limits.BOXES_PER_FRAME, f"boxes in frame {frame}", remedy)
    return table


def write(table: Detections, path: str | os.PathLike[str], format: str | None = None) -> None:
    """Write one sequence, atomically. Without `format`, the suffix of `path` chooses it.

    A format of one file per frame makes `path` a new folder.
    """
    path = Path(path)
    chosen = writer_for(path, format)
    assert chosen.write is not None
    with atomic.replacing(path) if chosen.suffix else atomic.new_folder(path) as draft:
        chosen.write(table, draft)


def writer_for(path: Path, format: str | None) -> Format:
    """Return the format in which `write` would write to `path`."""
    if name := format or _BY_SUFFIX.get(path.suffix.lower()):
        return named(name, "write")
    able = sorted(one.name for one in FORMATS.values() if one.write)
    raise InputError(
        f"{path}: the name does not say which format to write. "
        f"Choose one with --to: {', '.join(able)}."
    )
