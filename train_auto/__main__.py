"""Trains the link, track, fill and swap MLPs, and writes them into the package.

The tracker is run on random simulated scenes with the networks as they stand, and the next networks
learn from the choices that it met there. No real data is read.
"""

import argparse
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.matching.boxes import iou
from phenomot.simulate.varied import Trial, experiment
from phenomot.tracking.auto.calibration import calibrate
from phenomot.tracking.auto.linking.candidates import CandidateLinks
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.networks import mlp
from phenomot.tracking.auto.networks.mlp import MLP, WEIGHTS_FILE
from phenomot.tracking.auto.refine.false_tracks import features_of_tracks
from phenomot.tracking.auto.refine.interpolation import gap_links, interpolate
from phenomot.tracking.auto.refine.relink import close_gaps
from phenomot.tracking.auto.scene import TrackingScene, build_scene
from phenomot.tracking.auto.sequences import concat_sequences
from phenomot.tracking.auto.tracker import associate
from phenomot.tracking.auto.tracklets import label_tracks
from train_auto.fit import TrainingSamples, fit_mlp
from train_auto.link_samples import link_samples
from train_auto.swap_samples import swap_samples

_BUDGETS = (2500, 1500, 3500, 1500, 300, 2000, 60)  # boxes per experiment, in turn
_DECAY = 0.3  # of the link network's weights; more of it carries over better to real scenes
_COUNTING = 0.5  # boxes that a miscounted object is worth


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m train_auto", description=__doc__)
    parser.add_argument("--experiments", type=int, default=7000, help="in the last round")
    parser.add_argument("--steps", type=int, default=30_000, help="of the last link network")
    arguments = parser.parse_args()
    links, seed = None, 0
    for share in (0.12, 1.0):
        count = int(arguments.experiments * share)
        print(f"Tracking {count} simulated experiments", flush=True)
        runs = [samples_of(seed + n, links) for n in range(count)]
        samples = [
            TrainingSamples.concat([one for run in runs for one in run[k]]) for k in range(4)
        ]
        del runs
        links = fit_mlp(samples[0], (64, 32), int(arguments.steps * share), _DECAY)
        seed += count
    tracks, fills, swaps = (
        fit_mlp(each, (32, 16), arguments.steps // 6, decay)
        for each, decay in zip(samples[1:], (0.1, 0.1, 0.8), strict=True)
    )
    networks = {"links": links, "tracks": tracks, "fills": fills, "swaps": swaps}
    layers = {
        f"{name}{k}": np.ascontiguousarray(layer)
        for name, network in networks.items()
        for k, layer in enumerate(network.layers)
    }
    save_file(layers, Path(mlp.__file__).with_name(WEIGHTS_FILE))


def samples_of(seed: int, links: MLP | None = None) -> tuple[list[TrainingSamples], ...]:
    """Track one experiment, and return its samples on links, tracks, fills and swaps."""
    trials, rng = experiment(seed, _BUDGETS[seed % len(_BUDGETS)]), np.random.default_rng(seed)
    on_links: list[TrainingSamples] = []
    if not trials:
        return [], [], [], []
    scenes = [build_scene(trial.detections) for trial in trials]
    scene = concat_sequences(scenes)
    origins = np.concatenate([t.origins[s.source] for t, s in zip(trials, scenes, strict=True)])

    def scorer(candidates: CandidateLinks) -> Floats:
        features = candidates.features()
        correction = links(features) if links else np.zeros(len(features))
        if len(features):
            on_links.append(
                link_samples(candidates, features, candidates.log_odds + correction, origins, rng)
            )
        return correction

    model = calibrate(scene, (lambda candidates: links(candidates.features())) if links else None)
    associate(scene, model, scorer)
    labels = label_tracks(scene.rows)[0]
    truth = _TrueBoxes(trials, scenes)
    fit = truth.fit(scene.boxes, scene.rows["frame"], origins)
    objects = (
        np.maximum(origins, 0) * len(scene.frames)
        + scene.frames["sequence_start"][scene.rows["frame"]]
    )
    on_tracks = _track_samples(features_of_tracks(scene, model), labels, objects, fit)
    scene.rows["dropped"] = on_tracks.targets[labels] < 0.3
    close_gaps(scene, model, scorer)
    on_fills = _fill_samples(scene, model, truth, origins)
    return on_links, [on_tracks], [on_fills], swap_samples(scene, model, origins)


def _track_samples(features: Floats32, labels: Ints, objects: Ints, fit: Floats) -> TrainingSamples:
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
    return TrainingSamples.plain(
        features, gain / (gain + cost), (gain + cost) / np.sqrt(counts * len(counts))
    )


class _TrueBoxes:
    """The true boxes of an experiment, by frame of the joined scene and identity."""

    def __init__(self, trials: list[Trial], scenes: list[TrackingScene]) -> None:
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


def _fill_samples(
    scene: TrackingScene, model: SceneModel, truth: _TrueBoxes, origins: Ints
) -> TrainingSamples:
    """Return, for each gap, how well its filled boxes lie on the object."""
    candidates = gap_links(scene, model)
    before = candidates.rows[0]
    fills = interpolate(candidates, np.arange(len(before)))
    ends = fills.after, scene.rows["next"][fills.after]
    fit = np.maximum(*(truth.fit(fills.boxes, fills.step, origins[end]) for end in ends))
    gap = np.searchsorted(before, fills.after)
    counts = np.bincount(gap, minlength=len(before))
    targets = np.bincount(gap, fit, len(before)) / np.maximum(counts, 1)
    return TrainingSamples.plain(
        candidates.features(), targets, np.sqrt(counts / (len(before) + 10))
    )


if __name__ == "__main__":
    main()
