"""Reading and writing detections and tracks, in every format that phenomot knows.

Names are loaded on first use, so that `options` and `atomic` can be imported without Polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phenomot.formats.base import Source
    from phenomot.formats.finding import find, read, read_all
    from phenomot.formats.numbers import to_numbers
    from phenomot.formats.registry import write
    from phenomot.formats.spreadsheet import read_table, write_csv

__all__ = ["Source", "find", "read", "read_all", "read_table", "to_numbers", "write", "write_csv"]

_MODULES = {
    "Source": "base",
    "find": "finding",
    "read": "finding",
    "read_all": "finding",
    "read_table": "spreadsheet",
    "to_numbers": "numbers",
    "write": "registry",
    "write_csv": "spreadsheet",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
