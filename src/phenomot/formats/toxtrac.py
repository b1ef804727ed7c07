"""ToxTrac's Tracking.txt (no header; frames and pixels) and Tracking_RealSpace.txt (s and mm).

Each arena numbers its tracks from 1. Pixels count from the arena's corner, not the video's.
"""

import re
from pathlib import Path

import polars as pl

from phenomot.data import Detections, Facts
from phenomot.errors import InputError
from phenomot.formats import sightings
from phenomot.formats.base import Format, Probe, RecordingKey, SourceRef, remembered
from phenomot.formats.plain_text import plain
from phenomot.formats.tabular import delimited, units
from phenomot.formats.tabular.numbers import to_numbers

_START = ["frame", "arena", "track", "x", "y"]
_BOX = ["box_angle", "box_x", "box_y", "box_width", "box_height"]
_LAYOUTS = {6: [*_START, "label"], 11: [*_START, *_BOX, "label"]}
_NAMES = {
    **dict.fromkeys(("timesec", "time"), "time"),
    **dict.fromkeys(("videoseq", "videosequence", "seq"), "sequence"),
    **{"posx": "x", "posy": "y", "arena": "arena", "track": "track", "label": "label"},
}
_PREDICTED = 0  # the label of a position that was not seen


def _role(name: str) -> str | None:
    return _NAMES.get(plain(units.without(name)))


def _recognises(probe: Probe) -> bool:
    for row in probe.cells[:10]:
        if {"time", "arena", "track", "x", "y", "label"} <= {_role(cell or "") for cell in row}:
            return True
    rows = [[(cell or "").strip() for cell in row] for row in probe.cells]
    rows = [row for row in rows if sum(map(bool, row)) > 3]
    width = max((i + 1 for row in rows for i, cell in enumerate(row) if cell), default=0)
    if width not in _LAYOUTS or min(map(len, rows)) < width:
        return False
    columns = [{re.sub(r"[.,]0*$", "", row[i]) for row in rows} for i in range(width)]
    frames, arenas, tracks, xs, *_, labels = columns
    # As MOT text, these would be boxes at most 3 pixels high that never move sideways.
    are_counts = all(map(str.isdigit, frames | arenas | tracks)) and labels <= {*"0123", ""}
    is_placed = 2 * len(tracks) <= len(xs) or probe.path.stem.startswith("Tracking")
    return are_counts and is_placed and (width == 6 or "\t" in probe.text[:200])


@remembered
def _load(source: SourceRef) -> tuple[pl.DataFrame, float | None]:
    """Return the columns by their roles, and the millimetres in a unit of x and y."""
    grid = delimited.read_grid(source.path, source.options.sheet)
    heads = delimited.head_rows(grid)
    headers = [i for i, row in enumerate(heads) if "x" in (_role(cell or "") for cell in row)]
    if headers:
        table = delimited.with_header(grid, headers[0], source.path)
        roles = {name: role for name in table.columns if (role := _role(name))}
        return table.rename(roles), next(units.of(name) for name in roles if roles[name] == "x")
    grid = grid[next((i for i, row in enumerate(heads) if sum(map(bool, row)) > 3), 0) :]
    filled = [column.name for column in grid[:, :-1] if column.null_count() < len(grid)]
    if len(filled) not in _LAYOUTS:
        raise InputError(
            f"{source.path}: has {len(filled)} columns, and ToxTrac's Tracking.txt has 6 or 11. "
            "Add a header that names them."
        )
    names = dict(zip(filled, _LAYOUTS[len(filled)], strict=True))
    return grid.select(*filled, grid.columns[-1]).rename(names), None


def _parts(source: SourceRef) -> list[str]:
    table = _load(source)[0]
    names = table.get_column("sequence", default=pl.Series([])).unique(maintain_order=True)
    return names.drop_nulls().to_list() if len(names) > 1 else []


def _read(source: SourceRef) -> Detections:
    table, scale = _load(source)
    if source.part:
        table = table.filter(pl.col("sequence") == source.part)
    when = "time" if "time" in table.columns else "frame"
    needed = [when, "arena", "track", "x", "y", "label"]
    sightings.require_columns(table.columns, needed, source)
    whole = [name for name in needed if name not in ("time", "x", "y")]
    table = to_numbers(table, needed, source.path, whole=whole, decimal=source.options.decimal)
    rows = table.select(when, "x", "y").with_columns(
        *sightings.in_arenas(table["arena"], table["track"]),
        sightings.estimated(table["label"] == _PREDICTED),
        *sightings.own_columns(table, [*needed[:-1], "sequence"]),
    )
    if when == "time":
        rows = rows.with_columns(sightings.frames_at(rows["time"], source))
    return sightings.of_points(rows, source, facts=Facts(mm_per_pixel=scale))


def _recording(path: Path) -> RecordingKey:
    """Each arena has a file in pixels, numbered from 0, and one in millimetres, from 1.

    The folder above has both again, for all arenas together.
    """
    folder = path.absolute().parent
    if not (named := re.fullmatch(r"Tracking(_RealSpace)?(?:_(\d+))?", path.stem)):
        return RecordingKey(path.with_suffix(""), (path.suffix != ".txt",))
    in_pixels = not named[1]
    if named[2]:
        name = f"{folder.name}-arena{int(named[2]) + in_pixels}"
        return RecordingKey(folder / name, (0, in_pixels, path.suffix != ".txt"))
    single = min(folder.glob("*/Tracking_*[0-9].txt"), default=None)
    return RecordingKey(
        _recording(single).path if single else folder, (1, in_pixels, path.suffix != ".txt")
    )


FORMATS = [
    Format(
        "toxtrac",
        ".txt",
        _recognises,
        _read,
        parts=_parts,
        recording=_recording,
        companions=re.compile(
            r"(Instant_|Dist_|Exploration|Transitions|FrozenEvents|Stats).*\.txt"
            r"|.*_(Input|Configuration|Arena|ArenaNames|Calibrator|Output)\.txt"
        ),
    )
]
