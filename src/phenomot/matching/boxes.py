"""How much two boxes overlap. A box is left, top, width, height in pixels."""

from phenomot.data.arrays import Floats
from phenomot.matching.jit import kernel


@kernel
def intersection(first: Floats, i: int, second: Floats, j: int) -> float:
    """Return the area shared by box `i` of (N, 4) `first` and box `j` of (M, 4) `second`."""
    width = min(first[i, 0] + first[i, 2], second[j, 0] + second[j, 2]) - max(
        first[i, 0], second[j, 0]
    )
    height = min(first[i, 1] + first[i, 3], second[j, 1] + second[j, 3]) - max(
        first[i, 1], second[j, 1]
    )
    return float(width * height) if width > 0 and height > 0 else 0.0


@kernel
def iou(first: Floats, i: int, second: Floats, j: int) -> float:
    """Return the intersection over union of box `i` of `first` and box `j` of `second`."""
    shared = intersection(first, i, second, j)
    if shared == 0.0:
        return 0.0
    return float(shared / (first[i, 2] * first[i, 3] + second[j, 2] * second[j, 3] - shared))
