"""Samples for the track MLP and the fill MLP: how much would these boxes gain, if kept?"""

import numpy as np

from phenomot.tracking.auto.refine.false_tracks import features_of_tracks
from phenomot.tracking.auto.refine.interpolation import gap_links, interpolate
from phenomot.tracking.auto.tracklets import label_tracks
from train_auto.fit import TrainingSamples
from train_auto.lessons import Lesson

_COUNTING = 0.5  # boxes that a miscounted object is worth


def track_samples(lesson: Lesson) -> TrainingSamples:
    """Weigh what keeping each track gains against what it costs, in HOTA and in the count.

    A box gains by how much of its object its track covers, so a stray scrap of a real object gains
    little; and only an object's longest track counts as the object.
    """
    scene, origins = lesson.scene, lesson.origins
    labels, frame = label_tracks(scene.rows)[0], scene.rows["frame"]
    fit = lesson.fit(scene.boxes, frame, origins)
    objects = np.maximum(origins, 0) * len(scene.frames) + scene.frames["sequence_start"][frame]
    labels, objects, fit = labels[labels >= 0], objects[labels >= 0], fit[labels >= 0]
    features, counts = features_of_tracks(scene, lesson.model), np.bincount(labels)
    pairs, pair = np.unique(labels + 1j * objects, return_inverse=True)
    track, thing = pairs.real.astype(np.int64), np.unique(pairs.imag, return_inverse=True)[1]
    shared = np.bincount(pair, fit)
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


def fill_samples(lesson: Lesson) -> TrainingSamples:
    """Return, for each gap, how well its filled boxes lie on the object."""
    candidates = gap_links(lesson.scene, lesson.model)
    before = candidates.rows[0]
    fills = interpolate(candidates, np.arange(len(before)))
    ends = fills.after, lesson.scene.rows["next"][fills.after]
    fit = np.maximum(*(lesson.fit(fills.boxes, fills.step, lesson.origins[end]) for end in ends))
    gap = np.searchsorted(before, fills.after)
    counts = np.bincount(gap, minlength=len(before))
    targets = np.bincount(gap, fit, len(before)) / np.maximum(counts, 1)
    return TrainingSamples.plain(candidates.features, targets, np.sqrt(counts / (len(before) + 10)))
