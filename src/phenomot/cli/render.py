"""`phenomot render`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from phenomot.cli.console import note, progress_bars, say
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
    failed = False
    for result in results or [None]:
        name = f"{result.name if result else source.stem}-{_NAMES[kind]}"
        if out is None:
            target = result.folder / _NAMES[kind] if result else source.with_name(name)
        else:
            target = out if one_file else out / name
        try:
            with progress_bars() as bars:
                task = bars.add_task(result.name if result else source.name, total=None)
                report.render(
                    result.tracks() if result else formats.read(source),
                    target,
                    media=media,
                    progress=lambda done, of, task=task: bars.update(
                        task, completed=done, total=of
                    ),
                    **asdict(drawing),
                )
            say(str(target))
        except InputError as error:  # the other sequences are still wanted
            note(f"Error: {error}")
            failed = True
    if failed:
        raise typer.Exit(1)
