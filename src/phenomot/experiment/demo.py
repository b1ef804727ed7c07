"""Three simulated scenes, tracked and scored as a user's own would be."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from phenomot import formats, simulate
from phenomot.errors import PhenomotError
from phenomot.experiment.jobs import Outcome
from phenomot.experiment.running import run
from phenomot.metrics import Scores, evaluate


@dataclass(frozen=True)
class Showing:
    """One scene of the demo, after tracking."""

    outcome: Outcome
    scores: Scores


def scenes() -> list[simulate.Scene]:
    """Simulate a growing rosette, a row of fruit and a tray of larvae."""
    return [
        simulate.rosette(name="leaves"),
        simulate.fruit_row(name="fruit"),
        simulate.larvae_tray(name="larvae"),
    ]


def demo(out: Path) -> Iterator[Showing]:
    """Write each scene under `out/.scenes`, track it into `out`, and score it."""
    for scene in scenes():
        path = out / ".scenes" / f"{scene.detections.facts.name}.parquet"
        formats.write(scene.detections, path)
        summary = run(path, out)
        if summary.failed:
            raise PhenomotError(summary.failed[0].error)
        yield Showing(summary.outcomes[0], evaluate(scene.truth, summary.results[0].tracks()))
