"""A whole run: find the sequences, skip the finished ones, and share out the rest."""

import hashlib
import json
import os
import warnings
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from phenomot import __version__
from phenomot.corrections.log import is_solved
from phenomot.errors import InputError, PhenomotError, PhenomotWarning, explain
from phenomot.experiment import config, preparing, workers
from phenomot.experiment.calibrations import BASIS, Pooled
from phenomot.experiment.inputs import Input, digest_of, find_inputs, key_of, merged
from phenomot.experiment.jobs import Job, Outcome, pool, work
from phenomot.experiment.manifest import record_experiment
from phenomot.experiment.naming import named
from phenomot.experiment.pixels import Means
from phenomot.experiment.records import (
    CALIBRATION,
    CONTENTS,
    EXPERIMENT,
    RUN,
    TABLES,
    read_record,
)
from phenomot.experiment.results import Result, gather
from phenomot.experiment.settings import Settings
from phenomot.formats.atomic import locked

Place = str | os.PathLike[str]
#: Called with what is being done, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Summary:
    """How a run went: one outcome per sequence, in the order of the inputs."""

    out: Path
    outcomes: list[Outcome]

    @property
    def failed(self) -> list[Outcome]:
        """The sequences that could not be tracked. Their earlier results are as they were."""
        return [one for one in self.outcomes if one.state == "failed"]

    @property
    def results(self) -> list[Result]:
        """The results of the other sequences."""
        return [Result.open(self.out / o.name) for o in self.outcomes if o.state != "failed"]


def run(
    inputs: Place | Iterable[Place],
    out: Place,
    settings: Settings | Place | None = None,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Summary:
    """Do what `phenomot track` does: track every sequence in `inputs` into a folder under `out`.

    A sequence that fails does not stop the others: look at `failed` in the summary.

    Args:
        inputs: Files and folders, or the run.json or experiment.json of a run to repeat.
        out: The result folder. Sequences that it holds already, unchanged, are skipped.
        settings: `Settings`, or the path of a TOML file of them.
        progress: Told of each step.
        **options: Fields of `Settings`, which override `settings`; `workers`, `scheduler` and
            `recalibrate`.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    recipe = config.compose([Path(path) for path in paths], settings, options)
    folder = Path(out).resolve()
    _check_room(folder)
    found, failures = _find(recipe, folder)
    if not found:
        return Summary(Path(out), failures)
    with locked(folder, notice=f"Another run is writing to {out}. Waiting for it to finish."):
        state = _Run(recipe, named(found, folder), folder, progress or (lambda *_: None))
        outcomes = state.through()
    return Summary(Path(out), outcomes + failures)


def retrack(result: Result) -> Result:
    """Track one sequence again as its run.json says, around the review edits in force."""
    summary = run(result.folder / RUN, result.folder.resolve().parent)
    if summary.failed:
        raise InputError(summary.failed[0].error)
    return summary.results[0]


def _check_room(out: Path) -> None:
    """Refuse a folder in which the experiment's own files would overwrite others."""
    if out.is_file():
        raise InputError(f"{out}: is a file. The results need a folder.")
    if read_record(out / RUN):
        raise InputError(f"{out}: holds the results of one sequence. Name the folder above it.")
    foreign = [out / name for name in (EXPERIMENT, CALIBRATION) if not read_record(out / name)]
    if not (out / TABLES / ".lock").exists() and not read_record(out / TABLES / CONTENTS):
        foreign += (out / TABLES).glob("[!.]*")
    if taken := next((path for path in foreign if path.exists()), None):
        raise InputError(
            f"{taken}: not written by phenomot. Choose another folder for the results."
        )


def _find(recipe: config.Recipe, out: Path) -> tuple[list[Input], list[Outcome]]:
    found, failures = [], []
    for path in recipe.inputs:
        try:
            found += find_inputs(path, recipe.settings, out)
        except PhenomotError as error:
            failures.append(Outcome(path.name, "failed", error=str(error)))
    if recipe.sequence and found:
        name, (origin,) = recipe.sequence["name"], recipe.sequence["inputs"]
        same = (one for one in found if one.key == key_of(origin["path"], origin["part"]))
        found = [replace(one, name=name, shown=origin["media_given"]) for one in same]
        if not found:
            raise InputError(f"{origin['path']}: no longer holds '{name}'. Track it afresh.")
    return merged(found), failures


class _Run:
    """The state of one run, while it holds the lock on its folder."""

    def __init__(
        self, recipe: config.Recipe, inputs: list[Input], out: Path, progress: Progress
    ) -> None:
        self.recipe = recipe
        self.inputs = inputs
        self.out = out
        self.progress = progress
        self.outcomes: dict[str, Outcome] = {}
        self.total = len(inputs)
        self.samples = preparing.samples_of(recipe.settings, [one.name for one in inputs])
        preparing.warn_of_unmet_regions(recipe.settings, [one.name for one in inputs])
        # The sample sheet counts only through the settings that it gives a sequence.
        files = replace(recipe.settings, samples=None).files
        self.files = {name: digest_of(path) for name, path in files.items()}
        seeing = {name: self._named(recipe.settings).get(name) for name in BASIS}
        self.pooled = Pooled(_hash(seeing))
        if not recipe.running.recalibrate:
            self.pooled.load(out / CALIBRATION)

    def through(self) -> list[Outcome]:
        """Bring every sequence up to date."""
        inputs = self.inputs
        costed = [pair for one in inputs if (pair := self._plan(one))]
        costed.sort(key=lambda pair: -pair[0])  # a long job must not be the last to start
        running = self.recipe.running
        costs = [cost for cost, _ in costed]
        with closing(workers.choose(costs, running.workers, running.scheduler)) as crew:
            waiting = self._share_out(crew, [job for _, job in costed], "Tracking")
            self._share_out(crew, self._pool(crew, waiting), "Tracking")
        outcomes = [self.outcomes[one.name] for one in inputs]
        if any(one.state != "failed" for one in outcomes):
            self._sum_up()
        return outcomes

    def _plan(self, given: Input) -> tuple[float, Job] | None:
        """Return the cost and the job of a sequence, unless it needs no work or cannot be read."""
        folder = self.out / given.name
        try:
            settings = preparing.for_sequence(self.recipe.settings, self.samples, given.name)
            fingerprint = self._fingerprint(given, settings)
            if not self.recipe.running.recalibrate and given.key in self.recipe.calibrations:
                self.pooled.assign(given.key, fingerprint, self.recipe.calibrations[given.key])
            job = Job(
                given,
                folder,
                settings,
                fingerprint,
                self.pooled.offers(given.key, fingerprint),
                self.pooled.decided(given.key, fingerprint),
            )
            result = Result.find(folder)
            if result is None or self.recipe.running.recalibrate or not _holds(result, job):
                return given.cost(given.uses_pixels(settings)), job
            lines, warned = (tuple(result.record[key]) for key in ("summary", "warnings"))
            outcome = Outcome(given.name, "unchanged", result.counts, lines, warned)
        except (PhenomotError, OSError) as error:
            outcome = Outcome(given.name, "failed", error=explain(error, given.path))
        self.outcomes[given.name] = outcome
        return None

    def _fingerprint(self, given: Input, settings: Settings) -> str:
        content = given.digest(given.uses_pixels(settings))
        return _hash([__version__, given.key, given.source is None, content, self._named(settings)])

    def _named(self, settings: Settings) -> dict[str, Any]:
        """Return settings in which files go by their content."""
        return settings.to_json() | self.files

    def _share_out(self, crew: workers.Workers, jobs: list[Job], label: str) -> list[Job]:
        """Run jobs, and return those that wait for pooling."""
        waiting = []
        self.progress(label, len(self.outcomes), self.total)
        jobs = [replace(job, means=self._means(job, crew)) for job in jobs]
        for job, value in crew.each(work, jobs):
            name = job.input.name
            if isinstance(value, Job):
                waiting.append(value)
            else:
                lost = f"{job.input.path}: its worker died. Use fewer --workers if memory is short."
                self.outcomes[name] = value or Outcome(name, "failed", error=lost)
            step = "Reading" if waiting else label
            self.progress(step, len(self.outcomes) + len(waiting), self.total)
        return waiting

    def _means(self, job: Job, crew: workers.Workers) -> Means:
        """A lone sequence that runs here shows its frames on the progress bar."""
        alone = crew.local and len(self.outcomes) == self.total - 1
        progress = partial(self.progress, f"Looking at {job.input.name}") if alone else None
        return Means(threads=crew.threads, progress=progress)

    def _pool(self, crew: workers.Workers, waiting: list[Job]) -> list[Job]:
        """Calibrate the waiting sequences together. The result is stored before it is used."""
        waiting = sorted(waiting, key=lambda job: job.input.name)  # not as workers finished
        shared = None
        if len(waiting) > 1:
            self.progress("Calibrating", len(self.outcomes), self.total)
            ((_, shared),) = crew.each(pool, [waiting])
            if shared is None:
                message = "The sequences could not be calibrated together, so each is on its own."
                warnings.warn(message, PhenomotWarning, stacklevel=4)
        for job, calibration in zip(waiting, shared or [None] * len(waiting), strict=True):
            self.pooled.assign(job.input.key, job.fingerprint, calibration)
        if waiting or self.recipe.calibrations or self.recipe.running.recalibrate:
            self.pooled.save(self.out / CALIBRATION)
            self.pooled.load(self.out / CALIBRATION)  # as a resumed run would see it
        return [
            replace(job, offers=self.pooled.offers(job.input.key, job.fingerprint), decided=True)
            for job in waiting
        ]

    def _sum_up(self) -> None:
        # Doing one sequence again does not change what the experiment is.
        if not (self.recipe.sequence and (self.out / EXPERIMENT).exists()):
            record_experiment(self.out, self.recipe, self.samples, self.outcomes)
        self.progress("Joining tables", self.total, self.total)
        gather(self.out)


def _hash(values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _holds(result: Result, job: Job) -> bool:
    """Return whether stored results are what `job` would write."""
    record = result.record
    return (
        record["fingerprint"] == job.fingerprint
        and (not job.decided or record["pooled_calibration"] == next(iter(job.offers), None))
        and is_solved(result.folder, record["found"])
        and all((result.folder / name).is_file() for name in record["files"])
    )
