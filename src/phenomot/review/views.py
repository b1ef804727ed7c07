"""What the page draws, as plain values for JSON."""

from typing import Any

import numpy as np

from phenomot.corrections.actions import class_of, known
from phenomot.corrections.editable_tracks import REASONS, EditableTracks, State
from phenomot.corrections.queue import questions
from phenomot.corrections.queue.doubts import Doubt, Doubts
from phenomot.data import masks
from phenomot.data.arrays import Ints
from phenomot.data.table import MASK
from phenomot.experiment.edits.places import regions_of
from phenomot.experiment.edits.session import Session
from phenomot.review.pictures import Pictures

Json = dict[str, Any]
_TRAIL = 12  # sightings drawn behind each box, and on both sides of a question
_HISTORY = 30


def sequence(session: Session, pictures: Pictures) -> Json:
    """Describe what edits do not change."""
    base = session.ledger.base
    return {
        "frames": base.clock.frames.tolist(),
        "seconds": None if base.clock.seconds is None else base.clock.seconds.round(3).tolist(),
        "files": base.clock.names,
        "geometry": base.geometry,
        "view": [0, 0, *pictures.size] if pictures.size else _extent(session.ledger),
        "pictures": pictures.exist,
        "notice": pictures.notice,
    }


def state(session: Session) -> Json:
    """Describe what edits change. A track is its number, first and last step, and sightings."""
    ledger, log = session.ledger, session.log
    finished = ledger.values.get("finished", ())
    return {
        "revision": session.revision,
        "saved": session.is_saved,
        "tracks": [
            [number, ledger.step.item(rows[0]), ledger.step.item(rows[-1]), len(rows)]
            for number, rows in sorted(ledger.members.items())
        ],
        "classes": ledger.classes,
        "history": [edit.says for edit in log.edits[-_HISTORY:]],
        "edits": len(log.edits),
        "redo": log.undone[-1].says if log.undone else None,
        "lost": session.lost,
        "scale": ledger.values.get("scale", ledger.base.facts.mm_per_pixel),
        "regions": regions_of(session),
        "finished": [step for name in finished if (step := ledger.frames.step(name)) >= 0],
    }


def frame(session: Session, step: int) -> Json:
    """Describe the boxes of one frame."""
    ledger = known(session.ledger, step=step)
    rows = ledger.rows_at(step)
    tracks, states = ledger.tracks_of(rows), ledger.state[rows]
    rejected = (states == State.REJECTED) | (states == State.DELETED)
    shown = ((tracks >= 0) | rejected) & np.isfinite(ledger.boxes[rows]).all(axis=1)
    rows, tracks = rows[shown], tracks[shown]
    given = ledger.base.rows.select("score", "reason", *{MASK} & set(ledger.base.rows.columns))
    details = given[rows[rows < len(given)]].to_dicts()
    details += [{MASK: ledger.drawings[row]} for row in rows[len(details) :]]
    columns = rows.tolist(), tracks.tolist(), ledger.boxes[rows].round(2).tolist()
    boxes = [
        _box(ledger, row, track, detail) | {"box": box, "trail": trail}
        for row, track, box, trail, detail in zip(
            *columns, _paths(ledger, rows, ledger.last), details, strict=True
        )
    ]
    return {"revision": session.revision, "step": step, "boxes": boxes}


def _box(ledger: EditableTracks, row: int, track: int, detail: Json) -> Json:
    status = State(ledger.state[row])
    score, confidence = detail.get("score"), ledger.confidence[row]
    return {
        "row": row,
        "track": track if track >= 0 else None,
        "status": min(status, State.REJECTED).name.lower(),
        "reason": None if track >= 0 else REASONS.get(status, detail.get("reason")),
        "name": class_of(ledger, row),
        "score": score if score is not None and np.isfinite(score) else None,
        "confidence": None if np.isnan(confidence) else round(float(confidence), 3),
        "outline": _outline(detail[MASK]) if detail.get(MASK) else None,
    }


def question(doubts: Doubts, doubt: Doubt) -> Json:
    """Describe what is to be shown side by side, with the paths before and after."""
    ledger = doubts.ledger
    rows = np.array(questions.choices(doubts, doubt) or [doubt.after])
    earlier, ends = np.array([doubt.before]), [doubt.before, doubt.after]
    links = 1 if doubt.kind == "break" else np.ptp(ledger.rank[ends])

    def marks(rows: Ints, onward: Ints) -> list[Json]:
        columns = rows.tolist(), ledger.tracks_of(rows).tolist(), ledger.boxes[rows].tolist()
        return [
            {"row": row, "track": track, "box": box, "path": path}
            for row, track, box, path in zip(*columns, _paths(ledger, rows, onward), strict=True)
        ]

    return {
        "kind": doubt.kind,
        "steps": ledger.step[ends].tolist(),
        "unseen": int(np.ptp(ledger.step[ends]) - links),
        "before": marks(earlier, ledger.last)[0],
        "choices": marks(rows, ledger.next),
    }


def _paths(ledger: EditableTracks, rows: Ints, onward: Ints) -> list[list[float]]:
    """Return for each row x, y, x, y... of its centre and of the next ones along `onward`."""
    chain = [rows]
    for _ in range(_TRAIL):
        chain.append(np.where(onward[chain[-1]] >= 0, onward[chain[-1]], chain[-1]))
    boxes = ledger.boxes[np.column_stack(chain)]
    centres = (boxes[..., :2] + boxes[..., 2:] / 2).round(1)
    return list(centres.reshape(len(rows), 2 * len(chain)).tolist())


def _outline(mask: str) -> list[list[float]]:
    import cv2

    crop, corner = masks.decode_crop(mask)
    if not crop.size:
        return []
    found, _ = cv2.findContours(
        crop.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=corner
    )
    return [part.ravel().tolist() for part in found]


def _extent(ledger: EditableTracks) -> list[float]:
    """Return a box around all tracks, for sequences whose frame size is unknown."""
    if not (seen := ledger.track >= 0).any():
        return [0, 0, 640, 480]
    x, y, width, height = ledger.boxes.T
    low = np.array([edge.min(where=seen, initial=np.inf) for edge in (x, y)])
    high = np.array([edge.max(where=seen, initial=-np.inf) for edge in (x + width, y + height)])
    margin = (high - low).max() / 20 or 1.0
    return [*(low - margin).tolist(), *(high - low + 2 * margin).tolist()]
