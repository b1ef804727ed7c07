import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phenomot.discovery.dates import clock_of_names
from phenomot.discovery.patterns import read_names
from phenomot.discovery.series import ONLY, OTHERS, UnclearNamesError, split
from phenomot.errors import InputError
from phenomot.formats.options import ReadOptions


def names(layout, subjects=(1, 2), days=(1, 2, 3)):
    """Photos as they are taken: every subject on one day, then the next day."""
    pairs = [(subject, day) for day in days for subject in subjects]
    return [layout.format(s=s, d=d, n=100 + i) for i, (s, d) in enumerate(pairs)]


def suggested(listed):
    with pytest.raises(UnclearNamesError, match="--name-pattern") as caught:
        split(listed, "photos")
    return re.findall(r'--name-pattern "(.*?)"', str(caught.value))


def assert_by_subject(series, listed, count):
    assert sorted(map(sorted, series.values())) == sorted(
        sorted(listed[i::count]) for i in range(count)
    )


@pytest.mark.parametrize(
    ("layout", "label"),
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
        ("day{d}/plant{s}/top.jpg", "plant{s}"),
        ("2025-05-0{d}/col{s}.jpg", "col{s}"),
        ("2025-05-0{d}/T{s}.jpg", "T{s}"),
        ("2025-05-0{d}_col{s}.jpg", "col{s}"),
        ("T{s}_plant1_2025-05-0{d}.jpg", "T{s}_plant1"),
        ("tray1_A{s}_day{d}.jpg", "tray1_A{s}"),
        ("{d}dpi_plant{s}.jpg", "plant{s}"),
        ("plant_{s}_000{d}.jpg", "plant_{s}"),
        ("plant{s}day{d}.jpg", "plant{s}"),
        ("p{s}d{d}.jpg", "p{s}"),
        ("Col-0_rep{s}_day{d}.jpg", "rep{s}"),
        ("exp_s{s}_t00{d}.tif", "s{s}"),
        ("pot{s}_2025-05-0{d}_10-1{s}-00_jpg.rf.{n}abc.jpg", "pot{s}"),
    ],
)
def test_names_of_several_subjects_are_told_apart(layout, label):
    assert split(names(layout), "") == {
        label.format(s=s): names(layout)[s - 1 :: 2] for s in (1, 2)
    }


@pytest.mark.parametrize(
    "layout", ["{s}_day{d}.jpg", "2025-05-0{d}_{s}.jpg", "{s}_{d}.jpg", "day{d}/{s}.png"]
)
@pytest.mark.parametrize(
    "subjects",
    [
        ("7B", "35S"),
        ("Col-0", "Ws-0"),
        ("35S", "Col-0", "ein2-1", "WT"),
        ("A1", "A2", "D1", "H1"),
        ("mut_rep1", "mut_rep2", "wt_rep1", "wt_rep2"),
        ("pot_A", "pot_B"),
    ],
)
def test_genotypes_and_wells_keep_their_names(layout, subjects):
    assert list(split(names(layout, subjects), "")) == list(subjects)


@pytest.mark.parametrize(
    "layout",
    [
        "plant{n}.jpg",
        "{n}.png",
        "DSC0{n}.JPG",
        "VIS_TV_AA0{n}.jpg",
        "frame_{n}_{n}0ms.jpg",
        "plant_202{s}-05-0{d}.jpg",
        "2025-05-0{d}_0{s}-00_plant1.jpg",
        "2025-05-0{d}/1{s}-30.jpg",
        "IMG_0{n}_2025-0{s}-0{d}.jpg",
        "03-04-2025_{n}.jpg",
        "2025-05-0{d}_{s}pm_plant1.jpg",
        "plant_d{d}_h{s}.jpg",
        "camera_170000000{s}.{n}.jpg",
        "day{d}_0{s}h30.jpg",
        "fish_0{d}min_0{s}sec.jpg",
        "10.9.1.241_pos-165-003-020_2019-1{d}-2{s}-11-05_crop-img11.jpg",
    ],
)
def test_one_subject_over_time_stays_whole(layout):
    subjects = (1, 2) if "-1{d}-" in layout else (1, 7)
    assert list(
        split(names(layout, subjects, (0, 1, 2) if "-1{d}-" in layout else (1, 2, 3)), "")
    ) == [ONLY]


def test_a_time_of_day_without_a_date_is_one_series():
    assert list(split(["09-59-00.jpg", "09-59-30.jpg", "10-00-00.jpg", "10-00-30.jpg"], "")) == [
        ONLY
    ]


@pytest.mark.parametrize(
    "layout",
    [
        "2025-05-0{d}_{s}.jpg",
        "2025-05-0{d}_000{s}.jpg",
        "{s}_2025-05-0{d}_10-1{s}-00.jpg",
        "{s}_{d}.jpg",
        "plant_0{s}_0{d}.jpg",
        "Col-0_{s}_day{d}.jpg",
        "day{d}/{s}.jpg",
        "day{d}_t{s}.jpg",
        "IMG_0{n}_{s}.jpg",
        "pos-165_2019-10-2{d}-11-05_crop-img1{s}.jpg",
    ],
)
def test_names_that_can_be_read_in_two_ways_get_a_pattern_for_each(layout):
    listed = names(layout)
    first, *others = suggested(listed)
    assert_by_subject(split(listed, "", first), listed, 2)
    assert [ONLY] in [list(split(listed, "", other)) for other in others]


@pytest.mark.parametrize(
    "listed",
    [
        names("IMG_2025050{d}_1015{s}0.jpg"),
        names("IMG_0{n}_2025-05-0{d}.jpg"),
        names("day{d}_{s}.jpg", ("light", "dark")),
        names("img_{d}{s}.png", ("", "_m")),
        names("img_{d}.{s}", ("tif", "png")),
        names("{s}_day{d}.jpg", ("8h", "16h")),
        names("{s}_2025-05-0{d}.jpg", ("tp1", "tp2")),
        ["1_day1.jpg", "2_day1.jpg"],
        ["col0.jpg", "ein2.jpg", "wt.jpg"],
        ["A1.jpg", "A2.jpg", "B1.jpg", "B2.jpg"],
        ["wt_1_day1.jpg", "wt_2_day1.jpg", "mut_1_day1.jpg", "mut_2_day1.jpg"],
        ["wt_2025-01-01.jpg", "wt_2025-01-02.jpg", "mut_2025-02-01.jpg", "mut_2025-02-02.jpg"],
    ],
    ids=lambda listed: listed[1],
)
def test_what_may_hold_two_subjects_is_asked_about(listed):
    assert all(split(listed, "", pattern) for pattern in suggested(listed))


_SUBJECTS = st.sampled_from(
    [
        ("1", "2", "3", "10"),
        ("001", "002", "013"),
        ("0101", "0102", "0103"),
        ("35S", "7B", "Col-0", "ein2", "WT"),
        ("plant1", "plant2", "plant12"),
        ("A1", "A2", "B1", "D1", "H1"),
        ("D1", "D2", "D3"),
        ("t1", "t2"),
        ("img11", "img17"),
        ("wt_1", "wt_2", "mut_1", "mut_2"),
        ("Col-0", "Col-0_1", "Col-4"),
        ("0mM", "50mM", "150mM"),
        ("a", "b", "c"),
        ("0101", "0201", "0301"),
        ("CS70000", "CS70001"),
    ]
).flatmap(lambda some: st.lists(st.sampled_from(some), min_size=2, unique=True))
_TIMES = ["day{d}", "{d}dpi", "2025-05-{d:02}", "202505{d:02}_10{i}500", "t{d}", "{d}", "{d:04}"]
_LAYOUTS = ["{s}_{t}", "{t}_{s}", "{t}/{s}", "{s}/{t}", "exp2 {s}-{t} top", "IMG_{n}_{s}_{t}"]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    _SUBJECTS,
    st.sampled_from(_TIMES),
    st.sampled_from(_LAYOUTS[:2] + _LAYOUTS[3:]) | st.just("day{d}/{s}"),
    st.lists(st.integers(1, 28), min_size=2, max_size=6, unique=True),
    st.booleans(),
)
def test_two_subjects_are_never_merged(subjects, time, layout, days, one_is_missing):
    shown = {}
    for day in sorted(days):
        for i, subject in enumerate(subjects):
            name = layout.format(s=subject, t=time.format(d=day, i=i), d=day, n=1000 + len(shown))
            shown[f"{name}.jpg"] = subject
    if one_is_missing:
        shown.popitem()
    try:
        series = split(shown, "")
    except UnclearNamesError as error:
        assert '--name-pattern "' in str(error)
    else:
        assert all(len({shown[name] for name in some}) == 1 for some in series.values())


def test_case_and_padding_make_no_subject_and_a_stray_joins_none():
    listed = ["plant1_day1.jpg", "Plant01_day2.jpg", "plant2_day1.jpg", "plant2_day2.jpg"]
    series = split([*listed, "ruler.jpg"], "")
    assert {label: len(some) for label, some in series.items()} == {
        OTHERS: 1,
        "plant1": 2,
        "plant2": 2,
    }


def test_each_folder_of_a_videos_frames_is_a_series_under_its_path():
    folders = [f"day{day}/tank{tank}" for day in (1, 2) for tank in (1, 2)]
    assert list(split((f"{one}/{n}.jpg" for one in folders for n in range(9)), "")) == folders


@pytest.mark.parametrize(
    "ordered",
    [
        names("day{d}_{s}.jpg", ("morning", "evening")),
        names("{s}_2025-05-0{d}.jpg", ("am", "pm")),
        ["pot_Apr30.jpg", "pot_May2.jpg", "pot_Jun1.jpg"],
        [f"2025-05-01_{n:04}.jpg" for n in range(1, 130)],
    ],
    ids=lambda ordered: ordered[0],
)
def test_words_and_counters_give_one_series_its_order(ordered):
    assert list(split(ordered, "")) == [ONLY]
    assert clock_of_names(ordered[::-1]).names == tuple(ordered)


@pytest.mark.parametrize(
    ("pattern", "name", "reading"),
    [
        ("{sequence}_day{time}", "Col_0_DAY12.JPG", ("Col_0", "12")),
        ("{sequence}_{time}", "wt_2_2025_05_01.jpg", ("wt_2", "2025_05_01")),
        ("{time}_{sequence}", "2025-05-01_1001.jpg", ("1001", "2025-05-01")),
        ("{time}/{sequence}", "visit1/a.jpg", ("a", "visit1")),
        ("IMG_*_{sequence}", "IMG_0012_wt.jpg", ("wt", "")),
        ("{sequence}_{time}_{sequence}.jpg", "wt_3_top.xml", ("wt_top", "3")),
        ("{time}", "tray2/7.png", ("tray2", "7")),
        ("{time}.jpg", "7.png", None),
        ("p{time}", "top1.png", None),
    ],
)
def test_how_a_pattern_reads_a_name(pattern, name, reading):
    assert read_names(pattern, [name]).get(name) == reading


def test_a_pattern_that_gives_a_time_twice_or_is_misspelt_is_refused():
    with pytest.raises(UnclearNamesError, match="same sequence and time"):
        split(names("{s}_day{d}.jpg"), "", "*_day{time}")
    with pytest.raises(InputError, match="--name-pattern"):
        ReadOptions(name_pattern="{plant}_{time}")
