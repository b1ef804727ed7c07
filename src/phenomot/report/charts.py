"""The look of the figures, and the few kinds of chart that they are made of."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from phenomot.data.words import number
from phenomot.drawing.colours import GROUP_COLOURS
from phenomot.report.parts import PagePicture

INK, GREY = "#1d2329", "#8a949e"
HEIGHT = 3.1  # inches
WIDTH = 4.7
# Groups differ in more than colour, for grey print and for colour-blind readers.
_DASHES: tuple[Any, ...] = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)))
_MARKS = "osD^vPX"
_WIDE_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")
_MOST_NAMED = 40  # rows of a chart that each get their name
_FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"dpi": 300, "metadata": {"Date": None, "Creator": None}},
    "jpg": {"dpi": 200, "pil_kwargs": {"quality": 85, "subsampling": 0}},
    "png": {"dpi": 300, "pil_kwargs": {"compress_level": 3}},
}
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a genotype may hold dollar signs
    "svg.fonttype": "none",  # text stays text, which can be searched and edited
    "svg.hashsalt": "phenomot",
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebee",
    "grid.linewidth": 0.7,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}


def chart(
    name: str,
    title: str,
    caption: str,
    draw: Callable[[Axes], object],
    height: float = HEIGHT,
    formats: Sequence[str] = ("svg", "png"),
) -> PagePicture:
    """Return one chart, in each of some formats."""
    return PagePicture(name, title, caption, partial(_rendered, draw, height, formats))


def _rendered(
    draw: Callable[[Axes], object], height: float, formats: Sequence[str]
) -> dict[str, bytes]:
    files = {}
    with style.context(["default", _STYLE | {"font.family": _fonts()}]), warnings.catch_warnings():
        # The page's reader draws the SVG's text with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure((WIDTH, height), layout="constrained")
        draw(figure.add_subplot())
        for suffix in formats:
            figure.savefig(file := io.BytesIO(), format=suffix, **_FORMATS[suffix])
            files[suffix] = file.getvalue()
            figure.set_layout_engine("none")  # it is laid out now
    return files


@cache
def _fonts() -> list[str]:
    present = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in present), "sans-serif"]


def short(text: str, most: int = 24) -> str:
    """Return a user's text on one line, cut in the middle, as names often differ at their ends."""
    text = re.sub(r"[\s\x00-\x1f\ufffe\uffff]+", " ", text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def colour_of(group: int, groups: int) -> str:
    """Return the colour of a group. Where there are too few to go round, all share one."""
    return GROUP_COLOURS[group if groups <= len(GROUP_COLOURS) else 0]


def frame(axes: Axes, across: str, up: str, whole: str = "", zero: str = "y") -> None:
    """Label the axes. `whole` and `zero` name those that count, and those that start at 0."""
    for name, axis, label in (("x", axes.xaxis, across), ("y", axes.yaxis, up)):
        if label:
            axis.set_label_text(label)
            steps = [1, 2, 5, 10]
            axis.set_major_locator(
                MaxNLocator(6, steps=steps, integer=name in whole, min_n_ticks=1)
            )
            axis.set_major_formatter(FuncFormatter(_tick))
    axes.grid(axis="y" if up else "x")
    if "y" in zero and axes.dataLim.y0 > -axes.dataLim.y1 / 4:
        axes.set_ylim(0, 1.06 * axes.dataLim.y1 or 1)
    if "x" in zero:
        axes.set_xlim(0, 1.06 * axes.dataLim.x1 or 1)


def _tick(value: float, _: object) -> str:
    return number(value, 9).rstrip("0").rstrip(".")


def legend(axes: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Name things above the chart, where the names can hide no data."""
    names = [short(name, 30) for name in names]
    columns = max(min(52 // (max(map(len, names)) + 7), len(names)), 1)
    where: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1.01), "borderaxespad": 0}
    box = axes.legend(handles, ["-"] * len(names), ncols=columns, columnspacing=1.3, **where)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(name)  # given at the start, a name with a leading underscore is left out


def threads(axes: Axes, lines: Sequence[Any], colours: Sequence[str]) -> None:
    """Draw each of many (N, 2) series faintly."""
    alpha = float(np.clip(1.1 / np.sqrt(len(lines) or 1), 0.1, 0.4))
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=0.6, alpha=alpha))


def band(axes: Axes, x: pl.Series, means: pl.DataFrame, group: int, marked: bool = False) -> Any:
    """Draw the `mean` column as a line, within `low` and `high`. Return the line."""
    colour = GROUP_COLOURS[group]
    low, high = (means[name].to_numpy() for name in ("low", "high"))
    limits = axes.dataLim.frozen()
    axes.fill_between(x.to_numpy(), low, high, color=colour, alpha=0.16, linewidth=0)
    # An interval over two plants can be so wide that it would flatten the curves.
    axes.dataLim.set(limits)
    reach = np.minimum(high, 1.6 * means["mean"].to_numpy().max(initial=0))
    axes.update_datalim(np.column_stack([x.to_numpy(), reach]))
    look: dict[str, Any] = {"marker": _MARKS[group]} if marked or len(x) == 1 else {}
    dashes = _DASHES[group % len(_DASHES)]
    return axes.plot(x, means["mean"], color=colour, lw=1.9, ls=dashes, ms=4, **look)[0]


def rows_height(count: int) -> float:
    """Return the height in inches of a chart with so many named rows."""
    return HEIGHT if count > _MOST_NAMED else max(HEIGHT, 0.7 + 0.17 * count)


def name_rows(axes: Axes, names: Sequence[str], plural: str) -> None:
    """Write names down the side, or only how many there are."""
    named = len(names) <= _MOST_NAMED
    labels = [short(name) for name in names] if named else []
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylabel("" if named else f"{len(names):,} {plural}")
    spare = max(3 - len(names), 0) / 2
    axes.set_ylim(len(names) - 0.4 + spare, -0.6 - spare)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def dots(axes: Axes, values: Sequence[Any], means: pl.DataFrame, colours: Sequence[str]) -> None:
    """Draw one row for each group: its units' values, and its `mean` from `low` to `high`."""
    size = 1.0 if len(values) <= 12 else 0.5
    for row, (own, colour) in enumerate(zip(values, colours, strict=True)):
        # Spread by the golden ratio, so that equal values do not hide each other.
        offsets = (np.arange(len(own)) * 0.618 + 0.5) % 1 - 0.5
        axes.plot(own, row + 0.36 * offsets, "o", ms=7 * size, color=colour, alpha=0.55, mew=0)
    rows = np.arange(len(means))
    axes.hlines(rows, means["low"].to_numpy(), means["high"].to_numpy(), INK, lw=1.5 * size)
    axes.plot(means["mean"], rows, "D", ms=6 * size, color=INK, mec="white", mew=0.7 * size)


def histogram(axes: Axes, values: pl.Series, across: str, up: str) -> None:
    """Draw how many values fall in each of some round bins."""
    numbers = values.to_numpy()
    bins = MaxNLocator(int(np.clip(1.5 * np.sqrt(len(numbers)), 6, 24)), steps=[1, 2, 5, 10])
    edges = list(bins.tick_values(numbers.min(), numbers.max() + (np.ptp(numbers) == 0)))
    # Rounding may leave the least or the greatest value a hair outside its bin.
    axes.hist(
        numbers.clip(edges[0], edges[-1]),
        edges,
        color=GROUP_COLOURS[0],
        edgecolor="white",
        linewidth=0.6,
    )
    frame(axes, across, up, whole="y")
