"""The set-up page on an hour of 1080p video: the first preview, a click's, and a step."""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.common import MissingDataError, at_most, print_targets
from tests.browser import _FLAGS
from tests.review.scenes import Server
from tests.review.setup.visitor import Visitor, write_video
from tests.vision.footage import body
from tests.vision.frames import texture

RATE, ANIMALS = 30, 20
KEY_EVERY = 60  # frames, as cameras have it
LOOP = 11 * KEY_EVERY  # a prime, or evenly spread samples would all show the same moment
PACE = 0.3  # seconds from one step to the next

# Milliseconds from a key or click to the first paint of the picture, and of its finds.
_TIMER = """async () => {
    const { finds, viewer } = await import("./footage.js");
    const { store } = await import("./store.js");
    const onShow = () => `${viewer.canvas.dataset.step} ${store.state.revision}`;
    const painted = () => new Promise(requestAnimationFrame);
    const time = async ({ timeStamp }) => {
        const before = onShow();
        while (onShow() === before) await painted();
        const picture = performance.now() - timeStamp;
        while (!(finds()?.isFresh && finds().version.startsWith(store.state.revision)))
            await painted();
        window.took = [picture, performance.now() - timeStamp];
    };
    for (const type of ["keydown", "pointerup"]) addEventListener(type, time, true);
}"""


def places(frame):
    """Return (N, 2) where the animals are, and (N,) their headings in degrees."""
    rng = np.random.default_rng(0)
    homes = rng.uniform((300, 300), (1620, 780), (ANIMALS, 2))
    turns = rng.uniform(0, 7, ANIMALS) + 2 * np.pi * rng.choice([-1, 1], ANIMALS) * frame / LOOP
    around = rng.uniform(100, 250, (ANIMALS, 1)) * np.column_stack([np.cos(turns), np.sin(turns)])
    return homes + around, np.degrees(turns) + 90


def pictures():
    floor = (170 + texture(1920, 1080) // 8).astype(np.uint8)
    grain = np.random.default_rng(0).integers(0, 6, (1080 + 64, 1920, 3), np.uint8)
    for frame in range(LOOP):
        pixels = cv2.add(floor, grain[frame * 37 % 64 :][:1080])
        for (x, y), heading in zip(*places(frame), strict=True):
            body(pixels, x, y, heading, 50, (24, 8))
        yield pixels


def long_video(folder, minutes):
    """Return a video that is a short one many times over, copied without encoding it again."""
    if (path := folder / f"{minutes}-minutes.mp4").exists():
        return path
    coding = {"maxrate": "4M", "bufsize": "4M", "g": str(KEY_EVERY)}
    short = write_video(folder / "short.mp4", pictures(), RATE, **coding)
    with av.open(str(short)) as source, av.open(str(path), "w") as target:
        stream = target.add_stream_from_template(video := source.streams.video[0])
        length = round(LOOP / RATE / video.time_base)
        for turn in range(minutes * 60 * RATE // LOOP):
            source.seek(0)
            for packet in source.demux(video):
                if packet.size:
                    packet.pts += turn * length
                    packet.dts += turn * length
                    packet.stream = stream
                    target.mux(packet)
    return path


def timed(visitor, act):
    """Return the milliseconds until an action shows, and until the finds have followed it."""
    visitor.page.evaluate("window.took = null")
    act()
    took = visitor.page.wait_for_function("() => window.took").json_value()
    time.sleep(PACE)
    return took


def steps(visitor, key):
    """Return the median milliseconds of a step, without and with its finds."""
    took = [timed(visitor, lambda: visitor.page.keyboard.press(key)) for _ in range(15)]
    return np.median(took, axis=0).tolist()


def measure(video, out):
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium")):
        raise MissingDataError("needs Chromium on PATH")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=path, args=_FLAGS).new_page()
        start = time.perf_counter()
        with Server(video, "-o", out) as server:
            page.emulate_media(reduced_motion="reduce")
            page.goto(server.url)
            # Asked at each repaint: a selector may be half a second late.
            page.wait_for_function("() => document.getElementById('look-first')", timeout=240_000)
            opened = time.perf_counter() - start
            visitor = Visitor(page)
            print(f"The first look finds {len(visitor.found('first'))} of {ANIMALS} animals.")
            page.evaluate(_TIMER)
            early = steps(visitor, "ArrowRight")
            found = visitor.found("learned")
            print(f"The detector finds {len(found)}, after {time.perf_counter() - start:.1f} s.")
            on, back = steps(visitor, "ArrowRight"), steps(visitor, "ArrowLeft")
            animals = places(int(page.get_attribute("#stage", "data-step")))[0][:5]
            clicks = [timed(visitor, lambda at=at: visitor.click(at))[1] for at in animals]
    return [
        at_most("From the command to the first preview", opened, 5, "s"),
        at_most("The first click's new preview", clicks[0] / 1000, 1, "s"),
        at_most("A later click's", statistics.median(clicks[1:]) / 1000, 1, "s"),
        at_most("A step with its finds, while the detector learns", early[1], 100, "ms"),
        at_most("A step", on[0], 100, "ms"),
        at_most("A step with its finds", on[1], 100, "ms"),
        at_most("A step back with its finds", back[1], 100, "ms"),
    ]


def main(words):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60, help="the length of the video")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the video here")
    given = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as scratch:
        video = long_video(given.keep or Path(scratch), given.minutes)
        print(f"{video.name}: {video.stat().st_size / 1e6:,.0f} MB")
        return print_targets("Set-up page targets", measure(video, Path(scratch) / "out"))
