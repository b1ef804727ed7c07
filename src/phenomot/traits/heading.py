"""Heading and turning rate, with head told from tail by Viterbi's algorithm.

A body's axis has two ends. Over a track, the head is the end that changes least from frame to
frame and mostly leads the way. What heads look like is learned from the animals that move, and
serves for those that do not.
"""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Points
from phenomot.matching.jit import kernel
from phenomot.traits.builder import TableBuilder
from phenomot.traits.groupby import GroupBy, last_true, nan_unless, next_true
from phenomot.traits.locomotion import one_second
from phenomot.traits.morphometry import Shapes
from phenomot.traits.position import Pose
from phenomot.traits.trajectories import Trajectories

#: The measures of a shape that `headings` looks at.
HEADING_FIELDS = ("axis_x", "axis_y", "width", "taper", "tail")
# Log odds. To reverse the head for a stretch takes ten body lengths of going backwards.
_PER_BODY_LENGTH, _STEADY = 2.0, 10.0
_PER_LOOK = 0.2  # the most that one frame's shape says: frames in a row show the same thing
_SURE = 0.4  # for a whole track, below which its heading is left empty
_ROUND, _LONG = 1.1, 1.6  # axis over width: with no axis to speak of, and with a sure one
_PLAIN_TAIL = 0.02  # body lengths by which thin parts shift a mask's centroid
_TURN_SECONDS = 0.2  # over which a turning rate is taken


def headings(
    rows: Trajectories, shapes: Shapes, pose: Pose | None, steps: Points, size: Floats
) -> Points | None:
    """Return (N,) unit vectors towards the head, NaN where unknown; None without any shape.

    This empties `shapes`, to spare memory.
    """
    if pose and pose.directed:
        axis = rows.direction(pose.axis)
        return np.asarray(axis / np.abs(axis))
    if "axis_x" in shapes:
        axis = rows.direction(shapes["axis_x"] + 1j * shapes["axis_y"])
        sureness = np.clip((np.abs(axis) / shapes["width"] - _ROUND) / (_LONG - _ROUND), 0, 1)
        looks = np.column_stack([shapes["taper"], shapes["tail"]])
        shapes.clear()
    elif pose:
        axis, sureness = rows.direction(pose.axis), np.ones(len(rows))
        looks = np.ones((len(rows), 1))  # the same part is the head in every row
        size = np.where(np.isnan(size), rows.by_track.quantile(np.abs(axis)), size)
    else:
        return None

    known = (np.abs(axis) > 0) & (sureness > 0)
    by_track = GroupBy(rows.by_track.labels[known], rows.by_track.count)
    along = axis[known] / np.abs(axis[known])
    del axis
    sureness, looks = sureness[known], looks[known]
    moved = np.nan_to_num(steps[known] / size[by_track.labels])
    leads = _PER_BODY_LENGTH * np.clip((moved * along.conj()).real, -1, 1)
    # An axis says less of the next one if it is vague, or if the animal had time to turn round.
    stayed = np.exp(-2 * np.abs(moved)) * (by_track.labels == np.roll(by_track.labels, 1))
    del moved
    steady = _STEADY * (along * np.roll(along, 1).conj()).real * sureness * np.roll(sureness, 1)
    steady *= stayed
    del stayed, sureness
    steady *= np.exp(-np.abs(np.diff(rows.time[known], prepend=0)) / rows.longest_bridge)
    evidence = leads + _look_of_heads(looks, _orient(leads, steady), leads)
    sign = _orient(evidence, steady)
    del looks, leads, steady
    sure = (by_track.sum(sign * evidence) > _SURE)[by_track.labels]
    heading = np.full(len(rows), np.nan, np.complex128)
    heading[known] = np.where(sure, sign * along, np.nan)
    return heading


def _look_of_heads(looks: Floats, sign: Floats, leads: Floats) -> Floats:
    """Return log odds from (n, F) features of shape, by a discriminant fitted to moving rows."""
    weights = np.abs(leads)
    if weights.sum() < _PER_BODY_LENGTH / 2:  # little has moved, so only a plain tail tells
        tail = looks[:, 1:].sum(axis=1)
        return np.where(np.abs(tail) > _PLAIN_TAIL, -_PER_LOOK * np.sign(tail), 0.0)
    weights /= weights.sum()
    mean = (weights * sign) @ looks
    # A slight lopsidedness may be steady in one animal, and still say nothing of another.
    variance = np.einsum("n,nf,nf->f", weights, looks, looks) - mean**2 + _PLAIN_TAIL**2
    return np.asarray(_PER_LOOK * np.clip(looks @ (mean / variance), -1, 1))


@kernel
def _orient(evidence: Floats, steady: Floats) -> Floats:
    """Return the signs s that maximise the sum of evidence * s + steady * s * (the s before)."""
    lead = evidence.copy()  # half of what the best history gains by ending in +1 rather than -1
    for i in range(1, len(lead)):
        lead[i] += (abs(lead[i - 1] + steady[i]) - abs(lead[i - 1] - steady[i])) / 2
    sign, pull = np.empty(len(lead)), 0.0
    for i in range(len(lead) - 1, -1, -1):
        sign[i] = 1.0 if lead[i] + pull >= 0 else -1.0
        pull = steady[i] * sign[i]
    return sign


def add_heading(rows: Trajectories, out: TableBuilder, heading: Points, active: Bools) -> None:
    """Add (N,) unit vectors as degrees clockwise from the top of the image, and their turning."""
    heading = heading.conj() if rows.table.setup.y_up else heading
    rate = _turning_rate(rows, heading)
    out.observe(heading=np.angle(1j * heading, deg=True) % 360, turning_rate=rate)
    brisk, dwell = nan_unless(np.abs(rate), active), rows.dwell
    out.summarise(lambda by: {"turning_rate": by.mean(brisk, dwell)})


def _turning_rate(rows: Trajectories, heading: Points) -> Floats:
    """Return the (N,) degrees turned per unit of time, over a short window about each row."""
    turns = nan_unless(np.angle(heading * np.roll(heading, 1).conj(), deg=True), rows.elapsed > 0)
    reach = max(round(_TURN_SECONDS / 2 * one_second(rows) / rows.frame_interval), 1)
    fresh, turned = np.isnan(turns), np.nancumsum(turns, out=turns)
    before = np.maximum(last_true(fresh), np.arange(len(rows)) - reach)
    after = np.minimum(next_true(np.roll(fresh, -1)), np.arange(len(rows)) + reach)
    rate: Floats = turned[after] - turned[before]
    rate /= rows.time[after] - rows.time[before]
    return rate
