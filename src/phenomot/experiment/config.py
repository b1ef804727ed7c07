"""What a run is to do, put together from its arguments, a TOML file or an earlier run's record."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from phenomot.errors import InputError
from phenomot.experiment import preparing
from phenomot.experiment.calibrations import BASIS, Json, Pooled
from phenomot.experiment.inputs import key_of
from phenomot.experiment.records import CALIBRATION, EXPERIMENT, RUN, read_record
from phenomot.experiment.settings import Running, Settings


@dataclass(frozen=True)
class Recipe:
    """The inputs and settings of a run.

    Attributes:
        calibrations: In a repeat, what each sequence's key had before; None if it made its own.
        sequence: In the repeat of one sequence, its run.json.
    """

    inputs: Sequence[Path] = ()
    settings: Settings = field(default_factory=Settings)
    running: Running = field(default_factory=Running)
    calibrations: Mapping[str, Json | None] = field(default_factory=dict)
    sequence: Json | None = None


def compose(
    inputs: Sequence[Path],
    settings: Settings | str | os.PathLike[str] | None,
    options: Mapping[str, Any],
) -> Recipe:
    """Return the recipe of a run. `options` override `settings`, which override a repeated run."""
    recipe = Recipe(inputs)
    if repeats := [repeat for path in inputs if (repeat := _repeat(path))]:
        if len(inputs) > 1:
            raise InputError(f"A {RUN} repeats its own run. Give it as the only input.")
        recipe = repeats[0]
    if isinstance(settings, Settings):
        recipe = _under(recipe, settings)
    elif settings is not None:
        recipe = _with_file(recipe, Path(settings))
    recipe = _with(recipe, options, None, Path.cwd())
    preparing.check(recipe.settings)
    if not recipe.inputs:
        raise InputError("Nothing to track. Give a file of detections, a video, or a folder.")
    return recipe


def _repeat(path: Path) -> Recipe | None:
    record = read_record(path) if path.name in (RUN, EXPERIMENT) else None
    if record is None:
        return None
    inputs = [Path(origin["path"]) for origin in record["inputs"]]
    settings = Settings().updated(record["settings"], path)
    if path.name == EXPERIMENT:
        pooled = Pooled().load(path.with_name(CALIBRATION))
        had = {
            key: pooled.calibrations.get(s["calibration"]) for key, s in pooled.sequences.items()
        }
        return Recipe(inputs, settings, calibrations=had)
    (origin,) = record["inputs"]
    shared = record["found"]["calibration"] if record["pooled_calibration"] else None
    calibrations = {key_of(origin["path"], origin["part"]): shared}
    if origin["detections"] is None:  # the folder above the photos may hold detections too
        inputs = [Path(origin["media"])]
    return Recipe(inputs, settings, calibrations=calibrations, sequence=record)


def _with_file(recipe: Recipe, path: Path) -> Recipe:
    if earlier := _repeat(path):
        if not recipe.inputs:
            return earlier
        return _under(recipe, earlier.settings)
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except ValueError as error:
        raise InputError(
            f'{path}: not TOML ({error}). Write lines such as interval = "4h".'
        ) from error
    listed = written.pop("inputs", [])
    if not recipe.inputs:
        listed = listed if isinstance(listed, list) else [listed]
        recipe = replace(recipe, inputs=[path.parent / str(one) for one in listed])
    return _with(recipe, written, path, path.parent)


def _with(recipe: Recipe, changes: Mapping[str, Any], place: Path | None, folder: Path) -> Recipe:
    how = {one.name: changes[one.name] for one in fields(Running) if one.name in changes}
    what = {name: value for name, value in changes.items() if name not in how}
    settings = recipe.settings.updated(what, place).anchored(folder)
    return replace(_under(recipe, settings), running=replace(recipe.running, **how))


def _under(recipe: Recipe, settings: Settings) -> Recipe:
    same = all(getattr(settings, name) == getattr(recipe.settings, name) for name in BASIS)
    return replace(recipe, settings=settings, calibrations=recipe.calibrations if same else {})
