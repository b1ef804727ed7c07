"""The distance that an object really moved, without the detector's jitter.

Each track is taken to be a path whose velocity wanders, seen through white noise. How much it
wanders, how long it keeps its course and how large the noise is are chosen for that track by
likelihood. The Kalman smoother's path is then walked in strides longer than the noise, so that
what is left of the jitter never adds up.
"""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints, Points
from phenomot.matching.jit import kernel
from phenomot.traits.groupby import nan_unless
from phenomot.traits.trajectories import Trajectories

_FEWEST = 6  # sightings from which noise can be told from motion
_MEMORIES = (0.0, 0.8, 0.97, 0.9999)  # share of the velocity that is kept from frame to frame
_STRIDE, _STRIDE_AT_REST = 3.0, 4.0  # in standard deviations of the noise
_BURDEN = 2.0  # log likelihood that a moving model must gain over a still one
# More noise than this is real movement: a share of the object's size, but at least some pixels.
_MOST_NOISE, _MOST_NOISE_PIXELS = 0.1, 2.0
_UNKNOWN = 1e8  # variance of a position that has not been seen yet


def steps(rows: Trajectories) -> Floats:
    """Return the (N,) distance from the row before; NaN at a track's start and in long gaps."""
    points = np.ascontiguousarray(rows.centres).view(np.complex128)[:, 0]
    pixel = np.hypot(*rows.jacobian[rows.first, 0].T)
    size = rows.by_track.mean(rows.boxes[:, 2] + rows.boxes[:, 3]) / 2
    noisiest = pixel * np.maximum(_MOST_NOISE * size, _MOST_NOISE_PIXELS)
    ticks = nan_unless(rows.elapsed / rows.frame_interval, np.isfinite(points + np.roll(points, 1)))
    return _steps(points, ticks, rows.observed, np.append(rows.first, len(rows)), noisiest)


@kernel
def _steps(points: Points, ticks: Floats, seen: Bools, bounds: Ints, noisiest: Floats) -> Floats:
    moved = np.empty(len(points))
    for k in range(len(noisiest)):
        a, b = bounds[k], bounds[k + 1]
        path, stride = points[a:b].copy(), 0.0
        if b - a >= _FEWEST:
            stride = _STRIDE_AT_REST * _noise_at_rest(path, seen[a:b], noisiest[k])
            stride = max(stride, _STRIDE * _smooth(path, ticks[a:b], seen[a:b], noisiest[k]))
        _walk(path, ticks[a:b], stride, moved[a:b])
    return moved


@kernel
def _noise_at_rest(path: Points, seen: Bools, noisiest: float) -> float:
    """Return the noise while an object stays in place; 0 if it never does.

    Sudden starts and stops at a low frame rate make the smoother trust the detector too much.
    """
    undone = squares = 0.0
    count = 0
    for i in range(4, len(path) - 4):
        if abs(path[i + 4] - path[i - 4]) < noisiest and seen[i - 1] and seen[i] and seen[i + 1]:
            before, after = path[i] - path[i - 1], path[i + 1] - path[i]
            if max(abs(before), abs(after)) < 2 * noisiest:
                undone -= (before * after.conjugate()).real
                squares, count = squares + abs(before) ** 2, count + 1
    # Each step of pure noise undoes half of the one before; a step of real wandering, far less.
    return np.sqrt(undone / (2 * count)) if count > 5 and undone > 0.3 * squares else 0.0


@kernel
def _smooth(path: Points, ticks: Floats, seen: Bools, noisiest: float) -> float:
    """Smooth one track in place, and return its noise."""
    kept = np.empty((len(path), 3), np.complex128)
    best, best_memory, best_power = np.inf, 0.0, 0.0
    for memory in _MEMORIES:
        # The velocity's variance, over that of the noise, is 10 ** power: coarse, then finer.
        least, power, centre = np.inf, 0.0, 0.0
        for trial in range(10):
            centre = power if trial == 6 or trial == 8 else centre
            finer = centre + (1 - 2 * (trial % 2)) * (0.9 if trial < 8 else 0.4)
            guess = 2.4 * trial - 4 if trial < 6 else finer
            cost = _filter(path, ticks, seen, memory, 10**guess, noisiest, kept)[0]
            cost += _BURDEN if trial else 0.0
            if cost < least:
                least, power = cost, guess
        if least < best:
            best, best_memory, best_power = least, memory, power
    noise = _filter(path, ticks, seen, best_memory, 10**best_power, noisiest, kept)[1]

    # Backwards, after Durbin and Koopman: what later sightings say of position and velocity.
    pull = push = 0j
    for i in range(len(path) - 1, -1, -1):
        expected, xx, xv = kept[i, 0], kept[i, 1].real, kept[i, 1].imag
        if seen[i] or np.isnan(ticks[i]):
            pull += (path[i] - expected - xx * pull - xv * push) / (xx + 1)
        path[i] = expected + xx * pull + xv * push
        if np.isnan(ticks[i]):
            pull = push = 0j
        else:
            push = kept[i, 2].real * (ticks[i] * pull + push)
    return noise


@kernel
def _filter(
    path: Points,
    ticks: Floats,
    seen: Bools,
    memory: float,
    spread: float,
    noisiest: float,
    kept: Points,
) -> tuple[float, float]:
    """Return the cost of a model, and its noise. Variances are in units of the noise's."""
    x = v = 0j
    xx = xv = vv = squares = logs = 0.0
    count, product = 0, 1.0
    for i in range(len(path)):
        dt, keep = ticks[i], memory
        if np.isnan(dt):
            x, v, xx, xv, vv = path[i], 0j, _UNKNOWN, 0.0, spread
        else:
            if abs(dt - 1) > 1e-6:
                keep = memory**dt
            v, xv, vv = keep * v, keep * xv, keep * keep * (vv - spread) + spread
            x, xx, xv = x + dt * v, xx + dt * (2 * xv + dt * vv), xv + dt * vv
        kept[i, 0], kept[i, 1], kept[i, 2] = x, complex(xx, xv), keep
        if seen[i] or np.isnan(dt):
            miss, weight = path[i] - x, 1 / (xx + 1)
            if not np.isnan(dt):
                count, product = count + 1, product * (xx + 1)
                squares += (miss.real**2 + miss.imag**2) * weight
                if product > 1e200:
                    logs, product = logs + np.log(product), 1.0
            x, v = x + xx * weight * miss, v + xv * weight * miss
            xx, xv, vv = xx * weight, xv * weight, vv - xv * xv * weight
    variance = min(squares / max(2 * count, 1), noisiest**2) + 1e-18
    cost = logs + np.log(product) + count * np.log(variance) + squares / (2 * variance)
    return cost, np.sqrt(variance)


@kernel
def _walk(path: Points, ticks: Floats, stride: float, moved: Floats) -> None:
    """Measure a path in straight strides, and share each out among the steps that it spans."""
    anchor, wandered = 0, 0.0
    for i in range(len(path)):
        if np.isnan(ticks[i]):
            anchor, wandered, moved[i] = i, 0.0, np.nan
            continue
        moved[i] = abs(path[i] - path[i - 1])
        wandered += moved[i]
        straight = abs(path[i] - path[anchor])
        if straight > stride or i + 1 == len(path) or np.isnan(ticks[i + 1]):
            for j in range(anchor + 1, i + 1):
                moved[j] *= straight / wandered if wandered else 0.0
            anchor, wandered = i, 0.0
