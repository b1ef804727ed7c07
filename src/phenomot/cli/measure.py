"""`phenomot measure`."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from phenomot.cli.options import flags, given
from phenomot.cli.track import run_batch
from phenomot.experiment.settings import GIVEN, MeasuringOptions, RunningOptions, Settings
from phenomot.formats.options import ReadOptions


def _setting(name: str) -> Any:
    """Return the flag of a setting whose group is otherwise about finding identities."""
    about = next(one.metadata for one in fields(Settings) if one.name == name)
    return typer.Option(help=about["help"], metavar=about["metavar"], rich_help_panel="Measuring")


@flags
def measure(
    context: typer.Context,
    out: Annotated[
        Path, typer.Option("-o", "--out", metavar="OUT", help="The folder for the results.")
    ],
    measuring: MeasuringOptions,
    reading: ReadOptions,
    running: RunningOptions,
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="INPUT",
            help="Tracks or poses with identities, or a folder of them: from DeepLabCut, SLEAP, "
            "idtracker.ai, TRex, EthoVision and others, or any table.",
            show_default=False,
        ),
    ] = None,
    settings: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A TOML file of settings. Flags override it."),
    ] = None,
    regions: Annotated[str | None, _setting("regions")] = None,
    frames: Annotated[str | None, _setting("frames")] = None,
    crop: Annotated[str | None, _setting("crop")] = None,
) -> None:
    """Measure tracks that have identities already, and keep those identities.

    OUT is as from phenomot track, so report, render, review and convert all take it.
    """
    limits = {"regions": regions, "frames": frames, "crop": crop}
    options = {name: value for name, value in limits.items() if value is not None}
    options |= given(context, measuring, reading, running) | {"method": GIVEN}
    run_batch(inputs or [], out, settings, options)
