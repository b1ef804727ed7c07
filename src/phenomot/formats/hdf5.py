"""HDF5 files, opened within the limits and with errors of one line. h5py is loaded on first use."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenomot.errors import InputError
from phenomot.formats import limits

SIGNATURE = b"\x89HDF\r\n\x1a\n"


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Yield the root of a file."""
    import h5py

    try:
        with h5py.File(path, "r", locking=False) as file:
            if file.visititems_links(lambda _, link: isinstance(link, h5py.ExternalLink) or None):
                raise _points_elsewhere(path)
            yield file
    except (OSError, RuntimeError, SystemError) as error:
        if getattr(error, "errno", None):
            raise
        cause = " ".join(str(error).split())[:120]
        raise InputError(
            f"{path}: this HDF5 file is damaged, or packed in a way that h5py cannot undo "
            f"({cause}). Copy or export it again."
        ) from error


@contextmanager
def created(path: Path) -> Iterator[Any]:
    """Yield the root of a new file."""
    import h5py

    with h5py.File(path, "w", locking=False) as file:
        yield file


def names_in(path: Path) -> set[str]:
    """Return the names at the top of a file, and those a level below; none if it is damaged."""
    try:
        with opened(path) as file:
            groups = [name for name in file if hasattr(file.get(name), "keys")][:20]
            return {*file, *(f"{name}/{inner}" for name in groups for inner in file[name])}
    except (InputError, KeyError, ValueError):
        return set()


def array(dataset: Any) -> NDArray[Any]:
    """Return the content of a dataset."""
    path = dataset.file.filename
    if dataset.external or dataset.is_virtual:
        raise _points_elsewhere(path)
    remedy = "Split the recording into parts."
    limits.check(path, dataset.nbytes, limits.FILE_BYTES, "bytes unpacked", remedy)
    values = np.asarray(dataset[()])
    if fields := dataset.attrs.get("field_names"):  # records, from a writer that has no such type
        return np.rec.fromarrays(list(values.T), names=json.loads(fields))
    return values


def text(value: Any) -> str:
    """Return text that may be stored as bytes."""
    value = value.item() if isinstance(value, np.ndarray) else value
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def texts(dataset: Any) -> list[str]:
    """Return the content of a dataset of text."""
    return [text(value) for value in array(dataset).ravel()]


def as_bytes(values: list[str]) -> NDArray[np.bytes_]:
    """Return text as the fixed-length strings that every reader takes."""
    return np.array([value.encode() for value in values], np.bytes_)


def note(node: Any, **entries: object) -> None:
    """Set attributes. Text gets a fixed length and is marked as UTF-8, as PyTables needs it."""
    import h5py

    for name, value in entries.items():
        if isinstance(value, str):
            value = np.array(value.encode(), h5py.string_dtype("utf-8", len(value.encode())))
        node.attrs[name] = value


def _points_elsewhere(path: object) -> InputError:
    return InputError(
        f"{path}: keeps data in other files, which are never opened. Export it as one file."
    )
