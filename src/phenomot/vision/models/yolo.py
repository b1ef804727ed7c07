"""Users' own YOLO models, as ONNX exports.

Three layouts are known. With C classes, A anchors and, for segmenting models, M mask weights:
(1, 4 + C + M, A) centre, size and class scores, before suppression (v8, v11); and
(1, A, 6 + M) corners, score and class, after it (v10 and other end-to-end exports). A segmenting
model also gives (1, M, h, w) prototype masks.
"""

import ast
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from phenomot.data import masks as rle
from phenomot.data.arrays import Bytes, Floats, Floats32, Ints
from phenomot.errors import InputError
from phenomot.vision.detectors.base import Found
from phenomot.vision.models.preprocessing import tiles, upsample_window

# `ast` can fail in threads before Python 3.11.8 (gh-106905).
_PARSING = threading.Lock()
# What these models are trained and validated with.
_SAME_OBJECT, _PADDING, _USUAL_SIDE = 0.7, 114, 640
# Objects that the whole frame shows smaller than this are partly lost, and worth tiles.
_SMALL_PX = 24


class _Object(NamedTuple):
    box: Floats  # left, top, width, height in the frame's pixels
    score: float
    kind: int
    mask: str | None


@dataclass(frozen=True, eq=False)
class Yolo:
    """A `Detector` from a YOLO export.

    Attributes:
        side: (width, height) of the network's input.
        final: Whether the network suppresses duplicates itself.
        tile: The longer side, in the frame's pixels, of tiles that are searched besides the whole
            frame; None for none.
    """

    session: Any
    name: str
    digest: str
    classes: dict[int, str]
    side: tuple[int, int]
    final: bool
    tile: int | None = None
    min_score: float = 0.25

    @classmethod
    def of(cls, session: Any, file: Path, digest: str) -> Self:
        """Check that an ONNX model is a YOLO detector, by its metadata and a trial run."""
        metadata = session.get_modelmeta().custom_metadata_map
        remedy = "Give a file from phenomot train, or a YOLO detect or segment export."
        if (task := metadata.get("task", "detect")) not in ("detect", "segment"):
            raise InputError(f"{file}: this YOLO model's task is '{task}'. {remedy}")
        try:
            with _PARSING:
                names = ast.literal_eval(metadata.get("names", "{}"))
                stated = ast.literal_eval(metadata.get("imgsz", str([_USUAL_SIDE] * 2)))
            classes = dict(names if isinstance(names, dict) else enumerate(names))
            shape = zip(session.get_inputs()[0].shape[2:], stated, strict=True)
            height, width = (fixed if isinstance(fixed, int) else free for fixed, free in shape)
            model = cls(
                session, f"the YOLO model {file.name}", digest, classes, (width, height), False
            )
            rows, prototypes = model._run(np.zeros((height, width, 3), np.uint8))
        except Exception as error:  # ONNX Runtime's errors have no common base
            given = ", ".join(str(one.shape) for one in session.get_inputs())
            raise InputError(
                f"{file}: not a detector of RGB images; it takes {given}. {remedy}"
            ) from error
        extra = 0 if prototypes is None else len(prototypes)
        if rows.ndim == 2:
            anchors = sum((width // step) * (height // step) for step in (8, 16, 32))
            scores = len(rows) - 4 - extra
            if scores == len(classes) > 0 and rows.shape[1] != 6 + extra:
                return model
            if scores > 0 and rows.shape[1] == anchors and not classes:
                return model
            if rows.shape[1] == 6 + extra and len(rows) != 3 * anchors:  # that many is v5 or v7
                return replace(model, final=True)
        raise InputError(
            f"{file}: its output {[1, *rows.shape]} is not that of YOLO v8, v10 or v11. {remedy}"
        )

    @property
    def key(self) -> str:
        """Changes whenever the same frame could give other objects."""
        return f"{self.digest}-{self.tile}-{self.min_score}"

    def fitted(self, frames: Sequence[Bytes]) -> Self:
        """Return this detector with the tiles that suit a few frames of one sequence.

        Tiles are used where they bring out many more sure objects, and these are small.
        """
        best, most = self, None
        longest = max(frames[0].shape[:2]) if frames else 0
        tile = longest // 2
        while tile >= 0.9 * max(self.side):
            most = len(self._sure_sizes(frames)) if most is None else most
            tiled = replace(self, tile=tile)
            sizes = tiled._sure_sizes(frames)
            shown = max(self.side) / (best.tile or longest)
            if len(sizes) > 1.25 * most + 1 and np.median(sizes) * shown < _SMALL_PX:
                best, most = tiled, len(sizes)
            tile //= 2
        return best

    def __call__(self, pixels: Bytes) -> Found:
        """Return the objects in a (H, W, 3) RGB frame of any size."""
        size = pixels.shape[1], pixels.shape[0]
        objects = self._objects(pixels, (0, 0), size)
        if self.tile:
            objects = self._with_tiles(objects, pixels, self.tile)
        masks = [one.mask for one in objects if one.mask]
        return Found(
            np.reshape([one.box for one in objects], (-1, 4)),
            np.array([one.score for one in objects]),
            [str(self.classes.get(one.kind, one.kind)) for one in objects],
            masks or None,
        )

    def _sure_sizes(self, frames: Sequence[Bytes]) -> Floats:
        found = [self(frame) for frame in frames]
        return np.concatenate([np.sqrt(f.boxes[f.scores > 0.5, 2:].prod(axis=1)) for f in found])

    def _with_tiles(self, objects: list[_Object], pixels: Bytes, tile: int) -> list[_Object]:
        """Add the objects that lie whole in a tile. Larger ones come from the whole frame."""
        size = pixels.shape[1], pixels.shape[0]
        width, height = (side * tile // max(self.side) for side in self.side)
        for x, y in tiles(size, (width, height), min(width, height) // 5):
            start, stop = np.array([x.start, y.start]), np.array([x.stop, y.stop])
            low, high = np.where(start > 0, start + 2, -1), np.where(stop < size, stop - 2, np.inf)
            part = self._objects(
                pixels[y.start : y.stop, x.start : x.stop], (x.start, y.start), size
            )
            objects += [
                o for o in part if all(o.box[:2] > low) and all(o.box[:2] + o.box[2:] < high)
            ]
        boxes, scores = [one.box for one in objects], [one.score for one in objects]
        return [objects[i] for i in _suppressed(np.array(boxes), np.array(scores), 0.5)]

    def _objects(
        self, pixels: Bytes, corner: tuple[int, int], size: tuple[int, int]
    ) -> list[_Object]:
        """Return the objects in a part of a frame of `size`, whose top-left is at `corner`."""
        image, gain, margin = _letterbox(pixels, self.side)
        rows, prototypes = self._run(image)
        corners, scores, kinds, weights = self._rows(
            rows, 0 if prototypes is None else len(prototypes)
        )
        corners = np.clip((corners.reshape(-1, 2, 2) - margin) / gain, 0, pixels.shape[1::-1])
        objects = []
        for (start, stop), score, kind, weight in zip(corners, scores, kinds, weights, strict=True):
            mask = None
            if prototypes is not None:
                logits = np.tensordot(weight, prototypes, 1)
                per_pixel = np.divide(logits.shape[::-1], self.side)
                mask = _mask(
                    logits, per_pixel * gain, per_pixel * margin, start, stop, corner, size
                )
            if all(stop > start) and (prototypes is None or mask):
                objects.append(
                    _Object(np.append(start + corner, stop - start), float(score), int(kind), mask)
                )
        return objects

    def _run(self, image: Bytes) -> tuple[Floats32, Floats32 | None]:
        (given,) = self.session.get_inputs()
        batch = given.shape[0] if isinstance(given.shape[0], int) else 1
        blob = cv2.dnn.blobFromImages([image] * batch, 1 / 255)
        blob = blob.astype(np.float16) if given.type == "tensor(float16)" else blob
        outputs = [np.asarray(o[0], np.float32) for o in self.session.run(None, {given.name: blob})]
        outputs.sort(key=np.ndim)
        return outputs[0], outputs[1] if len(outputs) == 2 and outputs[1].ndim == 3 else None

    def _rows(self, rows: Floats32, extra: int) -> tuple[Floats, Floats32, Ints, Floats32]:
        """Return (N, 4) corners in the network's pixels, scores, classes and mask weights."""
        if self.final:
            rows = rows[rows[:, 4] > self.min_score]
            corners, scores, kinds, weights = rows[:, :4], rows[:, 4], rows[:, 5], rows[:, 6:]
            boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        else:
            each = slice(4, len(rows) - extra)
            rows = rows.T[rows[each].max(axis=0) > self.min_score]
            scores, kinds, weights = (
                rows[:, each].max(axis=1),
                rows[:, each].argmax(axis=1),
                rows[:, each.stop :],
            )
            boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]])
        # Across classes, or a fruit that is half ripe would be counted twice.
        keep = _suppressed(boxes, scores, 0.95 if self.final else _SAME_OBJECT)
        both = np.asarray(boxes[keep], np.float64).reshape(-1, 2, 2).cumsum(axis=1)
        return both, scores[keep], kinds[keep].astype(np.int64), weights[keep]


def _suppressed(boxes: Floats | Floats32, scores: Floats | Floats32, overlap: float) -> Ints:
    """Return the boxes, best first, that no better one overlaps by more than `overlap`."""
    return np.array(cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), 0, overlap), np.int64)


def _letterbox(pixels: Bytes, side: tuple[int, int]) -> tuple[Bytes, float, Ints]:
    """Return an image fitted into the middle of the input, its gain, and its (x, y) margin."""
    gain = min(side[0] / pixels.shape[1], side[1] / pixels.shape[0])
    width, height = (max(round(length * gain), 1) for length in pixels.shape[1::-1])
    left, top = (side[0] - width) // 2, (side[1] - height) // 2
    image = np.full((side[1], side[0], 3), _PADDING, np.uint8)
    image[top : top + height, left : left + width] = cv2.resize(pixels, (width, height))
    return image, gain, np.array([left, top])


def _mask(
    logits: Floats32,
    gain: Floats,
    margin: Floats,
    start: Floats,
    stop: Floats,
    corner: tuple[int, int],
    size: tuple[int, int],
) -> str | None:
    """Return the mask in a box, None if empty. Pixel p is at `p * gain + margin` in `logits`."""
    first, last = start.round().astype(np.int64), stop.round().astype(np.int64)
    if any(last <= first):
        return None
    pixels = upsample_window(logits, 1 / gain, first + margin / gain, last - first) > 0
    return (
        rle.encode(pixels, (first[0] + corner[0], first[1] + corner[1]), size)
        if pixels.any()
        else None
    )
