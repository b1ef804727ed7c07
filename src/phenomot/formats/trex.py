"""TRex's exports, CSV or .npz: a file for each animal, in centimetres, infinite where it is lost.

A plain X is the head. The body's centre is X#wcentroid, or another of the centroids.
"""

import re
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phenomot.data import Detections, Facts
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import limits, sightings
from phenomot.formats.base import Format, Probe, RecordingKey, SourceRef, files_of
from phenomot.formats.spreadsheet import read_table
from phenomot.formats.tabular import units
from phenomot.formats.tabular.numbers import to_numbers

_CENTRES = ("#wcentroid", "#centroid", "#pcentroid", "")
_NUMBERED = re.compile(r"(.+)_[A-Za-z]*(\d+)")
_ABOUT = ("id", "cm_per_pixel", "video_size", "frame_rate")
_HEAD_OFFSET = 0.25  # head to centre, over the root of the area in pixels, if X is in pixels too
_CENTIMETRE = 10.0


def _recognises(probe: Probe) -> bool:
    if probe.path.suffix.lower() != ".npz":
        return any(
            re.search(r"(?i)#[wp]?centroid", cell or "") for row in probe.cells[:10] for cell in row
        )
    try:
        with zipfile.ZipFile(probe.path) as archive:
            names = {name.removesuffix(".npy") for name in archive.namelist()}
    except zipfile.BadZipFile:
        return bool(_NUMBERED.fullmatch(probe.path.stem))  # Reading it will say what is wrong.
    return "frame" in names and any(f"X{centre}" in names for centre in _CENTRES)


def _from_arrays(path: Path) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the values that there are for each frame, and those about the recording."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            unpacked = sum(entry.file_size for entry in archive.zip.infolist())
            limits.check(
                path, unpacked, limits.FILE_BYTES, "bytes unpacked", "Export fewer fields."
            )
            arrays = {name: np.asarray(archive[name]) for name in archive.files}
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path}: this file is damaged or cut short. Export it again.") from error
    about = {name: arrays.pop(name).ravel().tolist() for name in _ABOUT if name in arrays}
    shape = arrays["frame"].shape
    columns = {name: one for name, one in arrays.items() if one.shape == shape}
    return pl.DataFrame(columns).with_columns(pl.col("frame").cast(pl.Int64)), about


def _from_text(path: Path, source: SourceRef) -> tuple[pl.DataFrame, dict[str, Any]]:
    table = read_table(path, expect=["frame", "time", "missing"], sheet=source.options.sheet)
    table = table.drop("frame_2", strict=False)  # TRex may write it twice.
    placed = [
        name for name in table.columns if re.fullmatch(r"(?i)[XY](#\w+)?", units.without(name))
    ]
    about = {"unit": units.of(placed[0])} if placed else {}
    bare = {
        name: units.without(name)[0].upper() + units.without(name)[1:].lower() for name in placed
    }
    table = table.rename(bare)
    sightings.require_columns(table.columns, ["frame"], source)
    numeric = [*bare.values(), *{"frame", "time", "missing", "num_pixels"} & {*table.columns}]
    return to_numbers(table, numeric, path, whole=["frame"], decimal=source.options.decimal), about


def _read(source: SourceRef) -> Detections:
    tables, about = [], dict[str, Any]()
    for number, path in enumerate(files_of(source), 1):
        table, about = (
            _from_arrays(path) if path.suffix.lower() == ".npz" else _from_text(path, source)
        )
        named = _NUMBERED.fullmatch(path.stem)
        track = about["id"][0] if about.get("id") else named[2] if named else number
        tables.append(table.with_columns(_track=pl.lit(int(track), pl.Int64)))
    table = pl.concat(tables, how="diagonal_relaxed")
    centre = next((c for c in _CENTRES if {f"X{c}", f"Y{c}"} <= {*table.columns}), None)
    if centre is None:
        raise InputError(
            f"{source.path}: has no X and Y of one point. In TRex, export X#wcentroid and "
            "Y#wcentroid."
        )
    parts = {"centre": [f"X{centre}", f"Y{centre}"]}
    if centre and {"X", "Y"} <= {*table.columns} and table["X"].is_finite().any():
        parts["head"] = ["X", "Y"]
    places = np.stack([table[names].to_numpy() for names in parts.values()], axis=1)
    places = np.where(np.isfinite(places), places, np.nan)
    scale = _scale(table, places, about, source)
    if cm_per_pixel := about.get("cm_per_pixel", [0])[0]:
        places = places / cm_per_pixel
        poses = {
            f"pose{name[5:]}": [name, f"poseY{name[5:]}"]
            for name in table.columns
            if re.fullmatch(r"poseX\d+", name)  # These are in pixels already.
        }
        places = np.concatenate(
            [places, *(table[p].to_numpy()[:, None] for p in poses.values())], 1
        )
        parts |= poses
    used = [
        "frame",
        "time",
        "missing",
        "_track",
        *(name for pair in parts.values() for name in pair),
    ]
    rows = table.select("frame", track="_track").with_columns(sightings.own_columns(table, used))
    if "time" in table.columns:
        rows = rows.with_columns(table["time"].cast(pl.Float64))
    elif rate := about.get("frame_rate", [0])[0]:
        rows = rows.with_columns(time=pl.col("frame") / rate)
    if "missing" in table.columns:  # With a position all the same, it was interpolated.
        rows = rows.with_columns(sightings.estimated(table["missing"] == 1))
    size = about.get("video_size") if cm_per_pixel else None
    facts = Facts(size=(int(size[0]), int(size[1])) if size else None, mm_per_pixel=scale)
    values = np.dstack([places, np.full(places.shape[:2], np.nan, places.dtype)])
    return sightings.of_poses(
        rows, list(parts), values, source, facts=facts, least_likelihood=0, position="centre"
    )


def _scale(
    table: pl.DataFrame, places: Any, about: dict[str, Any], source: SourceRef
) -> float | None:
    """Return the millimetres in a unit of the rows. Without calibration, TRex's cm are pixels."""
    if cm_per_pixel := about.get("cm_per_pixel", [0])[0]:
        return None if cm_per_pixel == 1 else _CENTIMETRE * float(cm_per_pixel)
    stated: float | None = about.get("unit")
    if places.shape[1] < 2 or "num_pixels" not in table.columns:
        return stated or _CENTIMETRE
    offsets = pl.Series(np.hypot(*(places[:, 1] - places[:, 0]).T)) / table["num_pixels"].sqrt()
    if not (offsets.filter(offsets.is_finite()) > _HEAD_OFFSET).mode().first():
        return stated or _CENTIMETRE
    message = (
        f"{source.path}: by the size of the animal, its centimetres are pixels, as when TRex is "
        "not calibrated. They are taken as pixels; give --mm-per-pixel for real lengths."
    )
    warnings.warn(message, PhenomotWarning, stacklevel=2)
    return None


def _recording(path: Path) -> RecordingKey:
    named = re.fullmatch(r"(.+)_(id|fish)\d+", path.stem)
    return RecordingKey(path.with_name(named[1] if named else path.stem), (path.suffix != ".npz",))


FORMATS = [Format("trex", ".npz", _recognises, _read, recording=_recording)]
