"""`phenomot label`."""

from pathlib import Path
from typing import Annotated

import typer

from phenomot.cli.console import counted, percent_done, say, say_table
from phenomot.cli.options import flags
from phenomot.errors import InputError
from phenomot.formats.options import ReadOptions


@flags
def label(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="Videos or photo folders; labels for --outline."),
    ],
    out: Annotated[Path, typer.Option("-o", "--out", metavar="DIR", help="A new folder.")],
    reading: ReadOptions,
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="Also write weak labels, from this model."),
    ] = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many frames to suggest.")] = 10,
    most_frames: Annotated[
        int, typer.Option(metavar="N", help="A longer recording gets weak labels in clips.")
    ] = 600,
    outline: Annotated[
        bool, typer.Option("--outline", help="Turn labelled boxes into masks, with SAM 2.1.")
    ] = False,
) -> None:
    """Pick the frames most worth labelling, make weak labels, or turn boxes into masks."""
    from phenomot.experiment import learning

    if outline and model:
        raise InputError("--outline works on labels, and --model on pictures. Give only one.")
    with percent_done("Labelling") as done:
        if outline:
            masks = learning.outline(inputs, out, reading, done)
        else:
            made = learning.label(
                inputs,
                out,
                model,
                count,
                most_frames=most_frames,
                date_order=reading.date_order,
                name_pattern=reading.name_pattern,
                progress=done,
            )
    if outline:
        say(f"Made {counted(masks, 'mask')}. Next: phenomot train {out} -o MODEL")
        return
    if made.weak:
        say(f"Model-labelled, as COCO and YouTube-VIS in {out / 'weak'}:")
        say_table(["sequence", "frames", "tracks", "labels", "removed", "restored"], made.weak)
    say(f"The {counted(len(made.suggested), 'frame')} most worth labelling: {out / 'images'}")
    say(f"Next: phenomot review {out}, then phenomot train {out} -o MODEL")
