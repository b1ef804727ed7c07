"""Cannot-link constraints from how a rosette grows, for tracks that have changed leaves.

A new leaf that grows over an old one takes its place, and for a photo or two its size. Only the
whole track shows it: a leaf that has stopped growing does not start again, nor does it move in
towards the heart, or swing round it.
"""

import numpy as np
import polars as pl

from phenomot.data import Detections, masks
from phenomot.data.arrays import Bools, Floats, Ints, Points
from phenomot.data.table import MASK
from phenomot.vision.detectors.clumps import clumps_of, heart_of
from phenomot.vision.known import Known

#: A leaf has stopped when it gains less than the first factor while its plant gains the second.
_STILL, _MEANWHILE = 1.25, 1.8
#: It grows again when it outdoes its largest area by the first, before its plant gains the second.
_REGROWN, _SOON = 1.7, 2.2
_FEWEST_STILL = 3  # sightings, as a plant seems to grow when a missed leaf is found
_INWARDS = 0.6  # the share of its distance from the heart that a leaf keeps at least
_SWING = np.radians(45)  # beyond the turn of the whole plant
_SLIP = 0.15  # by which the heart may be misplaced, in plant radii
_FEWEST_LEAVES = 3  # with fewer, the heart cannot be told
_RIM = np.exp(2j * np.pi * np.arange(16) / 16)


def handovers(tracks: Detections) -> Ints:
    """Return (P, 2) pairs of rows, earlier first, that share a track and cannot be one leaf."""
    seen = np.flatnonzero((tracks.rows["status"] == "observed").to_numpy())
    if not len(seen):
        return np.zeros((0, 2), np.int64)
    leaves = tracks.filter(np.isin(np.arange(len(tracks)), seen))
    areas = _areas(leaves)
    plants, arms, radii = _rosettes(leaves, areas)
    order = np.lexsort((leaves.frames, leaves.tracks))
    follows = np.diff(leaves.tracks[order]) == 0
    earlier, later = order[:-1][follows], order[1:][follows]
    totals = np.bincount(plants, areas).astype(np.float64)[plants]
    leaps = _leaps(arms, radii, plants, earlier, later)
    pairs = np.column_stack([earlier[leaps], later[leaps]]).tolist()
    for rows in np.split(order, np.flatnonzero(~follows) + 1):
        while (cut := _regrowth(areas[rows], totals[rows])) is not None:
            pairs.append([rows[cut - 1], rows[cut]])
            rows = rows[cut:]
    return seen[np.reshape(pairs, (-1, 2)).astype(np.int64)]


def _areas(leaves: Detections) -> Floats:
    if leaves.geometry == "masks" and not leaves.rows[MASK].has_nulls():
        return masks.areas(leaves.rows[MASK].to_list()).astype(np.float64)
    return np.asarray(leaves.boxes[:, 2:].prod(axis=1))


def _rosettes(leaves: Detections, areas: Floats) -> tuple[Ints, Points, Floats]:
    """Return each leaf's rosette, which is new in each frame, its way from the heart, and its size.

    The way is NaN where the heart cannot be told.
    """
    known, boxes = Known(leaves), leaves.boxes
    middles = (boxes[:, :2] + boxes[:, 2:] / 2) @ np.array([1, 1j])
    rims = middles[:, None] + (boxes[:, 2:3] * _RIM.real + 1j * boxes[:, 3:] * _RIM.imag) / 2
    named = leaves.own_column("plant")
    names = None if named is None else named.rank("dense").fill_null(0).to_numpy()
    plants, arms, count = np.zeros(len(leaves), np.int64), np.full(len(leaves), np.nan + 0j), 0
    for rows in map(known.rows, range(len(leaves.clock))):
        if len(rows):
            groups = clumps_of(boxes[rows]) if names is None else names[rows]
            for group in np.unique(groups):
                plants[own := rows[groups == group]], count = count, count + 1
                if len(own) >= _FEWEST_LEAVES:
                    arms[own] = middles[own] - heart_of(list(rims[own]))
    radii = np.sqrt(np.bincount(plants, areas * np.abs(arms) ** 2) / np.bincount(plants, areas))
    return plants, arms, radii[plants]


def _leaps(arms: Points, radii: Floats, plants: Ints, earlier: Ints, later: Ints) -> Bools:
    """Return which links take a leaf inwards or round the heart, however the heart may slip."""
    before, after = np.abs(arms[earlier]), np.abs(arms[later])
    slip = _SLIP * radii[later]
    inwards = after + slip < _INWARDS * before
    # The pot may have been turned, by the median of its leaves' turns about their mean.
    turns = np.nan_to_num(arms[later] * arms[earlier].conj())
    step = np.unique(plants[earlier] * len(plants) + plants[later], return_inverse=True)[1]
    mean = np.bincount(step, turns.real) + 1j * np.bincount(step, turns.imag)
    angles = pl.DataFrame({"step": step, "angle": np.angle(turns * mean[step].conj())})
    swing = angles.select(pl.col("angle") - pl.col("angle").median().over("step"))["angle"].abs()
    allowed = _SWING + 2 * slip / np.maximum(np.minimum(before, after), 1e-6)
    return np.asarray(
        inwards | ((np.bincount(step)[step] >= _FEWEST_LEAVES) & (swing.to_numpy() > allowed))
    )


def _regrowth(areas: Floats, totals: Floats) -> int | None:
    """Return the first sighting of another leaf in a track, given its areas and its plant's."""
    if len(areas) <= _FEWEST_STILL:
        return None
    # A size counts once two sightings in a row had it, as one may be two leaves merged.
    held = np.minimum(areas[:-1], areas[1:])
    peaks = np.maximum.accumulate(np.append(areas[0], np.maximum(held, areas[1:] / _STILL)))
    lasting = np.append(held, areas[-1])
    since = np.searchsorted(peaks, peaks / _STILL)
    totals = np.maximum.accumulate(totals)
    steady = np.arange(len(areas)) - since + 1 >= _FEWEST_STILL
    for last in np.flatnonzero((steady & (totals > _MEANWHILE * totals[since]))[:-1]):
        soon = max(np.searchsorted(totals, _SOON * totals[last]), last + 2)
        if len(beyond := np.flatnonzero(lasting[last + 1 : soon] > _REGROWN * peaks[last])):
            gains = np.diff(np.log(areas[last : last + beyond[0] + 2] + 1))
            return int(last + 1 + np.argmax(gains > 0.5 * gains.max()))
    return None
