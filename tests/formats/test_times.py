"""Time as people put it into tables."""

from datetime import datetime

import pytest

from phenomot import formats
from phenomot.errors import InputError


def table_of(saved, header, cells, **options):
    lines = [f"{header},x,y", *(f"{cell},5,5" for cell in cells.split())]
    return formats.read(saved("\n".join(lines)), **options)


def hours(table):
    return ((table.clock.seconds - table.clock.seconds[0]) / 3600).round(6).tolist()


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("day,time", "1,08:00 1,16:00 2,08:00"),
        ("Day,Hour", "0,8 0,16 1,8"),
        ("date,hours", "2025-05-31,8 2025-05-31,16 2025-06-01,8"),
        ("year,month,day,hour", "2025,5,31,8 2025,5,31,16 2025,6,1,8"),
        ("day,hour,minute", "1,8,30 1,16,30 2,8,30"),
        ("day,hours", "0,8 0,16 1,32"),  # the same time twice, once more exactly
        ("timestamp", "20250531080000 20250531160000 20250601080000"),
        ("time", "202505310800 202505311600 202506010800"),
        ("frame,time_h,days", "1,0,12 2,8,12 3,24,12"),
        ("frame,time_h,hour", "1,0,20 2,8,4 3,24,20"),  # the user's own, beside a whole time
        ("timestamp,day", "2025-05-31T08:00,31 2025-05-31T16:00,31 2025-06-01T08:00,1"),
        ("time_h,elapsed_ms", "0,31 8,17 24,44"),
        ("frame,day,hour", "1,1,8 2,1,16 3,2,8"),
    ],
)
def test_a_time_may_be_spread_over_columns_or_written_in_digits(saved, header, cells):
    assert hours(table_of(saved, header, cells)) == [0, 8, 24]


def test_the_date_is_kept_when_hours_are_added_to_it(saved):
    table = table_of(saved, "date,hour", "2025-05-31,8 2025-06-01,9")
    assert (table.clock.start, table.clock.seconds[0]) == (datetime(2025, 5, 31), 8 * 3600)


def test_a_count_beside_dates_is_not_taken_for_seconds(saved):
    assert hours(table_of(saved, "date,time", "2025-05-01,1 2025-05-02,2")) == [0, 24]


def test_an_age_of_each_object_is_no_part_of_the_time(saved):
    table = table_of(saved, "frame,time_h,days", "1,0,3 1,0,9 2,8,3 2,8,9")
    assert hours(table) == [0, 8]


def test_a_time_of_day_without_a_unit_is_refused(saved):
    with pytest.raises(InputError, match="date and time do not make one time"):
        table_of(saved, "date,time", "2025-05-01,8.30 2025-05-01,16.00 2025-05-02,8.30")


def test_times_of_day_pass_midnight_but_rows_sorted_by_object_do_not(saved):
    night = table_of(saved, "time", "22:00 23:00 00:00 01:00")
    assert (hours(night), night.frames.tolist()) == ([0, 1, 2, 3], [1, 2, 3, 4])
    assert hours(table_of(saved, "time", "20:00 21:00 06:00 19:00")) == [0, 13, 14, 15]


@pytest.mark.parametrize(
    ("name", "unit"), [("age_days", 24), ("t_min", 1 / 60), ("ageWeeks", 168), ("Age (h)", 1)]
)
def test_a_chosen_column_has_the_unit_that_its_name_gives(saved, name, unit):
    table = table_of(saved, name, "0 3", columns=f"time={name}")
    assert hours(table) == pytest.approx([0, 3 * unit])


def test_a_row_of_units_gives_the_unit_of_time(saved):
    table = formats.read(saved("frame,time,x,y\n,(h),(px),(px)\n1,0,5,5\n2,24,5,5\n"))
    assert hours(table) == [0, 24]


def test_a_time_that_may_be_a_spreadsheets_date_is_refused_until_that_is_said(saved):
    with pytest.raises(InputError, match="--columns date=time or --columns time=time"):
        table_of(saved, "time", "45790.5 45791.5")
    dated, counted = (
        table_of(saved, "time", "45790.5 45791.5", columns=f"{role}=time")
        for role in ("date", "time")
    )
    assert (hours(dated), dated.clock.start) == ([0, 24], datetime(2025, 5, 13, 12))
    assert counted.clock.seconds.tolist() == [45790.5, 45791.5]


def test_a_header_alone_is_an_empty_sequence(saved):
    assert len(table_of(saved, "date,hour", "")) == 0


def test_six_digits_are_a_date_in_the_order_given(saved):
    with pytest.raises(InputError, match="--date-order"):
        table_of(saved, "date", "250529 250530")
    assert hours(table_of(saved, "date", "250531 250601", date_order="ymd")) == [0, 24]


@pytest.mark.parametrize("blank", ["", "NA"])
def test_a_time_column_that_starts_blank_keeps_its_unit(saved, blank):
    cells = " ".join(f"{i},{blank if i < 250 else 40 * i}" for i in range(300))
    seconds = table_of(saved, "frame,time_ms", cells).clock.seconds
    assert seconds[-1] - seconds[-2] == pytest.approx(0.04)


def test_a_players_minutes_and_seconds_are_not_taken_for_hours_and_minutes(saved):
    cells = " ".join(f"{i},00:{i // 25:02}" for i in range(200))
    with pytest.raises(InputError, match="'00:07' in time may be hours and minutes, or minutes"):
        table_of(saved, "frame,time", cells)
    assert table_of(saved, "frame,time", cells, columns="time=none").clock.seconds is None
    assert hours(table_of(saved, "frame,time", "1,00:00 2,00:30 3,01:00")) == [0, 0.5, 1]
