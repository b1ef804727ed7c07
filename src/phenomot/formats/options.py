"""The options that settle what a file leaves open. Declared once, for the API and every command.

Nothing heavy is imported here, so that `--help` stays quick.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from phenomot.discovery.syntax import pieces_of
from phenomot.errors import InputError

#: The formats that can be written. A test holds this to the registry, which is slow to import.
WRITABLE = (
    "coco",
    "csv",
    "cvat",
    "cvat-boxes",
    "deeplabcut",
    "deeplabcut-h5",
    "labels",
    "mot",
    "mot-gt",
    "mots",
    "napari",
    "parquet",
    "sleap",
    "sleap-analysis",
    "tsv",
    "via",
    "yolo",
    "yolo-tracks",
    "youtube-vis",
    "youtube-vis-results",
)


def _option(text: str, metavar: str | None = None, *choices: str) -> Any:
    metadata = {"help": text, "metavar": metavar or "|".join(choices), "choices": choices}
    return field(default=None, metadata=metadata)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Each option is text, as typed after its flag; None lets the data decide.

    A field's metadata holds its `help` and `metavar`; its flag is its name with hyphens.
    """

    format: str | None = _option("The input's format, if it is not recognised.", "NAME")
    xy: str | None = _option(
        "What the four numbers of a box are: its top-left corner and size, its centre and size, "
        "or two corners.",
        None,
        *("corner", "centre", "corners"),
    )
    columns: str | None = _option(
        "Which columns to use, such as frame=photo,x=nose_x,y=nose_y.", "ROLE=NAME,..."
    )
    decimal: str | None = _option("The decimal mark in numbers.", None, "point", "comma")
    date_order: str | None = _option(
        "Whether 03-04 is 3 April or March 4.", None, "dmy", "mdy", "ymd"
    )
    name_pattern: str | None = _option(
        'How photos or per-frame files are named, such as "{sequence}_day{time}" or '
        '"{time}/{sequence}". * stands for anything else.',
        "PATTERN",
    )
    sheet: str | None = _option("The sheet to read from a workbook.", "NAME")
    sequence: str | None = _option("The one sequence to read from a file of several.", "NAME")
    image_size: str | None = _option("The size of the frames, such as 1920x1080.", "WxH")
    origin: str | None = _option(
        "The number of the file's first pixel; 1 moves boxes one pixel up and left.", None, "0", "1"
    )
    frame_offset: str | None = _option("A number to add to every frame number, such as 1.", "N")
    annotations: str | None = _option(
        "The COCO or YouTube-VIS file that a list of results refers to.", "FILE"
    )
    yolo_extra: str | None = _option(
        "What follows the shape on a YOLO line.", None, "none", "score", "id", "score,id"
    )
    keypoints: str | None = _option(
        "What stands for a body: the box around its keypoints, their mean point, or the one named. "
        "animals: each pair of columns is an animal. For YOLO poses, their shape, such as 17x3, or "
        "none.",
        "box|point|NAME|animals|KxD",
    )
    min_likelihood: str | None = _option(
        "Below this likelihood a keypoint was not seen. By default 0.6, and 0 for SLEAP.", "P"
    )
    divisions: str | None = _option(
        "Where a TrackMate track divides: follow its longest branch, or make a track of each.",
        None,
        *("longest", "split"),
    )
    label_values: str | None = _option(
        "Whether a value in label images names one object over time, or within its frame only.",
        None,
        *("identities", "instances"),
    )

    def __post_init__(self) -> None:
        if self.xy == "center":
            object.__setattr__(self, "xy", "centre")
        for option in fields(self):
            value, choices = getattr(self, option.name), option.metadata["choices"]
            if choices and value is not None and value not in choices:
                raise InputError(
                    f"Unknown {flag(option.name)} '{value}'. Choose from: {', '.join(choices)}."
                )
        _ = self.size, self.roles, self.offset, self.least_likelihood
        if self.name_pattern is not None:
            pieces_of(self.name_pattern)

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Make options from keywords, which may also be numbers, a (width, height) or a mapping."""
        known = [option.name for option in fields(cls)]
        if unknown := [name for name in options if name not in known]:
            raise InputError(f"Unknown option '{unknown[0]}'. Choose from: {', '.join(known)}.")
        return cls(**{name: _as_typed(value) for name, value in options.items()})

    @property
    def size(self) -> tuple[int, int] | None:
        """(width, height) in pixels, from `image_size`."""
        if self.image_size is None:
            return None
        if not (size := re.fullmatch(r"([1-9]\d*) *[xX,] *([1-9]\d*)", self.image_size.strip())):
            raise InputError(f"--image-size '{self.image_size}' is not a size. Write 1920x1080.")
        return int(size[1]), int(size[2])

    @property
    def offset(self) -> int:
        """The number in `frame_offset`."""
        if not re.fullmatch(r"[-+]?\d{1,18}", self.frame_offset or "0"):
            raise InputError(
                f"--frame-offset '{self.frame_offset}' is not a whole number. Write 1 or -1."
            )
        return int(self.frame_offset or 0)

    @property
    def least_likelihood(self) -> float | None:
        """The number in `min_likelihood`."""
        if self.min_likelihood is None:
            return None
        if not re.fullmatch(r"[01]|0?\.\d+|1\.0*", self.min_likelihood.strip()):
            raise InputError(
                f"--min-likelihood '{self.min_likelihood}' is not between 0 and 1. Write 0.6."
            )
        return float(self.min_likelihood)

    @property
    def roles(self) -> dict[str, str]:
        """The column name for each role, from `columns`."""
        pairs = [pair.partition("=") for pair in (self.columns or "").split(",") if pair.strip()]
        if not all(name for _, _, name in pairs):
            raise InputError(f"--columns '{self.columns}' is unclear. Write frame=photo,x=nose_x.")
        return {role.strip(): name.strip() for role, _, name in pairs}


def flag(name: str) -> str:
    """Return the command-line flag of an option."""
    return "--" + name.replace("_", "-")


def _as_typed(value: object) -> str | None:
    if isinstance(value, Mapping):
        return ",".join(f"{role}={name}" for role, name in value.items())
    if isinstance(value, tuple | list):
        return "x".join(map(str, value))
    return None if value is None else str(value)
