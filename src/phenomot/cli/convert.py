"""`phenomot convert`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from phenomot.cli.console import counted, counting, say
from phenomot.cli.options import Overwrite, flags
from phenomot.errors import InputError
from phenomot.formats.options import WRITABLE, ReadOptions

if TYPE_CHECKING:
    from phenomot.formats import Source


@flags
def convert(
    source: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="A file, a folder, or the OUT of phenomot track."),
    ],
    reading: ReadOptions,
    target: Annotated[
        Path | None,
        typer.Argument(
            metavar="OUTPUT",
            help="The file to write; a folder for several sequences, YOLO or label images.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("-o", "--out", metavar="OUTPUT", help="Another way to give OUTPUT."),
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT",
            help=f"One of: {', '.join(WRITABLE)}. By default OUTPUT's suffix decides.",
        ),
    ] = None,
    truth: Annotated[
        bool, typer.Option("--truth", help="Take gt/ or labels/ rather than det/.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Convert detections, labels or tracks to another format.

    The input's format is recognised from its content.
    """
    from phenomot.formats import conversion

    output = target or out
    if output is None or (target and out):
        raise InputError("Name one output: phenomot convert INPUT OUTPUT.")
    sources = _sources(source, truth, reading)
    with counting("Converting") as progress:
        progress(0, len(sources))
        for done, (table, path) in enumerate(conversion.convert(sources, output, to, overwrite), 1):
            say(
                f"{path}: from {counted(len(table), 'row')} in "
                f"{counted(len(table.clock), 'frame')}, {counted(table.track_count, 'track')}"
            )
            progress(done, len(sources))


def _sources(path: Path, truth: bool, reading: ReadOptions) -> list["Source"]:
    from phenomot import formats
    from phenomot.experiment.current_results import open_results
    from phenomot.experiment.records import EXPERIMENT, TRACKS
    from phenomot.experiment.results import holds_results

    if (path / EXPERIMENT).is_file() or holds_results(path):
        results = [one for one in open_results(path) if reading.sequence in (None, one.name)]
        sources = [
            formats.Source(r.name, r.folder / TRACKS, r.folder, "parquet", None, reading)
            for r in results
        ]
    else:
        sources = [] if truth else formats.find(path, **asdict(reading))
        sources = sources or formats.find(path, truth=True, **asdict(reading))
    if not sources:
        raise InputError(
            f"{path}: holds no detections, labels or tracks. "
            "For photos or video, run phenomot detect first."
        )
    return sources
