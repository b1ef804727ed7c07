"""The detector's head, a small residual network of dilated convolutions, and its optimiser.

It is written in NumPy, backpropagation included, so that learning a scene needs no torch. A map
is kept as one row per cell, which makes a convolution one matrix product (im2col).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phenomot.data.arrays import Floats32
from phenomot.vision.onnx_graph import GraphBuilder

_WIDTH = 32
_DILATIONS = (1, 2, 4)
_CHUNK = 2048  # cells that are convolved at once, so that their columns stay in the CPU's cache


@dataclass(frozen=True, eq=False)
class Head:
    """Maps (h, w, C) features to (2h, 2w, K) outputs.

    Attributes:
        mean, whitening: (C,) and (C, C): they decorrelate the features, which speeds learning.
        weights, biases: Of a pointwise layer, the 3x3 layers, and a pointwise layer.
    """

    mean: Floats32
    whitening: Floats32
    weights: list[Floats32]
    biases: list[Floats32]

    @classmethod
    def untrained(cls, features: Floats32, priors: Floats32, rng: np.random.Generator) -> Self:
        """Return a head for features like these (N, C), whose K outputs start at `priors`."""
        spread = features.std(0) + 0.05
        variances, axes = np.linalg.eigh(np.cov((features / spread).T))
        whitening = (axes / np.sqrt(variances + 0.2)) @ axes.T / spread[:, None]
        shapes = [(len(spread), _WIDTH), *[(9 * _WIDTH, _WIDTH)] * len(_DILATIONS)]
        weights = [rng.standard_normal(shape) / np.sqrt(shape[0]) for shape in shapes]
        weights.append(0.01 * rng.standard_normal((_WIDTH, 4 * len(priors))))
        biases = [*np.zeros((len(shapes), _WIDTH)), np.tile(priors, 4)]
        return cls(
            features.mean(0),
            whitening.astype(np.float32),
            [one.astype(np.float32) for one in weights],
            [one.astype(np.float32) for one in biases],
        )

    def add_to(self, net: GraphBuilder, features: str) -> str:
        """Add its layers to a graph, where they run twice as fast as in `forward`."""

        def convolved(x: str, taps: Floats32, bias: Floats32, dilation: int = 1) -> str:
            filters = net.constant(taps.transpose(3, 2, 0, 1))
            pads = [dilation * (len(taps) // 2)] * 4
            return net.op(
                "Conv", x, filters, net.constant(bias), dilations=[dilation] * 2, pads=pads
            )

        first, bias = self._first_layer
        x = net.op("Relu", convolved(features, first[None, None], bias))
        for i, dilation in enumerate(_DILATIONS, 1):
            taps = self.weights[i].reshape(3, 3, _WIDTH, _WIDTH)
            x = net.op("Add", x, net.op("Relu", convolved(x, taps, self.biases[i], dilation)))
        return convolved(x, self.weights[-1][None, None], self.biases[-1])

    @property
    def _first_layer(self) -> tuple[Floats32, Floats32]:
        """Its weights and biases, with the whitening folded in."""
        first = self.whitening @ self.weights[0]
        return first, self.biases[0] - self.mean @ first

    def forward(self, features: Floats32) -> tuple[Floats32, list[Floats32]]:
        """Return the (h * w, 4K) outputs, and the hidden layers for `gradients`."""
        first, bias = self._first_layer
        hidden = features.reshape(-1, len(first)) @ first + bias
        layers = [np.maximum(hidden, 0, out=hidden)]
        for i, dilation in enumerate(_DILATIONS, 1):
            added = _convolve(layers[-1], self.weights[i], features.shape[1], dilation)
            added += self.biases[i]
            layers.append(np.maximum(added, 0, out=added) + layers[-1])
        return layers[-1] @ self.weights[-1] + self.biases[-1], layers

    def gradients(
        self, features: Floats32, layers: list[Floats32], errors: Floats32
    ) -> tuple[list[Floats32], list[Floats32]]:
        """Return the gradients of weights and biases, given those of the (h * w, 4K) outputs."""
        weights, biases = [layers[-1].T @ errors], [errors.sum(0)]
        errors = errors @ self.weights[-1].T
        for i, dilation in reversed(list(enumerate(_DILATIONS, 1))):
            own = errors * (layers[i] > layers[i - 1])
            # The errors' mirrored columns serve both the weights and the layer below.
            columns = _columns(own, features.shape[1], -dilation).reshape(len(own), -1)
            taps = (columns.T @ layers[i - 1]).reshape(9, _WIDTH, _WIDTH)
            weights.append(_turned(taps))
            biases.append(own.sum(0))
            errors += columns @ _turned(self.weights[i].reshape(9, _WIDTH, _WIDTH))
        errors *= layers[0] > 0
        biases.append(errors.sum(0))
        raw = features.reshape(len(errors), -1).T @ errors - np.outer(self.mean, biases[-1])
        weights.append(self.whitening.T @ raw)
        return weights[::-1], biases[::-1]


class Optimiser:
    """Muon for the weights (momentum, orthogonalised), and normalised momentum for the biases."""

    def __init__(self, head: Head) -> None:
        self._head = head
        self._momenta = [np.zeros_like(one) for one in (*head.weights, *head.biases)]

    def step(self, weights: list[Floats32], biases: list[Floats32], rate: float) -> None:
        """Change the head in place, given its gradients."""
        values = [*self._head.weights, *self._head.biases]
        for value, gradient, momentum in zip(values, weights + biases, self._momenta, strict=True):
            momentum *= 0.85
            momentum += gradient
            ahead = gradient + 0.85 * momentum  # Nesterov
            if value.ndim == 1:
                value -= 0.3 * rate * ahead / (np.sqrt(np.mean(ahead**2)) + 1e-12)
            else:
                variances, axes = np.linalg.eigh(ahead.T @ ahead)
                scales = 1 / np.sqrt(np.maximum(variances, 1e-5 * variances[-1]) + 1e-20)
                value *= 1 - 0.02 * rate
                value -= rate * ahead @ ((axes * scales) @ axes.T)


def folded(maps: Floats32) -> Floats32:
    """Return (2h, 2w, K) maps as (h * w, 4, K), the order in which `Head.forward` gives them."""
    height, width, count = maps.shape
    quarters = maps.reshape(height // 2, 2, width // 2, 2, count)
    return quarters.transpose(0, 2, 1, 3, 4).reshape(-1, 4, count)


def unfolded(outputs: Floats32) -> Floats32:
    """Return the head's (h, w, 4K) outputs as (2h, 2w, K) maps."""
    height, width, count = outputs.shape
    quarters = outputs.reshape(height, width, 2, 2, count // 4).transpose(0, 2, 1, 3, 4)
    return quarters.reshape(2 * height, 2 * width, count // 4)


def _turned(taps: Floats32) -> Floats32:
    return taps.transpose(0, 2, 1).reshape(-1, _WIDTH)


def _columns(cells: Floats32, width: int, dilation: int) -> Floats32:
    """Return a (N, 3, 3, C) view of each cell's neighbours. A row runs on into the next."""
    reach = abs(dilation) * (width + 1)
    padded = np.zeros((len(cells) + 2 * reach, _WIDTH), np.float32)
    padded[reach:-reach] = cells
    row, item = padded.strides
    return np.lib.stride_tricks.as_strided(
        padded[0 if dilation > 0 else 2 * reach :],
        (len(cells), 3, 3, _WIDTH),
        (row, dilation * width * row, dilation * row, item),
    )


def _convolve(cells: Floats32, weights: Floats32, width: int, dilation: int) -> Floats32:
    columns, result = _columns(cells, width, dilation), np.empty_like(cells)
    for start in range(0, len(cells), _CHUNK):
        some = slice(start, start + _CHUNK)
        np.matmul(columns[some].reshape(-1, len(weights)), weights, out=result[some])
    return result
