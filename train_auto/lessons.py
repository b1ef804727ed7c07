"""A simulated experiment, linked by the tracker as it stands, with the answers beside it."""

from dataclasses import dataclass

import numpy as np

from phenomot.data.arrays import Floats, Ints, Points
from phenomot.simulate.varied import experiment
from phenomot.tracking.auto.calibration import calibrate, sample
from phenomot.tracking.auto.linking.candidates import LinkScorer
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.scene import TrackingScene, build_scene
from phenomot.tracking.auto.sequences import concat_sequences

_BUDGETS = (2500, 1500, 3500, 1500, 300, 2000, 60)  # boxes per experiment, in turn
_VOTING_ROWS = 12  # rows from an end that say which object a track is on


@dataclass(frozen=True)
class Lesson:
    """The joined scene of one experiment.

    Attributes:
        origins: (N,) the true identity behind each row; below 0 for a false box.
        true_keys: (M,) rising: frame + 1j * identity, of each true box.
        true_boxes: (M, 4).
        points: The detector gives no sizes.
    """

    scene: TrackingScene
    model: SceneModel
    origins: Ints
    true_keys: Points
    true_boxes: Floats
    points: bool

    def fit(self, boxes: Floats, steps: Ints, origins: Ints) -> Floats:
        """Return how well each box lies on its object: 0 up to an IoU of 0.15, 1 from 0.65."""
        keys = steps + 1j * origins
        at = np.minimum(np.searchsorted(self.true_keys, keys), len(self.true_keys) - 1)
        true = self.true_boxes[at]
        if self.points:
            boxes = np.hstack([boxes[:, :2] + (boxes[:, 2:] - true[:, 2:]) / 2, true[:, 2:]])
        far = np.minimum(boxes[:, :2] + boxes[:, 2:], true[:, :2] + true[:, 2:])
        common = np.maximum(far - np.maximum(boxes[:, :2], true[:, :2]), 0).prod(axis=1)
        overlaps = common / (boxes[:, 2:].prod(axis=1) + true[:, 2:].prod(axis=1) - common)
        return np.asarray(np.clip((overlaps - 0.15) / 0.5, 0, 1) * (self.true_keys[at] == keys))

    def objects_from(self, ends: Ints, link: str) -> Ints:
        """Return (n, W) the objects under a track's rows from each end on; below 0 for none."""
        seen = []
        for _ in range(_VOTING_ROWS):
            seen.append(np.where(ends >= 0, self.origins[ends], -1))
            ends = np.where(ends >= 0, self.scene.rows[link][ends], -1)
        return np.column_stack(seen)


def calibrated(seed: int, scorer: LinkScorer | None) -> Lesson | None:
    """Return an experiment that is ready to be linked; None if nothing is seen in it."""
    if not (trials := experiment(seed, _BUDGETS[seed % len(_BUDGETS)])):
        return None
    scenes = [build_scene(trial.detections) for trial in trials]
    scene = concat_sequences(scenes)
    origins = np.concatenate([t.origins[s.source] for t, s in zip(trials, scenes, strict=True)])
    starts = np.unique(scene.frames["sequence_start"])
    keys = np.concatenate(
        [t.truth.frames + at + 1j * t.truth.tracks for t, at in zip(trials, starts, strict=True)]
    )
    order, boxes = np.argsort(keys), np.concatenate([trial.truth.boxes for trial in trials])
    model = calibrate(sample(scene) if len(scenes) == 1 else scene, scorer)
    points = trials[0].detections.geometry == "points"
    return Lesson(scene, model, origins, keys[order], boxes[order], points)
