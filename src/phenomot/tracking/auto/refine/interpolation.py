"""Gap filling by cubic Hermite interpolation, where an MLP expects the boxes to be right."""

import math

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.row_groups import RowGroups
from phenomot.matching.boxes import iou
from phenomot.matching.jit import Records, kernel
from phenomot.tracking.auto.linking.candidates import (
    CandidateLinks,
    ends_with_hazards,
    score_edges,
)
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.motion.homography import edge_distance, motion_between, warp_point
from phenomot.tracking.auto.networks.link_features import GAP_MEAN_OCCLUSION
from phenomot.tracking.auto.networks.mlp import load_mlp
from phenomot.tracking.auto.records import EDGE, FACTORS, POSITION_ERROR, POSITION_VARIANCE
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import label_tracks
from phenomot.tracking.result import Fills

# A filled box helps the scores, and a reader, once it is right about this often.
_MIN_PROBABILITY = 0.55
# The MLP has hardly met paths that are known to this share of a size. They are always filled.
_EXACT_PATH = 0.02
_LONGEST_MISS, _COVERED = 45, 0.3  # frames, unless other boxes cover this share of the missing one
_ADOPTION_IOU = 0.6  # from which a rejected box is taken instead of a filled one
_TANGENT_SHARE = 0.6  # of an end's velocity, which bends the path through a short gap


def fill_gaps(scene: TrackingScene, model: SceneModel, spare: Bools) -> Fills:
    """Return boxes for the gaps in which the fill MLP expects them to be right.

    Where one of the (N,) `spare` rows lies on such a box, it joins the track instead.
    """
    candidates = gap_links(scene, model)
    if not len(candidates.edges):
        return Fills()
    features = candidates.features()
    sure = load_mlp("fills")(features) > math.log(_MIN_PROBABILITY / (1 - _MIN_PROBABILITY))
    sure |= (
        candidates.factors[:, POSITION_VARIANCE] * candidates.factors[:, POSITION_ERROR]
        < _EXACT_PATH**2
    )
    # No detector misses for long what is there in plain view.
    sure &= (candidates.edges["misses"] < _LONGEST_MISS) | (
        features[:, FACTORS + GAP_MEAN_OCCLUSION] > _COVERED
    )
    fills = interpolate(candidates, np.flatnonzero(sure))
    needed = np.ones(len(fills.step), np.bool_)
    spares = RowGroups(scene.rows["frame"], len(scene.frames), spare)
    filled = fills.after, fills.step, fills.boxes
    _adopt(scene.rows, scene.boxes, spares.order, spares.starts, *filled, needed)
    labels, heads, _ = label_tracks(scene.rows)
    adopted, real = np.flatnonzero(spare & (labels >= 0)), scene.rows["realness"]
    real[adopted] = real[heads[labels[adopted]]]
    return Fills(scene.source[fills.after[needed]], fills.step[needed], fills.boxes[needed])


def gap_links(scene: TrackingScene, model: SceneModel) -> CandidateLinks:
    """Return the links that skip frames."""
    rows = scene.rows
    skipped = rows["frame"][rows["next"]] - rows["frame"] - 1
    before = np.flatnonzero(~rows["dropped"] & (rows["next"] >= 0) & (skipped > 0))
    tails, heads = ends_with_hazards(scene, model, before, rows["next"][before].astype(np.int64))
    edges = np.zeros(len(before), EDGE)
    edges["tail"] = edges["head"] = np.arange(len(before))
    edges["misses"] = skipped[before]
    return score_edges(scene, model, tails, heads, edges)


def interpolate(links: CandidateLinks, chosen: Ints) -> Fills:
    """Return boxes for some of the `gap_links`, in order. Their `after` is a row of the scene."""
    total = int(links.edges["misses"][chosen].sum())
    after, step, boxes = np.empty(total, np.int64), np.empty(total, np.int64), np.empty((total, 4))
    scene, momentum = links.scene, _TANGENT_SHARE * links.model.persistence
    given = scene.rows, scene.frames, links.tails, links.heads, chosen, momentum
    count = _interpolate(*given, after, step, boxes)
    return Fills(after[:count], step[:count], boxes[:count])


@kernel
def _interpolate(
    rows: Records,
    frames: Records,
    tails: Records,
    heads: Records,
    chosen: Ints,
    momentum: float,
    after: Ints,
    step: Ints,
    boxes: Floats,
) -> int:
    count = 0
    for n in chosen:
        tail, head = tails[n], heads[n]
        a, b = rows[tail.row], rows[head.row]
        ticks = frames[b.frame].tick - frames[a.frame].tick
        chord = b.centre - warp_point(motion_between(frames, a.frame, b.frame), a.centre)
        bend = momentum / (1 + ticks / 15) if min(tail.count, head.count) > 2 else 0.0
        for t in range(a.frame + 1, b.frame):
            frame = frames[t]
            part = (frame.tick - frames[a.frame].tick) / ticks
            centre = warp_point(motion_between(frames, a.frame, t), a.centre) * (1 - part)
            centre += warp_point(motion_between(frames, b.frame, t), b.centre) * part
            # A cubic Hermite curve, as its departure from the chord.
            away = (tail.velocity_3 * ticks - chord) * (1 - part) - (
                head.velocity_3 * ticks - chord
            ) * part
            centre += away * (bend * part * (1 - part))
            if (
                edge_distance(centre, frame.view_min, frame.view_max) > 0
                and frames[a.frame].motion_count != frame.motion_count
            ):
                continue
            shape = (a.shape + tail.recent_shape * 0.5) * (1 - part) + (
                b.shape + head.recent_shape * 0.5
            ) * part
            height = math.exp(shape.real) * math.sqrt(2 / (1 + math.exp(2 * shape.imag)))
            width = height * math.exp(shape.imag)
            after[count], step[count] = tail.row, t
            boxes[count, 0], boxes[count, 1] = centre.real - width / 2, centre.imag - height / 2
            boxes[count, 2], boxes[count, 3] = width, height
            count += 1
    return count


@kernel
def _adopt(
    rows: Records,
    boxes: Floats,
    spares: Ints,
    firsts: Ints,
    after: Ints,
    step: Ints,
    filled: Floats,
    needed: Bools,
) -> None:
    """Put spare rows into the tracks whose filled boxes they lie on. `firsts` is by frame."""
    previous = -1
    for n in range(len(after)):
        previous = previous if n and after[n] == after[n - 1] else after[n]
        best, match = _ADOPTION_IOU, -1
        for i in spares[firsts[step[n]] : firsts[step[n] + 1]]:
            overlap = iou(filled, n, boxes, i)
            if overlap > best and rows[i].dropped and rows[i].group == rows[previous].group:
                best, match = overlap, i
        if match >= 0:
            row, later = rows[match], rows[previous].next
            row.previous, row.next, row.confidence = previous, later, rows[later].confidence
            rows[previous].next, rows[later].previous = match, match
            row.dropped, needed[n], previous = False, False, match
