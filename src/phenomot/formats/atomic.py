"""Atomic writes: a file, a folder or a set of files is either whole or left as it was."""

import json
import logging
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from phenomot.errors import InputError

_DRAFT, _READY, _LOCK, _OBSOLETE = ".draft", ".ready", ".lock", ".obsolete.json"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path to write to, which takes the place of `path` if no error is raised.

    The draft has the same suffix, so that libraries which choose a format by it work unchanged.
    Missing parent folders are made.
    """
    target = Path(path)
    draft = _beside(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise _refusal(target, error) from error
    finally:
        if draft.is_file():
            draft.unlink()


@contextmanager
def new_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty draft folder, which becomes `path` if no error is raised.

    A folder that already holds files is refused: they may be the user's own.
    """
    target = Path(path).resolve()
    if target.is_file() or (target.is_dir() and any(target.iterdir())):
        raise InputError(f"{path}: already exists and is not empty. Name a new folder.")
    draft = _beside(target)
    try:
        draft.mkdir(parents=True)
        yield draft
        if target.exists():
            target.rmdir()
        draft.rename(target)
    except OSError as error:
        raise _refusal(target, error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text, with the same line ends on every system."""
    write_bytes(path, text.encode())


def write_bytes(path: str | os.PathLike[str], content: bytes) -> None:
    """Write bytes."""
    with replacing(path) as draft:
        draft.write_bytes(content)


def remove(path: Path) -> None:
    """Remove a file, if it is there."""
    with _writing(path):
        path.unlink(missing_ok=True)


def _beside(target: Path) -> Path:
    # Hidden, so that a draft left by a killed process is never taken for an input.
    return target.parent / f".draft-{secrets.token_hex(6)}{target.suffix}"


def _refusal(target: Path, error: OSError) -> InputError:
    return InputError(
        f"{target}: cannot be written ({error.strerror or error}). Close it in other programs, "
        "free some disk space, or choose another place."
    )


@contextmanager
def locked(folder: Path, name: str = _LOCK, notice: str | None = None) -> Iterator[None]:
    """Hold a lock in `folder`, which is made if need be. The system frees it if we are killed."""
    from filelock import FileLock, Timeout  # slow to import

    lock = FileLock(folder / name)
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if notice:
                logging.getLogger(__name__).warning(notice)
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def staged(folder: Path, replaces: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder, whose files all move into `folder` if no error is raised.

    A reader never finds a mixture. Renaming the draft is the one step that commits the files; they
    are then moved into place, by whoever next holds the lock if this process is killed.

    The files named in `replaces` are removed unless they are written anew. The iterable is read
    while the lock is held.
    """
    draft = folder / _DRAFT
    with locked(folder), _writing(folder):
        _move_in(folder)
        shutil.rmtree(draft, ignore_errors=True)
        try:
            draft.mkdir()
            yield draft
            if obsolete := [name for name in replaces if not (draft / Path(name).name).exists()]:
                (draft / _OBSOLETE).write_text(json.dumps(obsolete))
            draft.rename(folder / _READY)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        _move_in(folder)


def settle(folder: Path) -> None:
    """Wait for a replacement that is under way, or finish one that was cut off."""
    if (folder / _READY).exists():
        with locked(folder), _writing(folder):
            _move_in(folder)


def is_committed(file: Path) -> bool:
    """Return whether a file is part of a replacement that `settle` would finish."""
    return (file.parent / _READY / file.name).exists()


def _move_in(folder: Path) -> None:
    ready = folder / _READY
    if not ready.exists():
        return
    if (ready / _OBSOLETE).exists():
        for name in json.loads((ready / _OBSOLETE).read_text()):
            remove(folder / Path(name).name)
        (ready / _OBSOLETE).unlink()
    # The record goes last, so whoever sees the new one finds the files that it describes.
    for file in sorted(ready.iterdir(), key=lambda file: file.suffix == ".json"):
        with _writing(folder / file.name):  # on Windows, a file that is open in Excel stays
            file.replace(folder / file.name)
    ready.rmdir()


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _refusal(target, error) from error
