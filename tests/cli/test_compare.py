import json

import polars as pl

import phenomot
from phenomot import simulate


def labelled(root, names=("a$^", "=b")):
    for seed, name in enumerate(names):
        scene = simulate.larvae_tray(animals=5, frames=15, seed=seed)
        phenomot.write(scene.truth, root / name / "gt/gt.txt")
        phenomot.write(scene.detections, root / name / "det/det.txt")
        phenomot.write(scene.truth, root.parent / "theirs" / f"{name}.txt")
    return root


def test_compare_writes_tables_and_plots(cli, tmp_path):
    data, out = labelled(tmp_path / "method"), tmp_path / "out"
    done = cli(
        *("compare", data, "-o", out, "--method", "bioaware", "--method", "sort"),
        *("--sweep", "min_iou=0.1,0.3", "--perturb", "every=2"),
        *("--tracks", f"theirs={tmp_path / 'theirs'}"),
    )
    assert done.code == 0, done.err
    assert "sort:min_iou=0.1" in done.out and "It runs on position" in done.err
    clean = pl.read_csv(out / "summary.csv").filter(condition="clean")
    assert clean.filter(method="theirs")["HOTA"].item() == 100 > clean["HOTA"][0] > 40
    assert json.loads((out / "comparison.json").read_text())["true_shapes_as_detections"] == []
    assert (out / "perturbations.png").stat().st_size > 1000

    done = cli("compare", next(data.glob("*b/gt/gt.txt")), "-o", out, "--method", "iou")
    assert done.code == 0 and "true shapes served as detections" in done.err
    assert not (out / "perturbations.png").exists()


def test_compare_refuses_clearly(cli, tmp_path):
    data, out = labelled(tmp_path / "trays"), tmp_path / "out"
    assert "Choose from: auto" in cli("compare", data, "-o", out, "--method", "srot").err
    assert "no other cue" in cli("compare", data, "-o", out, "--method", "leaftracknet").err
    assert not out.exists()
    (tmp_path / "scores.csv").write_text("mine")
    assert "Name a new folder" in cli("compare", data, "-o", tmp_path).err
    assert (tmp_path / "scores.csv").read_text() == "mine"
