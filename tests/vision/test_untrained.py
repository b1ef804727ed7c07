import cv2
import numpy as np
import pytest

from phenomot import simulate, vision
from phenomot.data import masks
from phenomot.vision.detectors.leaves import LeafDetector
from tests.vision.frames import photographed


def matched(found, truth):
    """Return the recall and precision of masks at an overlap of one half."""
    hits = 0
    for frame in truth.clock.frames:
        own, true = (t.rows.filter(t.frames == frame)["mask"].to_list() for t in (found, truth))
        hits += np.count_nonzero(masks.overlaps(own, true) > 0.5)
    return hits / len(truth), hits / len(found)


def test_a_rosette_is_split_into_its_leaves(tmp_path):
    scene = simulate.rosette(frames=10, interval=3 * 86400)
    photographed(scene, tmp_path)
    seen = vision.detect(tmp_path, cues=False)
    assert seen.notes["subject"] == "leaves" and "plant" not in seen.found.rows
    assert min(matched(seen.found, scene.truth)) > 0.8
    assert "green plants" in vision.describe(seen.notes)[0]


@pytest.mark.parametrize("zoom", [0.5, 6])
def test_the_leaf_splitter_sizes_itself(zoom):
    pixels = simulate.rosette().draw(20)
    other = cv2.resize(
        pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else 1
    )
    areas = [np.sort(masks.areas(LeafDetector()(one).masks))[-5:] for one in (pixels, other)]
    assert areas[1] / zoom**2 == pytest.approx(areas[0], rel=0.25)


def test_a_tray_splits_into_plants_with_their_own_leaves(tmp_path):
    scene = simulate.rosette(frames=8, interval=4 * 86400, plants=6, pot_size=200)
    photographed(scene, tmp_path)
    seen = vision.detect(tmp_path)
    pot = np.linalg.norm(seen.found.centres[:, None] - scene.pots[:, :2], axis=2).argmin(1)
    assert seen.notes["plants"] == 6
    assert np.array_equal(seen.found.rows["plant"], pot + 1)
    assert np.mean(seen.hints.group == pot + 1) > 0.95
