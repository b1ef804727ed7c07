"""The model card: what a file of `phenomot train` says about itself, in its ONNX metadata."""

import json
import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from phenomot import __version__
from phenomot.data.versions import check_version
from phenomot.errors import InputError

FORMAT_VERSION = 2
#: The metadata entries of the card, and of the weights from which training can go on.
CARD, WEIGHTS = "phenomot", "phenomot.weights"
#: The name of the file when a model's path is a folder.
FILE_NAME = "model.onnx"
#: The network describes cells of CELL x CELL pixels, in images whose sides are multiples of STRIDE.
CELL, STRIDE = 4, 16
#: Training resizes frames so that the usual object is about this many pixels across.
USUAL_PX = 38.0
#: From the first size to the second, in the network's pixels, objects pass to the far view.
LARGE_PX = 50.0, 80.0
#: The length of the vectors of an embedding head.
EMBEDDING_SIZE = 64

#: How an embedding head was trained. Each is also the name of the tracker that goes with it.
Identities = Literal["fairmot", "ctvis"]


class ModelCard(BaseModel, frozen=True):
    """The facts that running a model needs, and how it was trained.

    Attributes:
        classes: The names of the classes; empty if the labels had none.
        masks: Whether the model outlines objects.
        zoom: Frames like those of training are resized by this factor.
        frame: (width, height) of the usual frame of training.
        far_view: Whether large objects are taken from a second look, at half the zoom.
        identities: How its embedding head was trained; None if it has none, as in format 1.
        training: Steps, frames and held-out scores, for the record.
    """

    format_version: int = FORMAT_VERSION
    product_version: str = __version__
    kind: Literal["detector", "embedder"] = "detector"
    backbone: str
    classes: tuple[str, ...] = ()
    masks: bool = False
    zoom: float = Field(default=1.0, gt=0)
    frame: tuple[int, int] = (1, 1)
    far_view: bool = False
    identities: Identities | None = None
    training: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def parse(cls, text: str, path: Path) -> "ModelCard":
        """Read the card of the model at `path`."""
        damaged = f"{path}: the model's description is damaged. Train again."
        try:
            fields = json.loads(text)
            version, writer = fields["format_version"], fields.get("product_version")
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(damaged) from error
        check_version(version, FORMAT_VERSION, path, writer)
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise InputError(damaged) from error


def model_file(path: str | os.PathLike[str]) -> Path:
    """Return the file that a model's path stands for."""
    return Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
