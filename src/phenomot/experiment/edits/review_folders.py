"""Finds what there is to review, with no slow import, so that the address is printed at once."""

import os
from pathlib import Path

from phenomot.errors import InputError

_RUN, _SUGGESTED, _LABELS, _IMAGES = "run.json", "suggested.csv", "labels.json", "images"
_TRACKED = "tracks.parquet", "links.csv"


def is_labelling(folder: Path) -> bool:
    """Return whether a folder has photos to label, or photos and their COCO labels."""
    if (folder / _SUGGESTED).is_file():
        return True
    labels = folder / _LABELS
    return labels.is_file() and (folder / _IMAGES).is_dir() and b'"images"' in labels.read_bytes()


def folders_in(out: str | os.PathLike[str]) -> list[Path]:
    """Return the folder of each sequence, or of each set of photos to label.

    Labels in another format are first copied to a folder beside them.
    """
    path = Path(out).resolve()
    if not path.exists():
        raise InputError(f"{out}: no such folder. Give the one that `phenomot track` wrote.")
    if path.name == _LABELS and is_labelling(path.parent):
        return [path.parent]
    if folders := _own_folders(path):
        return folders
    from phenomot import formats  # slow to import, and results need none of this
    from phenomot.experiment.edits.label_import import copy_for_correction

    if not any(source.media() for source in formats.find(path, truth=True)):
        raise InputError(
            f"{out}: holds no results, and no labelled pictures. Give the folder that `phenomot "
            f"track` wrote. To label photos, run `phenomot label {out} -o LABELS`, then `phenomot "
            "review LABELS`."
        )
    copy_for_correction(path, corrected_of(path))
    return _own_folders(corrected_of(path))


def corrected_of(labels: Path) -> Path:
    """Return where the corrections of labels in another format go."""
    return labels.with_name(f"{labels.stem if labels.is_file() else labels.name}-corrected")


def _has_results(folder: Path) -> bool:
    """Return whether a folder has a run's record, or the files from which it is made again."""
    return (folder / _RUN).is_file() or all((folder / name).is_file() for name in _TRACKED)


def _own_folders(folder: Path) -> list[Path]:
    if is_labelling(folder) or _has_results(folder):
        return [folder]
    results = list(filter(_has_results, folder.glob("[!.]*")))
    return results or [
        one.parent for one in folder.glob(f"[!.]*/{_LABELS}") if is_labelling(one.parent)
    ]
