"""Whole plants, found without labels."""

import json
from dataclasses import replace

import cv2
import numpy as np
import polars as pl
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import phenomot
from phenomot import report, simulate, vision
from phenomot.data import masks
from phenomot.drawing.overlay import Overlay, Viewport
from phenomot.errors import InputError
from phenomot.experiment.measuring import measure
from phenomot.simulate.trays import GREEN, PURPLE, RED, TrayScene, render_tray
from phenomot.vision.detectors.cropped import Cropped
from phenomot.vision.detectors.leaves import LeafDetector
from phenomot.vision.plants.candidates import patches_in
from phenomot.vision.plants.learning import Photo, learn
from phenomot.vision.plants.rosettes import trimmed
from tests.shared import shared
from tests.vision.frames import photographed, write_photos

SMALL = TrayScene(pitch=80)


def overlaps(plants, labels, names):
    """Return the IoU of each true plant with the found one of its name."""
    scores = {}
    for number in np.unique(labels)[1:]:
        found = np.zeros(labels.shape, bool)
        if plant := plants.get(names[number - 1]):
            found[plant.window] = plant.mask
        scores[names[number - 1]] = (found & (labels == number)).sum() / (
            found | (labels == number)
        ).sum()
    return scores


@pytest.mark.parametrize(
    "changes",
    [
        {"algae": 1.0, "perlite": 0.9, "dwarfs": 0.2, "empty": 0.1, "pitch": 130},
        {"ground": "raft", "cultivars": (PURPLE, GREEN)},
        {"cultivars": (RED,)},
        {"grey": True},
        {"ground": "plate", "grey": True},
        {"cast": (1.15, 0.85, 1.1)},
        {"photos": 4, "reach": 0.68, "jolt": 0.15},
    ],
    ids=["dwarfs in algae", "two colours", "red", "infrared", "grey plate", "cast", "touching"],
)
def test_every_plant_is_outlined_under_the_name_of_its_pot(changes):
    tray = render_tray(replace(SMALL, **changes))
    plants = learn([Photo(one) for one in tray.photos]).plants_in(tray.photos[-1])
    scores = overlaps(plants, tray.labels[-1], tray.names)
    assert set(plants) == set(scores)
    assert min(scores.values()) > 0.5
    assert np.median(list(scores.values())) > (0.7 if "reach" in changes else 0.8)


@pytest.mark.parametrize("unsown", [("A1", "A2", "A3", "A4"), ("A1", "B1", "C1")])
def test_an_empty_first_row_or_column_shifts_no_name(unsown):
    tray = render_tray(replace(SMALL, unsown=unsown))
    # The bench around the tray has room for more pots, and holds none.
    photo = cv2.copyMakeBorder(tray.photos[0], *[SMALL.pitch] * 4, cv2.BORDER_REPLICATE)
    found = learn([Photo(photo)]).tray
    assert tuple(found.empty) == unsown
    assert sorted(found.names) == [name for name in tray.names if name not in unsown]


@pytest.mark.parametrize(
    "changes",
    [
        {"rows": 1, "columns": 2},
        {"rows": 2, "columns": 2, "ground": "raft", "seed": 2},
        {"rows": 1, "columns": 4, "cultivars": (GREEN, GREEN, GREEN, RED), "seed": 4},
    ],
    ids=["two", "four", "one red"],
)
def test_a_few_plants_that_touch_are_told_apart_in_one_photo(changes):
    tray = render_tray(TrayScene(pitch=120, perlite=0.3, reach=0.6, **changes))
    plants = learn([Photo(tray.photos[0])]).plants_in(tray.photos[0])
    assert len(plants) == len(tray.names)
    assert min(overlaps(plants, tray.labels[0], list(plants)).values()) > 0.7


def test_a_green_plug_is_no_part_of_its_plant():
    tray = render_tray(TrayScene(rows=1, columns=1, pitch=160, stalk=0.5, ground="plate"))
    photo, leaves = tray.photos[0], tray.labels[0] > 0
    plug = (cv2.circle(np.zeros(leaves.shape), (160, 160), 30, 1, -1) > 0) & ~leaves
    photo[plug] = 80, 95, 70
    kept = trimmed(patches_in(leaves | plug)[0], photo)
    assert plug[kept.window][kept.mask].sum() < 0.5 * plug.sum()
    assert leaves[kept.window][kept.mask].sum() > 0.93 * leaves.sum()


def test_a_lone_rosette_is_one_plant_and_not_its_leaves():
    tray = render_tray(TrayScene(rows=1, columns=1, pitch=200, reach=0.42, stalk=0.55))
    assert list(learn([Photo(tray.photos[0])]).plants_in(tray.photos[0])) == ["1"]


def test_a_counter_example_is_no_plant(tmp_path):
    tray = render_tray(replace(SMALL, ground="plate"))
    cv2.circle(tray.photos[0], (360, 300), 14, (40, 200, 110), -1)
    write_photos(tmp_path / "in", tray.photos)
    (tmp_path / "clicks.csv").write_text("frame,cx,cy,class\n1,80,80,\n1,360,300,background\n")
    found = vision.detect(tmp_path / "in", subject="plants", examples=tmp_path / "clicks.csv").found
    assert found.rows["plant"].to_list() == tray.names


def test_a_bare_bench_is_refused(tmp_path):
    write_photos(
        tmp_path, [np.tile(np.arange(100, 200, dtype=np.uint8)[:, None, None], (1, 90, 3))]
    )
    with pytest.raises(InputError, match=r"no plants were found.*--examples"):
        vision.detect(tmp_path, subject="plants")


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """Five days of a tray with an empty pot and late seedlings. The fourth photo is black."""
    folder = tmp_path_factory.mktemp("trial")
    scene = replace(
        SMALL,
        photos=5,
        reach=0.45,
        empty=0.08,
        late=0.17,
        cultivars=(GREEN, RED),
        ground="raft",
        seed=1,
    )
    tray = render_tray(scene)
    write_photos(folder / "tray", [0 * one if t == 3 else one for t, one in enumerate(tray.photos)])
    kinds = "".join(
        f"tray,{name},{'wild type' if name[1] < '3' else 'red'}\n" for name in tray.names
    )
    (folder / "sheet.csv").write_text("sequence,plant,genotype\n" + kinds)
    phenomot.run(
        folder / "tray",
        folder / "out",
        subject="plants",
        interval="1d",
        samples=folder / "sheet.csv",
    )
    return tray, folder / "out"


def test_each_pot_has_its_area_and_day_of_germination(trial):
    tray, out = trial
    pots = pl.read_csv(out / "tray" / "plants.csv")
    areas = np.array([np.bincount(one.ravel(), minlength=13)[1:] for one in tray.labels])
    assert pots["plant"].to_list() == tray.names
    assert pots["plant_count"].to_list() == (areas[-1] > 0).tolist()
    assert pots["total_area_px2"].fill_null(0).to_numpy() == pytest.approx(areas[-1], rel=0.12)
    days = [int(day) or None for day in (areas > 0).argmax(0)]
    assert days.count(2) == 2 and pots["germination_days"].to_list() == days
    assert pots["relative_growth_rate_per_day"].min() > 0.2


def test_the_report_compares_groups_of_plants(trial):
    page = report.write_report(trial[1]).read_text(encoding="utf-8")
    assert "11 plants were measured, of which 2 came up after the first photo" in page
    assert "Greenness by genotype" in page and "Pots without a plant" in page


def test_overlays_show_the_names_of_pots(trial):
    tracks = phenomot.open_results(trial[1])[0].tracks()
    view = Viewport.of((0, 0, 400, 320), 400)
    renamed = tracks.with_rows(tracks.rows.with_columns(pl.col("plant").str.replace("A", "Z")))
    first, second = (Overlay(one, view).draw(0) for one in (tracks, renamed))
    changed = np.flatnonzero((first != second).any((1, 2)))
    assert len(changed) and changed.max() < 130  # the first row's tags, and no others


@pytest.mark.parametrize(
    ("scene", "slack"),
    [
        ("arabidopsis-tray-perlite-algae", 0),
        ("bean-seedlings-emerging", 2),
        ("lettuce-red-and-green-raft", 1),
        ("seedlings-agar-plate", 1),
    ],
)
def test_real_trays(scene, slack):
    folder = shared(f"footage/{scene}")
    key = json.loads((folder / "key.json").read_text())
    found = vision.detect(folder / "photos", subject="plants").found
    assert abs(found.rows["plant"].n_unique() - key["count"]) <= slack
    for name, points in key["points"].items():
        own = found.filter(found.frames == found.clock.frames[found.clock.names.index(name)])
        near = cdist(own.centres, np.array(points)[:, :2]) < key["radius"]
        assert near[linear_sum_assignment(near, maximize=True)].sum() >= len(points) - slack
        assert masks.areas(own.rows["mask"].to_list()).min() > 0
    if scene.startswith("arabidopsis"):  # its fourth pot is empty, and its first holds a dwarf
        assert found.rows["plant"].to_list()[:5] == ["A1", "A2", "A3", "A5", "B1"]


def test_a_plant_grows_on_when_a_leaf_track_is_rejected(tmp_path):
    photographed(simulate.rosette(frames=6, interval=3 * 86400), tmp_path / "in")
    phenomot.run(tmp_path / "in", tmp_path / "out", detector="plants")
    tracks = phenomot.open_results(tmp_path / "out")[0].tracks()
    largest = measure(tracks).objects.sort("max_area_px2")["track"][-1]
    lost = (pl.col("track") == largest) & (pl.col("frame") > 3)
    without = tracks.with_rows(tracks.rows.with_columns(track=pl.when(~lost).then("track")))
    areas = [measure(one).timeline["total_area_px2"].to_numpy() for one in (tracks, without)]
    assert (without.tracks < 0).sum() > (tracks.tracks < 0).sum()
    assert np.array_equal(*areas) and (np.diff(areas[1]) > 0).all()


@pytest.mark.parametrize("geometry", ["masks", "boxes"])
def test_given_leaves_do_not_decide_the_areas_of_their_plants(tmp_path, geometry):
    scene = simulate.rosette(frames=3, interval=6 * 86400, plants=2, pot_size=160)
    photographed(scene, tmp_path)
    rows = scene.truth.rows.with_columns(area=masks.areas(scene.truth.rows["mask"].to_list()))
    names = np.where(scene.truth.centres[:, 0] < scene.pots[:, 0].mean(), "wild", "mutant")
    rows = rows.with_columns(plant=names)
    true = rows.group_by("plant", "frame").agg(pl.col("area").sum()).sort("plant", "frame")["area"]
    lacking = rows.filter(pl.col("area") < pl.col("area").max().over("plant", "frame"))
    given = scene.truth.with_rows(lacking.drop("area", *["mask"] * (geometry == "boxes")))
    tracks = phenomot.track(
        given.with_facts(media=str(tmp_path), mm_per_pixel=None), subject="leaves"
    )
    timeline = measure(tracks).timeline
    assert timeline["plant"].unique(maintain_order=True).to_list() == ["mutant", "wild"]
    assert timeline["total_area_px2"].to_numpy() == pytest.approx(true.to_numpy(), rel=0.15)


def test_a_model_that_misses_leaves_does_not_shrink_their_plant(tmp_path):
    scene = simulate.rosette(frames=2, interval=12 * 86400)
    photographed(scene, tmp_path)
    width, height = scene.truth.facts.size
    model = Cropped(LeafDetector(), (0, 0, width * 3 // 5, height))
    notes = vision.detect(tmp_path, model, subject="leaves", cues=False).notes
    true = np.bincount(scene.truth.frames - 1, masks.areas(scene.truth.rows["mask"].to_list()))
    assert notes["plant_areas"]["area"] == pytest.approx(true, rel=0.15)


def test_red_heads_have_areas_in_a_run_that_follows_leaves():
    folder = shared("footage/lettuce-red-and-green-raft")
    notes = vision.detect(folder / "photos", detector="plants", cues=False).notes
    last = pl.DataFrame(notes["plant_areas"]).filter(frame=5)
    assert abs(notes["plants"] - 40) <= 1
    assert len(last.filter(pl.col("x") < 320, pl.col("area") > 2000)) >= 19
