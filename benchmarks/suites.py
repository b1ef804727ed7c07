"""The suites as tables of boxes, and which true object each detection shows."""

from functools import cache

import numpy as np
from scipy.optimize import linear_sum_assignment

import phenomot
from benchmarks.accuracy import sequences
from benchmarks.common import shared
from phenomot.matching.boxes import iou


def suite_names():
    """Return the names of all suites."""
    return sorted(path.name for path in shared("bench").iterdir() if path.is_dir())


@cache
def load(suite):
    """Return a suite's detections and its truth, as two lists. Photos are left out."""
    folders = sequences(suite)
    found = [phenomot.read(folder).with_facts(media=None) for folder in folders]
    return found, [phenomot.read(folder / "gt/gt.txt") for folder in folders]


def origins(found, truth):
    """Return (N,) the true identity that each detection matches at IoU 0.5, or -1."""
    matched = np.full(len(found), -1)
    boxes, true_boxes, identities = found.boxes, truth.boxes, truth.tracks
    for frame in np.intersect1d(found.frames, truth.frames):
        rows, true = np.flatnonzero(found.frames == frame), np.flatnonzero(truth.frames == frame)
        overlaps = np.array([[iou(boxes, i, true_boxes, j) for j in true] for i in rows])
        i, j = linear_sum_assignment(np.where(overlaps >= 0.5, overlaps, 0), maximize=True)
        matched[rows[i]] = np.where(overlaps[i, j] >= 0.5, identities[true[j]], -1)
    return matched
