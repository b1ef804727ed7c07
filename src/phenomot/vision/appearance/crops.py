"""Objects cut out of their frame, upright and at one size, for an embedder to look at."""

from collections.abc import Sequence

import cv2
import numpy as np

from phenomot.data.arrays import Bytes, Floats
from phenomot.vision.appearance.poses import Silhouette, poses_of
from phenomot.vision.resize import disc, zoomed

#: What lies around an object in its crop: the mean colour of the backbone's training pictures.
SURROUND = (124, 116, 104)


def crops_of(
    pixels: Bytes,
    boxes: Floats,
    masks: Sequence[str | None] | None = None,
    *,
    leaves: bool = False,
    side: int = 64,
) -> Bytes:
    """Return (N, side, side, 3) RGB crops of the (N, 4) boxes of one frame, all given together.

    A crop holds the object alone, tip up. `leaves` says that the objects are leaves of rosettes.
    """
    return cut_out(pixels, poses_of(pixels, boxes, masks, leaves), side)


def cut_out(pixels: Bytes, poses: Sequence[Silhouette | None], side: int) -> Bytes:
    """Return (N, side, side, 3) RGB crops of objects whose poses are known."""
    crops = np.empty((len(poses), side, side, 3), np.uint8)
    crops[:] = np.full((side, side, 3), SURROUND, np.uint8)
    for crop, pose in zip(crops, poses, strict=True):
        if pose:
            crop[:] = _crop(pixels, pose, side)
    return crops


def _crop(pixels: Bytes, pose: Silhouette, side: int) -> Bytes:
    (x, y), (height, width) = pose.corner, pose.outline.shape
    patch = pixels[y : y + height, x : x + width]
    if not pose.outline.all():
        blank = cv2.repeat(np.array([[SURROUND]], np.uint8), height, width)
        outline = pose.outline.view(np.uint8)
        # The rim is half background, which says where the object is rather than which it is.
        core = cv2.erode(outline, disc(1 + min(height, width) // 60))
        kept = core if 2 * cv2.countNonZero(core) > cv2.countNonZero(outline) else outline
        patch = np.asarray(cv2.copyTo(patch, kept, blank), np.uint8)
    turn = -1j / pose.heading
    middle = pose.points.mean()
    upright = (pose.points - middle) * turn
    # Spread is steadier than extent, which a stalk or a stray pixel changes.
    reach = 4.2 * max(upright.real.std(), upright.imag.std(), 1.0)
    shrink = min(1.0, 1.5 * side / reach)
    scale = turn * side / reach / shrink
    shift = (side - 1) / 2 * (1 + 1j) - scale * (middle - complex(x, y)) * shrink
    matrix = np.array([[scale.real, -scale.imag, shift.real], [scale.imag, scale.real, shift.imag]])
    crop = cv2.warpAffine(zoomed(patch, shrink), matrix, (side, side), borderValue=SURROUND)
    return np.asarray(crop, np.uint8)
