"""Open a model file, and tell which kind of detector it is."""

import hashlib
from pathlib import Path
from typing import Any

from phenomot.errors import InputError
from phenomot.vision.models.card import CARD, ModelCard, model_file
from phenomot.vision.models.dense import DenseDetector
from phenomot.vision.models.yolo import Yolo
from phenomot.vision.onnx_session import open_session

Model = DenseDetector | Yolo

_REMEDY = "Give a file from phenomot train, or a YOLO model exported with format=onnx."


def load_detector(path: str | Path) -> Model:
    """Open a model of `phenomot train`, or a YOLO export: v8 or v11 detect or segment, or v10.

    Call the result on an RGB frame. Before a sequence, `fitted` adapts it to the frames' size.
    """
    file = model_file(path)
    session, key = open_model_file(file)
    metadata = session.get_modelmeta().custom_metadata_map
    if CARD not in metadata:
        return Yolo.of(session, file, key)
    card = ModelCard.parse(metadata[CARD], file)
    if card.kind != "detector":
        raise InputError(f"{file}: this model tells objects apart, and finds none. {_REMEDY}")
    return DenseDetector(session, card, f"the model {file.name}", key)


def open_model_file(file: Path) -> tuple[Any, str]:
    """Return an ONNX Runtime session, and a hash of the file."""
    try:
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"{file}: cannot be read ({error.strerror}). {_REMEDY}") from error
    try:
        session = open_session(file)
    except ValueError as error:
        what = f"not an ONNX model that can be run ({error})"
        if file.suffix.lower() in (".pt", ".pth", ".ckpt"):
            what = "this is a PyTorch checkpoint, not an ONNX model"
        raise InputError(f"{file}: {what}. {_REMEDY}") from error
    return session, hashlib.sha256(content).hexdigest()
