"""experiment.json: what an experiment consists of, and which sequences have no current results.

A run may add to an experiment without covering all of it.
"""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from phenomot import traits
from phenomot.errors import InputError, PhenomotWarning, first_few
from phenomot.experiment.config import Config, settings_for
from phenomot.experiment.records import EXPERIMENT, DamagedError, damage, read_record, write_record
from phenomot.experiment.results import Result
from phenomot.formats import atomic

#: What experiment.json would say if the run that is under way were killed.
UNFINISHED = ".unfinished.json"

_GONE = "Its input has gone since it was tracked."
_OTHER_SETTINGS = "It was tracked with other settings than those of the last run."
_NOT_FOUND = "The last run found nothing to track in its input."
_WARNINGS = {
    _GONE: "its tables also hold earlier sequences that have lost their input: {}. They are marked "
    "as old. To leave them out, move their folders elsewhere",
    _OTHER_SETTINGS: "its tables also hold earlier sequences that were tracked with other "
    "settings: {}. They are marked as old. Track them too, or move their folders elsewhere",
    _NOT_FOUND: "its tables leave out earlier sequences whose input no longer reads as one: {}. "
    "Name such an input by itself to see why",
}


@dataclass(frozen=True)
class Caveat:
    """What a reader of an experiment's numbers must know about one sequence.

    Attributes:
        state: A sequence that "failed" or is "left out" enters no table, whatever results an
            earlier run left in its folder. An "old" one does, with the results of an earlier run.
        reason: One or more whole sentences.
        path: Its input, if known.
        until: The fingerprint of the results that would put an end to this.
    """

    sequence: str
    state: Literal["failed", "left out", "old"]
    reason: str
    path: str | None = None
    until: str | None = None

    def __str__(self) -> str:
        verb = {"failed": "failed, and is left out", "left out": "is left out", "old": "is old"}
        return f"{self.sequence} {verb[self.state]}. {self.reason}"


@dataclass(frozen=True)
class Manifest:
    """The content of experiment.json.

    Attributes:
        samples: The sample sheet as the last run read it; the file may since have gone.
    """

    inputs: Sequence[Path] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    samples: "traits.Samples | None" = None
    caveats: Sequence[Caveat] = ()

    @classmethod
    def read(cls, out: Path) -> Self | None:
        """Return the manifest of a result folder, as of a run that is under way or was killed."""
        record = None
        with suppress(DamagedError):
            record = read_record(out / UNFINISHED)
        if (record := record or read_record(out / EXPERIMENT)) is None:
            return None
        try:
            return cls(
                [Path(origin["path"]) for origin in record["inputs"]],
                record["settings"],
                traits.Samples(**sheet) if (sheet := record.get("samples")) else None,
                [Caveat(**one) for one in record.get("caveats", ())],
            )
        except (LookupError, TypeError) as error:
            raise damage(out / EXPERIMENT) from error

    def to_json(self) -> dict[str, Any]:
        """Return the entries of experiment.json."""
        return {
            "inputs": [{"path": str(path)} for path in self.inputs],
            "settings": self.settings,
            "samples": asdict(self.samples) if self.samples and self.samples.rows else None,
            "caveats": [asdict(one) for one in self.caveats],
        }

    def write(self, out: Path, *, finished: bool = True) -> None:
        """Write experiment.json, or what stands in for it until the run has finished."""
        write_record(out / (EXPERIMENT if finished else UNFINISHED), self.to_json())
        if finished:
            atomic.remove(out / UNFINISHED)

    def with_caveats(self, caveats: Iterable[Caveat]) -> Self:
        """Return the manifest with more caveats."""
        return replace(self, caveats=[*self.caveats, *caveats])

    def extended(
        self,
        config: Config,
        samples: "traits.Samples | None",
        others: Sequence[Result],
        own: Mapping[str, Path],
    ) -> Self:
        """Return the manifest after a new run, so far without caveats about its own sequences.

        Args:
            others: The results in the folder that are no part of the run.
            own: The input of each of the run's own sequences, by name.
        """
        origins = {one.name: Path(one.origin["path"]) for one in others}
        inputs, settings = [path.resolve() for path in config.inputs], config.settings.to_json()
        # All the sequences that are in these places have been found.
        searched = [root for root in inputs if any(_holds(root, path) for path in own.values())]
        if config.settings.sequence or config.sequence:
            searched = []
        if self.samples:
            samples = samples or traits.Samples(self.samples.source, [], [])
            samples = samples.with_earlier(self.samples, origins)
        sheet = samples and samples.among([*samples.names, *origins])

        def wanted(name: str) -> dict[str, Any]:
            with suppress(InputError):  # a faulty row of the sheet fails its own sequence alone
                return settings_for(config.settings, sheet, name).to_json() | {"samples": None}
            return {}

        subjects = {wanted(name).get("subject") for name in own}

        def stands(failure: Caveat) -> bool:
            """A failure stands until its input has been tried again, or been taken away."""
            path = Path(failure.path or "")
            if not path.exists():
                return failure.sequence in origins  # its earlier results must not come back
            is_renamed = path in own.values() and failure.sequence not in origins
            if failure.sequence in own or is_renamed:
                return False
            return not any(map(path.is_relative_to, searched))

        caveats = {c.sequence: c for c in self.caveats if c.state != "old" and stands(c)}
        for result in others:
            name, path = result.name, origins[result.name]
            had = result.record["settings"]
            # Subjects are never pooled, so that each may have settings of its own.
            is_apart = "subject" in had and subjects.isdisjoint([None, had["subject"]])
            if not path.exists():
                caveats.setdefault(name, Caveat(name, "old", _GONE, str(path)))
            elif any(map(path.is_relative_to, searched)):
                caveats[name] = Caveat(name, "left out", _NOT_FOUND, str(path))
            elif wanted(name) != had | {"samples": None} and not is_apart:
                caveats.setdefault(name, Caveat(name, "old", _OTHER_SETTINGS, str(path)))
        if self.settings == settings:
            needed = [p for p in self.inputs if any(_holds(p, o) for o in origins.values())]
            inputs = list(dict.fromkeys([*filter(Path.exists, needed), *inputs]))
        return type(self)(inputs, settings, samples, list(caveats.values()))

    def with_unreadable(
        self, failures: Sequence[Caveat], results: Sequence[Result], own: Collection[str] = ()
    ) -> Self:
        """Add inputs in which no sequence could be found, and mark the `results` made from them.

        Args:
            own: The names of the run's own sequences.
        """
        taken = {*own, *(one.name for one in results)}
        caveats = {one.sequence: one for one in self.caveats}
        for failure in failures:
            root = Path(failure.path or "")
            inside = [one for one in results if Path(one.origin["path"]).is_relative_to(root)]
            for result in inside:
                name, path = result.name, result.origin["path"]
                if path == failure.path and root.exists():
                    caveats[name] = replace(failure, sequence=name)
                else:
                    reason = f"The last run could not read its input. {failure.reason}"
                    caveats.setdefault(name, Caveat(name, "old", reason, path))
            if not inside:  # it goes by its whole path if a sequence has its name
                name = str(root) if failure.sequence in taken else failure.sequence
                caveats[name] = replace(failure, sequence=name)
        return replace(self, caveats=list(caveats.values()))


def warn_of(out: Path, caveats: Sequence[Caveat]) -> None:
    """Tell of the sequences that a run has left as they were."""
    messages = [
        text.format(first_few(names)) + "."
        for reason, text in _WARNINGS.items()
        if (names := [one.sequence for one in caveats if one.reason == reason])
    ]
    if rest := [one for one in caveats if one.reason not in _WARNINGS]:
        messages.append(in_words(rest))
    for message in messages:
        warnings.warn(f"{out}: {message}", PhenomotWarning, stacklevel=3)


def in_words(caveats: Sequence[Caveat]) -> str:
    """Return the first few caveats as sentences."""
    return first_few([str(one).removesuffix(".") for one in caveats], joint=". ") + "."


def _holds(path: Path, other: Path) -> bool:
    return other.is_relative_to(path) or path.is_relative_to(other)
