"""Open what `--model` names, and tell which kind of detector it is."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

from phenomot.errors import InputError
from phenomot.vision.models.card import CARD, ModelCard, model_file
from phenomot.vision.models.dense import DenseDetector
from phenomot.vision.models.huggingface import CONFIG, Checkpoint, TransformersDetector
from phenomot.vision.models.yolo import YoloDetector
from phenomot.vision.onnx_session import open_session

Model = DenseDetector | YoloDetector | TransformersDetector

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?", re.ASCII)
_TORCH_SUFFIXES = (".pt", ".pth", ".ckpt")
_FILE_SUFFIXES = (".onnx", ".safetensors", ".bin", ".json", ".npz", *_TORCH_SUFFIXES)
_REMEDY = (
    "Give a file from phenomot train, a YOLO or RT-DETR model exported with format=onnx, or the "
    "folder or hub name of a transformers model."
)


def load_detector(name_or_path: str | os.PathLike[str]) -> Model:
    """Open a model of `phenomot train`, an Ultralytics ONNX export, or a `transformers` model.

    The last is a folder, or `owner/model` on the Hugging Face hub, with `@revision` if wanted.
    Call the result on an RGB frame. Before a sequence, `fitted` adapts it to the frames.
    """
    if checkpoint := _checkpoint(name_or_path):
        return TransformersDetector.load(checkpoint)
    file = model_file(name_or_path)
    session, digest = open_model_file(file)
    metadata = session.get_modelmeta().custom_metadata_map
    if CARD not in metadata:
        return YoloDetector.of(session, file, digest)
    card = ModelCard.parse(metadata[CARD], file)
    if card.kind != "detector":
        raise InputError(f"{file}: this model tells objects apart, and finds none. {_REMEDY}")
    return DenseDetector(session, card, f"the model {file.name}", digest)


def model_digest(name_or_path: str | os.PathLike[str]) -> str:
    """Return a text that changes whenever a model does, without loading it.

    That is a hash of its files, or its name and present commit on the hub.
    """
    if checkpoint := _checkpoint(name_or_path):
        return checkpoint.digest()
    return _file_digest(model_file(name_or_path))


def is_hub_name(name_or_path: str | os.PathLike[str], folder: Path = Path()) -> bool:
    """Return whether a model is named as on the hub, rather than by a path from `folder`.

    A mistyped path is not sent to the hub if it starts with ./ or with a folder that exists, or
    ends as a model's file does.
    """
    text = name_or_path if isinstance(name_or_path, str) else Path(name_or_path).as_posix()
    return (
        _HUB_NAME.fullmatch(text) is not None
        and not text.lower().endswith(_FILE_SUFFIXES)
        and not (folder / text.partition("/")[0]).exists()
    )


def _checkpoint(name_or_path: str | os.PathLike[str]) -> Checkpoint | None:
    path = Path(name_or_path)
    if is_hub_name(name_or_path):
        return Checkpoint.on_hub(path.as_posix())
    if (path / CONFIG).is_file() and not model_file(path).exists():
        return Checkpoint.in_folder(path)
    return None


def _file_digest(file: Path) -> str:
    try:
        with file.open("rb") as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{file}: cannot be read ({error.strerror}). {_REMEDY}") from error


def open_model_file(file: Path) -> tuple[Any, str]:
    """Return an ONNX Runtime session, and a hash of the file."""
    digest = _file_digest(file)
    try:
        session = open_session(file)
    except ValueError as error:
        what = f"not an ONNX model that can be run ({error})"
        if file.suffix.lower() in _TORCH_SUFFIXES:
            what = "this is a PyTorch checkpoint, not an ONNX model"
        raise InputError(f"{file}: {what}. {_REMEDY}") from error
    return session, digest
