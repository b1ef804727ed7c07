"""The trajectories of idtracker.ai (frames from 0), and of idTracker before it (from 1).

Both hold x and y in pixels for every frame and animal, NaN where one was not identified.
"""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phenomot.data import Clock, Detections, Facts
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import documents, hdf5, limits, pickles, sightings
from phenomot.formats.base import Format, Probe, RecordingKey, SourceRef
from phenomot.formats.plain_text import plain
from phenomot.formats.spreadsheet import read_table
from phenomot.formats.tabular import wide
from phenomot.formats.tabular.numbers import to_numbers

_TIDY = ["frame", "time", "individual", "x", "y", "probability"]
# A session holds its trajectories at several stages. The most finished comes first.
_STAGES = ("validated", "without_gaps", "wo_gaps", "nogaps", "trajectories", "with_gaps")
_ABOUT = ("frames_per_second", "width", "height", "length_unit")
_SUFFIXES = (".h5", ".npy", ".pickle", ".txt", ".csv", ".mat")
_GUESSED = -2  # idTracker's probability for a hidden animal of which it found no centroid


def _is_idtrackerai(probe: Probe) -> bool:
    if probe.head.startswith(b"\x93NUMPY"):
        is_pickled = b"'|O'" in probe.head[:256]
        has_key = re.search(b"trajectories|id_probabilities", probe.head)
        return is_pickled and bool(has_key or _stage(probe.path) is not None)
    if probe.head.startswith(b"\x80"):
        return b"trajectories" in probe.head[:256]
    if "trajectories" in probe.datasets:
        return True
    if not probe.names or (header := probe.names[0]) == _TIDY:
        return bool(probe.names) and probe.path.stem.startswith("trajectories")
    header = header[1:] if header[0] in ("time", "seconds") else header
    if not header or header != [f"{a}{i + 1}" for i in range(len(header) // 2) for a in "xy"]:
        return False
    # Anyone may name columns so. idtracker.ai writes three decimals, into a file that it names.
    cells = [cell or "" for row in probe.cells[1:] for cell in row]
    is_its_print = cells and all(re.fullmatch(r"-?\d+\.\d{3}|nan", cell) for cell in cells)
    return bool(is_its_print or _stage(probe.path) is not None)


def _read_idtrackerai(source: SourceRef) -> Detections:
    path, head = source.path, Probe(source.path).head
    if head.startswith(hdf5.SIGNATURE):
        with hdf5.opened(path) as file:
            arrays = {"trajectories", "id_probabilities", "identities_labels", *_ABOUT} & set(file)
            stored = dict(file.attrs) | {name: hdf5.array(file[name]) for name in arrays}
    elif head.startswith((b"\x93NUMPY", b"\x80")):
        stored = pickles.load(path) if head.startswith(b"\x80") else pickles.load_npy(path)
    else:
        return _from_csv(source)
    places = pickles.array(stored["trajectories"])
    rows = _rows(places, pickles.array(stored.get("id_probabilities")), 0, source)
    return _described(rows, len(places), stored, source)


def _from_csv(source: SourceRef) -> Detections:
    path, decimal = source.path, source.options.decimal
    table = read_table(path, expect=[*_TIDY, "seconds"], sheet=source.options.sheet)
    table = table.rename({"seconds": "time"}, strict=False)
    if set(_TIDY) <= set(table.columns):
        rows = to_numbers(table, _TIDY, path, whole=["frame", "individual"], decimal=decimal)
        rows = rows.select(
            *_TIDY[:2], "x", "y", track=pl.col("individual") + 1, id_probability="probability"
        )
        notes = path.with_name("attributes_tidy.json")
    else:
        places = wide.values_of(table, list(wide.pairs_in(table.columns).values()), source)[..., :2]
        rows, notes = _rows(places, None, 0, source), path.with_name("attributes.json")
        if "time" in table.columns:
            seconds = to_numbers(table, ["time"], path, decimal=decimal)["time"]
            rows = rows.with_columns(seconds.gather(rows["frame"]))
    stored = documents.read_json(notes) if notes.is_file() else {}
    return _described(rows, int(rows["frame"].to_numpy().max(initial=-1)) + 1, stored, source)


def _described(
    rows: pl.DataFrame, length: int, stored: Mapping[str, Any], source: SourceRef
) -> Detections:
    """Return the table, with what the session says of its video and animals."""
    rate, width, height, unit = (max(float(stored.get(name) or 0), 0) for name in _ABOUT)
    if unit:
        message = (
            f"{source.path}: has a scale of {unit:g} pixels to a unit that it does not name. "
            "Give it as --mm-per-pixel."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    if (labels := pickles.array(stored.get("identities_labels"))) is not None and len(labels):
        names = pl.Series(sightings.INDIVIDUAL, [hdf5.text(label) for label in labels])
        rows = rows.with_columns(names.gather(rows["track"] - 1))
    limits.check(source.path, length, limits.FRAMES, "frames", "Split the recording into parts.")
    clock = Clock(np.arange(length)).with_interval(1 / rate) if rate else None
    facts = Facts(size=(int(width), int(height)) if width and height else None)
    return sightings.of_points(rows, source, clock, facts)


def _rows(places: Any, probabilities: Any, first: int, source: SourceRef) -> pl.DataFrame:
    """Return the rows of (T, A, 2) places, with frames from `first` and tracks from 1."""
    places = np.asarray(places, np.float64)
    if places.ndim != 3 or places.shape[2] != 2:
        raise InputError(
            f"{source.path}: its trajectories have the shape {places.shape}, not frames by animals "
            "by x and y. Export them again."
        )
    frames, animals = np.indices(places.shape[:2]).reshape(2, -1)
    x, y = places.reshape(-1, 2).T
    rows = pl.DataFrame({"frame": frames + first, "track": animals + 1, "x": x, "y": y})
    if probabilities is None or np.size(probabilities) != len(rows):
        return rows
    chances = pl.Series(np.ravel(probabilities).astype(np.float64), nan_to_null=True)
    return rows.with_columns(id_probability=chances)


def _is_idtracker(probe: Probe) -> bool:
    if probe.head.startswith(b"MATLAB 5"):
        return "trajectories" in _variables(probe.path)
    return any({"x1", "y1", "probid1"} <= {*row} for row in probe.names)


def _variables(path: Path) -> list[str]:
    from scipy.io import matlab

    try:
        return [name for name, _, kind in matlab.whosmat(path) if kind in ("double", "single")]
    except (matlab.MatReadError, OSError, ValueError, TypeError):
        return []


def _read_idtracker(source: SourceRef) -> Detections:
    if Probe(source.path).head.startswith(b"MATLAB"):
        from scipy.io import loadmat

        stored = loadmat(source.path, variable_names=["trajectories", "probtrajectories"])
        places, probabilities = stored["trajectories"], stored.get("probtrajectories")
    else:
        table = read_table(source.path, expect=["X1", "Y1", "ProbId1"], sheet=source.options.sheet)
        named = {plain(name): name for name in table.columns}
        count = sum(bool(re.fullmatch(r"x\d+", name)) for name in named)
        pairs = [
            wide.Pair(named[f"x{i}"], named[f"y{i}"], named.get(f"probid{i}"))
            for i in range(1, count + 1)
        ]
        values = wide.values_of(table, pairs, source)
        places, probabilities = values[..., :2], values[..., 2]
    rows = _rows(places, probabilities, 1, source)
    if "id_probability" in rows.columns:
        rows = rows.with_columns(sightings.estimated(rows["id_probability"] == _GUESSED))
    return sightings.of_points(rows, source)


def _stage(path: Path) -> int | None:
    """Return how unfinished a file is, if it has a name that these tools give."""
    name = path.stem.lower().removesuffix("_tidy").removeprefix("trajectories_")
    return _STAGES.index(name) if name in _STAGES else None


def _recording(path: Path) -> RecordingKey:
    suffix = path.suffix.lower()
    kind = _SUFFIXES.index(suffix) if suffix in _SUFFIXES else len(_SUFFIXES)
    if (stage := _stage(path)) is None:
        return RecordingKey(path.with_suffix(""), (kind,))
    session = path.absolute().parent
    while session.name.removesuffix("_csv") in (*_STAGES, "trajectories_wo_gaps"):
        session = session.parent
    return RecordingKey(session, (stage, kind, len(path.parts), len(path.stem)))


FORMATS = [
    Format("idtrackerai", ".npy", _is_idtrackerai, _read_idtrackerai, recording=_recording),
    Format("idtracker", ".txt", _is_idtracker, _read_idtracker, recording=_recording),
]
