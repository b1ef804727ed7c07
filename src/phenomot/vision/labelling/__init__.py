"""Making labels with less work: from tracks, from boxes, and by choosing the frames well."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.vision.labelling.agreement import agreeing
    from phenomot.vision.labelling.outliner import Outliner
    from phenomot.vision.labelling.suggesting import suggest_frames, varied_frames

__all__ = ["Outliner", "agreeing", "suggest_frames", "varied_frames"]

__getattr__ = exports(
    __name__,
    {
        ".agreement": "agreeing",
        ".outliner": "Outliner",
        ".suggesting": "suggest_frames varied_frames",
    },
)
