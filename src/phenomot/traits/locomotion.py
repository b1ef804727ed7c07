"""How far and how fast things move; for animals also bouts, neighbours and body length."""

from itertools import pairwise

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.jit import kernel
from phenomot.traits import motion_model
from phenomot.traits.builder import TableBuilder
from phenomot.traits.general import Compartments
from phenomot.traits.groupby import GroupBy, debounce, last_true, nan_unless, run_starts
from phenomot.traits.trajectories import Trajectories

# The speed from which an animal is active, in box sizes: per second, and at most per frame, so
# that time-lapse works too. Without real time, a frame is taken to last a twenty-fifth of a second.
_ACTIVE_PER_SECOND, _ACTIVE_PER_FRAME, _ASSUMED_FPS = 0.1, 0.25, 25
_HYSTERESIS = 0.25
_BATCH = 500_000  # rows in which neighbours are sought at a time
_SHORTEST_BOUT_SECONDS, _SHORTEST_BOUT_FRAMES = 0.5, 3


def add_motion(rows: Trajectories, out: TableBuilder, frames: GroupBy) -> None:
    """Add path length and speed."""
    steps = motion_model.steps(rows)
    speed = steps / rows.elapsed
    path, followed = (
        rows.by_track.sum(steps),
        rows.by_track.sum(nan_unless(rows.elapsed, steps >= 0)),
    )
    del steps
    out.observations["speed"] = speed.astype(np.float32)
    out.objects |= {
        "path_length": path,
        "displacement": np.hypot(*(rows.centres[rows.last] - rows.centres[rows.first]).T),
        "followed": followed,
        "mean_speed": path / followed,
        "top_speed": rows.by_track.quantile(speed, 0.95),
    }
    out.sequence["mean_speed"] = path.sum() / followed.sum()
    out.timeline["mean_speed"] = frames.mean(speed)


def add_behaviour(
    rows: Trajectories,
    out: TableBuilder,
    frames: GroupBy,
    compartments: Compartments | None,
    threshold: float | None,
) -> None:
    """Add bouts, neighbours and body length to tables that have motion."""
    speed, tracks = out.observations["speed"], rows.by_track
    threshold = threshold or _active_speed(rows, speed)
    active = nan_unless(_active(rows, speed, threshold), speed >= 0)
    out.observations["active"] = active
    out.objects["active_share"] = tracks.mean(active, np.nan_to_num(rows.elapsed))
    _add_bouts(rows, out, active)
    out.observations["nearest_neighbour"] = near = _neighbours(rows, compartments)
    out.objects["nearest_neighbour"] = tracks.mean(near)
    everyone = GroupBy(np.zeros(tracks.count, np.int64), 1)
    out.sequence["active_speed"] = threshold
    for key in ("active_share", "nearest_neighbour", "length"):
        if key in out.objects:
            out.sequence[key] = everyone.mean(out.objects[key], out.objects["followed"])[0]
    out.timeline["active_share"] = frames.mean(active)
    if "length" in out.observations:
        out.timeline["length"] = frames.mean(
            nan_unless(out.observations["length"], ~rows.truncated)
        )


def _active_speed(rows: Trajectories, speed: Floats) -> float:
    some = slice(None, None, 1 + len(rows) // 100_000)
    if rows.table.geometry == "points":  # no size to go by: a quarter of a brisk pace
        known = speed[some][speed[some] >= 0]
        if not len(known):
            return np.nan
        # Where none moves, a brisk pace is what the smoothing has left of the jitter.
        raw = np.hypot(*np.diff(rows.centres[:100_000], axis=0).T) / rows.elapsed[1:100_000]
        return max(float(np.quantile(known, 0.99)) / 4, float(np.nanmedian(raw)) / 20, 1e-9)
    sizes = rows.boxes[some, 2:].max(axis=1) * np.hypot(*rows.jacobian[some, 0].T)
    size = float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else np.nan
    per_unit = _ACTIVE_PER_SECOND / (1 if rows.units.time == "s" else _ASSUMED_FPS)
    return size * min(per_unit, _ACTIVE_PER_FRAME / rows.frame_interval)


def _active(rows: Trajectories, speed: Floats, threshold: float) -> Bools:
    """Return whether each row is in an active bout."""
    unknown = np.isnan(speed)
    fresh = unknown | np.roll(unknown, 1)
    decided = fresh | (np.abs(speed - threshold) > _HYSTERESIS * threshold)
    least = _SHORTEST_BOUT_FRAMES
    if rows.units.time == "s":
        least = max(least, round(_SHORTEST_BOUT_SECONDS / rows.frame_interval))
    return debounce((speed > threshold)[last_true(decided)], fresh, least)


def _add_bouts(rows: Trajectories, out: TableBuilder, active: Floats) -> None:
    starts = run_starts(active)  # NaN differs from itself, so a long gap ends a bout
    runs = GroupBy(np.cumsum(starts) - 1, int(starts.sum()))
    real = ~np.isnan(active[starts])
    first = np.flatnonzero(starts)[real]
    moving, duration = active[first] == 1, runs.sum(rows.elapsed)[real]
    owners = GroupBy(rows.by_track.labels[first], rows.by_track.count)
    out.others["bouts"] = {
        "track": rows.ids[owners.labels],
        "active": moving,
        "start": rows.time[first - 1],
        "duration": duration,
        "path_length": runs.sum(out.observations["speed"] * rows.elapsed)[real],
    }
    out.objects |= {
        "active_bouts": owners.sum(moving),
        "mean_active_bout": owners.mean(nan_unless(duration, moving)),
        "mean_resting_bout": owners.mean(nan_unless(duration, ~moving)),
    }


def _neighbours(rows: Trajectories, compartments: Compartments | None) -> Floats:
    nearest = np.full(len(rows), np.nan)
    placed = np.isfinite(rows.centres).all(axis=1)
    for start, stop in pairwise(np.linspace(0, len(rows.times), 2 + len(rows) // _BATCH)):
        batch = np.flatnonzero(placed & (rows.index >= start) & (rows.index < stop))
        (x, y), crowd = rows.centres[batch].T, rows.index[batch]
        if compartments:
            crowd = (
                crowd * len(compartments.names) + compartments.of_track[rows.by_track.labels[batch]]
            )
        # One key sorts by crowd and then from left to right.
        order = np.argsort(crowd + (x - x.min(initial=0)) / (2 * np.abs(x).max(initial=0) + 1))
        nearest[batch[order]] = _nearest(x[order], y[order], crowd[order])
    return nearest


@kernel
def _nearest(x: Floats, y: Floats, crowd: Ints) -> Floats:
    """Return each point's distance to the nearest of its crowd, looking left and right."""
    nearest = np.empty(len(x))
    for i in range(len(x)):
        least = np.inf
        for way in (-1, 1):
            j = i + way
            while 0 <= j < len(x) and crowd[j] == crowd[i] and (x[j] - x[i]) ** 2 < least:
                least, j = min(least, (x[j] - x[i]) ** 2 + (y[j] - y[i]) ** 2), j + way
        nearest[i] = np.sqrt(least) if least < np.inf else np.nan
    return nearest
