"""Inference for the five small multilayer perceptrons (MLPs), trained on simulated scenes only."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

import numpy as np
import safetensors.numpy

from phenomot.data.arrays import Floats, Floats32
from phenomot.matching.jit import fast_kernel, inline

WEIGHTS_FILE = "mlp_weights.safetensors"
_BATCH = 128  # samples whose activations stay in cache


@dataclass(frozen=True, eq=False)
class MLP:
    """Two hidden layers with ReLU, and one output in log odds.

    Each layer is (inputs + 1, outputs), with its biases in the last row. Hidden units come in
    multiples of four.
    """

    layers: tuple[Floats32, Floats32, Floats32]

    def __call__(self, features: Floats32) -> Floats:
        """Return (n,) log odds for (n, F) features."""
        out = np.empty(len(features))
        _forward(features, self._first, *self.layers[1:], out)
        return out

    @cached_property
    def _first(self) -> Floats32:
        """The first layer, with idle inputs up to a multiple of four."""
        inputs = len(self.layers[0]) - 1
        return np.insert(self.layers[0], [inputs] * (-inputs % 4), 0, axis=0)


@cache
def load_mlp(name: str) -> MLP:
    """Return `links`, `tracks`, `joins`, `swaps` or `fills`, as `train_auto` trained it."""
    # Not np.load, whose use of `ast` can fail in threads before Python 3.11.8 (gh-106905).
    stored = safetensors.numpy.load((files(__package__) / WEIGHTS_FILE).read_bytes())
    first, second, third = (stored[f"{name}{k}"] for k in range(3))
    return MLP((first, second, third))


# Not BLAS, whose threads would fight the workers' and could change the last digits.
@fast_kernel
def _forward(
    features: Floats32, first: Floats32, second: Floats32, third: Floats32, out: Floats
) -> None:
    inputs = np.zeros((len(first) - 1, _BATCH), np.float32)
    hidden = np.empty((len(second) - 1, _BATCH), np.float32)
    deeper = np.empty((len(third) - 1, _BATCH), np.float32)
    for start in range(0, len(features), _BATCH):
        count = min(_BATCH, len(features) - start)
        for n in range(count):
            for k in range(features.shape[1]):
                inputs[k, n] = features[start + n, k]
        lanes = (count + 31) // 32 * 32
        _layer(inputs, first, hidden, lanes)
        _layer(hidden, second, deeper, lanes)
        for n in range(count):
            total = third[-1, 0]
            for k in range(len(deeper)):
                total += third[k, 0] * deeper[k, n]
            out[start + n] = total


@inline
def _layer(inputs: Floats32, weights: Floats32, out: Floats32, lanes: int) -> None:
    """Four inputs and two outputs at a time, so that the inner loop is arithmetic, not memory."""
    for j in range(0, len(out), 2):
        p, q = out[j], out[j + 1]
        for n in range(lanes):
            p[n], q[n] = weights[-1, j], weights[-1, j + 1]
        for k in range(0, len(inputs), 4):
            a, b, c, d = inputs[k], inputs[k + 1], inputs[k + 2], inputs[k + 3]
            pa, pb, pc, pd = weights[k, j], weights[k + 1, j], weights[k + 2, j], weights[k + 3, j]
            i = j + 1
            qa, qb, qc, qd = weights[k, i], weights[k + 1, i], weights[k + 2, i], weights[k + 3, i]
            for n in range(lanes):
                w, x, y, z = a[n], b[n], c[n], d[n]
                p[n] += pa * w + pb * x + pc * y + pd * z
                q[n] += qa * w + qb * x + qc * y + qd * z
        for n in range(lanes):
            p[n], q[n] = max(p[n], np.float32(0)), max(q[n], np.float32(0))
