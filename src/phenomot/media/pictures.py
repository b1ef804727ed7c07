"""One decoded frame, which is turned into RGB only if something asks for that."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from phenomot.data.arrays import Bytes, Floats

Rectangle = tuple[int, int, int, int]  # left, top, width, height


class Planes(NamedTuple):
    """A video frame as its decoder holds it: Y'CbCr, whose chroma may be subsampled.

    Attributes:
        to_rgb: (3, 4) the affine map from a pixel's three values to its RGB.
        turns: Quarter turns anticlockwise that make the frame upright.
    """

    luma: Bytes
    blue: Bytes
    red: Bytes
    to_rgb: Floats
    turns: int = 0


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright frame of (width, height) `size`. A small copy is made sooner from its `planes`.

    Attributes:
        halvings: Those of its luma that have been made, which copies of several sizes share.
    """

    size: tuple[int, int]
    convert: Callable[[], Bytes]
    planes: Planes | None = None
    halvings: list[Bytes] = field(default_factory=list)

    @classmethod
    def of(cls, pixels: Bytes) -> Self:
        """Wrap (H, W, 3) RGB."""
        return cls((pixels.shape[1], pixels.shape[0]), lambda: pixels)

    @property
    def pixels(self) -> Bytes:
        """(H, W, 3) RGB."""
        # Not a cached_property, which before Python 3.12 holds one lock for all pictures.
        if "_pixels" not in vars(self):
            vars(self)["_pixels"] = self.convert()
        return np.asarray(vars(self)["_pixels"])

    def cut(self, rectangle: Rectangle) -> "Picture":
        """Return the part that lies inside a rectangle."""
        left, top = rectangle[:2]
        right, bottom = np.minimum(np.add((left, top), rectangle[2:]), self.size).tolist()
        planes = None
        if (whole := self.planes) and not whole.turns and right > left and bottom > top:
            down, across = np.divide(whole.luma.shape, whole.blue.shape)
            rows, columns = (
                slice(int(low / step), int(np.ceil(high / step)))
                for low, high, step in ((top, bottom, down), (left, right, across))
            )
            luma = whole.luma[top:bottom, left:right]
            planes = Planes(luma, whole.blue[rows, columns], whole.red[rows, columns], whole.to_rgb)
        return Picture(
            (max(right - left, 0), max(bottom - top, 0)),
            lambda: np.ascontiguousarray(self.pixels[top:bottom, left:right]),
            planes,
        )
