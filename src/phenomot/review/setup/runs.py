"""Running a set-up, and saying how each of its recordings stands."""

import json
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from phenomot import report
from phenomot.errors import InputError, PhenomotError, explain
from phenomot.experiment import batch, thread_warnings
from phenomot.experiment.manifest import Caveat
from phenomot.experiment.records import EXPERIMENT, TABLES, read_record
from phenomot.experiment.results import Result
from phenomot.report import renewing
from phenomot.report.files import PAGE
from phenomot.review.setup.choices import SetupFolder
from phenomot.review.setup.tasks import Task

Json = dict[str, Any]
_PROGRESS = ".progress"  # in the set-up's folder, during a run
_TICK = 0.25  # seconds between notes of a sequence's progress


class Runs:
    """The runs of a set-up, one at a time. Each is `phenomot track`, and then `phenomot report`."""

    def __init__(self, setup: SetupFolder) -> None:
        self._setup = setup
        self._board = setup.folder / _PROGRESS
        self._task: Task | None = None
        self._expected: tuple[str, dict[str, str]] = ("", {})

    @property
    def is_running(self) -> bool:
        """Whether a run is under way."""
        return bool(self._task and self._task.is_running)

    def start(self, revision: str) -> None:
        """Run the set-up that a page saw."""
        setup = self._setup
        setup.expect(revision)
        self._expected = ("", {})  # the footage may have changed too
        shutil.rmtree(self._board, ignore_errors=True)
        self._board.mkdir()
        self._task = Task(_run, setup.path, setup.out, self._board, place=setup.out)

    def cancel(self) -> None:
        """Stop the run, if there is one. What it has finished, or seen in the frames, is kept."""
        if self._task:
            self._task.cancel()
        shutil.rmtree(self._board, ignore_errors=True)

    def described(self) -> Json:
        """Describe the last run, each recording, and the files that are there to be opened."""
        task, out = self._task, self._setup.out
        running = self.is_running  # first, so that no results are older than what is said of it
        last_run: Json = {}
        with suppress(InputError):  # the next run mends it
            last_run = read_record(out / EXPERIMENT) or {}
        errors = {} if running else self._failures(last_run)
        recordings = [self._state_of(name, running, errors) for name in self._setup.recordings]
        if last_run and not running and self._has_new_sheet(last_run):
            recordings = [
                one | {"state": "old"} if one["state"] == "done" else one for one in recordings
            ]
        tables = sorted((out / TABLES).glob("*.csv"))
        return {
            "running": running,
            "cancelled": bool(task and task.is_cancelled),
            "progress": task.progress if task and running else None,
            "faults": [one for one in (task and task.fault, task and task.value) if one],
            "recordings": recordings,
            "tables": [path.relative_to(out).as_posix() for path in tables],
        }

    def _state_of(self, name: str, running: bool, errors: dict[str, str]) -> Json:
        result, error = None, errors.get(name)
        try:
            result = Result.find(self._setup.out / name)
        except InputError as fault:
            error = error or str(fault)
        if result and result.record["fingerprint"] == self._fingerprints().get(name):
            error = error or result.unmeasured
            state = "failed" if error else "done"
        elif running:
            progress = _Noticeboard(self._board).read(name)
            state = "running" if progress else "waiting"
            failed = progress.get("label") == "failed"
            return {"name": name, "state": "failed" if failed else state, **progress}
        else:
            state = "failed" if error else "old" if result else "new"
        return {"name": name, "state": state, "error": error, **(_facts(result) if result else {})}

    def _failures(self, last_run: Json) -> dict[str, str]:
        """Return why recordings failed in the last whole run, if that was of this set-up."""
        expected = self._fingerprints()
        caveats = [Caveat(**one) for one in last_run.get("caveats", ())]
        return {
            one.sequence: one.reason
            for one in caveats
            if one.state == "failed" and one.until in (None, expected.get(one.sequence))
        }

    def _has_new_sheet(self, last_run: Json) -> bool:
        """Return whether the sample sheet has changed since a run. No fingerprint shows that."""
        settings = self._setup.read().settings
        if (sheet := settings.files.get("samples")) is None:
            return "samples" in last_run["settings"]
        is_newer = sheet.stat().st_mtime_ns > (self._setup.out / EXPERIMENT).stat().st_mtime_ns
        return is_newer or last_run["settings"].get("samples") != settings.samples

    def _fingerprints(self) -> dict[str, str]:
        """Return those that the recordings' results would have after a run of the set-up."""
        saved = self._setup.read()
        if self._expected[0] != saved.revision:
            inputs, expected = list(self._setup.recordings.values()), {}
            # A run would fail on the same fault, and say so.
            with thread_warnings.collected(), suppress(PhenomotError, OSError):
                expected = batch.fingerprints(saved.settings, inputs, self._setup.out)
            self._expected = saved.revision, expected
        return self._expected[1]


def _facts(result: Result) -> Json:
    verdict, picture, record = result.verdict, result.check_picture, result.record
    return {
        "counts": result.counts,
        "verdict": verdict and asdict(verdict),
        "summary": record["summary"],
        "warnings": record["warnings"],
        "picture": picture and f"{result.name}/{picture.name}",
        "version": picture and str(picture.stat().st_mtime_ns),
        "tables": [f"{result.name}/{name}" for name in record["files"] if name.endswith(".csv")],
    }


@dataclass
class _Noticeboard:
    """A file for each sequence, by which the processes of a run tell the server of progress."""

    folder: Path
    _last: float = 0.0

    def __call__(self, name: str, label: str, done: int, total: int) -> None:
        if done == total or time.monotonic() > self._last + _TICK:
            self._last = time.monotonic()
            with suppress(OSError), (self.folder / name).open("a") as file:
                file.write(json.dumps({"label": label, "done": done, "total": total}) + "\n")

    def read(self, name: str) -> Json:
        """Return the last whole note on a sequence, if there is one."""
        with suppress(OSError, IndexError), (self.folder / name).open("rb") as file:
            file.seek(max(file.seek(0, 2) - 4096, 0))
            return dict(json.loads(file.read().split(b"\n")[-2]))
        return {}


def _run(progress: batch.Progress, settings: Path, out: Path, board: Path) -> str | None:
    """In a task: track, and write the report. Return why there is none, if there are results."""
    summary = batch.run([], out, settings, progress=progress, watch=_Noticeboard(board))
    if len(summary.failed) < len(summary.outcomes):
        progress("Writing the report", 0, 0)
        try:
            current_report(out)
        except Exception as error:  # the results stand, whatever happens
            return f"The report could not be written. {explain(error, out / PAGE)}"
    return None


def current_report(out: Path) -> Path:
    """Return the report of a result folder, which is written first if it is missing or behind."""
    if not (out / PAGE).is_file():
        return report.write_report(out)
    try:
        return renewing.renew(out) if out in renewing.behind(out) else out / PAGE
    except InputError as error:
        raise InputError(
            f"{out / PAGE}: is older than the results, and was left as it is. {error} Move it "
            "away, and a new one will be written."
        ) from error
