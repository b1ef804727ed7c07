"""How hard each sequence is, by the four factors of Zhou and Zhang, and scores by difficulty."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.matching.costs import overlap_costs
from phenomot.matching.neighbours import touching
from phenomot.studies.cases import Case

LEVELS = ("low", "medium", "high")
_OVERLAPPING = 0.1  # IoU


def difficulty(truth: Detections) -> dict[str, float | None]:
    """Return the factors of one labelled sequence; None where it has nothing to measure.

    They are: objects per frame; the share of frames in which two overlap; the median relative
    change of area between consecutive frames; and 1 - the mean distance to the nearest neighbour,
    over the image's diagonal.
    """
    from scipy.spatial import KDTree

    truth = truth.filter(truth.usable).tracked()
    truth = truth.with_rows(truth.rows.sort("frame"))
    boxes, steps = truth.boxes, truth.clock.index(truth.frames)
    overlapping, nearest = 0, []
    for frame in np.split(boxes, np.flatnonzero(np.diff(steps)) + 1):
        if len(frame) > 1:
            everyone, centres = np.ones(len(frame), np.bool_), frame[:, :2] + frame[:, 2:] / 2
            rows, cols = touching(frame, everyone, frame, everyone, frame[:, 0].argsort())
            overlaps = 1 - overlap_costs(frame, frame, rows, cols)[rows != cols]
            overlapping += bool((overlaps > _OVERLAPPING).any())
            nearest.append(KDTree(centres).query(centres, k=2)[0][:, 1])
    order = np.lexsort((steps, truth.tracks))
    areas = boxes[order, 2:].prod(axis=1)
    onward = (np.diff(truth.tracks[order]) == 0) & (np.diff(steps[order]) == 1) & (areas[:-1] > 0)
    changes = abs(np.diff(areas))[onward] / areas[:-1][onward]
    view = truth.facts.size or (boxes[:, :2] + boxes[:, 2:]).max(axis=0, initial=1)
    apart = float(np.concatenate(nearest).mean() / np.hypot(*view)) if nearest else None
    return {
        "density": len(truth) / len(truth.clock),
        "overlap": overlapping / len(truth.clock),
        "growth": float(np.median(changes)) if len(changes) else None,
        "ambiguity": None if apart is None else 1 - apart,
    }


def rate(cases: Sequence[Case]) -> pl.DataFrame:
    """Return each sequence's value of each factor, and the third of all values that it is in."""
    rows = [(c.name, *pair) for c in cases for pair in difficulty(c.truth).items()]
    schema = {"sequence": pl.String, "factor": pl.String, "value": pl.Float64}
    value = pl.col("value")
    low, high = (value > value.quantile(q, "linear").over("factor") for q in (1 / 3, 2 / 3))
    level = (low.cast(pl.Int64) + high).replace_strict(dict(enumerate(LEVELS)))
    table = pl.DataFrame(rows, schema, orient="row").drop_nulls()
    return table.with_columns(stratum=level.cast(pl.Enum(LEVELS)))


def by_stratum(scores: pl.DataFrame, rated: pl.DataFrame) -> pl.DataFrame:
    """Return each method's total switches, and mean scores, in each stratum that it ran all of."""
    means = pl.col("HOTA", "AssA", "IDF1", "fragmentation", "purity").mean()
    return (
        scores.join(rated, "sequence", maintain_order="left")
        .group_by("factor", "stratum", "method", maintain_order=True)
        .agg(pl.len().alias("sequences"), pl.col("IDSW").sum(), means)
        .filter(pl.col("sequences") == pl.col("sequences").max().over("factor", "stratum"))
        .sort("factor", "stratum", maintain_order=True)
    )
