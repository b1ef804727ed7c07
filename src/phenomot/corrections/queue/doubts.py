"""The queue of doubts: where the tracks are most likely wrong, and where that matters most."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, starmap

import numpy as np

from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.corrections.queue.occlusions import by_encounter
from phenomot.corrections.queue.search import LEAST, Search, largest

_LEAST_FALSE = 0.1  # chance below which a track is taken to be real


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
    """Ranks the doubts of a ledger as it is when asked."""

    def __init__(self, ledger: EditableTracks) -> None:
        self.ledger = ledger
        self.search = Search(ledger)

    def ranked(self, limit: int | None = None) -> list[Doubt]:
        """Return the doubts, worst first. A swap, which shows in two links, is listed once."""
        links = islice(self._of_links(limit), limit and 2 * limit)
        doubts = [*links, *self._of_tracks(limit)]
        return sorted(doubts, key=lambda doubt: -doubt.priority)[:limit]

    def _of_links(self, limit: int | None) -> Iterator[Doubt]:
        """Return swaps, forced joins and breaks, the likeliest first."""
        ledger = self.ledger
        pairs, chance = self.search.likeliest(limit and 5 * limit)
        # A link can be weak with no rival in sight, as when it was forced.
        weak = self.search.unsure
        weak = weak[(ledger.last[weak] >= 0) & ~ledger.checked[weak]]
        weakness = np.nan_to_num(1 - ledger.confidence[weak]) / 10 + ledger.forced[weak] / 4
        pairs = np.vstack([pairs, np.column_stack([ledger.last[weak], np.full(len(weak), -1)])])
        chance = np.append(chance, weakness)
        order = np.argsort(-chance, kind="stable")[: np.sum(chance >= LEAST / 4)]
        return starmap(self._of_link, by_encounter(ledger, pairs[order], chance[order]))

    def _of_link(self, since: int, via: int, until: int, rival: int, chance: float) -> Doubt:
        ledger = self.ledger
        wrong_links = 1 + (min(until, rival) >= 0 and ledger.last.item(rival) >= 0)
        if (after := ledger.next.item(via)) < 0:
            kind, after, until, rival = "break", rival, rival, -1
        else:
            kind = "forced join" if ledger.forced[after] else "swap"
        # The shorter side of the link is the one that is under the wrong name.
        later = len(ledger.members[ledger.track.item(after)]) - ledger.rank.item(after)
        boxes = min(ledger.rank.item(via) + 1, later)
        priority = chance * wrong_links * self._reach(boxes)
        return Doubt(kind, since, until, rival, chance, boxes, priority)

    def _of_tracks(self, limit: int | None) -> Iterator[Doubt]:
        """Yield tracks that may be false: by the tracker's word, or else by their shortness."""
        ledger, (heads, tails) = self.ledger, self.ledger.ends()
        count = ledger.rank[tails] + 1
        real = np.fmax(ledger.realness[heads], ledger.realness[tails])
        usual = np.median(np.repeat(count, np.minimum(count, 20))) if len(count) else 1
        chances = np.where(np.isnan(real), 0.5 / (1 + (10 * count / usual) ** 2), 1 - real)
        for i in largest(chances, limit):
            head, tail, chance, boxes = (one.item(i) for one in (heads, tails, chances, count))
            if chance >= _LEAST_FALSE:
                priority = chance / 2 * self._reach(boxes)
                yield Doubt("false track", head, tail, -1, chance, boxes, priority)

    def _reach(self, boxes: int) -> float:
        """Return from 1 to 2, by the share of a whole track that would change. Any error counts."""
        return 1 + math.log1p(boxes) / math.log1p(len(self.ledger.base.clock))
