"""Weak labels: a model's own tracks on unlabelled frames, made to agree over time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil
from pathlib import Path

from phenomot import media, vision
from phenomot.data import Detections, Facts
from phenomot.errors import InputError
from phenomot.experiment.in_memory import track
from phenomot.experiment.learning.folders import PathLike, only_frames
from phenomot.vision.detectors import survey
from phenomot.vision.labelling import confirm_by_tracks
from phenomot.vision.models import load_detector
from phenomot.vision.models.dense import DenseDetector

# A long recording is sampled in clips, since tracking needs frames that follow each other.
_CLIP_FRAMES = 60


def recordings(
    places: Sequence[Path], date_order: str | None = None, name_pattern: str | None = None
) -> list[Detections]:
    """Return an empty table for each video or photo folder at some paths, under distinct names."""
    tables, used = [], Counter[str]()
    for place in places:
        if not (found := media.find(place, name_pattern)):
            raise InputError(f"{place}: no photos or video are there. Check the path.")
        for one in found:
            used[one.name.lower()] += 1
            name = one.name + (f"_{n}" if (n := used[one.name.lower()]) > 1 else "")
            with media.open_frames(one.path, date_order, one.part, name_pattern) as frames:
                facts = Facts(name, frames.size, str(one.path), str(frames.path))
                tables.append(Detections.from_xywh([], [], clock=frames.clock, facts=facts))
    return tables


def weak_labels(
    recording: Detections, model: PathLike, most_frames: int, flips: bool = True
) -> Iterator[Detections]:
    """Yield the labels of a recording, or of clips spread over it if it is too long.

    With `flips` the model also sees mirror images: a little surer, and up to four times slower.
    """
    keys = recording.clock.frames
    count = 1 if len(keys) <= most_frames else ceil(most_frames / _CLIP_FRAMES)
    length = min(len(keys), most_frames) // count
    for i in range(count):
        start = int((i + 0.5) * len(keys) / count - length / 2)
        frames = media.frames_of(only_frames(recording, keys[start : start + length]))
        assert frames is not None
        detector = load_detector(model).fitted(survey.glimpses(frames))
        if flips and isinstance(detector, DenseDetector):
            detector = detector.with_flips()
        seen = vision.detect(frames, detector)
        tracks = track(seen.found, hints=seen.hints, pixels=False)
        name = recording.facts.name if count == 1 else f"{recording.facts.name}_clip{i + 1}"
        yield confirm_by_tracks(tracks, seen.rig).with_facts(name=name, media=recording.facts.media)
