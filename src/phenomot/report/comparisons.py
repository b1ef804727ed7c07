"""Which groups differ: Welch's tests under Holm's correction, as sentences and tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phenomot.data.words import counted, listed, number, percent, plural
from phenomot.report.design import UNGROUPED, Design
from phenomot.report.measures import Measure, Row
from phenomot.report.parts import Cell, Table
from phenomot.traits import groups

_CLEAR = "*"  # marks a clear difference in a table


@dataclass(frozen=True, eq=False)
class GroupComparison:
    """All that one section compares. Whatever it calls a difference is decided here.

    Attributes:
        leading: The traits that the answer always speaks of. They have half of the chance of a
            false claim, so that a long list of `others` does not drown them.
    """

    design: Design
    leading: Sequence[Measure]
    others: Sequence[Measure] = ()

    @cached_property
    def _tests(self) -> list[tuple[Measure, str]]:
        return [
            (measure, group)
            for measure in (*self.leading, *self.others)
            for group, change in measure.differences.items()
            if change["p"] is not None
        ]

    @cached_property
    def _clear(self) -> list[tuple[Measure, str]]:
        p = np.array([measure.differences[group]["p"] for measure, group in self._tests])
        leads = np.array([measure in self.leading for measure, _ in self._tests], np.int64)
        weights = 1 / np.bincount(leads)[leads]
        significant = groups.holm(p, weights, self.design.level)
        return [test for test, clear in zip(self._tests, significant, strict=True) if clear]

    @property
    def claims(self) -> list[tuple[str, str]]:
        """The trait and group of each clear difference."""
        return [(measure.key, group) for measure, group in self._clear]

    def answer(self) -> list[str]:
        """Say how the groups compare in the leading traits, and wherever else they clearly differ.

        Clear differences come first.
        """
        differing = {measure for measure, _ in self._clear}
        spoken = [*self.leading, *(one for one in self.others if one in differing)]
        spoken.sort(key=lambda one: one not in differing)
        return [sentence for one in spoken for sentence in self._sentences(one)]

    def notes(self) -> list[str]:
        """Say what allowance was made for the number of tests."""
        if len(self._tests) < 2:
            return []
        traits = len({measure for measure, _ in self._tests})
        found = {0: "Not one is", 1: "One is"}.get(len(self._clear), f"{len(self._clear):,} are")
        return [
            f"{counted(len(self._tests), 'difference')} in {counted(traits, 'trait')} were "
            f"tested. {found} clear, after allowing for that number."
        ]

    def _sentences(self, measure: Measure) -> list[str]:
        """Say how the groups compare, or what the mean is. One replicate needs no sentence."""
        noun, label = self.design.noun, measure.label
        named = {name: row for name, row in measure.means.items() if name != UNGROUPED}
        if len(named) == 1:
            ((name, row),) = named.items()
            verb = "was" if label.startswith("Mean") else "averaged"
            mean = f"{label} {verb} {measure.text(row['mean'], True)}"
            if name:
                mean += f" in {name}"
            spread = f"95% interval {span}" if (span := measure.span(row)) else "all alike"
            over = f"over {counted(row['n'], noun)} ({spread})"
            return [f"{mean} {over}."] if row["n"] > 1 else []
        if len(named) == 2 and measure.differences:
            return self._pair(measure)
        if not named:
            return []
        least, most = (pick(named, key=lambda name: named[name]["mean"]) for pick in (min, max))
        ends = [f"{measure.text(named[name]['mean'], True)} in {name}" for name in (least, most)]
        return [f"{label} ranged from {ends[0]} to {ends[1]}.", *self._against_reference(measure)]

    def _pair(self, measure: Measure) -> list[str]:
        base, noun = self.design.groups[0], self.design.noun
        ((other, change),) = measure.differences.items()
        own, reference = measure.means[other], measure.means[base]
        values = f"{measure.text(own['mean'])} against {measure.text(reference['mean'], True)}"
        if change["p"] is None:
            single = min(own["n"], reference["n"]) == 1
            why = f"A group has only one {noun}" if single else f"The {plural(noun)} do not vary"
            return [
                f"{measure.label} in {other} and {base} was {values}.",
                f"{why}, so there is no telling whether a difference is chance.",
            ]
        detail = (
            f"The difference is {measure.text(change['difference'], True)}, with a 95% interval of "
            f"{measure.span(change)}, from {own['n']:,} and {counted(reference['n'], noun)}."
        )
        if way := self._direction(measure, other):
            by = _relative(measure, change["difference"])
            return [f"{measure.label} was {by} {way} in {other} than in {base}: {values}.", detail]
        if change["low"] * change["high"] > 0:
            detail += " That leaves out zero, but among so many tests it could be chance."
        lead = f"{measure.label} did not clearly differ between {other} and {base}: {values}."
        return [lead, detail]

    def _against_reference(self, measure: Measure) -> list[str]:
        largest = sorted(measure.differences.items(), key=lambda pair: -abs(pair[1]["difference"]))
        tested = {name: row for name, row in largest if row["p"] is not None}
        clauses = []
        for way in ("lower", "higher", ""):
            names = [
                f"{name} (by {_relative(measure, row['difference'])})" if way else name
                for name, row in tested.items()
                if self._direction(measure, name) == way
            ]
            if names:
                clauses.append(f"{way or 'not clearly different'} in {listed(names, 6)}")
        return [f"Against {self.design.groups[0]}, it was {'; '.join(clauses)}."] if clauses else []

    def _direction(self, measure: Measure, group: str) -> str:
        if (measure, group) not in self._clear:
            return ""
        return "higher" if measure.differences[group]["difference"] > 0 else "lower"

    def tables(self, shown: Sequence[Measure], topic: str = "") -> list[Table]:
        """Tabulate each group's means of some traits, and its differences from the reference."""
        design = self.design
        if not shown or not design.by:
            return []
        means, differences = list[list[Cell]](), list[list[Cell]]()
        for name in design.groups:
            size = max(one.means.get(name, {"n": 0})["n"] for one in shown)
            means.append([name, f"{size:,}", *(_mean(one, name, size) for one in shown)])
            if any(name in one.differences for one in shown):
                differences.append([name, *(self._difference(one, name) for one in shown)])
        header = [(measure.label, measure.unit) for measure in shown]
        first, units = design.factor[:1].upper() + design.factor[1:], plural(design.noun)
        titles = [f"Means by {design.factor}", f"Differences from {design.groups[0]}"]
        titles = [f"{title}: {topic}" if topic else title for title in titles]
        return [
            Table(
                titles[0],
                [first, units.capitalize(), *header],
                means,
                f"Below each mean is its 95% interval over {units}.",
                folded=len(means) > 12,
            ),
            Table(
                titles[1],
                [first, *header],
                differences,
                f"Below each difference is its own 95% interval. {_CLEAR} marks one that is clear "
                "after allowing for the number of tests.",
                folded=len(differences) > 12 or not any(one in shown for one, _ in self._clear),
            ),
        ]

    def _difference(self, measure: Measure, group: str) -> Cell:
        if (row := measure.differences.get(group)) is None:
            return number(None), ""
        mark = _CLEAR if (measure, group) in self._clear else ""
        return measure.text(row["difference"]) + mark, measure.span(row)


def _mean(measure: Measure, group: str, size: int) -> Cell:
    row: Row | None = measure.means.get(group)
    if row is None:
        return number(None), ""
    fewer = f" (n = {row['n']})" if row["n"] != size else ""
    return measure.text(row["mean"]), measure.span(row) + fewer


def _relative(measure: Measure, difference: float) -> str:
    base = measure.means[measure.design.groups[0]]["mean"]
    if measure.is_share:
        return f"{measure.text(abs(difference))} percentage points"
    return percent(abs(difference), base) if base > 0 else measure.text(abs(difference), True)
