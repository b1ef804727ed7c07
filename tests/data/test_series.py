import pytest

from phenomot.data.series import series_in


def names(pattern, subjects=(1, 2)):
    pairs = [(subject, day) for subject in subjects for day in (1, 2, 3)]
    return [pattern.format(s=s, d=d, n=100 + i) for i, (s, d) in enumerate(pairs)]


@pytest.mark.parametrize(
    ("pattern", "label"),
    [
        ("plant{s}_2025-05-0{d}.jpg", "plant{s}"),
        ("2025-05-0{d}_plant_{s}.jpg", "plant_{s}"),
        ("0{d}May2025_pot{s}.jpg", "pot{s}"),
        ("plant_{s}_day_{d}.png", "plant_{s}"),
        ("IMG_0{n}_plant{s}.jpg", "plant{s}"),
        ("tray1_pot{s}_t{d}.jpg", "tray1_pot{s}"),
        ("line{s}_plant1_{d}.jpg", "line{s}_plant1"),
        ("A{s}_2025-05-0{d}.jpg", "A{s}"),
        ("C:\\trial\\plant{s}\\{d}.jpg", "plant{s}"),
        ("clip{s}/000{d}.jpg", "clip{s}"),
        ("day{d}/plant{s}.jpg", "plant{s}"),
        ("2025-05-0{d}/col{s}.jpg", "col{s}"),
        ("2025-05-0{d}/T{s}.jpg", "T{s}"),
        ("2025-05-0{d}_col{s}.jpg", "col{s}"),
        ("T{s}_plant1_2025-05-0{d}.jpg", "T{s}_plant1"),
        ("tray1_A{s}_day{d}.jpg", "tray1_A{s}"),
        ("{d}dpi_plant{s}.jpg", "plant{s}"),
        ("plant_{s}_000{d}.jpg", "plant_{s}"),
    ],
)
def test_names_of_several_subjects_are_told_apart(pattern, label):
    assert series_in(names(pattern)) == {
        label.format(s=s): names(pattern)[3 * s - 3 : 3 * s] for s in (1, 2)
    }


@pytest.mark.parametrize(
    "pattern",
    [
        "plant{n}.jpg",
        "plant_0{s}_0{d}.jpg",
        "plant1_{s}_{d}.jpg",
        "plant_202{s}-05-0{d}.jpg",
        "2025-05-0{d}_{s}.jpg",
        "2025-05-0{d}_0{s}-00_plant1.jpg",
        "IMG_0{n}_2025-05-0{d}.jpg",
        "phone{s}_2025-0{s}-0{d}.jpg",
        "batch{s}/{n}.jpg",
        "day{d}/{s}.jpg",
        "plant1_0{s}00_2025-05-0{d}.jpg",
        "2025-05-0{d}_{s}pm_plant1.jpg",
        "plant_d{d}_h{s}.jpg",
        "camera_170000000{s}.{n}.jpg",
        "day{d}_0{s}h30.jpg",
        "fish_0{d}min_0{s}sec.jpg",
    ],
)
def test_one_subject_over_time_stays_whole(pattern):
    assert series_in(names(pattern)) == {}


def test_case_and_padding_make_no_subject_and_a_stray_joins_none():
    given = ["plant1_day1.jpg", "Plant01_day2.jpg", "plant2_day1.jpg", "plant2_day2.jpg"]
    series = series_in([*given, "ruler.jpg"])
    assert {label: len(some) for label, some in series.items()} == {
        "others": 1,
        "plant1": 2,
        "plant2": 2,
    }


def test_each_folder_of_a_videos_frames_is_a_series_under_its_path():
    folders = [f"day{day}/tank{tank}" for day in (1, 2) for tank in (1, 2)]
    assert list(series_in(f"{one}/{n}.jpg" for one in folders for n in range(9))) == folders


def test_mornings_and_afternoons_are_not_subjects():
    assert series_in(names("{s}_2025-05-0{d}.jpg", ("am", "pm"))) == {}
