"""Gap filling by cubic Hermite interpolation, where an MLP expects the boxes to be right."""

import math

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.row_groups import RowGroups
from phenomot.matching.boxes import intersection
from phenomot.matching.jit import Records, kernel
from phenomot.tracking.auto.linking.candidates import CandidateLinks, links_between
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.motion.homography import edge_distance, motion_between, warp_point
from phenomot.tracking.auto.networks.link_features import GAP_MEAN_OCCLUSION
from phenomot.tracking.auto.networks.mlp import load_mlp
from phenomot.tracking.auto.records import FACTORS, POSITION_ERROR, POSITION_VARIANCE
from phenomot.tracking.auto.scene import TrackingScene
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
    features = candidates.features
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
    fill, adopted = rows_under(scene, fills, spare, _ADOPTION_IOU)
    insert_rows(scene.rows, fills.after[fill], adopted)
    needed = np.ones(len(fills.step), np.bool_)
    needed[fill] = False
    return Fills(scene.source[fills.after[needed]], fills.step[needed], fills.boxes[needed])


def before_gaps(rows: Records) -> Ints:
    """Return the rows after which their track skips frames."""
    skipped = rows["frame"][rows["next"]] - rows["frame"] - 1
    return np.flatnonzero(~rows["dropped"] & (rows["next"] >= 0) & (skipped > 0))


def gap_links(scene: TrackingScene, model: SceneModel) -> CandidateLinks:
    """Return the links that skip frames."""
    before = before_gaps(scene.rows)
    return links_between(scene, model, before, scene.rows["next"][before].astype(np.int64))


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


def rows_under(
    scene: TrackingScene, fills: Fills, among: Bools, least: float, of_smaller: bool = False
) -> tuple[Ints, Ints]:
    """Return (n,) fills, rising, and the row `among` some that lies best under each, once.

    Their overlap is an IoU, or else a share of the smaller box, and exceeds `least`.
    """
    rows, best = scene.rows, np.full(len(fills.step), -1)
    by_frame = RowGroups(rows["frame"], len(scene.frames), among)
    filled = fills.after, fills.step, fills.boxes
    _match(rows, scene.boxes, by_frame.order, by_frame.starts, *filled, least, of_smaller, best)
    matched, firsts = np.unique(best, return_index=True)
    fill = np.sort(firsts[matched >= 0])
    return fill, best[fill]


@kernel
def _match(
    rows: Records,
    boxes: Floats,
    order: Ints,
    firsts: Ints,
    after: Ints,
    step: Ints,
    filled: Floats,
    least: float,
    of_smaller: bool,
    best: Ints,
) -> None:
    for n in range(len(after)):
        most, area = least, filled[n, 2] * filled[n, 3]
        for i in order[firsts[step[n]] : firsts[step[n] + 1]]:
            common, other = intersection(filled, n, boxes, i), boxes[i, 2] * boxes[i, 3]
            overlap = common / (min(area, other) if of_smaller else area + other - common)
            if overlap > most and rows[i].group == rows[after[n]].group:
                most, best[n] = overlap, i


def insert_rows(rows: Records, after: Ints, guests: Ints) -> None:
    """Put (n,) rows into the gaps that follow the rows `after`. Those of one gap come in order."""
    following = rows["next"][after]
    is_first, is_last = np.diff(after, prepend=-1) != 0, np.diff(after, append=-1) != 0
    earlier = np.where(is_first, after, np.roll(guests, 1))
    rows["next"][earlier], rows["previous"][guests] = guests, earlier
    last, resumed = guests[is_last], following[is_last]
    rows["next"][last], rows["previous"][resumed] = resumed, last
    rows["dropped"][guests], rows["realness"][guests] = False, rows["realness"][after]
    rows["confidence"][guests] = rows["confidence"][following]
