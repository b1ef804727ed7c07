"""The names of plants: the row and column of their pots, or else numbers in reading order."""

from collections import Counter

import cv2
import numpy as np
from numpy.ma import MaskedArray
from scipy.ndimage import median_filter
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from phenomot.data.arrays import Bools, Bytes, Floats
from phenomot.vision.lattice import fit_lattice
from phenomot.vision.resize import resized

_SIDE = 24  # pixels to which a cell is resampled
_SHOWN = 0.8  # the share of a cell's width that must lie in the photo
_ALIKE = 0.25  # the log of the factor by which the ground of two pots may differ
_BANDS = 6  # along a line of pots, in each of which the grain of the soil is averaged away
_SLIP = 3  # pixels by which the grid of the plants may miss that of the pots
_REPEATS = 0.45  # correlation from one pot to the next
_FAINT = 0.3  # levels below which a pattern is noise


class Ground:
    """What an RGB photo shows of a tray, between its (H, W) foliage."""

    def __init__(self, pixels: Bytes, foliage: Bools) -> None:
        self._layers = np.dstack([pixels, 255 * foliage.view(np.uint8)])

    def has_pots(self, known: Floats, line: Floats) -> bool:
        """Return whether a line of (S, 4, 2) cells holds pots or holes, as the known cells do.

        Its ground must have their colour, and a pattern that repeats from cell to cell. The tray's
        rim and the bench have none.
        """
        middles = line.mean(axis=1, keepdims=True)
        corners = middles + _SHOWN * (line - middles)
        if (corners < 0).any() or (corners > self._layers.shape[1::-1]).any():
            return False
        outer, usual = self._cells(line), self._cells(known).mean(axis=0)
        contrast = np.ma.abs(np.ma.log((outer.mean(axis=0) + 20) / (usual + 20)))
        if len(seen := contrast.compressed()) < contrast.size / 5 or np.median(seen) > _ALIKE:
            return False
        if len(line) == 1:  # at the end of a single row, whose other pots stand in for neighbours
            outer, line = np.ma.stack([outer[0], usual]), np.stack([line[0], known[0]])
        step, right = line[1, 0] - line[0, 0], line[0, 1] - line[0, 0]
        is_row = abs(step @ right) > 0.7 * np.linalg.norm(step) * np.linalg.norm(right)
        return _repetition(outer.transpose(0, 2, 1, 3) if is_row else outer) > _REPEATS

    def _cells(self, cells: Floats) -> MaskedArray:
        """Return (S, side, side, 3) the ground of some cells, masked under foliage."""
        side = 4 * _SIDE
        square = np.array([[0, 0], [side, 0], [side, side], [0, side]], np.float32)
        views = []
        for cell in cells:
            move = cv2.getPerspectiveTransform(cell.astype(np.float32), square)
            view = cv2.warpPerspective(self._layers, move, (side, side), borderValue=(0, 0, 0, 255))
            views.append(resized(view, (_SIDE, _SIDE)))
        stack = np.array(views, np.float32)
        return MaskedArray(stack[..., :3], np.repeat(stack[..., 3:] > 0, 3, axis=3))


def _repetition(column: MaskedArray) -> float:
    """Return the autocorrelation of a column of (S, side, side, 3) cells, about one cell apart."""
    bands = column.reshape(len(column) * _SIDE, _BANDS, -1, 3).mean(axis=2)
    profile = np.ma.filled(bands - bands.mean(axis=0), 0)
    # The soil's grain is mostly in lightness, so differences in colour tell more.
    profile -= 0.7 * profile.mean(axis=2, keepdims=True)
    profile -= median_filter(profile, (_SIDE + 1, 1, 1))
    # By its root, a label or the bench at one end does not outweigh thin lines.
    profile = np.sign(profile) * np.sqrt(np.maximum(np.abs(profile) - _FAINT, 0))
    profile -= profile.mean(axis=0)
    lags = range(_SIDE - _SLIP, _SIDE + _SLIP + 1)
    covariance = np.max([np.mean(profile[k:] * profile[:-k], axis=(0, 2)) for k in lags], axis=0)
    each = covariance / (np.mean(profile**2, axis=(0, 2)) + 0.01)
    return float(np.sort(each)[-2:].mean())  # a hole shows in some of the bands only


def names_of(sites: Floats, pitch: float, ground: Ground) -> tuple[list[str], list[str]]:
    """Return the name of each of (N, 2) sites, and those of the empty pots among them.

    A plant that has no pot to itself is named after the nearest, as B3.2 is.
    """
    if (lattice := fit_lattice(sites, ground.has_pots)) is None:
        return _numbered(sites, pitch), []
    gaps = cdist(sites, lattice.centres) / lattice.pitch
    plants, pots = linear_sum_assignment(np.minimum(gaps, 0.75) ** 2)
    own = {plant: pot for plant, pot in zip(plants, pots, strict=True) if gaps[plant, pot] < 0.75}
    if len(own) < 0.85 * len(sites):
        return _numbered(sites, pitch), []
    names, extras = [], Counter[str]()
    for plant, nearest in enumerate(gaps.argmin(1)):
        name = lattice.names[own.get(plant, nearest)]
        if plant not in own:
            extras[name] += 1
            name += f".{extras[name] + 1}"
        names.append(name)
    return names, [name for name in lattice.names if name not in names]


def _numbered(sites: Floats, pitch: float) -> list[str]:
    lines, top = np.empty(len(sites)), -np.inf
    for site in np.argsort(sites[:, 1], kind="stable"):
        top = lines[site] = sites[site, 1] if sites[site, 1] > top + pitch / 2 else top
    return [str(rank + 1) for rank in np.argsort(np.lexsort((sites[:, 0], lines)))]
