"""Cuts tracks into fragments, each of which surely shows one individual."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from phenomot.data.arrays import Bools, Floats, Ints, Points
from phenomot.data.row_groups import RowGroups
from phenomot.matching.jit import inline, kernel
from phenomot.tracking.identity.paths import Paths, own_log_odds
from phenomot.tracking.identity.plda import Plda
from phenomot.tracking.identity.views import Views

#: The confidence from which a link is not in doubt.
SURE = 0.95
_SURPRISE = 7.0  # log odds by which a link falls short of the likeliest
_CONTACT = 0.6  # the distance between two centres, in widths and heights
_CLOSE = 0.5  # the square of the share of that, within which a box may slide to another animal
_JUMP = 0.5  # the share of a frame's links that surprise, from which the recording was cut there
_WINDOW = 8  # views on each side of a change of look
_SUDDEN, _LIKE_ANOTHER = 8.0, 0.5  # its size against the usual change, and against two animals'


@dataclass(frozen=True, eq=False)
class Fragments:
    """F stretches of paths.

    Attributes:
        begins: (M,) whether each sighting is the first of a fragment.
        tracklets: (M,) numbers that change only at links that are in doubt.
    """

    paths: Paths
    begins: Bools
    tracklets: Ints

    def __len__(self) -> int:
        return len(self.heads)

    @cached_property
    def of_sighting(self) -> Ints:
        """(M,) each sighting's fragment."""
        return np.cumsum(self.begins) - 1

    @cached_property
    def heads(self) -> Ints:
        """(F,) first sightings."""
        return np.flatnonzero(self.begins)

    @cached_property
    def tails(self) -> Ints:
        """(F,) last sightings."""
        return np.asarray(np.append(self.heads[1:], len(self.begins)) - 1)

    @cached_property
    def lengths(self) -> Ints:
        """(F,) numbers of sightings."""
        return np.asarray(self.tails - self.heads + 1)

    @cached_property
    def first(self) -> Ints:
        """(F,) first frames, as positions in the clock."""
        return self.paths.steps[self.heads]

    @cached_property
    def last(self) -> Ints:
        """(F,) last frames."""
        return self.paths.steps[self.tails]

    @cached_property
    def previous(self) -> Ints:
        """(F,) the fragment that each follows in its track, or -1."""
        return np.where(self.paths.previous[self.heads] >= 0, np.arange(len(self)) - 1, -1)

    @cached_property
    def tracks(self) -> Ints:
        """(F,) each one's track, from 0."""
        return np.cumsum(self.previous < 0) - 1

    def simultaneous(self, some: Ints) -> Bools:
        """Return (n, n) which of some fragments share a frame, and so are two individuals."""
        before = self.first[some, None] <= self.last[some]
        return np.asarray(before & before.T & (some[:, None] != some))


def doubtful_links(paths: Paths, motion: Floats) -> Bools:
    """Return (M,) the sightings that start a track, or follow a link that may be wrong."""
    surprising = own_log_odds(paths, motion) < motion[1, 2] - _SURPRISE
    doubtful = (paths.previous < 0) | (paths.confidence < SURE) | surprising
    jumps = np.bincount(paths.steps, surprising) >= _JUMP * np.bincount(paths.steps)
    return np.asarray(doubtful | jumps[paths.steps])


def changes_of_look(paths: Paths, views: Views, cuts: Bools) -> Bools:
    """Return (M,) the sightings at which a track, between its `cuts`, comes to look like another.

    Changes that nearly coincide may be one exchange, so each of their tracks is cut at all of them.
    """
    piece, index = np.cumsum(cuts)[views.sightings], np.arange(len(views))
    plda = Plda.fit(views, piece + index // _WINDOW)
    # Each direction in which individuals differ counts alike, and the others hardly.
    points = views.vectors @ (plda.axes * np.sqrt(plda.between) / (1 + plda.between)).astype("f4")
    totals = np.cumsum(np.pad(views.weights, (1, 0)))
    at = _WINDOW + np.flatnonzero(piece[: 1 - 2 * _WINDOW] == piece[2 * _WINDOW - 1 :])
    weights = np.stack([totals[at] - totals[at - _WINDOW], totals[at + _WINDOW] - totals[at]])
    at, weights = (
        at[weights.min(axis=0) > _WINDOW / 2],
        weights[:, weights.min(axis=0) > _WINDOW / 2],
    )
    changes = np.zeros(len(paths), np.bool_)
    if not len(at):
        return changes
    size, spread = np.zeros(len(views)), 0.0
    for direction in points.T:
        sums = np.cumsum(np.pad(direction * views.weights, (1, 0)))
        after = (sums[at + _WINDOW] - sums[at]) / weights[1]
        size[at] += ((sums[at] - sums[at - _WINDOW]) / weights[0] - after) ** 2
        spread += after.var()
    least = max(_SUDDEN * np.median(size[at]), _LIKE_ANOTHER * 2 * spread)
    peaks = np.flatnonzero((size > least) & (size == maximum_filter1d(size, 2 * _WINDOW + 1)))
    steps = paths.steps[views.sightings]
    moments = np.zeros(paths.steps.max() + 1, np.bool_)
    moments[steps[peaks]] = True
    for peak in peaks:
        near = np.s_[
            views.sightings[peak - _WINDOW // 2] : views.sightings[peak + _WINDOW // 2] + 1
        ]
        changes[near] |= moments[paths.steps[near]]
    return changes


def with_encounters(paths: Paths, motion: Floats, cuts: Bools) -> Bools:
    """Add (M,) cuts wherever two tracks that touch may have swapped.

    That is where they meet, are closest and part, and wherever one of them is cut: two tracks can
    be exchanged only at a frame where both are.
    """
    by_frame = RowGroups(paths.steps, int(paths.steps.max()) + 1)
    reach = _CONTACT * paths.sizes + 2 * np.sqrt(motion[1, 1]) * (1 + 1j)
    added = cuts.copy()
    links = paths.steps, paths.previous, paths.following
    _cut_encounters(by_frame.order, by_frame.starts, paths.centres, reach, *links, cuts, added)
    return added


@kernel
def _cut_encounters(
    order: Ints,
    starts: Ints,
    centres: Points,
    reach: Points,
    steps: Ints,
    previous: Ints,
    following: Ints,
    cuts: Bools,
    added: Bools,
) -> None:
    for frame in range(len(starts) - 1):
        for i in range(starts[frame], starts[frame + 1]):
            for j in range(starts[frame], i):
                a, b = order[i], order[j]
                scale = (reach[a] + reach[b]) / 2
                now = _apart(centres, steps, scale, a, b)
                if now < 1:
                    before = _apart(centres, steps, scale, previous[a], previous[b])
                    after = _apart(centres, steps, scale, following[a], following[b])
                    closest = now < min(before, after)
                    if before >= 1 or (now < _CLOSE and (closest or cuts[a] or cuts[b])):
                        added[a] = added[b] = True
                    if after >= 1 and min(following[a], following[b]) >= 0:
                        added[following[a]] = added[following[b]] = True


@inline
def _apart(centres: Points, steps: Ints, scale: complex, a: int, b: int) -> float:
    """Return the squared distance of two sightings on a scale; vast unless they share a frame."""
    if min(a, b) < 0 or steps[a] != steps[b]:
        return 1e100
    offset = centres[a] - centres[b]
    return float((offset.real / scale.real) ** 2 + (offset.imag / scale.imag) ** 2)
