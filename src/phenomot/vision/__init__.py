"""From pixels to detections, and to the cues that help to link them."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.vision.adaptation import adapt
    from phenomot.vision.camera import register
    from phenomot.vision.cues import Seen
    from phenomot.vision.detector import Detector, Found
    from phenomot.vision.live import embedding
    from phenomot.vision.robot import side_files
    from phenomot.vision.seeing import describe, detect, look

__all__ = [
    "Detector",
    "Found",
    "Seen",
    "adapt",
    "describe",
    "detect",
    "embedding",
    "look",
    "register",
    "side_files",
]

__getattr__ = exports(
    __name__,
    {
        ".adaptation": "adapt",
        ".camera": "register",
        ".cues": "Seen",
        ".detector": "Detector Found",
        ".live": "embedding",
        ".robot": "side_files",
        ".seeing": "describe detect look",
    },
)
