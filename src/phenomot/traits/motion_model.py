"""Rest and movement under jitter: a switching Kalman model, decoded by Viterbi's algorithm.

In each frame an object is in one mode. It rests, it keeps a course whose velocity wanders at one
of several rates, or it steps erratically. A change of mode has a price, and may bring a change of
velocity of any size, which is what a dart, a hop or a sharp turn is. Each mode keeps the filter of
the cheapest history that ends in it (per-survivor processing). The smoother then runs along the
best history, so a rest has no length at all and the start of a dart is not smeared. The prices are
learned from each track (Viterbi training): a change is cheap for a hopper, and dear for a crawler.

Lengths are in units of the track's jitter, which is chosen by likelihood, and times are in frames.
So nothing here depends on the size of the image or on the frame rate.
"""

import numpy as np
import polars as pl

from phenomot.data.arrays import Bools, Bytes, Floats, Ints, Points
from phenomot.matching.jit import inline, kernel
from phenomot.traits.groupby import GroupBy, nan_unless

# For each mode, the share of the velocity that it keeps and the variance that it adds per frame.
_KEEP = np.repeat([0.0, 1.0, 0.0], [1, 7, 5])
_VARIANCE = np.concatenate([[0.0], 16.0 ** np.arange(-4, 3), 4 * 16.0 ** np.arange(5)])
_MODES = len(_KEEP)
_REST, _GLITCH = 0, _MODES  # a glitch is one sighting far off a path that goes on as before
# Negative log probabilities of entering a mode, and of going from it to rest. A steady course lasts
# long, a large erratic step is often the only one, and a small one is most likely jitter. They were
# chosen on the first four gaits of `python -m benchmarks traits gaits`.
_ENTRY_COST = np.array([0.0, 6, 6, 6, 6, 6, 6, 6, 10, 5, 4, 4, 4])
_STOP_COST = np.array([0.0, 7, 7, 5, 3, 2, 2, 2, 5, 1, 1, 1, 1])
_GLITCH_COST, _START_COST = 7.0, 1.0
_REFITS = 2  # of those costs to a track's own history
_SWITCHED = 128  # marks the index of the mode before, if the step paid for a change
_ONSET = 25.0  # frames' worth of variance that a course has when it starts from rest
_UNKNOWN = 1e8  # variance of a position that has not been seen yet

_FEWEST = 6  # sightings from which jitter can be told from motion
_FINEST = 1e-3  # least jitter, over the track's longest step: the modes span no more
_SHRINK = 0.75  # from one trial of the jitter to the next
_MOST_WINDOWS = 2000  # of a track, for its first estimates of jitter
_FEWEST_QUIET = 40
_LEVELLED = 1.4  # growth of the variogram from 4 to 8 frames: 1 for jitter, 2 for a random walk
_MOST_CORRELATED = 0.8

# Position, velocity, and their covariance: xx, xv, vv.
Filter = tuple[complex, complex, float, float, float]


def smooth(
    points: Points, ticks: Floats, by_track: GroupBy, least: Floats, most: Floats
) -> tuple[Points, Bools]:
    """Return the (N,) points without their jitter, and whether the step into each is a movement.

    Args:
        points: (N,) finite sightings, in order of track and time.
        ticks: (N,) frames since the sighting before; NaN where a path starts afresh.
        least: (K,) the least jitter that each track can have, as a standard deviation.
        most: (K,) the most. What varies more than this is real movement.
    """
    bounds = np.searchsorted(by_track.labels, np.arange(by_track.count + 1))
    longest = by_track.max(nan_unless(np.abs(points - np.roll(points, 1)), ticks > 0))
    white, lingering = _jitter_bounds(points, bounds, most)
    low = np.fmax(np.fmax(least, lingering), np.fmax(_FINEST * longest, 1e-12))
    # The further a track's roughness is beyond what jitter can be, the less it says of jitter.
    high = np.fmax(np.fmin(white, most**2 / white), low)
    smoothed, moving = points.copy(), np.append(False, points[1:] != points[:-1])[: len(points)]
    _smooth_tracks(smoothed, ticks, bounds, low, high, moving)
    return smoothed, moving & (ticks > 0)


def _jitter_bounds(points: Points, bounds: Ints, most: Floats) -> tuple[Floats, Floats]:
    """Return the (K,) jitter if all roughness were white noise, and that which surely is jitter.

    Compression and flickering outlines make errors that last some frames, which likelihood would
    take for small movements. Unlike movements they lead nowhere, so their variogram levels off.
    """
    sizes = np.diff(bounds)
    counts = np.clip(sizes - 3, 0, _MOST_WINDOWS)
    track = np.repeat(np.arange(len(sizes)), counts)
    nth = np.arange(len(track)) - np.repeat(np.cumsum(counts) - counts, counts)
    at = bounds[track] + nth * (sizes - 3)[track] // counts[track]
    third = points[at + 3] - 3 * points[at + 2] + 3 * points[at + 1] - points[at]
    last = bounds[track + 1] - 1
    lags = {f"lag{n}": np.abs(points[np.minimum(at + n, last)] - points[at]) for n in (1, 4, 8)}
    # A window at the edge of a brief rest holds some movement, which shows in the frames around it.
    around = np.abs(points[np.minimum(at + 16, last)] - points[np.maximum(at - 8, bounds[track])])
    reach = np.maximum.reduce([lags["lag4"], lags["lag8"], around])
    quiet = (at + 8 <= last) & (reach < most[track])
    windows = pl.DataFrame({"track": track, "third": np.abs(third), "quiet": quiet, **lags})
    found = windows.group_by("track").agg(
        pl.median("third"),
        pl.col("lag1").quantile(0.25).alias("short"),
        pl.sum("quiet"),
        pl.col(*lags).filter("quiet").median(),
    )
    medians = np.full((len(sizes), 6), np.nan)
    medians[found["track"].to_numpy()] = found.drop("track").to_numpy()
    rough, short, quiet_count, lag1, lag4, lag8 = medians.T
    rayleigh = np.sqrt(2 * np.log(2))  # the median length of unit noise on two axes
    correlation = np.clip(1 - (lag1 / lag8) ** 2, 0, _MOST_CORRELATED)
    # White noise of this size is as slow to average out as the correlated noise is.
    lingering = lag8 / (rayleigh * np.sqrt(2)) * np.sqrt((1 + correlation) / (1 - correlation))
    levelled = (quiet_count >= _FEWEST_QUIET) & (lag8**2 < _LEVELLED * lag4**2)
    # Smooth motion leaves third differences alone, and hops leave the shorter steps alone.
    white = np.minimum(rough / (rayleigh * np.sqrt(20)), short / np.sqrt(4 * np.log(4 / 3)))
    return white / _SHRINK, nan_unless(lingering, levelled)


@kernel
def _smooth_tracks(
    points: Points, ticks: Floats, bounds: Ints, low: Floats, high: Floats, moving: Bools
) -> None:
    """Smooth each track in place, at the likeliest jitter from `high` down to `low`."""
    filters, costs = np.empty((2, _MODES + 1, 5), np.complex128), np.empty((2, _MODES + 1))
    for k in range(len(low)):
        a, b = bounds[k], bounds[k + 1]
        if b - a < _FEWEST:
            continue
        came_from = np.empty((b - a, _MODES + 1), np.uint8)
        history, best_history = np.empty((b - a, 2), np.uint8), np.empty((b - a, 2), np.uint8)
        jitter, best_jitter, best = high[k], high[k], np.inf
        own, spans, prices = points[a:b], ticks[a:b], (_ENTRY_COST.copy(), _STOP_COST.copy())
        while True:
            cost = _decode(own, spans, jitter, prices, filters, costs, came_from, history)
            cost += 2 * (b - a) * np.log(jitter)
            if cost > best - 1:
                break
            best, best_jitter, history, best_history = cost, jitter, best_history, history
            if jitter <= low[k]:
                break
            jitter = max(_SHRINK * jitter, low[k])
        for _ in range(_REFITS):
            prices = _learned_prices(best_history)
            _decode(own, spans, best_jitter, prices, filters, costs, came_from, best_history)
        predicted = np.empty((b - a, 3), np.complex128)
        _smooth_along(own, spans, best_jitter, best_history, predicted, moving[a:b])


@kernel
def _learned_prices(history: Bytes) -> tuple[Floats, Floats]:
    """Return the costs of entering and of stopping each mode, by how often a history does so.

    The usual cost counts as one such change, in as many frames as it usually takes.
    """
    frames, entries, stops = np.zeros(_MODES + 1), np.ones(_MODES + 1), np.ones(_MODES + 1)
    for i in range(1, len(history)):
        mode, origin = int(history[i, 0]), int(history[i, 1])
        frames[mode] += 1
        if origin >= _SWITCHED and mode == _REST:
            stops[origin - _SWITCHED] += 1
        elif origin >= _SWITCHED:
            entries[mode] += 1
    entry, stop = np.zeros(_MODES), np.zeros(_MODES)
    for mode in range(_REST + 1, _MODES):
        entry[mode] = np.log((len(history) + np.exp(_ENTRY_COST[mode])) / entries[mode])
        stop[mode] = np.log((frames[mode] + np.exp(_STOP_COST[mode])) / stops[mode])
    return entry, stop


@inline
def _predict(before: Filter, mode: int, dt: float, seen: complex, switched: bool) -> Filter:
    """Step a filter on. A change of course adds as much variance as explains the sighting."""
    x, v, xx, xv, vv = before
    keep, added = _KEEP[mode], _VARIANCE[mode] * (dt if _KEEP[mode] else 1.0)
    if switched and keep and vv == 0:
        added *= _ONSET
    v, xv, vv = keep * v, keep * xv, keep * vv + added
    x, xx, xv = x + dt * v, xx + dt * (2 * xv + dt * vv), xv + dt * vv
    if switched and keep:
        kick = max(_squared(seen - x) / 2 - xx - 1, 0.0)
        xx, xv, vv = xx + kick, xv + kick / dt, vv + kick / (dt * dt)
    return x, v, xx, xv, vv


@inline
def _update(predicted: Filter, seen: complex) -> Filter:
    x, v, xx, xv, vv = predicted
    gain = 1 / (xx + 1)
    miss = (seen - x) * gain
    return x + xx * miss, v + xv * miss, xx * gain, xv * gain, vv - xv * xv * gain


@inline
def _cost(predicted: Filter, seen: complex) -> float:
    spread = predicted[2] + 1
    return float(np.log(spread)) + _squared(seen - predicted[0]) / (2 * spread)


@inline
def _squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@inline
def _load(filters: Points, side: int, mode: int) -> Filter:
    f = filters[side, mode]
    return f[0], f[1], f[2].real, f[3].real, f[4].real


@inline
def _store(filters: Points, side: int, mode: int, state: Filter) -> None:
    f = filters[side, mode]
    f[0], f[1], f[2], f[3], f[4] = state


@kernel
def _decode(
    points: Points,
    ticks: Floats,
    jitter: float,
    prices: tuple[Floats, Floats],
    filters: Points,
    costs: Floats,
    came_from: Bytes,
    history: Bytes,
) -> float:
    """Write each step's mode and its entry of `came_from` to `history`. Return the total cost."""
    entry, stop = prices
    best, best_to_stop, glitch_mode, now = _REST, _REST, _REST, 0
    costs[now, best] = 0.0
    for i in range(len(points)):
        seen, dt, old, now = points[i] * (1 / jitter), ticks[i], now, 1 - now
        if i == 0 or np.isnan(dt):
            for mode in range(_MODES + 1):
                _store(filters, now, mode, (seen, 0j, 1.0, 0.0, 0.0))
                costs[now, mode], came_from[i, mode] = np.inf, best
            costs[now, _REST], best, best_to_stop = costs[old, best], _REST, _REST
            continue
        fresh = i == 1 or np.isnan(ticks[i - 1])
        next_best, next_to_stop = _REST, _REST + 1
        for mode in range(_MODES):
            state = _predict(_load(filters, old, mode), mode, dt, seen, False)
            cost, origin = costs[old, mode] + _cost(state, seen), mode
            source, price = best, _START_COST if fresh else entry[mode]
            if mode == _REST:
                source, price = best_to_stop, stop[best_to_stop]
            if costs[old, source] + price < cost:
                other = _predict(_load(filters, old, source), mode, dt, seen, True)
                rival = costs[old, source] + price + _cost(other, seen)
                if rival < cost:
                    state, cost, origin = other, rival, source + _SWITCHED
            if mode == glitch_mode and costs[old, _GLITCH] < cost:
                other = _predict(_load(filters, old, _GLITCH), mode, dt, seen, False)
                rival = costs[old, _GLITCH] + _cost(other, seen)
                if rival < cost:
                    state, cost, origin = other, rival, _GLITCH
            _store(filters, now, mode, _update(state, seen))
            costs[now, mode], came_from[i, mode] = cost, origin
            if cost < costs[now, next_best]:
                next_best = mode
            stopping = costs[now, next_to_stop] + stop[next_to_stop]
            if mode > next_to_stop and cost + stop[mode] < stopping:
                next_to_stop = mode
        coasting = _predict(_load(filters, old, best), best, dt, seen, False)
        _store(filters, now, _GLITCH, coasting)
        spread = coasting[2] + 1 + _squared(seen - coasting[0]) / 2
        costs[now, _GLITCH] = costs[old, best] + _GLITCH_COST + np.log(spread)
        came_from[i, _GLITCH] = glitch_mode = best
        best, best_to_stop = next_best, next_to_stop

    total = float(costs[now, best])
    for i in range(len(points) - 1, -1, -1):
        history[i, 0], history[i, 1] = best, came_from[i, best]
        best = came_from[i, best] % _SWITCHED
    return total


@kernel
def _smooth_along(
    points: Points, ticks: Floats, jitter: float, history: Bytes, predicted: Points, moving: Bools
) -> None:
    """Smooth a track in place, given its modes (Durbin and Koopman's smoother)."""
    state: Filter = (0j, 0j, 0.0, 0.0, 0.0)
    for i in range(len(points)):
        seen, glitch = points[i] * (1 / jitter), history[i, 0] == _GLITCH
        mode = int(history[i, 1] if glitch else history[i, 0])
        if i == 0 or np.isnan(ticks[i]):
            state = (seen, 0j, _UNKNOWN, 0.0, 0.0)
        else:
            state = _predict(state, mode, ticks[i], seen, history[i, 1] >= _SWITCHED)
        predicted[i, 0], predicted[i, 1] = state[0], complex(state[2], state[3])
        predicted[i, 2], moving[i] = _KEEP[mode], mode != _REST
        if not glitch:
            state = _update(state, seen)

    pull = push = 0j  # what later sightings say of position and of velocity
    for i in range(len(points) - 1, -1, -1):
        x, xx, xv = predicted[i, 0], predicted[i, 1].real, predicted[i, 1].imag
        if history[i, 0] != _GLITCH:
            pull += (points[i] * (1 / jitter) - x - xx * pull - xv * push) * (1 / (xx + 1))
        points[i] = jitter * (x + xx * pull + xv * push)
        if np.isnan(ticks[i]):
            pull = push = 0j
        else:
            push = predicted[i, 2].real * (ticks[i] * pull + push)
