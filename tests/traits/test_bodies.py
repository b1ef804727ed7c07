"""Centre, midline and heading, from masks and from keypoints."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from phenomot.data import Detections, keypoints, masks
from phenomot.traits import Region, Regions, Scale, measure
from tests.traits.scenes import degrees_apart, drawn, mouse, of_masks, worm
from tests.traits.tracks import labelled, line, walkers


def centres(traits):
    return traits.observations["cx_px", "cy_px"].to_numpy() @ [1, 1j]


@pytest.mark.parametrize("kind", ["curl", "wave", "fish"])
@pytest.mark.parametrize(("length", "width"), [(46, 8), (200, 22)])
def test_a_worm_that_bends_has_one_length_and_a_head(kind, length, width):
    texts, heading = worm(kind, length, width, frames=60)
    traits = measure(of_masks(texts), "animals")
    seen = traits.observations
    assert np.mean(np.abs(seen["length_px"].to_numpy() / length - 1) < 0.03) >= 0.95
    assert np.mean(degrees_apart(seen["heading_deg"].to_numpy(), heading) < 15) >= 0.95
    assert traits.objects["width_px"][0] == pytest.approx(width, abs=1)


def test_a_half_circle_is_bent_by_a_right_angle():
    arc = 100 + 100j + 60 * np.exp(1j * np.linspace(0, np.pi, 200))
    straight = 100 + 100j + np.linspace(0, 80 + 60j, 200)
    texts = [drawn(spine, [4] * 200) for spine in (arc, straight)]
    bending = measure(of_masks(texts), "animals").observations["bending_deg"]
    assert bending.to_list() == pytest.approx([90, 0], abs=5)


def test_a_tail_that_swings_or_vanishes_moves_nothing_and_marks_the_rear():
    angles = [None if f % 7 == 0 else np.sin(f / 3) for f in range(60)]
    traits = measure(of_masks([mouse(200 + 200j, 0.5, angle) for angle in angles]), "animals")
    assert np.abs(centres(traits) - (200 + 200j)).max() < 0.3
    got = traits.objects.row(0, named=True)
    assert got["path_length_px"] < 3 and got["active_share"] == 0
    assert got["length_px"] == pytest.approx(45, rel=0.04)
    assert degrees_apart(traits.observations["heading_deg"].to_numpy(), 118.6).max() < 15


def test_a_still_body_with_like_ends_has_no_heading():
    seen = measure(of_masks([mouse(200 + 200j, 0.5)] * 20), "animals").observations
    assert seen["heading_deg"].is_null().all()


def test_a_still_fish_faces_as_the_swimmers_do():
    swimmer, (sleeper, heading) = worm("fish", frames=50)[0], worm("fish", frames=1, seed=3)
    tracks = of_masks(swimmer + sleeper * 50, 25, [1] * 50 + [2] * 50, np.arange(100) % 50)
    got = measure(tracks, "animals").observations.filter(track=2)["heading_deg"].to_numpy()
    assert degrees_apart(got, heading).max() < 15


def test_turning_rate_on_a_circle():
    angles = np.arange(100) * np.radians(40) / 25
    texts = [mouse(300 + 300j + 100 * np.exp(1j * a), a + np.pi / 2, 0.2) for a in angles]
    traits = measure(of_masks(texts), "animals")
    assert traits.objects["turning_rate_deg_per_s"][0] == pytest.approx(40, rel=0.05)
    assert traits.observations["turning_rate_deg_per_s"].median() > 0


def test_a_glint_legs_and_a_waist_leave_the_body_whole():
    plain = masks.decode(mouse(100 + 100j, 0))[:200, :200]
    glint, legs, waist = plain.copy(), plain.copy(), plain.copy()
    glint[98:101, 104:107] = False
    legs[70:100, [92, 93, 100, 101, 108, 109]] = True
    waist[:99, 98:102] = waist[101:, 98:102] = False
    traits = measure(labelled([plain, glint, legs, waist]))
    assert np.abs(centres(traits) - (100 + 100j)).max() < 0.7
    assert traits.observations["length_px"].to_list() == pytest.approx([45] * 4, rel=0.05)


@given(arrays(np.bool_, st.tuples(st.integers(1, 14), st.integers(1, 14))).filter(np.any))
def test_any_mask_has_its_centre_in_its_box(image):
    table = labelled([image.astype(int)])
    (centre,), (x, y, width, height) = centres(measure(table, "animals")), table.boxes[0]
    assert x <= centre.real <= x + width and y <= centre.imag <= y + height


@pytest.mark.parametrize("status", ["filled", "edited"])
def test_rows_without_a_mask_add_no_path(status):
    table = of_masks([mouse(100 + 100j + 2 * f, 0, np.sin(f / 3)) for f in range(100)])
    bare = pl.col("frame") % 10 > 6
    rows = table.rows.with_columns(
        mask=pl.when(~bare).then("mask"), status=pl.when(bare).then(pl.lit(status))
    )
    got = measure(table.with_rows(rows.head(97)), "animals").objects
    assert got["path_length_px"][0] == pytest.approx(192, rel=0.01)


def test_traits_stay_when_the_video_is_turned_or_resized_or_options_are_added():
    def traits(zoom=1.0, turn=0.0, **options):
        tracks = of_masks(worm("curl", 120, 20, 120, zoom, turn)[0])
        return measure(tracks, "animals", scale=Scale.uniform(0.1 / zoom), **options).objects

    plain = traits()
    zones = Regions([Region.circle("food", "zone", 500, 500, 40)])
    options = {
        "regions": zones,
        "time_bin": "1s",
        "camera_motion": np.tile(np.eye(2, 3), (120, 1, 1)),
    }
    assert traits(**options).equals(plain)
    names = [name for name in plain.columns if "_mm" in name or "active" in name or "_deg" in name]
    names = [name for name in names if not plain[name].has_nulls()]
    plain = plain[names].row(0, named=True)
    for other in (traits(turn=0.6), traits(turn=np.pi / 2), traits(zoom=1.7), traits(zoom=0.7)):
        assert other[names].row(0, named=True) == pytest.approx(plain, rel=0.02)


def posed(path, course, parts, likelihood=None):
    """A table of points with keypoints; `parts` are offsets from the centre, facing right."""
    places = path[:, None] + np.exp(1j * course)[:, None] * np.array(list(parts.values()))
    values = np.stack([places.real, places.imag, np.ones(places.shape)], axis=2)
    values[..., 2] = 1 if likelihood is None else likelihood
    values[values[..., 2] < 0.5, :2] = 0
    frames = np.arange(len(path))
    table = Detections.from_points(frames, values[..., :2].mean(axis=1), tracks=[1] * len(path))
    return table.with_rows(table.rows.with_columns(keypoints.to_column(list(parts), values)))


MOUSE = {"nose": 20, "leftEar": 5 - 6j, "rightEar": 5 + 6j, "tail_base": -30, "tail_tip": -70}


@pytest.mark.parametrize("pace", [0, 2])
def test_a_part_that_drops_out_moves_nothing(pace):
    frames = np.arange(300)
    path, course = 200 + 200j + pace * frames, frames / 40
    likelihood = np.where((frames[:, None] + 7 * np.arange(5)) % 35 < 7, 0.1, 1)
    traits = measure(posed(path, course, MOUSE, likelihood), "animals")
    assert np.abs(centres(traits) - path).max() < 0.01
    assert traits.objects["path_length_px"][0] == pytest.approx(299 * pace, abs=0.5)
    got = traits.observations["heading_deg"].to_numpy()
    assert degrees_apart(got, np.degrees(course) + 90).max() < 1


def test_landmarks_are_not_the_animal_and_unnamed_parts_get_a_head_from_motion():
    path = 200 + 200j + 2 * np.arange(100)
    table = posed(path, np.zeros(100), {"a": -20, "b": 0, "c": 20, "tl": 0, "br": 0})
    names, values = keypoints.from_column(table.rows[keypoints.KEYPOINTS])
    values[:, 3:, :2] = (10, 10), (600, 400)
    table = table.with_rows(table.rows.with_columns(keypoints.to_column(names, values)))
    traits = measure(table, "animals")
    assert centres(traits) == pytest.approx(path)
    assert traits.observations["heading_deg"].to_list() == pytest.approx([90] * 100)


def test_a_box_heads_where_it_goes():
    seen = measure(walkers(line((100, 100), (-3, 0), 20), fps=25), "animals").observations
    assert seen["heading_deg"][1:].to_list() == pytest.approx([270] * 19)
