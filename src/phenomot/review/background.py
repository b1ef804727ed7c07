"""The work that no request waits for: surveying sequences, and rewriting tables after edits."""

import threading
import time

from phenomot.errors import explain
from phenomot.experiment.edits import Review

_LULL = 0.3  # seconds without an edit before tables are rewritten
_ROWS_A_SECOND = 400_000  # large tables wait longer, so that writing does not slow the edits
_RETRY = 3.0  # seconds


class BackgroundWorker(threading.Thread):
    """Runs beside the server.

    Attributes:
        fault: Why the tables could not be written at the last attempt.
        current: The sequence that a page last asked for.
    """

    def __init__(self, review: Review) -> None:
        super().__init__(name="background", daemon=True)
        self.review = review
        self.fault: str | None = None
        self.current: str | None = None
        self._edited = 0.0
        self._stopping = threading.Event()

    def touch(self) -> None:
        """Note that an edit was just made."""
        self._edited = time.monotonic()

    def run(self) -> None:
        review = self.review
        while not self._stopping.wait(0 if review.unsurveyed and not self.fault else 0.1):
            try:
                self._work()
            except Exception as error:  # the page shows it, and the log still holds the edits
                self.fault = explain(error, review.out)
                self._stopping.wait(_RETRY)

    def _work(self) -> None:
        review, rows = self.review, self.review.unsaved_rows
        if rows is not None and time.monotonic() > self._edited + _LULL + rows / _ROWS_A_SECOND:
            review.save()
            self.fault = None
        for name in review.unsurveyed[:1]:
            review.survey(name)
        review.tidy(self.current)

    def finish(self) -> None:
        """Stop, and write what is still to be written."""
        self._stopping.set()
        self.join()
        self.review.save()
