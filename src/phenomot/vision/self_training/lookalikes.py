"""More examples for a few clicks: what looks most like them, and has an outline of their size."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from phenomot.vision.self_training import maps
from phenomot.vision.self_training.background import View
from phenomot.vision.self_training.discriminant import Discriminant
from phenomot.vision.self_training.examples import Example
from phenomot.vision.self_training.outlines import outline_near

_TRIED = 80  # peaks of the discriminant that are outlined
_LEAST_SCORE = 0.45
_LEAST_MERIT = 1.5  # of the score, the outline's salience and its colour together


def lookalikes(
    look: Discriminant, views: Sequence[View], known: Sequence[Example]
) -> list[Example]:
    """Return objects of the views that are almost surely of the `known` ones' kind."""
    side = maps.BODY / look.zoom
    peaks = []
    for view in views:
        scores = look.scores(view.pixels)
        highest = scores == ndimage.maximum_filter(scores, round(0.7 * side))
        for y, x in np.argwhere(highest & (scores > _LEAST_SCORE)):
            peaks.append((float(scores[y, x]), view, np.array([x, y], np.float64)))
    peaks.sort(key=lambda peak: -peak[0])
    found: list[Example] = []
    # Not the best alone, which are the clicked ones again.
    for score, view, point in peaks[: 3 * _TRIED : 1 + min(len(peaks) // _TRIED, 2)]:
        if any(one.view is view and one.blob.holds(point) for one in (*known, *found)):
            continue
        salience, blob = outline_near(view.pixels, point, side**2)
        if (
            blob
            and min(score, 1.2) + salience + 0.4 * look.coloured(blob.of(view.pixels)).mean()
            > _LEAST_MERIT
        ):
            found.append(Example(view, blob))
    return found
