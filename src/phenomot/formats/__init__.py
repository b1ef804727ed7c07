"""Reading and writing detections and tracks, in every format that phenomot knows."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.formats.base import Source
    from phenomot.formats.finding import find, read, read_all
    from phenomot.formats.numbers import to_numbers
    from phenomot.formats.registry import write
    from phenomot.formats.spreadsheet import read_table, write_csv

__all__ = ["Source", "find", "read", "read_all", "read_table", "to_numbers", "write", "write_csv"]

__getattr__ = exports(
    __name__,
    {
        ".base": "Source",
        ".finding": "find read read_all",
        ".numbers": "to_numbers",
        ".registry": "write",
        ".spreadsheet": "read_table write_csv",
    },
)
