"""From a video file to the tables, beside decoding alone and a bare OpenCV loop."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np

import phenomot
from benchmarks.common import (
    PHENOMOT,
    at_least,
    at_most,
    chosen,
    print_table,
    print_targets,
    run,
    shared,
)
from benchmarks.encoding import write_video
from phenomot import media, simulate

HD, LOOP = (1920, 1080), 250
DECODE = """
import av, sys
with av.open(sys.argv[1]) as video:
    video.streams.video[0].codec_context.thread_type = "AUTO"
    sum(1 for _ in video.decode(video=0))
"""
OPENCV = """
import cv2, sys
video = cv2.VideoCapture(sys.argv[1])
background = cv2.medianBlur(cv2.cvtColor(video.read()[1], cv2.COLOR_BGR2GRAY), 151)
while (frame := video.read()[1]) is not None:
    change = cv2.absdiff(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), background)
    mask = cv2.threshold(change, 40, 255, cv2.THRESH_BINARY)[1]
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    moments = [cv2.moments(one) for one in contours]
"""


def looped(path, pictures, frames):
    """Encode pictures once, and repeat their packets up to a number of frames."""
    once = write_video(path.with_name(f"once-{path.name}"), pictures, 25, 20, "veryfast", g=125)
    with av.open(once) as first, av.open(path, "w") as video:
        count = first.streams.video[0].frames
        stream = video.add_stream_from_template(first.streams.video[0])
        for turn in range(max(round(frames / count), 1)):
            with av.open(once) as source:
                own = source.streams.video[0]
                shift = turn * round(count / 25 / own.time_base)
                for packet in source.demux(own):
                    if packet.size:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        video.mux(packet)
    return path


def swimmers(size, homes, reach, length, wells=False):
    """Yield LOOP frames of dark animals, each on a closed path about its home, x + iy."""
    random = np.random.default_rng(0)
    floor = cv2.resize(random.integers(170, 190, (27, 48, 1), np.uint8).repeat(3, 2), size)
    for home in homes if wells else ():
        cv2.circle(floor, (int(home.real), int(home.imag)), int(reach + length), (110,) * 3, 5)
    turns = random.choice([-2, -1, 1, 2], (len(homes), 1)) * np.array([1, -2])
    radii = reach * random.uniform(0.6, 1, (len(homes), 1)) * np.array([0.8, 0.2])
    phases = random.uniform(0, 2 * np.pi, turns.shape)
    grain = [random.integers(0, 5, floor.shape, np.uint8) for _ in range(3)]
    for index in range(LOOP):
        arms = radii * np.exp(1j * (phases + 2 * np.pi * turns * index / LOOP))
        pixels = floor.copy()
        for at, heading in zip(homes + arms.sum(1), (1j * turns * arms).sum(1), strict=True):
            body = (at.real, at.imag), (length, length / 3.5), np.degrees(np.angle(heading))
            cv2.ellipse(pixels, body, (60, 50, 40), -1, cv2.LINE_AA)
        yield cv2.add(pixels, grain[index % 3])


def roaming(size, count, length):
    """Yield the frames of animals whose paths cross."""
    reach = 0.25 * size[1]
    low, high = reach + length, np.subtract(size, reach + length)
    x, y = np.random.default_rng(1).uniform(low, high, (count, 2)).T
    return swimmers(size, x + 1j * y, reach, length)


def timed(what, video, true_count, *options):
    """Return a row of frames per second and of counts, and the run's folder."""
    with media.open_frames(video) as frames:
        count = len(frames)
    out = video.with_suffix("")
    ours = run(*PHENOMOT, "track", video, "-o", out, *options)
    others = [run(sys.executable, "-c", code, video).seconds for code in (OPENCV, DECODE)]
    found = phenomot.read(out / video.stem / "tracks.parquet").track_count
    cache = sum(file.stat().st_size for file in (out / video.stem / "cache").iterdir()) / 1e6
    rates = [count / seconds for seconds in (ours.seconds, *others)]
    row = [what, count, *rates, ours.megabytes, cache, f"{found} of {true_count}"]
    header = "", "Frames", "phenomot", "OpenCV loop", "Decoding", "MB", "Cache MB", "Tracks"
    print_table("Frames per second", header, [row])
    return row


def against_the_loop(row):
    what, _, ours, loop, decoding = row[:5]
    return [
        at_least(f"{what}: speed beside the OpenCV loop", ours / loop, 1, "x"),
        at_most(f"{what}: time beside decoding alone", decoding / ours, 1.5, "x"),
    ]


def fish(scratch):
    """A real clip, enlarged and played to and fro."""
    with media.open_frames(shared("data/zebrafish/zebrafish.mp4")) as frames:
        pictures = [pixels for _, pixels in frames.stream(range(LOOP // 2 + 1))]
    large = (
        cv2.resize(one, HD, interpolation=cv2.INTER_CUBIC) for one in pictures + pictures[-2:0:-1]
    )
    return against_the_loop(timed("14 fish, 1080p", looped(scratch / "fish.mp4", large, 3000), 14))


def four_k(scratch):
    video = looped(scratch / "4k.mp4", roaming((3840, 2160), 20, 140), 1000)
    row = timed("20 animals, 4K", video, 20)
    return [*against_the_loop(row), at_most("4K: peak memory", row[5], 1500, "MB")]


def crowd(scratch):
    video = looped(scratch / "crowd.mp4", roaming(HD, 100, 50), 3000)
    return against_the_loop(timed("100 animals, 1080p", video, 100))


def plate(scratch):
    homes = np.array([335 + 250 * x + 1j * (165 + 250 * y) for x in range(6) for y in range(4)])
    video = looped(scratch / "plate.mp4", swimmers(HD, homes, 70, 45, wells=True), 3000)
    return against_the_loop(timed("24 wells, 1080p", video, 24))


def fruit(scratch):
    scene = simulate.fruit_row(fruit=30, fps=25, size=HD, seed=5)
    video = looped(scratch / "fruit.mp4", scene.frames(), 1)
    rows = scene.truth.rows.filter(frame=len(scene.truth.clock) // 2).sort("width").tail(5)
    rows.select("frame", "x", "y", "width", "height").write_csv(clicks := scratch / "clicks.csv")
    options = "--subject", "fruit", "--examples", clicks
    return against_the_loop(timed("Fruit, 1080p", video, scene.truth.track_count, *options))


def two_cores(scratch):
    video = looped(scratch / "cores.mp4", roaming(HD, 20, 70), 6000)
    one, two = (
        run("taskset", "-c", cores, *PHENOMOT, "track", video, "-o", scratch / cores).seconds
        for cores in ("0", "0,1")
    )
    return [at_least("Two cores beside one", one / two, 1.7, "x")]


def hour(scratch):
    row = timed(
        "An hour of 20 animals", looped(scratch / "hour.mp4", roaming(HD, 20, 70), 90_000), 20
    )
    memory = at_most("An hour: peak memory", row[5], 1500, "MB")
    return [*against_the_loop(row), memory, at_most("An hour: cache", row[6], 200, "MB")]


def main(words):
    parts = chosen((fish, four_k, crowd, plate, fruit, two_cores, hour), words, __doc__)
    with TemporaryDirectory() as scratch:
        targets = [row for part in parts for row in part(Path(scratch))]
    return print_targets("From video to tables", targets)
