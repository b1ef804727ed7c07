"""Paths over the ground, when the camera moves."""

import numpy as np
import pytest

from phenomot.errors import InputError, PhenomotWarning
from phenomot.traits import Region, Regions, measure
from tests.traits.tracks import walkers

FRAMES = np.arange(100)
PLACES = np.array([60 * (i % 5) + 60j * (i // 5) + 100 + 100j for i in range(20)])[:, None]


def filmed(paths):
    noise = np.random.default_rng(0).normal(0, 0.3, (*paths.shape, 2))
    return walkers(*(np.stack([paths.real, paths.imag], axis=2) + noise), fps=25)


@pytest.mark.parametrize("turn", [0, 0.05])
@pytest.mark.parametrize("walking", [0, 8])
def test_a_bump_is_taken_out(turn, walking):
    ground = PLACES + FRAMES * (np.arange(20) < walking)[:, None] * 2 * np.exp(1j * PLACES.real)
    seen = np.where(FRAMES < 50, ground, ground * np.exp(1j * turn) + 30)
    with pytest.warns(PhenomotWarning, match="jumped at once in frame 50"):
        traits = measure(filmed(seen), "animals")
    assert traits.sequence["camera"][0] == "bumps removed"
    assert traits.objects["active_share"][walking:].max() == 0
    paths = traits.objects["path_length_px"].to_numpy()
    assert paths == pytest.approx(198 * (np.arange(20) < walking), abs=2)


def test_a_group_that_moves_as_one_keeps_its_paths_and_is_named():
    with pytest.warns(PhenomotWarning, match="cannot tell a group from a moving camera"):
        traits = measure(filmed(PLACES + 0.5 * FRAMES), "animals")
    assert traits.sequence["camera"][0] == "may have moved"
    assert traits.objects["path_length_px"].to_numpy() == pytest.approx(49.5, rel=0.03)


@pytest.mark.filterwarnings("error")
def test_two_flies_in_a_chase_beside_a_third_are_no_moving_camera():
    chase = 400 + 400j + 200 * np.exp(0.02j * (FRAMES - np.array([[0], [8]])))
    third = 700 + 100j + 0.5 * FRAMES
    assert (
        measure(filmed(np.vstack([chase, third])), "animals").sequence["camera"][0]
        == "assumed still"
    )


@pytest.mark.filterwarnings("error")
def test_animals_that_start_at_once_in_all_directions_are_no_bump():
    leaps = 30 * np.exp(1j * np.arange(20))[:, None] * (FRAMES >= 50)
    traits = measure(filmed(PLACES + leaps), "animals")
    assert traits.sequence["camera"][0] == "assumed still"
    assert traits.objects["path_length_px"].to_numpy() == pytest.approx(30, rel=0.03)


def test_the_cameras_motion_gives_paths_and_zones_over_the_floor():
    turn, shift = np.exp(0.01j), -3 + 1j
    ground = np.array([100 + 100j + 0 * FRAMES, 200 + 100j + 2 * FRAMES])
    seen = ground * turn**FRAMES + shift * (turn**FRAMES - 1) / (turn - 1)
    step = [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]]
    motion, tracks = np.tile(step, (100, 1, 1)), filmed(seen)
    nest = Regions([Region.circle("nest", "zone", 100, 100, 20)])
    traits = measure(tracks, "animals", camera_motion=motion, regions=nest)
    assert traits.sequence["camera"][0] == "measured"
    assert traits.objects["path_length_px"].to_list() == pytest.approx([0, 198], abs=1)
    assert traits.tables["zones"]["zone_share"].to_list() == [1, 0]
    for name, true in (("cx_px", seen), ("ground_x_px", ground)):
        assert traits.observations[name].to_numpy() == pytest.approx(true.real.ravel(), abs=1.5)

    motion[40] = np.nan
    lapsed = measure(tracks, "animals", camera_motion=motion).objects
    assert lapsed["path_length_px"].to_list() == pytest.approx([0, 196], abs=1)
    with pytest.raises(InputError, match="each of the 100 frames"):
        measure(tracks, camera_motion=motion[1:])
