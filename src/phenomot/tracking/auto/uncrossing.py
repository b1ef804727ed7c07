"""Judges each encounter of two tracks as a whole, and lets them trade places if they should.

While two objects overlap, a detector's box may slide from one to the other in steps that are all
plausible. Only how they went in and how they came out shows that it did.
"""

from dataclasses import replace

import numpy as np

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.matching.jit import fast_kernel, kernel
from phenomot.tracking.auto.builds import compare_builds
from phenomot.tracking.auto.constraints import separate
from phenomot.tracking.auto.cues import cue_gains
from phenomot.tracking.auto.encounters import find_encounters
from phenomot.tracking.auto.link_features import OF_END, OF_LINK
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.network import shipped
from phenomot.tracking.auto.offers import Offers, open_ends
from phenomot.tracking.auto.pricing import price
from phenomot.tracking.auto.records import EDGE, Records
from phenomot.tracking.auto.revision import outdate
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.warps import sigmoid

_HOPELESS = -6.0  # log odds of a trade, by the formulas at the rim
# An encounter's four links, by which end they leave and reach: the two that stand, and the trade.
_FROM, _TO, _SIGNS = np.array([0, 1, 0, 1]), np.array([0, 1, 1, 0]), np.array([-1.0, -1, 1, 1])


def uncross(scene: Scene, model: Model) -> None:
    """Trade the tracks of the encounters that were more likely followed wrongly than rightly."""
    if not len(met := find_encounters(scene)):
        return
    met, features = open_encounters(scene, model, met)
    odds = shipped("trades")(features)
    for ends in (met["cut"], met["rim"]) if model.cues.any() and len(met) else ():
        gains = cue_gains(scene, model.cues, ends[:, _FROM].ravel(), ends[:, 2 + _TO].ravel())
        odds += gains.reshape(-1, 4) @ _SIGNS / 2
    order = np.argsort(-odds, kind="stable")
    _trade(scene.rows, met[order], odds[order])
    separate(scene)


def open_encounters(scene: Scene, model: Model, met: Records) -> tuple[Records, Floats32]:
    """Return the n encounters whose outcome is in any doubt, and (n, F) what the network sees."""
    builds, rim = compare_builds(scene, met["rim"].copy()), _links(scene, model, met["rim"])
    doubtful = (rim.gains.reshape(-1, 4) * _SIGNS).sum(axis=1) > _HOPELESS
    met, builds, kept = met[doubtful], builds[doubtful], np.repeat(doubtful, 4)
    rim = replace(rim, edges=rim.edges[kept], gains=rim.gains[kept], parts=rim.parts[kept])
    links = np.empty((2, len(met), 2 * (OF_LINK + 1) + OF_END), np.float32)
    for offers, out in zip((_links(scene, model, met["cut"]), rim), links, strict=True):
        _contrast(offers.features(), offers.gains, out)
    sizes = np.log(
        [met["peak"], np.maximum(met["strain"], 0) + 1e-3, 1 + met["missed"], met["span"]]
    )
    habits = np.broadcast_to(model.habits, (len(met), len(model.habits)))
    return met, np.concatenate([sizes.T, builds, *links, habits], axis=1, dtype=np.float32)


def _links(scene: Scene, model: Model, ends: Ints) -> Offers:
    """Return the four links between each of (n, 4) rows: two before, and two after."""
    tails, heads = open_ends(scene, model, ends[:, :2].ravel(), ends[:, 2:].ravel())
    edges, firsts = np.zeros(4 * len(ends), EDGE), 2 * np.arange(len(ends))[:, None]
    frames = scene.rows["frame"][ends]
    edges["tail"], edges["head"] = (firsts + _FROM).ravel(), (firsts + _TO).ravel()
    edges["misses"] = (frames[:, 2 + _TO] - frames[:, _FROM] - 1).ravel()
    return Offers(scene, model, tails, heads, edges, *price(scene, model, tails, heads, edges, 300))


@fast_kernel
def _contrast(features: Floats32, gains: Floats, out: Floats32) -> None:
    """Sum up each four links: the two that stand, how the other two differ, and their ends."""
    for n in range(len(out)):
        a, b, c, d = features[4 * n], features[4 * n + 1], features[4 * n + 2], features[4 * n + 3]
        stand, trade = gains[4 * n] + gains[4 * n + 1], gains[4 * n + 2] + gains[4 * n + 3]
        out[n, 0], out[n, 1] = stand, trade - stand
        for k in range(OF_LINK):
            out[n, 2 + 2 * k], out[n, 3 + 2 * k] = a[k] + b[k], c[k] + d[k] - a[k] - b[k]
        for k in range(OF_LINK, OF_LINK + OF_END):
            out[n, 2 + OF_LINK + k] = a[k] + b[k] + a[k + OF_END] + b[k + OF_END]


@kernel
def _trade(rows: Records, met: Records, odds: Floats) -> None:
    """Trade where the log odds are for it, best first, unless a trade nearby has outdated them."""
    outdated = np.zeros(len(rows), np.bool_)
    for n in range(len(met)):
        (a, b, c, d), rim, chance = met[n].cut, met[n].rim, sigmoid(odds[n])
        if outdated[a] or outdated[b] or outdated[c] or outdated[d]:
            continue
        if chance > 0.5:
            outdate(rows, a, c, outdated)
            outdate(rows, b, d, outdated)
            for track in range(2):
                row = rim[track]
                while 0 <= row <= max(rim[2], rim[3]):
                    outdated[row], row = True, rows[row].next
            rows[a].next, rows[b].next, rows[d].last, rows[c].last = d, c, a, b
            rows[c].confidence = rows[d].confidence = chance
        for later in (c, d):
            rows[later].confidence = min(rows[later].confidence, max(chance, 1 - chance))
