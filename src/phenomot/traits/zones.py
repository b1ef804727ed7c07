"""Time in zones and by an arena's wall (thigmotaxis), and crossings of counting lines."""

import numpy as np
import polars as pl

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.row_groups import RowGroups
from phenomot.traits.builder import TableBuilder
from phenomot.traits.groupby import GroupBy, debounce, last_true, nan_unless, run_starts
from phenomot.traits.regions import Region
from phenomot.traits.schema import Values
from phenomot.traits.trajectories import Trajectories

# A centre is on one side of a line once it is this far from it: a share of its size, or pixels.
_CLEAR, _CLEAR_PIXELS = 0.25, 2.0
_FEWEST = 2  # sightings that make a stay on one side
_WALL = 0.5  # of the way from an arena's wall to its middle


def add_zones(rows: Trajectories, out: TableBuilder, zones: list[Region], places: Floats) -> None:
    """Add a row for each zone and track, and for each of their time bins. `places` are pixels."""
    # An animal that rests on the border does not come and go.
    breadth = np.sqrt(out.objects["area"]) if "area" in out.objects else np.zeros(len(rows.ids))
    margin = np.fmax(
        _CLEAR / 2 * breadth[rows.by_track.labels] / rows.pixel_size, _CLEAR_PIXELS * 2
    )
    dwell, totals, binned = rows.dwell, [], []
    for zone in zones:
        inside = zone.contains(places)
        clear = rows.starts | (zone.distance(places) > margin)
        stays = debounce(inside[last_true(clear)], rows.starts, _FEWEST)
        entries = stays & (run_starts(stays) | rows.starts)
        # The first stay began when the centre crossed the border, before it was clear of it.
        crossed = rows.time[last_true(run_starts(inside) | rows.starts)]
        latency = rows.by_track.min(nan_unless(crossed, entries)) - rows.time[rows.first]
        totals.append(_stays(rows.by_track, dwell, inside, entries) | {"zone_latency": latency})
        if out.by_bin:
            binned.append(_stays(out.by_bin, dwell, inside, entries))
    out.others["zones"] = _stacked({"track": rows.ids}, zones, totals)
    if binned:
        keys = {key: out.others["bins"][key] for key in ("track", "bin_start")}
        out.others["zone_bins"] = _stacked(keys, zones, binned)


def _stays(by: GroupBy, dwell: Floats, inside: Bools, entries: Bools) -> Values:
    time = by.sum(dwell * inside)
    return {"time_in_zone": time, "zone_share": time / by.sum(dwell), "visits": by.sum(entries)}


def _stacked(keys: Values, zones: list[Region], traits: list[Values]) -> Values:
    """Return the traits of each zone below each other, with the same keys for each."""
    return {
        **{key: np.tile(values, len(zones)) for key, values in keys.items()},
        "zone": _names(zones, len(keys["track"])),
        **{key: np.concatenate([one[key] for one in traits]) for key in traits[0]},
    }


def add_walls(
    rows: Trajectories, out: TableBuilder, arenas: list[Region], arena: Ints, width: float | None
) -> None:
    """Add the time by the wall and in the centre of each track's (K,) arena.

    `width` is that of the wall's zone, in units of length.
    """
    by_arena, pixel = RowGroups(arena[rows.by_track.labels], len(arenas)), rows.pixel_size
    distance, by_wall = np.empty(len(rows)), np.empty(len(rows), np.bool_)
    for i, region in enumerate(arenas):
        own = by_arena[i]
        pixels = region.depth(rows.ground_pixels[own])
        distance[own] = pixels * pixel[own]
        by_wall[own] = distance[own] < width if width else pixels < _WALL * region.inradius()
    dwell = rows.dwell

    def traits(by: GroupBy) -> Values:
        wall, centre = by.sum(dwell * by_wall), by.sum(dwell * ~by_wall)
        return {
            "wall_distance": by.mean(distance, dwell),
            "time_by_wall": wall,
            "time_in_centre": centre,
            "centre_share": centre / (wall + centre),
        }

    out.observe(wall_distance=distance)
    out.summarise(traits)
    entered = rows.by_track.min(nan_unless(rows.time, ~by_wall))
    out.objects["centre_latency"] = entered - rows.time[rows.first]
    out.sequence["centre_share"] = np.sum(dwell * ~by_wall) / dwell.sum()


def add_lines(
    rows: Trajectories, out: TableBuilder, lines: list[Region], places: Floats, counted: Bools
) -> None:
    """Add a row for each crossing by a track that counts, and the totals of each line."""
    seen = rows.observed & counted[rows.by_track.labels]
    found = [_crossings(rows, line, places, seen) for line in lines]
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


def _crossings(rows: Trajectories, line: Region, places: Floats, seen: Bools) -> tuple[Ints, Bools]:
    """Return the first row clear of the line after each crossing, and whether it went forward."""
    start, end = line.outline @ [1, 1j]
    length = abs(end - start)
    # In the line's own axes: along it from its start, and across it.
    at = (places @ [1, 1j] - start) * length / (end - start)
    breadth = rows.boxes[:, 2:] @ np.abs(line.outline[1] - line.outline[0])[::-1] / length
    margin = np.maximum(_CLEAR * breadth, _CLEAR_PIXELS)
    clear = np.flatnonzero(seen & (np.abs(at.imag) > margin))
    fresh, at = run_starts(rows.by_track.labels[clear]), at[clear]
    side = debounce(at.imag < 0, fresh, _FEWEST)
    over = np.flatnonzero(run_starts(side) & ~fresh)
    before, after = at[over - 1], at[over]
    met = before.real + (after.real - before.real) * before.imag / (before.imag - after.imag)
    over = over[(met >= 0) & (met <= length)]
    return clear[over], side[over]


def _names(regions: list[Region], repeats: int | list[int]) -> pl.Series:
    return pl.Series([one.name for one in regions])[np.repeat(np.arange(len(regions)), repeats)]
