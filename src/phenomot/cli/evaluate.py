"""`phenomot eval`."""

import json
import textwrap
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from phenomot.cli.console import say, say_table
from phenomot.cli.options import flags
from phenomot.formats.options import ReadOptions


@flags
def evaluate(
    truth: Annotated[
        Path, typer.Argument(metavar="TRUTH", help="True tracks: a file, or a folder of sequences.")
    ],
    tracks: Annotated[
        Path, typer.Argument(metavar="TRACKS", help="A file, or the OUT of phenomot track.")
    ],
    reading: ReadOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print every score as JSON.")] = False,
    geometry: Annotated[
        Literal["boxes", "masks", "points"] | None,
        typer.Option(help="What to compare. By default the finest shape that both have."),
    ] = None,
    distance: Annotated[
        float | None, typer.Option(metavar="PX", help="For points: how far apart is no match.")
    ] = None,
    only_class: Annotated[
        str | None, typer.Option("--class", metavar="NAME", help="Score only this class.")
    ] = None,
    rules: Annotated[
        Literal["mot17", "mot20"] | None,
        typer.Option(help="Ignore distractors and unscored rows, as MOTChallenge does."),
    ] = None,
    threshold: Annotated[
        float, typer.Option(metavar="IOU", help="The overlap that MOTA and IDF1 count as a match.")
    ] = 0.5,
) -> None:
    """Score tracks against true ones: HOTA, MOTA, IDF1, count error and more.

    Sequences in folders are paired by name, and scored each alone and all together.
    """
    from phenomot import metrics
    from phenomot.experiment.scoring import paired

    scores = metrics.evaluate(
        *paired(truth, tracks, **asdict(reading)),
        geometry=geometry,
        distance=distance,
        only_class=only_class,
        rules=rules,
        threshold=threshold,
    )
    if as_json:
        say(json.dumps(scores, indent=1))
        return
    each = scores["sequences"]
    say_scores(each | {"all": scores} if len(each) > 1 else each, list(metrics.GLOSSARY))
    say()
    for key, meaning in metrics.GLOSSARY.items():
        say(f"{key:<12} {meaning}")
    say("\n" + textwrap.fill(scores["protocol"], 100))


def say_scores(
    scores: Mapping[str, Mapping[str, Any]], keys: list[str], title: str = "sequence"
) -> None:
    """Print one line of scores for each sequence."""
    rows = [[name, *(one[key] for key in keys)] for name, one in scores.items()]
    say_table([title, *keys], rows)
