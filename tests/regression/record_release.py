"""Records what release 0.1.0 (commit eafb9a0) stores, from simulated data, as an archive.

This runs on that commit only: `python record_release.py release-0.1.0.tar.xz`. The archive is never
written again. A later release that changes a format gets an archive of its own beside it.

    inputs/     detections, photos and a sample sheet
    animals/    a result folder with edits: `tray1` was solved around some and then edited further;
                `tray2` was left with its log ahead of its tables, as by a killed review
    leaves/     a result folder with masks, whose plants share a calibration
    model.onnx  a detector from `phenomot train`
    expected/   what the release itself made of all these
"""

import os
import shutil
import sys
import tarfile
from pathlib import Path

import torch
from PIL import Image

import phenomot
from phenomot import simulate
from phenomot.experiment.edits import Review
from phenomot.experiment.learning import write_labels
from phenomot.review.api import Api
from phenomot.vision.models.card import Card
from phenomot.vision.training import detector, export, network

#: Result folders hold absolute paths, so they are made in a place that says nothing of the machine.
PLACE = Path("/tmp/release")
LIVE_CHANNELS = 14
REGIONS = [
    {"name": "food", "kind": "zone", "circle": [150, 120, 90]},
    {"name": "corner", "kind": "zone", "polygon": [[0, 0], [160, 0], [0, 160]]},
    {"name": "gate", "kind": "line", "line": [[160, 0], [160, 240]]},
]


def record_animals():
    for seed in (1, 2):
        tray = simulate.larvae_tray(animals=6, frames=40, size=(320, 240), seed=seed)
        phenomot.write(tray.detections, f"inputs/trays/tray{seed}.csv")
    Path("inputs/samples.csv").write_text("sequence,strain\ntray1,wild\ntray2,bred\n")
    phenomot.run("inputs/trays", "animals", subject="animals", samples="inputs/samples.csv")
    api = Api(Review("animals"))

    def edit(name, action, /, **given):
        api.edit(name, api.state(name)["revision"], action, given)

    def row(track, step):
        boxes = api.frame("tray1", step)["boxes"]
        return next(b["row"] for b in boxes if (b["track"], b["status"]) == (track, "observed"))

    edit("tray1", "swap", track=1, other=2, step=20)
    edit("tray1", "delete", row=row(3, 5))
    edit("tray1", "set_regions", regions=REGIONS)
    edit("tray1", "solve")
    edit("tray1", "set_scale", line=(10, 10, 110, 10), mm=25)
    edit("tray1", "classify", row=row(4, 0), name="pupa", reach="track")
    edit("tray1", "draw", step=8, box=(290, 210, 20, 20))
    edit("tray1", "move", row=row(5, 12), box=(40, 40, 30, 16))
    api.review.save()
    shutil.copy("animals/tray1/tracks.csv", "expected/tray1-undone.csv")
    edit("tray1", "split", track=6, step=25)
    edit("tray1", "delete_track", track=3)
    edit("tray1", "undo")
    api.review.save()
    edit("tray2", "split", track=1, step=10)
    edit("tray2", "delete_track", track=2)
    shutil.copytree("animals", "caught-up")
    phenomot.open_results("caught-up")
    shutil.copy("caught-up/tray2/tracks.csv", "expected/tray2.csv")


def record_leaves():
    for seed in (1, 2, 3):
        plant = simulate.rosette(frames=12, leaves=5, pot_size=160, seed=seed, name=f"plant{seed}")
        folder = "inputs/plants" if seed < 3 else "inputs"
        phenomot.write(plant.detections, f"{folder}/plant{seed}.parquet")
    (first, _) = phenomot.run("inputs/plants", "leaves", subject="leaves", mm_per_pixel=1).results
    calibration = phenomot.Calibration.from_json(first.record["found"]["calibration"])
    tracks = phenomot.track(phenomot.read("inputs/plant3.parquet"), calibration=calibration)
    phenomot.write(tracks, "expected/plant3.csv")


def write_sparse_start(path):
    """Write an untrained detector in which all but a few channels of each layer are zero.

    They get no gradient and stay zero, so the trained file compresses well.
    """
    torch.manual_seed(0)
    net = network.Network(1, pretrained=False)
    with torch.no_grad():
        for layer in net.modules():
            if isinstance(layer, torch.nn.Conv2d):
                layer.weight[:, LIVE_CHANNELS:] = 0
            if isinstance(layer, torch.nn.Conv2d | torch.nn.BatchNorm2d) and layer is not net.head:
                layer.weight[LIVE_CHANNELS:] = 0
    export.save(detector.as_onnx(net), Card(backbone=network.BACKBONE), path, net)


def record_model():
    plant = simulate.rosette(frames=12, leaves=4, pot_size=160, seed=1)
    for folder, indices in (("photos", range(12)), ("inputs/photos", (10, 11))):
        Path(folder).mkdir()
        for index in indices:
            Image.fromarray(plant.draw(index)).save(f"{folder}/shot{index + 1}.png")
    names = tuple(f"shot{index + 1}.png" for index in range(12))
    truth = plant.truth.with_clock(phenomot.Clock(plant.truth.clock.frames, names=names))
    write_labels(truth.with_facts(media="photos"), truth.clock.frames[4:], Path("labels"))
    write_sparse_start(Path("start.onnx"))
    phenomot.train("labels", "model.onnx", start_from="start.onnx", steps=200, hold_out=0)
    phenomot.write(phenomot.detect("inputs/photos", model="model.onnx"), "expected/detected.csv")


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    (PLACE / "expected").mkdir(parents=True)
    os.chdir(PLACE)
    record_animals()
    record_leaves()
    record_model()
    with tarfile.open(target, "w:xz") as archive:
        for name in ("inputs", "animals", "leaves", "model.onnx", "expected"):
            archive.add(name, filter=anonymous)
