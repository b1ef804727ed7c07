"""The inputs of the join MLP: a link's own, and the rates of birth and death at its two ends."""

import numpy as np

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.tracking.auto.model.rates import Census, Surroundings
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import Tracklets

_LONG = 400  # rows or frames; the simulated scenes teach no more
_SAME_MOMENT = 3  # frames


def join_features(
    scene: TrackingScene, tracklets: Tracklets, census: Census, earlier: Ints, later: Ints
) -> Floats32:
    """Return (E, F) what the whole sequence says about links from `earlier` rows to `later`."""
    rows, frames = scene.rows, scene.frames
    lost, regained = rows["frame"][earlier], rows["frame"][later]
    tail, span = tracklets.tails[tracklets.of_row[earlier]], regained - lost

    def in_gap(values: Ints) -> Floats:
        sums = np.cumsum(values)
        return np.asarray((sums[regained - 1] - sums[lost]) / np.maximum(span - 1, 1))

    most, mean = census.most[lost], census.mean[lost]
    spanned = (rows["next"][tail] >= 0) | (rows["previous"][later] >= 0)
    of_link = {
        "log_duplicates": np.log1p(tracklets.rows_before[tail] - tracklets.rows_before[earlier]),
        "empty_share": in_gap(frames["first"] == frames["stop"]),
        "moving_share": (frames["motion_count"][regained] - frames["motion_count"][lost]) / span,
        "full_share": in_gap(census.present == census.most) * ~spanned,
        "log_most": np.log(np.minimum(most, 50)),
        "log_short_at_ends": np.log(0.02 + 1 - census.at_ends[lost] / most),
        "log_vacant_share": np.log(0.01 + 1 - mean / most),
        "log_unseen_share": np.log(0.01 + 1 - census.seen[lost] / most),
        "unseen_share": 1 - census.seen[lost] / most,
        "log_dispersion": np.log(0.005 + np.minimum(census.variance[lost] / mean, 2)),
        "log_turnover": np.log(0.03 + np.minimum(census.tracks[lost] / most - 1, 20)),
    }
    sides = _of_end(scene, tracklets, tail, span, "next")
    sides += _of_end(scene, tracklets, later, span, "previous")
    return np.column_stack([*of_link.values(), *sides]).astype(np.float32)


def _of_end(
    scene: TrackingScene, tracklets: Tracklets, ends: Ints, span: Ints, link: str
) -> list[Floats]:
    """Say what became of the others that were lost near some tails, or found near some heads."""
    rows, frames, frame = scene.rows, scene.frames, scene.rows["frame"]
    is_tail = link == "next"
    events = np.sort(tracklets.tails if is_tail else tracklets.heads)
    partner = rows[link][events]
    absence = np.abs(frame[partner] - frame[events])
    came_back = (partner >= 0) * rows["confidence"][np.maximum(partner, events)].astype(np.float64)
    left = np.abs(
        frames["sequence_end" if is_tail else "sequence_start"][frame[events]] - frame[events]
    )
    gone = (1 - came_back) * (left > _SAME_MOMENT)
    stay = np.log(np.minimum(tracklets.lengths[tracklets.of_row[events]], _LONG))

    near, own = Surroundings.of(scene, events, events), np.searchsorted(events, ends)
    true_ends, returns = near.count(gone)[own], near.count(came_back)[own]
    usual_stay = (near.count(stay) + stay[:, None]) / (near.count(np.ones(len(events))) + 1)
    at_once = np.abs(frame[events][near.events] - frame[events, None]) <= _SAME_MOMENT
    together = near.total(at_once)[own, -1]
    near = near.take(own)
    absences = near.total(came_back[near.events] * (2 * absence[near.events] >= span[:, None]))
    # As many would have come or gone there during the gap, if none of them were the same.
    traffic = (true_ends + absences) * (span / near.frames)[:, None]
    history = (tracklets.rows_before if is_tail else tracklets.rows_after)[ends]
    realness = np.clip(rows["realness"][ends], 0.1, 0.9999)
    return [
        np.log(0.3 + true_ends),
        np.log(0.3 + returns),
        np.log(0.3 + absences),
        np.log(0.01 + np.minimum(traffic, 30)),
        np.log(np.minimum(span, 5 * _LONG))[:, None] - usual_stay[own],
        np.log(0.3 + together),
        stay[own],
        np.log(np.minimum(history, _LONG)),
        np.log(np.minimum(left[own], 100) + 1),
        np.log(realness / (1 - realness)),
        np.log(0.02 + np.minimum(tracklets.ranges[tracklets.of_row[ends]], 10)),
    ]
