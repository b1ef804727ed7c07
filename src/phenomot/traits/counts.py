"""Counts with their intervals, and their correction by a ratio estimator.

A count is too high when a track is false or one object was broken in two, and too low when a real
track was rejected or two objects were joined. Each kind leaves a sign in the tracks. The signs are
summed to an expected surplus and an expected shortfall, and the interval reaches past both.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.table import CONFIDENCE, REALNESS, SEQUEL
from phenomot.errors import InputError, PhenomotWarning, first_few
from phenomot.traits.builder import TableBuilder
from phenomot.traits.schema import Units, to_table
from phenomot.traits.trajectories import Trajectories

_LEVEL, _Z = 0.9, 1.645  # of the intervals, and its normal quantile
# Tracks too many, and too few, for each false track, rejected real track, wrong link, break in mid
# view and sequel. They were chosen on simulated rows and the grape suites;
# `python -m benchmarks traits counts` checks them.
_SURPLUS = (0.5, 0.0, 0.1, 0.05, 1.0)
_SHORTFALL = (0.0, 0.4, 0.05, 0.1, 0.0)
_SPREAD = 0.5  # errors within one sequence share their causes, so they do not average out
_INDEPENDENT_VOTES = 10  # the most that a track's sightings are worth: a detector repeats itself


def add_counts(
    rows: Trajectories, out: TableBuilder, classes: str | Sequence[str] | None, with_interval: bool
) -> Bools:
    """Add each track's class and the counts. Return which of the (K,) tracks count."""
    labels = rows.column("class")
    votes = _class_votes(rows, labels)
    out.objects |= {"class": votes["label"], "class_share": votes["share"]}
    found = sorted(votes["label"].drop_nulls().unique())
    chosen = None if classes is None else _chosen(rows, classes, labels)
    evidence = CountEvidence.of(rows, votes) if with_interval else None

    def count(names: list[str] | None) -> tuple[Bools, dict[str, int | None]]:
        members = _among(votes["label"], names)
        low, high = evidence.interval(names) if evidence else (None, None)
        return members, {"count": int(members.sum()), "count_low": low, "count_high": high}

    counted, totals = count(chosen)
    out.sequence |= totals
    if chosen is not None:
        out.objects["counted"] = counted
    if labels is not None:
        names = sorted({*found, *(chosen or ())})
        each = pl.DataFrame([count([name])[1] for name in names], dict.fromkeys(totals, pl.Int64))
        out.others["classes"] = {
            "class": names,
            "count": each["count"],
            "share": each["count"].to_numpy() / len(rows.ids),
            "count_low": each["count_low"],
            "count_high": each["count_high"],
            "counted": [chosen is None or name in chosen for name in names],
        }
    in_count = counted[rows.by_track.labels]
    out.timeline["visible_count"] = out.by_frame.sum(rows.observed & in_count)
    arrivals = out.by_frame.sum(rows.starts & in_count).reshape(-1, max(len(rows.times), 1))
    out.timeline["cumulative_count"] = arrivals.cumsum(axis=1).ravel()
    return counted


def vote(rows: Trajectories, labels: pl.Series, weights: Floats) -> pl.DataFrame:
    """Return each track's heaviest `label`, its `share`, and the `runner_up`.

    A tie goes to the first by name.
    """
    ballots = pl.DataFrame({"k": rows.by_track.labels, "label": labels, "weight": weights})
    won = (
        ballots.lazy()
        .filter(pl.col("label").is_not_null())
        .group_by("k", "label")
        .sum()
        .sort("k", "weight", "label", descending=[False, True, False])
        .group_by("k")
        .agg(
            pl.first("label"),
            share=pl.first("weight") / pl.sum("weight"),
            runner_up=pl.col("label").slice(1, 1).first(),
        )
    )
    every = pl.LazyFrame({"k": np.arange(len(rows.ids))})
    return every.join(won, "k", "left", maintain_order="left").collect()


def _class_votes(rows: Trajectories, labels: pl.Series | None) -> pl.DataFrame:
    """Vote on each track's class. A large, sure sighting shows it better than a glimpse."""
    if labels is None:
        schema = {"label": pl.String, "share": pl.Float64, "runner_up": pl.String}
        return pl.DataFrame(schema=schema).clear(len(rows.ids))
    scores = np.nan_to_num(rows.table.scores[rows.source], nan=1.0).clip(1e-3)
    area = np.maximum(rows.boxes[:, 2] * rows.boxes[:, 3], 1)
    return vote(rows, labels, scores * area * (rows.observed + 1e-9))


def _chosen(
    rows: Trajectories, classes: str | Sequence[str], labels: pl.Series | None
) -> list[str]:
    """Return the classes that count as the tracks spell them, or else as they were given."""
    given = [
        str(one).strip() for one in (classes.split(",") if isinstance(classes, str) else classes)
    ]
    name = rows.table.facts.name or "The table"
    if not any(given):
        raise InputError("No class is named to be counted. Name some, as in red,green.")
    if labels is None and len(rows):
        raise InputError(f"{name}: the tracks have no classes. Leave --classes out.")
    known = [] if labels is None else sorted(labels.drop_nulls().unique())
    spelt = {one: [k for k in known if k.casefold() == one.casefold()] for one in given if one}
    if known and (absent := [one for one, alike in spelt.items() if not alike]):
        message = (
            f"{name}: nothing has the class {first_few(absent)}, so its count is 0. "
            f"Check the spelling against {first_few(known)}."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    return [spelling for one, alike in spelt.items() for spelling in alike or [one]]


def _among(labels: pl.Series, names: list[str] | None) -> Bools:
    if names is None:
        return np.ones(len(labels), np.bool_)
    return labels.is_in(names).fill_null(False).to_numpy()


@dataclass(frozen=True, eq=False)
class CountEvidence:
    """What hints at a wrong count, for each of K tracks.

    Attributes:
        votes: From `vote`.
        unreal: The chance that it is false.
        links: The summed chance that its links are wrong.
        starts, ends: Whether it starts, or ends, in mid view.
        sequel: The chance that it continues a track that had ended.
        mislabelled: The chance that its vote went to the wrong class.
        rejected: The `class` and the chance of being real of each rejected track.
    """

    rows: Trajectories
    votes: pl.DataFrame
    unreal: Floats
    links: Floats
    starts: Bools
    ends: Bools
    sequel: Floats
    mislabelled: Floats
    rejected: pl.DataFrame

    @classmethod
    def of(cls, rows: Trajectories, votes: pl.DataFrame) -> "CountEvidence | None":
        """Gather the evidence; None if the tracker said nothing of its doubts."""
        if rows.column(REALNESS) is None:
            return None

        def values(name: str) -> Floats:
            given = rows.column(name)
            return np.full(len(rows), np.nan) if given is None else given.to_numpy()

        share = votes["share"].to_numpy()
        sightings = np.minimum(rows.by_track.sum(rows.observed), _INDEPENDENT_VOTES)
        lead = np.maximum(share - 0.5, 0) / np.sqrt(share * (1 - share) / sightings)
        # Rejected rows have no identity, but those of one track share its chance of being real.
        rejected = rows.table.rows.filter(pl.col("track").is_null())
        return cls(
            rows,
            votes,
            unreal=np.nan_to_num(1 - values(REALNESS)[rows.first]),
            links=rows.by_track.sum(1 - values(CONFIDENCE)),
            starts=_in_mid_view(rows, rows.first, np.minimum(rows.first + 1, rows.last)),
            ends=_in_mid_view(rows, rows.last, np.maximum(rows.last - 1, rows.first)),
            sequel=np.nan_to_num(values(SEQUEL)[rows.first]),
            mislabelled=np.nan_to_num(1 / (1 + np.exp(1.7 * lead))),  # nearly the normal tail
            rejected=rejected.select("class", REALNESS).unique(REALNESS, keep="first"),
        )

    def interval(self, classes: list[str] | None) -> tuple[int, int]:
        """Return the ends of a 90% interval for the count of some classes, or of everything."""
        own, second = (_among(self.votes[key], classes) for key in ("label", "runner_up"))
        missed = self.rejected[REALNESS].to_numpy()[_among(self.rejected["class"], classes)]
        signs = (
            self.unreal[own].sum(),
            np.nansum(missed),
            self.links[own].sum(),
            min(self.starts[own].sum(), self.ends[own].sum()),
            self.sequel[own].sum(),
        )
        swapped = self.mislabelled[own & ~second].sum(), self.mislabelled[second & ~own].sum()
        expected = np.dot([_SURPLUS, _SHORTFALL], signs) + swapped
        below, above = expected + _Z * np.sqrt(expected + (_SPREAD * expected) ** 2)
        # Objects that are in view together cannot be parts of one.
        seen = self.rows.observed & own[self.rows.by_track.labels]
        together = np.bincount(self.rows.index[seen], minlength=1).max() - signs[0] - swapped[0]
        count = int(own.sum())
        return min(int(max(count - int(below), together, 0)), count), count + int(above)


def _in_mid_view(rows: Trajectories, ends: Ints, inner: Ints) -> Bools:
    """Return at which track ends the object would still be in view one frame further out."""
    corner, size, index = rows.boxes[ends, :2], rows.boxes[ends, 2:], rows.index[ends]
    frames = np.maximum(np.abs(index - rows.index[inner]), 1)[:, None]
    beyond = corner + (corner - rows.boxes[inner, :2]) / frames
    view = rows.table.facts.size or (rows.boxes[:, :2] + rows.boxes[:, 2:]).max(axis=0)
    inside = ((beyond > 0) & (beyond + size < view)).all(axis=1) & ~rows.truncated[ends]
    return np.asarray(inside & (index > 0) & (index < len(rows.times) - 1))


def correct_counts(sequences: pl.DataFrame) -> pl.DataFrame:
    """Add corrected counts to a table with `count` and, in some rows, `hand_count`.

    A row that was counted by hand keeps that count. One whose `quality` is poor is not corrected,
    and has no part in the factor.
    """
    count, hand = _counts_of(sequences)
    ratio, by_hand = _Ratio(count, hand), hand >= 0
    estimate = np.where(by_hand, hand, ratio.factor * count)
    reach = np.where(by_hand, 0, ratio.reach(count))
    corrected = {
        "correction_factor": np.full(len(count), ratio.factor),
        "corrected_count": estimate,
        "corrected_count_low": np.maximum(estimate - reach, 0),
        "corrected_count_high": estimate + reach,
    }
    return sequences.with_columns(to_table(corrected, Units("px", "frames", masks=False)))


def corrected_total(rows: pl.DataFrame, every: pl.DataFrame) -> tuple[float, float]:
    """Return the corrected count of some rows together, and half the width of its 90% interval.

    `every` has all the rows of the experiment. The rows share one factor, and so its error.
    The width is NaN if too few were counted by hand to tell.
    """
    count, hand = _counts_of(rows)
    ratio, rest = _Ratio(*_counts_of(every)), count[~(hand >= 0) & (count >= 0)]
    if not len(rest):
        return float(np.nansum(hand)), 0.0
    total = np.nansum(hand) + ratio.factor * rest.sum()
    return float(total), float(ratio.reach(rest.sum(keepdims=True))[0])


def _counts_of(sequences: pl.DataFrame) -> tuple[Floats, Floats]:
    """Return the (S,) counts by camera and by hand; NaN where there is none to go by."""
    usable = pl.col("quality").ne_missing("poor") if "quality" in sequences else pl.lit(True)
    hand = pl.col("hand_count") if "hand_count" in sequences else pl.lit(None).alias("hand_count")
    count, by_hand = sequences.select(pl.when(usable).then("count"), hand).cast(pl.Float64)
    return count.to_numpy(), by_hand.to_numpy()


class _Ratio:
    """Cochran's ratio estimator: the fruit on the plants for each one that the camera counted.

    Hidden fruit is taken to be a steady share of each row's, with a variance that grows in step
    with the count. The factor is then the ratio of the sums.
    """

    def __init__(self, count: Floats, hand: Floats) -> None:
        both = (count >= 0) & (hand >= 0)
        self._seen, self._true = count[both], hand[both]
        self.factor = self._true.sum() / self._seen.sum() if self._seen.sum() > 0 else np.nan

    def reach(self, count: Floats) -> Floats:
        """Return half the width of the prediction interval for each of some counts."""
        from scipy.special import stdtrit

        seen, freedom = self._seen, len(self._seen) - 1
        if freedom < 1 or not seen.sum():
            return np.full(len(count), np.nan)
        variance = ((self._true - self.factor * seen) ** 2 / np.maximum(seen, 1)).sum() / freedom
        spread = np.sqrt(variance * (np.maximum(count, 1) + count**2 / seen.sum()))
        return np.asarray(stdtrit(freedom, (1 + _LEVEL) / 2) * spread)
