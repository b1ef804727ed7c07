"""A small experiment of rendered pictures, tracked and scored as a user's own would be."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import polars as pl
from PIL import Image

from phenomot import formats, simulate
from phenomot.errors import InputError, PhenomotError
from phenomot.experiment.batch import Outcome, Progress, run
from phenomot.experiment.results import Result
from phenomot.formats import atomic
from phenomot.metrics import Scores, evaluate

_VIGOUR = {"wild type": 1.0, "dwarf": 0.7}
_PLANTS = 3  # of each genotype
_THREE_DAYS = 3 * 86_400


@dataclass(frozen=True)
class DemoResult:
    """The sequences of one subject, after tracking, and their pooled scores."""

    subject: str
    outcomes: list[Outcome]
    scores: Scores


def demo(out: Path, progress: Progress) -> list[DemoResult]:
    """Render plants, fruit and larvae, track them from the pictures alone, and score that."""
    scenes, folder = _scenes(), out.resolve() / ".scenes"
    if (folder / "plant1.parquet").exists():
        raise InputError(f"{out}: holds the demo of an earlier release. Name a new folder with -o.")
    for done, (name, (scene, _)) in enumerate(scenes.items()):
        progress("Rendering", done, len(scenes))
        _photograph(scene, folder / name)
    formats.write_csv(_clicks(scenes["fruit"][0]), folder / "clicks.csv")

    def track(names: list[str], examples: Path | None = None) -> dict[str, Outcome]:
        sheet = folder / f"samples-{names[0]}.csv"
        formats.write_csv(pl.DataFrame([_sample(name, *scenes[name]) for name in names]), sheet)
        inputs = [folder / name for name in names]
        summary = run(inputs, out, samples=sheet, examples=examples, workers=1, progress=progress)
        if summary.failed:
            raise PhenomotError(summary.failed[0].error)
        return dict(zip(names, summary.outcomes, strict=True))

    # Leaves and animals are found unaided. Fruit takes a few clicks, as it does in real footage.
    outcomes = track([name for name in scenes if name != "fruit"])
    outcomes |= track(["fruit"], folder / "clicks.csv")
    shown = []
    for subject in dict.fromkeys(scene.subject for scene, _ in scenes.values()):
        names = [name for name, (scene, _) in scenes.items() if scene.subject == subject]
        tracks = [Result.open(out / outcomes[name].name).tracks() for name in names]
        scores = evaluate([scenes[name][0].truth for name in names], tracks)
        shown.append(DemoResult(subject, [outcomes[name] for name in names], scores))
    return shown


def _scenes() -> dict[str, tuple[simulate.Scene, str | None]]:
    """Return each scene, and its genotype, by name."""
    scenes: dict[str, tuple[simulate.Scene, str | None]] = {}
    for seed in range(_PLANTS * len(_VIGOUR)):
        genotype, name = list(_VIGOUR)[seed // _PLANTS], f"plant{seed + 1}"
        scenes[name] = (
            simulate.rosette(
                frames=6,
                interval=_THREE_DAYS,
                pot_size=256,
                vigour=_VIGOUR[genotype],
                name=name,
                seed=seed,
            ),
            genotype,
        )
    scenes["fruit"] = (
        simulate.fruit_row(name="fruit", fruit=10, size=(480, 270), fps=5, cover=1),
        None,
    )
    scenes["larvae"] = simulate.larvae_tray(name="larvae", animals=6, frames=60), None
    return scenes


def _sample(name: str, scene: simulate.Scene, genotype: str | None) -> dict[str, object]:
    """Return a scene's row of the sample sheet: what whoever took the pictures would know."""
    seconds = scene.truth.clock.seconds
    assert seconds is not None
    return {
        "sequence": name,
        "subject": scene.subject,
        "genotype": genotype,
        "interval": f"{seconds[1] - seconds[0]:g}s",
        "mm_per_pixel": scene.truth.facts.mm_per_pixel,
    }


def _clicks(scene: simulate.Scene) -> pl.DataFrame:
    """Return a click on the largest fruit of each colour, in the frame that shows the most."""
    rows = scene.truth.rows
    shown = rows.filter(frame=rows["frame"].mode().min())
    largest = (
        shown.sort(pl.col("width") * pl.col("height"), "track")
        .group_by("class", maintain_order=True)
        .last()
    )
    return largest.select(
        "frame", cx=pl.col("x") + pl.col("width") / 2, cy=pl.col("y") + pl.col("height") / 2
    )


def _photograph(scene: simulate.Scene, folder: Path) -> None:
    """Write a scene's frames. Those that are there stay, so a second demo finds its work done."""
    for frame, picture in zip(scene.truth.clock.frames, scene.frames(), strict=True):
        Image.fromarray(picture).save(jpeg := BytesIO(), "JPEG", quality=90)
        path = folder / f"{frame:03}.jpg"
        if not (path.is_file() and path.read_bytes() == jpeg.getvalue()):
            atomic.write_bytes(path, jpeg.getvalue())
