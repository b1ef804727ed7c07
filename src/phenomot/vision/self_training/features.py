"""What the detector's head sees of each cell: frozen MobileNetV3 features, colours and change."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from phenomot.data.arrays import Bytes, Floats32
from phenomot.vision.appearance import mobilenet
from phenomot.vision.onnx_graph import GraphBuilder
from phenomot.vision.onnx_session import open_session

#: Pixels along the side of a cell.
STRIDE = 4
#: The sides of a picture must be multiples of this.
GRAIN = 16
#: Adds layers to a graph, given the name of its (1, C, h, w) maps, and returns that of theirs.
Layers = Callable[[GraphBuilder, str], str]


@lru_cache(maxsize=1)
def backbone() -> bytes | None:
    """Return the graph of the pretrained network; None if its weights cannot be had."""
    return mobilenet.load(lambda graph: open_session(graph, on_gpu=False) and graph, dense=True)


@dataclass(frozen=True)
class Features:
    """Turns pictures into feature maps.

    Attributes:
        mean, spread: The usual colour around an object, and its standard deviation in levels.
        contrast: Levels by which an object usually differs from the empty scene.
        pretrained: Whether the pretrained network takes part.
    """

    mean: tuple[int, int, int]
    spread: float
    contrast: float
    pretrained: bool

    def __call__(self, pixels: Bytes, change: Bytes, session: Any = None) -> Floats32:
        """Return (H / 4, W / 4, C) features of (H, W, 3) RGB and its (H, W) change.

        With a `session` from `network`, return what its further layers make of them.
        """
        colours, changes = self._tables
        given = {
            "pixels": cv2.LUT(pixels, colours)[None],
            "change": cv2.LUT(change, changes)[None, None],
        }
        maps = (session or _features_alone(self.pretrained)).run(None, given)[0][0]
        return np.asarray(maps, np.float32)

    @cached_property
    def _tables(self) -> tuple[Floats32, Floats32]:
        levels = np.arange(256)
        colours = (levels[:, None, None] - np.array(self.mean)) / self.spread
        changes = np.minimum(levels * 2 / self.contrast, 3)
        return colours.astype(np.float32), changes.astype(np.float32)


def network(pretrained: bool, further: Layers | None = None) -> Any:
    """Return a session of the features, and of any further layers, as one graph."""
    net = GraphBuilder()

    def planar(name: str) -> str:
        return net.op("Transpose", name, perm=[0, 3, 1, 2])

    def pooled(name: str, side: int) -> str:
        return net.op("AveragePool", name, kernel_shape=[side] * 2, strides=[side] * 2)

    if pretrained and (graph := backbone()):
        levels = dict(zip((4, 8, 16), map(planar, net.take(graph)), strict=True))
    else:
        levels = {stride: pooled(planar("pixels"), stride) for stride in (8, 16)}
    # The four quarters of each cell become channels, which keeps outlines sharp.
    fine = planar("pixels"), "change"
    maps = [net.op("SpaceToDepth", pooled(one, 2), blocksize=2) for one in fine]
    for stride, level in levels.items():
        zoom = net.constant(np.array([1, 1, stride / STRIDE, stride / STRIDE]))
        maps.append(net.op("Resize", level, "", zoom, mode="linear") if stride > STRIDE else level)
    joined = net.op("Concat", *maps, axis=1)
    result = net.op("Transpose", further(net, joined) if further else joined, perm=[0, 2, 3, 1])
    graph = net.model(
        {"pixels": [1, "h", "w", 3], "change": [1, 1, "h", "w"]}, {result: [None] * 4}
    )
    return open_session(graph, on_gpu=False)  # its pictures are small, and each of another size


_features_alone = lru_cache(maxsize=2)(network)
