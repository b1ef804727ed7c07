"""`phenomot detect`."""

from pathlib import Path
from typing import Annotated

import typer

from phenomot.cli.console import counted, counting, note, say
from phenomot.errors import InputError


def detect(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT", help="A video, a folder of photos, or a folder of these."),
    ],
    out: Annotated[
        Path,
        typer.Option(
            "-o",
            "--out",
            metavar="OUT",
            help="A .parquet, .csv or .txt file; or a folder, which gets NAME.parquet for each.",
        ),
    ],
    model: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A model from phenomot train, or a YOLO ONNX export."),
    ] = None,
    detector: Annotated[
        str | None,
        typer.Option(
            metavar="plants|animals",
            help="Detect without training. By default the frames decide which fits.",
        ),
    ] = None,
    date_order: Annotated[
        str | None,
        typer.Option(metavar="dmy|mdy|ymd", help="Whether 03-04 is 3 April or March 4."),
    ] = None,
    name_pattern: Annotated[
        str | None,
        typer.Option(metavar="PATTERN", help='How photos are named: "{sequence}_day{time}".'),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that exist.")
    ] = False,
) -> None:
    """Find the leaves, fruit or animals in photos or video, and save them for reuse.

    phenomot track does this by itself. Use detect to keep, check or share the detections.
    """
    from phenomot import formats, vision
    from phenomot.formats.options import ReadOptions
    from phenomot.vision.destinations import destinations

    order = ReadOptions(date_order=date_order).date_order
    failed = False
    for recording, path in destinations(inputs, out, overwrite, name_pattern):
        try:
            with counting(recording.name) as progress:
                result = vision.detect(
                    recording.path,
                    model,
                    detector=detector,
                    cues=False,
                    date_order=order,
                    name_pattern=name_pattern,
                    part=recording.part,
                    progress=progress,
                )
        except InputError as error:
            note(f"Error: {error}")
            failed = True
            continue
        detections = result.found.with_facts(name=recording.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        formats.write(detections, path)
        rows, frames = len(detections), len(detections.clock)
        say(f"{path}: {counted(rows, 'detection')} in {counted(frames, 'frame')}")
        for line in vision.describe(result.notes):
            say(f"  {line}")
    if failed:
        raise typer.Exit(1)
