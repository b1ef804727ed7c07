"""A whole result folder under review: one queue of doubts over all its sequences."""

import os
import threading
import warnings
from contextlib import suppress
from pathlib import Path

from phenomot.corrections.log import Log
from phenomot.corrections.queue.doubts import Doubt, Doubts
from phenomot.data.order import natural_sorted
from phenomot.errors import InputError, PhenomotError, PhenomotWarning, explain
from phenomot.experiment.batch import retrack
from phenomot.experiment.edits import exporting
from phenomot.experiment.edits.edit_folder import log_in
from phenomot.experiment.edits.labels import Labels
from phenomot.experiment.edits.places import regions_file
from phenomot.experiment.edits.queue_entries import QueueEntry
from phenomot.experiment.edits.review_folders import folders_in, is_labelling
from phenomot.experiment.edits.session import Session
from phenomot.experiment.edits.stored import Stored
from phenomot.experiment.reconcile import reconcile
from phenomot.experiment.records import EXPERIMENT, RUN, read_record
from phenomot.experiment.results import ChangedError
from phenomot.quality import Verdict

EXPORT = "review-export"
_EXPORTS = ("doubts", "truth", "labels", "regions")
#: Doubts of each sequence that the queue holds at a time.
DEPTH = 100
_OPEN_ROWS = 3_000_000  # more than this, and sequences that are not in use are closed


class Review:
    """The sequences of a result folder, or the frames of a folder that `phenomot label` wrote.

    Sequences are opened when they are needed. Any thread may call.

    Attributes:
        folders: Of each sequence, by name.
        faults: Why a sequence could not be opened, by name.
    """

    def __init__(self, out: str | os.PathLike[str], media: Path | None = None) -> None:
        self._media = media
        self.out = Path(out).resolve()
        self.is_labelling = is_labelling(self.out)
        if self.out.is_dir() and not self.is_labelling:
            reconcile(self.out, retrack)
        self._joining = False  # the tables of all sequences are behind
        self.folders = {folder.name: folder for folder in natural_sorted(folders_in(out))}
        if is_labelling(first := next(iter(self.folders.values()))):  # they may have been copied
            self.out, self.is_labelling = first if len(self.folders) == 1 else first.parent, True
        self.faults: dict[str, str] = {}
        self._logs: dict[str, Log] = {}
        self._locks = {name: threading.Lock() for name in self.folders}
        self._sessions: dict[str, Session] = {}
        self._doubts: dict[str, Doubts] = {}
        self._queues: dict[str, tuple[str, list[Doubt], list[QueueEntry]]] = {}

    def media_of(self, name: str) -> Path | None:
        """Return where a sequence's photos or video are now, if the user has named a place.

        That is the place itself for a lone sequence, or else what lies in it under the same names.
        """
        if self._media is None:
            return None
        former = Path(self.session(name).tracks.base.facts.media or name).parts
        # The longest ending of the old path first: many sequences keep their photos in `images`.
        endings = (
            self._media.joinpath(*former[-count:]) for count in range(len(former) - 1, 0, -1)
        )
        fallback = self._media if len(self.folders) == 1 else self._media / name
        return next((place for place in endings if place.exists()), fallback)

    def session(self, name: str) -> Session:
        """Return a sequence, as it is on disk now."""
        if name not in self.folders:
            raise InputError(f"{self.out}: has no sequence '{name}'.")
        with self._locks[name]:
            if (session := self._sessions.pop(name, None)) is None:
                folder = self.folders[name]
                session = Session(Labels(folder) if self.is_labelling else Stored(folder, retrack))
            self._sessions[name] = session
        session.refresh()
        return session

    def logs(self) -> dict[str, Log]:
        """Return the edit log of each sequence that has a sound one, as it is on disk now."""
        for name, folder in self.folders.items():
            session = self._sessions.get(name)
            if (log := session.log if session else self._logs.get(name)) and not log.is_behind():
                self._logs[name] = log
                continue
            try:
                self._logs[name] = log_in(folder)
            except PhenomotError:  # opening the sequence says why
                self._logs.pop(name, None)
        return dict(self._logs)

    def verdict(self, name: str) -> Verdict | None:
        """Return how far a sequence can be trusted, as its files last had it."""
        with suppress(PhenomotError):
            return Verdict.stored(read_record(self.folders[name] / RUN) or {})
        return None

    def opens(self, name: str) -> bool:
        """Return whether a sequence can be opened."""
        with suppress(PhenomotError):
            return bool(self.session(name))
        return False

    def doubts(self, name: str) -> tuple[Doubts, list[Doubt]]:
        """Return a sequence's ranker, and its worst doubts."""
        session = self.session(name)
        with session.lock:
            tracks, ranker = session.tracks, self._doubts.get(name)
            if ranker is None or ranker.tracks is not tracks:
                ranker = self._doubts[name] = Doubts(tracks)
            if self._queues.get(name, [None])[0] != session.revision:
                worst = ranker.ranked(DEPTH)
                listed = [QueueEntry.of(doubt, tracks, name) for doubt in worst]
                self._queues[name] = session.revision, worst, listed
            return ranker, self._queues[name][1]

    @property
    def unsurveyed(self) -> list[str]:
        """The sequences whose doubts are not yet in the queue."""
        done = self._queues.keys() | self.faults.keys()
        return [] if self.is_labelling else [name for name in self.folders if name not in done]

    def survey(self, name: str) -> None:
        """Put a sequence's doubts in the queue. One that cannot be opened stops no other."""
        try:
            self.doubts(name)
        except Exception as error:
            self.faults[name] = explain(error, self.folders[name])
            self._queues.pop(name, None)

    def queue(self) -> list[QueueEntry]:
        """Return the doubts of all surveyed sequences, worst first."""
        for name, session in list(self._sessions.items()):
            if name in self._queues and self._queues[name][0] != session.revision:
                self.survey(name)
        doubts = (one for _, _, listed in list(self._queues.values()) for one in listed)
        return sorted(doubts, key=lambda one: (-one.priority, one.sequence))

    @property
    def unsaved_rows(self) -> int | None:
        """How many rows `save` would write; None if no table is behind its log."""
        behind = [len(s.tracks.base) for s in list(self._sessions.values()) if not s.is_saved]
        return sum(behind) if behind or self._joining else None

    def save(self) -> None:
        """Bring the tables up to date with the edits."""
        written = False
        for session in list(self._sessions.values()):
            with suppress(ChangedError):  # the next save starts from the new run
                written |= session.save()
        root = next(iter(self.folders.values())).parent
        is_joined = not self.is_labelling and (root / EXPERIMENT).is_file()
        self._joining |= written and is_joined
        if self._joining and (unsaved := reconcile(root, in_review=self._sessions).unsaved):
            raise InputError(unsaved)
        self._joining = False

    def tidy(self, keep: str | None = None) -> None:
        """Close the sequences that were used longest ago, when they hold too many rows."""
        rows = 0
        for name, session in reversed(list(self._sessions.items())):
            rows += len(session.tracks.base) + 10_000
            if rows > _OPEN_ROWS and name != keep and session.is_saved:
                with self._locks[name]:
                    self._sessions.pop(name, None)
                    self._doubts.pop(name, None)

    def export(self, what: str, place: Path | None = None, overwrite: bool = False) -> Path:
        """Write all sequences' `doubts`, `truth`, `labels` or `regions`, and return where.

        In a `place` of the user's, what is there already is replaced only with `overwrite`.
        """
        if what not in _EXPORTS:
            raise InputError(f"There is no export '{what}'. Choose from: {', '.join(_EXPORTS)}.")
        if place and not overwrite:
            exporting.check_free(what, place, self.folders)
        place = place or self.out / EXPORT / ("doubts.csv" if what == "doubts" else what)
        queue, unfit = [], []
        for name in self.folders:
            session = self.session(name)
            if what == "doubts":
                with session.lock:
                    ranked = self.doubts(name)[0].ranked()
                    queue += [QueueEntry.of(doubt, session.tracks, name) for doubt in ranked]
            elif what == "regions":
                content = regions_file(session.tracks, self.media_of(name))
                exporting.write_regions(content, place / f"{name}.json")
            else:
                write = (
                    exporting.write_truth if what == "truth" else exporting.write_training_labels
                )
                table, moved = session.table(), self.media_of(name)
                try:
                    write(table.with_facts(media=str(moved)) if moved else table, place / name)
                except exporting.NoLabelsError as error:
                    unfit.append(error)
            self.tidy(name)
        if len(unfit) == len(self.folders):
            raise unfit[0]
        for fault in unfit:
            warnings.warn(str(fault), PhenomotWarning, stacklevel=2)
        if what == "doubts":
            exporting.write_queue(
                sorted(queue, key=lambda one: (-one.priority, one.sequence)), place
            )
        return place
