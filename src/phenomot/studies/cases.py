"""The labelled sequences that methods are compared on."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import polars as pl

from phenomot import formats
from phenomot.data import Detections, Hints
from phenomot.data.table import COLUMNS, EMBEDDING, MASK
from phenomot.errors import InputError
from phenomot.metrics.protocol import IGNORED


@dataclass(frozen=True)
class Case:
    """One sequence with its answers.

    Attributes:
        suite: The kind of scene. Scores are pooled over a suite's sequences.
        detections: What the trackers get.
        hints: What pixels add to that.
        from_truth: Whether `detections` are the true shapes, so that only linking is tested.
        plain: The same for the presets, if `detections` have embeddings fitted for `auto`.
            The thresholds of the papers are meant for an embedder's own.
    """

    name: str
    suite: str
    detections: Detections
    truth: Detections
    hints: Hints | None = None
    from_truth: bool = False
    plain: "Case | None" = None

    @classmethod
    def of(
        cls, truth: Detections, detections: Detections | None = None, suite: str = "all"
    ) -> Self:
        """Make a case. Without `detections`, trackers get the true shapes with no identities."""
        name = truth.facts.name or "sequence"
        if detections is not None:
            return cls(name, suite, detections, truth)
        rows = truth.tracked().filter(~IGNORED).rows.sort("frame", "x", "y")
        rows = rows.select(*COLUMNS, *(name for name in (MASK, EMBEDDING) if name in rows.columns))
        blank = [pl.lit(None, COLUMNS[c]).alias(c) for c in ("track", "score", "class", "status")]
        return cls(name, suite, truth.with_rows(rows.with_columns(blank)), truth, from_truth=True)


def load_cases(*paths: str | os.PathLike[str], **reading: Any) -> list[Case]:
    """Read each labelled sequence under some paths, with the detections that lie beside it.

    A sequence's suite is the folder that holds it. `reading` is as for `phenomot.read`.
    """
    cases: list[Case] = []
    for path in map(Path, paths):
        answers = formats.find(path, truth=True, **reading)
        if not answers:
            raise InputError(
                f"{path}: holds no true tracks. Give a file of them, or folders with gt/gt.txt "
                "or with images/ and labels/."
            )
        inputs = formats.find(path, **reading)
        for answer in answers:
            truth = answer.read()
            if not truth.track_count:
                raise InputError(f"{answer.path}: no row has an identity. Give labelled tracks.")
            partner = _partner(answer, inputs)
            suite = answer.home.resolve().parent.name
            case = Case.of(truth, partner.read() if partner else None, suite)
            taken = {each.name for each in cases}
            name = f"{suite}-{case.name}" if case.name in taken else case.name
            if name in taken:
                raise InputError(f"{answer.path}: the name {name} is taken. Give each one once.")
            cases.append(replace(case, name=name))
    return cases


def _partner(answer: formats.Source, inputs: list[formats.Source]) -> formats.Source | None:
    """Find the detections in the same sequence folder, or clip.txt beside clip_gt.txt."""
    for source in inputs:
        if source.path != answer.path and source.part == answer.part:
            beside = source.path.parent == answer.path.parent
            named = answer.path.stem.rpartition("_")[0] == source.path.stem
            if source.home == answer.home or (beside and named):
                return source
    return None


def with_pixels(
    cases: list[Case],
    embedder: Path | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Case]:
    """Return the cases with what their frames add, for those that have frames."""
    from phenomot import vision

    looked = []
    for case in cases:
        with TemporaryDirectory() as cache:  # so that the second look costs little
            fitted, plain = (
                vision.look(case.detections, embedder=embedder, cache=cache, condensed=condensed)
                for condensed in (True, False)
            )
        for_presets = replace(case, detections=plain.found, hints=plain.hints)
        looked.append(replace(case, detections=fitted.found, hints=fitted.hints, plain=for_presets))
        progress(len(looked), len(cases))
    return looked
