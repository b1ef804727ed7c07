"""The files of other trackers, as miniatures: layouts, units, geometry and refusals."""

import json
import pickle
import re
from pathlib import PurePosixPath

import h5py
import numpy as np
import openpyxl
import polars as pl
import pytest
import scipy.io

import phenomot
from phenomot import formats
from phenomot.errors import InputError, PhenomotWarning
from tests.formats.trackers import (
    deeplabcut,
    ethovision,
    pairs,
    poses,
    table,
    trackmate,
    wandering,
)

PLACES = wandering(12, 2) + np.array([0, 200 + 200j])  # x2 > x1 and y2 > y1, like corners
PLACES[3, 1] = complex(np.nan, np.nan)
SEEN = PLACES[np.isfinite(PLACES)]


def objects(path, **options):
    tracks = phenomot.track(formats.read(path, **options), "given")
    return phenomot.measure(tracks, "animals").tables["objects"]


@pytest.fixture
def session(tmp_path):
    """An idtracker.ai session, with its trajectories in every format."""
    folder = tmp_path / "session_tank/trajectories"
    (folder / "trajectories_csv").mkdir(parents=True)
    places, about = pairs(PLACES).reshape(12, 2, 2), {"frames_per_second": 28, "width": 900}
    about["height"] = 800
    stored = {"trajectories": places, "id_probabilities": np.ones((12, 2, 1)), **about}
    stored |= {
        "video_paths": [PurePosixPath("/a.avi")],
        "groups": {"a": {1}},
        "body": np.float64(9),
    }
    np.save(folder / "trajectories.npy", stored)
    (folder / "trajectories.pickle").write_bytes(pickle.dumps(stored))
    with h5py.File(folder / "trajectories.h5", "w") as file:
        file["trajectories"] = places
        file.attrs.update(about, length_unit=-1)
    rows = np.column_stack([np.arange(12) / 28, pairs(PLACES)])
    options = {"fmt": "%.3f", "delimiter": ",", "comments": ""}
    for path in (folder / "trajectories_csv/trajectories.csv", tmp_path / "renamed.csv"):
        np.savetxt(path, rows, header="time,x1,y1,x2,y2", **options)
    (folder / "trajectories_csv/attributes.json").write_text(json.dumps(about))
    tidy = [[t, t / 28, a, *places[t, a], 1] for t in range(12) for a in range(2)]
    header = "frame,time,individual,x,y,probability"
    np.savetxt(folder / "trajectories_tidy.csv", tidy, header=header, **options)
    return folder


@pytest.mark.parametrize(
    "name",
    [
        *(f"trajectories{end}" for end in (".npy", ".pickle", ".h5", "_tidy.csv")),
        *("trajectories_csv/trajectories.csv", "../../renamed.csv", ".."),
    ],
)
def test_idtrackerai(session, name):
    found = formats.read((session / name).resolve())
    assert found.centres @ [1, 1j] == pytest.approx(SEEN)
    assert (found.frames[0], found.tracks[:2].tolist()) == (0, [1, 2])
    assert found.clock.seconds == pytest.approx(np.arange(12) / 28)


def test_nothing_in_a_pickle_is_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.save(tmp_path / "a.npy", {"trajectories": Trap()})
    with pytest.raises(InputError, match="asks to run"):
        formats.read(tmp_path / "a.npy")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["df_with_missing/table"] = np.zeros(1)
        file["df_with_missing"].attrs["values_cols"] = np.bytes_(pickle.dumps(Trap(), 0))
    with pytest.raises(InputError, match="asks to run"):
        formats.read(tmp_path / "a.h5")
    assert not (tmp_path / "ran").exists()


def test_an_hdf5_file_cannot_point_at_another(tmp_path, session):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["trajectories"] = h5py.ExternalLink(session / "trajectories.h5", "trajectories")
    with pytest.raises(InputError, match="in other files"):
        formats.read(tmp_path / "a.h5")


def test_idtracker_as_text_and_for_matlab(saved, tmp_path):
    chances = np.where(np.arange(12)[:, None] == 5, -2, np.full((12, 2), 0.9))
    rows = np.dstack([PLACES.real, PLACES.imag, chances]).reshape(12, 6)
    text = table("X1\tY1\tProbId1\tX2\tY2\tProbId2\t", rows, "\t")
    stored = {"trajectories": pairs(PLACES).reshape(12, 2, 2), "probtrajectories": chances}
    scipy.io.savemat(tmp_path / "a.mat", stored)
    for path in (saved(text, "a.txt"), tmp_path / "a.mat"):
        found = formats.read(path)
        assert found.centres @ [1, 1j] == pytest.approx(SEEN)
        assert found.rows.filter(status="filled")["frame"].to_list() == [6, 6]


def trex(x, **more):
    """The fields of an animal 4 cm long that goes 1 cm a frame, and is lost in the third."""
    frames = np.arange(10.0)
    centre = np.where(frames == 2, np.inf, x + frames)
    fields = {"frame": frames, "time": frames / 25, "missing": frames == 2, "num_pixels": 900}
    fields |= {"X#wcentroid": centre, "Y#wcentroid": 7.5, "X": centre + 2, "Y": 7.5, **more}
    return {name: np.broadcast_to(one, 10).astype(np.float32) for name, one in fields.items()}


def test_the_files_of_trex_in_a_folder_are_one_recording(tmp_path):
    (folder := tmp_path / "data").mkdir()
    for number in (0, 1, 10):
        about = {"cm_per_pixel": [0.05], "video_size": [900, 600], "id": [number]}
        np.savez(folder / f"tank_id{number}.npz", **trex(number, poseX0=3, poseY0=4), **about)
        np.savez(folder / f"tank_posture_id{number}.npz", frames=np.arange(3))
    found = formats.read(folder)
    assert (found.facts.name, found.facts.size, len(found)) == ("tank", (900, 600), 27)
    assert found.rows.select("track", "x", "y").rows()[:3] == [(n, 20 * n, 150) for n in (0, 1, 10)]
    assert objects(folder)["path_length_mm"].to_list() == pytest.approx([90] * 3, abs=0.1)
    assert formats.read(folder / "tank_id10.npz").track_count == 1


def test_trex_gives_the_centroid_in_centimetres_and_the_head_as_heading(saved):
    fields = trex(9.5, midline_x=3)
    header = ",".join(f"{name} (cm)" if name[0] in "XY" else name for name in fields)
    found = formats.read(
        saved(table(header, np.column_stack(list(fields.values()))), "a_fish3.csv")
    )
    seen = phenomot.measure(found, "animals").tables["observations"]
    assert seen.select("track", "cx_mm", "cy_mm", "heading_deg").row(0) == (3, 95, 75, 90)
    assert 2 not in found.frames


def test_the_centimetres_of_an_uncalibrated_trex_are_pixels(tmp_path):
    np.savez(tmp_path / "a_fish0.npz", **trex(500, X=530 + np.arange(10)))
    with pytest.warns(PhenomotWarning, match="centimetres are pixels"):
        assert formats.read(tmp_path / "a_fish0.npz").facts.mm_per_pixel is None


def test_toxtrac_in_pixels_is_not_mot_text(saved):
    rows = [[440 + i, a, 1, 677.5 + i, 574.5 + a, int(i != 3)] for a in (0, 1) for i in range(8)]
    for given in (rows, [[*row[:5], 30, 1, 2, 3, 4, row[5]] for row in rows]):
        found = formats.read(saved(table("", given, "\t"), "a.txt"))
        assert found.rows.select("frame", "track", "x", "y").rows()[:2] == [
            (440, 1, 677.5, 574.5),
            (440, 2, 677.5, 575.5),
        ]
        assert found.rows.filter(status="filled")["frame"].to_list() == [443, 443]


def test_tables_that_a_spreadsheet_or_an_old_computer_saved_again(saved):
    rows = ([f"{440 + i}.0", "0.0", "1.0", 677.5 + i, 574.5 if i else "", "1.0"] for i in range(8))
    assert formats.read(saved(table("", rows, "\t"), "a.txt")).centres[0].tolist() == [678.5, 574.5]
    assert len(formats.read(saved(deeplabcut(poses(np.arange(100, 105))).replace("\n", "\r")))) == 5
    shouted = "FRAME,X#WCENTROID (CM),Y#WCENTROID (CM),X (CM),Y (CM)\n0,1.5,2,3,4\n"
    assert formats.read(saved(shouted)).centres.tolist() == [[1.5, 2]]
    with pytest.raises(InputError, match="fish2_x lacks its other axis"):
        formats.read(saved("frame,fish1_x,fish1_y,fish2_x\n1,5,6,7\n"))


def test_a_toxtrac_project_has_each_arena_once_and_in_millimetres(saved, tmp_path):
    header = "Time (sec)\tArena\tTrack\tPos. X (mm)\tPos. Y (mm)\tLabel"
    frames = [30, 31, 32, 33, 36, 37]
    for arena in (1, 2):
        real = table(header, ([f"{f / 30:g}", arena, 1, f + 0.5, 4, 1] for f in frames), "\t")
        pixels = table("", ([f, arena - 1, 1, f + 0.5, 8, 1] for f in frames), "\t")
        saved(real, f"p/Seq1/Tracking_RealSpace_{arena}.txt")
        saved(pixels, f"p/Seq1/Tracking_{arena - 1}.txt")
        saved("Video Resolution\n[640 x 480]\n", f"p/Seq1/Stats_{arena}.txt")
    saved(real, "p/Tracking_RealSpace.txt")
    tables = formats.read_all(tmp_path / "p")
    assert sorted(one.facts.name for one in tables) == ["Seq1-arena1", "Seq1-arena2"]
    assert [(one.frames.tolist(), one.facts.mm_per_pixel) for one in tables] == [(frames, 1)] * 2


def test_ethovision_has_a_sheet_or_a_text_file_for_each_subject(saved, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Number of header lines:", 2])  # as a sheet of hardware has
    for number in (1, 2):
        rows, sheet = ethovision(f"Subject {number}", -10.0 * number, notes=70), book.create_sheet()
        for row in rows:
            sheet.append(row)
        text = table("", rows, ";").replace(".", ",")
        saved(text.encode("utf-16"), f"text/Track-maze-Trial 1-Arena 1-Subject {number}.txt")
    book.save(tmp_path / "a.xlsx")
    for path in (tmp_path / "a.xlsx", tmp_path / "text"):
        found = formats.read(path)
        assert found.rows.select("frame", "individual", "x", "y").rows()[:2] == [
            (1, "Subject 1", -10, -2.5),
            (1, "Subject 2", -20, -2.5),
        ]
        assert (len(found), len(found.clock)) == (58, 30)
        assert objects(path)["mean_speed_mm_per_s"].to_list() == pytest.approx([150] * 2, rel=1e-3)


def test_ethovision_faces_up_where_y_grows_and_is_not_laid_on_its_video(saved, tmp_path):
    path = saved(table("", ethovision(), ";"), "in/trial.txt")
    saved(b"not looked at", "in/trial.mp4")
    assert formats.read(path).facts.media is None
    (result,) = phenomot.run(path.parent, tmp_path / "out", subject="animals").results
    assert result.table("observations")["heading_deg"][0] == pytest.approx(45)


def test_animalta_wide_and_long_with_times_to_a_hundredth(saved):
    times = [[f, f"{f / 30:.2f}"] for f in range(12)]
    wide = [[*time, *row] for time, row in zip(times, pairs(PLACES), strict=True)]
    long = [[*row[:2], a, "Ind0", *row[2 + 2 * a : 4 + 2 * a]] for row in wide for a in (0, 1)]
    for header, rows in (
        ("Frame;Time;X_Arena0_Ind0;Y_Arena0_Ind0;X_Arena1_Ind0;Y_Arena1_Ind0", wide),
        ("Frame;Time;Arena;Ind;X;Y", long),
    ):
        found = formats.read(saved(table(header, rows, ";").replace(";;", ";NA;NA")))
        assert (found.centres @ [1, 1j], found.track_count) == (pytest.approx(SEEN), 2)
        assert found.clock.seconds == pytest.approx(np.arange(12) / 30)


SPOTS = """LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME
Label,Spot ID,Track ID,X,Y,Z,T,Frame
Label,Spot ID,Track ID,X,Y,Z,T,Frame
,,,(µm),(µm),(µm),(min),
ID4,4,0,13,8,0,15,3
ID0,0,0,10,10,0,0,0
ID1,1,0,11,10,0,5,1
ID2,2,0,12,9,0,10,2
ID3,3,0,12,12,0,10,2
ID5,5,,40,40,0,15,3
"""


@pytest.mark.parametrize("text", [trackmate(), SPOTS], ids=["session", "spots"])
def test_trackmate_keeps_its_units_and_says_where_a_track_divides(saved, text):
    path = saved(text, "a.xml" if text[0] == "<" else "a.csv")
    with pytest.warns(PhenomotWarning, match="leaves 1 spots"):
        found = formats.read(path)
    main = found.tracked()
    assert 1000 * found.facts.mm_per_pixel * main.centres[:, 1] == pytest.approx([10, 10, 9, 8])
    assert (len(found), main.rows["time"].to_list()) == (6, [0, 300, 600, 900])
    split = formats.read(path, divisions="split").tracked().rows
    assert split.filter(pl.col("track") != 0).select("frame", "track", "lineage").rows() == [
        (2, 1, 0)
    ]


def test_trackmate_tracks_alone(saved):
    spots = "".join(f'<detection t="{t}" x="{t}.5" y="2" z="0"/>' for t in (3, 4))
    head = '<Tracks nTracks="2" spaceUnits="nm" frameInterval="40" timeUnits="ms">'
    found = formats.read(saved(f"{head}{f'<particle>{spots}</particle>' * 2}</Tracks>", "a.xml"))
    assert (found.tracks.tolist(), found.facts.mm_per_pixel) == ([0, 1, 0, 1], 1e-6)
    assert found.clock.seconds == pytest.approx([0.12, 0.16])


@pytest.mark.parametrize(
    ("header", "mm"),
    [
        ("frame,x (mm),y (mm)", 1),
        ("frame,X_cm,Y_cm", 10),
        ("frame,Pos. X [µm],Pos. Y [µm]", 0.001),
        ("frame,x,y\n,m,m", 1000),
        ("frame,nose_x_mm,nose_y_mm", 1),
        ("frame,x_px,y_px", None),
    ],
)
def test_a_unit_that_a_table_states_is_kept(saved, header, mm):
    found = formats.read(saved(f"{header}\n1,0.5,0.25\n2,0.75,0.25\n"))
    assert (found.facts.mm_per_pixel, found.centres[1].tolist()) == (mm, [0.75, 0.25])


def test_pixels_are_preferred_and_a_length_in_another_unit_is_the_users_own(saved):
    found = formats.read(saved("frame,x_mm,y_mm,x,y,width_mm,height_mm\n1,1,2,30,40,5,6\n"))
    assert (found.boxes.tolist(), found.facts.mm_per_pixel) == ([[30, 40, 0, 0]], None)


def test_an_object_that_only_rises_is_refused(saved):
    for path in (saved("frame,id,x,y,z\n1,1,5,5,0\n2,1,5,5,9\n"), saved(trackmate(z=2), "a.xml")):
        with pytest.raises(InputError, match=r"three dimensions.*--columns z=none"):
            formats.read(path)
        assert len(formats.read(path, columns="z=none", divisions="split"))
    assert len(formats.read(saved("frame,x,y,z\n1,5,5,3\n2,6,5,3\n"))) == 2


def test_a_rotation_is_used_or_asked_about(saved):
    for header, angle in (("cx,cy,w,h,angle", 90), ("cx,cy,w,h,rotation_rad", np.pi / 2)):
        found = formats.read(saved(f"frame,{header}\n1,50,50,40,10,{angle}\n"))
        assert found.boxes.tolist() == [[45, 30, 10, 40]]
    for header, remedy in (("cx,cy,w,h,angle", "rotation_deg"), ("x,y,w,h,angle", "--xy centre")):
        path = saved(f"frame,{header}\n1,50,50,40,10,1.5\n")
        with pytest.raises(InputError, match=remedy):
            formats.read(path)
        assert formats.read(path, columns="rotation=none").boxes[0, 2] == 40
    box = {
        "image_id": 1,
        "category_id": 1,
        "bbox": [30, 45, 40, 10],
        "attributes": {"rotation": 90},
    }
    coco = {"images": [{"id": 1, "file_name": "1.jpg"}], "annotations": [box]}
    assert formats.read(saved(json.dumps(coco), "a.json")).boxes.tolist() == [[45, 30, 10, 40]]


@pytest.mark.parametrize("value", [0, -1, 9999])
def test_a_stand_in_is_no_sighting(saved, value):
    rows = [[i, 1, *([value] * 2 if 10 <= i < 15 else [100 + 2 * i, 80])] for i in range(30)]
    with pytest.warns(PhenomotWarning, match="'not seen' .5 rows"):
        assert objects(saved(table("frame,id,x,y", rows)))["path_length_px"].item() < 60


def test_a_walk_through_the_origin_is_a_walk(saved):
    rows = [[i, 1, i - 3, i - 3] for i in range(8)]
    assert formats.read(saved(table("frame,id,x,y", rows))).usable.all()


WALKS = pairs(wandering(60, 3)).round()
COUNT = np.arange(1, 61)[:, None]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ([COUNT, WALKS], "id goes up and down"),
        (
            [COUNT, COUNT**0, 9 * COUNT, 5 * COUNT, 9 * COUNT + 30, 5 * COUNT + 20, COUNT**0],
            "corner",
        ),
        ([COUNT, COUNT**0, WALKS[:, :3], COUNT / 100, COUNT**0], "lines"),
        ([COUNT, COUNT**0, WALKS[:, :2], -WALKS[:, 2:4], COUNT**0], "no size"),
    ],
)
def test_numbers_that_do_not_behave_like_mot_boxes_are_refused(saved, columns, cause):
    path = saved(table("", np.hstack(columns)), "a.txt")
    with pytest.raises(InputError, match=f"{cause}.*--format mot"):
        formats.read(path)
    assert len(formats.read(path, "mot")) == 60


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("tracking.db", b"SQLite format 3\0" + bytes(80), "FastTrack. Give its tracking.txt"),
        ("aDLC_full.pickle", pickle.dumps({"frame0": bytes(3)}), "DeepLabCut's working files"),
        ("a.pv", b"PV9\0\0", "TRex"),
        ("a.zip", b"PK\x05\x06" + bytes(18), "Unpack it"),
        ("a.xml", b"<gpx></gpx>", "starts with <gpx>"),
    ],
)
def test_an_unknown_file_is_told_what_it_seems_to_be(saved, name, content, said):
    with pytest.raises(InputError, match=f"seems to be .*{said}"):
        formats.read(saved(content, name))


def test_an_unknown_hdf5_file_is_told_what_it_holds(tmp_path):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["skeletons"] = np.zeros(3)
    with pytest.raises(InputError, match="an HDF5 file with skeletons"):
        formats.read(tmp_path / "a.hdf5")


def test_a_damaged_file_gets_one_line(saved, session, tmp_path):
    posed = formats.read(saved(deeplabcut(poses(100 + np.arange(20)))))
    paths = [*session.glob("trajectories.*"), saved(trackmate(), "a.xml"), tmp_path / "a_id0.npz"]
    np.savez_compressed(paths[-1], **trex(3))
    scipy.io.savemat(tmp_path / "a.mat", {"trajectories": np.ones((30, 2, 2))}, do_compression=True)
    paths.append(tmp_path / "a.mat")
    for name, format in (("a.slp", "sleap"), ("b.h5", "sleap-analysis"), ("c.h5", "deeplabcut-h5")):
        formats.write(posed, tmp_path / name, format)
        paths.append(tmp_path / name)
    for path in paths:
        whole = path.read_bytes()
        for share in (0.1, 0.5, 0.9):
            path.write_bytes(whole[: int(share * len(whole))])
            with pytest.raises(InputError, match=f"^{re.escape(str(path))}[^\n]*$"):
                formats.read(path)
