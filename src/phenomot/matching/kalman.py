"""The constant-velocity Kalman filter of the SORT family, with elapsed time.

All of these trackers keep their noise diagonal, so the 8 x 8 filter falls apart into four of 2 x 2,
one for each coordinate of the box. `filters` is (T, 4, 5): for each track and coordinate its VALUE,
its SPEED per tick, and the covariances PP, PS and SS of the two.

`noise` is (4, 5, 4): for each coordinate and each of FIRST_VALUE to MEASURED, a standard deviation
`a + b * |value of coordinate c| + d * |own speed|`, stored as a, b, c, d.
"""

import math

from phenomot.data.arrays import Floats
from phenomot.matching.jit import kernel

VALUE, SPEED, PP, PS, SS = range(5)
FIRST_VALUE, FIRST_SPEED, VALUE_STEP, SPEED_STEP, MEASURED = range(5)
#: What follows the centre: width and height; aspect and height; or area and aspect.
XYWH, XYAH, XYSR = range(3)
_FLOOR = 1e-12

Coordinates = tuple[float, float, float, float]


@kernel
def coordinates(boxes: Floats, j: int, layout: int) -> Coordinates:
    """Return box `j`, which is left, top, width, height, as the filter sees it."""
    width, height = boxes[j, 2], boxes[j, 3]
    x, y = boxes[j, 0] + width / 2, boxes[j, 1] + height / 2
    if layout == XYWH:
        return x, y, width, height
    if layout == XYAH:
        return x, y, width / height, height
    return x, y, width * height, width / height


@kernel
def write_box(filters: Floats, i: int, layout: int, boxes: Floats) -> None:
    """Write the mean of filter `i` to box `i`."""
    width, height = max(filters[i, 2, VALUE], _FLOOR), max(filters[i, 3, VALUE], _FLOOR)
    if layout == XYAH:
        width *= height
    elif layout == XYSR:
        width, height = math.sqrt(width * height), math.sqrt(width / height)
    boxes[i, 0], boxes[i, 1] = filters[i, 0, VALUE] - width / 2, filters[i, 1, VALUE] - height / 2
    boxes[i, 2], boxes[i, 3] = width, height


@kernel
def _variance(filters: Floats, i: int, noise: Floats, axis: int, kind: int) -> float:
    spread = noise[axis, kind, 0] + noise[axis, kind, 3] * abs(filters[i, axis, SPEED])
    spread += noise[axis, kind, 1] * abs(filters[i, int(noise[axis, kind, 2]), VALUE])
    return float(spread * spread + _FLOOR)


@kernel
def _variances(filters: Floats, i: int, noise: Floats, kind: int) -> Coordinates:
    return (
        _variance(filters, i, noise, 0, kind),
        _variance(filters, i, noise, 1, kind),
        _variance(filters, i, noise, 2, kind),
        _variance(filters, i, noise, 3, kind),
    )


@kernel
def start(filters: Floats, i: int, measurement: Coordinates, noise: Floats) -> None:
    """Start filter `i` at rest."""
    for axis in range(4):
        filters[i, axis, VALUE], filters[i, axis, SPEED] = measurement[axis], 0.0
    value = _variances(filters, i, noise, FIRST_VALUE)
    speed = _variances(filters, i, noise, FIRST_SPEED)
    for axis in range(4):
        filters[i, axis, PP], filters[i, axis, PS] = value[axis], 0.0
        filters[i, axis, SS] = speed[axis]


@kernel
def predict(filters: Floats, i: int, ticks: float, noise: Floats) -> None:
    """Move filter `i` on in time. A size that would pass zero stops changing."""
    value = _variances(filters, i, noise, VALUE_STEP)
    speed = _variances(filters, i, noise, SPEED_STEP)
    for axis in range(4):
        if axis > 1 and filters[i, axis, VALUE] + ticks * filters[i, axis, SPEED] <= 0:
            filters[i, axis, SPEED] = 0.0
        ps, ss = filters[i, axis, PS], filters[i, axis, SS]
        filters[i, axis, VALUE] += ticks * filters[i, axis, SPEED]
        filters[i, axis, PP] += ticks * (2 * ps + ticks * ss + value[axis])
        filters[i, axis, PS] += ticks * ss
        filters[i, axis, SS] += ticks * speed[axis]


@kernel
def correct(
    filters: Floats, i: int, measurement: Coordinates, noise: Floats, noise_factor: float
) -> None:
    """Give filter `i` a measurement, with its variance times `noise_factor`."""
    measured = _variances(filters, i, noise, MEASURED)
    for axis in range(4):
        pp, ps = filters[i, axis, PP], filters[i, axis, PS]
        weight = 1 / (pp + measured[axis] * noise_factor)
        innovation = (measurement[axis] - filters[i, axis, VALUE]) * weight
        filters[i, axis, VALUE] += pp * innovation
        filters[i, axis, SPEED] += ps * innovation
        filters[i, axis, PP] -= pp * pp * weight
        filters[i, axis, PS] -= pp * ps * weight
        filters[i, axis, SS] -= ps * ps * weight


@kernel
def spreads(filters: Floats, i: int, noise: Floats) -> Coordinates:
    """Return the variance of the measurement that filter `i` expects."""
    x, y, a, b = _variances(filters, i, noise, MEASURED)
    return (
        x + filters[i, 0, PP],
        y + filters[i, 1, PP],
        a + filters[i, 2, PP],
        b + filters[i, 3, PP],
    )


@kernel
def mahalanobis(filters: Floats, i: int, measurement: Coordinates, noise: Floats) -> float:
    """Return the squared Mahalanobis distance of a measurement from filter `i`."""
    variances, total = spreads(filters, i, noise), 0.0
    for axis in range(4):
        total += (measurement[axis] - filters[i, axis, VALUE]) ** 2 / variances[axis]
    return total


@kernel
def warp(filters: Floats, i: int, layout: int, camera: Floats) -> None:
    """Carry filter `i` by a (2, 3) affine map. Sizes follow its zoom; covariances stay."""
    for part in (VALUE, SPEED):
        x, y = filters[i, 0, part], filters[i, 1, part]
        for axis in range(2):
            moved = camera[axis, 0] * x + camera[axis, 1] * y
            filters[i, axis, part] = moved + (camera[axis, 2] if part == VALUE else 0.0)
    zoom = math.sqrt(abs(camera[0, 0] * camera[1, 1] - camera[0, 1] * camera[1, 0]))
    filters[i, 2, VALUE] *= zoom if layout == XYWH else zoom * zoom if layout == XYSR else 1.0
    filters[i, 3, VALUE] *= 1.0 if layout == XYSR else zoom
