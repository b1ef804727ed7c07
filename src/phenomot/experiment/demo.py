"""A small simulated experiment, tracked and scored as a user's own would be."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
from PIL import Image

from phenomot import formats, simulate
from phenomot.errors import PhenomotError
from phenomot.experiment.batch import Outcome, Progress, run
from phenomot.formats import atomic
from phenomot.metrics import Scores, evaluate

_VIGOUR = {"wild type": 1.0, "dwarf": 0.7}
_PLANTS = 3  # of each genotype


@dataclass(frozen=True)
class DemoResult:
    """The sequences of one subject, after tracking, and their pooled scores."""

    subject: str
    outcomes: list[Outcome]
    scores: Scores


def demo(out: Path, progress: Progress) -> list[DemoResult]:
    """Simulate plants, a row of fruit and a tray of larvae, and track and score them."""
    scenes, folder = _scenes(), out.resolve() / ".scenes"
    for done, (scene, _) in enumerate(scenes.values()):
        progress("Simulating", done, len(scenes))
        _save(scene, folder)
    sheet = [(name, scene.subject, genotype) for name, (scene, genotype) in scenes.items()]
    columns = ["sequence", "subject", "genotype"]
    formats.write_csv(pl.DataFrame(sheet, columns, orient="row"), folder / "samples.csv")
    # Files of detections are tracked without their pictures, so no network is downloaded.
    inputs = [folder / f"{name}.parquet" for name in scenes]
    summary = run(inputs, out, samples=folder / "samples.csv", workers=1, progress=progress)
    if summary.failed:
        raise PhenomotError(summary.failed[0].error)
    done_with = list(zip(scenes.values(), summary.outcomes, summary.results, strict=True))
    shown = []
    for subject in ("leaves", "fruit", "animals"):
        own = [(s.truth, outcome, r) for (s, _), outcome, r in done_with if s.subject == subject]
        truths, outcomes, results = zip(*own, strict=True)
        scores = evaluate(list(truths), [result.tracks() for result in results])
        shown.append(DemoResult(subject, list(outcomes), scores))
    return shown


def _scenes() -> dict[str, tuple[simulate.Scene, str | None]]:
    """Return each scene, and its genotype, by name."""
    scenes: dict[str, tuple[simulate.Scene, str | None]] = {}
    for seed in range(_PLANTS * len(_VIGOUR)):
        genotype, name = list(_VIGOUR)[seed // _PLANTS], f"plant{seed + 1}"
        scenes[name] = simulate.rosette(name=name, seed=seed, vigour=_VIGOUR[genotype]), genotype
    scenes["fruit"] = simulate.fruit_row(name="fruit"), None
    scenes["larvae"] = simulate.larvae_tray(name="larvae", frames=150), None
    return scenes


def _save(scene: simulate.Scene, folder: Path) -> None:
    """Write a scene's detections, and its pictures for the report and the review to show."""
    name = scene.detections.facts.name
    pictures = folder / "pictures" / str(name)
    for frame, picture in zip(scene.detections.clock.frames, scene.frames(), strict=True):
        with atomic.replacing(pictures / f"{frame}.jpg") as draft:
            Image.fromarray(picture).save(draft, quality=85)
    formats.write(scene.detections.with_facts(media=str(pictures)), folder / f"{name}.parquet")
