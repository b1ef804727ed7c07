"""Where a sequence's folder, or one of labels, keeps what the review has done."""

from pathlib import Path

from phenomot.corrections.log import Log

FOLDER = "edits"


def log_in(folder: Path) -> Log:
    """Read the edit log of a folder. Neither need exist."""
    return Log(folder / FOLDER / "log.jsonl")
