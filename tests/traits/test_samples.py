import polars as pl
import pytest

from phenomot.errors import InputError, PhenomotWarning
from phenomot.traits import Region, Regions, measure, misplaced, read_samples, summarise
from tests.traits.tracks import walkers


@pytest.fixture
def sheet(tmp_path):
    def read(text):
        (tmp_path / "samples.csv").write_text(text, encoding="utf-8")
        return read_samples(tmp_path / "samples.csv")

    return read


@pytest.fixture
def experiment(tmp_path):
    def run(names, samples, subject="fruit", regions=None):
        for name in names:
            table = walkers([(20, 20)] * 2, [(120, 20)] * 2)
            measure(table, subject, regions=regions).write(tmp_path / name)
        return summarise({name: tmp_path / name for name in names}, samples)

    return run


def test_missing_and_doubled_names_are_listed_and_no_sequence_is_dropped(sheet, experiment):
    samples = sheet("sequence,genotype,block\na,wt,1\nb,wt,2\nb,mutant,2\nzz,wt,3\n")
    missing, doubled, unused = samples.problems("abc")
    assert "no row for 'c'" in missing
    assert "several rows for 'b' (lines 3, 4)" in doubled
    assert "no sequence for 'zz' (line 5)" in unused
    tables = experiment("abc", samples)
    assert tables["sequences"][:, :3].rows() == [
        ("a", "wt", "1"),
        ("b", None, "2"),
        ("c", None, None),
    ]
    assert len(tables["objects"]) == 6
    assert set(tables["dictionary"].filter(trait="sample")["column"]) == {"genotype", "block"}


def test_settings_as_people_write_them(sheet):
    samples = sheet(
        "Video;MM per pixel;FPS;Population;Start;Subject\n"
        "Tray1.MP4;0,25;29,97;14;13.05.2025 09:30;Animals\n7;;;;;\n"
    )
    assert samples.settings("tray1") == {
        "mm_per_pixel": 0.25,
        "fps": 29.97,
        "population": 14,
        "start": "2025-05-13T09:30:00",
        "subject": "animals",
    }
    assert samples.settings("007") == {}
    assert samples.problems(["tray1", "007"]) == []


def test_a_row_for_one_sequence_is_not_lent_to_another_with_a_like_name(sheet):
    samples = sheet("sequence,genotype\n1,wt\n")
    assert "no row for '01'" in samples.problems(["1", "01"])[0]


def test_a_subject_tag_and_a_breeding_population_are_facts(sheet):
    samples = sheet("sequence,subject,population\na,M12,F2\n")
    assert samples.settings("a") == {}
    assert samples.about("a") == {"sample_subject": "M12", "sample_population": "F2"}


def test_two_spellings_of_a_group_are_pointed_out(sheet):
    samples = sheet("sequence,treatment,genotype,mm/px\na,drought,Aa,NaN\nb,Drought,aa,2\n")
    (problem,) = samples.problems("ab")
    assert "'drought' and 'Drought' in treatment will be separate groups" in problem
    assert [samples.settings(name) for name in "ab"] == [{}, {"mm_per_pixel": 2}]


def test_a_workbook_is_read(tmp_path):
    pl.DataFrame({"sequence": [1, 2], "line": ["007", "=x"], "fps": [5.0, 2.5]}).write_excel(
        tmp_path / "s.xlsx"
    )
    samples = read_samples(tmp_path / "s.xlsx")
    assert samples.settings("2") == {"fps": 2.5}
    assert samples.about("1") == {"sample_line": "007"}


def test_each_pot_of_a_tray_can_have_its_own_row(sheet, experiment):
    samples = sheet("sequence,pot,genotype,light\ntray,A1,wt,low\ntray,a2,mutant,low\n")
    pots = Regions([Region.box(f"A{i + 1}", "pot", 100 * i, 0, 100, 50) for i in range(2)])
    tables = experiment(["tray"], samples, "leaves", pots)
    assert samples.problems(["tray"]) == []
    assert tables["plants"].select("plant", "genotype").rows() == [("A1", "wt"), ("A2", "mutant")]
    assert tables["sequences"].select("genotype", "light").rows() == [(None, "low")]


def test_wells_match_as_people_name_them_and_one_without_a_row_is_listed(sheet, experiment):
    samples = sheet("sequence,well,strain\nplate,A01,wt\nplate,B2,mutant\n")
    wells = Regions([Region.box(f"well-A{i + 1}", "arena", 100 * i, 0, 100, 50) for i in range(2)])
    with pytest.warns(PhenomotWarning) as told:
        tables = experiment(["plate"], samples, "animals", wells)
    assert "no row for 'well-A2' of 'plate'" in str(told[0].message)
    assert str(told[1].message).endswith("'plate' has no well B2.")
    assert tables["objects"]["strain"].to_list() == ["wt", None]


@pytest.mark.parametrize(
    ("drawn", "extra", "genotypes"),
    [(False, False, ["wt", "mutant"]), (False, True, [None, None]), (True, True, ["wt", "mutant"])],
)
def test_a_sheet_with_more_pots_than_were_fitted_is_not_guessed_at(
    sheet, experiment, tmp_path, drawn, extra, genotypes, recwarn
):
    samples = sheet("sequence,plant,genotype\ntray,1,wt\ntray,2,mutant\n" + "tray,3,wt\n" * extra)
    pots = Regions([Region.box(str(i + 1), "pot", 100 * i, 0, 100, 50) for i in range(2)])
    tables = experiment(["tray"], samples, "plants", pots if drawn else None)
    assert tables["plants"]["genotype"].to_list() == genotypes
    problems = misplaced({"tray": tmp_path / "tray"}, samples)
    assert problems == [str(one.message) for one in recwarn]
    assert ["has no plant 3" in one for one in problems] == [True] * extra
    assert any("shifted the names" in one for one in problems) == (extra and not drawn)


def test_hand_counts_in_the_sheet_correct_every_row(sheet, experiment):
    tables = experiment("ab", sheet("sequence,Hand count\na,3\nb,\n"))
    assert tables["sequences"]["corrected_count"].to_list() == [3, 3]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sequence,fps\na,fast\n", "line 2: 'fast' in fps is not a number"),
        ("sequence,mm_per_pixel\na,0\n", "line 2: mm_per_pixel is '0.0'"),
        ("sequence,fps,interval\na,5,4h\n", "either fps or interval"),
        ("sequence,start\na,03/04/2025\n", "may be 3 April"),
        ("fps,population\n5,3\n", "no column names the sequences"),
        ("sequence,subject\na,leaf\n", "Choose from: general, leaves"),
        ("", "has no rows"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_place(sheet, text, words):
    with pytest.raises(InputError, match=words):
        sheet(text)
