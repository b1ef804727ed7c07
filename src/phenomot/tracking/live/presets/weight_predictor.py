"""The weight predictor of Zhou and Zhang, an MLP: five features of a pair in, four weights out."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from phenomot.data.arrays import Floats, Floats32
from phenomot.data.versions import check_version
from phenomot.errors import InputError
from phenomot.formats.atomic import write_text

FORMAT_VERSION = 1
LARGEST_WEIGHT = 2.0
#: Two layers of Linear, LayerNorm and ReLU, and a last Linear: 2,788 numbers.
SHAPES: dict[str, tuple[int, ...]] = {
    "weights1": (5, 64), "bias1": (64,), "gain1": (64,), "shift1": (64,),
    "weights2": (64, 32), "bias2": (32,), "gain2": (32,), "shift2": (32,),
    "weights3": (32, 4), "bias3": (4,),
}  # fmt: skip
#: Trained on the project's simulated rosettes, by `python -m benchmarks methods predictor`.
BUILT_IN = Path(__file__).with_name("weight_predictor.json")

#: What a hidden layer was given, what it normalised that to, and by what it multiplied to do so.
Trace = tuple[Floats32, Floats32, Floats32]


@dataclass(frozen=True, eq=False)
class Predictor:
    """A small network, whose `arrays` have the names and sizes in SHAPES."""

    arrays: dict[str, Floats32]

    def __call__(self, features: Floats) -> Floats:
        """Return (E, 4) weights for (E, 5) features."""
        return self.forward(features)[0].astype(np.float64)

    def forward(self, features: Floats) -> tuple[Floats32, Floats32, list[Trace]]:
        """Return the weights, with the last hidden values and the traces that training needs."""
        arrays, values, traces = self.arrays, features.astype(np.float32), []
        for layer in "12":
            # Centring the weights centres the outputs, at a fraction of the cost.
            weights, bias = arrays[f"weights{layer}"], arrays[f"bias{layer}"]
            normal = values @ (weights - weights.mean(axis=1, keepdims=True))
            normal += bias - bias.mean()
            scale = 1 / np.sqrt(np.einsum("ek,ek->e", normal, normal) / len(bias) + 1e-5)[:, None]
            normal *= scale
            traces.append((values, normal, scale))
            values = normal * arrays[f"gain{layer}"]
            values += arrays[f"shift{layer}"]
            np.maximum(values, 0, out=values)
        logits = values @ arrays["weights3"] + arrays["bias3"]
        return (LARGEST_WEIGHT / 2) * (1 + np.tanh(logits / 2)), values, traces

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for the `predictor` parameter of `bioaware-adaptive`."""
        arrays = {name: [float(str(v)) for v in a.ravel()] for name, a in self.arrays.items()}
        write_text(Path(path), json.dumps({"format_version": FORMAT_VERSION, **arrays}) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """Read what `save` wrote; by default the built-in predictor."""
        remedy = "Give the predictor.json that `phenomot compare --calibrate` writes."
        try:
            stored = json.loads(Path(path or BUILT_IN).expanduser().read_bytes())
            check_version(stored["format_version"], FORMAT_VERSION, path)
            return cls({n: np.array(stored[n], np.float32).reshape(s) for n, s in SHAPES.items()})
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: not a weight predictor ({error}). {remedy}") from error
