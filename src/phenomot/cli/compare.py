"""`phenomot compare`."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from phenomot.cli.console import counted, note, progress_bars, say, say_table
from phenomot.cli.options import flags
from phenomot.errors import InputError
from phenomot.formats.options import ReadOptions

if TYPE_CHECKING:
    from phenomot.studies import Comparison


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


@flags
def compare(
    labelled: Annotated[
        list[Path],
        typer.Argument(
            metavar="LABELLED...", help="Sequences with true tracks, or folders of them."
        ),
    ],
    out: Annotated[Path, _option("OUT", "The folder for tables and plots.", "--out", "-o")],
    reading: ReadOptions,
    method: Annotated[
        list[str] | None,
        _option("NAME[:K=V,...]", "A method to run. Repeat it for several. By default all."),
    ] = None,
    sweep: Annotated[
        list[str] | None, _option("K=V1,V2", "Run each method that has K with every value.")
    ] = None,
    ablate: Annotated[bool, typer.Option("--ablate", help="Add the papers' ablations.")] = False,
    tracks: Annotated[
        list[str] | None, _option("LABEL=PATH", "Score the finished tracks of another program too.")
    ] = None,
    perturb: Annotated[
        list[str] | None,
        _option("K=V,...", "Run again with jitter, drop, false, every or poisson. Repeatable."),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Runs per perturbation.")] = 1,
    baseline: Annotated[
        str | None, _option("LABEL", "What the others are tested against. By default the first.")
    ] = None,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Fit the leaf trackers, leaving one plant out.")
    ] = False,
    plant: Annotated[
        str | None, _option("REGEX", "For --calibrate: finds the plant in a sequence's name.")
    ] = None,
    gaps: Annotated[
        int, typer.Option(min=0, metavar="N", help="For --calibrate: train across N missed frames.")
    ] = 5,
    pixels: Annotated[
        bool, typer.Option(help="Take appearance and camera motion from the frames, if any.")
    ] = True,
    embedder: Annotated[Path | None, _option("PATH", "A trained appearance model.")] = None,
) -> None:
    """Compare tracking methods on your own labelled sequences.

    All get the same detections: those beside the truth, or else the true shapes without their ids.
    """
    from phenomot import studies
    from phenomot.studies.comparison import check_folder

    check_folder(out)
    entries = studies.list_entries(method or ["all"], sweep or (), ablate)
    perturbations = [studies.Perturbation.parse(text) for text in perturb or ()]
    cases = studies.load_cases(*labelled, **asdict(reading))
    for text in tracks or ():
        label, equals, path = text.partition("=")
        if not (label and equals):
            raise InputError(f"--tracks '{text}' lacks a label. Write LABEL=PATH.")
        entries.append(studies.read_entry(label, Path(path), cases))
    with progress_bars() as bars:

        def bar(label: str) -> Callable[[int, int], None]:
            task = bars.add_task(label)
            return lambda done, total: bars.update(task, completed=done, total=total)

        if pixels and (calibrate or any(entry.needs for entry in entries)):
            cases = studies.with_pixels(cases, embedder, bar("Looking"))
        fit = None
        if calibrate:
            fit = studies.calibrate_leaves(cases, plant, gaps=gaps, progress=bar("Calibrating"))
            entries += fit.entries
        options: dict[str, Any] = {"seeds": range(seeds), "baseline": baseline}
        result = studies.compare(cases, entries, perturbations, progress=bar("Tracking"), **options)
    result.write(out)
    _say_result(result)
    if fit:
        fit.write(out)
        changes = " ".join(f"--set {name}={value}" for name, value in fit.fixed.items())
        say(f"Fitted to all plants: --method bioaware {changes}")
    say(f"Tables and plots are in {out}.")


def _say_result(result: "Comparison") -> None:
    for condition in result.recipe["conditions"]:
        table = result.table("HOTA", condition)
        say(f"HOTA, {condition}")
        header, rows = ["method", *table.columns[1:]], table.rows()
        if len(header) > 2:
            means = table.drop("").mean_horizontal(ignore_nulls=False)
            header, rows = [*header, "mean"], [(*r, m) for r, m in zip(rows, means, strict=True)]
        say_table(header, rows)
        say()
    if bare := result.recipe["true_shapes_as_detections"]:
        note(f"Note: for {counted(len(bare), 'sequence')}, the true shapes served as detections.")
    for text in result.notes:
        note(f"Note: {text}")
