"""The result folder of one sequence: reading, writing and restoring its files."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from phenomot import __version__, formats, quality, traits
from phenomot.data import Detections
from phenomot.data.order import natural_sorted
from phenomot.data.table import CONFIDENCE, FORCED
from phenomot.errors import InputError, explain
from phenomot.experiment import inspection
from phenomot.experiment.measuring import SETUP, measure
from phenomot.experiment.records import (
    RUN,
    TRACKS,
    DamagedError,
    damage,
    damaged_files,
    files_listed,
    key_of,
    listing,
    read_record,
    set_aside,
    set_aside_changes,
    write_record,
)
from phenomot.experiment.settings import Settings
from phenomot.formats.atomic import is_committed, settle, staged

_LINKS = "links.csv"
_STATUSES = ("observed", "filled", "edited", "rejected")


@dataclass(frozen=True)
class Result:
    """The results of one sequence. Small, and can be pickled: tables are read when asked for.

    Attributes:
        folder: `OUT/<name>`.
        record: Its run.json, as it was when the folder was opened.
    """

    folder: Path
    record: dict[str, Any]

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        """Open the folder of one sequence."""
        if result := cls.find(Path(folder)):
            return result
        raise InputError(f"{folder}: holds no {RUN}. Give a folder that `phenomot track` wrote.")

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """Open the folder of one sequence; None if it holds no results."""
        settle(folder)
        record = read_record(folder / RUN)
        return None if record is None else cls(folder, record)

    def __repr__(self) -> str:
        return f"Result({str(self.folder)!r})"

    @property
    def name(self) -> str:
        """The name of the sequence."""
        return self.folder.resolve().name

    @property
    def origin(self) -> dict[str, Any]:
        """Its input: the `path`, the `part` of that, and what it is known by when moved."""
        return dict(self.record["inputs"][0])

    @property
    def key(self) -> str:
        """Tells its input from all others."""
        return key_of(self.origin["path"], self.origin["part"])

    @property
    def damaged(self) -> list[str]:
        """The names of its files that are missing, or not as they were written."""
        damaged = damaged_files(self.folder, self.record)
        if "sha256" in self.record:
            return damaged
        # Without checksums, a table that was cut at the end of a line shows by its length.
        counts = self.counts
        rows = {"tracks.csv": sum(counts[s] for s in _STATUSES), "objects.csv": counts["tracks"]}
        whole = (name for name in rows if name in self.record["files"] and name not in damaged)
        return damaged + [name for name in whole if _lines(self.folder / name) <= rows[name]]

    @property
    def settings(self) -> Settings:
        """The settings under which it was tracked."""
        return Settings().updated(self.record["settings"], self.folder / RUN)

    @property
    def counts(self) -> dict[str, int]:
        """The number of `frames` and `tracks`, and of rows by status."""
        return dict(self.record["counts"])

    def tracks(self) -> Detections:
        """Read the whole table: every row and column, with its clock, facts and findings."""
        if self._newest_if_damaged(TRACKS):
            raise damage(self.folder / TRACKS)
        return formats.read(self.folder / TRACKS, "parquet")

    def table(self, name: str) -> pl.DataFrame:
        """Read a table of traits, such as "objects", "observations" or "timeline"."""
        if name in self.tables and (newest := self._newest_if_damaged(f"{name}.csv")):
            with suppress(ChangedError):  # another program has just written it
                newest.restore([f"{name}.csv"])
        table = traits.read_table(self.folder, name) if name in self.tables else None
        if table is None:
            raise InputError(
                f"{self.folder}: has no table '{name}'. Choose from: {', '.join(self.tables)}."
            )
        return table

    @property
    def unmeasured(self) -> str | None:
        """Why it has tracks but no traits, if so."""
        return self.record.get("unmeasured")

    @property
    def verdict(self) -> "quality.Verdict | None":
        """Whether it can be trusted; None if it was not measured, or by a release without one."""
        return quality.Verdict.stored(self.record)

    @property
    def check_picture(self) -> Path | None:
        """A few frames with the objects drawn, if it was tracked from pictures."""
        path = self.folder / inspection.CHECK_PICTURE
        return path if path.name in self.record["files"] and path.is_file() else None

    @property
    def tables(self) -> list[str]:
        """The names of the tables of traits."""
        return list(self.record["tables"])

    def measure(self) -> "traits.Traits":
        """Measure the tracks again, with the run's subject, regions and scale."""
        return measure(self.tracks())

    def links(self) -> pl.DataFrame:
        """Return each link between two sightings, as in links.csv."""
        return links_of(self.tracks())

    def restore(self, damaged: Collection[str]) -> None:
        """Write some of its files again, from tracks.parquet.

        Raises:
            ChangedError: If the folder no longer holds these results.
        """
        tracks, record, tables = self.tracks(), self.record, self.tables
        renewed, measured = set(damaged), None
        if renewed & (every := {f"{name}.csv" for name in tables}):
            measured = measure(tracks)
            if record["version"] != __version__:  # the tables of two releases must not be mixed
                tables = list(measured.tables)
                renewed |= every | {f"{name}.csv" for name in tables}
        with staged(self.folder, renewed) as draft:
            if read_record(self.folder / RUN) != record:
                raise _changed(self.folder)
            if measured:
                chosen = {n: table for n, table in measured.tables.items() if f"{n}.csv" in renewed}
                traits.Traits(chosen).write(draft)
            _write_tracks(draft, tracks, renewed)
            fresh = listing(draft)
            files = sorted({*record["files"]} - renewed | {*fresh["files"]})
            digests = record.get("sha256", {}) | fresh["sha256"]
            digests = {name: digests[name] for name in files if name in digests}
            contents = {"tables": tables, "files": files, "sha256": digests}
            write_record(draft / RUN, record | contents)
            set_aside(self.folder, damaged)

    def _newest_if_damaged(self, file: str) -> Self | None:
        """Return the results as they are now if a file fits neither their record nor this one."""
        if not damaged_files(self.folder, self.record, [file]):
            return None
        newest = self.open(self.folder)
        is_listed = file in newest.record["files"]
        return newest if is_listed and damaged_files(self.folder, newest.record, [file]) else None


def holds_results(folder: Path) -> bool:
    """Return whether a folder is that of one sequence, however damaged its files are."""
    if is_committed(folder / RUN) or all((folder / name).is_file() for name in (TRACKS, _LINKS)):
        return True
    try:
        return read_record(folder / RUN) is not None
    except InputError:
        return True


def subfolders(folder: Path) -> list[Path]:
    """Return the visible folders inside a folder, in natural order."""
    inner = folder.iterdir() if folder.is_dir() else ()
    return natural_sorted(path for path in inner if path.is_dir() and not path.name.startswith("."))


def stored_in(out: Path, but: Collection[str] = ()) -> list[Result]:
    """Return the results in a folder unchecked, as far as their run.json can be read."""
    results = []
    for folder in (one for one in subfolders(out) if one.name not in but):
        with suppress(InputError):  # it is said when the sequence is written or opened
            settle(folder)
        with suppress(DamagedError):
            if record := read_record(folder / RUN):
                results.append(Result(folder, record))
    return results


class ChangedError(InputError):
    """A new run has replaced the results that were being edited."""


class UnmeasuredError(InputError):
    """The tracks were written, but could not be measured."""


def try_measuring(tracks: Detections) -> tuple["traits.Traits", Exception | None]:
    """Return the traits; or no tables, and the fault, which must not cost the tracks."""
    try:
        return measure(tracks), None
    except Exception as error:
        return traits.Traits({}), error


def write(
    folder: Path,
    tracks: Detections,
    measured: "traits.Traits",
    record: dict[str, Any],
    *,
    fault: Exception | None = None,
    same_run: bool = False,
) -> None:
    """Replace the files of one sequence together.

    Args:
        record: The start of its run.json.
        fault: From `try_measuring`.
        same_run: These are edited tracks of the run in `record`, and must not replace a later one.

    Raises:
        UnmeasuredError: After writing the tracks without traits, and the fault in run.json.
    """
    unmeasured = explain(fault, "Measuring") if fault else None
    with staged(folder, files_listed(folder / RUN)) as draft:
        if (
            same_run
            and (read_record(folder / RUN) or {}).get("fingerprint") != record["fingerprint"]
        ):
            raise _changed(folder)
        measured.write(draft)
        tables = list(measured.tables)
        verdict = quality.Verdict.of(measured.tables)
        del measured  # room for the files of a long recording
        _write_tracks(draft, tracks)
        contents = {
            **quality.entries(verdict),
            "counts": counts_of(tracks),
            "found": _brief(tracks.found),
            "tables": tables,
            "unmeasured": unmeasured,
        }
        write_record(draft / RUN, record | contents | listing(draft))
        set_aside_changes(folder / RUN)
    if fault:
        message = f"{folder}: its tracks are kept, without traits. {unmeasured}"
        raise UnmeasuredError(message) from fault


def _changed(folder: Path) -> ChangedError:
    return ChangedError(f"{folder}: a new run has replaced these results. Open them again.")


def _write_tracks(draft: Path, tracks: Detections, only: Collection[str] | None = None) -> None:
    """Write the files that show the tracks themselves, or `only` some."""
    tables = {_LINKS: links_of} | ({"frames.csv": _frames_of} if tracks.clock.names else {})
    for name in ("tracks.csv", "tracks.txt", TRACKS):
        if only is None or name in only:
            formats.write(tracks, draft / name)
    for name, table_of in tables.items():
        if only is None or name in only:
            formats.write_csv(table_of(tracks), draft / name)
    if only is None or inspection.CHECK_PICTURE in only:
        inspection.write_check_picture(tracks, draft)


def _lines(file: Path) -> int:
    with file.open("rb") as opened:
        return sum(1 for _ in opened)


def _brief(findings: Mapping[str, Any]) -> dict[str, Any]:
    """Return findings for run.json, which has no room for a value per frame."""
    setup = {name: value for name, value in findings.get(SETUP, {}).items() if name != "odometry"}
    brief = {name: value for name, value in findings.items() if name != quality.SECOND_LOOK}
    return brief | {SETUP: setup}


def counts_of(tracks: Detections) -> dict[str, int]:
    """Count frames and tracks, and the rows of each status."""
    rows = dict(tracks.rows["status"].value_counts().iter_rows())
    counts = {"frames": len(tracks.clock), "tracks": tracks.track_count}
    return counts | {status: rows.get(status, 0) for status in _STATUSES}


def links_of(tracks: Detections) -> pl.DataFrame:
    """Return one row for each step of a track from one sighting to the next."""
    given = tracks.rows.columns
    seen = tracks.rows.lazy().filter(pl.col("track").is_not_null(), pl.col("status") != "filled")
    return (
        seen.select(
            "track",
            to_frame="frame",
            confidence=pl.col(CONFIDENCE) if CONFIDENCE in given else pl.lit(None, pl.Float64),
            forced=pl.col(FORCED).fill_null(False) if FORCED in given else False,
        )
        .sort("track", "to_frame")
        .with_columns(from_frame=pl.col("to_frame").shift())
        .filter(pl.col("track") == pl.col("track").shift())
        .select("track", "from_frame", "to_frame", pl.col("confidence").round(4), "forced")
        .collect()
    )


def _frames_of(tracks: Detections) -> pl.DataFrame:
    clock = tracks.clock
    return pl.DataFrame({"frame": clock.frames, "time": clock.seconds, "file": clock.names})
