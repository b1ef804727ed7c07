"""A reviewer's corrections: their log, what they do to a table, and what to ask next."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.experiment.edits.decisions import Decisions
    from phenomot.experiment.edits.log import is_solved
    from phenomot.experiment.edits.saving import caught_up
    from phenomot.experiment.edits.session import Session
else:
    __getattr__ = exports(
        __name__,
        {
            ".decisions": "Decisions",
            ".log": "is_solved",
            ".saving": "caught_up",
            ".session": "Session",
        },
    )

__all__ = ["Decisions", "Session", "caught_up", "is_solved"]
