"""Tables of body parts, as DeepLabCut and SLEAP write them, reduced to a box or a point."""

import re
import warnings
from collections.abc import Sequence

import polars as pl

from phenomot.data.table import LINE
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats.base import SourceRef
from phenomot.formats.plain_text import plain
from phenomot.formats.tabular import box_columns, delimited
from phenomot.formats.tabular.numbers import to_numbers

# DeepLabCut places every part in every frame, seen or not; this is its own default cut-off.
_LEAST_LIKELIHOOD = 0.6
_X_NAME = re.compile(r"(.+[-_. ])[xX]()|()[xX]([-_. ].+|[A-Z0-9].*)")


def is_deeplabcut(rows: Sequence[delimited.Row]) -> bool:
    """Return whether rows hold DeepLabCut's header of three or four lines."""
    firsts = [plain(row[0] or "") for row in rows if row]
    return "bodyparts" in firsts and "coords" in firsts


def from_deeplabcut(grid: pl.DataFrame) -> pl.DataFrame:
    """Return one row per frame and animal: frame, individual, then <part>_x, _y and _likelihood."""
    rows = delimited.head_rows(grid)
    head = {plain(row[0] or ""): row for row in reversed(rows)}
    body = grid[rows.index(head["coords"]) + 1 :]
    animals: dict[str | None, list[pl.Expr]] = {}
    for i, (part, coord) in enumerate(zip(head["bodyparts"], head["coords"], strict=True)):
        animal = head["individuals"][i] if "individuals" in head else "1"
        if i and coord and animal != "single":  # "single" holds landmarks, not an animal.
            animals.setdefault(animal, []).append(pl.col(str(i)).alias(f"{part}_{coord}"))
    # Labelled frames are named by their file, whose path takes up the first three columns.
    frame = pl.col("0" if head["coords"][1] else "2").alias("frame")
    tables = [
        body.select(frame, pl.lit(name).alias("individual"), *parts, LINE)
        for name, parts in animals.items()
    ]
    return pl.concat(tables, how="diagonal").sort(LINE, maintain_order=True)


def parts_in(columns: Sequence[str]) -> dict[str, tuple[str, str, str | None]]:
    """Return the x, y and likelihood columns of each part: nose_x, nose.x or xNose."""
    by_name = {name.casefold(): name for name in columns}
    parts = {}
    for name in columns:
        if match := _X_NAME.fullmatch(name):
            before, after = match[1] or "", match[4] or ""
            y, *scores = (
                by_name.get(f"{before}{word}{after}".casefold())
                for word in ("y", "likelihood", "score", "confidence", "conf")
            )
            if y:
                parts[(before + after).strip("-_. ")] = name, y, next(filter(None, scores), None)
    return parts


def reduce(table: pl.DataFrame, source: SourceRef) -> pl.DataFrame:
    """Return x, y and, for boxes, width and height, with a score if the parts have likelihoods."""
    parts = parts_in(table.columns)
    how = _choice(list(parts), source)
    parts = {how: parts[how]} if how in parts else parts
    names = [name for part in parts.values() for name in part if name]
    values = (
        to_numbers(table, names, source.path, decimal=source.options.decimal)
        .select(names)
        .fill_nan(None)
    )
    scores = [pl.col(score) for _, _, score in parts.values() if score]
    # Where no part is likely, all are used, and the low score tells the tracker.
    bar = (
        pl.when(pl.max_horizontal(*scores, 0.0) >= _LEAST_LIKELIHOOD)
        .then(_LEAST_LIKELIHOOD)
        .otherwise(0)
    )
    xs, ys = (
        [
            pl.when(pl.col(p[2]).fill_null(1) >= bar if p[2] else True).then(p[axis])
            for p in parts.values()
        ]
        for axis in (0, 1)
    )
    shape = (
        _box(xs, ys) if how == "box" else {"x": pl.mean_horizontal(xs), "y": pl.mean_horizontal(ys)}
    )
    score = {"score": pl.mean_horizontal(scores)} if scores else {}
    return values.select(**shape, **score).with_columns(pl.all().round(box_columns.DIGITS))


def _choice(parts: list[str], source: SourceRef) -> str:
    how = source.options.keypoints
    if how in ("box", "point", *parts):
        return str(how)
    if how is not None:
        raise InputError(
            f"{source.path}: there is no keypoint '{how}'. "
            f"Choose from: box, point, {', '.join(parts)}."
        )
    if len(parts) > 1 and len({re.sub(r"\d", "", part) for part in parts}) == 1:
        raise InputError(
            f"{source.path}: {', '.join(parts[:3])} may be parts of one object or separate "
            "objects. "
            "For parts, give --keypoints box or --keypoints point; for objects, give each its own "
            "rows."
        )
    how = "box" if len(parts) > 2 else "point"
    if len(parts) > 1:
        message = (
            f"{source.path}: {len(parts)} keypoints were reduced to a {how}. "
            "Choose with --keypoints."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    return how


def _box(xs: Sequence[pl.Expr], ys: Sequence[pl.Expr]) -> dict[str, pl.Expr]:
    low = [pl.min_horizontal(axis) for axis in (xs, ys)]
    size = [pl.max_horizontal(axis) - start for axis, start in zip((xs, ys), low, strict=True)]
    # Parts in a straight line have no extent across it, and a box needs some.
    width, height = (side.clip(lower_bound=1) for side in size)
    x, y = low[0] - (width - size[0]) / 2, low[1] - (height - size[1]) / 2
    return {"x": x, "y": y, "width": width, "height": height}
