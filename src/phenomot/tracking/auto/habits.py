"""A few numbers that tell the networks what kind of scene, and of detector, they are facing."""

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.chains import label_tracks
from phenomot.tracking.auto.records import STILL, Record, Records
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.terms import PLACE
from phenomot.tracking.auto.warps import outside

HABITS = 22
PASSING = 16  # the habit that is the share of long tracks that come or go
_LONG, _BRIEF = 5, 3  # rows of a track


def measure_habits(scene: Scene, noise: Record, misses: Floats, fits: Records) -> Floats:
    """Return (HABITS,) how objects move, how they come and go, and how the detector errs."""
    rows, frames = scene.rows, scene.frames
    labels, heads, tails = label_tracks(rows)
    tally, active = np.zeros(11), np.zeros(len(frames) + 1)
    _tally(rows, frames, labels, heads, tails, tally, active)
    strong, twin, weak, scored, brief, brief_weak, long, late, early, passing, at_edge = tally
    active = np.cumsum(active[:-1])
    place = fits["mean"][0, PLACE]
    logs = [
        noise["step"],
        noise["size"],
        noise["aspect"],
        1 - misses[0],
        misses[3:].sum(),
        (late + 0.5) / (strong + 20),
        (early + 0.5) / (strong + 20),
        (brief + 1) / (strong + 20),
        twin / (strong + 1) + 0.01,
        np.mean(frames["density"] * frames["unit"] ** 2),
        np.mean(frames["variety"].real),
        min(strong + 1, 3000),
        active.var() / (active.mean() + 0.1) + 0.01,  # near 0 when the population is closed
        1.01 - strong / len(rows),
    ]
    plain = [
        np.clip(noise["growth"], -0.3, 0.3),
        place[0] + place[4],
        passing / (long + 1),
        (at_edge + 0.5) / (late + early + 2),
        np.mean(frames["kind"] != STILL),
        scored > 0,
        weak / (strong + 1),
        brief_weak / (brief + 1),
    ]
    return np.concatenate([np.log(logs), plain])


@kernel
def _tally(
    rows: Records,
    frames: Records,
    labels: Ints,
    heads: Ints,
    tails: Ints,
    tally: Floats,
    active: Floats,
) -> None:
    """Count over the strong rows and their tracks; `active` gets the steps in the head count."""
    counts = np.zeros(len(heads))
    for i in range(len(rows)):
        if not (rows[i].dropped or rows[i].waiting):
            counts[labels[i]] += 1
            tally[0] += 1
            tally[1] += rows[i].twin
            tally[2] += rows[i].weak
            tally[3] += rows[i].doubt != 0
    for k in range(len(heads)):
        head, tail = rows[heads[k]], rows[tails[k]]
        frame = frames[head.frame]
        if counts[k] < _BRIEF:
            tally[4] += counts[k]
            tally[5] += counts[k] * head.weak
        if counts[k] >= _LONG:
            inner = 2 + 0.05 * (frame.closing - frame.opening)
            late, early = head.frame - frame.opening > inner, frame.closing - tail.frame > inner
            tally[6] += 1
            tally[7] += late
            tally[8] += early
            tally[9] += late or early
            tally[10] += late and outside(head.at, frame.low, frame.high) > -head.size
            tally[10] += early and outside(tail.at, frame.low, frame.high) > -tail.size
            active[head.frame if late else frame.opening] += 1
            active[(tail.frame if early else frame.closing) + 1] -= 1
