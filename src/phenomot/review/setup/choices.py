"""What the user has chosen, kept as the very files that `phenomot track --settings` reads."""

import hashlib
import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import polars as pl
import tomlkit
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat

from phenomot import formats, traits, vision
from phenomot.corrections.log import ConflictError
from phenomot.data.order import natural_key
from phenomot.errors import InputError
from phenomot.experiment.batch import sequences_of
from phenomot.experiment.config import compose, settings_for
from phenomot.experiment.records import RUN
from phenomot.experiment.settings import Settings
from phenomot.formats import atomic
from phenomot.vision.clicks import BACKGROUND

FOLDER = "setup"  # in OUT
SETTINGS, _EXAMPLES, _REGIONS, _SHEET = "settings.toml", "examples.csv", "regions.json", "samples"
_HEADING = "# The choices made in phenomot review. To run them: phenomot track --settings "
_SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Mark(_Strict):
    """A row of the file of examples. A click has no `width` or `height`."""

    sequence: str
    frame: int | None = None
    file: str | None = None
    cx: float
    cy: float
    width: NonNegativeFloat = 0
    height: NonNegativeFloat = 0
    name: str | None = None

    @property
    def place(self) -> tuple[str, int | None, str | None]:
        """Tells its frame from all others."""
        return self.sequence, self.frame, self.file

    @property
    def is_object(self) -> bool:
        """Whether it is an example, rather than a counter-example."""
        return self.name != BACKGROUND


class Options(_Strict):
    """The settings that the page may change. None of them names a file."""

    subject: str | None = None
    frames: str | None = None
    population: int | None = None
    fps: float | None = None
    interval: str | None = None
    scale_points: str | None = None
    mm_per_pixel: float | None = None


class Choices(_Strict):
    """All that the page edits. `regions` are a regions file's entries, on a frame of `size`."""

    options: Options = Options()
    marks: Annotated[tuple[Mark, ...], Field(max_length=200)] = ()
    regions: tuple[dict[str, Any], ...] = ()
    size: tuple[int, int] | None = None

    @property
    def regions_file(self) -> dict[str, Any] | None:
        """The content of their regions file; None if there are no regions."""
        return {"size": self.size, "regions": list(self.regions)} if self.regions else None


@dataclass(frozen=True)
class Saved:
    """The set-up as it is on disk. `revision` changes whenever any of its files does."""

    revision: str
    choices: Choices
    settings: Settings


class SetupFolder:
    """`OUT/setup`, and the recordings that it is for. Any thread may call.

    The files are the only record, so they may be edited by hand while the page is open.

    Attributes:
        recordings: By the names that a run into `out` gives them.
    """

    def __init__(self, footage: Path, out: Path, reading: Mapping[str, str]) -> None:
        """Open the set-up, or start one. `reading` has settings on how to read the footage."""
        if not footage.exists():
            raise InputError(f"{footage}: no such file or folder. Give a video, or photos.")
        self.footage, self.out = footage.resolve(), out.resolve()
        self.folder = self.out / FOLDER
        self.path = self.folder / SETTINGS
        self._lock = threading.RLock()
        self._saved: Saved | None = None
        document = self._adopted()
        config = compose([self.footage], self.path if self.path.exists() else None, reading)
        inputs = sequences_of(config, self.out)
        if not any(one.media for one in inputs):
            raise InputError(
                f"{footage}: holds no video or photos. For detections, run phenomot track first, "
                "and then phenomot review OUT."
            )
        document.update({"inputs": [str(self.footage)], **reading})
        with atomic.locked(self.folder):
            atomic.write_text(self.path, tomlkit.dumps(document))
        if any(one.name.casefold() == FOLDER for one in inputs):  # that name is now taken
            inputs = sequences_of(config, self.out)
        inputs.sort(key=lambda one: natural_key(one.name))
        self.recordings = {one.name: one for one in inputs}
        self.read()

    def read(self) -> Saved:
        """Return the set-up as it is on disk now."""
        with self._lock:
            atomic.settle(self.folder)
            if self._saved is None or self._revision(self._saved.settings) != self._saved.revision:
                settings = compose([], self.path, {}).settings
                self._saved = Saved(self._revision(settings), self._choices(settings), settings)
            return self._saved

    def expect(self, revision: str) -> Saved:
        """Return the set-up, unless it has changed since a page saw it."""
        if (saved := self.read()).revision != revision:
            raise ConflictError("The set-up was changed elsewhere. It is shown as it is now.")
        return saved

    def write(self, revision: str, choices: Choices) -> None:
        """Replace the choices, if a run would accept them. Other settings and comments stay."""
        with self._lock:
            saved = self.expect(revision)
            before, options = saved.choices.options.model_dump(), choices.options.model_dump()
            changes = {name: value for name, value in options.items() if value != before[name]}
            if choices.marks != saved.choices.marks:
                changes["examples"] = _EXAMPLES if choices.marks else None
            if choices.regions_file != saved.choices.regions_file:
                changes["regions"] = _REGIONS if choices.regions else None
            settings = saved.settings.updated(changes)
            if settings.scale_points:
                traits.Scale.from_text(settings.scale_points)
            obsolete = {"examples": _EXAMPLES, "regions": _REGIONS}
            with atomic.staged(self.folder, [f for n, f in obsolete.items() if n in changes]) as to:
                if changes.get("examples"):
                    formats.write_csv(self._table(choices.marks), to / _EXAMPLES)
                    vision.read_examples(to / _EXAMPLES)
                if changes.get("regions"):
                    traits.parse_regions(choices.regions_file)
                    atomic.write_text(to / _REGIONS, json.dumps(choices.regions_file, indent=1))
                atomic.write_text(to / SETTINGS, self._changed(changes, saved.settings, settings))

    def write_sheet(self, revision: str, name: str, content: bytes | None) -> list[str]:
        """Keep a copy of a sample sheet, or none. Return how its rows miss the recordings."""
        suffix = Path(name).suffix.lower()
        if content is not None and suffix not in _SHEET_SUFFIXES:
            raise InputError(f"{name}: a sample sheet ends in {', '.join(_SHEET_SUFFIXES)}.")
        with self._lock:
            settings, problems = self.expect(revision).settings, []
            changes = {"samples": None if content is None else _SHEET + suffix}
            with atomic.staged(self.folder) as to:
                if content is not None:
                    atomic.write_bytes(copy := to / (_SHEET + suffix), content)
                    problems = self._sheet_problems(copy, name, settings)
                text = self._changed(changes, settings, settings.updated(changes))
                atomic.write_text(to / SETTINGS, text)
        return problems

    def _sheet_problems(self, copy: Path, name: str, settings: Settings) -> list[str]:
        names = list(self.recordings)
        try:
            sheet = traits.read_samples(
                copy, decimal=settings.decimal, date_order=settings.date_order
            ).among(names)
            for one in names:
                settings_for(settings, sheet, one)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), name)) from None
        return [problem.replace(str(copy), name) for problem in sheet.problems(names)]

    def _adopted(self) -> tomlkit.TOMLDocument:
        """Return the settings file to go on with, unless the folder is something else's."""
        if not any(self.folder.glob("[!.]*")):
            return tomlkit.parse(f"{_HEADING}{SETTINGS} -o OUT\n")
        marked = self.path.is_file() and _HEADING.encode() in self.path.read_bytes()
        if (self.folder / RUN).exists() or not (marked or (self.folder / ".lock").exists()):
            raise InputError(f"{self.folder}: not written by phenomot review. Choose another OUT.")
        if not self.path.is_file():
            raise InputError(f"{self.path}: it is missing. Restore it, or delete its folder.")
        for earlier in compose([], self.path, {}).inputs:
            if earlier.exists() and earlier.resolve() != self.footage:
                raise InputError(f"{self.out}: is set up for {earlier}. Choose another OUT.")
        return self._document()

    def _document(self) -> tomlkit.TOMLDocument:
        return tomlkit.parse(self.path.read_text(encoding="utf-8-sig"))

    def _changed(self, changes: Mapping[str, Any], before: Settings, after: Settings) -> str:
        """Return the settings file with some changes, and without what those override."""
        document = self._document()
        gone = before.to_json().keys() - after.to_json().keys()
        for name in {*changes, *gone}:
            document.pop(name.replace("_", "-"), None)
            document.pop(name, None)
        document.update({name: value for name, value in changes.items() if value is not None})
        return tomlkit.dumps(document)

    def _revision(self, settings: Settings) -> str:
        files = [path for name, path in settings.files.items() if name != "model"]
        contents = [path.read_bytes() if path.is_file() else b"" for path in (self.path, *files)]
        return hashlib.sha256(b"\0".join(contents)).hexdigest()[:16]

    def _choices(self, settings: Settings) -> Choices:
        files, marks, regions = settings.files, [], {}
        if "examples" in files:
            first = next(name for name, one in self.recordings.items() if one.media)
            rows = vision.read_examples(files["examples"], settings.decimal).select(
                pl.col("sequence").fill_null(first),
                *("frame", "file", "width", "height"),
                cx=(pl.col("x") + pl.col("width") / 2).round(2),
                cy=(pl.col("y") + pl.col("height") / 2).round(2),
                name="class",
            )
            marks = [Mark(**row) for row in rows.iter_rows(named=True)]
        if "regions" in files:
            regions = json.loads(files["regions"].read_bytes())
        return Choices(
            options=Options(**{name: getattr(settings, name) for name in Options.model_fields}),
            marks=tuple(marks),
            regions=regions.get("regions", ()),
            size=regions.get("size"),
        )

    def _table(self, marks: tuple[Mark, ...]) -> pl.DataFrame:
        for name in dict.fromkeys(mark.sequence for mark in marks):
            if not any(mark.is_object for mark in marks if mark.sequence == name):
                raise InputError("False ones are told from right ones. Add a right one first.")
        table = pl.DataFrame([mark.model_dump() for mark in marks], infer_schema_length=None)
        # A lone recording may get another name in another OUT, and then needs none.
        (first, *others) = self.recordings.values()
        alone = not others and first.part is None and first.path == self.footage
        return table.rename({"name": "class"}).drop(["sequence"] if alone else [])
