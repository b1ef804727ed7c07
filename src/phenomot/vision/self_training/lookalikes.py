"""More examples for a few clicks: what looks most like them, and has an outline of their size."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from phenomot.data.arrays import Floats
from phenomot.vision.self_training import maps
from phenomot.vision.self_training.background import View
from phenomot.vision.self_training.blobs import Blob
from phenomot.vision.self_training.discriminant import Discriminant
from phenomot.vision.self_training.examples import DECOY, Example
from phenomot.vision.self_training.likeness import Likeness
from phenomot.vision.self_training.outlines import outline_near

_TRIED = 80  # peaks of the discriminant that are outlined
_LEAST_SCORE = 0.45
_LEAST_MERIT = 1.75
_FARTHEST = 6.0  # in size, shape and colour, from the nearest of the clicked objects


def lookalikes(
    look: Discriminant, views: Sequence[View], known: Sequence[Example]
) -> list[Example]:
    """Return objects of the views that are almost surely of the `known` ones' kind."""
    side = maps.BODY / look.zoom
    scores = {view: look.scores(view.pixels) for view in views}

    def outlined(view: View, point: Floats) -> tuple[float, Blob | None]:
        """Return the outline at a point, and its merit: the score, salience and colour."""
        salience, blob = outline_near(view.pixels, point, side**2)
        if blob is None:
            return 0.0, None
        colour = look.coloured(blob.of(view.pixels)).mean()
        return float(blob.of(scores[view]).max() + salience + 0.4 * colour), blob

    peaks = []
    for view, score in scores.items():
        highest = score == ndimage.maximum_filter(score, round(0.7 * side))
        for y, x in np.argwhere(highest & (score > _LEAST_SCORE)):
            peaks.append((float(score[y, x]), view, np.array([x, y], np.float64)))
    peaks.sort(key=lambda peak: -peak[0])
    found: list[Example] = []
    # Not the best alone, which are the clicked ones again.
    for _, view, point in peaks[: 3 * _TRIED : 1 + min(len(peaks) // _TRIED, 2)]:
        if not any(one.view is view and one.blob.holds(point) for one in (*known, *found)):
            merit, blob = outlined(view, point)
            if blob and merit > _LEAST_MERIT and not blob.touches_edge(view.change.shape):
                found.append(Example(view, blob))
    likeness = Likeness.of([one for one in known if one.kind != DECOY], look.palette)
    return [one for one in found if likeness.distance(one) < _FARTHEST]
