import base64
import re
import shutil
from functools import cache
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy import stats

from phenomot import Detections, Facts, InputError, PhenomotWarning
from phenomot.report import gallery, write_report
from phenomot.report.answers import findings_of
from tests.experiment.scenes import walkers
from tests.report.experiments import AWKWARD, KINDS, page_of, said, tracked


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """Return the result folder of a kind of experiment, with its report. Each is made once."""

    @cache
    def make(kind):
        return write_report(KINDS[kind](tmp_path_factory.mktemp(kind))).parent

    return make


def numbers(text):
    found = re.findall(r"-?\d[\d,]*\.?\d*", text.replace("\N{MINUS SIGN}", "-"))
    return [float(one.replace(",", "")) for one in found]


def layout(out, **choices):
    return findings_of(out, **choices).designs[0]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_opens_alone_offline_and_fits_a_phone(reported, tab, tmp_path, kind):
    alone = tmp_path / "sent.html"
    shutil.copy(reported(kind) / "report.html", alone)
    tab.page.set_viewport_size({"width": 390, "height": 800})
    tab.page.goto(alone.as_uri())
    assert (tab.errors, tab.requests) == ([], [alone.as_uri()])
    assert tab.page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 390
    headings = tab.page.locator("h2").all_inner_texts()
    assert headings[1:][-4:] == ["How far to trust it", "Individuals", "Terms", "Methods"]
    text = tab.page.locator("body").text_content()
    assert not re.search(r"\b(nan|inf|null)\b|None(?! of)", text)
    assert str(reported(kind).parent) not in text  # where it lay is nobody else's business


def test_all_that_is_folded_is_printed_and_fits_the_paper(reported, tab):
    tab.page.set_viewport_size({"width": 688, "height": 1000})  # A4, less its margins
    tab.page.goto((reported("larvae") / "report.html").as_uri())
    hidden = "[...document.querySelectorAll('table')].filter(one => !one.checkVisibility()).length"
    folded = tab.page.evaluate(hidden)
    tab.page.locator("#answer-1 summary").first.click()
    assert tab.page.evaluate(hidden) == folded - 1 > 0
    tab.page.emulate_media(media="print")
    assert tab.page.evaluate(hidden) == 0
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 688


def test_terms_are_explained_and_papers_cited_in_full(reported):
    page = page_of(reported("genotypes"))
    terms = [term.get_text() for term in page.select("#terms dt")]
    assert {"Relative growth rate", "95% interval"} <= set(terms) and "Polarisation" not in terms
    papers = [paper.get_text() for paper in page.select("#methods li")][1:]
    assert len(papers) == 3 and all(
        re.match(r"\w+ [A-Z]+.* \(\d{4}\)\. .+\. \w", p) for p in papers
    )


def test_users_text_stays_text_in_the_page_and_the_figures(reported, tab):
    out = reported("genotypes")
    tab.page.goto((out / "report.html").as_uri())
    answer = tab.page.locator(".answer").first.inner_text()
    assert f"lower in {AWKWARD[0]} than in {AWKWARD[1]} WT" in answer
    assert tab.page.locator("img[onerror]").count() == 0
    figure = ElementTree.parse(next((out / "figures").glob("01-*.svg")))
    texts = ["".join(text.itertext()) for text in figure.findall(".//{*}text")]
    assert AWKWARD[0] in texts and any(text.startswith(AWKWARD[1][:12]) for text in texts)


def test_the_answer_is_welchs_interval_over_plants(reported):
    out = reported("genotypes")
    areas = pl.read_csv(out / "tables/plants.csv")["total_area_mm2"].to_numpy()
    dwarf, wild = areas[:3], areas[3:6]
    interval = stats.ttest_ind(dwarf, wild, equal_var=False).confidence_interval()
    lead, detail, *_ = (p.get_text() for p in page_of(out).select("#answer-1 .answer"))
    assert numbers(lead)[0] == pytest.approx(100 - 100 * dwarf.mean() / wild.mean(), abs=0.5)
    assert numbers(lead)[-2:] == pytest.approx([dwarf.mean(), wild.mean()], abs=0.5)
    expected = [dwarf.mean() - wild.mean(), 95, *interval, 3, 3]
    assert numbers(detail) == pytest.approx(expected, abs=0.5)
    assert "gives no genotype for p6" in said(out)


def test_plants_that_share_a_tray_are_not_replicates_unless_asked(reported):
    out = reported("trays")
    assert "from 2 and 2 trays" in said(out)
    by_plant = layout(out, unit="plant")
    assert by_plant.table("plants")["unit"].n_unique() == 16 and "share a tray" in by_plant.notes[0]


def test_groups_within_one_recording_are_compared_over_arenas(reported):
    assert "from 4 and 4 arenas" in said(reported("arenas"))


def test_groups_replicates_and_the_reference_can_be_chosen(reported):
    out = reported("genotypes")
    assert layout(out, by=["AREA"], reference="2").groups == ["2", "1"]
    assert len(layout(out, by=["genotype", "area"]).groups) == 5
    assert layout(out, unit="tray").table("plants")["unit"].to_list() == list("aabccdd")


def test_a_row_without_fruit_counts_as_zero_and_one_row_keeps_its_correction(reported):
    out = reported("rows_of_fruit")
    rows = pl.read_csv(out / "tables/sequences.csv")
    red = pl.read_csv(out / "tables/classes.csv").filter(
        sequence=rows["sequence"][4], **{"class": "red"}
    )
    assert f"from {red['count'].item() / 2:.2f} in Yolo" in said(out)
    assert f"had {rows['correction_factor'][0]:.2f} fruit" in said(write_report(out / "row 2"))


def test_missing_scale_time_masks_and_confidences_are_named(reported):
    text = said(reported("bare_plants"))
    for words in ("leaf box area", "px²", "lengths are in pixels", "time is in frames", "11 to 15"):
        assert words in text
    assert "does not say how sure" in said(reported("published"), "#trust")
    assert "sweet pepper" in page_of(reported("published")).select_one("#methods ol").get_text()
    assert "All 2 detections were rejected" in said(reported("all_rejected"))


def test_doubts_and_rejections_add_up_to_those_in_the_files(reported):
    out = reported("rows_of_fruit")
    links, rows = (
        pl.concat(pl.read_csv(path, infer_schema=False) for path in out.glob(f"row*/{name}.csv"))
        for name in ("links", "tracks")
    )
    doubts = (links["confidence"].cast(float) < 0.9).sum()
    status = dict(rows["status"].value_counts().rows())
    tiles = [numbers(tile.get_text()) for tile in page_of(out).select("#trust .tile b")]
    assert tiles == [
        [doubts, len(links)],
        [status["rejected"], len(rows) - status["filled"]],
        [status["filled"], len(rows) - status["rejected"]],
    ]


def test_a_time_lapse_gives_its_speed_per_hour(reported):
    out = reported("leaf_and_fruit_points")
    speed = pl.read_csv(out / "animals/sequence.csv")["mean_speed_px_per_s"][0]
    assert f"{3600 * speed:.3f} px/h" in said(out, "#answer-3")


def test_a_large_screen_is_grouped_by_its_lines_and_a_dead_plant_has_no_size(reported):
    design = layout(reported("screen"))
    assert (design.by, len(design.groups)) == (["line"], 12)
    dead = design.table("timeline").filter(sequence="p5")
    assert dead["leaf_count"].to_list() == [0] * 6 and dead["total_area"].count() == 0


def test_pixels_are_never_pooled_with_millimetres(tmp_path):
    tables = {"a": walkers(), "b": walkers(seed=1), "c": walkers(seed=2)}
    out = tracked(tmp_path, tables, {"mm_per_pixel": [0.5, None, 0.25]})
    batches = [design.batch for design in findings_of(out).designs]
    assert [(one.names, one.units.length) for one in batches] == [
        (list("abc"), "mm"),
        (["b"], "px"),
    ]
    speeds = batches[0].tables["sequences"]["mean_speed"]
    assert speeds.is_null().to_list() == [False, True, False]


def two_squares(folder):
    """A red square that grows lighter with each photo, and a blue one that starts in photo 5."""
    (photos := folder / "photos").mkdir()
    rows = []
    for frame in range(1, 9):
        picture = Image.new("RGB", (200, 100))
        for x, colour in [(0, (100 + 15 * frame, 0, 0)), (150, (0, 0, 255))][: 1 + (frame > 4)]:
            picture.paste(colour, (x + frame, 30, x + frame + 30, 60))
            rows.append((frame, (x + frame, 30, 30, 30)))
        picture.save(photos / f"{frame}.png")
    table = Detections.from_xywh(*zip(*rows, strict=True), facts=Facts(media=str(photos)))
    return tracked(folder, {"squares": table}, subject="leaves", pixels=False)


def test_a_strip_shows_its_own_individual_in_the_frames_that_it_names(tmp_path):
    red, blue = page_of(write_report(two_squares(tmp_path))).select(".strip")
    middles = []
    for strip in (red, blue):
        picture = Image.open(BytesIO(base64.b64decode(strip.img["src"].partition(",")[2])))
        middles.append(np.asarray(picture, int)[48, 49::98])
    assert middles[0][:, 0] == pytest.approx(100 + 15 * np.arange(1, 9), abs=6)
    assert middles[1] == pytest.approx(np.array([[255] * 3] * 4 + [[0, 0, 255]] * 4), abs=6)
    assert [time.get_text() for time in blue.select(".times span")] == [""] * 4 + list("5678")


def test_strips_that_are_left_out_are_owned_up_to(tmp_path, monkeypatch):
    out = two_squares(tmp_path)
    monkeypatch.setattr(gallery, "_MOST_STRIPS", 1)
    assert "shows 1 of 2 tracks" in said(write_report(out), "#individuals")
    assert len(page_of(write_report(out, strips="all")).select(".strip")) == 2
    shutil.rmtree(tmp_path / "photos")
    with pytest.warns(PhenomotWarning, match="does without these pictures"):
        assert "no crops" in said(write_report(out), "#individuals")


def test_figures_are_saved_and_a_new_report_removes_only_its_own(reported, tmp_path):
    out = shutil.copytree(reported("published"), tmp_path / "out")
    figures = out / "figures"
    before = {path.name for path in figures.iterdir()}
    charts = [name for name in before if name.endswith(".svg")]
    assert len(charts) == len(page_of(out).select("img[src^='data:image/svg']")) > 0
    assert all(Image.open((figures / name).with_suffix(".png")).width > 1000 for name in charts)
    (figures / "mine.svg").write_text("mine")
    shutil.rmtree(out / "a")
    shutil.rmtree(out / "b")
    shutil.copytree(reported("all_rejected") / "flat", out / "flat")
    write_report(out)
    assert {path.name for path in figures.iterdir()} == {"mine.svg", "figures.json"}


def test_the_command_prints_where_the_report_is(cli, reported, tmp_path):
    done = cli("report", reported("empty"), "-o", tmp_path / "r.html", "--title", "A <b> c")
    assert done.out.strip() == str(tmp_path / "r.html")
    assert page_of(tmp_path / "r.html").h1.get_text() == "A <b> c"


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"by": "treatmnt"}, "--by 'treatmnt' is not in these results. Choose from: treatment."),
        ({"reference": "wet"}, "Choose from: control, dry."),
        ({"unit": "leaf"}, "Choose from: plant, arena, sequence, treatment."),
        ({"path": "tracks.csv"}, "End its name in .html"),
    ],
)
def test_a_wrong_choice_names_the_right_ones(reported, choice, message):
    with pytest.raises(InputError, match=re.escape(message)):
        write_report(reported("trays"), **choice)


def test_plants_that_vanish_or_lose_a_leaf_at_the_end_are_pointed_out(tmp_path):
    whole = walkers()
    tables = {
        "whole": whole,
        "dead": whole.filter(whole.frames < 9),
        "missed": whole.filter((whole.frames < 12) | (whole.tracks > 1)),
    }
    text = page_of(write_report(tracked(tmp_path, tables, subject="leaves"))).get_text()
    assert "vanish before their series ends: 1 of 3" in text
    assert "than in the one before: 1 of 3" in text
