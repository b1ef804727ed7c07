"""Small results to review."""

import contextlib
import json
import subprocess
import sys
import urllib.error
import urllib.request
from urllib.parse import urlencode

import numpy as np

import phenomot

SIZE = 20
MEETING = 21  # the frame from which the planted swap is wrong


def bouncing(frames=40):
    """Return rows of frame, object, x, y. Objects 1 and 2 meet, and each turns back.

    A tracker takes them to pass through each other, so that is the planted swap. Three more walk
    in lanes of their own.
    """
    noise = np.random.default_rng(0).normal(0, 0.5, (200, 5, 2))
    rows = []
    for frame in range(1, frames + 1):
        apart = 4 * abs(frame - MEETING + 0.5)
        places = [(200 - apart, 100), (200 + apart, 100)]
        places += [(40 + 60 * lane + 3 * frame, 180 + 50 * lane) for lane in range(3)]
        for number, place in enumerate(places, 1):
            rows.append((frame, number, *(place + noise[frame, number - 1]).round(2).tolist()))
    return rows


def lanes(count=3, frames=30):
    return [
        (frame, lane + 1, 10.0 + 2 * frame, 10.0 + 40 * lane)
        for frame in range(1, frames + 1)
        for lane in range(count)
    ]


def leaf_photo():
    """Return a noisy photo, and the masks of its three leaves. The first touches the others."""
    y, x = np.mgrid[:130, :160]
    leaves = [
        np.hypot(x - cx, y - cy) <= r for cx, cy, r in ((50, 50, 28), (102, 50, 25), (50, 94, 18))
    ]
    leaves[1:] = [leaf & ~leaves[0] for leaf in leaves[1:]]
    pixels = np.full((130, 160, 3), (90, 65, 45))
    for leaf, colour in zip(leaves, [(60, 150, 50), (60, 150, 50), (190, 190, 60)], strict=True):
        pixels[leaf] = colour
    noise = np.random.default_rng(0).normal(0, 5, pixels.shape)
    return (pixels + noise).clip(0, 255).astype(np.uint8), leaves


def write(path, rows):
    """Write rows as detections: a headed table with no identities."""
    lines = [f"{frame},{x},{y},{SIZE},{SIZE},0.9,larva" for frame, _, x, y in rows]
    path.write_text("\n".join(["frame,x,y,width,height,score,class", *lines, ""]))
    return path


def tracked(folder, rows, **options):
    """Track rows as the sequence `tray`, and return the result folder."""
    summary = phenomot.run(write(folder / "tray.csv", rows), folder / "out", **options)
    assert not summary.failed, summary.failed
    return folder / "out"


def switches(out, rows, sequence="tray"):
    """Count the identity switches in the tracks.txt that is on disk."""
    frames, objects, x, y = np.array(rows).T
    boxes = np.column_stack([x, y, np.full((len(x), 2), SIZE)])
    truth = phenomot.data.Detections.from_xywh(frames, boxes, tracks=objects)
    tracks = phenomot.read(out / sequence / "tracks.txt")
    return phenomot.evaluate(truth, tracks, threshold=0.99).IDSW


def files(out):
    """Return the content of every result file, apart from the review's own."""
    return {
        str(path.relative_to(out)): path.read_bytes()
        for path in out.rglob("[!.]*")
        if path.is_file() and "edits" not in path.parts
    }


def row_of(tracks, track, frame):
    return tracks.since(track, frame - 1)


class Server:
    """A `phenomot review` of the test's own, on a free port of 127.0.0.1."""

    def __init__(self, out, *options):
        command = [sys.executable, "-m", "phenomot", "review", out, "--no-browser", "--port", "0"]
        self.process = subprocess.Popen(
            [*map(str, [*command, *options])], stdout=subprocess.PIPE, text=True
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url.startswith("http://127.0.0.1:")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(60)
        self.process.stdout.close()

    def request(self, path, body=None, headers=()):
        """Return the status and the content of an answer."""
        sent = {"Content-Type": "application/json"} | dict(headers)
        data = None if body is None else json.dumps(body).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            answer = opener.open(urllib.request.Request(self.url + path, data, sent), timeout=60)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with contextlib.closing(answer):
            is_json = answer.headers.get_content_type() == "application/json"
            return answer.status, json.load(answer) if is_json else answer.read()

    def get(self, what, **given):
        status, content = self.request(f"/api/{what}?{urlencode(given)}")
        assert status == 200, content
        return content

    def edit(self, action, revision=None, sequence="tray", **given):
        state = self.get("state", name=sequence)
        if action in ("undo", "redo"):
            return self.request(f"/api/{action}", {"digest": state[action]["digest"]})
        revision = revision or state["revision"]
        body = {"name": sequence, "revision": revision, "action": action, "given": given}
        return self.request("/api/edit", body)
