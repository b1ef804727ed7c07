"""Targets for each cell of a crop, and the loss: GIoU, IoU-aware score, class and mask."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from phenomot.data.arrays import Floats, Ints
from phenomot.vision.models.box_voting import moment_box
from phenomot.vision.models.card import CELL
from phenomot.vision.training.augmentation import TrainingCrop
from phenomot.vision.training.network import OutputMaps
from phenomot.vision.training.samples import InstanceMap

# An object of this many cells has weight 1. Smaller ones count more, or new leaves are lost.
_USUAL_CELLS = 40
# Of a person's labels, and of a model's: what that has missed must not be learned as background.
_BACKGROUND = 0.5, 0.02


class TargetBatch(NamedTuple):
    """B crops of S pixels, or s cells, and their targets."""

    images: Tensor  # (B, S, S, 3) bytes
    cover: Tensor  # (B, s, s) how much of the cell its object fills
    weight: Tensor  # (B, s, s) of the cell's object; 0 where it has none
    sides: Tensor  # (B, 4, s, s) as in `OutputMaps`
    classes: Tensor  # (B, s, s) -1 where there is none
    inside: Tensor  # (B, S, S) whether the pixel is on an object
    outlined: Tensor  # (B,) whether the crop has masks
    background: Tensor  # (B, 1, 1) the weight of cells that have no object
    identities: Tensor  # (B, s, s) of the cell's object; -1 where there is none, or it is unknown

    @classmethod
    def of(cls, crops: Sequence[TrainingCrop], device: torch.device) -> "TargetBatch":
        """Work out the targets of crops."""
        parts = zip(*map(_targets, crops), strict=True)
        return cls(*(torch.from_numpy(np.stack(part)).to(device) for part in parts))


def detection_loss(maps: OutputMaps, batch: TargetBatch) -> Tensor:
    """Return the loss of scores, boxes, classes and outlines, per weighted cell of an object."""
    pull = batch.weight * (0.1 + 0.9 * batch.cover)
    overlap, slack = _giou_terms(maps.sides, batch.sides)
    loss = 2 * (pull * (1 - overlap + slack)).sum()
    # The score learns how good the cell's box is, which is what ranks the objects.
    weight = torch.where(batch.weight > 0, batch.weight.clamp(min=0.2), batch.background)
    loss += _bce(maps.score, overlap.detach() * batch.cover, weight)
    if maps.classes.shape[1] > 1:
        wrong = functional.cross_entropy(
            maps.classes, batch.classes, reduction="none", ignore_index=-1
        )
        loss += (pull * wrong).sum()
    weight = torch.where(batch.weight > 0, batch.weight.clamp(min=0.5), batch.background)
    weight = weight * batch.outlined[:, None, None]
    weight = weight.repeat_interleave(CELL, 1).repeat_interleave(CELL, 2)
    loss += 3 * _bce(maps.inside, batch.inside.float(), weight) / CELL**2
    return loss / pull.sum().clamp(min=_USUAL_CELLS)


def _bce(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum")


def _giou_terms(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Return the IoU of two maps of sides, and the share of their hull that neither fills."""

    def area(sides: Tensor) -> Tensor:
        return (sides[:, 0] + sides[:, 2]).relu() * (sides[:, 1] + sides[:, 3]).relu()

    shared, hull = area(torch.minimum(first, second)), area(torch.maximum(first, second)) + 1e-3
    union = area(first) + area(second) - shared + 1e-3
    return shared / union, 1 - union / hull


def _targets(crop: TrainingCrop) -> tuple[NDArray[np.generic], ...]:
    size = len(crop.image)
    centres = np.arange(CELL / 2, size, CELL)
    if crop.instances is None:
        boxes = np.clip(crop.boxes, 0, size)
        owner, cover = _cells_of_boxes(boxes, crop.boxes, centres)
    else:
        boxes = _boxes_of(crop.instances, len(crop.classes))
        owner, cover = _cells_of_masks(crop.instances)
    cells = np.bincount(owner.ravel(), cover.ravel(), len(boxes) + 1)
    weights = np.clip((_USUAL_CELLS / (cells + 1)) ** 0.85, 0.08, 6)
    weights[0] = 0
    left, top, right, bottom = np.vstack([np.zeros(4), boxes]).T[:, owner]
    x, y = centres, centres[:, None]
    identities = np.full(len(boxes) + 1, -1)
    identities[1 : len(crop.identities) + 1] = crop.identities
    return (
        crop.image,
        cover.astype(np.float32),
        weights[owner].astype(np.float32),
        np.array([x - left, y - top, right - x, bottom - y], np.float32) * (owner > 0),
        np.append(-1, crop.classes)[owner],
        np.zeros((size, size), np.bool_) if crop.instances is None else crop.instances > 0,
        np.array(crop.instances is not None),
        np.full((1, 1), _BACKGROUND[crop.weak], np.float32),
        identities[owner],
    )


def _boxes_of(instances: InstanceMap, count: int) -> Floats:
    boxes = np.zeros((count, 4))
    for i, span in enumerate(ndimage.find_objects(instances)):
        if span is not None:
            left, top, width, height = moment_box(
                instances[span] == i + 1, (span[1].start, span[0].start)
            )
            boxes[i] = left, top, left + width, top + height
    return boxes


def _cells_of_masks(instances: InstanceMap) -> tuple[Ints, Floats]:
    """Give each cell the object that fills most of it; a cell beside an object gets that one."""
    cells = len(instances) // CELL
    pixels = (
        instances.reshape(cells, CELL, cells, CELL).transpose(1, 3, 0, 2).reshape(-1, cells, cells)
    )
    votes = (pixels[:, None] == pixels).sum(axis=0, dtype=np.uint8) * (pixels > 0)
    owner = np.take_along_axis(pixels, votes.argmax(axis=0)[None], 0)[0]
    beside = cv2.dilate(owner, np.ones((3, 3), np.uint8))
    return np.where(owner > 0, owner, beside).astype(np.int64), votes.max(axis=0) / CELL**2


def _cells_of_boxes(shown: Floats, whole: Floats, centres: Floats) -> tuple[Ints, Floats]:
    """Give the cells near the middle of each box to it, since its corners may be background."""
    sizes = shown[:, 2:] - shown[:, :2]
    seen = np.flatnonzero(sizes.prod(axis=1) > 0.25 * (whole[:, 2:] - whole[:, :2]).prod(axis=1))
    if not len(seen):
        return np.zeros((len(centres),) * 2, np.int64), np.zeros((len(centres),) * 2)
    middles, radii = shown[seen, :2] + sizes[seen] / 2, np.maximum(sizes[seen] / 2, 1.5 * CELL)
    across = ((centres - middles[..., None]) / radii[..., None]) ** 2
    distance = np.sqrt(across[:, 0, None, :] + across[:, 1, :, None])
    nearest = distance.min(axis=0)
    owner = np.where(nearest < 0.9, seen[distance.argmin(axis=0)] + 1, 0)
    return owner, np.clip((0.8 - nearest) / 0.4, 0, 1)
