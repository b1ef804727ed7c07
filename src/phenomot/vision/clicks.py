"""The file of `--examples`: clicks or boxes on a few objects, with classes if wanted."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from phenomot import formats
from phenomot.data.arrays import Bytes, Floats
from phenomot.data.order import loose_name
from phenomot.data.table import LINE
from phenomot.errors import InputError
from phenomot.media import Frames

#: The class of a counter-example.
BACKGROUND = "background"
_POINT, _BOX = ("cx", "cy"), ("x", "y", "width", "height")
_COLUMNS = ("sequence", "file", "frame", "class", *_POINT, *_BOX)
_MOST = 200  # rows; with more labels than this, `train` does better
_LAYOUT = "It needs the columns frame (or file), cx and cy, and a row for each click."


@dataclass(frozen=True, eq=False)
class Click:
    """One example on a (H, W, 3) RGB frame. Clicks on one frame share its array.

    Attributes:
        box: Left, top, width and height in pixels. A mere click has no size.
        name: Its class, if it has one.
    """

    pixels: Bytes
    box: Floats
    name: str | None

    @property
    def is_object(self) -> bool:
        """Whether it is an example, rather than a counter-example."""
        return self.name != BACKGROUND

    @property
    def point(self) -> Floats:
        """x, y of its middle, counting the middle of the first pixel as 0."""
        return np.asarray(self.box[:2] + self.box[2:] / 2 - 0.5)


def read_examples(path: Path, decimal: str | None = None) -> pl.DataFrame:
    """Return the rows of a file of examples, each with a box that may have no size."""
    rows = formats.read_table(path, expect=_COLUMNS)
    rows = rows.with_columns(pl.lit(None, pl.String).alias(n) for n in _COLUMNS if n not in rows)
    rows = formats.to_numbers(
        rows, ["frame", *_POINT, *_BOX], path, whole=["frame"], decimal=decimal
    )
    width, height = pl.col("width").fill_null(0), pl.col("height").fill_null(0)
    is_background = pl.col("class").str.to_lowercase() == BACKGROUND
    rows = rows.with_columns(
        width,
        height,
        x=pl.coalesce(pl.col("cx") - width / 2, "x"),
        y=pl.coalesce(pl.col("cy") - height / 2, "y"),
        **{"class": pl.when(is_background).then(pl.lit(BACKGROUND)).otherwise("class")},
    )
    faults = {
        "it names no frame or file": pl.col("frame").is_null() & pl.col("file").is_null(),
        "it has no position": ~(pl.col("x") + pl.col("y")).is_finite().fill_null(False),
        "its box has no size": ~(((width > 0) & (height > 0)) | ((width == 0) & (height == 0))),
    }
    for fault, wrong in faults.items():
        if len(lines := rows.filter(wrong)[LINE]):
            raise InputError(f"{path}, line {lines[0]}: {fault}. {_LAYOUT}")
    if not len(rows.filter(pl.col("class").ne_missing(BACKGROUND))):
        raise InputError(f"{path}: it holds no example of an object. {_LAYOUT}")
    if len(rows) > _MOST:
        raise InputError(
            f"{path}: it has {len(rows):,} rows, and a few are enough. Give at most {_MOST}, or "
            "use phenomot train for whole labelled frames."
        )
    return rows


def clicks_on(frames: Frames, rows: pl.DataFrame, path: Path) -> list[Click]:
    """Return the rows of the file at `path` with the frames that they are on."""
    pictures: dict[int, Bytes | None] = {}
    clicks = []
    for row in rows.iter_rows(named=True):
        place = f"{path}, line {row[LINE]}"
        index = _position(frames, row["file"], row["frame"], place)
        if index not in pictures:
            pictures[index] = frames.read(index)
        if (pixels := pictures[index]) is None:
            raise InputError(f"{place}: its frame cannot be read. Click on another.")
        click = Click(pixels, np.array([row[name] for name in _BOX], np.float64), row["class"])
        height, width = pixels.shape[:2]
        x, y = click.point + 0.5
        if not (0 <= x <= width and 0 <= y <= height):
            raise InputError(
                f"{place}: {x:g}, {y:g} is outside the {width}x{height} frame. Give pixels from "
                "its top left."
            )
        clicks.append(click)
    return clicks


def _position(frames: Frames, file: str | None, number: int | None, place: str) -> int:
    names = frames.clock.names
    if file is not None and names:
        given = Path(file.replace("\\", "/")).name
        for same in (str, loose_name):
            found = [i for i, name in enumerate(names) if same(Path(name).name) == same(given)]
            if len(found) == 1:
                return found[0]
        if number is None:
            raise InputError(
                f"{place}: '{file}' does not name one photo of {frames.path}. Write it like "
                f"{Path(names[0]).name}, or give its frame."
            )
    numbers = frames.clock.frames
    if number is None or number not in numbers:
        raise InputError(
            f"{place}: give a frame of {frames.path.name}, which are numbered {numbers[0]} to "
            f"{numbers[-1]}."
        )
    return int(np.searchsorted(numbers, number))
