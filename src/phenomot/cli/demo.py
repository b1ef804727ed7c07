"""`phenomot demo`."""

from pathlib import Path
from typing import Annotated

import typer

from phenomot.cli.console import progress, say
from phenomot.cli.evaluate import say_scores
from phenomot.cli.track import tell


def demo(
    out: Annotated[
        Path, typer.Option("-o", "--out", metavar="OUT", help="The folder for the results.")
    ] = Path("phenomot-demo"),
) -> None:
    """Track and score simulated leaves, fruit and larvae. Nothing is downloaded."""
    from phenomot.experiment import demo

    scores = {}
    with progress("Simulating and tracking", 3) as advance:
        for showing in demo.demo(out):
            tell(showing.outcome)
            scores[showing.outcome.name] = showing.scores
            advance()
    say()
    say_scores(scores, ["HOTA", "IDF1", "MOTA", "IDSW", "track_count", "true_count"])
    say(f"\nResults are in {out}")
