"""The choices of `render`, declared once. Only the standard library is imported."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from phenomot.errors import InputError

_WIDTHS = (64, 8192)


def _option(default: Any, metavar: str | None, text: str) -> Any:
    return field(default=default, metadata={"help": text, "metavar": metavar})


@dataclass(frozen=True)
class Drawing:
    """What an overlay shows. None leaves the choice to the sequence."""

    labels: Literal["id", "class", "none"] = _option(
        "id", None, "Tag each object with its number, with its class too, or not at all."
    )
    trail: int | None = _option(
        None, "N", "Frames of path behind each object. By default 30, or 0 for plants and fruit."
    )
    frames: str | None = _option(None, "FIRST:LAST", "Only these frame numbers, both included.")
    width: int | None = _option(None, "PX", "Width of the picture, or of each tile of a sheet.")
    rate: float | None = _option(
        None, "X", "Frames played per second. By default video plays in real time."
    )
    tiles: int = _option(12, "N", "Frames on a contact sheet.")
    rejected: bool = _option(False, None, "Show rejected detections too, in grey.")
    plain: bool = _option(False, None, "Draw on a plain ground, even if there are pixels.")

    def __post_init__(self) -> None:
        if self.labels not in ("id", "class", "none"):
            raise InputError(f"--labels is '{self.labels}'. Choose from: id, class, none.")
        if self.trail is not None and self.trail < 0:
            raise InputError(f"--trail must be 0 or more, not {self.trail}.")
        if self.width is not None and not _WIDTHS[0] <= self.width <= _WIDTHS[1]:
            raise InputError(f"--width must be {_WIDTHS[0]} to {_WIDTHS[1]}, not {self.width}.")
        if self.rate is not None and not 0.01 <= self.rate <= 1000:
            raise InputError(f"--rate must be 0.01 to 1000, not {self.rate}.")
        if not 1 <= self.tiles <= 400:
            raise InputError(f"--tiles must be 1 to 400, not {self.tiles}.")
        _ = self.span

    @property
    def span(self) -> tuple[float, float]:
        """The first and last frame number to show."""
        ends = re.fullmatch(r"(-?\d+)?:(-?\d+)?", (self.frames or ":").replace(" ", ""))
        if not ends:
            raise InputError(f"--frames '{self.frames}' is no range. Write 100:200, 100: or :200.")
        return int(ends[1]) if ends[1] else -math.inf, int(ends[2]) if ends[2] else math.inf
