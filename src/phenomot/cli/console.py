"""What the commands print. Answers go to standard output, everything else to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


def say(text: str = "") -> None:
    """Print an answer, as it is: no markup, no wrapping."""
    print(text, flush=True)


def note(text: str) -> None:
    """Print a notice, warning or error."""
    print(text, file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    """Return "1 track" or "1,200 tracks"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table whose first column is names. Nothing is cut to fit the terminal."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for name, *values in lines:
        say("  ".join([name.ljust(widths[0]), *map(str.rjust, values, widths[1:])]))


def progress_bars() -> "Progress":
    """Return a display of progress bars, which shows only on a terminal and leaves no trace."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    )


@contextmanager
def counting(label: str) -> Iterator[Callable[[int, int], None]]:
    """Show one bar, and yield a function to be told how many are done, and of how many."""
    with progress_bars() as bars:
        task = bars.add_task(label, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)


@contextmanager
def percent_done(label: str) -> Iterator[Callable[[float], None]]:
    """Show one bar, and yield a function that takes the share of the work that is done."""
    with counting(label) as show:
        show(0, 100)
        yield lambda share: show(int(100 * share), 100)


@contextmanager
def steps() -> Iterator[Callable[[str, int, int], None]]:
    """Show one bar for work that goes through steps, and yield `show(label, done, total)`."""
    with progress_bars() as bars:
        task, shown = bars.add_task("Starting", total=None), ""

        def show(label: str, done: int, total: int) -> None:
            nonlocal shown
            if label != shown:
                bars.reset(task)  # the last step's pace says nothing of this one's
            shown = label
            bars.update(task, description=label, completed=done, total=total)

        yield show


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.1f}" if isinstance(value, float) else str(value)
