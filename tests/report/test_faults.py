"""Reports that once misled their readers."""

import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenomot
from benchmarks import false_claims
from benchmarks.false_claims import DAY, SOWN, passing, settling, table
from phenomot.experiment.settings import GIVEN
from phenomot.report import write_report
from phenomot.report.answers import findings_of
from phenomot.traits.groups import holm
from tests.report.experiments import page_of, regions_file, said, tracked
from tests.shared import shared

pytestmark = pytest.mark.filterwarnings("ignore::phenomot.PhenomotWarning")


def answer(out, **choices):
    section = findings_of(out, **choices).answers[0]
    return " ".join([*section.answer, *section.doubts, *section.notes]).replace("\xa0", " ")


def rows_of_fruit(folder, sheet, count=6):
    rows = {f"row{i}": passing(np.random.default_rng(i), 0.7) for i in range(count)}
    return tracked(folder, rows, sheet, subject="fruit", method=GIVEN), rows


def plant(size=60, rate=0.1, days=range(10), start=SOWN):
    """A whole plant that has `size` on day 9."""
    rows = [(i, 1, 450, 450, size * np.exp(rate * (day - 9))) for i, day in enumerate(days)]
    seconds = (np.array(days) - days[0]) * DAY
    return table(rows, seconds, start and start + timedelta(days=days[0]))


def two_groups(folder, wild, mutant, **settings):
    tables = {f"s{i}": one for i, one in enumerate([*wild, *mutant])}
    sheet = {"genotype": ["wild type"] * len(wild) + ["mutant"] * len(mutant)}
    return tracked(folder, tables, sheet, method=GIVEN, **{"subject": "plants"} | settings)


def test_failed_and_old_sequences_and_the_sheets_slips_are_named_beside_the_answer(tmp_path):
    cultivars = ["Albarino", "Albarino", "albarino", "Godello", "Godello", "Mencia"]
    out, rows = rows_of_fruit(tmp_path, {"cultivar": cultivars})
    (tmp_path / "in/row5.parquet").write_bytes(b"PAR1 and no more")
    (tmp_path / "in/row0.parquet").unlink()
    options = {"subject": "fruit", "method": GIVEN, "samples": tmp_path / "samples.csv"}
    assert len(phenomot.run(sorted((tmp_path / "in").iterdir()), out, **options).failed) == 1
    page = write_report(out)
    top, beside = said(page, "#quality"), said(page)
    assert "row5 failed" in top and "No sequence is left of cultivar Mencia" in top
    assert "row0 is old" in top and "'Albarino' and 'albarino'" in top
    assert "Left out, for the reasons above: row5" in beside and "earlier run: row0" in beside
    assert f"{sum(rows[f'row{i}'].track_count for i in range(5))} fruit were counted" in beside
    assert "5 of 6 sequences" in page_of(page).header.get_text()
    assert str(tmp_path) not in page.read_text(encoding="utf-8")


def ruined(table, rng):
    """30% of the boxes, and six random ones a frame."""
    kept, frames = table.filter(rng.random(len(table)) < 0.3), table.clock.frames.repeat(6)
    boxes = table.boxes[rng.integers(len(table), size=len(frames))]
    boxes[:, :2] = rng.random((len(frames), 2)) * (table.facts.size - boxes[:, 2:])
    frames, boxes = np.r_[kept.frames, frames], np.r_[kept.boxes, boxes]
    return phenomot.Detections.from_xywh(
        frames, boxes, clock=table.clock, facts=phenomot.Facts(size=table.facts.size)
    )


def test_ruined_grape_rows_are_poor_and_give_no_count(tmp_path, cli):
    rng = np.random.default_rng(0)
    for name in ("row00", "row02", "row04"):
        row = ruined(phenomot.read(shared("bench/grape-rows") / name), rng)
        phenomot.write(row, tmp_path / "in" / f"{name}.parquet")
    done = cli("track", tmp_path / "in", "-o", out := tmp_path / "out", "--subject", "fruit")
    assert done.out.count("Quality: poor") == 3 and "row00: poor tracks in" in done.out
    assert pl.read_csv(out / "tables/sequences.csv")["quality"].to_list() == ["poor"] * 3
    text = page_of(write_report(out)).get_text()
    assert "No number is given" in text and "were counted" not in text and "are missed" not in text


def test_a_poor_row_enters_no_number_unless_the_user_says_so(tmp_path):
    rng = np.random.default_rng(0)
    rows = {
        f"row{i}": phenomot.simulate.fruit_row(fruit=12, fps=3, seed=i).detections for i in range(3)
    }
    rows["row2"] = ruined(rows["row2"], rng)
    rows = {
        name: row.with_rows(row.rows.with_columns(pl.lit("pepper").alias("class")))
        for name, row in rows.items()
    }
    out = tracked(tmp_path, rows, {"hand_count": [15, None, 15]}, subject="fruit")
    counts = pl.read_csv(out / "tables/sequences.csv")
    assert counts["quality"][2] == "poor"
    assert counts["correction_factor"][0] == pytest.approx(15 / counts["count"][0])
    assert f"{counts['count'][:2].sum()} fruit were counted in 2 rows" in answer(out)
    assert "includes poor sequences, as was asked: row2" in answer(out, include_poor=True)


def test_a_track_weighs_by_its_time_with_an_arena_as_without(tmp_path):
    def hive(speed):
        slow = [(step, 1, 100 + speed * step, 100, 20) for step in range(100)]
        return table([*slow, *((50 + i, 2, 100 + 90 * i, 500, 20) for i in range(4))], range(100))

    whole = regions_file(tmp_path, {"name": "all", "kind": "arena", "box": [0, 0, 900, 900]})
    means = []
    for name, more in (("plain", {}), ("arena", {"regions": whole})):
        out = two_groups(tmp_path / name, [hive(2)], [hive(4)], subject="animals", **more)
        means.append(findings_of(out, include_poor=True).answers[0].answer[0])
    speeds = pl.read_csv(out / "tables/sequences.csv")["mean_speed_px_per_s"]
    assert means[0] == means[1] and f"{speeds[1]:.2f} against {speeds[0]:.2f}" in means[0]


@pytest.mark.parametrize("days", [[*range(10), 9 + 20 / 24], range(-1, 10)])
def test_the_same_plants_with_one_more_photo_do_not_differ(tmp_path, days):
    sizes = (59, 60, 61)
    out = two_groups(tmp_path, [plant(s, days=days) for s in sizes], [plant(s) for s in sizes])
    assert not findings_of(out).answers[0].claims
    assert "did not clearly differ between mutant and wild type: 3,601 against 3,601" in answer(out)


def test_series_that_were_sown_weeks_apart_count_from_their_own_starts(tmp_path):
    late = [plant(size, start=SOWN + timedelta(days=21), days=range(12)) for size in (59, 60, 61)]
    out = two_groups(tmp_path, [plant(size) for size in (59, 60, 61)], late)
    assert "3,601 against 3,601" in answer(out) and "sizes at 9 days" in answer(out)


def test_a_series_that_broke_off_is_named_and_shortens_no_other(tmp_path):
    wild = [plant(59), plant(61), plant(days=range(3))]
    text = answer(two_groups(tmp_path, wild, [plant(59), plant(61)]))
    assert "3,601 against 3,601" in text and "are in no mean: 1 in s2" in text


def test_animals_that_were_filmed_longer_are_not_slower(tmp_path):
    long = [settling(np.random.default_rng(seed), 20, 1) for seed in range(3)]
    short = [one.filter(one.frames <= 40).with_clock(one.clock.take(np.arange(40))) for one in long]
    out = two_groups(tmp_path, long, short, subject="animals")
    assert not findings_of(out).answers[0].claims
    assert "The difference is 0.0 px/s" in answer(out) and "over the first 7.80 s" in answer(out)


def test_a_row_without_a_scale_stays_in_the_counts(tmp_path):
    sheet = {"cultivar": list("aabb"), "mm_per_pixel": [0.5, None, 0.5, 0.5]}
    out, rows = rows_of_fruit(tmp_path, sheet, 4)
    (section,), text = findings_of(out).answers, answer(out)
    assert f"{sum(one.track_count for one in rows.values())} fruit were counted in 4 rows" in text
    assert "from 2 and 2 rows" in text and "row1 differs from the rest in its units" in text
    width, fewer = section.tables[0].rows[0][3]
    assert float(width) == pytest.approx(20, abs=1.5) and "n = 1" in fewer


def test_a_clear_difference_in_growth_rate_leads_the_answer(tmp_path):
    def group(rate):
        return [plant(size, rate + slip) for size, slip in ((55, 0), (60, 0.004), (65, -0.004))]

    text = answer(two_groups(tmp_path, group(0.1), group(0.2)))
    assert text.startswith("Relative growth rate was 100% higher in mutant than in wild type")
    assert "Final box area did not clearly differ" in text and "after allowing for that" in text


def test_a_row_counted_by_hand_keeps_its_count_and_the_total_has_an_interval(tmp_path):
    hand = [15, 24, 17, None, None, None]
    out, _ = rows_of_fruit(tmp_path, {"hand_count": hand})
    rows = pl.read_csv(out / "tables/sequences.csv")
    for column in ("corrected_count", "corrected_count_low", "corrected_count_high"):
        assert rows[column][:3].to_list() == hand[:3]
    assert f"is {rows['corrected_count'].sum():.0f} (90% interval" in answer(out)
    assert "By hand, the count is 15." in answer(out / "row0")


def test_the_corrected_total_lies_in_its_interval_nine_times_in_ten():
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        true = rng.integers(40, 120, 12)
        hand = [*true[:4].tolist(), *[None] * 8]
        rows = pl.DataFrame({"count": rng.binomial(true, 0.7), "hand_count": hand})
        total, reach = phenomot.traits.corrected_total(rows, rows)
        held.append(abs(total - true.sum()) <= reach)
    assert np.mean(held) == pytest.approx(0.9, abs=0.05)


def test_results_without_a_verdict_are_judged_for_the_report(tmp_path):
    out, _ = rows_of_fruit(tmp_path, None, 1)
    record = json.loads((out / "row0/run.json").read_bytes())
    record = {key: value for key, value in record.items() if not key.startswith("quality")}
    (out / "row0/run.json").write_text(json.dumps(record))
    assert findings_of(out).answers[0].quality == "good"


@given(st.lists(st.floats(1e-6, 0.1), min_size=1, max_size=8))
def test_with_equal_weights_the_correction_is_holms(p):
    ranked, passed = sorted(p), 0
    while passed < len(p) and ranked[passed] <= 0.05 * (1 / (len(p) - passed)):
        passed += 1
    assert sorted(np.array(p)[holm(np.array(p), np.ones(len(p)), 0.05)]) == ranked[:passed]


def test_groups_that_are_alike_seldom_differ_and_a_true_effect_shows():
    assert sum(bool(false_claims.claims(seed)) for seed in range(4)) == 0
    assert ("total_area", "a") in false_claims.claims(1, effect=0.3)


def crawling(frames, interval, step=2):
    """One animal that moves `step` px in each frame."""
    rows = [(i, 1, 20 + step * i, 100, 20) for i in range(frames)]
    return table(rows, np.arange(frames) * interval)


@pytest.mark.parametrize(("interval", "speed"), [(31, "232"), (30, "240")])
def test_recordings_that_are_cut_keep_their_speeds_per_hour(tmp_path, interval, speed):
    long, short = ([crawling(frames, interval)] * 2 for frames in (200, 20))
    out = two_groups(tmp_path, long, short, subject="animals")
    assert f"was {speed} against {speed} px/h" in answer(out, include_poor=True)


def test_time_bins_of_unlike_lengths_are_not_averaged(tmp_path):
    tables = {"a": crawling(200, 20), "b": crawling(200, 20), "long": crawling(200, 120, step=0)}
    out = tracked(tmp_path, tables, subject="animals", method=GIVEN)
    tables = findings_of(out, include_poor=True).answers[0].tables
    (bins,) = (one for one in tables if one.title == "In time bins")
    assert {row[1] for row in bins.rows} == {"360"} and "length: long" in bins.note


def test_the_methods_give_no_scale_for_lengths_in_pixels(tmp_path):
    out, _ = rows_of_fruit(tmp_path, {"mm_per_pixel": [0.5, None, None]}, 3)
    methods = said(write_report(out), "#methods")
    assert "Lengths are in pixels" in methods and "The scale was" not in methods


def boxed(area=None):
    """One leaf's boxes, and the plant's `area` as the photos gave it."""
    whole = {"frame": list(range(1, 11)), "plant": [1] * 10, "x": [450] * 10, "y": [450] * 10}
    notes = {"pixels": {"plant_areas": whole | {"area": [float(area)] * 10}}} if area else {}
    return plant().with_findings(notes)


def test_a_plants_area_from_its_pixels_is_not_called_that_of_boxes(tmp_path):
    text = answer(tracked(tmp_path, {"a": boxed(1234)}, subject="leaves", method=GIVEN))
    assert "ended with a leaf area of 1,234" in text and "Plants' areas are from the photos" in text


def test_plants_whose_area_is_of_another_kind_are_named_and_are_the_few(tmp_path):
    tables = {"a": boxed(1000), "b": boxed(2000), "c": boxed()}
    text = answer(tracked(tmp_path, tables, subject="leaves", method=GIVEN))
    assert "Final leaf area averaged 1,500" in text and "in no mean of area: c" in text
