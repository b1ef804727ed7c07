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


class _Unpickler(pickle.Unpickler):
    def __init__(self, content: bytes, path: Path) -> None:
        super().__init__(io.BytesIO(content), encoding="latin-1")  # Python 2's text may be bytes.
        self.path = path

    def find_class(self, module: str, name: str) -> Any:
        in_numpy = re.fullmatch(r"numpy(\._?core\.(multiarray|numeric))?", module)
        if in_numpy and name in ("dtype", "ndarray", "_reconstruct", "_frombuffer"):
            return partial(_Record, name)
        # Each is a new function, so that nothing which a pickle does to one outlives it.
        if in_numpy and name == "scalar":
            return lambda kind, raw: np.frombuffer(_bytes(raw), _dtype(kind))[0].item()
        if module == "collections" and name in ("OrderedDict", "defaultdict"):
            return lambda *_: {}
        if module in ("builtins", "__builtin__") and name in ("set", "frozenset", "list"):
            return lambda members=(): [*members]
        if module.startswith("pathlib") and name.endswith("Path"):
            return lambda *parts: "/".join(parts)
        if (module, name) == ("_codecs", "encode"):  # How protocol 2 spells bytes.
            return lambda text, _: text.encode("latin-1")
        raise InputError(
            f"{self.path}: this pickle asks to run {f'{module}.{name}'[:80]!r}, which is not "
            "allowed. Save it with only dicts, lists, numbers, text and NumPy arrays."
        )


def load(path: Path, content: bytes | None = None) -> Any:
    """Return what a pickle holds: the file at `path`, or some `content` from inside that file.

    Pass each value that may be an array through `array`.
    """
    try:
        return _Unpickler(limits.read_bytes(path) if content is None else content, path).load()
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
    return np.frombuffer(_bytes(raw), _dtype(kind)).reshape(shape, order=order)


def load_npy(path: Path) -> Any:
    """As `load`, for the one object, such as a dict, that `numpy.save` put in a file."""
    content = io.BytesIO(limits.read_bytes(path))
    is_first = np.lib.format.read_magic(content) == (1, 0)
    content.seek(int.from_bytes(content.read(2 if is_first else 4), "little"), io.SEEK_CUR)
    return load(path, content.read()).state[-1][0]


def _bytes(raw: bytes | str) -> bytes:
    return raw.encode("latin-1") if isinstance(raw, str) else raw


def _dtype(record: _Record) -> np.dtype[Any]:
    code: str = record.state[1] + record.arguments[0]
    if not re.fullmatch(r"[<>|=]([biuf][1248]|U\d{1,4})", code):
        raise ValueError(f"an array of {code[:20]!r} is not one of numbers")
    return np.dtype(code)
