"""Model files: ONNX for running, with a card, and the weights from which training can go on."""

import base64
import io
import warnings
from pathlib import Path

import onnx
import safetensors.torch
import torch
from torch import Tensor, nn

from phenomot.errors import InputError
from phenomot.formats import atomic
from phenomot.vision.models.card import CARD, WEIGHTS, ModelCard, model_file
from phenomot.vision.models.loading import open_model_file


def export_onnx(
    network: nn.Module, example: Tensor, inputs: dict[str, dict[int, str]], outputs: list[str]
) -> onnx.ModelProto:
    """Return a network as ONNX. `inputs` names its input and the axes that may vary."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but takes a second where its successor takes many.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.cpu().eval(),
            (example,),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=inputs,
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


def save(
    model: onnx.ModelProto, card: ModelCard, path: Path, network: nn.Module | None = None
) -> None:
    """Write a model file, atomically. With `network`, it can be fine-tuned later."""
    metadata = {CARD: card.model_dump_json()}
    if network is not None:
        weights = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
        metadata[WEIGHTS] = base64.b64encode(safetensors.torch.save(weights)).decode()
    onnx.helper.set_model_props(model, metadata)
    atomic.write_bytes(path, model.SerializeToString())


def saved_weights(path: str | Path) -> tuple[ModelCard, dict[str, Tensor]]:
    """Return the card and weights of a detector of `phenomot train`."""
    file = model_file(path)
    metadata = open_model_file(file)[0].get_modelmeta().custom_metadata_map
    if WEIGHTS not in metadata:
        raise InputError(f"{file}: only a detector from phenomot train can be trained further.")
    return ModelCard.parse(metadata[CARD], file), safetensors.torch.load(
        base64.b64decode(metadata[WEIGHTS])
    )
