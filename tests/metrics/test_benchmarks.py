import sys

import pytest

from benchmarks import common
from benchmarks.__main__ import HEADLINE, discover


def test_a_module_with_a_main_is_a_benchmark(tmp_path):
    (tmp_path / "wheels.py").write_text('"""How fast.\n\nMore."""\nimport absent\ndef main(): ...')
    (tmp_path / "parts.py").write_text("def helper(): ...")
    assert discover(tmp_path) == {"wheels": "How fast."}
    assert set(HEADLINE) <= set(discover())


def test_a_missed_target_is_shown_and_returned(capsys):
    met, missed = common.at_least("Speed", 12, 10, "x"), common.at_most("Time", 3, 2, "s")
    assert common.print_targets("Good", [met])
    assert "MISSED" not in capsys.readouterr().out
    assert not common.print_targets("Bad", [met, missed])
    assert "MISSED" in capsys.readouterr().out


@pytest.mark.skipif(sys.platform == "win32", reason="needs the resource module")
def test_peak_memory_is_the_commands_own():
    small = common.run(sys.executable, "-c", "pass")
    large = common.run(sys.executable, "-c", "print(len(b'x' * 100_000_000))")
    assert small.megabytes < 50 < 100 < large.megabytes
    assert large.output == "100000000\n"
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        common.run(sys.executable, "-c", "1 / 0")
