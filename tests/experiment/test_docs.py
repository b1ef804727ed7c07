"""The examples in the manual run as they stand."""

import re
from pathlib import Path

import phenomot
from tests.experiment.scenes import experiment, save

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_python_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "det.txt")
    save(tmp_path / "gt.txt")
    experiment(tmp_path / "experiment")
    names = {}
    exec("\n".join(blocks("python.md", "python")), names)
    assert (names["later"].track_count, len(names["summary"].results)) == (2, 4)
    assert len(names["ids"]) == 2


def test_the_settings_file(tmp_path):
    (text,) = blocks("experiments.md", "toml")
    (tmp_path / "trial.toml").write_text(text.replace(".xlsx", ".csv"))
    (tmp_path / "samples.csv").write_text("sequence,genotype\nplant0,wt\n")
    experiment(tmp_path / "photos", 1)
    (result,) = phenomot.run([], tmp_path / "out", tmp_path / "trial.toml").results
    assert (result.settings.parameters, result.settings.mm_per_pixel) == ({"max_age": 5}, 0.25)
