"""Why a method behaves as it does: identities over time, and what its cost is made of."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.studies.cases import Case
from phenomot.tracking import live
from phenomot.tracking.live.loop import Hook
from phenomot.tracking.live.presets.leaf import TERMS, Biology
from phenomot.tracking.live.presets.registry import build
from phenomot.tracking.live.state import LoopState


def identities(tracks: Detections) -> pl.DataFrame:
    """Return for each frame the identities `active` in it, and the `cumulative` count."""
    tracks = tracks.tracked()
    frames = tracks.clock.frames
    steps = tracks.clock.index(tracks.frames)
    firsts = tracks.rows.group_by("track").agg(pl.col("frame").min())["frame"].to_numpy()
    active = np.bincount(steps, minlength=len(frames))
    cumulative = np.searchsorted(np.sort(firsts), frames, "right")
    return pl.DataFrame({"frame": frames, "active": active, "cumulative": cumulative})


class _CostShares(Hook):
    """Adds up the weights, and the shares of the cost, over the matches that are made."""

    def __init__(self, cue: Biology) -> None:
        self.cue, self.matches, self.priced = cue, 0, 0
        self.weights, self.shares = np.zeros(len(TERMS)), np.zeros(len(TERMS))

    def after_matching(self, state: LoopState) -> None:
        rows = np.flatnonzero((state.tracks["match"] >= 0) & (state.tracks["hits"] > 0))
        if len(rows):
            terms, weights, _ = self.cue.terms(state, rows, state.tracks["match"][rows])
            costs = terms * weights
            costs = costs[costs.sum(axis=1) > 0]
            self.matches, self.priced = self.matches + len(rows), self.priced + len(costs)
            self.weights += np.broadcast_to(weights, terms.shape).sum(axis=0)
            self.shares += (costs / costs.sum(axis=1, keepdims=True)).sum(axis=0)


def cost_shares(case: Case, method: str, parameters: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return each term's mean weight, and its mean share of a match's cost in percent.

    The list is empty for a method whose cost is not a weighted sum.
    """
    cue = build(method, parameters).stages[0].cue
    if not isinstance(cue, Biology):
        return []
    totals, case = _CostShares(cue), case.plain or case
    live.track(case.detections, method, parameters, hints=case.hints, hooks=[totals])
    return [
        {"term": term, "weight": weight / totals.matches, "share": 100 * share / totals.priced}
        for term, weight, share in zip(TERMS, totals.weights, totals.shares, strict=True)
        if totals.priced
    ]
