"""Trains the link, track, fill and trade networks, and writes them into the package.

The tracker is run on random simulated scenes with the networks as they stand, and the next networks
learn from the choices that it met there. No real data is read.
"""

import argparse
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from judges.learning import Lessons, learn
from judges.link_lessons import link_lessons
from judges.trade_lessons import trade_lessons
from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.matching.boxes import iou
from phenomot.simulate.varied import Trial, experiment
from phenomot.tracking import auto
from phenomot.tracking.auto.calibration import calibrate
from phenomot.tracking.auto.chains import label_tracks
from phenomot.tracking.auto.filling import gaps, interpolate
from phenomot.tracking.auto.joining import join
from phenomot.tracking.auto.judging import track_features
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.network import Network
from phenomot.tracking.auto.offers import Offers
from phenomot.tracking.auto.revision import mend
from phenomot.tracking.auto.scene import Scene, lay_out
from phenomot.tracking.auto.tracker import solve

_BUDGETS = (2500, 1500, 3500, 1500, 300, 2000, 60)  # boxes per experiment, in turn
_DECAY = 0.3  # of the link network's weights; more of it carries over better to real scenes
_COUNTING = 0.5  # boxes that a miscounted object is worth


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m judges", description=__doc__)
    parser.add_argument("--experiments", type=int, default=7000, help="in the last round")
    parser.add_argument("--steps", type=int, default=30_000, help="of the last link network")
    arguments = parser.parse_args()
    links, seed = None, 0
    for share in (0.12, 1.0):
        count = int(arguments.experiments * share)
        print(f"Tracking {count} simulated experiments", flush=True)
        met = [lessons_of(seed + n, links) for n in range(count)]
        lessons = [Lessons.join([one for run in met for one in run[k]]) for k in range(4)]
        del met
        links = learn(lessons[0], (64, 32), int(arguments.steps * share), _DECAY)
        seed += count
    tracks, fills, trades = (
        learn(each, (32, 16), arguments.steps // 6, decay)
        for each, decay in zip(lessons[1:], (0.1, 0.1, 0.8), strict=True)
    )
    networks = {"links": links, "tracks": tracks, "fills": fills, "trades": trades}
    layers = {
        f"{name}{k}": np.ascontiguousarray(layer)
        for name, network in networks.items()
        for k, layer in enumerate(network.layers)
    }
    save_file(layers, Path(auto.__file__).with_name("judges.safetensors"))


def lessons_of(seed: int, links: Network | None = None) -> tuple[list[Lessons], ...]:
    """Track one experiment, and return its lessons on links, tracks, fills and trades."""
    trials, rng = experiment(seed, _BUDGETS[seed % len(_BUDGETS)]), np.random.default_rng(seed)
    on_links: list[Lessons] = []
    if not trials:
        return [], [], [], []
    scenes = [lay_out(trial.detections) for trial in trials]
    scene = join(scenes)
    origins = np.concatenate([t.origins[s.source] for t, s in zip(trials, scenes, strict=True)])

    def judge(offers: Offers) -> Floats:
        features = offers.features()
        correction = links(features) if links else np.zeros(len(features))
        if len(features):
            on_links.append(link_lessons(offers, features, offers.gains + correction, origins, rng))
        return correction

    model = calibrate(scene, (lambda offers: links(offers.features())) if links else None)
    solve(scene, model, judge)
    labels = label_tracks(scene.rows)[0]
    truth = _Truth(trials, scenes)
    fit = truth.fit(scene.boxes, scene.rows["frame"], origins)
    objects = (
        np.maximum(origins, 0) * len(scene.frames) + scene.frames["opening"][scene.rows["frame"]]
    )
    on_tracks = _track_lessons(track_features(scene, model), labels, objects, fit)
    scene.rows["dropped"] = on_tracks.answers[labels] < 0.3
    mend(scene, model, judge)
    on_fills = _fill_lessons(scene, model, truth, origins)
    return on_links, [on_tracks], [on_fills], trade_lessons(scene, model, origins)


def _track_lessons(features: Floats32, labels: Ints, objects: Ints, fit: Floats) -> Lessons:
    """Weigh what keeping each track gains against what it costs, in HOTA and in the count.

    A box gains by how much of its object its track covers, so a stray scrap of a real object gains
    little; and only an object's longest track counts as the object.
    """
    counts = np.bincount(labels)
    pairs, pair = np.unique(np.column_stack([labels, objects]), axis=0, return_inverse=True)
    track, thing = pairs[:, 0], np.unique(pairs[:, 1], return_inverse=True)[1]
    shared = np.bincount(pair.ravel(), fit)
    whole = np.bincount(thing, shared)[thing]
    gain = np.bincount(track, shared**2 / (counts[track] + whole - shared))
    cost = 0.5 * (counts - np.bincount(labels, fit))
    longest = np.zeros(thing.max() + 1)
    np.maximum.at(longest, thing, shared)
    is_object = np.bincount(track, (shared == longest[thing]) & (shared > 0)) > 0
    gain, cost = gain + _COUNTING * is_object, cost + _COUNTING * ~is_object
    return Lessons.plain(
        features, gain / (gain + cost), (gain + cost) / np.sqrt(counts * len(counts))
    )


class _Truth:
    """The true boxes of an experiment, by frame of the joined scene and identity."""

    def __init__(self, trials: list[Trial], scenes: list[Scene]) -> None:
        starts = np.cumsum([0, *(len(scene.frames) for scene in scenes[:-1])])
        steps = np.concatenate([t.truth.frames + s for t, s in zip(trials, starts, strict=True)])
        tracks = np.concatenate([trial.truth.tracks for trial in trials])
        self._boxes = np.zeros((sum(len(s.frames) for s in scenes), tracks.max() + 2, 4))
        self._boxes[steps, tracks] = np.concatenate([trial.truth.boxes for trial in trials])

    def fit(self, boxes: Floats, steps: Ints, origins: Ints) -> Floats:
        """Return how well each box lies on its object: 0 up to an IoU of 0.15, 1 from 0.65."""
        true = self._boxes[steps, np.clip(origins, 0, self._boxes.shape[1] - 1)]
        overlaps = np.array([iou(boxes, n, true, n) for n in range(len(boxes))])
        return np.clip((overlaps - 0.15) / 0.5, 0, 1)


def _fill_lessons(scene: Scene, model: Model, truth: _Truth, origins: Ints) -> Lessons:
    """Return, for each gap, how well its filled boxes lie on the object."""
    offers = gaps(scene, model)
    before = offers.rows[0]
    fills = interpolate(offers, np.arange(len(before)))
    ends = fills.after, scene.rows["next"][fills.after]
    fit = np.maximum(*(truth.fit(fills.boxes, fills.step, origins[end]) for end in ends))
    gap = np.searchsorted(before, fills.after)
    counts = np.bincount(gap, minlength=len(before))
    answers = np.bincount(gap, fit, len(before)) / np.maximum(counts, 1)
    return Lessons.plain(offers.features(), answers, np.sqrt(counts / (len(before) + 10)))


if __name__ == "__main__":
    main()
