"""Patches that stand out from their surroundings: extremal regions (Matas et al., 2002).

Each colour channel is cut at many levels, and of nested regions the sharpest edged is kept.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes, Floats, Floats32
from phenomot.vision.resize import disc

_LEVELS = 10
_MOST = 300  # regions of one channel, the largest first
#: The least area in pixels, by channel. Only green is telling enough in a few pixels.
_SMALLEST = {"green": 8, "dark": 30, "bright": 30, "red": 30}
_LEAST_RANGE = 6.0  # CIELAB units within which a channel holds only noise


def lab_of(pixels: Bytes) -> Floats32:
    """Return (H, W, 3) CIELAB of RGB bytes."""
    coded = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab).astype(np.float32)
    decode = np.array([[100 / 255, 0, 0, 0], [0, 1, 0, -128], [0, 0, 1, -128]], np.float32)
    return np.asarray(cv2.transform(coded, decode), np.float32)


def is_grey(lab: Floats32) -> bool:
    """Return whether a CIELAB picture has no colour, or only an even tint."""
    return bool(np.ptp(lab[::3, ::3, 1:], axis=(0, 1)).max() < _LEAST_RANGE)


def green_of(lab: Floats32) -> Floats32:
    """Return how green (..., 3) CIELAB colours are. Cyan, as of plastic and sky light, is not."""
    yellow = np.minimum(lab[..., 2], 30)
    return np.asarray(0.12 * yellow + 1.4 * np.minimum(yellow + 2, 0) - lab[..., 1], np.float32)


@dataclass(frozen=True, eq=False)
class Patch:
    """Some pixels of a picture: a (h, w) mask, and where its top-left corner lies."""

    mask: Bools
    x: int
    y: int

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns that the mask covers."""
        return np.s_[self.y : self.y + self.mask.shape[0], self.x : self.x + self.mask.shape[1]]

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def points(self) -> Floats:
        """(area, 2) x, y of its pixels."""
        return np.asarray(np.argwhere(self.mask)[:, ::-1] + (self.x, self.y), np.float64)

    @cached_property
    def centre(self) -> Floats:
        return np.asarray(self.points.mean(0))

    def distance_to(self, point: Floats) -> float:
        """Return the pixels from x, y to the nearest of its own."""
        return float(np.sqrt(((self.points - point) ** 2).sum(1).min()))

    def cut_by(self, shape: tuple[int, ...]) -> float:
        """Return its length along the edge of a (H, W) picture, over the root of its area."""
        rows, columns = self.window
        sides = self.mask[0], self.mask[-1], self.mask[:, 0], self.mask[:, -1]
        at_edge = rows.start == 0, rows.stop == shape[0], self.x == 0, columns.stop == shape[1]
        length = sum(side.sum() for side, on in zip(sides, at_edge, strict=True) if on)
        return float(length / np.sqrt(self.area))

    @cached_property
    def elongation(self) -> float:
        """The ratio of its main axes."""
        low, high = np.linalg.eigvalsh(np.cov(self.points.T, bias=True) + np.eye(2) / 12)
        return float(np.sqrt(high / low))

    @cached_property
    def is_rectangle(self) -> bool:
        """Whether it is as square-cornered as labels, colour chips and pots are."""
        width, height = cv2.minAreaRect(self._outline)[1]
        # Blur rounds a strip's corners, but an ellipse fills only 0.79 of its box.
        least = 0.86 if self.area > 150 and max(width, height) > 1.8 * min(width, height) else 0.9
        filled, hull = (
            cv2.contourArea(one) for one in (self._outline, cv2.convexHull(self._outline))
        )
        notched = hull > 0.94 * width * height and filled > 0.85 * hull  # as by a leaf or a label
        return self.area >= 80 and (notched or filled > least * width * height)

    @cached_property
    def lobedness(self) -> float:
        """The share of its convex hull that it leaves free: 0 for holes and pots, 0.5 for rosettes.

        The half pixel by which any drawn outline is ragged does not count.
        """
        hull = cv2.convexHull(self._outline)
        free = cv2.contourArea(hull) - cv2.contourArea(self._outline)
        return max(free - 0.4 * cv2.arcLength(hull, True), 0) / max(cv2.contourArea(hull), 1)

    @cached_property
    def irregularity(self) -> float:
        """The share of it that lies outside the ellipse with its moments, less pixel noise."""
        offsets = self.points - self.centre
        spread = offsets.T @ offsets / self.area + np.eye(2) / 12
        return float(
            np.mean((offsets @ np.linalg.inv(spread) * offsets).sum(1) > 4) - 1.5 / self.area
        )

    @cached_property
    def is_ring(self) -> bool:
        """Whether it mostly encloses something else, as rims and the soil around a plant do."""
        if self.area < 0.7 * cv2.contourArea(self._outline):
            return True
        if self.area < 200 or self.lobedness < 0.2:
            return False
        # A crescent follows its hull most of the way, and a rosette touches it only with its tips.
        rim = cv2.polylines(
            np.zeros(self.mask.shape, np.uint8), [cv2.convexHull(self._outline)], True, 1
        )
        return bool(cv2.dilate(self.mask.astype(np.uint8), disc(1))[rim > 0].mean() > 0.65)

    @cached_property
    def _outline(self) -> np.ndarray:
        found = cv2.findContours(
            self.mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        return max(found[0], key=cv2.contourArea)


def patches_in(mask: Bools, smallest: int = 1) -> list[Patch]:
    """Return the connected parts of a mask that have at least `smallest` pixels."""
    _, labels, facts, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return [
        Patch(labels[y : y + height, x : x + width] == label, x, y)
        for label, (x, y, width, height, area) in enumerate(facts.tolist())
        if label and area >= smallest
    ]


def touching(mask: Bools, seeds: Bools) -> Bools:
    """Return the connected parts of a mask that hold a seed."""
    count, parts = cv2.connectedComponents(mask.view(np.uint8))
    return np.asarray(
        mask & (np.bincount(parts[seeds], minlength=count) > 0).take(parts.astype(np.intp))
    )


@dataclass(frozen=True, eq=False)
class Candidate:
    """A patch that may be a plant, a leaf or several plants.

    Attributes:
        channel: In which it stands out: green, dark, bright or red.
        edge: That channel's mean slope along its outline, in CIELAB units a pixel.
        clutter: The area of far smaller patches at its level, over that of patches of its size.
            A lump of perlite is the largest of countless crumbs, and a plant is not.
        colour, around: The median CIELAB inside it, and just outside.
    """

    patch: Patch
    channel: str
    edge: float
    clutter: float
    colour: Floats32
    around: Floats32

    @property
    def greener(self) -> float:
        """By how much it is greener than its surroundings."""
        return float(green_of(self.colour) - green_of(self.around))


def candidates_in(lab: Floats32) -> list[Candidate]:
    """Return the candidates of all channels of a CIELAB picture. Those of one do not overlap."""
    lab = np.asarray(cv2.GaussianBlur(lab, (0, 0), 0.7), np.float32)
    light, red, _ = cv2.split(lab)
    green = green_of(lab)
    # What is less green than both grey and the scene is all alike, or white beside red is green.
    green = np.maximum(green, min(float(np.median(green[::4, ::4])), 0))
    bright = light
    if is_grey(lab):  # only its size then tells perlite from a leaf
        bright = cv2.morphologyEx(light, cv2.MORPH_OPEN, disc(max(light.shape) / 350))
    channels = {"green": green, "dark": -light, "bright": bright, "red": red}
    return [
        Candidate(patch, name, edge, clutter, *colours_of(lab, patch))
        for name, values in channels.items()
        for patch, edge, clutter in _extremal(np.asarray(values, np.float32), _SMALLEST[name])
    ]


def _extremal(values: Floats32, smallest: int) -> list[tuple[Patch, float, float]]:
    """Return patches that lie above some level, with their edge and clutter."""
    low, high = np.quantile(values[::2, ::2], [0.02, 0.9998])
    if high - low < _LEAST_RANGE:
        return []
    slope = cv2.magnitude(*(cv2.Sobel(values, -1, dx, 1 - dx, scale=1 / 8) for dx in (0, 1)))
    nested = []
    for level in np.linspace(low, high, _LEVELS + 2)[1:-1]:
        above = (values > level).view(np.uint8)
        count, labels, facts, _ = cv2.connectedComponentsWithStats(above)
        rim = np.flatnonzero(above > cv2.erode(above, disc(1)))
        owners = labels.ravel()[rim]
        edges = np.bincount(owners, slope.ravel()[rim], count) / (
            np.bincount(owners, None, count) + 1
        )
        areas = np.append(0, facts[1:, cv2.CC_STAT_AREA])
        ordered = np.sort(areas)
        below = np.append(0, np.cumsum(ordered))
        for label in np.argsort(-areas)[:_MOST]:
            x, y, width, height, _ = facts[label].tolist()
            if smallest <= (area := areas[label]) <= 0.7 * values.size:
                crumbs, peers = below[np.searchsorted(ordered, [area / 5, area * 5])]
                patch = Patch(labels[y : y + height, x : x + width] == label, x, y)
                # A whole plant is preferred to its leaves, whose edges are a little sharper.
                rank = edges[label] * min(area, values.size / 50) ** 0.15
                if area > 500 and (patch.cut_by(values.shape) > 2 or patch.is_rectangle):
                    rank /= 4  # the tray or a pot, which must not hide the plants on it
                nested.append((rank, patch, float(edges[label]), float(crumbs / (peers - crumbs))))
    taken, kept = np.zeros(values.shape, np.bool_), []
    for _, patch, edge, clutter in sorted(nested, key=lambda one: -one[0]):
        if not (taken[patch.window] & patch.mask).any():
            taken[patch.window] |= patch.mask
            kept.append((patch, edge, clutter))
    return sorted(kept, key=lambda one: -one[0].area)[:_MOST]


def colours_of(lab: Floats32, patch: Patch) -> tuple[Floats32, Floats32]:
    """Return the median CIELAB inside a patch, and that just outside."""
    left, top = max(patch.x - 5, 0), max(patch.y - 5, 0)
    near = lab[top : patch.window[0].stop + 5, left : patch.window[1].stop + 5]
    inside = np.zeros(near.shape[:2], np.uint8)
    inside[Patch(patch.mask, patch.x - left, patch.y - top).window] = patch.mask
    ring = cv2.dilate(inside, np.ones((11, 11))) > cv2.dilate(inside, np.ones((5, 5)))
    own, around = near[inside > 0], near[ring if ring.any() else inside == 0]
    if not len(around):
        around = own
    colour, outside = (np.median(one[:: 1 + len(one) // 500], axis=0) for one in (own, around))
    return colour, outside
