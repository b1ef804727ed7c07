"""What a result folder says: its answers, with their sentences and tables. Nothing is drawn yet."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from phenomot.data.words import counted, listed
from phenomot.quality import CHECK, GOOD, POOR
from phenomot.report import fruit, leaves, movement, plants
from phenomot.report.batches import batches_of
from phenomot.report.common_times import at_common_times
from phenomot.report.design import UNGROUPED, Design, check_choices, design_of
from phenomot.report.notices import Standing
from phenomot.report.parts import Section

_ANSWERS = {"leaves": leaves.section, "plants": plants.section, "fruit": fruit.section}


@dataclass(frozen=True)
class Findings:
    """Which sequences count, their designs, and an answer for each. With none, one says so."""

    standing: Standing
    designs: list[Design]
    answers: list[Section]


def findings_of(
    out: str | os.PathLike[str],
    by: Sequence[str] = (),
    unit: str | None = None,
    reference: str | None = None,
    include_poor: bool = False,
) -> Findings:
    """Work out the answers of a result folder. The choices are those of `write_report`."""
    standing = Standing.of(out, include_poor)
    if not standing.used:
        answer = ["No number is given, because the tracks are too far off to trust."]
        notes = ["To see the numbers all the same, make the report with --include-poor."]
        return Findings(standing, [], [Section("No answer", answer, notes, quality=POOR)])
    batches = batches_of(standing.used, standing.samples, standing.neighbours)
    designs = [design_of(batch, by, unit, reference) for batch in batches]
    check_choices(designs, by, unit, reference)
    comparing = max(sum(bool(design.by) for design in designs), 1)
    designs = [at_common_times(replace(one, level=one.level / comparing)) for one in designs]
    answers = [_judged(_answer(one, designs), one, standing) for one in designs]
    return Findings(standing, designs, answers)


def _answer(design: Design, designs: Sequence[Design]) -> Section:
    batch = design.batch
    if not batch.count:
        rejected = sum(result.counts["rejected"] for result in batch.results)
        why = f"All {counted(rejected, 'detection')} were rejected, for the reasons given below."
        answer = [
            f"No tracks were found in {listed(batch.names)}.",
            why if rejected else "Nothing was detected.",
        ]
        return Section("Nothing was tracked", answer)
    section = _ANSWERS.get(batch.subject, movement.section)(design)
    title = section.title
    if sum(other.batch.subject == batch.subject for other in designs) > 1:
        shape = "masks" if batch.units.masks else "no masks"
        title += f" ({batch.units.length}, {batch.units.time}, {shape})"
    answer = section.answer or [f"There are {counted(batch.count, 'track')}."]
    return replace(section, title=title, answer=answer, notes=[*section.notes, *_caveats(design)])


def _judged(section: Section, design: Design, standing: Standing) -> Section:
    """Put beside an answer how good its sequences are, and which are missing from it."""
    qualities = {name: standing.verdicts[name].quality for name in design.batch.names}
    doubts = []
    for quality, text in (
        (POOR, "It includes poor sequences, as was asked: {}. Do not rely on it."),
        (CHECK, "It rests on sequences that should be checked first: {}."),
    ):
        if names := [name for name, own in qualities.items() if own == quality]:
            doubts.append(text.format(listed(names)))
    if standing.left_out:
        doubts.append(f"Left out, for the reasons above: {listed(standing.left_out)}.")
    if old := [name for name in standing.old if name in qualities]:
        doubts.append(f"It includes old results, from an earlier run: {listed(old)}.")
    worst = next(one for one in (POOR, CHECK, GOOD) if one in qualities.values())
    return replace(section, quality=worst, doubts=doubts)


def _caveats(design: Design) -> list[str]:
    batch, notes = design.batch, list(design.notes)
    if empty := [result.name for result in batch.results if not result.counts["tracks"]]:
        notes.append(
            f"Nothing was tracked in {listed(empty)}. That is a zero in counts, and is left out of "
            "sizes and rates."
        )
    if apart := [name for name in batch.names if name not in (*batch.measured, *empty)]:
        notes.append(
            f"{listed(apart)} differs from the rest in its units, as when a scale or a frame rate "
            "is missing. It is in the counts and shares, but in no mean that has another unit "
            "than its own. Fill in the sample sheet, and track again."
        )
    if UNGROUPED in design.groups:
        rows = design.table("objects" if design.within else "sequences")
        names = rows.filter(rows["group"] == UNGROUPED)["sequence"].unique(maintain_order=True)
        parts = "parts of " if design.within else ""
        notes.append(
            f"The sample sheet gives no {design.factor} for {parts}"
            f"{listed(names.to_list())}. What has none is shown apart, and not compared."
        )
    lacking = {
        "No scale was given, so lengths are in pixels.": batch.units.length == "px",
        "No frame rate or interval was given, so time is in frames.": batch.units.time == "frames",
    }
    return notes + list(filter(None, [" ".join(text for text, lacks in lacking.items() if lacks)]))
