"""Running trained detectors from ONNX files, without torch: our own, and YOLO exports."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
