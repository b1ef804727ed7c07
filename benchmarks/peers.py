"""The peers that phenomot is measured against: ByteTrack from `trackers`, and `trackeval`."""

import numpy as np

from phenomot.data import Detections

HOTA_PARTS = ("HOTA", "DetA", "AssA", "LocA", "DetRe", "DetPr", "AssRe", "AssPr")


def rows_by_frame(table, frames):
    """Return the row numbers of each of the ascending `frames`, in the table's order."""
    order = np.argsort(table.frames, kind="stable")
    return np.split(order, np.searchsorted(table.frames[order], frames[1:]))


def bytetrack_input(found):
    """Return one `supervision.Detections` for each frame."""
    import supervision as sv

    boxes, scores = found.boxes, np.nan_to_num(found.scores, nan=1.0)
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    return [
        sv.Detections(xyxy=corners[rows], confidence=scores[rows])
        for rows in rows_by_frame(found, found.clock.frames)
    ]


def bytetrack(frames):
    """Run ByteTrack with its defaults on `bytetrack_input`."""
    from trackers import ByteTrackTracker

    tracker = ByteTrackTracker()
    return [tracker.update(frame) for frame in frames]


def bytetrack_tracks(found):
    """Return ByteTrack's result as a table."""
    results = bytetrack(bytetrack_input(found))
    return Detections.from_xyxy(
        np.repeat(found.clock.frames, [len(result) for result in results]),
        np.vstack([result.xyxy for result in results]),
        tracks=np.concatenate([result.tracker_id for result in results]),
    )


def trackeval_input(truth, tracks, shapes=lambda table: table.boxes):
    """Return a sequence as trackeval holds it once its files are read."""
    frames = np.union1d(truth.frames, tracks.frames)
    data = {"num_timesteps": len(frames)}
    for side, table in (("gt", truth), ("tracker", tracks.tracked())):
        names, ids = np.unique(table.tracks, return_inverse=True)
        groups, shape = rows_by_frame(table, frames), shapes(table)
        data[f"{side}_ids"] = [ids[rows] for rows in groups]
        data[f"{side}_dets"] = [shape[rows] for rows in groups]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(names), len(table)
    return data


def trackeval_scores(sequences, similarity=None, threshold=0.5):
    """Return trackeval's scores of each `trackeval_input`, then pooled, under phenomot's names."""
    from trackeval import metrics
    from trackeval.datasets import MotChallenge2DBox

    similarity = similarity or MotChallenge2DBox._calculate_box_ious
    config = {"PRINT_CONFIG": False, "THRESHOLD": threshold}
    results = [{} for _ in range(len(sequences) + 1)]
    for data in sequences:
        data["similarity_scores"] = list(map(similarity, data["gt_dets"], data["tracker_dets"]))
    for metric in (metrics.HOTA(), metrics.CLEAR(dict(config)), metrics.Identity(dict(config))):
        each = [metric.eval_sequence(data) for data in sequences]
        pooled = metric.combine_sequences(dict(enumerate(each)))
        for result, values in zip(results, [*each, pooled], strict=True):
            result.update(values)
    return [_renamed(result) for result in results]


def _renamed(result):
    counts = ("IDSW", "Frag", "MT", "PT", "ML", "IDTP", "IDFN", "IDFP")
    shares = (*HOTA_PARTS, "MOTA", "MOTP", "IDF1", "IDP", "IDR")
    return {
        **{name: 100 * np.mean(result[name]) for name in shares},
        **{name: result[name] for name in counts},
        **{name: result[f"CLR_{name}"] for name in ("TP", "FN", "FP")},
        "per_threshold": {name: 100 * result[name] for name in HOTA_PARTS},
    }
