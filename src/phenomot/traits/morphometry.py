"""Area, centre, length and contact of masks, measured on their runs without drawing frames."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from phenomot.cores import cores
from phenomot.data import masks
from phenomot.data.arrays import Floats, Ints
from phenomot.data.table import MASK
from phenomot.matching.jit import kernel
from phenomot.traits import midline
from phenomot.traits.groupby import nan_unless, run_starts
from phenomot.traits.trajectories import Trajectories

#: (N,) measures by name, NaN in filled rows. Boxes have `area` and `length`; masks also the centre
#: `x` and `y` in pixels; and masks of bodies all of `midline.FIELDS`.
Shapes = dict[str, Floats]
_BATCH = 5000  # masks unpacked at a time
_REACH = 2  # pixels: masks this near each other touch


def measure_shapes(rows: Trajectories, as_bodies: bool) -> Shapes:
    """Measure each row in the tables' units. Points have no shape.

    A body may bend and have a tail. Any other mask is taken whole, along its main axis.
    """
    if rows.table.geometry == "points":
        return {}
    if (texts := rows.column(MASK)) is None:
        shapes = {"area": rows.boxes[:, 2] * rows.boxes[:, 3], "length": np.hypot(*rows.extents.T)}
    else:
        shapes = _measure_masks(texts, rows.jacobian, as_bodies)
    shapes["area"] = shapes["area"] * rows.pixel_size**2
    for values in shapes.values():
        values[~rows.observed] = np.nan
    return shapes


def _measure_masks(texts: pl.Series, jacobians: Floats, as_bodies: bool) -> Shapes:
    fields = midline.FIELDS if as_bodies else ("x", "y", "length")
    measure = midline.measure_bodies if as_bodies else _measure_whole
    # An array for each field, so that each can be let go once it has been used.
    shapes = {key: np.empty(len(texts)) for key in ("area", *fields)}

    def measure_batch(start: int) -> None:
        batch = slice(start, start + _BATCH)
        spans, bounds = masks.column_spans(texts[batch].to_list())
        area = np.diff(np.append(0, np.cumsum(spans[:, 2] - spans[:, 1]))[bounds])
        measured = np.full((len(area), len(fields)), np.nan)
        measure(spans, bounds, jacobians[batch].copy(), measured)
        shapes["area"][batch] = nan_unless(area, area > 0)
        for key, values in zip(fields, measured.T, strict=True):
            shapes[key][batch] = values

    measure_batch(0)
    if len(texts) > _BATCH:
        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(measure_batch, range(_BATCH, len(texts), _BATCH)))
    return shapes


@kernel
def _measure_whole(spans: Ints, bounds: Ints, jacobians: Floats, out: Floats) -> None:
    """Give each mask its centroid, and its extent along its main axis."""
    for mask in range(len(out)):
        area = sx = sy = sxx = sxy = syy = 0.0
        for s in range(bounds[mask], bounds[mask + 1]):
            x, y, n = spans[s, 0], (spans[s, 1] + spans[s, 2]) / 2, spans[s, 2] - spans[s, 1]
            area, sx, sy = area + n, sx + n * x, sy + n * y
            sxx, sxy, syy = sxx + n * x * x, sxy + n * x * y, syy + n * (y * y + (n * n - 1) / 12)
        if area == 0:
            continue
        wide = sxx - sx * sx / area - syy + sy * sy / area
        angle = np.arctan2(2 * (sxy - sx * sy / area), wide) / 2
        cos, sin, low, high = np.cos(angle), np.sin(angle), np.inf, -np.inf
        for s in range(bounds[mask], bounds[mask + 1]):
            top = spans[s, 0] * cos + spans[s, 1] * sin
            bottom = spans[s, 0] * cos + (spans[s, 2] - 1) * sin
            low, high = min(low, min(top, bottom)), max(high, max(top, bottom))
        to_units = jacobians[mask]
        across = to_units[0, 0] * cos + to_units[0, 1] * sin
        down = to_units[1, 0] * cos + to_units[1, 1] * sin
        out[mask, 0], out[mask, 1] = sx / area + 0.5, sy / area
        out[mask, 2] = (high - low + 1) * np.hypot(across, down)


def contact(rows: Trajectories, layers: Ints) -> Floats:
    """Return the (N,) share of each mask's outline that touches a mask with a higher layer."""
    texts, shares = rows.column(MASK), np.zeros(len(rows))
    assert texts is not None
    order = np.lexsort((layers, rows.index))
    frame_starts = np.flatnonzero(run_starts(rows.index[order]))
    for batch in np.split(order, frame_starts[run_starts(frame_starts // _BATCH)][1:]):
        spans, bounds = masks.column_spans(texts[batch].to_list())
        spans += _REACH
        canvas = np.zeros(spans[:, ::2].max(axis=0, initial=0) + _REACH + 1, np.int32)
        frames = np.append(np.flatnonzero(run_starts(rows.index[batch])), len(batch))
        shares[batch] = _touching(spans, bounds, frames, canvas)
    return shares


@kernel
def _touching(spans: Ints, bounds: Ints, frames: Ints, canvas: Ints) -> Floats:
    """Paint each frame's masks in order, numbered from 1, and look around each one's outline."""
    shares = np.zeros(len(bounds) - 1)
    for frame in range(len(frames) - 1):
        # Earlier frames need no wiping: their numbers are all lower.
        for mask in range(frames[frame], frames[frame + 1]):
            for s in range(bounds[mask], bounds[mask + 1]):
                for y in range(spans[s, 1], spans[s, 2]):
                    canvas[spans[s, 0], y] = mask + 1
        for mask in range(frames[frame], frames[frame + 1]):
            outline = touched = 0
            for s in range(bounds[mask], bounds[mask + 1]):
                x, own = spans[s, 0], mask + 1
                for y in range(spans[s, 1], spans[s, 2]):
                    inner = canvas[x - 1, y] == canvas[x + 1, y] == own
                    if canvas[x, y] != own or (
                        inner and canvas[x, y - 1] == canvas[x, y + 1] == own
                    ):
                        continue
                    beside = max(canvas[x - _REACH, y], canvas[x + _REACH, y])
                    outline += 1
                    touched += max(beside, max(canvas[x, y - _REACH], canvas[x, y + _REACH])) > own
            shares[mask] = touched / outline if outline else 0.0
    return shares
