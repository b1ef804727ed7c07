"""The verdict on one run, as run.json and sequence.csv hold it."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any, Self

import polars as pl

GOOD, CHECK, POOR = "good", "check", "poor"
_KEYS = ("quality", "quality_reasons", "quality_advice")


@dataclass(frozen=True)
class Verdict:
    """How far the results of one sequence can be trusted.

    Attributes:
        quality: "good": no sign of error. "check": look before use. "poor": surely far off.
        reasons: Sentences on what is amiss, worst first; empty if it is good.
        advice: What to try next; empty if it is good.
    """

    quality: str
    reasons: str = ""
    advice: str = ""

    @classmethod
    def stored(cls, record: Mapping[str, Any]) -> Self | None:
        """Return the verdict in a run.json or a row of sequence.csv, if it has one."""
        return cls(*(record.get(key) or "" for key in _KEYS)) if record.get("quality") else None

    @classmethod
    def of(cls, tables: Mapping[str, pl.DataFrame]) -> Self | None:
        """Return the verdict in the trait tables of one sequence, if they have one."""
        return cls.stored(tables["sequence"].row(0, named=True)) if "sequence" in tables else None

    def added_to(self, sequence: pl.DataFrame) -> pl.DataFrame:
        """Return the table `sequence` with the verdict's columns, after its subject."""
        texts = {key: pl.lit(text or None, pl.String) for key, text in entries(self).items()}
        return sequence.select("subject", **texts).hstack(sequence.drop("subject"))


def entries(verdict: Verdict | None) -> dict[str, str | None]:
    """Return a verdict under the names that files give its parts."""
    return dict(zip(_KEYS, astuple(verdict), strict=True)) if verdict else dict.fromkeys(_KEYS)
