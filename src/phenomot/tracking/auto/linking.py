"""Links the easy ones first: surer links lengthen the tracks that the harder ones are judged by."""

from collections.abc import Sequence

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.chains import open_rows
from phenomot.tracking.auto.constraints import separate
from phenomot.tracking.auto.ends import feel_the_flow
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.offers import Judge, gather
from phenomot.tracking.auto.perspective import refit_motion
from phenomot.tracking.auto.records import Records
from phenomot.tracking.auto.scene import Scene

#: (frames looked across, least probability). The horizon widens before the bar drops, or a track
#: would grab a neighbour while its own object is hidden. The first pass looks across one frame.
Passes = Sequence[tuple[int, float]]
QUICK: Passes = ((1, 0.9), (4, 0.8), (30, 0.5))
FULL: Passes = ((1, 0.995), (4, 0.99), (30, 0.93), (300, 0.7), (300, 0.4))
_CHUNK = 4000  # rows
_WEAK: Passes = ((2, 0.9), (8, 0.6))


def link(scene: Scene, model: Model, passes: Passes, judge: Judge | None) -> None:
    """Link the strong rows afresh, keeping only the links that were given."""
    rows = scene.rows
    _unlink(rows)
    separate(scene)
    strong = ~(rows["dropped"] | rows["waiting"])
    _link_next_frames(scene, model, strong, passes[0][1])
    refit_motion(scene)
    feel_the_flow(rows, scene.frames)
    _run_passes(scene, model, strong, passes[1:], judge)
    refit_motion(scene)
    feel_the_flow(rows, scene.frames)


def link_the_weak(scene: Scene, model: Model, judge: Judge | None) -> None:
    """Let the weak rows continue the tracks that are there, and form tracks of their own.

    A detector's half-believed boxes would lead the strong ones astray if they came in sooner.
    """
    if scene.rows["waiting"].any():
        _run_passes(scene, model, ~scene.rows["dropped"], _WEAK, judge)


def _link_next_frames(scene: Scene, model: Model, taking_part: Bools, bar: float) -> None:
    """Take the first pass, which meets every row, a few frames at a time to stay in cache."""
    rows, frame = scene.rows, scene.rows["frame"]
    tails, heads = open_rows(rows, taking_part)
    cuts = np.unique(frame[_CHUNK::_CHUNK])
    chunks = np.split(tails, frame[tails].searchsorted(cuts))
    sequels = np.split(heads, frame[heads].searchsorted(cuts + 1))
    found = []
    for some_tails, some_heads in zip(chunks, sequels, strict=True):
        offers = gather(scene, model, some_tails, some_heads, 1, None)
        found.append((*offers.rows, offers.chances()))
    for earlier, later, chances in found:
        _accept(rows, earlier, later, chances, np.flatnonzero(chances > bar))
    separate(scene)


def _run_passes(
    scene: Scene, model: Model, taking_part: Bools, passes: Passes, judge: Judge | None
) -> None:
    rows = scene.rows
    tails, heads = open_rows(rows, taking_part)
    stale, looked, longest = True, 0, max(len(scene.frames), 30)
    for horizon, bar in passes:
        if stale or min(horizon, longest) != looked:
            offers = gather(scene, model, tails, heads, horizon, judge)
            chances, looked = offers.chances(), min(horizon, longest)
        sure = np.flatnonzero(chances > bar)
        if not (stale := len(sure) > 0):
            continue
        sure = sure[np.argsort(-chances[sure], kind="stable")] if bar < 0.5 else sure
        _accept(rows, *offers.rows, chances, sure)
        separate(scene)
        tails, heads = tails[rows["next"][tails] < 0], heads[rows["last"][heads] < 0]


@kernel
def _unlink(rows: Records) -> None:
    for row in rows:
        row.flow_next = row.flow_last = 0
        row.flow_known[0] = row.flow_known[1] = 0
        if row.last >= 0 and not row.fixed:
            rows[row.last].next = -1
            row.last = -1


@kernel
def _accept(rows: Records, earlier: Ints, later: Ints, chances: Floats, sure: Ints) -> None:
    for e in sure:
        a, b = rows[earlier[e]], rows[later[e]]
        if a.next < 0 and b.last < 0:
            a.next, b.last, b.confidence = later[e], earlier[e], chances[e]
