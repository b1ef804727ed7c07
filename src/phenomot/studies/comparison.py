"""Runs every entry on every sequence under every condition, and gathers the tables."""

import json
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from phenomot import __version__, formats, metrics
from phenomot.data import Detections
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats.atomic import write_text
from phenomot.studies import diagnostics, leaf_calibration, plots, strata
from phenomot.studies.cases import Case
from phenomot.studies.entries import AUTO, Entry
from phenomot.studies.perturbations import Perturbation
from phenomot.studies.statistics import paired_tests

FORMAT_VERSION = 1
RECORD = "comparison.json"
CLEAN = str(Perturbation())
TRUTH = "truth"
_TABLES = ("summary", "scores", "tests", "difficulty", "strata", "identities", "cost_shares")
_FILES = (*(f"{name}.csv" for name in _TABLES), *plots.FILES, *leaf_calibration.FILES)


@dataclass(frozen=True)
class Comparison:
    """The results, as tables in long form. docs/compare.md describes their columns.

    Attributes:
        summary: Each method on each suite under each condition.
        scores: The same for each sequence and seed.
        tests: Each method against the baseline.
        difficulty: How hard each sequence is.
        strata: Each method on the easy, middling and hard sequences.
        identities: Active and cumulative identities in each frame.
        cost_shares: What the cost of the leaf trackers is made of.
        notes: What a reader must know: methods that could not run, or ran without a cue.
        recipe: What was run.
    """

    summary: pl.DataFrame
    scores: pl.DataFrame
    tests: pl.DataFrame
    difficulty: pl.DataFrame
    strata: pl.DataFrame
    identities: pl.DataFrame
    cost_shares: pl.DataFrame
    notes: list[str] = field(default_factory=list)
    recipe: Mapping[str, Any] = field(default_factory=dict)

    def table(self, score: str = "HOTA", condition: str = CLEAN) -> pl.DataFrame:
        """Return one score, with a row for each method and a column for each suite."""
        part = self.summary.filter(pl.col("condition") == condition)
        # A suite may be called "method" too, so the first column is named as no folder can be.
        return part.rename({"method": ""}).pivot("suite", index="", values=score)

    def write(self, folder: Path) -> None:
        """Write the tables as CSV and the plots as PNG, in place of an earlier comparison's."""
        check_folder(folder)
        record = {"format_version": FORMAT_VERSION, "version": __version__, "notes": self.notes}
        write_text(folder / RECORD, json.dumps(record | dict(self.recipe), indent=1) + "\n")
        for name in plots.FILES:
            (folder / name).unlink(missing_ok=True)
        tables = {name: getattr(self, name) for name in _TABLES}
        for name, table in tables.items():
            formats.write_csv(table, folder / f"{name}.csv")
        plots.write_plots(tables, folder)


def check_folder(folder: Path) -> None:
    """Refuse a folder in which writing a comparison would replace something else."""
    taken = [name for name in _FILES if (folder / name).exists()]
    if folder.is_file() or (taken and not (folder / RECORD).is_file()):
        what = f"holds a {taken[0]} that is not from a comparison" if taken else "is a file"
        raise InputError(f"{folder}: {what}. Name a new folder.")


def compare(
    cases: Sequence[Case],
    entries: Sequence[Entry],
    perturbations: Sequence[Perturbation] = (),
    *,
    seeds: Sequence[int] = (0,),
    baseline: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Comparison:
    """Score each entry on the cases as they are, and under each perturbation with each seed.

    All entries get the same detections. `baseline` is the label that the others are tested
    against; by default the first one that could run.
    """
    labels = [entry.label for entry in entries]
    for kind, names in (("sequence", [case.name for case in cases]), ("method", labels)):
        if not names or len(set(names)) < len(names):
            raise InputError(f"Give at least one {kind}, and each under a name of its own.")
    if baseline not in (None, *labels):
        raise InputError(f"Unknown baseline {baseline!r}. Choose from: {', '.join(labels)}.")
    conditions = list(dict.fromkeys([Perturbation(), *perturbations]))
    rounds = [(c, seed) for c in conditions for seed in (seeds if c.is_random else seeds[:1])]
    suites = {c.suite: [case for case in cases if case.suite == c.suite] for c in cases}
    gathered, done = _Gathered(), 0
    for condition, seed in rounds:
        for suite, members in suites.items():
            harder = [condition.apply(case, seed) for case in members]
            for entry in entries:
                # Finished tracks were made from other input, so they cannot be perturbed.
                if entry.method or str(condition) == CLEAN:
                    gathered.add(entry, harder, {"condition": str(condition), "suite": suite}, seed)
                progress(done := done + 1, len(rounds) * len(suites) * len(entries))
    if not gathered.scores:
        raise InputError(next(iter(gathered.remarks)))
    scores, rated = _table(gathered.scores), strata.rate(cases)
    baseline = baseline or scores["method"][0]
    by_suite = _table(gathered.summary).group_by(
        "condition", "suite", "method", maintain_order=True
    )
    true_curves = [_identities(case.name, TRUTH, case.truth) for case in cases]
    recipe = {
        "sequences": {case.name: case.truth.facts.source for case in cases},
        "true_shapes_as_detections": [case.name for case in cases if case.from_truth],
        "methods": labels,
        "baseline": baseline,
        "conditions": list(map(str, conditions)),
        "seeds": list(seeds),
    }
    return Comparison(
        summary=by_suite.mean(),
        scores=scores,
        tests=paired_tests(scores, baseline),
        difficulty=rated,
        strata=strata.by_stratum(scores.filter(pl.col("condition") == CLEAN), rated),
        identities=pl.concat(true_curves + gathered.identities),
        cost_shares=pl.DataFrame(
            gathered.shares, ["sequence", "method", "term", "weight", "share"]
        ),
        notes=[f"{text} ({', '.join(where)})" for text, where in gathered.remarks.items()],
        recipe=recipe,
    )


@dataclass
class _Gathered:
    """The rows of the tables, as they come in."""

    summary: list[dict[str, Any]] = field(default_factory=list)
    scores: list[dict[str, Any]] = field(default_factory=list)
    shares: list[dict[str, Any]] = field(default_factory=list)
    identities: list[pl.DataFrame] = field(default_factory=list)
    remarks: dict[str, dict[str, None]] = field(default_factory=dict)

    def add(self, entry: Entry, cases: Sequence[Case], place: dict[str, str], seed: int) -> None:
        """Track and score one suite."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", PhenomotWarning)
            try:
                tracked = entry.track(cases)
            except InputError as error:
                self.remarks.setdefault(str(error), {})[place["suite"]] = None
                return
            *each, pooled = _measure([case.truth for case in cases], tracked)
            self.summary.append(place | {"method": entry.label} | pooled)
            for case, tracks, values in zip(cases, tracked, each, strict=True):
                names = {"sequence": case.name, "method": entry.label}
                self.scores.append(place | names | {"seed": seed} | values)
                if place["condition"] != CLEAN:
                    continue
                self.identities.append(_identities(case.name, entry.label, tracks))
                if entry.method and entry.method != AUTO:
                    terms = diagnostics.cost_shares(case, entry.method, entry.parameters_for(case))
                    self.shares += [names | term for term in terms]
        for warning in caught:
            self.remarks.setdefault(str(warning.message), {})[place["suite"]] = None


def _measure(truths: list[Detections], tracked: list[Detections]) -> Iterator[dict[str, Any]]:
    """Yield the scores of each sequence, and then of all together."""
    pooled = metrics.evaluate(truths, tracked)
    traits = [metrics.trajectory_errors(*pair) for pair in zip(truths, tracked, strict=True)]
    for i, scores in enumerate(pooled["sequences"].values()):
        yield _numbers(scores) | traits[i] | _precisions(truths[i : i + 1], tracked[i : i + 1])
    means = _table(traits).select(pl.exclude("matched_objects").mean(), pl.sum("matched_objects"))
    yield _numbers(pooled) | means.row(0, named=True) | _precisions(truths, tracked)


def _numbers(scores: metrics.Scores) -> dict[str, Any]:
    plain = {k: v for k, v in scores.items() if k not in ("per_threshold", "protocol", "sequences")}
    return plain | {"HOTA_at_IoU_0.05": scores["per_threshold"]["HOTA"][0]}


def _precisions(truths: list[Detections], tracked: list[Detections]) -> dict[str, float | None]:
    if any(table.geometry == "points" for table in (*truths, *tracked)):
        return {}
    kinds = {"image": metrics.image_ap(truths, tracked), "video": metrics.video_ap(truths, tracked)}
    return {f"{kind}_{k}": v for kind, values in kinds.items() for k, v in values.items()}


def _identities(sequence: str, method: str, tracks: Detections) -> pl.DataFrame:
    curves = diagnostics.identities(tracks)
    return curves.select(
        pl.lit(sequence).alias("sequence"), pl.lit(method).alias("method"), pl.all()
    )


def _table(rows: list[dict[str, Any]]) -> pl.DataFrame:
    table = pl.DataFrame(rows, infer_schema_length=None)
    return table.with_columns(pl.col(pl.Null).cast(pl.Float64))
