"""Learns a scene's model from its unlabelled boxes: link, fit, and link again."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Floats
from phenomot.errors import InputError
from phenomot.tracking.auto.hinting import hinted_scene
from phenomot.tracking.auto.joining import excerpt, join
from phenomot.tracking.auto.linking import QUICK, link
from phenomot.tracking.auto.model import Model, fit_model
from phenomot.tracking.auto.offers import Judge, learned_judge
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.scores import varies
from phenomot.tracking.auto.screening import wild
from phenomot.tracking.auto.shared_motion import find_shared_motion

FORMAT_VERSION = 1
_SHORT = 1000  # rows: fewer hold too few pairs to calibrate on alone
_SAMPLE = 3000  # rows that calibration looks at, if they span enough frames
_MANY = 16  # sequences, from which half of them give a rough model
_EXCERPTS, _FRAMES = 2, (12, 50)  # frames of an excerpt: the least, and the least if not crowded
# Sequences are alike when the entries of their profiles differ by no more than this.
_ALIKE = np.array([1.0, 1.2, 0.7, 0.5, 0.5])


@dataclass(frozen=True, eq=False)
class Calibration:
    """A fitted model, and what kind of sequence it came from.

    Attributes:
        model: How the objects behave.
        profile: The mean profile of its sequences; see `suits`.
        sequences: How many it was pooled over.
    """

    model: Model
    profile: Floats
    sequences: int = 1

    def suits(self, found: Detections) -> bool:
        """Say whether a sequence is like those calibrated on: in rate, crowding and kind of box."""
        return bool(found.usable.any()) and _alike(self.profile, profile(found))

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
        if stored.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"The calibration has format version {stored.get('format_version')}, and this "
                f"phenomot reads version {FORMAT_VERSION}. Upgrade phenomot, or calibrate again."
            )
        try:
            model = Model.from_json(stored["model"])
            return cls(model, np.array(stored["profile"], np.float64), int(stored["sequences"]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The calibration is damaged ({error}). Calibrate again.") from error


def calibrate(scene: Scene, judge: Judge | None = learned_judge) -> Model:
    """Return the model of a scene. Its links and shared motion are overwritten on the way."""
    model = Model()
    for seen, rough in ((_glance(scene), True), (scene, False)):
        find_shared_motion(seen, model.noise)
        link(seen, model, QUICK, None if rough else judge)
        model = fit_model(seen, rough)
    return model


def _glance(scene: Scene) -> Scene:
    """Return about half of a scene, if that will do for a rough model."""
    starts = np.unique(scene.frames["opening"])
    lengths = np.diff(starts, append=len(scene.frames))
    if len(starts) >= _MANY:
        starts, lengths = starts[::2], lengths[::2]
    elif len(scene.rows) > 2 * _SHORT:
        lengths = np.minimum(np.maximum(lengths // 2, _FRAMES[0]), lengths)
    else:
        return scene
    parts = [excerpt(scene, *span) for span in zip(starts, starts + lengths, strict=True)]
    return (
        join(parts) if 2 * sum(len(part.rows) for part in parts) > len(scene.rows) // 2 else scene
    )


def sample(scene: Scene) -> Scene:
    """Return as much of a one-sequence scene as calibration needs, from along its length."""
    total = len(scene.frames)
    length = total * _SAMPLE // len(scene.rows) // _EXCERPTS
    length = max(length, min(2 * length, _FRAMES[1]), _FRAMES[0])
    count = 1 if length * len(scene.rows) > 2 * _SAMPLE * total else _EXCERPTS  # a great crowd
    if length * count >= 0.8 * total:
        return scene
    # Spaced by rows, not frames, so that no excerpt falls in a stretch where nothing was seen.
    middles = scene.rows["frame"][(2 * np.arange(count) + 1) * len(scene.rows) // (2 * count)]
    starts = np.clip(middles - length // 2, 0, total - length)
    return join([excerpt(scene, start, start + length) for start in starts])


def is_short(found: Detections) -> bool:
    """Say whether a sequence would gain from a calibration pooled with others."""
    return 0 < len(found) < _SHORT


def pool(
    sequences: Sequence[Detections], hints: Sequence[Hints | None] | None = None
) -> list[Calibration | None]:
    """Return one calibration for each group of like short sequences, and None for the others."""
    return pool_scenes(sequences, lambda i: hinted_scene(sequences[i], hints[i] if hints else None))


def pool_scenes(
    sequences: Sequence[Detections], scene_of: Callable[[int], Scene]
) -> list[Calibration | None]:
    """As `pool`. `scene_of` gives the scene of a sequence by its position; it is left as it is."""
    profiles = {
        i: profile(found)
        for i, found in enumerate(sequences)
        if is_short(found) and found.usable.any()
    }
    pooled: list[Calibration | None] = [None] * len(sequences)
    while profiles:
        members = _largest_group(profiles)
        mean = np.mean([profiles.pop(i) for i in members], axis=0)
        if len(members) > 1:
            stride = 1 + sum(len(sequences[i]) for i in members) // (3 * _SAMPLE)
            scenes = [scene_of(i) for i in members[::stride]]
            shared = Calibration(calibrate(join(scenes)), mean, len(members))
            for i in members:
                pooled[i] = shared
    return pooled


def profile(found: Detections) -> Floats:
    """Return what tells one kind of scene from another before any link is known.

    That is: log seconds per frame, log boxes per frame, log of the boxes' spread over their size,
    and whether they have scores and sizes.
    """
    boxes, seconds = found.boxes[found.usable], found.clock.seconds
    step = (
        (seconds[-1] - seconds[0]) / (len(seconds) - 1)
        if seconds is not None and len(seconds) > 1
        else 1.0
    )
    boxes = boxes[~wild(boxes)]
    centres = (boxes[:, :2] + boxes[:, 2:] / 2).view(np.complex128)
    centres -= centres.sum() / len(boxes)
    size, spread = (
        boxes[:, 2:].sum() / (2 * len(boxes)),
        np.sqrt(np.vdot(centres, centres).real / len(boxes)),
    )
    scored = varies(found.scores)
    room = np.log1p(spread / size) if size else 0.0
    return np.array([np.log(step), np.log(len(boxes) / len(found.clock)), room, scored, size > 0])


def _alike(first: Floats, second: Floats) -> bool:
    return bool((np.abs(first - second) <= _ALIKE).all())


def _largest_group(profiles: Mapping[int, Floats]) -> list[int]:
    """Return the sequences around the one that the most others are like."""
    keys, values = np.array(list(profiles)), np.array(list(profiles.values()))
    near = [
        (np.abs(values - centre) <= _ALIKE).all(axis=1)
        for centre in values[:: 1 + len(keys) // 200]
    ]
    return [int(key) for key in keys[max(near, key=np.count_nonzero)]]
