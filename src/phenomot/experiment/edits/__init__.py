"""A reviewer's corrections: their log, what they do to a table, and what to ask next."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.experiment.edits.decisions import Decisions
    from phenomot.experiment.edits.log import is_solved
    from phenomot.experiment.edits.review import Review
    from phenomot.experiment.edits.saving import caught_up
else:
    __getattr__ = exports(
        __name__,
        {
            ".decisions": "Decisions",
            ".log": "is_solved",
            ".review": "Review",
            ".saving": "caught_up",
        },
    )

__all__ = ["Decisions", "Review", "caught_up", "is_solved"]
