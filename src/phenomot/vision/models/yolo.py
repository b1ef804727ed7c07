"""Users' own YOLO and RT-DETR models, as ONNX exports from Ultralytics."""

import ast
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from phenomot.data import masks as rle
from phenomot.data.arrays import Bytes, Floats, Floats32, Ints
from phenomot.errors import InputError
from phenomot.vision.detectors.base import Found
from phenomot.vision.models.postprocessing import (
    NMS_IOU,
    PADDING,
    concatenate,
    detect_uncapped,
    nms_across,
    select,
)
from phenomot.vision.models.preprocessing import tiles, upsample_window

# `ast` can fail in threads before Python 3.11.8 (gh-106905).
_PARSING = threading.Lock()
_USUAL_SIDE = 640
# Objects that the whole frame shows smaller than this are partly lost, and worth tiles.
_SMALL_PX = 24
# Raise this when the same model would give other objects, so that caches are renewed.
_DECODING = 2
_REMEDY = "Give a file from phenomot train, or a YOLO detect or segment export, or RT-DETR's."


class OutputLayout(Enum):
    """What an export's first output holds, for C classes, N rows and M mask weights.

    A segmenting model also gives (M, h, w) prototype masks.
    """

    #: (4 + C + M, N): centre and size in pixels, and class scores, before NMS (v8, v11).
    ANCHORS = auto()
    #: (N, 6 + M): corners in pixels, score and class (v10, end-to-end, or `nms=True`).
    CORNERS = auto()
    #: (N, 6): centre and size as fractions, score and class (RT-DETR).
    TOP_QUERIES = auto()
    #: (N, 4 + C): centre and size as fractions, and class scores (earlier exports of RT-DETR).
    QUERIES = auto()


_RT_DETR = (OutputLayout.TOP_QUERIES, OutputLayout.QUERIES)


@dataclass(frozen=True, eq=False)
class YoloDetector:
    """A `FrameDetector` from a YOLO or RT-DETR export.

    Attributes:
        names: The name of each class number, as far as the file says.
        side: (width, height) of the network's input.
        max_det: The most objects that its output has room for; None if that is no limit.
        tile: The longer side, in the frame's pixels, of tiles that are searched besides the whole
            frame; None for none.
    """

    session: Any
    name: str
    digest: str
    names: dict[int, str]
    side: tuple[int, int]
    layout: OutputLayout
    max_det: int | None
    tile: int | None = None
    min_score: float = 0.25

    @classmethod
    def of(cls, session: Any, file: Path, digest: str) -> Self:
        """Check that an ONNX model is such a detector, by its metadata and a trial run."""
        metadata = session.get_modelmeta().custom_metadata_map
        if (task := metadata.get("task", "detect")) not in ("detect", "segment"):
            raise InputError(f"{file}: this YOLO model's task is '{task}'. {_REMEDY}")
        try:
            with _PARSING:
                listed = ast.literal_eval(metadata.get("names", "{}"))
                stated = ast.literal_eval(metadata.get("imgsz", str([_USUAL_SIDE] * 2)))
            numbered = listed.items() if isinstance(listed, dict) else enumerate(listed)
            names = {int(number): str(name) for number, name in numbered}
            shape = zip(session.get_inputs()[0].shape[2:], stated, strict=True)
            height, width = (fixed if isinstance(fixed, int) else free for fixed, free in shape)
            rows, prototypes = _run(session, np.zeros((height, width, 3), np.uint8))
        except Exception as error:  # ONNX Runtime's errors have no common base
            given = ", ".join(str(one.shape) for one in session.get_inputs())
            raise InputError(
                f"{file}: not a detector of RGB images; it takes {given}. {_REMEDY}"
            ) from error
        weights = 0 if prototypes is None else len(prototypes)
        layout = _layout(rows, weights, len(names), (width, height), metadata.get("head", ""))
        if layout is None:
            raise InputError(
                f"{file}: its output {[1, *rows.shape]} is not that of YOLO v8, v10 or v11, or of "
                f"RT-DETR. {_REMEDY}"
            )
        if layout is OutputLayout.ANCHORS and not names:
            names = {number: str(number) for number in range(len(rows) - 4 - weights)}
        family = "RT-DETR" if layout in _RT_DETR else "YOLO"
        # Some exporters' outputs grow with the objects, and are empty for a blank picture.
        max_det = len(rows) if layout is not OutputLayout.ANCHORS and len(rows) else None
        name = f"the {family} model {file.name}"
        return cls(session, name, digest, names, (width, height), layout, max_det)

    @property
    def key(self) -> str:
        """Changes whenever the same frame could give other objects."""
        return f"{self.digest}-{_DECODING}-{self.tile}-{self.min_score}"

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of its classes; empty if the file does not say."""
        return tuple(self.names.values())

    def fitted(self, frames: Sequence[Bytes]) -> Self:
        """Return this detector with the tiles that suit a few frames of one sequence.

        Tiles are used where they bring out many more sure objects, and these are small.
        """
        if not frames:
            return self
        # Also where no tile is tried: a full output is then reported even if all else is cached.
        best, most = self, len(self._sure_sizes(frames))
        longest = max(frames[0].shape[:2])
        tile = longest // 2
        while tile >= 0.9 * max(self.side):
            tiled = replace(self, tile=tile)
            sizes = tiled._sure_sizes(frames)
            shown = max(self.side) / (best.tile or longest)
            if len(sizes) > 1.25 * most + 1 and np.median(sizes) * shown < _SMALL_PX:
                best, most = tiled, len(sizes)
            tile //= 2
        return best

    def __call__(self, pixels: Bytes) -> Found:
        """Return the objects in a (H, W, 3) RGB frame of any size."""
        whole = self._detect(pixels)
        if not self.tile:
            return whole
        objects = concatenate([whole, *self._in_tiles(pixels, self.tile)])
        return select(objects, _nms(objects.boxes, objects.scores, 0.5))

    def _sure_sizes(self, frames: Sequence[Bytes]) -> Floats:
        sure = [objects.boxes[objects.scores > 0.5] for objects in map(self, frames)]
        return np.asarray(np.sqrt(np.vstack(sure)[:, 2:].prod(axis=1)))

    def _in_tiles(self, pixels: Bytes, tile: int) -> list[Found]:
        """Return the objects that lie whole in each tile. Larger ones come from the whole frame."""
        size = pixels.shape[1], pixels.shape[0]
        width, height = (side * tile // max(self.side) for side in self.side)
        parts = []
        for x, y in tiles(size, (width, height), min(width, height) // 5):
            start, stop = np.array([x.start, y.start]), np.array([x.stop, y.stop])
            low, high = np.where(start > 0, start + 2, -1), np.where(stop < size, stop - 2, np.inf)
            part = self._detect(pixels[y.start : y.stop, x.start : x.stop])
            part = _in_frame(part, (x.start, y.start), size)
            first, last = part.boxes[:, :2], part.boxes[:, :2] + part.boxes[:, 2:]
            parts.append(select(part, np.flatnonzero(((first > low) & (last < high)).all(axis=1))))
        return parts

    def _detect(self, pixels: Bytes) -> Found:
        if self.max_det is None:
            return self._detect_once(pixels)[0]
        remedy = "Export it again with a larger max_det, or track a part of the frame."
        return detect_uncapped(self._detect_once, pixels, self.max_det, self.name, remedy)

    def _detect_once(self, pixels: Bytes) -> tuple[Found, int]:
        """Return the objects from one run of the network, and how many rows gave them."""
        size = pixels.shape[1], pixels.shape[0]
        image, gain, margin = _letterbox(pixels, self.side, stretch=self.layout in _RT_DETR)
        rows, prototypes = _run(self.session, image)
        boxes, scores, numbers, weights = self._decode(
            rows, 0 if prototypes is None else len(prototypes)
        )
        corners = np.clip((boxes.reshape(-1, 2, 2).cumsum(axis=1) - margin) / gain, 0, size)
        valid = (corners[:, 1] > corners[:, 0]).all(axis=1)
        masks = None
        if prototypes is not None:
            stride = np.divide(self.side, prototypes.shape[:0:-1])
            masks = [
                _mask(np.tensordot(own, prototypes, 1), gain / stride, margin / stride, box, size)
                for own, box in zip(weights, corners, strict=True)
            ]
            valid &= rle.areas(masks) > 0
        objects = Found(
            np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0]]),
            scores.astype(np.float64),
            [self.names.get(number, str(number)) for number in numbers.tolist()],
            masks or None,
        )
        objects = select(objects, np.flatnonzero(valid))
        if self.layout is not OutputLayout.ANCHORS:
            objects = nms_across(objects, numbers[valid])
        return objects, len(scores)

    def _decode(self, rows: Floats32, weights: int) -> tuple[Floats, Floats32, Ints, Floats32]:
        """Return (N, 4) boxes in the network's pixels, scores, classes and (N, M) mask weights."""
        if self.layout is OutputLayout.ANCHORS:
            rows = rows.T
        end = rows.shape[1] - weights
        if self.layout in (OutputLayout.CORNERS, OutputLayout.TOP_QUERIES):
            rows = rows[rows[:, 4] > self.min_score]
            scores, numbers = rows[:, 4], rows[:, 5].astype(np.int64)
        else:
            rows = rows[rows[:, 4:end].max(axis=1) > self.min_score]
            scores, numbers = rows[:, 4:end].max(axis=1), rows[:, 4:end].argmax(axis=1)
        first, second = rows[:, :2].astype(np.float64), rows[:, 2:4].astype(np.float64)
        if self.layout is OutputLayout.CORNERS:
            boxes = np.hstack([first, second - first])
        else:
            boxes = np.hstack([first - second / 2, second])
        if self.layout in _RT_DETR:
            boxes *= np.tile(self.side, 2)
        keep = np.arange(len(rows))
        if self.layout is OutputLayout.ANCHORS:
            # Across classes, or a fruit that is half ripe would be counted twice.
            keep = _nms(boxes, scores, NMS_IOU)
        return boxes[keep], scores[keep], numbers[keep], rows[keep, end:]


def _layout(
    rows: Floats32, weights: int, classes: int, side: tuple[int, int], head: str
) -> OutputLayout | None:
    """Return the layout of the output for a blank picture; None if it is unknown or unclear."""
    if rows.ndim != 2:
        return None
    count, columns = rows.shape
    anchors = sum((side[0] // stride) * (side[1] // stride) for stride in (8, 16, 32))
    if head == "RTDETRDecoder":
        return None if weights else _query_layout(rows, classes)
    if count - 4 - weights == classes > 0 and columns != 6 + weights:
        return OutputLayout.ANCHORS
    if count > 4 + weights and columns == anchors and not classes:
        return OutputLayout.ANCHORS
    if count == 3 * anchors or columns < 5:  # that many rows is v5 or v7
        return None
    boxes = rows[:, :4]
    if boxes.any() and boxes.min() >= 0 and boxes.max() <= 1:
        # Earlier exports do not name their head. Fractions that could be corners stay unclear.
        not_corners = (boxes[:, 2:] < boxes[:, :2]).any()
        return _query_layout(rows, classes) if not_corners and not weights else None
    return OutputLayout.CORNERS if columns == 6 + weights else None


def _query_layout(rows: Floats32, classes: int) -> OutputLayout | None:
    # With two classes both layouts have six columns, but only class numbers are whole.
    if rows.shape[1] == 6 and (rows[:, 5] % 1 == 0).all():
        return OutputLayout.TOP_QUERIES
    return OutputLayout.QUERIES if rows.shape[1] - 4 == classes > 0 else None


def _run(session: Any, image: Bytes) -> tuple[Floats32, Floats32 | None]:
    """Return the rows for an image of the input's size, and the prototype masks if any."""
    (given,) = session.get_inputs()
    batch = given.shape[0] if isinstance(given.shape[0], int) else 1
    blob = cv2.dnn.blobFromImages([image] * batch, 1 / 255)
    blob = blob.astype(np.float16) if given.type == "tensor(float16)" else blob
    outputs = [np.asarray(o[0], np.float32) for o in session.run(None, {given.name: blob})]
    outputs.sort(key=np.ndim)
    return outputs[0], outputs[1] if len(outputs) == 2 and outputs[1].ndim == 3 else None


def _nms(boxes: Floats, scores: Floats | Floats32, iou: float) -> Ints:
    """Return the boxes, best first, that no better one overlaps by more than `iou`."""
    return np.array(cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), 0, iou), np.int64)


def _letterbox(pixels: Bytes, side: tuple[int, int], stretch: bool) -> tuple[Bytes, Floats, Ints]:
    """Return an image fitted into the middle of the input, and its (x, y) gain and margin.

    With `stretch` it fills the input, as RT-DETR was trained.
    """
    gain = np.divide(side, pixels.shape[1::-1])
    if not stretch:
        gain[:] = gain.min()
    width, height = np.maximum((gain * pixels.shape[1::-1]).round(), 1).astype(int).tolist()
    left, top = (side[0] - width) // 2, (side[1] - height) // 2
    image = np.full((side[1], side[0], 3), PADDING, np.uint8)
    image[top : top + height, left : left + width] = cv2.resize(pixels, (width, height))
    return image, gain, np.array([left, top])


def _mask(
    logits: Floats32, gain: Floats, margin: Floats, corners: Floats, size: tuple[int, int]
) -> str:
    """Return the mask between (2, 2) corners. Pixel p is at `p * gain + margin` in `logits`."""
    first, last = corners.round().astype(np.int64)
    if any(last <= first):
        return rle.encode(np.zeros((1, 1), np.bool_), size=size)
    pixels = upsample_window(logits, 1 / gain, first + margin / gain, last - first) > 0
    return rle.encode(pixels, (first[0], first[1]), size)


def _in_frame(objects: Found, corner: tuple[int, int], size: tuple[int, int]) -> Found:
    """Return the objects of a tile at `corner` as those of the frame of `size`."""
    masks = [
        rle.encode(pixels, (x + corner[0], y + corner[1]), size)
        for pixels, (x, y) in map(rle.decode_crop, objects.masks or ())
    ]
    return replace(objects, boxes=objects.boxes + np.array([*corner, 0, 0]), masks=masks or None)
