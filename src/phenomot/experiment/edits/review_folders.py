"""Finds what there is to review, with no slow import, so that the address is printed at once."""

import os
from pathlib import Path

from phenomot.errors import InputError

_RUN, _SUGGESTED = "run.json", "suggested.csv"


def is_labelling(folder: Path) -> bool:
    """Return whether `phenomot label` wrote a folder."""
    return (folder / _SUGGESTED).is_file()


def folders_in(out: str | os.PathLike[str]) -> list[Path]:
    """Return the folder of each sequence, or the one folder of frames to label."""
    folder = Path(out).resolve()
    if not folder.exists():
        raise InputError(f"{out}: no such folder. Give the one that `phenomot track` wrote.")
    if is_labelling(folder) or (folder / _RUN).is_file():
        return [folder]
    if folders := [record.parent for record in folder.glob(f"[!.]*/{_RUN}")]:
        return folders
    raise InputError(
        f"{out}: holds no results. Give the folder that `phenomot track` wrote. To label photos, "
        f"run `phenomot label {out} -o LABELS`, then `phenomot review LABELS`."
    )
