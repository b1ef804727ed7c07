"""The settings of training. This module imports quickly, since the command's flags come from it."""

from dataclasses import dataclass, field
from importlib.util import find_spec
from math import inf
from typing import Any

from phenomot.errors import InputError, MissingExtraError


def _option(default: Any, metavar: str, text: str) -> Any:
    return field(default=default, metadata={"help": text, "metavar": metavar})


@dataclass(frozen=True)
class TrainingOptions:
    """How to train a detector or an embedder."""

    minutes: float = _option(5.0, "M", "How long it may take, from start to saved model.")
    steps: int | None = _option(None, "N", "Train for this many steps instead, repeatably.")
    hold_out: float = _option(0.15, "SHARE", "The share of the labels kept aside for the scores.")
    backbone: str | None = _option(None, "NAME", "A pretrained timm model to start from.")
    device: str | None = _option(None, "NAME", "cpu, cuda or mps. By default the best one here.")
    seed: int = _option(0, "N", "Seeds the first weights and the crops.")

    def __post_init__(self) -> None:
        if not 0 < self.minutes < inf:
            raise InputError(f"--minutes must be above zero, not {self.minutes:g}.")
        if self.steps is not None and self.steps < 1:
            raise InputError(f"--steps must be at least 1, not {self.steps}.")
        if not 0 <= self.hold_out <= 0.5:
            raise InputError(f"--hold-out must be from 0 to 0.5, not {self.hold_out:g}.")
        if self.seed < 0:
            raise InputError(f"--seed must be 0 or more, not {self.seed}.")


def require_torch() -> None:
    """Say how to install what training needs, if it is missing."""
    if not all(map(find_spec, ("torch", "torchvision", "timm", "onnx"))):
        raise MissingExtraError("Training", "train")
