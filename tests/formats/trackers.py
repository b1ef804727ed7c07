"""Miniatures of other trackers' files, and a way to run the tools themselves."""

import json
import os
import subprocess

import numpy as np
import pytest

MOUSE = {"nose": 30, "left_ear": 18 - 8j, "right_ear": 18 + 8j, "tailbase": -30, "tailtip": -90}


def elsewhere(code, path):
    """Run code that sets `seen` with movement, Datumaro, sleap-io and PyTables, which CI has."""
    if not (python := os.environ.get("PHENOMOT_PEERS")):
        pytest.skip("needs PHENOMOT_PEERS: a python with the tools that .ci/run installs")
    script = f"import json, sys\n{code}\nprint(json.dumps(seen, default=float))"
    run = subprocess.run([python, "-c", script, path], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-2000:]
    return json.loads(run.stdout.splitlines()[-1])


def poses(path, parts=MOUSE, heading=0.0):
    """Return (T, K, 3) keypoints of a rigid body whose middle follows (T,) x + iy."""
    turn = np.exp(1j * np.broadcast_to(heading, len(path)))[:, None]
    places = np.asarray(path)[:, None] + turn * np.array(list(parts.values()))
    return np.dstack([places.real, places.imag, np.full(places.shape, 0.99)])


def table(header, rows, separator=","):
    lines = [header] if header else []
    lines += [separator.join(map(_cell, row)) for row in rows]
    return "\n".join(lines) + "\n"


def _cell(value):
    return value if isinstance(value, str) else "" if np.isnan(value) else f"{value:.7g}"


def deeplabcut(animals, parts=MOUSE):
    """Return the CSV of one animal's (T, K, 3) keypoints, or of several animals' by name."""
    named = animals if isinstance(animals, dict) else {"": animals}
    labels = [(a, p, c) for a in named for p in parts for c in ("x", "y", "likelihood")]
    head = [["scorer", *["DLC_resnet50"] * len(labels)]]
    for i, level in enumerate(("individuals", "bodyparts", "coords")):
        head += [[level, *(label[i] for label in labels)]] if labels[0][i] else []
    values = np.hstack([one.reshape(len(one), -1) for one in named.values()])
    return table("", [*head, *([frame, *row] for frame, row in enumerate(values))])


def wandering(frames, count, seed=0):
    """Return (T, A) x + iy of animals that each go their own way."""
    steps = np.random.default_rng(seed).normal(0, 3, (frames, count, 2)) @ [1, 1j]
    return (steps.cumsum(axis=0) + 300 + 300j + 20 * np.arange(count)).round(2)


def pairs(places):
    """Return (T, 2A) x, y, x, y... of (T, A) x + iy."""
    return np.dstack([places.real, places.imag]).reshape(len(places), -1)


def ethovision(subject="Subject 1", x=0.0, unit="cm", notes=0):
    """Return the rows of a sheet: 15 Hz, 1 cm a frame, and the third sample missing."""
    rows = [["Number of header lines:", 8 + notes], ["Experiment", "maze"]]
    rows += [["Trial name", "Trial     1"], ["Arena name", "Arena 1"], ["Subject name", subject]]
    rows += [[f"Variable {i}", "x"] for i in range(notes)] + [[""]]
    rows += [["Trial time", "Recording time", "X center", "Y center", "X nose", "Y nose", "Area"]]
    rows += [["s", "s", *[unit] * 4, "cm²"]]
    for i in range(30):
        time = int(1000 * i / 15) / 1000
        rows.append([time, time, *(["-"] * 5 if i == 2 else [x + i, -2.5, x + i + 3, 0.5, 9])])
    return rows


def trackmate(z=0.0):
    """Return a session of 0.5 µm pixels: one cell that divides after frame 1, and a lone spot."""
    spots = [(0, 10, 10), (1, 11, 10), (2, 12, 9), (2, 12, 12), (3, 13, 8), (3, 40, 40)]
    listed = "".join(
        f'<SpotsInFrame frame="{t}"><Spot ID="{i}" FRAME="{t}" POSITION_T="{5.0 * t}" '
        f'POSITION_X="{x}" POSITION_Y="{y}" POSITION_Z="{z * t}" RADIUS="1.0"/></SpotsInFrame>'
        for i, (t, x, y) in enumerate(spots)
    )
    edges = "".join(
        f'<Edge SPOT_SOURCE_ID="{a}" SPOT_TARGET_ID="{b}"/>'
        for a, b in ((1, 3), (0, 1), (2, 1), (2, 4))
    )
    return (
        '<TrackMate version="7.11"><Model spatialunits="micron" timeunits="min">'
        f'<AllSpots>{listed}</AllSpots><AllTracks><Track TRACK_ID="0">{edges}</Track></AllTracks>'
        '<FilteredTracks><TrackID TRACK_ID="0"/></FilteredTracks></Model><Settings>'
        '<ImageData width="128" height="96" pixelwidth="0.5" pixelheight="0.5"/></Settings>'
        "</TrackMate>"
    )
