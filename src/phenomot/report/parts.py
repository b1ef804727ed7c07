"""What a page is made of. Every text in here is plain: the template escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

Cell = str | tuple[str, str]


@dataclass(frozen=True)
class Tile:
    """One figure in large type."""

    label: str
    value: str
    unit: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Picture:
    """A chart or a photo. `files` maps a suffix to its bytes; the page shows the first.

    Attributes:
        photo: Whether it is shown at its own size, rather than filling its column.
        starts_row: Whether the next one belongs beside it.
    """

    name: str
    title: str
    caption: str
    files: dict[str, bytes]
    photo: bool = False
    starts_row: bool = False


@dataclass(frozen=True)
class Table:
    """Rows of text. A cell may be a pair, whose second part is set small below the first.

    Attributes:
        words: How many of the first columns are words; the rest are numbers.
        folded: Whether it is shown only on a click.
    """

    title: str
    header: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    words: int = 1
    folded: bool = False


@dataclass(frozen=True)
class Section:
    """A heading, its answer in sentences, and what backs them up."""

    title: str
    answer: list[str]
    notes: list[str] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
