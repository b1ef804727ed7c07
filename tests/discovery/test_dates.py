from datetime import UTC, datetime

import pytest

from phenomot.discovery.dates import clock_of_names, dates_in_names
from phenomot.errors import InputError


@pytest.mark.parametrize(
    ("name", "moment"),
    [
        ("pos-165-003-020_2019-10-22-11-05_crop-img11.jpg", datetime(2019, 10, 22, 11, 5)),
        ("IMG_20191022_110507.jpg", datetime(2019, 10, 22, 11, 5, 7)),
        ("20191022110507.png", datetime(2019, 10, 22, 11, 5, 7)),
        ("pot3 2019-10-22T11.05.07.250.png", datetime(2019, 10, 22, 11, 5, 7, 250000)),
        ("tray_22.10.2019.jpg", datetime(2019, 10, 22)),
        ("10-22-2019_3.jpg", datetime(2019, 10, 22)),
        ("1571742307250000.tiff", datetime(2019, 10, 22, 11, 5, 7, 250000, UTC)),
    ],
)
def test_dates_are_found_in_names(name, moment):
    assert dates_in_names([name]) == [moment]


@pytest.mark.parametrize("name", ["00000001.jpg", "rgb_00_00_001_05.jpg", "20193345.png"])
def test_counters_are_not_dates(name):
    assert dates_in_names([name]) is None


def test_numbers_in_names_sort_as_numbers():
    assert clock_of_names(["10.png", "2.png", "1.png"]).names == ("1.png", "2.png", "10.png")


def test_dates_decide_the_order_and_the_time():
    clock = clock_of_names(["01-04-2024.jpg", "31-03-2024.jpg"])
    assert clock.names == ("31-03-2024.jpg", "01-04-2024.jpg")
    assert clock.seconds.tolist() == [0, 86400]


def test_two_orders_that_fit_are_refused_until_one_is_chosen():
    names = ["03-04-2024.jpg", "03-05-2024.jpg"]
    with pytest.raises(InputError, match="--date-order"):
        clock_of_names(names)
    assert clock_of_names(names, "mdy").seconds[1] == 86400
