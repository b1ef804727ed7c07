"""Every setting of a run, declared once.

Flags, TOML keys, Python keywords and the entries of run.json all come from these fields. Only the
standard library is imported, so that `--help` stays quick.
"""

import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self, get_args, get_origin

from phenomot.errors import InputError
from phenomot.formats.options import ReadOptions, flag
from phenomot.traits import SUBJECTS
from phenomot.units import SECONDS, Dimension, Quantity

#: The method of `phenomot measure`, which keeps the identities of the input.
GIVEN = "given"
# Ways of saying one thing. Only one can be given, and a later one overrides an earlier.
_ALTERNATIVES = (
    ("fps", "interval"),
    ("mm_per_pixel", "scale_points", "marker_mm"),
    ("model", "detector", "examples"),
)
# Settings of several values, which Python and TOML may give as a list.
_JOINED_BY = {"classes": ",", "crop": ",", "frames": ":"}


def _setting(default: Any, metavar: str | None, text: str, **more: Any) -> Any:
    """Declare a setting.

    `file` marks a path whose content matters, `positive` a number, and `dimension` an amount that
    is written with its unit.
    """
    metadata = {"help": text, "metavar": metavar, "choices": (), **more}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class TrackingOptions:
    """How detections become tracks."""

    method: str = _setting(
        "auto",
        "NAME",
        "The tracker. auto learns from your own sequence. Published ones: bioaware, "
        "bioaware-adaptive, leaftracknet, dynamic-radius, dre-delta, dre-sigma, wormsort, "
        "fairmot, ctvis, centroid, leaf-iou, iou, sort, deepsort, strongsort, bytetrack, botsort, "
        "ocsort. given keeps the identities of the input, as phenomot measure does.",
    )
    parameters: dict[str, Any] | None = _setting(  # noqa: RUF009
        None,
        "NAME=VALUE",
        "A parameter of a published method. Repeat it for several.",
        flag="--set",
        typed=list[str] | None,
    )
    population: int | None = _setting(
        None,
        "N",
        "The scene is closed and holds N individuals: at most N identities come out.",
        positive=True,
    )
    top_speed: float | str | None = _setting(
        None,
        "SPEED",
        "Nothing moves faster, apart from jitter: 400px/s or 80mm/s. A bare number is in mm (px "
        "without a scale) per second (per frame without time).",
        dimension="speed",
        typed=str | None,
    )
    regions: str | None = _setting(
        None, "FILE", "Pots, arenas, zones, exits, counting lines and areas to ignore.", file=True
    )


@dataclass(frozen=True)
class PicturesOptions:
    """How photos and video are used."""

    examples: str | None = _setting(
        None,
        "FILE",
        "A few clicks on what to find: a table of frame (or file), cx and cy, and class if wanted.",
        file=True,
    )
    model: str | None = _setting(
        None,
        "PATH|NAME",
        "Detect with what an earlier run learned, a model from phenomot train, a YOLO or RT-DETR "
        "ONNX export, or a Hugging Face transformers model.",
        file=True,
    )
    classes: str | None = _setting(
        None, "A,B", "Count only these classes. A detector keeps no others."
    )
    frames: str | None = _setting(
        None, "FIRST:LAST", "Use only these frames. Either end may be left out."
    )
    crop: str | None = _setting(
        None, "X,Y,W,H", "Look only at this rectangle. Positions stay those of the whole frame."
    )
    detector: str | None = _setting(
        None,
        "plants|animals",
        "Detect without training. By default the frames decide which fits.",
        choices=("plants", "animals"),
    )
    pixels: bool | None = _setting(
        None,
        None,
        "Use appearance and camera motion. By default, if the pictures are part of INPUT.",
        flag="--pixels/--no-pixels",
    )
    embedder: str | None = _setting(
        None, "FILE", "A trained appearance model, in place of the pretrained one.", file=True
    )
    max_depth: float | None = _setting(
        None,
        "METRES",
        "With depth images, reject what is further. By default 1.2 for a robot with odometry.",
        positive=True,
    )


@dataclass(frozen=True)
class MeasuringOptions:
    """Real time, real size, and what is measured."""

    subject: str | None = _setting(
        None,
        "leaves|plants|fruit|animals",
        "What to look for, and which traits to measure. By default the frames decide.",
        choices=SUBJECTS,
    )
    samples: str | None = _setting(
        None,
        "FILE",
        "A sheet with a row per sequence: genotype, treatment, and settings of its own.",
        file=True,
    )
    fps: float | None = _setting(
        None, "X", "Frames per second, in place of a video's own rate.", positive=True
    )
    interval: str | None = _setting(
        None, "4h", "Time between frames, such as 30s, 4h or 1d. Dates or days in names prevail."
    )
    start: str | None = _setting(None, "DATE", "When the first frame was taken: 2025-05-01T09:00.")
    mm_per_pixel: float | None = _setting(None, "X", "The scale of the frames.", positive=True)
    scale_points: str | None = _setting(
        None, "X1,Y1,X2,Y2,MM", "The scale, from two points and their distance."
    )
    marker_mm: float | None = _setting(
        None, "X", "The scale, from an ArUco marker with sides this long.", positive=True
    )
    active_speed: float | str | None = _setting(
        None,
        "SPEED",
        "From which an animal is active: 40px/s, 10mm/s, or 0.5bl/s in body lengths.",
        dimension="speed",
        typed=str | None,
    )
    immobile_after: str | None = _setting(
        None, "5min", "How long a rest must last to be immobility.", dimension="duration"
    )
    together_within: str | None = _setting(
        None, "2bl", "How near animals are when together: in px, mm or bl.", dimension="length"
    )
    wall_width: str | None = _setting(
        None, "10mm", "The width of the zone along an arena's wall.", dimension="length"
    )
    time_bin: str | None = _setting(
        None, "1min", "The length of a time bin: 30s, 1h or 500frames.", dimension="duration"
    )
    rank_by: str | None = _setting(
        None, "TRAIT=WEIGHT,...", "How to rank individuals, such as length=2,mean_speed."
    )


@dataclass(frozen=True, kw_only=True)
class Settings(ReadOptions, MeasuringOptions, PicturesOptions, TrackingOptions):
    """Everything that decides the results of a run. None leaves the choice to the data."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for setting in fields(self):
            value = getattr(self, setting.name)
            if value is not None and "dimension" in setting.metadata:
                value = _amount(setting.name, value, setting.metadata["dimension"])
                object.__setattr__(self, setting.name, value)
            bare = "dimension" in setting.metadata and not isinstance(value, str)
            positive = bare or setting.metadata.get("positive")
            if positive and not (value is None or 0 < value < math.inf):
                raise InputError(f"{flag(setting.name)} must be above zero, not {value}.")
        for ways in _ALTERNATIVES:
            if len(given := [flag(way) for way in ways if getattr(self, way) is not None]) > 1:
                raise InputError(f"{' and '.join(given)} settle the same thing. Give only one.")
        if isinstance(typed := self.parameters, list):  # as the command line gives them
            from phenomot.tracking import live

            object.__setattr__(self, "parameters", live.parse(typed) or None)
        _ = self.seconds_per_frame, self.start_date, self.span, self.rectangle

    def updated(self, changes: Mapping[str, Any], place: object = None) -> Self:
        """Return these settings with some changed. `place` names where the changes were written."""
        prefix = f"{place}: " if place else ""
        known = {setting.name: setting for setting in fields(self)}
        values: dict[str, Any] = {}
        try:
            for key, value in changes.items():
                if (name := key.replace("-", "_")) not in known:
                    choices = get_close_matches(name, known, 1) or known
                    raise InputError(f"Unknown setting '{key}'. Choose from: {', '.join(choices)}.")
                values[name] = _checked(name, known[name].type, value)
            for ways in _ALTERNATIVES:
                if any(values.get(way) is not None for way in ways):
                    values = dict.fromkeys(ways) | values
            if values.get("method", self.method) != self.method:
                values.setdefault("parameters", None)
            elif self.parameters and values.get("parameters"):
                values["parameters"] = self.parameters | values["parameters"]
            return replace(self, **values)
        except InputError as error:
            raise InputError(f"{prefix}{error}") from None

    def anchored(self, folder: Path) -> Self:
        """Return these settings with relative paths taken from `folder`."""
        paths: dict[str, Any] = {
            n: str((folder / p).resolve()) for n, p in self._paths(folder).items()
        }
        if predictor := paths.pop("predictor", None):
            paths["parameters"] = {**(self.parameters or {}), "predictor": predictor}
        return replace(self, **paths)

    def to_json(self) -> dict[str, Any]:
        """Return the method, and every other setting that is not at its default."""
        defaults = {setting.name: setting.default for setting in fields(self)}
        return {"method": self.method} | {
            name: value for name, value in asdict(self).items() if value != defaults[name]
        }

    @property
    def files(self) -> dict[str, Path]:
        """The files that settings name."""
        return self._paths(Path())

    def _paths(self, folder: Path) -> dict[str, Path]:
        named = {s.name: getattr(self, s.name) for s in fields(self) if s.metadata.get("file")}
        named["predictor"] = (self.parameters or {}).get("predictor")
        if self.model:
            from phenomot.vision import models  # slow to import, and few runs name a model

            named["model"] = None if models.is_hub_name(self.model, folder) else self.model
        return {name: Path(path).expanduser() for name, path in named.items() if path}

    @property
    def reading(self) -> dict[str, Any]:
        """The keywords for `phenomot.read`."""
        return {option.name: getattr(self, option.name) for option in fields(ReadOptions)}

    @property
    def detects(self) -> bool:
        """Whether a detector was asked for, which then takes the place of any detections."""
        return bool(self.model or self.detector or self.examples)

    @property
    def class_names(self) -> list[str]:
        """From `classes`."""
        return [name.strip() for name in (self.classes or "").split(",") if name.strip()]

    @property
    def span(self) -> tuple[int | None, int | None]:
        """The first and last frame, from `frames`."""
        ends = re.fullmatch(r" *(\d{1,18})? *: *(\d{1,18})? *", self.frames or ":")
        if not ends or (ends[1] and ends[2] and int(ends[1]) > int(ends[2])):
            raise InputError(f"--frames '{self.frames}' is not a span. Write 100:400, or 100:.")
        first, last = (None if end is None else int(end) for end in ends.groups())
        return first, last

    @property
    def rectangle(self) -> tuple[int, int, int, int] | None:
        """Left, top, width and height in pixels, from `crop`."""
        if self.crop is None:
            return None
        if not re.fullmatch(r"\d+,\d+,[1-9]\d*,[1-9]\d*", text := self.crop.replace(" ", "")):
            raise InputError(
                f"--crop '{self.crop}' is not a rectangle. Write its left, top, width and height "
                "in whole pixels, such as 40,20,640,480."
            )
        left, top, width, height = map(int, text.split(","))
        return left, top, width, height

    @property
    def seconds_per_frame(self) -> float | None:
        """From `fps` or `interval`."""
        if self.interval is None:
            return 1 / self.fps if self.fps else None
        parts = re.fullmatch(r"(\d*\.?\d+) *([a-z]+)", self.interval.strip().lower())
        if not parts or parts[2] not in SECONDS or not float(parts[1]):
            raise InputError(
                f"--interval '{self.interval}' is not a duration. Write a number above zero with "
                "a unit, such as 30s, 15min, 4h or 1d."
            )
        return float(parts[1]) * SECONDS[parts[2]]

    @property
    def start_date(self) -> datetime | None:
        """From `start`."""
        try:
            return None if self.start is None else datetime.fromisoformat(self.start.strip())
        except ValueError:
            raise InputError(
                f"--start '{self.start}' is not a date. Write 2025-05-01 or 2025-05-01T09:00."
            ) from None


@dataclass(frozen=True)
class RunningOptions:
    """Where the work runs, and what is done again. Results are the same wherever it runs."""

    workers: int | None = _setting(
        None, "N", "Worker processes. By default one per core, or none for a small job."
    )
    scheduler: str | None = _setting(None, "ADDRESS", "Run on the Dask cluster at this address.")
    recalibrate: bool = _setting(
        False, None, "Make a new pooled calibration, and track finished sequences again."
    )

    def __post_init__(self) -> None:
        if self.workers is not None and not (isinstance(self.workers, int) and self.workers > 0):
            raise InputError(f"--workers must be a whole number above zero, not {self.workers}.")


def _amount(name: str, value: float | str, dimension: Dimension) -> float | str:
    """Return a setting that has a unit, once checked. A speed may be a bare number instead."""
    if dimension == "speed":
        with suppress(ValueError):
            return float(value)
    try:
        return Quantity.parse(str(value), dimension).text
    except InputError as error:
        raise InputError(f"{flag(name)} {error}") from None


def _checked(name: str, kind: Any, value: Any) -> Any:
    """Return `value` as the type that its setting declares."""
    if isinstance(value, os.PathLike) or hasattr(value, "isoformat"):  # paths, and TOML's dates
        value = str(value)
    if name in _JOINED_BY and isinstance(value, tuple | list):
        value = _JOINED_BY[name].join("" if part is None else str(part) for part in value)
    if value is not None and kind == str | None and name in ReadOptions.__annotations__:
        return getattr(ReadOptions.of(**{name: value}), name)
    if type(value) in [get_origin(one) or one for one in get_args(kind) or (kind,)]:
        return value  # the usual case needs no pydantic, which is slow to import
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{name} is {value!r}. {error.errors()[0]['msg']}.") from None
