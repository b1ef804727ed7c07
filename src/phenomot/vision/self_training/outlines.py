"""From a click to an outline, at whatever size the picture suggests.

GrabCut (Rother et al., 2004) proposes an outline at each scale, and so does the ellipse with the
most edge along it. The proposal that stands out best from its surroundings is taken.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from phenomot.data.arrays import Bytes, Floats, Floats32
from phenomot.vision.resize import disc, resized
from phenomot.vision.self_training.blobs import Blob, blobs_in

_BODY = 14  # pixels: the root of the area that is tried, in a patch
_SIDE = 72  # of a patch
_STEP = 1.3  # between scales
_SMALLEST = 3.0  # pixels: the least root of an area

Proposal = tuple[float, Blob]


def outlines(clicks: Sequence[tuple[Bytes, Floats]], area: float | None = None) -> list[Blob]:
    """Return the object at each x, y of an RGB frame. Objects are taken to be of a like size.

    Args:
        area: The usual area of an object in pixels, if that is known.
    """
    if not clicks:
        return []
    proposals = []
    for pixels, point in clicks:
        others = [other for frame, other in clicks if frame is pixels and other is not point]
        largest = min(pixels.shape[:2]) / 2
        sizes = np.exp(np.arange(np.log(_SMALLEST), np.log(largest), np.log(_STEP)))
        own = _proposals(pixels, point, sizes)
        own = [one for one in own if not any(map(one[1].holds, others))]
        dot = Blob(np.ones((1, 1), np.bool_), *point.round().astype(int).tolist())
        proposals.append(own or [(0.0, dot.grown(2, pixels.shape))])

    def best(own: list[Proposal], usual: float) -> Proposal:
        scored = [(q - 0.12 * min(np.log(b.area / usual) ** 2, 2.5), b) for q, b in own]
        return max(scored, key=lambda one: one[0])

    areas = [area] if area else [blob.area for own in proposals for _, blob in own]
    # Of two that stand out alike, the smaller is more often a marking or a glint on the larger.
    usual = max(areas, key=lambda a: np.mean([best(p, a)[0] for p in proposals]) + 0.03 * np.log(a))
    return [best(own, usual)[1] for own in proposals]


def outline_near(pixels: Bytes, point: Floats, area: float) -> tuple[float, Blob | None]:
    """Return how well the best outline of about this area stands out at a point, and that."""
    proposals = _proposals(pixels, point, np.sqrt(area) * np.array([1 / _STEP, 1]))
    return max(proposals, key=lambda one: one[0], default=(0.0, None))


def outline_in_box(pixels: Bytes, box: Floats) -> Blob:
    """Return the object that fills a box (left, top, width, height); else the ellipse that does."""
    size = np.sqrt(box[2] * box[3] * np.pi / 4)
    centre = box[:2] + box[2:] / 2 - 0.5
    patch, span = _patch(pixels, centre, max(size, box[2:].max() / 4.5))
    half = box[2:] / 2 * _SIDE / span
    y, x = np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2
    ellipse = (x / half[0]) ** 2 + (y / half[1]) ** 2 <= 1
    seeds = np.where((abs(x) <= half[0]) & (abs(y) <= half[1]), cv2.GC_PR_FGD, cv2.GC_BGD)
    cut = _grab_cut(patch, seeds.astype(np.uint8))
    fills = cut.any(0).sum() > 1.5 * half[0] and cut.any(1).sum() > 1.5 * half[1]
    whole = Blob(np.ones((1, 1), np.bool_), *centre.astype(int).tolist())
    return _in_frame(cut if fills else ellipse, centre, span, pixels.shape) or whole


def _proposals(pixels: Bytes, point: Floats, sizes: Floats) -> list[Proposal]:
    y, x = np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2
    away = np.hypot(x, y) / _BODY
    rings = [away < 0.15, away < 0.5, away < 2.4]
    seeds = np.select(rings, [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD], cv2.GC_BGD).astype(
        np.uint8
    )
    found = []
    for size in sizes:
        patch, span = _patch(pixels, point, size)
        gradient = _gradient(patch)
        cut = cv2.morphologyEx(_grab_cut(patch, seeds).view(np.uint8), cv2.MORPH_OPEN, disc(1))
        labels = cv2.connectedComponents(cut)[1]
        for mask in (cut > 0) & (labels == labels[_SIDE // 2, _SIDE // 2]), _ellipse(gradient):
            if 0.5 < mask.sum() / _BODY**2 < 2.2 and (
                blob := _in_frame(mask, point, span, pixels.shape)
            ):
                found.append((_salience(patch, gradient, mask), blob))
    return found


def _patch(pixels: Bytes, point: Floats, size: float) -> tuple[Bytes, int]:
    """Return the surroundings of a point with `size` scaled to `_BODY`, and their side before."""
    span = round(size * _SIDE / _BODY)
    cut = cv2.getRectSubPix(pixels, (span, span), (float(point[0]), float(point[1])))
    return resized(cut, (_SIDE, _SIDE)), span


def _in_frame(mask: np.ndarray, point: Floats, span: int, shape: tuple[int, ...]) -> Blob | None:
    zoom = span / _SIDE
    low = np.maximum(point - span / 2, 0).astype(int)
    sides = np.minimum(low + span + 2, shape[1::-1]) - low
    affine = np.column_stack([zoom * np.eye(2), point - low - zoom * (_SIDE - 1) / 2])
    drawn = cv2.warpAffine(mask.astype(np.float32), affine, tuple(sides)) > 0.5
    return max(blobs_in(drawn, 1, *low.tolist()), key=lambda blob: blob.area, default=None)


def _grab_cut(patch: Bytes, seeds: Bytes) -> np.ndarray:
    cv2.setRNGSeed(0)
    # A little noise keeps the colour models from collapsing on flat or grey pictures.
    noisy = (patch + np.random.default_rng(0).normal(0, 2, patch.shape)).clip(0, 255)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    labels = cv2.grabCut(
        noisy.astype(np.uint8), seeds.copy(), (0, 0, 0, 0), *models, 2, cv2.GC_INIT_WITH_MASK
    )[0]
    return np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD))


def _gradient(patch: Bytes) -> Floats32:
    """Return (S, S, 3, 2) each colour's slope in x and y, with colour stressed over shading."""
    colours = cv2.cvtColor(patch, cv2.COLOR_RGB2YCrCb).astype(np.float32) * (1, 2, 2)
    smooth = cv2.GaussianBlur(colours, (0, 0), 0.7)
    return np.stack(np.gradient(smooth, axis=(1, 0)), -1).astype(np.float32)


def _support(gradient: Floats32, at: np.ndarray, normals: Floats) -> Floats:
    """Return from 0 to 1 how much of an edge lies along (..., 2) points with these normals."""
    slopes = gradient[at[..., 1], at[..., 0]]
    across = ((slopes * normals[..., None, :]).sum(-1) ** 2).sum(-1)
    middle = gradient[_SIDE // 4 : -_SIDE // 4, _SIDE // 4 : -_SIDE // 4]
    faint = np.quantile((middle**2).sum((2, 3)), 0.6) + 1
    return np.asarray(across / ((slopes**2).sum((-1, -2)) + faint))


@cache
def _ellipses() -> tuple[Floats, np.ndarray, Floats]:
    """Return (E, 5) ellipses near the middle, and their (E, P, 2) outline pixels and normals."""
    shapes = [(1.0, 0.0)] + [(r, a) for r in (1.3, 1.8, 2.8) for a in np.arange(8) * np.pi / 8]
    ellipses = np.array(
        [
            ((_SIDE - 1) / 2 + x, (_SIDE - 1) / 2 + y, size * ratio**0.5, size / ratio**0.5, angle)
            for ratio, angle in shapes
            for size in _BODY / np.sqrt(np.pi) * np.array([0.93, 1.07])
            for x in (-1.5, 0, 1.5)
            for y in (-1.5, 0, 1.5)
        ]
    )
    x, y, along, across, angle = ellipses.T[..., None]
    t, turn = np.arange(32) * np.pi / 16, np.exp(1j * angle)
    points = x + 1j * y + turn * (along * np.cos(t) + 1j * across * np.sin(t))
    normals = turn * (across * np.cos(t) + 1j * along * np.sin(t))
    normals /= np.abs(normals)
    pixels = np.stack([points.real, points.imag], -1).round().astype(np.int64)
    return ellipses, pixels, np.stack([normals.real, normals.imag], -1)


def _ellipse(gradient: Floats32) -> np.ndarray:
    ellipses, points, normals = _ellipses()
    # The root favours some edge all round over a strong one along one side, as of a stem.
    merits = np.sqrt(_support(gradient, points, normals)).mean(1)
    merits -= 0.06 * np.log(ellipses[:, 2] / ellipses[:, 3])
    x, y, along, across, angle = ellipses[merits.argmax()]
    rows, columns = np.indices((_SIDE, _SIDE))
    turned = (columns - x + 1j * (rows - y)) * np.exp(-1j * angle)
    return np.asarray((turned.real / along) ** 2 + (turned.imag / across) ** 2 <= 1)


def _salience(patch: Bytes, gradient: Floats32, mask: np.ndarray) -> float:
    """Return how much a mask is like a whole object: edged, unlike its surroundings, centred."""
    solid = mask.astype(np.uint8)
    rim = np.argwhere(solid > cv2.erode(solid, disc(1)))[:, ::-1]
    slope = np.stack(np.gradient(cv2.GaussianBlur(mask.astype(float), (0, 0), 1.5))[::-1], -1)
    normals = slope[rim[:, 1], rim[:, 0]]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
    edged = _support(gradient, rim, normals).mean()
    inside = patch[mask].astype(np.float32)
    around = patch[cv2.dilate(solid, disc(4)) > cv2.dilate(solid, disc(1))].astype(np.float32)
    gap = inside.mean(0) - around.mean(0)
    fisher = gap @ np.linalg.solve(np.cov(inside.T) + np.cov(around.T) + 20 * np.eye(3), gap)
    off = np.hypot(*(np.argwhere(mask).mean(0) - (_SIDE - 1) / 2)) / _BODY
    return float(edged + 0.3 * fisher / (fisher + 3) - 0.8 * off**2)
