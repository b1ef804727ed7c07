import numpy as np
import polars as pl
import pytest
from scipy import stats

from phenomot.traits.groups import group_differences, group_means, on_common_times

WILD, MUTANT = [10.0, 12.0, 17.0], [4.0, 5.0, 9.0, 8.0]


def plants(leaves=1):
    """The first plant of each group has `leaves` leaves, and the others one."""
    rows = [
        (group, f"{group}{i}", area)
        for group, areas in (("wild", WILD), ("mutant", MUTANT))
        for i, area in enumerate(areas)
        for _ in range(leaves if i == 0 else 1)
    ]
    return pl.DataFrame(rows, ["group", "plant", "area"], orient="row")


@pytest.mark.parametrize("leaves", [1, 50])
def test_the_interval_is_students_over_plants_however_many_leaves_they_have(leaves):
    wild = group_means(plants(leaves), "area", ["group"], ["plant"]).row(0, named=True)
    assert (wild["n"], wild["mean"]) == (3, 13)
    assert (wild["low"], wild["high"]) == pytest.approx(
        stats.ttest_1samp(WILD, 0).confidence_interval()
    )


def test_a_difference_has_welchs_interval():
    found = group_differences(plants(50), "area", "group", ["plant"], "wild")
    welch = stats.ttest_ind(MUTANT, WILD, equal_var=False)
    expected = (*welch.confidence_interval(), welch.pvalue)
    assert found.row(0)[0] == "mutant" and found.row(0)[1:] == pytest.approx((-6.5, *expected))


def test_one_unit_has_no_interval_and_missing_values_are_no_units():
    table = pl.DataFrame({"tray": [1, 1, 2, 3], "speed": [1.0, 3.0, None, np.nan]})
    assert group_means(table, "speed", [], ["tray"]).rows() == [(1, 2.0, None, None, None)]
    assert group_means(table[2:], "speed", [], ["tray"]).is_empty()


def test_curves_meet_at_common_times_and_end_where_their_photos_end():
    days = [0.0, 1, 2, 3, 4, 0, 1.02, 2.03]
    table = pl.DataFrame({"plant": [1] * 5 + [2] * 3, "day": days, "area": np.multiply(days, 10)})
    common = on_common_times(table, "day", "area", ["plant"])
    means = group_means(common, "area", ["day"], ["plant"])
    assert means["n"].to_list() == [2, 2, 2, 1, 1]
    assert means["mean"].to_list() == pytest.approx([0, 10, 20, 30, 40])


def test_a_long_series_is_averaged_rather_than_sampled():
    table = pl.DataFrame({"tray": 1, "s": np.arange(1000), "active": np.arange(1000) % 2})
    common = on_common_times(table, "s", "active", ["tray"], most=10)
    assert common["active"].to_list() == pytest.approx([0.5] * 10, abs=0.02)
