"""Animals from pixels with no labels: penguins, trays, long clips, and the time to learn."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

import phenomot
from benchmarks.common import at_least, at_most, chosen, print_targets, shared
from benchmarks.encoding import write_video
from phenomot import media, simulate
from phenomot.vision.self_training.footage import Footage
from phenomot.vision.self_training.learning import learn
from phenomot.vision.self_training.seeds import find_seeds


def tracks_in(video):
    (result,) = phenomot.run(video, video.with_suffix("")).results
    return result.tracks()


def penguins(scratch):
    video = shared("data/penguins/penguin_5.mp4")
    (result,) = phenomot.run(video, scratch / "penguins").results
    scores = phenomot.evaluate(phenomot.read(video.with_name("penguin_5_gt.txt")), result.tracks())
    what = f"Penguins, {scores['track_count']} tracks for {scores['true_count']}"
    return [at_least(what, scores["HOTA"], 65, "HOTA")]


def tray(scratch):
    """100 larvae at the simulator's own density, and at twice that."""
    rows = []
    for name, size in (("Tray", None), ("Crowded tray", (900, 676))):
        scene = simulate.larvae_tray(animals=100, frames=120, size=size, masks=True, seed=11)
        tracks = tracks_in(write_video(scratch / f"{name}.mp4", scene.frames(), 10))
        rows.append(at_least(name, phenomot.evaluate(scene.truth, tracks)["HOTA"], 75, "HOTA"))
        rows.append(
            at_most(
                f"{name}: {tracks.track_count} tracks, off by",
                abs(tracks.track_count - 100),
                3,
                "%",
            )
        )
    return rows


def long(scratch):
    """Short clips enlarged to 1080 lines, and played to and fro for 3,000 frames."""
    rows = []
    for clip, count, padded in (
        ("footage/flies-pair-moving-floor/clip.mp4", 2, True),
        ("data/zebrafish/zebrafish.mp4", 14, False),
    ):
        with media.open_frames(shared(clip)) as frames:
            pictures = [pixels for _, pixels in frames.stream()]
        pictures += pictures[-2:0:-1]
        width = 2 * round(540 * pictures[0].shape[1] / pictures[0].shape[0])
        margin = (1920 - width) // 2 if padded else 0
        large = (cv2.resize(pictures[i % len(pictures)], (width, 1080)) for i in range(3000))
        whole = (
            cv2.copyMakeBorder(one, 0, 0, margin, margin, cv2.BORDER_CONSTANT) for one in large
        )
        video = write_video(scratch / f"{count}.mp4", whole, 25)
        start = time.perf_counter()
        found = tracks_in(video).track_count
        rate = 3000 / (time.perf_counter() - start)
        what = f"{clip}: {found} tracks at {rate:.0f} frames/s, off by"
        rows.append(at_most(what, abs(found - count), 0))
    return rows


def learning(_scratch):
    rows = []
    for clip in (
        "footage/mouse-open-field/clip.mp4",
        "footage/flies-in-tubes/clip.mp4",
        "data/penguins/penguin_5.mp4",
    ):
        start = time.perf_counter()
        with media.open_frames(shared(clip)) as frames:
            footage = Footage.of(frames)
        learn(footage, find_seeds(footage, [], [], True), "animal")
        rows.append(at_most(f"Learning {clip}", time.perf_counter() - start, 20, "s"))
    return rows


def main(words):
    parts = penguins, tray, long, learning
    with TemporaryDirectory() as scratch:
        targets = [row for part in chosen(parts, words, __doc__) for row in part(Path(scratch))]
    return print_targets("Animals with no labels", targets)
