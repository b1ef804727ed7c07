"""Portraits: a tiny crop of each animal, straightened along its midline, for telling it again.

They are to this package what identification images are to idtracker.ai (Romero-Ferrero et al.,
2019), at 128 bytes each. Which of those bytes tell individuals apart is learned later, from tracks.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided

from phenomot.data.arrays import Bytes, Floats, Ints
from phenomot.data.masks import column_spans
from phenomot.matching.jit import inline, kernel
from phenomot.media.frames import to_rgb
from phenomot.media.pictures import Picture

#: Raise it when the same picture and objects would give other portraits.
VERSION = 2
_ALONG, _ACROSS = 8, 5  # cells of brightness in each half of a body
_TINTS, _LEVELS = 4, 8  # stretches with a colour, and quantiles of brightness, in each half
_HALF = _ALONG * _ACROSS + 2 * _TINTS + _LEVELS + 8
#: Bytes in a portrait.
LENGTH = 2 * _HALF
_MOST_POINTS = 1500  # of a mask's pixels, that give its midline
_ROUND = 0.1  # eccentricity below which a shape has no axis
_REACH = 1.9  # standard deviations of the body's width that a portrait covers, to each side
_MOST_FRAMES = 20_000
_Planes = tuple[Bytes, Bytes, Bytes]  # luma, blue and red


def portrait_stride(frames: int) -> int:
    """Return how many frames apart portraits are needed, in a recording of so many frames.

    It is a power of two, so that the frames of a longer recording are among a shorter one's.
    """
    return 1 << (frames // _MOST_FRAMES).bit_length()


def portraits(
    picture: Bytes | Picture, boxes: Floats, masks: Sequence[str | None] | None = None
) -> Bytes:
    """Return (N, LENGTH) the portraits of a frame's objects.

    Each half shows half of the body, from its own end. Head and tail are not told apart, so
    exchanging the halves turns the animal round. Without a mask, the box is taken upright.

    Args:
        picture: A frame, or its (H, W) grey or (H, W, 3) RGB.
        boxes: (N, 4) left, top, width, height in pixels.
    """
    planes = _planes_of(picture)
    size = "{}x{}:".format(*planes[0].shape)
    fitting = [m if m and m.startswith(size) else None for m in masks or [None] * len(boxes)]
    out = np.zeros((len(boxes), 2, _HALF))
    if len(boxes):
        spans, bounds = column_spans(fitting)
        _portray(planes, np.array(boxes, np.float64), np.ascontiguousarray(spans), bounds, out)
    return np.nan_to_num(out).round().clip(0, 255).astype(np.uint8).reshape(-1, LENGTH)


def _planes_of(picture: Bytes | Picture) -> _Planes:
    """Return a frame's Y'CbCr: a video's own planes, where they are upright."""
    if isinstance(picture, Picture) and picture.planes and not picture.planes.turns:
        planes = list(picture.planes[:3])
    else:
        pixels = to_rgb(picture.pixels if isinstance(picture, Picture) else picture)
        luma, red, blue = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb).transpose(2, 0, 1)
        planes = [luma, blue, red]
    # Contiguous and read-only, so that one compiled form serves all callers.
    luma, blue, red = (as_strided(np.ascontiguousarray(one), writeable=False) for one in planes)
    return luma, blue, red


@kernel
def _portray(planes: _Planes, boxes: Floats, spans: Ints, bounds: Ints, out: Floats) -> None:
    """Fill (N, 2, _HALF) `out`. `spans` and `bounds` are the masks, as from `column_spans`."""
    for n in range(len(boxes)):
        points = _points(spans[bounds[n] : bounds[n + 1]])
        x, y, width, height = boxes[n]
        if len(points) >= 2 * _ALONG:
            centre, axis, curve, ends, spread = _midline(points)
            area = (spans[bounds[n] : bounds[n + 1], 2] - spans[bounds[n] : bounds[n + 1], 1]).sum()
        elif np.isfinite(x + y + width + height) and min(width, height) > 0:
            centre, axis = complex(x + width / 2 - 0.5, y + height / 2 - 0.5), 1j
            curve, ends = (0.0, 0.0, 0.0), (-height / 2, height / 2)
            spread, area = width / (2 * _REACH), width * height
        else:
            continue
        spine, normals, length = _spine(centre, axis, curve, ends)
        for half in range(2):
            way = 1 - 2 * half
            own = out[n, half]
            _paint(planes, spine[::way], normals[::way] * (way * spread * _REACH), own)
            # The bend, then sizes as logarithms, in steps of a few percent.
            own[-4] = 64 * abs(curve[2]) * length
            own[-3] = 32 * math.log(length)
            own[-2] = 32 * math.log(spread * 4)
            own[-1] = 20 * math.log(area)


@kernel
def _points(spans: Ints) -> np.ndarray:
    """Return x + iy of a mask's pixels, or of a grid of them if it is large."""
    area = (spans[:, 2] - spans[:, 1]).sum()
    step = 1 + int(math.sqrt(area / _MOST_POINTS))
    points, count = np.empty(area // step + len(spans), np.complex128), 0
    for x, top, bottom in spans:
        if x % step == 0:
            for y in range(top + -top % step, bottom, step):
                points[count] = complex(x, y)
                count += 1
    return points[:count]


@kernel
def _midline(
    points: np.ndarray,
) -> tuple[complex, complex, tuple[float, float, float], tuple[float, float], float]:
    """Fit a parabola along a shape's long axis, by least squares.

    Returns the centre, the axis as a unit vector, the parabola's coefficients, where it ends
    along the axis, and the standard deviation of the points about it.
    """
    centre, stretch, extent = points.mean(), 0j, 0.0
    for point in points:
        offset = point - centre
        stretch, extent = stretch + offset * offset, extent + offset.real**2 + offset.imag**2
    axis = np.sqrt(stretch / abs(stretch)) if abs(stretch) > _ROUND * extent else 1j
    u2 = u3 = u4 = uv = u2v = v2 = low = high = 0.0
    for point in points:
        own = (point - centre) * axis.conjugate()
        u, v = own.real, own.imag
        u2, u3, u4 = u2 + u * u, u3 + u * u * u, u4 + u * u * u * u
        uv, u2v, v2 = uv + u * v, u2v + u * u * v, v2 + v * v
        low, high = min(low, u), max(high, u)
    u4 -= u2 * u2 / len(points)
    determinant = u2 * u4 - u3 * u3 + 1e-6
    slope, bend = (uv * u4 - u2v * u3) / determinant, (u2v * u2 - uv * u3) / determinant
    spread = math.sqrt(max((v2 - slope * uv - bend * u2v) / len(points), 0.1))
    return centre, axis, (-bend * u2 / len(points), slope, bend), (low - 0.5, high + 0.5), spread


@kernel
def _spine(
    centre: complex, axis: complex, curve: tuple[float, float, float], ends: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return points evenly spaced along a midline, two to a cell, their normals, and its length."""
    count = 4 * _ALONG
    step = (ends[1] - ends[0]) / count
    pieces = np.empty(count)
    for k in range(count):
        pieces[k] = step * math.hypot(1, curve[1] + 2 * curve[2] * (ends[0] + (k + 0.5) * step))
    length, k, walked = pieces.sum(), 0, 0.0
    spine, normals = np.empty(count, np.complex128), np.empty(count, np.complex128)
    for n in range(count):
        goal = (n + 0.5) / count * length
        while k < count - 1 and walked + pieces[k] < goal:
            walked, k = walked + pieces[k], k + 1
        u = ends[0] + (k + (goal - walked) / pieces[k]) * step
        tangent = complex(1, curve[1] + 2 * curve[2] * u)
        spine[n] = centre + axis * complex(u, curve[0] + (curve[1] + curve[2] * u) * u)
        normals[n] = 1j * axis * tangent / abs(tangent)
    return spine, normals, length


@kernel
def _paint(planes: _Planes, spine: np.ndarray, sides: np.ndarray, out: Floats) -> None:
    """Describe the first half of a body, whose edges lie at `spine` plus and minus `sides`."""
    tints = _ALONG * _ACROSS
    levels = tints + 2 * _TINTS
    around = levels + _LEVELS
    seen = np.empty((2 * _ALONG, 2 * _ACROSS))
    luma, blue, red = planes
    down, across = red.shape[0] / luma.shape[0], red.shape[1] / luma.shape[1]
    for i in range(2 * _ALONG):
        for j in range(2 * _ACROSS):
            at = spine[i] + sides[i] * ((j + 0.5) / _ACROSS - 1)
            seen[i, j] = grey = _sample(luma, at)
            coarse = complex((at.real + 0.5) * across - 0.5, (at.imag + 0.5) * down - 0.5)
            tint, share = tints + 2 * (i * _TINTS // (2 * _ALONG)), _TINTS / seen.size
            out[tint] += _sample(red, coarse) * share
            out[tint + 1] += _sample(blue, coarse) * share
            out[i // 2 * _ACROSS + j // 2] += grey / 4
    ranked = np.sort(seen.ravel()).reshape(_LEVELS, -1)
    for k in range(_LEVELS):
        out[levels + k] = ranked[k].mean()
    # What lies beside the body shows how it is lit.
    for i in range(2 * _ALONG):
        for side in range(2):
            at = spine[i] + sides[i] * (3.6 * side - 1.8)
            out[around + 2 * (i // _ALONG) + side] += _sample(luma, at) / _ALONG


@inline
def _sample(plane: Bytes, at: complex) -> float:
    """Return one plane's value between pixels (bilinear); beyond the picture, that of its edge."""
    x = min(max(at.real, 0.0), plane.shape[1] - 1.0)
    y = min(max(at.imag, 0.0), plane.shape[0] - 1.0)
    left, top = int(x), int(y)
    right, bottom = min(left + 1, plane.shape[1] - 1), min(top + 1, plane.shape[0] - 1)
    x, y = x - left, y - top
    upper = plane[top, left] * (1 - x) + plane[top, right] * x
    lower = plane[bottom, left] * (1 - x) + plane[bottom, right] * x
    return float(upper * (1 - y) + lower * y)
