"""A robot's depth images, camera parameters and odometry, found beside its frames."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from phenomot import formats, media
from phenomot.data.arrays import Floats, Floats32
from phenomot.discovery.filenames import PHOTO_FOLDERS
from phenomot.discovery.photos import photos_in
from phenomot.errors import InputError

_CAMERA = ("cam_params.yaml", "cam_params.yml", "camera.yaml", "camera.yml", "camera.json")
_POSITION, _TURN = ("tx", "ty", "tz"), ("qx", "qy", "qz", "qw")


@dataclass(frozen=True, eq=False)
class Rig:
    """What a robot knows about each of T frames.

    Attributes:
        depths: The depth image of each frame; None where it has none.
        camera: (3, 3) the camera matrix, in pixels, if known.
        poses: (T, 4, 4) from the camera's coordinates to the world's, in metres, if known; NaN for
            a frame outside the odometry.
        size: (width, height) of the frames.
    """

    depths: tuple[Path | None, ...]
    camera: Floats | None
    poses: Floats | None
    size: tuple[int, int]

    def depth(self, index: int) -> Floats32 | None:
        """Return (H, W) metres at the frame's size, NaN where unknown; None without an image.

        Whole numbers in the file are millimetres, and fractions are metres.
        """
        import cv2

        if (path := self.depths[index]) is None:
            return None
        values = media.read_values(path)
        if values.ndim != 2 or values.dtype == np.uint8:
            raise InputError(
                f"{path}: this is a picture of depth rather than depth. Save 16-bit millimetres "
                "or 32-bit metres, or move the folder away."
            )
        metres = values.astype(np.float32) / (1 if values.dtype.kind == "f" else 1000)
        metres[~((values > 0) & (values < 65535))] = np.nan
        return np.asarray(
            cv2.resize(metres, self.size, interpolation=cv2.INTER_NEAREST), np.float32
        )

    def locate(self, points: Floats, depths: Floats, index: Any) -> Floats:
        """Return (N, 3) the world position of (N, 2) pixels at (N,) depths in some frame(s)."""
        camera, poses = self._geometry()
        rays = np.column_stack([points, np.ones(len(points))]) @ np.linalg.inv(camera).T
        pose = poses[index]
        turned = (pose[..., :3, :3] @ (rays * depths[:, None])[..., None])[..., 0]
        return np.asarray(turned + pose[..., :3, 3], np.float64)

    def reproject(self, points: Floats, depths: Floats, start: Any, stop: Any) -> Floats:
        """Return (N, 2) where pixels of frame `start` are in frame `stop`; NaN if behind it.

        Each frame is given by its position, as one for all points or as (N,).
        """
        camera, poses = self._geometry()
        pose = poses[stop]
        offsets = self.locate(points, depths, start) - pose[..., :3, 3]
        seen = (offsets[:, None] @ pose[..., :3, :3])[:, 0] @ camera.T
        return np.asarray(seen[:, :2] / np.where(seen[:, 2:] > 0, seen[:, 2:], np.nan), np.float64)

    def _geometry(self) -> tuple[Floats, Floats]:
        if self.camera is None or self.poses is None:
            raise InputError(
                "Reprojection needs cam_params.yaml and odometry.csv beside the frames."
            )
        return self.camera, self.poses


def find(frames: media.Frames) -> Rig | None:
    """Return the rig whose files lie beside some frames; None if there are no depth images."""
    folder, camera_file, odometry = _places(frames.path)
    if folder is None:
        return None
    camera, mounting = _read_camera(camera_file) if camera_file else (None, np.eye(4))
    if odometry and camera is None:
        raise InputError(
            f"{odometry[0]}: odometry needs the camera's parameters. Put cam_params.yaml beside "
            "it, with intrinsics (3x3) and extrinsics (4x4)."
        )
    poses = _read_poses(odometry, _keys_of(frames)) @ mounting if odometry else None
    return Rig(_depth_files(folder, frames), camera, poses, frames.size)


def side_files(path: str | Path) -> list[Path]:
    """Return the depth, camera and odometry files that belong to the frames at a path."""
    folder, camera_file, odometry = _places(Path(path))
    if folder is None:
        return []
    return [*(folder / name for name in photos_in(folder)), *filter(None, [camera_file]), *odometry]


def _places(path: Path) -> tuple[Path | None, Path | None, list[Path]]:
    """Return the depth folder, camera file and odometry files of the frames at `path`.

    They lie in the sequence's own folder, or in folders such as depth/<sequence>/ two levels up.
    """
    path = path.absolute()
    name, root = path.stem if path.is_file() else path.name, path.parent.parent
    home = path.parent if path.is_file() or name.lower() in PHOTO_FOLDERS else path
    folders = (home / "depth" / name, home / "depth", root / "depth" / name)
    folder = next((f for f in folders if f != path and f.is_dir() and photos_in(f)), None)
    if folder is None:
        return None, None, []
    homes = [home, path, folder, root / name, root / "odometry" / name, root / "annotations" / name]
    cameras = [h / file for h in (*homes, home.parent, root) for file in _CAMERA]
    cameras.insert(0, root / "cam_params" / f"{name}.yaml")
    tables = [*(h / "odometry.csv" for h in homes), root / "odometry" / f"{name}.csv"]
    odometry = [table for table in tables if table.is_file()][:1]
    for several in (home / "odometry", root / "odometry" / name):
        odometry = odometry or sorted(several.glob("[!.]*.csv"))
    return folder, next((file for file in cameras if file.is_file()), None), odometry


def _number(name: str | None) -> int | None:
    digits = re.findall("[0-9]+", Path(name or "").stem)
    return int("".join(digits)) if digits else None


def _depth_files(folder: Path, frames: media.Frames) -> tuple[Path | None, ...]:
    """Pair depth images with frames: by the digits in their names, or else in order."""
    names = photos_in(folder)
    numbered = {_number(name): folder / name for name in names if _number(name) is not None}
    paired = tuple(numbered.get(_number(frames.name_of(i))) for i in range(len(frames)))
    if len(names) == len(frames) and not all(paired):
        return tuple(folder / name for name in names)
    if not any(paired):
        raise InputError(
            f"{folder}: its {len(names)} depth images cannot be paired with the {len(frames)} "
            f"frames of {frames.path}. Name each after its frame."
        )
    return paired


def _read_camera(path: Path) -> tuple[Floats, Floats]:
    """Return the (3, 3) camera matrix, and the (4, 4) pose of the camera on the robot."""
    import yaml

    try:
        content = yaml.safe_load(path.read_bytes())
        camera = np.array(content["intrinsics"], np.float64).reshape(3, 3)
        mounting = np.array(content.get("extrinsics", np.eye(4)), np.float64).reshape(4, 4)
        if not (camera[0, 0] > 0 and camera[1, 1] > 0 and camera[2, 2] == 1):
            raise ValueError(camera)
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: these are not camera parameters. Write intrinsics: [[fx, 0, cx], "
            "[0, fy, cy], [0, 0, 1]], and a 4x4 extrinsics unless the odometry is the camera's."
        ) from error
    return camera, mounting


def _keys_of(frames: media.Frames) -> Floats:
    """Return (2, T) two readings of each frame's name: its last number, and all its digits."""
    keys = np.tile(frames.clock.frames.astype(np.float64), (2, 1))
    for i in range(len(frames)):
        name = frames.name_of(i)
        if numbers := re.findall(r"[0-9]+(?:\.[0-9]+)?", Path(name or "").stem):
            keys[:, i] = float(numbers[-1]), float(_number(name) or 0)
    return keys


def _read_poses(files: list[Path], readings: Floats) -> Floats:
    """Return the robot's (T, 4, 4) poses at some frame numbers or time stamps, interpolated."""
    from scipy.spatial.transform import Rotation

    table = np.vstack([_read_odometry(file) for file in files])
    table = table[np.unique(table[:, 0], return_index=True)[1]]
    # q and -q are one turn, and a step between them must not pass through zero.
    table[1:, 4:] *= np.cumprod(np.where((table[1:, 4:] * table[:-1, 4:]).sum(1) < 0, -1, 1))[
        :, None
    ]
    low, high = table[:, 0].min(initial=np.inf), table[:, 0].max(initial=-np.inf)
    at = max(readings, key=lambda keys: len(np.unique(keys[(keys >= low) & (keys <= high)])))
    covered = (at >= low) & (at <= high)
    if covered.mean() < 0.5:
        raise InputError(
            f"{files[0]}: its first column does not cover the frames, which run from {at[0]:.16g} "
            f"to {at[-1]:.16g}. It must hold the number or time stamp in each frame's name."
        )
    values = np.column_stack([np.interp(at, table[:, 0], column) for column in table.T[1:]])
    poses = np.tile(np.eye(4), (len(at), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = Rotation.from_quat(values[:, 3:]).as_matrix(), values[:, :3]
    poses[~covered] = np.nan
    return poses


def _read_odometry(path: Path) -> Floats:
    """Return (M, 8) rows of a frame's number or time stamp, a position and a quaternion."""
    cells = formats.read_table(path, expect=_POSITION + _TURN)
    pose = (*_POSITION, *(_TURN if set(_TURN) & set(cells.columns) else ()))
    key = next((name for name in cells.columns if name not in pose), "frame")
    names = [key, *pose]
    if missing := [name for name in (*pose, key) if name not in cells]:
        raise InputError(
            f"{path}: there is no column {missing[0]}. Odometry needs the frame first, then tx, "
            "ty and tz in metres, and qx, qy, qz and qw if the robot turns."
        )
    table = formats.to_numbers(cells, names, path).select(names).drop_nulls().to_numpy()
    table = table[np.isfinite(table).all(axis=1)]
    if table.shape[1] == 4:
        table = np.hstack([table, np.tile([0.0, 0, 0, 1], (len(table), 1))])
    return np.asarray(table[np.abs(table[:, 4:]).sum(1) > 0], np.float64)
