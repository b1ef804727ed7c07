"""One clock, from names, files and settings."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from PIL import Image

import phenomot
from phenomot import media
from phenomot.data import Clock, Detections, Facts
from phenomot.errors import InputError
from phenomot.experiment.settings import Settings
from phenomot.experiment.timing import with_time
from tests.media.test_photos import save

DAYS = [1, 2, 3, 7, 8, 9]


def timed(clock, facts=None, **settings):
    table = Detections.from_xywh([], [], clock=clock, facts=facts)
    return with_time(table, Settings(**settings), "here").clock


def days(folder, names, **settings):
    for name in names:
        save(folder / f"{name}.png")
    seconds = timed(media.open_frames(folder, name_pattern="*").clock, **settings).seconds
    return None if seconds is None else pytest.approx(seconds / 86400)


@pytest.mark.parametrize("settings", [{}, {"interval": "1d"}])
@pytest.mark.parametrize(
    "name", ["2025-05-0{}", "day{}", "plant1_day_{}", "{}das_001", "Col0_DAG0{}", "pot2_{}_dpi"]
)
def test_a_hole_in_dates_or_days_stays(tmp_path, name, settings):
    assert days(tmp_path, map(name.format, DAYS), **settings) == [0, 1, 2, 6, 7, 8]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["week1", "week2", "week4"], [0, 7, 21]),
        (["30min", "12h", "1d"], np.array([0, 11.5, 23.5]) / 24),
        (["day1_06h", "day1_18h", "day3_06h"], [0, 0.5, 2]),
        (["day_001", "day_002", "day_003"], None),
        (["salt_24h_1", "salt_24h_2"], None),
        (["H1", "H2", "H3"], None),
    ],
)
def test_other_units_in_names(tmp_path, names, expected):
    assert days(tmp_path, names) == expected


@pytest.mark.parametrize("settings", [{"interval": "4h"}, {"interval": "2d"}, {"fps": 25}])
@pytest.mark.parametrize("name", ["2025-05-0{}", "day{}"])
def test_a_contradiction_is_an_error(tmp_path, name, settings):
    with pytest.raises(InputError, match=r"contradicts the names.*1 d apart"):
        days(tmp_path, map(name.format, DAYS), start="2025-05-01", **settings)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([f"frame_{n:03}" for n in DAYS], [0, 1, 2, 6, 7, 8]),
        (["t0", "t10", "t20", "t50"], [0, 1, 2, 5]),
        (["IMG_4031", "IMG_4032", "IMG_4040"], [0, 1, 2]),
        (["0429", "0430", "0501"], [0, 1, 2]),
    ],
)
def test_a_hole_in_a_running_number_stays(tmp_path, names, expected):
    assert days(tmp_path, names, interval="1d") == expected


def test_several_photos_a_day_stay_on_their_days(tmp_path):
    names = ["day1_pm", "day2_am", "day2_pm", "day5_am", "day5_pm"]
    assert days(tmp_path, names, interval="12h") == [0, 0.5, 1, 3.5, 4]
    with pytest.raises(InputError, match="2 lie within 1 d"):
        days(tmp_path, names, interval="3d")


def test_exif_refines_day_numbers_only_if_it_agrees(tmp_path):
    for folder, stamps in (("a", ["04 08", "05 14", "08 08"]), ("b", ["04 08", "04 09", "04 10"])):
        for day, stamp in zip((1, 2, 5), stamps, strict=True):
            save(tmp_path / folder / f"day{day}.jpg", taken=f"2024:03:{stamp}:00:00")
    clocks = [media.open_frames(tmp_path / folder).clock for folder in "ab"]
    assert [(one.seconds / 86400).tolist() for one in clocks] == [[0, 1.25, 4], [0, 1, 4]]
    assert [one.start for one in clocks] == [datetime(2024, 3, 4, 8), None]


def test_a_wrong_camera_clock_yields_only_to_a_whole_clock():
    clock = Clock(np.arange(1, 4), np.array([0.0, 60, 120]), datetime(2000, 1, 1))
    with pytest.raises(InputError, match="give --start with it"):
        timed(clock, interval="1h")
    assert timed(clock, interval="1h", start="2025-05-01").seconds.tolist() == [0, 3600, 7200]


def test_a_videos_rate_is_replaced_and_its_dropped_frames_are_not():
    shown = np.delete(np.arange(40), [20, 21])
    assert timed(Clock(np.arange(1, 39), shown / 25), interval="1min").seconds == pytest.approx(
        60 * shown
    )
    coarse = np.round(np.arange(40) * 1.2) / 30  # 25 frames a second, stamped in thirtieths
    assert timed(Clock(np.arange(1, 41), coarse), fps=25).seconds == pytest.approx(
        np.arange(40) / 25
    )


def test_frames_that_were_not_looked_at_are_a_hole():
    names = tuple(f"{n}.png" for n in DAYS)
    assert timed(Clock(np.array(DAYS), names=names), fps=1).seconds.tolist() == [0, 1, 2, 6, 7, 8]


def test_numbered_rows_take_the_days_of_their_photos(tmp_path):
    for day in DAYS:
        save(tmp_path / f"day{day}.png")
    rows, facts = Clock(np.arange(1, 7)), Facts(media=str(tmp_path))
    assert timed(rows, facts, interval="1d").seconds[-1] == 8 * 86400
    with pytest.raises(InputError, match="contradicts the names"):
        timed(rows, facts, interval="1h")


@pytest.mark.parametrize("name", ["2025-05-0{}", "day{}"])
def test_growth_over_a_hole_has_its_true_rate(tmp_path, name):
    for day in DAYS:
        labels = np.zeros((60, 60), np.uint8)
        labels[10:30, 10 : 30 + day] = 1
        (tmp_path / "labels").mkdir(exist_ok=True)
        Image.fromarray(labels).save(tmp_path / "labels" / f"{name.format(day)}.png")
    summary = phenomot.run(tmp_path / "labels", tmp_path / "out", subject="leaves", interval="1d")
    leaf = summary.results[0].table("objects")
    assert leaf.select("duration_days", pl.col("growth_rate_px2_per_day").round(3)).row(0) == (
        8,
        20,
    )
