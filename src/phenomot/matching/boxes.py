"""Box overlap (IoU) inside kernels. A box is left, top, width, height in pixels."""

from phenomot.data import boxes
from phenomot.data.arrays import Floats
from phenomot.matching.jit import kernel

shared_area = kernel(boxes.shared_area)


@kernel
def intersection(first: Floats, i: int, second: Floats, j: int) -> float:
    """Return the area shared by box `i` of (N, 4) `first` and box `j` of (M, 4) `second`."""
    area = shared_area(
        (first[i, 0], first[i, 1], first[i, 2], first[i, 3]),
        (second[j, 0], second[j, 1], second[j, 2], second[j, 3]),
    )
    return float(area) if area > 0 else 0.0  # also for a box of NaN


@kernel
def iou(first: Floats, i: int, second: Floats, j: int) -> float:
    """Return the intersection over union of box `i` of `first` and box `j` of `second`."""
    shared = intersection(first, i, second, j)
    if shared == 0.0:
        return 0.0
    return float(shared / (first[i, 2] * first[i, 3] + second[j, 2] * second[j, 3] - shared))
