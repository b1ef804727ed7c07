"""The outline of each object in a frame, and the way that it points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenomot.data import masks as mask_text
from phenomot.data.arrays import Bools, Bytes, Floats, Ints, Points
from phenomot.vision.detectors.clumps import clumps_of, heart_of
from phenomot.vision.detectors.colours import likeness
from phenomot.vision.resize import resized, within

_OUTLINING_SIDE = 256
_POINTS = 400  # enough of an outline's pixels to tell its middle and axis


@dataclass(frozen=True)
class Silhouette:
    """One object, as it lies in its frame.

    Attributes:
        corner: (x, y) of `outline` in the frame.
        outline: (h, w) its own pixels; all of its box if those are not known.
        points: A sample of those pixels.
        heading: Unit vector from its base to its tip; up if it has none.
        heart: For a leaf, the point from which its plant's leaves spread; otherwise NaN.
    """

    corner: tuple[int, int]
    outline: Bools
    points: Points
    heading: complex = -1j
    heart: complex = complex("nan")


def poses_of(
    pixels: Bytes, boxes: Floats, masks: Sequence[str | None] | None, leaves: bool
) -> list[Silhouette | None]:
    """Return the pose of each (N, 4) box in a frame; None for one that covers no pixel.

    `leaves` says that the objects are leaves of rosettes, which point away from the heart.
    """
    height, width = pixels.shape[:2]
    exact = np.nan_to_num(np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]))
    corners = exact.round().clip(0, [width, height] * 2).astype(np.int64)
    seen = np.flatnonzero((corners[:, 2:] > corners[:, :2]).all(1))
    masked = [m if m and m.startswith(f"{height}x{width}:") else None for m in masks or ()]
    outlines = {i: mask_text.decode_crop(m) for i in seen if masked and (m := masked[i])}
    outlines = {i: outline for i, outline in outlines.items() if outline[0].size}
    bare = np.array([i for i in seen if i not in outlines], np.int64)
    shaped = set(outlines)
    cut = _outlines(pixels, corners[bare]) if leaves and len(bare) else None
    for k, i in enumerate(bare):
        left, top, right, bottom = corners[i].tolist()
        outlines[i] = (
            cut[k] if cut else np.ones((bottom - top, right - left), np.bool_),
            (left, top),
        )
    points = {i: _points(*outlines[i]) for i in seen}
    poses: list[Silhouette | None] = [None] * len(boxes)
    clumps = clumps_of(boxes[seen]) if leaves else np.arange(len(seen))
    for clump in range(clumps.max(initial=-1) + 1):
        members = seen[clumps == clump]
        heart = heart_of([points[i] for i in members]) if len(members) > 1 else complex("nan")
        for i in members:
            if len(members) > 1:
                heading = np.exp(1j * np.angle(points[i].mean() - heart))
            else:
                heading = _axis(points[i]) if i in shaped or leaves else -1j
            poses[i] = Silhouette(
                outlines[i][1], outlines[i][0], points[i], complex(heading), heart
            )
    return poses


def _points(outline: Bools, corner: tuple[int, int]) -> Points:
    step = 1 + int(np.sqrt(outline.size / _POINTS) / 1.5)
    step = step if outline[step // 2 :: step, step // 2 :: step].any() else 1
    y, x = np.nonzero(outline[step // 2 :: step, step // 2 :: step])
    return np.asarray((x + 1j * y) * step + complex(*corner) + step // 2 * (1 + 1j), np.complex128)


def _axis(points: Points) -> complex:
    """Return the long axis of a shape, pointing to its heavier end, such as a fish's head."""
    offsets = points - points.mean()
    stretch = np.mean(offsets**2)
    if abs(stretch) <= 0.3 * np.mean(np.abs(offsets) ** 2):
        return -1j
    axis = complex(np.exp(0.5j * np.angle(stretch)))
    return -axis if np.mean((offsets / axis).real ** 3) > 0 else axis


def _outlines(pixels: Bytes, corners: Ints) -> list[Bools]:
    """Cut leaves out of their boxes: by the colours that are rare outside all boxes.

    Where boxes overlap, a pixel goes to the one in which it lies most central.
    """
    low, high = corners[:, :2].min(0), corners[:, 2:].max(0)
    margin = (high - low).max() // 6 + 4
    low, high = np.maximum(low - margin, 0), high + margin
    view = pixels[low[1] : high[1], low[0] : high[0]]
    small = within(view, _OUTLINING_SIDE * int(np.ceil(np.sqrt(len(corners) / 24))))
    zoom = np.divide(small.shape[1::-1] * 2, view.shape[1::-1] * 2)
    scaled = (corners - np.tile(low, 2)) * zoom
    spans = [
        np.s_[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))]
        for left, top, right, bottom in scaled
    ]
    nearest = np.full(small.shape[:2], np.inf, np.float32)
    offsets = []
    for span in spans:
        rows, columns = (np.linspace(-1, 1, n, dtype=np.float32) for n in nearest[span].shape)
        offsets.append(rows[:, None] ** 2 + columns**2)
        np.minimum(nearest[span], offsets[-1], out=nearest[span])
    chance = likeness(small, nearest < 0.5, np.isinf(nearest))
    outlines = []
    for span, offset, size in zip(spans, offsets, corners[:, 2:] - corners[:, :2], strict=True):
        own = chance[span] * (offset <= nearest[span])
        own = own if own.mean() > 0.2 else chance[span]
        outline = resized(own, tuple(size.tolist())) > 0.5
        outlines.append(outline if outline.mean() > 0.1 else np.ones_like(outline))
    return outlines
