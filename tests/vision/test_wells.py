import cv2
import numpy as np
import pytest

from phenomot.traits import Region
from phenomot.vision import find_wells
from tests.vision.plates import plate


def is_found(scene):
    """Whether the wells have the right names and places, and each animal is in its own."""
    wells = find_wells(scene.picture, scene.detections)
    if [well.name for well in wells] != scene.names:
        return False
    middles = np.array([well.outline.mean(axis=0) for well in wells])
    inside = [
        Region("", "arena", well.outline).contains(scene.detections.centres[scene.homes == i])
        for i, well in enumerate(wells)
    ]
    near = np.abs(middles - scene.centres).max() < 0.01 * scene.picture.shape[1]
    return near and np.concatenate(inside).mean() > 0.999


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        ((2, 3, "round"), {"style": "rims"}),
        ((3, 4, "round"), {"style": "dark", "turn": 25, "width": 400}),
        ((4, 6, "square"), {"style": "rims", "turn": -8, "tilt": 0.15}),
        ((5, 7, "round"), {"stagger": True, "misses": 0.3}),
        ((8, 12, "round"), {"style": "rims", "width": 1920, "turn": 2}),
        ((8, 12, "square"), {"style": "dark"}),
        ((10, 2, "tube"), {"turn": 4}),
        ((8, 1, "tube"), {"style": "rims", "turn": -15}),
    ],
)
def test_wells_and_tubes_are_found_and_named(layout, options):
    assert is_found(plate(100, *layout, **options))


def test_empty_and_shared_wells_shift_no_name():
    counts = np.ones((4, 6), int)
    counts[0], counts[:, 0], counts[2, 3] = 0, 0, 3
    assert is_found(plate(101, 4, 6, counts=counts.ravel()))


def test_a_round_well_is_a_circle_at_its_wall_and_a_square_one_has_four_corners():
    scene = plate(102, 3, 4)
    radius = 0.42 * np.hypot(*scene.centres[1] - scene.centres[0])
    well = find_wells(scene.picture, scene.detections)[0]
    assert well.circle == pytest.approx((*scene.centres[0], radius), abs=3)
    scene = plate(102, 3, 4, "square")
    well = find_wells(scene.picture, scene.detections)[0]
    assert (well.circle, len(well.outline)) == (None, 4)


@pytest.mark.parametrize("speed", [0, 0.5, 4, 60])
@pytest.mark.parametrize("layout", [(4, 6, "round"), (5, 5, "square"), (12, 1, "tube")])
def test_holes_a_printed_grid_and_slats_are_no_arenas(layout, speed):
    scene = plate(103, *layout, walls=False, speed=speed)
    assert find_wells(scene.picture, scene.detections) == []


def test_animals_that_never_move_show_no_walls():
    scene = plate(104, 4, 6, speed=0)
    assert find_wells(scene.picture, scene.detections) == []


def test_animals_that_keep_their_places_in_a_plain_tank_have_no_arenas():
    scene = plate(105, 4, 6)
    assert find_wells(cv2.blur(scene.picture, (301, 301)), scene.detections) == []


def test_no_plate_is_found_whose_wells_would_leave_animals_out():
    scene = plate(106, 4, 6)
    scene.picture[:, int(scene.centres[4:6, 0].mean()) :] = 110  # the last column is not to be seen
    assert find_wells(scene.picture, scene.detections) == []
