import json

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import phenomot
from phenomot import media, simulate, vision
from phenomot.data import Clock, Detections, Facts
from phenomot.errors import InputError, PhenomotWarning
from phenomot.tracking import auto
from phenomot.vision import robot
from tests.vision.frames import photographed, texture, write_photos


def write_rig(home, depth_folder, depths, keys, camera, rows, extrinsics=None):
    depth_folder.mkdir(parents=True)
    for key, metres in zip(keys, depths, strict=True):
        cv2.imwrite(str(depth_folder / f"{key:04}.tiff"), (metres * 1000).round().astype(np.uint16))
    parameters = {"intrinsics": np.asarray(camera).tolist()}
    parameters |= {} if extrinsics is None else {"extrinsics": extrinsics.tolist()}
    (home / "cam_params.yaml").write_text(json.dumps(parameters))
    header = ",".join(["#ts", "tx", "ty", "tz", "qx", "qy", "qz", "qw"][: len(rows[0])])
    (home / "odometry.csv").write_text("\n".join([header, *(",".join(map(str, r)) for r in rows)]))


@pytest.fixture(scope="module")
def row(tmp_path_factory):
    """A pass with parallax and reversing, at a rate at which fruit jump by their own width."""
    home = tmp_path_factory.mktemp("row")
    scene = simulate.fruit_row(
        fruit=16, fps=2, reverse=True, next_row=8, size=(480, 270), masks=True
    )
    keys = range(1, len(scene) + 1)
    rows = [(key, *place) for key, place in zip(keys, scene.odometry, strict=True)]
    write_rig(home, home / "depth", map(scene.depth, range(len(scene))), keys, scene.camera, rows)
    return scene, vision.look(photographed(scene, home / "rgb"))


def test_the_next_row_is_rejected_and_the_rest_counted_once(row):
    scene, seen = row
    tracks = auto.track(seen.found, hints=seen.hints)
    real = scene.origins >= 0
    far = seen.found.rows["depth"].to_numpy() > 1.2
    assert 20 < np.count_nonzero(far) < len(far) / 2
    reasons = tracks.rows["reason"].drop_nulls()
    assert reasons.str.contains(r"m away, beyond --max-depth 1\.2 m").sum() == far.sum()
    assert not (far & real).any()
    assert abs(tracks.track_count - scene.truth.track_count) <= 1
    assert phenomot.evaluate(scene.truth, tracks, geometry="boxes").AssA > 80


def test_each_fruit_gets_its_own_shift_and_keeps_its_place_along_the_row(row):
    scene, seen = row
    found, along = seen.found, seen.found.rows["row_position"].to_numpy()
    misses, spreads = [], []
    for fruit in np.unique(scene.origins[scene.origins >= 0]):
        rows = np.flatnonzero(scene.origins == fruit)
        steps = np.diff(found.centres[rows], axis=0) - seen.hints.shift[rows[:-1]]
        misses.extend(np.linalg.norm(steps[np.diff(found.frames[rows]) == 1], axis=1))
        spreads.append(np.nanstd(along[rows]))
    assert np.nanmin(seen.hints.shift[:, 0]) < -30 and np.nanmax(seen.hints.shift[:, 0]) > 20
    assert np.median(misses) < 3 and np.median(spreads) < 0.01


def two_fruit(root, far=1.0):
    """The pepper data set's layout: stamped names, and a camera that looks left from the robot."""
    keys = [1600938555000000 + 66000 * step for step in range(3)]
    write_photos(root / "rgb/400", [texture(120, 60)] * 3, [f"{key}.tiff" for key in keys])
    depth = np.hstack([np.full((60, 60), far / 2), np.full((60, 60), far)])
    mounting = np.eye(4)
    mounting[:3, :3] = [[1, 0, 0], [0, 0, 1], [0, -1, 0]]
    heading = Rotation.from_euler("z", 90, degrees=True).as_quat()
    rows = [(keys[0] + 33000 * step, 0, 0.01 * step, 0, *heading) for step in (0, 1, 3, 4)]
    camera = [[900, 0, 60], [0, 900, 30], [0, 0, 1]]
    write_rig(root, root / "depth/400", [depth] * 3, keys, camera, rows, mounting)
    (root / "odometry").mkdir()
    (root / "odometry.csv").rename(root / "odometry/400.csv")
    boxes = [[40, 20, 10, 10], [90, 20, 10, 10]]
    facts = Facts(media=str(root / "rgb/400"))
    return Detections.from_xywh(keys[:1] * 2, boxes, clock=Clock(np.array(keys)), facts=facts)


def test_near_and_far_fruit_shift_by_their_own_amounts(tmp_path):
    seen = vision.look(two_fruit(tmp_path))
    assert seen.found.rows["depth"].to_list() == [0.5, 1.0]
    assert seen.hints.shift == pytest.approx(np.array([[-36, 0], [-18, 0]]), abs=1e-6)
    assert not seen.hints.rejected.any()
    assert len(vision.side_files(tmp_path / "rgb/400")) == 5
    assert [one.name for one in media.find(tmp_path)] == ["400"]


def test_the_default_limit_does_not_reject_a_whole_row_that_is_further_away(tmp_path):
    found = two_fruit(tmp_path, far=4.0)
    with pytest.warns(PhenomotWarning, match="--max-depth"):
        assert vision.look(found).hints.rejected is None
    assert vision.look(found, max_depth=3).hints.rejected.astype(bool).tolist() == [False, True]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("cam_params.yaml", "focal: 900", "not camera parameters"),
        ("odometry/400.csv", "ts,x,y\n1,0,0\n2,0,0", "no column tx"),
        ("odometry/400.csv", "ts,tx,ty,tz\n1,0,0,0\n2,1,0,0", "does not cover the frames"),
    ],
)
def test_a_faulty_side_file_is_named(tmp_path, name, text, message):
    frames = media.frames_of(two_fruit(tmp_path))
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name.split('/')[-1]}: .*{message}"):
        robot.find(frames)


def test_odometry_is_read_by_its_names_and_a_partial_turn_is_refused(tmp_path):
    (file := tmp_path / "odometry.csv").write_text("tz,ty,tx,stamp\n0,0,1,1\n0,0,NaN,2\n0,0,5,3\n")
    assert robot._read_poses([file], np.array([[1.0, 2, 3]]))[:, 0, 3].tolist() == [1, 3, 5]
    file.write_text("stamp,tx,ty,tz,qx,qy,qz\n1,0,0,0,0,0,1\n")
    with pytest.raises(InputError, match="no column qw"):
        robot._read_poses([file], np.ones((1, 1)))


def test_odometry_that_the_boxes_contradict_is_not_used(tmp_path):
    scene = simulate.fruit_row(fruit=16, fps=2, size=(480, 270))
    keys = range(1, len(scene) + 1)
    rows = [(key, *-place) for key, place in zip(keys, scene.odometry, strict=True)]
    depths = map(scene.depth, range(len(scene)))
    write_rig(tmp_path, tmp_path / "depth", depths, keys, scene.camera, rows)
    with pytest.warns(PhenomotWarning, match="do not move as depth and odometry say"):
        seen = vision.look(photographed(scene, tmp_path / "rgb"))
    assert (seen.hints.shift, seen.rig) == (None, None)


@pytest.mark.parametrize(
    ("name", "keys"), [("cam2_{}", [1, 2, 3]), ("{}", [1600000000.1, 1600000000.2, 1600000000.3])]
)
def test_odometry_goes_by_the_last_number_in_a_frames_name(tmp_path, name, keys):
    write_photos(tmp_path / "rgb", [texture(60, 60)] * 3, [f"{name.format(k)}.png" for k in keys])
    rows = [(key, 0.1 * step, 0, 0) for step, key in enumerate(keys)]
    write_rig(tmp_path, tmp_path / "depth", [np.ones((60, 60))] * 3, [1, 2, 3], np.eye(3), rows)
    poses = robot.find(media.open_frames(tmp_path)).poses
    assert poses[:, 0, 3] == pytest.approx([0, 0.1, 0.2])
