"""`phenomot detect`."""

from pathlib import Path
from typing import Annotated

import typer

from phenomot.cli.console import counted, note, say, steps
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
    examples: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A few clicks on what to find.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="PATH|NAME", help="A model, as for phenomot track.")
    ] = None,
    classes: Annotated[
        str | None, typer.Option(metavar="A,B", help="Keep only these classes.")
    ] = None,
    detector: Annotated[
        str | None,
        typer.Option(
            metavar="plants|animals",
            help="Detect without training. By default the frames decide which fits.",
        ),
    ] = None,
    subject: Annotated[str | None, typer.Option(metavar="NAME", help="What to look for.")] = None,
    frames: Annotated[
        str | None, typer.Option(metavar="FIRST:LAST", help="Use only these frames.")
    ] = None,
    crop: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="Look only at this rectangle.")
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
    from phenomot.experiment import config, pixels
    from phenomot.experiment.inputs import Input
    from phenomot.experiment.lessons import lessons_for
    from phenomot.experiment.measuring import PIXELS
    from phenomot.experiment.settings import Settings
    from phenomot.vision.destinations import destinations

    settings = Settings(
        examples=str(examples) if examples else None,
        model=model,
        classes=classes,
        detector=detector,
        subject=subject,
        frames=frames,
        crop=crop,
        date_order=date_order,
        name_pattern=name_pattern,
        pixels=False,
    )
    config.check_settings(settings)
    targets = destinations(inputs, out, overwrite, name_pattern)
    recordings = [Input(one.name, one.path, None, one.path, True, one.part) for one, _ in targets]
    lessons = lessons_for(recordings, settings)
    failed = False
    for recording, path in targets:
        try:
            with steps() as show:
                scanned = pixels.scan(
                    recording.path,
                    settings,
                    name=recording.name,
                    part=recording.part,
                    lesson=lessons.get(recording.name),
                    progress=show,
                )
        except InputError as error:
            note(f"Error: {error}")
            failed = True
            continue
        detections = scanned.detections.with_facts(name=recording.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        formats.write(detections, path)
        rows, length = len(detections), len(detections.clock)
        say(f"{path}: {counted(rows, 'detection')} in {counted(length, 'frame')}")
        for line in vision.describe(detections.found[PIXELS]):
            say(f"  {line}")
    if failed:
        raise typer.Exit(1)
