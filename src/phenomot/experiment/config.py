"""The configuration of a run: from arguments, a TOML file, an earlier run and the sample sheet."""

import os
import tomllib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from phenomot import traits, vision
from phenomot.errors import InputError, PhenomotWarning
from phenomot.experiment.calibrations import BASIS, CalibrationStore, Json
from phenomot.experiment.records import CALIBRATION, EXPERIMENT, RUN, key_of, read_record
from phenomot.experiment.settings import GIVEN, RunningOptions, Settings

_OF_TRACKING = ("parameters", "population", "top_speed", "model", "detector", "examples")


@dataclass(frozen=True)
class Config:
    """The inputs and settings of a run.

    Attributes:
        calibrations: In a repeat, what each sequence's key had before; None if it made its own.
        sequence: In the repeat of one sequence, its run.json.
        former_out: In that repeat, the result folder that the sequence lies in.
        watch: As `batch.run` takes it.
    """

    inputs: Sequence[Path] = ()
    settings: Settings = field(default_factory=Settings)
    running: RunningOptions = field(default_factory=RunningOptions)
    calibrations: Mapping[str, Json | None] = field(default_factory=dict)
    sequence: Json | None = None
    former_out: Path | None = None
    watch: Callable[[str, str, int, int], None] | None = None

    @property
    def is_exact_repeat(self) -> bool:
        """Whether it tracks one sequence again with that sequence's own settings."""
        had = self.sequence and Settings().updated(self.sequence["settings"]).anchored(Path.cwd())
        return had == self.settings


def compose(
    inputs: Sequence[Path],
    settings: Settings | str | os.PathLike[str] | None,
    options: Mapping[str, Any],
) -> Config:
    """Return a checked configuration. `options` override `settings`, and those a repeated run."""
    config = Config(inputs)
    if repeats := [repeat for path in inputs if (repeat := _repeat(path))]:
        if len(inputs) > 1:
            raise InputError(f"A {RUN} repeats its own run. Give it as the only input.")
        config = repeats[0]
    if isinstance(settings, Settings):
        config = _under(config, settings)
    elif settings is not None:
        config = _with_file(config, Path(settings))
    config = _with(config, options, None, Path.cwd())
    check_settings(config.settings)
    if not config.inputs:
        raise InputError("Nothing to track. Give a file of detections, a video, or a folder.")
    return config


def _repeat(path: Path) -> Config | None:
    record = read_record(path) if path.name in (RUN, EXPERIMENT) else None
    if record is None:
        return None
    settings = Settings().updated(record["settings"], path)
    if path.name == EXPERIMENT:
        pooled = CalibrationStore().load(path.with_name(CALIBRATION))
        had = {
            key: pooled.calibrations.get(s["calibration"]) for key, s in pooled.sequences.items()
        }
        return Config([Path(one["path"]) for one in record["inputs"]], settings, calibrations=had)
    (origin,) = record["inputs"]
    shared = record["found"]["calibration"] if record["pooled_calibration"] else None
    calibrations = {key_of(origin["path"], origin["part"]): shared}
    inputs, out = [input_path(origin)], path.resolve().parent.parent
    return Config(inputs, settings, calibrations=calibrations, sequence=record, former_out=out)


def input_path(origin: Json) -> Path:
    """Return where to find the input of a run.json again."""
    # The folder above the photos may hold detections too.
    return Path(origin["media"] if origin["detections"] is None else origin["path"])


def _with_file(config: Config, path: Path) -> Config:
    if earlier := _repeat(path):
        if not config.inputs:
            return earlier
        return _under(config, earlier.settings)
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except ValueError as error:
        raise InputError(
            f'{path}: not TOML ({error}). Write lines such as interval = "4h".'
        ) from error
    listed = written.pop("inputs", [])
    if not config.inputs:
        listed = listed if isinstance(listed, list) else [listed]
        config = replace(config, inputs=[path.parent / str(one) for one in listed])
    return _with(config, written, path, path.parent)


def _with(config: Config, changes: Mapping[str, Any], place: Path | None, folder: Path) -> Config:
    how = {one.name: changes[one.name] for one in fields(RunningOptions) if one.name in changes}
    what = {name: value for name, value in changes.items() if name not in how}
    settings = config.settings.updated(what, place).anchored(folder)
    return replace(_under(config, settings), running=replace(config.running, **how))


def _under(config: Config, settings: Settings) -> Config:
    same = all(getattr(settings, name) == getattr(config.settings, name) for name in BASIS)
    return replace(config, settings=settings, calibrations=config.calibrations if same else {})


def check_settings(settings: Settings) -> None:
    """Refuse settings that no sequence could be tracked with, before any work is done."""
    for name, path in settings.files.items():
        if not path.exists():
            raise InputError(f"{path}: no such file. Check the path given as {name}.")
    if settings.method == GIVEN:
        if unused := [name for name in _OF_TRACKING if getattr(settings, name)]:
            raise InputError(
                f"The setting {unused[0]} is for finding identities, and those of the input are "
                "being kept. Leave it out, or run phenomot track."
            )
    elif settings.method != "auto":
        from phenomot.tracking import live

        live.check(settings.method, settings.parameters or {})
    elif settings.parameters:
        raise InputError(
            f"The method auto has no parameter '{next(iter(settings.parameters))}': it learns all "
            "that it needs. Choose a published one with --method."
        )
    if settings.max_depth and settings.pixels is False:
        raise InputError("--max-depth needs the depth images, which --no-pixels leaves unread.")
    if settings.regions:
        traits.read_regions(settings.files["regions"])
    if settings.examples:
        vision.read_examples(settings.files["examples"], settings.decimal)
    if settings.rank_by:
        traits.ranking_weights(settings.rank_by)
    if settings.scale_points:
        traits.Scale.from_text(settings.scale_points)


def warn_of_unmet_regions(settings: Settings, names: Sequence[str]) -> None:
    """Warn of regions that are limited to sequences of which the run has none."""
    if settings.regions and (unmet := traits.read_regions(settings.files["regions"]).unmet(names)):
        message = (
            f"{settings.regions}: no sequence is named as in {', '.join(map(repr, unmet))}. "
            f"Check its \"sequences\" against names such as '{names[0]}'."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=3)


def read_samples(settings: Settings, names: Sequence[str]) -> "traits.Samples | None":
    """Read the sample sheet, if there is one, and warn of names that it lacks or doubles."""
    if not settings.samples:
        return None
    path = settings.files["samples"]
    sheet = traits.read_samples(path, decimal=settings.decimal, date_order=settings.date_order)
    sheet = sheet.among(names)
    for problem in sheet.problems(names):
        warnings.warn(problem, PhenomotWarning, stacklevel=3)
    return sheet


def settings_for(settings: Settings, samples: "traits.Samples | None", name: str) -> Settings:
    """Return the settings of one sequence: its row of the sample sheet overrides the run's."""
    if samples is None:
        return settings
    return settings.updated({**samples.settings(name), "samples": None}, samples.source)
