"""What a reader sees: the report, its figures, and overlays."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.report.page import write_report
    from phenomot.report.rendering import render
else:
    __getattr__ = exports(__name__, {".page": "write_report", ".rendering": "render"})

__all__ = ["render", "write_report"]
