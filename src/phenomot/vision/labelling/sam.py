"""Boxes to masks, with SAM 2.1 tiny (Ravi et al., 2024)."""

from collections.abc import Hashable
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from phenomot.data import masks as rle
from phenomot.data.arrays import Bytes, Floats, Floats32
from phenomot.errors import InputError, MissingExtraError
from phenomot.vision.models.preprocessing import upsample_window

MODEL = "facebook/sam2.1-hiera-tiny"
_REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
_SIDE = 1024  # of the square into which the model wants a frame stretched


class Outliner:
    """Outlines the object in a box. One thread at a time may use it."""

    def __init__(self) -> None:
        self._key: Hashable = None
        self._encoding: Any = None

    @staticmethod
    def available() -> bool:
        """Return whether the packages that it needs are installed."""
        return all(find_spec(name) for name in ("torch", "transformers"))

    def outline(self, pixels: Bytes, boxes: ArrayLike, key: Hashable = None) -> list[str]:
        """Return a mask for each of (N, 4) boxes (left, top, width, height) in an RGB frame.

        Encoding a frame takes seconds, so the last encoding is kept under `key`, if one is given.
        """
        size = pixels.shape[1], pixels.shape[0]
        corners = np.asarray(boxes, np.float64).reshape(-1, 2, 2).cumsum(axis=1).clip(0, size)
        if not (corners[:, 1] > corners[:, 0]).all():
            raise InputError("A box is empty or lies outside the frame. Draw it around the object.")
        if len(corners) and (key is None or key != self._key):
            self._encoding, self._key = self._encode(pixels), key
        return [_mask(self._logits(box * _SIDE / size), box, size) for box in corners]

    @cached_property
    def _model(self) -> Any:
        if not self.available():
            raise MissingExtraError("Turning boxes into masks", "label")
        import transformers

        from phenomot.vision.models.torch_device import choose_device

        # The checkpoint also holds the parts for video, about which loading would warn.
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        try:
            model: Any = transformers.Sam2Model.from_pretrained(MODEL, revision=_REVISION)
        except OSError as error:
            raise InputError(
                f"{MODEL} could not be loaded. Its first use downloads it from huggingface.co: "
                "check the connection."
            ) from error
        return model.to(choose_device()).eval().requires_grad_(False)

    def _encode(self, pixels: Bytes) -> Any:
        model = self._model
        import torch

        square = cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        values = (square / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        batch = torch.tensor(values, dtype=torch.float32).permute(2, 0, 1)[None]
        return model.get_image_embeddings(batch.to(model.device))

    def _logits(self, corners: Floats) -> Floats32:
        import torch

        prompt = torch.tensor(corners.reshape(1, 1, 4), dtype=torch.float32)
        answer = self._model(
            image_embeddings=self._encoding,
            input_boxes=prompt.to(self._model.device),
            multimask_output=False,
        )
        return np.asarray(answer.pred_masks[0, 0, 0].cpu(), np.float32)


def _mask(logits: Floats32, corners: Floats, size: tuple[int, int]) -> str:
    """Return the part of a mask that lies in its box; the whole box if that is nothing."""
    first, last = np.floor(corners[0]).astype(np.int64), np.ceil(corners[1]).astype(np.int64)
    pixels = upsample_window(logits, np.divide(size, logits.shape[::-1]), first, last - first) > 0
    return rle.encode(pixels if pixels.any() else ~pixels, (first[0], first[1]), size)
