"""The early layers of a pretrained MobileNetV3, as an ONNX graph made straight from its weights.

The weights are fetched once, and neither making nor running the graph needs torch.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from phenomot.errors import InputError
from phenomot.formats import atomic
from phenomot.user_cache import cache_folder, temporary_folder
from phenomot.vision.onnx_graph import GraphBuilder

Opened = TypeVar("Opened")
REPOSITORY = "timm/mobilenetv3_small_100.lamb_in1k"
_REVISION = "76b303ec28c466e9df37f4745dfb7aef20ab87ae"
SIDE = 64
#: The length of each of the graph's two outputs, which come joined: early and middle features.
LENGTHS = (24 * 4, 48 * 4)

_FILE = "mobilenetv3-small-v1.onnx"
_DENSE_FILE = "mobilenetv3-small-dense-v1.onnx"
_WEIGHTS = "model.safetensors"
_PATIENCE = 3  # seconds to wait for the hub before working without it
_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
# Each stage's number of blocks, first stride and activation. Later stages tell kinds of things
# apart, and do worse at telling one leaf from the next.
_STAGES = ((1, 2, "Relu"), (2, 2, "Relu"), (3, 2, "HardSwish"), (2, 1, "HardSwish"))
_TAPS = {1: SIDE // 8, 3: SIDE // 16}  # the stages that are read, and the side of their maps


def load(opener: Callable[[bytes], Opened], dense: bool = False) -> Opened | None:
    """Return what `opener` makes of a graph; None if there are no weights.

    Args:
        opener: Raises ValueError for a damaged graph, which is then made again.
        dense: Whether the graph describes every cell of a picture, rather than whole crops.
    """
    for fresh in (False, True):
        if (content := graph(fresh, dense)) is None:
            break
        with suppress(ValueError):
            return opener(content)
    return None


def graph(fresh: bool = False, dense: bool = False) -> bytes | None:
    """Return a graph, making it on first use or if `fresh`; None if there are no weights."""
    path = cache_folder() / (_DENSE_FILE if dense else _FILE)
    if not fresh:
        with suppress(OSError):
            return path.read_bytes()
    if (weights := _fetch()) is None:
        return None
    from safetensors.numpy import load_file

    content = (build_dense if dense else build)(load_file(weights))
    with suppress(InputError):  # a read-only cache costs only the time to make it again
        atomic.write_bytes(path, content)
    return content


@cache
def _fetch() -> str | None:
    import huggingface_hub as hub

    def kept_in(folder: Path | None) -> str | None:
        with suppress(OSError):
            kept = hub.try_to_load_from_cache(REPOSITORY, _WEIGHTS, folder, _REVISION)
            return kept if isinstance(kept, str) else None
        return None

    download = partial(hub.hf_hub_download, REPOSITORY, _WEIGHTS, revision=_REVISION)
    if kept := kept_in(None) or kept_in(temporary_folder()):
        return kept
    try:
        # A download waits and retries for long, so one short question comes first.
        hub.get_hf_file_metadata(
            hub.hf_hub_url(REPOSITORY, _WEIGHTS, revision=_REVISION), timeout=_PATIENCE
        )
        with suppress(OSError):
            return str(download())
        return str(download(cache_dir=temporary_folder()))  # the hub's own cache is read-only
    except Exception:  # the errors of whichever HTTP library the hub uses share no base
        return None


def build(weights: dict[str, NDArray[Any]]) -> bytes:
    """Return a graph from (N, 3, SIDE, SIDE) RGB in 0..1 to (N, sum(LENGTHS)) features."""
    net = _Builder(weights)
    x = net.op("Sub", "crops", net.constant(_MEAN.reshape(3, 1, 1)))
    stages = net.stages(net.op("Div", x, net.constant(_SPREAD.reshape(3, 1, 1))))
    taps = []
    for stage, side in _TAPS.items():
        quarter = [side // 2] * 2
        pooled = net.op("AveragePool", stages[stage], kernel_shape=quarter, strides=quarter)
        taps.append(net.op("Flatten", pooled))
    features = net.op("Concat", *taps, axis=1)
    return net.model({"crops": ["n", 3, SIDE, SIDE]}, {features: ["n", sum(LENGTHS)]})


def build_dense(weights: dict[str, NDArray[Any]]) -> bytes:
    """Return a graph from (N, H, W, 3) standardised RGB to maps at strides 4, 8 and 16.

    The maps are (N, h, w, channels). Each cell depends on its surroundings alone.
    """
    net = _Builder(weights, local=True)
    stages = net.stages(net.op("Transpose", "pixels", perm=[0, 3, 1, 2]))
    maps = [net.op("Transpose", stages[stage], perm=[0, 2, 3, 1]) for stage in (0, 1, 3)]
    return net.model({"pixels": ["n", "h", "w", 3]}, {name: [None] * 4 for name in maps})


class _Builder(GraphBuilder):
    """Adds MobileNetV3's layers to a graph.

    Attributes:
        local: Whether squeeze-and-excitation gates stay as they are for an average picture.
    """

    def __init__(self, weights: dict[str, NDArray[Any]], local: bool = False) -> None:
        super().__init__()
        self.weights = weights
        self.local = local

    def stages(self, x: str) -> list[str]:
        """Add the stem and all stages."""
        x = self.op("HardSwish", self.conv(x, "conv_stem", "bn1", 2))
        ends = []
        for stage, (blocks, stride, activation) in enumerate(_STAGES):
            for block in range(blocks):
                y = self.block(x, f"blocks.{stage}.{block}", 1 if block else stride, activation)
                x = self.op("Add", x, y) if block else y
            ends.append(x)
        return ends

    def conv(self, x: str, name: str, norm: str | None = None, stride: int = 1) -> str:
        """Add a convolution, with the batch norm after it folded in."""
        filters, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias", 0.0)
        if norm:
            gain, offset, mean, variance = (
                self.weights[f"{norm}.{part}"]
                for part in ("weight", "bias", "running_mean", "running_var")
            )
            gain = gain / np.sqrt(variance + 1e-5)
            filters, bias = filters * gain[:, None, None, None], offset - mean * gain
        return self.op(
            "Conv",
            *(x, self.constant(filters), self.constant(np.asarray(bias))),
            strides=[stride] * 2,
            pads=[filters.shape[2] // 2] * 4,
            group=len(filters) if name.endswith("_dw") else 1,
        )

    def block(self, x: str, name: str, stride: int, activation: str) -> str:
        """Add an inverted residual block, without its shortcut."""
        norms = (f"{name}.bn{n}" for n in (1, 2, 3))
        if widens := f"{name}.conv_pwl.weight" in self.weights:
            x = self.op(activation, self.conv(x, f"{name}.conv_pw", next(norms)))
        norm = next(norms)
        x = self.op(activation, self.conv(x, f"{name}.conv_dw", norm, stride))
        if f"{name}.se.conv_reduce.weight" in self.weights:
            mean = self.usual_mean(norm) if self.local else self.op("GlobalAveragePool", x)
            gate = self.conv(mean, f"{name}.se.conv_reduce")
            gate = self.conv(self.op("Relu", gate), f"{name}.se.conv_expand")
            x = self.op("Mul", x, self.op("HardSigmoid", gate, alpha=1 / 6, beta=0.5))
        return self.conv(x, f"{name}.conv_pwl" if widens else f"{name}.conv_pw", next(norms))

    def usual_mean(self, norm: str) -> str:
        """Add the mean of what a batch norm lets through a rectifier, taking it to be normal."""
        draws = np.random.default_rng(0).standard_normal((1000, 1))
        values = self.weights[f"{norm}.bias"] + draws * self.weights[f"{norm}.weight"]
        return self.constant(np.maximum(values, 0).mean(0).reshape(1, -1, 1, 1))
