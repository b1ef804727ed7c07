"""Growth: each plant's area over time, and logistic curves fitted to all tracks at once.

The curve is written as `1 / area = floor + exp(-level - rate * time)`. A leaf that still grows
exponentially is then the ordinary case `floor = 0`, where the final area would run off to
infinity. Errors in area are proportional, so the fit is to its logarithm.
"""

import numpy as np

from phenomot.data.arrays import Bools, Floats
from phenomot.traits.groupby import GroupBy, nan_unless
from phenomot.traits.schema import Values
from phenomot.traits.trajectories import Trajectories

_FEWEST = 5  # areas, for three parameters and their errors
_FEWEST_FOR_END = 8
_OUTGROWN = 1.15  # the largest area seen, over a final area that can no longer be believed
_ROUNDS = 40
_COARSE = 500  # pixels: in a box this small, whole pixels double the variance of the log area
_VAGUEST = 0.5  # the largest standard error of a reported rate or area, as a share of it


def totals(rows: Trajectories, cells: GroupBy, area: Floats) -> tuple[Floats, Floats]:
    """Return the tracks present, and their summed area, for each plant and frame."""
    present, total = np.zeros(cells.count), np.zeros(cells.count)
    for first, last in zip(rows.first, rows.last, strict=True):
        alive = slice(cells.labels[first], cells.labels[last] + 1)
        present[alive] += 1
        if len(known := first + np.flatnonzero(area[first : last + 1] > 0)):
            times = rows.times[rows.index[first] : rows.index[last] + 1]
            total[alive] += np.interp(times, rows.time[known], area[known])
        else:  # a leaf that never has a mask, among others that do
            total[alive] = np.nan
    return present, total


def plant_growth(rows: Trajectories, total: Floats, count: int) -> Values:
    """Return the last area and growth rates of plants, from their areas frame by frame.

    `total` holds one of `count` plants after another, with NaN where it was not seen.
    """
    plants = GroupBy(np.repeat(np.arange(count), len(rows.times)), count)
    time, total = np.tile(rows.times, count), nan_unless(total, total > 0)
    at_end = time == plants.max(nan_unless(time, total > 0))[plants.labels]
    return {
        "total_area": plants.max(nan_unless(total, at_end)),
        "growth_rate": plants.slope(time, total),
        "relative_growth_rate": plants.slope(time, np.log(total)),
    }


def fit_curves(
    leaves: GroupBy, time: Floats, area: Floats, pixels: Floats
) -> tuple[Values, Values]:
    """Return the columns for each row and for each leaf.

    `area` is NaN in rows to leave out. `pixels` is each box's area: a tiny leaf is measured worse.
    """
    labels, used = leaves.labels, area > 0
    count = leaves.sum(used)
    # Each leaf is fitted in its own units, in which all three parameters are near 1.
    origin, largest = leaves.mean(nan_unless(time, used)), leaves.max(area)
    span = np.sqrt(leaves.mean(nan_unless(time - origin[labels], used) ** 2))
    x, y = (time - origin[labels]) / span[labels], np.log(area / largest[labels])
    fitted = used & (count >= _FEWEST)[labels]
    trust = 1 / np.sqrt(1 + _COARSE / pixels[fitted])
    best, covariance = _solve(GroupBy(labels[fitted], leaves.count), x[fitted], y[fitted], trust)
    best[count < _FEWEST] = np.nan

    curve, slopes = _curve(best[labels], x)
    band = _student(count - 3)[labels] * _error(slopes, covariance[labels])
    band = nan_unless(band, band < np.log(10))
    curve = largest[labels] * np.exp(curve)
    rows = {
        "fitted_area": curve,
        "fitted_area_low": curve * np.exp(-band),
        "fitted_area_high": curve * np.exp(band),
    }

    level, rate, floor = best.T
    rate_error, floor_error = np.sqrt(covariance[:, 1, 1]), np.sqrt(covariance[:, 2, 2])
    middle = -(level + np.log(floor)) / rate
    middle_error = _error(
        np.column_stack([1 / rate, middle / rate, 1 / (floor * rate)]), covariance
    )
    grows = rate_error < _VAGUEST * rate
    # A curve that was seen only in its lowest third says little of where it ends.
    levels_off: Bools = grows & (floor_error < _VAGUEST * floor) & (floor > 1 / 3)
    # Real leaves often grow on past the curve's end, and a few frames can look level by chance.
    levels_off &= (floor < _OUTGROWN) & (count >= _FEWEST_FOR_END)
    return rows, {
        "logistic_rate": nan_unless(rate / span, grows),
        "logistic_rate_se": nan_unless(rate_error / span, grows),
        "final_area": nan_unless(largest / floor, levels_off),
        "final_area_se": nan_unless(largest * floor_error / floor**2, levels_off),
        "midpoint": nan_unless(origin + middle * span, levels_off),
        "midpoint_se": nan_unless(middle_error * span, levels_off),
    }


def _curve(parameters: Floats, x: Floats) -> tuple[Floats, Floats]:
    """Return the (N,) log area, and its (N, 3) slopes by level, rate and floor."""
    young = np.exp(np.clip(-parameters[:, 0] - parameters[:, 1] * x, -50, 50))
    area = 1 / (parameters[:, 2] + young)
    return np.log(area), np.column_stack([young * area, young * area * x, -area])


def _solve(leaves: GroupBy, x: Floats, y: Floats, trust: Floats) -> tuple[Floats, Floats]:
    """Return (K, 3) parameters and their (K, 3, 3) covariance, by Levenberg and Marquardt."""
    count, labels = leaves.count, leaves.labels
    cells = (16 * labels[:, None] + np.arange(16)).ravel()

    def moments(parameters: Floats) -> Floats:
        """Return (K, 4, 4) sums of products of the three slopes and the residual."""
        curve, slopes = _curve(parameters[labels], x)
        terms = np.column_stack([slopes, y - curve]) * trust[:, None]
        products = (terms[:, :, None] * terms[:, None]).ravel()
        return np.asarray(np.bincount(cells, products, 16 * count), np.float64).reshape(-1, 4, 4)

    # The start: a straight line through the logit of the area, given a final area just above it.
    logit = nan_unless(-np.log(np.exp(-y) - 0.9), y < -0.1)
    rate = np.nan_to_num(leaves.slope(x, logit), nan=0.5).clip(-10, 10)
    level = np.nan_to_num(leaves.mean(logit - rate[labels] * x), nan=2.0)
    best = np.column_stack([level, rate, np.full(count, 0.9)])
    sums, damping = moments(best), np.full(count, 1e-3)
    for _ in range(_ROUNDS):
        normal = sums[:, :3, :3] * (1 + damping[:, None, None] * np.eye(3)) + 1e-9 * np.eye(3)
        held = (best[:, 2] == 0) & (sums[:, 2, 3] < 0)  # the floor rests on its bound
        normal[held, 2, 2] = 1e18
        step = np.linalg.solve(normal, sums[:, :3, 3:])[..., 0]
        if ((step * sums[:, :3, 3]).sum(axis=1) <= 1e-4 * sums[:, 3, 3] + 1e-14).all():
            break
        trial = np.maximum(best + step, (-np.inf, -np.inf, 0))
        tried = moments(trial)
        better = tried[:, 3, 3] < sums[:, 3, 3]
        best[better], sums[better] = trial[better], tried[better]
        damping *= np.where(better, 0.2, 8)
    variance = sums[:, 3, 3] / np.maximum(np.bincount(labels, minlength=count) - 3, 1)
    return best, variance[:, None, None] * np.linalg.inv(sums[:, :3, :3] + 1e-9 * np.eye(3))


def _error(slopes: Floats, covariance: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ni,nij,nj->n", slopes, covariance, slopes)))


def _student(freedom: Floats) -> Floats:
    from scipy.special import stdtrit

    return np.asarray(stdtrit(freedom, 0.975))
