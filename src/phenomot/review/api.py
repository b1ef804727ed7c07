"""The requests that the page makes. Each takes plain values, and answers with JSON or a picture."""

import threading
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from phenomot.corrections import actions
from phenomot.corrections.log import ConflictError, Log
from phenomot.corrections.queue import questions
from phenomot.drawing.colours import TRACK_COLOURS
from phenomot.errors import InputError
from phenomot.experiment.edits import Review, history, labels, places
from phenomot.experiment.edits.session import Session
from phenomot.review import shaping, views
from phenomot.review.arguments import checked
from phenomot.review.background import BackgroundWorker
from phenomot.review.jpeg_frames import JpegFrames
from phenomot.review.views import Json

if TYPE_CHECKING:
    from phenomot.vision.labelling import Outliner

_ACTIONS: tuple[Callable[..., str], ...] = (
    *(actions.swap, actions.merge, actions.split, actions.delete, actions.delete_track),
    *(actions.restore, actions.classify),
    *(questions.same, questions.different, questions.real),
    *(places.set_regions, places.set_scale, labels.finish),
)
ACTIONS = {action.__name__: action for action in _ACTIONS}
#: The methods of `Api` that answer GET and POST at /api/<method>.
READS = ("run", "queue", "pulse", "sequence", "state", "frame", "picture", "question", "verdicts")
WRITES = ("edit", "undo", "redo", "outline", "export")
_QUEUE = 50
_PREPARED = 3  # doubts whose frames are decoded in advance
_OPEN_MEDIA = 3


class Api:
    """One review. `name` is always that of a sequence, and `step` a position in its clock."""

    def __init__(self, review: Review) -> None:
        self.review = review
        self.worker = BackgroundWorker(review)
        self._pictures: dict[str, JpegFrames] = {}
        self._opening, self._outlining = threading.Lock(), threading.Lock()
        self._editing = threading.Lock()  # one history spans the sequences

    def run(self) -> Json:
        """Describe the folder as a whole."""
        from phenomot.vision.labelling import Outliner

        review = self.review
        return {
            "title": review.out.name,
            "sequences": list(review.folders),
            "first": next(filter(review.opens, review.folders), next(iter(review.folders))),
            "labelling": review.is_labelling,
            "folder": str(review.out),
            "outliner": Outliner.available(),
            "colours": TRACK_COLOURS,
        }

    def queue(self, name: str | None = None) -> Json:
        """List the worst doubts of all sequences, among which will be those of `name`."""
        if name is not None and name in self.review.unsurveyed:
            self.review.survey(name)
        waiting, doubts = len(self.review.unsurveyed), self.review.queue()
        own = [one for one in doubts[_QUEUE:] if one.sequence == name]
        return {
            "doubts": [asdict(one) for one in doubts[:_QUEUE] + own[:_QUEUE]],
            "more": len(doubts) >= _QUEUE,
            "waiting": waiting,
            "faults": list(self.review.faults.values()),
        }

    def verdicts(self) -> Json:
        """Give the `quality`, `reasons` and `advice` of each sequence that has them."""
        verdicts = {name: self.review.verdict(name) for name in self.review.folders}
        return {name: asdict(one) for name, one in verdicts.items() if one}

    def pulse(self, name: str) -> Json:
        """Say whether anything has changed, and whether the tables have caught up."""
        return {"revision": self._session(name).revision, **self._shared_state()}

    def sequence(self, name: str) -> Json:
        session = self._session(name)
        pictures = self._pictures_of(name)
        with session.lock:
            return views.sequence(session, pictures) | {"state": self._state(session)}

    def state(self, name: str) -> Json:
        with (session := self._session(name)).lock:
            return self._state(session)

    def frame(self, name: str, step: int) -> Json:
        with (session := self._session(name)).lock:
            return views.frame(session, step)

    def picture(self, name: str, step: int) -> bytes:
        return self._pictures_of(name).jpeg(step)

    def question(self, name: str, before: int, after: int) -> Json:
        pictures = self._pictures_of(name)
        with (session := self._session(name)).lock:
            ranker, doubts = self.review.doubts(name)
            for place, doubt in enumerate(doubts):
                if (doubt.before, doubt.after) == (before, after):
                    # A seek in a video takes longer than an answer should.
                    coming = [(one.before, one.after) for one in doubts[place + 1 :][:_PREPARED]]
                    pictures.prepare(session.tracks.step[np.ravel(coming).astype(int)].tolist())
                    return views.question(ranker, doubt) | {"revision": session.revision}
        raise ConflictError("This doubt has been settled meanwhile.")

    def edit(self, name: str, revision: str, action: str, given: Json | None = None) -> Json:
        """Make an edit, which is on disk before this answers; or `solve` the sequence again."""
        self.worker.touch()
        with self._editing, (session := self._session(name)).lock:
            session.expect(revision)
            drawn = set(session.tracks.drawings)
            if action == "solve":
                session.solve()
                says = "Tracked again, around your edits"
            else:
                says = session.edit(checked(self._action(name, action)), **given or {})
            row = next(iter(session.tracks.drawings.keys() - drawn), None)
            new = None if row is None else {"row": row, "box": session.tracks.boxes[row].tolist()}
            return {"says": says, "state": self._state(session), "drawn": new}

    def undo(self, digest: str) -> Json:
        """Take back the newest edit of all sequences, if that is the one that the page named."""
        return self._travel(history.next_undo, Session.undo, digest, "Undone")

    def redo(self, digest: str) -> Json:
        """Make again the edit that was undone last, if that is the one that the page named."""
        return self._travel(history.next_redo, Session.redo, digest, "Redone")

    def outline(self, name: str, step: int, box: actions.Box) -> Json:
        """Return SAM's mask of the object in a box. This takes seconds, and changes nothing."""
        pixels = self._pictures_of(name).pixels(step)
        key = name, self._session(name).revision.partition(".")[0], step
        with self._outlining:
            (mask,) = self._outliner.outline(pixels, np.array([box]), key)
        return {"mask": mask}

    def export(self, what: Literal["doubts", "truth", "labels", "regions"]) -> Json:
        """Write into the result folder, and say where."""
        return {"path": str(self.review.export(what))}

    @cached_property
    def _outliner(self) -> "Outliner":
        from phenomot.vision.labelling import Outliner

        return Outliner()

    def _action(self, name: str, action: str) -> Callable[..., str]:
        if action in shaping.ACTIONS:
            method: Callable[..., str] = getattr(shaping.Shaping(self._pictures_of(name)), action)
            return method
        if action not in ACTIONS:
            known = ", ".join([*ACTIONS, *shaping.ACTIONS])
            raise InputError(f"There is no action '{action}'. Choose from: {known}.")
        return ACTIONS[action]

    def _travel(
        self,
        choose: Callable[[dict[str, Log]], history.UndoStep | None],
        move: Callable[[Session], str],
        digest: str,
        verb: str,
    ) -> Json:
        self.worker.touch()
        with self._editing:
            if (turn := choose(self.review.logs())) is None or turn.edit.digest != digest:
                raise ConflictError("Another tab has made an edit meanwhile, so nothing was done.")
            with (session := self._session(turn.sequence)).lock:
                return {
                    "says": f"{verb}: {move(session)}",
                    "sequence": turn.sequence,
                    "place": views.place(session.tracks, turn.edit),
                    "state": self._state(session),
                }

    def _state(self, session: Session) -> Json:
        return views.state(session) | self._shared_state()

    def _shared_state(self) -> Json:
        """Describe what all sequences share: the history, and whether the files have caught up."""
        logs, saved = self.review.logs(), self.review.unsaved_rows is None
        return {
            "undo": views.turn(history.next_undo(logs)),
            "redo": views.turn(history.next_redo(logs)),
            "saved": saved,
            "fault": None if saved else self.worker.fault,
        }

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
