"""The review: switches that a scripted reviewer removes (`curve`), and the page's `speed`."""

import argparse
import shutil
import statistics
import tempfile
import time
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

import phenomot
from benchmarks.accuracy import sequences
from benchmarks.common import MissingDataError, at_least, at_most, print_table, print_targets
from benchmarks.encoding import write_video
from benchmarks.reviewer import Reviewer
from benchmarks.variations import VARIATIONS
from phenomot.corrections.queue import ranking
from phenomot.data import Detections
from phenomot.experiment.edits import Review

SUITES = ("fish-tank", "larvae-tray", "leaf-daily")
CHANGED = ("Reversed", "Transposed", "Mirrored")
FITTED = ("bees", "grape-drone-1hz", "grape-rows", "leaf-turned", "wildlife", "zebrafish-10hz")
#: Questions asked, for each identity switch that the run had.
SHARES = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0)
ORDERS = {"The queue": "worst_first", "The queue, shuffled": "shuffled", "Any link": "at_random"}
TRACKS, FRAMES = 200, 10_000
HOUR, RATE, STRETCH = (
    3600,
    30,
    240,
)  # seconds; frames a second; frames from one key frame to the next

# Milliseconds from a key to the first frame that the browser paints once the page has settled.
_TIMER = """() => {
    let start;
    window.took = [];
    addEventListener("keydown", () => (start = performance.now()), true);
    const settled = () => {
        if (document.body.ariaBusy !== "false" || !start) return;
        const from = start;
        start = null;
        requestAnimationFrame(() => took.push(performance.now() - from));
    };
    new MutationObserver(settled).observe(document.body, { attributeFilter: ["aria-busy"] });
}"""


def tracked(scratch, suite, variation="As given"):
    """Track a suite as `phenomot track` does. Return its review, and each sequence's truth."""
    inputs, place = sequences(suite), scratch / variation / suite
    change = VARIATIONS[variation][0]
    truths = {folder.name: change(phenomot.read(folder / "gt/gt.txt")) for folder in inputs}
    if variation != "As given":
        for folder in inputs:
            phenomot.write(change(phenomot.read(folder)), place / f"{folder.name}.parquet")
        inputs = sorted(place.glob("*.parquet"))
    phenomot.run(inputs, place / "out")
    return Review(place / "out"), truths


def curve(out, truths, order, shares=SHARES):
    """Return the switches of a run, and the percentage removed after each share of questions."""
    for edits in out.glob("*/edits"):
        shutil.rmtree(edits)
    review = Review(out)

    def switches():
        tracks = [review.session(name).table() for name in truths]
        return phenomot.evaluate(list(truths.values()), tracks).IDSW

    reviewer, first = Reviewer(review, truths), switches()
    questions, asked, removed = getattr(reviewer, order)(), 0, []
    for share in shares:
        for name, doubt in islice(questions, round(share * first) - asked):
            reviewer.answer(name, doubt)
        asked = round(share * first)
        removed.append(100 * (1 - switches() / max(first, 1)))
    return first, removed


def curves(scratch, suites, picture):
    rows = []
    for suite in suites:
        review, truths = tracked(scratch, suite)
        for label, order in ORDERS.items():
            first, removed = curve(review.out, truths, order)
            rows.append([suite, label, first, *removed])
    title = "Identity switches removed, %, by questions asked for each switch"
    print_table(title, ["Suite", "Order", "Switches", *(f"{s:g}" for s in SHARES)], rows)
    if picture:
        draw(rows, picture)
    column = 3 + SHARES.index(1.0)
    return [
        at_least(f"Switches removed, {row[0]}", row[column], 50, "%")
        for row in rows[:: len(ORDERS)]
    ]


def changed(scratch, suites):
    """Return the targets on changed copies, whose switches are counted together."""
    targets = []
    for suite in suites:
        counts = []
        for variation in CHANGED:
            review, truths = tracked(scratch, suite, variation)
            first, (removed,) = curve(review.out, truths, "worst_first", [1.0])
            counts.append((first, first * removed))
        switches, removed = np.sum(counts, axis=0)
        label = f"Switches removed, {suite} changed ({switches:.0f} switches)"
        targets.append(at_least(label, removed / max(switches, 1), 50, "%"))
    return targets


def weights(scratch):
    """Fit the weights of corrections/queue/ranking.py, and print them."""
    described, right = [], []
    for suite in FITTED:
        review, truths = tracked(scratch, suite)
        for name, objects in Reviewer(review, truths).objects.items():
            alternatives = review.doubts(name)[0].alternatives
            x, y = alternatives.pairs.T
            now = objects[alternatives.tracks.next[x]]
            described.append(alternatives.terms(alternatives.pairs))
            right.append((objects[x] == objects[y]) & (objects[x] >= 0) & (objects[x] != now))
    described, right = np.vstack(described), np.concatenate(right)
    alone = np.pad(
        logistic(described[:, : -ranking.TRACKER_TERMS], right), (0, ranking.TRACKER_TERMS)
    )
    for term, *both in zip(ranking.WEIGHTS, alone, logistic(described, right), strict=True):
        print(f'    "{term}": ({both[0]:.2f}, {both[1]:.2f}),')


def logistic(terms, outcomes):
    """Return the weights of a logistic regression with a unit ridge, by Newton's method."""
    fitted = np.zeros(terms.shape[1])
    for _ in range(20):
        chance = 1 / (1 + np.exp(-terms @ fitted))
        curvature = terms.T * (chance * (1 - chance)) @ terms + np.eye(len(fitted))
        fitted -= np.linalg.solve(curvature, terms.T @ (chance - outcomes) + fitted)
    return fitted


def draw(rows, path):
    from matplotlib.figure import Figure

    figure = Figure((9, 2.9), layout="constrained")
    panels = figure.subplots(1, len(rows) // len(ORDERS), sharey=True, squeeze=False)[0]
    for i, (suite, label, first, *removed) in enumerate(rows):
        panel, style = panels[i // len(ORDERS)], ("o-", "s--", "^:")[i % len(ORDERS)]
        panel.plot([0, *SHARES], [0, *removed], style, label=label, markersize=4)
        panel.set(title=f"{suite}: {first} switches", xlabel="Questions per switch", ylim=(-5, 100))
        panel.grid(alpha=0.3, visible=True)
    panels[0].set_ylabel("Switches removed, %")
    panels[0].legend(frameon=False, loc="upper left")
    figure.savefig(path, dpi=90)


def wanderers(count, frames, reach):
    """Return the boxes of objects that wander up to twice `reach` pixels from a middle."""
    random = np.random.default_rng(0)
    phase, rate = random.uniform(0, 7, (2, count, 2)), random.uniform(1e-3, 6e-3, (2, count, 2))
    waves = np.sin(phase + rate * np.arange(frames)[:, None, None, None]).sum(axis=1)
    corners = 2 * reach + 40 + reach * waves + random.normal(0, 0.7, waves.shape)
    corners = corners.reshape(-1, 2).round(1)
    boxes = np.hstack([corners, random.normal(20, 0.7, corners.shape).round(1)])
    return Detections.from_xywh(np.repeat(np.arange(1, frames + 1), count), boxes)


def long_run(scratch):
    """Track 200 objects over 10,000 frames, and return the result folder."""
    phenomot.write(wanderers(TRACKS, FRAMES, 480), scratch / "long.parquet")
    phenomot.run(scratch / "long.parquet", scratch / "long")
    return scratch / "long"


def hour_of_video(scratch):
    """Track ten objects through an hour of 1080p H.264, and return the result folder.

    One stretch between key frames is encoded, and its packets are repeated.
    """
    random, frames = np.random.default_rng(0), HOUR * RATE
    ground = cv2.resize(random.integers(0, 256, (270, 540, 3), np.uint8), (2170, 1080))
    pictures = (ground[:, shift:][:, :1920].copy() for shift in range(STRETCH))
    write_video(scratch / "stretch.mp4", pictures, RATE, 23, "veryfast")
    with av.open(scratch / "stretch.mp4") as stretch, av.open(scratch / "hour.mp4", "w") as video:
        stream = video.add_stream_from_template(source := stretch.streams.video[0])
        for start in range(0, frames, STRETCH):
            stretch.seek(0)
            for packet in stretch.demux(source):
                if packet.dts is not None:
                    later = round(start / RATE / source.time_base)
                    packet.pts, packet.dts = packet.pts + later, packet.dts + later
                    packet.stream = stream
                    video.mux(packet)
    phenomot.write(wanderers(10, frames, 250), scratch / "hour.parquet")
    phenomot.run(scratch / "hour.parquet", scratch / "hour")
    return scratch / "hour", "--media", scratch / "hour.mp4"


def timed(page, *keys, repeats=15, pause=0.3):
    """Return the median milliseconds that the last of some keys takes. `pause` is in seconds."""
    took = []
    for _ in range(repeats):
        for key in keys:
            page.evaluate("took.length = 0")
            page.keyboard.press(key)
            page.wait_for_selector("body[aria-busy=false]")
            time.sleep(pause)
        took += page.evaluate("took")
        if "fault" in (page.get_attribute("#toast", "class") or ""):
            raise RuntimeError(page.inner_text("#toast"))
    return statistics.median(took)


def speed(scene, out, *options):
    from playwright.sync_api import sync_playwright

    from tests.browser import _FLAGS
    from tests.review.scenes import Server

    if not (path := shutil.which("chromium")):
        raise MissingDataError("needs Chromium on PATH")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=path, args=_FLAGS).new_page()
        start = time.perf_counter()
        with Server(out, *options) as server:
            opened = []
            for _ in range(2):
                page.goto("about:blank")
                page.goto(server.url)
                # Asked at each repaint: `wait_for_selector` may be half a second late.
                shown = "() => document.querySelector('body[aria-busy=false] #queue li')"
                page.wait_for_function(shown, timeout=120_000)
                opened.append(time.perf_counter() - start)
                start = time.perf_counter()
            page.evaluate(_TIMER)
            answer = timed(page, "2", pause=2)  # a reviewer looks before answering
            page.keyboard.press("p")
            step = timed(page, "ArrowRight", pause=0.05)
            back = timed(page, "ArrowLeft", repeats=60, pause=0.05)
            swap, undo = timed(page, "ArrowRight", "s", "Enter"), timed(page, "z")
            deletion = timed(page, "ArrowDown", "Shift+Delete", repeats=5)
    took = {
        "An answer, and the next question": answer,
        "A step": step,
        "A step back": back,
        "A swap": swap,
        "An undo": undo,
        "Deleting a track": deletion,
    }
    return [
        at_most(f"From the command to the first question, {scene}", opened[0], 2, "s"),
        at_most(f"Opening the page again, {scene}", opened[1], 2, "s"),
        *(at_most(f"{what}, {scene}", median, 100, "ms") for what, median in took.items()),
    ]


def main(words):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "part", nargs="?", choices=["curve", "speed", "weights"], help="default: the first two"
    )
    parser.add_argument("--suites", nargs="+", default=SUITES, metavar="SUITE")
    parser.add_argument("--picture", type=Path, help="draw the curves into this file")
    given = parser.parse_args(words)
    targets = []
    with tempfile.TemporaryDirectory() as scratch:
        if given.part == "weights":
            return weights(Path(scratch))
        if given.part != "curve":
            targets += speed("200 tracks", long_run(Path(scratch)))
            targets += speed("an hour of 1080p", *hour_of_video(Path(scratch)))
        if given.part != "speed":
            targets += curves(Path(scratch), given.suites, given.picture)
            targets += changed(Path(scratch), [one for one in given.suites if one in SUITES[:2]])
    return print_targets("Review targets", targets)
