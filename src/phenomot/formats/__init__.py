"""Reading and writing detections and tracks, in every format that phenomot knows."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.formats.base import Source
    from phenomot.formats.finding import find, is_answers, read, read_all
    from phenomot.formats.memory import to_pandas, to_supervision
    from phenomot.formats.napari import to_napari
    from phenomot.formats.numbers import to_numbers
    from phenomot.formats.registry import write
    from phenomot.formats.spreadsheet import read_table, write_csv

__all__ = [
    "Source",
    "find",
    "is_answers",
    "read",
    "read_all",
    "read_table",
    "to_napari",
    "to_numbers",
    "to_pandas",
    "to_supervision",
    "write",
    "write_csv",
]

__getattr__ = exports(
    __name__,
    {
        ".base": "Source",
        ".finding": "find is_answers read read_all",
        ".memory": "to_pandas to_supervision",
        ".napari": "to_napari",
        ".numbers": "to_numbers",
        ".registry": "write",
        ".spreadsheet": "read_table write_csv",
    },
)
