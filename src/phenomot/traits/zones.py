"""Time spent in zones, and crossings of counting lines."""

import numpy as np
import polars as pl

from phenomot.data.arrays import Bools, Ints
from phenomot.traits.builder import TableBuilder
from phenomot.traits.groupby import debounce, last_true, run_starts
from phenomot.traits.regions import Region
from phenomot.traits.trajectories import Trajectories

# A centre is on one side of a line once it is this far from it: a share of its box, or pixels.
_CLEAR, _CLEAR_PIXELS = 0.25, 2.0
_FEWEST = 2  # sightings that make a stay on one side


def add_zones(rows: Trajectories, out: TableBuilder, zones: list[Region]) -> None:
    """Add a row for each zone and track."""
    # A row stands for half of the step before it and half of the step after it.
    elapsed = np.nan_to_num(rows.elapsed)
    dwell, centres = (elapsed + np.roll(elapsed, -1)) / 2, rows.pixel_centres
    # An animal that rests on the border does not come and go.
    margin = np.maximum(_CLEAR / 2 * rows.boxes[:, 2:].min(axis=1), _CLEAR_PIXELS * 2)
    times, visits = [], []
    for zone in zones:
        inside = zone.contains(centres)
        times.append(rows.by_track.sum(dwell * inside))
        clear = rows.starts | (zone.distance(centres) > margin)
        inside = debounce(inside[last_true(clear)], rows.starts, _FEWEST)
        visits.append(rows.by_track.sum(inside & (run_starts(inside) | rows.starts)))
    out.others["zones"] = {
        "track": np.tile(rows.ids, len(zones)),
        "zone": _names(zones, len(rows.ids)),
        "time_in_zone": np.concatenate(times),
        "zone_share": np.ravel(times / rows.by_track.sum(dwell)),
        "visits": np.concatenate(visits),
    }


def add_lines(rows: Trajectories, out: TableBuilder, lines: list[Region]) -> None:
    """Add a row for each crossing, and the totals of each line."""
    found = [_crossings(rows, line) for line in lines]
    at, forward = (np.concatenate(part) for part in zip(*found, strict=True))
    out.others["crossings"] = {
        "track": rows.ids[rows.by_track.labels[at]],
        "line": _names(lines, [len(one) for one, _ in found]),
        "frame": rows.table.clock.frames[rows.index[at]],
        "time": rows.time[at],
        "direction": np.where(forward, "forward", "backward"),
    }
    ahead, back = np.array([(way.sum(), (~way).sum()) for _, way in found]).T
    totals = {"forward": ahead, "backward": back, "net": ahead - back}
    out.others["lines"] = {"line": _names(lines, 1), **totals}


def _crossings(rows: Trajectories, line: Region) -> tuple[Ints, Bools]:
    """Return the first row clear of the line after each crossing, and whether it went forward."""
    start, end = line.outline @ [1, 1j]
    length = abs(end - start)
    # In the line's own axes: along it from its start, and across it.
    at = (rows.pixel_centres @ [1, 1j] - start) * length / (end - start)
    breadth = rows.boxes[:, 2:] @ np.abs(line.outline[1] - line.outline[0])[::-1] / length
    margin = np.maximum(_CLEAR * breadth, _CLEAR_PIXELS)
    clear = np.flatnonzero(rows.observed & (np.abs(at.imag) > margin))
    fresh, at = run_starts(rows.by_track.labels[clear]), at[clear]
    side = debounce(at.imag < 0, fresh, _FEWEST)
    over = np.flatnonzero(run_starts(side) & ~fresh)
    before, after = at[over - 1], at[over]
    met = before.real + (after.real - before.real) * before.imag / (before.imag - after.imag)
    over = over[(met >= 0) & (met <= length)]
    return clear[over], side[over]


def _names(regions: list[Region], repeats: int | list[int]) -> pl.Series:
    return pl.Series([one.name for one in regions])[np.repeat(np.arange(len(regions)), repeats)]
