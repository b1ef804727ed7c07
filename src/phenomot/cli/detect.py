"""`phenomot detect`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from phenomot.cli.console import counted, note, say, steps
from phenomot.cli.options import Only, Overwrite, flags
from phenomot.errors import InputError
from phenomot.experiment.settings import Settings

_OF_DETECTING = (
    *("examples", "model", "classes", "detector", "frames", "crop"),
    *("subject", "decimal", "date_order", "name_pattern"),
)


@flags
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
    chosen: Annotated[Settings, Only(_OF_DETECTING)],
    overwrite: Overwrite = False,
) -> None:
    """Find the leaves, fruit or animals in photos or video, and save them for reuse.

    phenomot track does this by itself. Use detect to keep, check or share the detections.
    """
    from phenomot import formats, vision
    from phenomot.experiment import config, pixels
    from phenomot.experiment.inputs import Input
    from phenomot.experiment.lessons import lessons_for
    from phenomot.experiment.measuring import PIXELS
    from phenomot.vision.destinations import destinations

    settings = replace(chosen, pixels=False)
    config.check_settings(settings)
    targets = destinations(inputs, out, overwrite, settings.name_pattern)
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
