"""How far the traits that follow from tracks are off, as Zhou and Zhang measure it for leaves."""

import numpy as np

from phenomot.data import Detections
from phenomot.data.arrays import Floats, Ints
from phenomot.data.row_groups import RowGroups
from phenomot.matching.assignment import assign
from phenomot.metrics.alignment import aligned
from phenomot.metrics.matches import best_matches
from phenomot.metrics.protocol import Geometry, Protocol

_LEAST_TEMPORAL_IOU = 0.3
_FEWEST_FOR_CORRELATION = 3


def trajectory_errors(
    truth: Detections, tracks: Detections, *, geometry: Geometry | None = None
) -> dict[str, float | None]:
    """Compare each true object of one sequence with the track that follows it best.

    An object and a track are paired one to one by temporal IoU, at least 0.3: the frames in which
    their shapes match, over the frames in which either is present.

    Returns:
        `emergence_mae` and `lifespan_mae` in frames, and `area_correlation`, over the
        `matched_objects` pairs; `count_rmse` of the identities per frame; `fragmentation`, the
        tracks per object; `purity`, the share of a track's matched rows on its main object.
        A value is None when there is nothing to average.
    """
    truth, tracks = aligned(truth, tracks)
    protocol = Protocol(geometry, None, None, None, 0.5).settled([truth], [tracks])
    frames = np.union1d(truth.clock.frames, tracks.frames)
    truth, tracks, graph = protocol.paired(truth, tracks)
    true, tracked = graph.truth, graph.tracks
    true_steps, steps = frames.searchsorted(truth.frames), frames.searchsorted(tracks.frames)
    edges = best_matches(graph, graph.similarity * graph.passes(0.5))
    together = np.bincount(graph.pairs[edges], minlength=len(graph.pair_truth))
    met = np.flatnonzero(together)
    objects, followers, together = graph.pair_truth[met], graph.pair_track[met], together[met]

    # The rows of each identity, which are in the order of time.
    true_rows, rows = (RowGroups(side.ids, len(side.lengths)) for side in (true, tracked))
    common = [
        np.intersect1d(true_steps[true_rows[a]], steps[rows[b]], True, return_indices=True)
        for a, b in zip(objects, followers, strict=True)
    ]
    either = true.lengths[objects] + tracked.lengths[followers] - [len(c[0]) for c in common]
    temporal = together / either
    gains = np.where(temporal >= _LEAST_TEMPORAL_IOU, temporal, 0.0)
    chosen = assign(objects, followers, gains, len(true.lengths), len(tracked.lengths))
    chosen = chosen[chosen >= 0]

    true_areas, areas = truth.boxes[:, 2:].prod(axis=1), tracks.boxes[:, 2:].prod(axis=1)
    late, correlations = [], []
    for pair in chosen:
        mine, theirs = true_rows[objects[pair]], rows[followers[pair]]
        late.append(abs(steps[theirs[0]] - true_steps[mine[0]]))
        curves = true_areas[mine[common[pair][1]]], areas[theirs[common[pair][2]]]
        if len(curves[0]) >= _FEWEST_FOR_CORRELATION and all(np.ptp(c) > 0 for c in curves):
            correlations.append(np.corrcoef(*curves)[0, 1])
    counts = [np.bincount(side, minlength=len(frames)) for side in (true_steps, steps)]
    main, matched = np.zeros(len(tracked.lengths)), np.bincount(followers, together)
    np.maximum.at(main, followers, together)
    seen = np.unique(followers)
    return {
        "emergence_mae": _mean(np.array(late)),
        "lifespan_mae": _mean(abs(true.lengths[objects] - tracked.lengths[followers])[chosen]),
        "count_rmse": float(np.sqrt(_mean((counts[0] - counts[1]) ** 2) or 0.0)),
        "area_correlation": _mean(np.array(correlations)),
        "matched_objects": len(chosen),
        "fragmentation": _mean(np.unique(objects, return_counts=True)[1]),
        "purity": _mean(main[seen] / matched[seen]),
    }


def _mean(values: Floats | Ints) -> float | None:
    return float(values.mean()) if len(values) else None
