"""A batch of sequences: find them, skip the finished ones, and share out the rest."""

import os
import warnings
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from phenomot import __version__, quality, vision
from phenomot.corrections.log import note_of
from phenomot.data.versions import NewerFormatError
from phenomot.errors import InputError, PhenomotError, PhenomotWarning, explain
from phenomot.experiment import thread_warnings, workers
from phenomot.experiment.calibrations import BASIS, CalibrationStore, Json
from phenomot.experiment.config import (
    Config,
    compose,
    input_path,
    read_samples,
    settings_for,
    warn_of_unmet_regions,
)
from phenomot.experiment.edits.edit_folder import log_in
from phenomot.experiment.inputs import Input, find_inputs, merged
from phenomot.experiment.lessons import lessons_for
from phenomot.experiment.manifest import Caveat, Manifest, warn_of
from phenomot.experiment.naming import named
from phenomot.experiment.pipeline import Job, process
from phenomot.experiment.reconcile import read_manifest, reconcile
from phenomot.experiment.records import (
    CALIBRATION,
    CONTENTS,
    EXPERIMENT,
    RUN,
    TABLES,
    DamagedError,
    digest_of,
    hash_of,
    key_of,
    read_record,
)
from phenomot.experiment.results import (
    Result,
    UnmeasuredError,
    counts_of,
    holds_results,
    stored_in,
    subfolders,
)
from phenomot.experiment.settings import Settings
from phenomot.formats.atomic import locked

Place = str | os.PathLike[str]
#: Called with what is being done, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]
#: The same for one sequence, whose name comes first. It must be fit to pickle.
Watch = Callable[[str, str, int, int], None]
_UNFINISHED = "The last run has not finished with it. If that was stopped, start it again."


@dataclass(frozen=True)
class Outcome:
    """How one sequence fared.

    Attributes:
        state: "unchanged" if the results of an earlier run still hold.
        counts: Frames and tracks, and rows by status.
        lines: What the tracker found, in plain words.
        error: Why it failed, in one line.
        verdict, check_picture: As in its `Result`.
    """

    name: str
    state: Literal["tracked", "unchanged", "failed"]
    counts: dict[str, int] = field(default_factory=dict)
    lines: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    error: str | None = None
    verdict: "quality.Verdict | None" = None
    check_picture: Path | None = None


@dataclass(frozen=True)
class Summary:
    """How a run went: one outcome per sequence, in the order of the inputs."""

    out: Path
    outcomes: list[Outcome]

    @property
    def failed(self) -> list[Outcome]:
        """The sequences that could not be tracked, or, if they have `counts`, only not measured."""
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
    watch: Watch | None = None,
    **options: Any,
) -> Summary:
    """Do what `phenomot track` does: track every sequence in `inputs` into a folder under `out`.

    A sequence that fails does not stop the others: look at `failed` in the summary.

    Args:
        inputs: Files and folders, or the run.json or experiment.json of a run to repeat.
        out: The result folder. Sequences that it holds already, unchanged, are skipped.
        settings: `Settings`, or the path of a TOML file of them.
        progress: Told of each step.
        watch: Told of the steps within each sequence, in whichever process works on it; and
            last of the `state` of its outcome.
        **options: Fields of `Settings`, which override `settings`; `workers`, `scheduler` and
            `recalibrate`.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    config = replace(compose([Path(path) for path in paths], settings, options), watch=watch)
    folder = Path(out).resolve()
    _check_folder(folder)
    sequences, unlisted = _find(config, folder)
    outcomes = [Outcome(one.sequence, "failed", error=one.reason) for one in unlisted]
    if not sequences and not any(map(holds_results, subfolders(folder))):
        return Summary(Path(out), outcomes)
    progress = progress or (lambda *_: None)
    with locked(folder, notice=f"Another run is writing to {out}. Waiting for it to finish."):
        try:
            stored = stored_in(folder)
        except NewerFormatError as error:  # the tables of all sequences are that release's too
            return Summary(Path(out), [Outcome(folder.name, "failed", error=str(error))])
        earlier = read_manifest(folder, stored)
        if sequences:
            batch = _Batch(config, named(sequences, folder, stored), folder, progress)
            outcomes = batch.run(earlier, unlisted) + outcomes
        elif earlier and not config.sequence:
            earlier.with_unreadable(unlisted, stored).write(folder)
    progress("Joining tables", len(sequences), len(sequences))
    experiment = reconcile(folder, None if config.sequence else retrack)
    if experiment.unsaved:
        raise InputError(experiment.unsaved)
    if not config.is_exact_repeat:
        warn_of(folder, [one for one in experiment.caveats if not _is_told(one, outcomes)])
    return Summary(Path(out), outcomes)


def sequences_of(config: Config, out: Path) -> list[Input]:
    """Return the sequences that a run into `out` would track, named as it would name them."""
    _check_folder(out)
    sequences = merged(
        one for path in config.inputs for one in find_inputs(path, config.settings, out)
    )
    out.mkdir(parents=True, exist_ok=True)
    return named(sequences, out, stored_in(out))


def fingerprints(settings: Settings, inputs: list[Input], out: Path) -> dict[str, str]:
    """Return, by name, the fingerprint that each sequence's run.json has if it is up to date."""
    batch = _Batch(Config([], settings), inputs, out, lambda *_: None)
    return {
        one.name: batch.fingerprint(one, settings_for(settings, batch.samples, one.name))
        for one in inputs
    }


def retrack(result: Result) -> Result:
    """Track one sequence again as its run.json says, around the review edits in force."""
    summary = run(result.folder / RUN, result.folder.resolve().parent)
    if summary.failed:
        raise InputError(summary.failed[0].error)
    return summary.results[0]


def _is_told(caveat: Caveat, outcomes: list[Outcome]) -> bool:
    """Return whether the error of one of the run's own outcomes says the same."""
    failed = (one for one in outcomes if one.error)
    return any(one.name == caveat.sequence or one.error == caveat.reason for one in failed)


def _check_folder(out: Path) -> None:
    """Refuse a folder in which the experiment's own files would overwrite others."""
    if out.is_file():
        raise InputError(f"{out}: is a file. The results need a folder.")
    if holds_results(out):
        raise InputError(f"{out}: holds the results of one sequence. Name the folder above it.")
    foreign = [out / name for name in (EXPERIMENT, CALIBRATION) if not _is_ours(out / name)]
    if not (out / TABLES / ".lock").exists() and not _is_ours(out / TABLES / CONTENTS):
        foreign += (out / TABLES).glob("[!.]*")
    if taken := next((path for path in foreign if path.exists()), None):
        raise InputError(
            f"{taken}: not written by phenomot. Choose another folder for the results."
        )


def _is_ours(path: Path) -> bool:
    """Return whether phenomot wrote a record, however damaged it is now."""
    with suppress(DamagedError):
        if read_record(path):
            return True
    out = path.parent.parent if path.name == CONTENTS else path.parent
    return path.exists() and any(map(holds_results, subfolders(out)))


def _find(config: Config, out: Path) -> tuple[list[Input], list[Caveat]]:
    """Return the sequences in a run's inputs, and the inputs in which none could be found."""
    sequences, failures = [], []
    for path in config.inputs:
        try:
            sequences += find_inputs(path, config.settings, out)
        except PhenomotError as error:
            failures.append(Caveat(path.name, "failed", str(error), str(path.resolve())))
    if config.sequence and sequences:
        name, (origin,) = config.sequence["name"], config.sequence["inputs"]
        same = (one for one in sequences if one.key == key_of(origin["path"], origin["part"]))
        sequences = [replace(one, name=name, shown=origin["media_given"]) for one in same]
        if not sequences:
            raise InputError(f"{origin['path']}: no longer holds '{name}'. Track it afresh.")
    return merged(sequences), failures


def _peers(config: Config, inputs: list[Input]) -> list[Input] | None:
    """In the repeat of one sequence, return the recordings that shared its `--examples`."""
    examples, out = config.settings.examples, config.former_out
    if not (examples and out):
        return None
    results = [one for one in stored_in(out) if one.record["settings"].get("examples") == examples]
    found: dict[str, Input] = {}
    for path in {input_path(one.origin) for one in results}:
        with suppress(PhenomotError):  # it has gone
            found |= {one.key: one for one in find_inputs(path, config.settings, out)}
    others = found.keys() - {one.key for one in inputs}
    return [replace(found[one.key], name=one.name) for one in results if one.key in others]


class _Batch:
    """The state of one run, while it holds the lock on its folder."""

    def __init__(self, config: Config, inputs: list[Input], out: Path, progress: Progress) -> None:
        self.config = config
        self.inputs = inputs
        self.out = out
        self.progress = progress
        self.outcomes: dict[str, Outcome] = {}
        self.fingerprints: dict[str, str] = {}
        self.total = len(inputs)
        self.samples = read_samples(config.settings, [one.name for one in inputs])
        if not config.sequence:  # its regions file serves the others too
            warn_of_unmet_regions(config.settings, [one.name for one in inputs])
        # The sample sheet counts only through the settings that it gives a sequence.
        files = replace(config.settings, samples=None).files
        self.files = {name: digest_of(path) for name, path in files.items() if name != "model"}
        if model := config.settings.model:
            self.files["model"] = _model_digest(files.get("model", model))
        peers = _peers(config, inputs)
        self.lessons = lessons_for(inputs, config.settings, peers)
        self.teachers = [*inputs, *(peers or ())]
        basis = {name: self._hashable(config.settings).get(name) for name in BASIS}
        self.pooled = CalibrationStore(hash_of(basis))
        self.recovered = False
        if not config.running.recalibrate:
            self.pooled.load(out / CALIBRATION)

    def run(self, earlier: Manifest | None, unlisted: list[Caveat]) -> list[Outcome]:
        """Bring every sequence up to date, and then the manifest."""
        inputs = self.inputs
        costed = [pair for one in inputs if (pair := self._plan(one))]
        costed.sort(key=lambda pair: -pair[0])  # a long job must not be the last to start
        running = self.config.running
        costs = [cost for cost, _ in costed]
        manifest = self._manifest(earlier, unlisted)
        with closing(workers.choose(costs, running.workers, running.scheduler)) as executor:
            if manifest and costed:
                manifest.with_caveats(self._caveats()).write(self.out, finished=False)
            waiting = self._dispatch(executor, [job for _, job in costed], "Tracking")
            self._dispatch(executor, self._pool(executor, waiting), "Tracking")
        if manifest:
            manifest.with_caveats(self._caveats()).write(self.out)
        return [self.outcomes[one.name] for one in inputs]

    def _manifest(self, earlier: Manifest | None, unlisted: list[Caveat]) -> Manifest | None:
        """Return the manifest after this run, without the caveats about its own sequences."""
        if earlier and self.config.is_exact_repeat:
            return None  # doing one sequence again does not change what the experiment is
        own = {one.name: one.path for one in self.inputs}
        others = stored_in(self.out, but=own)
        manifest = (earlier or Manifest()).extended(self.config, self.samples, others, own)
        return manifest.with_unreadable(unlisted, others, own)

    def _caveats(self) -> list[Caveat]:
        """Return a caveat for each sequence of this run that has no results of it yet."""
        caveats = []
        for one in self.inputs:
            outcome = self.outcomes.get(one.name)
            if outcome and outcome.counts:
                continue
            is_old = outcome is None and holds_results(self.out / one.name)
            reason = (outcome and outcome.error) or _UNFINISHED
            until = self.fingerprints.get(one.name)
            caveats.append(
                Caveat(one.name, "old" if is_old else "failed", reason, str(one.path), until)
            )
        return caveats

    def _plan(self, given: Input) -> tuple[float, Job[Input]] | None:
        """Return the cost and the job of a sequence, unless it needs no work or cannot be read."""
        folder = self.out / given.name
        try:
            settings = settings_for(self.config.settings, self.samples, given.name)
            fingerprint = self.fingerprints[given.name] = self.fingerprint(given, settings)
            result = None
            with suppress(DamagedError):
                result = None if self.config.running.recalibrate else Result.find(folder)
            if not self.config.running.recalibrate and given.key in self.config.calibrations:
                self.pooled.assign(given.key, fingerprint, self.config.calibrations[given.key])
            elif result and result.record["fingerprint"] == fingerprint:
                self._recover_calibration(result)
            job = Job(
                given,
                settings,
                folder,
                fingerprint,
                offers=self.pooled.offers(given.key, fingerprint),
                may_wait=not self.pooled.decided(given.key, fingerprint),
                lesson=self.lessons.get(given.name),
            )
            if result is None or not _is_current(result, job):
                return given.cost(given.uses_pixels(settings)), job
            lines, warned = (tuple(result.record[key]) for key in ("summary", "warnings"))
            outcome = _judged(
                Outcome(given.name, "unchanged", result.counts, lines, warned), result
            )
        except (PhenomotError, OSError) as error:
            outcome = Outcome(given.name, "failed", error=explain(error, given.path))
        self.outcomes[given.name] = outcome
        return None

    def _recover_calibration(self, result: Result) -> None:
        """Take a sequence's shared calibration from its run.json, if the store has lost it."""
        record = result.record
        if record["pooled_calibration"] and result.key not in self.pooled.sequences:
            self.pooled.assign(result.key, record["fingerprint"], record["found"]["calibration"])
            self.recovered = True

    def fingerprint(self, given: Input, settings: Settings) -> str:
        """Return a text that changes whenever a sequence's results could."""
        content = given.digest(given.uses_pixels(settings))
        if (lesson := self.lessons.get(given.name)) and lesson.path:
            taught = (one for one in self.teachers if (one.media, one.part) == lesson[1:])
            content += next(taught).digest(True)
        return hash_of(
            [__version__, given.key, given.source is None, content, self._hashable(settings)]
        )

    def _hashable(self, settings: Settings) -> dict[str, Any]:
        """Return settings in which files go by their content."""
        return settings.to_json() | self.files

    def _dispatch(
        self, executor: workers.Workers, jobs: list[Job[Input]], label: str
    ) -> list[Job[Input]]:
        """Run jobs, and return those that wait for pooling."""
        waiting = []
        self.progress(label, len(self.outcomes), self.total)
        jobs = [self._equipped(job, executor) for job in jobs]
        for job, value in executor.each(_attempt, jobs):
            name = job.input.name
            if isinstance(value, Job):
                waiting.append(value)
            else:
                lost = f"{job.input.path}: its worker died. Use fewer --workers if memory is short."
                self.outcomes[name] = value or Outcome(name, "failed", error=lost)
                if self.config.watch:
                    self.config.watch(name, self.outcomes[name].state, 1, 1)
            step = "Reading" if waiting else label
            self.progress(step, len(self.outcomes) + len(waiting), self.total)
        return waiting

    def _equipped(self, job: Job[Input], executor: workers.Workers) -> Job[Input]:
        """Give a job its threads. A lone one that runs here shows its frames on the bar."""
        alone = executor.local and len(self.outcomes) == self.total - 1
        progress = self.progress if alone else None
        if self.config.watch:
            progress = partial(self.config.watch, job.input.name)
        return replace(job, threads=executor.threads, progress=progress)

    def _pool(self, executor: workers.Workers, waiting: list[Job[Input]]) -> list[Job[Input]]:
        """Calibrate the waiting sequences together. The result is stored before it is used."""
        waiting = sorted(waiting, key=lambda job: job.input.name)  # not as workers finished
        shared = None
        if len(waiting) > 1:
            self.progress("Calibrating", len(self.outcomes), self.total)
            ((_, shared),) = executor.each(_calibrate_together, [waiting])
            if shared is None:
                message = "The sequences could not be calibrated together, so each is on its own."
                warnings.warn(message, PhenomotWarning, stacklevel=4)
        for job, calibration in zip(waiting, shared or [None] * len(waiting), strict=True):
            self.pooled.assign(job.input.key, job.fingerprint, calibration)
        if waiting or self.recovered or self.config.calibrations or self.config.running.recalibrate:
            self.pooled.save(self.out / CALIBRATION)
            self.pooled.load(self.out / CALIBRATION)  # as a resumed run would see it
        return [
            replace(job, offers=self.pooled.offers(job.input.key, job.fingerprint), may_wait=False)
            for job in waiting
        ]


def _model_digest(model: Path | str) -> str:
    from phenomot.vision import models  # slow to import, and few runs name a model

    if isinstance(model, Path) and (model / vision.LEARNED_FILE).is_file():
        model /= vision.LEARNED_FILE
    return models.model_digest(model)


def _is_current(result: Result, job: Job[Input]) -> bool:
    """Return whether stored results are what `job` would write."""
    record, edits = result.record, note_of(result.record["found"])
    return (
        record["fingerprint"] == job.fingerprint
        and not result.unmeasured
        and (job.may_wait or record["pooled_calibration"] == next(iter(job.offers), None))
        and edits.get("solved") == edits.get("shown") == log_in(result.folder).digest
        and not result.damaged
    )


def _attempt(job: Job[Input]) -> Outcome | Job[Input]:
    """In a worker: run the pipeline, so that a fault or a warning stays with its own sequence."""
    given = job.input
    with thread_warnings.collected() as warned:
        warned += job.warnings
        try:
            done = process(replace(job, warnings=warned))
        except Exception as error:
            kept = isinstance(error, UnmeasuredError)
            cause = error.__cause__ if kept else error
            if os.environ.get("PHENOMOT_DEBUG") and not isinstance(cause, PhenomotError):
                raise
            failed = Outcome(given.name, "failed", error=explain(error, given.path))
            if kept and job.folder:
                return replace(failed, counts=Result.open(job.folder).counts, warnings=(*warned,))
            return failed
    if isinstance(done, Job):
        return done
    outcome = Outcome(given.name, "tracked", counts_of(done.tracks), done.lines, tuple(warned))
    return _judged(outcome, Result.open(job.folder)) if job.folder else outcome


def _judged(outcome: Outcome, result: Result) -> Outcome:
    return replace(outcome, verdict=result.verdict, check_picture=result.check_picture)


def _calibrate_together(jobs: list[Job[Input]]) -> list[Json | None] | None:
    """In a worker: return each waiting job's shared calibration; None if none can be made."""
    from phenomot.experiment import association  # with the tracker, which is slow to import

    try:
        shared = association.pool([job.problem for job in jobs if job.problem])
    except Exception:  # tracked alone, the sequence that is to blame will fail by its name
        if os.environ.get("PHENOMOT_DEBUG"):
            raise
        return None
    return [calibration.to_json() if calibration else None for calibration in shared]
