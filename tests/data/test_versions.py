import pytest

from phenomot import InputError
from phenomot.data.versions import check_version


def test_every_earlier_format_is_read():
    assert [check_version(version, 2, "a.json") for version in (1, 2)] == [1, 2]


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(InputError, match=r"a.json: written in format 3 by phenomot 9.0.*Upgrade"):
        check_version(3, 2, "a.json", "9.0")


@pytest.mark.parametrize("version", [None, "1", 0, True, 1.5])
def test_what_is_no_version_is_refused(version):
    with pytest.raises(InputError, match="not one that phenomot writes"):
        check_version(version, 2, "a.json")
