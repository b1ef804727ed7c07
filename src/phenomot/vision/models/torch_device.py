"""The device on which torch trains or runs a network."""

import torch

from phenomot.errors import InputError


def choose_device(name: str | None = None) -> torch.device:
    """Return the named device, or else the best one present."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    usable = [kind for kind, here in present.items() if here]
    if name is not None and name.partition(":")[0] not in usable:
        raise InputError(f"There is no device '{name}' here. Choose from: {', '.join(usable)}.")
    return torch.device(name or usable[0])
