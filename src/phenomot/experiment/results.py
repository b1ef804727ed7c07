"""The result folder: reading and writing the files of one sequence, and the tables of all."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from phenomot import formats, quality, traits
from phenomot.data import Detections
from phenomot.data.order import natural_sorted
from phenomot.data.table import CONFIDENCE, FORCED
from phenomot.errors import InputError, explain
from phenomot.experiment import check_picture
from phenomot.experiment.measuring import SETUP, measure
from phenomot.experiment.records import CONTENTS, EXPERIMENT, RUN, TABLES, read_record, write_record
from phenomot.experiment.settings import Settings
from phenomot.formats.atomic import settle, staged

TRACKS = "tracks.parquet"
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
    def settings(self) -> Settings:
        """The settings under which it was tracked."""
        return Settings().updated(self.record["settings"], self.folder / RUN)

    @property
    def counts(self) -> dict[str, int]:
        """The number of `frames` and `tracks`, and of rows by status."""
        return dict(self.record["counts"])

    def tracks(self) -> Detections:
        """Read the whole table: every row and column, with its clock, facts and findings."""
        return formats.read(self.folder / TRACKS, "parquet")

    def table(self, name: str) -> pl.DataFrame:
        """Read a table of traits, such as "objects", "observations" or "timeline"."""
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
        path = self.folder / check_picture.FILE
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


def subfolders(folder: Path) -> list[Path]:
    """Return the visible folders inside a folder, in natural order."""
    inner = folder.iterdir() if folder.is_dir() else ()
    return natural_sorted(path for path in inner if path.is_dir() and not path.name.startswith("."))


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
    with staged(folder, _written_before(folder)) as draft:
        if (
            same_run
            and (read_record(folder / RUN) or {}).get("fingerprint") != record["fingerprint"]
        ):
            raise ChangedError(f"{folder}: a new run has replaced these results. Open them again.")
        measured.write(draft)
        tables = list(measured.tables)
        verdict = quality.Verdict.of(measured.tables)
        del measured  # room for the files of a long recording
        for name in ("tracks.csv", "tracks.txt", TRACKS):
            formats.write(tracks, draft / name)
        formats.write_csv(links_of(tracks), draft / "links.csv")
        if tracks.clock.names:
            formats.write_csv(_frames_of(tracks), draft / "frames.csv")
        check_picture.write(tracks, draft)
        contents = {
            **quality.entries(verdict),
            "counts": counts_of(tracks),
            "found": _brief(tracks.found),
            "tables": tables,
            "unmeasured": unmeasured,
            "files": sorted(file.name for file in draft.iterdir()),
        }
        write_record(draft / RUN, record | contents)
    if fault:
        message = f"{folder}: its tracks are kept, without traits. {unmeasured}"
        raise UnmeasuredError(message) from fault


def _brief(findings: Mapping[str, Any]) -> dict[str, Any]:
    """Return findings for run.json, which has no room for a value per frame."""
    setup = {name: value for name, value in findings.get(SETUP, {}).items() if name != "odometry"}
    return {**findings, SETUP: setup}


def join_tables(out: Path) -> None:
    """Write the experiment's tables, from every sequence in `out` and its sample sheet."""
    if not read_record(out / EXPERIMENT):
        return  # a sequence's folder that has been taken out of its experiment
    folder = out / TABLES
    with staged(folder, _written_before(folder, CONTENTS)) as draft:
        folders = {inner.name: inner for inner in subfolders(out) if (inner / RUN).is_file()}
        for inner in folders.values():
            settle(inner)
        for name, table in traits.summarise(folders, _samples(out)).items():
            formats.write_csv(table, draft / f"{name}.csv")
        write_record(draft / CONTENTS, {"files": sorted(file.name for file in draft.iterdir())})


def _samples(out: Path) -> "traits.Samples | None":
    """Return the sample sheet as the last run read it; the file may since have gone."""
    sheet = (read_record(out / EXPERIMENT) or {}).get("samples")
    return traits.Samples(**sheet) if sheet else None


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


def _written_before(folder: Path, record: str = RUN) -> Iterator[str]:
    yield from (read_record(folder / record) or {}).get("files", ())
