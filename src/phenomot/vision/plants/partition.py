"""Shares foliage out among plants, by a marker-controlled watershed where they touch."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from phenomot.data.arrays import Bools, Bytes, Floats
from phenomot.vision.plants.candidates import Patch, touching
from phenomot.vision.plants.sites import CUT, Foliage
from phenomot.vision.resize import disc, resized, resized_mask

_HEART = 0.25  # pitches from its site within which a plant has some foliage
_REACH = 0.75  # pitches beyond which a loose patch is nobody's
_STALK = 1.3  # roots of a plant's area, from its middle to where a loose leaf must begin
_CRUMB = 0.004  # of a plant's area
_NOISE = 12.0  # RGB levels
_PLAINLY = 0.75  # a pixel's distance to its site, over that to the next


def share_out(foliage: Foliage, pixels: Bytes, sites: Floats, pitch: float) -> list[Patch | None]:
    """Return the plant at each of (N, 2) sites of an RGB picture; None where there is none."""
    parts: list[list[Patch]] = [[] for _ in sites]
    tree = KDTree(sites)
    for patch in foliage.patches if len(sites) else []:
        gaps, nearest = tree.query(patch.points[:: 1 + patch.area // 5000])
        hearts = np.unique(nearest[gaps < _HEART * pitch])
        if len(hearts) > 1:
            for site, part in _split(patch, pixels, sites[hearts]).items():
                parts[hearts[site]].append(part)
        elif len(hearts) or (gaps.min() < _REACH * pitch and patch.cut_by(foliage.shape) < CUT):
            parts[hearts[0] if len(hearts) else nearest[gaps.argmin()]].append(patch)
    return [_joined(own, site, pitch) for own, site in zip(parts, sites, strict=True)]


def _split(patch: Patch, pixels: Bytes, sites: Floats) -> dict[int, Patch]:
    """Return each site's part of a patch. Where two might own it, the strongest edge decides."""
    gaps, nearest = KDTree(sites).query(patch.points, 2)
    mask = np.pad(patch.mask, 2)
    markers = np.where(mask, 0, len(sites) + 1).astype(np.int32)
    markers[mask] = np.where(gaps[:, 0] < _PLAINLY * gaps[:, 1], nearest[:, 0] + 1, 0)
    picture = np.full((*mask.shape, 3), (255, 0, 255), np.uint8)  # like no plant, so it floods last
    picture[mask] = cv2.GaussianBlur(pixels[patch.window], (0, 0), 1)[patch.mask]
    flooded = cv2.watershed(picture, markers)[mask] - 1
    owners = np.where((flooded[:, None] == nearest).any(1), flooded, nearest[:, 0])
    return {int(site): _patch_of(patch.points[owners == site]) for site in np.unique(owners)}


def _joined(parts: list[Patch], site: Floats, pitch: float) -> Patch | None:
    """Return the parts that make one plant, without crumbs and far-off specks."""
    if not parts:
        return None
    gaps = np.array([part.distance_to(site) for part in parts])
    areas = np.array([part.area for part in parts])
    if gaps.min() > 2 * _HEART * pitch:
        return None
    main = np.argmax(areas * np.exp(-((gaps / (_HEART * pitch)) ** 2)))
    kept = np.arange(len(parts)) == main
    for _ in range(4):
        middle = np.average([part.centre for part in parts], axis=0, weights=areas * kept)
        away = np.array([part.distance_to(middle) for part in parts])
        near = np.minimum(away, gaps) < _STALK * np.sqrt(areas[kept].sum() + areas)
        kept |= near & (areas > _CRUMB * areas[kept].sum())
    return _patch_of(np.vstack([part.points for part, own in zip(parts, kept, strict=True) if own]))


def _patch_of(points: Floats) -> Patch:
    whole = points.astype(np.int64)
    corner = whole.min(0)
    mask = np.zeros((whole.max(0) - corner + 1)[::-1], np.bool_)
    mask[tuple((whole - corner).T[::-1])] = True
    return Patch(mask, *corner.tolist())


def outlined(plant: Patch, foliage: np.ndarray, pixels: Bytes) -> Patch:
    """Return a plant in the pixels of the whole photo, of which (h, w) `foliage` is a small copy.

    Its outline is put where the colour is half way from the leaf's to the ground's (alpha matting).
    """
    zoom = np.divide(pixels.shape[:2], foliage.shape)[::-1]
    low = np.maximum((plant.x - 6, plant.y - 6), 0)
    high = np.minimum(
        np.add((plant.x + 6, plant.y + 6), plant.mask.shape[::-1]), foliage.shape[::-1]
    )
    (left, top), (right, bottom) = np.round([low * zoom, high * zoom]).astype(int).tolist()
    photo = pixels[top:bottom, left:right]
    size = photo.shape[1], photo.shape[0]
    every = foliage[low[1] : high[1], low[0] : high[0]].astype(np.uint8)
    own = np.zeros_like(every)
    own[Patch(plant.mask, *np.subtract((plant.x, plant.y), low)).window] = plant.mask
    small = resized(photo, own.shape[::-1]).astype(np.float32)
    others = every - own
    room = (own > 0) | (cv2.dilate(own, disc(2)) > cv2.dilate(others, disc(1)))
    # Colour is stored more coarsely than lightness, so the classifier's outline is often too wide
    # to read the leaf's colour from. A first pass mends that.
    own = (_matted(small, small, own, others, room) | (cv2.erode(own, disc(3)) > 0)).view(np.uint8)
    mask = _matted(photo, small, own, others, room)
    if not mask.any():
        mask = resized(room.astype(np.float32), size) > 0
    return _patch_of(np.argwhere(mask)[:, ::-1] + (left, top))


def _matted(
    photo: np.ndarray, small: np.ndarray, own: np.ndarray, others: np.ndarray, room: np.ndarray
) -> Bools:
    """Return a plant's pixels in a crop, given a small copy and masks of that copy's size."""
    size = photo.shape[1], photo.shape[0]
    leaf = _spread(small, cv2.erode(own, disc(1)) + 0.02 * own)
    bare = 1.0 - cv2.dilate(own | others, disc(2)) + 0.02 * (1 - (own | others))
    ground = _spread(small, bare)
    gap = leaf - ground
    # Where leaf and ground differ little for the ground's grain, the classifier has the last word.
    doubt = _NOISE**2 + 2 * np.average(((small - ground) ** 2).sum(2), weights=bare + 1e-9)
    total = (gap**2).sum(2) + doubt
    weights = (gap / total[..., None]).astype(np.float32)
    offset = (doubt * own / total - (ground * weights).sum(2)).astype(np.float32)
    alpha = np.einsum("ijk,ijk->ij", photo, resized(weights, size)) + resized(offset, size)
    inner, rough, allowed = (
        resized_mask(one, size) for one in (cv2.erode(own, disc(2)), own, room)
    )
    mask = (inner | (alpha > 0.5)) & allowed
    # Perlite beside a leaf may pass the test too, but then it does not hang on the plant.
    return touching(mask, rough)


def _spread(pixels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return at each pixel the weighted mean colour nearby (a normalised convolution)."""
    stacked = np.dstack([pixels * weights[..., None], weights]).astype(np.float32)
    sums = cv2.GaussianBlur(stacked, (0, 0), 2.5) + 1e-4 * stacked.mean((0, 1))
    return np.asarray(sums[..., :3] / (sums[..., 3:] + 1e-12))
