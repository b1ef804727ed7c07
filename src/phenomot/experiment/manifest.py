"""The record of an experiment, to which a run may add without covering all of it."""

import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from phenomot import traits
from phenomot.errors import InputError, PhenomotWarning, first_few
from phenomot.experiment.config import Config
from phenomot.experiment.records import EXPERIMENT, RUN, read_record, write_record
from phenomot.experiment.results import subfolders


def record_experiment(
    out: Path, config: Config, samples: "traits.Samples | None", names: Collection[str]
) -> None:
    """Write experiment.json after a run of the sequences `names`, and keep what the others need."""
    earlier, others = read_record(out / EXPERIMENT) or {}, _origins(out, names)
    inputs, settings = [path.resolve() for path in config.inputs], config.settings.to_json()
    whole = [] if config.settings.sequence else inputs  # what is in these has been found
    if earlier.get("settings") == settings:
        given = [Path(origin["path"]) for origin in earlier["inputs"]]
        needed = [p for p in given if p.exists() and any(_holds(p, o) for o in others.values())]
        inputs = list(dict.fromkeys([*needed, *inputs]))
    elif earlier and earlier["settings"] | {"samples": None} != settings | {"samples": None}:
        _warn(out, "were tracked with other settings", [n for n, p in others.items() if p.exists()])
    lost = [name for name, at in others.items() if not at.exists() or at in whole]
    _warn(out, "have lost their input", lost)
    if earlier.get("samples"):
        sheet = traits.Samples(**earlier["samples"])
        samples = (samples or traits.Samples(sheet.source, [], [])).with_earlier(sheet, others)
    record = {
        "inputs": [{"path": str(path)} for path in inputs],
        "settings": settings,
        "samples": asdict(samples) if samples and samples.rows else None,
    }
    write_record(out / EXPERIMENT, record)


def _holds(path: Path, other: Path) -> bool:
    return other.is_relative_to(path) or path.is_relative_to(other)


def _origins(out: Path, names: Collection[str]) -> dict[str, Path]:
    """Return the input of each sequence in `out` that is not among `names`."""
    origins = {}
    for folder in subfolders(out):
        with suppress(InputError):
            if folder.name not in names and (record := read_record(folder / RUN)):
                origins[folder.name] = Path(record["inputs"][0]["path"])
    return origins


def _warn(out: Path, what: str, names: Sequence[str]) -> None:
    if names:
        message = (
            f"{out}: its tables also hold earlier sequences that {what}: {first_few(names)}. "
            "To leave them out, move their folders away and run this again."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=5)
