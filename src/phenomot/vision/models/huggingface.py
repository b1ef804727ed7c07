"""Object detectors and instance segmenters of Hugging Face `transformers`: DETR, Mask2Former, kin.

Only architectures that are part of the installed library are built, so no model brings code.
"""

import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import expit

from phenomot.data import masks as rle
from phenomot.data.arrays import Bytes, Floats, Floats32
from phenomot.errors import InputError, MissingExtraError, first_few
from phenomot.vision.detectors.base import Found
from phenomot.vision.models.postprocessing import detect_uncapped, nms_across, select
from phenomot.vision.models.preprocessing import upsample_window

CONFIG = "config.json"
# The files of a folder on which the objects depend.
_CONTENT = ("*config.json", "model*.safetensors*", "pytorch_model*.bin*")
# The architectures whose queries each give a class and a mask, and the names of those outputs.
_SEGMENTERS = {
    "Mask2FormerForUniversalSegmentation": ("class_queries_logits", "masks_queries_logits"),
    "MaskFormerForInstanceSegmentation": ("class_queries_logits", "masks_queries_logits"),
    "DetrForSegmentation": ("logits", "pred_masks"),
}
# A softmax with a class for "no object" gives far higher scores than a sigmoid per class.
_MIN_SOFTMAX, _MIN_SIGMOID = 0.5, 0.25
# Raise this when the same model would give other objects, so that caches are renewed.
_DECODING = 1
_REMEDY = "Give an object detector, such as DETR or RT-DETR, or a Mask2Former or MaskFormer."


@dataclass(frozen=True)
class Checkpoint:
    """A `transformers` model in a folder or on the hub. Finding one needs no torch.

    Attributes:
        source: The folder, or the name on the hub.
        revision: The commit on the hub; None for a folder.
        config: Its config.json on this machine.
    """

    source: str
    revision: str | None
    config: Path

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        """Return the model that `save_pretrained` wrote into a folder."""
        return cls(str(folder.absolute()), None, folder / CONFIG)

    @classmethod
    def on_hub(cls, name: str) -> Self:
        """Return `owner/model` or `owner/model@revision`; without a network, the copy kept here."""
        import huggingface_hub

        repository, _, revision = name.partition("@")
        try:
            kept = huggingface_hub.hf_hub_download(repository, CONFIG, revision=revision or None)
        except Exception as error:  # the errors of the hub's HTTP library share no base
            raise InputError(
                f"{name}: no such file or folder, and huggingface.co gave no transformers model "
                "of that name. Check the name and the connection; for a private model, log in."
            ) from error
        # The hub's cache keeps each commit's files in a folder of that commit's name.
        return cls(repository, Path(kept).parent.name, Path(kept))

    def digest(self) -> str:
        """Return a text that changes whenever the weights or the preprocessing do."""
        if self.revision:
            return f"{self.source}@{self.revision}"
        digest = hashlib.sha256()
        for file in sorted(file for name in _CONTENT for file in Path(self.source).glob(name)):
            with file.open("rb") as opened:
                digest.update(hashlib.file_digest(opened, "sha256").digest())
        return digest.hexdigest()

    def architecture(self) -> str:
        """Return the name of the model's class, if it is one that finds objects."""
        try:
            config = json.loads(self.config.read_bytes())
            name, own_code = str(config["architectures"][0]), "auto_map" in config
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"{self.source}: its {CONFIG} does not name a transformers model. {_REMEDY}"
            ) from error
        if own_code:
            raise InputError(
                f"{self.source}: this model brings code of its own, which phenomot never runs. "
                "Run it yourself, and give phenomot its detections."
            )
        if name not in _SEGMENTERS and not name.endswith("ForObjectDetection"):
            raise InputError(f"{self.source}: phenomot cannot detect with a {name}. {_REMEDY}")
        return name


@dataclass(frozen=True, eq=False)
class TransformersDetector:
    """A `FrameDetector` from a `transformers` model, which gives masks if the model does."""

    model: Any
    processor: Any
    name: str
    key: str
    # torch spreads one frame over all cores, and several frames at once would only add memory.
    _running: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def load(cls, checkpoint: Checkpoint) -> Self:
        """Build a model on the best device. Weights from the hub are downloaded once."""
        architecture = checkpoint.architecture()
        if not all(map(find_spec, ("torch", "torchvision", "timm", "transformers"))):
            raise MissingExtraError(f"The model {checkpoint.source}", "transformers")
        import transformers

        from phenomot.vision.models.torch_device import choose_device

        library: Any = transformers
        library.logging.set_verbosity_error()
        where = {"revision": checkpoint.revision, "trust_remote_code": False}
        # The library's automatic choice leaves out detectors that need a text prompt.
        builder = architecture if architecture in _SEGMENTERS else "AutoModelForObjectDetection"
        try:
            model, report = getattr(library, builder).from_pretrained(
                checkpoint.source,
                # Left open, a configuration could name an attention kernel on the hub.
                attn_implementation="eager",
                weights_only=True,
                output_loading_info=True,
                **where,
            )
            processor = library.AutoImageProcessor.from_pretrained(checkpoint.source, **where)
        except Exception as error:  # each file format and architecture has errors of its own
            reason = str(error).strip().partition("\n")[0].partition(". ")[0][:200]
            raise InputError(
                f"{checkpoint.source}: could not be loaded ({reason}). It needs the files that "
                "save_pretrained writes, of both the model and its image processor."
            ) from error
        # The library fills in random weights for these, which would find random objects.
        if missing := sorted(k for k in report["missing_keys"] if "num_batches_tracked" not in k):
            raise InputError(
                f"{checkpoint.source}: lacks the weights {first_few(missing, 2)}. Give a model "
                "that was trained to find objects."
            )
        shown = checkpoint.source if checkpoint.revision else Path(checkpoint.source).name
        key = f"{checkpoint.digest()}-{_DECODING}"
        return cls(model.float().to(choose_device()).eval(), processor, f"the model {shown}", key)

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of its classes."""
        names = (str(name) for _, name in sorted(self.model.config.id2label.items()))
        return tuple(name for name in dict.fromkeys(names) if name != "N/A")

    def fitted(self, frames: Sequence[Bytes]) -> Self:
        """Return this detector, whose own processor sizes the frames."""
        if frames:
            self(frames[len(frames) // 2])  # reports a full output even if all else is cached
        return self

    def __call__(self, pixels: Bytes) -> Found:
        """Return the objects in a (H, W, 3) RGB frame of any size."""
        remedy = "Train it with more queries, or track a part of the frame."
        return detect_uncapped(self._detect_once, pixels, self._queries, self.name, remedy)

    @property
    def _queries(self) -> int:
        config = self.model.config
        for holder in (config, getattr(config, "decoder_config", None)):
            for name in ("num_queries", "num_detection_tokens"):
                if count := getattr(holder, name, None):
                    return int(count)
        return 100  # as in DETR

    def _detect_once(self, pixels: Bytes) -> tuple[Found, int]:
        """Return the objects from one run of the network, and how many queries gave them."""
        import torch

        size = pixels.shape[1], pixels.shape[0]
        with self._running, torch.inference_mode():
            inputs = self.processor(
                images=pixels.copy(), input_data_format="channels_last", return_tensors="pt"
            )
            # Without these, a Mask2Former that was trained with no auxiliary loss fails.
            outputs = self.model(**inputs.to(self.model.device), output_hidden_states=True)
        # Outputs span the padded input, which reaches beyond the frame's right and bottom.
        extent = np.array(size, np.float64)
        if "pixel_mask" in inputs:
            shown = inputs["pixel_mask"][0].cpu().numpy() > 0
            extent /= shown.any(axis=0).mean(), shown.any(axis=1).mean()
        if names := _SEGMENTERS.get(type(self.model).__name__):
            objects = self._masks(outputs[names[0]][0], outputs[names[1]][0], extent, size)
        else:
            objects = self._boxes(outputs, extent, size)
        visible = select(objects, np.flatnonzero((objects.boxes[:, 2:] > 0).all(axis=1)))
        return nms_across(visible, visible.classes or ()), len(objects)

    def _boxes(self, outputs: Any, extent: Floats, size: tuple[int, int]) -> Found:
        softmax = outputs.logits.shape[-1] > self.model.config.num_labels
        threshold = _MIN_SOFTMAX if softmax else _MIN_SIGMOID
        # Several processors keep only the best 100 unless told otherwise.
        decode = self.processor.post_process_object_detection
        more = {"top_k": self._queries} if "top_k" in signature(decode).parameters else {}
        (result,) = decode(outputs, threshold=threshold, **more)
        fractions = result["boxes"].cpu().numpy().reshape(-1, 2, 2)
        corners = np.clip(fractions * extent, 0, size)
        return Found(
            np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0]]),
            np.asarray(result["scores"].cpu(), np.float64),
            self._names(result["labels"]),
        )

    def _masks(
        self, class_logits: Any, mask_logits: Any, extent: Floats, size: tuple[int, int]
    ) -> Found:
        """Decode as Mask2Former does: a score is the class's chance times the mask's mean.

        The library's own decoding goes through 384 x 384 pixels, which loses small leaves.
        """
        chances, numbers = class_logits.softmax(-1)[:, :-1].max(-1)
        sure = chances > _MIN_SOFTMAX
        logits = mask_logits[sure].cpu().numpy()
        masks = [_mask(own, extent, size) for own in logits]
        inside = logits > 0
        quality = (expit(logits) * inside).sum((1, 2)) / np.maximum(inside.sum((1, 2)), 1)
        return Found(
            rle.boxes(masks) if masks else np.zeros((0, 4)),
            np.asarray(chances[sure].cpu(), np.float64) * quality,
            self._names(numbers[sure]),
            masks or None,
        )

    def _names(self, numbers: Any) -> list[str]:
        return [str(self.model.config.id2label.get(n, n)) for n in numbers.tolist()]


def _mask(logits: Floats32, extent: Floats, size: tuple[int, int]) -> str:
    """Return the mask in a frame of `size`, from (h, w) logits that span `extent` pixels."""
    factor = extent / logits.shape[::-1]
    cells = np.argwhere(logits > 0)[:, ::-1]
    if len(cells):
        first = np.maximum((cells.min(axis=0) - 1) * factor, 0).astype(np.int64)
        last = np.minimum(np.ceil((cells.max(axis=0) + 2) * factor), size).astype(np.int64)
        if all(last > first):
            pixels = upsample_window(logits, factor, first, last - first) > 0
            return rle.encode(pixels, (first[0], first[1]), size)
    return rle.encode(np.zeros((1, 1), np.bool_), size=size)
