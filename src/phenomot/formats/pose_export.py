"""What the writers of poses share: each track's keypoints and name, by the frames of its video."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from phenomot.data import Detections, keypoints
from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.formats import export, limits
from phenomot.formats.plain_text import unused_name
from phenomot.formats.sightings import INDIVIDUAL


@dataclass(frozen=True, eq=False)
class Poses:
    """The N sightings of a sequence, in frame order.

    Attributes:
        frames: (N,) places in the video, from 0; `length` is one more than its last.
        animals: (N,) positions in `names`.
        values: (N, K, 3) x, y and likelihood of `parts`.
    """

    names: list[str]
    parts: list[str]
    length: int
    frames: Ints
    animals: Ints
    values: Floats32
    scores: Floats

    def dense(self, where: object) -> Floats32:
        """Return (T, A, K, 3) values for every frame and animal; NaN where one was not seen."""
        shape = (self.length, len(self.names), len(self.parts), 3)
        remedy = "Choose --to sleap, which holds only what was seen."
        limits.check(where, 8 * int(np.prod(shape)), limits.FILE_BYTES, "bytes", remedy)
        values = np.full(shape, np.nan, np.float32)
        values[self.frames, self.animals] = self.values
        return values


def poses_of(table: Detections, format: str, *, only_seen: bool) -> Poses:
    """Return the poses of a table. Without keypoints, each object is one part: its centre.

    `only_seen` blanks the unlikely parts, for a format in which whatever has a place was seen.
    """
    table = export.identified(table, format).filter(pl.col("status").ne_missing("filled"))
    if keypoints.KEYPOINTS in table.rows.columns:
        parts, values = keypoints.from_column(table.rows[keypoints.KEYPOINTS])
        if only_seen:
            values[np.isnan(keypoints.seen(values, table.setup.least_likelihood)), :2] = np.nan
    else:
        parts = ["centre"]
        values = np.column_stack([table.centres, np.ones(len(table))]).astype(np.float32)[:, None]
    values[..., 2][np.isnan(values[..., 2]) & np.isfinite(values[..., 0])] = 1
    numbers, first, animals = np.unique(table.tracks, return_index=True, return_inverse=True)
    given = table.rows.get_column(INDIVIDUAL, default=None)
    names: list[str] = []
    # A track keeps the name with which it began, whatever later rows were called before mending.
    for number, row in zip(numbers.tolist(), first.tolist(), strict=True):
        name = None if given is None else given[row]
        names.append(unused_name(f"track_{number}" if name in (None, *names) else str(name), names))
    places = export.positions(table.clock)
    length = int(places.max(initial=-1)) + 1
    frames = places[table.clock.index(table.frames)]
    return Poses(names, parts, length, frames, animals, values, table.scores)
