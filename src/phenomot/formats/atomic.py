"""Writing a file or folder so that it is either whole or left as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from phenomot.errors import InputError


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


def _beside(target: Path) -> Path:
    # Hidden, so that a draft left by a killed process is never taken for an input.
    return target.parent / f".draft-{secrets.token_hex(6)}{target.suffix}"


def _refusal(target: Path, error: OSError) -> InputError:
    return InputError(
        f"{target}: cannot be written ({error.strerror or error}). Close it in other programs, "
        "free some disk space, or choose another place."
    )
