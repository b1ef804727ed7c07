"""Small tables of tracks for the tests."""

import numpy as np
import polars as pl

from phenomot.data import Clock, Detections, masks


def walkers(*paths, size=20.0, fps=None, frames=None):
    """One track for each (n, 2) path of centres. NaN is a frame in which it was not seen."""
    parts = [
        (frame, track, *np.subtract(centre, size / 2), size, size)
        for track, path in enumerate(paths, 1)
        for frame, centre in enumerate(path)
        if np.isfinite(centre).all()
    ]
    rows = np.array(parts).reshape(-1, 6)
    clock = Clock(np.arange(frames or max(map(len, paths))))
    clock = clock.with_interval(1 / fps) if fps else clock
    return Detections.from_xywh(rows[:, 0], rows[:, 2:], tracks=rows[:, 1], clock=clock)


def line(start, step, count):
    return np.add(start, np.outer(np.arange(count), step))


def labelled(images, days=None):
    """Masks from a list of (H, W) label images."""
    found = [(f, k) for f, image in enumerate(images) for k in np.unique(image[image > 0])]
    texts = [masks.encode(images[f] == k) for f, k in found]
    frames, ids = np.array(found).T
    clock = Clock(np.arange(len(images)), None if days is None else 86400.0 * np.array(days))
    return Detections.from_xywh(frames, masks.boxes(texts), tracks=ids, masks=texts, clock=clock)


def with_true_identities(scene):
    """A scene's noisy detections, tracked without a fault."""
    found = scene.detections
    return found.with_rows(found.rows.with_columns(track=scene.origins)).filter(pl.col("track") > 0)
