"""Links the easy ones first: surer links lengthen the tracks that the harder ones are judged by."""

from collections.abc import Sequence

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.beliefs import beliefs
from phenomot.matching.compiled import kernel
from phenomot.tracking.auto.candidates import find_candidates
from phenomot.tracking.auto.constraints import forbidden, separate
from phenomot.tracking.auto.ends import HEAD, TAIL, feel_the_flow, sum_up
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.pricing import price
from phenomot.tracking.auto.rates import mark_hazards
from phenomot.tracking.auto.records import Records
from phenomot.tracking.auto.scene import Scene

#: (frames looked across, least probability). The horizon widens before the bar drops, or a track
#: would grab a neighbour while its own object is hidden.
Passes = Sequence[tuple[int, float]]
QUICK: Passes = ((1, 0.9), (3, 0.9), (10, 0.8), (30, 0.6), (30, 0.4))
FULL: Passes = (
    (1, 0.98), (2, 0.98), (5, 0.98), (30, 0.98), (30, 0.95), (30, 0.9),
    (300, 0.8), (300, 0.65), (300, 0.5), (300, 0.35),
)  # fmt: skip


def link(scene: Scene, model: Model, passes: Passes) -> None:
    """Link the scene afresh, keeping only the links that were given."""
    rows, frames = scene.rows, scene.frames
    _unlink(rows)
    for done, (horizon, bar) in enumerate(passes):
        if done in (0, 1, 3):
            feel_the_flow(rows, frames)
        tails = sum_up(scene, np.flatnonzero((rows["next"] < 0) & ~rows["dropped"]), TAIL)
        heads = sum_up(scene, np.flatnonzero((rows["last"] < 0) & ~rows["dropped"]), HEAD)
        mark_hazards(rows, frames, tails, model.hazards[0])
        mark_hazards(rows, frames, heads, model.hazards[1])
        edges = find_candidates(scene, model, tails, heads, horizon, 4 if horizon == 1 else 8)
        gains = price(scene, model, tails, heads, edges, horizon)
        tail, head = edges["tail"].astype(np.int64), edges["head"].astype(np.int64)
        gains[forbidden(scene, tails["row"][tail], heads["row"][head])] = -np.inf
        chances = beliefs(tail, head, gains, len(tails), len(heads))
        sure = np.flatnonzero(chances > bar)
        sure = sure[np.argsort(-chances[sure], kind="stable")] if bar < 0.5 else sure
        _accept(rows, tails["row"][tail[sure]], heads["row"][head[sure]], chances[sure])
        separate(scene)


@kernel
def _unlink(rows: Records) -> None:
    for row in rows:
        if row.last >= 0 and not row.fixed:
            rows[row.last].next = -1
            row.last = -1


@kernel
def _accept(rows: Records, tails: Ints, heads: Ints, chances: Floats) -> None:
    for n in range(len(tails)):
        a, b = rows[tails[n]], rows[heads[n]]
        if a.next < 0 and b.last < 0:
            a.next, b.last, b.confidence = heads[n], tails[n], chances[n]
