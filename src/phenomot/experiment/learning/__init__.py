"""Training and labelling, from files to files: what needs both pixels and tracks."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.experiment.learning.appearance import train_embedder
    from phenomot.experiment.learning.folders import SUGGESTED, drafts, write_labels
    from phenomot.experiment.learning.labelling import label, outline
    from phenomot.experiment.learning.options import TrainingOptions
    from phenomot.experiment.learning.training import train

__all__ = [
    "SUGGESTED",
    "TrainingOptions",
    "drafts",
    "label",
    "outline",
    "train",
    "train_embedder",
    "write_labels",
]

__getattr__ = exports(
    __name__,
    {
        ".appearance": "train_embedder",
        ".folders": "SUGGESTED drafts write_labels",
        ".labelling": "label outline",
        ".options": "TrainingOptions",
        ".training": "train",
    },
)
