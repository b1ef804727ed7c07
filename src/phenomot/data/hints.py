"""What pixels, sensors, regions and a reviewer can tell the tracker besides the boxes."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from phenomot.data.arrays import Bools, Floats, Ints

#: In `Hints.head_counts`: the number of individuals is not known.
UNCOUNTED = -1
#: Starts the reason of each row that is rejected only because a head count is full.
SURPLUS = "its track has no place in"


@dataclass(frozen=True, eq=False)
class Hints:
    """Optional knowledge about one table of N rows and T frames. Rows are given by position.

    Attributes:
        camera: (T, K, 2, 3) up to K guesses at the affine map, in pixels, that takes the objects
            of frame t - 1 to frame t; NaN for none. The boxes decide which guess, if any, to use.
        shift: (N, 2) pixels that each row will have moved by the next frame, from depth and
            odometry; NaN where unknown.
        group: (N,) pot or arena of each row, -1 for none. No link joins two different groups.
        exits: (N,) rows inside an exit. A track that is lost there has left for good.
        top_speed: Pixels per second, or per frame when the clock has no time.
        jitter: Pixels that a box may move in any step, whatever the top speed.
        rejected: (N,) a reason for each row that must stay out of tracks, None for the others.
        kept: (N,) rows that are known to be real objects.
        joined: (J, 2) pairs of rows, earlier first, that follow each other in one track.
        likely: (L, 2) pairs like `joined`, which pixels suggest. All other hints overrule them.
        parted: (P, 2) pairs of rows that belong to different objects.
        head_counts: (G,) how many individuals each `group` holds, or `UNCOUNTED`.
    """

    camera: Floats | None = None
    shift: Floats | None = None
    group: Ints | None = None
    exits: Bools | None = None
    top_speed: float | None = None
    rejected: NDArray[Any] | None = None
    kept: Bools | None = None
    joined: Ints | None = None
    likely: Ints | None = None
    parted: Ints | None = None
    jitter: float = 0.0
    head_counts: Ints | None = None
