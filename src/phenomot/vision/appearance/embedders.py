"""Re-ID embedders: from crops to vectors that are alike when the objects are."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np

from phenomot.data.arrays import Bytes, Floats32
from phenomot.errors import InputError
from phenomot.vision.appearance import mobilenet
from phenomot.vision.appearance.crops import SURROUND
from phenomot.vision.onnx_session import open_session

_BATCH = 32  # crops; more gains nothing, and memory grows with it
_COLOUR = (3, 0.6)  # the length and weight of the mean colour
_BINS = 6  # of edge direction


@dataclass(frozen=True)
class Embedder:
    """Describes (N, side, side, 3) RGB crops as (N, D) vectors. Several threads may call it.

    Attributes:
        name: Says what it is, for the user.
        key: Changes whenever the same crop could give another vector.
        parts: The length and weight of each stretch of a vector that has units of its own.
            Empty if the vectors were trained to be compared as they are.
    """

    name: str
    key: str
    side: int
    parts: tuple[tuple[int, float], ...]
    describe: Callable[[Bytes], Floats32]

    def __call__(self, crops: Bytes) -> Floats32:
        batches = range(0, len(crops), _BATCH)
        return np.concatenate([self.describe(crops[i : i + _BATCH]) for i in batches])

    def weighted(self, vectors: Floats32) -> Floats32:
        """Return its (N, D) vectors at length 1, each part with its weight."""
        ends = np.cumsum([length for length, _ in self.parts], dtype=np.int64)[:-1]
        weights = [weight for _, weight in self.parts] or [1.0]
        scaled = [
            part * (weight / np.maximum(np.linalg.norm(part, axis=1, keepdims=True), 1e-9))
            for part, weight in zip(np.split(vectors, ends, axis=1), weights, strict=True)
        ]
        return np.asarray(np.hstack(scaled) / np.linalg.norm(weights), np.float32)


def default_embedder() -> Embedder:
    """Return the pretrained network, or colour and texture if its weights cannot be had."""
    return mobilenet.load(_pretrained) or plain_embedder()


def _pretrained(graph: bytes) -> Embedder:
    run, side = _network(graph)
    return Embedder(
        "a pretrained MobileNetV3",
        hashlib.sha256(graph).hexdigest(),
        side,
        (*((length, 1.0) for length in mobilenet.LENGTHS), _COLOUR),
        partial(_with_colour, run),
    )


def plain_embedder() -> Embedder:
    """Return an embedder that needs no weights: colour, outline and the directions of edges."""
    return Embedder(
        "colour and texture (MobileNetV3 could not be downloaded)",
        "plain-1",
        32,
        (_COLOUR, (12, 0.4), (16, 0.7), (4 * _BINS, 0.8)),
        lambda crops: np.hstack(
            [_colours(crops, 1), _colours(crops, 2), _pooled(_own(crops), 4), _edges(crops)]
        ),
    )


def load_embedder(path: str | Path) -> Embedder:
    """Return the embedder in an ONNX file: (N, 3, S, S) RGB in 0..1 goes in, (N, D) comes out."""
    try:
        graph = Path(path).read_bytes()
        run, side = _network(graph)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: this is not an appearance model ({getattr(error, 'strerror', error)}). "
            "Give an ONNX file that turns (N, 3, S, S) crops into (N, D) vectors."
        ) from error
    return Embedder(Path(path).name, hashlib.sha256(graph).hexdigest(), side, (), run)


@lru_cache(maxsize=2)
def _network(graph: bytes) -> tuple[Callable[[Bytes], Floats32], int]:
    """Return a function that runs an ONNX graph on crops, and the side that they must have."""
    session = open_session(graph)
    given, made = session.get_inputs()[0], session.get_outputs()[0]
    if not (
        len(given.shape) == 4
        and len(made.shape) == 2
        and not isinstance(given.shape[0], int)
        and isinstance(side := given.shape[2], int)
        and given.shape[1:] == [3, side, side]
    ):
        raise ValueError(f"it turns {given.shape} into {made.shape}")

    source, target = given.name, made.name  # plain text, so that `run` can be sent to a worker

    def run(crops: Bytes) -> Floats32:
        planes = crops.transpose(0, 3, 1, 2).astype(np.float32, order="C") / 255
        return np.asarray(session.run([target], {source: planes})[0], np.float32)

    return run, side


def _with_colour(run: Callable[[Bytes], Floats32], crops: Bytes) -> Floats32:
    """Add the mean colour, to which a network that names kinds of things pays little heed."""
    return np.hstack([run(crops), _colours(crops, 1)])


def _strip(crops: Bytes) -> Bytes:
    """Return crops as one tall picture, which OpenCV handles in one call."""
    return crops.reshape(-1, crops.shape[2], 3)


def _own(crops: Bytes) -> Floats32:
    """Return (N, S, S) 1 where a crop shows its object, a pixel in from the outline."""
    around = cv2.inRange(_strip(crops), np.array(SURROUND), np.array(SURROUND))
    inside = cv2.dilate(around, np.ones((3, 3), np.uint8)) == 0
    return np.asarray(inside.reshape(crops.shape[:3]).astype(np.float32))


def _pooled(maps: Floats32, grid: int) -> Floats32:
    """Return (N, grid * grid * C) the means of (N, S, S[, C]) maps over a grid of cells."""
    strip = maps.reshape(-1, *maps.shape[2:])
    cells = cv2.resize(strip, (grid, grid * len(maps)), interpolation=cv2.INTER_AREA)
    return np.asarray(cells, np.float32).reshape(len(maps), -1)


def _colours(crops: Bytes, grid: int) -> Floats32:
    """Return (N, grid * grid * 3) the object's mean colour in each cell."""
    step = crops.shape[1] // 32
    crops = np.ascontiguousarray(crops[:, ::step, ::step])
    own = _own(crops)
    colours = cv2.cvtColor(_strip(crops), cv2.COLOR_RGB2YCrCb).reshape(crops.shape)
    total = _pooled((colours - np.float32(128)) * own[..., None], grid)
    return total / (np.repeat(_pooled(own, grid), 3, 1) + np.float32(1e-3))


def _edges(crops: Bytes) -> Floats32:
    """Return (N, 4 * bins) the strength of edges by direction, in each quarter of a crop."""
    grey = cv2.cvtColor(_strip(crops), cv2.COLOR_RGB2GRAY).reshape(crops.shape[:3])
    down, across = np.gradient(grey.astype(np.float32), axis=(1, 2))
    direction = np.round(np.arctan2(down, across) * (_BINS / np.pi)) % _BINS
    strength = np.sqrt(np.hypot(down, across))
    return np.hstack([_pooled(strength * (direction == k), 2) for k in range(_BINS)])
