"""Trained detectors: our own, YOLO and RT-DETR without torch, and those of `transformers`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
