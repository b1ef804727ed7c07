"""What a page is made of. Every text in here is plain: the template escapes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

Cell = str | tuple[str, str]


@dataclass(frozen=True)
class Tile:
    """One figure in large type."""

    label: str
    value: str
    unit: str = ""
    detail: str = ""


@dataclass(frozen=True)
class PagePicture:
    """A chart or a photo. It is drawn when its files are first asked for.

    Attributes:
        render: Returns the bytes of each file, by suffix. The page shows the first.
        photo: Whether it is shown at its own size, rather than filling its column.
        starts_row: Whether the next one belongs beside it.
    """

    name: str
    title: str
    caption: str
    render: Callable[[], dict[str, bytes]]
    photo: bool = False
    starts_row: bool = False

    @cached_property
    def files(self) -> dict[str, bytes]:
        """What `render` returns."""
        return self.render()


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
    """A heading, its answer in sentences, and what backs them up.

    Attributes:
        claims: The differences between groups that it calls clear, as trait and group.
        quality: The worst verdict on its sequences, and `doubts` the sentences that go with it.
    """

    title: str
    answer: list[str]
    notes: list[str] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    pictures: list[PagePicture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    claims: list[tuple[str, str]] = field(default_factory=list)
    quality: str = ""
    doubts: list[str] = field(default_factory=list)
