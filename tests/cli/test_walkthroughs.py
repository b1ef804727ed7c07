"""The walk-throughs run as they stand, and give the answers that they promise."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

PAGE = (Path(__file__).parents[2] / "docs/walkthroughs.md").read_text(encoding="utf-8")


@pytest.fixture
def follow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def follow(title):
        (section,) = (part for part in PAGE.split("\n## ") if part.startswith(title))
        script, commands = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
        exec(script, {})
        for command in commands.splitlines():
            subprocess.run([sys.executable, "-m", *shlex.split(command)], check=True)

    return follow


def test_leaves(follow):
    follow("Leaves")
    leaves = pl.read_csv("leaves/tables/objects.csv")
    assert leaves["sequence"].n_unique() == 4
    assert leaves["sequence"].value_counts()["count"].is_between(5, 6).all()
    assert "dwarf" in Path("leaves/report.html").read_text(encoding="utf-8")


def test_fruit(follow):
    follow("Fruit")
    assert pl.read_csv("fruit/row/classes.csv")["count"].sum() == pytest.approx(25, abs=1)


def test_animals(follow):
    follow("Animals")
    animals = pl.read_csv("animals/tray/objects.csv")
    assert len(animals) == 10
    assert animals["path_length_mm"].max() > 5
    assert Path("tracks.mp4").stat().st_size > 10_000
