"""Frames from folders of photos, TIFF stacks and video."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.media.finding import Recording, find
    from phenomot.media.frames import Frames
    from phenomot.media.opening import frames_of, open_frames, timed_clock
    from phenomot.media.pictures import read_image, read_values

__all__ = [
    "Frames",
    "Recording",
    "find",
    "frames_of",
    "open_frames",
    "read_image",
    "read_values",
    "timed_clock",
]

__getattr__ = exports(
    __name__,
    {
        ".finding": "Recording find",
        ".frames": "Frames",
        ".opening": "frames_of open_frames timed_clock",
        ".pictures": "read_image read_values",
    },
)
