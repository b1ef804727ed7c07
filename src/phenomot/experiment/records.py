"""The JSON files of a result folder, each of which states its format, and checksums of the rest."""

import hashlib
import json
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from phenomot import __version__
from phenomot.data.versions import NewerFormatError, check_version
from phenomot.errors import InputError, PhenomotWarning, first_few
from phenomot.formats import atomic

#: Raise this when a change would mislead an earlier release. Every earlier format must still open.
#: Format 1 has no checksums, spare copies or caveats.
FORMAT = 2
RUN = "run.json"  # in each sequence's folder
TRACKS = "tracks.parquet"
EXPERIMENT = "experiment.json"  # these three lie beside the sequences' folders
CALIBRATION = "calibration.json"
TABLES = "tables"
CONTENTS = "contents.json"  # in TABLES
CHANGED = ".changed"  # in a folder whose tables someone else has written to

# What each record must hold to be of any use.
_ENTRIES: dict[str, dict[str, type]] = {
    RUN: {
        **dict.fromkeys(("name", "fingerprint"), str),
        **dict.fromkeys(("inputs", "summary", "warnings", "tables", "files"), list),
        **dict.fromkeys(("settings", "counts", "found"), dict),
    },
    EXPERIMENT: {"inputs": list, "settings": dict},
    CALIBRATION: dict.fromkeys(("calibrations", "bases", "sequences"), dict),
    CONTENTS: {"files": list},
}
# These records have a hidden spare copy. `rm OUT/*` leaves that behind,
# so it counts only as long as this other file is there.
_SPARE_NEEDS = {
    RUN: TRACKS,
    EXPERIMENT: f"{TABLES}/{CONTENTS}",
    CALIBRATION: f"{TABLES}/{CONTENTS}",
    CONTENTS: "sequences.csv",
}
_EDITABLE = (".csv", ".txt", ".json")
# A file system may give one date to two writes that are this many nanoseconds apart.
_CLOCK_STEP = 2_000_000_000


class DamagedError(InputError):
    """A file of a result folder is not as phenomot wrote it."""


def write_record(path: Path, content: Mapping[str, Any]) -> None:
    """Write `content` under the format and product versions."""
    header = {"format_version": FORMAT, "product": "phenomot", "version": __version__}
    record = {**header, **content, "format_version": FORMAT}
    text = json.dumps(record, indent=1, ensure_ascii=False, default=lambda value: value.tolist())
    for target in (spare_of(path), path) if path.name in _SPARE_NEEDS else (path,):
        atomic.write_bytes(target, (text + "\n").encode(errors="backslashreplace"))


def read_record(path: Path) -> dict[str, Any] | None:
    """Return a record, or its spare if it is damaged; None if there is none that phenomot wrote.

    Raises:
        DamagedError: If it cannot be parsed, and has no spare.
    """
    try:
        return _parsed(path, path.name) or _spare(path)
    except DamagedError:
        if spare := _spare(path):
            return spare
        raise


def restore_record(path: Path) -> None:
    """Put its spare in the place of a record that is damaged or missing."""
    with suppress(DamagedError):
        if _parsed(path, path.name):
            return
    if _spare(path):
        set_aside(path.parent, [path.name])
        atomic.write_bytes(path, spare_of(path).read_bytes())


def spare_of(path: Path) -> Path:
    """Return where a record's spare copy lies."""
    return path.with_name(f".{path.name}")


def _spare(path: Path) -> dict[str, Any] | None:
    if (needed := _SPARE_NEEDS.get(path.name)) and (path.parent / needed).is_file():
        with suppress(DamagedError):
            return _parsed(spare_of(path), path.name)
    return None


def _parsed(path: Path, kind: str) -> dict[str, Any] | None:
    try:
        record = json.loads(path.read_bytes())
        if not isinstance(record, dict) or record.get("product") != "phenomot":
            return None
        check_version(record.get("format_version"), FORMAT, path, record.get("version"))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except NewerFormatError:
        raise
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}). Check its permissions and the disk."
        ) from error
    except ValueError as error:
        raise damage(path) from error
    if not all(isinstance(record.get(key), type_) for key, type_ in _ENTRIES.get(kind, {}).items()):
        raise damage(path)
    return record


def damage(path: Path) -> DamagedError:
    """Return the error for a damaged file, with a remedy that loses nothing."""
    return DamagedError(
        f"{path}: not as phenomot wrote it. Run `phenomot track` on its inputs again, into the "
        "same folder. That writes it anew, and keeps your edits."
    )


def key_of(path: str | Path, part: str | None) -> str:
    """Return the key under which records know the sequence `part` in the input `path`."""
    return f"{path}#{part}" if part else str(path)


def digest_of(file: Path) -> str:
    """Return the SHA-256 of a file's content. A file that has not changed is read only once."""
    facts = file.stat()
    changed = max(facts.st_mtime_ns, facts.st_ctime_ns)
    settled = time.time_ns() - changed > _CLOCK_STEP
    read = _digest if settled else _digest.__wrapped__
    return read(file, (facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns))


@lru_cache(maxsize=50_000)
def _digest(file: Path, _version: tuple[int, ...]) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def hash_of(values: object) -> str:
    """Return the SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def files_listed(path: Path) -> Iterator[str]:
    """Yield the files that a record lists. It is read only when the first is asked for."""
    with suppress(DamagedError):
        yield from (read_record(path) or {}).get("files", ())


def listing(folder: Path) -> dict[str, Any]:
    """Return the entries by which a record vouches for the files of a draft folder."""
    files = sorted(file.name for file in folder.iterdir())
    return {"files": files, "sha256": {name: digest_of(folder / name) for name in files}}


def damaged_files(folder: Path, record: Mapping[str, Any], names: Iterable[str] = ()) -> list[str]:
    """Return those of a record's files, or of `names`, that are missing or have been changed."""
    digests = record.get("sha256", {})

    def is_whole(file: Path) -> bool:
        if not file.is_file():
            return False
        return digest_of(file) == digests[file.name] if file.name in digests else _looks_whole(file)

    return [name for name in names or record["files"] if not is_whole(folder / Path(name).name)]


def set_aside_changes(path: Path) -> None:
    """Keep a copy of a record and its files, as far as someone else has written to them."""
    try:
        record = read_record(path)
    except DamagedError:
        record = None
    if record is None:
        return set_aside(path.parent, [path.name])
    changed = damaged_files(path.parent, record)
    if "sha256" not in record:
        written = path.stat().st_mtime_ns + _CLOCK_STEP
        whole = (name for name in record["files"] if name not in changed)
        changed += [name for name in whole if (path.parent / name).stat().st_mtime_ns > written]
    set_aside(path.parent, changed)


def _looks_whole(file: Path) -> bool:
    """Without a checksum, tell a file that was cut short, or saved by a spreadsheet."""
    with file.open("rb") as opened:
        header = opened.readline(4096)
        opened.seek(max(0, file.stat().st_size - 4))
        end = opened.read()
    if file.suffix == ".csv":
        return end.endswith(b"\n") and b"," in header and not header.endswith(b"\r\n")
    return end == b"PAR1" if file.suffix == ".parquet" else end[-1:] in (b"", b"\n")


def set_aside(folder: Path, names: Iterable[str]) -> None:
    """Keep a copy of changed files that are about to be written again: they may hold notes."""
    files = (folder / Path(name).name for name in names)
    changed = [file for file in files if file.is_file() and file.suffix in _EDITABLE]
    for file in changed:
        copy = folder / CHANGED / f"{file.stem}-{digest_of(file)[:8]}{file.suffix}"
        atomic.write_bytes(copy, file.read_bytes())
    if changed:
        message = (
            f"{folder}: {first_few([file.name for file in changed])} had been changed or damaged, "
            f"and will be written again. What was there is kept in {folder / CHANGED}."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
