"""What a format is, and the reference to one sequence that every reader is given."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from phenomot.data import Detections
from phenomot.errors import InputError, PhenomotError
from phenomot.formats import cells
from phenomot.formats.options import ReadOptions

_HEAD_BYTES = 65536


@dataclass(frozen=True)
class Source:
    """One sequence of detections that has not been read yet. Small, and can be pickled.

    Attributes:
        name: Becomes `facts.name`. Safe as the name of a folder.
        path: The file, or the folder of per-frame files, that holds the rows.
        home: The file or folder that stands for the sequence. Nothing else in it is an input.
        format: The name of the format; None if it is left to `read` to recognise or refuse.
        part: Which sequence of `path` is meant, if it holds several.
    """

    name: str
    path: Path
    home: Path
    format: str | None = None
    part: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)

    def read(self) -> Detections:
        """Read the sequence."""
        from phenomot.formats.registry import read_source

        return read_source(self)

    def media(self) -> Path | None:
        """Return the video or the folder of photos that goes with the rows, going by names alone."""
        from phenomot.formats.sequence import media_of

        return media_of(self.path)

    def files(self) -> list[Path]:
        """Return the files whose change would change what `read` returns."""
        from phenomot.formats.sequence import seqinfo_of

        own = (
            sorted(p for p in self.path.iterdir() if p.is_file())
            if self.path.is_dir()
            else [self.path]
        )
        return own + ([info] if (info := seqinfo_of(self.path)) else [])


class Probe:
    """The start of a file, for recognising its format."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.head = file.read(_HEAD_BYTES)

    @cached_property
    def text(self) -> str:
        """The start as text, without leading space; empty for a binary file."""
        text = cells.utf8(self.head).decode().lstrip()
        return "" if "\0" in text else text

    @cached_property
    def rows(self) -> list[list[str]]:
        """The first whole lines that are not blank, split into cells."""
        if self.text.startswith(("{", "<", "[{", "[\n", "[\r", "[]", "[ ")):
            return []
        whole = self.text if len(self.head) < _HEAD_BYTES else self.text.rpartition("\n")[0]
        rows = cells.sniff((whole or self.text).encode())[1]
        return [row for row in rows if any(map(str.strip, row))]


@dataclass(frozen=True)
class Format:
    """One file format.

    Attributes:
        name: What `--format` and `--to` call it.
        suffix: The usual suffix of its file; None if it is a folder of per-frame files.
        recognises: Whether a file, or one of the per-frame files, is in this format.
        read: Reads one sequence.
        write: Writes one sequence to a draft file, or into an empty draft folder.
        parts: The sequences in a file or folder, if it can hold several; empty for just one.
    """

    name: str
    suffix: str | None
    recognises: Callable[[Probe], bool] | None = None
    read: Callable[[Source], Detections] | None = None
    write: Callable[[Detections, Path], None] | None = None
    parts: Callable[[Source], list[str]] | None = None


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn what a missing or damaged file raises into one line that names it."""
    try:
        yield
    except PhenomotError:
        raise
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: cannot be read ({error.strerror or error}). "
            "Check the path, and that you may open it."
        ) from error
    except KeyError as error:
        raise InputError(
            f"{path}: the entry {error} is missing. Export the file again, or name its --format."
        ) from error
    except (
        ValueError,
        TypeError,
        IndexError,
        AttributeError,
        OverflowError,
        pl.exceptions.PolarsError,
    ) as error:
        cause = (str(error).splitlines() or [type(error).__name__])[0][:160]
        raise InputError(
            f"{path}: the content is damaged ({cause}). Export the file again, or name its --format."
        ) from error


def kept(table: Detections) -> Detections:
    """Return the rows that belong in an export: not rejected, with a position, in frame order."""
    wanted = table.rows["status"].ne_missing("rejected").to_numpy() & table.usable
    return by_frame(table if wanted.all() else table.filter(wanted))


def by_frame(table: Detections) -> Detections:
    """Return the rows in frame order; those of one frame stay in their order."""
    if table.rows["frame"].is_sorted():
        return table
    return table.with_rows(table.rows.sort("frame", maintain_order=True))
