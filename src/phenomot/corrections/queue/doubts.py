"""The queue of doubts: where the tracks are most likely wrong, and where that matters most."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, starmap

import numpy as np

from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.corrections.queue.alternatives import MIN_CHANCE, Alternatives, largest
from phenomot.corrections.queue.occlusions import by_encounter

_MIN_CHANCE_FALSE = 0.1  # chance below which a track is taken to be real


@dataclass(frozen=True)
class Doubt:
    """One thing to look at.

    Attributes:
        kind: "swap", "forced join", "break" or "false track".
        before, after: The rows around the doubtful links, or of the link that may be missing, or
            the ends of a track that may be false.
        rival: For a swap, the row that most likely continues the track instead; or -1.
        chance: That the tracks are wrong here.
        boxes: How many would change identity if they are.
        priority: The chance, weighed by how many links and boxes would change.
    """

    kind: str
    before: int
    after: int
    rival: int
    chance: float
    boxes: int
    priority: float


class Doubts:
    """Ranks the doubts of a sequence's tracks as they are when asked."""

    def __init__(self, tracks: EditableTracks) -> None:
        self.tracks = tracks
        self.alternatives = Alternatives.of(tracks)

    def ranked(self, limit: int | None = None) -> list[Doubt]:
        """Return the doubts, worst first. A swap, which shows in two links, is listed once."""
        links = islice(self._of_links(limit), limit and 2 * limit)
        doubts = [*links, *self._of_tracks(limit)]
        return sorted(doubts, key=lambda doubt: -doubt.priority)[:limit]

    def _of_links(self, limit: int | None) -> Iterator[Doubt]:
        """Return swaps, forced joins and breaks, the likeliest first."""
        tracks = self.tracks
        pairs, chance = self.alternatives.likeliest(limit and 5 * limit)
        # A link can be weak with no rival in sight, as when it was forced.
        weak = self.alternatives.unsure
        weak = weak[(tracks.previous[weak] >= 0) & ~tracks.checked[weak]]
        weakness = np.nan_to_num(1 - tracks.confidence[weak]) / 10 + tracks.forced[weak] / 4
        pairs = np.vstack([pairs, np.column_stack([tracks.previous[weak], np.full(len(weak), -1)])])
        chance = np.append(chance, weakness)
        order = np.argsort(-chance, kind="stable")[: np.sum(chance >= MIN_CHANCE / 4)]
        return starmap(self._of_link, by_encounter(tracks, pairs[order], chance[order]))

    def _of_link(self, since: int, via: int, until: int, rival: int, chance: float) -> Doubt:
        tracks = self.tracks
        wrong_links = 1 + (min(until, rival) >= 0 and tracks.previous.item(rival) >= 0)
        if (after := tracks.next.item(via)) < 0:
            kind, after, until, rival = "break", rival, rival, -1
        else:
            kind = "forced join" if tracks.forced[after] else "swap"
        # The shorter side of the link is the one that is under the wrong name.
        later = len(tracks.members[tracks.track.item(after)]) - tracks.rank.item(after)
        boxes = min(tracks.rank.item(via) + 1, later)
        priority = chance * wrong_links * self._reach(boxes)
        return Doubt(kind, since, until, rival, chance, boxes, priority)

    def _of_tracks(self, limit: int | None) -> Iterator[Doubt]:
        """Yield tracks that may be false: by the tracker's word, or else by their shortness."""
        tracks, (heads, tails) = self.tracks, self.tracks.ends()
        count = tracks.rank[tails] + 1
        real = np.fmax(tracks.realness[heads], tracks.realness[tails])
        usual = np.median(np.repeat(count, np.minimum(count, 20))) if len(count) else 1
        chances = np.where(np.isnan(real), 0.5 / (1 + (10 * count / usual) ** 2), 1 - real)
        for i in largest(chances, limit):
            head, tail, chance, boxes = (one.item(i) for one in (heads, tails, chances, count))
            if chance >= _MIN_CHANCE_FALSE:
                priority = chance / 2 * self._reach(boxes)
                yield Doubt("false track", head, tail, -1, chance, boxes, priority)

    def _reach(self, boxes: int) -> float:
        """Return from 1 to 2, by the share of a whole track that would change. Any error counts."""
        return 1 + math.log1p(boxes) / math.log1p(len(self.tracks.base.clock))
