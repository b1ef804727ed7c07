"""Keypoints: in from DeepLabCut, SLEAP and wide tables, and out again."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import phenomot
from phenomot import formats
from phenomot.data import keypoints
from phenomot.errors import InputError, PhenomotWarning
from tests.formats.trackers import MOUSE, deeplabcut, elsewhere, pairs, poses, table, wandering

WALK = 100 + 100j + 2 * np.arange(40)
TWO = {"ann": poses(WALK), "bob": poses(WALK[::-1] + 200j, heading=np.pi)}


def parts_of(found):
    return keypoints.from_column(found.rows[keypoints.KEYPOINTS])


def objects(tracks):
    return phenomot.measure(tracks, "animals").tables["objects"]


def test_parts_named_like_the_sides_of_a_box_are_parts(saved):
    parts = {"tl": -9 - 9j, "br": 9 + 9j, "centre": 0, "C": 5}
    values = poses(WALK, parts)
    values[5, 0] = 900, 900, 0.01
    flat = "frame," + ",".join(f"{p}_{c}" for p in parts for c in ("x", "y", "likelihood"))
    rows = [[i, *row.ravel()] for i, row in enumerate(values)]
    for text in (deeplabcut(values, parts), table(flat, rows)):
        found = formats.read(saved(text))
        assert parts_of(found)[0] == list(parts)
        assert found.centres[:, 0] == pytest.approx(WALK.real, abs=0.01)


def test_fixed_landmarks_are_not_the_animal(saved):
    corners = poses(np.zeros(40), {"tl": 10 + 10j, "br": 600 + 400j})
    found = formats.read(saved(deeplabcut(np.hstack([corners, poses(WALK)]), ["tl", "br", *MOUSE])))
    assert found.boxes[0] == pytest.approx([70, 90, 60, 20])
    assert objects(found)["path_length_px"].item() == pytest.approx(78, abs=1)


@pytest.mark.parametrize("names", [list(MOUSE), list("abcde")])
def test_a_part_that_drops_out_moves_nothing(saved, names):
    values = poses(np.full(300, 200 + 200j))
    values[np.arange(300) % 30 < 10, 4, 2] = 0.1
    found = formats.read(saved(deeplabcut(values, names)))
    assert np.ptp(found.boxes, axis=0).max() < 0.01
    (animal,) = objects(phenomot.track(found)).rows(named=True)
    assert animal["path_length_px"] == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("settings", [{}, {"population": 1}, {"method": "given"}])
def test_a_mouse_that_is_away_is_not_in_the_corner_where_its_parts_are_put(saved, settings):
    values = poses(100 + 200j + 2 * np.r_[0:100, np.zeros(200), 100:200])
    values[100:300] = np.random.default_rng(0).uniform(1, 6, (200, 5, 3)) * [1, 1, 0] + [0, 0, 1e-3]
    tracks = phenomot.track(formats.read(saved(deeplabcut(values))), **settings)
    assert tracks.frames.tolist() == [*range(100), *range(300, 400)]
    assert objects(tracks)["path_length_px"].to_list() == [pytest.approx(396, abs=3)]


def test_one_animal_does_not_leap_to_a_hand_and_back(saved):
    values = poses(WALK)
    values[20:23, :, :2] += 400
    with pytest.warns(PhenomotWarning, match="3 poses are taken for 'not seen'"):
        found = formats.read(saved(deeplabcut(values)))
    assert sorted({*range(40)} - {*found.frames}) == [20, 21, 22]


def test_the_options_choose_the_position_and_what_is_seen(saved):
    values = poses(WALK)
    values[3, :, 2] = 0.3
    path = saved(deeplabcut(values))
    found = formats.read(path, keypoints="nose", min_likelihood=0.2)
    seen = phenomot.measure(found, "animals").tables["observations"]
    assert seen["cx_px"].to_list() == found.rows["x"].to_list() == (WALK.real + 30).tolist()
    assert seen["heading_deg"].to_list() == pytest.approx([90] * 40)
    assert len(formats.read(path)) == 39
    with pytest.raises(InputError, match=r"no keypoint 'paw'.*nose"):
        formats.read(path, keypoints="paw")


def test_several_animals_and_the_scene_from_text_and_from_pandas(saved):
    animals = {name: values.copy() for name, values in TWO.items()} | {"single": poses(0 * WALK)}
    animals["bob"][0] = np.nan
    path = saved(deeplabcut(animals))
    again = saved(path.read_text().replace(",", ";").replace(".", ","), "excel.csv")
    for given in (path, again, pd.read_csv(path, header=[0, 1, 2, 3], index_col=0)):
        found = formats.read(given)
        assert found.rows.select("frame", "track", "individual").rows()[:3] == [
            (0, 1, "ann"),
            (1, 1, "ann"),
            (1, 2, "bob"),
        ]
        assert parts_of(found)[1][2] == pytest.approx(TWO["bob"][1])


def test_poses_in_three_dimensions_are_refused(saved):
    values = poses(WALK)
    values[..., 2] = np.arange(40)[:, None]
    path = saved(deeplabcut(values).replace("likelihood", "z"))
    with pytest.raises(InputError, match=r"three dimensions.*z=none"):
        formats.read(path)
    assert len(formats.read(path, columns="z=none")) == 40


def test_sleap_keeps_a_part_with_a_low_score_and_counts_from_frame_zero(saved):
    header = "track,frame_idx,instance.score,nose.x,nose.y,nose.score,ear.x,ear.y,ear.score"
    found = formats.read(saved(f"{header},tail.x,tail.y,tail.score\n,4,0.9,1,2,0.3,5,9,0.4,,,\n"))
    assert (found.boxes.tolist(), found.scores.tolist()) == ([[1, 2, 4, 7]], [0.9])
    assert (found.tracks.tolist(), found.clock.frames[0]) == ([1], 0)


@pytest.mark.parametrize(
    "header",
    [
        "frame,x1,y1,x2,y2,x3,y3",
        "frame,x1,y1,x2,y2",
        "frame,fish1_x,fish1_y,fish2_x,fish2_y",
        "Time (s),ann.X,ann.Y,bob.X,bob.Y",
        "X_1,Y_1,X_2,Y_2,X_3,Y_3",
    ],
)
def test_a_pair_of_columns_for_each_animal(saved, header):
    count = header.lower().count("y")
    places = wandering(200, count)
    rows = np.column_stack([np.arange(1, 201), pairs(places)])[:, -header.count(",") - 1 :]
    found = formats.read(saved(table(header, rows)))
    assert found.tracks.tolist() == [*range(1, count + 1)] * 200
    assert found.centres @ [1, 1j] == pytest.approx(places.ravel())


def test_numbered_points_that_keep_together_are_one_body_and_too_few_are_asked_about(saved):
    body = wandering(200, 1) + np.array([0, 10, 20])
    header = "frame,p1_x,p1_y,p2_x,p2_y,p3_x,p3_y"
    rows = np.column_stack([np.arange(200), pairs(body)])
    assert len(formats.read(saved(table(header, rows)))) == 200
    short = saved(table(header, rows[:2]))
    with pytest.raises(InputError, match=r"separate objects.*--keypoints animals"):
        formats.read(short)
    assert formats.read(short, keypoints="animals").track_count == 3


@pytest.mark.parametrize(
    ("names", "count"),
    [
        (["Nose_1", "Tail_base_1", "Nose_2", "Tail_base_2"], 2),
        (["mouse1_nose", "mouse1_tail", "mouse2_nose", "mouse2_tail"], 2),
        (["left_ear", "left_paw", "right_ear", "right_paw"], 1),
    ],
)
def test_two_noses_are_two_animals(saved, names, count):
    header = "frame," + ",".join(f"{name}_{axis}" for name in names for axis in "xy")
    found = formats.read(saved(table(header, [[1, 10, 11, 20, 21, 30, 31, 40, 41]])))
    assert (found.track_count, len(parts_of(found)[0])) == (count, 4 // count)


def test_a_row_for_each_part_is_not_an_object_for_each(saved):
    rows = [
        [frame, name, part, *values[frame, k]]
        for frame in range(40)
        for name, values in TWO.items()
        for k, part in enumerate(MOUSE)
    ]
    found = formats.read(saved(table("frame,individual,keypoint,x (mm),y (mm),confidence", rows)))
    assert (len(found), found.track_count, found.facts.mm_per_pixel) == (80, 2, 1)
    assert parts_of(found)[1][1] == pytest.approx(TWO["bob"][0])


def test_a_part_at_the_origin_was_not_seen(saved):
    values = poses(WALK)[..., :2]
    values[::3, 0] = 0
    header = "frame," + ",".join(f"{name}_{axis}" for name in MOUSE for axis in "xy")
    found = formats.read(saved(table(header, ([i, *v.ravel()] for i, v in enumerate(values)))))
    assert found.centres[:, 0] == pytest.approx(WALK.real, abs=0.01)


def test_posture_tells_apart_animals_whose_paths_do_not(saved):
    """Each keeps its direction while all jostle in a heap, in steps as long as their distances."""
    random = np.random.default_rng(0)
    paths = 300 + 300j + 25 * np.exp(2j * np.pi * np.arange(3) / 3)
    paths = paths + wandering(300, 3) - wandering(300, 3)[0]
    paths = (paths + random.normal(0, 8, (300, 3, 2)) @ [1, 1j]).T
    animals = {f"m{i}": poses(path, heading=i * np.pi / 3) for i, path in enumerate(paths)}
    found = formats.read(saved(deeplabcut(animals)), keypoints="point")

    def switches(table):
        rows = phenomot.track(table, population=3).rows.drop_nulls(["track", "input_track"])
        return rows.select(pl.col("track").diff().over("input_track").ne(0).sum()).item()

    with_posture, without = (
        switches(found),
        switches(found.with_rows(found.rows.drop("_keypoints"))),
    )
    assert 2 * with_posture < without, (with_posture, without)


@pytest.fixture
def mended(saved):
    """Two animals whose identities the file swaps halfway, tracked afresh."""
    ann, bob = TWO.values()
    swapped = {"ann": np.vstack([ann[:20], bob[20:]]), "bob": np.vstack([bob[:20], ann[20:]])}
    return phenomot.track(formats.read(saved(deeplabcut(swapped))))


@pytest.mark.parametrize(
    "format", ["deeplabcut", "deeplabcut-h5", "sleap", "sleap-analysis", "csv", "parquet"]
)
def test_keypoints_come_out_again_with_mended_identities(tmp_path, mended, format):
    formats.write(mended, tmp_path / "out", format)
    back = formats.read(tmp_path / "out")
    for name, values in TWO.items():
        track = back.rows.filter(individual=name)["track"][0]
        own = back.filter(pl.col("track") == track)
        assert (parts_of(own)[0], own.frames.tolist()) == (list(MOUSE), list(range(40)))
        assert parts_of(own)[1] == pytest.approx(values)


def test_movement_sleap_and_pandas_open_our_poses(tmp_path, mended):
    files = {
        "a.csv": "deeplabcut",
        "a.h5": "deeplabcut-h5",
        "b.h5": "sleap-analysis",
        "b.slp": None,
    }
    for name, format in files.items():
        formats.write(mended, tmp_path / name, format)
    code = """
import pandas, sleap_io
from movement.io import load_poses
at = sys.argv[1] + "/"
sets = [load_poses.from_dlc_file(at + name) for name in ("a.csv", "a.h5")]
sets += [load_poses.from_sleap_file(at + name) for name in ("b.h5", "b.slp")]
seen = [one.position.sel(individuals="bob", keypoints="nose").values.tolist() for one in sets]
for labels in (sleap_io.load_slp(at + "b.slp"), sleap_io.load_analysis_h5(at + "b.h5")):
    seen.append([i["nose"]["xy"].tolist() for f in labels for i in f if i.track.name == "bob"])
seen.append(pandas.read_hdf(at + "a.h5")["phenomot"]["bob"]["nose"][["x", "y"]].values.tolist())
"""
    assert np.array(elsewhere(code, tmp_path)) == pytest.approx(
        np.stack([TWO["bob"][:, 0, :2]] * 7)
    )


def test_we_read_what_pandas_and_sleap_write(tmp_path, saved):
    saved(deeplabcut(TWO), "two.csv")
    code = """
import os, numpy, pandas, sleap_io as sio
os.chdir(sys.argv[1])
frame = pandas.read_csv("two.csv", header=[0, 1, 2, 3], index_col=0).astype(float)
frame.to_hdf("table.h5", key="df_with_missing", format="table")
frame.to_hdf("fixed.h5", key="tracks")
values = frame.to_numpy().reshape(40, 2, 5, 3)
skeleton = sio.Skeleton(list(dict.fromkeys(frame.columns.get_level_values(2))))
tracks, videos = [sio.Track("ann"), sio.Track("bob")], [sio.Video(f"{n}.mp4") for n in "ab"]
def labelled(video):
    frames = [
        sio.LabeledFrame(video, t, [
            sio.PredictedInstance.from_numpy(
                v[:, :2], skeleton=skeleton, point_scores=v[:, 2], score=0.5, track=track
            )
            for v, track in zip(values[t], tracks)
        ])
        for t in range(40)
    ]
    return frames
labels = sio.Labels(labelled(videos[0]))
sio.save_analysis_h5(labels, "matlab.h5")
sio.save_analysis_h5(labels, "standard.h5", preset="standard")
sio.save_csv(labels, "sleap.csv")
sio.save_slp(labels, "predicted.slp")
frames = labelled(videos[0])
wrong = frames[3].instances[1]
frames[3].instances.append(sio.Instance.from_numpy(
    values[3, 1, :, :2] + 1, skeleton=skeleton, track=tracks[1], from_predicted=wrong
))
sio.save_slp(sio.Labels(frames + labelled(videos[1])[:5]), "corrected.slp")
seen = None
"""
    elsewhere(code, tmp_path)
    expected = np.stack(list(TWO.values()), axis=1).reshape(80, 5, 3)
    for name in ("table.h5", "fixed.h5", "matlab.h5", "standard.h5", "sleap.csv", "predicted.slp"):
        found = formats.read(tmp_path / name)
        names, values = parts_of(found)
        assert values[:, [names.index(part) for part in MOUSE]] == pytest.approx(expected), name
        assert (found.tracks.tolist(), found.frames[-1]) == ([1, 2] * 40, 39), name
    first, second = formats.read_all(tmp_path / "corrected.slp")
    assert [(one.facts.name, len(one)) for one in (first, second)] == [("a", 80), ("b", 10)]
    assert parts_of(first)[1][7, :, :2] == pytest.approx(expected[7, :, :2] + 1)


def test_a_folder_of_deeplabcut_counts_each_video_once(saved, tmp_path):
    for video in ("a", "b"):
        path = saved(deeplabcut(poses(WALK)), f"out/{video}DLC_x.csv")
        formats.write(formats.read(path), path.with_suffix(".h5"), "deeplabcut-h5")
        saved(b"\x80\x04}.", f"out/{video}DLC_x_meta.pickle")
    saved(deeplabcut(poses(WALK + 1)), "out/bDLC_x_filtered.csv")
    sources = formats.find(tmp_path / "out")
    assert [one.path.name for one in sources] == ["aDLC_x.h5", "bDLC_x_filtered.csv"]
