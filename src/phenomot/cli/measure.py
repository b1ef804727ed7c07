"""`phenomot measure`."""

from pathlib import Path
from typing import Annotated

import typer

from phenomot.cli.options import Only, ResultFolder, SettingsFile, flags, given
from phenomot.cli.track import run_batch
from phenomot.experiment.settings import GIVEN, MeasuringOptions, RunningOptions, Settings
from phenomot.formats.options import ReadOptions


@flags
def measure(
    context: typer.Context,
    out: ResultFolder,
    measuring: MeasuringOptions,
    reading: ReadOptions,
    running: RunningOptions,
    limits: Annotated[Settings, Only(("regions", "frames", "crop"))],
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="INPUT",
            help="Tracks or poses with identities, or a folder of them: from DeepLabCut, SLEAP, "
            "idtracker.ai, TRex, EthoVision and others, or any table.",
            show_default=False,
        ),
    ] = None,
    settings: SettingsFile = None,
) -> None:
    """Measure tracks that have identities already, and keep those identities.

    OUT is as from phenomot track, so report, render, review and convert all take it.
    """
    options = given(context, limits, measuring, reading, running) | {"method": GIVEN}
    run_batch(inputs or [], out, settings, options)
