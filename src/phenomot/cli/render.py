"""`phenomot render`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from phenomot.cli.console import counting, note, say
from phenomot.cli.options import flags
from phenomot.errors import InputError
from phenomot.report.options import Drawing

_NAMES = {"mp4": "overlay.mp4", "gif": "overlay.gif", "sheet": "overlay.jpg"}


@flags
def render(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="TRACKS", help="The OUT of phenomot track, one sequence in it, or a file."
        ),
    ],
    drawing: Drawing,
    out: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--out",
            metavar="FILE",
            help="An .mp4, a .gif, a .png or .jpg sheet or a folder. By default beside the tracks.",
        ),
    ] = None,
    kind: Annotated[
        Literal["mp4", "gif", "sheet"],
        typer.Option("--format", help="What to write, when -o names no file."),
    ] = "mp4",
    media: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="The video or photos, if not those that were tracked."),
    ] = None,
) -> None:
    """Draw tracks over their frames, as a video, a GIF or a contact sheet.

    Each track keeps its colour. A box that was filled in, not seen, is dashed.
    """
    from phenomot import experiment, formats, report

    results = experiment.open_results(source) if source.is_dir() else []
    one_file = out is not None and bool(out.suffix) and not out.is_dir()
    if len(results) > 1 and (one_file or media):
        raise InputError(
            f"{source}: holds {len(results)} sequences, but {'-o' if one_file else '--media'} "
            f"is for one. Name one, such as {results[0].folder}"
            + (", or give -o a folder." if one_file else ".")
        )
    jobs = [(one.name, one.tracks, one.folder / _NAMES[kind]) for one in results] or [
        (source.stem, lambda: formats.read(source), source.parent / f"{source.stem}-{_NAMES[kind]}")
    ]
    failed = False
    for name, tracks, target in jobs:
        if out is not None:
            target = out if one_file else out / f"{name}-{_NAMES[kind]}"
        try:
            with counting(name) as progress:
                report.render(tracks(), target, media=media, progress=progress, **asdict(drawing))
            say(str(target))
        except InputError as error:  # the other sequences are still wanted
            note(f"Error: {error}")
            failed = True
    if failed:
        raise typer.Exit(1)
