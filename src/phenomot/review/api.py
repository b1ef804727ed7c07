"""The requests that the page makes. Each takes plain values, and answers with JSON or a picture."""

import threading
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import ConfigDict, validate_call

from phenomot.corrections import actions
from phenomot.corrections.log import ConflictError
from phenomot.corrections.queue import questions
from phenomot.drawing.colours import TRACK_COLOURS
from phenomot.errors import InputError
from phenomot.experiment.edits import Review, labels, places
from phenomot.experiment.edits.session import Session
from phenomot.review import views
from phenomot.review.background import BackgroundWorker
from phenomot.review.jpeg_frames import JpegFrames
from phenomot.review.views import Json

if TYPE_CHECKING:
    from phenomot.vision.labelling import Outliner

checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))
_ACTIONS: tuple[Callable[..., str], ...] = (
    *(actions.swap, actions.merge, actions.split, actions.delete, actions.delete_track),
    *(actions.restore, actions.classify, actions.draw, actions.move),
    *(questions.same, questions.different, questions.real),
    *(places.set_regions, places.set_scale, labels.finish),
)
ACTIONS = {action.__name__: action for action in _ACTIONS}
#: The methods of `Api` that answer GET and POST at /api/<method>.
READS = ("run", "queue", "pulse", "sequence", "state", "frame", "picture", "question")
WRITES = ("edit", "outline", "export")
_QUEUE = 50
_OPEN_MEDIA = 3


class Api:
    """One review. `name` is always that of a sequence, and `step` a position in its clock."""

    def __init__(self, review: Review) -> None:
        self.review = review
        self.worker = BackgroundWorker(review)
        self._pictures: dict[str, JpegFrames] = {}
        self._opening, self._outlining = threading.Lock(), threading.Lock()

    def run(self) -> Json:
        """Describe the folder as a whole."""
        from phenomot.vision.labelling import Outliner

        review = self.review
        return {
            "title": review.out.name,
            "sequences": list(review.folders),
            "first": next(filter(review.opens, review.folders), next(iter(review.folders))),
            "labelling": review.is_labelling,
            "outliner": Outliner.available(),
            "colours": TRACK_COLOURS,
        }

    def queue(self, name: str | None = None) -> Json:
        """List the worst doubts of all sequences, among which will be those of `name`."""
        if name is not None and name in self.review.unsurveyed:
            self.review.survey(name)
        waiting, doubts = len(self.review.unsurveyed), self.review.queue()
        return {
            "doubts": [asdict(one) for one in doubts[:_QUEUE]],
            "more": len(doubts) >= _QUEUE,
            "waiting": waiting,
            "faults": list(self.review.faults.values()),
        }

    def pulse(self, name: str) -> Json:
        """Say whether anything has changed, and whether the tables have caught up."""
        revision = self._session(name).revision
        saved = self.review.unsaved_rows is None
        return {"revision": revision, "saved": saved, "fault": self.worker.fault}

    def sequence(self, name: str) -> Json:
        session = self._session(name)
        pictures = self._pictures_of(name)
        with session.lock:
            return views.sequence(session, pictures) | {"state": views.state(session)}

    def state(self, name: str) -> Json:
        with (session := self._session(name)).lock:
            return views.state(session)

    def frame(self, name: str, step: int) -> Json:
        with (session := self._session(name)).lock:
            return views.frame(session, step)

    def picture(self, name: str, step: int) -> bytes:
        return self._pictures_of(name).jpeg(step)

    def question(self, name: str, before: int, after: int) -> Json:
        with (session := self._session(name)).lock:
            ranker, doubts = self.review.doubts(name)
            for doubt in doubts:
                if (doubt.before, doubt.after) == (before, after):
                    return views.question(ranker, doubt) | {"revision": session.revision}
        raise ConflictError("This doubt has been settled meanwhile.")

    def edit(self, name: str, revision: str, action: str, given: Json | None = None) -> Json:
        """Make an edit, which is on disk before this answers; or `undo`, `redo` or `solve`."""
        self.worker.touch()
        with (session := self._session(name)).lock:
            session.expect(revision)
            if action == "undo":
                says = f"Undone: {session.undo()}"
            elif action == "redo":
                says = session.redo()
            elif action == "solve":
                session.solve()
                says = "Tracked again, around your edits"
            elif action in ACTIONS:
                says = session.edit(checked(ACTIONS[action]), **given or {})
            else:
                raise InputError(
                    f"There is no action '{action}'. Choose from: {', '.join(ACTIONS)}."
                )
            return {"says": says, "state": views.state(session)}

    def outline(self, name: str, step: int, box: actions.Box) -> Json:
        """Return the mask of the object in a box, and the mask's own tight box."""
        from phenomot.data import masks

        pixels = self._pictures_of(name).pixels(step)
        with self._outlining:
            (mask,) = self._outliner.outline(pixels, np.array([box]), key=(name, step))
        if not masks.areas([mask])[0]:
            return {"box": box}
        return {"mask": mask, "box": masks.boxes([mask])[0].tolist()}

    def export(self, what: Literal["doubts", "truth", "labels", "regions"]) -> Json:
        """Write into the result folder, and say where."""
        return {"path": str(self.review.export(what))}

    @cached_property
    def _outliner(self) -> "Outliner":
        from phenomot.vision.labelling import Outliner

        return Outliner()

    def _session(self, name: str) -> Session:
        self.worker.current = name
        return self.review.session(name)

    def _pictures_of(self, name: str) -> JpegFrames:
        base = self._session(name).tracks.base
        with self._opening:
            pictures = self._pictures.pop(name, None)
            if pictures is None or pictures.table is not base:
                pictures = JpegFrames(base, self.review.media_of(name))
            self._pictures = dict(list(self._pictures.items())[1 - _OPEN_MEDIA :]) | {
                name: pictures
            }
        return pictures
