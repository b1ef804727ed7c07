"""What a reader must know before any number: each sequence's quality, and what is left out."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Self

from phenomot import quality, traits
from phenomot.data.words import counted, listed
from phenomot.errors import InputError
from phenomot.experiment import Result
from phenomot.experiment.current_results import open_experiment
from phenomot.experiment.manifest import Caveat
from phenomot.quality import CHECK, GOOD, POOR, Verdict
from phenomot.report.parts import PagePicture, Section, Table

_WORST_FIRST = (POOR, CHECK, GOOD)
_MEANINGS = {
    GOOD: "No sign of error was found.",
    CHECK: "Look at the tracks before you use the numbers.",
    POOR: "The tracks are too far off to use.",
}
_MOST_PICTURES = 7
_MOST_OPEN = 6  # notes of one kind at the top of the page; more go into a folded table


@dataclass(frozen=True)
class Standing:
    """Which sequences of a result folder enter its report.

    Attributes:
        poor: Those that do not, because of their quality.
        verdicts: On both kinds, by name.
        caveats: Those that failed, are left out or are old.
        neighbours: If the folder is one sequence's and counts were made by hand, the others.
        problems: Those of the sample sheet.
    """

    used: list[Result]
    poor: list[Result]
    verdicts: dict[str, Verdict]
    caveats: list[Caveat]
    samples: "traits.Samples | None"
    neighbours: list[Result]
    problems: list[str]

    @classmethod
    def of(cls, out: str | os.PathLike[str], include_poor: bool) -> Self:
        """Open a result folder, or that of one sequence."""
        experiment, folder = open_experiment(out), Path(out).resolve()
        results = [one for one in experiment.results if not one.unmeasured]
        caveats, samples = experiment.caveats, experiment.samples
        if not results and caveats:
            raise InputError(f"{out}: there is nothing to report. {caveats[0]}")
        if not results:
            raise InputError(f"{out}: holds no results. Run `phenomot track INPUT -o {out}` first.")
        verdicts = {one.name: one.verdict or _judged_now(one) for one in results}
        poor = [one for one in results if verdicts[one.name].quality == POOR and not include_poor]
        neighbours, problems = [], []
        if samples and results[0].folder.resolve() != folder:
            names = dict.fromkeys([*verdicts, *(one.sequence for one in caveats)])
            problems = samples.problems(names)
        elif samples and any(row.get("hand_count") is not None for row in samples.rows):
            neighbours = open_experiment(folder.parent).results
        if samples:
            problems += traits.misplaced({one.name: one.folder for one in results}, samples)
            problems = [without_folders(one, [samples.source]) for one in problems]
        used = [one for one in results if one not in poor]
        return cls(used, poor, verdicts, caveats, samples, neighbours, problems)

    @property
    def left_out(self) -> list[str]:
        """The names of the sequences that are in no number."""
        failed = [one.sequence for one in self.caveats if one.state != "old"]
        return list(dict.fromkeys([*failed, *(one.name for one in self.poor)]))

    @property
    def old(self) -> list[str]:
        """The names of those whose results are an earlier run's."""
        return [one.sequence for one in self.caveats if one.state == "old"]


def _judged_now(result: Result) -> Verdict:
    """Return the verdict on the results of a release that gave none."""
    tables = {name: result.table(name) for name in result.tables if name in ("sequence", "arenas")}
    return quality.assess(result.tracks(), tables)


def section(standing: Standing) -> Section:
    """Return the top of the page: the verdicts, the pictures to check, and all that is missing."""
    verdicts = standing.verdicts
    results = sorted(
        [*standing.used, *standing.poor],
        key=lambda one: _WORST_FIRST.index(verdicts[one.name].quality),
    )
    worst = verdicts[results[0].name]
    notes = [
        without_folders(f"{one}{_facts(standing, one.sequence)}", [one.path])
        for one in standing.caveats
    ]
    tables = []
    if len(notes) > _MOST_OPEN:
        title = f"{counted(len(notes), 'sequence')} failed, or are left out or old"
        tables.append(Table(title, ["What happened"], [[note] for note in notes], folded=True))
        notes = []
    notes += _lost_groups(standing)
    notes += [f"The sample sheet {problem}" for problem in standing.problems]
    if len(results) == 1:
        answer = [_MEANINGS[worst.quality], *filter(None, [worst.reasons, worst.advice])]
    else:
        answer = [_tally(standing)]
        rows = [
            [f"{one.name} ({own.quality})", f"{own.reasons} {own.advice}"]
            for one in results
            if (own := verdicts[one.name]).quality != GOOD
        ]
        if len(rows) > _MOST_OPEN:
            header = ["Sequence", "Why, and what to try"]
            tables.append(Table("Sequences in doubt", header, rows, words=2, folded=True))
        else:
            notes += [": ".join(row) for row in rows]
    pictured = [one for one in results if one.check_picture]
    doubted = [one for one in pictured if verdicts[one.name].quality != GOOD]
    pictures = [_picture(one) for one in (doubted or pictured[:1])[:_MOST_PICTURES]]
    return Section("Quality", answer, notes, [], pictures, tables, quality=worst.quality)


def _tally(standing: Standing) -> str:
    counts = Counter(verdict.quality for verdict in standing.verdicts.values())
    failed = sum(one.state != "old" for one in standing.caveats)
    total = counted(len(standing.verdicts) + failed, "sequence")
    if counts[GOOD] == len(standing.verdicts) and not failed:
        return f"No sign of error was found in any of the {total}."
    parts = {
        "good": counts[GOOD],
        "to be checked": counts[CHECK],
        "poor and left out" if standing.poor else "poor": counts[POOR],
        "without results": failed,
    }
    said = [f"{n:,} {'is' if n == 1 else 'are'} {words}" for words, n in parts.items() if n]
    return f"Of {total}, {listed(said)}."


def _facts(standing: Standing, name: str) -> str:
    about = standing.samples.about(name) if standing.samples else {}
    facts = [f"{key} {value}" for key, value in about.items() if value]
    return f" In the sample sheet it has {listed(facts)}." if facts else ""


def _lost_groups(standing: Standing) -> list[str]:
    """Name the values of the sample sheet that only left-out sequences have."""
    if not (samples := standing.samples) or not standing.used:
        return []
    kept = Counter(pair for one in standing.used for pair in samples.about(one.name).items())
    lost = {pair for name in standing.left_out for pair in samples.about(name).items() if pair[1]}
    shared = {key for (key, value), count in kept.items() if value and count > 1}  # so no mere tag
    gone = sorted(f"{key} {value}" for key, value in lost - set(kept) if key in shared)
    return [f"No sequence is left of {listed(gone)}."] if gone else []


def _picture(result: Result) -> PagePicture:
    assert result.check_picture is not None
    content = result.check_picture.read_bytes()
    caption = (
        "Each object should have one outline and one number. Grey outlines were rejected, and a "
        "white ring marks what may have been missed. Each sequence's folder has its check.jpg."
    )
    return PagePicture(
        "check", f"What was tracked in {result.name}", caption, lambda: {"jpg": content}
    )


def without_folders(text: str, places: Iterable[str | None]) -> str:
    """Leave out where files lie on this computer, as the page is made to be sent."""
    for place in sorted(filter(None, places), key=len, reverse=True):
        text = text.replace(place, PurePath(place).name)
    return text
