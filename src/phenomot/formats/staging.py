"""Replacing several files of a folder together, so that a reader never finds a mixture.

The new files are written to a draft folder. Renaming that folder is the one step that commits
them; they are then moved into place, by whoever next holds the lock if this process is killed.
"""

import json
import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from phenomot.errors import InputError

_DRAFT, _READY, _LOCK, _OBSOLETE = ".draft", ".ready", ".lock", ".obsolete.json"


@contextmanager
def locked(folder: Path, name: str = _LOCK, notice: str | None = None) -> Iterator[None]:
    """Hold a lock in `folder`, which is made if need be. The system frees it if we are killed."""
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


def _move_in(folder: Path) -> None:
    ready = folder / _READY
    if not ready.exists():
        return
    if (ready / _OBSOLETE).exists():
        for name in json.loads((ready / _OBSOLETE).read_text()):
            (folder / Path(name).name).unlink(missing_ok=True)
        (ready / _OBSOLETE).unlink()
    # The record goes last, so whoever sees the new one finds the files that it describes.
    for file in sorted(ready.iterdir(), key=lambda file: file.suffix == ".json"):
        file.replace(folder / file.name)
    ready.rmdir()


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be written ({error.strerror or error}). Close its files in other "
            "programs, free some disk space, or choose another place."
        ) from error
