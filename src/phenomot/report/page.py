"""Putting the report together, and writing it with its figures."""

import base64
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from phenomot import __version__, media
from phenomot.cores import cores
from phenomot.data import Detections
from phenomot.data.words import counted
from phenomot.errors import InputError
from phenomot.experiment import Result
from phenomot.experiment.records import read_record, write_record
from phenomot.formats import atomic
from phenomot.report import gallery, maps, notices, trust
from phenomot.report.answers import Findings, findings_of
from phenomot.report.batches import Batch
from phenomot.report.design import Design
from phenomot.report.files import FIGURES, LIST, PAGE, PicturesWarning, digest
from phenomot.report.methods import methods_of
from phenomot.report.parts import PagePicture, Section
from phenomot.report.terms import terms_in

Place = str | os.PathLike[str]

_MOST_MAPPED = 4  # sequences of one batch
_TYPES = {"svg": "svg+xml", "jpg": "jpeg"}


@dataclass(frozen=True)
class _SequenceSummary:
    """All that the report takes from one sequence's tracks and pixels."""

    audit: trust.Audit
    album: gallery.Album | None
    snapshot: PagePicture | None
    maps: list[PagePicture]
    pictured: bool
    dates: list[datetime]


def write_report(
    out: Place,
    path: Place | None = None,
    *,
    by: str | Sequence[str] = (),
    unit: str | None = None,
    reference: str | None = None,
    title: str | None = None,
    strips: gallery.StripChoice = "auto",
    include_poor: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Path:
    """Write the report of a result folder as one HTML file, and return its path.

    Args:
        out: The result folder, or that of one sequence.
        path: By default `out/report.html`, with its figures in `out/figures`. Those of `x.html`
            go to `x-figures`.
        by: Columns of the sample sheet that make the groups.
        unit: The replicate: "plant", "arena", "sequence", or a column of the sample sheet.
        reference: The group with which the others are compared.
        title: By default made from the folder's name.
        strips: Crops of "all" individuals, of "none", or of as many as keep the file small.
        include_poor: Whether sequences whose quality is poor enter the numbers.
        progress: Told how many sequences have been read, and of how many.
    """
    target = Path(out) / PAGE if path is None else Path(path)
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report is a web page. End its name in .html.")
    if strips not in ("auto", "all", "none"):
        raise InputError(f"--strips is '{strips}'. Choose from: auto, all, none.")
    by = [by] if isinstance(by, str) else list(by)
    findings = findings_of(out, by, unit, reference, include_poor)
    designs = [design for design in findings.designs if not design.batch.is_part]
    batches = [design.batch for design in designs]
    sequences = sum(len(batch.results) for batch in batches)
    allowance = gallery.Allowance(strips, sequences, sum(batch.count for batch in batches))
    seen = _look_through(designs, allowance, progress or (lambda *_: None))

    answers = list(findings.answers)
    for i, design in enumerate(findings.designs):
        if design in designs and design.batch.count:
            own = [seen[name] for name in design.batch.names]
            more = [one.snapshot for one in own if one.snapshot] + [m for o in own for m in o.maps]
            answers[i] = replace(answers[i], pictures=[*answers[i].pictures, *more])
    audits = {name: one.audit for name, one in seen.items()}
    doubts = [trust.section(batches, audits)] if batches else []
    top, *sections = _numbered([notices.section(findings.standing), *answers, *doubts])
    pictures = [picture for section in (top, *sections) for picture in section.pictures]
    albums = [[a for r in batch.results if (a := seen[r.name].album)] for batch in batches]
    pictured = sum(one.audit.result.counts["tracks"] for one in seen.values() if one.pictured)
    timed = all(batch.units.time != "frames" for batch in batches)
    page = _template().render(
        title=title or f"Report on {Path(out).resolve().name}",
        scope=_scope(seen, findings),
        version=__version__,
        top=top,
        answers=sections[: len(answers)],
        trust=sections[-1] if doubts else None,
        gallery=gallery.gallery_of(albums, allowance, pictured, timed),
        methods=methods_of(findings.standing.used or findings.standing.poor, findings.designs),
        terms=terms_in([top, *sections]),
        numbers={picture.name: i for i, picture in enumerate(pictures, 1)},
        embedded=_embedded,
    )
    content = page.encode(errors="replace")
    options = {
        "by": by,
        "unit": unit,
        "reference": reference,
        "title": title,
        "strips": strips,
        "include_poor": include_poor,
    }
    usual = target.resolve() == (Path(out) / PAGE).resolve()
    figures = target.with_name(FIGURES if usual else f"{target.stem}-{FIGURES}")
    _write_figures(figures, pictures, {"options": options, "page": digest(content)})
    atomic.write_bytes(target, content)
    return target


def _look_through(
    designs: Sequence[Design], allowance: gallery.Allowance, progress: Callable[[int, int], None]
) -> dict[str, _SequenceSummary]:
    work = [(one.batch, result) for one in designs for result in one.batch.results]
    mapped = {name for design in designs for name in _mapped(design)}
    seen, faults = {}, list[str]()
    with ThreadPoolExecutor(min(cores(), 4)) as threads:
        for one in threads.map(lambda pair: _look(pair[0], pair[1], allowance, faults), work):
            seen[one.audit.result.name] = one
            progress(len(seen), len(work))
    # Matplotlib's settings are global, so it draws in this thread alone.
    for _, result in work:
        if result.name in mapped:
            frames = _frames(tracks := result.tracks(), [])
            with frames or nullcontext():
                seen[result.name].maps.extend(maps.maps_of(result, tracks, frames))
    if faults:
        more = f", and {len(faults) - 1} more" if len(faults) > 1 else ""
        message = f"{min(faults)} The report does without these pictures{more}."
        warnings.warn(message, PicturesWarning, stacklevel=3)
    return seen


def _mapped(design: Design) -> list[str]:
    """Return the sequences that get maps: a few, with the first of each group before any second."""
    if not design.batch.has("objects", "path_length"):
        return []
    rows = design.table("objects").unique("sequence", keep="first", maintain_order=True)
    rows = rows.sort(pl.int_range(pl.len()).over("group"), maintain_order=True)
    return rows["sequence"].head(_MOST_MAPPED).to_list()


def _look(
    batch: Batch, result: Result, allowance: gallery.Allowance, faults: list[str]
) -> _SequenceSummary:
    tracks = result.tracks()
    first = next((one for one in batch.results if one.counts["tracks"]), None)
    wanted = result is first and not result.check_picture  # which is at the top of the page
    frames = _frames(tracks, faults) if tracks.track_count else None
    with frames or nullcontext():
        album = gallery.album_of(batch, result.name, tracks, frames, allowance)
        snapshot = gallery.snapshot(result.name, tracks, frames) if wanted else None
    clock, dates = tracks.clock, []
    if clock.start is not None and clock.seconds is not None and len(clock):
        start = clock.start.replace(tzinfo=None)
        dates = [start + timedelta(seconds=clock.seconds[end]) for end in (0, -1)]
    pictured = frames is not None or tracks.geometry == "masks"
    return _SequenceSummary(trust.Audit.of(result, tracks), album, snapshot, [], pictured, dates)


def _frames(tracks: Detections, faults: list[str]) -> "media.Frames | None":
    try:
        frames = media.frames_of(tracks)
        return frames if frames and frames.size else None
    except InputError as error:
        faults.append(str(error))
        return None


def _numbered(sections: Sequence[Section]) -> list[Section]:
    """Put each figure's number before its name, which also keeps the names distinct."""
    numbered, count = [], 0
    for section in sections:
        pictures = [
            replace(picture, name=f"{i:02}-{picture.name.replace('_', '-')}")
            for i, picture in enumerate(section.pictures, count + 1)
        ]
        count += len(pictures)
        numbered.append(replace(section, pictures=pictures))
    return numbered


def _scope(seen: dict[str, _SequenceSummary], findings: Findings) -> str:
    counts = [one.audit.result.counts for one in seen.values()]
    given = len(seen) + len(findings.standing.left_out)
    parts = [(f"{len(seen):,} of " if len(seen) < given else "") + counted(given, "sequence")]
    if not seen:
        return parts[0]
    parts += [counted(sum(one[f"{noun}s"] for one in counts), noun) for noun in ("frame", "track")]
    if all(one.dates for one in seen.values()):
        dates = sorted(date for one in seen.values() for date in one.dates)
        parts.append(
            " to ".join(dict.fromkeys(f"{d.day} {d:%B %Y}" for d in (dates[0], dates[-1])))
        )
    return " \N{MIDDLE DOT} ".join(parts)


def _template() -> jinja2.Template:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("phenomot.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    ).get_template("report.html")


def _embedded(suffix: str, content: bytes) -> str:
    return f"data:image/{_TYPES.get(suffix, suffix)};base64,{base64.b64encode(content).decode()}"


def _write_figures(folder: Path, pictures: Sequence[PagePicture], making: dict[str, Any]) -> None:
    """Replace the last report's figures. Other files in the folder are the user's, and stay."""
    files = {f"{p.name}.{suffix}": data for p in pictures for suffix, data in p.files.items()}
    earlier = (read_record(folder / LIST) or {}).get("files", [])
    for name, content in files.items():
        atomic.write_bytes(folder / name, content)
    for name in set(earlier) - set(files):
        (folder / Path(name).name).unlink(missing_ok=True)
    write_record(folder / LIST, {"files": list(files), **making})
