"""Floors for HOTA, and ceilings for the count error, of `auto` with no option.

Each pair is a measured HOTA, and count error in percent. Raise a floor when the tracker gains. A
commit that lowers one says why.
"""

from functools import partial

import pytest

import phenomot
from phenomot.simulate import Detector, fruit_row, larvae_tray, rosette
from tests.shared import shared

HOTA_MARGIN = 0.3
COUNT_MARGIN = 1.0  # percentage points

SUITES = {
    "bees": (85.69, 19.58),
    "fish-tank": (83.68, 8.81),
    "grape-drone": (33.97, 9.02),
    "grape-drone-1hz": (81.83, 7.8),
    "grape-rows": (98.81, 3.51),
    "larvae-tray": (82.31, 0.5),
    "leaf-daily": (99.66, 1.56),
    "leaf-turned": (98.19, 0.52),
    "people": (61.16, 17.7),
    "wildlife": (76.35, 5.26),
    "zebrafish": (67.71, 0.0),
    "zebrafish-10hz": (70.05, 0.0),
}

plant = partial(rosette, frames=20, pot_size=200, masks=False)
SCENES = {
    "leaves": (plant, 92.07, 2.08),
    "leaves in turned pots": (partial(plant, turned=0.5), 91.44, 2.08),
    "fruit": (partial(fruit_row, fruit=30), 91.37, 0.0),
    "fast fruit in a narrow view": (
        partial(
            fruit_row, fruit=40, fps=30, speed=0.8, size=(240, 540), detector=Detector(miss=0.2)
        ),
        78.22,
        3.33,
    ),
    "animals": (partial(larvae_tray, animals=30, frames=150), 93.95, 0.0),
    "crowded animals at a low rate": (
        partial(
            larvae_tray,
            animals=40,
            frames=100,
            fps=2,
            size=(480, 360),
            detector=Detector(miss=0.1, false=0.05),
        ),
        89.18,
        0.0,
    ),
}


def assert_no_worse(truth, detections, hota, count_error):
    scores = phenomot.evaluate(truth, phenomot.track(detections))
    assert scores["HOTA"] >= hota - HOTA_MARGIN
    assert scores["count_error"] <= count_error + COUNT_MARGIN


@pytest.mark.parametrize("suite", SUITES)
def test_suite(suite):
    folders = sorted(info.parent for info in shared(f"bench/{suite}").glob("*/seqinfo.ini"))
    truth = [phenomot.read(folder / "gt/gt.txt") for folder in folders]
    assert_no_worse(truth, [phenomot.read(folder) for folder in folders], *SUITES[suite])


@pytest.mark.parametrize("name", SCENES)
def test_simulated_scenes(name):
    simulate, hota, count_error = SCENES[name]
    scenes = [simulate(seed=seed) for seed in range(6)]
    truth, detections = [one.truth for one in scenes], [one.detections for one in scenes]
    assert_no_worse(truth, detections, hota, count_error)


@pytest.mark.parametrize(
    ("name", "hota", "count_error"),
    [("hive/hive2420-later", 86.93, 5.59), ("things/ball-3", 54.0, 21.28)],
)
def test_scenes_where_individuals_keep_coming_and_going(name, hota, count_error):
    folder = shared(f"data/more-tracks/{name}")
    assert_no_worse(phenomot.read(folder / "gt/gt.txt"), phenomot.read(folder), hota, count_error)
