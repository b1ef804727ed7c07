"""Box voting in place of NMS: cells that predict the same box are one object, and its mask."""

from collections.abc import Sequence

import cv2
import numpy as np

from phenomot.data import masks as rle
from phenomot.data.arrays import Bools, Floats, Floats32, Ints
from phenomot.matching.boxes import iou
from phenomot.matching.jit import kernel
from phenomot.vision.detectors.base import Found
from phenomot.vision.models.card import CELL
from phenomot.vision.models.preprocessing import upsample_window

_CLUSTER_IOU = 0.5  # overlap from which two cells mean the same object
_MERGE_IOU = 0.75  # the same for two cells side by side, on the border of two groups
_MASK_LOGIT = 0.4  # log odds from which a pixel is on an object; training weights such pixels up
_MIN_CLAIM_IOU = 0.25  # overlap below which a cell is no part of an object


def decode_maps(
    score: Floats32,
    sides: Floats32,
    classes: Floats32,
    inside: Floats32 | None,
    size: tuple[int, int],
    names: Sequence[str],
    min_score: float,
    embeddings: Floats32 | None = None,
) -> Found:
    """Return the objects in a frame of `size` (width, height).

    `score` is (h, w), `sides` (4, h, w), `classes` (C, h, w) and `inside` (4h, 4w), as the network
    gives them for the resized frame. Without `inside` there are no masks. An object's vector
    is the mean of (D, h, w) `embeddings` over the cells that vote for it.
    """
    height, width = score.shape
    scale = np.tile(np.divide(size, (width * CELL, height * CELL)), 2)
    cell_boxes = _cell_boxes(sides)
    cells = np.flatnonzero(score > min(min_score, 0.2))
    cells = cells[np.argsort(-score.ravel()[cells], kind="stable")]
    group = np.full(score.size, -1, np.int64)
    group[cells] = _greedy_clusters(cell_boxes[cells])
    group = _merge_clusters(group.reshape(score.shape), cell_boxes)[group[cells]]
    voted = [classes] if embeddings is None else [classes, embeddings]
    ballots = np.vstack([one.reshape(len(one), -1)[:, cells] for one in voted]).T
    boxes, scores, votes = _vote(group, cell_boxes[cells], score.ravel()[cells], ballots)
    keep = np.flatnonzero(scores >= min_score)
    boxes, scores, votes = boxes[keep], scores[keep], votes[keep]
    masks = None
    if inside is None:
        corners = np.clip((boxes * scale).reshape(-1, 2, 2).cumsum(axis=1), 0, size)
        boxes = np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0]])
    else:
        masks, filled = _masks(boxes, cell_boxes, inside, size)
        # A box that its own pixels do not fill is a stray vote between two real objects.
        scores *= np.minimum(_paired_ious(filled, boxes * scale) / 0.8, 1)
        boxes = rle.boxes(masks) if masks else boxes
    keep = np.flatnonzero((scores >= min_score) & (boxes[:, 2:] > 0).all(axis=1))
    chances, vectors = np.split(votes[keep], [len(classes)], axis=1)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return Found(
        boxes[keep],
        scores[keep],
        [names[i] for i in chances.argmax(axis=1)] if names else None,
        None if masks is None else [masks[i] for i in keep],
        None if embeddings is None else vectors.astype(np.float32),
    )


def moment_box(pixels: Bools, corner: tuple[int, int] | Ints) -> Floats:
    """Return the box of two standard deviations around the centroid of a mask at `corner`.

    For an ellipse that is its tight box. Unlike the tight box, it hardly moves for a stalk or a
    leg, so it is far easier to learn.
    """
    moments = cv2.moments(pixels.view(np.uint8), binaryImage=True)
    centre, variance = (
        np.array([moments[x], moments[y]]) / max(moments["m00"], 1)
        for x, y in (("m10", "m01"), ("mu20", "mu02"))
    )
    half = 2 * np.sqrt(np.maximum(variance, 0) + 1 / 12)
    return np.append(corner + centre + 0.5 - half, 2 * half)


def _cell_boxes(sides: Floats32) -> Floats:
    """Return (h * w, 4) the box that each cell predicts: left, top, width, height."""
    left, top, right, bottom = sides
    x, y = ((np.arange(count) + 0.5) * CELL for count in left.shape[::-1])
    boxes = [x - left, y[:, None] - top, np.maximum(left + right, 1), np.maximum(top + bottom, 1)]
    return np.stack(boxes, axis=-1).reshape(-1, 4)


@kernel
def _greedy_clusters(boxes: Floats) -> Ints:
    """Return the group of each cell. Cells come best first, and each new group takes its like."""
    group, count = np.full(len(boxes), -1, np.int64), 0
    for seed in range(len(boxes)):
        if group[seed] < 0:
            for cell in range(seed, len(boxes)):
                if group[cell] < 0 and iou(boxes, seed, boxes, cell) > _CLUSTER_IOU:
                    group[cell] = count
            count += 1
    return group


def _merge_clusters(group: Ints, cell_boxes: Floats) -> Ints:
    """Return, for each group of an (h, w) map, the object that it is part of.

    Across a large object the predicted box drifts, which splits it. At a true border it jumps. So a
    group joins the better neighbour with which it has its longest border without a jump.
    """
    cell = np.arange(group.size).reshape(group.shape)
    first = np.append(cell[:, 1:], cell[1:])
    second = np.append(cell[:, :-1], cell[:-1])
    better, worse = np.sort([group.ravel()[first], group.ravel()[second]], axis=0)
    border = (better >= 0) & (better != worse)
    alike = _paired_ious(cell_boxes[first[border]], cell_boxes[second[border]])
    home = np.arange(group.max() + 1)
    pairs, which = np.unique(worse[border] * len(home) + better[border], return_inverse=True)
    smooth = np.bincount(which, alike - _MERGE_IOU)
    for pair in pairs[np.argsort(smooth)][np.sort(smooth) > 0]:
        home[pair // len(home)] = pair % len(home)
    for i in range(len(home)):
        home[i] = home[home[i]]
    return np.unique(home, return_inverse=True)[1]


def _vote(
    group: Ints, boxes: Floats, scores: Floats32, ballots: Floats32
) -> tuple[Floats, Floats, Floats]:
    """Return each object's box, score and (N, K) `ballots`, as its surest cells see them."""
    weight = scores.astype(np.float64) ** 4
    values = np.column_stack([boxes, scores, ballots])
    means: Floats = np.array([np.bincount(group, weight * v) for v in values.T], np.float64).T
    means /= np.bincount(group, weight)[:, None]
    # Few cells behind a large box are a stray vote.
    support = np.bincount(group, scores) / (0.05 * means[:, 2] * means[:, 3] / CELL**2)
    return np.ascontiguousarray(means[:, :4]), means[:, 4] * np.minimum(support, 1), means[:, 5:]


@kernel
def _claims(boxes: Floats, cell_boxes: Floats, windows: Ints, height: int, width: int) -> Floats32:
    """Return, for the cells of each object's window in turn, its lead over every other object."""
    best = np.full((2, height * width), _MIN_CLAIM_IOU, np.float32)
    leads = np.empty(
        ((windows[:, 2] - windows[:, 0]) * (windows[:, 3] - windows[:, 1])).sum(), np.float32
    )
    for turn in range(2):
        at = 0
        for i in range(len(boxes)):
            for y in range(windows[i, 1], windows[i, 3]):
                for cell in range(y * width + windows[i, 0], y * width + windows[i, 2]):
                    if turn == 0:
                        leads[at] = iou(boxes, i, cell_boxes, cell)
                        best[1, cell] = max(best[1, cell], min(best[0, cell], leads[at]))
                        best[0, cell] = max(best[0, cell], leads[at])
                    else:
                        leads[at] -= best[1 if leads[at] == best[0, cell] else 0, cell]
                    at += 1
    return leads


def _masks(
    boxes: Floats, cell_boxes: Floats, inside: Floats32, size: tuple[int, int]
) -> tuple[list[str], Floats]:
    """Return each object's mask in the frame, and (N, 4) the box of its bulk."""
    grid = np.array(inside.shape[::-1]) // CELL
    reach = 0.7 * boxes[:, 2:].max(axis=1, keepdims=True) + CELL
    corners = np.hstack([boxes[:, :2] - reach, boxes[:, :2] + boxes[:, 2:] + reach + CELL])
    windows = np.clip(corners // CELL, 0, np.tile(grid, 2)).astype(np.int64)
    leads = _claims(boxes, cell_boxes, windows, int(grid[1]), int(grid[0]))
    per_cell = size / grid
    masks, filled, at = [], [], 0
    for left, top, right, bottom in windows:
        lead = leads[at : (at := at + (right - left) * (bottom - top))]
        corner = ((left, top) * per_cell).astype(int)
        shape = np.minimum(np.ceil((right, bottom) * per_cell).astype(int), size) - corner
        pixels = np.zeros((1, 1), np.bool_)
        if len(lead):
            ours = upsample_window(
                lead.reshape(bottom - top, -1), per_cell, corner - (left, top) * per_cell, shape
            )
            pixels = _without_specks(
                (ours > 0) & (upsample_window(inside, per_cell / CELL, corner, shape) > _MASK_LOGIT)
            )
        masks.append(rle.encode(pixels, (int(corner[0]), int(corner[1])), size))
        filled.append(moment_box(pixels, corner))
    return masks, np.reshape(filled, (-1, 4))


def _without_specks(pixels: Bools) -> Bools:
    """Drop specks, which would stretch the box. Real parts of an object stay."""
    count, parts = cv2.connectedComponents(pixels.view(np.uint8))
    if count <= 2:
        return pixels
    areas = np.bincount(parts[pixels])
    return np.asarray(areas >= 0.1 * areas.max())[parts.astype(np.intp)]


@kernel
def _paired_ious(first: Floats, second: Floats) -> Floats:
    overlaps = np.empty(len(first))
    for i in range(len(first)):
        overlaps[i] = iou(first, i, second, i)
    return overlaps
