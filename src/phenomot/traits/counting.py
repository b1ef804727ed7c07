"""How far the number of tracks may be from the number of objects.

A count is too high when a track is false or one object was broken in two, and too low when a real
track was rejected or two objects were joined. Each kind leaves a sign in the tracks. The signs are
summed to an expected surplus and an expected shortfall, and the interval reaches past both.
"""

from dataclasses import astuple, dataclass

import numpy as np
import polars as pl

from phenomot.data.arrays import Floats, Ints
from phenomot.data.table import REALNESS, SEQUEL
from phenomot.traits.sightings import Sightings

_Z = 1.645  # nine runs in ten
# Tracks too many, and too few, for each unit of the signs in the order of `Signs`. They were chosen
# on simulated rows and the grape suites; `python -m benchmarks traits counts` checks them.
_SURPLUS = (0.5, 0.0, 0.1, 0.05, 1.0)
_SHORTFALL = (0.0, 0.4, 0.05, 0.1, 0.0)
_SPREAD = 0.5  # errors within one sequence share their causes, so they do not average out


@dataclass(frozen=True)
class Signs:
    """What hints at a wrong count.

    Attributes:
        unreal: The summed chance that tracks are false.
        rejected: The summed chance that rejected tracks are real.
        links: The summed chance that links are wrong.
        breaks: Tracks that end in mid view, as far as others start there.
        sequels: The summed chance that tracks continue one that had ended.
    """

    unreal: float
    rejected: float
    links: float
    breaks: int
    sequels: float


def count_interval(rows: Sightings, confidence: Floats) -> tuple[int | None, int | None]:
    """Return the ends of a 90% interval; None if the tracker said nothing of its doubts."""
    if (signs := signs_of(rows, confidence)) is None:
        return None, None
    expected = np.dot([_SURPLUS, _SHORTFALL], astuple(signs))
    below, above = expected + _Z * np.sqrt(expected + (_SPREAD * expected) ** 2)
    # Objects that are in view together cannot be parts of one.
    together = np.bincount(rows.index[rows.seen], minlength=1).max() - signs.unreal
    count = len(rows.ids)
    return min(int(max(count - int(below), together, 0)), count), count + int(above)


def signs_of(rows: Sightings, confidence: Floats) -> Signs | None:
    """Gather the signs. `confidence` is that of the link into each row, NaN for none."""
    if (real := rows.column(REALNESS)) is None:
        return None
    # Rejected rows have no identity, but those of one track share its chance of being real.
    rejected = rows.table.rows.select(pl.col(REALNESS).filter(pl.col("track").is_null()).unique())
    starts = _in_mid_view(rows, rows.first, np.minimum(rows.first + 1, rows.last))
    ends = _in_mid_view(rows, rows.last, np.maximum(rows.last - 1, rows.first))
    sequel = rows.column(SEQUEL)
    return Signs(
        unreal=float(np.nansum(1 - real.to_numpy()[rows.first])),
        rejected=float(np.nansum(rejected.to_numpy())),
        links=float(np.nansum(1 - confidence)),
        breaks=min(starts, ends),
        sequels=0.0 if sequel is None else float(np.nansum(sequel.to_numpy()[rows.first])),
    )


def _in_mid_view(rows: Sightings, ends: Ints, inner: Ints) -> int:
    """Count the track ends at which the object would still be in view one frame further out."""
    if not len(ends):
        return 0
    corner, size = rows.boxes[ends, :2], rows.boxes[ends, 2:]
    frames = np.maximum(np.abs(rows.index[ends] - rows.index[inner]), 1)[:, None]
    beyond = corner + (corner - rows.boxes[inner, :2]) / frames
    view = rows.table.facts.size or (rows.boxes[:, :2] + rows.boxes[:, 2:]).max(axis=0)
    inside = ((beyond > 0) & (beyond + size < view)).all(axis=1) & ~rows.cut[ends]
    return int(np.sum(inside & (rows.index[ends] > 0) & (rows.index[ends] < len(rows.times) - 1)))
