import sys
from types import SimpleNamespace

import pytest

from phenomot.cli.app import main


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process, through the same entry point as the installed script."""

    def call(*arguments):
        monkeypatch.delenv("PHENOMOT_DEBUG", raising=False)
        monkeypatch.setattr(sys, "argv", ["phenomot", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code or 0, out=printed.out, err=printed.err)

    return call
