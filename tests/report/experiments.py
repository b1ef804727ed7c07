"""Small simulated experiments of every kind, tracked into result folders."""

import json
from dataclasses import replace

import polars as pl
from bs4 import BeautifulSoup
from PIL import Image

import phenomot
from phenomot import Clock, Detections, simulate
from tests.experiment.scenes import walkers

AWKWARD = ('<img src=x onerror="alert(1)">', r"_$\frac{a$ & 'b' $c$ {{ 7 }} 水稻")


def tracked(folder, tables, sheet=None, **settings):
    """Track tables, given by name, with a sample sheet, given as its columns."""
    for name, table in tables.items():
        phenomot.write(table.with_facts(name=name), folder / "in" / f"{name}.parquet")
    if sheet:
        settings["samples"] = folder / "samples.csv"
        pl.DataFrame({"sequence": list(tables)} | sheet).write_csv(settings["samples"])
    summary = phenomot.run(folder / "in", folder / "out", workers=1, **settings)
    assert not summary.failed, summary.failed
    return summary.out


def page_of(path):
    path = path / "report.html" if path.is_dir() else path
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def said(path, where="#answer-1"):
    return " ".join(p.get_text() for p in page_of(path).select(f"{where} p")).replace("\xa0", " ")


def pictured(scene, folder):
    folder.mkdir(parents=True)
    for frame, picture in enumerate(scene.frames(), 1):
        Image.fromarray(picture).save(folder / f"{frame}.jpg")
    return scene.detections.with_facts(media=str(folder))


def bare(table):
    """The same rows without time, scale or frame size."""
    rows = table.rows.with_columns(time=pl.lit(None, pl.Float64))
    return replace(table, rows=rows, clock=Clock(table.clock.frames), facts=phenomot.Facts())


def plant(**options):
    return simulate.rosette(**{"frames": 16, "interval": 2 * 86400, "pot_size": 160} | options)


def nothing():
    return Detections.from_xywh([], [])


def one_plant(folder):
    return tracked(folder, {"rosette": pictured(plant(), folder / "photos")}, subject="leaves")


def genotypes(folder):
    """Three plants each of a reference and a dwarf, and one that the sheet has no genotype for."""
    vigours = [0.3] * 3 + [1.0] * 4
    plants = {f"p{i}": plant(seed=i, vigour=v).detections for i, v in enumerate(vigours)}
    sheet = {
        "genotype": [AWKWARD[0]] * 3 + [f"{AWKWARD[1]} WT"] * 3 + [None],
        "tray": list("aabccdd"),
        "area": list("1212121"),
    }
    return tracked(folder, plants, sheet, subject="leaves")


def bare_plants(folder):
    plants = {
        f"p{i}": bare(plant(seed=i, masks=False, frames=12 + 2 * i).detections) for i in range(3)
    }
    return tracked(folder, plants, subject="leaves")


def trays(folder):
    """Four trays of four plants; two trays were dry."""
    scenes = {f"t{i}": plant(seed=i, plants=4, frames=8, vigour=1 - i // 2 * 0.4) for i in range(4)}
    pots = {"name": "pot", "kind": "pot", "box": [0, 0, 320, 320], "grid": [2, 2]}
    return tracked(
        folder,
        {name: scene.detections for name, scene in scenes.items()},
        {"treatment": ["control", "control", "dry", "dry"]},
        subject="leaves",
        regions=regions_file(folder, pots),
    )


def rows_of_fruit(folder):
    """Six rows of three cultivars, of which the last bore nothing; three were counted by hand."""
    rows = {}
    for i, count in enumerate([14, 16, 8, 9, 5]):
        rows[f"row {i + 1}"] = simulate.fruit_row(fruit=count, seed=i).detections
    rows["row 6"] = nothing()
    sheet = {
        "cultivar": ["Mazurka", "Mazurka", "Stayer", "Stayer", "Yolo", "Yolo"],
        "hand_count": [18, None, 10, None, 7, None],
    }
    return tracked(folder, rows, sheet, subject="fruit")


def larvae(folder):
    scenes = [
        simulate.larvae_tray(animals=8, frames=80, seed=i, speed=8 - i // 3 * 4, size=(480, 360))
        for i in range(6)
    ]
    zone = {"name": "<food>", "kind": "zone", "box": [0, 0, 240, 360]}
    line = {"name": "middle", "kind": "line", "line": [[240, 0], [240, 360]]}
    return tracked(
        folder,
        {f"tray{i}": scene.detections for i, scene in enumerate(scenes)},
        {"diet": ["mulberry"] * 3 + ["artificial"] * 3},
        subject="animals",
        regions=regions_file(folder, zone, line),
    )


def arenas(folder):
    """One recording of eight arenas, each with one animal, of two strains."""
    grid = {"name": "well", "kind": "arena", "box": [0, 0, 960, 120], "grid": [8, 1]}
    names = [f"well-A{i}" for i in range(1, 9)]
    sheet = {"sequence": ["plate"] * 8, "well": names, "strain": ["N2", "unc"] * 4}
    tables = {"plate": walkers(objects=8, frames=40)}
    return tracked(
        folder, tables, sheet, subject="animals", regions=regions_file(folder, grid), fps=5
    )


def points(folder):
    boxes = walkers(objects=6, frames=30)
    return tracked(folder, {"dots": Detections.from_points(boxes.frames, boxes.centres)})


def published(folder):
    return tracked(folder, {"a": walkers(), "b": walkers(seed=1)}, method="dre-delta")


def screen(folder):
    """Twelve lines of two plants each, photographed at slightly different times. One died."""
    plants = {}
    for i in range(24):
        table = walkers(seed=i, objects=2 + i // 6, frames=6)
        plants[f"p{i}"] = table.with_clock(table.clock.with_interval(86400 + 60 * i))
    plants["p5"] = plants["p5"].filter(pl.lit(False))
    return tracked(folder, plants, {"line": [f"L{i // 2}" for i in range(24)]}, subject="leaves")


def leaf_and_fruit_points(folder):
    boxes, subjects = walkers(), ["leaves", "fruit", "animals"]
    dots = Detections.from_points(boxes.frames, boxes.centres)
    return tracked(folder, dict.fromkeys(subjects, dots), {"subject": subjects}, interval="2h")


def one_frame(folder):
    subjects = ["leaves", "fruit", "animals", "general"]
    return tracked(folder, dict.fromkeys(subjects, walkers(frames=1)), {"subject": subjects})


def empty(folder):
    subjects = ["leaves", "plants", "fruit", "animals", "general"]
    return tracked(folder, dict.fromkeys(subjects, nothing()), {"subject": subjects})


def all_rejected(folder):
    return tracked(folder, {"flat": Detections.from_xywh([1, 2], [(5, 5, 9, 0)] * 2)})


def regions_file(folder, *regions):
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / "regions.json").write_text(
        json.dumps({"format_version": 1, "regions": regions})
    )
    return path


KINDS = {
    make.__name__: make
    for make in (
        one_plant,
        genotypes,
        bare_plants,
        trays,
        rows_of_fruit,
        larvae,
        arenas,
        points,
        published,
        screen,
        leaf_and_fruit_points,
        one_frame,
        empty,
        all_rejected,
    )
}
