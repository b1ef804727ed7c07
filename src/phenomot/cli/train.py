"""`phenomot train`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from phenomot.cli.console import counted, percent_done, say
from phenomot.cli.options import flags
from phenomot.errors import InputError
from phenomot.experiment.learning.options import TrainingOptions
from phenomot.formats.options import ReadOptions


@flags
def train(
    labelled: Annotated[
        list[Path],
        typer.Argument(metavar="LABELLED...", help="Labels in any format, beside their pictures."),
    ],
    model: Annotated[Path, typer.Option("-o", "--out", metavar="MODEL", help="The file to write.")],
    training: TrainingOptions,
    reading: ReadOptions,
    unlabelled: Annotated[
        list[Path] | None,
        typer.Option(metavar="INPUT", help="Also learn from this video or photo folder."),
    ] = None,
    start_from: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Improve this earlier model.")
    ] = None,
    retrain: Annotated[
        Literal["fine-tune", "afresh"],
        typer.Option(help="Whether to keep the earlier or first model's weights."),
    ] = "fine-tune",
    identities: Annotated[
        Literal["fairmot", "ctvis"] | None,
        typer.Option(help="Add an embedding head, for the tracking method of this name."),
    ] = None,
    appearance: Annotated[
        bool, typer.Option("--appearance", help="Train a model for --embedder, on labelled tracks.")
    ] = False,
) -> None:
    """Train a detector on a handful of frames labelled with boxes or masks.

    Some frames are held out, to report how well it does.
    """
    from phenomot.experiment import learning

    if appearance and (unlabelled or start_from or identities):
        raise InputError(
            "--unlabelled, --start-from and --identities are for detectors. Leave out --appearance."
        )
    common = {"reading": reading, **asdict(training)}
    with percent_done("Training") as done:
        if appearance:
            record = learning.train_embedder(labelled, model, progress=done, **common)
        else:
            common |= {"unlabelled": unlabelled or (), "start_from": start_from, "retrain": retrain}
            record = learning.train(labelled, model, identities=identities, progress=done, **common)
    lines = _of_embedder(record) if appearance else _of_detector(record)
    say("\n".join(lines))
    say(f"{record['steps']:,} steps on {record['device']}, {record['seconds']:.0f} s.")
    use = f"--embedder {model}" if appearance else f"--model {model}"
    if method := record.get("identities"):
        use += f" --method {method}"
    say(f"Use it: phenomot track INPUT {use} -o OUT")


def _of_detector(record: dict[str, Any]) -> list[str]:
    used = (
        f"Trained on {counted(record['objects'], 'object')} in {counted(record['frames'], 'frame')}"
    )
    if record["weak_frames"]:
        used += f", and on {counted(record['weak_frames'], 'model-labelled frame')}"
    lines = [used + (f". Classes: {', '.join(record['classes'])}." if record["classes"] else ".")]
    if record["identities"] and record["tracks"]:
        lines.append(f"The embedding head learned from {counted(record['tracks'], 'track')}.")
    elif record["identities"]:
        lines.append(
            "The labels have no tracks, so the embedding head learned from single frames. Give "
            "an object the same id in several frames to teach it how objects change."
        )
    if not (held := record["held_out"]):
        return [*lines, "No labelled objects were held out, so there are no scores."]
    shape = "mask" if held["geometry"] == "masks" else "box"
    return [
        *lines,
        f"On {counted(held['frames'], 'held-out frame')}: {shape} AP {held['AP']:.1f}, "
        f"AP50 {held['AP50']:.1f}, count error {held['count_error']:.1f}% "
        f"({held['found']} found, {held['objects']} labelled).",
        "They come from the same sequences, so expect less on another plant or camera.",
    ]


def _of_embedder(record: dict[str, Any]) -> list[str]:
    lines = [f"Trained on {counted(record['tracks'], 'track')}."]
    if held := record["held_out"]:
        links = counted(held["links"], "link")
        lines.append(
            f"In held-out frames, appearance alone gets {held['right']:.1f}% of {links} right."
        )
    return lines
