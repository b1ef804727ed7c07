"""What the page draws, as plain values for JSON."""

from typing import Any

import numpy as np

from phenomot.corrections.actions import class_of, known
from phenomot.corrections.editable_tracks import PAIRED, REASONS, EditableTracks, RowState, follow
from phenomot.corrections.log import Edit
from phenomot.corrections.queue import questions
from phenomot.corrections.queue.doubts import Doubt, Doubts
from phenomot.corrections.references import references_in
from phenomot.data import keypoints, masks
from phenomot.data.arrays import Ints
from phenomot.data.table import MASK
from phenomot.experiment.edits.history import UndoStep
from phenomot.experiment.edits.places import regions_of
from phenomot.experiment.edits.session import Session
from phenomot.review.jpeg_frames import JpegFrames

Json = dict[str, Any]
_TRAIL = 12  # sightings drawn behind each box, and on both sides of a question
_HISTORY = 30


def sequence(session: Session, pictures: JpegFrames) -> Json:
    """Describe what edits do not change."""
    base = session.tracks.base
    return {
        "frames": base.clock.frames.tolist(),
        "seconds": None if base.clock.seconds is None else base.clock.seconds.round(3).tolist(),
        "files": base.clock.names,
        "geometry": base.geometry,
        "boxed": len(base) > 0,
        "subject": base.setup.subject,
        "whole": [0, 0, *pictures.size] if pictures.size else _extent(session.tracks),
        "pictures": pictures.exist,
        "notice": pictures.notice,
    }


def state(session: Session) -> Json:
    """Describe what edits change. A track is its number, first and last step, and sightings."""
    tracks, log = session.tracks, session.log
    finished = tracks.value("finished") or ()
    named = (one for edit in reversed(log.edits) for one in edit.changes if "name" in one)
    return {
        "revision": session.revision,
        "tracks": [
            [number, tracks.step.item(rows[0]), tracks.step.item(rows[-1]), len(rows)]
            for number, rows in sorted(tracks.members.items())
        ],
        "classes": tracks.classes,
        "last_class": next(named, {}).get("name"),
        "history": [edit.says for edit in log.edits[-_HISTORY:]],
        "edits": len(log.edits),
        "lost": session.lost,
        "scale": tracks.values.get("scale", tracks.base.facts.mm_per_pixel),
        "ruler": tracks.value("ruler"),
        "regions": regions_of(tracks),
        "finished": [step for name in finished if (step := tracks.frames.step(name)) >= 0],
    }


def turn(one: UndoStep | None) -> Json | None:
    """Describe the edit that an undo or a redo would be about."""
    if one is None:
        return None
    return {"sequence": one.sequence, "says": one.edit.says, "digest": one.edit.digest}


def place(tracks: EditableTracks, edit: Edit) -> Json:
    """Say where an edit shows: among the `regions`, or in the `steps` from one to another."""
    change = edit.changes[0] if edit.changes else {"do": None, "boxes": []}
    if change["do"] in ("regions", "scale"):
        return {"regions": True}
    if "frame" in change:
        return {"steps": [max(tracks.frames.step(change["frame"]), 0)] * 2}
    boxes = references_in(change["boxes"])
    boxes = boxes[1:] if change["do"] in PAIRED else boxes  # a link shows in its later frame
    steps = sorted(tracks.frames.step(one[0]) for one in boxes[:1] + boxes[-1:])
    return {"steps": steps, "box": boxes[0][1:5]} if steps and steps[0] >= 0 else {}


def frame(session: Session, step: int) -> Json:
    """Describe the boxes of one frame."""
    tracks = known(session.tracks, step=step)
    rows = tracks.rows_at(step)
    numbers, states = tracks.tracks_of(rows), tracks.state[rows]
    rejected = (states == RowState.REJECTED) | (states == RowState.DELETED)
    shown = ((numbers >= 0) | rejected) & np.isfinite(tracks.boxes[rows]).all(axis=1)
    rows, numbers = rows[shown], numbers[shown]
    given = tracks.base.rows.select("score", "reason", *{MASK} & set(tracks.base.rows.columns))
    details = given[rows[rows < len(given)]].to_dicts()
    details += [{MASK: tracks.drawings[row]} for row in rows[len(details) :]]
    columns = rows.tolist(), numbers.tolist(), tracks.boxes[rows].round(2).tolist()
    boxes = [
        _box(tracks, row, track, detail) | {"box": box, "trail": trail, "parts": parts}
        for row, track, box, trail, parts, detail in zip(
            *columns,
            _paths(tracks, rows, tracks.previous),
            _parts(tracks, rows),
            details,
            strict=True,
        )
    ]
    return {"revision": session.revision, "step": step, "boxes": boxes}


def _box(tracks: EditableTracks, row: int, track: int, detail: Json) -> Json:
    status = RowState(tracks.state[row])
    score, confidence = detail.get("score"), tracks.confidence[row]
    return {
        "row": row,
        "track": track if track >= 0 else None,
        "status": min(status, RowState.REJECTED).name.lower(),
        "reason": None if track >= 0 else REASONS.get(status, detail.get("reason")),
        "name": class_of(tracks, row),
        "score": score if score is not None and np.isfinite(score) else None,
        "confidence": None if np.isnan(confidence) else round(float(confidence), 3),
        "outline": _outline(detail[MASK]) if detail.get(MASK) else None,
    }


def question(doubts: Doubts, doubt: Doubt) -> Json:
    """Describe what is to be shown side by side, with the paths before and after."""
    tracks = doubts.tracks
    rows = np.array(questions.choices(doubts, doubt) or [doubt.after])
    earlier, ends = np.array([doubt.before]), [doubt.before, doubt.after]
    links = 1 if doubt.kind == "break" else np.ptp(tracks.rank[ends])

    def marks(rows: Ints, onward: Ints) -> list[Json]:
        columns = rows.tolist(), tracks.tracks_of(rows).tolist(), tracks.boxes[rows].tolist()
        return [
            {"row": row, "track": track, "box": box, "path": path}
            for row, track, box, path in zip(*columns, _paths(tracks, rows, onward), strict=True)
        ]

    return {
        "kind": doubt.kind,
        "steps": tracks.step[ends].tolist(),
        "unseen": int(np.ptp(tracks.step[ends]) - links),
        "before": marks(earlier, tracks.previous)[0],
        "choices": marks(rows, tracks.next),
    }


def _paths(tracks: EditableTracks, rows: Ints, onward: Ints) -> list[list[float]]:
    """Return for each row x, y, x, y... of its centre and of the next ones along `onward`."""
    chain = follow(rows, onward, _TRAIL)
    boxes = tracks.boxes[chain.T]
    centres = (boxes[..., :2] + boxes[..., 2:] / 2).round(1)
    return list(centres.reshape(len(rows), 2 * len(chain)).tolist())


def _parts(tracks: EditableTracks, rows: Ints) -> list[list[list[float]]]:
    """Return for each row the x, y of the keypoints that were seen. Drawn rows, last, have none."""
    base = tracks.base
    if keypoints.KEYPOINTS not in base.rows.columns:
        return [[] for _ in rows]
    values = keypoints.from_column(base.rows[keypoints.KEYPOINTS][rows[rows < len(base)]])[1]
    seen = [
        [[round(part.real, 3), round(part.imag, 3)] for part in own[np.isfinite(own)].tolist()]
        for own in keypoints.seen(values, base.setup.least_likelihood)
    ]
    return seen + [[] for _ in rows[len(seen) :]]


def _outline(mask: str) -> list[list[int]]:
    return [part.ravel().tolist() for part in masks.contours(mask)]


def _extent(tracks: EditableTracks) -> list[float]:
    """Return a box around all tracks, for sequences whose frame size is unknown."""
    if not (seen := tracks.track >= 0).any():
        return [0, 0, 640, 480]
    x, y, width, height = tracks.boxes.T
    low = np.array([edge.min(where=seen, initial=np.inf) for edge in (x, y)])
    high = np.array([edge.max(where=seen, initial=-np.inf) for edge in (x + width, y + height)])
    margin = (high - low).max() / 20 or 1.0
    return [*(low - margin).tolist(), *(high - low + 2 * margin).tolist()]
