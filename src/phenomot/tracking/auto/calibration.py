"""Self-calibration by hard EM: link the unlabelled boxes, fit the model, and link again."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Floats
from phenomot.data.versions import check_version
from phenomot.errors import InputError
from phenomot.tracking.auto.linking.candidates import LinkScorer, mlp_link_scorer
from phenomot.tracking.auto.linking.cascade import CALIBRATION_PASSES, link_cascade
from phenomot.tracking.auto.model.scene_model import SceneModel, fit_model
from phenomot.tracking.auto.motion.camera_motion import estimate_camera_motion
from phenomot.tracking.auto.outliers import outlier_boxes
from phenomot.tracking.auto.scene import TrackingScene, scene_with_hints
from phenomot.tracking.auto.scores import scores_vary
from phenomot.tracking.auto.sequences import concat_sequences, excerpt

FORMAT_VERSION = 1
SHORT_ROWS = 1000  # rows; fewer hold too few pairs to calibrate on alone
_SAMPLE_ROWS = 3000  # rows that calibration looks at, if they span enough frames
_MANY_SEQUENCES = 16  # sequences, from which half of them give a rough model
_EXCERPTS, _FRAMES = 2, (12, 50)  # frames of an excerpt: the least, and the least if not crowded
# Sequences are alike when the entries of their `profile` differ by no more than this.
_PROFILE_TOLERANCE = np.array([1.0, 1.2, 0.7, 0.5, 0.5])


@dataclass(frozen=True, eq=False)
class Calibration:
    """A fitted model, and what kind of sequence it came from.

    Attributes:
        model: How the objects behave.
        profile: The mean profile of its sequences; see `suits`.
        sequences: How many it was pooled over.
    """

    model: SceneModel
    profile: Floats
    sequences: int = 1

    def suits(self, detections: Detections) -> bool:
        """Say whether a sequence is like those calibrated on: in rate, crowding and kind of box."""
        return bool(detections.usable.any()) and _alike(self.profile, profile(detections))

    def to_json(self) -> dict[str, Any]:
        """Return plain values from which `from_json` makes exactly this calibration again."""
        return {
            "format_version": FORMAT_VERSION,
            "sequences": self.sequences,
            "profile": self.profile.tolist(),
            "model": self.model.to_json(),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Return the calibration that `to_json` stored."""
        check_version(stored.get("format_version"), FORMAT_VERSION, "The calibration")
        try:
            model = SceneModel.from_json(stored["model"])
            return cls(model, np.array(stored["profile"], np.float64), int(stored["sequences"]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The calibration is damaged ({error}). Calibrate again.") from error


def calibrate(scene: TrackingScene, scorer: LinkScorer | None = mlp_link_scorer) -> SceneModel:
    """Return the model of a scene. Its links and camera motion are overwritten on the way."""
    model = SceneModel()
    for part, rough in ((_rough_sample(scene), True), (scene, False)):
        estimate_camera_motion(part, model.noise)
        link_cascade(part, model, CALIBRATION_PASSES, None if rough else scorer)
        model = fit_model(part, rough)
    return model


def _rough_sample(scene: TrackingScene) -> TrackingScene:
    """Return about half of a scene, if that will do for a rough model."""
    starts = np.unique(scene.frames["sequence_start"])
    lengths = np.diff(starts, append=len(scene.frames))
    if len(starts) >= _MANY_SEQUENCES:
        starts, lengths = starts[::2], lengths[::2]
    elif len(scene.rows) > 2 * SHORT_ROWS:
        lengths = np.minimum(np.maximum(lengths // 2, _FRAMES[0]), lengths)
    else:
        return scene
    parts = [excerpt(scene, *span) for span in zip(starts, starts + lengths, strict=True)]
    return (
        concat_sequences(parts)
        if 2 * sum(len(part.rows) for part in parts) > len(scene.rows) // 2
        else scene
    )


def sample(scene: TrackingScene) -> TrackingScene:
    """Return as much of a one-sequence scene as calibration needs, from along its length."""
    total = len(scene.frames)
    length = total * _SAMPLE_ROWS // len(scene.rows) // _EXCERPTS
    length = max(length, min(2 * length, _FRAMES[1]), _FRAMES[0])
    count = 1 if length * len(scene.rows) > 2 * _SAMPLE_ROWS * total else _EXCERPTS  # a great crowd
    if length * count >= 0.8 * total:
        return scene
    # Spaced by rows, not frames, so that no excerpt falls in a stretch where nothing was seen.
    middles = scene.rows["frame"][(2 * np.arange(count) + 1) * len(scene.rows) // (2 * count)]
    starts = np.clip(middles - length // 2, 0, total - length)
    return concat_sequences([excerpt(scene, start, start + length) for start in starts])


def is_short(detections: Detections) -> bool:
    """Say whether a sequence would gain from a calibration pooled with others."""
    return 0 < len(detections) < SHORT_ROWS


def pool(
    sequences: Sequence[Detections], hints: Sequence[Hints | None] | None = None
) -> list[Calibration | None]:
    """Return one calibration for each group of like short sequences, and None for the others."""
    return pool_scenes(
        sequences, lambda i: scene_with_hints(sequences[i], hints[i] if hints else None)
    )


def pool_scenes(
    sequences: Sequence[Detections], scene_of: Callable[[int], TrackingScene]
) -> list[Calibration | None]:
    """As `pool`. `scene_of` gives the scene of a sequence by its position; it is left as it is."""
    profiles = {
        i: profile(detections)
        for i, detections in enumerate(sequences)
        if is_short(detections) and detections.usable.any()
    }
    pooled: list[Calibration | None] = [None] * len(sequences)
    while profiles:
        members = _largest_group(profiles)
        mean = np.mean([profiles.pop(i) for i in members], axis=0)
        if len(members) > 1:
            stride = 1 + sum(len(sequences[i]) for i in members) // (3 * _SAMPLE_ROWS)
            scenes = [scene_of(i) for i in members[::stride]]
            shared = Calibration(calibrate(concat_sequences(scenes)), mean, len(members))
            for i in members:
                pooled[i] = shared
    return pooled


def profile(detections: Detections) -> Floats:
    """Return what tells one kind of scene from another before any link is known.

    That is: log seconds per frame, log boxes per frame, log of the boxes' spread over their size,
    and whether they have scores and sizes.
    """
    boxes, seconds = detections.boxes[detections.usable], detections.clock.seconds
    step = (
        (seconds[-1] - seconds[0]) / (len(seconds) - 1)
        if seconds is not None and len(seconds) > 1
        else 1.0
    )
    boxes = boxes[~outlier_boxes(boxes)]
    centres = (boxes[:, :2] + boxes[:, 2:] / 2).view(np.complex128)
    centres -= centres.sum() / len(boxes)
    size = boxes[:, 2:].sum() / (2 * len(boxes))
    spread = np.sqrt(np.vdot(centres, centres).real / len(boxes))
    scored = scores_vary(detections.scores)
    spacing = np.log1p(spread / size) if size else 0.0
    return np.array(
        [np.log(step), np.log(len(boxes) / len(detections.clock)), spacing, scored, size > 0]
    )


def _alike(first: Floats, second: Floats) -> bool:
    return bool((np.abs(first - second) <= _PROFILE_TOLERANCE).all())


def _largest_group(profiles: Mapping[int, Floats]) -> list[int]:
    """Return the sequences around the one that the most others are like."""
    keys, values = np.array(list(profiles)), np.array(list(profiles.values()))
    near = [
        (np.abs(values - centre) <= _PROFILE_TOLERANCE).all(axis=1)
        for centre in values[:: 1 + len(keys) // 200]
    ]
    return [int(key) for key in keys[max(near, key=np.count_nonzero)]]
