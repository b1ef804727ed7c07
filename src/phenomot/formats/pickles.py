"""Reading a pickle of plain values and arrays, without letting it run any code.

No constructor that a pickle names is ever called, NumPy's included: an array of objects made from
raw bytes would be as dangerous as code. Stand-ins collect the bytes, and only numbers are built.
"""

import io
import pickle
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from phenomot.errors import InputError
from phenomot.formats import limits


class _Record:
    """What a pickle said about one array, number or type: its arguments, and then its state."""

    def __init__(self, kind: str, *arguments: Any) -> None:
        self.kind, self.arguments = kind, arguments
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Reader(pickle.Unpickler):
    def __init__(self, path: Path) -> None:
        super().__init__(io.BytesIO(limits.read_bytes(path)))
        self.path = path

    def find_class(self, module: str, name: str) -> Any:
        in_numpy = re.fullmatch(r"numpy(\._?core\.(multiarray|numeric))?", module)
        if in_numpy and name in ("dtype", "ndarray", "_reconstruct", "_frombuffer"):
            return partial(_Record, name)
        # Each is a new function, so that nothing which a pickle does to one outlives it.
        if in_numpy and name == "scalar":
            return lambda kind, raw: np.frombuffer(raw, _dtype(kind))[0].item()
        if (module, name) == ("collections", "OrderedDict"):
            return lambda: {}
        if (module, name) == ("_codecs", "encode"):  # How protocol 2 spells bytes.
            return lambda text, _: text.encode("latin-1")
        raise InputError(
            f"{self.path}: this pickle asks to run {f'{module}.{name}'[:80]!r}, which is not "
            "allowed. "
            "Save it with only dicts, lists, numbers, text and NumPy arrays."
        )


def load(path: Path) -> Any:
    """Return the content of a pickle. Pass each value that may be an array through `array`."""
    try:
        return _Reader(path).load()
    except (pickle.UnpicklingError, EOFError, MemoryError) as error:
        raise InputError(
            f"{path}: this pickle is damaged or cut short. Download it again."
        ) from error


def array(value: Any) -> Any:
    """Return a value from `load` as an array of numbers, if it stands for one; else as it is."""
    if not isinstance(value, _Record):
        return value
    if value.kind == "_frombuffer":
        raw, kind, shape, order = value.arguments[:4]
    else:
        _, shape, kind, by_column, raw = value.state
        order = "F" if by_column else "C"
    return np.frombuffer(raw, _dtype(kind)).reshape(shape, order=order)


def _dtype(record: _Record) -> np.dtype[Any]:
    code: str = record.state[1] + record.arguments[0]
    if not re.fullmatch(r"[<>|=]([biuf][1248]|U\d{1,4})", code):
        raise ValueError(f"an array of {code[:20]!r} is not one of numbers")
    return np.dtype(code)
