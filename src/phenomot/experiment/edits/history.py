"""One undo history over the logs of all sequences, in the order in which edits were made."""

from collections.abc import Mapping
from dataclasses import dataclass

from phenomot.corrections.log import Edit, Log


@dataclass(frozen=True)
class UndoStep:
    """An edit that can be undone or redone next, and its sequence."""

    sequence: str
    edit: Edit


def next_undo(logs: Mapping[str, Log]) -> UndoStep | None:
    """Return the newest edit in force."""
    turns = (UndoStep(name, log.edits[-1]) for name, log in logs.items() if log.edits)
    return max(turns, key=lambda turn: turn.edit.at, default=None)


def next_redo(logs: Mapping[str, Log]) -> UndoStep | None:
    """Return the edit that was undone last, unless any sequence has been edited since."""
    if not (names := [name for name, log in logs.items() if log.undone]):
        return None
    name = max(names, key=lambda name: logs[name].undone_at[-1])
    is_current = all(log.last_made <= logs[name].undone_at[-1] for log in logs.values())
    return UndoStep(name, logs[name].undone[-1]) if is_current else None
