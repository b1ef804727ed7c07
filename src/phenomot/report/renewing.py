"""Keeps a result folder's report in step with its results. Imports nothing slow until it must."""

import warnings
from collections.abc import Callable
from pathlib import Path

from phenomot.errors import InputError
from phenomot.experiment.records import CONTENTS, EXPERIMENT, RUN, TABLES, read_record
from phenomot.report.files import FIGURES, LIST, PAGE, PicturesWarning, digest


def behind(out: Path) -> list[Path]:
    """Return the folders in or around `out` whose report is older than their results."""
    out = out.resolve()
    pages = [out / PAGE, *sorted(out.glob(f"[!.]*/{PAGE}"))]
    if (out / RUN).is_file() and (out.parent / EXPERIMENT).is_file():
        pages.append(out.parent / PAGE)
    return [page.parent for page in pages if page.is_file() and _is_behind(page)]


def renew(folder: Path, progress: Callable[[int, int], None] | None = None) -> Path:
    """Write a folder's report again, with the options that it was last given."""
    record = read_record(folder / FIGURES / LIST) or {}
    if record.get("page") != digest((folder / PAGE).read_bytes()):
        raise InputError("It is not as phenomot wrote it.")
    from phenomot.report.page import write_report  # slow to import

    try:
        with warnings.catch_warnings(action="error", category=PicturesWarning):
            return write_report(folder, progress=progress, **record["options"])
    except PicturesWarning as warning:
        raise InputError("A new one would lack pictures, which cannot be read now.") from warning


def _is_behind(page: Path) -> bool:
    written = page.stat().st_mtime_ns
    patterns = [f"{depth}{name}" for depth in ("", "[!.]*/") for name in (RUN, "edits/*.jsonl")]
    patterns.append(f"{TABLES}/{CONTENTS}")  # follows the sample sheet, and sequences that fail
    sources = (file for pattern in patterns for file in page.parent.glob(pattern))
    return any(file.stat().st_mtime_ns > written for file in sources)
