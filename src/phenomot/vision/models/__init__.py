"""Running trained detectors from ONNX files, without torch: our own, and YOLO exports."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.vision.models.loading import Model, load_detector

__all__ = ["Model", "load_detector"]

__getattr__ = exports(__name__, {".loading": "Model load_detector"})
