"""What a new run of a sequence takes over from its folder: the edits, and the tracks' numbers."""

from contextlib import suppress
from pathlib import Path

from phenomot import formats
from phenomot.corrections.decisions import Decisions
from phenomot.corrections.editable_tracks import EditableTracks, Snapshot
from phenomot.corrections.log import Log, note_of
from phenomot.corrections.numbering import TrackNumbers
from phenomot.corrections.references import FrameNames
from phenomot.data import Detections
from phenomot.errors import PhenomotError
from phenomot.experiment.edits.edit_folder import FOLDER, log_in
from phenomot.experiment.edits.stored import BASE, Stored
from phenomot.experiment.records import TRACKS
from phenomot.experiment.results import Result
from phenomot.experiment.settings import GIVEN, Settings


def decisions_in(folder: Path) -> Decisions:
    """Return what the edits in a sequence's folder add up to. The folder need not exist."""
    edits, seen = log_in(folder).edits, None
    changes = (change for edit in edits for change in edit.changes)
    # The first format did not say which frames there were. The last run's are the best witness.
    if any("reach" in one and "seen" not in one for one in changes):
        last = _last_table(folder)
        if last is not None:
            seen = note_of(last.found).get("seen") or FrameNames(last.clock).extent()
    return Decisions(edits, seen)


def with_former_numbers(tracks: Detections, folder: Path, settings: Settings) -> Detections:
    """Return new tracks under the numbers that they have in a folder's results.

    Other settings number afresh unless the results were reviewed, so that settings alone, in any
    folder, give the same tables. Identities that the input gave keep its numbers.
    """
    log = log_in(folder)
    if settings.method == GIVEN or not (log.size or _had_settings(folder, settings)):
        return tracks
    last = _last_table(folder)
    return tracks if last is None else _numbers_in(last, log).given_to(tracks)


def _had_settings(folder: Path, settings: Settings) -> bool:
    with suppress(PhenomotError):
        return Result.open(folder).settings.to_json() == settings.to_json()
    return False


def _last_table(folder: Path) -> Detections | None:
    """Return the table that edits start from, or if that is damaged, the best one that is left."""
    with suppress(PhenomotError):
        return Stored(folder).open()
    for file in (folder / TRACKS, folder / FOLDER / BASE):
        with suppress(PhenomotError):
            return formats.read(file, "parquet")
    return None


def _numbers_in(table: Detections, log: Log) -> TrackNumbers:
    """Return the numbers as the reviewer last saw them, which the files may not yet hold."""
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
