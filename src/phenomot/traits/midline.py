"""The centre and midline of a body, from the distance transform of its mask.

A pixel's depth is its distance from the outline. Tails, legs and wings are shallow, so the centre
is that of the deep pixels. The midline is the ridge of the depth, traced both ways from the
deepest pixel. It ends where the body's own taper ends, which leaves out a thin tail and keeps the
tip of a worm. Points are x + iy.
"""

import numpy as np

from phenomot.data.arrays import Floats, Floats32, Ints, Points
from phenomot.matching.jit import inline, kernel

#: What `measure_bodies` gives each mask. The axis runs from one end to the other; `taper` is above
#: zero if that other end is the thicker, and `tail` if the thin parts lie towards it.
FIELDS = ("x", "y", "length", "width", "bending", "axis_x", "axis_y", "taper", "tail")
_X, _Y, _LENGTH, _WIDTH, _BENDING, _AXIS_X, _AXIS_Y, _TAPER, _TAIL = range(len(FIELDS))

_CELLS_ACROSS = 24  # a larger mask is sampled, to between this and twice this many cells a side
_PINHOLE = 0.25  # holes up to this share of the root of the area are glints, and are filled
# Depths, as shares of the greatest.
_SHALLOW, _DEEP = 0.2, 0.4  # over which a pixel's weight in the centre rises from 0 to 1
_THIN, _THICK = 0.35, 0.7  # between which the taper of an end is taken
_WIDEST = 0.9
_STEP, _LEAST_STEP = 0.7, 2.5  # along the ridge: a share of the greatest depth, and cells
_BLUNT = 0.6  # loss of depth per step at which the ridge has run out
_LEAST_WITH_TAIL = 4  # cells of depth: in a thinner body, a tail cannot be told from a tip
_MOST_NODES = 4096


@kernel
def measure_bodies(spans: Ints, bounds: Ints, jacobians: Floats, out: Floats) -> None:
    """Fill (N, `FIELDS`) for masks given as column spans.

    Centre and axis are in pixels, length and width in the units of the (N, 2, 2) `jacobians`, and
    bending in radians. What cannot be measured, such as the midline of a ring, is left alone.
    """
    nodes, depths = np.empty((2, _MOST_NODES), np.complex128), np.empty(_MOST_NODES)
    for mask in range(len(out)):
        own = spans[bounds[mask] : bounds[mask + 1]]
        area, left, right, top, bottom = 0, 1 << 40, 0, 1 << 40, 0
        for s in range(len(own)):
            area += own[s, 2] - own[s, 1]
            left, right = min(left, own[s, 0]), max(right, own[s, 0])
            top, bottom = min(top, own[s, 1]), max(bottom, own[s, 2])
        if area == 0:
            continue
        # Cell (1, 1) is the first that the mask can have, which leaves an empty border.
        stride = max(1, int(np.sqrt(area) / _CELLS_ACROSS))
        left, top = left // stride - 1, top // stride - 1
        shape = right // stride - left + 2, bottom // stride - top + 2
        upright, depth = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        runs = np.empty((len(own), 3), np.int64)
        count = _sample_runs(own, stride, left, top, runs, upright)
        if count == 0:
            continue
        cells = area / stride**2
        runs = runs[: _fill_pinholes(runs[:count], upright, int(_PINHOLE * np.sqrt(cells)))]
        deepest = _distance_transform(runs, upright, depth)
        _describe(runs, depth, deepest, cells, jacobians[mask], nodes, depths, out[mask])
        out[mask, _X] = (out[mask, _X] + left) * stride + 0.5
        out[mask, _Y] = (out[mask, _Y] + top) * stride + 0.5
        for field in (_LENGTH, _WIDTH, _AXIS_X, _AXIS_Y):
            out[mask, field] *= stride


@inline
def _sample_runs(spans: Ints, stride: int, left: int, top: int, runs: Ints, grid: Floats32) -> int:
    """Write the spans on every `stride`-th column and row to `runs` and `grid`. Count them."""
    count = 0
    for s in range(len(spans)):
        x, start, stop = spans[s, 0], spans[s, 1], spans[s, 2]
        if stride > 1:
            if x % stride:
                continue
            x, start, stop = x // stride, -(-start // stride), -(-stop // stride)
        if start < stop:
            runs[count, 0], runs[count, 1], runs[count, 2] = x - left, start - top, stop - top
            for y in range(start - top, stop - top):
                grid[x - left, y] = 1
            count += 1
    return count


@inline
def _fill_pinholes(runs: Ints, grid: Floats32, largest: int) -> int:
    """Join the runs of a column across short gaps that are closed at both sides. Count the runs."""
    count = 1
    for s in range(1, len(runs)):
        x, start, stop = runs[s, 0], runs[s, 1], runs[s, 2]
        end = runs[count - 1, 2]
        closed = False
        if x == runs[count - 1, 0] and start - end <= largest:
            y, before, after = (start + end) // 2, False, False
            for reach in range(1, largest + 1):
                before = before or grid[max(x - reach, 0), y] > 0
                after = after or grid[min(x + reach, len(grid) - 1), y] > 0
            closed = start == end or (before and after)
        if not closed:
            runs[count, 0], runs[count, 1] = x, start
            count += 1
        runs[count - 1, 2] = stop
    return count


@inline
def _distance_transform(runs: Ints, upright: Floats32, depth: Floats32) -> complex:
    """Give each cell its exact distance from the nearest empty one. Return the deepest cell."""
    for s in range(len(runs)):
        for y in range(runs[s, 1], runs[s, 2]):
            upright[runs[s, 0], y] = min(y - runs[s, 1] + 1, runs[s, 2] - y) ** 2
    greatest, deepest = 0.0, 0j
    for s in range(len(runs)):
        x = runs[s, 0]
        for y in range(runs[s, 1], runs[s, 2]):
            least, dx = float(upright[x, y]), 1
            while dx * dx < least:
                least = min(least, dx * dx + min(upright[x - dx, y], upright[x + dx, y]))
                dx += 1
            depth[x, y] = np.sqrt(least)
            if least > greatest:
                greatest, deepest = least, complex(x, y)
    return deepest


@inline
def _at(depth: Floats32, point: complex) -> tuple[float, float]:
    """Return the depth at a point, and how far it is inside, from 0 to 1. Both are bilinear."""
    if not (0 <= point.real < depth.shape[0] - 1 and 0 <= point.imag < depth.shape[1] - 1):
        return 0.0, 0.0
    x, y = int(point.real), int(point.imag)
    across, down = point.real - x, point.imag - y
    value = inside = 0.0
    for dx in range(2):
        for dy in range(2):
            weight = (across if dx else 1 - across) * (down if dy else 1 - down)
            value += weight * depth[x + dx, y + dy]
            inside += weight * min(depth[x + dx, y + dy], 1.0)
    return value, inside


@inline
def _cross_section(
    depth: Floats32, point: complex, course: complex, reach: int
) -> tuple[float, float]:
    """Return how far to the side of a point the ridge lies, and the body's width there."""
    total = moment = width = 0.0
    for side in range(-reach, reach + 1):
        value, inside = _at(depth, point + side * 1j * course)
        total, moment, width = total + value * value, moment + side * value * value, width + inside
    return moment / max(total, 1e-9), width


@inline
def _unit(z: complex) -> complex:
    size = _norm(z)
    return z * (1 / size) if size > 1e-9 else 1 + 0j


@inline
def _norm(z: complex) -> float:
    return float(np.sqrt(z.real * z.real + z.imag * z.imag))


@inline
def _mapped(jacobian: Floats, z: complex) -> complex:
    x, y = z.real, z.imag
    return complex(jacobian[0, 0] * x + jacobian[0, 1] * y, jacobian[1, 0] * x + jacobian[1, 1] * y)


@inline
def _main_axis(weight: float, first: complex, second: complex) -> complex:
    """Return the direction of greatest spread, from sums of weighted points and their squares."""
    double = _unit(second - first * first * (1 / weight))
    return _unit(double + 1) if double.real > -0.999999 else 1j


@inline
def _trace(
    depth: Floats32, course: complex, radius: float, longest: float, nodes: Points, depths: Floats
) -> tuple[int, float, int]:
    """Follow the ridge from `nodes[0]` to the outline.

    Returns the number of nodes, or 0 if the ridge has no end; and the sum and number of the widths
    at the widest of them.
    """
    step, here, n = max(_STEP * radius, _LEAST_STEP), nodes[0], 1
    depths[0], widths, wide = _at(depth, here)[0], 0.0, 0
    while True:
        ahead = here + step * course
        shift, width = _cross_section(depth, ahead, course, int(depths[n - 1] + 2))
        ahead += max(min(shift, step), -step) * 1j * course
        value, inside = _at(depth, ahead)
        if inside < 0.5 or value < depths[n - 1] - _BLUNT * step:
            break
        if n * step > longest or 2 * n > len(nodes):
            return 0, 0.0, 0
        if value > _WIDEST * radius - 0.5:
            widths, wide = widths + width, wide + 1
        course, here = _unit(ahead - here), ahead
        nodes[n], depths[n], n = here, value, n + 1
    was_inside = _at(depth, here)[1]
    while was_inside >= 0.5 and n < len(nodes):  # straight on, a cell at a time
        value, inside = _at(depth, here + course)
        here += course * (1.0 if inside >= 0.5 else (was_inside - 0.5) / (was_inside - inside))
        nodes[n], depths[n], n, was_inside = here, max(value, 0.5), n + 1, inside
    return n, widths, wide


@inline
def _last_as_deep(nodes: Points, depths: Floats, n: int, level: float) -> float:
    """Return how far along the nodes the depth falls below a level for the last time."""
    found = along = 0.0
    for i in range(1, n):
        step = _norm(nodes[i] - nodes[i - 1])
        if depths[i] >= level:
            found = along + step
        elif depths[i - 1] >= level:
            found = along + step * (depths[i - 1] - level) / (depths[i - 1] - depths[i])
        along += step
    return found


@inline
def _walk(nodes: Points, n: int, distance: float) -> tuple[int, complex]:
    """Return the point at a distance along the nodes, and the index of the node after it."""
    for i in range(1, n):
        step = _norm(nodes[i] - nodes[i - 1])
        if distance < step:
            return i, nodes[i - 1] + (nodes[i] - nodes[i - 1]) * (distance / step)
        distance -= step
    return n - 1, nodes[n - 1]


@inline
def _without_tail(nodes: Points, depths: Floats, n: int, radius: float) -> int:
    """End the nodes where the taper would, if they go on far beyond. Return their number."""
    true_radius = radius - 0.5  # depths are measured to the middle of an empty cell
    thin = _last_as_deep(nodes, depths, n, 0.5 + _THIN * true_radius)
    taper = thin - _last_as_deep(nodes, depths, n, 0.5 + _THICK * true_radius)
    beyond = _last_as_deep(nodes, depths, n, 0.0) - thin
    if radius < _LEAST_WITH_TAIL or beyond < 2 * taper + _THIN * radius + 2:
        return n
    last, tip = _walk(nodes, n, thin + taper)
    nodes[last] = tip
    return last + 1


@inline
def _describe(
    runs: Ints,
    depth: Floats32,
    deepest: complex,
    cells: float,
    jacobian: Floats,
    nodes: Points,
    depths: Floats,
    out: Floats,
) -> None:
    """Fill one row of `FIELDS`, in cells."""
    radius = float(depth[int(deepest.real), int(deepest.imag)])
    area = total = near = spread = 0.0
    whole = first = second = near_first = near_second = 0j
    rise, shallow = 1 / ((_DEEP - _SHALLOW) * radius), _SHALLOW * radius
    for s in range(len(runs)):
        for y in range(runs[s, 1], runs[s, 2]):
            weight = min(max((depth[runs[s, 0], y] - shallow) * rise, 0.0), 1.0)
            z = complex(runs[s, 0], y) - deepest
            moment, squared = z * weight, z.real * z.real + z.imag * z.imag
            total, first, second = total + weight, first + moment, second + moment * z
            area, whole, spread = area + 1, whole + z, spread + weight * squared
            if squared <= 4 * radius * radius:
                near, near_first = near + weight, near_first + moment
                near_second += moment * z
    centre = deepest + first * (1 / total)
    out[_X], out[_Y] = centre.real, centre.imag

    course = _main_axis(near, near_first, near_second)
    shift, widths = _cross_section(depth, deepest, course, int(radius + 2))
    nodes[0, 0] = nodes[1, 0] = deepest + shift * 1j * course
    wide, length, behind, ahead, counts = 1, 0.0, 0.0, 0.0, (0, 0)
    for side in range(2):
        way = 2 * side - 1
        n, more, count = _trace(
            depth, way * course, radius, 2 * cells / radius, nodes[side], depths
        )
        if n == 0:
            return
        n = _without_tail(nodes[side], depths, n, radius)
        widths, wide = widths + more, wide + count
        behind, ahead, counts = ahead, 0.0, (counts[1], n)
        for i in range(1, n):
            step = nodes[side, i] - nodes[side, i - 1]
            ahead, length = ahead + _norm(step), length + _norm(_mapped(jacobian, step))
    start, end = nodes[0, counts[0] - 1], nodes[1, counts[1] - 1]
    side = int(ahead > behind)
    middle = _walk(nodes[side], counts[side], abs(ahead - behind) / 2)[1]

    # A ridge too short for the body's spread was lost, at a waist or between a mask's parts.
    spread += _norm(second - first * first * (1 / total)) - _norm(first) ** 2 / total
    if (ahead + behind) ** 2 < 9 * spread / (2 * total):
        axis = _main_axis(total, first, second)
        start, end = _ends(runs, depth, centre, axis, shallow)
        middle, length = (start + end) * 0.5, _norm(_mapped(jacobian, end - start))

    front, rear = _mapped(jacobian, end - middle), _mapped(jacobian, middle - start)
    turn, axis = front * rear.conjugate(), end - start
    area_scale = abs(jacobian[0, 0] * jacobian[1, 1] - jacobian[0, 1] * jacobian[1, 0])
    out[_LENGTH] = length
    out[_WIDTH] = widths / wide * area_scale / _norm(_mapped(jacobian, course))
    out[_BENDING] = abs(np.arctan2(turn.imag, turn.real))
    out[_AXIS_X], out[_AXIS_Y] = axis.real, axis.imag
    along = _unit(axis).conjugate() * (1 / max(ahead + behind, 1.0))
    out[_TAPER] = ((centre - middle) * along).real
    out[_TAIL] = ((deepest + whole * (1 / area) - centre) * along).real


@inline
def _ends(
    runs: Ints, depth: Floats32, centre: complex, axis: complex, shallow: float
) -> tuple[complex, complex]:
    """Return the ends of the body's extent along a straight axis through its centre."""
    low = high = 0.0
    for s in range(len(runs)):
        for y in range(runs[s, 1], runs[s, 2]):
            value = depth[runs[s, 0], y]
            if value > shallow:
                along = ((complex(runs[s, 0], y) - centre) * axis.conjugate()).real
                low, high = min(low, along - value + 0.5), max(high, along + value - 0.5)
    return centre + low * axis, centre + high * axis
