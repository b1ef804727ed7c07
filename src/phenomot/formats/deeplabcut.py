"""DeepLabCut's tables, which Lightning Pose and movement share: CSV, or pandas' HDF5.

A row is a frame, from 0. A column is named by its scorer, individual (if there can be several),
body part and coordinate. pandas pickles those names inside the HDF5 file, so it is not used here.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenomot.data import Clock, Detections
from phenomot.errors import InputError
from phenomot.formats import alignment, hdf5, limits, pickles, sightings, spreadsheet
from phenomot.formats.base import Format, Probe, RecordingKey, SourceRef
from phenomot.formats.plain_text import HEAD_ROWS, plain
from phenomot.formats.pose_export import poses_of
from phenomot.formats.tabular import delimited, frame_columns
from phenomot.formats.tabular.numbers import to_numbers

Label = tuple[str, ...]  # ends in the part and the coordinate
_COORDS = ("x", "y", "likelihood")
_LEVELS = ("scorer", "individuals", "bodyparts", "coords")
_SCENE = "single"  # the "individual" that holds the parts of no animal
_KEY = "df_with_missing"


def _recognises(probe: Probe) -> bool:
    if probe.datasets:
        return _frame_in(probe.datasets) is not None
    firsts = [row[0] for row in probe.names]
    return {"bodyparts", "coords"} <= {*firsts} or probe.head.startswith(b"scorer,DLC")


def _frame_in(datasets: set[str]) -> str | None:
    """Return the group that holds a pandas frame under one of the keys that DeepLabCut uses."""
    keys = (_KEY, "tracks", "df", "predictions", "keypoints")
    return next((k for k in keys if {f"{k}/table", f"{k}/axis0_level0"} & datasets), None)


def _read(source: SourceRef) -> Detections:
    if Probe(source.path).head.startswith(hdf5.SIGNATURE):
        return from_columns(*_from_hdf5(source.path), source)
    return from_columns(*_from_text(source), source)


def from_columns(
    labels: Sequence[Label], index: pl.Series, columns: NDArray[Any], source: SourceRef
) -> Detections:
    """Make a table from (T, C) numbers, their labels, and the frame or photo of each row."""
    if any(len(label) < 2 for label in labels) or not {"x", "y"} <= {one[-1] for one in labels}:
        raise InputError(
            f"{source.path}: its columns are not x and y by body part. Give the file of "
            "predictions that DeepLabCut wrote for a video."
        )
    at: dict[str, dict[tuple[str, str], int]] = {}
    for i, (*above, part, coord) in enumerate(labels):
        animal = above[1] if len(above) > 1 else ""
        if coord == "z":
            sightings.require_flat(pl.Series(f"{part} z", columns[:, i]), source)
        elif coord in _COORDS and at.setdefault(animal, {}).setdefault((part, coord), i) != i:
            raise InputError(
                f"{source.path}: has several columns for {part} {coord}, as from several "
                "scorers. Keep those of one."
            )
    if len(at) > 1:
        at.pop(_SCENE, None)
    parts = list(dict.fromkeys(part for own in at.values() for part, _ in own))
    limits.check_rows(source.path, len(index) * len(at))
    values = np.full((len(parts), 3, len(index), len(at)), np.nan, np.float32)
    for position, own in enumerate(at.values()):
        for (part, coord), i in own.items():
            values[parts.index(part), _COORDS.index(coord), :, position] = columns[:, i]
    frames, clock = frame_columns.frames_and_clock(
        index.to_frame("frame"), {"frame": "frame"}, source
    )
    names = pl.Series(list(at)).gather(np.tile(np.arange(len(at)), len(index)))
    rows = pl.DataFrame({"frame": np.repeat(frames, len(at))})
    rows = (
        rows.with_columns(sightings.individuals(names)) if any(at) else rows.with_columns(track=1)
    )
    poses = values.reshape(len(parts), 3, -1).transpose(2, 0, 1)
    return _with_photos(sightings.of_poses(rows, parts, poses, source, clock), clock, source)


def _with_photos(table: Detections, clock: Clock, source: SourceRef) -> Detections:
    folder = alignment.folder_of(clock.names, source) if clock.names else None
    return table.with_facts(media=str(folder)) if folder else table


def _from_text(source: SourceRef) -> tuple[list[Label], pl.Series, NDArray[Any]]:
    if quick := _as_written(source):
        return quick
    grid = delimited.read_grid(source.path, source.options.sheet)
    rows = delimited.head_rows(spreadsheet.unguarded(grid.head(HEAD_ROWS)))
    head = {plain(row[0] or ""): row for row in reversed(rows)}
    if not {"bodyparts", "coords"} <= head.keys():
        raise InputError(f"{source.path}: lacks the rows bodyparts and coords. Export it again.")
    body = grid[rows.index(head["coords"]) + 1 :]
    body = body.filter(
        ~pl.col("0").is_in([head[n][0] for n in _LEVELS if n in head]).fill_null(False)
    )
    # A spreadsheet merges equal names that stand side by side, and keeps only the first.
    levels = [
        pl.Series(head.get(level, head["coords"]), dtype=pl.String).str.strip_chars().forward_fill()
        for level in _LEVELS
        if level in head or level == "scorer"
    ]
    used = [
        i for i, coord in enumerate(head["coords"]) if i and plain(coord or "") in (*_COORDS, "z")
    ]
    labels = [(*(level[i] for level in levels[:-1]), levels[-1][i].lower()) for i in used]
    names = [
        f"{label[-2]} {label[-1]} (column {i + 1})" for i, label in zip(used, labels, strict=True)
    ]
    body = body.rename(dict(zip(map(str, used), names, strict=True)))
    numbers = to_numbers(body, names, source.path, decimal=source.options.decimal)
    # Labelled frames are named by their file, whose path may take up three columns.
    index = body["2" if not any(head["coords"][1:3]) and len(head["coords"]) > 3 else "0"]
    return labels, index, pl.DataFrame([numbers[name] for name in names]).to_numpy()


def _as_written(source: SourceRef) -> tuple[list[Label], pl.Series, NDArray[Any]] | None:
    """Read a file that nothing has saved again, straight into numbers; None for any other."""
    rows = Probe(source.path).rows
    depth = next((n for n in (3, 4) if len(rows) > n and rows[n - 1][0] == "coords"), 0)
    if not depth or source.options.decimal or not all(map(all, rows[:depth])):
        return None
    if rows[0][0] != "scorer" or any(cell[0] == "'" for row in rows[:depth] for cell in row):
        return None
    remedy = "Split the recording into parts."
    limits.check(source.path, source.path.stat().st_size, limits.FILE_BYTES, "bytes", remedy)
    schema = {"frame": pl.Int64} | {str(i): pl.Float32 for i in range(1, len(rows[0]))}
    try:
        table = pl.read_csv(
            source.path, has_header=False, skip_rows=depth, schema=schema, glob=False
        )
        labels = list(zip(*(map(str.strip, row) for row in rows[:depth]), strict=True))[1:]
    except (pl.exceptions.PolarsError, ValueError):
        return None
    if table["frame"].has_nulls() or len(table) < len(rows) - depth:
        return None
    return labels, table["frame"], table.drop("frame").to_numpy()


def _from_hdf5(path: Path) -> tuple[list[Label], pl.Series, NDArray[Any]]:
    key = _frame_in(hdf5.names_in(path))
    with hdf5.opened(path) as file:
        group = file[key or _KEY]
        labels, index, blocks = _table(group, path) if "table" in group else _fixed(group)
    if index is None or index.dtype.kind not in "iuf":
        raise InputError(
            f"{path}: holds labelled photos, not the frames of a video. Give its CSV file."
        )
    return labels, pl.Series(index), blocks[0] if len(blocks) == 1 else np.hstack(blocks)


_Stored = tuple[list[Label], NDArray[Any] | None, list[NDArray[Any]]]


def _table(group: Any, path: Path) -> _Stored:
    """Read pandas' format "table"."""
    records, labels, blocks = hdf5.array(group["table"]), [], []
    for name in pickles.load(path, bytes(group.attrs["values_cols"])):
        if records[name].dtype.kind not in "iuf":
            return [], None, []
        labels += pickles.load(path, bytes(group["table"].attrs[f"{name}_kind"]))
        blocks.append(records[name].reshape(len(records), -1))
    return [tuple(map(str, np.atleast_1d(label))) for label in labels], records["index"], blocks


def _fixed(group: Any) -> _Stored:
    """Read pandas' format "fixed"."""
    labels: list[Label] = []
    blocks = []
    for block in range(int(group.attrs["nblocks"])):
        items = f"block{block}_items"
        levels = [
            np.array(hdf5.texts(group[f"{items}_level{i}"]))[hdf5.array(group[f"{items}_label{i}"])]
            for i in range(int(group.attrs[f"{items}_nlevels"]))
        ]
        labels += zip(*(level.tolist() for level in levels), strict=True)
        blocks.append(hdf5.array(group[f"block{block}_values"]))
    return labels, hdf5.array(group["axis1"]) if "axis1" in group else None, blocks


def _recording(path: Path) -> RecordingKey:
    """DeepLabCut writes each video's poses as HDF5 and CSV, and again when they are filtered."""
    stem = path.stem.removesuffix("_filtered")
    return RecordingKey(
        path.with_name(stem), (stem == path.stem, path.suffix != ".h5", path.suffix != ".csv")
    )


def _columns(table: Detections, path: Path) -> tuple[list[str], list[Label], NDArray[Any]]:
    """Return the names of the header's levels, each column's label, and (T, C) numbers."""
    poses = poses_of(table, "DeepLabCut", only_seen=False)
    labels = [
        ("phenomot", name, part, coord)
        for name in poses.names or ["track_1"]
        for part in poses.parts
        for coord in _COORDS
    ]
    values = np.full((poses.length, len(labels)), np.nan, np.float32)
    if poses.names:
        values = poses.dense(path.name).reshape(values.shape)
    kept = [0, 1, 2, 3] if len(poses.names) > 1 else [0, 2, 3]
    return [_LEVELS[i] for i in kept], [tuple(one[i] for i in kept) for one in labels], values


def _write(table: Detections, path: Path) -> None:
    levels, labels, values = _columns(table, path)
    head = pl.DataFrame({str(i): column for i, column in enumerate([levels, *map(list, labels)])})
    with path.open("wb") as file:
        spreadsheet.guarded(head).write_csv(file, include_header=False)
        body = pl.DataFrame(values, orient="row").fill_nan(None).with_row_index()
        body.write_csv(file, include_header=False)


def _write_hdf5(table: Detections, path: Path) -> None:
    """Write pandas' format "fixed", which needs no pickle."""
    levels, labels, values = _columns(table, path)

    with hdf5.created(path) as file:
        group = file.create_group(_KEY)
        hdf5.note(
            group, pandas_type="frame", pandas_version="0.15.2", encoding="UTF-8", errors="strict"
        )
        hdf5.note(group, ndim=2, nblocks=1, axis1_variety="regular")
        for axis in ("axis0", "block0_items"):
            hdf5.note(group, **{f"{axis}_variety": "multi", f"{axis}_nlevels": len(levels)})
            for i, (level, names) in enumerate(zip(levels, zip(*labels, strict=True), strict=True)):
                distinct, codes = np.unique(names, return_inverse=True)
                group[f"{axis}_label{i}"] = codes
                group[f"{axis}_level{i}"] = hdf5.as_bytes(distinct.tolist())
                hdf5.note(group[f"{axis}_level{i}"], kind="string", name=level)
        group["axis1"], group["block0_values"] = np.arange(len(values)), values.astype(np.float64)
        hdf5.note(group["axis1"], kind="integer")
        hdf5.note(group["block0_values"], transposed=1)


FORMATS = [
    Format(
        "deeplabcut",
        ".csv",
        _recognises,
        _read,
        _write,
        recording=_recording,
        companions=re.compile(r".*_(skeleton\.(csv|h5)|(meta|full|assemblies)\.pickle)"),
    ),
    Format("deeplabcut-h5", ".h5", write=_write_hdf5),
]
