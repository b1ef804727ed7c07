"""Identity switch correction: an MLP decides for each encounter whether its two tracks swap.

While two objects overlap, a detector's box may slide from one to the other in steps that are all
plausible. Only how they went in and how they came out shows that it did.
"""

from dataclasses import replace

import numpy as np

from phenomot.data.arrays import Bools, Floats, Floats32, Ints
from phenomot.matching.boxes import iou
from phenomot.matching.jit import Records, fast_kernel, inline, kernel
from phenomot.matching.numerics import norm2, sigmoid
from phenomot.tracking.auto.linking.candidates import (
    CandidateLinks,
    ends_with_hazards,
    score_edges,
)
from phenomot.tracking.auto.linking.constraints import enforce_cannot_link
from phenomot.tracking.auto.linking.gating import passes_gates
from phenomot.tracking.auto.model.appearance import cue_log_odds
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.motion.homography import motion_between, warp_point
from phenomot.tracking.auto.networks.identity_features import identity_features
from phenomot.tracking.auto.networks.link_features import END_FEATURES, LINK_FEATURES
from phenomot.tracking.auto.networks.mlp import load_mlp
from phenomot.tracking.auto.records import BY_REVIEWER, EDGE, NEIGHBOURS
from phenomot.tracking.auto.refine.relink import mark_outdated
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.encounters import link_strain, walk_apart
from phenomot.tracking.gates import SpeedLimit

_MIN_SWAP_ODDS = -6.0  # log odds of a swap by the link model, below which the MLP is not asked
_EXISTING_ODDS, _SWAP_ODDS = range(2)  # the first features of a cut; the links' own follow
# An encounter's four links, by which end they leave and reach: the two that stand, and the swap.
_FROM, _TO, _SIGNS = np.array([0, 1, 0, 1]), np.array([0, 1, 1, 0]), np.array([-1.0, -1, 1, 1])
#: `cut` and `bounds` are four rows each: of the first and second track before, and then after.
ENCOUNTER = np.dtype(
    [
        ("cut", "i8", (4,)),  # around the step at which they could best swap identities
        ("bounds", "i8", (4,)),  # where their overlap has waned
        ("peak", "f8"),  # largest IoU
        ("strain", "f8"),  # how much a swap at the cut would lengthen the steps, in square sizes
        ("missed", "f8"),  # boxes missing within the bounds
        ("span", "f8"),  # frames within the bounds, of both tracks together
    ]
)

_NO_CUT = 1e9  # the strain of a swap that is not allowed
_CONTACT_IOU = 0.2  # IoU from which two boxes are in an encounter
_GAP_IOU_BONUS = 0.15  # added where one of the two is about to be hidden, or just was
_BOUND_SHARE, _MAX_STEPS = 0.6, 30  # share of the peak IoU at the bounds; most steps to there


def fix_id_switches(scene: TrackingScene, model: SceneModel) -> None:
    """Swap the tracks of the encounters that were more likely followed wrongly than rightly."""
    if not len(encounters := find_encounters(scene)):
        return
    encounters, features = swap_features(scene, model, encounters)
    swap_odds = load_mlp("swaps")(features)
    if model.cues.any() and len(encounters):
        for ends in (encounters["cut"], encounters["bounds"]):
            earlier, later = ends[:, _FROM].ravel(), ends[:, 2 + _TO].ravel()
            by_cues = cue_log_odds(scene, model.cues, earlier, later)
            swap_odds += by_cues.reshape(-1, 4) @ _SIGNS / 2
    if scene.user_cues:
        cut = encounters["cut"]
        by_cues = scene.user_cues(cut[:, _FROM].ravel(), cut[:, 2 + _TO].ravel())
        swap_odds += np.clip(by_cues.reshape(-1, 4) @ _SIGNS, -100, 100)
    order = np.argsort(-swap_odds, kind="stable")
    _swap(scene.rows, encounters[order], swap_odds[order])
    enforce_cannot_link(scene)


def swap_features(
    scene: TrackingScene, model: SceneModel, encounters: Records
) -> tuple[Records, Floats32]:
    """Return the n encounters that are at all uncertain, and (n, F) the swap MLP's inputs."""
    identities = identity_features(scene, encounters["bounds"].copy())
    outer = _four_links(scene, model, encounters["bounds"])
    uncertain = (outer.log_odds.reshape(-1, 4) * _SIGNS).sum(axis=1) > _MIN_SWAP_ODDS
    encounters = encounters[uncertain]
    identities = identities[uncertain]
    kept = np.repeat(uncertain, 4)
    outer = replace(
        outer, edges=outer.edges[kept], log_odds=outer.log_odds[kept], factors=outer.factors[kept]
    )
    links = np.empty((2, len(encounters), 2 * (LINK_FEATURES + 1) + END_FEATURES), np.float32)
    inner = _four_links(scene, model, encounters["cut"])
    for candidates, out in zip((inner, outer), links, strict=True):
        _contrast(candidates.features, candidates.log_odds, out)
    strain = np.maximum(encounters["strain"], 0) + 1e-3
    extent = np.log([encounters["peak"], strain, 1 + encounters["missed"], encounters["span"]])
    of_scene = np.tile(model.scene_features, (len(encounters), 1))
    features = np.concatenate([extent.T, identities, *links, of_scene], axis=1, dtype=np.float32)
    return encounters, features


def _four_links(scene: TrackingScene, model: SceneModel, ends: Ints) -> CandidateLinks:
    """Return the four links between each of (n, 4) rows: two before, and two after."""
    tails, heads = ends_with_hazards(scene, model, ends[:, :2].ravel(), ends[:, 2:].ravel())
    edges, firsts = np.zeros(4 * len(ends), EDGE), 2 * np.arange(len(ends))[:, None]
    frames = scene.rows["frame"][ends]
    edges["tail"], edges["head"] = (firsts + _FROM).ravel(), (firsts + _TO).ravel()
    edges["misses"] = (frames[:, 2 + _TO] - frames[:, _FROM] - 1).ravel()
    return score_edges(scene, model, tails, heads, edges)


@fast_kernel
def _contrast(features: Floats32, link_odds: Floats, out: Floats32) -> None:
    """Sum up each four links: the two that stand, how the other two differ, and their ends."""
    for n in range(len(out)):
        a, b, c, d = features[4 * n], features[4 * n + 1], features[4 * n + 2], features[4 * n + 3]
        existing = link_odds[4 * n] + link_odds[4 * n + 1]
        swapped = link_odds[4 * n + 2] + link_odds[4 * n + 3]
        out[n, _EXISTING_ODDS], out[n, _SWAP_ODDS] = existing, swapped - existing
        for k in range(LINK_FEATURES):
            out[n, 2 + 2 * k], out[n, 3 + 2 * k] = a[k] + b[k], c[k] + d[k] - a[k] - b[k]
        for k in range(LINK_FEATURES, LINK_FEATURES + END_FEATURES):
            out[n, 2 + LINK_FEATURES + k] = a[k] + b[k] + a[k + END_FEATURES] + b[k + END_FEATURES]


@kernel
def _swap(rows: Records, encounters: Records, swap_odds: Floats) -> None:
    """Swap where the log odds are for it, best first, unless a swap nearby has outdated them."""
    outdated = np.zeros(len(rows), np.bool_)
    for n in range(len(encounters)):
        a, b, c, d = encounters[n].cut
        bounds = encounters[n].bounds
        probability = sigmoid(swap_odds[n])
        if outdated[a] or outdated[b] or outdated[c] or outdated[d]:
            continue
        if probability > 0.5:
            mark_outdated(rows, a, c, outdated)
            mark_outdated(rows, b, d, outdated)
            for track in range(2):
                row = bounds[track]
                while 0 <= row <= max(bounds[2], bounds[3]):
                    outdated[row], row = True, rows[row].next
            rows[a].next, rows[b].next, rows[d].previous, rows[c].previous = d, c, a, b
            rows[c].confidence = rows[d].confidence = probability
        for later in (c, d):
            rows[later].confidence = min(rows[later].confidence, max(probability, 1 - probability))


def find_encounters(scene: TrackingScene) -> Records:
    """Return the ENCOUNTER records of a scene's tracks, the closest first."""
    contacts, overlaps = _contacts(scene.rows, scene.boxes)
    order = np.argsort(-overlaps, kind="stable")
    encounters = np.empty(len(order), ENCOUNTER)
    lists = scene.rows["frame"], scene.rows["previous"], scene.rows["next"]
    given = scene.rows, scene.frames, scene.boxes, lists, scene.speed_limit
    return encounters[: _grow(*given, contacts[order], overlaps[order], encounters)]


@kernel
def _contacts(rows: Records, boxes: Floats) -> tuple[Ints, Floats]:
    """Return (C,) `row * NEIGHBOURS + k` for rows that touch their k-th neighbour, and the IoU."""
    contacts, count = np.empty(len(rows) * NEIGHBOURS, np.int64), 0
    overlaps = np.empty(len(contacts))
    for i in range(len(rows)):
        for k in range(NEIGHBOURS if rows[i].occlusion and not rows[i].dropped else 0):
            j = rows[i].neighbours[k]
            if j >= 0 and not rows[j].dropped:
                overlap = iou(boxes, i, boxes, j) + _GAP_IOU_BONUS * _by_a_gap(rows, i)
                if overlap > _CONTACT_IOU:
                    contacts[count], overlaps[count] = i * NEIGHBOURS + k, overlap
                    count += 1
    return contacts[:count], overlaps[:count]


@inline
def _by_a_gap(rows: Records, i: int) -> bool:
    row = rows[i]
    after = row.next >= 0 and rows[row.next].frame > row.frame + 2
    return bool(after or (row.previous >= 0 and rows[row.previous].frame < row.frame - 2))


@kernel
def _grow(
    rows: Records,
    frames: Records,
    boxes: Floats,
    lists: tuple[Ints, Ints, Ints],
    limit: SpeedLimit,
    contacts: Ints,
    overlaps: Floats,
    encounters: Records,
) -> int:
    """Grow each contact that is not yet part of an encounter into one, and return their number."""
    steps, backward, forward = lists
    taken, count = np.zeros((len(rows), NEIGHBOURS), np.bool_), 0
    for n in range(len(contacts)):
        i, k = divmod(contacts[n], NEIGHBOURS)
        if taken[i, k]:
            continue
        encounter, j = encounters[count], int(rows[i].neighbours[k])
        encounter.peak, bounds = overlaps[n], encounter.bounds
        apart = _BOUND_SHARE * encounter.peak
        bounds[0], bounds[1] = walk_apart(boxes, steps, backward, i, j, -1, apart, _MAX_STEPS)
        bounds[2], bounds[3] = walk_apart(boxes, steps, forward, i, j, 1, apart, _MAX_STEPS)
        _mark_contacts(rows, bounds, taken)
        encounter.strain = _best_cut(rows, frames, limit, bounds, encounter.cut)
        reviewed = False  # a swap nearby would undo what a reviewer has settled
        encounter.span = encounter.missed = 0
        for track in range(2):
            row, last = bounds[track], bounds[track + 2]
            encounter.span += rows[last].frame - rows[row].frame
            while row != last:
                encounter.missed += rows[rows[row].next].frame - rows[row].frame - 1
                row = rows[row].next
                reviewed |= rows[row].pinned == BY_REVIEWER
        count += encounter.strain < _NO_CUT and not reviewed
    return count


@inline
def _mark_contacts(rows: Records, bounds: Ints, taken: Bools) -> None:
    """Mark the contacts of two tracks within the bounds of their encounter."""
    a, b = bounds[0], bounds[1]
    while 0 <= a <= bounds[2] and 0 <= b <= bounds[3]:
        for k in range(NEIGHBOURS):
            taken[a, k] |= rows[a].neighbours[k] == b
            taken[b, k] |= rows[b].neighbours[k] == a
        a, b = (int(rows[a].next), b) if a < b else (a, int(rows[b].next))


@inline
def _best_cut(rows: Records, frames: Records, limit: SpeedLimit, bounds: Ints, cut: Ints) -> float:
    """Write where the tracks may swap identities with the least strain, and return that strain."""
    a, b, least = bounds[0], bounds[1], _NO_CUT
    stop = min(rows[bounds[2]].frame, rows[bounds[3]].frame)
    now = max(rows[a].frame, rows[b].frame)
    while now < stop:
        c, d = int(rows[a].next), int(rows[b].next)
        soon = min(rows[c].frame, rows[d].frame)
        if now < soon and not (rows[c].pinned or rows[d].pinned):
            strain = _strain(rows, frames, a, d, limit) - _strain(rows, frames, a, c, limit)
            strain += _strain(rows, frames, b, c, limit) - _strain(rows, frames, b, d, limit)
            if strain < least:
                least = strain
                cut[0], cut[1], cut[2], cut[3] = a, b, c, d
        a, b, now = c if rows[c].frame == soon else a, d if rows[d].frame == soon else b, soon
    return least


@inline
def _strain(rows: Records, frames: Records, earlier: int, later: int, limit: SpeedLimit) -> float:
    a, b = rows[earlier], rows[later]
    move = b.centre - warp_point(motion_between(frames, a.frame, b.frame), a.centre)
    ticks = frames[b.frame].tick - frames[a.frame].tick
    if a.next != later and not passes_gates(a, b, norm2(move), ticks, limit):
        return 2 * _NO_CUT
    return float(link_strain(move, b.sides - a.sides, a.size * b.size, b.frame - a.frame))
