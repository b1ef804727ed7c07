"""What a format is, and the reference to one sequence that every reader is given."""

import gc
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

import polars as pl

from phenomot.data import Detections
from phenomot.discovery import filenames, photos
from phenomot.discovery.series import (
    WHOLE,
    Series,
    UnclearNamesError,
    has_times,
    split,
    subjects_in,
)
from phenomot.errors import InputError, PhenomotError
from phenomot.formats import hdf5, limits
from phenomot.formats.options import ReadOptions
from phenomot.formats.plain_text import plain, sniff, utf8
from phenomot.formats.tabular import delimited, workbooks

_HEAD_BYTES = 65536
_WORD = re.compile("[A-DF-Za-df-z]")  # not the e of an exponent
_Loaded = TypeVar("_Loaded")
_last: dict[object, object] = {}


@dataclass(frozen=True)
class SourceRef:
    """Where one sequence of detections lies, and how to read it: what a reader is given.

    Attributes:
        name: Becomes `facts.name`. Safe as the name of a folder.
        path: The file, or the folder of per-frame files, that holds the rows.
        home: The file or folder that stands for the sequence. Nothing else in it is an input.
        format: The name of the format; None if it is left to `read` to recognise or refuse.
        part: Which sequence of `path` is meant, if it holds several.
        truth: Whether it was asked for as answers, whose identities matter.
        names: The per-frame or per-animal files of `part`, from `path`.
    """

    name: str
    path: Path
    home: Path
    format: str | None = None
    part: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    truth: bool = False
    names: tuple[str, ...] = ()

    def series(self, names: Iterable[str]) -> Series:
        """Return the frame names in this file or folder by sequence; nothing if they are one."""
        pattern, listed = self.options.name_pattern, list(names)
        if self.options.sequence == WHOLE or not any(listed):
            return {}
        try:
            if self.path.is_dir():
                series = photos.series_in(self.path, listed, pattern, whole=False)
            else:
                series = split(listed, self.path, pattern)
        except UnclearNamesError:
            if self.truth and not pattern and not has_times(listed):
                return {}  # Photos that were picked for labelling need not be a series.
            raise
        if not subjects_in(series):
            raise photos.misfit(self.path, pattern, listed[0])
        if len(series) < 2:
            return {}
        return {label or self.path.stem: some for label, some in series.items()}

    def sequence_of(self, names: Iterable[str]) -> dict[str, str]:
        """Return the sequence of each frame name; nothing if they are one."""
        return {name: label for label, some in self.series(names).items() for name in some}

    def frame_names(self, files: Iterable[Path]) -> list[str]:
        """Return the names of per-frame files, with the day folders that they lie in."""
        folder = self.path if self.path.is_dir() else self.path.parent
        return [path.relative_to(folder).as_posix() for path in files]


class Probe:
    """The start of a file, for recognising its format."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.head = file.read(_HEAD_BYTES)

    @cached_property
    def text(self) -> str:
        """The start as text, without leading space; empty for a binary file."""
        text = utf8(self.head).decode().lstrip()
        return "" if "\0" in text else text

    def has_keys(self, pattern: str) -> bool:
        """Return whether this is JSON with a key that matches a pattern, anywhere in it."""
        if not self.text.startswith(("{", "[")):
            return False
        key = rf'"(?:{pattern})"\s*:'
        return bool(
            re.search(key, self.text) or (self._whole and re.search(key.encode(), self._whole))
        )

    @cached_property
    def _whole(self) -> bytes:
        # The entries of a list are alike, but the keys of an object can lie far apart.
        if len(self.head) < _HEAD_BYTES or self.text.startswith("["):
            return b""
        return limits.read_bytes(self.path)

    @cached_property
    def root(self) -> str | None:
        """The name of the root element, if this is XML."""
        tag = self.text.startswith("<") and re.search(
            r"<(\w+)", re.sub(r"(?s)<!--.*?-->", "", self.text)
        )
        return tag[1] if tag else None

    @cached_property
    def rows(self) -> list[list[str]]:
        """The first whole lines that are not blank, split into cells."""
        if self.text.startswith(("{", "<", "[{", "[\n", "[\r", "[]", "[ ")):
            return []
        whole = self.text if len(self.head) < _HEAD_BYTES else self.text.rpartition("\n")[0]
        rows = sniff((whole or self.text).encode())[1]
        return [row for row in rows if any(map(str.strip, row))]

    @cached_property
    def cells(self) -> list[delimited.Row]:
        """As `rows`, or the first rows of each sheet of a workbook that can be opened."""
        if delimited.is_workbook(self.head) and self.path.suffix.lower() in workbooks.SUFFIXES:
            with suppress(InputError):
                return list(workbooks.heads(self.path))
            return []
        return list(self.rows)

    @cached_property
    def names(self) -> list[list[str]]:
        """The rows of `cells` that hold words, without letter case, spaces and punctuation."""
        return [
            [plain(cell or "") for cell in row]
            for row in self.cells
            if any(map(_WORD.search, filter(None, row[:8])))
        ]

    @cached_property
    def datasets(self) -> set[str]:
        """The names at the top of an HDF5 file that can be opened."""
        return hdf5.names_in(self.path) if self.head.startswith(hdf5.SIGNATURE) else set()


class RecordingKey(NamedTuple):
    """The recording that a file is of.

    Attributes:
        path: Its folder and name.
        rank: Of a recording's files, those of the lowest rank are read, together.
    """

    path: Path
    rank: tuple[int, ...] = ()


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
        picks: For a format of one file per frame: those among a folder's files that may be its own.
        media: The folder of photos that the content of a file points to.
        recording: For a tool that writes several files of one recording: which one a file is of.
        companions: The names of the tool's other files, which hold no tracks.
    """

    name: str
    suffix: str | None
    recognises: Callable[[Probe], bool] | None = None
    read: Callable[[SourceRef], Detections] | None = None
    write: Callable[[Detections, Path], None] | None = None
    parts: Callable[[SourceRef], list[str]] | None = None
    picks: Callable[[list[Path]], list[Path]] | None = None
    media: Callable[[SourceRef], Path | None] | None = None
    recording: Callable[[Path], RecordingKey] | None = None
    companions: re.Pattern[str] | None = None


def frame_files(source: SourceRef, picks: Callable[[list[Path]], list[Path]]) -> list[Path]:
    """Return the per-frame files of a source, in natural order."""
    if source.names:
        return [source.path / name for name in source.names]
    return picks(filenames.files_in(source.path)) if source.path.is_dir() else [source.path]


def files_of(source: SourceRef) -> list[Path]:
    """Return the files of a recording that may have one for each animal."""
    return [source.path / name for name in source.names] or [source.path]


def with_suffix(*suffixes: str) -> Callable[[list[Path]], list[Path]]:
    """Return a `picks` that goes by suffix."""
    return lambda files: [path for path in files if path.suffix.lower() in suffixes]


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn what a missing or damaged file raises into one line that names it."""
    # A parsed document is millions of objects in no cycle, which the collector would keep visiting.
    collecting = gc.isenabled()
    gc.disable()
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
            f"{path}: the content is damaged ({cause}). "
            "Export the file again, or name its --format."
        ) from error
    finally:
        if collecting:
            gc.enable()


def remembered(load: Callable[[SourceRef], _Loaded]) -> Callable[[SourceRef], _Loaded]:
    """Keep the last file that was parsed, so that one of many sequences is not parsed for each."""

    def recall(source: SourceRef) -> _Loaded:
        facts = source.path.stat()
        asked = (
            replace(source.options, sequence=None),
            source.options.sequence == WHOLE,
            source.truth,
        )
        key = (load, source.path.absolute(), facts.st_mtime_ns, facts.st_size, asked)
        loaded = _last.get(key)
        if loaded is None:
            forget()
            loaded = _last[key] = load(source)
        return cast("_Loaded", loaded)

    return recall


def forget() -> None:
    """Free what `remembered` keeps."""
    _last.clear()
