"""Path length and speed; and for animals, bouts of activity and of rest."""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Points
from phenomot.traits import motion_model
from phenomot.traits.builder import TableBuilder
from phenomot.traits.groupby import GroupBy, last_true, nan_unless, next_true, run_starts
from phenomot.traits.trajectories import Trajectories, as_points

# More jitter than this is real movement: a share of the object's size, but at least some pixels.
_MOST_JITTER, _MOST_JITTER_PIXELS = 0.2, 3.0
_ROUNDING_PIXELS = 0.25  # the jitter of boxes that are rounded to whole pixels
# The speed from which an animal is active, in body lengths: per second, and at most per frame, so
# that time-lapse works too. Without real time, a frame is taken to last a twenty-fifth of a second.
_ACTIVE_PER_SECOND, _ACTIVE_PER_FRAME, _ASSUMED_FPS = 0.1, 0.25, 25
_ACTIVE_OF_BRISK = 0.025  # for points, which have no size: a share of the speed seldom exceeded
_HYSTERESIS = 0.25
_SHORTEST_REST = 0.1  # seconds: a briefer halt is part of a stride, or a repeated frame
_SHORTEST_BOUT = 0.1  # body lengths
_PEAK_OVER = 0.25  # body lengths of path: over less, the fastest step would be the noisiest
_SAME_PLACE = 0.5  # body lengths that an unseen animal may have moved, and still be at one rest


def smoothed_steps(rows: Trajectories, size: Floats) -> Points:
    """Return the (N,) step from the row before, without jitter; NaN where `elapsed` is.

    `size` is each track's (K,) body length; NaN for points.
    """
    followed = rows.elapsed > 0
    used = rows.anchors & (followed | np.roll(followed, -1))
    if not used.any():
        return np.full(len(rows), np.nan, np.complex128)
    time, by_track = rows.time[used], GroupBy(rows.by_track.labels[used], rows.by_track.count)
    spans = nan_unless(time - np.roll(time, 1), followed[used])
    pixel = rows.by_track.mean(rows.pixel_size)
    rounded = rows.by_track.sum(rows.located & (2 * rows.pixel_centres % 1).any(axis=1)) == 0
    points, moving = motion_model.smooth(
        as_points(rows.centres)[used],
        spans / rows.frame_interval,
        by_track,
        least=np.where(rounded, _ROUNDING_PIXELS * pixel, 0),
        most=np.fmax(_MOST_JITTER * size, _MOST_JITTER_PIXELS * pixel),
    )
    velocity = np.where(moving, (points - np.roll(points, 1)) / spans, 0)
    # A row between two sightings has the velocity of the step across them.
    return np.asarray(velocity[(np.cumsum(used) - 1)[next_true(used)]] * rows.elapsed)


def add_motion(rows: Trajectories, out: TableBuilder, steps: Points, size: Floats) -> None:
    """Add path length and speed."""
    lengths = np.abs(steps)
    speed = lengths / rows.elapsed
    out.observe(speed=speed)
    sustained = _sustained_speed(rows, lengths, size)

    def traits(by: GroupBy) -> dict[str, Floats]:
        path, followed = by.sum(lengths), by.sum(rows.elapsed)
        return {
            "path_length": path,
            "followed": followed,
            "mean_speed": path / followed,
            "top_speed": by.max(sustained),
        }

    out.summarise(traits)
    out.objects["displacement"] = np.hypot(*(rows.centres[rows.last] - rows.centres[rows.first]).T)
    out.sequence["mean_speed"] = np.nansum(lengths) / np.nansum(rows.elapsed)
    out.timeline["mean_speed"] = out.by_frame.mean(speed)


def _sustained_speed(rows: Trajectories, lengths: Floats, size: Floats) -> Floats:
    """Return the (N,) speed over a short stretch of path from each step on, within one move."""
    sustained, moving = lengths / rows.elapsed, np.flatnonzero(lengths > 0)
    starts = run_starts(moving - np.arange(len(moving)))
    path, time = (np.append(0, np.cumsum(values[moving])) for values in (lengths, rows.elapsed))
    reach = np.nan_to_num(_PEAK_OVER * size)[rows.by_track.labels[moving]]
    wanted = np.maximum(np.searchsorted(path, path[:-1] + reach), np.arange(1, len(path)))
    end = np.minimum(wanted, next_true(np.roll(starts, -1)) + 1)
    speed = (path[end] - path[:-1]) / (time[end] - time[:-1])
    sustained[moving] = speed[last_true(starts | (end == wanted))]  # a move's last steps share one
    return sustained


def default_active_speed(rows: Trajectories, steps: Points, body: float) -> float:
    """Return the speed from which an animal of the usual body length is active."""
    if not body > 0:
        speeds = np.abs(steps) / rows.elapsed
        moving = speeds[speeds > 0]
        return _ACTIVE_OF_BRISK * float(np.quantile(moving, 0.95)) if len(moving) else np.nan
    return body * min(
        _ACTIVE_PER_SECOND / one_second(rows), _ACTIVE_PER_FRAME / rows.frame_interval
    )


def add_activity(
    rows: Trajectories, out: TableBuilder, steps: Points, size: Floats, threshold: float
) -> Bools:
    """Add bouts of activity and rest. Return whether the step into each row is active."""
    lengths, followed = np.abs(steps), rows.elapsed > 0
    active = _active(rows, steps, size, threshold)
    state = nan_unless(active, followed)
    out.observe(active=state)
    starts = run_starts(state)  # NaN differs from itself, so a long gap ends a bout
    runs, first = GroupBy.of_runs(starts), np.flatnonzero(starts & followed)
    duration = runs.sum(rows.elapsed)[runs.labels[first]]
    out.others["bouts"] = {
        "track": rows.ids[rows.by_track.labels[first]],
        "active": active[first],
        "start": rows.time[first - 1],
        "duration": duration,
        "path_length": runs.sum(lengths)[runs.labels[first]],
    }

    def traits(by: GroupBy) -> dict[str, Floats]:
        bouts = GroupBy(by.labels[first], by.count)
        return {
            "active_share": by.sum(active * rows.elapsed) / by.sum(rows.elapsed),
            "speed_when_active": by.sum(active * lengths) / by.sum(active * rows.elapsed),
            "active_bouts": bouts.sum(active[first]),
            "mean_active_bout": bouts.mean(nan_unless(duration, active[first])),
            "mean_resting_bout": bouts.mean(nan_unless(duration, ~active[first])),
        }

    out.summarise(traits)
    onset = rows.by_track.min(nan_unless(rows.time - rows.elapsed, active))
    out.objects["movement_latency"] = onset - rows.time[rows.first]
    out.sequence["active_speed"] = threshold
    out.sequence["active_share"] = np.nansum(active * rows.elapsed) / np.nansum(rows.elapsed)
    out.timeline["active_share"] = out.by_frame.mean(state)
    return active


def add_immobility(
    rows: Trajectories, out: TableBuilder, active: Bools, size: Floats, least: float
) -> None:
    """Add the rests that last at least a time, which is how sleep is scored."""
    # A sleeper is easily lost from sight. If it is found in the same place, its rest goes on.
    unseen = np.isnan(rows.elapsed) & ~rows.starts
    gaps, points = GroupBy.of_runs(run_starts(unseen)), as_points(rows.centres)
    drift = gaps.sum(nan_unless(np.abs(points - np.roll(points, 1)), unseen))[gaps.labels]
    near = np.fmax(_SAME_PLACE * size[rows.by_track.labels], _MOST_JITTER_PIXELS * rows.pixel_size)
    resting = ~active & ~rows.starts & (drift < near)
    starts = run_starts(resting)
    rests = GroupBy.of_runs(starts)
    immobile = resting & (rests.sum(rows.elapsed) >= least * (1 - 1e-9))[rests.labels]
    out.summarise(
        lambda by: {
            "immobile_time": by.sum(immobile * rows.elapsed),
            "immobile_share": by.sum(immobile * rows.elapsed) / by.sum(rows.elapsed),
            "immobile_bouts": by.sum(immobile & starts),
        }
    )
    out.sequence["immobile_after"] = least
    out.sequence["immobile_share"] = np.nansum(immobile * rows.elapsed) / np.nansum(rows.elapsed)


def _active(rows: Trajectories, steps: Points, size: Floats, threshold: float) -> Bools:
    speed, followed = np.abs(steps) / rows.elapsed, rows.elapsed > 0
    decided = ~(np.abs(speed - threshold) <= _HYSTERESIS * threshold) | ~np.roll(followed, 1)
    active: Bools = (speed > threshold)[last_true(decided)]

    # A halt is a run of rest with activity on both sides.
    runs = GroupBy.of_runs(run_starts(nan_unless(active, followed)))
    sides = (run_starts(runs.labels) & np.roll(active, 1)).astype(np.int8)
    sides += np.roll(run_starts(runs.labels), -1) & np.roll(active, -1)
    brief = runs.sum(rows.elapsed) < (1 - 1e-6) * _SHORTEST_REST * one_second(rows)
    active |= followed & (brief & (runs.sum(sides) == 2))[runs.labels]

    bouts = GroupBy.of_runs(run_starts(active))
    # By its extent, not its path: swaying on the spot adds up to any path, given time.
    width, height = (_extent(bouts, along) for along in (steps.real, steps.imag))
    twitch = np.hypot(width, height)[bouts.labels] < _SHORTEST_BOUT * size[rows.by_track.labels]
    return active & ~twitch


def _extent(bouts: GroupBy, steps: Floats) -> Floats:
    """Return how far each bout ranges along one axis, given the (N,) steps along it."""
    after = np.nancumsum(steps)
    before = after - np.nan_to_num(steps)
    return bouts.max(np.maximum(before, after)) - bouts.min(np.minimum(before, after))


def one_second(rows: Trajectories) -> float:
    """Return a second in the units of time, or what is taken for one where time is unknown."""
    return 1 if rows.units.time == "s" else _ASSUMED_FPS
