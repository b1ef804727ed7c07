"""Which groups a batch compares, and what counts as a replicate."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from phenomot.data.order import natural_sorted
from phenomot.errors import InputError
from phenomot.report.batches import Batch
from phenomot.traits import GROWING
from phenomot.traits.groups import LEVEL, WEIGHT

#: The group of whatever the sample sheet leaves out.
UNGROUPED = "(not in the sheet)"
_FACTORS = re.compile("genotype|accession|cultivar|variety|strain|line|treatment|condition|group")
_NOT_FACTORS = re.compile(
    r"(rep(licate)?|block|tray|pot|plant|arena|well|note|comment|id|date)s?\b"
)
_CONTROLS = re.compile(r"\b(wt|wild[ _-]?type|control|ctrl|mock|untreated|col-?0)\b", re.IGNORECASE)
_FOLLOWED = {"zones": "objects", "zone_bins": "bins"}  # the tables that say for how long
_NOUNS = {
    "leaves": "plant",
    "plants": "plant",
    "fruit": "row",
    "animals": "recording",
    "general": "sequence",
}


@dataclass(frozen=True, eq=False)
class Design:
    """The layout of an experiment.

    Attributes:
        by: The sample sheet's columns that make the groups.
        groups: Their names, the reference first. One empty name if there are none.
        noun: What one replicate is called.
        within: Whether one sequence holds several groups.
        notes: What the reader must know of this layout.
        common: Tables that take the place of the batch's in comparisons: see `common_times`.
        level: Its share of the chance that a report claims a false difference.
    """

    batch: Batch
    by: list[str]
    groups: list[str]
    noun: str
    within: bool
    notes: list[str]
    _unit: str
    common: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    level: float = 1 - LEVEL

    @property
    def factor(self) -> str:
        """The columns that make the groups, in words."""
        return " and ".join(self.by)

    def table(self, name: str) -> pl.DataFrame:
        """Return one of the batch's tables, with each row's `group` and replicate, `unit`.

        A row about a moving individual has for its `weight` the time that it was followed.
        """
        return self._grouped(name, self.batch.tables[name])

    def compared(self, name: str) -> pl.DataFrame:
        """As `table`, over the time that all replicates share."""
        if name not in self.common:
            return self.table(name)
        lacking = self.batch.tables[name].clear()  # the traits that have no value in that time
        return self._grouped(name, pl.concat([lacking, self.common[name]], how="diagonal_relaxed"))

    def _grouped(self, name: str, table: pl.DataFrame) -> pl.DataFrame:
        if (source := _FOLLOWED.get(name)) and self.batch.has(source, "followed"):
            keys = [key for key in ("sequence", "track", "bin_start") if key in table]
            followed = self.batch.tables[source].select(*keys, "followed")
            table = table.join(followed, keys, "left", maintain_order="left")
        if "followed" in table:
            table = table.with_columns(pl.col("followed").alias(WEIGHT))
        sequence = pl.col("sequence")
        unit = pl.coalesce(self._unit, sequence) if self._unit in table else sequence
        if self._unit in ("plant", "arena"):
            unit = sequence + "/" + unit
        return table.with_columns(group=_group(self.batch, self.by), unit=unit)


def check_choices(
    designs: Sequence[Design], by: Sequence[str], unit: str | None, reference: str | None
) -> None:
    """Refuse a column or a group that the results do not have."""
    facts = list(dict.fromkeys(name for one in designs for name in one.batch.facts))
    groups = list(dict.fromkeys(name for one in designs for name in one.groups if name))
    asked = [("--by", name, facts) for name in by]
    asked += [("--unit", unit, ["plant", "arena", "sequence", *facts])] if unit else []
    asked += [("--reference", reference, groups)] if reference else []
    for flag, name, choices in asked:
        if _named(name, choices) is None:
            remedy = f"Choose from: {', '.join(choices)}"
            remedy = remedy if choices else "Groups come from `phenomot track --samples FILE`"
            raise InputError(f"{flag} '{name}' is not in these results. {remedy}.")


def design_of(
    batch: Batch, by: Sequence[str] = (), unit: str | None = None, reference: str | None = None
) -> Design:
    """Work out the layout. What is not given is taken from the sample sheet."""
    home, title = batch.home, "plants" if batch.subject in GROWING else "sequences"
    members = batch.tables["objects" if home == "arena" else title]
    members = members.unique(["sequence", home] if home else "sequence", maintain_order=True)
    chosen = [name for one in by if (name := _named(one, list(batch.facts)))]
    chosen = [name for name in chosen if members[batch.facts[name]].count()]
    chosen = chosen if by else _factors(batch, members)
    chosen = chosen if members.select(_group(batch, chosen)).n_unique() > 1 else []
    members = members.with_columns(group=_group(batch, chosen))
    groups = natural_sorted(members["group"].unique()) or [""]
    first = _named(reference or "", groups) or max(groups, key=lambda g: len(_CONTROLS.findall(g)))
    groups.sort(key=lambda name: (name == UNGROUPED, name != first))

    within = len(members.unique(["sequence", "group"])) > members["sequence"].n_unique()
    shared = len(members) > members["sequence"].n_unique()
    named = members.filter(pl.col("group") != UNGROUPED)
    lone = 1 in named.group_by("group").agg(pl.col("sequence").n_unique())["sequence"]
    notes, whole = [], "tray" if shared and home == "plant" else _NOUNS[batch.subject]
    if unit and unit.casefold() != home and (fact := _named(unit, list(batch.facts))):
        column, noun = batch.facts[fact], fact
    elif home and shared and ((unit or "").casefold() == home or (not unit and (within or lone))):
        column, noun = home, home
        if len(groups) > 1 and not within:
            notes.append(
                f"The intervals are over {home}s that share a {whole}, so a difference between "
                f"groups may be one between their {whole}s."
            )
    else:
        column, noun = "sequence", whole
    return Design(batch, chosen, groups, noun, within, notes, column)


def _named(name: str, choices: Sequence[str]) -> str | None:
    alike = (one for one in choices if one.casefold() == name.strip().casefold())
    return name if name in choices else next(alike, None)


def _factors(batch: Batch, members: pl.DataFrame) -> list[str]:
    """Cross the columns that sound like factors, or else take the first with repeated values."""
    levels = {name: members[key].drop_nulls().n_unique() for name, key in batch.facts.items()}
    varied = [name for name, count in levels.items() if count > 1]
    repeated = [
        name
        for name in varied
        if levels[name] <= len(members) / 2 and not _NOT_FACTORS.match(name.casefold())
    ]
    return [name for name in varied if _FACTORS.fullmatch(name.casefold())] or repeated[:1]


def _group(batch: Batch, by: Sequence[str]) -> pl.Expr:
    if not by:
        return pl.lit("")
    return pl.concat_str([batch.facts[name] for name in by], separator=" / ").fill_null(UNGROUPED)
