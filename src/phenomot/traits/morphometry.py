"""Area, length and contact of masks, measured on their runs without drawing whole frames."""

import numpy as np
import polars as pl

from phenomot.data.arrays import Bytes, Floats, Ints
from phenomot.data.table import MASK
from phenomot.matching.jit import kernel
from phenomot.traits.groupby import nan_unless, run_starts
from phenomot.traits.trajectories import Trajectories

_BATCH = 20_000  # masks unpacked at a time
_REACH = 2  # pixels: masks this near each other touch


def sizes(rows: Trajectories) -> tuple[Floats, Floats]:
    """Return the (N,) area and length of each row, in the tables' units; NaN for filled rows."""
    if (masks := rows.column(MASK)) is None:
        length = np.hypot(*rows.extents.T)
        area = rows.boxes[:, 2] * rows.boxes[:, 3]
    else:
        measured = np.full((len(rows), 3), np.nan)
        for start in range(0, len(rows), _BATCH):
            _measure(*_unpacked(masks[start : start + _BATCH]), measured[start : start + _BATCH])
        area = measured[:, 0]
        length = np.linalg.norm((rows.jacobian * measured[:, None, 1:]).sum(axis=2), axis=1)
    (a, b), (c, d) = rows.jacobian.transpose(1, 2, 0)
    return nan_unless(area * np.abs(a * d - b * c), rows.observed), nan_unless(
        length, rows.observed
    )


def contact(rows: Trajectories, layers: Ints) -> Floats:
    """Return the (N,) share of each mask's outline that touches a mask with a higher layer."""
    masks, shares = rows.column(MASK), np.zeros(len(rows))
    assert masks is not None
    order = np.lexsort((layers, rows.index))
    frame_starts = np.flatnonzero(run_starts(rows.index[order]))
    for batch in np.split(order, frame_starts[run_starts(frame_starts // _BATCH)][1:]):
        spans, bounds = _unpacked(masks[batch])
        spans += _REACH
        canvas = np.zeros(spans[:, ::2].max(axis=0, initial=0) + _REACH + 1, np.int32)
        frames = np.append(np.flatnonzero(run_starts(rows.index[batch])), len(batch))
        shares[batch] = _touching(spans, bounds, frames, canvas)
    return shares


def _unpacked(masks: pl.Series) -> tuple[Ints, Ints]:
    """Return (S, 3) upright spans (x, top, bottom), and the (N + 1,) bounds of each mask's."""
    text = np.frombuffer(("\n".join(masks.fill_null("1x1:1").to_list()) + "\n").encode(), np.uint8)
    bounds = np.zeros(len(masks) + 1, np.int64)
    spans = np.empty((len(text), 3), np.int64)
    # Only masks as tall as their frame have more spans than characters.
    if (needed := _unpack(text, spans, bounds)) > len(spans):
        spans = np.empty((needed, 3), np.int64)
        _unpack(text, spans, bounds)
    return spans[:needed], bounds


@kernel
def _unpack(text: Bytes, spans: Ints, bounds: Ints) -> int:
    """Read lines of "<height>x<width>:<runs>" into as many spans as fit. Return their number."""
    at = count = 0
    for mask in range(len(bounds) - 1):
        height = 0
        while text[at] != 120:  # x
            height, at = 10 * height + text[at] - 48, at + 1
        while text[at] != 58:  # :
            at += 1
        at += 1
        runs = pixel = last = before_last = 0
        while text[at] != 10:
            run, shift, group = 0, 0, 32
            while group & 32:
                group = text[at] - 48
                run, shift, at = run | (group & 31) << shift, shift + 5, at + 1
            run += (before_last if runs > 2 else 0) - ((group & 16) << (shift - 4))
            end = pixel + run
            while runs % 2 and pixel < end:
                x = pixel // height
                stop = min(end, (x + 1) * height)
                if count < len(spans):
                    spans[count, 0], spans[count, 1] = x, pixel - x * height
                    spans[count, 2] = stop - x * height
                count, pixel = count + 1, stop
            runs, pixel, last, before_last = runs + 1, end, run, last
        at, bounds[mask + 1] = at + 1, count
    return count


@kernel
def _measure(spans: Ints, bounds: Ints, measured: Floats) -> None:
    """Give each mask its area, and x and y of its extent along its main axis."""
    for mask in range(len(measured)):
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
        measured[mask, 0] = area
        measured[mask, 1], measured[mask, 2] = (high - low + 1) * cos, (high - low + 1) * sin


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
