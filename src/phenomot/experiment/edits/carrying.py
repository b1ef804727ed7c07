"""What a new run of a sequence takes over from its folder: the edits, and the tracks' numbers."""

from contextlib import suppress
from pathlib import Path

from phenomot.corrections.decisions import Decisions
from phenomot.corrections.editable_tracks import EditableTracks, Snapshot
from phenomot.corrections.log import Log, note_of
from phenomot.corrections.numbering import TrackNumbers
from phenomot.corrections.references import FrameNames
from phenomot.data import Detections
from phenomot.errors import PhenomotError
from phenomot.experiment.edits.edit_folder import log_in
from phenomot.experiment.edits.stored import Stored
from phenomot.experiment.results import Result
from phenomot.experiment.settings import GIVEN, Settings


def decisions_in(folder: Path) -> Decisions:
    """Return what the edits in a sequence's folder add up to. The folder need not exist."""
    edits, seen = log_in(folder).edits, None
    changes = (change for edit in edits for change in edit.changes)
    # The first format did not say which frames there were. The last run's are the best witness.
    if any("reach" in one and "seen" not in one for one in changes):
        with suppress(PhenomotError):
            last = Result.open(folder).tracks()
            seen = note_of(last.found).get("seen") or FrameNames(last.clock).extent()
    return Decisions(edits, seen)


def with_former_numbers(tracks: Detections, folder: Path, settings: Settings) -> Detections:
    """Return new tracks under the numbers that they have in a folder's results.

    Other settings number afresh unless the results were reviewed, so that settings alone, in any
    folder, give the same tables. Identities that the input gave keep its numbers.
    """
    with suppress(PhenomotError):  # damaged results are about to be replaced
        result, log = Result.find(folder), log_in(folder)
        if (
            result
            and settings.method != GIVEN
            and (log.size or _is_same(result.settings, settings))
        ):
            return _numbers_in(result, log).given_to(tracks)
    return tracks


def _is_same(first: Settings, second: Settings) -> bool:
    return first.to_json() == second.to_json()


def _numbers_in(result: Result, log: Log) -> TrackNumbers:
    """Return the numbers as the reviewer last saw them, which the files may not yet hold."""
    table = Stored(result.folder).open()
    note = note_of(table.found)
    top = max(int(table.tracks.max(initial=0)), note.get("top", 0))
    if (solved := log.count_to(note.get("shown"))) is None:
        return TrackNumbers.of(table, top, log.undone)
    if solved < len(log.edits):
        tracks = EditableTracks(table)
        for edit in log.edits[solved:]:
            for change in edit.changes:
                tracks.apply(change)
            top = max(top, tracks.top)
        table = Snapshot(tracks).table()
    return TrackNumbers.of(table, top)
