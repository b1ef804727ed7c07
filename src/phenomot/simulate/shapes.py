"""The outline and shading of a leaf, a pepper and a larva. Lengths are in pixels."""

from collections.abc import Sequence

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.simulate.cutouts import Cutout, own_axes, tinted

Colour = Sequence[float] | Floats
#: A leaf's area as a share of length times width. The taper is odd, so it takes nothing away.
LEAF_FILL = np.pi / 4 / 1.04
_LIGHT = -2.3  # radians: light falls from the top left


def leaf(
    x: float, y: float, angle: float, length: float, width: float, colour: Colour | None = None
) -> Cutout:
    """Return a blade centred on (x, y) whose tip points along `angle`."""
    corner, along, across = own_axes(x, y, angle, length, width)
    half = np.sqrt(np.maximum(1 - along**2, 1e-9)) * (1 - 0.28 * along) / 1.04
    inside = (np.abs(across) < half) & (np.abs(along) < 1)
    if colour is None:
        return Cutout(corner, inside)
    side = np.clip(across / np.maximum(half, 0.05), -1, 1)
    fold = np.tanh(5 * side) * np.sin(angle - _LIGHT)
    veins = np.cos(13 * (along - 0.5 * np.abs(across)))
    light = 1.02 - 0.24 * side**2 + 0.11 * fold + 0.06 * along + 0.035 * veins
    midrib = np.exp(-((across * width / (1.2 + 0.035 * width)) ** 2)) * (0.55 - 0.3 * along)
    pale = np.maximum(midrib, 0.16 * np.maximum(veins, 0) ** 10 * (1 - side**2))[..., None]
    return Cutout(corner, inside, tinted(colour, light) * (1 - pale) + pale * (196, 222, 150))


def pepper(x: float, y: float, tilt: float, length: float, width: float, colour: Colour) -> Cutout:
    """Return a hanging bell pepper, glossy and lobed, centred on (x, y)."""
    corner, down, across = own_axes(x, y, np.pi / 2 + tilt, length, width)
    across = across / (0.94 - 0.1 * np.clip(down, -1, 1))
    lobes = np.cos(2.6 * np.pi * across * (1 + 0.25 * down**2))
    rim = np.abs(across) ** 2.8 + np.abs(down * (1.045 - 0.045 * lobes)) ** 3.2
    bulge = np.sqrt(np.maximum(1 - rim, 0))
    light = 0.5 + 0.5 * bulge + 0.06 * lobes + 0.1 * across - 0.07 * down
    gloss = np.exp(-(((across - 0.2) / 0.11) ** 2) - ((down + 0.3) / 0.33) ** 2)
    gloss += 0.5 * np.exp(-(((across - 0.65) / 0.06) ** 2) - ((down + 0.3) / 0.25) ** 2)
    pixels = tinted(colour, light) + 130 * gloss[..., None]
    calyx = np.clip(4 - 4 * ((across / 0.34) ** 2 + ((down + 0.97) / 0.17) ** 2), 0, 1)[..., None]
    return Cutout(corner, rim < 1, pixels * (1 - calyx) + calyx * (58, 92, 36))


def larva(
    x: float,
    y: float,
    heading: float,
    length: float,
    width: float,
    bend: float,
    colour: Colour | None = None,
) -> Cutout:
    """Return a segmented body around (x, y). Head and tail lie `bend` aside from its middle."""
    span = width + abs(bend)
    corner, along, across = own_axes(x, y, heading, length, span)
    aside = across * span / 2 - bend * (along**2 - 0.5)
    half = width / 2 * np.sqrt(np.maximum(1 - along**4, 1e-9))
    inside = (np.abs(aside) < half) & (np.abs(along) < 1)
    if colour is None:
        return Cutout(corner, inside)
    side = np.clip(aside / half, -1, 1)
    light = 1.03 - 0.3 * side**2 - 0.11 * np.cos(14 * along) ** 6 - 0.08 * np.exp(-30 * side**2)
    head = np.clip((along - 0.72) * 6, 0, 0.85)[..., None]
    return Cutout(corner, inside, tinted(colour, light) * (1 - head) + head * (140, 84, 40))
