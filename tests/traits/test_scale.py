import json

import cv2
import numpy as np
import pytest

from phenomot.errors import InputError
from phenomot.traits import MarkerNotFoundError, Scale, measure, top_speed_in_pixels
from tests.traits.tracks import labelled, line, walkers

PER_MM = 4  # pixels of the drawn sheet
TILTED = np.array([[0.62, 0.14, 40], [-0.03, 0.6, 50], [0.00004, 0.00028, 1]])


def photo(view, dictionary=cv2.aruco.DICT_5X5_100):
    """A sheet with a 60 mm marker, seen through a homography from the sheet's pixels."""
    sheet = np.full((1000, 1200), 230, np.uint8)
    codes = cv2.aruco.getPredefinedDictionary(dictionary)
    sheet[100:340, 100:340] = cv2.aruco.generateImageMarker(codes, 7, 60 * PER_MM).clip(20, 230)
    seen = cv2.warpPerspective(
        cv2.GaussianBlur(sheet, (0, 0), 1.5), view, (800, 600), borderValue=200
    )
    return np.dstack(
        [(seen + np.random.default_rng(0).integers(0, 8, seen.shape)).astype(np.uint8)] * 3
    )


def test_two_points_give_the_scale():
    scale = Scale.from_text("10, 10, 40, 50, 100mm")
    got = measure(walkers(line((0, 0), (3, 4), 3), fps=2), scale=scale).objects
    assert got.select("path_length_mm", "mean_speed_mm_per_s", "box_area_mm2").row(0) == (
        20,
        20,
        1600,
    )
    assert top_speed_in_pixels(10, walkers([(5, 5)]), scale) == 5


@pytest.mark.parametrize("text", ["1,2,3", "1,1,1,1,5", "0,0,5,5,-1", "a,b,c,d,e", "0,0,5,5,nan"])
def test_bad_points_are_refused(text):
    with pytest.raises(InputError):
        Scale.from_text(text)


def test_a_marker_corrects_perspective():
    scale = Scale.from_json(json.loads(json.dumps(Scale.from_marker(photo(TILTED), 60).to_json())))
    sheet = np.zeros((1000, 1200), np.uint8)
    for label, corner in enumerate([(500, 120), (800, 700)], 1):
        sheet[corner[1] : corner[1] + 80, corner[0] : corner[0] + 200] = label  # 50 by 20 mm
    table = labelled([cv2.warpPerspective(sheet, TILTED, (800, 600), flags=cv2.INTER_NEAREST)])
    near, far = measure(table).objects["area_px2"]
    assert near > 1.4 * far
    got = measure(table, scale=scale)
    assert got.objects["area_mm2"].to_list() == pytest.approx([1000, 1000], rel=0.03)
    apart = np.diff(got.observations.select("cx_mm", "cy_mm").to_numpy(), axis=0)
    assert np.linalg.norm(apart) == pytest.approx(np.hypot(300, 580) / PER_MM, rel=0.02)


@pytest.mark.parametrize("dictionary", [cv2.aruco.DICT_4X4_50, cv2.aruco.DICT_6X6_250])
def test_a_small_marker_seen_squarely_gives_one_scale_for_the_whole_frame(dictionary):
    view = np.vstack([cv2.getRotationMatrix2D((300, 300), 25, 0.25), [0, 0, 1]])
    scale = Scale.from_marker(photo(view, dictionary), 60)
    assert scale.mm_per_pixel == pytest.approx(1, rel=0.005)
    assert not scale.matrix[2, :2].any()


def test_a_closely_cut_label_at_the_frames_edge_is_found():
    image = np.full((300, 400), 120, np.uint8)
    image[215:295, 20:100] = 255
    codes = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    image[225:285, 30:90] = cv2.aruco.generateImageMarker(codes, 1, 60)
    assert Scale.from_marker(image, 30).mm_per_pixel == pytest.approx(0.5, rel=0.005)


def test_a_speck_that_reads_as_a_code_sets_no_scale():
    speck = np.full((200, 200), 255, np.uint8)
    codes = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    speck[50:68, 50:68] = cv2.aruco.generateImageMarker(codes, 7, 18)
    with pytest.raises(InputError, match="24 px or more"):
        Scale.from_marker(speck, 50)


def test_a_photo_without_a_marker_says_so():
    with pytest.raises(MarkerNotFoundError, match="No ArUco marker"):
        Scale.from_marker(np.zeros((100, 100, 3), np.uint8), 50)
