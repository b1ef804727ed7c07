"""SLEAP's projects (.slp) and analysis files. Frames count from 0. Its CSV is a wide table.

They are read with h5py: sleap-io would bring NWB, a video encoder and a drawing library with it.
"""

import json
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenomot.data import Detections, Facts
from phenomot.data.arrays import Floats32, Ints
from phenomot.data.suffixes import VIDEOS
from phenomot.errors import InputError
from phenomot.formats import hdf5, sightings
from phenomot.formats.base import Format, Probe, SourceRef
from phenomot.formats.plain_text import unused_name
from phenomot.formats.pose_export import poses_of

#: SLEAP leaves out the parts that it did not find, so whatever has a place was seen.
LEAST_SCORE = 0.0
_USER, _PREDICTED = 0, 1
_AXES = ["frame", "track", "node", "xy"]
_POINT = [("x", "f8"), ("y", "f8"), ("visible", "?"), ("complete", "?")]


def _recognises(probe: Probe) -> bool:
    is_named = probe.path.suffix.lower() == ".slp" and probe.head.startswith(hdf5.SIGNATURE)
    return is_named or any(
        names <= probe.datasets
        for names in ({"instances", "videos_json"}, {"tracks", "node_names"})
    )


def _read(source: SourceRef) -> Detections:
    with hdf5.opened(source.path) as file:
        table = _analysis(file, source) if "node_names" in file else _project(file, source)
    media = _media(source)
    return table.with_facts(media=str(media)) if media else table


def _rows(frames: Ints, animals: Ints, names: list[str], scores: NDArray[Any]) -> pl.DataFrame:
    """`animals` are positions in `names`, or -1. A lone animal needs no track to be one."""
    rows = pl.DataFrame({"frame": frames, "score": scores.astype(np.float64).round(5)})
    rows = rows.with_columns(pl.col("score").fill_nan(None))
    if not names or (animals < 0).all():
        return rows.with_columns(track=1) if rows["frame"].is_unique().all() else rows
    distinct: list[str] = []
    for name in names:  # Two tracks may have one name.
        distinct.append(unused_name(name, distinct) if name in distinct else name)
    listed = pl.Series([None, *distinct], dtype=pl.String)
    return rows.with_columns(sightings.individuals(listed.gather(animals + 1)))


def _analysis(file: Any, source: SourceRef) -> Detections:
    if stated := file["tracks"].attrs.get("dims"):
        axes = json.loads(stated)
    elif file.attrs.get("transpose", True):
        axes = ["track", "xy", "node", "frame"]
    else:
        axes = ["frame", "node", "xy", "track"]
    parts, shape = hdf5.texts(file["node_names"]), file["tracks"].shape
    if (shape[axes.index("xy")], shape[axes.index("node")]) != (2, len(parts)):
        axes = ["frame", "node", "xy", "track"]  # exported without transposing, and not marked
    if (shape[axes.index("xy")], shape[axes.index("node")]) != (2, len(parts)):
        raise InputError(
            f"{source.path}: tracks of shape {shape} are not x and y of {len(parts)} nodes. "
            "Export the analysis file again."
        )

    def ordered(name: str, count: int) -> NDArray[Any]:
        own = [axis for axis in axes if axis in _AXES[:count]]
        return hdf5.array(file[name]).transpose([own.index(axis) for axis in _AXES[:count]])

    places = ordered("tracks", 4)
    frames, animals = np.nonzero(np.isfinite(places[..., 0]).any(axis=2))
    values = np.full((len(frames), len(parts), 3), np.nan, np.float32, order="F")
    likelihoods = ordered("point_scores", 3) if "point_scores" in file else None
    for k in range(len(parts)):
        for axis in (0, 1):
            values[:, k, axis] = places[:, :, k, axis][frames, animals]
        if likelihoods is not None:
            values[:, k, 2] = likelihoods[:, :, k][frames, animals]
    scores = np.full(len(frames), np.nan)
    if "instance_scores" in file:
        scores = ordered("instance_scores", 2)[frames, animals]
    rows = _rows(frames, animals, hdf5.texts(file["track_names"]), scores)
    clock = sightings.from_frame_zero(frames, source, len(places))
    return sightings.of_poses(rows, parts, values, source, clock, least_likelihood=LEAST_SCORE)


def _project(file: Any, source: SourceRef) -> Detections:
    version = float(file["metadata"].attrs.get("format_id", 1))
    if version >= 3:
        raise InputError(
            f"{source.path}: is in version {version:g} of SLEAP's format, which phenomot does not "
            "know. In SLEAP, choose File, Export Analysis HDF5."
        )
    videos, listed, instances = (
        _videos(file),
        hdf5.array(file["frames"]),
        hdf5.array(file["instances"]),
    )
    starts, ends = (listed[f"instance_id_{end}"].astype(np.int64) for end in ("start", "end"))
    if (ends - starts).sum() > len(instances):
        raise ValueError("its frames list more instances than it has")
    owner = np.repeat(np.arange(len(listed)), ends - starts)
    numbers = np.arange(len(owner)) + (ends - np.cumsum(ends - starts))[owner]
    video = (
        list(videos).index(source.part)
        if source.part
        else int(listed["video"][owner].max(initial=0))
    )
    wanted = listed["video"][owner] == video
    frames = listed["frame_idx"][owner[wanted]].astype(np.int64)
    instances = (
        instances
        if np.array_equal(numbers[wanted], np.arange(len(instances)))
        else instances[numbers[wanted]]
    )
    if not (current := ~_corrected(instances, frames)).all():
        frames, instances = frames[current], instances[current]
    parts = _nodes(file, instances, source)
    values = _points(file, instances, len(parts))
    if version < 1.1:  # A pixel's centre lay half a pixel further on.
        values[..., :2] -= 0.5
    names = [str(json.loads(one)[1]) for one in hdf5.texts(file["tracks_json"])]
    scores = np.where(instances["instance_type"] == _PREDICTED, instances["score"], np.nan)
    rows = _rows(frames, instances["track"].astype(np.int64), names, scores)
    shape = list(videos.values())[video].get("shape") if videos else None
    facts = Facts(size=(int(shape[2]), int(shape[1])) if shape else None)
    clock = sightings.from_frame_zero(frames, source)
    return sightings.of_poses(
        rows, parts, values, source, clock, facts, least_likelihood=LEAST_SCORE
    )


def _corrected(instances: NDArray[Any], frames: Ints) -> NDArray[np.bool_]:
    """Return which instances are predictions that the user has replaced with their own."""
    is_own = instances["instance_type"] == _USER
    if is_own.all() or not is_own.any():
        return np.zeros(len(instances), np.bool_)
    tracks = instances["track"].astype(np.int64)
    keys = frames * (tracks.max() + 2) + tracks
    is_source = np.isin(
        instances["instance_id"], instances["from_predicted"][is_own].astype(np.int64)
    )
    return np.asarray(~is_own & (is_source | np.isin(keys, keys[is_own & (tracks >= 0)])))


def _nodes(file: Any, instances: NDArray[Any], source: SourceRef) -> list[str]:
    """Return the parts in the order of the skeleton, which is not that of the list of nodes."""
    about = json.loads(hdf5.text(file["metadata"].attrs["json"]))
    used = {
        tuple(
            about["nodes"][node["id"]]["name"]
            for node in skeleton.get("nx_graph", skeleton)["nodes"]
        )
        for skeleton in (about["skeletons"][int(i)] for i in np.unique(instances["skeleton"]))
    }
    if len(used) > 1:
        raise InputError(f"{source.path}: has several skeletons. Save a project for each.")
    return list(next(iter(used), ["centre"]))


def _points(file: Any, instances: NDArray[Any], count: int) -> Floats32:
    values = np.full((len(instances), count, 3), np.nan, np.float32)
    for kind, name in ((_USER, "points"), (_PREDICTED, "pred_points")):
        if not (own := instances["instance_type"] == kind).any():
            continue
        points = hdf5.array(file[name])
        flat = np.full((len(points), 3), np.nan, np.float32)
        for axis, field in enumerate(("x", "y", "score")[: 2 + kind]):
            flat[:, axis] = points[field]
        flat[points["visible"] == 0, :2] = np.nan
        starts = instances["point_id_start"][own].astype(np.int64)
        if own.all() and np.array_equal(starts, np.arange(0, len(flat), count)):
            return flat.reshape(values.shape)
        values[own] = flat[starts[:, None] + np.arange(count)]
    return values


def _videos(file: Any) -> dict[str, dict[str, Any]]:
    """Return what a file says of each of its videos, by a name of its own."""
    if "videos_json" in file:
        entries = [json.loads(one) for one in hdf5.texts(file["videos_json"])]
    else:
        paths = hdf5.texts(file["video_path"]) if "video_path" in file else []
        entries = [{"backend": {"filename": path}} for path in paths]
    videos: dict[str, dict[str, Any]] = {}
    for entry in entries:
        backend = entry["backend"]
        path = backend.get("filename") or entry.get("filename")
        backend["name"] = PureWindowsPath(path).name if isinstance(path, str) else ""
        videos[unused_name(backend["name"] or "video", list(videos))] = backend
    return videos


def _parts(source: SourceRef) -> list[str]:
    with hdf5.opened(source.path) as file:
        if "videos_json" not in file or "frames" not in file:
            return []
        names, listed = list(_videos(file)), hdf5.array(file["frames"])
    used = np.unique(listed["video"][listed["instance_id_end"] > listed["instance_id_start"]])
    return [names[int(i)] for i in used] if len(used) > 1 else []


def _media(source: SourceRef) -> Path | None:
    """Return the video of that name beside the file: its path is from another computer."""
    with hdf5.opened(source.path) as file:
        videos = _videos(file)
    if not source.part and len(videos) != 1:
        return None
    video = source.path.absolute().parent / videos[source.part or next(iter(videos))]["name"]
    return video if video.suffix.lower() in VIDEOS and video.is_file() else None


def _video_name(table: Detections) -> str:
    return table.facts.media or f"{table.facts.name or 'video'}.mp4"


def _write(table: Detections, path: Path) -> None:
    """Write version 1.2, in which every sighting is a predicted instance."""
    poses = poses_of(table, "SLEAP", only_seen=True)
    count, size = len(poses.frames), len(poses.parts)
    frames, starts, owner = np.unique(poses.frames, return_index=True, return_inverse=True)
    x, y, score = poses.values.reshape(-1, 3).T
    skeleton = {
        "directed": True,
        "graph": {"name": "Skeleton-0", "num_edges_inserted": 0},
        "links": [],
        "multigraph": True,
        "nodes": [{"id": i} for i in range(size)],
    }
    about = {
        "version": "2.0.0",
        "skeletons": [skeleton],
        "nodes": [{"name": part, "weight": 1.0} for part in poses.parts],
        **{name: [] for name in ("videos", "tracks", "suggestions")},
        **{name: {} for name in ("negative_anchors", "provenance")},
    }
    backend = {"filename": _video_name(table), "grayscale": False, "bgr": True, "dataset": ""}
    with hdf5.created(path) as file:
        file.create_group("metadata").attrs.update(format_id=1.2, json=np.bytes_(json.dumps(about)))
        file["videos_json"] = hdf5.as_bytes([json.dumps({"backend": backend})])
        file["tracks_json"] = hdf5.as_bytes([json.dumps([0, name]) for name in poses.names])
        file["suggestions_json"], file["points"] = np.zeros(0), np.zeros(0, _POINT)
        file["pred_points"] = np.rec.fromarrays(
            [x, y, np.isfinite(x), np.zeros(len(x)), score], [*_POINT, ("score", "f8")]
        )
        file["frames"] = _records(
            frame_id=("u8", np.arange(len(frames))),
            video=("u4", 0),
            frame_idx=("u8", frames),
            instance_id_start=("u8", starts),
            instance_id_end=("u8", np.append(starts, count)[1:]),
        )
        file["instances"] = _records(
            instance_id=("i8", np.arange(count)),
            instance_type=("u1", _PREDICTED),
            frame_id=("u8", owner),
            skeleton=("u4", 0),
            track=("i4", poses.animals),
            from_predicted=("i8", -1),
            score=("f4", poses.scores),
            point_id_start=("u8", size * np.arange(count)),
            point_id_end=("u8", size * np.arange(1, count + 1)),
            tracking_score=("f4", np.nan),
        )


def _records(**fields: tuple[str, Any]) -> NDArray[Any]:
    """Return records from each field's type and values."""
    columns = np.broadcast_arrays(*(values for _, values in fields.values()))
    return np.rec.fromarrays(list(columns), [(name, kind) for name, (kind, _) in fields.items()])


def _write_analysis(table: Detections, path: Path) -> None:
    poses = poses_of(table, "SLEAP", only_seen=True)
    values = poses.dense(path.name).transpose(1, 3, 2, 0)  # track, coordinate, node, frame
    scores = np.full((len(poses.names), poses.length), np.nan)
    scores[poses.animals, poses.frames] = poses.scores
    arrays = {
        "tracks": values[:, :2],
        "point_scores": values[:, 2],
        "instance_scores": scores,
        "tracking_scores": np.full_like(scores, np.nan),
        "track_occupancy": np.isfinite(values[:, 0]).any(axis=1).T.astype(np.uint8),
    }
    with hdf5.created(path) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, compression="gzip" if array.size else None)
        file["track_names"], file["node_names"] = map(hdf5.as_bytes, (poses.names, poses.parts))
        file["edge_names"], file["edge_inds"] = np.zeros(0), np.zeros(0)
        file["video_path"] = _video_name(table)


FORMATS = [
    Format("sleap", ".slp", _recognises, _read, _write, _parts, media=_media),
    Format("sleap-analysis", ".h5", write=_write_analysis),
]
